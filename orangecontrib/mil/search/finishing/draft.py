"""Finishing one chain: pruning it, and placing its thresholds exactly, on the raw values."""

from collections.abc import Callable
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.rules.quantifiers import ANY, AtLeastShare, Quantifier
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import shortest_between
from orangecontrib.mil.search.chains import (
    GENES,
    N_GENES,
    QUANTIFIER,
    capacity,
    further_members,
    literals_of,
    quantifier_of,
    with_literal,
)
from orangecontrib.mil.search.finishing.thresholds import (
    critical_values,
    is_count,
    positives,
    rounded,
    share_for,
)
from orangecontrib.mil.search.finishing.trials import (
    find_pivots,
    gap_among,
    new_pivots,
    new_trial,
    shorten,
)
from orangecontrib.mil.search.grammar import (
    feature_of,
    is_negated,
    is_numeric,
    is_set,
    level_of,
    levels_in,
    literal_at,
    member,
    members_in,
    n_levels,
    set_literal,
)
from orangecontrib.mil.search.index.bitsets import bits_of, combine
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.layout import (
    bit_set,
    matches_in_bags,
    new_match_counts,
    positions_in,
)
from orangecontrib.mil.search.problem import Gate

MAX_PASSES = 3  # over the thresholds
SETTLED = 0.01  # a pass that changes no more than this share of the bags is the last
REACH = 3  # the cuts that a threshold may move by
LARGE = 50_000  # instances, from which the reach is one cut: there the raw values cost most
SIGNS = np.array([-1, 1], np.float32)  # of a negative and a positive bag
MOST_BANDS = 16  # that are kept at a time, if the table is large


class Band(NamedTuple):
    """The instances between one cut of a feature and the next."""

    positions: np.ndarray  # (instances in the band,)
    values: np.ndarray  # (instances in the band,) raw
    below: np.ndarray  # (blocks,) the instances below the band
    above: np.ndarray  # (blocks,)


