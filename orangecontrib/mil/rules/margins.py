"""How far inside or outside a rule an instance or a bag lies, in each feature's scale."""

from collections.abc import Mapping
from dataclasses import replace
from functools import reduce

import numpy as np

from orangecontrib.mil.rules.conditions import And, BagColumns, Comparison, Junction, Node, numbers
from orangecontrib.mil.rules.quantifiers import ONE_DECIDES, SUM, Aggregate
from orangecontrib.mil.rules.rule import Rule

FIXED_DISTANCE = 1.0  # of a category, a word or a missing value
FARTHEST = 1e6


def instance_margins(node: Node, instances: BagColumns, scales: Mapping[str, float]) -> np.ndarray:
    """Positive inside and negative outside: AND takes its least term, OR its greatest."""
    if isinstance(node, Junction):
        join = np.minimum if isinstance(node, And) else np.maximum
        return reduce(join, (instance_margins(term, instances, scales) for term in node.terms))
    if not isinstance(node, Comparison):
        return np.where(node.holds(instances), FIXED_DISTANCE, -FIXED_DISTANCE)
    scale = scales.get(node.feature, 1.0)
    with np.errstate(over="ignore"):
        margins = numbers(instances, node.feature) - node.threshold
        margins /= scale if node.is_lower_bound else -scale
    margins[np.isnan(margins)] = -FIXED_DISTANCE
    return margins


def bag_margins(rule: Rule, instances: BagColumns, scales: Mapping[str, float]) -> np.ndarray:
    """The margin of each bag's deciding instance: the k-th largest, if the rule needs k.

    Counts are often of categories, whose margins are all alike. So a rule that counts also adds
    the matches that a bag has to spare, or lacks, as a share of k. A rule that fires on absence
    has the opposite margin of the rule that it denies.
    """
    if rule.outside:
        inside = bag_margins(Rule(rule.antecedent, rule.quantifier), instances, scales)
        own = bag_margins(Rule(rule.outside.node), replace(instances, blank=None), scales)
        join = np.minimum if rule.outside.joint == And.keyword else np.maximum
        return own if rule.is_all_outside else join(inside, own)
    if isinstance(test := rule.quantifier, Aggregate):
        unit = scales.get(test.feature, 1.0) + abs(test.threshold) / 2 * (test.function == SUM)
        lead = test.values(rule.matches(instances), instances) - test.threshold
        lead /= (test.spread or unit or 1.0) * (1 if test.is_lower_bound else -1)
        return np.nan_to_num(lead, nan=-FIXED_DISTANCE)
    margins = instance_margins(rule.antecedent, instances, scales)
    if instances.blank is not None:
        margins[instances.blank] = -FARTHEST
    starts, sizes = instances.offsets[:-1], instances.sizes
    sign = rule.quantifier.sign
    if rule.quantifier in ONE_DECIDES:
        return sign * np.maximum.reduceat(margins, starts)
    totals = instances.totals(rule.parent)
    needed = rule.quantifier.needed(totals)
    descending = margins[np.lexsort((-margins, np.repeat(starts, sizes)))]
    deciding = descending[starts + np.minimum(needed, sizes) - 1]
    to_spare = rule.quantifier.to_spare(instances.count(rule.matches(instances)), totals)
    return sign * np.where(needed <= sizes, deciding, -FIXED_DISTANCE) + to_spare


def bag_scores(rule: Rule, instances: BagColumns, scales: Mapping[str, float]) -> np.ndarray:
    """Above 0.5 where the rule fires and below where it does not, graded by the margin."""
    return _graded(rule.fires(instances), bag_margins(rule, instances, scales))


def instance_scores(rule: Rule, instances: BagColumns, scales: Mapping[str, float]) -> np.ndarray:
    """Above 0.5 for an instance that speaks for firing, and below for any other, graded by the
    margin. Those are the matches, unless the rule fires on absence: then they are the rest."""
    speaks_for = rule.matches(instances) != rule.quantifier.on_absence
    return _graded(speaks_for, instance_margins(rule.antecedent, instances, scales))


def _graded(inside: np.ndarray, margins: np.ndarray) -> np.ndarray:
    distance = np.minimum(np.abs(margins), FARTHEST)
    lead = 0.01 + 0.49 * distance / (1 + distance)
    return np.where(inside, 0.5 + lead, 0.5 - lead)
