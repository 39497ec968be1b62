"""Running independent jobs through joblib: on threads, unless the user configures a backend."""

import pickle
import sys
import threading
import time
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext
from dataclasses import dataclass
from functools import cache
from typing import Any

import joblib
from joblib.externals.loky.backend.reduction import dumps
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from orangecontrib.mil.progress import Progress

Work = Callable[[Any, Any, Progress], Any]  # takes the shared data, one job, and its progress

# For n_jobs=-1. Each job may copy a large table, and on a small one more only wait for the GIL.
MOST_THREADS = 4


def run_jobs(
    work: Work,
    data: Any,
    jobs: Sequence[Any],
    n_jobs: int | None,
    progress: Progress,
    *,
    share_memory: bool = False,
    in_turns: bool = False,
) -> list[Any]:
    """`work(data, job, progress)` for each job, in order. A job's own jobs run one by one.

    Jobs that `share_memory` stay on threads under any backend. Threads that work `in_turns` do so
    from the first time that they have gone `alongside`. Once this has returned or raised, none of
    its threads is at work.
    """
    if len(jobs) == 1:
        return [work(data, jobs[0], progress)]
    backend, configured = get_active_backend("threads", "sharedmem" if share_memory else None)
    n_jobs = n_jobs or (1 if share_memory else configured)
    if n_jobs == -1 and getattr(backend, "uses_threads", False):
        n_jobs = min(joblib.cpu_count(), MOST_THREADS)
    parallel = joblib.Parallel(
        n_jobs,
        backend=backend,
        # The multiprocessing backend yields nothing until all jobs are done.
        return_as="generator" if backend.supports_return_generator else "list",
        batch_size=1,
        max_nbytes=None,  # a large array would arrive read-only, and need kernels of its own
    )
    on_threads = parallel.n_jobs != 1 and getattr(backend, "uses_threads", False)
    run, results = _Run(len(jobs), progress, in_turns and on_threads), dict[int, Any]()
    shared = _sent_once(data, backend.client) if hasattr(backend, "client") else _Opaque(data)
    shares: list[Iterable] = [[each] for each in enumerate(jobs)]
    if in_turns and on_threads:  # each takes the next job without giving up its turn
        shares = [enumerate(jobs)] * min(joblib.effective_n_jobs(n_jobs), len(jobs))
    calls = (_Opaque((work, share, run)) for share in shares)
    ends = None
    try:
        # Here too, as threadpoolctl may heed only the thread that asks first.
        with one_blas_thread(), _prompt_handovers() if n_jobs != 1 else nullcontext():
            ends = parallel(joblib.delayed(_do)(shared, call) for call in calls)
            if on_threads:
                run.wait()
            for done in ends:
                results |= done
                for place in done:  # a job in another process has told nobody
                    run.update(place, 1.0)
    except BaseException as error:
        if isinstance(ends, Generator):
            ends.throw(error)  # joblib gives up the other jobs, and ends the workers that have any
        raise
    finally:
        run.close()
    return [results[place] for place in range(len(jobs))]


def call(data: Any, job: Callable, progress: Progress) -> Any:
    """The work for jobs of several kinds, of which each is a function."""
    return job(data, progress=progress)


# On a small table, the steps of a fit are a few microseconds each. Two threads that both make such
# steps spend a third of their time in handing each other the GIL. So they take turns at those, and
# work side by side only where a call of compiled code lasts.
MOST_FOR_TURNS = 500_000  # values in the table
_HELD = threading.local()


@contextmanager
def alongside() -> Iterator[None]:
    """For work that seldom needs the GIL. After it, the job waits for its turn."""
    turn, _HELD.turn = getattr(_HELD, "turn", None), None
    if turn and _HELD.has_it:
        turn.release()
        _HELD.has_it = False
    try:
        yield
    finally:
        if turn:
            _HELD.turn, _HELD.has_it = turn, turn.acquire()


