"""The nearest-neighbour methods, and the distances between bags that they choose among."""

from collections.abc import Iterator

import numpy as np

from orangecontrib.mil.bags.labels import CLASSES_OR_NUMBERS
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.options import Between, OneOf, option, with_options
from orangecontrib.mil.methods.base import ComparingLearner, ComparingModel, MarginFit, Task
from orangecontrib.mil.methods.encoding import words_among
from orangecontrib.mil.methods.points import CELLS_PER_BLOCK, Points, runs, to_nearest
from orangecontrib.mil.progress import SILENT, Progress

DISTANCES = {
    "auto": "Chosen on the training bags",
    "minimal": "Minimal Hausdorff",
    "mean": "Mean Hausdorff",
    "maximal": "Maximal Hausdorff",
    "terms": "Shared frequent terms, for text",
}
N_TERMS = 10  # of an instance, in the distance "terms"
DECIMALS = 5  # so that rounding errors do not decide between equally near bags
CLEARLY = 1.5  # standard errors by which another distance must beat the paper's


def directed(
    bags: Points, others: Points, kinds: tuple[str, ...], progress: Progress = SILENT
) -> dict[str, np.ndarray]:
    """For each kind, bags by others: from the bag's instances to their nearest in the other."""
    parts: dict[str, list[np.ndarray]] = {kind: [] for kind in kinds}
    pools = {"minimal": Points.min, "mean": Points.mean, "maximal": Points.max}
    if pooled := pools.keys() & kinds:
        exact = (Points(each.x.astype(float), each.offsets) for each in (bags, others))
        for some, squares in to_nearest(next(exact), next(exact), progress):
            for kind in pooled:
                parts[kind].append(pools[kind](some, np.sqrt(squares)))
    if "terms" in kinds:
        parts["terms"] = list(_term_distances(bags, others, progress))
    return {kind: np.concatenate(rows) for kind, rows in parts.items()}


def undirected(kind: str, there: np.ndarray, back: np.ndarray) -> np.ndarray:
    return ((there + back.T) / 2 if kind == "mean" else np.maximum(there, back.T)).round(DECIMALS)


