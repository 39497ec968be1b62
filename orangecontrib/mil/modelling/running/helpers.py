"""What lets jobs run side by side on one machine: helper processes, and one thread for BLAS.

Threads share the data, but on small tables they mostly wait for Python's lock. Processes do not
wait, but take seconds to start. So the threads begin, and once they have worked long enough for it
to pay, helper processes start in the background. A thread that finds one idle hands it its job.
"""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import BrokenExecutor, Future, wait
from contextlib import contextmanager
from functools import cache
from pickle import PicklingError
from typing import Any

from joblib.externals.loky import ProcessPoolExecutor
from threadpoolctl import ThreadpoolController

PAYS_AFTER = 2.0  # seconds of parallel work in this process
MOST_HELPERS = 3  # each holds about 300 MB
IDLE_SECONDS = 600  # after which a helper ends
PATIENCE = 0.05  # seconds between two looks at whether the user has cancelled
NOT_DONE = object()


class _Helper:
    def __init__(self) -> None:
        self._process = ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
        self._last: Future = self._process.submit(_get_ready)
        self._used = time.monotonic()

    @property
    def is_idle(self) -> bool:
        return self._last.done()

    @property
    def is_gone(self) -> bool:
        has_failed = self.is_idle and isinstance(self._last.exception(), BrokenExecutor)
        return has_failed or time.monotonic() - self._used > IDLE_SECONDS

    def start(self, job: Callable[[], Any]) -> Future:
        self._last, self._used = self._process.submit(job), time.monotonic()
        return self._last


def _get_ready() -> None:
    from orangecontrib.mil.modelling.running.warming import rehearse

    rehearse()


class Helpers:
    def __init__(self) -> None:
        self._helpers: list[_Helper] = []
        self._lock, self._worked = threading.Lock(), 0.0

    def run(self, job: Callable[[], Any], n_workers: int, pause: Callable[[], None]) -> Any:
        """The job's result, or NOT_DONE if the caller has to do it after all."""
        try:
            if (future := self._start(job, n_workers)) is None:
                return NOT_DONE
            while not wait([future], PATIENCE).done:
                pause()
            return future.result()
        except (BrokenExecutor, PicklingError, OSError):
            return NOT_DONE

    def count(self, seconds: float) -> None:
        self._worked += seconds

    def _start(self, job: Callable[[], Any], n_workers: int) -> Future | None:
        with self._lock:
            self._helpers = [helper for helper in self._helpers if not helper.is_gone]
            wanted = min(n_workers - 1, MOST_HELPERS) if self._worked > PAYS_AFTER else 0
            self._helpers += [_Helper() for _ in range(wanted - len(self._helpers))]
            idle = [helper for helper in self._helpers[:wanted] if helper.is_idle]
            return idle[0].start(job) if idle else None


HELPERS = Helpers()
_LOCK = threading.Lock()
_LIMITS: list[Any] = []  # one for each caller; only the first knows how things were before


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More threads only spin on small matrices, and they change the order of the sums."""
    with _LOCK:
        _LIMITS.append(None if _LIMITS else _thread_pools().limit(limits=1, user_api="blas"))
    try:
        yield
    finally:
        with _LOCK:
            if limit := _LIMITS.pop():
                limit.restore_original_limits()
