"""A learned rule in the words that read as it means. On the training instances it matches as
before."""

import math
from collections.abc import Collection
from dataclasses import replace
from functools import cache
from itertools import count
from typing import cast

import numpy as np

from orangecontrib.mil.rules.conditions import (
    And,
    BagColumns,
    Categories,
    Comparison,
    Condition,
    Constant,
    Equality,
    Junction,
    Membership,
    Missing,
    Node,
    Or,
    Outside,
    Within,
    conditions_of,
    named_categories,
    numbers,
    opposite,
)
from orangecontrib.mil.rules.quantifiers import ANY, ONE_DECIDES, Share
from orangecontrib.mil.rules.rule import Rule

TIME_STEPS = (86400, 3600, 60, 1)
MOST_LISTED = 8  # categories that take the place of a negation


class Restater:
    """`glance` has the first few bags of `instances`, in which most features already show that they
    are neither whole numbers nor a bag's own. `attributes` are features that are known to belong to
    whole bags. The first `n_fixed` conditions of a rule are the user's own."""

    def __init__(
        self,
        instances: BagColumns,
        glance: BagColumns,
        times: Collection[str],
        attributes: Collection[str],
        n_fixed: int,
    ) -> None:
        self._instances, self._times, self._attributes = instances, times, attributes
        self._in_turn, self._n_fixed = (glance, instances), n_fixed
        self._is_whole, self._is_attribute = cache(self._whole), cache(self._attribute)

    def inside(self, rule: Rule) -> Rule:
        """With all its conditions still on the instances."""
        places = count()
        rule = rule.mapped(lambda each: each if next(places) < self._n_fixed else self._plain(each))
        return replace(rule, antecedent=_tidy(rule.antecedent))

    def __call__(self, rule: Rule) -> Rule:
        """A bag's attributes stand outside the quantifier, where that says the same."""
        rule = self.inside(rule)
        node, quantifier, parent = rule.antecedent, rule.quantifier, rule.parent
        if not rule.only_counts or self._n_fixed or parent or isinstance(node, Constant):
            return rule
        terms = node.terms if isinstance(node, Junction) else (node,)
        own = [t for t in terms if all(self._is_attribute(c.feature) for c in conditions_of(t))]
        rest = [term for term in terms if term not in own]
        takes_all = quantifier in ONE_DECIDES or isinstance(quantifier, Share)
        if not own or not (takes_all or not isinstance(node, Or) or not rest):
            return rule
        junction = type(node) if isinstance(node, Junction) else And
        outside, is_and = junction.of(own), junction is And or not rest
        if quantifier.on_absence:
            outside, is_and = self._denied(outside), not is_and
        if not rest and takes_all:
            return Rule(Constant(False), ANY, Outside(outside, Or.keyword))
        inside = junction.of(rest) if rest else Constant(True)
        return Rule(inside, quantifier, Outside(outside, And.keyword if is_and else Or.keyword))

    def _denied(self, node: Node) -> Node:
        if isinstance(node, Junction):
            return (Or if isinstance(node, And) else And).of(map(self._denied, node.terms))
        if isinstance(node, Constant):
            return Constant(not node.value)
        other = self._plain(opposite(node))
        has_gaps = not isinstance(node, Missing) and self._has_gaps(node.feature)
        return Or.of([other, Missing(node.feature)]) if has_gaps else other

    def _plain(self, condition: Condition) -> Condition:
        name = condition.feature
        if isinstance(condition, Comparison):
            if name in self._times:
                return replace(condition, threshold=self._round_time(condition))
            if self._is_whole(name) and condition.threshold % 1:
                whole = (math.ceil if condition.is_lower_bound else math.floor)(condition.threshold)
                return Comparison(name, ">=" if condition.is_lower_bound else "<=", float(whole))
        elif (named := named_categories(condition)) and condition.negated:
            column = cast(Categories, self._instances.columns[name])
            others = tuple(value for value in column.values if value not in named)
            if 0 < len(others) <= (MOST_LISTED if self._has_gaps(name) else len(named)):
                return Membership(name, others) if others[1:] else Equality(name, others[0])
        return condition

    def _round_time(self, condition: Comparison) -> float:
        times, cut = numbers(self._instances, condition.feature), condition.threshold
        low, high = times[times < cut].max(initial=-np.inf), times[times >= cut].min(initial=np.inf)
        rounded = (
            step * side(cut / step) for step in TIME_STEPS for side in (math.ceil, math.floor)
        )
        is_clear = condition.operator in (">=", "<")
        return next((float(each) for each in rounded if is_clear and low < each <= high), cut)

    def _has_gaps(self, name: str) -> bool:
        return bool(self._instances.matches(Missing(name)).any())

    def _whole(self, name: str) -> bool:
        return not any((_values(some, name) % 1 > 0).any() for some in self._in_turn)

    def _attribute(self, name: str) -> bool:
        sizes = self._instances.sizes
        if name in self._attributes or name not in self._instances.columns or np.median(sizes) < 2:
            return name in self._attributes
        return all(
            np.array_equal(values, values[some.offsets[:-1]].repeat(some.sizes), True)
            for some in self._in_turn
            for values in [_values(some, name)]
        )


def _values(instances: BagColumns, name: str) -> np.ndarray:
    column = instances.columns[name]
    return column.codes if isinstance(column, Categories) else column


def _tidy(node: Node) -> Node:
    """Each side of a feature is bounded once, and a range that holds one number is that number."""
    if not isinstance(node, Junction):
        return node
    terms = [*map(_tidy, node.terms)]
    if isinstance(node, Within):
        return node.of(terms)
    bounds: dict[tuple[str, bool], Comparison] = {}
    for term in (each for each in terms if isinstance(each, Comparison)):
        other = bounds.setdefault((term.feature, term.is_lower_bound), term)
        if (_tightness(term) > _tightness(other)) == isinstance(node, And):
            bounds[term.feature, term.is_lower_bound] = term
    kept: list[Node] = []
    for each in terms:
        if not isinstance(each, Comparison):
            kept.append(each)
            continue
        low, high = (bounds.get((each.feature, side)) for side in (True, False))
        if not (low and high and isinstance(node, And)):
            kept.append(bounds[each.feature, each.is_lower_bound])
        elif (low.operator, high.operator, low.threshold) == (">=", "<=", high.threshold):
            kept.append(Equality(each.feature, low.threshold))
        else:
            kept += [low, high]
    return node.of(dict.fromkeys(kept))


def _tightness(bound: Comparison) -> tuple[float, bool]:
    return bound.threshold * (1 if bound.is_lower_bound else -1), "=" not in bound.operator
