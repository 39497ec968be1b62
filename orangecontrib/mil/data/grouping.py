"""From a row for each instance to a row for each bag, and back."""

import warnings
from collections.abc import Sequence
from itertools import pairwise

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.data.bag import Bag, Source
from orangecontrib.mil.data.cells import Texts, find_column, read_texts
from orangecontrib.mil.data.findings import Finding, counted, listed
from orangecontrib.mil.data.folds import check_folds, deal_folds, number_groups
from orangecontrib.mil.data.ids import SEPARATOR, bag_ids
from orangecontrib.mil.data.instances import bag_cells, bag_columns, instance_table, unseen_columns
from orangecontrib.mil.data.labels import POLICIES, label_column, match_sheet, settle_labels
from orangecontrib.mil.data.marks import BAG_ID, BAGS, GROUP, marked, with_role
from orangecontrib.mil.data.repairs import instance_source
from orangecontrib.mil.data.stacking import Instances
from orangecontrib.mil.data.summaries import chosen_statistics, summarise
from orangecontrib.mil.data.tables import offsets_of, side_by_side
from orangecontrib.mil.errors import MILError, MILWarning

Name = str | Variable
Columns = dict[Variable, np.ndarray]


def make_bags(
    rows: Table,
    *,
    by: Name | Sequence[Name] | None = None,
    label: Name | None = None,
    labels: Table | None = None,
    target_class: str | None = None,
    mixed_labels: str = "error",
    ignore: Name | Sequence[Name] = (),
    summaries: Sequence[str] | None = None,
    group: Name | None = None,
    folds: int = 10,
) -> Table:
    """Group a table of instances into a table with a row for each bag, in order of id.

    by: the column or columns of the bag id; by default, those that a reader has marked.
    label: the column of the label, in `labels` if that is given; by default, the class.
    labels: a table that has the columns of `by` and the labels.
    target_class: the class that rules describe; by default the conventional or the rarer one.
    mixed_labels: for a bag whose rows disagree: "error", "majority", or positive if "any" row is.
    ignore: columns to keep as metas instead of features.
    summaries: some of "mean", "min" and "max"; by default all, or the mean for sparse data.
    group, folds: adds a stratified column "fold" that keeps each value of `group` in one fold.

    Whatever was guessed, repaired or left out is told in a `MILWarning`, and by `audit_bags`.
    """
    bags = build_bags(
        rows,
        by=by,
        label=label,
        labels=labels,
        target_class=target_class,
        mixed_labels=mixed_labels,
        ignore=ignore,
        summaries=summaries,
        group=group,
        folds=folds,
    )
    for note in bags.metas[0, 0].source.notes:
        warnings.warn(note.message, MILWarning, stacklevel=2)
    return bags


def unpack_bags(bags: Table) -> Table:
    """A row for each instance, with its bag's id, label and other columns, such as predictions."""
    added = [bags.domain[name] for name in unseen_columns(bags)]
    own = bag_columns(bags)
    return instance_table(bags, attach=[var for var in bags.domain.metas if var not in own] + added)


def build_bags(
    rows: Table,
    *,
    by: Name | Sequence[Name] | None,
    label: Name | None,
    labels: Table | None,
    target_class: str | None,
    mixed_labels: str,
    ignore: Name | Sequence[Name],
    summaries: Sequence[str] | None,
    group: Name | None,
    folds: int,
) -> Table:
    """`make_bags` without its warnings, which one thread cannot catch apart from another's."""
    _check_rows(rows)
    if mixed_labels not in POLICIES:
        raise MILError(f"mixed_labels must be one of {listed(POLICIES)}, not {mixed_labels!r}.")
    statistics = chosen_statistics(summaries, sp.issparse(rows.X))
    keys = _id_columns(rows, by)
    sheet = rows if labels is None else labels
    label_var = label_column(rows, label) if labels is None else _sheet_label(labels, label, keys)
    label_name = label_var and label_var.name
    if len(keys) == 1 and label_name == keys[0].name:
        raise MILError(f'"{label_name}" cannot be both the bag id and the label. Change either.')

    ids, notes = bag_ids(rows, keys, label_var if labels is None else None)
    sheet_ids = ids
    if labels is not None:
        owners, unused = match_sheet(labels, keys, ids.values)
        sheet_ids = Texts(owners, ids.values)
        notes += unused
    class_var, y = None, np.empty((len(ids.values), 0))
    if label_var is not None:
        settled = settle_labels(sheet, label_var, sheet_ids, target_class, mixed_labels)
        class_var, y = settled.variable, settled.y
        notes += settled.notes
    elif target_class is not None:
        raise MILError("A positive class is named, but the data has no class. Name the label.")

    aside = [find_column(rows, name).name for name in _as_list(ignore)]
    if group is not None:
        in_sheet = labels is not None and str(group) in labels.domain
        group_table, group_ids = (sheet, sheet_ids) if in_sheet else (rows, ids)
        group = find_column(group_table, group)
        aside.append(group.name)
    order = np.argsort(ids.codes, kind="stable")[np.count_nonzero(ids.codes < 0) :]
    table, repairs = instance_source(rows, order, keys, aside, label_name)
    notes += repairs
    if rows.has_weights():
        notes.append(Finding("weights", "The rows' weights are not used: every bag counts once."))
    instances = Instances(table, order, offsets_of(ids.counts()))
    features, x = summarise(instances, statistics)

    metas = _constant_columns(table, table.domain.metas, ids)
    if labels is not None:
        extra = [var for var in labels.domain if var.name not in table.domain and var != label_var]
        metas |= _constant_columns(labels, extra, sheet_ids)
    if group is not None:
        check_folds(folds)
        metas = {var: column for var, column in metas.items() if var.name != group.name}
        metas |= _fold_columns(group_table, group, group_ids, y, folds, notes)

    name = SEPARATOR.join(var.name for var in keys)
    metas = {var: column for var, column in metas.items() if var.name != name}
    cells = _cells(ids.values, instances, notes)
    metas = {with_role(StringVariable(name), BAGS): cells} | metas
    domain = _domain(features, class_var, list(metas))
    bags = Table.from_numpy(domain, x, y, side_by_side(list(metas.values()), len(cells)))
    bags.name = rows.name
    return bags


