"""Stating a finished draft as a rule: as it is, denied, or by the instances that it leaves out.

Chains only ask for matches. A rule that fires on absence is the denial of a chain that was found
for the other class.
"""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from orangecontrib.mil.rules.conditions import Comparison, Condition
from orangecontrib.mil.rules.quantifiers import (
    ANY,
    NO,
    SHARE_DECIMALS,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
    Quantifier,
    Share,
)
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.chains import (
    CONNECTIVE_BIT,
    GENES,
    N_GENES,
    NEGATION_BIT,
    joins_by_or,
    literals_of,
    to_antecedent,
)
from orangecontrib.mil.search.finishing.draft import Draft
from orangecontrib.mil.search.finishing.shares import rounded
from orangecontrib.mil.search.grammar import on_allowed_side
from orangecontrib.mil.search.index.bitsets import bits_of
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.decimals import short_decimal
from orangecontrib.mil.search.problem import Gate
from orangecontrib.mil.search.settings import kinds_allowed


def stated(
    index: Index, draft: Draft, on_absence: bool, quantifiers: Collection[str]
) -> tuple[Rule, Gate]:
    """`quantifiers` has the names of those allowed."""
    rule, gate = draft.rule(), draft.gate()
    if on_absence:
        rule = Rule(rule.antecedent, denial(rule.quantifier, gate.n_matches, index.layout.sizes))
    restated = _by_the_rest(index, rule, gate, kinds_allowed(quantifiers, not on_absence))
    return restated or (rule, gate)


def denial(quantifier: Quantifier, n_matches: np.ndarray, sizes: np.ndarray) -> Quantifier:
    """The AT MOST that is met by just those bags that fail this AT LEAST. Both arrays are (bags,).

    A bag with exactly the share would meet both, and then the share is lowered into the gap below.
    """
    if isinstance(quantifier, AtLeast):
        return AtMost(quantifier.count - 1)
    assert isinstance(quantifier, AtLeastShare)
    percents, few = 100 * n_matches / sizes, ~quantifier.is_met(n_matches, sizes)
    if not n_matches[few].any():
        return NO
    percent = quantifier.percent
    if percent == 100 or np.any(AtMostShare(percent).is_met(n_matches, sizes) != few):
        inside = short_decimal(percents[few].max(keepdims=True), np.array([percent]))[0]
        percent = round(min(float(inside), percent - 10.0**-SHARE_DECIMALS), SHARE_DECIMALS)
    return rounded(AtMostShare(percent), n_matches, sizes)


def _by_the_rest(
    index: Index, rule: Rule, gate: Gate, kinds: tuple[str, ...]
) -> tuple[Rule, Gate] | None:
    """A rule about most of a bag, said of the others: AT LEAST 90% with a < 1 OR b < 1 is AT MOST
    10% with a >= 1 AND b >= 1, which names the population. None if that says something else, is
    not allowed, or would turn an AND into an OR."""
    share, n = rule.quantifier, gate.chain[N_GENES]
    if not isinstance(share, Share) or share.percent <= 50 or "share" not in kinds or not n:
        return None
    if index.problem.steering.within or not joins_by_or(gate.chain[GENES : GENES + n - 1]).all():
        return None
    chain = gate.chain.copy()
    chain[GENES : GENES + n] ^= NEGATION_BIT | CONNECTIVE_BIT
    for pair in zip(literals_of(gate.chain), literals_of(chain), strict=True):
        has_missing = np.any(
            bits_of(index, pair[0]) | bits_of(index, pair[1]) != index.layout.whole
        )
        if has_missing or on_allowed_side(index.grammar, pair[1]) != pair[1]:
            return None
    percent, sizes = round(100 - share.percent, SHARE_DECIMALS), index.layout.sizes
    rest, n_matches = (
        (AtLeastShare if share.on_absence else AtMostShare)(percent),
        sizes - gate.n_matches,
    )
    plainest = ANY if share.on_absence else NO
    is_same = np.array_equal(plainest.is_met(n_matches, sizes), rest.is_met(n_matches, sizes))
    antecedent = to_antecedent(chain, [*map(_opposite, rule.conditions)])
    return Rule(antecedent, plainest if is_same and "any" in kinds else rest), Gate(
        chain, n_matches
    )


def _opposite(condition: Condition) -> Condition:
    if isinstance(condition, Comparison):
        return replace(condition, operator="<" if condition.is_lower_bound else ">=")
    return replace(condition, negated=not condition.negated)
