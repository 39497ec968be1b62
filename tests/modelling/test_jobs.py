"""Independent searches give the serial result on threads and on a cluster."""

import os
import signal
import threading
import time
from operator import attrgetter

import joblib
import numpy as np
import pytest
from distributed import Client, LocalCluster

from orangecontrib.mil import (
    MOG3PMILearner,
    RuleEnsembleLearner,
    cross_validate_front,
    permutation_test,
)
from orangecontrib.mil.methods import BlendLearner, CitationKNNLearner
from orangecontrib.mil.modelling.running import helpers, jobs
from tests import planted
from tests.cases import bags_of


def results(n_jobs):
    arrays, labels = planted.box(np.random.default_rng(0), 60, n_features=4)
    two, three = (
        bags_of(arrays, labels),
        bags_of(arrays, np.arange(60) % 3, classes=("a", "b", "c")),
    )
    ensemble = RuleEnsembleLearner(n_jobs=n_jobs)(two)
    return (
        ensemble(two, ensemble.Probs).tolist(),
        str(RuleEnsembleLearner(max_rules=3, n_jobs=n_jobs)(two)),
        [member.front for member in MOG3PMILearner(n_jobs=n_jobs)(three).per_class.values()],
        cross_validate_front(MOG3PMILearner(n_jobs=n_jobs), two, folds=4),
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


@pytest.fixture
def serial(brief_ensembles):
    return results(1)


def test_threads_give_the_serial_result(serial):
    assert results(3) == serial


def test_the_multiprocessing_backend_gives_the_serial_result(serial):
    """It cannot yield results as they come: see `return_as` in the docs of joblib.Parallel."""
    with joblib.parallel_config(backend="multiprocessing"):
        assert results(2) == serial


@pytest.fixture(scope="module")
def cluster():
    local = LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    )
    with local, Client(local, set_as_default=False) as client:
        yield client


def on(client):
    return joblib.parallel_config(backend="dask", client=client)


def test_a_cluster_gives_the_serial_result_and_gets_the_data_once(cluster, monkeypatch):
    expected, sent, send = studies(1), [], helpers.dumps
    monkeypatch.setattr(helpers, "dumps", lambda data: sent.append(data) or send(data))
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


def pid_after_a_while(data, job, report):
    time.sleep(0.05)
    return data + job, os.getpid()


def test_a_helper_takes_jobs_once_it_is_ready_and_its_death_loses_none(monkeypatch):
    monkeypatch.setattr(helpers, "PAYS_AFTER", -1)
    monkeypatch.setattr(jobs, "HELPERS", helpers.Helpers())

    def others():
        ends = jobs.run_jobs(pid_after_a_while, 10, range(4), 2, lambda _: None, light=True)
        assert [total for total, _ in ends] == [10, 11, 12, 13]
        return {pid for _, pid in ends} - {os.getpid()}

    (helper,) = next(filter(None, (others() for _ in range(2000))))
    expected = studies(1)
    assert studies(2) == expected
    os.kill(helper, signal.SIGTERM)
    assert helper not in others()


def test_a_helper_gets_the_data_once_and_never_takes_that_of_another_run(monkeypatch):
    monkeypatch.setattr(helpers, "PAYS_AFTER", -1)
    own, first, second = helpers.Helpers(), helpers.Parcel(1), helpers.Parcel(2)

    def read(parcel, errand=attrgetter("data")):
        return own.run(errand, parcel, 2, lambda: None)

    while read(first) is helpers.NOT_DONE:
        time.sleep(0.1)
    first.packed = b"not read again"
    assert read(first) == 1
    assert read(second, errand=threading.Lock().acquire) is helpers.NOT_DONE  # it has no pickle
    assert read(second) == 2


def test_cancelling_stops_every_worker(musk):
    calls = []

    def cancel(done, status=""):
        calls.append(done)
        if done > 0.2:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        RuleEnsembleLearner(n_jobs=2)(musk, cancel)
    assert max(calls) < 0.4
