"""A rule taken apart: each condition in its place, what it contributes, and where it cuts."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.views.scales import in_natural_order
from orangecontrib.mil.rules.conditions import (
    BagColumns,
    Categories,
    Comparison,
    Condition,
    Constant,
    Contains,
    Junction,
    Membership,
    Missing,
    Node,
    Within,
    named_categories,
    numbers,
)
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import Time

BINS = 36
MOST_CATEGORIES = 8
LONGEST_LIST = 30  # characters of the values after IN, where room is short
SAMPLE_FOR_RANGE = 20_000


@dataclass(frozen=True, eq=False)
class Distribution:
    """A feature's known values. `counts[bag is positive, condition holds, bin]` are instances.

    `labels` are the categories or, for numbers, the two ends of the range. For numbers,
    `threshold` is the cut's place in the range, from 0 to 1.
    """

    counts: np.ndarray
    labels: tuple[str, ...]
    threshold: float | None = None


@dataclass(frozen=True)
class Line:
    """A condition, the AND or OR before it, and its text with the brackets that touch it."""

    node: Node
    joint: str
    text: str


@dataclass(frozen=True, eq=False)
class Effect:
    """`without` counts the bags under the rule that lacks this condition."""

    without: Counts
    growth: float  # of the number of matches, without it
    distribution: Distribution


def lines_of(rule: Rule) -> list[Line]:
    """A line for each of `rule.conditions`."""
    if isinstance(node := rule.antecedent, Within):
        lines = [*_lines(node.terms[0], "WITHIN"), *_lines(node.terms[1], ":")]
    else:
        lines = [*_lines(node)]
    if rule.outside:
        outside = _lines(rule.outside.node, "" if rule.is_all_outside else rule.outside.joint)
        lines += [replace(line, text=f"{line.text} (of the bag)") for line in outside]
    return [line for line in lines if not isinstance(line.node, Constant)]


def in_brief(node: Node) -> str:
    """The text of a condition, with a long list cut short."""
    if not isinstance(node, Membership):
        return str(node)
    lengths = np.cumsum([len(value) + len('"", ') for value in node.values])
    kept = max(1, int((lengths <= LONGEST_LIST).sum()))
    if kept + 1 >= len(node.values):
        return str(node)
    start = str(replace(node, values=node.values[:kept])).removesuffix(")")
    return f"{start} and {len(node.values) - kept:,} more)"


def effects_of(rule: Rule, bags: BagSet) -> list[Effect]:
    n_matches, effects = max(bags.verdicts(rule).evidence.sum(), 1), []
    for i, condition in enumerate(rule.conditions):
        without = bags.verdicts(rule.without(i))
        growth = max(without.evidence.sum(), 1) / n_matches
        effects.append(Effect(without.counts, growth, _distribution(rule, condition, bags)))
    return effects


def _lines(node: Node, joint: str = "", before: str = "", after: str = "") -> Iterator[Line]:
    if not isinstance(node, Junction):
        yield Line(node, joint, f"{before}{node}{after}")
        return
    for i, term in enumerate(node.terms):
        opening, closing = ("(", ")") if isinstance(term, Junction) else ("", "")
        yield from _lines(
            term,
            joint if i == 0 else node.keyword,
            (before if i == 0 else "") + opening,
            closing + (after if i == len(node.terms) - 1 else ""),
        )


def _distribution(rule: Rule, condition: Condition, bags: BagSet) -> Distribution:
    columns = bags.columns(rule)
    holds = condition.holds(columns)
    bins, labels, threshold = _binned(condition, columns)
    n_bins = len(labels) if threshold is None else BINS
    # Unlabelled bags count as negative if all are so, and else go to rows that are dropped.
    rows = np.where(bags.labelled | ~bags.labelled.any(), 2 * bags.positive, 4).astype(np.int16)
    cells = (np.repeat(rows, bags.sizes) + holds) * np.int16(n_bins + 1)
    cells += np.fmin(bins, n_bins).astype(np.int16)  # one more bin, for missing values
    counts = np.bincount(cells, minlength=6 * (n_bins + 1)).reshape(6, -1)[:4, :-1]
    return Distribution(counts.reshape(2, 2, n_bins), labels, threshold)


def _binned(
    condition: Condition, columns: BagColumns
) -> tuple[np.ndarray, tuple[str, ...], float | None]:
    """Each instance's bin, yet to be rounded down, or NaN; the labels; the threshold's place."""
    if isinstance(condition, Contains):
        return np.abs(np.sign(numbers(columns, condition.feature))), ("absent", "present"), None
    if isinstance(condition, Missing):
        return 1.0 * Missing(condition.feature).holds(columns), ("known", "missing"), None
    column = columns.columns[condition.feature]
    if isinstance(column, Categories):
        return *_category_bins(column, set(named_categories(condition))), None
    assert not isinstance(condition, Membership)  # it has just held on this column
    named = condition.threshold if isinstance(condition, Comparison) else condition.value
    cut = float(named)
    low, high = _range_around(cut, column)
    bins = column - low
    bins /= high - low
    bins *= BINS
    np.clip(bins, 0, BINS - 1, out=bins)
    label = _short_time if isinstance(named, Time) else _short
    return bins, (label(low, high - low), label(high, high - low)), (cut - low) / (high - low)


def _short_time(seconds: float, span: float) -> str:
    """To the day, the minute or the second."""
    step = next((step for step in (86400, 60) if span > 10 * step), 1)
    return str(Time(seconds // step * step))


def _short(number: float, span: float) -> str:
    """To about a hundredth of the span."""
    return f"{round(number, 1 - math.floor(math.log10(span))) + 0.0:g}"


def _range_around(cut: float, column: np.ndarray) -> tuple[float, float]:
    """Holds the cut and all but the outliers, which end up in the outermost bins."""
    sample = column[:: 1 + len(column) // SAMPLE_FOR_RANGE]
    known = sample[~np.isnan(sample)]
    low, high = np.quantile(known, [0.002, 0.998], method="nearest") if len(known) else (cut, cut)
    if low < cut < high:
        return float(low), float(high)
    room = (max(high, cut) - min(low, cut)) / 12 or max(abs(cut), 1)
    return float(min(low, cut - room)), float(max(high, cut + room))


def _category_bins(column: Categories, named: set[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Of many categories, those that the condition singles out and the commonest keep a bin."""
    values = column.values
    if 2 * len(named) > len(values):
        named = set(values) - named
    codes = np.nan_to_num(column.codes, nan=len(values)).astype(np.intp)
    sizes = np.bincount(codes, minlength=len(values))
    ranked = sorted(range(len(values)), key=lambda code: (values[code] not in named, -sizes[code]))
    has_others = len(values) > MOST_CATEGORIES
    kept = {values[code] for code in ranked[: MOST_CATEGORIES - has_others]}
    labels = [value for value in in_natural_order(values) if value in kept]
    bins = [labels.index(value) if value in kept else len(kept) for value in values]
    return np.append(bins, np.nan)[codes], (*labels, *["others"] * has_others)