def _check_rows(rows: Table) -> None:
    if not isinstance(rows, Table):
        raise MILError(
            f"Bags are made from an Orange Table, not a {type(rows).__name__}. Use read_instances "
            "for a file, and Orange.data.table_from_frame for a DataFrame."
        )
    if not len(rows):
        raise MILError("The data has no rows. Check the file, and any filter before this step.")
    if bag_columns(rows):
        bag_cells(rows)
        raise MILError("The data is already a table of bags. To group it anew, unpack it first.")


def _as_list(names: Name | Sequence[Name]) -> list[Name]:
    return [names] if isinstance(names, str | Variable) else list(names)


def _id_columns(rows: Table, by: Name | Sequence[Name] | None) -> list[Variable]:
    keys = marked(rows.domain, BAG_ID) if by is None else _as_list(by)
    if not keys:
        names = [var.name for var in (*rows.domain.metas, *rows.domain.attributes)]
        raise MILError(f"Name the column that holds the bag id. The data has {listed(names, 8)}.")
    return list(dict.fromkeys(find_column(rows, key) for key in keys))


def _sheet_label(sheet: Table, label: Name | None, keys: Sequence[Variable]) -> Variable:
    var = label_column(sheet, label, "The table of labels")
    if var is not None:
        return var
    others = [var.name for var in sheet.domain if var.name not in {key.name for key in keys}]
    if len(others) != 1:
        raise MILError(f"Name the label's column in the table of labels: it has {listed(others)}.")
    return sheet.domain[others[0]]


def _cells(ids: Sequence[str], instances: Instances, notes: Sequence[Finding]) -> np.ndarray:
    source = Source(instances.table, tuple(notes))
    cells = np.empty(len(ids), object)
    for i, (start, stop) in enumerate(pairwise(instances.offsets.tolist())):
        cells[i] = Bag(ids[i], source, instances.rows[start:stop])
    return cells


def _per_bag(codes: np.ndarray, bags: Texts) -> tuple[np.ndarray, np.ndarray]:
    """For each bag, a row with a known code (or -1), and whether its other rows disagree."""
    known = np.flatnonzero((codes >= 0) & (bags.codes >= 0))
    owners = bags.codes[known]
    chosen = np.full(len(bags.values), -1)
    chosen[owners] = known
    varies = np.zeros(len(bags.values), bool)
    varies[owners[codes[known] != codes[chosen][owners]]] = True
    return chosen, varies


def _constant_columns(table: Table, variables: Sequence[Variable], bags: Texts) -> Columns:
    """Those of `variables` that have one value in each bag."""
    columns = {}
    for var in variables:
        column = table.get_column(var)
        codes = pd.factorize(column)[0]
        if var.is_string:
            codes[column == ""] = -1
        chosen, varies = _per_bag(codes, bags)
        if not varies.any():
            columns[with_role(var, None)] = np.where(chosen < 0, var.Unknown, column[chosen])
    return columns


def _fold_columns(
    table: Table, group: Variable, bags: Texts, y: np.ndarray, folds: int, notes: list[Finding]
) -> Columns:
    texts = read_texts(table, group)
    chosen, varies = _per_bag(texts.codes, bags)
    if varies.any():
        split = [bags.values[i] for i in np.flatnonzero(varies)]
        raise MILError(
            f'"{group.name}" cannot be the group: it differs between the rows of {listed(split)}. '
            "Choose a column that whole bags share, or add this one to the bag id."
        )
    texts = Texts(np.where(chosen < 0, -1, texts.codes[chosen]), texts.values).used()
    groups = number_groups(texts.codes)
    n_groups = int(groups.max()) + 1
    if n_groups < 2:
        raise MILError(
            f'All bags have one "{group.name}", so no folds can be made. Choose another.'
        )
    if n_groups < folds:
        message = f'"{group.name}" has {counted(n_groups, "group")}, so there are as many folds.'
        notes.append(Finding("few-groups", message))
        folds = n_groups
    classes = np.nan_to_num(y, nan=-1).astype(np.int64) if y.ndim == 1 else np.zeros_like(groups)
    fold_var = DiscreteVariable("fold", [str(i + 1) for i in range(folds)])
    return {
        with_role(StringVariable(group.name), GROUP): texts.strings(),
        fold_var: deal_folds(groups, classes, folds),
    }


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
