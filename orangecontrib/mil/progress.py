"""The one way in which long work tells how far it is, and is cancelled."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

ProgressCallback = Callable[..., None]  # Orange's: takes the share done, and perhaps a status


class Progress:
    """Work calls it often, and an exception from the callback cancels that work.

    The share done never falls, so a call without one is only a chance to cancel.
    """

    def __init__(self, callback: ProgressCallback | None = None) -> None:
        self._callback, self._done = callback, 0.0

    def __call__(self, done: float = 0.0, status: str = "") -> None:
        if self._callback is not None:
            self._done = max(self._done, done)
            self._callback(self._done, *[status] * bool(status))

    def part(self, start: float, end: float) -> "Progress":
        """For a step of the work, which counts from 0 to 1 by itself."""
        return Progress(lambda done, status="": self(start + done * (end - start), status))

    def at(self, done: float) -> "Progress":
        """For a step that is too short to count, or whose length is not known."""
        return self.part(done, done)


SILENT = Progress()


QUIET_SECONDS, PAUSE_SECONDS = 1.5, 0.2


@contextmanager
def watched(callback: ProgressCallback | None, title: str) -> Iterator[Progress]:
    """For a public function. Without a callback, work that lasts shows a line in a terminal or a
    notebook, and wipes it at the end. Orange's canvas never works on the main thread."""
    stream = sys.stdout if "ipykernel" in type(sys.stdout).__module__ else sys.stderr
    is_seen = stream is not None and (stream is sys.stdout or stream.isatty())
    if callback or not is_seen or threading.current_thread() is not threading.main_thread():
        yield Progress(callback)
        return
    due, line = time.monotonic() + QUIET_SECONDS, ""

    def show(done: float, status: str = "") -> None:
        nonlocal due, line
        if time.monotonic() >= due:
            due, line = (
                time.monotonic() + PAUSE_SECONDS,
                f"{title} [{'#' * int(20 * done):20}] {done:.0%}",
            )
            print(f"\r{line}", end="", file=stream, flush=True)

    try:
        yield Progress(show)
    finally:
        print(f"\r{' ' * len(line)}\r" * bool(line), end="", file=stream, flush=True)
