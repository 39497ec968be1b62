"""The one way in which long work tells how far it is, and is cancelled."""

from collections.abc import Callable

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
