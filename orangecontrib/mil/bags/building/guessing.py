"""A first guess at the columns of the bag id and the label, for a person to check."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import chain

import numpy as np
import pandas as pd
from Orange.data import Table, Variable

from orangecontrib.mil.bags.building.clean import id_candidates
from orangecontrib.mil.bags.building.events import are_times, event_beside, evident_event
from orangecontrib.mil.bags.building.sheets import Keyed, choose_key
from orangecontrib.mil.bags.labels.survival import endpoints
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import as_in_file
from orangecontrib.mil.files.cells import column_named, read_ids, read_texts
from orangecontrib.mil.files.numerals import plain_whole
from orangecontrib.mil.marks import BAG_ID, WORD, marked
from orangecontrib.mil.tables import raw_column
from orangecontrib.mil.texts import (
    Texts,
    is_constant_within,
    name_words,
    row_of_each_bag,
    run_starts,
)

_ID_WORDS = {"id", "name", "molecule", "compound", "patient", "subject", "slide", "image", "file"}
_ID_WORDS |= {"sample", "case", "document", "recording", "smiles", "source", "person", "donor"}
_ID_WORDS |= {"mouse", "animal", "filename"}
_LABEL_WORDS = {"label", "class", "target", "outcome", "diagnosis", "response", "status", "active"}
_AMOUNT_WORDS = {"potency", "activity", "affinity", "yield", "rul", *_LABEL_WORDS}
_DESIGN_WORDS = {"group", "condition", "treatment", "disease", "genotype"}
# How and when the data was collected, and from whom: seldom what is to be predicted.
_NUISANCE_WORDS = {"batch", "plate", "run", "lot", "replicate", "rep", "operator", "site", "centre"}
_NUISANCE_WORDS |= {"center", "lab", "scanner", "instrument", "day", "date", "fold", "split"}
_NUISANCE_WORDS |= {"sex", "gender", "censored"}
_HINTS = {"bag", *_ID_WORDS, *_AMOUNT_WORDS, *_DESIGN_WORDS}
_AT_EACH_END = 12
_MOST_CLASSES = 30


def guess_ids(rows: Table, labels: Table | None = None) -> list[Variable]:
    """The marked columns; else the one that looks most like a bag id, if any does."""
    if columns := marked(rows.domain, BAG_ID):
        return columns
    candidates = _candidates(rows)
    named = {var: _classes(rows, var) for var in _named_labels(rows, candidates)[:2]}
    sheet = [] if labels is None else id_candidates(labels)
    scores = {}
    for var in candidates:
        # Concatenate makes a class of its Source ID, but no other class is an id.
        if var not in named or "id" in name_words(var.name):
            classes = next((texts for other, texts in named.items() if other != var), None)
            is_in_sheet = labels is not None and column_named(labels, var) is not None
            scores[var] = _id_score(rows, var, classes, sheet, is_in_sheet)
    best = max(scores, key=scores.__getitem__, default=None)
    return [best] if best is not None and scores[best] > 0 else []


def guess_sheet_id(rows: Table, by: Sequence[str], sheet: Table) -> Keyed | None:
    """The sheet's columns that are named like `by`; else the one that clearly holds the ids."""
    namesakes = [column_named(sheet, name) for name in by]
    if all(var is not None for var in namesakes):
        return Keyed(tuple(namesakes), read_ids(sheet, namesakes))
    keys = tuple(rows.domain[name] for name in by)
    if len(keys) > 1:
        return None
    return choose_key(id_candidates(sheet), Keyed(keys, read_ids(rows, keys)))


def guess_label(
    table: Table, by: Sequence[str], is_sheet: bool = False, taken: Sequence[str] = ()
) -> Variable | None:
    """A time comes before the column of its event, if that plainly is one."""
    if pair := endpoints(table.domain):
        return pair[0]
    found = _plain_label(table, by, is_sheet, taken)
    keys = [table.domain[name] for name in by if name in table.domain]
    if not keys or found in table.domain.class_vars:
        return found
    for var in (v for v in table.domain if v.name not in (*by, *taken) and not v.is_time):
        with suppress(MILError):
            if (event := event_beside(table, var, keys)) and found in (None, event):
                values = [*map(plain_whole, read_texts(table, event).used().values)]
                is_whole = is_constant_within(read_texts(table, var).codes, read_ids(table, keys))
                if is_whole and are_times(table, var) and evident_event(event.name, values):
                    return var
    return found


