"""Stock Orange beside the add-on."""

import pytest
from Orange.data import FileFormat, Table
from Orange.data.io import TabReader
from Orange.data.io_base import MissingReaderException

from orangecontrib.mil import read_instances
from orangecontrib.mil.data.reading import MILKeelFormat
from tests.helpers import four_bags


def test_another_add_ons_reader_has_priority():
    assert MILKeelFormat.PRIORITY > FileFormat.PRIORITY


def test_we_claim_no_extension_that_is_compressed_or_general():
    ours = {ending for ending, cls in FileFormat.readers.items() if ".mil." in cls.__module__}
    assert ours == {".arff", ".dat", ".data", ".mat"}


@pytest.mark.parametrize("name", ["wine.data", "spectrum.dat"])
@pytest.mark.parametrize("data", [b"1,14.23,1.71,1065\n1,13.2,1.78,1050\n", b"\xff\x00\x80", b""])
def test_orange_has_no_reader_for_another_programs_file(tmp_path, name, data):
    # On this error, Orange/widgets/data/owfile.py, _get_reader, takes the type that the user chose.
    (tmp_path / name).write_bytes(data)
    with pytest.raises(MissingReaderException):
        Table(str(tmp_path / name))


@pytest.mark.parametrize("name", ["rows.csv.gz", "rows.pkl.gz"])
def test_a_compressed_file_goes_to_its_own_reader(tmp_path, monkeypatch, name):
    # On macOS and Windows, io_base.py's _FileFormatMeta gives TabReader the bare ".gz".
    readers = {".gz": TabReader, **FileFormat.readers}
    monkeypatch.setattr(type(FileFormat), "readers", readers)
    FileFormat.writers[name.removeprefix("rows")].write(str(tmp_path / name), four_bags())
    assert read_instances(tmp_path / name).X.tolist() == four_bags().X.tolist()
