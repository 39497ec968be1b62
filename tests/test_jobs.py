"""Jobs give the serial result wherever they run, and leave nothing behind."""

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback

import dask
import joblib
import numpy as np
import psutil
import pytest
from distributed import Client, LocalCluster
from distributed.utils import get_mp_context
from threadpoolctl import threadpool_info, threadpool_limits

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    RuleEnsembleLearner,
    cross_validate_front,
    jobs,
    permutation_test,
)
from orangecontrib.mil.methods import BlendLearner, CitationKNNLearner
from orangecontrib.mil.progress import SILENT
from tests import planted
from tests.cases import bags_of


def results(n_jobs):
    arrays, labels = planted.box(np.random.default_rng(0), 60, n_features=4)
    two, three = bags_of(arrays, labels), bags_of(arrays, np.arange(60) % 3, classes=[*"abc"])
    ensemble = RuleEnsembleLearner(n_jobs=n_jobs)(two)
    learner = MOG3PMILearner(generations=3, n_jobs=n_jobs)
    return (
        ensemble(two, ensemble.Probs).tolist(),
        str(RuleEnsembleLearner(max_rules=3, n_jobs=n_jobs)(two)),
        [member.front for member in learner(three).per_class.values()],
        cross_validate_front(learner, two, folds=4),
    )


def few_bags():
    return bags_of(*planted.box(np.random.default_rng(0), 30, n_features=3))


def studies(n_jobs):
    """What goes to other processes, where no setting is patched."""
    bags = few_bags()
    learner = MOG3PMILearner(population_size=30, generations=2, n_jobs=n_jobs)
    blend = BlendLearner(n_jobs=n_jobs)(bags)
    return (
        cross_validate_front(learner, bags, folds=3, repeats=2),
        permutation_test(learner, bags, permutations=4, folds=2).null.tolist(),
        blend(bags, blend.Probs).tolist(),
    )


@pytest.mark.usefixtures("brief_ensembles")
def test_threads_and_forked_processes_give_the_serial_result():
    serial = results(1)
    assert results(-1) == serial
    with joblib.parallel_config(backend="multiprocessing"):  # it cannot yield results as they come
        assert results(2) == serial


@pytest.fixture(scope="module")
def cluster():
    # Its workers, and any that takes a dead one's place, are forked from one that has imported us.
    with dask.config.set({"distributed.worker.multiprocessing-method": "forkserver"}):
        get_mp_context().set_forkserver_preload(
            ["distributed", "orangecontrib.mil.learners.ensemble_fit"]
        )
        local = LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        )
        with local, Client(local, set_as_default=False) as client:
            yield client


def on(client):
    return joblib.parallel_config(backend="dask", client=client)


def test_a_cluster_gives_the_serial_result_and_gets_the_data_once(cluster, monkeypatch):
    expected, sent, send = studies(1), [], jobs.dumps
    monkeypatch.setattr(jobs, "dumps", lambda data: sent.append(data) or send(data))
    with on(cluster):
        assert studies(None) == expected
    assert len(sent) == len(expected)


def test_a_run_survives_the_death_of_the_worker_that_has_its_data(cluster):
    killed = []

    def kill(done, status=""):
        if done > 0.05 and not killed:
            pids, held = cluster.run(os.getpid), cluster.who_has()
            (holders,) = [workers for key, workers in held.items() if "unpack" in key]
            killed.extend(pids[worker] for worker in holders)
            for pid in killed:
                os.kill(pid, signal.SIGTERM)

    bags, learner = few_bags(), CitationKNNLearner()
    with on(cluster):
        found = cross_validate_front(learner, bags, folds=4, repeats=10, progress_callback=kill)
    assert killed
    assert found == cross_validate_front(learner, bags, folds=4, repeats=10)


# --- On threads, which is the default

FORK = multiprocessing.get_context("fork")
PATIENCE = 120  # seconds, after which a process is taken to hang


def validated(n_jobs=2, **options):
    learner = MOG3PMILearner(generations=2, n_jobs=n_jobs, **options)
    return cross_validate_front(learner, few_bags(), folds=4).chosen


def validate_for_ever(on_progress):
    """Two folds run at once, and `on_progress` is called once both have begun."""
    threads = set()

    def callback(done):
        threads.add(threading.get_ident())
        if len(threads) > 1:
            on_progress()

    learner = MOG3PMILearner(generations=10**9, patience=0, n_jobs=2)
    cross_validate_front(learner, few_bags(), folds=4, progress_callback=callback)


