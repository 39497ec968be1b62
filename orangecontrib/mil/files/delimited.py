"""Tables of cells: delimited text and Excel's sheets."""

import csv
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import count, islice, zip_longest
from pathlib import Path

import numpy as np
import pandas as pd
from Orange.data import MISSING_VALUES, Domain, StringVariable, Table, detect_encoding
from Orange.data.io import CSVReader, ExcelReader, TabReader, XlsReader
from Orange.data.util import get_unique_names, get_unique_names_duplicates

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.cells import is_blank, is_number, is_quantity
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.headers import TOP_ROWS, Row, check_header, find_header
from orangecontrib.mil.files.opening import extension, opened
from orangecontrib.mil.marks import BAG_ID, with_role
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.wording import counted, listed

_SEPARATORS = ",;\t|"
_NO_NUMBER = {text for text in MISSING_VALUES if isinstance(text, str)}
_NO_NUMBER |= {"NaN", "n/a", "N/A", "#N/A", "NULL", "null", *ExcelReader.ERRORS}
_BYTES_OF_A_CELL = 40  # of text, between that of a repeated word and that of a new one
_ROW_NAMES = ("", "Unnamed: 0", "...1")  # as R and pandas write them, and as they read them back
_IMAGE = "ImageNumber"  # CellProfiler's


@dataclass(frozen=True)
class _TableLayout:
    """The data begin at row `start`. `places` tells where in a row each named column is."""

    start: int
    width: int
    places: dict[str, int]
    declared: Domain
    numbering: tuple[str, ...]
    may_be_shifted: bool

    def contents(self, n_rows: int, read: Callable[[], Columns]) -> Contents:
        return Contents(
            list(self.places), n_rows, read, self.declared, self.numbering, self.may_be_shifted
        )


def open_text(path: Path, is_sample: bool) -> Contents | Table:
    """A sample's file has no ids whose spelling matters, so pandas may parse its numbers."""
    # Only the file's start is examined, and what is ASCII there may go on as UTF-8.
    encoding = re.sub("(us-)?ascii", "utf-8", detect_encoding(str(path)) or "ascii")
    with opened(path, "rt", encoding=encoding, newline="") as file:
        lines = [line.lstrip("\ufeff") for line in islice(file, TOP_ROWS)]
    if any("\0" in line for line in lines):
        raise MILError("It is not text, or not what its extension says. Save it as UTF-8 text.")
    separator = _separator(path, lines)
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    top = [[cell.strip() for cell in row] for row in rows]
    if _is_annotated(top):
        return (TabReader if separator == "\t" else CSVReader)(str(path)).read()
    if len(lines) == TOP_ROWS:
        top.pop()  # it may go on in the next line
    layout = _layout(top, is_sample)
    body = top[layout.start :]
    # A comma between digits that are not grouped in threes can only be a decimal sign.
    has_commas = any(re.fullmatch(r"-?\d+,(\d\d?|\d{4,})", cell) for row in body for cell in row)
    decimal = "," if has_commas and separator != "," else "."
    numeric = [
        place
        for name, place in layout.places.items()
        if is_sample
        and (name not in layout.declared or name in layout.numbering)
        and _are_floats(body, [place], decimal)
    ]
    dialect = {"sep": separator, "encoding": encoding, "decimal": decimal}
    n_lines, tail = _count_lines(path, b"\r" if lines[0].endswith("\r") else b"\n")
    cells = tail.decode(encoding, "replace").split(separator)
    if is_sample and len(cells) < len(layout.places) and any(map(is_number, cells)):
        raise MILError("It ends in the middle of a row, so it may be cut off. Get it again.")
    n_rows = max(n_lines - layout.start, 0)
    return layout.contents(n_rows, partial(_read_text, path, dialect, layout, numeric, n_rows))


