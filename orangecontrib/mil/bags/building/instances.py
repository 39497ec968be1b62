"""The table of instances that bags point into: the features in X, and all else as metas."""

import json
from collections.abc import Collection, Sequence

import numpy as np
import scipy.sparse as sp
from Orange.data import Domain, Table, Variable

from orangecontrib.mil.bags.building.label import Labelled
from orangecontrib.mil.bags.table import Instances
from orangecontrib.mil.files.arcsinh import as_in_file, cofactor_of
from orangecontrib.mil.marks import BAG_ID, LISTED_BY, ROLE, UNCOUNTED, marked, with_role
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.tables import Filled, Matrix, assemble, offsets_of, side_by_side

_BYTES_OF_A_META = 40


def instances_from(labelled: Labelled, *, is_counted: bool) -> Instances:
    """`is_counted` says whether rules may count a bag's instances."""
    rows = labelled.rows
    ids = rows.bags.ids
    filled = rows.repairs.mended | {
        var.name: (var, np.append(column, np.nan)[ids.codes]) for var, column in labelled.covariates
    }
    label = {var.name for var in labelled.class_vars}
    table = _origin_table(rows.table, rows.bags.keys, rows.aside, label, filled)
    for var in marked(table.domain, BAG_ID):
        var.attributes.pop(UNCOUNTED, None)
        var.attributes.pop(LISTED_BY, None)
        var.attributes.update(
            {LISTED_BY: json.dumps(labelled.listed_by)} if labelled.listed_by else {}
        )
        var.attributes.update({} if is_counted else {UNCOUNTED: True})
    return Instances(table, ids.rows_by_value(), offsets_of(ids.counts()))


def _origin_table(
    rows: Table,
    keys: Sequence[Variable],
    aside: Collection[str],
    label: set[str],
    filled: dict[str, Filled],
) -> Table:
    """All of `rows` but the label. Columns in `keys` or `aside` are never features.

    The columns in `filled` are features, in place of any namesakes or after all others.
    """
    reserved = {var.name for var in keys} | set(aside) | label
    own = {var.name: var for var in rows.domain.attributes if var.name not in reserved}
    features = list((own | {name: var for name, (var, _) in filled.items()}).values())
    taken = {var.name for var in features} | label
    metas = [var for var in (*rows.domain.metas, *rows.domain.variables) if var.name not in taken]
    plain = [
        with_role(var, BAG_ID if var in keys else None)
        if var in keys or ROLE in var.attributes
        else var
        for var, _ in (as_in_file(var, np.empty(0)) for var in metas)
    ]
    domain = Domain(features, metas=plain)
    x, values = _feature_matrix(rows, features, filled), _meta_matrix(rows, metas)
    if type(rows) is Table:
        return assemble(domain, x, values, rows.ids)
    # A subclass stays one: a bag of words can only be computed from a Corpus.
    table = rows.transform(Domain([], metas=rows.domain.metas))
    with table.unlocked_reference():
        table.domain, table.X, table.metas = domain, x, values
    return table


def _feature_matrix(rows: Table, features: Sequence[Variable], filled: dict[str, Filled]) -> Matrix:
    """A view of `rows.X` if the features lie side by side in it, else one copy."""
    x = rows.X.tocsr() if sp.issparse(rows.X) else rows.X
    x = x.astype(float, copy=False)
    place = {var.name: i for i, var in enumerate(rows.domain.attributes)}
    if filled and not sp.issparse(x):
        _require_cells(len(rows), len(features), 8)
        values = [filled[v.name][1] if v.name in filled else x[:, place[v.name]] for v in features]
        return side_by_side(values, len(rows), float)
    columns = [place[var.name] for var in features if var.name not in filled]
    if filled:  # sparse columns are never mended, so these all come last
        added = side_by_side([column for _, column in filled.values()], len(rows), float)
        return sp.hstack([x[:, columns], sp.csr_matrix(added)], format="csr")
    if len(columns) == x.shape[1]:
        return x
    if columns and columns[-1] - columns[0] == len(columns) - 1:
        return x[:, columns[0] : columns[-1] + 1]
    if sp.issparse(x):
        return x[:, columns]
    _require_cells(len(rows), len(features), 8)
    return np.take(x, columns, axis=1) if x.flags.c_contiguous else x[:, columns]


def _meta_matrix(rows: Table, metas: Sequence[Variable]) -> np.ndarray:
    is_same = tuple(metas) == rows.domain.metas and not any(map(cofactor_of, metas))
    if is_same and isinstance(rows.metas, np.ndarray):
        return rows.metas
    _require_cells(len(rows), len(metas), _BYTES_OF_A_META)
    dtype = object if any(var.is_string for var in metas) else float
    return side_by_side(
        [as_in_file(var, rows.get_column(var))[1] for var in metas], len(rows), dtype
    )


def _require_cells(n_rows: int, n_columns: int, cell_bytes: int) -> None:
    require_memory(
        n_rows * n_columns * cell_bytes,
        f"Making bags of {n_rows:,} rows and {n_columns:,} columns",
        "Use fewer rows, or remove the columns that are not needed.",
    )
