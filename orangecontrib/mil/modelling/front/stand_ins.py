"""Conditions on other features that pass much the same instances as given ones, like the
surrogate splits of a decision tree."""

from collections.abc import Collection, Iterator

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.rules.columns import BagColumns, Categories
from orangecontrib.mil.rules.conditions import (
    MAX_VALUES,
    Comparison,
    Condition,
    Contains,
    Equality,
    Membership,
)
from orangecontrib.mil.search.index.decimals import shortest_between
from orangecontrib.mil.search.problem import Problem

LOOK_ALIKES, LEAST_CORRELATION = 4, 0.4  # features that go with the conditions' own
RIVALS = 2  # features that go with the bags' labels
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 1000, 200, 200_000  # that features are compared on
MOST_SPARSE_COLUMNS = 200
LEEWAY = 0.05  # a round threshold may pass this share more or fewer of the rarer side


def stand_ins(
    problem: Problem,
    instances: BagColumns,
    conditions: list[Condition],  # on one feature
    *,
    rows: np.ndarray,  # (instances,) of `problem.X`
    places: np.ndarray,  # of the instances on which the conditions decide
    in_favour: np.ndarray,  # (instances,) flags: whether a match would do its bag good
    taken: Collection[str],  # the features that may not stand in
) -> Iterator[list[Condition]]:
    """For each promising feature that steering allows, a condition in the place of each."""
    truths = [condition.holds(instances)[places] for condition in conditions]
    allowed = problem.steering.features or problem.names.values()
    names = set(allowed) - set(taken)
    columns = np.array([place for place, name in problem.names.items() if name in names], int)
    if not len(columns) or all(truth.all() or not truth.any() for truth in truths):
        return
    first, leading = max(zip(conditions, truths, strict=True), key=lambda pair: pair[1].var())
    some = _from_both_sides(leading, len(columns))
    targets = np.stack([leading[some], in_favour[places[some]]]).astype(float)
    columns, (alike, telling) = _correlations(problem, rows[places[some]], columns, targets)
    best = np.argsort(-np.abs(alike), kind="stable")[:LOOK_ALIKES]
    # For each place in `columns`, whether its high values go with the leading condition.
    rising = {i: alike[i] > 0 for i in best if abs(alike[i]) >= LEAST_CORRELATION}
    for i in np.argsort(-np.abs(telling), kind="stable")[:RIVALS] if len(truths) == 1 else ():
        rising.setdefault(i, telling[i] > 0)
    for i, is_rising in rising.items():
        name = problem.names[columns[i]]
        column = instances.columns[name]
        ways = [is_rising == (_is_upper_bound(c) == _is_upper_bound(first)) for c in conditions]
        swap = [
            _by_category(problem, name, Categories(column.codes[places], column.values), truth)
            if isinstance(column, Categories)
            else _by_order(problem, columns[i], column[places], truth.mean(), is_high)
            for truth, is_high in zip(truths, ways, strict=True)
        ]
        if len(found := list(dict.fromkeys(filter(None, swap)))) == len(conditions):
            yield found


def _is_upper_bound(condition: Condition) -> bool:
    return isinstance(condition, Comparison) and not condition.is_lower_bound


def _from_both_sides(flags: np.ndarray, n_columns: int) -> np.ndarray:
    """The places of a sample in which neither side is lost, however rare."""
    half = int(np.clip(MOST_CELLS // n_columns, FEWEST_ROWS, MOST_ROWS)) // 2
    sides = np.flatnonzero(flags), np.flatnonzero(~flags)
    return np.concatenate([side[:: 1 + len(side) // half] for side in sides])


def _correlations(
    problem: Problem, rows: np.ndarray, columns: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The columns that were looked at, and targets by those. A category counts as the first
    target's mean in it, and a missing value as the column's mean."""
    targets = targets - targets.mean(axis=1, keepdims=True)
    if sp.issparse(problem.X):
        block = problem.X[rows][:, columns]
        kept = np.argsort(-np.abs(targets @ (block != 0)).max(axis=0))[:MOST_SPARSE_COLUMNS]
        columns, values = columns[kept], block[:, kept].toarray().astype(float)
    else:
        values = problem.X[rows].take(columns, axis=1).astype(float, copy=False)
    for i in np.flatnonzero(np.isin(columns, list(problem.categories))):
        codes = np.nan_to_num(values[:, i] + 1).astype(int)
        values[:, i] = np.bincount(codes, targets[0])[codes] / np.bincount(codes)[codes]
    missing = np.nonzero(np.isnan(values))
    values[missing] = 0
    largest = np.maximum(values.max(axis=0), -values.min(axis=0))
    values /= np.maximum(largest, 1e-300)  # so that no square overflows
    n_known = len(values) - np.bincount(missing[1], minlength=len(columns))
    values -= values.sum(axis=0) / np.maximum(n_known, 1)
    values[missing] = 0
    norms = np.outer(np.linalg.norm(targets, axis=1), np.einsum("ij,ij->j", values, values) ** 0.5)
    return columns, targets @ values / np.maximum(norms, 1e-12)


def _by_order(
    problem: Problem, place: int, values: np.ndarray, share: float, is_high: bool
) -> Condition | None:
    """That passes about this share of the values, from the high end or the low one."""
    name, is_word = problem.names[place], place in problem.words
    if not problem.steering.sides(name, is_ordered=not is_word)[not is_high]:
        return None
    if is_word:
        return Contains(name, negated=not is_high)
    if not len(known := np.sort(values[~np.isnan(values)])) or known[0] == known[-1]:
        return None
    below, leeway = (1 - share if is_high else share) * len(known), LEEWAY * min(share, 1 - share)
    ends = np.round([below - 1 - leeway * len(known), below + leeway * len(known)]).astype(int)
    low, high = known[np.clip(ends, 0, len(known) - 1)]
    if low == high:  # within a run of equal values: take the nearer end of it
        start, stop = np.searchsorted(known, low), np.searchsorted(known, low, "right")
        edge = start if stop == len(known) or 0 < start >= 2 * below - stop else stop
        low, high = known[edge - 1], known[edge]
    threshold = shortest_between(float(low), float(high))
    return Comparison(name, ">=" if is_high else "<", threshold)


def _by_category(
    problem: Problem, name: str, column: Categories, truth: np.ndarray
) -> Condition | None:
    """That passes the categories in which most instances are true."""
    known = ~np.isnan(column.codes)
    votes = np.bincount(column.codes[known].astype(int), np.where(truth[known], 1, -1))
    inside, outside = ([column.values[i] for i in np.flatnonzero(v > 0)] for v in (votes, -votes))
    negated = problem.steering.negations and len(outside) < len(inside)
    named = outside if negated else inside
    if not inside or not outside or len(named) > MAX_VALUES:
        return None
    if len(named) == 1:
        return Equality(name, named[0], negated)
    return Membership(name, tuple(named), negated)
