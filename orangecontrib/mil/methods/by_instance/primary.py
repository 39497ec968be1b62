"""Ray and Page's regression: one instance of each bag, the primary one, lies on a hyperplane."""

import numpy as np

from orangecontrib.mil.methods.parts.base import Fit
from orangecontrib.mil.methods.parts.points import Points
from orangecontrib.mil.methods.parts.task import Task
from orangecontrib.mil.modelling.mixing import correlations
from orangecontrib.mil.search.problem import Checkpoint

FOLDS, RANDOM_STARTS, MOST_ROUNDS = 5, 6, 15
PENALTY = 0.01  # the columns' variances add up to 1
POOLS = {"mean": Points.mean, "highest": Points.max, "lowest": Points.min}  # a stored format


def heights(points: Points, plane: np.ndarray) -> np.ndarray:
    """Of each instance. A plane is its slopes, and last its intercept."""
    return points.x @ plane[:-1] + plane[-1]


def plane_through(x: np.ndarray, aims: np.ndarray) -> np.ndarray:
    centres = x.mean(axis=0, dtype=float)
    x = x - centres
    if len(x) < len(centres):
        slopes = x.T @ np.linalg.solve(x @ x.T + PENALTY * np.eye(len(x)), aims - aims.mean())
    else:
        slopes = np.linalg.solve(x.T @ x + PENALTY * np.eye(len(centres)), aims @ x)
    return np.append(slopes, aims.mean() - centres @ slopes)


def settled(points: Points, aims: np.ndarray, plane: np.ndarray) -> np.ndarray:
    """In turns, each bag's primary instance is the one that errs least, and the plane is refitted
    to those."""
    primary = np.empty(0, int)
    for _ in range(MOST_ROUNDS):
        nearest = points.argmax(-np.abs(heights(points, plane) - points.spread(aims)))
        if np.array_equal(nearest, primary):
            break
        primary, plane = nearest, plane_through(points.x[nearest], aims)
    return plane


def fit_primary(points: Points, task: Task, report: Checkpoint) -> Fit:
    """Held-out bags choose among the starts, and how the instances of a new bag are pooled: its
    primary one is not known."""
    rng, everyone = task.rng(), np.ones(len(points), bool)
    drawn = points.starts + rng.integers(points.sizes, size=(RANDOM_STARTS, len(points)))
    starts = [pool(points, points.x) for pool in POOLS.values()] + [points.x[r] for r in drawn]
    folds = task.folds(FOLDS)

    def fitted(start: np.ndarray, seen: np.ndarray) -> np.ndarray:
        aims = task.aims[seen]
        return settled(points.take(np.flatnonzero(seen)), aims, plane_through(start[seen], aims))

    margins = np.empty((len(points), len(starts), len(POOLS)))
    for done, start in enumerate(starts):
        for fold in folds or [everyone]:
            report(done / len(starts))
            own = heights(points, fitted(start, ~fold if folds else fold))
            margins[fold, done] = np.column_stack([f(points, own) for f in POOLS.values()])[fold]
    fits = correlations(margins.reshape(len(points), -1), task.aims)
    start, pool = divmod(int(fits.argmax()), len(POOLS))
    learned = {"plane": fitted(starts[start], everyone), "pool": list(POOLS)[pool]}
    return Fit(
        learned, task.line(margins[:, start, pool]), margins[:, start, pool] if folds else None
    )
