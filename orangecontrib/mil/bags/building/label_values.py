"""Each bag's label from those of its rows: a class, a number, or a number that is cut in two."""

import re
from collections.abc import Iterator, Sequence
from math import isfinite
from numbers import Real

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, DiscreteVariable, Variable

from orangecontrib.mil.bags.building.ids import AS_TEXT, are_numbers
from orangecontrib.mil.bags.building.sheets import Keyed
from orangecontrib.mil.bags.labels.classes import cut_classes
from orangecontrib.mil.bags.target import Target, conventional_target, guess_target, marked_target
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.findings import Finding, similar_values
from orangecontrib.mil.files.numerals import read_numbers
from orangecontrib.mil.texts import (
    Texts,
    category_order,
    folded,
    is_plain_number,
    lookalikes,
    natural_order,
    run_starts,
)
from orangecontrib.mil.wording import counted, listed

POLICIES = ("error", "majority", "any")
MOST_CLASSES = 100

NO_LABEL = re.compile(
    r"(?i)null|unknown|unk|missing|n\.?d\.?|n\.?e\.?|tbd|pending|undetermined|unlabell?ed|[-–—.?]+|"
    r"not[ _](determined|done|available|evaluable|known|assessed|tested)"
)

_CUT_IT = (
    "take it as a number or cut it in two: in MIL Data, or with numeric=True or at_least in "
    "make_bags"
)


class NotClassesError(MILError):
    """The label has too many values, or fractions."""


class MixedLabelsError(MILError):
    """The rows of a bag disagree, and no policy settles that."""


def settle_labels(
    var: Variable, texts: Texts, bags: Keyed, target_class: str | None, policy: str
) -> tuple[DiscreteVariable, np.ndarray, list[Finding]]:
    """`texts` are the cells of `var`, and `bags` gives the bag of each of them."""
    texts, notes = _classes(var, texts, bags.ids.codes >= 0)
    texts, found = _without_gaps(var, texts, target_class)
    notes += found
    class_var = DiscreteVariable(var.name, texts.values)
    positive = (
        marked_target(var) if target_class is None else Target(named_class(class_var, target_class))
    )
    if positive is None or positive.value not in texts.values:
        positive = conventional_target(texts.values)

    votes = _votes(texts, bags.ids)
    undecided = (votes == votes.max(axis=1, keepdims=True)).sum(axis=1) > 1
    y = np.where(undecided | ~votes.any(axis=1), np.nan, votes.argmax(axis=1) - 1)
    if positive is None and len(texts.values) == 2:
        sizes = votes.sum(axis=0)[1:] if policy == "any" else [(y == 0).sum(), (y == 1).sum()]
        positive = guess_target(texts.values, sizes)
    if positive and positive.guess:
        notes.append(Finding("guessed-target", positive.guess))
    target = positive and positive.value

    mixed = tuple(bags.ids.values[i] for i in np.flatnonzero((votes > 0).sum(axis=1) > 1))
    if mixed:
        notes.append(_mixed_note(var.name, mixed, bags.keys, policy, target))
        if policy == "any" and target is not None:
            code = texts.values.index(target)
            y[votes[:, code + 1] > 0] = code
    notes += _number_notes(var, texts.values, int(np.isfinite(y).sum()))
    class_var.attributes = positive.marks() if positive else {}
    return class_var, y, notes


def _without_gaps(var: Variable, texts: Texts, named: str | None) -> tuple[Texts, list[Finding]]:
    """Beside two classes or more, a value such as "unknown" is no label. "-" is one beside "+"."""
    has_signs = any("+" in value for value in texts.values)
    gaps = [
        value
        for value in texts.values
        if NO_LABEL.fullmatch(value) and value != named and not (has_signs and value[0] in "-–—")
    ]
    if not gaps or len(texts.values) - len(gaps) < 2:
        return texts, []
    message = f'In "{var.name}", {listed(gaps)} is read as no label. If it is a class, rename it.'
    return texts.renamed(None if v in gaps else v for v in texts.values), [
        Finding("no-label", message)
    ]


def _votes(labels: Texts, bags: Texts) -> np.ndarray:
    """Bags × (1 + classes): the rows of each class, after an empty column for "no label"."""
    starts = run_starts(labels.codes, bags.codes)
    lengths = np.diff(starts, append=len(bags.codes))
    counts = (bags.codes[starts] >= 0) & (labels.codes[starts] >= 0)
    votes = np.zeros((len(bags.values), len(labels.values) + 1), np.int64)
    places = bags.codes[starts].astype(np.int64) * votes.shape[1] + labels.codes[starts] + 1
    np.add.at(votes.reshape(-1), places[counts], lengths[counts])
    return votes


