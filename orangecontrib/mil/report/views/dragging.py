"""Moving one threshold of a rule, and recounting at a cost that follows the move, not the data."""

from dataclasses import replace
from typing import Any

import numpy as np

from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.rules.conditions import Comparison, Constant, numbers
from orangecontrib.mil.rules.rule import Rule


class Drag:
    """`place` is that of a comparison among the rule's conditions."""

    def __init__(self, review: Review, rule: Rule, place: int) -> None:
        condition = rule.conditions[place]
        assert isinstance(condition, Comparison)
        self._review, self._rule, self._place, self._condition = review, rule, place, condition
        sets = review.bag_sets.values()
        self._tallies = {bags: _MatchCounter(bags, rule, place, condition) for bags in sets}
        self._totals = {bags: bags.columns(rule).totals(rule.parent) for bags in sets}
        self._parents = {
            bags: _MatchCounter(bags, Rule(rule.parent), place, condition)
            for bags in sets
            if rule.parent and place < rule.n_of_parent
        }

    def to(self, threshold: float) -> ScoredRule:
        threshold = type(self._condition.threshold)(threshold)  # a time stays one
        rule = self._rule.replacing(self._place, replace(self._condition, threshold=threshold))
        counts: dict[Any, Counts] = {}
        for source, bags in self._review.bag_sets.items():
            if not rule.only_counts or bags.blank is not None:
                verdicts = bags.verdicts(rule)
                self._tallies[bags].matches, self._totals[bags] = verdicts.evidence, verdicts.totals
                counts |= {source: verdicts.counts} if source in self._review.sources else {}
                continue
            matches = self._tallies[bags].move(threshold)
            if bags in self._parents:
                self._totals[bags] = self._parents[bags].move(threshold)
            if source in self._review.sources:
                fires = rule.quantifier.is_met(matches, self._totals[bags])
                counts[source] = bags.judge(fires, matches).counts
        return ScoredRule(rule, counts, typed=True)

    def matches(self, bags: BagSet) -> np.ndarray:
        """In each bag, after the last move."""
        return self._tallies[bags].matches

    def totals(self, bags: BagSet) -> np.ndarray:
        """The instances that those are a share of."""
        return self._totals[bags]


class _MatchCounter:
    """Only the instances that the condition decides can change. They are sorted by their value,
    so that those which a move passes over are one stretch."""

    def __init__(self, bags: BagSet, rule: Rule, place: int, condition: Comparison) -> None:
        columns = bags.columns(rule)
        anyway, at_best = (
            rule.replacing(place, Constant(v)).matches(columns) for v in (False, True)
        )
        values = numbers(columns, condition.feature)
        decided = np.flatnonzero(at_best & ~anyway & ~np.isnan(values))
        decided = decided[np.argsort(values[decided])]
        self._values = values[decided]
        self._owners = np.repeat(np.arange(len(bags.sizes)), bags.sizes)[decided]
        self._counts_equal_as_below = condition.operator in (">", "<=")
        self._matches_below = not condition.is_lower_bound
        self._n_below = 0 if self._matches_below else len(decided)
        self.matches = columns.count(anyway)
        self.move(condition.threshold)

    def move(self, threshold: float) -> np.ndarray:
        before = self._n_below
        after = self._n_below = int(
            self._values.searchsorted(threshold, "right" if self._counts_equal_as_below else "left")
        )
        passed = self._owners[min(before, after) : max(before, after)]
        sign = 1 if (after > before) == self._matches_below else -1
        self.matches = self.matches + sign * np.bincount(passed, minlength=len(self.matches))
        return self.matches
