"""The third stage: point each bag to its rows, and gather the columns that whole bags share."""

from dataclasses import dataclass

import numpy as np

from orangecontrib.mil.data.amounts import strata
from orangecontrib.mil.data.bag import Origin, new_cells
from orangecontrib.mil.data.building.bag_metas import constant_columns, fold_columns
from orangecontrib.mil.data.building.origin import origin_table
from orangecontrib.mil.data.building.stacking import Instances
from orangecontrib.mil.data.building.stages.label import Labelled
from orangecontrib.mil.data.findings import Finding
from orangecontrib.mil.data.tables import Filled, offsets_of, raw_column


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
        y = strata(labelled.y) if labelled.request.numeric else labelled.y
        folds, found = fold_columns(name, declared, y, cells, labelled.request.folds)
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
