"""Which reader takes which file."""

from collections.abc import Callable
from pathlib import Path

from Orange.data import FileFormat, Table
from Orange.data.io_base import MissingReaderException

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arff import read_arff
from orangecontrib.mil.files.contents import Contents
from orangecontrib.mil.files.delimited import open_sheet, open_text
from orangecontrib.mil.files.fcs import open_fcs
from orangecontrib.mil.files.headerless import read_data, read_svm
from orangecontrib.mil.files.matlab import read_mat
from orangecontrib.mil.files.opening import extension
from orangecontrib.mil.files.parquet import open_parquet

_TEXT = (".csv", ".tsv", ".tab", ".txt")
_SHEETS = (".xlsx", ".xls")
_READERS: dict[str, Callable[[Path], Contents | Table]] = {
    ".parquet": open_parquet,
    ".data": read_data,
    ".svm": read_svm,
    ".mat": read_mat,
}
_ARFF = (".arff", ".dat")
# Not .pkl: a pickle can run code, so none is opened just because it lies in a folder.
EXTENSIONS = (*_TEXT, *_SHEETS, ".fcs", *_ARFF, *_READERS)


def open_file(path: Path, is_sample: bool, compensate: bool, notes: list[str]) -> Contents | Table:
    """A table, from the formats that can only be read whole."""
    path.stat()
    ending = extension(path)
    if ending in _TEXT:
        return open_text(path, is_sample)
    if ending in _SHEETS:
        return open_sheet(path, is_sample, notes)
    if ending == ".fcs":
        return open_fcs(path, compensate)
    if ending in _ARFF:
        return read_arff(path, notes)
    return _READERS.get(ending, _read_by_orange)(path)


def _read_by_orange(path: Path) -> Table:
    try:
        reader = FileFormat.get_reader(path.name.lower())
    except MissingReaderException:
        endings = ", ".join(EXTENSIONS)
        raise MILError(f"Its extension is unknown. Use one of {endings} and .pkl.") from None
    return type(reader)(str(path)).read()
