"""Which reader takes which file."""

import stat
from collections.abc import Callable, Sequence
from pathlib import Path

from Orange.data import FileFormat, Table
from Orange.data.io_base import MissingReaderException

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.anndata import read_h5ad
from orangecontrib.mil.files.arff import read_arff
from orangecontrib.mil.files.contents import Contents
from orangecontrib.mil.files.delimited import open_text
from orangecontrib.mil.files.fcs import open_fcs
from orangecontrib.mil.files.headerless import read_data, read_svm
from orangecontrib.mil.files.matlab import read_mat
from orangecontrib.mil.files.opening import ReadState, extension
from orangecontrib.mil.files.parquet import open_parquet
from orangecontrib.mil.files.workbooks import is_workbook, open_workbook

CYTOMETRY = (".fcs", ".lmd")
ANNDATA = ".h5ad"
_TEXT = (".csv", ".tsv", ".tab", ".txt")
_WORKBOOKS = (".xlsx", ".xls", ".xlsm", ".xlsb", ".ods")
_ARFF = (".arff", ".dat")
_HEADERLESS = {".data": read_data, ".svm": read_svm}
_READERS: dict[str, Callable[[Path], Contents | Table]] = {
    ".parquet": open_parquet,
    ".mat": read_mat,
}
# Not .pkl: a pickle can run code, so none is opened just because it lies in a folder.
EXTENSIONS = (*_TEXT, *_WORKBOOKS, *CYTOMETRY, *_ARFF, *_HEADERLESS, *_READERS, ANNDATA)


def open_file(path: Path, reading: ReadState) -> Sequence[Contents | Table]:
    """Its one data set, or a cytometer's several. A format that is read whole gives a table."""
    if not stat.S_ISREG(path.stat().st_mode):
        raise MILError("It is a pipe or a device, which cannot be read twice. Save it as a file.")
    ending = extension(path)
    if ending in CYTOMETRY:
        return open_fcs(path, reading)
    if ending in _WORKBOOKS and is_workbook(path):
        return [open_workbook(path, reading)]
    if ending in _TEXT + _WORKBOOKS:
        return [open_text(path, reading)]
    if ending == ANNDATA:
        return [read_h5ad(path, reading)]
    if ending in _ARFF:
        return [read_arff(path, reading)]
    if ending in _HEADERLESS:
        return [_HEADERLESS[ending](path, reading.encoding)]
    return [_READERS.get(ending, _read_by_orange)(path)]


def _read_by_orange(path: Path) -> Table:
    try:
        reader = FileFormat.get_reader(path.name.lower())
    except MissingReaderException:
        endings = ", ".join(EXTENSIONS)
        raise MILError(f"Its extension is unknown. Use one of {endings} and .pkl.") from None
    return type(reader)(str(path)).read()
