"""Diverse Density and EM-DD: a point with a weight for each column, climbed to from many starts.

An instance at weighted squared distance d is positive with chance exp(-d).
"""

import numpy as np

from orangecontrib.mil.learners.options import Between, option, with_options
from orangecontrib.mil.methods.adam import Adam
from orangecontrib.mil.methods.base import MarginFit, ScaledLearner, ScaledModel, Task
from orangecontrib.mil.methods.points import Points
from orangecontrib.mil.progress import Progress

LEAST_BAGS = 2  # the starts are whole positive bags where possible, since each holds a true cause
NEAREST, FARTHEST = 1e-4, 200.0  # distances at which the chances stay within floating point
FIRST_SCALE = 1.0
POINT_RATE, SCALE_RATE = 0.1, 0.1


class Concepts:
    """`centres` and `scales` are (columns, starts); a column's weight is its scale squared."""

    def __init__(self, points: Points, task: Task, n_starts: int) -> None:
        rng, most = task.rng(), -(-n_starts // LEAST_BAGS)
        bags = rng.permutation(np.flatnonzero(task.label.values))[:n_starts]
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

    def best(self, losses: np.ndarray, points: Points, task: Task) -> MarginFit:
        start = int(np.argmin(losses))
        learned = {"centre": self.centres[:, start].copy(), "weights": self.scales[:, start] ** 2}
        margins = points.max(closeness(points.x, learned["centre"], learned["weights"]))
        return MarginFit(learned, task.label.calibration(margins))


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


@with_options
class ConceptLearner(ScaledLearner):
    starts: int = option(30, Between(1, 1_000))

    __returns__ = ConceptModel
    most_instances = 50_000


# --- Diverse Density: near an instance of every positive bag, and far from all negative ones

STEPS = 100


def noisy_or(
    distances: np.ndarray, points: Points, positive: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Each start's negative log diverse density, and its derivatives by the distances."""
    probabilities = np.exp(-distances)
    none = points.sum(
        np.log1p(-probabilities)
    )  # the log-chance that no instance of a bag is positive
    some, positive = -np.expm1(none), positive[:, None]
    losses = -np.where(positive, np.log(some), none).sum(axis=0)
    return losses, points.spread(np.where(positive, (1 - some) / some, -1)) * probabilities / (
        1 - probabilities
    )


class DiverseDensityLearner(ConceptLearner):
    """After Maron and Lozano-Pérez, with their noisy-or model and a scale for each feature.

    Departures: it `starts` from a sample of the positive bags' instances, not from all, and takes
    a fixed number of Adam's steps from each. The threshold is fitted on the training bags.
    """

    stored_kind = "diverse density learner"
    title = "Diverse Density"
    advice = "When one kind of instance, near one point, makes a bag positive."
    method = (
        "Bags were classified by the distance of their nearest instance from the point of "
        "greatest diverse density, under the noisy-or model with learned feature scales."
    )
    reference = (
        "Maron and Lozano-Pérez (1998). A framework for multiple-instance learning. NIPS 10."
    )

    def _classify(self, represented: Points, task: Task, progress: Progress) -> MarginFit:
        concepts = Concepts(represented, task, self.starts)
        for step in range(STEPS):
            progress(step / STEPS)
            concepts.descend(noisy_or(concepts.distances(), represented, task.label.values)[1])
        losses, _ = noisy_or(concepts.distances(), represented, task.label.values)
        return concepts.best(losses, represented, task)


# --- EM-DD: the same for one instance from each bag, chosen anew in each round

ROUNDS, STEPS_PER_ROUND = 20, 5


def single_cause(distances: np.ndarray, positive: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From one distance for each bag and start: the starts' losses, and their derivatives."""
    positive = positive[:, None]
    losses = np.where(positive, distances, -np.log(-np.expm1(-distances))).sum(axis=0)
    return losses, np.where(positive, 1, -1 / np.expm1(distances))


class EMDDLearner(ConceptLearner):
    """After Zhang and Goldman. The E step takes each bag's instance that is nearest to the
    concept, and the M step fits the concept to those alone.

    Departures: an M step is a few of Adam's steps, and the rounds are fixed in number. The best
    of the `starts` and the threshold are chosen on the training bags.
    """

    stored_kind = "emdd learner"
    title = "EM-DD"
    advice = "Like Diverse Density, when a single instance of each bag is the cause."
    method = (
        "Bags were classified by the distance of their nearest instance from a concept point "
        "found by EM-DD, with learned feature scales."
    )
    reference = (
        "Zhang and Goldman (2001). EM-DD: an improved multiple-instance learning technique. "
        "NIPS 14."
    )

    def _classify(self, represented: Points, task: Task, progress: Progress) -> MarginFit:
        concepts = Concepts(represented, task, self.starts)
        for step in range(ROUNDS * STEPS_PER_ROUND):
            progress(step / (ROUNDS * STEPS_PER_ROUND))
            distances = concepts.distances()
            if step % STEPS_PER_ROUND == 0:
                causes = represented.argmax(-distances), np.arange(distances.shape[1])
            slopes = np.zeros_like(distances)
            slopes[causes] = single_cause(distances[causes], task.label.values)[1]
            concepts.descend(slopes)
        losses, _ = single_cause(represented.min(concepts.distances()), task.label.values)
        return concepts.best(losses, represented, task)
