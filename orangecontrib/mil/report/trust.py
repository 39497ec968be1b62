"""What the viewer and the report say of cross-validation's spread, and of chance."""

from collections import Counter

import numpy as np

from orangecontrib.mil.evaluation.cross_validation import CrossValidation
from orangecontrib.mil.evaluation.permutations import SIGNIFICANT
from orangecontrib.mil.report.checks import Chance
from orangecontrib.mil.report.listing import ListColumn, Listing
from orangecontrib.mil.rules.conditions import And
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.wording import counted

FOLDS_TO_COME = "Repeats deal the folds anew, and show how much the figures owe to one deal."


def fold_rules(result: CrossValidation | None) -> Listing:
    """The commonest first. Rules that differ only in the order of their conditions are one."""
    first: dict[object, str] = {}
    texts = map(str, result.rules if result else ())
    found = Counter(first.setdefault(_unordered(Rule.parse(text)), text) for text in texts)
    columns = [
        ListColumn("Folds", lambda text: str(found[text]), "000", found.get, align="right"),
        ListColumn("Each fold's rule", str),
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
