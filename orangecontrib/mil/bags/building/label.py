"""The second stage: choose the sheet's id and the label, and give each bag what is known of it."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import cast

import numpy as np
from Orange.data import Variable

from orangecontrib.mil.bags.building.clean import DATA, SHEET, Cleaned, Request, Rows, Sheet
from orangecontrib.mil.bags.building.column_roles import ColumnRole, Group, Role
from orangecontrib.mil.bags.building.empty import with_empty_bags
from orangecontrib.mil.bags.building.events import settle_events
from orangecontrib.mil.bags.building.ids import constant_columns, id_notes
from orangecontrib.mil.bags.building.label_values import cut_numbers, settle_labels, settle_numbers
from orangecontrib.mil.bags.building.sheets import Keyed, choose_key, could_be_chance, match_sheet
from orangecontrib.mil.bags.labels import label_for
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.labels.numbers import Numbers
from orangecontrib.mil.bags.labels.survival import Survival
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.numerals import plain_whole
from orangecontrib.mil.marks import COVARIATE, SHEET_ID, with_role
from orangecontrib.mil.tables import Filled
from orangecontrib.mil.texts import Texts, row_of_each_bag
from orangecontrib.mil.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Labelled:
    """Beside `rows`, each column has a cell for each bag, in the order of the ids."""

    request: Request
    rows: Rows
    class_var: Variable | None
    y: np.ndarray
    group: Group | None
    batch: Group | None
    event: ColumnRole | None
    event_var: Variable | None  # which stands beside `class_var`, unless that was cut in two
    carried: list[Filled]  # the sheet's other columns
    dropped: list[str]  # those of them that differ between the rows of one bag
    covariates: list[Filled]
    listed_by: list[str]  # the sheet's id columns, if each of its rows is a bag
    notes: tuple[Finding, ...]

    @property
    def class_vars(self) -> list[Variable]:
        return [var for var in (self.class_var, self.event_var) if var is not None]


def label(cleaned: Cleaned) -> Labelled:
    listed_by: list[str] = []
    if cleaned.request.keep_empty and cleaned.sheet is not None:
        keys, owned = _sheet_owners(cleaned.sheet, cleaned.rows.bags)[0]
        own = next(each.ids for each in cleaned.sheet.candidates if each.keys == keys)
        cleaned, listed_by = with_empty_bags(cleaned, own, owned), [var.name for var in keys]
    request, rows, sheet = cleaned.request, cleaned.rows, cleaned.sheet
    notes = [*cleaned.notes, *id_notes(rows.bags.keys, rows.bags.ids.values)]
    owners = rows.bags  # of the rows that have the labels
    if sheet is not None:
        owners, found = _sheet_owners(sheet, rows.bags)
        notes += found
    var = _label_column(cleaned, owners)
    class_var, y = None, np.empty((len(owners.ids.values), 0))
    event, event_var = None, None
    if var is not None and not (request.numeric or request.at_least is not None):
        texts, policy = cleaned.classes[var], request.mixed_labels
        class_var, y, found = settle_labels(var, texts, owners, request.target_class, policy)
        notes += found
    elif var is not None:
        class_var, y, found = settle_numbers(
            var, cleaned.classes[var], owners, request.mixed_labels
        )
        notes += found
        if cleaned.event:
            column, asked = _of_whole_bags(cleaned.event, "event", owners.ids), request.event_value
            value = None if asked is None else plain_whole(str(asked))
            event_var, y, found = settle_events(class_var, y, column, value, owners.ids.values)
            why = f'"{event_var.values[1]}" means the event. Any other value is censored.'
            event = ColumnRole(column.name, Role.EVENT, why, not request.event, column.in_sheet)
            notes += found
        if request.at_least is not None:
            class_var, y, found = _cut(request, label_for(class_var, y), owners.ids.values)
            event_var, notes = None, notes + found
    group, batch = (
        each and _of_whole_bags(each, role, (owners if each.in_sheet else rows.bags).ids)
        for each, role in ((cleaned.group, "group"), (cleaned.batch, "batch"))
    )
    carried, dropped, covariates = [], [], []
    if sheet is not None:
        used = {each.name for each in (*owners.keys, var, event_var) if each is not None}
        others = [(each, column) for each, column in sheet.columns if each.name not in used]
        carried = constant_columns(others, owners.ids)
        kept = {each.name for each, _ in carried}
        dropped = [each.name for each, _ in others if each.name not in kept]
        covariates = [_covariate(each, used, rows, owners) for each in sheet.covariates]
    return Labelled(
        request,
        rows,
        class_var,
        y,
        group,
        batch,
        event,
        event_var,
        carried,
        dropped,
        covariates,
        listed_by,
        tuple(notes),
    )


def _cut(
    request: Request, label: Label, ids: Sequence[str]
) -> tuple[Variable, np.ndarray, list[Finding]]:
    y, at_least = label.y, cast(float, request.at_least)
    if isinstance(label, Survival):
        is_open = label.known & ~label.events & (np.abs(y) < at_least)
        names = tuple(ids[i] for i in np.flatnonzero(is_open))
        message = f"{listed(names)} were last seen before {at_least:g}, and so have no label."
        notes, y = (
            [Finding("no-label", message, names)] * bool(names),
            np.where(is_open, np.nan, abs(y)),
        )
    else:
        notes = [*cast(Numbers, label).wild_findings(ids, "")]
    return *cut_numbers(label.name, y, at_least, request.target_class), notes


def _sheet_owners(sheet: Sheet, bags: Keyed) -> tuple[Keyed, list[Finding]]:
    """The sheet's id columns, with the bag of each of its rows."""
    chosen = sheet.candidates[0] if sheet.is_named else None
    if chosen is None and len(bags.keys) == 1:
        chosen = choose_key(sheet.candidates, bags)
    if chosen is None:
        raise MILError(
            f"The table of labels needs the bag id, {listed([var.name for var in bags.keys])}, and "
            f"none of its columns clearly holds ids such as {listed(bags.ids.values[:2])}. Choose "
            "its id in MIL Data, or name it in labels_by. If it is keyed by something else, add "
            "it to the rows with Merge Data."
        )
    owners, notes = match_sheet(chosen, bags)
    if not sheet.is_named and could_be_chance(chosen):
        message = (
            f'"{chosen.name}" is taken as the id in the table of labels, as its numbers are those '
            f'of "{bags.name}". This is a guess: name the column in labels_by.'
        )
        notes.insert(0, Finding("guessed-id", message))
    if nameless := int(np.count_nonzero((chosen.ids.codes < 0) & _filled_rows(sheet))):
        message = f'Left out {counted(nameless, "row")} of the table of labels with no id in "'
        notes.append(Finding("missing-ids", f'{message}{chosen.name}".'))
    return Keyed(chosen.keys, owners), notes


