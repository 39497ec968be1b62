"""The first stage: find the named columns, read their cells, and mend what a file has spoilt."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Table, Variable

from orangecontrib.mil.bags.building.column_roles import Group
from orangecontrib.mil.bags.building.events import are_times, event_beside
from orangecontrib.mil.bags.building.label_values import POLICIES, check_request
from orangecontrib.mil.bags.building.repairs import Repairs, mend_columns
from orangecontrib.mil.bags.building.sheets import Keyed
from orangecontrib.mil.bags.building.strays import holds_units, is_labelled, leave_out_strays
from orangecontrib.mil.bags.folds import check_folds
from orangecontrib.mil.bags.labels.survival import endpoints
from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.calls import Call, call_of, changed
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.cells import as_texts, column_named, find_column, read_ids, read_texts
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.headers import with_true_header
from orangecontrib.mil.files.numerals import plain_whole
from orangecontrib.mil.marks import BAG_ID, bag_columns, marked
from orangecontrib.mil.tables import Filled
from orangecontrib.mil.texts import Texts, category_order, name_words, natural_order
from orangecontrib.mil.wording import listed

Name: TypeAlias = str | Variable
Names: TypeAlias = Name | Sequence[Name]


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `make_bags`. A `label` of False is none, even if the data has a class."""

    rows: Table
    by: Names | None = None
    label: Name | Literal[False] | None = None
    labels: Table | None = None
    labels_by: Names | None = None
    covariates: Names = ()
    target_class: str | None = None
    mixed_labels: str = "error"
    ignore: Names = ()
    summaries: Sequence[str] | None = None
    use: Names = ()
    group: Name | Literal[False] | None = None
    batch: Name | Literal[False] | None = None
    folds: int = 10
    numeric: bool = False
    at_least: float | None = None
    event: Name | Literal[False] | None = None
    event_value: object = None
    order: Name | None = None
    position: Names = ()
    keep_empty: bool = False

    @property
    def call(self) -> Call:
        options = changed(self) | ({} if self.labels is None else {"labels": call_of(self.labels)})
        return Call("make_bags", call_of(options.pop("rows")), options)


DATA, SHEET = "The data", "The table of labels"
SIZE = "bag size"  # in `use` and `ignore`, it stands for the number of a bag's instances
_MOST_CANDIDATES = 50  # of a sheet's columns, for its id


class Rows(NamedTuple):
    """The instances. A row that is none has no id; the columns in `aside` are no features."""

    table: Table
    bags: Keyed
    aside: tuple[str, ...]
    repairs: Repairs


class Sheet(NamedTuple):
    """The table of labels. If `is_named`, the only one of the `candidates` is its id."""

    candidates: list[Keyed]
    is_named: bool
    columns: list[Filled]
    covariates: list[Filled]


@dataclass(frozen=True, eq=False)
class Cleaned:
    """`labels` are the columns that may be the label; `classes` has the cells of the first two."""

    request: Request
    rows: Rows
    sheet: Sheet | None
    labels: list[Variable]
    classes: dict[Variable, Texts]
    group: Group | None
    batch: Group | None
    event: Group | None
    notes: tuple[Finding, ...]


def clean(request: Request) -> Cleaned:
    request = _checked(request)
    rows, sheet = request.rows, request.labels
    keys = _id_columns(rows, request.by)
    sheet_keys = [] if sheet is None else _sheet_id_columns(sheet, request.labels_by, keys)
    covariates = [] if sheet is None else _columns(sheet, request.covariates, SHEET)
    labels = _label_columns(request, keys if sheet is None else [*sheet_keys, *covariates])
    request, labels, event = _with_event(request, labels, keys)
    is_number = request.numeric or request.at_least is not None
    read = read_texts if is_number else _read_classes
    classes = {var: read(rows if sheet is None else sheet, var) for var in labels[:2]}
    group, batch = (_read_group(request, name) for name in (request.group, request.batch))
    named = [each.name for each in (group, batch) if each]
    aside = [var.name for var in _columns(rows, _without_size(request.ignore, rows), DATA)]
    aside += [*named, *([event.name] if event else []), *map(str, _as_list(request.position))]

    ids, notes = leave_out_strays(
        rows, keys, read_ids(rows, keys), classes if sheet is None else {}
    )
    reserved = {var.name for var in (*keys, *classes)} | set(aside)
    repairs = _mend_rows(rows, reserved, ids.codes >= 0)
    notes += repairs.notes
    for var in _columns(rows, _without_size(request.use, rows), DATA):
        if var.name in reserved - set(named):
            raise MILError(
                f'"{var.name}" cannot be used by the rules, as it is the id or the label, or is to '
                "be ignored. Name it only once."
            )
        if var in rows.domain.metas and var.name not in repairs.mended:
            repairs.mended[var.name] = _as_feature(var, rows.get_column(var), repairs.told)
    cleaned_sheet = None
    if sheet is not None:
        cleaned_sheet, sheet_notes = _clean_sheet(sheet, sheet_keys, classes, covariates)
        notes += sheet_notes
    cleaned_rows = Rows(rows, Keyed(tuple(keys), ids), tuple(aside), repairs)
    return Cleaned(
        request, cleaned_rows, cleaned_sheet, labels, classes, group, batch, event, tuple(notes)
    )


