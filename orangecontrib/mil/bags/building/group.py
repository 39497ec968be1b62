"""The fourth stage: gather the columns that whole bags share, and deal the groups into folds."""

from dataclasses import dataclass

import numpy as np
from Orange.data import DiscreteVariable, StringVariable

from orangecontrib.mil.bags.building.ids import constant_columns
from orangecontrib.mil.bags.building.label import Labelled
from orangecontrib.mil.bags.building.roles import Assigned
from orangecontrib.mil.bags.folds import deal_folds, join_groups
from orangecontrib.mil.bags.labels import label_for
from orangecontrib.mil.bags.table import Instances, Origin, new_cells
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.marks import BATCH, GROUP, with_role
from orangecontrib.mil.tables import Filled, raw_column
from orangecontrib.mil.texts import Texts, natural_order


@dataclass(frozen=True, eq=False)
class Grouped:
    labelled: Labelled
    instances: Instances
    metas: list[Filled]  # beside the id; a cell for each bag
    notes: tuple[Finding, ...]


def group(assigned: Assigned) -> Grouped:
    labelled, instances = assigned.labelled, assigned.instances
    rows, table = labelled.rows, instances.table
    ids = rows.bags.ids
    folds: list[Filled] = []
    if labelled.group is not None:
        cells = new_cells(ids.values, Origin(table), instances.rows, instances.offsets)
        name, declared, _ = labelled.group
        var = labelled.class_var
        strata = label_for(var, labelled.y).strata() if var else np.zeros_like(declared.codes)
        folds = fold_columns(name, declared, strata, cells, labelled.request.folds)
    if (batch := labelled.batch) is not None:
        texts = batch.texts.in_order(natural_order(batch.texts.values))
        folds.append((with_role(DiscreteVariable(batch.name, texts.values), BATCH), texts.floats()))
    replaced = {rows.bags.name, *(var.name for var, _ in folds)}
    others = (var for var in table.domain.metas if var.name not in replaced)
    shared = constant_columns(((var, raw_column(table, var)) for var in others), ids)
    carried = [
        column
        for column in labelled.carried
        if column[0].name not in replaced and not any(_are_same(column, own) for own in shared)
    ]
    metas = [column for column in folds if column[0].name != rows.bags.name] + shared + carried
    return Grouped(labelled, instances, metas, assigned.notes)


def _are_same(first: Filled, second: Filled) -> bool:
    """As when a sheet repeats a column of the rows."""
    if first[0].name != second[0].name:
        return False
    shown = ([var.str_val(cell) for cell in column] for var, column in (first, second))
    return all(a in (b, "?") for a, b in zip(*shown, strict=True))


# --- The metas of a bag table: the columns that whole bags share, and the folds of their groups


def fold_columns(
    name: str, declared: Texts, strata: np.ndarray, cells: np.ndarray, folds: int
) -> list[Filled]:
    """Each bag's group and fold, given its `declared` group."""
    groups = join_groups(declared.codes, cells, strata, min(folds, len(declared.values)))
    n_groups = int(groups.max()) + 1
    if n_groups < 2:
        raise MILError(f'All bags have one "{name}", so no folds can be made. Choose another.')
    folds = min(folds, n_groups)
    fold_var = DiscreteVariable("fold", [str(i + 1) for i in range(folds)])
    group = with_role(StringVariable(name), GROUP), declared.strings()
    return [group, (fold_var, deal_folds(groups, strata, folds))]
