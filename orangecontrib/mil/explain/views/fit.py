"""Predicted against actual, for a model of a numeric label."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.explain.bags import BagSet, Source
from orangecontrib.mil.explain.checks import Folds
from orangecontrib.mil.explain.review import Review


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
