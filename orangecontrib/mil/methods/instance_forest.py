"""Extremely randomised trees on instances that take their bag's label, pooled over the bag."""

import numpy as np

from orangecontrib.mil.bags.labels import CLASSES_OR_NUMBERS
from orangecontrib.mil.learners.options import Between, option, with_options
from orangecontrib.mil.methods.base import MarginFit, ScaledLearner, ScaledModel, Task
from orangecontrib.mil.methods.forest import Forest, extra_tree
from orangecontrib.mil.methods.points import Points
from orangecontrib.mil.metrics import correlations
from orangecontrib.mil.progress import Progress

SHARPNESSES = (0.0, 4.0, 16.0)  # of the pooling: from the mean towards the maximum
LEAST_LEAF, MOST_LEAVES = 2, 2_000  # instances in a leaf, but for tiny data; leaves of a tree


def pooled(scores: np.ndarray, points: Points, sharpness: float) -> np.ndarray:
    """A soft maximum of each bag's scores, which lie from 0 to 1."""
    if not sharpness:
        return points.mean(scores)
    return np.log(points.mean(np.exp(sharpness * scores))) / sharpness


class InstanceForestModel(ScaledModel):
    stored_kind = "instance forest model"

    def margins(self, represented: Points) -> np.ndarray:
        return pooled(self.instance_margins(represented), represented, self._own("sharpness"))

    def instance_margins(self, points: Points) -> np.ndarray:
        return self._own("forest").answers(points.x)

    def _summary(self) -> str:
        pool = "a soft maximum" if self._own("sharpness") else "the mean"
        return f"{pool} of the scores that {len(self._own('forest').roots)} trees give instances."


@with_options
class InstanceForestLearner(ScaledLearner):
    """The extra trees of Geurts, Ernst and Wehenkel. Each bag weighs the same, whatever its size.

    Each of the `trees` is blind to a fifth of the bags. Its answers on those choose how a bag's
    scores are pooled, between their mean and their maximum, and calibrate the result.
    """

    trees: int = option(100, Between(ScaledLearner.n_folds, 2_000))

    __returns__ = InstanceForestModel
    stored_kind = "instance forest learner"
    title = "Instance Forest"
    advice = "A robust choice for large or untidy data, with many features that do not matter."
    method = (
        "Instances were given their bag's label and scored by extremely randomised trees, and the "
        "scores were pooled over each bag."
    )
    numeric_method = (
        "Instances were given their bag's label, which extremely randomised trees learned to "
        "predict, and the predictions were pooled over each bag."
    )
    takes = CLASSES_OR_NUMBERS
    reference = (
        "Geurts, Ernst and Wehenkel (2006). Extremely randomized trees. Machine Learning 63."
    )
    most_instances = 100_000

    def _classify(self, represented: Points, task: Task, progress: Progress) -> MarginFit:
        points, folds, residuals = represented, task.folds, task.label.residuals
        x, y = points.x, points.spread((residuals - residuals.min()) / (np.ptp(residuals) or 1))
        by_column, weights = np.asfortranarray(x), points.spread(1 / points.sizes)
        totals, counts, trees = np.zeros(len(x)), np.zeros(len(x)), []
        hidden = [points.spread(fold) for fold in folds] or [np.zeros(len(x), bool)]
        stream = np.random.RandomState(task.rng().integers(2**32))
        shape = {
            "max_features": max(1, round(x.shape[1] ** 0.5)),
            "min_samples_leaf": max(min(LEAST_LEAF, 1 + len(x) // 50), len(x) // MOST_LEAVES),
        }
        for done in range(self.trees):
            progress(done / self.trees)
            unseen = hidden[done % len(hidden)]
            tree = extra_tree(by_column, y, weights * ~unseen, stream, **shape)
            scored = unseen if folds else ~unseen
            totals[scored] += tree.predict(x[scored]).ravel()
            counts += scored
            trees.append(tree)
        margins = np.column_stack([pooled(totals / counts, points, s) for s in SHARPNESSES])
        best = int(correlations(margins, residuals).argmax())
        learned = {"forest": Forest.of(trees), "sharpness": SHARPNESSES[best]}
        calibration = task.label.calibration(margins[:, best])
        return MarginFit(learned, calibration, margins[:, best] if folds else None)
