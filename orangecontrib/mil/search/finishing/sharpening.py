"""Trading a finished rule for one with a sharper gate, if that tells the bags apart as well."""

from collections.abc import Collection, Iterable
from dataclasses import replace
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.chains import (
    GENES,
    N_GENES,
    capacity,
    joins_by_or,
    literal_in,
    literals_of,
    new_chains,
    new_gene,
    with_literal,
)
from orangecontrib.mil.search.finishing.enrichment import (
    Offers,
    Weighting,
    enrichment,
    new_weighting,
    offers,
    worths,
)
from orangecontrib.mil.search.finishing.thresholds import PLAINEST_FIRST, Goal, best_quantifier
from orangecontrib.mil.search.index.bitsets import bits_of, n_matches_of, new_store
from orangecontrib.mil.search.index.build import Index, of_bags, sampled_bags
from orangecontrib.mil.search.index.layout import matches_in_bags
from orangecontrib.mil.search.problem import Found, Gate, Preference, kinds_allowed
from orangecontrib.mil.search.streams import random_stream

SLACK = 1.0  # standard errors of the training errors, that a sharper rule may add to them


def with_sharper_choice(
    index: Index,
    goal: Goal,
    front: list[Found],
    quantifiers: Collection[str],  # the names of those allowed
    progress: Progress,
) -> list[Found]:
    """The new rule takes over the expected errors of the chosen one, and so is chosen too."""
    positive, chosen = goal.positive, goal.preference.chosen_of(front, goal.positive)
    if chosen.gate is None:
        return front
    goal = replace(goal, on_absence=chosen.rule.quantifier.on_absence)
    own, everyone = positive != goal.on_absence, goal.weights * np.ones(len(positive))
    gates = sharper_gates(index, chosen.gate, own, heard=everyone, progress=progress)
    rule, gate = _first_as_good(index, chosen.rule, chosen.gate, gates, goal, quantifiers)
    if gate is chosen.gate:
        return front
    counts = Counts.of(rule.quantifier.is_met(gate.n_matches, index.layout.totals), positive)
    new = replace(chosen, rule=rule, tp=counts.tp, fp=counts.fp, gate=gate)
    return [new, *(f for f in front if f is not chosen and _stand_together(f, new))]


def sharper_member(
    index: Index,
    rule: Rule,
    gate: Gate,
    own: np.ndarray,  # (bags,) flags of the class that it speaks for
    weights: np.ndarray,  # (bags,) as in `Goal`
    quantifiers: Collection[str],
    progress: Progress,
) -> Rule:
    """For a rule of a scorecard. Of its class, only the bags that it fires on have a say, or all
    the rules would climb to the same gate."""
    heard = ~own | rule.quantifier.is_met(gate.n_matches, index.layout.totals)
    gates = sharper_gates(index, gate, own, heard=heard * weights, progress=progress)
    goal = Goal(own, Preference(), False, weights)
    return _first_as_good(index, rule, gate, gates, goal, quantifiers)[0]


def _first_as_good(
    index: Index,
    rule: Rule,
    gate: Gate,
    sharper: list[Gate],
    goal: Goal,
    quantifiers: Collection[str],
) -> tuple[Rule, Gate]:
    """Of the sharper gates, each with its best quantifier; or the rule and its own gate."""
    sizes, allowed = index.layout.totals, kinds_allowed(quantifiers, goal.on_absence)
    shortfall, loss = goal.rank(rule.quantifier, gate.n_matches, sizes)
    for each in sharper:
        kinds = (kind for kind in PLAINEST_FIRST if kind in allowed)
        offers = [best_quantifier(goal, kind, each.n_matches, sizes) for kind in kinds]
        ranks = [goal.rank(quantifier, each.n_matches, sizes) for quantifier in offers]
        best = min(ranks)
        if best[0] <= shortfall and best[1] <= loss + SLACK * np.sqrt(loss / 2):
            conditions = [*map(index.condition, literals_of(each.chain))]
            return index.rule(each.chain, conditions, offers[ranks.index(best)]), each
    return rule, gate


def _stand_together(one: Found, other: Found) -> bool:
    """Whether each is better than the other in something."""
    leads = (one.tp - other.tp, other.fp - one.fp, other.rule.n_conditions - one.rule.n_conditions)
    return min(leads) < 0 < max(leads)


# --- From a finished rule's gate to sharper ones: where to climb from, and for how long

