"""What the viewer and the report say of cross-validation's spread, and of chance."""

from collections import Counter
from functools import singledispatch
from typing import Any

import numpy as np

from orangecontrib.mil.data.findings import counted
from orangecontrib.mil.explain.checks import Chance
from orangecontrib.mil.explain.listings.listing import Aspect, Listing
from orangecontrib.mil.explain.rates import percent
from orangecontrib.mil.modelling.validation.crossing import CrossValidation
from orangecontrib.mil.modelling.validation.numbers import NumericValidation
from orangecontrib.mil.modelling.validation.permuting import SIGNIFICANT
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.tree import And


@singledispatch
def spread(result: Any) -> str:
    """Of the result of cross-validation, which may be None."""
    if result is None:
        return "Repeats deal the folds anew, and show how much the figures owe to one deal."
    area = f"Held-out AUC was {result.auc:.2f}" if result.aucs else "There is no held-out AUC"
    if len(result.accuracies) < 2 or not result.aucs:
        return f"{area}."
    least, most = min(result.accuracies), max(result.accuracies)
    return (
        f"{area} ({min(result.aucs):.2f} to {max(result.aucs):.2f} over {len(result.aucs)} "
        f"repeats), and accuracy ran from {percent(least)} to {percent(most)}, with a standard "
        f"deviation of {100 * np.std(result.accuracies, ddof=1):.1f} points."
    )


@spread.register
def _(result: NumericValidation) -> str:
    if len(r2s := [each.r2 for each in result.repeats]) < 2:
        return f"Held-out R² was {result.r2:.2f} in a single deal of the folds."
    return (
        f"Held-out R² ran from {min(r2s):.2f} to {max(r2s):.2f} over {len(r2s)} repeats, with a "
        f"standard deviation of {np.std(r2s, ddof=1):.3f}."
    )


def fold_rules(result: CrossValidation | None) -> Listing:
    """The commonest first. Rules that differ only in the order of their conditions are one."""
    first: dict[object, str] = {}
    texts = map(str, result.rules if result else ())
    found = Counter(first.setdefault(_unordered(Rule.parse(text)), text) for text in texts)
    columns = [
        Aspect("Folds", lambda text: str(found[text]), "000", found.get, align="right"),
        Aspect("Each fold's rule", str),
    ]
    return Listing([text for text, _ in found.most_common()], columns)


def _unordered(rule: Rule) -> object:
    node = rule.antecedent
    return rule.quantifier, frozenset(node.terms) if isinstance(node, And) else node


def chance_figures(chance: Chance) -> str:
    result = chance.result
    return (
        f"Held-out {result.measure} was {result.score:.2f} with the true labels, which "
        f"{np.sum(result.null >= result.score):,} of {counted(len(result.null), 'permutation')} "
        f"reached: p = {result.p_value:.2g}."
    )


def chance_verdict(chance: Chance | None) -> str:
    if chance is None:
        return "Shuffles the labels, and repeats all the learning each time. It may take minutes."
    smallest = chance.result.smallest_p_value
    if smallest >= SIGNIFICANT:
        verdict = "So few bags or permutations cannot rule out chance:"
    elif chance.result.p_value <= SIGNIFICANT:
        verdict = "Chance alone would seldom do this. Here"
    else:
        verdict = "Chance could well have done this. Here"
    return f"{chance_figures(chance)} {verdict} p cannot fall below {smallest:.2g}."
