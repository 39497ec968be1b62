"""Finding a table's header below its title and comments, and noticing that it has none."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import TypeAlias

from Orange.data import Table
from Orange.data.io_base import DataTableMixin

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.cells import read_texts
from orangecontrib.mil.files.numerals import is_number
from orangecontrib.mil.wording import listed

Row: TypeAlias = Sequence[str]
TOP_ROWS = 100  # as many as are looked at to find the header
MOST_KEYWORDS = 5000  # lines above it


_FCS_KEY = re.compile(r"\$[A-Z][A-Z0-9]+")


def count_keywords(rows: Sequence[Row]) -> int:
    """The lines of a keyword and its value, such as "$P9E,0,0", that instruments put on top."""
    sizes = [
        len(row) - next((i for i, c in enumerate(reversed(row)) if c), len(row)) for row in rows
    ]
    last_key = max(
        (i for i, row in enumerate(rows) if row and _FCS_KEY.fullmatch(row[0])), default=0
    )
    width = max([size for size in sizes if size][-3:], default=0)
    for place in range(last_key + 1, len(rows) - 1):
        row, below = rows[place], rows[place + 1 :]
        if sizes[place] == width and all(row[1:width]) and not any(map(is_number, row)):
            keys = [above[0] for above in rows[:place] if any(above)]
            are_short = 2 * sum(0 < size < width for size in sizes[:place]) > len(keys) > 10
            are_keys = len(set(keys)) > 0.9 * len(keys) and not any(map(is_number, keys))
            has_data = any(is_number(cell) for other in below[:3] for cell in other)
            is_last = not (last_key and below[0] and not any(map(is_number, below[0])))
            if (
                has_data
                and is_last
                and max(sizes[place:]) == width
                and are_keys
                and (last_key or are_short)
            ):
                return place
            if not are_keys:
                break
    return 0


def find_header(rows: Sequence[Row]) -> int:
    """Which of a table's top rows is its header or, if it has none, its first row of data."""
    filled = [i for i, row in enumerate(rows) if any(row)]
    if not filled:
        raise MILError("It is empty. Get it again, or open another sheet.")
    comments = list(takewhile(lambda i: rows[i][0].startswith(("#", "sep=")), filled))
    rest = filled[len(comments) :]
    if not rest:
        return comments[0]
    first, sizes = rest[0], {i: sum(map(bool, rows[i])) for i in filled}
    if comments and len(rows[comments[-1]]) == len(rows[first]) <= sizes[comments[-1]]:
        return first if _holds_names(rows, first) else comments[-1]  # as in "#id,x,y"
    width = max(sizes[i] for i in rest)
    full = next(i for i in rest if sizes[i] > max(2, width // 2) or sizes[i] == width)
    above_row_names = sizes[first] == width - 1 and not rows[first][0]
    return full if not above_row_names and _holds_names(rows, full) else first


def check_header(header: Row, below: Sequence[Row]) -> None:
    if _is_like_the_rows_below(header, below):
        raise MILError(
            f"The header is missing: the first row, {listed(header)}, is like the rows below it. "
            "Add a line above it that names the columns."
        )


def _holds_names(rows: Sequence[Row], place: int) -> bool:
    row = rows[place]
    return not any(map(is_number, row)) and not _is_like_the_rows_below(row, rows[place + 1 :])


def _is_like_the_rows_below(row: Row, below: Sequence[Row]) -> bool:
    """Numbers alone prove nothing, since wavelengths and years can name columns."""
    below = [other for other in below if len(other) == len(row) and other != row]
    has_numbers, comes_again = False, []
    for cell, column in zip(row, zip(*below, strict=True), strict=False):
        if is_number(cell):
            has_numbers = True
        elif cell and cell not in ("NA", "?"):
            if any(map(is_number, column)):
                return False
            comes_again.append(_shape(cell) in map(_shape, column))
    return any(comes_again) if has_numbers else len(comes_again) > 1 and all(comes_again)


def _shape(text: str) -> str:
    """The same for "P1" and "P12"."""
    return re.sub(r"\d+", "0", text)


def one_column_error(name: str) -> MILError:
    return MILError(
        f"The data has only one column, {listed([name])}. If that is a title, delete the lines "
        "above the header, or open another sheet; if it is the whole header, choose the right "
        "delimiter in CSV File Import."
    )


def with_true_header(table: Table) -> Table:
    """A table that Orange has read, as it would be without the lines above its header."""
    columns = list(table.domain)
    if any(var.name.startswith("sep=") for var in columns):
        raise MILError(
            'The line "sep=" above the header hides the columns. Delete that line, or open the '
            "file with MIL Files."
        )
    if len(columns) == 1 and len(table):
        raise one_column_error(columns[0].name)
    if table.is_sparse() or not len(table) or all(var.is_continuous for var in columns):
        return table
    columns.sort(key=lambda var: _position(var.name))
    names = ["" if _position(var.name) else var.name for var in columns]
    # Under a title, the header's cells have made every column textual, and most are unnamed.
    if 2 * names.count("") >= len(names):
        top = [names, *_text_rows(table[:TOP_ROWS])]
        start = find_header(top)
        has_numbers = any(is_number(cell) for row in top[start + 1 :] for cell in row)
        if start and _holds_names(top, start) and (has_numbers or any(names)):
            header, *rows = _text_rows(table[start - 1 :])
            lifted = DataTableMixin.data_table(rows, [header])
            lifted.name = table.name
            return lifted
    # Orange tells equal names apart by a number in brackets.
    names = [re.sub(r" \(\d+\)$", "", name) for name in names]
    pairs = zip(names, columns, strict=True)
    if not any(var.is_continuous and name and not is_number(name) for name, var in pairs):
        check_header(names, _text_rows(table[:TOP_ROWS]))
    return table


def _text_rows(table: Table) -> list[list[str]]:
    # Orange numbers unnamed columns from the left, which gives their order back.
    columns = list(table.domain)
    cells = [read_texts(table, var).strings() for var in columns]
    return [list(row) for row in zip(*cells, strict=True)]


def _position(name: str) -> int:
    number = re.fullmatch(r"Feature (\d+)", name)
    return int(number[1]) if number else 0
