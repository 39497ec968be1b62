"""Making and scoring the offspring of refined searches."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.rules.quantifiers import ANY
from orangecontrib.mil.search.chains import ONE_MATCH, QUANTIFIER, new_chains, unpacked
from orangecontrib.mil.search.finishing.pruning import prune
from orangecontrib.mil.search.index.bitsets import match, new_store
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.memo import new_memo
from orangecontrib.mil.search.published.mating import Parents
from orangecontrib.mil.search.refined.fitting import UNFITTED
from orangecontrib.mil.search.refined.growth import Growth, grow
from orangecontrib.mil.search.refined.scoring import LOOKS, new_scorer, score
from orangecontrib.mil.search.refined.steps import Variation, breed, cut_back
from orangecontrib.mil.search.refined.votes import new_ballot
from orangecontrib.mil.search.settings import Breeding

FIRST_SEEDS, LATER_SEEDS = 1 / 6, 1 / 20  # chains that are grown, as shares of the population
LENGTH_LOSS = 0.005  # what a condition costs a parent in a tournament
PASSES_TO_GROW = 100  # over a bit set: about what one seed costs


class Scored(NamedTuple):
    chains: np.ndarray  # (n, chain)
    rates: np.ndarray  # (n, 2) the expected sensitivity and specificity


class Breeder:
    """Serves searches on the same bags, one after another, from the same scratch space.

    `weights` is (bags,) float32: 1 for a bag to fire on, -1 for one not to, 0 for a hidden one.
    """

    def __init__(self, index: Index, weights: np.ndarray, settings: Breeding) -> None:
        self._index, self._weights, self._settings = index, weights, settings
        self._store = new_store(index, settings.max_conditions)
        self._ballot = new_ballot(index)
        self._scorer = new_scorer(index, weights, settings.max_conditions)
        self._quantifiers = np.array([UNFITTED[name] for name in settings.quantifiers])
        n_stages = self._n_seeds(FIRST_SEEDS) * settings.max_conditions * len(self._quantifiers)
        self._offspring = new_chains(settings.population_size + n_stages, settings.max_conditions)

    def start(self, odds: np.ndarray, stream: np.ndarray, report: Callable[[], None]) -> Scored:
        """Begin a search that draws features by `odds`. Returns its first generation."""
        return self._scored(self.first_chains(odds, stream, report))

    def offspring(self, parents: Parents) -> Scored:
        """The next generation. Its chains are overwritten by the one after."""
        return self._scored(self.next_chains(parents))

    def first_chains(
        self, odds: np.ndarray, stream: np.ndarray, report: Callable[[], None]
    ) -> np.ndarray:
        """As `start`, for a search that scores the chains in its own way."""
        settings, cumulative_odds = self._settings, np.cumsum(odds)
        self._stream, self._report = stream, report
        self._variation = Variation(
            grammar=self._index.grammar,
            cumulative_odds=cumulative_odds,
            quantifiers=self._quantifiers,
            tried=new_memo(settings.population_size * settings.generations),
            crossover_rate=settings.crossover_rate,
            mutation_rate=settings.mutation_rate,
        )
        self._growth = Growth(
            ballot=self._ballot,
            weights=self._weights,
            cumulative_odds=cumulative_odds,
            quantifiers=self._quantifiers,
        )
        empty = new_chains(len(self._quantifiers), settings.max_conditions)
        empty[:, QUANTIFIER] = self._quantifiers
        self._offspring[: len(empty)] = empty  # so that there is a parent if nothing can be grown
        seeds = new_chains(self._n_seeds(FIRST_SEEDS), settings.max_conditions)
        return self._grow(seeds, min(len(empty), settings.population_size))

    def next_chains(self, parents: Parents) -> np.ndarray:
        population = self._offspring[: self._settings.population_size]
        n = breed(self._variation, parents, population, self._stream)
        seeds = np.empty((self._n_seeds(LATER_SEEDS), population.shape[1]), np.int64)
        cut_back(parents, seeds, self._stream)
        return self._grow(seeds, n)

    def prune(self, chain: np.ndarray) -> None:
        """In place, as far as the bags that are not hidden can tell."""
        store = self._store
        match(store, chain)
        pruned = prune(
            chain,
            unpacked(chain[QUANTIFIER]),
            layout=store.layout,
            weights=self._weights,
            bits=store.bits,
            slots=store.slots,
            allows_any=self._settings.quantifiers != ("share",),
        )
        if pruned.quantifier == ANY:
            chain[QUANTIFIER] = ONE_MATCH

    def _n_seeds(self, share: float) -> int:
        return max(1, round(share * self._settings.population_size))

    def _grow(self, seeds: np.ndarray, n: int) -> np.ndarray:
        """The first n offspring, and after them the stages of the seeds' growth."""
        for some in self._index.portions(len(seeds), PASSES_TO_GROW, self._report):
            n += grow(self._store, self._growth, seeds[some], self._offspring[n:], self._stream)
        return self._offspring[:n]

    def _scored(self, chains: np.ndarray) -> Scored:
        rates = np.empty((len(chains), 2))
        for some in self._index.portions(len(chains), LOOKS, self._report):
            score(self._store, self._scorer, chains[some], self._stream, rates[some])
        return Scored(chains, rates)
