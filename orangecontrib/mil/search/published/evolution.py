"""The loop of MOG3P-MI. The steps are SPEA2's, in the order of its paper."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.quantifiers import ANY
from orangecontrib.mil.search.chains import N_GENES, chain_key, literals_of, new_chains
from orangecontrib.mil.search.compiled import kernel
from orangecontrib.mil.search.index.bitsets import Store, match, new_store
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.layout import class_guards, count_fired
from orangecontrib.mil.search.pareto import History, distinct, hypervolume
from orangecontrib.mil.search.problem import Breeding, Found, Generation, Settings
from orangecontrib.mil.search.published import spea2
from orangecontrib.mil.search.published.variation import (
    Parents,
    derive_population,
    mate,
    new_mating,
)
from orangecontrib.mil.search.streams import memo_slot, new_memo


def search(
    index: Index, positive: np.ndarray, settings: Settings, stream: np.ndarray, progress: Progress
) -> tuple[list[Found], list[Generation]]:
    """The front for the bags flagged in `positive`, and a record of each generation."""
    objectives, history = Objectives(index, positive, settings), History(settings, progress)
    mating = new_mating(index.grammar, settings)
    size, k, unit = settings.archive_size, spea2.kth_neighbour(settings), objectives.unit

    population = new_chains(settings.population_size, settings.max_conditions)
    derive_population(index.grammar, population, stream)
    archive, points = population[:0], np.empty((0, 3))
    while True:
        # Steps 1 to 4: the fitness of population and archive together, and the next archive.
        union = np.concatenate([archive, population])
        points = np.concatenate([points, objectives.of(population, history.progress)])
        kept, fitness = spea2.next_archive(points, union[:, N_GENES], size=size, k=k, unit=unit)
        archive, points = union[kept], points[kept]
        # Step 5: after the last generation, the archive's non-dominated members.
        if history.ends_with(
            hypervolume(points[:, SENSITIVITY] / unit, points[:, SPECIFICITY] / unit)
        ):
            best = spea2.is_non_dominated(fitness)
            return _front(index, objectives, archive[best], points[best]), history.steps
        # Step 6: tournaments, crossover and mutation.
        mate(mating, Parents(archive, fitness), population, stream)


# --- The objectives: sensitivity and specificity, both counted in bags

SENSITIVITY, SPECIFICITY = 0, 1
TP, FP = 0, 1


class Known(NamedTuple):
    """The chains already counted: most offspring repeat an earlier one."""

    memo: np.ndarray
    counts: np.ndarray  # (slots, 2) TP and FP, side by side for one read from memory


class Objectives:
    """They are (members, 3): SENSITIVITY, SPECIFICITY, and 0 for a third that this search lacks.
    Both are multiplied by `unit`, which makes them whole numbers."""

    def __init__(self, index: Index, positive: np.ndarray, settings: Breeding) -> None:
        self.n_positive, self.n_negative = int(positive.sum()), int((~positive).sum())
        self.unit = self.n_positive * self.n_negative
        self._index, self._store = index, new_store(index, settings.max_conditions)
        self._classes = class_guards(index.layout, positive, ~positive)
        memo = new_memo(settings.population_size * settings.generations // 2)
        self._known = Known(memo, counts=np.empty((len(memo), 2), np.int32))

    def of(self, chains: np.ndarray, progress: Progress) -> np.ndarray:
        tp, fp = np.empty((2, len(chains)))
        for some in self._index.portions(len(chains), passes=1, progress=progress):
            count_bags(self._store, chains[some], self._classes, self._known, tp[some], fp[some])
        objectives = np.zeros((len(chains), 3))
        objectives[:, SENSITIVITY] = tp * self.n_negative
        objectives[:, SPECIFICITY] = (self.n_negative - fp) * self.n_positive
        return objectives

    def counts(self, point: np.ndarray) -> tuple[int, int]:
        """The true and false positives of a member with these objectives."""
        tn = int(point[SPECIFICITY]) // self.n_positive
        return int(point[SENSITIVITY]) // self.n_negative, self.n_negative - tn


@kernel
def count_bags(
    store: Store,
    chains: np.ndarray,  # (n, chain)
    classes: np.ndarray,  # from `class_guards`
    known: Known,
    tp: np.ndarray,  # (n,) out
    fp: np.ndarray,  # (n,) out
) -> None:
    (memo, counts), whole = known, store.layout.whole
    for i in range(len(chains)):
        key = chain_key(chains[i])
        slot = memo_slot(memo, key)
        if memo[slot] != key:
            match(store, chains[i])
            memo[slot] = key
            counts[slot, TP], counts[slot, FP] = count_fired(store.matches, whole, classes)
        tp[i], fp[i] = counts[slot, TP], counts[slot, FP]


def _front(
    index: Index, objectives: Objectives, chains: np.ndarray, points: np.ndarray
) -> list[Found]:
    """One rule for each point: the first, which in an archive is the shortest."""
    front = []
    for i in distinct(points)[1]:
        rule = index.rule(chains[i], [*map(index.condition, literals_of(chains[i]))], ANY)
        tp, fp = objectives.counts(points[i])
        front.append(Found(rule, tp, fp, expected_fn=objectives.n_positive - tp, expected_fp=fp))
    return front
