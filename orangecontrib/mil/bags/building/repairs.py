"""Mending the columns that Orange read as categories or text because of a few odd cells."""

import re
from collections.abc import Collection, Iterator, Sequence
from typing import NamedTuple

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Table, Variable

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import cofactor_of, rescaled
from orangecontrib.mil.files.cells import as_texts
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.numerals import (
    common_mark,
    is_blank,
    is_number,
    is_quantity,
    marks_shown,
    read_numbers,
    without_percent,
)
from orangecontrib.mil.marks import NUMERALS
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.tables import Filled, raw_column
from orangecontrib.mil.texts import Texts, integer_codes, is_plain_number, natural_order
from orangecontrib.mil.wording import listed

_SAMPLE = 1000
_MOST_CODES = 40
_AS_CATEGORIES = "is used as categories"


class Repairs(NamedTuple):
    """By the columns' names: those that were mended, and those that a note says were not."""

    mended: dict[str, Filled]
    told: set[str]
    notes: list[Finding]


def mend_columns(
    table: Table, variables: Sequence[Variable], kept: np.ndarray, carried: Collection[str] = ()
) -> Repairs:
    """Those of `variables` that a clean file of the rows `kept` would have given otherwise.

    Rules do not use the columns named in `carried`, so one that cannot be mended stays as it is.
    """
    repairs = Repairs({}, set(), [])
    sample = np.flatnonzero(kept[np.argmax(kept) :][: 100 * _SAMPLE])[:_SAMPLE] + np.argmax(kept)
    textual = [var for var in variables if not var.is_continuous and var.compute_value is None]
    glances = {var: _sampled_values(var, raw_column(table, var), sample, kept) for var in textual}
    numeric = [seen for var, seen in glances.items() if _mostly_numbers(var, seen)]
    mark = common_mark([*numeric, *_fractions(table, variables)] if numeric else [])
    for var, seen in glances.items():
        column = raw_column(table, var)
        try:
            doubt = _date_note(var, seen)
            if doubt is None and (var.is_discrete or _mostly_numbers(var, seen)):
                doubt = _mend(var, column, kept, repairs.mended, mark)
        except MILError as error:
            if var.name not in carried:
                raise
            doubt = Finding("not-numeric", str(error))
        if doubt and var.name not in carried:
            repairs.notes.append(doubt)
            repairs.told.add(var.name)
        elif doubt:
            repairs.notes.append(_carried_note(var, seen))
    repairs.notes.extend(_repair_notes(repairs.mended))
    if mark == ",":
        _refuse_thousands(table, [var for var in variables if var.name not in carried])
    return repairs


