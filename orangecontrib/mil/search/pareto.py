"""Fronts: dominance among points with three objectives, all maximised, and the area under them.

`objectives` is (members, 3). `points` is (3, points), so that a loop over the points vectorises.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.search.compiled import ONE, kernel, part
from orangecontrib.mil.search.problem import Generation, Settings
from orangecontrib.mil.search.streams import as_key, memo_slot, new_memo


def distinct(objectives: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each member's point, (members,), and the first member at each point, (points,)."""
    memo = new_memo(4 * len(objectives))  # so roomy that it forgets nothing
    point_in = np.empty(len(memo), np.int32)
    point_of, firsts = np.empty((2, len(objectives)), np.int64)
    n_points = number_points(objectives, memo, point_in, point_of, firsts)
    return point_of, firsts[:n_points]


def as_points(objectives: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(objectives.T)


def non_dominated(points: np.ndarray) -> np.ndarray:
    """(points,) flags."""
    flags = np.zeros(points.shape[1], dtype=bool)
    front = np.empty(len(flags), np.int64)
    flags[front[: collect_front(points, front, np.empty_like(points))]] = True
    return flags


@part
def dominates(points: np.ndarray, a: int, b: int) -> bool:
    x, y, z = points[0, a] - points[0, b], points[1, a] - points[1, b], points[2, a] - points[2, b]
    return (x >= 0) & (y >= 0) & (z >= 0) & (x + y + z > 0)  # `and` would branch


@part
def squared_distance(points: np.ndarray, a: int, b: int) -> float:
    x, y, z = points[0, a] - points[0, b], points[1, a] - points[1, b], points[2, a] - points[2, b]
    return x * x + y * y + z * z


@kernel
def number_points(
    objectives: np.ndarray,
    memo: np.ndarray,
    point_in: np.ndarray,  # (slots,) of the memo
    point_of: np.ndarray,  # (members,) out
    firsts: np.ndarray,  # (members,) out, as far as the number returned
) -> int:
    n = 0
    for i in range(len(objectives)):
        key = ONE
        for axis in range(3):
            key = as_key(key + np.float64(objectives[i, axis]).view(np.uint64))
        slot = memo_slot(memo, key)
        if memo[slot] != key:
            memo[slot], point_in[slot], firsts[n] = key, n, i
            n += 1
        point_of[i] = point_in[slot]
    return n


@kernel
def collect_front(points: np.ndarray, front: np.ndarray, copies: np.ndarray) -> int:
    """Put the non-dominated points at the start of `front`, (points,), and count them. `copies`,
    (3, points), keeps them side by side with the newcomer, so that comparing vectorises."""
    n = 0
    for point in range(len(front)):
        front[n], copies[0, n] = point, points[0, point]
        copies[1, n], copies[2, n] = points[1, point], points[2, point]
        n_better, n_worse = 0, 0
        for i in range(n):
            n_better, n_worse = (
                n_better + dominates(copies, i, n),
                n_worse + dominates(copies, n, i),
            )
        kept = 0 if n_worse else n
        for i in range(kept, n + 1 if n_better == 0 else 0):
            if not dominates(copies, n, i):
                front[kept], copies[0, kept] = front[i], copies[0, i]
                copies[1, kept], copies[2, kept] = copies[1, i], copies[2, i]
                kept += 1
        n = kept
    return n


# --- A search's progress: recording it, reporting it, and deciding when to stop

LEAST_GAIN = 0.001  # of the area under the front, for a generation to count as progress


class Patience(NamedTuple):
    area: float  # at the last gain
    left: int  # generations, unless there is a gain
    whole: int  # generations after a gain


@part
def after_generation(patience: Patience, area: float) -> Patience:
    if area > patience.area + LEAST_GAIN:
        return Patience(area, patience.whole, patience.whole)
    return Patience(patience.area, patience.left - 1, patience.whole)


class History:
    def __init__(self, settings: Settings, progress: Progress) -> None:
        self.steps: list[Generation] = []
        self.most_steps, self.progress = settings.generations, progress
        self.patience = Patience(-1.0, 1, settings.patience or settings.generations)

    def ends_with(self, *areas: float) -> bool:
        """Record the area under each generation's archive, and tell whether the search is over."""
        for area in areas:
            area = max(area, self.steps[-1].hypervolume if self.steps else 0.0)
            self.steps.append(Generation(len(self.steps) + 1, area))
            self.patience = after_generation(self.patience, area)
        self.progress(len(self.steps) / self.most_steps)
        return self.patience.left <= 0 or len(self.steps) >= self.most_steps


def hypervolume(x: np.ndarray, y: np.ndarray) -> float:
    """The area that the points dominate. `x` and `y` are (points,)."""
    order = (-x).argsort()
    widths = x[order]
    widths[:-1] -= x[order[1:]]
    return float(widths @ np.maximum.accumulate(y[order]))
