"""A search's progress: recording it, reporting it, and deciding when to stop."""

import numpy as np

from orangecontrib.mil.search.problem import Checkpoint, Progress
from orangecontrib.mil.search.settings import Settings

LEAST_GAIN = 0.001  # of the area under the front, for a generation to count as progress


class History:
    def __init__(self, settings: Settings, report: Checkpoint) -> None:
        self.steps: list[Progress] = []
        self._settings, self._report = settings, report
        self._last_gain = Progress(0, -1.0)

    def report(self) -> None:
        self._report(len(self.steps) / self._settings.generations)

    def ends_with(self, sensitivity: np.ndarray, specificity: np.ndarray) -> bool:
        """Record a generation's archive, and tell whether it is the last."""
        area = max(
            hypervolume(sensitivity, specificity), *(s.hypervolume for s in self.steps[-1:]), 0
        )
        now = Progress(len(self.steps) + 1, area)
        self.steps.append(now)
        if area > self._last_gain.hypervolume + LEAST_GAIN:
            self._last_gain = now
        stalled = 0 < self._settings.patience <= now.generation - self._last_gain.generation
        return stalled or now.generation == self._settings.generations


def hypervolume(x: np.ndarray, y: np.ndarray) -> float:
    """The area that the points dominate. `x` and `y` are (points,)."""
    order = (-x).argsort()
    widths = x[order]
    widths[:-1] -= x[order[1:]]
    return float(widths @ np.maximum.accumulate(y[order]))
