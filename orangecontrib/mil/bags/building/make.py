"""From a row for each instance to a row for each bag, and back."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.bags.building.clean import Name, Names, Request, clean
from orangecontrib.mil.bags.building.column_roles import ColumnRole
from orangecontrib.mil.bags.building.group import Grouped, group
from orangecontrib.mil.bags.building.label import label
from orangecontrib.mil.bags.building.roles import assign_roles
from orangecontrib.mil.bags.labels import label_for
from orangecontrib.mil.bags.summaries import chosen_statistics, summary_columns
from orangecontrib.mil.bags.table import (
    Origin,
    instances_of,
    labelled_instances,
    new_cells,
    unseen_columns,
    without_blanks,
)
from orangecontrib.mil.calls import Call
from orangecontrib.mil.errors import warn
from orangecontrib.mil.files.findings import UNUSED, Finding, unused_columns
from orangecontrib.mil.files.frames import table_of_frame
from orangecontrib.mil.marks import BAGS, bag_columns, with_role
from orangecontrib.mil.memory import require_memory, within_memory
from orangecontrib.mil.tables import Matrix, side_by_side, without_infinity
from orangecontrib.mil.wording import listed


def make_bags(
    rows: Table | pd.DataFrame,
    *,
    by: Names | None = None,
    label: Name | None = None,
    labels: Table | pd.DataFrame | pd.Series | None = None,
    target_class: str | None = None,
    mixed_labels: str = "error",
    use: Names = (),
    ignore: Names = (),
    summaries: Sequence[str] | None = None,
    group: Name | Literal[False] | None = None,
    batch: Name | Literal[False] | None = None,
    folds: int = 10,
    labels_by: Names | None = None,
    covariates: Names = (),
    numeric: bool = False,
    at_least: float | None = None,
    event: Name | Literal[False] | None = None,
    event_value: object = None,
    order: Name | None = None,
    position: Names = (),
    keep_empty: bool = False,
) -> Table:
    """Group a table of instances into a table with a row for each bag, in order of id.

    Both the rows and the sheet may be data frames.

    by: the column or columns of the bag id; by default, those that a reader has marked.
    label: the column of the label, in `labels` if that is given; by default, the class.
    labels: a sheet with the bags' ids and labels. Its other columns become metas of the bags.
    labels_by: the sheet's id columns; by default those named like `by`, or the one that holds the
        ids. Ids that are file names match with or without their extension.
    covariates: columns of the sheet that rules may use, as features of all of a bag's instances.
    numeric: keeps the label a number. at_least: cuts it into "below" and "at least" this number.
    event: the column that says whether the time in `label` ended in the event; by default one such
        as Died, Status or Censored beside a time, and with False none. event_value: its value that
        means the event, where that is not evident.
    target_class: the class that rules describe; by default the conventional or the rarer one.
    mixed_labels: for a bag whose rows disagree: "error", "majority", or positive if "any" row is.
        Of numbers, the last two take the median and the highest.
    use: columns that rules may use, though they would be set aside: what is no measurement, or
        gives the label away. "bag size" stands for the number of a bag's instances.
    ignore: columns to keep from the rules. They stay with the instances, as metas.
    order: the column, such as a time, by which each signal gets its change, trend and the like.
    position: the columns, such as x and y, by which each instance gets its neighbours.
    keep_empty: an id of the sheet that has no rows is a bag too.
    summaries: some of "mean", "min" and "max"; by default all, or the mean for sparse data.
    group: the column whose bags are held out together; by default a patient, donor or machine that
        repeats, and with False none. A stratified column "fold" keeps each in one of the `folds`.
        A group that has several labels is a pair, within which they are compared.
    batch: the column within whose values the labels are compared; by default a centre, site, plate
        or run that repeats, and with False none.

    Whatever was guessed, repaired or set aside is told in a `MILWarning`, and by `audit_bags`.
    """
    rows = table_of_frame(rows) if isinstance(rows, pd.DataFrame) else rows
    labels = table_of_frame(labels) if isinstance(labels, pd.DataFrame | pd.Series) else labels
    request = Request(
        rows,
        by=by,
        label=label,
        labels=labels,
        labels_by=labels_by,
        covariates=covariates,
        target_class=target_class,
        mixed_labels=mixed_labels,
        use=use,
        ignore=ignore,
        summaries=summaries,
        group=group,
        batch=batch,
        folds=folds,
        numeric=numeric,
        at_least=at_least,
        event=event,
        event_value=event_value,
        order=order,
        position=position,
        keep_empty=keep_empty,
    )
    bags, _ = build_bags(request)
    origin = bags.metas[0, 0].origin.table
    with origin.unlocked_reference():  # or the bags would follow later edits of the rows
        origin.X, origin.metas = _own(origin.X, rows.X), _own(origin.metas, rows.metas)
    # The unused columns are a list to look things up in, which most tables have.
    warn(note.message for note in bags.metas[0, 0].origin.notes if note.kind != UNUSED)
    return bags


def unpack_bags(bags: Table) -> Table:
    """A row for each instance, with its bag's id, label and other columns, such as predictions.

    The instances come in the order of the rows that the bags were made from.
    """
    added = [bags.domain[name] for name in unseen_columns(bags)]
    own = bag_columns(bags)
    attach = [var for var in bags.domain.metas if var not in own] + added
    instances = instances_of(bags)
    order = np.argsort(instances.rows, kind="stable")
    return without_blanks(labelled_instances(bags, instances, order, attach))


def build_bags(request: Request) -> tuple[Table, list[ColumnRole]]:
    """`make_bags` without its warnings, which the bags hold as notes. They may share the rows'
    memory."""
    with within_memory("Making the bags", "Use fewer rows or columns."):
        assigned = assign_roles(label(clean(request)))
        return audit(summarise(group(assigned)), request.call), assigned.roles


def _own(made: Matrix, given: Matrix) -> Matrix:
    cells, source = (each.data if sp.issparse(each) else each for each in (made, given))
    if not np.may_share_memory(cells, source):
        return made
    require_memory(cells.nbytes, "Copying the rows into the bags", "Use fewer rows or columns.")
    return made.copy() if sp.issparse(made) else made.copy(order="K")


# --- The fifth stage: the bags' summaries, on which stock learners and plots work


@dataclass(frozen=True, eq=False)
class Summarised:
    grouped: Grouped
    summaries: list[Variable]
    x: Matrix  # bags × summaries
    notes: tuple[Finding, ...]


def summarise(grouped: Grouped) -> Summarised:
    """Finite means prove that no value is infinite, which saves a pass over the instances."""
    instances, notes = grouped.instances, grouped.notes
    table, asked = instances.table, grouped.labelled.request.summaries
    statistics = chosen_statistics(asked, sp.issparse(table.X))
    variables, x = summary_columns(instances, statistics)
    if "mean" not in statistics or not np.isfinite(x.data if sp.issparse(x) else x).all():
        finite, columns = without_infinity(table.X)
        if columns:
            names = listed([table.domain[i].name for i in columns])
            notes += (Finding("repaired", f"Infinite values of {names} are read as missing."),)
            with table.unlocked_reference():  # the table is the bags' own, and `finite` is a copy
                table.X = finite
            variables, x = summary_columns(instances, statistics)
    return Summarised(grouped, variables, x, notes)


# --- The last stage: make the table of bags, which holds the notes


def audit(summarised: Summarised, call: Call) -> Table:
    grouped, labelled = summarised.grouped, summarised.grouped.labelled
    rows, instances = labelled.rows, grouped.instances
    notes = list(summarised.notes)
    if labelled.dropped:
        why = "they differ between rows of the table of labels that have one id."
        notes.append(unused_columns(labelled.dropped, why))
    if rows.table.has_weights():
        notes.append(Finding("weights", "The rows' weights are not used: every bag counts once."))
    origin = Origin(instances.table, tuple(notes), call, tuple(rows.bags.ids.values))
    cells = new_cells(rows.bags.ids.values, origin, instances.rows, instances.offsets)
    metas = [(with_role(StringVariable(rows.bags.name), BAGS), cells), *grouped.metas]
    domain = _domain(summarised.summaries, labelled.class_vars, [var for var, _ in metas])
    values = side_by_side([column for _, column in metas], len(cells))
    own = labelled.class_vars
    y = label_for(own[0], labelled.y).as_columns(own) if own else labelled.y
    bags = Table.from_numpy(domain, summarised.x, y, values)
    bags.name = rows.table.name
    return bags


def _domain(features: list[Variable], labels: list[Variable], metas: list[Variable]) -> Domain:
    """A column whose name is taken gets a number."""
    taken: set[str] = set()

    def apart(var: Variable) -> Variable:
        if var.name in taken:
            var = var.copy(name=get_unique_names(list(taken), var.name))
        taken.add(var.name)
        return var

    labels = [apart(var) for var in labels]
    metas = [apart(var) for var in metas]
    return Domain([apart(var) for var in features], labels, metas)
