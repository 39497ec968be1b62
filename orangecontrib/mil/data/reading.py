"""The formats that Orange's File and Save Data widgets read and write through this add-on.

Saved workflows name the classes here by their full path, so they may not move.
"""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from Orange.data import FileFormat, Table
from Orange.data.io_base import MissingReaderException

from orangecontrib.mil.bags.arff import write_arff
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.arff import is_arff, read_arff
from orangecontrib.mil.files.headerless import is_data, read_data
from orangecontrib.mil.files.matlab import read_mat
from orangecontrib.mil.files.opening import ReadState, extension, naming

_LAST_RESORT = 2 * FileFormat.PRIORITY  # another add-on keeps an extension that it also reads


class _FileError(MILError, OSError):
    """Orange's readers raise an `OSError`, and Save Data shows anything else as a crash."""


def _read(reader: Callable[[Path], Table], filename: str) -> Table:
    path = Path(filename)
    try:
        with naming(path.name):
            table = reader(path)
    except MILError as error:
        raise _FileError(str(error)) from error
    table.name = path.stem
    return table


def _read_arff(path: Path) -> Table:
    table = read_arff(path, reading := ReadState())
    warn(reading.notes)
    return table


def _decline_unless(is_ours: Callable[[Path], bool], filename: str, ending: str) -> None:
    """Many programs write .dat and .data. For their files Orange has no reader, as without us."""
    path = Path(filename)
    if extension(path) == ending and path.is_file() and not is_ours(path):
        raise MissingReaderException(f'No readers for file "{filename}"')


class MILArffFormat(FileFormat):
    EXTENSIONS = (".arff",)
    DESCRIPTION = "Weka multi-instance ARFF"
    PRIORITY = _LAST_RESORT
    SUPPORT_COMPRESSED = SUPPORT_SPARSE_DATA = False

    def read(self) -> Table:
        return _read(_read_arff, self.filename)

    @classmethod
    def write_file(cls, filename: str, data: Table) -> None:
        try:
            write_arff(filename, data)
        except MILError as error:
            raise _FileError(str(error)) from error


class MILKeelFormat(FileFormat):
    EXTENSIONS = (".dat",)
    DESCRIPTION = "KEEL multi-instance data"
    PRIORITY = _LAST_RESORT

    def __init__(self, filename: str) -> None:
        _decline_unless(is_arff, filename, ".dat")
        super().__init__(filename)

    def read(self) -> Table:
        return _read(_read_arff, self.filename)


class MILMuskFormat(FileFormat):
    EXTENSIONS = (".data",)
    DESCRIPTION = "UCI Musk or MILL data"
    PRIORITY = _LAST_RESORT

    def __init__(self, filename: str) -> None:
        _decline_unless(is_data, filename, ".data")
        super().__init__(filename)

    def read(self) -> Table:
        return _read(partial(read_data, encoding=None), self.filename)


class MILMatlabFormat(FileFormat):
    EXTENSIONS = (".mat",)
    DESCRIPTION = "MATLAB multi-instance data"
    PRIORITY = _LAST_RESORT

    def read(self) -> Table:
        return _read(read_mat, self.filename)


type(FileFormat)._ext_to_attr_if_attr2.cache_clear()  # Orange lists its readers once, at first use
