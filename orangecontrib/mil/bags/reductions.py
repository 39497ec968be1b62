"""Each bag's mean, minimum and maximum of every column of a matrix, skipping missing values."""

from collections.abc import Iterator

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.tables import offsets_of, rows_of

STATISTICS = ("mean", "min", "max")
CELLS_IN_CACHE = 1 << 16
_FOLD = 32
_FEW_ROWS = 2 * _FOLD


def dense_statistics(x: np.ndarray, rows: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Bags × columns × `STATISTICS`. Every way walks along `x` as it lies in memory."""
    sizes = np.diff(offsets)
    result = np.empty((len(sizes), x.shape[1], len(STATISTICS)))
    if not result.size:
        return result
    large = sizes >= max(_FEW_ROWS, CELLS_IN_CACHE // x.shape[1])
    with np.errstate(invalid="ignore", over="ignore"):
        for bag in np.flatnonzero(large):
            result[bag] = _of_large_bag(x, rows[offsets[bag] : offsets[bag + 1]])
        if not large.any():
            _fill_small_bags(result, x, rows, offsets)
        elif not large.all():
            small = np.empty_like(result[~large])
            _fill_small_bags(small, x, rows[np.repeat(~large, sizes)], offsets_of(sizes[~large]))
            result[~large] = small
    return result


def sparse_statistics(
    x: sp.csr_matrix, rows: np.ndarray, offsets: np.ndarray, statistic: str
) -> sp.csr_matrix:
    """Bags × columns. In column order, the entries of one bag and column are a run."""
    sizes = np.diff(offsets)
    by_column = x[rows].tocsc()
    owners = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)[by_column.indices]
    values, column_starts = by_column.data, by_column.indptr
    opens_run = np.ones(len(values) + 1, bool)
    opens_run[1:-1] = owners[1:] != owners[:-1]
    opens_run[column_starts] = True
    bounds = np.flatnonzero(opens_run)
    starts, bags = bounds[:-1], owners[bounds[:-1]]
    zeros = sizes[bags] - np.diff(bounds)
    if statistic == "mean":
        result = _means(values, starts, zeros)
    else:
        extreme = np.fmin if statistic == "min" else np.fmax
        result = extreme.reduceat(values, starts)
        extreme(result, 0, out=result, where=zeros > 0)
    layout = (result, bags, np.searchsorted(starts, column_starts))
    matrix = sp.csc_matrix(layout, shape=(len(sizes), x.shape[1]))
    matrix.eliminate_zeros()
    return matrix.tocsr()


def _means(values: np.ndarray, starts: np.ndarray, zeros: np.ndarray | int = 0) -> np.ndarray:
    missing = np.isnan(values)
    known = np.diff(starts, append=len(values)) + zeros
    if missing.any():
        values = np.where(missing, 0, values)
        known -= np.add.reduceat(missing, starts, dtype=np.int64)
    with np.errstate(invalid="ignore"):
        return np.add.reduceat(values, starts) / known


def _of_large_bag(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Columns × `STATISTICS`, from blocks that stay in the cache for all three."""
    sums, known = np.zeros(x.shape[1]), np.zeros(x.shape[1])
    lowest, highest = np.full((2, x.shape[1]), np.nan)
    step = max(_FOLD, CELLS_IN_CACHE // x.shape[1] // _FOLD * _FOLD)
    for start in range(0, len(rows), step):
        block = rows_of(x, rows[start : start + step])
        total, count = _down(np.add, block), len(block)
        if np.isnan(total).any():
            missing = np.isnan(block)
            total, count = _down(np.add, np.where(missing, 0, block)), count - missing.sum(axis=0)
        sums += total
        known += count
        np.fmin(lowest, _down(np.fmin, block), out=lowest)
        np.fmax(highest, _down(np.fmax, block), out=highest)
    return np.stack([sums / known, lowest, highest], axis=-1)


def _down(function: np.ufunc, block: np.ndarray) -> np.ndarray:
    """Reduces each column. NumPy is slow on short rows, so `_FOLD` of them are read as one."""
    if block.flags.c_contiguous and not len(block) % _FOLD:
        block = function.reduce(block.reshape(len(block) // _FOLD, -1)).reshape(_FOLD, -1)
    return function.reduce(block)


def _fill_small_bags(
    result: np.ndarray, x: np.ndarray, rows: np.ndarray, offsets: np.ndarray
) -> None:
    if x.shape[1] < 8 or x.strides[0] < x.strides[1]:
        for i, column in enumerate(x.T):
            result[:, i] = _of_runs(column[rows], offsets[:-1])
        return
    for bags, size in _batches(np.diff(offsets), x.shape[1]):
        members = rows[offsets[bags, None] + np.arange(size)]
        result[bags] = _of_equal_bags(x[members])


def _of_runs(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    lowest, highest = np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)
    return np.stack([_means(values, starts), lowest, highest], axis=-1)


def _of_equal_bags(block: np.ndarray) -> np.ndarray:
    means = block.mean(axis=1)
    if np.isnan(means).any():
        known = ~np.isnan(block)
        means = np.where(known, block, 0).sum(axis=1) / known.sum(axis=1)
    return np.stack([means, np.fmin.reduce(block, axis=1), np.fmax.reduce(block, axis=1)], axis=-1)


def _batches(sizes: np.ndarray, width: int) -> Iterator[tuple[np.ndarray, int]]:
    """Bags of one size, as many at a time as stay in the processor's cache."""
    by_size = np.argsort(sizes, kind="stable")
    for bags in np.split(by_size, np.flatnonzero(np.diff(sizes[by_size])) + 1):
        size = int(sizes[bags[0]])
        step = max(1, CELLS_IN_CACHE // (size * width))
        for start in range(0, len(bags), step):
            yield bags[start : start + step], size