def open_sheet(path: Path, is_sample: bool, notes: list[str]) -> Contents | Table:
    """The sheet that was open or, if that has only notes, the first table; and all sheets that have
    its columns, one below another."""
    reader = (XlsReader if extension(path) == ".xls" else ExcelReader)(str(path))
    tables: dict[str, tuple[_TableLayout, pd.DataFrame]] = {}
    errors = []
    for name in reader.sheets:
        reader.select_sheet(name)
        try:
            rows = [[cell.strip() for cell in row] for row in reader.get_cells()]
            if not tables and _is_annotated(rows[:TOP_ROWS]):
                return reader.read()
            layout = _layout(rows[:TOP_ROWS], is_sample)
        except (MILError, ValueError) as error:  # a sheet of notes, or an empty one
            errors.append(error)
            continue
        frame = pd.DataFrame(rows[layout.start :], columns=range(layout.width), dtype=object)
        tables[name] = layout, frame
    if not tables:
        raise errors[0]
    with_numbers = [name for name, (_, frame) in tables.items() if _has_numbers(frame)]
    choices = with_numbers or [name for name in tables if len(tables[name][0].places) > 1]
    was_open = getattr(getattr(reader.workbook, "active", None), "title", "")
    lead = was_open if was_open in choices else (choices or list(tables))[0]
    layout, frame = tables[lead]
    alike = _sheets_like(lead, {name: each.places for name, (each, _) in tables.items()})
    if others := [name for name in with_numbers if name not in alike]:
        notes.append(f'Left out the sheet {listed(others)} of "{path.name}", with other columns.')
    if len(alike) == 1:
        return layout.contents(len(frame), partial(_named, frame, layout))
    parts = {name: _named(tables[name][1], tables[name][0]) for name in alike}
    notes.append(f'Read the sheets {listed(alike)} of "{path.name}", one below another.')
    return _joined_sheets(parts, layout)


def _has_numbers(frame: pd.DataFrame) -> bool:
    """More than notes have."""
    return sum(is_number(str(cell)) for cell in frame[:TOP_ROWS].to_numpy().flat) > 2


def _sheets_like(lead: str, columns: Mapping[str, Collection[str]]) -> list[str]:
    own = set(columns[lead])
    for name, names in columns.items():
        if (odd := own ^ set(names)) and len(odd) < len(own & set(names)) - 1:
            raise MILError(
                f"Its sheets {listed([lead, name])} have nearly the same columns, but for "
                f"{listed(sorted(odd))}. To read both, give them the same columns. To read one, "
                "save it as a file of its own."
            )
    return [name for name, names in columns.items() if set(names) == own]


def _joined_sheets(parts: Mapping[str, Columns], layout: _TableLayout) -> Contents:
    """With the sheets' names as a column, which may be the bags' ids."""
    frames = {name: pd.DataFrame(part)[list(layout.places)] for name, part in parts.items()}
    hashes = [np.unique(pd.util.hash_pandas_object(f, index=False)) for f in frames.values()]
    if len(np.unique(np.concatenate(hashes))) < sum(map(len, hashes)) - min(map(len, hashes)) / 2:
        raise MILError(
            f"Its sheets {listed(parts)} have many of the same rows, which would count twice. Save "
            "the one that is meant as a file of its own."
        )
    title, whole = get_unique_names(list(layout.places), "sheet"), pd.concat(frames)
    columns = {name: whole[name].to_numpy(object) for name in layout.places}
    columns[title] = whole.index.get_level_values(0).to_numpy(object)
    declared = Domain([], metas=[*layout.declared.metas, StringVariable(title)])
    return Contents(list(columns), len(whole), lambda: columns, declared, layout.numbering)


def _separator(path: Path, lines: Sequence[str]) -> str:
    if lines and (stated := re.match('"?sep=(.)', lines[0])):
        return stated[1]
    if extension(path) in TabReader.EXTENSIONS:
        return "\t"
    lines = [line for line in lines if line.strip() and not line.startswith("#")]
    split = [line for line in lines if re.search(f"[{_SEPARATORS}]", line)]  # not a bare title
    sample, choices = (split, _SEPARATORS) if 2 * len(split) >= len(lines) else (lines, " ")
    try:
        return csv.Sniffer().sniff("".join(sample)[:1_000_000], choices).delimiter
    except csv.Error:  # the lines differ in their numbers of cells
        return max(_SEPARATORS, key="".join(sample[:1]).count)


def _is_annotated(top: Sequence[Row]) -> bool:
    """Whether the header states the columns' types or roles, in one of Orange's own ways."""
    headers, _ = CSVReader.parse_headers(top)
    if len(headers) == 3:
        return any(headers[1] + headers[2]) and len(headers[1]) > 1 and all(headers[0])
    return any(re.match("[cimwCNDST]{1,2}#", name) for row in headers for name in row)


