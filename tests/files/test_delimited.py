"""Tables as programs and people save them."""

import gzip
from functools import partial

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from Orange.data import FileFormat, Table

from orangecontrib.mil import MILError, MILWarning, make_bags, read_instances, unpack_bags
from orangecontrib.mil.files import delimited
from tests.helpers import contents, quiet_bags, read_text

HEADER = "bag,label,a,b\n"
LINES = [f"P{i // 5},{('no', 'yes')[i // 5 % 2]},{i * 7 % 31}.25,{i + 3}\n" for i in range(60)]
BODY = "".join(LINES)
T = HEADER + BODY
R_BODY = "".join(f"{i},{line}" for i, line in enumerate(LINES, 1))

AS_T = {
    "r.txt": '"bag" "label" "a" "b"\n'
    + "".join('"{}" "{}" "{}" {} {}\n'.format(*line.split(",")) for line in R_BODY.splitlines()),
    "r-unquoted.tsv": (HEADER + R_BODY).replace(",", "\t"),
    "r-short.csv": HEADER + R_BODY,
    "r-write.csv": '"",' + HEADER + R_BODY,
    "pandas-twice.csv": "Unnamed: 0," + HEADER + R_BODY,
    "qupath.txt": T.replace(",", "\t"),
    "upper.CSV": T,
    "pipes.csv": T.replace(",", "|"),
    "sep.csv": "sep=;\n" + T.replace(",", ";"),
    "sep-bom.csv": "\ufeffsep=;\r\n" + T.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
    "comments.csv": "# made on Monday, by hand\n#\n# units: none\n" + T,
    "title.csv": "Cells of March\nExported:,2024-03-31\n\n" + T,
    "empty-rows.csv": "\n,,,\n" + T.replace("P3,", ",,,\n\nP3,", 1) + ",,,\n\n",
    "trailing.csv": T.replace("\n", ",\n"),
    "trailing-rows.csv": HEADER + BODY.replace("\n", ",\n"),
    "mac.csv": T.replace("\n", "\r"),
}


@pytest.mark.parametrize("name", AS_T)
def test_a_table_as_programs_save_it_gives_the_clean_bags(tmp_path, name):
    bags, clean = (
        quiet_bags(read_text(tmp_path, *file), label="label") for file in ((AS_T[name], name), (T,))
    )
    assert len(bags) == 12
    assert contents(bags) == contents(clean)


@pytest.mark.parametrize(
    "text",
    [
        BODY,
        "Title\n" + BODY,
        "".join(LINES[4:]).replace("no", "0").replace("yes", "1"),
        "Alice,yes,1.5\nBob,no,2.5\nBob,no,3\nCarol,yes,4\n",
        "P1,sick\nP2,well\nP3,sick\n",
    ],
)
def test_a_missing_header_is_named(tmp_path, text):
    with pytest.raises(MILError, match=r"header is missing|names 1 column"):
        read_text(tmp_path, text)


def test_words_under_a_short_header_are_row_names_and_that_is_told(tmp_path):
    with pytest.warns(MILWarning, match="one cell short"):
        rows = read_text(tmp_path, '"age" "dose"\n"P1" 31 4\n"P2" 45 5\n', "sheet.txt")
    assert (rows.get_column("age").tolist(), rows.metas.tolist()) == ([31, 45], [["P1"], ["P2"]])


def test_quoted_words_in_a_cell_do_not_make_the_space_a_separator(tmp_path):
    rows = read_text(tmp_path, "bag,note,x\na,it is 'ok' here,1.5\nb,a 'q' r,2.5\n")
    assert rows.get_column("x").tolist() == [1.5, 2.5]


def test_a_missing_header_is_named_in_a_table_that_orange_read(tmp_path):
    (tmp_path / "t.csv").write_text(BODY)
    with pytest.raises(MILError, match="header is missing"):
        make_bags(Table(str(tmp_path / "t.csv")), by="P0")


@pytest.mark.parametrize("header", ["bag,label,400,500.5", "#bag,label,a,b", "P,label,0,1"])
def test_an_odd_header_is_still_one(tmp_path, header):
    rows = read_text(tmp_path, f"{header}\n{BODY}")
    assert ([var.name for var in rows.domain], len(rows)) == (header.split(","), 60)
    assert len(quiet_bags(rows, by=header.split(",")[0], label="label")) == 12


