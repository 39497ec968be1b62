"""The columns of a bag table's X, which let stock learners and plots work on bags."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from Orange.data import ContinuousVariable, Table, TimeVariable, Variable
from Orange.data.util import SharedComputeValue

from orangecontrib.mil.bags.features import read_part
from orangecontrib.mil.bags.reductions import STATISTICS, dense_statistics, sparse_statistics
from orangecontrib.mil.bags.table import Instances, has_bags, instances_of
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import cofactor_of
from orangecontrib.mil.marks import SUMMARY_OF, WORD
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.rules.conditions import Categories
from orangecontrib.mil.storage import Stored
from orangecontrib.mil.tables import Matrix

MOST_SHARES = 20  # of a categorical feature; rules still see all its values
_ROWS_AT_ONCE = 1 << 18


def _instances_if_any(table: Table) -> Instances | None:
    return instances_of(table) if len(table) and has_bags(table) else None


class Summary(Stored, SharedComputeValue):
    """Computes a summary for other bags: one of `STATISTICS`, the "share" of a value, or "size"."""

    stored_kind = "summary"

    def __init__(self, feature: Variable | None, statistic: str, value: str | None = None) -> None:
        super().__init__(_instances_if_any)
        self.feature, self.statistic, self.value = feature, statistic, value

    def compute(self, data: Table, shared_data: Instances | None) -> np.ndarray:
        """Missing where the feature is, as is Orange's way."""
        unknown = np.full(len(data), np.nan)
        if shared_data is None:
            return unknown
        offsets = shared_data.offsets
        if self.feature is None:
            return np.diff(offsets).astype(float)
        words = [self.feature.name] if WORD in self.feature.attributes else []
        try:
            column = read_part(shared_data, [self.feature], words)[self.feature.name]
        except MILError:
            return unknown
        if isinstance(column, Categories):
            code = column.values.index(self.value) if self.value in column.values else -1
            return np.add.reduceat(column.codes == code, offsets[:-1]) / np.diff(offsets)
        statistics = dense_statistics(column[:, None], np.arange(len(column)), offsets)
        return statistics[:, 0, STATISTICS.index(self.statistic)]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Summary) or self._state() != other._state():
            return False
        return self.feature is None or cofactor_of(self.feature) == cofactor_of(other.feature)

    def __hash__(self) -> int:
        return hash((self.feature and self.feature.name, self.statistic, self.value))

    def _state(self) -> tuple:
        return self.feature, self.statistic, self.value

    @classmethod
    def _from_state(cls, state: Any, version: int) -> Self:
        return cls(*state)


def chosen_statistics(summaries: str | Sequence[str] | None, sparse: bool) -> tuple[str, ...]:
    if summaries is None:
        return STATISTICS[:1] if sparse else STATISTICS
    names = {summaries} if isinstance(summaries, str) else set(summaries)
    if not names or not names <= set(STATISTICS):
        raise MILError(f'Summaries must be some of "mean", "min" and "max", not {summaries!r}.')
    return tuple(name for name in STATISTICS if name in names)


def summary_columns(
    instances: Instances, statistics: Sequence[str]
) -> tuple[list[Variable], Matrix]:
    """Statistics of the numeric features, then shares of the categorical ones; else bag sizes."""
    features = instances.table.domain.attributes
    sparse = sp.issparse(instances.table.X)
    numeric = [i for i, var in enumerate(features) if var.is_continuous]
    _check_memory(instances)
    summaries = [Summary(features[i], name) for i in numeric for name in statistics]
    blocks = [_statistics(instances, numeric, statistics)] if numeric else []
    x = instances.table.X.tocsc() if sparse and len(numeric) < len(features) else instances.table.X
    for i, var in enumerate(features):
        if var.is_discrete and var.values:
            codes, shares = _shares(x[:, i], len(var.values), instances)
            summaries.extend(Summary(var, "share", var.values[code]) for code in codes)
            blocks.append(shares)
    if not summaries:
        return [_variable(Summary(None, "size"), False)], np.diff(instances.offsets)[:, None] * 1.0
    variables = [_variable(summary, sparse) for summary in summaries]
    if len(blocks) == 1:
        return variables, blocks[0]
    return variables, sp.hstack(blocks, format="csr") if sparse else np.hstack(blocks)


def _check_memory(instances: Instances) -> None:
    x, n_bags = instances.table.X, len(instances.offsets) - 1
    if sp.issparse(x):
        n_bytes = 64 * x.nnz
    else:
        widths = (
            len(STATISTICS) + (min(len(var.values), MOST_SHARES) if var.is_discrete else 0)
            for var in instances.table.domain.attributes
        )
        n_bytes = 16 * n_bags * sum(widths)
    require_memory(
        n_bytes,
        f"Summarising {x.shape[1]:,} features of {n_bags:,} bags",
        "Use fewer features or bags, and check that the bag id is the right column.",
    )


def _statistics(instances: Instances, columns: list[int], statistics: Sequence[str]) -> Matrix:
    x, rows, offsets = instances.table.X, instances.rows, instances.offsets
    if sp.issparse(x):
        blocks = [sparse_statistics(x, rows, offsets, name) for name in statistics]
        result = sp.hstack(blocks, format="csr")
        places = np.add.outer(columns, np.arange(len(statistics)) * x.shape[1]).ravel()
    else:
        result = dense_statistics(x, rows, offsets).reshape(len(offsets) - 1, -1)
        within = [STATISTICS.index(name) for name in statistics]
        places = np.add.outer(np.multiply(columns, len(STATISTICS)), within).ravel()
    return result if np.array_equal(places, np.arange(result.shape[1])) else result[:, places]


def _shares(column: Matrix, n_values: int, instances: Instances) -> tuple[np.ndarray, Matrix]:
    """The commonest values, and each one's share of all the instances of each bag."""
    sparse = sp.issparse(column)
    cells = sp.csr_matrix(column.T).toarray()[0] if sparse else column
    sizes = np.diff(instances.offsets)
    # In a sparse table the first value is the one that is left out, and its share would be dense.
    first = int(sparse and n_values > 1)
    counts = sp.csc_matrix((len(sizes), n_values))
    for start in range(0, len(instances.rows), _ROWS_AT_ONCE):
        codes = cells[instances.rows[start : start + _ROWS_AT_ONCE]]
        known = np.flatnonzero(codes >= first)
        owners = np.searchsorted(instances.offsets, known + start, side="right") - 1
        entries = (np.ones(len(known)), (owners, codes[known].astype(np.int64)))
        counts += sp.csc_matrix(entries, shape=counts.shape)
    reach = np.diff(counts.indptr)[first:]
    kept = np.sort(np.argsort(-reach, kind="stable")[:MOST_SHARES]) + first
    shares = counts[:, kept]
    shares.data /= sizes[shares.indices]
    return kept, shares.tocsr() if sparse else shares.toarray()


def _variable(summary: Summary, sparse: bool) -> Variable:
    feature = summary.feature
    if feature is None:
        var = ContinuousVariable("instances (count)", compute_value=summary)
        var.attributes[SUMMARY_OF] = ""
        return var
    subject = feature.name if summary.value is None else f"{feature.name} = {summary.value}"
    kind = TimeVariable if feature.is_time else ContinuousVariable
    var = kind(f"{subject} ({summary.statistic})", compute_value=summary, sparse=sparse)
    if feature.is_time:
        var.have_date, var.have_time = feature.have_date, feature.have_time
    var.attributes[SUMMARY_OF] = feature.name
    return var
