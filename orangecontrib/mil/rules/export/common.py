"""What the exports share: bag ids, quantifiers, and how users' tables spell a value."""

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules.quantifiers import Aggregate, Quantifier, Share
from orangecontrib.mil.rules.text import Arcsinh, number_text

# The usual spellings of a missing category or id. Among numbers, any text without a digit at its
# start is missing.
MISSING = ("", "?", ".", "~", "NA", "N/A", "n/a", "#N/A", "<NA>", "nan", "NaN", "null", "NULL")
_TRUTHS = dict.fromkeys(("true", "yes", "t", "y"), True) | dict.fromkeys(
    ("false", "no", "f", "n"), False
)
_NUMBER = re.compile(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][-+]?[0-9]{1,2})?")


def bag_keys(bag: str | Sequence[str]) -> list[str]:
    if not bag:
        raise MILError("Name the column, or the columns, that hold the bag id.")
    return [bag] if isinstance(bag, str) else list(dict.fromkeys(bag))


def is_met(quantifier: Quantifier, matches: str, size: str) -> str:
    """A comparison that reads the same in SQL and in Python. `size` is at least 1. For a sum or a
    mean, `matches` is that."""
    if isinstance(quantifier, Aggregate):
        return f"{matches} {quantifier.operator} {number_text(float(quantifier.threshold))}"
    order = "<=" if quantifier.on_absence else ">="
    if not isinstance(quantifier, Share):
        return f"{matches} {order} {quantifier.count}"
    share = quantifier.fraction
    return f"{matches} * {share.denominator} {order} {size} * {share.numerator}"


def on_scale(threshold: Arcsinh) -> str:
    return f"{number_text(threshold)} on the arcsinh scale with cofactor {threshold.cofactor:g}"


def number_of(category: str, categories: Sequence[str]) -> float | None:
    """What a column of numbers holds for this category, since other programs read it as one.

    "Y" is 1 only among other truths: a chromosome may be "Y" or "1".
    """
    words = [text.lower() for text in (category, *categories)]
    if words[0] in ("true", "false") or (categories and {*words} <= _TRUTHS.keys()):
        return float(_TRUTHS[words[0]])
    return float(category) if _NUMBER.fullmatch(category) else None


def spellings(category: str, categories: Sequence[str]) -> list[str]:
    """The texts that stand for it, such as "true" and "1" for "yes", but no other `categories`."""
    number, truth = number_of(category, categories), _TRUTHS.get(category.lower())
    others = [] if truth is None else [str(truth), str(truth).lower()]
    if number is not None and number.is_integer() and (categories or others):
        others += [f"{number:.0f}", f"{number:.1f}"]
    taken = {text.lower() for text in categories if text != category}  # MySQL ignores case
    return list(dict.fromkeys([category, *(text for text in others if text.lower() not in taken)]))


class SheetUse(NamedTuple):
    """`covariates` come from the sample sheet, each with that sheet's id columns. `ids` are those
    columns if each of its rows is a bag, even without instances."""

    covariates: Mapping[str, Sequence[str]]
    ids: Sequence[str]

    def keys(self, bag: Sequence[str]) -> Sequence[str]:
        """The sheet's columns for this bag id: those by which the model read it, or namesakes."""
        keys = next(iter(self.covariates.values()), self.ids)
        return keys if len(keys) == len(bag) else bag
