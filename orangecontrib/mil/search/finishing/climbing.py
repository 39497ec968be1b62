"""Climbing to the gate with the most enrichment, a condition at a time.

A step adds the best condition there is, or takes one out and puts the best in its place. So it
can move a threshold, trade a feature for another, or drop a condition that no longer pays.
"""

from collections.abc import Callable, Iterable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import (
    GENES,
    N_GENES,
    joins_by_or,
    literal_in,
    new_chains,
    new_gene,
    with_literal,
)
from orangecontrib.mil.search.finishing.enrichment import Scale, enrichment, worths
from orangecontrib.mil.search.finishing.tally import Offers, offers
from orangecontrib.mil.search.index.bitsets import bits_of
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.counting import matches_in_bags

KEPT_SHARE = 0.97  # of the enrichment, for each condition: a longer gate must be clearly better
CONDITION_COST = 2.0  # of enrichment, for the freedom to choose a feature and a threshold
MOST_ROUNDS = 12
REMEMBERED_LITERALS = 64
OPEN = -1  # the literal of the place that a step fills

Genes = tuple[int, ...]  # a gate


class Peak(NamedTuple):
    merit: float
    genes: Genes


def genes_of(chain: np.ndarray) -> Genes:
    return _tidy(chain[GENES : GENES + chain[N_GENES]].tolist())


def chain_of(genes: Genes) -> np.ndarray:
    chain = new_chains(1, len(genes))[0]
    chain[N_GENES], chain[GENES:] = len(genes), genes
    return chain


def _tidy(genes: Iterable[int]) -> Genes:
    """One spelling for a gate: the last gene joins by AND, and a plain conjunction is sorted."""
    genes = list(genes)
    genes[-1:] = [new_gene(literal_in(gene), is_or=False) for gene in genes[-1:]]
    return tuple(genes if any(map(joins_by_or, genes)) else sorted(genes))


class Climber:
    """`work` counts the values read so far. Climbs that meet share the rest of their way."""

    def __init__(
        self, index: Index, scale: Scale, max_conditions: int, on_step: Callable[[], None]
    ) -> None:
        self._index, self._scale = index, scale
        self._max_conditions, self._on_step = max_conditions, on_step
        self._literal_bits = lru_cache(REMEMBERED_LITERALS)(partial(bits_of, index))
        self._offers: dict[Genes, Offers] = {}
        self._nothing = np.zeros_like(index.layout.body)
        self.work = 0

    def n_matches(self, genes: Genes) -> np.ndarray:
        return matches_in_bags(self._index.layout, self._matches(genes, self._nothing))

    def merit(self, n_matches: np.ndarray, n_conditions: int) -> float:
        found = enrichment(*worths(self._scale, n_matches), self._scale)
        return self._net(found, n_conditions)

    def first_steps(self) -> list[Genes]:
        """Gates of one condition, one for each side of a feature, the best first."""
        literals, found = map(np.ravel, self._offers_for((new_gene(OPEN, is_or=False),)))
        order = np.argsort(-found, kind="stable")[: np.count_nonzero(found)]
        return [(new_gene(literal, is_or=False),) for literal in literals[order].tolist()]

    def climb(self, genes: Genes) -> Peak:
        now = self._counted(genes)
        for _ in range(MOST_ROUNDS):
            before = now
            if len(now.genes) < self._max_conditions:
                now = max(now, *map(self._filled, self._longer(now.genes)))
            for literal in map(literal_in, before.genes):
                now = self._reconsidered(now, literal)
            if now == before:
                break
        return now

    def _longer(self, genes: Genes) -> list[Genes]:
        """With an open place in front, or at the start of what follows an OR."""
        places = [0, *(i + 1 for i, gene in enumerate(genes) if joins_by_or(gene))]
        return [(*genes[:i], new_gene(OPEN, is_or=False), *genes[i:]) for i in places]

    def _reconsidered(self, now: Peak, literal: int) -> Peak:
        literals = [*map(literal_in, now.genes)]
        if literal not in literals or len(literals) < 2:
            return now
        i = literals.index(literal)
        before, gene, after = now.genes[:i], now.genes[i], now.genes[i + 1 :]
        shorter = self._counted(_tidy(before + after))
        return max(now, shorter, self._filled((*before, with_literal(gene, OPEN), *after)))

    def _filled(self, genes: Genes) -> Peak:
        literals, found = map(np.ravel, self._offers_for(_tidy(genes)))
        if not found.any():
            return Peak(-np.inf, ())
        best = int(literals[found.argmax()])
        filled = (with_literal(g, best) if literal_in(g) == OPEN else g for g in genes)
        return Peak(self._net(found.max(), len(genes)), _tidy(filled))

    def _offers_for(self, genes: Genes) -> Offers:
        if genes not in self._offers:
            self._on_step()
            sure = self._matches(genes, self._nothing)
            undecided = self._matches(genes, self._index.layout.body) & ~sure
            self._offers[genes] = offers(self._index, self._scale, sure, undecided)
            n_open = int(matches_in_bags(self._index.layout, undecided).sum())
            self.work += n_open * len(self._index.values.codes)
        return self._offers[genes]

    def _counted(self, genes: Genes) -> Peak:
        return Peak(self.merit(self.n_matches(genes), len(genes)), genes)

    def _net(self, found: float, n_conditions: int) -> float:
        """Rounded, since two ways of adding up the same worths must tie."""
        kept = found / self._scale.dispersion * KEPT_SHARE**n_conditions
        return round(float(kept) - CONDITION_COST * n_conditions, 6)

    def _matches(self, genes: Genes, if_open: np.ndarray) -> np.ndarray:
        matches = self._index.layout.body
        for gene in reversed(genes):
            literal = literal_in(gene)
            bits = if_open if literal == OPEN else self._literal_bits(literal)
            matches = bits | matches if joins_by_or(gene) else bits & matches
        return matches