def _sampled_values(
    var: Variable, column: np.ndarray, sample: np.ndarray, kept: np.ndarray
) -> Sequence[str]:
    """From the first rows, and from all over the table, as a column may start with a gap."""
    spread = np.arange(0, len(column), max(1, len(column) // _SAMPLE))
    return as_texts(var, column[np.append(sample, spread[kept[spread]])]).used().values


def _date_note(var: Variable, values: Sequence[str]) -> Finding | None:
    if (date := date_among(values)) is None:
        return None
    return Finding(
        "text-dates",
        f'"{var.name}" {_fate(var)}, because its dates or times, such as "{date}", are text. For '
        "rules to compare them, write them like 2024-03-31 15:30 and leave unknown ones empty, or "
        "make the column a time in Edit Domain and a feature in Select Columns.",
    )


def _carried_note(var: Variable, values: Sequence[str]) -> Finding:
    odd = next((value for value in values if not is_plain_number(value)), values[0])
    return Finding(
        "carried-as-text",
        f'"{var.name}" is carried along as text, because it holds "{odd}". For plots to take it as '
        "a time or a number, write dates like 2024-03-31, and numbers without words.",
    )


def _fate(var: Variable) -> str:
    return _AS_CATEGORIES if var.is_discrete else "is not used as a feature"


def _mend(
    var: Variable,
    column: np.ndarray,
    kept: np.ndarray,
    mended: dict[str, Filled],
    mark: str,
) -> Finding | None:
    """Adds the column to `mended` if it needs that, or gives the note on why it cannot be."""
    texts = as_texts(var, column).only(kept).used()
    gone = _raw_values(var, column) - set(texts.values)
    doubt = None
    if _mostly_numbers(var, texts.values):
        doubt = _code_note(var, texts.values)
        # Clean numbers are text because someone chose so.
        is_clean = all(map(is_plain_number, (*texts.values, *gone)))
        if doubt is None and (NUMERALS in var.attributes or not is_clean):
            mended[var.name] = _as_numbers(var, texts, mark)
            return None
        if doubt and var.is_string and any(map(is_number, texts.values)):
            texts = texts.in_order(natural_order(texts.values))
            mended[var.name] = DiscreteVariable(var.name, texts.values), texts.floats()
            return doubt
    if var.is_discrete and gone:
        if set(texts.values) - set(var.values):  # stray spaces have had a say in the order
            texts = texts.in_order(natural_order(texts.values))
        mended[var.name] = DiscreteVariable(var.name, texts.values), texts.floats()
    return doubt


def _raw_values(var: Variable, column: np.ndarray) -> set[str]:
    """What Orange took for values."""
    if var.is_discrete:
        return set(Texts(integer_codes(np.asarray(column, float)), var.values).used().values)
    return {cell for cell in set(column) if isinstance(cell, str)} - var.unknown_str


def _code_note(var: Variable, values: Sequence[str]) -> Finding | None:
    """Whole numbers with a few words may well be codes: the chromosomes 1 to 22, X and Y, or the
    grades 1, 2 and "none". Many of them, or some beside "<20", are measurements."""
    few = len(values) <= 10
    words = (
        value
        for value in values
        if not is_number(value)
        and (not is_blank(value) or (few and value.lower() in ("none", "nil")))
    )
    word, numbers = next(words, None), [*filter(is_number, values)]
    if word is None or not all(number.lstrip("-").isdigit() for number in numbers):
        return None
    is_bound = is_quantity(word) and (var.is_string or not few)
    if numbers and (is_bound or len(numbers) > _MOST_CODES):
        return None
    return Finding(
        "not-numeric",
        f'"{var.name}" {_AS_CATEGORIES if numbers else _fate(var)}, because it holds "{word}". If '
        "it is a measurement, keep only numbers in it.",
    )


def _mostly_numbers(var: Variable, values: Sequence[str]) -> bool:
    values = without_percent([value for value in values[:_SAMPLE] if not is_blank(value)])
    few_categories = var.is_discrete and len(values) <= 10
    numbers = sum(map(is_number if few_categories else is_quantity, values))
    return numbers > 0 and (numbers == len(values) or numbers >= max(3, 0.6 * len(values)))


def _as_numbers(var: Variable, texts: Texts, mark: str) -> Filled:
    numbers = read_numbers(var.name, texts, mark)
    distinct = np.unique(numbers[~np.isnan(numbers)]).tolist()
    if {*distinct} <= {0, 1} or {*distinct} <= {1, 2}:  # which Orange reads as categories
        return DiscreteVariable(var.name, map(number_text, distinct)), numbers - distinct[0]
    mended = ContinuousVariable(var.name)
    mended.attributes = {k: v for k, v in var.attributes.items() if k != NUMERALS}
    return mended, rescaled(numbers, 0, cofactor_of(mended))


def _repair_notes(mended: dict[str, Filled]) -> list[Finding]:
    numeric = [name for name, (var, _) in mended.items() if var.is_continuous]
    tidied = [name for name, (var, _) in mended.items() if var.is_discrete]
    messages = (
        (numeric, "Read the text in {} as numbers. Any cell such as n/a is a missing value."),
        (tidied, "Tidied the values of {}. Any cell such as n/a is a missing value."),
    )
    return [Finding("repaired", text.format(listed(names))) for names, text in messages if names]


def _fractions(table: Table, variables: Sequence[Variable]) -> Iterator[list[str]]:
    """Some cells of the columns that were read as numbers, as they may have been written."""
    for var in variables[:_SAMPLE]:
        if var.is_continuous and not var.is_time and var.compute_value is None:
            cells = table.get_column(var)[:100]
            yield [f"{cell:.{var.number_of_decimals}f}" for cell in cells[cells % 1 > 0]]


def _refuse_thousands(table: Table, variables: Sequence[Variable]) -> None:
    """Where commas mark decimals, 1.250 is a thousand and more. But Orange has read 1.25, and 2.000
    can no longer be told from 2."""
    for var, cells in ((var, next(_fractions(table, [var]), [])) for var in variables):
        if cells and not marks_shown(cells) and not cofactor_of(var):
            raise MILError(
                f'"{var.name}" has {cells[0]}, while other columns have decimal commas, so its '
                "point may mark thousands. Read the file with MIL Files or read_instances, or "
                "save it with one decimal mark and no thousands separator."
            )


# --- Telling dates and times that Orange left as text. They are never read: 01/02/2024 is two days

_DAY = r"(0?[1-9]|[12]\d|3[01])"
_YEAR = r"(1[89]|2\d)\d\d"
_GAP = r"[./-] ?"
_MONTH = (
    r"(jan|feb|f[eé]v|m[aä]r|a[pbv]r|ma[yi]|ju[nli]|aug|ao[uû]|ago|sep|o[ck]t|nov|d[eéi][cz]|ene)"
    r"[^\W\d_]{0,7}\.?"
)
_DATE = "|".join(
    (
        rf"{_DAY}{_GAP}{_DAY}{_GAP}({_YEAR}|\d\d)\.?",
        rf"({_YEAR}|\d\d){_GAP}{_DAY}{_GAP}{_DAY}\.?",
        rf"{_DAY}/{_YEAR}|{_YEAR}[/-]{_DAY}",
        rf"{_DAY}(st|nd|rd|th|\.)?[ /-]?{_MONTH}(,?[ /-]?({_YEAR}|\d\d))?",
        rf"({_YEAR}[ /-])?{_MONTH}[ /-]({_YEAR}|\d\d?(st|nd|rd|th)?(,? {_YEAR})?)",
        rf"{_YEAR} ?[年년].*",
    )
)
_TIME = r"\d\d?:\d\d[\d:.,]* ?([ap]\.?m\.?)? ?[a-z]{0,4}([+-][\d:]+)?"
_MOMENT = re.compile(rf"(?i)([^\W\d_]{{2,10}}\.?,? )??({_DATE})(,?[ T_]+{_TIME})?|{_TIME}")


def date_among(values: Sequence[str]) -> str | None:
    """One of `values`, if most of them are dates or times."""
    dates = [value for value in values if len(value) < 60 and _MOMENT.fullmatch(value)]
    return dates[0] if 2 * len(dates) > len(values) else None
