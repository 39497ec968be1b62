"""A vote of a bag's nearest bags, and of the bags that count it among their nearest."""

from typing import Any

import numpy as np

from orangecontrib.mil.methods.by_bag.hausdorff import DISTANCES, NeighbourLearner, NeighbourModel
from orangecontrib.mil.modelling.options import number_option

MOST_NEIGHBOURS = 100
TIE = 0.01  # in votes: a tie goes against the target class, as in the paper


def reach(distances: np.ndarray, k: int) -> np.ndarray:
    """For each row, the distance of its k-th nearest. With k of 0, nothing is within it."""
    k = min(k, distances.shape[1])
    return np.partition(distances, k - 1, axis=1)[:, k - 1] if k else np.full(len(distances), -1.0)


def votes(distances: np.ndarray, references: int, reaches: np.ndarray) -> np.ndarray:
    """Bags by training bags: one for a reference, and one for a citer. All tied bags vote."""
    is_reference = distances <= reach(distances, references)[:, None]
    return (is_reference.astype(float) + (distances <= reaches)) * np.isfinite(distances)


def log_odds(votes: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """Given standardised numbers in place of flags, their mean."""
    if positive.dtype != bool:
        return votes @ positive / (votes.sum(axis=1) + TIE)
    return np.log((votes @ positive + 1) / (votes @ ~positive + 1 + TIE))


class CitationKNNModel(NeighbourModel):
    stored_kind = "citation knn model"

    def margins(self, represented: dict[str, np.ndarray]) -> np.ndarray:
        cast = votes(represented[self.distance], self._own("references"), self._own("reaches"))
        return log_odds(cast, self._own("positive"))

    def _summary(self) -> str:
        return (
            f"a vote of a bag's references and citers among {len(self._kept):,} training bags. "
            f"Distance: {DISTANCES[self.distance]}."
        )


class CitationKNNLearner(NeighbourLearner):
    """After Wang and Zucker. A bag's `references` nearest bags vote, and so does each bag that
    would have it among its `citers` nearest. The `distance` "terms" makes it the Fretcit-kNN of
    Zhou, Jiang and Li, on each instance's ten weightiest words.

    Departure: "auto" gives up the paper's minimal Hausdorff distance (on words, "terms") for a
    mean or maximal one where that errs clearly less on training bags that are left out.
    """

    __returns__ = CitationKNNModel
    stored_kind = "citation knn learner"
    title = "Citation-kNN"
    advice = "A quick, classic baseline: when bags of a class share near-identical instances."
    method = (
        "Bags were classified by Citation-kNN, a vote of their nearest training bags and of those "
        "that count them among their own nearest."
    )
    numeric_method = (
        "The label was predicted by Citation-kNN, from the mean label of a bag's nearest training "
        "bags and of those that count it among their own nearest."
    )
    takes_numbers = True
    reference = (
        "Wang and Zucker (2000). Solving the multiple-instance problem: a lazy learning approach. "
        "ICML. For text: Zhou, Jiang and Li (2005). Multi-instance learning based web mining. "
        "Applied Intelligence 22."
    )

    def __init__(
        self, *, references: int = 2, citers: int = 4, distance: str = "auto", **common: Any
    ) -> None:
        super().__init__(distance=distance, **common)
        self.references = number_option("references", references, 1, MOST_NEIGHBOURS)
        self.citers = number_option("citers", citers, 0, MOST_NEIGHBOURS)

    def _vote(self, distances: np.ndarray, positive: np.ndarray) -> tuple[dict, np.ndarray]:
        reaches = reach(distances, self.citers)
        margins = log_odds(votes(distances, self.references, reaches), positive)
        return {"references": self.references, "reaches": reaches}, margins