def id_candidates(sheet: Table) -> list[Keyed]:
    """Each column of a sheet that could hold ids, with its cells."""
    candidates = []
    for var in (*sheet.domain.metas, *sheet.domain.variables)[:_MOST_CANDIDATES]:
        if not var.is_continuous or not (np.abs(sheet.get_column(var)) >= 2**53).any():
            candidates.append(Keyed((var,), read_ids(sheet, [var])))
    return candidates


def _checked(request: Request) -> Request:
    rows = _usable(request.rows, DATA)
    sheet = None if request.labels is None else _usable(request.labels, SHEET)
    if request.mixed_labels not in POLICIES:
        raise MILError(f'mixed_labels is "{request.mixed_labels}". Choose from {listed(POLICIES)}.')
    if sheet is None and (_as_list(request.labels_by) or _as_list(request.covariates)):
        raise MILError(
            "labels_by and covariates name columns of a table of labels, and there is none. Give "
            "it as labels."
        )
    check_request(request.numeric, request.at_least, request.target_class)
    check_folds(request.folds)
    if request.keep_empty and sheet is None:
        raise MILError(
            "keep_empty makes a bag of each row of a table of labels. Give it as labels."
        )
    order, position = (
        [v.name for v in _columns(rows, n, DATA)] for n in (request.order, request.position)
    )
    if len(order) > 1 or len(position) > 3:
        raise MILError("The order is one column, and the position up to three, such as x and y.")
    request = replace(request, order=next(iter(order), None), position=position)
    use, ignore = ([str(name) for name in _as_list(each)] for each in (request.use, request.ignore))
    of_sheet = [n for n in use if sheet is not None and n in sheet.domain and n not in rows.domain]
    request = replace(
        request,
        use=[name for name in use if name not in of_sheet],
        ignore=ignore,
        covariates=[*_as_list(request.covariates), *of_sheet],
    )
    target = None if request.target_class is None else plain_whole(str(request.target_class))
    return replace(request, rows=rows, labels=sheet, target_class=target)


def _usable(table: Table, what: str) -> Table:
    if not isinstance(table, Table):
        raise MILError(
            f"{what} must be an Orange Table or a DataFrame, not a {type(table).__name__}. Use "
            "read_instances for a file."
        )
    if not len(table):
        raise MILError(f"{what} has no rows. Check the file, and any filter before this step.")
    if bag_columns(table):
        bag_cells(table)
        raise MILError(f"{what} is already a table of bags. To use its rows, unpack it first.")
    return with_true_header(table)


def _as_list(names: Names | None) -> list:
    return [names] if isinstance(names, str | Variable) else [] if names is None else list(names)


def _without_size(names: Names, rows: Table) -> list:
    return [name for name in _as_list(names) if name != SIZE or name in rows.domain]


def _columns(table: Table, names: Names | None, where: str) -> list[Variable]:
    return list(dict.fromkeys(find_column(table, name, where) for name in _as_list(names)))


def _id_columns(rows: Table, by: Names | None) -> list[Variable]:
    keys = marked(rows.domain, BAG_ID) if by is None else _columns(rows, by, DATA)
    if not keys:
        names = [var.name for var in (*rows.domain.metas, *rows.domain.attributes)]
        raise MILError(f"Name the column that holds the bag id. The data has {listed(names, 8)}.")
    return keys


def _sheet_id_columns(sheet: Table, names: Names | None, keys: list[Variable]) -> list[Variable]:
    """Those named, else the namesakes of `keys`, else none."""
    if not (named := _columns(sheet, names, SHEET)):
        namesakes = [column_named(sheet, var) for var in keys]
        return [] if any(var is None for var in namesakes) else namesakes
    if len(named) != len(keys):
        raise MILError(
            f"The bag id is {listed([var.name for var in keys])} in the data, but "
            f"{listed([var.name for var in named])} in the table of labels. Choose as many "
            "columns in both, in the same order."
        )
    return named


