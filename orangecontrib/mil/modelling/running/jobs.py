"""Running independent jobs on threads or through joblib, with progress and cancelling."""

import threading
import time
import warnings
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial
from typing import Any

import joblib
from joblib.parallel import get_active_backend
from Orange.data import Table

from orangecontrib.mil.data.instances import bag_cells, bag_sizes
from orangecontrib.mil.modelling.running.blas import one_blas_thread
from orangecontrib.mil.modelling.running.helpers import HELPERS, NOT_DONE, Parcel, unpacked
from orangecontrib.mil.search.problem import Checkpoint

ProgressCallback = Callable[..., None]  # Orange's: the share done, and perhaps a status
Work = Callable[[Any, Any, Checkpoint], Any]

LIGHT_BAGS, LIGHT_CELLS = 3_000, 3_000_000
MOST_HEAVY_JOBS = 4  # at once, unless a number is asked for: each may copy a large table
_IN_A_JOB = ContextVar("in a job", default=False)


def stage(report: Checkpoint, start: float, end: float) -> Checkpoint:
    return lambda done: report(start + done * (end - start))


def call(data: Any, job: Callable, report: Checkpoint) -> Any:
    """The work for jobs of several kinds, of which each is a function."""
    return job(data, report=report)


def is_light(bags: Table) -> bool:
    """Whether a copy for another process costs little, and Python's lock much."""
    if len(bags) > LIGHT_BAGS:
        return False
    table = bag_cells(bags[:1])[0].origin.table
    return bag_sizes(bags).sum() * table.X.size / len(table) <= LIGHT_CELLS


def run_jobs(
    work: Work,
    data: Any,
    jobs: Sequence[Any],
    n_jobs: int | None,
    report: Checkpoint,
    *,
    local: bool = False,
    light: bool = False,
) -> list[Any]:
    """`work(data, job, report)` for each job, in order. Jobs run on threads unless joblib is told
    otherwise, and then `data` travels to each worker once. `local` jobs stay on threads. If the
    data is `light`, threads may hand jobs on to `helpers`. A job's own jobs run one by one."""
    if len(jobs) == 1:
        return [work(data, jobs[0], report)]
    backend, usual = get_active_backend(prefer="threads")
    on_threads = local or getattr(backend, "uses_threads", False)
    with joblib.parallel_config(backend="threading" if on_threads else backend):
        wanted = n_jobs or (1 if local else usual)
        if wanted == -1 and on_threads and not light:
            wanted = min(joblib.cpu_count(), MOST_HEAVY_JOBS)
        n_workers = 1 if _IN_A_JOB.get() else joblib.effective_n_jobs(wanted)
    parcel, tally = Parcel(data), _Tally(len(jobs), report)
    orders = [_Order(work, job, place) for place, job in enumerate(jobs)]
    start, n_helped = time.monotonic(), n_workers if on_threads and light else 0
    run = partial(_run, parcel, tally=tally, n_helped=n_helped)
    # Threads of joblib would be looked at only every 10 ms. A cluster may have no worker yet.
    threads = ThreadPoolExecutor(n_workers or 1)
    try:
        if _IN_A_JOB.get() or on_threads:
            ends = map(run, orders) if n_workers == 1 else threads.map(run, orders)
        else:
            parallel = joblib.Parallel(
                wanted,
                # The multiprocessing backend yields nothing until all jobs are done.
                return_as="generator" if backend.supports_return_generator else "list",
                batch_size=1,
                max_nbytes=None,  # a large array would arrive read-only, and need its own kernels
            )
            sent = _sent(parcel, backend)
            ends = parallel(joblib.delayed(_run)(sent, order, tally, 0) for order in orders)
        return [tally.ended(place, result) for place, result in enumerate(ends)]
    finally:
        tally.closed = True
        threads.shutdown(wait=False, cancel_futures=True)
        HELPERS.count((time.monotonic() - start) * (n_helped > 1))


def _sent(parcel: Parcel, backend: Any) -> Any:
    """Data that Dask scatters dies with its worker. The result of a task is made again."""
    if not hasattr(backend, "client"):
        return parcel
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")  # it advises to scatter
        return backend.client.submit(unpacked, parcel.packed, pure=False)


@dataclass(slots=True)
class _Order:
    """Dask leaves in the task what it cannot refer to weakly."""

    work: Work
    job: Any
    place: int


def _run(parcel: Parcel, order: _Order, tally: "_Tally | None", n_helped: int) -> Any:
    report = partial(tally.update, order.place) if tally else lambda _: None
    if n_helped > 1:
        errand = partial(_run, order=order, tally=None, n_helped=0)
        if (result := HELPERS.run(errand, parcel, n_helped, partial(report, 0.0))) is not NOT_DONE:
            return result
    token = _IN_A_JOB.set(True)
    try:
        with one_blas_thread():
            return order.work(parcel.data, order.job, report)
    finally:
        _IN_A_JOB.reset(token)


class _Tally:
    """Adds up the progress of jobs in this process, and stops them once their run has ended."""

    def __init__(self, n_jobs: int, report: Checkpoint) -> None:
        self.closed = False
        self._done, self._report, self._lock = [0.0] * n_jobs, report, threading.Lock()

    def update(self, place: int, done: float) -> None:
        with self._lock:
            if self.closed:
                raise InterruptedError
            self._done[place] = max(done, self._done[place])
            self._report(sum(self._done) / len(self._done))

    def ended(self, place: int, result: Any) -> Any:
        self.update(place, 1.0)
        return result

    def __reduce__(self) -> tuple:
        return type(None), ()  # a job in another process reports to nobody
