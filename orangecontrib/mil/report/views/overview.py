"""The plots of a whole model: chance, ROC curves, predicted against actual, and survival."""

from typing import Any, NamedTuple, cast

import numpy as np
from sklearn.metrics import roc_curve

from orangecontrib.mil.bags.labels.survival import RISKS, Survival
from orangecontrib.mil.evaluation.permutations import PermutationTest
from orangecontrib.mil.hazards import SurvivalCurve, kaplan_meier, log_rank
from orangecontrib.mil.metrics import auc
from orangecontrib.mil.report.bag_sets import BagSet, Source
from orangecontrib.mil.report.checks import Folds
from orangecontrib.mil.report.review import Review
from orangecontrib.mil.report.views.scales import round_step

MOST_BARS = 15  # of the features' importances


def null_histogram(test: PermutationTest) -> tuple[np.ndarray, np.ndarray]:
    """The heights and the edges. An R² has no lower limit, so the first bar has all below -1."""
    low = max(-1.0, min(0.0, test.score, test.null.min()))
    return np.histogram(test.null.clip(low), bins=25, range=(low, 1))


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
    if validation and not np.isnan(validation.auc):
        points = sorted(
            ((c.specificity, c.sensitivity) for c in validation.curve), key=lambda p: (p[1], -p[0])
        )
        specificity, sensitivity = np.array([(1, 0), *points, (0, 1)]).T
        curves[Source.FOLDS] = Curve(specificity, sensitivity, validation.auc)
    return curves


# --- Predicted against actual, for a model of a numeric label


class Scatter(NamedTuple):
    """Each array has a place for each labelled bag."""

    bags: BagSet
    numbers: np.ndarray  # of those bags, among all
    actual: np.ndarray
    predicted: np.ndarray

    def about(self, place: int) -> str:
        values = f"actual {self.actual[place]:.5g}, predicted {self.predicted[place]:.5g}"
        return f"{self.bags.ids[self.numbers[place]]}\n{values}"


def scatters_of(review: Review, folds: Folds | None) -> dict[Source, Scatter]:
    """For each source that has labelled bags. That of cross-validation has those on Data."""
    scatters = {}
    for source in filter(review.bag_sets.__contains__, Source):
        bags = review.bag_sets[source]
        if len(known := np.flatnonzero(bags.labelled)):
            predicted = review.verdicts(bags, review.default_rule.rule).evidence
            scatters[source] = Scatter(bags, known, bags.bags.Y[known], predicted[known])
    if folds and (own := scatters.get(review.data_source)):
        scatters[Source.FOLDS] = own._replace(predicted=np.ravel(folds.scores))
    return scatters


# --- Kaplan–Meier curves, for a model of a time to an event


class RiskGroups(NamedTuple):
    """Of bags that the model which gave their risk had not seen. `ticks` are round times."""

    source: Source
    time: str
    curves: dict[str, SurvivalCurve]
    p_value: float
    ticks: np.ndarray

    @property
    def title(self) -> str:
        return f"{self.source.value}: log-rank p = {self.p_value:.2g}"


def risk_groups(review: Review, folds: Folds | None) -> RiskGroups | None:
    """The test bags, if they are labelled, and else those of cross-validation."""
    source, bags = Source.TEST, review.bag_sets.get(Source.TEST)
    if bags and bags.labelled.any() and not review.overlap:
        scores = review.verdicts(bags, review.default_rule.rule).evidence[bags.labelled]
    elif folds and (bags := review.bag_sets.get(review.data_source)):
        source, scores = Source.FOLDS, np.ravel(folds.scores)
    else:
        return None
    data, is_high = cast(Survival, bags.label).lifetimes, scores > review.member.middle
    curves = {
        f"{name} risk": kaplan_meier(data.times[some], data.events[some])
        for name, some in zip(RISKS, (~is_high, is_high), strict=True)
        if some.any()
    }
    last = data.times.max() or 1.0
    ticks = np.arange(0, last * 1.0001, round_step(last / 5))
    return RiskGroups(source, review.target, curves, log_rank(data, is_high), ticks)