def _label_columns(request: Request, taken: Sequence[Variable]) -> list[Variable]:
    table, where = (request.rows, DATA) if request.labels is None else (request.labels, SHEET)
    if request.label is False:
        return []
    if request.label is not None:
        return [find_column(table, request.label, where)]
    class_vars = table.domain.class_vars
    if request.labels is not None:
        free = [var for var in table.domain if var not in taken]
        return [var for var in free if var in class_vars] or free
    # Concatenate makes a class of its Source ID. Any other class that is the id is a mistake.
    return [var for var in class_vars if var not in taken or "id" not in name_words(var.name)]


def _with_event(
    request: Request, labels: list[Variable], keys: list[Variable]
) -> tuple[Request, list[Variable], Group | None]:
    """A time that has an event beside it is a number, and the only label."""
    table, name = request.rows if request.labels is None else request.labels, request.event
    if (pair := endpoints(table.domain)) and pair[0] in labels and name is None:
        value = pair[1].values[-1] if pair[1].is_discrete else 1
        labels, name, request = (
            [pair[0]],
            pair[1],
            replace(request, event=pair[1], event_value=value),
        )
    labels = [var for var in labels if not name or var.name != str(name)]
    is_of_classes = request.target_class is not None and request.at_least is None
    if name is None and len(labels) == 1 and not is_of_classes:
        name = event_beside(table, labels[0], keys if request.labels is None else [])
        if name and not (request.numeric or are_times(table, labels[0])):
            name = None
    if not name:
        if request.event_value is not None:
            raise MILError("event_value is a value of the event's column. Name that in event.")
        return request, labels, None
    if not labels:
        raise MILError(f'"{name}" is the event. Choose the time to it as the label.')
    var = find_column(table, name, DATA if request.labels is None else SHEET)
    event = Group(var.name, read_texts(table, var), request.labels is not None)
    return replace(request, numeric=request.at_least is None), labels, event


def _read_classes(table: Table, var: Variable) -> Texts:
    texts = read_texts(table, var)
    return texts.renamed(map(plain_whole, texts.values))


def _read_group(request: Request, name: Name | Literal[False] | None) -> Group | None:
    if name is None or name is False:
        return None
    in_sheet = request.labels is not None and str(name) in request.labels.domain
    table = request.labels if in_sheet else request.rows
    var = find_column(table, name)
    return Group(var.name, read_texts(table, var), in_sheet)


def _mend_rows(rows: Table, reserved: set[str], kept: np.ndarray) -> Repairs:
    if sp.issparse(rows.X):
        return Repairs({}, set(), [])
    variables = [*rows.domain.attributes, *(var for var in rows.domain.metas if var.is_string)]
    return mend_columns(rows, [var for var in variables if var.name not in reserved], kept)


def _clean_sheet(
    sheet: Table, keys: list[Variable], labels: dict[Variable, Texts], covariates: list[Variable]
) -> tuple[Sheet, list[Finding]]:
    kept = np.ones(len(sheet), bool)
    kept[0] = is_labelled(0, labels) or not holds_units(sheet, 0)
    others = [var for var in sheet.domain if var not in keys and var not in labels]
    carried = {var.name for var in others if var not in covariates}
    repairs = mend_columns(sheet, others, kept, carried)
    columns = {
        var: _in_order(*repairs.mended.get(var.name, (var, sheet.get_column(var))))
        for var in sheet.domain
    }
    candidates = [Keyed(tuple(keys), read_ids(sheet, keys))] if keys else id_candidates(sheet)
    features = [_as_feature(*columns[var], repairs.told) for var in covariates]
    return Sheet(candidates, bool(keys), list(columns.values()), features), repairs.notes


def _in_order(var: Variable, column: np.ndarray) -> Filled:
    if not var.is_discrete or (order := category_order(var.values)) == list(var.values):
        return var, column
    codes = Texts.from_floats(column, var.values).in_order(order).floats()
    return DiscreteVariable(var.name, order), codes


def _as_feature(var: Variable, column: np.ndarray, told: set[str]) -> Filled:
    """New instances cannot compute it as the sheet did, so it is known by its name alone."""
    if var.is_primitive():
        return var.copy(compute_value=None), column
    texts = as_texts(var, column)
    if var.name in told:
        raise MILError(
            f'"{var.name}" cannot be used by the rules, because its dates or numbers are text: '
            f"{listed(texts.values, 3)}. Write dates like 2024-03-31 and numbers without words, "
            "or choose the column's type in Edit Domain."
        )
    texts = texts.in_order(natural_order(texts.values))
    return DiscreteVariable(var.name, texts.values), texts.floats()
