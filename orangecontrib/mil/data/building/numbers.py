"""Each bag's label from the numbers of its rows: kept as a number, or cut into two classes."""

from collections.abc import Sequence
from math import isfinite
from numbers import Real

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, DiscreteVariable, Variable

from orangecontrib.mil.data.building.labels import MixedLabelsError, mixed_cause, named_class
from orangecontrib.mil.data.building.sheets import Keyed
from orangecontrib.mil.data.cleaning.numerals import read_numbers
from orangecontrib.mil.data.findings import Finding
from orangecontrib.mil.data.target import Target
from orangecontrib.mil.data.texts import Texts, is_plain_number
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules.text import number_text

SAME = 1e-9  # numbers this close, for their size, differ only by how they were computed or saved


def settle_numbers(
    var: Variable, texts: Texts, bags: Keyed, policy: str
) -> tuple[ContinuousVariable, np.ndarray, list[Finding]]:
    """`texts` are the cells of `var`, and `bags` gives the bag of each of them."""
    values = read_numbers(var.name, texts.only(bags.ids.codes >= 0))
    known = np.isfinite(values)
    by_bag, everyone = (
        pd.Series(values[known]).groupby(bags.ids.codes[known]),
        range(len(bags.ids.values)),
    )
    low, high = (each.reindex(everyone).to_numpy(float) for each in (by_bag.min(), by_bag.max()))
    class_var, notes, y = ContinuousVariable(var.name), [], high.copy()
    if len(differ := np.flatnonzero(~np.isclose(low, high, SAME, 0, equal_nan=True))):
        mixed = tuple(bags.ids.values[i] for i in differ)
        cause, merged = mixed_cause(var.name, mixed, bags.keys)
        cause += f' In "{mixed[0]}" it runs from {low[differ[0]]:g} to {high[differ[0]]:g}.'
        if policy == "error":
            raise MixedLabelsError(
                f"{cause} Correct the labels, check the bag id, or set mixed labels to "
                f'"majority" for the median, or "any" for the highest.{merged}'
            )
        if policy == "majority":
            y = by_bag.median().reindex(everyone).to_numpy(float, copy=True)
        outcome = f"Each takes its {'median' if policy == 'majority' else 'highest'}."
        notes.append(Finding("mixed-labels", f"{cause} {outcome}{merged}", mixed))
    return class_var, y, notes


def cut_numbers(
    name: str, y: np.ndarray, at_least: float, target_class: str | None
) -> tuple[DiscreteVariable, np.ndarray]:
    class_var = DiscreteVariable(name, cut_classes(at_least))
    target = class_var.values[1] if target_class is None else named_class(class_var, target_class)
    class_var.attributes = Target(target).marks()
    return class_var, np.where(np.isnan(y), np.nan, y >= at_least)


def round_middle(y: np.ndarray) -> float:
    """A short number near the median, with labels on both sides of it if they differ at all."""
    low, high = np.quantile(y, [0.35, 0.65], method="nearest")
    if low == high:
        return float(y[y > low].min(initial=np.inf) if y.min() == low < y.max() else low)
    places = -int(np.floor(np.log10(high / 2 - low / 2))) - 2
    rounded = (round(float(low / 2 + high / 2), places + finer) for finer in range(4))
    return next((each for each in rounded if low < each <= high), float(high))


def cut_classes(at_least: float) -> tuple[str, str]:
    return f"below {number_text(at_least)}", f"at least {number_text(at_least)}"


def cut_of(classes: Sequence[str]) -> float | None:
    """Where a label was cut, if these are the classes that it gave."""
    text = classes[-1].rpartition(" ")[2]
    return (
        float(text)
        if is_plain_number(text) and cut_classes(float(text)) == tuple(classes)
        else None
    )


def check_request(numeric: object, at_least: object, target_class: str | None) -> None:
    if not isinstance(numeric, bool | np.bool_):
        raise MILError(f"numeric must be True or False, not {numeric!r}. Name the column in label.")
    is_number = isinstance(at_least, Real) and not isinstance(at_least, bool) and isfinite(at_least)
    if at_least is not None and not is_number:
        raise MILError(f"at_least must be the number at which the label is cut, not {at_least!r}.")
    if numeric and at_least is not None:
        raise MILError("Give numeric=True to keep the label a number, or at_least to cut it.")
    if numeric and target_class is not None:
        raise MILError("A numeric label has no positive class. To make classes, give at_least.")
