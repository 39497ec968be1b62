"""The thresholds that a search may use on each numeric feature, and the byte of each value.

Quantiles of the instances miss a threshold that one instance in a thousand passes, so cuts
are also drawn from the tails, and from the bags' minima and maxima.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import ndtri

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.text import LARGEST, short_decimal
from orangecontrib.mil.search.compiled import ONE, kernel
from orangecontrib.mil.search.index.reader import ColumnReader

MAX_CUTS = 63
SAMPLED_BAGS = 256
LEAST_SAMPLED, MOST_SAMPLED = 512, 8192  # instances: within these, as many as fill SAMPLED_CELLS
SAMPLED_CELLS = 1 << 22
FARTHEST_PLACE = 1e6  # in standard deviations
# The quantiles at which cuts are wanted: MAX_CUTS in all, with those of the bags taken twice.
_TAIL = 2.0 ** -np.array([9.0, 7.5, 6.5, 5.7])
_OF_INSTANCES = np.concatenate([_TAIL, np.arange(1, 32) / 32, 1 - _TAIL[::-1]])
_OF_BAGS = np.arange(1, 13) / 13


class Cuts(NamedTuple):
    """Each cut lies in a gap between two values. A feature fills the start of its row, and the
    rest is NaN, which no value passes."""

    counts: np.ndarray  # (features,)
    thresholds: np.ndarray  # (features, MAX_CUTS) ascending
    gap_starts: np.ndarray  # (features, MAX_CUTS) the value below each cut, in standard deviations
    gap_ends: np.ndarray  # (features, MAX_CUTS) and the value above

    def of(self, features: np.ndarray) -> "Cuts":
        return Cuts(*(array[features] for array in self))


def find_cuts(
    columns: ColumnReader, instances: np.ndarray, offsets: np.ndarray, progress: Progress
) -> tuple[Cuts, np.ndarray]:
    """The cuts of the numeric columns, and the spread of each, among `instances`. Those of bag i
    start at `offsets[i]`, and no bag is empty."""
    n_features = len(columns.numeric)
    n_sampled = min(MOST_SAMPLED, max(LEAST_SAMPLED, SAMPLED_CELLS // max(1, n_features)))
    sampled = instances[_sample(len(instances), n_sampled)]
    sample = _ascending(columns.read(sampled, columns.numeric))
    minima, maxima = map(_ascending, _bag_extremes(columns, instances, offsets, progress))
    wanted = np.hstack(
        [
            _quantiles(sample, _OF_INSTANCES),
            _quantiles(minima, _OF_BAGS),
            _quantiles(maxima, _OF_BAGS),
        ]
    )
    wanted.sort(axis=1)
    pool = sample if offsets[-1] <= n_sampled else np.sort(np.hstack([sample, minima, maxima]))
    counts = np.zeros(n_features, np.int64)
    sides, ranks = np.full((2, 2, n_features, MAX_CUTS), np.nan)
    _find_gaps(pool, wanted, counts, sides, ranks)
    used = np.arange(MAX_CUTS) < counts[:, None]
    thresholds = np.full(used.shape, np.nan)
    thresholds[used] = short_decimal(sides[0][used], sides[1][used])
    scales = _scales(sample)
    # Half by value and half by rank: an empty stretch counts, and an outlier swamps nothing.
    with np.errstate(all="ignore"):
        halves = sides / 2 - sides[0, :, :1] / 2  # a whole difference could overflow
        by_value = np.clip(halves / scales[:, None] * 2, 0, FARTHEST_PLACE)
    starts, ends = (by_value + ndtri(ranks)) / 2
    return Cuts(counts=counts, thresholds=thresholds, gap_starts=starts, gap_ends=ends), scales


def _sample(n: int, size: int) -> np.ndarray:
    if n <= size:
        return np.arange(n)
    return np.sort(np.random.default_rng(0).choice(n, size, replace=False))


def _ascending(slab: np.ndarray) -> np.ndarray:
    """(features, values), each row ending in NaN for whatever is missing."""
    values = np.array(slab.T, order="C")
    values.sort(axis=1)
    return values


def _bag_extremes(
    columns: ColumnReader, instances: np.ndarray, offsets: np.ndarray, progress: Progress
) -> tuple[np.ndarray, np.ndarray]:
    """The minima and the maxima, (sampled bags, features)."""
    bags = _sample(len(offsets) - 1, SAMPLED_BAGS)
    sizes = np.diff(offsets)[bags]
    owners = np.repeat(np.arange(len(bags)), sizes)
    shifts = offsets[bags] - np.cumsum(sizes) + sizes
    instances = instances[np.arange(len(owners)) + shifts[owners]]
    minima, maxima = np.full((2, len(bags), len(columns.numeric)), np.nan)
    for some, slab in columns.slabs(instances, columns.numeric):
        progress(some.start / len(instances))
        _widen_extremes(slab, owners[some], minima, maxima)
    return minima, maxima


@kernel
def _widen_extremes(
    slab: np.ndarray,  # (instances, features)
    owners: np.ndarray,  # (instances,) the bag of each
    minima: np.ndarray,  # (bags, features) NaN until a value is met
    maxima: np.ndarray,  # likewise
) -> None:
    """A comparison with NaN is false, so its negation lets a bag's first value in."""
    for i in range(len(owners)):
        low, high = minima[owners[i]], maxima[owners[i]]
        for feature in range(slab.shape[1]):
            value = slab[i, feature]
            known = ~np.isnan(value)
            low[feature] = value if known & ~(value >= low[feature]) else low[feature]
            high[feature] = value if known & ~(value <= high[feature]) else high[feature]


