"""A random forest on each bag's minima, maxima, means and size. It is a member of the blend."""

import numpy as np

from orangecontrib.mil.bags.labels import CLASSES_OR_NUMBERS
from orangecontrib.mil.methods.base import MarginFit, ScaledLearner, ScaledModel, Task
from orangecontrib.mil.methods.forest import Forest, extra_tree
from orangecontrib.mil.methods.points import Points
from orangecontrib.mil.progress import Progress

TREES, BAGS_PER_TREE = 200, 400


class SummaryForestModel(ScaledModel):
    stored_kind = "summary forest model"
    compares_bags = True  # its extremes depend on how many instances are seen

    def margins(self, represented: Points) -> np.ndarray:
        return self._own("forest").answers(represented.summaries().astype(np.float32))

    def _summary(self) -> str:
        return f"the mean of {len(self._own('forest').roots)} trees on a bag's summaries."


class SummaryForestLearner(ScaledLearner):
    """Breiman's forest. Each tree draws its bags from all folds but one, and so scores that one."""

    __returns__ = SummaryForestModel
    stored_kind = "summary forest learner"
    title = "Summary Forest"
    takes = CLASSES_OR_NUMBERS
    most_instances = 100_000
    n_folds = 10

    def _classify(self, represented: Points, task: Task, progress: Progress) -> MarginFit:
        x, y = represented.summaries().astype(np.float32), task.label.residuals
        hidden, rng = task.folds or [np.zeros(len(y), bool)], task.rng()
        stream, trees = np.random.RandomState(rng.integers(2**32)), []
        shape = {"splitter": "best", "max_features": max(1, round(x.shape[1] ** 0.5))}
        totals, counts = np.zeros((2, len(y)))
        for done in range(TREES):
            progress(done / TREES)
            unseen = hidden[done % len(hidden)]
            drawn = rng.choice(np.flatnonzero(~unseen), min(len(y), BAGS_PER_TREE))
            trees.append(extra_tree(x[drawn], y[drawn], None, stream, **shape))
            scored = unseen if task.folds else ~unseen
            totals[scored] += trees[-1].predict(x[scored]).ravel()
            counts += scored
        margins = totals / counts
        learned, line = {"forest": Forest.of(trees)}, task.label.calibration(margins)
        return MarginFit(learned, line, margins if task.folds else None)
