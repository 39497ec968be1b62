"""What Diverse Density and EM-DD share: a point with a weight for each column, climbed to from
many starts at once. An instance at weighted squared distance d is positive with chance exp(-d)."""

from typing import Any

import numpy as np

from orangecontrib.mil.methods.parts.adam import Adam
from orangecontrib.mil.methods.parts.base import Fit, ScaledLearner, ScaledModel
from orangecontrib.mil.methods.parts.points import Points
from orangecontrib.mil.methods.parts.task import Task
from orangecontrib.mil.modelling.mixing import calibration
from orangecontrib.mil.modelling.options import number_option

MOST_STARTS = 1_000
LEAST_BAGS = 2  # the starts are whole positive bags where possible, since each holds a true cause
NEAREST, FARTHEST = 1e-4, 200.0  # distances at which the chances stay within floating point
FIRST_SCALE = 1.0
POINT_RATE, SCALE_RATE = 0.1, 0.1


class Concepts:
    """`centres` and `scales` are (columns, starts); a column's weight is its scale squared."""

    def __init__(self, points: Points, task: Task, n_starts: int) -> None:
        rng, most = task.rng(), -(-n_starts // LEAST_BAGS)
        bags = rng.permutation(np.flatnonzero(task.positive))[:n_starts]
        rows = np.concatenate(
            [points.starts[b] + rng.permutation(points.sizes[b])[:most] for b in bags]
        )
        rows = rows[:n_starts]
        self.centres = points.x[rows].T.copy()
        self.scales = np.full_like(self.centres, FIRST_SCALE)
        self._powers = np.hstack([points.x**2, points.x])
        self._centres = Adam(self.centres, POINT_RATE / len(self.centres) ** 0.5)
        self._scales = Adam(self.scales, SCALE_RATE)

    def distances(self) -> np.ndarray:
        """Instances by starts."""
        weights = self.scales**2
        pulled = weights * self.centres
        squares = self._powers @ np.vstack([weights, -2 * pulled]) + (pulled * self.centres).sum(0)
        return squares.astype(float).clip(NEAREST, FARTHEST)

    def descend(self, slopes: np.ndarray) -> None:
        """One step, given the loss's derivative by each of the `distances`."""
        slopes = np.where(np.abs(slopes) < 1e-12, 0, slopes).astype(np.float32)
        (second, first), total = np.split(self._powers.T @ slopes, 2), slopes.sum(axis=0)
        off = self.centres * total - first
        self._scales.descend(self.scales * (second + self.centres * (off - first)))
        self._centres.descend(self.scales**2 * off)

    def best(self, losses: np.ndarray, points: Points, task: Task) -> Fit:
        start = int(np.argmin(losses))
        learned = {"centre": self.centres[:, start].copy(), "weights": self.scales[:, start] ** 2}
        margins = points.max(closeness(points.x, learned["centre"], learned["weights"]))
        return Fit(learned, calibration(margins, task.positive))


def closeness(x: np.ndarray, centre: np.ndarray, weights: np.ndarray) -> np.ndarray:
    return -np.sqrt((x - centre) ** 2 @ weights, dtype=float)


class ConceptModel(ScaledModel):
    stored_kind = "concept model"

    def margins(self, represented: Points) -> np.ndarray:
        return represented.max(self.instance_margins(represented))

    def instance_margins(self, points: Points) -> np.ndarray:
        return closeness(points.x, self._own("centre"), self._own("weights"))

    def _summary(self) -> str:
        return "how near a bag's nearest instance is to one point, in a weighted distance."


class ConceptLearner(ScaledLearner):
    __returns__ = ConceptModel
    most_instances = 50_000

    def __init__(self, *, starts: int = 30, **common: Any) -> None:
        super().__init__(**common)
        self.starts = number_option("starts", starts, 1, MOST_STARTS)