def _classes(var: Variable, texts: Texts, kept: np.ndarray) -> tuple[Texts, list[Finding]]:
    """Those of the rows `kept`, and any that the column declares but no row has."""
    counts = dict(zip(texts.values, texts.only(kept).counts(), strict=True))
    declared = dict(zip(texts.values, texts.counts() == 0, strict=True))
    values = [value for value in texts.values if counts[value] or declared[value]]
    fractions = var.is_continuous and len(values) > 2 and any("." in value for value in values)
    if fractions or len(values) > MOST_CLASSES:
        raise NotClassesError(
            f'"{var.name}" cannot be the label: its values ({listed(values, 3)}) are not a few '
            f"classes. Choose another column, or {_CUT_IT}."
        )
    values = natural_order(values) if var.is_string else category_order(values)
    commonest = {folded(value): value for value in sorted(values, key=counts.__getitem__)}
    names = {value: commonest[folded(value)] for value in values}
    merged = {value: name for value, name in names.items() if value != name}
    if merged and _case_may_matter(list(merged), len(commonest)):
        names, merged = {value: value for value in values}, {}
    notes = [
        Finding("repaired", f'In "{var.name}", "{value}" is read as "{name}".')
        for value, name in merged.items()
    ]
    order = [value for value in values if value not in merged]
    if alike := lookalikes(order):
        notes.append(similar_values(var.name, alike))
    return texts.renamed(map(names.get, texts.values), order), notes


def _case_may_matter(alike: Sequence[str], n_merged: int) -> bool:
    """It does in the genotypes "AA", "Aa" and "aa", and not in "Yes", "yes" and "no"."""
    are_words = all(re.search(r"[^\W\d_]{3}", value) for value in alike)
    return n_merged < 2 or (n_merged > 2 and not are_words)


def named_class(class_var: DiscreteVariable, target_class: str) -> str:
    alike = [value for value in class_var.values if folded(value) == folded(target_class)]
    if target_class in alike or len(alike) == 1:
        return target_class if target_class in alike else alike[0]
    raise MILError(
        f'The positive class "{target_class}" is not a value of "{class_var.name}". Choose from '
        f"{listed(class_var.values, 8)}."
    )


def mixed_cause(name: str, mixed: tuple[str, ...], keys: Sequence[Variable]) -> tuple[str, str]:
    """What was found, and a remark for the end of the message if merged ids may be behind it."""
    cause = f'"{name}" differs between the rows of {counted(len(mixed), "bag")}: {listed(mixed)}.'
    return cause, are_numbers(keys) * (
        " The ids were read as numbers, which makes one bag of 17.1 and 17.10, or of 7 and "
        f"007. If that is the cause: {AS_TEXT[0].lower()}{AS_TEXT[1:]}"
    )


def _mixed_note(
    name: str, mixed: tuple[str, ...], keys: Sequence[Variable], policy: str, target: str | None
) -> Finding:
    cause, merged = mixed_cause(name, mixed, keys)
    if policy == "error":
        raise MixedLabelsError(
            f"{cause} Correct the labels, check the bag id, or set mixed labels to "
            f'"majority" or "any".{merged}'
        )
    if policy == "majority":
        outcome = "Each takes its commonest label, or none if there is a tie."
    elif target is None:
        raise MILError(f'{cause} To settle this by "any", name the positive class.')
    else:
        outcome = f'Each that has a row of "{target}" takes that label.'
    return Finding("mixed-labels", f"{cause} {outcome}{merged}", mixed)


def _number_notes(var: Variable, classes: Sequence[str], n_bags: int) -> Iterator[Finding]:
    """Numbered classes are few, follow each other and have several bags: two of these will do."""
    is_declared = var.is_discrete and all(map(is_plain_number, var.values))
    if len(classes) < 3 or is_declared or not all(map(is_plain_number, classes)):
        return
    has_gaps = np.ptp(list(map(float, classes))) != len(classes) - 1
    if (len(classes) > 5) + bool(has_gaps) + (n_bags < 5 * len(classes)) >= 2:
        yield Finding(
            "numeric-label",
            f'"{var.name}" looks like a number, such as a time or a dose, but each of its '
            f"{len(classes)} values is taken as a class of its own. Choose another label, or "
            f"{_CUT_IT}.",
        )


# --- Each bag's label from the numbers of its rows: kept as a number, or cut into two classes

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