@dataclass(slots=True)
class _Opaque:
    """Dask neither looks into it, nor scatters what it cannot refer to weakly."""

    content: Any


def _sent_once(data: Any, client: Any) -> Any:
    """Data that Dask scatters dies with its worker. The result of a task is made again."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # it advises to scatter
        return client.submit(_unpacked, bytes(dumps(data)), pure=False)


def _unpacked(packed: bytes) -> _Opaque:
    return _Opaque(pickle.loads(packed))


def _do(shared: _Opaque, call: _Opaque) -> dict[int, Any]:
    (work, share, run), done = call.content, {}
    with run.working(), one_blas_thread(), joblib.parallel_config("sequential"):
        for place, job in share:
            done[place] = work(shared.content, job, run.progress_of(place))
            run.update(place, 1.0)
    return done


class _Run:
    """Adds up the progress of the jobs in this process, and stops them when it is closed."""

    def __init__(self, n_jobs: int, progress: Progress, in_turns: bool = False) -> None:
        self._turn = threading.Lock() if in_turns else None
        self._done, self._progress = [0.0] * n_jobs, progress
        self._changed, self._n_running, self._is_closed = threading.Condition(), 0, False
        self._has_started = self._has_failed = False

    @contextmanager
    def working(self) -> Iterator[None]:
        with self._changed:
            self._n_running, self._has_started = self._n_running + 1, True
            self._changed.notify_all()
        if self._turn:
            _HELD.turn, _HELD.has_it = self._turn, False
        try:
            yield
        except BaseException:
            self._has_failed = True
            raise
        finally:
            if self._turn:
                _HELD.turn = None
                if _HELD.has_it:
                    self._turn.release()
            with self._changed:
                self._n_running -= 1
                self._changed.notify_all()

    def progress_of(self, place: int) -> Progress:
        """For a job that is about to start."""
        self.update(place, 0.0)
        return Progress(lambda done, _status="": self.update(place, done))

    def update(self, place: int, done: float) -> None:
        with self._changed:
            if self._is_closed:
                raise InterruptedError
            self._done[place] = done
            self._progress(sum(self._done) / len(self._done))

    def wait(self) -> None:
        """Until the threads have ended, or one has failed. joblib looks for results only every
        10 ms, which is a tenth of a small fit."""
        with self._changed:
            self._changed.wait_for(lambda: self._has_started, 0.01)
            while self._n_running and not self._has_failed:
                self._changed.wait(0.1)  # on Windows, Ctrl+C does not end a wait
        time.sleep(3e-4)  # they hand in their results

    def close(self) -> None:
        with self._changed:
            self._is_closed = True
            self._changed.wait_for(lambda: not self._n_running)

    def __reduce__(self) -> tuple:
        return _Run, (len(self._done), Progress())  # in another process, it tells nobody


def _while_any_needs_it(setting: Callable[[], AbstractContextManager]) -> Callable[[], Any]:
    """For a setting of the whole process: the first of several threads makes it, and the last one
    takes it back."""
    lock, made, users = threading.Lock(), ExitStack(), list[None]()

    @contextmanager
    def shared() -> Iterator[None]:
        with lock:
            if not users:
                made.enter_context(setting())
            users.append(None)
        try:
            yield
        finally:
            with lock:
                users.pop()
                if not users:
                    made.close()

    return shared


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@_while_any_needs_it
def one_blas_thread() -> Any:
    """More threads only spin on small matrices, and they change the order of the sums."""
    return _thread_pools().limit(limits=1, user_api="blas")


@_while_any_needs_it
@contextmanager
def _prompt_handovers() -> Iterator[None]:
    """Or a thread waits 5 ms for the GIL after each call of compiled code, which took less."""
    before = sys.getswitchinterval()
    sys.setswitchinterval(min(before, 1e-4))
    try:
        yield
    finally:
        sys.setswitchinterval(before)
