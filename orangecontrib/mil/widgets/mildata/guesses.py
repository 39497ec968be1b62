"""Filling in what the user of MIL Data has not chosen."""

from dataclasses import replace

from Orange.data import Table

from orangecontrib.mil.data.building.guessing import guess_ids, guess_label, guess_sheet_id
from orangecontrib.mil.data.building.sheets import could_be_chance
from orangecontrib.mil.data.marks import BAG_ID, marked
from orangecontrib.mil.widgets.mildata.choices import Choices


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
    if [getattr(choices, name)] == [var.name for var in table.domain.class_vars]:
        evident.add(name)
    return choices, tuple(field for field in choices.guessed if field not in evident)


def _with_id(choices: Choices, rows: Table, labels: Table | None) -> Choices:
    if choices.by and "by" not in choices.stale:
        return choices
    by = tuple(var.name for var in guess_ids(rows, labels))
    if marked(rows.domain, BAG_ID) and choices.by and choices.by[0] not in rows.domain:
        # They were for another kind of file with the same features.
        choices = Choices(ignore=choices.ignore, sheet=choices.sheet)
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
        choices = replace(choices, target_class=None, label_as="", at_least=None)
    return choices.guessing(name, label)


def _are_alike(first: tuple[str, ...], second: tuple[str, ...]) -> bool:
    return [name.strip().lower() for name in first] == [name.strip().lower() for name in second]
