"""MIL Data's background work: filling in the choices, making the bags, and auditing them."""

from collections.abc import Iterable, Sequence
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field, replace
from typing import Any, cast

import numpy as np
from Orange.data import Table, Variable
from Orange.widgets.utils.concurrent import TaskState

from orangecontrib.mil.bags.audit import audit_bags
from orangecontrib.mil.bags.building.clean import SIZE, Request
from orangecontrib.mil.bags.building.column_roles import ColumnRole, Role
from orangecontrib.mil.bags.building.guessing import guess_ids, guess_label, guess_sheet_id
from orangecontrib.mil.bags.building.label_values import (
    MOST_CLASSES,
    MixedLabelsError,
    NotClassesError,
    round_middle,
)
from orangecontrib.mil.bags.building.make import build_bags, unpack_bags
from orangecontrib.mil.bags.building.sheets import could_be_chance
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.classes import cut_classes
from orangecontrib.mil.bags.labels.survival import Survival, endpoints
from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.errors import MILError, QuestionError
from orangecontrib.mil.files.cells import read_texts
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.headers import with_true_header
from orangecontrib.mil.files.numerals import is_quantity, plain_whole
from orangecontrib.mil.marks import BAG_ID, WORD, bag_columns, marked
from orangecontrib.mil.widgets.common.background import progress_of
from orangecontrib.mil.widgets.mildata.choices import (
    CLASSES,
    CUT,
    NUMBER,
    OF_A_LABEL,
    SURVIVAL,
    Choices,
)
from orangecontrib.mil.wording import listed


@dataclass
class Product:
    """As much as could be done. `choices` is None when there was nothing to choose."""

    choices: Choices | None = None
    doubts: tuple[str, ...] = ()  # the guessed fields of `choices` that a person should check
    columns: list[Variable] = field(default_factory=list)
    sheet_columns: list[Variable] | None = None
    roles: list[ColumnRole] = field(default_factory=list)
    classes: tuple[str, ...] = ()
    label_as: str = ""  # as in `Choices`, but as it came out; empty if the label is not numbers
    numbers: np.ndarray | None = None  # each bag's, if the label is kept as a number or cut
    at_least: float | None = None
    event_values: tuple[str, ...] = ()  # of the event's column, if the label is a time to it
    bags: Table | None = None
    instances: Table | None = None
    findings: tuple[Finding, ...] = ()
    error: str = ""
    question: QuestionError | None = None  # the error, if buttons can answer it
    needs_policy: bool = False  # the error is one of mixed labels


def run(
    data: Table,
    labels: Table | None,
    choices: Choices,
    mixed_labels: str,
    folds: int,
    state: TaskState,
) -> Product:
    product = Product()
    progress = progress_of(state)
    try:
        if bag_columns(data):
            bags = data
        else:
            progress(0.0, "Making bags…")
            bags = _group(product, data, labels, choices, mixed_labels, folds)
        progress(0.4, "Checking bags…")
        product.findings += audit_bags(bags)
        progress(0.8)
        product.instances = unpack_bags(bags)
        product.bags = bags
    except MILError as error:
        product.error, product.needs_policy = str(error), isinstance(error, MixedLabelsError)
        if isinstance(error, QuestionError):
            product.question, product.error = error, error.question
    return product


