"""Building Orange tables from arrays, without the copies and densifying of `Table.transform`."""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import scipy.sparse as sp
from Orange.data import Domain, Table, Variable

from orangecontrib.mil.memory import require_memory

Matrix: TypeAlias = np.ndarray | sp.csr_matrix
Filled: TypeAlias = tuple[Variable, np.ndarray]  # a column and its cells
ROWS_UNDER_LOCK = 1 << 16  # making objects holds Python's lock, for which the window waits


def assemble(
    domain: Domain, x: Matrix, metas: np.ndarray, ids: np.ndarray, y: np.ndarray | None = None
) -> Table:
    """A table around these very arrays."""
    table = Table()
    with table.unlocked_reference():
        table.domain, table.X, table.metas, table.ids = domain, x, metas, ids
        table.Y = np.empty((len(ids), 0)) if y is None else y
        table.W = np.empty((len(ids), 0))
    table.attributes = {}
    return table


def raw_column(table: Table, var: Variable) -> np.ndarray:
    """As `get_column`, which would copy a column of numbers among texts, one object at a time."""
    place = table.domain.index(var) if var in table.domain else 0
    if place < 0 and isinstance(table.metas, np.ndarray):
        return table.metas[:, -1 - place]
    return table.get_column(var)


def is_range(rows: np.ndarray) -> bool:
    return bool(0 < len(rows) == rows[-1] - rows[0] + 1 and (rows[1:] > rows[:-1]).all())


def rows_of(array: Matrix, rows: np.ndarray) -> Matrix:
    """`array[rows]`, and a view if they follow each other."""
    return array[rows[0] : rows[-1] + 1] if is_range(rows) else array[rows]


def side_by_side(columns: Sequence[np.ndarray], n_rows: int, dtype: type = object) -> np.ndarray:
    array: np.ndarray = np.empty((n_rows, len(columns)), dtype, order="F")
    for i, column in enumerate(columns):
        for start in range(0, n_rows, ROWS_UNDER_LOCK):
            array[start : start + ROWS_UNDER_LOCK, i] = column[start : start + ROWS_UNDER_LOCK]
    return array


def one_below_another(blocks: Sequence[Matrix]) -> Matrix:
    if any(sp.issparse(block) for block in blocks):
        return sp.vstack([b if sp.issparse(b) else sp.csr_matrix(b) for b in blocks], format="csr")
    return np.concatenate(blocks)


def without_infinity(x: Matrix) -> tuple[Matrix, list[int]]:
    """`x`, or a copy with NaN for its infinite values; and the columns that had any."""
    if isinstance(x, sp.csr_matrix):
        columns = np.unique(x.indices[np.isinf(x.data)])
    else:
        highest, lowest = np.fmax.reduce(x, axis=0), np.fmin.reduce(x, axis=0)
        columns = np.flatnonzero(np.isinf(highest) | np.isinf(lowest))
    if len(columns):
        require_memory(9 * x.size, "Clearing infinite values", "Remove them from the data.")
        x = x.copy()
        values = x.data if isinstance(x, sp.csr_matrix) else x
        values[np.isinf(values)] = np.nan
    return x, columns.tolist()


def offsets_of(sizes: Sequence[int] | np.ndarray) -> np.ndarray:
    offsets = np.zeros(len(sizes) + 1, np.int64)
    np.cumsum(sizes, out=offsets[1:], dtype=np.int64)
    return offsets


def spans(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The ranges that begin at `starts` and have `sizes`, one after another."""
    offsets = offsets_of(sizes)
    return np.repeat(starts - offsets[:-1], sizes) + np.arange(offsets[-1])


def sampled_rows(offsets: np.ndarray, limit: int) -> np.ndarray:
    """At most `limit` rows of each bag. They depend on its size alone, so that a bag gets the
    same answer each time, whichever bags come with it."""
    keep, sizes = np.ones(offsets[-1], bool), np.diff(offsets)
    by_size = np.argsort(sizes)
    distinct, firsts = np.unique(sizes[by_size], return_index=True)
    for size, bags in zip(distinct, np.split(by_size, firsts[1:]), strict=False):
        if size > limit:
            dropped = np.random.default_rng(size).permutation(size)[limit:]
            keep[offsets[bags, None] + dropped] = False
    return np.flatnonzero(keep)


def size_limit(sizes: np.ndarray, total: int) -> int:
    """The largest size to cut bags to, so that they have at most `total` instances; 1 at least."""
    ordered = np.sort(sizes)
    fair = (total - offsets_of(ordered)[:-1]) // np.arange(len(sizes), 0, -1)
    return max(1, int(fair[np.argmax(ordered > fair)])) if ordered.sum() > total else total
