"""Bags as one matrix: sums over each bag, and distances between instances."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.tables import offsets_of


@dataclass(frozen=True, eq=False)
class Points:
    """Bag i is `x[offsets[i]:offsets[i + 1]]`, and none is empty.

    `sum`, `mean`, `min` and `max` take an array with a row for each instance, and give one with
    a row for each bag.
    """

    x: np.ndarray  # (instances, columns)
    offsets: np.ndarray  # (bags + 1,)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def starts(self) -> np.ndarray:
        return self.offsets[:-1]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @property
    def alone(self) -> "Points":
        """Each instance as a bag of its own."""
        return Points(self.x, np.arange(len(self.x) + 1))

    def spread(self, values: np.ndarray) -> np.ndarray:
        """Each bag's row, for each of its instances."""
        return np.repeat(values, self.sizes, axis=0)

    def sum(self, values: np.ndarray) -> np.ndarray:
        return np.add.reduceat(values, self.starts)

    def mean(self, values: np.ndarray) -> np.ndarray:
        return (self.sum(values).T / self.sizes).T

    def min(self, values: np.ndarray) -> np.ndarray:
        return np.fmin.reduceat(values, self.starts)

    def max(self, values: np.ndarray) -> np.ndarray:
        return np.fmax.reduceat(values, self.starts)

    def argmax(self, values: np.ndarray) -> np.ndarray:
        """The row of each bag's first highest value."""
        rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
        return self.min(np.where(values == self.spread(self.max(values)), rows, len(values)))

    def take(self, bags: np.ndarray | slice) -> "Points":
        if isinstance(bags, slice):
            offsets = self.offsets[bags.start : bags.stop + 1]
            return Points(self.x[offsets[0] : offsets[-1]], offsets - offsets[0])
        sizes = self.sizes[bags]
        offsets = offsets_of(sizes)
        rows = np.repeat(self.starts[bags] - offsets[:-1], sizes) + np.arange(offsets[-1])
        return Points(self.x[rows], offsets)


def runs(sizes: np.ndarray, most: int) -> Iterator[slice]:
    """Runs of bags that have about `most` instances together, or one larger bag."""
    ends = np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // max(most, 1))) + 1
    return (slice(*pair) for pair in pairwise([0, *ends.tolist(), len(sizes)]) if len(sizes))


def size_limit(sizes: np.ndarray, total: int) -> int:
    """The largest size to cut bags to, so that they have at most `total` instances; 1 at least."""
    ordered = np.sort(sizes)
    fair = (total - offsets_of(ordered)[:-1]) // np.arange(len(sizes), 0, -1)
    return max(1, int(fair[np.argmax(ordered > fair)])) if ordered.sum() > total else total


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


# --- Distances between instances, a block at a time

CELLS_PER_BLOCK = 1 << 20
LEAST_ROWS = 128  # of a block, for the product of matrices to be fast


def squared_distances(rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    return _finished(_left(rows) @ _right(columns))


def blocks(
    bags: Points, others: np.ndarray, progress: Progress = SILENT
) -> Iterator[tuple[Points, np.ndarray]]:
    """A few bags, and the squared distances from their instances to the `others`."""
    right = _right(others)
    for run in runs(bags.sizes, max(LEAST_ROWS, CELLS_PER_BLOCK // max(len(others), 1))):
        progress(run.start / len(bags))
        some = bags.take(run)
        yield some, _finished(_left(some.x) @ right)


def to_nearest(
    bags: Points, others: Points, progress: Progress = SILENT
) -> Iterator[tuple[Points, np.ndarray]]:
    """A few bags, and the squared distance from each instance to its nearest in each other bag."""
    for some, squares in blocks(bags, others.x, progress):
        yield some, np.minimum.reduceat(squares, others.starts, axis=1)


# |a - b|² is the product of (a, |a|², 1) and (-2b, 1, |b|²).
def _left(x: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", x, x)
    return np.column_stack([x, squares, np.ones_like(squares)])


def _right(x: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", x, x)
    return np.column_stack([-2 * x, np.ones_like(squares), squares]).T


def _finished(squares: np.ndarray) -> np.ndarray:
    return np.maximum(squares, 0, out=squares)
