import gzip
import struct

import numpy as np
import pytest
from flowio import FlowData, create_fcs
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.mil import MILError, MILWarning, read_instances
from tests.cytometer import CHANNELS, MATRIX, SEEN, TRUE, fcs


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


@pytest.mark.parametrize(
    "keywords",
    [
        {"SPILLOVER": MATRIX},
        {"spill": MATRIX},
        {"COMP": MATRIX},
        {"COMP": "2,1,0.5,0.25,1"},
        {"COMP": "4,1,0,0,0,0,1,0.5,0,0,0.25,1,0,0,0,0,1"},
        {"SPILLOVER": "2,3,2,1,0.25,0.5,1"},
        {"SPILLOVER": "2,CD8,CD3,1,0.25,0.5,1"},
        {"supplement": {"SPILLOVER": MATRIX}},
        {"SRC": "", "note": "", "SPILLOVER": MATRIX},
        {"FIL": "a||b", "stray": "a|b", "SPILLOVER": MATRIX},
        {"SPILLOVER": MATRIX, "transformation": "applied", "ORIGINALITY": "NonDataModified"},
    ],
    ids=str,
)
def test_the_files_own_matrix_undoes_the_spillover(read, keywords):
    np.testing.assert_allclose(read(fcs(SEEN, **keywords)).X, TRUE, atol=1e-9)
    assert read(fcs(SEEN, **keywords), compensate=False).X.tolist() == SEEN.tolist()


COMPENSATED = {"FSC-A": "", "Comp-FL1-A": "CD3", "Comp-FL2-A": "CD8", "Time": ""}


@pytest.mark.parametrize(
    "keywords",
    [
        {"channels": COMPENSATED, "SPILLOVER": MATRIX.replace("FL", "Comp-FL")},
        {"channels": COMPENSATED, "SPILLOVER": MATRIX},
        {"SPILLOVER": MATRIX, "transformation": "custom"},
        {"SPILLOVER": "2,FL1-A,FL2-A"},
        {"SPILLOVER": "2,FL1-A,FL9-A,1,0,0,1"},
        {"COMP": "2,0,-12.5,-3,0"},
        {"ORIGINALITY": "DataModified"},
        {"P2E": "4.07918,1"},
        {"MODE": None},
        {"TOT": None},
        {"BEGINDATA": None, "ENDDATA": None},
        {"TIMESTEP": "xxx"},
        {"shift": -1900},
        {"shift": -2000},
        {"BEGINDATA": 2004, "ENDDATA": 2051, "supplement": {"both": "fit"}},
        {"data": TRUE.astype(">f8").tobytes(), "DATATYPE": "D", "BYTEORD": "4,3,2,1"},
        {
            "data": b"".join(int(x + 2048).to_bytes(3) for x in TRUE.flat),
            "DATATYPE": "I",
            "BYTEORD": "4,3,2,1",
        },
        {"data": b"".join(b"%4d" % x for x in TRUE.flat), "DATATYPE": "A"}
        | {f"P{n}B": 4 for n in "1234"},
        {
            "data": b"".join(struct.pack("<ffIf", a, b, int(c), d) for a, b, c, d in TRUE),
            "P3DATATYPE": "I",
        },
    ],
    ids=range(19),
)
def test_a_file_that_needs_no_change_gives_its_stored_values(read, keywords):
    assert read(fcs(**keywords)).X.tolist() == TRUE.tolist()


def test_a_missing_value_spoils_only_the_channels_that_depend_on_it(read):
    events = TRUE.copy()
    events[0, 1] = np.nan
    for matrix, spoilt in (("1,0,0,1", [1]), ("1,0,0.5,1", [1]), ("1,0.5,0,1", [1, 2])):
        rows = read(fcs(events, SPILLOVER=f"2,FL1-A,FL2-A,{matrix}"))
        assert np.flatnonzero(np.isnan(rows.X)).tolist() == spoilt


def test_it_is_asked_whether_changed_events_are_compensated(read):
    data = fcs(SEEN, SPILLOVER=MATRIX, ORIGINALITY="DataModified")
    with pytest.raises(MILError, match=r'"a.fcs".*compensate=False.*"always"'):
        read(data)
    assert read(data, compensate=False).X.tolist() == SEEN.tolist()
    np.testing.assert_allclose(read(data, compensate="always").X, TRUE, atol=1e-9)