@pytest.mark.parametrize("row", [3, 200])
def test_a_row_with_too_many_cells_is_refused(tmp_path, row):
    lines = LINES * 4
    lines[row] = lines[row].replace(".", ",")
    with pytest.raises(MILError, match=rf"(row {row + 1} |line {row + 2},).*quotes"):
        read_text(tmp_path, HEADER + "".join(lines))


@pytest.mark.parametrize("ids", [("17.1", "17.10"), ("7", "007"), ("1000", "1e3"), ("0", "00")])
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_ids_that_are_one_number_stay_apart_and_meet_their_labels(tmp_path, ids, name):
    def read(frame):
        write = frame.to_csv if name == "t.csv" else frame.to_excel
        write(tmp_path / name, index=False)
        return read_instances(tmp_path / name)

    rows = read(pd.DataFrame({"x": np.arange(9) + 0.5, "bag": [*ids, "5"] * 3}))
    sheet = read(pd.DataFrame({"label": ["no", "yes", "no"], "bag": [*ids, "5"]}))
    labels = {name: bag[0] for name, bag in contents(quiet_bags(rows, labels=sheet)).items()}
    assert labels == {ids[0]: "no", ids[1]: "yes", "5": "no"}


def test_a_feature_that_spells_a_number_in_two_ways_stays_a_feature(tmp_path):
    rows = read_text(tmp_path, T.replace("0.25,", "0.250,", 1))
    clean = quiet_bags(read_text(tmp_path, T), label="label")
    assert contents(quiet_bags(rows, label="label")) == contents(clean)
    doses = "dose,bag\n" + "0.5,a\n0.50,a\n3,b\n"
    assert contents(quiet_bags(read_text(tmp_path, doses)))["a"][1] == [("0.5",), ("0.5",)]


def test_cellprofilers_two_headers_are_joined_and_the_image_is_the_bag(tmp_path):
    text = "Image,Cells,Cells,Nuclei\nImageNumber,Area,Form,Area\n1,9,.5,4\n1,8,.6,3\n2,7,.4,5\n"
    (tmp_path / "cells.csv.gz").write_bytes(gzip.compress(text.encode()))
    rows = read_instances(tmp_path / "cells.csv.gz")
    assert [var.name for var in rows.domain.attributes] == [
        "Cells_Area",
        "Cells_Form",
        "Nuclei_Area",
    ]
    assert [len(bag[1]) for bag in contents(quiet_bags(rows, by=None)).values()] == [2, 1]


@pytest.mark.parametrize("name", ["iris.tab", "iris.csv", "iris.tab.gz", "iris.xlsx", "iris.pkl"])
def test_types_and_roles_that_orange_saved_are_kept(tmp_path, name):
    FileFormat.writers[name.removeprefix("iris")].write(str(tmp_path / name), Table("iris")[::10])
    ours, theirs = read_instances(tmp_path / name), Table(str(tmp_path / name))
    assert ours.domain == theirs.domain
    np.testing.assert_equal((ours.X, ours.Y), (theirs.X, theirs.Y))


KINDS = [
    ["0", "1", ""],
    ["1.0", "2.0"],
    ["0.1234567890123456789", "-3", "1e-30", "NA", "7.5"],
    ["left", "right", "None", "?", "True"],
    ["2024-03-31", "2024-04-01 12:30:00", ""],
    ["3", "4.5", "<2", "9"],
    [f"word {i}" for i in range(30)],
]


@given(st.lists(st.sampled_from(KINDS), min_size=1, max_size=4), st.integers(3, 130), st.randoms())
def test_columns_get_the_types_and_values_that_orange_gives_them(
    tmp_path_factory, kinds, n_rows, random
):
    path = tmp_path_factory.getbasetemp() / "typed.csv"
    lines = [",".join(["x", *"abcd"[: len(kinds)]])]
    lines += [",".join([f"{i}.5", *map(random.choice, kinds)]) for i in range(n_rows)]
    path.write_text("\n".join(lines))
    ours, theirs = read_instances(path), Table(str(path))
    assert list(map(repr, ours.domain)) == list(map(repr, theirs.domain))
    np.testing.assert_equal(ours.X, theirs.X)
    assert ours.metas.tolist() == theirs.metas.tolist()