def _group(
    product: Product,
    rows: Table,
    labels: Table | None,
    choices: Choices,
    mixed_labels: str,
    folds: int,
) -> Table:
    rows = with_true_header(rows)
    product.columns = _offered(rows)
    if labels is not None:
        labels = with_true_header(labels)
        product.sheet_columns = _offered(labels)
    choices, product.doubts = completed(choices, rows, labels)
    product.choices, product.roles = choices, _chosen_roles(choices, rows, labels)
    if len(rows) and not choices.by:
        raise MILError("Choose the bag id: the column that says which rows belong together.")
    _require(choices.by, rows, "the data")
    if labels is not None:
        _require(choices.labels_by, labels, "the table of labels")

    sheet, label = (rows, choices.label) if labels is None else (labels, choices.sheet_label)
    if label and label not in sheet.domain:
        where = "the data" if labels is None else "the table of labels"
        message = f'The label "{label}" is not in {where}, so the bags have none.'
        product.findings, label = (Finding("absent-label", message),), ""
    if label:
        texts = read_texts(sheet, sheet.domain[label])
        product.classes = texts.values[:MOST_CLASSES]
        product.label_as = _label_as(choices.label_as, texts.used().values)
    wanted = [name for name in choices.covariates if name not in (label, *choices.labels_by)]
    covariates = [name for name in wanted if labels is not None and name in labels.domain]
    if absent := [name for name in wanted if name not in covariates]:
        message = f"No table of labels with {listed(absent)} is connected, so rules cannot use it."
        product.findings += (Finding("absent-covariates", message),)
    free = {SIZE, *(var.name for var in rows.domain)} - set(choices.by)
    request = Request(
        rows,
        by=choices.by,
        label=label or False,
        labels=labels,
        labels_by=None if labels is None else choices.labels_by,
        covariates=covariates,
        target_class=choices.target_class if choices.target_class in product.classes else None,
        mixed_labels=mixed_labels,
        use=[
            name
            for name in choices.use
            if name in free and name not in (label, choices.group, choices.batch, choices.event)
        ],
        ignore=[name for name in choices.ignore if name in free],
        group=False if choices.group == "" else choices.group,
        batch=False if choices.batch == "" else choices.batch,
        folds=folds,
        order=choices.order or None,
        position=choices.position,
        keep_empty=choices.keep_empty and labels is not None,
        **_event_options(choices, label),
    )
    bags, product.roles = _labelled(product, request, choices)
    if pair := endpoints(bags.domain):
        values = read_texts(sheet, sheet.domain[pair[1].name]).used().values
        product.event_values = (*dict.fromkeys([pair[1].values[1], *map(plain_whole, values)]),)
        product.label_as, product.numbers = SURVIVAL, cast(Survival, label_of(bags)).lifetimes.times
    elif product.label_as == SURVIVAL:
        raise MILError("Give the role Event to the column that says whether the event happened.")
    product.roles += _lost_roles(choices, product.roles)
    product.classes = getattr(bags.domain.class_var, "values", ())
    return bags


def _event_options(choices: Choices, label: str | None) -> dict[str, Any]:
    if not label or choices.event == "":
        return {"event": False}
    return {"event": choices.event, "event_value": choices.event and choices.event_value}


def _label_as(chosen: str, values: Sequence[str]) -> str:
    if chosen in (NUMBER, CUT, SURVIVAL):
        return chosen
    return (
        CLASSES
        if len(values) > 2 and 2 * sum(map(is_quantity, values[:999])) > len(values[:999])
        else ""
    )


def _labelled(
    product: Product, request: Request, choices: Choices
) -> tuple[Table, list[ColumnRole]]:
    """Unless the user has said how to take it, a label that looks like a number is one."""
    if product.label_as not in (NUMBER, CUT, SURVIVAL):
        may_change = product.label_as and not choices.label_as
        with suppress(NotClassesError) if may_change else nullcontext():
            bags, roles = build_bags(request)
            notes = bag_cells(bags[:1])[0].origin.notes
            if not (may_change and any(note.kind == "numeric-label" for note in notes)):
                return bags, roles
        product.label_as = NUMBER
    product.classes = ()
    bags, roles = build_bags(replace(request, numeric=True, target_class=None))
    label = label_of(bags)
    values = np.abs(label.y) if endpoints(bags.domain) else label.y
    product.numbers = numbers = values[label.known]
    if product.label_as != CUT or not len(numbers):
        return bags, roles
    cut = product.at_least = round_middle(numbers) if choices.at_least is None else choices.at_least
    target = choices.target_class if choices.target_class in cut_classes(cut) else None
    return build_bags(replace(request, at_least=cut, target_class=target))


def _require(ids: tuple[str, ...], table: Table, where: str) -> None:
    for name in ids:
        if name not in table.domain:
            raise MILError(f'The bag id "{name}" is not in {where}. Bring it back, or choose anew.')


def _offered(table: Table) -> list[Variable]:
    features = [var for var in table.domain.attributes if WORD not in var.attributes]
    return [*table.domain.metas, *table.domain.class_vars, *features]


