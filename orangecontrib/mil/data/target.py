"""Which class the rules describe."""

import re
import warnings
from collections.abc import Sequence

import numpy as np
from Orange.data import DiscreteVariable

from orangecontrib.mil.data.findings import Finding
from orangecontrib.mil.data.marks import TARGET
from orangecontrib.mil.errors import MILError, MILWarning

_NEGATIVE_AND_POSITIVE = {
    ("0", "1"),
    ("-1", "1"),
    ("-", "+"),
    ("no", "yes"),
    ("n", "y"),
    ("false", "true"),
    ("negative", "positive"),
    ("neg", "pos"),
    ("inactive", "active"),
    ("absent", "present"),
}


def target_class_of(class_var: DiscreteVariable, y: np.ndarray) -> str:
    """The marked class; else the positive one of a conventional pair; else the rarer one."""
    if not class_var.values:
        raise MILError(f'No bag has a label in "{class_var.name}". Choose another label column.')
    target = evident_target(class_var)
    if target is None:
        target = rarer_class(class_var.values, y)
        warnings.warn(guess_note(target).message, MILWarning, stacklevel=2)
    return target


def evident_target(class_var: DiscreteVariable) -> str | None:
    # Orange's .tab reader turns a mark such as "1" into a number.
    mark = str(class_var.attributes.get(TARGET, ""))
    if mark in class_var.values:
        return mark
    if len(class_var.values) == 2:
        for negative, positive in (class_var.values, class_var.values[::-1]):
            if _is_conventional(negative.lower(), positive.lower()):
                return positive
    return None


def rarer_class(values: Sequence[str], y: np.ndarray) -> str:
    """A tie goes by name, so that the order of the values does not matter."""
    counts = {value: np.count_nonzero(y == code) for code, value in enumerate(values)}
    return min(sorted(values, reverse=True), key=lambda value: counts[value] or np.inf)


def guess_note(target: str) -> Finding:
    return Finding(
        "guessed-target",
        f'"{target}" is taken as the positive class, as it is the rarer one. This is a guess: '
        "name the class whose bags contain something that the others lack.",
    )


def _is_conventional(negative: str, positive: str) -> bool:
    negated = re.fullmatch(rf"(non?|not)[-_ ]?{re.escape(positive)}", negative)
    return bool(negated) or (negative, positive) in _NEGATIVE_AND_POSITIVE