def _filled_rows(sheet: Sheet) -> np.ndarray:
    filled = np.zeros(len(sheet.columns[0][1]), bool)
    for var, column in sheet.columns:
        filled |= column != "" if var.is_string else ~np.isnan(column)
    return filled


def _label_column(cleaned: Cleaned, owners: Keyed) -> Variable | None:
    request, found = cleaned.request, cleaned.labels
    if request.label is None and cleaned.sheet is not None:
        found = [var for var in found if var not in owners.keys]
    if len(found) > 1:
        where, names = DATA if cleaned.sheet is None else SHEET, [var.name for var in found]
        raise MILError(
            f"{where} has several columns that may be the label: {listed(names)}. Name one."
        )
    if not found and request.target_class is not None:
        raise MILError("A positive class is named, but the data has no class. Name the label.")
    if not found and (request.numeric or request.at_least is not None):
        raise MILError("A numeric label is asked for, but the data has no class. Name the label.")
    if tuple(found) == owners.keys:
        raise MILError(f'"{owners.name}" cannot be both the bag id and the label. Change either.')
    return found[0] if found else None


def _of_whole_bags(group: Group, role: str, owners: Texts) -> Group:
    chosen, varies = row_of_each_bag(group.texts.codes, owners)
    if varies.any():
        split = [owners.values[i] for i in np.flatnonzero(varies)]
        raise MILError(
            f'"{group.name}" cannot be the {role}: it differs between the rows of {listed(split)}. '
            "Choose a column that whole bags share, or add this one to the bag id."
        )
    return group._replace(texts=group.texts.take(chosen).used())


def _covariate(column: Filled, used: set[str], rows: Rows, owners: Keyed) -> Filled:
    name = column[0].name
    if name in used:
        raise MILError(
            f'"{name}" cannot be a covariate, as it is the label or the id. Choose another column.'
        )
    if name in rows.table.domain:
        raise MILError(
            f'"{name}" cannot be a covariate, as the data has a column of that name too. Rename '
            "one of them in Edit Domain."
        )
    if not (shared := constant_columns([column], owners.ids)):
        raise MILError(
            f'"{name}" cannot be a covariate, as it differs between rows of the table of labels '
            "that have one id. Keep one row for each bag."
        )
    var = with_role(shared[0][0], COVARIATE)
    var.attributes[SHEET_ID] = json.dumps([key.name for key in owners.keys])
    return var, shared[0][1]
