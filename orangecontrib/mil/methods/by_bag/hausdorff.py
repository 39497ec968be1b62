"""The distances between bags that the nearest-neighbour methods share, and the choice of one."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from Orange.util import dummy_callback

from orangecontrib.mil.methods.parts.base import Fit
from orangecontrib.mil.methods.parts.distances import (
    CELLS_PER_BLOCK,
    ComparingLearner,
    ComparingModel,
    to_nearest,
)
from orangecontrib.mil.methods.parts.encoding import is_word
from orangecontrib.mil.methods.parts.points import Points, runs
from orangecontrib.mil.methods.parts.task import Task
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.options import named_option
from orangecontrib.mil.search.problem import Checkpoint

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
    bags: Points, others: Points, kinds: tuple[str, ...], report: Checkpoint = dummy_callback
) -> dict[str, np.ndarray]:
    """For each kind, bags by others: from the bag's instances to their nearest in the other."""
    parts: dict[str, list[np.ndarray]] = {kind: [] for kind in kinds}
    pools = {"minimal": Points.min, "mean": Points.mean, "maximal": Points.max}
    if pooled := pools.keys() & kinds:
        exact = (Points(each.x.astype(float), each.offsets) for each in (bags, others))
        for some, squares in to_nearest(next(exact), next(exact), report):
            for kind in pooled:
                parts[kind].append(pools[kind](some, np.sqrt(squares)))
    if "terms" in kinds:
        parts["terms"] = list(_term_distances(bags, others, report))
    return {kind: np.concatenate(rows) for kind, rows in parts.items()}


def undirected(kind: str, there: np.ndarray, back: np.ndarray) -> np.ndarray:
    return ((there + back.T) / 2 if kind == "mean" else np.maximum(there, back.T)).round(DECIMALS)


def _term_distances(bags: Points, others: Points, report: Checkpoint) -> Iterator[np.ndarray]:
    """Fretcit-kNN's: 1 less the share of their frequent terms that the best pair has in common."""
    theirs = _frequent_terms(others.x).T
    for run in runs(bags.sizes, CELLS_PER_BLOCK // len(others.x)):
        report(run.start / len(bags))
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


class NeighbourLearner(ComparingLearner):
    """A subclass gives `_vote`."""

    representing = 0.5

    def __init__(self, *, distance: str = "auto", **common: Any) -> None:
        super().__init__(**common)
        self.distance = named_option("distance", distance, DISTANCES)

    def _vote(self, distances: np.ndarray, positive: np.ndarray) -> tuple[dict, np.ndarray]:
        """What the model keeps, and each bag's margin by the others. A bag is infinitely far
        from itself."""
        raise NotImplementedError

    def _represent(
        self, points: Points, frame: Frame, report: Checkpoint
    ) -> tuple[dict, dict[str, np.ndarray]]:
        kinds: tuple[str, ...] = (self.distance,)
        if self.distance == "auto":
            is_text = all(is_word(frame, name) for name in frame.by_name)
            kinds = ("terms",) * is_text + ("minimal", "mean", "maximal")
        one_way = directed(points, points, kinds, report)
        distances = {kind: undirected(kind, each, each) for kind, each in one_way.items()}
        for each in distances.values():
            np.fill_diagonal(each, np.inf)
        return self._keep(points) | {"kinds": kinds}, distances

    def _classify(self, represented: dict[str, np.ndarray], task: Task, report: Checkpoint) -> Fit:
        """The first distance stands unless another errs clearly less on bags left out, each with
        its group: McNemar's test."""
        kinds, labels = list(represented), task.aims if task.is_numeric else task.positive
        held_out: list[np.ndarray] = []
        for distances in represented.values() if len(kinds) > 1 or task.is_numeric else ():
            report(len(held_out) / len(kinds))
            apart = np.where(task.dealer.groups[:, None] == task.dealer.groups, np.inf, distances)
            held_out.append(self._vote(apart, labels)[1])
        saved = (task.losses(held_out[0]) - task.losses(each) for each in held_out)
        best = int(
            np.argmax([each.sum() - CLEARLY * np.linalg.norm(each) for each in saved] or [0])
        )
        learned, _ = self._vote(represented[kinds[best]], labels)
        line = task.line(held_out[best]) if task.is_numeric else (1.0, 0.0)
        return Fit(learned | {"distance": kinds[best], "positive": labels}, line)