def _quantiles(ascending: np.ndarray, shares: np.ndarray) -> np.ndarray:
    known = np.count_nonzero(~np.isnan(ascending), axis=1)
    return np.take_along_axis(ascending, (known[:, None] * shares).astype(np.int64), axis=1)


def _scales(sample: np.ndarray) -> np.ndarray:
    """Standard deviations, or 1 where there is none. `sample` is from `_ascending`."""
    known = ~np.isnan(sample)
    n = np.maximum(1, known.sum(axis=1, keepdims=True))
    # In units of a power of two near the largest value, no square overflows or vanishes.
    largest = np.maximum(-sample[:, :1], np.take_along_axis(sample, n - 1, axis=1))
    units = np.ldexp(0.5, np.frexp(np.nan_to_num(largest))[1])
    centred = sample / units
    centred -= centred.sum(axis=1, keepdims=True, where=known) / n
    variances = np.square(centred, out=centred).sum(axis=1, where=known) / n[:, 0]
    with np.errstate(over="ignore"):
        scales = np.minimum(np.sqrt(variances) * units[:, 0], LARGEST)
    return np.where(scales > 0, scales, 1.0)


@kernel
def _find_gaps(
    pool: np.ndarray,  # (features, values) from `_ascending`
    wanted: np.ndarray,  # (features, MAX_CUTS) ascending: the values that want a cut below them
    counts: np.ndarray,  # (features,) out: the gaps taken
    sides: np.ndarray,  # (2, features, MAX_CUTS) out: the values below and above each gap
    ranks: np.ndarray,  # (2, features, MAX_CUTS) out: their middle ranks, from 0 to 1
) -> None:
    """Every gap of a feature with few values; otherwise the first free gap at each wanted value."""
    for feature in range(len(pool)):
        values = pool[feature]
        known, n_gaps = 1, 0
        while known < len(values) and not np.isnan(values[known]):
            n_gaps += values[known] != values[known - 1]
            known += 1
        n, next_wanted, start, previous_start = 0, 0, 0, 0
        for end in range(1, known + 1):
            if end < known and values[end] == values[start]:
                continue
            # A run of equal values ends here. The gap below it is taken if the run is wanted,
            # or if the run before was wanted more than once: a heap needs a cut on both sides.
            is_wanted = next_wanted < MAX_CUTS and wanted[feature, next_wanted] <= values[start]
            if start > 0 and (is_wanted or n_gaps <= MAX_CUTS):
                sides[0, feature, n], sides[1, feature, n] = values[start - 1], values[start]
                ranks[0, feature, n] = (previous_start + start) / (2 * known)
                ranks[1, feature, n] = (start + end) / (2 * known)
                n += 1
                next_wanted += 1
                while next_wanted < MAX_CUTS and wanted[feature, next_wanted] < values[start]:
                    next_wanted += 1
            previous_start, start = start, end
        counts[feature] = n