def _plain_label(
    table: Table, by: Sequence[str], is_sheet: bool = False, taken: Sequence[str] = ()
) -> Variable | None:
    """The class; else a column named like a label; else the only one that splits bags in two;
    else a number that is named like a measured outcome."""
    candidates = [var for var in _candidates(table) if var.name not in (*by, *taken)]
    named = _named_labels(table, candidates)
    keys = [table.domain[name] for name in by if name in table.domain]
    if not keys or (named and named[0] in table.domain.class_vars):
        return next(iter(named), None)
    ids = read_ids(table, keys)
    mixed, n_classes = {}, {}
    for var in candidates:
        if (var in named or not _is_nuisance(var)) and (classes := _classes(table, var)):
            mixed[var] = row_of_each_bag(classes.codes, ids)[1].mean() if ids.values else 1
            n_classes[var] = len(classes.values)
    # Labels of instances leave the negative bags unmixed. Kinds of instances mix in every bag.
    named = [var for var in named if mixed[var] <= 0.9]
    whole = [var for var, share in mixed.items() if not share]
    designed = [v for v in whole if name_words(v.name) & _DESIGN_WORDS and n_classes[v] > 1]
    halving = [var for var in whole if n_classes[var] == 2]
    if is_sheet and len(table.domain) == len(by) + 1:
        halving = candidates
    term_values = (
        var
        for var in candidates
        if var.is_continuous
        and name_words(var.name) & _AMOUNT_WORDS
        and is_constant_within(read_texts(table, var).codes, ids)
    )
    return next(chain(named or designed or halving[: len(halving) == 1], term_values), None)


def _candidates(table: Table) -> list[Variable]:
    """Ids and labels are named as such, or are not numbers, or stand at either end of a table."""
    features = [var for var in table.domain.attributes if WORD not in var.attributes]
    hinted = [var for var in features if name_words(var.name) & _HINTS]
    categorical = [var for var in features if var.is_discrete]
    chosen = {*hinted[:_AT_EACH_END]}
    for variables in (features, categorical):
        chosen.update(variables[:_AT_EACH_END], variables[-_AT_EACH_END:])
    return [*table.domain.metas, *(v for v in features if v in chosen), *table.domain.class_vars]


def _is_nuisance(var: Variable) -> bool:
    return bool(name_words(var.name) & _NUISANCE_WORDS)


def _named_labels(table: Table, candidates: Sequence[Variable]) -> list[Variable]:
    """The likeliest first: the classes, then those named like a label, with a Source ID last."""
    classes = [var for var in table.domain.class_vars if var in candidates]
    named = [
        var
        for var in reversed(candidates)
        if name_words(var.name) & _LABEL_WORDS and var not in classes and not _is_nuisance(var)
        if _classes(table, var)
    ]
    return sorted(classes + named, key=lambda var: "id" in name_words(var.name))


def _classes(table: Table, var: Variable) -> Texts | None:
    """The column, if it has few enough values to be a label."""
    if len(pd.unique(raw_column(table, var)[:1000])) > _MOST_CLASSES:
        return None
    texts = read_texts(table, var).used()
    return texts.renamed(value.casefold() for value in texts.values)


def _id_score(
    rows: Table, var: Variable, classes: Texts | None, sheet: Sequence[Keyed], is_in_sheet: bool
) -> float:
    """Zero unless the name, the order of the rows, the label or the sheet speaks for it."""
    column = as_in_file(var, rows.get_column(var))[1]
    if var.is_continuous and np.nansum(column[:1000] % 1) and not _is_named_like_id(var):
        return 0
    codes, values = pd.factorize(column)
    words = name_words(var.name)
    if len(values) < 2 or (len(values) > 0.9 * len(rows) and "bag" not in words):
        return 0
    in_blocks = len(run_starts(codes)) <= 1.2 * len(values)
    ids = Texts(codes, ("",) * len(values))
    fits_label = bool(classes and classes.values[1:] and is_constant_within(classes.codes, ids))
    evidence = 4 * ("bag" in words) + min(2 * len(words & _ID_WORDS), 3) + 5 * is_in_sheet
    if not evidence and _is_nuisance(var):
        return 0
    # A few blocks are as likely kinds of rows, in a sorted table, as bags.
    if evidence or len(values) >= (4 if fits_label else 8):
        evidence += 3 * fits_label + in_blocks
    if not is_in_sheet and (evidence or in_blocks or not var.is_continuous):
        evidence += 5 * _has_its_rows(sheet, rows, var, len(values))
    if not evidence:
        return 0
    return evidence + 3 * (len(values) > 3) + (not var.is_continuous) + len(values) / len(rows)


def _is_named_like_id(var: Variable) -> bool:
    """By its last word: "sample id" may be 17.1, but "sample weight" is a measurement."""
    return any(
        var.name.lower().endswith(word) for word in name_words(var.name) & {"bag", *_ID_WORDS}
    )


def _has_its_rows(sheet: Sequence[Keyed], rows: Table, var: Variable, n_values: int) -> bool:
    """Whether a sheet is a list of this column's values."""
    if not sheet or not 0.5 <= n_values / len(sheet[0].ids.codes) <= 2:
        return False
    return choose_key(sheet, Keyed((var,), read_texts(rows, var).used())) is not None
