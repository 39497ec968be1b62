import gzip

import numpy as np
import pytest

from orangecontrib.mil import MILError, read_instances

TRUE = np.array([[100.0, 10, 0, 1], [200, 0, 40, 2], [300, 20, 80, 3]])
SPILL = np.array([[1, 0.25], [0.5, 1]])
CHANNELS = {"FSC-A": "", "FL1-A": "CD3", "FL2-A": "CD8", "Time": "Time (12 sec.)"}


def fcs(events=TRUE, channels=CHANNELS, shift=0, **keywords):
    """FCS 3.1: a header of offsets, text in pairs, and the events."""
    data = events.astype("<u2" if keywords.get("DATATYPE") == "I" else "<f4")
    text = {"BYTEORD": "1,2,3,4", "DATATYPE": "F", "MODE": "L", "NEXTDATA": 0}
    text |= {"PAR": len(channels), "TOT": len(data), "BEGINDATA": 2000}
    text["ENDDATA"] = end = 1999 + data.nbytes
    for n, (channel, marker) in enumerate(channels.items(), 1):
        text |= {f"P{n}N": channel, f"P{n}B": 8 * data.itemsize, f"P{n}R": 1024, f"P{n}E": "0,0"}
        text |= {f"P{n}S": marker} if marker else {}
    pairs = "|" + "".join(f"${key}|{value}|" for key, value in (text | keywords).items())
    offsets = (58, 57 + len(pairs), 2000 + shift, end, 0, 0)
    header = "FCS3.1    " + "".join(f"{offset:8}" for offset in offsets)
    return (header + pairs).ljust(2000).encode() + data.tobytes()


@pytest.fixture
def read(tmp_path):
    def read(data, name="a.fcs", **options):
        (tmp_path / name).write_bytes(data)
        return read_instances(tmp_path / name, **options)

    return read


def test_a_file_is_one_bag_whose_features_are_named_by_marker(read):
    rows = read(gzip.compress(fcs()), "a.fcs.gz")
    assert [var.name for var in rows.domain.attributes] == ["FSC-A", "CD3", "CD8", "Time"]
    assert rows.X.tolist() == TRUE.tolist()
    assert rows.get_column("file").tolist() == ["a.fcs.gz"] * 3


def test_a_marker_on_two_channels_is_told_apart(read):
    rows = read(fcs(channels=CHANNELS | {"FL2-A": "CD3"}))
    assert [var.name for var in rows.domain.attributes][1:3] == ["CD3 (FL1-A)", "CD3 (FL2-A)"]


@pytest.mark.parametrize("key", ["SPILLOVER", "SPILL"])
def test_the_files_own_matrix_undoes_the_spillover(read, key):
    seen = TRUE.copy()
    seen[:, [2, 1]] = TRUE[:, [2, 1]] @ SPILL
    data = fcs(seen, **{key: "2,FL2-A,FL1-A,1,0.25,0.5,1"})
    np.testing.assert_allclose(read(data).X, TRUE, atol=1e-9)
    assert read(data, compensate=False).X.tolist() == seen.tolist()


def test_logarithmic_amplifiers_and_gains_are_undone(read):
    events = np.array([[100, 0, 7, 1], [200, 512, 7, 2]])
    rows = read(fcs(events, DATATYPE="I", P2E="4,0", P1G=4))
    np.testing.assert_allclose(rows.X[:, :2], [[25, 1], [50, 100]])


def test_arcsinh_spares_scatter_and_time(read):
    expected = TRUE.copy()
    expected[:, 1:3] = np.arcsinh(TRUE[:, 1:3] / 5)
    np.testing.assert_allclose(read(fcs(), arcsinh=5).X, expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (fcs(shift=4), "disagree"),
        (fcs()[:-9], "cut off"),
        (fcs(TOT=4), "not the 4 events"),
        (fcs(NEXTDATA=3000), "several data sets"),
        (fcs(SPILL="2,FL1-A,FL9-A,1,0,0,1"), '"FL9-A".*Switch compensation off'),
        (fcs(SPILL="2,FL1-A,FL2-A,1,1,1,1"), "spillover matrix is damaged"),
        (b"a,b\n1,2\n", "does not begin as an FCS file"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused_naming_the_cause(read, data, message):
    with pytest.raises(MILError, match=f'"a.fcs".*{message}'):
        read(data)