@pytest.mark.parametrize("names", ["CD3,CD4", "CD3,CD4,CD8", "a,b,c,d,e"])
@pytest.mark.parametrize("n_rows", [3, 300])
def test_an_instruments_keywords_above_the_header_are_passed_over(tmp_path, names, n_rows):
    keywords = ["FJ_FCS_VERSION,3", "SPILL,2,a,b,1,0,0,1", "$CYT,LSR,II", "CREATOR,Diva"]
    keywords += [f"$P{n}{key}" for n in range(40) for key in ("E,0,0", "N,FL", "R,1024")]
    row = ",".join(["4.5"] * (names.count(",") + 1))
    rows = read_text(tmp_path, "\n".join([*keywords, "TUBE NAME,t", names, *[row] * n_rows]))
    assert ([var.name for var in rows.domain], len(rows)) == (names.split(","), n_rows)


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["26,205;0,123", "3,100;5"], [26.205, 3.1]),
        (["1.250;0,5", "980;5"], [1250, 980]),
        (["1,250;0.5", "980;5"], [1250, 980]),
        (["93.29 %;3", "0;4", "5%;5"], [93.29, 0, 5]),
        (["93,29 %;3", "n.d.;4"], [93.29, np.nan]),
    ],
)
@pytest.mark.parametrize("name", ["t.csv", "t.xlsx"])
def test_numbers_are_read_as_the_table_writes_them(tmp_path, cells, expected, name):
    frame = pd.DataFrame([f"P1;{row}".split(";") for row in cells], columns=["bag", "x", "y"])
    write = partial(frame.to_csv, sep=";") if name == "t.csv" else frame.to_excel
    write(tmp_path / name, index=False)
    rows = unpack_bags(quiet_bags(read_instances(tmp_path / name)))
    np.testing.assert_equal(rows.get_column("x"), expected)


def test_a_table_that_orange_read_has_one_decimal_mark_too(tmp_path):
    def bags(x):
        lines = (f"P{i % 3}\t{i + 20}{x}\t0,{i + 10}\n" for i in range(30))
        (tmp_path / "t.tsv").write_text("bag\tx\ty\n" + "".join(lines))
        return unpack_bags(quiet_bags(Table(str(tmp_path / "t.tsv"))))

    assert bags(",205").get_column("x")[0] == 20.205
    with pytest.raises(MILError, match=r"20\.250.*thousands.*MIL Files"):
        bags(".250")


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        *((text, "utf-8") for text in ("10²", "①", "µm²")),
        *((text, "cp1252") for text in ("µm²", "µ", "crème", "Tromsø", "£5")),
        *((text, "cp1250") for text in ("Łęczna", "Wrocław", "žena")),
        *(("Łęczna 東京", encoding) for encoding in ("utf-16", "utf-8-sig")),
    ],
)
@pytest.mark.parametrize("header", ["bag,kind,x", "S#bag,S#kind,C#x"])
def test_text_is_read_in_its_encoding_with_no_other_program(
    tmp_path, monkeypatch, text, encoding, header
):
    monkeypatch.setenv("PATH", "")
    body = "P1,plain,1.5\n" * 200 + f"P2,{text},2.5\n" * 2
    (tmp_path / "t.csv").write_text(f"{header}\n{body}", encoding=encoding)
    assert str(read_instances(tmp_path / "t.csv")[-1]["kind"]) == text


def test_a_named_encoding_serves_the_files_that_are_not_unicode(tmp_path):
    for encoding in ("cp1251", "utf-8"):
        (tmp_path / f"{encoding}.csv").write_text("доза,b\n5,4\n", encoding=encoding)
    assert read_instances(tmp_path, encoding="cp1251").get_column("доза").tolist() == [5, 5]


def test_a_large_table_gives_the_bags_of_a_small_one(tmp_path, monkeypatch):
    lines = [f"{i % 7}.25,{('17.1', '17.10')[i // 150]},{i},{i % 2}" for i in range(300)]
    text = "\n".join(["x,tube,y,z", *lines, "n.d.,5,7,1"])
    small = contents(quiet_bags(read_text(tmp_path, text), by="tube"))
    monkeypatch.setattr(delimited, "_FEW_CELLS", 0)
    assert contents(quiet_bags(read_text(tmp_path, text), by="tube")) == small
    assert list(small) == ["5", "17.1", "17.10"]


@pytest.mark.parametrize("line", [4095, 4096, 4097, 4500])
def test_a_line_with_a_cell_too_many_is_refused_wherever_it_lies(tmp_path, line):
    lines = [",".join([f"{i}.5"] * 70) for i in range(5000)]
    lines[line] += ",7"
    (tmp_path / "a.csv").write_text("\n".join([",".join(f"m{i}" for i in range(70)), *lines]))
    with pytest.raises(MILError, match="do not split"):
        read_instances(tmp_path / "a.csv")
