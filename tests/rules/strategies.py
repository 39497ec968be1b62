"""Random rules, and a plain row-by-row reading of what they mean."""

import operator
from dataclasses import replace
from fractions import Fraction

from hypothesis import strategies as st

from orangecontrib.mil import Rule
from orangecontrib.mil.rules.conditions import (
    And,
    Comparison,
    Constant,
    Contains,
    Equality,
    Junction,
    Membership,
    Missing,
    Or,
    Outside,
    Within,
)
from orangecontrib.mil.rules.quantifiers import (
    Aggregate,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
)

ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
ROUND = st.sampled_from([250, 500, 750])  # thousandths that a small bag's share can equal


def rules(numeric, categorical, words, numbers, values, only_counts=False):
    leaves = st.one_of(
        st.builds(Comparison, numeric, st.sampled_from(list(ORDERS)), numbers),
        st.builds(Equality, numeric, numbers, st.booleans()),
        st.builds(Equality, categorical, values, st.booleans()),
        st.builds(
            Membership,
            categorical,
            st.lists(values, min_size=1, max_size=3).map(tuple),
            st.booleans(),
        ),
        st.builds(Contains, words, st.booleans()),
        st.builds(Constant, st.booleans()),
        st.builds(Missing, categorical, st.booleans()),
        st.builds(Missing, numeric, st.booleans(), st.just(0.0)),
    )

    def joined(terms):
        some = st.lists(terms, min_size=2, max_size=3)
        return some.map(And.of) | some.map(Or.of)

    quantifiers = st.one_of(
        st.builds(AtLeast, st.integers(1, 3)),
        st.builds(AtLeastShare, (st.integers(1, 1000) | ROUND).map(lambda n: n / 10)),
        st.builds(AtMost, st.integers(0, 3)),
        st.builds(AtMostShare, (st.integers(0, 999) | ROUND).map(lambda n: n / 10)),
    )
    nodes = st.recursive(leaves, joined, max_leaves=8)
    within = st.tuples(leaves | joined(leaves), nodes).map(Within.of)
    counted = st.builds(Rule, st.one_of(nodes, nodes, within), quantifiers)
    if only_counts:
        return counted
    functions, orders = st.sampled_from(["SUM", "MEAN"]), st.sampled_from(list(ORDERS))
    outside = st.builds(Outside, leaves | joined(leaves), st.sampled_from(["AND", "OR"]))
    summed = st.builds(Rule, nodes, st.builds(Aggregate, functions, numeric, orders, numbers))
    return st.one_of(
        counted, counted, summed, st.builds(replace, counted | summed, outside=outside)
    )


def holds(node, row):
    """`row` is a dictionary, with None for a missing value."""
    if isinstance(node, Junction):
        return (all if isinstance(node, And) else any)(holds(term, row) for term in node.terms)
    if isinstance(node, Constant):
        return node.value
    value = row[node.feature]
    if isinstance(node, Missing):
        return (value is None) != node.negated
    if value is None:
        return False
    if isinstance(node, Comparison):
        return ORDERS[node.operator](value, node.threshold)
    if isinstance(node, Membership):
        return (value in node.values) != node.negated
    return (value != 0 if isinstance(node, Contains) else value == node.value) != node.negated


def fires(rule, rows):
    if rule.outside:
        both = (
            any(holds(rule.outside.node, row) for row in rows),
            fires(replace(rule, outside=None), rows),
        )
        return (all if rule.outside.joint == "AND" else any)(both)
    if test := rule.aggregate:
        own = [row[test.feature] for row in rows if holds(rule.antecedent, row)]
        own = [value for value in own if value is not None]
        if test.function == "MEAN" and not own:
            return False
        return ORDERS[test.operator](
            sum(own) / (len(own) if test.function == "MEAN" else 1), test.threshold
        )
    matches = sum(holds(rule.antecedent, row) for row in rows)
    order = operator.ge if isinstance(rule.quantifier, AtLeast | AtLeastShare) else operator.le
    if isinstance(rule.quantifier, AtLeast | AtMost):
        return order(matches, rule.quantifier.count)
    total = sum(holds(rule.parent, row) for row in rows) if rule.parent else len(rows)
    return order(Fraction(100 * matches, total or 1), Fraction(str(rule.quantifier.percent)))
