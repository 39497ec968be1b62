"""From bags to a matrix: a column for each number and each category, and a common scale."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from Orange.data import Table, Variable

from orangecontrib.mil.bags.table import bag_sizes, require_table
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.marks import WORD
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.methods.points import Points, runs
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import BagColumns, Categories
from orangecontrib.mil.storage import StoredRecord
from orangecontrib.mil.tables import offsets_of, sampled_rows

MOST_SPARSE_FEATURES = 2_000
MOST_VALUES = 100  # of one categorical feature
CELLS_PER_RUN = 1 << 23
TEXT_ZEROS = 0.9  # a table with this share of zeros is taken for counts of words
FARTHEST = 1e3  # in spreads: no square overflows
SLACK = 0.1  # beyond the training values, as a share of their range
NO_LIMIT = 2**62

ColumnKey = tuple[str, str | None]  # a feature's name, and the category that the column is 1 for


def column_keys(training: Training) -> tuple[tuple[ColumnKey, ...], list[str]]:
    """With notes on what is left out for being rare."""
    problem, features, notes = training.problem, training.features, []
    place = {name: i for i, name in problem.names.items()}
    if sp.issparse(problem.X) and len(features) > MOST_SPARSE_FEATURES:
        counts = np.bincount(problem.X[problem.rows].nonzero()[1], minlength=problem.X.shape[1])
        kept = _commonest(counts[[place[var.name] for var in features]], MOST_SPARSE_FEATURES)
        notes.append(
            f"Of the {len(features):,} sparse features, this method uses the "
            f"{MOST_SPARSE_FEATURES:,} that occur in most instances."
        )
        features = tuple(features[i] for i in kept)
    columns: list[ColumnKey] = []
    for var in features:
        values = var.values if var.is_discrete else [None]
        if len(values) > MOST_VALUES:
            codes = problem.X[:, [place[var.name]]][problem.rows]
            codes = codes.toarray() if sp.issparse(codes) else codes
            counts = np.bincount(codes[~np.isnan(codes)].astype(int), minlength=len(values))
            values = [values[i] for i in _commonest(counts, MOST_VALUES)]
            if np.count_nonzero(counts) > MOST_VALUES:
                notes.append(
                    f'Only the {MOST_VALUES} commonest values of "{var.name}" are told apart.'
                )
        columns += [(var.name, value) for value in values]
    return tuple(columns), notes


def read_training(
    training: Training, columns: Sequence[ColumnKey], limit: int, progress: Progress
) -> tuple[Points, tuple[ColumnKey, ...]]:
    """The raw values of `limit` instances of each bag in the columns that vary, and those."""
    problem = training.problem
    rows = problem.rows[sampled_rows(problem.offsets, limit)]
    require_memory(
        3 * 8 * len(rows) * len(columns),
        f"Learning from {len(rows):,} instances in {len(columns):,} columns",
        "Use fewer bags or features, or MOG3P-MI, which needs less.",
    )
    place = {name: i for i, name in problem.names.items()}
    places, x = [place[name] for name, _ in columns], np.empty((len(rows), len(columns)))
    step = 1 + CELLS_PER_RUN // problem.X.shape[1]
    for first in range(0, len(rows), step):
        progress(first / len(rows))
        part = problem.X[rows[first : first + step]][:, places]
        x[first : first + step] = part.toarray() if sp.issparse(part) else part
    x[np.isinf(x)] = np.nan
    for i, (name, value) in enumerate(columns):
        if value is not None:
            x[:, i] = _is(x[:, i], problem.categories[place[name]].index(value))
    varies = np.fmax.reduce(x) > np.fmin.reduce(x)
    if not varies.any():
        raise MILError("The features are constant. Add one that differs between the classes.")
    offsets = offsets_of(np.minimum(np.diff(problem.offsets), limit))
    kept = tuple(columns[i] for i in np.flatnonzero(varies))
    return Points(x if varies.all() else x.compress(varies, axis=1), offsets), kept


@dataclass(frozen=True, eq=False)
class Encoding(StoredRecord):
    """Scales the columns so that their variances add up to 1. A missing value becomes the centre.

    A column's spread is the geometric mean of its standard deviation and its range. By the first
    alone, a column that is nearly constant would outweigh the rest wherever it is not; by the
    second alone, one outlier would mute a column. In text, the rare words share one spread and
    are not centred, so that their weights keep their meaning.

    A new bag's values are kept `within` about the range of the training values: one wild value
    would otherwise decide all its distances. The fields are a stored format.
    """

    columns: tuple[ColumnKey, ...]
    units: np.ndarray  # (columns,): the largest magnitude, in which the next two are given
    centres: np.ndarray
    spreads: np.ndarray
    limit: int  # larger bags are sampled
    within: tuple[Any, Any] = (-FARTHEST, FARTHEST)  # for each column, once it is scaled
    stored_kind = "method encoding"
    format_version = 2

    @classmethod
    def of(
        cls, raw: Points, columns: tuple[ColumnKey, ...], words: Collection[str], limit: int
    ) -> Self:
        low, high = np.fmin.reduce(raw.x), np.fmax.reduce(raw.x)
        units = np.maximum(-low, high)
        x, missing = raw.x / units, np.isnan(raw.x)
        zeros = (x == 0).mean(axis=0)
        x[missing] = 0
        centres = x.sum(axis=0) / (len(x) - missing.sum(axis=0))
        x -= centres
        x[missing] = 0
        deviations = np.sqrt(np.einsum("ij,ij->j", x, x) / len(x))
        spreads = np.sqrt(deviations * (high / units - low / units))
        rare = (zeros > 0.5) & (low == 0) & (zeros.mean() >= TEXT_ZEROS)
        rare |= [name in words for name, _ in columns]
        if rare.any():
            units[rare], shrunk = units[rare].max(), units[rare] / units[rare].max()
            deviations[rare] *= shrunk
            centres[rare], spreads[rare] = 0, np.sqrt(np.mean((spreads[rare] * shrunk) ** 2))
            low[rare], high[rare] = low[rare].min(), high[rare].max()
        spreads *= np.linalg.norm(deviations / spreads)
        low, high = ((end / units - centres) / spreads for end in (low, high))
        slack = SLACK * (high - low)
        return cls(columns, units, centres, spreads, limit, (low - slack, high + slack))

    def scaled(self, raw: Points) -> Points:
        with np.errstate(over="ignore"):
            x = (raw.x / self.units - self.centres) / self.spreads
        x = x.clip(*self.within, out=x).astype(np.float32, order="C")
        x[np.isnan(x)] = 0
        return Points(x, raw.offsets)

    def read(self, info: TrainingInfo, bags: Table, *, whole: bool = False) -> Iterator[Points]:
        """A few bags at a time. `whole` bags are not sampled."""
        require_table(bags)
        limit, names = NO_LIMIT if whole else self.limit, dict.fromkeys(n for n, _ in self.columns)
        words = words_among(info.features) & names.keys()
        for run in runs(bag_sizes(bags), CELLS_PER_RUN // len(self.columns)):
            read = info.columns(bags if run == slice(0, len(bags)) else bags[run], names, words)
            x = np.array([_values(read, column) for column in self.columns]).T
            yield _sampled(self.scaled(Points(x, read.offsets)), limit)


def encoded(
    training: Training, columns: Sequence[ColumnKey], limit: int, progress: Progress
) -> tuple[Encoding, Points]:
    raw, varying = read_training(training, columns, limit, progress)
    encoding = Encoding.of(raw, varying, words_among(training.features), limit)
    return encoding, encoding.scaled(raw)


def _sampled(points: Points, limit: int) -> Points:
    """By the instances' values, so that the order of the rows does not matter."""
    if not (points.sizes > limit).any():
        return points
    keys = np.einsum("ij,j->i", points.x, np.sqrt(np.arange(2.0, 2 + points.x.shape[1])))
    order = np.lexsort((keys, points.spread(np.arange(len(points)))))
    rows = order[sampled_rows(points.offsets, limit)]
    return Points(points.x[rows], offsets_of(np.minimum(points.sizes, limit)))


def words_among(features: Iterable[Variable]) -> frozenset[str]:
    return frozenset(var.name for var in features if var.attributes.get(WORD))


def _values(read: BagColumns, column: ColumnKey) -> np.ndarray:
    values, category = read.columns[column[0]], column[1]
    if not isinstance(values, Categories):
        return values
    return _is(values.codes, values.values.index(category) if category in values.values else -1)


def _is(codes: np.ndarray, code: int) -> np.ndarray:
    return np.where(np.isnan(codes), np.nan, codes == code)


def _commonest(counts: np.ndarray, n: int) -> np.ndarray:
    return np.sort(np.argsort(-counts, kind="stable")[:n])
