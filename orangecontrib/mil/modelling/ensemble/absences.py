"""The quantifier "at most" in an ensemble.

A rule that takes points away says just what its denial says by adding them. So no search looks for
an absence: where absences are allowed, the rules that speak against the class are turned into them.
"""

from collections.abc import Sequence

import numpy as np

from orangecontrib.mil.modelling.ensemble.shared import Shared, runs
from orangecontrib.mil.rules.quantifiers import (
    SHARE_DECIMALS,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
    Quantifier,
)
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.problem import Checkpoint

ABSENCE = "at most"
PRESENCES = ("any", "count", "share")


def searched(allowed: tuple[str, ...]) -> tuple[str, ...]:
    """The quantifiers of the searches. If only absences are allowed, those of any kind are."""
    return tuple(name for name in allowed if name != ABSENCE) or PRESENCES


def as_absences(
    rules: Sequence[Rule], against: np.ndarray, shared: Shared, report: Checkpoint
) -> list[Rule]:
    """The rules, with those flagged in `against` denied; or all, if nothing else is allowed."""
    places = np.flatnonzero(against | (shared.allowed == (ABSENCE,))).tolist()
    shares = {i: rules[i] for i in places if isinstance(rules[i].quantifier, AtLeastShare)}
    sizes = shared.indexed.layout.sizes
    n_matches = {i: np.empty(len(sizes), np.int64) for i in shares}
    for some, instances in runs(shared.indexed.problem, [*shares.values()]) if shares else ():
        for i, rule in shares.items():
            report(some.start / len(sizes))
            n_matches[i][some] = instances.count(rule.matches(instances))
    denied = list(rules)
    for i in places:
        quantifier = rules[i].quantifier
        if isinstance(quantifier, AtLeast):
            denied[i] = Rule(rules[i].antecedent, AtMost(quantifier.count - 1))
        elif isinstance(quantifier, AtLeastShare):
            denied[i] = Rule(rules[i].antecedent, _share_below(quantifier, n_matches[i], sizes))
    return denied


def _share_below(share: AtLeastShare, n_matches: np.ndarray, sizes: np.ndarray) -> Quantifier:
    """The roundest share that just those bags keep to which fall short of this one."""
    short = ~share.is_met(n_matches, sizes)
    for step in (0.0, *10.0 ** -np.arange(SHARE_DECIMALS + 1)):
        below = (np.ceil(round(share.percent / step, 3)) - 1) * step if step else share.percent
        denial = AtMostShare(round(float(below), SHARE_DECIMALS)) if below < 100 else None
        if denial and np.array_equal(denial.is_met(n_matches, sizes), short):
            return denial
    return AtMostShare(round(share.percent - 10.0**-SHARE_DECIMALS, SHARE_DECIMALS))
