"""The third stage: point each bag to its rows, and gather the columns that whole bags share."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Domain, StringVariable, Table, Variable

from orangecontrib.mil.bags.building.ids import constant_columns
from orangecontrib.mil.bags.building.label import Labelled
from orangecontrib.mil.bags.folds import deal_folds, join_groups
from orangecontrib.mil.bags.labels import label_for
from orangecontrib.mil.bags.table import Instances, Origin, new_cells
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.marks import BAG_ID, GROUP, ROLE, with_role
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.tables import Filled, Matrix, assemble, offsets_of, raw_column, side_by_side
from orangecontrib.mil.texts import Texts
from orangecontrib.mil.wording import counted


@dataclass(frozen=True, eq=False)
class Grouped:
    labelled: Labelled
    instances: Instances
    metas: list[Filled]  # beside the id; a cell for each bag
    notes: tuple[Finding, ...]


def group(labelled: Labelled) -> Grouped:
    rows, notes = labelled.rows, list(labelled.notes)
    ids = rows.bags.ids
    filled = rows.repairs.mended | {
        var.name: (var, np.append(column, np.nan)[ids.codes]) for var, column in labelled.covariates
    }
    label = labelled.class_var and labelled.class_var.name
    table = origin_table(rows.table, rows.bags.keys, rows.aside, label, filled)
    offsets = offsets_of(ids.counts())
    order = np.argsort(ids.codes, kind="stable")[len(table) - offsets[-1] :]

    folds: list[Filled] = []
    if labelled.group is not None:
        cells = new_cells(ids.values, Origin(table), order, offsets)
        name, declared, _ = labelled.group
        var = labelled.class_var
        strata = label_for(var, labelled.y).strata() if var else np.zeros_like(declared.codes)
        folds, found = fold_columns(name, declared, strata, cells, labelled.request.folds)
        notes += found
    replaced = {rows.bags.name, *(var.name for var, _ in folds)}
    others = (var for var in table.domain.metas if var.name not in replaced)
    shared = constant_columns(((var, raw_column(table, var)) for var in others), ids)
    carried = [
        column
        for column in labelled.carried
        if column[0].name not in replaced and not any(_are_same(column, own) for own in shared)
    ]
    metas = [column for column in folds if column[0].name != rows.bags.name] + shared + carried
    return Grouped(labelled, Instances(table, order, offsets), metas, tuple(notes))


def _are_same(first: Filled, second: Filled) -> bool:
    """As when a sheet repeats a column of the rows."""
    if first[0].name != second[0].name:
        return False
    shown = ([var.str_val(cell) for cell in column] for var, column in (first, second))
    return all(a in (b, "?") for a, b in zip(*shown, strict=True))


# --- The table of instances that bags point into: the features in X, and all else as metas

_BYTES_OF_A_META = 40


def origin_table(
    rows: Table,
    keys: Sequence[Variable],
    aside: Collection[str],
    label: str | None,
    filled: dict[str, Filled],
) -> Table:
    """All of `rows` but the label. Columns in `keys` or `aside` are never features.

    The columns in `filled` are features, in place of any namesakes or after all others.
    """
    reserved = {var.name for var in keys} | set(aside) | {label}
    own = {var.name: var for var in rows.domain.attributes if var.name not in reserved}
    features = list((own | {name: var for name, (var, _) in filled.items()}).values())
    taken = {var.name for var in features} | {label}
    metas = [var for var in (*rows.domain.metas, *rows.domain.variables) if var.name not in taken]
    marked = [
        with_role(var, BAG_ID if var in keys else None)
        if var in keys or ROLE in var.attributes
        else var
        for var in metas
    ]
    domain = Domain(features, metas=marked)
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
    if tuple(metas) == rows.domain.metas and isinstance(rows.metas, np.ndarray):
        return rows.metas
    _require_cells(len(rows), len(metas), _BYTES_OF_A_META)
    dtype = object if any(var.is_string for var in metas) else float
    return side_by_side([rows.get_column(var) for var in metas], len(rows), dtype)


def _require_cells(n_rows: int, n_columns: int, cell_bytes: int) -> None:
    require_memory(
        n_rows * n_columns * cell_bytes,
        f"Making bags of {n_rows:,} rows and {n_columns:,} columns",
        "Use fewer rows, or remove the columns that are not needed.",
    )


# --- The metas of a bag table: the columns that whole bags share, and the folds of their groups


def fold_columns(
    name: str, declared: Texts, strata: np.ndarray, cells: np.ndarray, folds: int
) -> tuple[list[Filled], list[Finding]]:
    """Each bag's group and fold, given its `declared` group."""
    groups = join_groups(declared.codes, cells, strata, min(folds, len(declared.values)))
    n_groups, notes = int(groups.max()) + 1, []
    if n_groups < 2:
        raise MILError(f'All bags have one "{name}", so no folds can be made. Choose another.')
    if n_groups < folds:
        message = f'"{name}" has {counted(n_groups, "group")}, so there are as many folds.'
        notes.append(Finding("few-groups", message))
        folds = n_groups
    fold_var = DiscreteVariable("fold", [str(i + 1) for i in range(folds)])
    group = with_role(StringVariable(name), GROUP), declared.strings()
    return [group, (fold_var, deal_folds(groups, strata, folds))], notes