def _layout(top: Sequence[Row], is_sample: bool) -> _TableLayout:
    start = find_header(top)
    header, below = list(top[start]), [row for row in top[start + 1 :] if any(row)]
    declared, short = [], False
    if _are_floats([header], range(len(header))) and not _names_by_position(header):
        header, below = [""] * len(header), [header, *below]
    elif below and _IMAGE in below[0] and _IMAGE not in header:
        header = _measurement_names(header, below.pop(0))
        declared.append(with_role(StringVariable(_IMAGE), BAG_ID))
        start += 2
    else:
        check_header(header, below)
        start += 1
        if is_sample and _starts_with_units(below):  # in a table of many bags, make_bags tells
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
    return _TableLayout(
        start, width, places, Domain([], metas=declared), numbering, short and not numbering
    )


def _names_by_position(header: Row) -> bool:
    """As pandas names the columns of an array."""
    names = [name for name in header if name]
    return len(names) > 2 and names == [str(i) for i in range(len(names))]


def _measurement_names(objects: Row, measurements: Row) -> list[str]:
    """CellProfiler writes the name of an object above that of each of its measurements."""
    names = [f"{a}_{b}" for a, b in zip_longest(objects, measurements, fillvalue="")]
    names[measurements.index(_IMAGE)] = _IMAGE
    return names


def _starts_with_units(rows: Sequence[Row]) -> bool:
    if len(rows) < 3 or any(map(is_quantity, rows[0])):
        return False
    columns = zip(*rows[:3], strict=False)
    above_numbers = (a for a, b, c in columns if a and is_number(b) and is_number(c))
    return set(rows[0]) <= {"", "-"} or not all(map(is_blank, above_numbers))


def _lacks_row_names(header: Row, below: Sequence[Row]) -> bool:
    """R's write.table starts each row with a name of its own, and the header with none."""
    longer = all(len(row) == len(header) + 1 for row in below) and any(row[-1] for row in below)
    return longer and len({row[0] for row in below}) == len(below)


def _is_fraction(text: str) -> bool:
    return is_number(text) and not text.isdigit()


def _are_floats(rows: Sequence[Row], places: Sequence[int], decimal: str = ".") -> bool:
    cells = [row[place] for row in rows for place in places if place < len(row)]
    signs = str.maketrans(",.", ".,") if decimal == "," else {}
    try:
        return bool([float(cell.translate(signs)) for cell in cells if cell not in _NO_NUMBER])
    except ValueError:
        return False


def _count_lines(path: Path, end: bytes) -> tuple[int, bytes]:
    """Their number, and the last one if it has no end."""
    n_ends, last, block = 0, b"", b""
    with opened(path) as file:
        while following := file.read(1 << 18):
            n_ends += int(np.count_nonzero(np.frombuffer(following, np.uint8) == ord(end)))
            last, block = block, following
    tail = (last + block).rpartition(end)[2]
    return n_ends + bool(tail), tail


def _read_text(
    path: Path, dialect: dict[str, str], layout: _TableLayout, numeric: Sequence[int], n_rows: int
) -> Columns:
    texts = {place: object for place in range(layout.width) if place not in numeric}
    n_bytes = n_rows * (16 * len(numeric) + _BYTES_OF_A_CELL * len(texts))
    require_memory(n_bytes, "Its text", "Split it into a file for each bag.")
    read = partial(
        pd.read_csv,
        path,
        skiprows=layout.start,
        names=range(layout.width),
        index_col=False,
        na_values=dict.fromkeys(numeric, _NO_NUMBER),
        keep_default_na=False,
        skipinitialspace=True,
        **dialect,
    )
    try:
        frame = read(dtype=texts | dict.fromkeys(numeric, float))
    except pd.errors.ParserError as error:
        cause = str(error).rpartition("error: ")[2].strip()
        raise MILError(
            f"Its lines do not split into the header's columns ({cause}). Put quotes around any "
            "cell that holds the separator, or get the file again if it is cut off."
        ) from error
    except ValueError:  # further down, some column of numbers has text
        frame = read(dtype=texts, low_memory=False)
    return _named(frame, layout)


def _named(frame: pd.DataFrame, layout: _TableLayout) -> Columns:
    """Without the empty rows."""
    for place in range(max(layout.places.values(), default=0) + 1, layout.width):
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
