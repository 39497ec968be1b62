"""The files that the command line writes: models, which it also reads, and predictions."""

import csv
import io
import pickle
import re
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from xlsxwriter import Workbook

from orangecontrib.mil.errors import MILError, cause_of
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.saving import save, saving
from orangecontrib.mil.texts import is_plain_number

MODEL_ENDINGS = (".pkcls",)  # all that Load Model offers
TABLE_ENDINGS = (".csv", ".xlsx")
TableRow = Sequence[str | float | None]


def check_target(name: str, endings: Collection[str], sources: Iterable[Path] = ()) -> None:
    """Before the work, so that none is done in vain."""
    path = Path(name)
    if path.suffix.lower() not in endings:
        raise MILError(f'Cannot save "{name}". Give it the extension {" or ".join(endings)}.')
    with saving(name), suppress(FileNotFoundError, NotADirectoryError):
        path.stat()
    if not path.parent.is_dir():
        raise MILError(f'Cannot save "{name}". There is no folder "{path.parent}": make it first.')
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise MILError(f'Cannot save "{name}" over a file that is being read. Choose another name.')


def save_model(name: str, model: BagModel) -> None:
    save(name, pickle.dumps(model))


def load_model(name: str) -> BagModel:
    cure = "Give a model that --save or Save Model wrote."
    try:
        with Path(name).open("rb") as file:
            model = pickle.load(file)
    except OSError as error:
        raise MILError(f'Cannot open "{name}": {cause_of(error, name)}') from error
    except MILError as error:
        raise MILError(f'Cannot read "{name}". {error}') from error
    except Exception as error:  # unpickling fails in any way
        raise MILError(f'"{name}" is damaged, or is no model ({error}). {cure}') from error
    if not isinstance(model, BagModel):
        raise MILError(f'"{name}" holds a {type(model).__name__}, not a model of bags. {cure}')
    return model


def save_table(name: str, rows: Sequence[TableRow]) -> None:
    save(name, _as_xlsx(rows) if name.lower().endswith(".xlsx") else _as_csv(rows))


def _as_xlsx(rows: Sequence[TableRow]) -> bytes:
    """The sheet's own `write` would make a formula of "=1+1", and a link of an address."""
    with Workbook(content := io.BytesIO(), {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        if len(rows) > sheet.xls_rowmax:
            raise MILError(f"Excel's sheets end at {sheet.xls_rowmax:,} rows. Save as .csv.")
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                (sheet.write_string if isinstance(cell, str) else sheet.write)(i, j, cell)
    return content.getvalue()


def _as_csv(rows: Sequence[TableRow]) -> bytes:
    """With the mark by which Excel knows UTF-8."""
    text = io.StringIO()
    csv.writer(text).writerows(map(_no_formula, row) for row in rows)
    return text.getvalue().encode("utf-8-sig", "backslashreplace")


def _no_formula(cell: str | float | None) -> str | float | None:
    if isinstance(cell, str) and re.match(r"(?s)\s*[-+=@].", cell) and not is_plain_number(cell):
        return f"'{cell}"
    return cell
