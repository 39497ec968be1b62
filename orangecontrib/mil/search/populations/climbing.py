"""The gate that best catches the instances of high weight, a condition at a time.

A gate's *merit* is the square of its instances' total weight, over their number. If the weights
flag a cluster, that is precision times recall. If they are their bags' residuals, it is the gate's
change in share times its change in log share, in units of χ².
"""

from typing import Any, NamedTuple, TypeAlias

import numpy as np

from orangecontrib.mil.rules.conditions import And, Node
from orangecontrib.mil.search.compiled import int64, kernel
from orangecontrib.mil.search.index.cuts import MISSING
from orangecontrib.mil.search.populations.cells import N_CUTS, CodedCells

KEPT_MERIT = 0.96  # of the merit, for each condition: a longer gate must be clearly better
CONDITION_COST = 8.0
MOST_STEPS = 14


class Bound(NamedTuple):
    """The code of a feature is at least `level` or, if not `is_high`, below it."""

    feature: int
    is_high: bool
    level: int


Bounds: TypeAlias = tuple[Bound, ...]  # sorted, with at most one bound on each side of a feature


def inside(cells: CodedCells, box: Bounds, rows: np.ndarray | None = None) -> np.ndarray:
    """(instances,) flags, or (rows,)."""
    flags = np.ones(len(cells.codes if rows is None else rows), bool)
    for feature, is_high, level in box:
        codes = cells.by_feature[feature] if rows is None else cells.by_feature[feature][rows]
        flags &= codes - np.uint8(level) < MISSING - level if is_high else codes < level
    return flags


def node_of(cells: CodedCells, box: Bounds) -> Node:
    """Lower bounds come first, as a population is known by what it has."""
    high = {bound.feature for bound in box if bound.is_high}
    ordered = sorted(box, key=lambda b: (b.feature not in high, b.feature, not b.is_high))
    return And.of(cells.features[f].condition(level, is_high) for f, is_high, level in ordered)


def climbed(
    codes: np.ndarray,  # (instances, features)
    weights: np.ndarray,  # (instances,)
    start: Bounds,
    sides: np.ndarray,  # as in `CodedCells`
    max_conditions: int,
) -> Bounds:
    """A step adds a condition, drops one, or puts the best there is in the place of one."""
    box, weights = start, weights.astype(np.float32)
    for _ in range(MOST_STEPS):
        n = len(box)
        bounds = [(f, *((level, MISSING) if high else (0, level))) for f, high, level in box]
        sums = np.zeros((n + 1, codes.shape[1], N_CUTS + 2, 2), np.float32)
        _add_up(codes, weights, np.array(bounds, np.int64).reshape(n, 3), sums)
        sums[:n] += sums[n]  # each is now of the gate without that condition; the last is whole
        totals, below = sums[:, 0].sum(axis=1), np.cumsum(sums[:, :, :-1], axis=2, dtype=float)
        passing = np.stack([below, below[:, :, -1:] - below], axis=2)  # by side and level
        lengths = np.append(np.full(n, n), n + 1)[:, None, None, None]
        offers = np.where(sides[:, :, None], _net(passing, lengths), -np.inf)
        offers[n:] += 0 if n < max_conditions else -np.inf
        shorter = _net(totals[:n], n - 1) if n > 1 else np.empty(0)
        now = float(_net(totals[n], n)) if n else -np.inf
        if max(offers.max(), shorter.max(initial=-np.inf)) <= now + 1e-3 * abs(now) * (n > 0):
            break
        if shorter.max(initial=-np.inf) >= offers.max():
            box = _without(box, int(shorter.argmax()))
            continue
        place, feature, is_high, _ = map(int, np.unravel_index(offers.argmax(), offers.shape))
        level = _middle_of_plateau(offers[place, feature, is_high]) + 1
        rest = (b for b in _without(box, place) if b[:2] != (feature, is_high))
        box = tuple(sorted([*rest, Bound(feature, bool(is_high), level)]))
    return box


def _net(sums: np.ndarray, n_conditions: Any) -> np.ndarray:
    """`sums` ends in an axis of the total weight and the number of instances."""
    merit = np.maximum(sums[..., 0], 0) ** 2 / np.maximum(sums[..., 1], 1)
    return merit * KEPT_MERIT**n_conditions - CONDITION_COST * n_conditions


def _without(box: Bounds, place: int) -> Bounds:
    return box[:place] + box[place + 1 :]


def _middle_of_plateau(merits: np.ndarray) -> int:
    """In an empty valley all cuts do alike, and the middle one serves new data best."""
    best = np.flatnonzero(merits >= merits.max() - 1e-4 * abs(merits.max()))
    return int(best[len(best) // 2])


@kernel
def _add_up(
    codes: np.ndarray,  # (instances, features)
    weights: np.ndarray,  # (instances,)
    bounds: np.ndarray,  # (conditions, 3) a feature, and the range of its codes that pass
    sums: np.ndarray,  # (conditions + 1, features, codes, 2) out: the weight and the number
) -> None:
    """Of the instances that fail just that condition and, last, of those that fail none."""
    n, last_code = len(bounds), np.uint8(sums.shape[2] - 1)
    for i in range(len(codes)):
        row, n_failed, failed = codes[i], 0, 0
        for j in range(n):
            code = row[bounds[j, 0]]
            fails = int64((code < bounds[j, 1]) | (code >= bounds[j, 2]))
            n_failed, failed = n_failed + fails, failed + fails * j
        if n_failed < 2:
            own, weight = sums[failed if n_failed else n], weights[i]
            for feature in range(len(row)):
                code = row[feature] if row[feature] < last_code else last_code
                own[feature, code, 0] += weight
                own[feature, code, 1] += np.float32(1)
