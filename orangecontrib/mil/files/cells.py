"""Reading a column of any type as the texts that were typed in it."""

import re
from collections.abc import Sequence

import numpy as np
import pandas as pd
from Orange.data import Table, Variable

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import cofactor_of, rescaled
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.tables import raw_column
from orangecontrib.mil.texts import (
    CODE,
    SEPARATOR,
    Texts,
    integer_codes,
    natural_key,
    run_starts,
    trimmed,
)
from orangecontrib.mil.wording import listed

# Only what can be nothing else: "none", "null", "-" and "Na" are real values of some categories.
_MISSING = re.compile(
    r"|\?|NA|NaN|nan|NAN|NULL|(?i:n/a|n\.a\.?|<na>|\\N|#N/A|#(DIV/0|VALUE|REF|NUM|NULL)!|#NAME\?)"
)


def column_named(table: Table, column: str | Variable) -> Variable | None:
    """The column of this name, or the only one that differs from it in case or outer spaces."""
    name = column if isinstance(column, str) else column.name
    if name in table.domain:
        return table.domain[name]
    alike = [var for var in table.domain if trimmed(var.name).lower() == trimmed(name).lower()]
    return alike[0] if len(alike) == 1 else None


def find_column(table: Table, column: str | Variable, where: str = "The data") -> Variable:
    found = column_named(table, column)
    if found is None:
        names = [var.name for var in (*table.domain.metas, *table.domain.variables)]
        raise MILError(f'{where} has no column "{column}". Choose from {listed(names, 8)}.')
    return found


def read_texts(table: Table, var: Variable) -> Texts:
    return as_texts(var, raw_column(table, var))


def as_texts(var: Variable, column: np.ndarray) -> Texts:
    """Trimmed, with the spellings of "missing" as missing. Only categories have a set order."""
    starts = run_starts(column)
    if 4 * len(starts) > len(column):
        return _cell_texts(var, column)
    runs = _cell_texts(var, column[starts])
    return Texts(runs.codes.repeat(np.diff(starts, append=len(column))), runs.values)


def read_ids(table: Table, by: Sequence[Variable]) -> Texts:
    """The ids in natural order, so that neither the rows' order nor the columns' types matter."""
    ids = _id_part(table, by[0], len(by) > 1)
    for var in by[1:]:
        part = _id_part(table, var, True)
        width = max(len(part.values), 1)
        known = (ids.codes >= 0) & (part.codes >= 0)
        codes = np.full(len(table), -1, CODE)
        both = ids.codes[known].astype(np.int64) * width + part.codes[known]
        codes[known], pairs = pd.factorize(both, sort=True)
        names = (
            ids.values[pair // width] + SEPARATOR + part.values[pair % width] for pair in pairs
        )
        ids = Texts(codes, tuple(names))
    return ids


def _cell_texts(var: Variable, column: np.ndarray) -> Texts:
    if var.is_primitive():
        column = rescaled(np.asarray(column, float), cofactor_of(var))
    if var.is_discrete:
        raw = Texts(integer_codes(column), var.values)
        return raw.renamed(map(_tidy, raw.values))
    codes, values = pd.factorize(column, sort=var.is_continuous)
    if var.is_continuous and not var.is_time:
        return Texts(codes.astype(CODE), tuple(map(number_text, values.tolist())))
    raw = Texts(codes.astype(CODE), tuple(map(var.str_val if var.is_time else str, values)))
    return raw.renamed(map(_tidy, raw.values))


def _tidy(text: str) -> str | None:
    text = trimmed(text)
    return None if _MISSING.fullmatch(text) else text


def _id_part(table: Table, var: Variable, is_joined: bool) -> Texts:
    texts = read_texts(table, var)
    if var.is_continuous:
        if not var.is_time:
            _check_exact(var, texts)
        return texts
    texts = texts.used()
    texts = texts.in_order(sorted(set(texts.values) - {"null"}, key=natural_key))
    if is_joined:  # quoted, so that ("a / b", "c") and ("a", "b / c") stay two bags
        texts = texts.renamed(f'"{v}"' if SEPARATOR in f" {v} " else v for v in texts.values)
    return texts


def _check_exact(var: Variable, numbers: Texts) -> None:
    for extreme in map(float, numbers.values[:1] + numbers.values[-1:]):
        if abs(extreme) >= 2**53:
            raise MILError(
                f'Column "{var.name}" has ids such as {extreme:.0f}, too long to be kept as '
                "numbers, so different bags may have merged. Load the column as text."
            )