def test_half_a_study_is_never_compensated(tmp_path):
    (tmp_path / "a.fcs").write_bytes(fcs(SEEN, SPILLOVER=MATRIX))
    for other in (fcs(SEEN), fcs(SEEN, SPILLOVER="2,FL1-A,FL2-A,1,0,0,1")):
        (tmp_path / "b.fcs").write_bytes(other)
        with pytest.raises(MILError, match=r'"a.fcs" have a spillover matrix.*none for "b.fcs"'):
            read_instances(tmp_path)
        assert read_instances(tmp_path, compensate=False).X.tolist() == SEEN.tolist() * 2
    (tmp_path / "b.fcs").write_bytes(fcs(TRUE, COMPENSATED, SPILLOVER=MATRIX))
    np.testing.assert_allclose(read_instances(tmp_path).X, np.vstack([TRUE, TRUE]), atol=1e-9)
    with pytest.raises(MILError, match=r'"b.fcs" are compensated already'):
        read_instances(tmp_path, compensate=False)


@pytest.mark.parametrize(
    ("marker", "is_same"),
    [
        ("cd 8", True),
        ("CD8a", True),
        ("FL2-A CD8", True),
        ("CD80", False),
        ("CD8b", False),
        ("", False),
    ],
)
def test_a_marker_that_is_spelt_otherwise_on_its_channel_is_one(tmp_path, marker, is_same):
    for name, own in (("a", "CD8"), ("b", marker), ("c", "CD8")):
        (tmp_path / f"{name}.fcs").write_bytes(fcs(channels=CHANNELS | {"FL2-A": own}))
    with pytest.warns(MILWarning, match="Joined" if is_same else "Left out"):
        assert ("CD8" in read_instances(tmp_path).domain) == is_same


def test_each_of_several_data_sets_is_a_bag_but_the_same_events_count_once(read):
    first = fcs(NEXTDATA=2048)
    with pytest.warns(MILWarning, match="2 data sets"):
        rows = read(first + fcs(TRUE[:2]))
    assert rows.get_column("file").tolist() == ["a.fcs #1"] * 3 + ["a.fcs #2"] * 2
    assert read(first + fcs(DATATYPE="I"), "a.LMD").X.tolist() == TRUE.tolist()


@given(st.integers(0, 40), st.integers(1, 9), st.text("ab|/ µ", max_size=6), st.integers(0, 99))
def test_values_are_those_that_flowio_reads(tmp_path_factory, n_events, n_channels, note, seed):
    path, random = tmp_path_factory.getbasetemp() / "peer.fcs", np.random.default_rng(seed)
    events, names = (
        random.normal(size=(n_events + 1) * n_channels),
        ["Time", "FSC", "a", "b", "c", "d", "e", "f", "g"],
    )
    keywords = {"note": f"x{note}x", "timestep": "0.01", f"p{n_channels}g": "2.5"}
    with path.open("wb") as file:
        create_fcs(file, events.tolist(), names[:n_channels], metadata_dict=keywords)
    assert read_instances(path).X.tolist() == FlowData(str(path)).as_array().tolist()


def test_logarithmic_amplifiers_and_gains_are_undone(read):
    events = np.array([[100, 0, 7, 1], [200, 512, 7, 2]])
    rows = read(fcs(events, DATATYPE="I", P2E="4,0", P1G=4, P2G=2))
    np.testing.assert_allclose(rows.X[:, :2], [[25, 1], [50, 100]])


def test_arcsinh_spares_scatter_and_time(read):
    expected = TRUE.copy()
    expected[:, 1:3] = np.arcsinh(TRUE[:, 1:3] / 5)
    np.testing.assert_allclose(read(fcs(), arcsinh=5).X, expected)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (fcs(BYTEORD="3,4,1,2"), 'byte order.*"3,4,1,2"'),
        (fcs()[:-9], "cut off"),
        (fcs(TOT=4), "not the 4 events"),
        (fcs(MODE="C"), "histograms"),
        (fcs(SPILL="2,FL1-A,FL9-A,1,0.1,0,1"), '"FL9-A".*Switch compensation off'),
        (fcs(SPILL="2,FL1-A,FL2-A,1,1,1,1"), "cannot be told apart"),
        (b"a,b\n1,2\n", "does not begin as an FCS file"),
    ],
    ids=range(7),
)
def test_a_damaged_file_is_refused_naming_the_cause(read, data, message):
    with pytest.raises(MILError, match=f'"a.fcs".*{message}'):
        read(data)
