"""One axis-parallel rectangle, by iterated discrimination: grow it, choose features, widen it."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.reductions import CELLS_IN_CACHE
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.methods.points import Points, blocks
from orangecontrib.mil.methods.readable import MOST_CONDITIONS, RawInstances, ReadableLearner, Split
from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.rules.text import short_decimal

MARGIN = 1.0  # in standard deviations: so far outside, a feature excludes an instance strongly
TAU, EPSILON = 0.999, 0.01
MOST_ROUNDS, MOST_BACKFITS = 6, 5
FEW_ERRORS = 0.05  # of the training bags: with more, a second seed is tried
SAMPLED_NEGATIVES = 1_000
MOST_CELLS = 10**10  # positive bags, times their instances, times columns


def outside(x: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """How far each value lies beyond its bounds, or 0."""
    return np.maximum(np.maximum(low - x, x - high), 0)


def central_seed(bags: Points, negatives: np.ndarray, progress: Progress = SILENT) -> int:
    """The paper's: the instance nearest to the bounds that every bag reaches."""
    reached = np.sort([bags.max(bags.x).min(axis=0), bags.min(bags.x).max(axis=0)], axis=0)
    return int(np.argmin(outside(bags.x, *reached).sum(axis=1)))


def distinct_seed(bags: Points, negatives: np.ndarray, progress: Progress = SILENT) -> int:
    """Each bag has an instance farthest from the negative ones: the median of those."""
    sample = negatives[:: 1 + len(negatives) // SAMPLED_NEGATIVES]
    apart = np.concatenate(
        [squares.min(axis=1) for _, squares in blocks(bags.alone, sample, progress)]
    )
    rows = bags.argmax(apart)
    return int(rows[np.argsort(apart[rows], kind="stable")[len(rows) // 2]])


def grow(bags: Points, row: int, progress: Progress) -> np.ndarray:
    """One row of each bag, `row` first, such that the box around them has a small sum of sides."""
    x = bags.x
    owners, chosen = bags.spread(np.arange(len(bags))), np.empty(len(bags), int)
    low, high, left = x[row], x[row], np.arange(len(x))
    while True:
        progress()
        chosen[owners[row]], left = row, left[owners[left] != owners[row]]
        low, high = np.minimum(low, x[row]), np.maximum(high, x[row])
        if not len(left):
            return backfit(bags, chosen, progress)
        parts = np.array_split(left, 1 + len(left) * x.shape[1] // CELLS_IN_CACHE)
        costs = [outside(x[some], low, high).sum(axis=1) for some in parts]
        row = int(left[np.argmin(np.concatenate(costs))])


def backfit(bags: Points, chosen: np.ndarray, progress: Progress) -> np.ndarray:
    """Each bag chooses again, given the others' choices, until none changes."""
    for _ in range(MOST_BACKFITS if len(bags) > 1 else 0):
        before = chosen.copy()
        for bag in np.flatnonzero(bags.sizes > 1):
            progress()
            others = bags.x[np.delete(chosen, bag)]
            own = bags.x[bags.offsets[bag] : bags.offsets[bag + 1]]
            costs = outside(own, others.min(axis=0), others.max(axis=0)).sum(axis=1)
            if costs.min() < costs[chosen[bag] - bags.offsets[bag]]:
                chosen[bag] = bags.offsets[bag] + np.argmin(costs)
        if (chosen == before).all():
            break
    return chosen


def discriminating(
    inside: np.ndarray, negatives: np.ndarray, progress: Progress = SILENT
) -> np.ndarray:
    """Greedily, the columns that strongly exclude the most negative instances that are left: by
    the margin, or farther than any other column does."""
    beyond = outside(negatives, inside.min(axis=0), inside.max(axis=0))
    progress()
    strong = (beyond > MARGIN) | ((beyond > 0) & (beyond == beyond.max(axis=1, keepdims=True)))
    columns: list[int] = []
    while strong.any() and len(columns) < MOST_CONDITIONS // 2:
        progress()
        columns.append(int(strong.sum(axis=0).argmax()))
        strong = strong[~strong[:, columns[-1]]]
    return np.array(columns, int)


def widened(values: np.ndarray) -> tuple[float, float]:
    """Bounds that leave out `EPSILON` of a Gaussian density estimate of the values. Its kernel, if
    set midway between the tight bounds, would have `TAU` within them."""
    low, high = values.min(), values.max()
    width = max((high - low) / 2 / ndtri((1 + TAU) / 2), 1e-6)

    def quantile(share: float) -> float:
        ends = low - 9 * width, high + 9 * width
        return brentq(
            lambda cut: ndtr((cut - values) / width).mean() - share, *ends, xtol=width / 1e3
        )

    return min(low - 1e-6, quantile(EPSILON / 2)), max(high + 1e-6, quantile(1 - EPSILON / 2))


def iterated(
    bags: Points, negatives: np.ndarray, seed: Callable[..., int], progress: Progress
) -> dict[int, tuple[float, float]]:
    """The bounds of the columns that are left once growing and discriminating agree."""
    columns = np.arange(negatives.shape[1])
    for done in range(MOST_ROUNDS):
        progress()
        narrowed, others = Points(bags.x[:, columns], bags.offsets), negatives[:, columns]
        rows = grow(narrowed, seed(narrowed, others, progress.at(0)), progress.at(1 - 0.6**done))
        kept = columns[discriminating(narrowed.x[rows], others, progress.at(0))]
        columns, settled = kept, len(kept) in (0, len(columns))
        if settled:
            break
    return {int(column): widened(bags.x[rows, column]) for column in columns}


class APRLearner(ReadableLearner):
    """The iterated discrimination of Dietterich, Lathrop and Lozano-Pérez. The box holds an
    instance of every positive training bag, so one mislabelled bag can spoil it.

    Departures: the margin is a standard deviation, not an ångström, and features on scales far
    from the others' are rescaled. Backfitting follows the growth, and not each of its steps. If
    the paper's seed gives a poor box, one far from the negative instances is tried too. The box
    has at most 25 features, and no bound that excludes no training instance.
    """

    stored_kind = "apr learner"
    title = "APR"
    advice = "The classic box: for clean labels, when every positive bag has an instance in it."
    method = (
        "Bags were classified by whether an instance lies in one axis-parallel rectangle, learned "
        "by iterated discrimination."
    )
    reference = (
        "Dietterich, Lathrop and Lozano-Pérez (1997). Solving the multiple-instance problem with "
        "axis-parallel rectangles. Artificial Intelligence 89."
    )

    def _induce(self, raw: RawInstances, target: Label, progress: Progress) -> dict[str, Any]:
        x, back = standardised(raw.points.x, progress.at(0))
        bags = Points(x, raw.points.offsets).take(np.flatnonzero(target.values))
        if len(bags) * bags.x.size > MOST_CELLS:
            raise MILError(
                f"APR is too slow for {len(bags):,} positive bags with {len(bags.x):,} instances "
                f"in {x.shape[1]:,} columns: their product must be below {MOST_CELLS:,}. "
                "Use fewer, or MOG3P-MI, which also finds boxes."
            )
        progress()
        negatives, boxes = x[raw.points.spread(~target.values)], []
        for done, seed in enumerate((central_seed, distinct_seed)):
            bounds = iterated(bags, negatives, seed, progress.part(done / 2, done / 2 + 0.5))
            box = [s for c in bounds for s in bounding(raw.points.x, c, *back(c, bounds[c]))]
            boxes.append(box)
            if raw.errors(box, target.values) <= FEW_ERRORS * len(target.values):
                break
        return raw.best_box(boxes, target.values)


# --- APR's units: from raw values to comparable ones, and from its bounds back to conditions

ALIKE = 8.0  # the factor within which two deviations are about the same


def standardised(
    x: np.ndarray, progress: Progress
) -> tuple[np.ndarray, Callable[[int, Sequence[float]], np.ndarray]]:
    """In standard deviations from the mean, which a missing value takes; and the way back.
    Columns of about the median deviation are taken to share a unit, and all go by that median."""
    units = np.fmax.reduce(np.abs(x))
    x = x / units
    centres = np.nanmean(x, axis=0)
    progress()
    spreads = np.nanstd(x, axis=0)
    progress()
    usual = np.sort(spreads * units)[len(units) // 2]
    with np.errstate(over="ignore"):
        alike = (spreads * units / ALIKE < usual) & (usual / ALIKE < spreads * units)
        spreads = np.where(alike, usual / units, spreads)

    def back(column: int, values: Sequence[float]) -> np.ndarray:
        with np.errstate(over="ignore"):
            return (np.array(values) * spreads[column] + centres[column]) * units[column]

    return np.nan_to_num((x - centres) / spreads, copy=False), back


def bounding(x: np.ndarray, column: int, low: float, high: float) -> list[Split]:
    """Short thresholds that part the column's values as these bounds do. A bound that keeps out
    no value is left out."""
    values, splits = x[:, column], []
    for outside, is_low in ((values < low, True), (values > high, False)):
        inside = values[~outside & ~np.isnan(values)]
        if outside.any() and len(inside):
            gap = (
                (values[outside].max(), inside.min())
                if is_low
                else (inside.max(), values[outside].min())
            )
            splits.append(Split(column, float(short_decimal(*np.array(gap)[:, None])[0]), is_low))
    return splits
