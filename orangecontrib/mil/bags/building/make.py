"""From a row for each instance to a row for each bag, and back."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import scipy.sparse as sp
from Orange.data import Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.bags.building.clean import Name, Names, Request, clean
from orangecontrib.mil.bags.building.group import Grouped, group
from orangecontrib.mil.bags.building.label import label
from orangecontrib.mil.bags.summaries import chosen_statistics, summary_columns
from orangecontrib.mil.bags.table import (
    Origin,
    instances_of,
    labelled_instances,
    new_cells,
    unseen_columns,
)
from orangecontrib.mil.errors import warn
from orangecontrib.mil.files.findings import UNUSED, Finding, unused_columns
from orangecontrib.mil.marks import BAGS, bag_columns, with_role
from orangecontrib.mil.tables import Matrix, side_by_side, without_infinity
from orangecontrib.mil.wording import listed


def make_bags(
    rows: Table,
    *,
    by: Names | None = None,
    label: Name | None = None,
    labels: Table | None = None,
    target_class: str | None = None,
    mixed_labels: str = "error",
    ignore: Names = (),
    summaries: Sequence[str] | None = None,
    group: Name | None = None,
    folds: int = 10,
    labels_by: Names | None = None,
    covariates: Names = (),
    numeric: bool = False,
    at_least: float | None = None,
) -> Table:
    """Group a table of instances into a table with a row for each bag, in order of id.

    by: the column or columns of the bag id; by default, those that a reader has marked.
    label: the column of the label, in `labels` if that is given; by default, the class.
    labels: a sheet with the bags' ids and labels. Its other columns become metas of the bags.
    labels_by: the sheet's id columns; by default those named like `by`, or the one that holds the
        ids. Ids that are file names match with or without their extension.
    covariates: columns of the sheet that rules may use, as features of all of a bag's instances.
    numeric: keeps the label a number. at_least: cuts it into "below" and "at least" this number.
    target_class: the class that rules describe; by default the conventional or the rarer one.
    mixed_labels: for a bag whose rows disagree: "error", "majority", or positive if "any" row is.
        Of numbers, the last two take the median and the highest.
    ignore: columns to keep from the rules. They stay with the instances, as metas.
    summaries: some of "mean", "min" and "max"; by default all, or the mean for sparse data.
    group, folds: adds a stratified column "fold" that keeps each value of `group` in one fold.

    Whatever was guessed, repaired or left out is told in a `MILWarning`, and by `audit_bags`.
    """
    request = Request(
        rows,
        by=by,
        label=label,
        labels=labels,
        labels_by=labels_by,
        covariates=covariates,
        target_class=target_class,
        mixed_labels=mixed_labels,
        ignore=ignore,
        summaries=summaries,
        group=group,
        folds=folds,
        numeric=numeric,
        at_least=at_least,
    )
    bags = build_bags(request)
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
    return labelled_instances(bags, instances, np.argsort(instances.rows, kind="stable"), attach)


def build_bags(request: Request) -> Table:
    """`make_bags` without its warnings, which the bags hold as notes."""
    return audit(summarise(group(label(clean(request)))))


# --- The fourth stage: the bags' summaries, on which stock learners and plots work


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


# --- The last stage: note what rules cannot use, and make the table of bags that holds the notes

_REASONS = {
    "asked": "left out, as was asked.",
    "group": "the group that is kept together in testing.",
    "text": "text, or too many different values for categories. To use such a column, make it "
    "categorical in Edit Domain and a feature in Select Columns.",
    "meta": "among the metas. To use such a column, make it a feature in Select Columns.",
    "class": "a class, but not the label. To use such a column, make it a feature in Select "
    "Columns.",
    "sheet": "in the table of labels, and only carried along with the bags. To use such a column, "
    "tick it in MIL Data, or name it in covariates.",
    "dropped": "different in rows of the table of labels that have one id, and so not carried "
    "along with the bags either.",
}


def audit(summarised: Summarised) -> Table:
    grouped, labelled = summarised.grouped, summarised.grouped.labelled
    rows, instances = labelled.rows, grouped.instances
    notes = [*summarised.notes, *_unused_notes(grouped)]
    if rows.table.has_weights():
        notes.append(Finding("weights", "The rows' weights are not used: every bag counts once."))
    origin = Origin(instances.table, tuple(notes))
    cells = new_cells(rows.bags.ids.values, origin, instances.rows, instances.offsets)
    metas = [(with_role(StringVariable(rows.bags.name), BAGS), cells), *grouped.metas]
    domain = _domain(summarised.summaries, labelled.class_var, [var for var, _ in metas])
    values = side_by_side([column for _, column in metas], len(cells))
    bags = Table.from_numpy(domain, summarised.x, labelled.y, values)
    bags.name = rows.table.name
    return bags


def _unused_notes(grouped: Grouped) -> Iterator[Finding]:
    """Every column but the id, the label, the features, and those that the repairs have told of."""
    labelled, domain = grouped.labelled, grouped.instances.table.domain
    rows, group = labelled.rows, labelled.group and labelled.group.name
    names = defaultdict(list)
    for var in domain.metas:
        if var in rows.bags.keys or var.name in rows.repairs.told:
            continue
        if var.name in rows.aside:
            reason = "group" if var.name == group else "asked"
        elif var in rows.table.domain.class_vars:
            reason = "class"
        else:
            reason = "text" if var.is_string else "meta"
        names[reason].append(var.name)
    names["sheet"] = [var.name for var, _ in labelled.carried if var.name not in domain]
    names["dropped"] = labelled.dropped
    return (unused_columns(names[key], why) for key, why in _REASONS.items() if names[key])


def _domain(features: list[Variable], class_var: Variable | None, metas: list[Variable]) -> Domain:
    """A column whose name is taken gets a number."""
    taken: set[str] = set()

    def apart(var: Variable) -> Variable:
        if var.name in taken:
            var = var.copy(name=get_unique_names(list(taken), var.name))
        taken.add(var.name)
        return var

    class_var = class_var and apart(class_var)
    metas = [apart(var) for var in metas]
    return Domain([apart(var) for var in features], class_var, metas)