# --- Turning numeric values into codes: the number of cuts that each passes

MISSING = 255
UNSURE = 128  # added to the code of a cell that holds a cut. No feature has so many cuts
FEWEST_CELLS, MOST_CELLS, INSTANCES_PER_CELL = 64, 4096, 16
TAIL_PART = 12  # this part of the cuts, at either end, lies off the grid: tails would stretch it
TILE = 256  # instances whose cells stay in the nearest cache


class Coder(NamedTuple):
    """An even grid over each feature's cuts, so that most values need no comparison at all."""

    thresholds: np.ndarray  # (features, MAX_CUTS + 1) ending in NaN, which no value passes
    origins: np.ndarray  # (features,) where the first cell starts
    cells_per_unit: np.ndarray  # (features,)
    code_of: np.ndarray  # (features, cells) the cuts in the cells before each, perhaps UNSURE
    cells: np.ndarray  # (TILE, features) scratch


def new_coder(cuts: Cuts, n_instances: int) -> Coder:
    n_cells = np.clip(n_instances // INSTANCES_PER_CELL, FEWEST_CELLS, MOST_CELLS)
    features, outer = np.arange(len(cuts.counts)), cuts.counts // TAIL_PART
    low, high = cuts.thresholds[features, outer], cuts.thresholds[features, cuts.counts - 1 - outer]
    with np.errstate(all="ignore"):
        per_unit = np.nan_to_num((n_cells - 2) / (high - low), posinf=0.0)
        cells = np.clip(
            np.nan_to_num((cuts.thresholds - low[:, None]) * per_unit[:, None]), 0, n_cells - 1
        )
    owners, places = np.nonzero(~np.isnan(cuts.thresholds))
    in_cell = np.zeros((len(features), n_cells), np.uint8)
    np.add.at(in_cell.ravel(), owners * n_cells + cells[owners, places].astype(int), np.uint8(1))
    code_of = np.cumsum(in_cell, axis=1, dtype=np.uint8) - in_cell
    in_cell[:, 0] = 1  # missing values land there too
    code_of[in_cell > 0] += UNSURE
    return Coder(
        thresholds=np.pad(cuts.thresholds, ((0, 0), (0, 1)), constant_values=np.nan),
        origins=low,
        cells_per_unit=per_unit,
        code_of=code_of,
        cells=np.empty((TILE, len(features)), np.uint16),
    )


@kernel
def encode(
    slab: np.ndarray,  # (instances, features)
    coder: Coder,
    positions: np.ndarray,  # (instances,)
    codes: np.ndarray,  # (features, positions) out
) -> None:
    """Cells are worked out row by row, which vectorises, and looked up feature by feature.
    Codes are unsigned, which spares the test for a negative index."""
    n_features, last_cell = len(coder.origins), coder.code_of.shape[1] - 1.0
    for start in range(0, len(slab), TILE):
        tile, places = slab[start : start + TILE], positions[start : start + TILE]
        for i in range(len(tile)):
            for feature in range(n_features):
                cell = (tile[i, feature] - coder.origins[feature]) * coder.cells_per_unit[feature]
                cell = cell if cell > 0 else 0.0  # also for NaN
                coder.cells[i, feature] = np.int32(cell if cell < last_cell else last_cell)
        for feature in range(n_features):
            code_of, out = coder.code_of[feature], codes[feature]
            for i in range(len(tile)):
                code = np.uint64(code_of[coder.cells[i, feature]])
                if code >= UNSURE:
                    code, value = code - np.uint64(UNSURE), tile[i, feature]
                    while value >= coder.thresholds[feature, code]:
                        code += ONE
                    code = np.uint64(MISSING) if np.isnan(value) else code
                out[places[i]] = code
