"""Helper processes, which let small jobs run side by side on one machine.

Threads share the data, but on small tables they mostly wait for Python's lock. Processes do not
wait, but take seconds to start. So the threads begin, and once they have worked long enough for it
to pay, helper processes start in the background. A thread that finds one idle hands it its job.
"""

import threading
import time
from collections.abc import Callable
from concurrent.futures import BrokenExecutor, Future, wait
from dataclasses import dataclass, field
from functools import cached_property
from pickle import PicklingError, loads
from typing import Any
from uuid import UUID, uuid4

from joblib.externals.loky import ProcessPoolExecutor
from joblib.externals.loky.backend.reduction import dumps

PAYS_AFTER = 2.0  # seconds of parallel work in this process
MOST_HELPERS = 3  # each holds about 300 MB
IDLE_SECONDS = 600  # after which a helper ends
PATIENCE = 0.05  # seconds between two looks at whether the user has cancelled
NOT_DONE = object()


@dataclass(eq=False)
class Parcel:
    """The data that the jobs of one run share."""

    data: Any
    name: UUID = field(default_factory=uuid4)

    @cached_property
    def packed(self) -> bytes:
        return bytes(dumps(self.data))


def unpacked(packed: bytes) -> Parcel:
    return Parcel(loads(packed))


Errand = Callable[[Parcel], Any]
_HELD: dict[UUID, Parcel] = {}  # in a helper: the latest one


class _NotHeld(Exception):
    """The helper was started anew, or the errand that brought the parcel never arrived."""


def _do(errand: Errand, name: UUID, packed: bytes | None) -> Any:
    if packed is not None:
        _HELD.clear()
        _HELD[name] = unpacked(packed)
    if name not in _HELD:
        raise _NotHeld
    return errand(_HELD[name])


class _Helper:
    def __init__(self) -> None:
        self._process = ProcessPoolExecutor(1, timeout=IDLE_SECONDS)
        self._last: Future = self._process.submit(_get_ready)
        self._used = time.monotonic()
        self._holds: UUID | None = None

    @property
    def is_idle(self) -> bool:
        return self._last.done()

    @property
    def is_gone(self) -> bool:
        has_failed = self.is_idle and isinstance(self._last.exception(), BrokenExecutor)
        return has_failed or time.monotonic() - self._used > IDLE_SECONDS

    def start(self, errand: Errand, parcel: Parcel) -> Future:
        is_held = self._holds == parcel.name and self._last.exception() is None
        self._last = self._process.submit(
            _do, errand, parcel.name, None if is_held else parcel.packed
        )
        self._holds, self._used = parcel.name, time.monotonic()
        return self._last


def _get_ready() -> None:
    from orangecontrib.mil.modelling.running.warming import rehearse

    rehearse()


class Helpers:
    def __init__(self) -> None:
        self._helpers: list[_Helper] = []
        self._lock, self._worked = threading.Lock(), 0.0

    def run(self, errand: Errand, parcel: Parcel, n_workers: int, pause: Callable[[], None]) -> Any:
        """The errand's result, or NOT_DONE if the caller has to do it after all."""
        try:
            if (future := self._start(errand, parcel, n_workers)) is None:
                return NOT_DONE
            while not wait([future], PATIENCE).done:
                pause()
            return future.result()
        except (BrokenExecutor, PicklingError, OSError, _NotHeld):
            return NOT_DONE

    def count(self, seconds: float) -> None:
        self._worked += seconds

    def _start(self, errand: Errand, parcel: Parcel, n_workers: int) -> Future | None:
        with self._lock:
            self._helpers = [helper for helper in self._helpers if not helper.is_gone]
            wanted = min(n_workers - 1, MOST_HELPERS) if self._worked > PAYS_AFTER else 0
            self._helpers += [_Helper() for _ in range(wanted - len(self._helpers))]
            idle = [helper for helper in self._helpers[:wanted] if helper.is_idle]
            return idle[0].start(errand, parcel) if idle else None


HELPERS = Helpers()
