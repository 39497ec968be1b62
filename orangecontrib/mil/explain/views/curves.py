"""The ROC curves of a model that gives each bag a score."""

from typing import Any, NamedTuple

import numpy as np
from sklearn.metrics import roc_curve

from orangecontrib.mil.explain.bags import Source
from orangecontrib.mil.explain.review import Review
from orangecontrib.mil.modelling.mixing import auc


class Curve(NamedTuple):
    specificity: np.ndarray
    sensitivity: np.ndarray
    area: float


def curves_of(review: Review, validation: Any) -> dict[Source, Curve]:
    """For each source with both classes. That of cross-validation goes by the cost of a miss."""
    curves = {}
    for source in filter(review.bag_sets.__contains__, Source):
        bags = review.bag_sets[source]
        scores = review.verdicts(bags, review.default_rule.rule).evidence[bags.labelled]
        positive = bags.positive[bags.labelled]
        if 0 < positive.sum() < len(positive):
            alarms, found, _ = roc_curve(positive, scores)
            curves[source] = Curve(1 - alarms, found, auc(scores, positive))
    if validation and validation.aucs:
        points = sorted(
            ((c.specificity, c.sensitivity) for c in validation.curve), key=lambda p: (p[1], -p[0])
        )
        specificity, sensitivity = np.array([(1, 0), *points, (0, 1)]).T
        curves[Source.FOLDS] = Curve(specificity, sensitivity, validation.auc)
    return curves
