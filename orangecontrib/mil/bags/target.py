"""Which class the rules describe: the positive one."""

import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from Orange.data import DiscreteVariable, Variable
from Orange.preprocess.transformation import Identity, Lookup

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.marks import GUESSED_TARGET, TARGET, WHY_GUESSED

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
_CONTROL = re.compile(
    r"(?i)(?<![a-z])(controls?|ctrl|healthy|normal|benign|mock|sham|naive|placebo|vehicle|wt|"
    r"wild.?type|untreated|baseline|ok|good|working|pass|clean|other|rest|none|non?|not|well|pre|"
    r"before|hc|alive|survived|negative|neg|uninfected|unstimulated|unaffected|intact)(?![a-z])"
)
_CASE = re.compile(
    r"(?i)(?<![a-z])(cases?|patients?|sick|ill|diseased?|tumou?r|cancer|malignant|infected|post|"
    r"after|treated|stimulated|fail(ed|ure)?|faulty?|defect(ive)?|broken|relapsed?|dead|died|"
    r"positive|pos|fraud|mutant|ko)(?![a-z])"
)
BY_NAME = "by the classes' names"
_REASONS = {  # the keys are stored in marks
    "rarer": "as it is the rarer one",
    "named": BY_NAME,
    "only": "as no bag has the other",
    "equal-control": "as the classes are of equal size and the other is named like a control",
    "equal-last": "as the classes are of equal size and its name sorts last",
    "control": "as none is marked and the other is named like a control",
    "last": "as none is marked and its name sorts last",
}


class Target(NamedTuple):
    """The positive class, and the key of the reason for it if it is a guess."""

    value: str
    reason: str = ""

    @property
    def guess(self) -> str:
        """The sentence that says what was done, or "" if this is no guess."""
        if not self.reason:
            return ""
        return (
            f'"{self.value}" is taken as the positive class, {_REASONS[self.reason]}. This is a '
            "guess: name the class whose bags contain something that the others lack."
        )

    def marks(self) -> dict[str, str]:
        """Apart, so that a guess cannot replace a choice when Concatenate merges the marks."""
        if self.reason:
            return {GUESSED_TARGET: self.value, WHY_GUESSED: self.reason}
        return {TARGET: self.value}


def positive_class(class_var: DiscreteVariable) -> Target:
    """The marked class; else the positive one of a conventional pair; else a guess by the names.

    No bag is looked at, so every fold of the bags gives the same answer. Only `make_bags`, which
    sees all of them, may guess by the classes' sizes, and it marks its guess.
    """
    if not class_var.values:
        raise MILError(f'No bag has a label in "{class_var.name}". Choose another label column.')
    return known_target(class_var) or _guess_by_name(class_var.values)


def known_target(class_var: DiscreteVariable) -> Target | None:
    return marked_target(class_var) or conventional_target(class_var.values)


def evident_target(class_var: DiscreteVariable) -> str | None:
    target = known_target(class_var)
    return target and target.value


def marked_target(var: Variable) -> Target | None:
    """The mark, followed through the renaming, merging and dropping of values.

    Edit Domain copies marks as they are, so a variable's own counts only if it has no ancestor's.
    """
    if not var.is_discrete:
        return None
    step = var.compute_value
    if isinstance(step, Identity | Lookup) and (before := marked_target(step.variable)):
        code = step.transform(np.array([float(step.variable.values.index(before.value))]))[0]
        return None if np.isnan(code) else before._replace(value=var.values[int(code)])
    # Orange's .tab reader turns a mark such as "1" into a number.
    named, guessed = (str(var.attributes.get(key, "")) for key in (TARGET, GUESSED_TARGET))
    if named in var.values:
        return Target(named)
    reason = var.attributes.get(WHY_GUESSED)
    return Target(guessed, reason) if guessed in var.values and reason in _REASONS else None


def conventional_target(values: Sequence[str]) -> Target | None:
    for negative, positive in (values, values[::-1]) if len(values) == 2 else ():
        negated = re.fullmatch(rf"(?i)(non?|not)[-_ ]?{re.escape(positive)}", negative)
        if negated or (negative.lower(), positive.lower()) in _NEGATIVE_AND_POSITIVE:
            return Target(positive)
    return None


def are_named_like_classes(values: Sequence[str]) -> bool:
    """As "yes" and "no" are, or "AML" and "healthy", and two patients are not."""
    return len(values) == 2 and bool(
        conventional_target(values) or _guess_by_name(values).reason == "control"
    )


def guess_target(values: Sequence[str], sizes: Sequence[int]) -> Target:
    """Between two classes, the one that their names speak for, and else the rarer one."""
    value, reason = _guess_by_name(values)
    if reason == "control":
        return Target(value, "named")
    if sizes[0] == sizes[1]:
        return Target(value, "equal-last")
    if min(sizes):
        return Target(values[int(np.argmin(sizes))], "rarer")
    return Target(values[int(np.argmax(sizes))], "only")


def _guess_by_name(values: Sequence[str]) -> Target:
    cases = [value for value in values if not _CONTROL.search(value)]
    if len(cases) > 1:
        cases = [value for value in cases if _CASE.search(value)]
    if len(cases) == 1 < len(values):
        return Target(cases[0], "control")
    return Target(max(values), "last")
