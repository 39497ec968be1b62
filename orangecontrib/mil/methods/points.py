"""Bags as one matrix: sums over each bag, and distances between instances."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.tables import offsets_of, spans

MOST_LANDMARKS = 500


@dataclass(frozen=True, eq=False)
class Points:
    """Bag i is `x[offsets[i]:offsets[i + 1]]`, and none is empty.

    `sum`, `mean`, `min` and `max` take an array with a row for each instance, and give one with
    a row for each bag.
    """

    x: np.ndarray  # (instances, columns)
    offsets: np.ndarray  # (bags + 1,)
    is_private: bool = False  # whether a model must keep prototypes in place of these instances

    def __len__(self) -> int:
        return len(self.offsets) - 1

    @property
    def starts(self) -> np.ndarray:
        return self.offsets[:-1]

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def landmarks(self) -> np.ndarray:
        """The numbers of the bags that all are compared with, so that the cost grows linearly."""
        drawn = np.random.default_rng(0).permutation(len(self))[:MOST_LANDMARKS]
        return np.sort(drawn)

    @cached_property
    def of_landmarks(self) -> "Points":
        return self if len(self.landmarks) == len(self) else self.take(self.landmarks)

    def to_keep(self, progress: Progress) -> "Points":
        """The landmarks, or their prototypes. The members of a blend share them."""
        if not self._kept:
            own = self.of_landmarks
            x = prototypes(own.x, own, progress.at(0)) if self.is_private else None
            self._kept.append(own if x is None else Points(x, own.offsets))
        return self._kept[0]

    @cached_property
    def _kept(self) -> list["Points"]:
        return []

    def rows_to_keep(self, rows: np.ndarray, progress: Progress) -> np.ndarray:
        return prototypes(self.x[rows], self, progress.at(0)) if self.is_private else self.x[rows]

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

    def summaries(self) -> np.ndarray:
        x = self.x.astype(float)
        return np.column_stack([self.min(x), self.max(x), self.mean(x), np.log(self.sizes)])

    def argmax(self, values: np.ndarray) -> np.ndarray:
        """The row of each bag's first highest value."""
        rows = np.arange(len(values)).reshape(-1, *[1] * (values.ndim - 1))
        return self.min(np.where(values == self.spread(self.max(values)), rows, len(values)))

    def take(self, bags: np.ndarray | slice) -> "Points":
        if isinstance(bags, slice):
            offsets = self.offsets[bags.start : bags.stop + 1]
            return Points(self.x[offsets[0] : offsets[-1]], offsets - offsets[0])
        sizes = self.sizes[bags]
        return Points(self.x[spans(self.starts[bags], sizes)], offsets_of(sizes))


def runs(sizes: np.ndarray, most: int) -> Iterator[slice]:
    """Runs of bags that have about `most` instances together, or one larger bag."""
    ends = np.flatnonzero(np.diff(offsets_of(sizes)[:-1] // max(most, 1))) + 1
    return (slice(*pair) for pair in pairwise([0, *ends.tolist(), len(sizes)]) if len(sizes))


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


AVERAGED = 8  # on the public sets, the AUC is the same from 3 to 8


def prototypes(rows: np.ndarray, bags: Points, progress: Progress = SILENT) -> np.ndarray:
    """For each row, the mean of its nearest instance in each of the few nearest bags."""
    n, parts = min(AVERAGED, len(bags)), []
    steps = np.arange(bags.sizes.max())
    for _, squares in blocks(Points(rows, np.arange(len(rows) + 1)), bags.x, progress):
        near = np.argpartition(np.minimum.reduceat(squares, bags.starts, axis=1), n - 1)[:, :n]
        own = bags.starts[near, None] + np.minimum(steps, bags.sizes[near, None] - 1)
        places = squares[np.arange(len(near))[:, None, None], own].argmin(axis=2)
        parts.append(bags.x[bags.starts[near] + places].mean(axis=1))
    return np.concatenate(parts)


# |a - b|² is the product of (a, |a|², 1) and (-2b, 1, |b|²).
def _left(x: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", x, x)
    return np.column_stack([x, squares, np.ones_like(squares)])


def _right(x: np.ndarray) -> np.ndarray:
    squares = np.einsum("ij,ij->i", x, x)
    return np.column_stack([-2 * x, np.ones_like(squares), squares]).T


def _finished(squares: np.ndarray) -> np.ndarray:
    return np.maximum(squares, 0, out=squares)