def _chosen_roles(choices: Choices, rows: Table, labels: Table | None) -> list[ColumnRole]:
    """For when no bags can be made, and a role may have to be changed for that."""
    label = choices.label if labels is None else choices.sheet_label
    named = dict.fromkeys(choices.covariates, Role.ATTRIBUTE) | dict.fromkeys(
        choices.ignore, Role.CARRIED
    )
    named |= dict.fromkeys((*choices.by, *choices.labels_by), Role.BAG_ID)
    named |= {
        choices.group or "": Role.GROUP,
        choices.batch or "": Role.BATCH,
        choices.event or "": Role.EVENT,
        choices.order: Role.ORDER,
        **dict.fromkeys(choices.position, Role.POSITION),
        label or "": Role.LABEL,
    }
    roles = {v.name: ColumnRole(v.name, named.get(v.name, Role.FEATURE)) for v in _offered(rows)}
    for var in () if labels is None else _offered(labels):
        roles.setdefault(
            var.name, ColumnRole(var.name, named.get(var.name, Role.CARRIED), in_sheet=True)
        )
    return [*roles.values(), *_lost_roles(choices, roles.values())]


def _lost_roles(choices: Choices, roles: Iterable[ColumnRole]) -> list[ColumnRole]:
    """A chosen column that is gone stays on show, so that its role can be taken back."""
    chosen = dict.fromkeys(choices.covariates, Role.ATTRIBUTE)
    chosen |= {choices.group or "": Role.GROUP, choices.batch or "": Role.BATCH}
    chosen |= {choices.event or "": Role.EVENT, choices.order: Role.ORDER}
    chosen |= dict.fromkeys(choices.position, Role.POSITION)
    present = {"", *(each.name for each in roles)}
    lost = {name: role for name, role in chosen.items() if name not in present}
    return [ColumnRole(name, role, "It is missing.", in_sheet=True) for name, role in lost.items()]


# --- Filling in what the user of MIL Data has not chosen


def completed(
    choices: Choices, rows: Table, labels: Table | None
) -> tuple[Choices, tuple[str, ...]]:
    """The choices with their guesses, and the names of those that the tables leave in doubt."""
    evident = set()
    if labels is not None:
        choices = choices.beside(labels.domain)
    choices = _with_id(choices, rows, labels)
    if choices.by == tuple(var.name for var in marked(rows.domain, BAG_ID)):
        evident.add("by")

    name, table, keys = "label", rows, choices.by
    if labels is not None:
        if not choices.labels_by or "labels_by" in choices.guessed:
            can_guess = choices.by and all(key in rows.domain for key in choices.by)
            found = guess_sheet_id(rows, choices.by, labels) if can_guess else None
            names = tuple(var.name for var in found.keys) if found else ()
            choices = choices.guessing("labels_by", names)
            if found and (_are_alike(names, choices.by) or not could_be_chance(found)):
                evident.add("labels_by")
        name, table, keys = "sheet_label", labels, choices.labels_by
    choices = _with_label(choices, name, table, keys)
    own = (endpoints(table.domain) or ())[:1] or table.domain.class_vars
    if [getattr(choices, name)] == [var.name for var in own]:
        evident.add(name)
    return choices, tuple(field for field in choices.guessed if field not in evident)


def _with_id(choices: Choices, rows: Table, labels: Table | None) -> Choices:
    if choices.by and "by" not in choices.stale:
        return choices
    by = tuple(var.name for var in guess_ids(rows, labels))
    if marked(rows.domain, BAG_ID) and choices.by and choices.by[0] not in rows.domain:
        # They were for another kind of file with the same features.
        choices = Choices(ignore=choices.ignore, use=choices.use, sheet=choices.sheet)
    if not by and all(name in rows.domain for name in choices.by):
        by = choices.by  # as when new rows lack the label that spoke for it
    return choices.guessing("by", by)


def _with_label(choices: Choices, name: str, table: Table, keys: tuple[str, ...]) -> Choices:
    before, is_sheet = getattr(choices, name), name == "sheet_label"
    is_guess = name in choices.guessed
    if before is not None and not (is_guess and (name in choices.stale or before in keys)):
        return choices
    if is_sheet and not keys:  # until the sheet's id is known, any column might be that
        return choices.guessing(name, None)
    found = guess_label(table, keys, is_sheet, choices.covariates if is_sheet else choices.ignore)
    label = found and found.name
    if label is None and before and not is_sheet and before not in table.domain:
        return choices  # rows to predict: the audit says which label they lack
    if before is not None and label != before:
        choices = replace(choices, **OF_A_LABEL)
    return choices.guessing(name, label)


def _are_alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    return [name.strip().lower() for name in first] == [name.strip().lower() for name in second]
