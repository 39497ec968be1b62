"""Tables in the workbooks of Excel and LibreOffice, through python-calamine."""

import html
import re
import zipfile
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from datetime import date, datetime, time, timedelta
from functools import partial
from io import BytesIO
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
from Orange.data import Domain, StringVariable, Table
from Orange.data.io import CSVReader
from Orange.data.util import get_unique_names
from python_calamine import CalamineWorkbook, PasswordError, SheetTypeEnum, SheetVisibleEnum

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.headers import MOST_KEYWORDS, TOP_ROWS, count_keywords
from orangecontrib.mil.files.layout import TableLayout, columns_of, is_annotated, layout_of
from orangecontrib.mil.files.numerals import common_mark, in_plain_notation, is_number
from orangecontrib.mil.files.opening import ReadState, opened
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.texts import folded
from orangecontrib.mil.wording import listed

_STARTS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"  # of a zip, and of Microsoft's older container
Cells: TypeAlias = list[list[Any]]


def is_workbook(path: Path) -> bool:
    """Many instruments write text, and call it .xls."""
    with opened(path) as file:
        start = file.read(200)
    if re.match(rb"(?i)\W*(html|doctype|xml|table|meta|mime)", start) and b"<" in start:
        raise MILError("It is a web page or XML, and no workbook. Save it from Excel as .xlsx.")
    return start.startswith(_STARTS)


def open_workbook(path: Path, reading: ReadState) -> Contents | Table:
    """The sheet that is named. Else the one that was open or, if that has only notes, the first
    table; and all sheets that have its columns, one below another."""
    with opened(path) as file:
        data = file.read()
    tables: dict[str, tuple[TableLayout, pd.DataFrame]] = {}
    errors = [MILError("It has no sheet with a table. Get it again.")]
    for name, cells in _sheets(data, reading).items():
        top = [[*map(_text, row)] for row in cells[:TOP_ROWS]]
        if count_keywords(top) or (top and any(row[0].startswith("$") for row in top)):
            top = [[*map(_text, row)] for row in cells[:MOST_KEYWORDS]]
        try:
            if not tables and is_annotated(top):
                return CSVReader.data_table([*map(_text, row)] for row in cells)
            layout = layout_of(top, reading)
        except MILError as error:  # a sheet of notes, or an empty one
            errors.append(error)
            continue
        tables[name] = layout, _frame(cells[layout.start :], layout)
    if not tables:
        raise errors[:2][-1]
    with_numbers = [name for name, (_, frame) in tables.items() if _has_numbers(frame)]
    choices = with_numbers or [name for name in tables if len(tables[name][0].places) > 1]
    was_open = _open_sheet(data)
    lead = was_open if was_open in choices else (choices or list(tables))[0]
    layout, frame = tables[lead]
    alike = _sheets_like(lead, {name: each.places for name, (each, _) in tables.items()})
    if others := [name for name in with_numbers if name not in alike]:
        note = f'Left out the sheet {listed(others)} of "{path.name}", with other columns.'
        reading.notes.append(note)
    if len(alike) == 1:
        return layout.contents(len(frame), partial(columns_of, frame, layout))
    parts = {name: columns_of(tables[name][1], tables[name][0]) for name in alike}
    reading.notes.append(f'Read the sheets {listed(alike)} of "{path.name}", one below another.')
    return _joined_sheets(parts, layout)


def _sheets(data: bytes, reading: ReadState) -> dict[str, Cells]:
    """The one that is asked for, or else all that are not hidden."""
    try:
        book = CalamineWorkbook.from_filelike(BytesIO(data))
        sheets = [each for each in book.sheets_metadata if each.typ == SheetTypeEnum.WorkSheet]
        names = [each.name for each in sheets]
        reading.sheet_names[:] = names
        if reading.sheet is None:
            names = [each.name for each in sheets if each.visible == SheetVisibleEnum.Visible]
        else:
            names = [_chosen(names, reading.sheet)]
        return {name: _cells(book.get_sheet_by_name(name)) for name in names}
    except PasswordError:
        raise MILError("It is protected by a password. Save a copy without one.") from None
    except BaseException as error:
        if type(error).__name__ == "PanicException":  # Rust's, which is no Exception
            raise ValueError(str(error)) from None
        raise


def _chosen(names: Sequence[str], sheet: str | int) -> str:
    for place, name in enumerate(names):
        if sheet == place or (isinstance(sheet, str) and folded(sheet) == folded(name)):
            return name
    raise MILError(f"It has no sheet {listed([str(sheet)])}. Choose from {listed(names, 20)}.")


def _cells(sheet: Any) -> Cells:
    """Without the empty rows and columns before the table."""
    n_cells = (sheet.total_height + 1) * (sheet.total_width + 1)
    require_memory(60 * n_cells, "Its sheet", "Delete stray cells, or save the sheet as .csv.")
    return sheet.to_python()


def _open_sheet(data: bytes) -> str:
    """Its name, which calamine does not tell."""
    with suppress(zipfile.BadZipFile, KeyError, IndexError):
        index = zipfile.ZipFile(BytesIO(data)).read("xl/workbook.xml").decode(errors="replace")
        place = re.search(r'activeTab="(\d+)"', index)
        names = re.findall(r'<sheet [^>]*?\bname="([^"]*)"', index)
        return html.unescape(names[int(place[1]) if place else 0])
    return ""


def _text(cell: Any) -> str:
    match cell:
        case str():
            return cell.strip()
        case bool():
            return str(cell)
        case datetime():
            return cell.isoformat(" ")
        case date() | time():
            return cell.isoformat()
        case timedelta():
            return number_text(cell.total_seconds())
    return number_text(cell)


def _frame(rows: Cells, layout: TableLayout) -> pd.DataFrame:
    """Of text, with one decimal mark for the numbers that were typed as text."""
    frame = pd.DataFrame(rows, columns=range(layout.width), dtype=object)
    texts = ([cell.strip() for cell in frame[place] if isinstance(cell, str)] for place in frame)
    mark = common_mark(texts)
    columns = (in_plain_notation(frame[place].to_numpy(), mark) for place in frame)
    return pd.DataFrame(dict(enumerate([*map(_text, c)] for c in columns)), dtype=object)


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
                "choose it in MIL Files, or name it in sheet."
            )
    return [name for name, names in columns.items() if set(names) == own]


def _joined_sheets(parts: Mapping[str, Columns], layout: TableLayout) -> Contents:
    """With the sheets' names as a column, which may be the bags' ids."""
    frames = {name: pd.DataFrame(part)[list(layout.places)] for name, part in parts.items()}
    hashes = [np.unique(pd.util.hash_pandas_object(f, index=False)) for f in frames.values()]
    if len(np.unique(np.concatenate(hashes))) < sum(map(len, hashes)) - min(map(len, hashes)) / 2:
        raise MILError(
            f"Its sheets {listed(parts)} have many of the same rows, which would count twice. "
            "Choose the one that is meant in MIL Files, or name it in sheet."
        )
    title, whole = get_unique_names(list(layout.places), "sheet"), pd.concat(frames)
    columns = {name: whole[name].to_numpy(object) for name in layout.places}
    columns[title] = whole.index.get_level_values(0).to_numpy(object)
    declared = Domain([], metas=[*layout.declared.metas, StringVariable(title)])
    return Contents(list(columns), len(whole), lambda: columns, declared, layout.numbering)