def _term_distances(bags: Points, others: Points, progress: Progress) -> Iterator[np.ndarray]:
    """Fretcit-kNN's: 1 less the share of their frequent terms that the best pair has in common."""
    theirs = _frequent_terms(others.x).T
    for run in runs(bags.sizes, CELLS_PER_BLOCK // len(others.x)):
        progress(run.start / len(bags))
        some = bags.take(run)
        shared = np.maximum.reduceat(_frequent_terms(some.x) @ theirs, others.starts, axis=1)
        yield 1 - some.max(shared).astype(float) / N_TERMS


def _frequent_terms(x: np.ndarray) -> np.ndarray:
    terms = np.zeros_like(x)
    np.put_along_axis(terms, np.argsort(-x, axis=1, kind="stable")[:, :N_TERMS], 1, axis=1)
    return terms * (x > 0)


class NeighbourModel(ComparingModel):
    def represent(self, points: Points) -> dict[str, np.ndarray]:
        kinds, kept = self._own("kinds"), self._kept
        there = directed(points, kept, kinds)
        back = directed(kept, points, tuple({"mean", "maximal"} & {*kinds}))
        return {k: undirected(k, there[k], back.get(k, there[k].T)) for k in kinds}

    @property
    def distance(self) -> str:
        """The key, in `DISTANCES`, of the one in use."""
        return self._own("distance")


@with_options
class NeighbourLearner(ComparingLearner):
    """A subclass gives `_vote`."""

    distance: str = option("auto", OneOf(DISTANCES))

    representing = 0.5

    def _vote(self, distances: np.ndarray, positive: np.ndarray) -> tuple[dict, np.ndarray]:
        """What the model keeps, and each bag's margin by the others. A bag is infinitely far
        from itself."""
        raise NotImplementedError

    def _represent(
        self, points: Points, info: TrainingInfo, progress: Progress
    ) -> tuple[dict, dict[str, np.ndarray]]:
        kinds: tuple[str, ...] = (self.distance,)
        if self.distance == "auto":
            is_text = len(words_among(info.features)) == len(info.features)
            kinds = ("terms",) * is_text + ("minimal", "mean", "maximal")
        one_way = directed(points, points, kinds, progress)
        distances = {kind: undirected(kind, each, each) for kind, each in one_way.items()}
        for each in distances.values():
            np.fill_diagonal(each, np.inf)
        return self._keep(points) | {"kinds": kinds}, distances

    def _classify(
        self, represented: dict[str, np.ndarray], task: Task, progress: Progress
    ) -> MarginFit:
        """The first distance stands unless another errs clearly less on bags left out, each with
        its group: McNemar's test."""
        kinds, labels = list(represented), task.label.response
        is_calibrated = bool(task.label.classes)  # votes give odds, but no unit
        held_out: list[np.ndarray] = []
        for distances in represented.values() if len(kinds) > 1 or not is_calibrated else ():
            progress(len(held_out) / len(kinds))
            apart = np.where(task.groups[:, None] == task.groups, np.inf, distances)
            held_out.append(self._vote(apart, labels)[1])
        saved = (task.label.losses(held_out[0]) - task.label.losses(each) for each in held_out)
        best = int(
            np.argmax([each.sum() - CLEARLY * np.linalg.norm(each) for each in saved] or [0])
        )
        learned, _ = self._vote(represented[kinds[best]], labels)
        calibration = (1.0, 0.0) if is_calibrated else task.label.calibration(held_out[best])
        return MarginFit(learned | {"distance": kinds[best], "positive": labels}, calibration)


# --- Citation-kNN: a vote of a bag's nearest bags, and of those that count it among their nearest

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


@with_options
class CitationKNNLearner(NeighbourLearner):
    """After Wang and Zucker. A bag's `references` nearest bags vote, and so does each bag that
    would have it among its `citers` nearest. The `distance` "terms" makes it the Fretcit-kNN of
    Zhou, Jiang and Li, on each instance's ten weightiest words.

    Departure: "auto" gives up the paper's minimal Hausdorff distance (on words, "terms") for a
    mean or maximal one where that errs clearly less on training bags that are left out.
    """

    references: int = option(2, Between(1, 100))
    citers: int = option(4, Between(0, 100))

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
    takes = CLASSES_OR_NUMBERS
    reference = (
        "Wang and Zucker (2000). Solving the multiple-instance problem: a lazy learning approach. "
        "ICML. For text: Zhou, Jiang and Li (2005). Multi-instance learning based web mining. "
        "Applied Intelligence 22."
    )

    def _vote(self, distances: np.ndarray, positive: np.ndarray) -> tuple[dict, np.ndarray]:
        reaches = reach(distances, self.citers)
        margins = log_odds(votes(distances, self.references, reaches), positive)
        return {"references": self.references, "reaches": reaches}, margins


# --- Bayesian kNN: the labels of a bag's nearest bags, read by what they meant in training


def patterns(distances: np.ndarray, positive: np.ndarray, k: int) -> np.ndarray:
    """For each bag, the labels of its k nearest as the bits of a number, the nearest lowest."""
    nearest = np.argsort(distances, axis=1, kind="stable")[:, :k]
    return positive[nearest] @ (1 << np.arange(k))


class BayesianKNNModel(NeighbourModel):
    stored_kind = "bayesian knn model"

    def margins(self, represented: dict[str, np.ndarray]) -> np.ndarray:
        found = patterns(represented[self.distance], self._own("positive"), self._own("k"))
        return self._own("log_odds")[found]

    def _summary(self) -> str:
        return (
            f"the odds that go with the labels of a bag's {self._own('k')} nearest among "
            f"{len(self._kept):,} training bags. Distance: {DISTANCES[self.distance]}."
        )


@with_options
class BayesianKNNLearner(NeighbourLearner):
    """After Wang and Zucker. For each sequence of labels that the nearest `neighbours` can have,
    it counts the training bags of either class that have it. So it can learn that a negative
    neighbour says more than a positive one.

    Departures: a plain vote counts as two more bags, which answers for sequences that were never
    seen; and `distance` is as in `CitationKNNLearner`.
    """

    neighbours: int = option(2, Between(1, 8))

    __returns__ = BayesianKNNModel
    stored_kind = "bayesian knn learner"
    title = "Bayesian kNN"
    advice = "Like Citation-kNN, when negative bags often lie nearest to positive ones."
    method = (
        "Bags were classified by Bayesian kNN, from how often the labels of their nearest "
        "training bags went with each class."
    )
    reference = (
        "Wang and Zucker (2000). Solving the multiple-instance problem: a lazy learning approach. "
        "ICML."
    )

    def _vote(self, distances: np.ndarray, positive: np.ndarray) -> tuple[dict, np.ndarray]:
        k = min(self.neighbours, len(positive) - 1)
        found = patterns(distances, positive, k)
        vote = np.array([(n.bit_count() + 0.25) / (k + 0.5) for n in range(1 << k)])
        pros = np.bincount(found, positive, 1 << k) + 2 * vote
        cons = np.bincount(found, ~positive, 1 << k) + 2 * (1 - vote)
        by_others = np.log((pros[found] - positive) / (cons[found] - ~positive))
        return {"k": k, "log_odds": np.log(pros / cons)}, by_others
