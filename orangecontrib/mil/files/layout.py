"""Where a table of cells has its names and its data, be it text or a workbook's sheet."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import count, zip_longest

import numpy as np
import pandas as pd
from Orange.data import MISSING_VALUES, Domain, StringVariable
from Orange.data.io import CSVReader, ExcelReader
from Orange.data.util import get_unique_names_duplicates

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.headers import TOP_ROWS, Row, check_header, count_keywords, find_header
from orangecontrib.mil.files.numerals import is_number, is_quantity, is_unit
from orangecontrib.mil.files.opening import ReadState
from orangecontrib.mil.marks import BAG_ID, with_role
from orangecontrib.mil.wording import counted, listed

NO_NUMBER = {text for text in MISSING_VALUES if isinstance(text, str)}
NO_NUMBER |= {"NaN", "n/a", "N/A", "#N/A", "NULL", "null", *ExcelReader.ERRORS}
_ROW_NAMES = ("", "Unnamed: 0", "...1")  # as R and pandas write them, and as they read them back
_PLAIN = r"-?[0-9]{1,15}([.,][0-9]*)?"
_IMAGE = "ImageNumber"  # CellProfiler's


@dataclass(frozen=True)
class TableLayout:
    """The data begin at row `start`. `places` tells where in a row each named column is."""

    start: int
    width: int
    places: dict[str, int]
    declared: Domain
    numbering: tuple[str, ...]
    may_be_shifted: bool
    first_numbers: tuple[str, ...]

    def contents(self, n_rows: int, read: Callable[[], Columns]) -> Contents:
        return Contents(
            list(self.places),
            n_rows,
            read,
            self.declared,
            self.numbering,
            self.may_be_shifted,
            self.first_numbers,
        )


def is_annotated(top: Sequence[Row]) -> bool:
    """Whether the header states the columns' types or roles, in one of Orange's own ways."""
    headers, _ = CSVReader.parse_headers(top)
    if len(headers) == 3:
        return any(headers[1] + headers[2]) and len(headers[1]) > 1 and all(headers[0])
    return any(re.match("[cimwCNDST]{1,2}#", name) for row in headers for name in row)


def layout_of(rows: Sequence[Row], reading: ReadState) -> TableLayout:
    """`rows` are the first of the table, and `TOP_ROWS` more than its keywords if it has them."""
    skipped = count_keywords(rows)
    top = rows[skipped : skipped + TOP_ROWS]
    start = find_header(top)
    header, below = list(top[start]), [row for row in top[start + 1 :] if any(row)]
    declared, short = [], False
    first_numbers = tuple(header) if are_floats(header) else ()
    if first_numbers and not _are_names(header, below, reading.numbers_are_names):
        header, below = [""] * len(header), [header, *below]
    elif below and _IMAGE in below[0] and _IMAGE not in header:
        header = _measurement_names(header, below.pop(0))
        declared.append(with_role(StringVariable(_IMAGE), BAG_ID))
        start += 2
    else:
        check_header(header, below)
        start += 1
        if reading.is_sample and _starts_with_units(
            below
        ):  # in a table of many bags, make_bags tells
            start, below = top.index(below[0], start) + 1, below[1:]
        if short := _lacks_row_names(header, below):
            header.insert(0, "")
    numbers = count(1)
    names = get_unique_names_duplicates([name or f"Feature {next(numbers)}" for name in header])
    places = {name: place for place, name in enumerate(names)}
    numbering: tuple[str, ...] = ()
    first = [row[0] for row in below]
    if header[0] in _ROW_NAMES and any(header[1:]) and not any(map(_is_fraction, first)):
        numbering = (names[0],) if all(map(str.isdigit, first)) else ()
        if short and numbering:
            del places[names[0]]
        else:
            declared.append(StringVariable(names[0]))
    width = max(len(header), *map(len, top))
    return TableLayout(
        skipped + start,
        width,
        places,
        Domain([], metas=declared),
        numbering,
        short and not numbering,
        first_numbers,
    )


def _are_names(numbers: Row, below: Sequence[Row], said: bool | None) -> bool:
    """As pandas names the columns of an array, or as wavelengths run, unlike any row below."""
    names = [name for name in numbers if name]
    if len(names) > 2 and names == [str(i) for i in range(len(names))]:
        return True
    if said is not None:
        return said
    return bool(below) and _runs_evenly(numbers) and not any(map(_runs_evenly, below))


def _runs_evenly(row: Row) -> bool:
    steps = np.diff([float(cell.replace(",", ".")) for cell in row if re.fullmatch(_PLAIN, cell)])
    if len(steps) < 2 or not steps.all() or (len(steps) < 5 and abs(steps[0]) < 5):
        return False
    return bool(np.ptp(steps) <= abs(steps).min() * (1e-6 if len(steps) < 7 else 0.9))


def _measurement_names(objects: Row, measurements: Row) -> list[str]:
    """CellProfiler writes the name of an object above that of each of its measurements."""
    names = [f"{a}_{b}" for a, b in zip_longest(objects, measurements, fillvalue="")]
    names[measurements.index(_IMAGE)] = _IMAGE
    return names


def _starts_with_units(rows: Sequence[Row]) -> bool:
    if len(rows) < 3 or any(map(is_quantity, rows[0])):
        return False
    columns = list(zip(*rows[:3], strict=False))
    has_units = any(is_unit(a) and is_number(b) and is_number(c) for a, b, c in columns)
    again = (
        cell for row in rows[1:] for cell, own in zip(row, rows[0], strict=False) if cell == own
    )
    return set(rows[0]) <= {"", "-"} or (has_units and not any(map(is_unit, again)))


def _lacks_row_names(header: Row, below: Sequence[Row]) -> bool:
    """R's write.table starts each row with a name of its own, and the header with none."""
    longer = all(len(row) == len(header) + 1 for row in below) and any(row[-1] for row in below)
    return longer and len({row[0] for row in below}) == len(below)


def _is_fraction(text: str) -> bool:
    return is_number(text) and not text.isdigit()


def are_floats(cells: Sequence[str]) -> bool:
    """Whether some are numbers, with either decimal mark, and the rest are missing."""
    try:
        return bool([float(cell.replace(",", ".")) for cell in cells if cell not in NO_NUMBER])
    except ValueError:
        return False


def columns_of(frame: pd.DataFrame, layout: TableLayout) -> Columns:
    """Without the empty rows."""
    for place in range(max(layout.places.values(), default=0) + 1, frame.shape[1]):
        if len(rows := np.flatnonzero(~_is_empty(frame[place].to_numpy()))):
            raise MILError(
                f"The header, {listed(layout.places, 2)}, names "
                f"{counted(len(layout.places), 'column')}, but row {rows[0] + 1} below it has "
                f"more cells, such as {listed([frame[place].iloc[rows[0]]])}. If that is a title, "
                "delete the lines above the header. Else name every column, and put quotes around "
                "any cell that holds the separator."
            )
    columns = {name: frame[place].to_numpy() for name, place in layout.places.items()}
    empty = np.arange(len(frame))
    for column in sorted(columns.values(), key=lambda column: column.dtype == object):
        empty = empty[_is_empty(column[empty])]
    return {name: np.delete(c, empty) for name, c in columns.items()} if len(empty) else columns


def _is_empty(column: np.ndarray) -> np.ndarray:
    return pd.isna(column) | (column == "") if column.dtype == object else np.isnan(column)