LEAST_BAG = 10  # instances in the usual bag: among fewer, there is little to get wrong
INSTANCES_PER_FEATURE = 50  # with fewer, the best of all conditions is mostly luck
# What a sharper gate must add to the rule's merit. For less, the search's own margins serve better.
LEAST_GAIN, LEAST_GAIN_BY_FREQUENCY, LEAST_FACTOR = 6.0, 12.0, 1.05
FURTHER_STARTS = 12  # beside the gate itself
# So many bags in each class have led the search close, and further starts cost without a gain.
MANY_BAGS, MANY_VALUES = 500, 5e6
PASSES, MOST_WORK = 30, 3e8  # no climb starts after so many passes over the values, or values


def _has_enough_instances(index: Index) -> bool:
    """Whether the instances can say more of a gate than the bags have said."""
    sizes, n_coded = index.layout.sizes, len(index.values.codes)
    return np.median(sizes) >= LEAST_BAG and sizes.sum() >= INSTANCES_PER_FEATURE * n_coded > 0


def sharper_gates(
    index: Index,
    gate: Gate,
    own: np.ndarray,  # (bags,) flags of those that its matches speak for
    *,
    heard: np.ndarray,  # (bags,) the say of each, about 1 or 0
    progress: Progress,
) -> list[Gate]:
    """Those with clearly more merit than `gate`, the best first."""
    if not _has_enough_instances(index) or len(set(own[heard > 0])) < 2:
        return []
    kept = sampled_bags(index, np.where(own, 1, -1) * heard, random_stream(0))
    sample, n_matches = of_bags(index, kept), gate.n_matches[kept]
    weighting = new_weighting(own[kept], heard[kept], n_matches, sample.layout.totals)
    climber = Climber(sample, weighting, capacity(gate.chain), progress)
    merit = climber.merit(n_matches, gate.chain[N_GENES])
    gain = LEAST_GAIN_BY_FREQUENCY if weighting.by_frequency else LEAST_GAIN
    least = max(merit + gain, merit * LEAST_FACTOR)
    peaks = {climber.climb(genes_of(gate.chain))}
    has_many = min(heard[own].sum(), heard[~own].sum()) >= MANY_BAGS
    is_settled = has_many and sample.values.codes.size > MANY_VALUES
    for start in [] if is_settled else climber.first_steps()[:FURTHER_STARTS]:
        if climber.work > min(PASSES * sample.values.codes.size, MOST_WORK):
            break
        peaks.add(climber.climb(start))
    chains = [chain_of(peak.genes) for peak in sorted(peaks, reverse=True) if peak.merit >= least]
    store = new_store(index, capacity(gate.chain))
    return [Gate(chain, n_matches_of(store, chain)) for chain in chains]


# --- Climbing to the gate with the most enrichment, a condition at a time
# A step adds the best condition there is, or takes one out and puts the best in its place. So it
# can move a threshold, trade a feature for another, or drop a condition that no longer pays.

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
        self, index: Index, weighting: Weighting, max_conditions: int, progress: Progress
    ) -> None:
        self._index, self._weighting = index, weighting
        self._max_conditions, self._progress = max_conditions, progress
        self._literal_bits = lru_cache(REMEMBERED_LITERALS)(partial(bits_of, index))
        self._offers: dict[Genes, Offers] = {}
        self._nothing = np.zeros_like(index.layout.body)
        self.work = 0

    def n_matches(self, genes: Genes) -> np.ndarray:
        return matches_in_bags(self._index.layout, self._matches(genes, self._nothing))

    def merit(self, n_matches: np.ndarray, n_conditions: int) -> float:
        found = enrichment(*worths(self._weighting, n_matches), self._weighting)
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
            self._progress()
            sure = self._matches(genes, self._nothing)
            undecided = self._matches(genes, self._index.layout.body) & ~sure
            self._offers[genes] = offers(self._index, self._weighting, sure, undecided)
            n_open = int(matches_in_bags(self._index.layout, undecided).sum())
            self.work += n_open * len(self._index.values.codes)
        return self._offers[genes]

    def _counted(self, genes: Genes) -> Peak:
        return Peak(self.merit(self.n_matches(genes), len(genes)), genes)

    def _net(self, found: float, n_conditions: int) -> float:
        """Rounded, since two ways of adding up the same worths must tie."""
        kept = found / self._weighting.dispersion * KEPT_SHARE**n_conditions
        return round(float(kept) - CONDITION_COST * n_conditions, 6)

    def _matches(self, genes: Genes, if_open: np.ndarray) -> np.ndarray:
        matches = self._index.layout.body
        for gene in reversed(genes):
            literal = literal_in(gene)
            bits = if_open if literal == OPEN else self._literal_bits(literal)
            matches = bits | matches if joins_by_or(gene) else bits & matches
        return matches