class ReadCache:
    """What drafts have read of an index: the rules of a front ask for the same few things.
    They share scratch space too."""

    def __init__(self, index: Index) -> None:
        most = MOST_BANDS * (1 + LARGE // len(index.problem.rows))
        self.bits = lru_cache(4 * most)(partial(bits_of, index))
        self.band = lru_cache(most)(partial(_band, index, self.bits))
        self.pivots, self.counts = new_pivots(index.layout), new_match_counts(index.layout)


def _band(index: Index, bits: Callable[[int], np.ndarray], feature: int, level: int) -> Band:
    below, from_here, above = (
        bits(literal_at(index.grammar, feature, *cut))
        for cut in ((level, True), (level, False), (level + 1, False))
    )
    between = positions_in(from_here & ~above)
    return Band(between, index.raw_values(feature, between), below, above)


class Draft:
    """A pruned chain whose thresholds may leave the cuts, with a `quantifier` that may be finer
    than a chain can hold. `tp` and `fp` count its bags.

    Each condition keeps one *slot*, wherever pruning moves it in the chain.
    """

    def __init__(
        self,
        index: Index,
        positive: np.ndarray,  # (bags,) flags
        chain: np.ndarray,
        *,
        quantifiers: tuple[str, ...],  # the names of those allowed
        cache: ReadCache | None = None,  # to share
    ) -> None:
        self._index, self._positive = index, positive
        self._cache = cache or ReadCache(index)
        self._literal_bits = self._cache.bits
        self._allows_any, self._allows_share = quantifiers != ("share",), "share" in quantifiers
        self.quantifier: Quantifier = quantifier_of(chain[QUANTIFIER])
        self._reach = REACH if len(index.problem.rows) < LARGE else 1
        self._chain = chain.copy()
        self._slots = np.arange(capacity(chain))  # (max_conditions,) of each condition
        self._thresholds: dict[int, float] = {}  # by slot, once they have left their cuts
        # By slot, and one more for a condition on trial.
        self._bits = np.empty((chain[N_GENES] + 1, len(index.layout.body)), np.uint64)
        for slot, literal in enumerate(literals_of(chain)):
            self._bits[slot] = self._literal_bits(literal)
        weights, counts = SIGNS.take(positive), self._cache.counts
        self._trial = new_trial(chain, self._slots, self._bits, index.layout, weights, counts)
        self._prune()

    @property
    def n_conditions(self) -> int:
        return int(self._chain[N_GENES])

    @property
    def further_members(self) -> int:
        return further_members(self._chain.tolist())  # plain numbers are quicker here

    def rule(self) -> Rule:
        conditions = [
            self._index.condition(literal, self._thresholds.get(slot))
            for literal, slot in self._conditions()
        ]
        return self._index.rule(self._chain, conditions, self.quantifier)

    def gate(self) -> Gate:
        return Gate(self._chain, self._n_matches())

    def fires(self) -> np.ndarray:
        return self.quantifier.is_met(self._n_matches(), self._index.layout.totals)

    def refine(self, passes: int = MAX_PASSES) -> None:
        grammar = self._index.grammar
        for _ in range(passes):
            tp, fp = self.tp, self.fp
            for literal, slot in self._conditions():
                if is_numeric(grammar, feature_of(grammar, literal)):
                    self._refine_threshold(literal, slot)
                elif is_set(literal):
                    self._thin_set(literal, slot)
            self._prune()
            if abs(self.tp - tp) + abs(self.fp - fp) <= SETTLED * len(self._positive):
                break
        if share := self._as_share():
            self.quantifier = rounded(share, self._n_matches(), self._index.layout.totals)
            self._prune()

    def needs_count(self) -> bool:
        """Whether it counts, and no share can take the count's place."""
        return is_count(self.quantifier) and self._as_share() is None

    def _as_share(self) -> AtLeastShare | None:
        if is_count(self.quantifier) and self._allows_share:
            sizes = self._index.layout.totals
            return share_for(self.quantifier, self._n_matches(), sizes, self._positive)
        return self.quantifier if isinstance(self.quantifier, AtLeastShare) else None

    def _conditions(self) -> list[tuple[int, int]]:
        return list(zip(literals_of(self._chain), self._slots.tolist(), strict=False))

    def _prune(self) -> None:
        self._trial.needed[:] = self.quantifier.needed(self._index.layout.totals)
        tries_any = self._allows_any and self.quantifier != ANY
        self.tp, self.fp, is_any = shorten(self._chain, self._slots, self._trial, tries_any)
        self.quantifier = ANY if is_any else self.quantifier

    def _level_bits(self, feature: int, level: int, negated: bool) -> np.ndarray:
        return self._literal_bits(literal_at(self._index.grammar, feature, level, negated))

    def _matches(self, slot: int | None = None, instead: np.ndarray | None = None) -> np.ndarray:
        """Of the chain as it is, or with other bits in one slot."""
        bits, slots = self._bits, self._slots
        if slot is not None:
            bits[-1], slots = instead, np.where(slots == slot, len(bits) - 1, slots)
        matches = np.empty_like(self._index.layout.body)
        combine(self._chain, bits, slots, self._index.layout.body, matches)
        return matches

    def _n_matches(self) -> np.ndarray:
        return matches_in_bags(self._index.layout, self._matches())

    def _thin_set(self, literal: int, slot: int) -> None:
        """Take out each category whose loss costs neither class a bag, the rarest first."""
        grammar, layout = self._index.grammar, self._index.layout
        feature, place = feature_of(grammar, literal), GENES + self._slots.tolist().index(slot)

        def counts(bits: np.ndarray) -> tuple[int, int]:
            n_matches = matches_in_bags(layout, self._matches(slot, bits))
            return positives(self.quantifier.is_met(n_matches, layout.totals), self._positive)

        tp, fp = counts(self._bits[slot])
        for level in reversed(levels_in(literal)):
            if not is_set(literal):
                break
            members = members_in(literal) ^ member(level)
            fewer = set_literal(grammar, feature, members, is_negated(literal))
            found, alarms = counts(bits := self._literal_bits(fewer))
            if found >= tp and alarms <= fp:
                literal, tp, fp, self._bits[slot] = fewer, found, alarms, bits
        self._chain[place] = with_literal(self._chain[place], literal)

    def _refine_threshold(self, literal: int, slot: int) -> None:
        """Move to the middle of the best gap between the values at which bags start to fire."""
        index, grammar, layout = self._index, self._index.grammar, self._index.layout
        feature, negated = feature_of(grammar, literal), is_negated(literal)
        level, cuts = level_of(grammar, literal), index.cuts.thresholds[feature]
        cuts = cuts[: n_levels(grammar, feature)]
        low, high = max(0, level - self._reach), min(len(cuts) + 1, level + self._reach)
        loose, tight = (high, low) if negated else (low, high)
        pivots, trial = self._cache.pivots, self._trial
        trial.needed[:] = self.quantifier.needed(layout.totals)
        ends = self._level_bits(feature, tight, negated), self._level_bits(feature, loose, negated)
        n_bags, n = find_pivots(self._chain, self._slots, slot, ends, trial, pivots)
        if not n_bags:
            return
        sign, (bags, n_open, lacking) = -1 if negated else 1, pivots.bags[:, :n_bags]
        values = sign * index.raw_values(feature, pivots.positions[:n])
        critical = critical_values(values, n_open, lacking)
        # A gap that is open to one side ends at the last cut within reach, if that is no nearer.
        reached = sign * cuts.item(max(low, 1) - 1), sign * cuts.item(min(high, len(cuts)) - 1)
        now = sign * self._thresholds.get(slot, cuts.item(level - 1))
        gap = gap_among(
            critical,
            (-critical).argsort(),
            self._positive[bags],
            now,
            negated,
            reached,
            self._may_lose(),
        )
        if gap[0] > gap[1]:
            threshold = shortest_between(*sorted((sign * gap[0], sign * gap[1])))
            if threshold != self._thresholds.get(slot):
                self._thresholds[slot] = threshold
                self._bits[slot] = self._bits_at(feature, threshold, cuts, negated)

    def _may_lose(self) -> bool:
        """A rule that is perfect on one class is an end of the front, and has to stay there."""
        return self.fp > 0 and self.tp < int(np.count_nonzero(self._positive))

    def _bits_at(
        self, feature: int, threshold: float, cuts: np.ndarray, negated: bool
    ) -> np.ndarray:
        """Only the instances between the two cuts around the threshold need their raw values."""
        level = int(cuts.searchsorted(threshold, "right"))
        between, values, below, above = self._cache.band(feature, level)
        passes = (values >= threshold) != negated
        return (below if negated else above) | bit_set(self._index.layout, between[passes])
