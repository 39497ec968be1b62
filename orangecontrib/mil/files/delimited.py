"""Tables in delimited text."""

import csv
import re
from collections.abc import Callable, Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
from Orange.data import Table
from Orange.data.io import CSVReader, TabReader

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.headers import MOST_KEYWORDS, TOP_ROWS
from orangecontrib.mil.files.layout import (
    NO_NUMBER,
    TableLayout,
    are_floats,
    columns_of,
    is_annotated,
    layout_of,
)
from orangecontrib.mil.files.names import names_id, names_number, names_subject, spaced
from orangecontrib.mil.files.numerals import (
    common_mark,
    in_plain_notation,
    is_blank,
    is_number,
    is_quantity,
    marks_shown,
)
from orangecontrib.mil.files.opening import ReadState, extension, opened, scan
from orangecontrib.mil.memory import require_memory

_SEPARATORS = ",;\t|"
_BYTES_OF_A_CELL = 40  # of text, between that of a repeated word and that of a new one
_CHUNK_CELLS, _CHUNK_ROWS = 1 << 18, 4096
_FEW_CELLS = 100_000  # so few are all read as text, which keeps each one's spelling
_BLOCK = 1 << 20  # letters
# A comma between digits that are not grouped in threes, in a cell that ends there.
_DECIMAL_COMMA = r',(?:(?<=\d,)(?:\d\d?|\d{4,})|(?:(?<=\D0,)|(?<=\d{4},))\d{3})(?=[\s;|"%])'


@dataclass(frozen=True)
class _Text:
    """`numeric` are the places of the columns that pandas may parse. `mark` is the decimal mark,
    if the file shows it."""

    path: Path
    encoding: str
    separator: str
    layout: TableLayout
    numeric: list[int]
    mark: str
    n_rows: int


