"""The refined search: SPEA2 on expected sensitivity, expected specificity and length."""

from dataclasses import dataclass
from math import isqrt

import numpy as np

from orangecontrib.mil.search import growth, spea2, steps
from orangecontrib.mil.search.bitsets import new_store
from orangecontrib.mil.search.chains import ANY, LENGTH, QUANTIFIER, new_chains, new_memo_keys
from orangecontrib.mil.search.history import History, in_batches
from orangecontrib.mil.search.index import Index
from orangecontrib.mil.search.polish import polished_front
from orangecontrib.mil.search.problem import Checkpoint, Found, Progress
from orangecontrib.mil.search.scoring import (
    FIT_COUNT,
    FIT_SHARE,
    new_scorer,
    nudged_literals,
    score,
)
from orangecontrib.mil.search.settings import Settings
from orangecontrib.mil.search.tune import T

_QUANTIFIERS = {"any": ANY, "count": FIT_COUNT, "share": FIT_SHARE}


def search(
    index: Index, positive: np.ndarray, settings: Settings, stream: np.ndarray, report: Checkpoint
) -> tuple[list[Found], list[Progress]]:
    weights = np.where(positive, 1, -1).astype(np.float32)
    evolution = Evolution(index, settings)
    history = History(settings, lambda done: report(0.9 * done))
    archive = evolution.run(weights, evolution.feature_odds(weights, report), stream, history)
    front = polished_front(
        index, positive, archive.chains, archive.objectives, lambda done: report(0.9 + 0.1 * done)
    )
    return front, history.steps


@dataclass(frozen=True, eq=False)
class Archive:
    chains: np.ndarray
    objectives: np.ndarray


class Evolution:
    """Runs refined searches on one index, one after another, in the same scratch space."""

    def __init__(self, index: Index, settings: Settings) -> None:
        self.index, self.settings = index, settings
        self.store = new_store(index, settings.max_conditions)
        self._ballot = growth.new_ballot(index)
        self._nudged = nudged_literals(index)
        self._quantifiers = np.array([_QUANTIFIERS[name] for name in settings.quantifiers])

    def feature_odds(self, weights: np.ndarray, report: Checkpoint) -> np.ndarray:
        """Features that tell the classes apart by themselves are drawn more often."""
        scores = growth.relevance(self.index, self.store, self._ballot, weights, report)
        return 1 / (T["zipf"] + np.argsort(np.argsort(-scores, kind="stable")))

    def run(
        self, weights: np.ndarray, odds: np.ndarray, stream: np.ndarray, history: History
    ) -> Archive:
        """The non-dominated chains. Negative bags have negative weights; a weight of 0 hides a bag."""
        settings = self.settings
        scorer = new_scorer(self.index, self._nudged, weights, settings.max_conditions)
        variation = steps.Variation(
            self.index.grammar,
            np.cumsum(odds),
            self._quantifiers,
            new_memo_keys(settings.population_size * settings.generations),
            settings.crossover_rate,
            settings.mutation_rate,
            float(T["orp"]),
        )
        totals = np.array([weights[weights > 0].sum(), -weights[weights < 0].sum()], float)
        k = isqrt(settings.population_size + settings.archive_size)
        population = new_chains(settings.population_size, settings.max_conditions)
        seeds = new_chains(max(1, len(population) // 6), settings.max_conditions)
        offspring = self._grown(seeds, weights, variation.odds, stream, history)
        chains, objectives = population[:0], np.empty((0, 3))
        while True:
            credits = np.empty((len(offspring), 2))
            for some in in_batches(len(offspring), self.index, history):
                score(self.store, scorer, offspring[some], stream, credits[some])
            chains = np.concatenate([chains, offspring])
            objectives = np.concatenate([objectives, self._objectives(offspring, credits, totals)])
            kept, losses = self._survivors(chains, objectives, totals, k)
            chains, objectives = chains[kept], objectives[kept]
            if history.ends_with(objectives[:, 0], objectives[:, 1]):
                break
            offspring = population[: steps.breed(variation, chains, losses, population, stream)]
            seeds = self._cut_back(chains, losses, stream)
            grown = self._grown(seeds, weights, variation.odds, stream, history)
            offspring = np.concatenate([offspring, grown])
        front = spea2.non_dominated(np.ascontiguousarray(objectives.T))
        return Archive(chains[front], objectives[front])

    def _objectives(
        self, chains: np.ndarray, credits: np.ndarray, totals: np.ndarray
    ) -> np.ndarray:
        objectives = np.empty((len(chains), 3))
        objectives[:, :2] = credits / totals
        objectives[:, 1] = 1 - objectives[:, 1]
        handicap = T["handicap"] * (chains[:, QUANTIFIER] != ANY) + T["share_pen"] * (
            chains[:, QUANTIFIER] < 0
        )
        objectives[:, :2] = np.maximum(0, objectives[:, :2] - handicap[:, None])
        objectives[:, 2] = chains[:, LENGTH] * -0.02
        return objectives

    def _survivors(
        self, chains: np.ndarray, objectives: np.ndarray, totals: np.ndarray, k: int
    ) -> tuple[np.ndarray, np.ndarray]:
        """SPEA2's archive and the most accurate chain of each length, with their fitness as parents."""
        unique = spea2.distinct(objectives)[1]
        lengths = chains[unique, LENGTH]
        kept, _ = spea2.select(objectives[unique], lengths, self.settings.archive_size, k)
        shares = (totals / totals.sum() + 0.5) / 2
        losses = (1 - objectives[unique, :2]) @ shares
        by_length = np.lexsort((losses, lengths))
        best = by_length[np.flatnonzero(np.diff(lengths[by_length], prepend=-1))]
        kept = np.union1d(kept, best)
        return unique[kept], losses[kept] + T["pen"] * lengths[kept]

    def _cut_back(self, chains: np.ndarray, losses: np.ndarray, stream: np.ndarray) -> np.ndarray:
        seeds = new_chains(
            round(T["grow"] * self.settings.population_size), self.settings.max_conditions
        )
        steps.cut_back(chains, losses, seeds, stream)
        return seeds

    def _grown(
        self,
        seeds: np.ndarray,
        weights: np.ndarray,
        odds: np.ndarray,
        stream: np.ndarray,
        history: History,
    ) -> np.ndarray:
        """Every stage of each seed's growth, under every quantifier."""
        stages = [seeds[:1].copy()]
        for chain in seeds:
            history.report()
            for _ in range(self.settings.max_conditions):
                if not growth.grow(
                    self.store, self._ballot, weights, odds, T["tried"], chain, stream
                ):
                    break
                stages.append(chain[None].copy())
        grown = np.repeat(np.concatenate(stages), len(self._quantifiers), axis=0)
        grown[:, QUANTIFIER] = np.tile(self._quantifiers, len(stages))
        return grown
