"""A bag as its similarity to each training instance, of which a sparse SVM selects a few."""

import numpy as np

from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.methods.base import (
    ComparingLearner,
    LandmarkLearner,
    MarginFit,
    ScaledModel,
    Task,
)
from orangecontrib.mil.methods.points import Points, blocks
from orangecontrib.mil.metrics import correlations
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.wording import counted

GAMMA = 1.0  # the mean squared distance between instances is 2
PENALTIES = (0.15, 0.03)  # as shares of the least that selects nothing
MOST_CELLS = 1_000_000  # bags by candidates
LEAST_CANDIDATES = 500
STEPS = 150


def sparse_svms(
    inputs: np.ndarray,
    signs: np.ndarray,
    seen: np.ndarray,
    penalties: np.ndarray,
    progress: Progress,
) -> tuple[np.ndarray, np.ndarray]:
    """Several linear SVMs at once, by accelerated proximal descent on the squared hinge loss.

    `inputs` are centred, (bags, candidates). `seen`, (bags, SVMs), flags the bags that each
    learns from, and `penalties`, (candidates, SVMs), are on the weights' absolute values.
    """
    top = inputs[np.argmax(np.abs(inputs).sum(axis=1))]
    for _ in range(10):  # the loss's greatest curvature, by the power method
        top = inputs @ (top / (np.linalg.norm(top) + 1e-12)) @ inputs
    rate = 1 / float(1.1 * np.linalg.norm(top) + 1e-6)
    signs, cut = signs.astype(np.float32)[:, None], (rate * penalties).astype(np.float32)
    weights = ahead = np.zeros_like(cut)
    biases = np.zeros(seen.shape[1], np.float32)
    for step in range(STEPS):
        progress(step / STEPS)
        pull = seen * signs * np.maximum(1 - signs * (inputs @ ahead + biases), 0)
        biases += pull.mean(axis=0)
        moved = ahead + rate * (inputs.T @ pull)
        moved -= np.minimum(np.maximum(moved, -cut), cut)
        weights, ahead = moved, moved + step / (step + 3) * (moved - weights)
    return weights, biases


class MILESModel(ScaledModel):
    stored_kind = "miles model"

    def margins(self, represented: Points) -> np.ndarray:
        nearest = [some.min(each) for some, each in blocks(represented, self._own("selected"))]
        similar = np.exp(-self._own("gamma") * np.concatenate(nearest))
        return similar @ self._own("weights") + self._own("bias")

    def instance_margins(self, points: Points) -> np.ndarray:
        """As of a bag that holds only this instance."""
        return self.margins(points.alone)

    def _summary(self) -> str:
        selected = counted(len(self._own("selected")), "selected training instance")
        return f"a weighted sum over a bag's similarities to {selected}."


class MILESLearner(ComparingLearner):
    """After Chen, Bi and Wang. A bag is as similar to an instance as its nearest instance is.

    Departures: the 1-norm SVM has a squared hinge loss, and is solved by a fixed number of
    gradient steps instead of a linear program. Held-out bags choose its penalty. On large data,
    the candidates are evenly spaced training instances.
    """

    __returns__ = MILESModel
    stored_kind = "miles learner"
    title = "MILES"
    advice = "When several kinds of instance speak for or against the class, as in images."
    method = (
        "Bags were classified by MILES: a 1-norm support vector machine on their similarities to "
        "the training instances."
    )
    reference = (
        "Chen, Bi and Wang (2006). MILES: multiple-instance learning via embedded instance "
        "selection. IEEE Transactions on Pattern Analysis and Machine Intelligence 28."
    )
    most_bags, most_instances = LandmarkLearner.most_bags, 50_000
    representing = 0.2

    def _represent(
        self, points: Points, info: TrainingInfo, progress: Progress
    ) -> tuple[dict, tuple]:
        n = min(len(points.x), max(LEAST_CANDIDATES, MOST_CELLS // len(points)))
        rows = np.arange(n) * len(points.x) // n
        candidates = points.rows_to_keep(rows, progress)
        nearest = [some.min(each) for some, each in blocks(points, candidates, progress)]
        owners = points.spread(np.arange(len(points)))[rows]
        return {"gamma": GAMMA}, (np.exp(-GAMMA * np.concatenate(nearest)), candidates, owners)

    def _classify(self, represented: tuple, task: Task, progress: Progress) -> MarginFit:
        similar, candidates, owners = represented
        centres, folds = similar.mean(axis=0), task.folds
        inputs = similar - centres
        # An SVM for each penalty, on all bags and then without each fold and its instances.
        seen = np.repeat(~np.array([np.zeros_like(task.label.values), *folds]), len(PENALTIES), 0).T
        penalties = np.tile(PENALTIES, 1 + len(folds)) * np.abs(task.label.residuals @ inputs).max()
        penalties = np.where(seen[owners], penalties, np.inf)
        weights, biases = sparse_svms(inputs, task.label.residuals, seen, penalties, progress)
        by_fit = (inputs @ weights + biases).reshape(len(inputs), -1, len(PENALTIES)).astype(float)
        margins = by_fit[:, 0]
        for place, fold in enumerate(folds, 1):
            margins[fold] = by_fit[fold, place]
        best = int(correlations(margins, task.label.values).argmax())
        weights, margins = weights[:, best].astype(float), margins[:, best]
        learned = {
            "selected": candidates[weights != 0],
            "weights": weights[weights != 0],
            "bias": float(biases[best] - centres @ weights),
        }
        return MarginFit(learned, task.label.calibration(margins), margins if folds else None)
