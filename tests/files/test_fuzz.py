"""Whatever is done to a file's bytes, it is read, or refused with a `MILError`."""

from contextlib import suppress
from io import BytesIO

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orangecontrib.mil import MILError, read_instances
from tests.cytometer import MATRIX, fcs

pytestmark = pytest.mark.filterwarnings("ignore")
FRAME = pd.DataFrame({"bag": [*"aabb"], "x": [1.5, 2, 3, 4], "µ": ["1,5", "n.d.", "3 %", "4"]})
PIECES = [
    b"",
    b"0",
    b"9",
    b"-1",
    b",",
    b";",
    b"|",
    b'"',
    b"\n",
    b"\0",
    b"\xff",
    b"1e999",
    b"nan",
    b"$",
]
EDITS = st.lists(st.tuples(st.floats(0, 1), st.integers(0, 3), st.sampled_from(PIECES)), max_size=4)


def written(write):
    write(file := BytesIO())
    return file.getvalue()


FILES = {
    "a.fcs": fcs(SPILLOVER=MATRIX),
    "a.lmd": fcs(DATATYPE="I", P2E="4,0", NEXTDATA=2024) + fcs(),
    "a.csv": FRAME.to_csv(index=False).encode(),
    "a.txt": FRAME.to_csv(sep=";", decimal=",").encode("utf-16"),
    "a.xlsx": written(FRAME.to_excel),
    "a.parquet": written(FRAME.to_parquet),
}


@pytest.mark.parametrize("name", FILES)
@settings(max_examples=40)
@given(EDITS, st.booleans())
def test_a_changed_file_is_read_or_refused(tmp_path_factory, name, edits, is_sample):
    data, path = bytearray(FILES[name]), tmp_path_factory.getbasetemp() / name
    for share, length, piece in edits:
        start = int(share * (500 if name[2:] in ("fcs", "lmd") else len(data)))
        data[start : start + length] = piece
    path.write_bytes(data)
    with suppress(*[MILError] * (data != FILES[name])):
        assert len(read_instances([path] if is_sample else path).domain)