def exit_code_of(process):
    process.join(PATIENCE)
    process.kill()
    return process.exitcode


def test_a_process_that_is_forked_after_a_parallel_run_can_make_its_own():
    expected = validated()
    child = FORK.Process(target=lambda: sys.exit(validated() != expected))
    child.start()
    assert exit_code_of(child) == 0


def test_the_worker_of_a_pool_can_run_jobs_though_it_may_have_no_children():
    expected = validated(1)
    with FORK.Pool(1) as pool:
        assert pool.apply_async(validated).get(PATIENCE) == expected


def test_a_preprocessor_need_not_be_picklable():
    lock, threads = threading.Lock(), set()

    def step(rows):
        with lock:
            threads.add(threading.get_ident())
        return rows

    assert validated(preprocessors=[step]) == validated(1)
    assert threads and threading.get_ident() not in threads


@pytest.mark.parametrize("error", [KeyboardInterrupt, InterruptedError])
def test_after_stop_no_thread_is_still_searching(error):
    errors = [error]

    def stop_one():
        if errors:
            raise errors.pop()

    with pytest.raises(error):
        validate_for_ever(stop_one)
    stacks = [traceback.extract_stack(frame) for frame in sys._current_frames().values()]
    assert not [step for stack in stacks for step in stack if step.name == "learn"]


def test_a_run_in_the_background_does_not_hold_up_exit():
    def leave_it_running():
        busy = threading.Event()
        threading.Thread(target=validate_for_ever, args=[busy.set], daemon=True).start()
        busy.wait()

    validated()  # so that the child has nothing to compile
    child = FORK.Process(target=leave_it_running)
    child.start()
    assert exit_code_of(child) == 0


def test_nothing_outlives_a_parent_that_is_terminated_in_a_run():
    validated()
    busy = FORK.Event()
    parent = FORK.Process(target=validate_for_ever, args=[busy.set])
    parent.start()
    assert busy.wait(PATIENCE)
    offspring = psutil.Process(parent.pid).children(recursive=True)
    parent.terminate()
    assert exit_code_of(parent) == -signal.SIGTERM
    assert not offspring


def test_blas_has_one_thread_within_jobs_and_its_own_number_afterwards():
    def n_threads():
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    seen = []
    with threadpool_limits(2, "blas"):
        before = n_threads()
        validated(preprocessors=[lambda rows: seen.append(n_threads()) or rows])
        assert seen == [{1}] * 4 and n_threads() == before


def test_threads_in_turns_share_out_more_jobs_and_keep_their_order():
    def work(_, job, progress):
        with jobs.alongside():
            return job * 2

    assert jobs.run_jobs(work, None, range(9), 2, SILENT, in_turns=True) == [*range(0, 18, 2)]


def test_threads_in_turns_overlap_only_alongside_and_leave_the_interpreter_as_it_was():
    both, inside, before = threading.Barrier(2, timeout=60), [], sys.getswitchinterval()

    def work(_, job, progress):
        with jobs.alongside():
            both.wait()
        inside.append(job)
        time.sleep(0.02)
        return len(inside), inside.pop()

    assert jobs.run_jobs(work, None, "ab", 2, SILENT, in_turns=True) == [(1, "a"), (1, "b")]
    assert sys.getswitchinterval() == before


@pytest.mark.parametrize("in_turns", [False, True])
def test_a_failure_on_one_thread_stops_the_job_on_the_other(in_turns):
    both = threading.Barrier(2, timeout=60)

    def work(_, job, progress):
        both.wait()
        if job == "fails":
            raise ValueError(job)
        for _ in range(6000):
            time.sleep(0.01)
            progress()
        ended.append(job)

    ended = []
    with pytest.raises(ValueError, match="fails"):
        jobs.run_jobs(work, None, ["lasts", "fails"], 2, SILENT, in_turns=in_turns)
    assert not ended


def test_a_large_table_is_prepared_beside_its_provenance_with_the_same_result(monkeypatch):
    bags = few_bags()
    small = MOG3PMILearner(generations=3)(bags)
    monkeypatch.setattr("orangecontrib.mil.learners.base.MOST_FOR_TURNS", 0)
    large = MOG3PMILearner(generations=3, n_jobs=2)(bags)
    assert large.front == small.front
    assert large.info.provenance.landmarks == small.info.provenance.landmarks != {}
    with pytest.raises(MILError, match="constant"):
        MOG3PMILearner(n_jobs=2)(bags_of([np.zeros((3, 2))] * 10, np.arange(10) % 2))