def open_text(path: Path, reading: ReadState) -> Contents | Table:
    encoding, n_lines, tail = scan(path, reading.encoding)
    with opened(path, "rt", encoding=encoding, newline="") as file:
        lines = _top_lines(file)
    if any("\0" in line for line in lines):
        raise MILError(
            "It is not text, or is UTF-16 without the mark that says so. Give it the extension "
            "of its format, or save it as UTF-8."
        )
    separator = _separator(path, lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    top = [[cell.strip() for cell in row] for row in rows]
    if is_annotated(top):
        with opened(path, "rt", encoding=encoding, newline="") as file:
            return CSVReader.data_table(csv.reader(file, delimiter=separator))
    if len(lines) >= TOP_ROWS and len(lines) + 1 < n_lines:
        top.pop()  # it may go on in the next line
    layout = layout_of(top, reading)
    cells = tail.split(separator)
    if reading.is_sample and len(cells) < len(layout.places) and any(map(is_number, cells)):
        raise MILError("It ends in the middle of a row, so it may be cut off. Get it again.")

    n_rows = max(n_lines - layout.start, 0)
    body = top[layout.start :][:TOP_ROWS]
    columns = {n: [row[i] for row in body if i < len(row)] for n, i in layout.places.items()}
    mark = _shown_mark(columns.values())
    if not mark and n_rows > len(body) and _has_decimal_comma(path, encoding, separator):
        mark = ","
    reading.decimal_marks.update(mark)
    is_small = n_rows * len(columns) <= _FEW_CELLS
    numeric = [
        layout.places[name]
        for name, column in columns.items()
        if (name not in layout.declared or (reading.is_sample and name in layout.numbering))
        and are_floats(column)
        and (reading.is_sample or not (is_small or _may_hold_ids(name, column, layout)))
    ]
    has_commas = any("," in cell for column in columns.values() for cell in column)
    mark = mark or "." * (separator == "," and not has_commas)
    text = _Text(path, encoding, separator, layout, numeric, mark, n_rows)
    return layout.contents(n_rows, partial(_read, text, reading.decimal_marks))


def _top_lines(file: IO[str]) -> list[str]:
    """More than `TOP_ROWS` where those may all be keywords, which have few cells."""
    lines = [line.lstrip("\ufeff") for line in islice(file, TOP_ROWS)]
    while len(lines) < MOST_KEYWORDS and 4 * sum(map(_is_keyword, lines[-TOP_ROWS:])) > TOP_ROWS:
        if not (more := list(islice(file, TOP_ROWS))):
            break
        lines += more
    return lines


def _is_keyword(line: str) -> bool:
    return bool(re.match(r'"?([$#@]|[^\W\d][^,;\t]*([,;\t][^,;\t]*)?[,;\t]*$)', line))


def _separator(path: Path, lines: Sequence[str]) -> str:
    if lines and (stated := re.match('"?sep=(.)', lines[0])):
        return stated[1]
    if extension(path) in TabReader.EXTENSIONS:
        return "\t"
    lines = [line for line in lines if line.strip() and not line.startswith(("#", "$"))]
    lines = lines[-TOP_ROWS:]
    if _is_one_column(lines):
        return ";"
    split = [line for line in lines if re.search(f"[{_SEPARATORS}]", line)]  # not a bare title
    sample, choices = (split, _SEPARATORS) if 2 * len(split) >= len(lines) else (lines, " ")
    for separator in "\t;":  # beside which a comma is a decimal mark, however regular
        if len(counts := {line.count(separator) for line in sample}) == 1 and counts != {0}:
            return separator
    try:
        return csv.Sniffer().sniff("".join(sample)[:1_000_000], choices).delimiter
    except csv.Error:  # the lines differ in their numbers of cells
        return max(_SEPARATORS, key="".join(sample[-3:] + sample[:1]).count)


def _is_one_column(lines: Sequence[str]) -> bool:
    """A name above numbers, whose commas are then decimal marks, unless R numbered the rows."""
    if len(lines) < 2 or re.search(f"[{_SEPARATORS}]", lines[0]) or is_number(lines[0].strip()):
        return False
    cells = [line.strip() for line in lines[1:]]
    are_numbered = [cell.partition(",")[0] for cell in cells] == [*map(str, range(1, len(lines)))]
    is_r = are_numbered and lines[0].startswith('"')
    return not is_r and all(is_blank(c) or (is_number(c) and " " not in c) for c in cells)


def _shown_mark(columns: Iterable[Sequence[str]]) -> str:
    """Going by the columns of numbers. Most files show it in their first cells."""
    numeric = [c for c in columns if 2 * sum(map(is_quantity, c[:5])) >= sum(map(bool, c[:5]))]
    return common_mark(c[:5] for c in numeric) or common_mark(numeric)


def _has_decimal_comma(path: Path, encoding: str, separator: str) -> bool:
    pattern = re.compile(r'"-?\d+,(\d\d?|\d{4,})"' if separator == "," else _DECIMAL_COMMA)
    with opened(path, "rt", encoding=encoding) as file:
        blocks = iter(lambda: file.read(_BLOCK) + file.readline(), "")
        return any(map(pattern.search, blocks))


def _may_hold_ids(name: str, top: Sequence[str], layout: TableLayout) -> bool:
    """Whose spelling matters, as 17.1 is not 17.10. A bag's rows mostly follow each other."""
    is_named = names_id(name) or names_subject(name) or names_number(name) or spaced(name) == "bag"
    n_changes = sum(a != b for a, b in pairwise(top))
    has_runs = 2 * n_changes <= len(top) and len({*top} - {"", "0"}) > 0 and top.count("0") < 50
    is_padded = any(re.match(r"0\d", cell) for cell in top)
    is_twice = len({float(c.replace(",", ".")) for c in {*top} - NO_NUMBER}) < len(
        {*top} - NO_NUMBER
    )
    return is_named or has_runs or is_padded or is_twice or not layout.places[name]


def _read(text: _Text, study_marks: Collection[str]) -> Columns:
    layout, numeric = text.layout, text.numeric
    mark = text.mark or ("".join(study_marks) if len(study_marks) == 1 else "")
    is_in_doubt = not mark and bool(study_marks)
    if is_in_doubt or mark == text.separator:
        numeric = []
    n_bytes = text.n_rows * (16 * len(numeric) + _BYTES_OF_A_CELL * (layout.width - len(numeric)))
    require_memory(n_bytes, "Its text", "Split it into a file for each bag.")
    read = partial(
        pd.read_csv,
        text.path,
        sep=text.separator,
        encoding=text.encoding,
        decimal="," if mark == "," != text.separator else ".",
        skiprows=layout.start,
        index_col=False,
        na_values=dict.fromkeys(numeric, NO_NUMBER),
        keep_default_na=False,
        skipinitialspace=True,
    )
    try:
        frame = _parsed(read, text, numeric)
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise MILError(
            f"Its lines do not split into the header's columns ({cause}). Put quotes around any "
            "cell that holds the separator, or get the file again if it is cut off."
        ) from error
    columns = columns_of(frame, layout)
    if is_in_doubt:
        _refuse_doubtful(columns)
    return {
        name: in_plain_notation(c, mark) if c.dtype == object and name not in layout.declared else c
        for name, c in columns.items()
    }


def _parsed(read: Callable[..., pd.DataFrame], text: _Text, numeric: list[int]) -> pd.DataFrame:
    kinds = dict.fromkeys(range(text.layout.width), object) | dict.fromkeys(numeric, float)
    with suppress(ValueError):  # further down, some column of numbers may have text
        return _in_chunks(read, kinds, text.n_rows)
    texts = {place: kind for place, kind in kinds.items() if kind is object}
    return read(names=[*kinds], dtype=texts, low_memory=False)


def _in_chunks(read: Callable[..., Any], kinds: dict[int, Any], n_rows: int) -> pd.DataFrame:
    """In a third of the memory of one call. pandas cuts the first line of a chunk to the header's
    length without a word, so one more column has to stay empty."""
    columns, n, spare = {p: np.empty(n_rows, kind) for p, kind in kinds.items()}, 0, len(kinds)
    size = max(_CHUNK_CELLS // len(kinds), _CHUNK_ROWS)
    with read(names=[*kinds, spare], dtype=kinds | {spare: object}, chunksize=size) as chunks:
        for chunk in chunks:
            if chunk[spare].to_numpy().any() or n + len(chunk) > n_rows:
                raise ValueError
            for column, (_, cells) in zip(columns.values(), chunk.items(), strict=False):
                column[n : n + len(chunk)] = cells.to_numpy()
            n += len(chunk)
    return pd.DataFrame({place: column[:n] for place, column in columns.items()}, copy=False)


def _refuse_doubtful(columns: Columns) -> None:
    for name, column in columns.items():
        cells = [cell for cell in pd.unique(column) if isinstance(cell, str) and is_number(cell)]
        doubtful = [cell for cell in cells if "." in cell or "," in cell]
        if doubtful and not marks_shown(doubtful):
            raise MILError(
                f'"{doubtful[0]}" in "{name}" may have decimals or thousands, as some files of the '
                "study have decimal points and others commas. Save all with a decimal point."
            )
