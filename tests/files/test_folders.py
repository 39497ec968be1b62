import os

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orangecontrib.mil import MILError, MILWarning, make_bags, read_instances
from orangecontrib.mil.files import delimited, folders, joining
from tests.helpers import contents, quiet_bags, read_text

pytestmark = pytest.mark.filterwarnings("error::orangecontrib.mil.MILWarning")
NAMES = ["m1_sick.csv", "m2_well.csv", "m10_sick.csv"]
TEXT = "a,b\n1.5,4\n2.5,5\n3.5,6\n"
X = [[1.5, 4], [2.5, 5], [3.5, 6]]


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    return folder


@pytest.fixture
def study(tmp_path):
    return write(tmp_path / "study [1]", dict.fromkeys(NAMES, TEXT))


def ids(rows):
    return list(dict.fromkeys(rows.get_column("file")))


def test_a_folder_a_pattern_and_a_list_give_a_bag_for_each_file(study, monkeypatch):
    monkeypatch.chdir(study)
    for where in (study, str(study), "*.csv", "**/m*", NAMES[::-1], study.iterdir(), NAMES * 2):
        rows = read_instances(where)
        assert (ids(rows), rows.X.tolist()) == (NAMES, X * 3)
    assert list(contents(make_bags(rows))) == NAMES
    assert ids(read_instances(NAMES[:1])) == NAMES[:1]


@pytest.mark.parametrize(
    "text",
    [
        "b,a\n4,1.5\n5,2.5\n6,3.5\n",
        '"","a","b"\n"71",1.5,4\n"8",2.5,5\n"9",3.5,6\n',
        '"a" "b"\n"1" 1.5 4\n"2" 2.5 5\n"3" 3.5 6\n',
        "a\tb\n1\t1.5\t4\n2\t2.5\t5\n3\t3.5\t6\n",
        "Sample 2\n\na;b\n1,5;4\n;\n2,5;5\n3,5;6",
        "a,b\n-,-\n1.5,4\n2.5,5\n3.5,6\n",
        "a,b\nµm,cells\n1.5,4\n2.5,5\n3.5,6\n",
        "a,b\ncontinuous,continuous\n,\n1.5,4\n2.5,5\n3.5,6\n",
    ],
)
def test_columns_match_by_name_however_each_file_was_saved(study, text):
    assert read_instances(write(study, {NAMES[1]: text})).X.tolist() == X * 3


def test_formats_mix(study):
    frame = pd.DataFrame(X, columns=["a", "b"])
    frame.to_parquet(study / "m11.parquet")
    frame.to_excel(study / "m12.xlsx")
    frame.to_csv(study / "m13.tsv.gz", sep="\t")
    rows = read_instances(study)
    assert (len(ids(rows)), rows.X.tolist()) == (6, X * 6)


def test_files_that_have_ids_and_labels_keep_the_labels(tmp_path):
    arff = "@relation r\n@attribute id {p}\n@attribute x real\n@attribute c {%s}\n@data\np,3,%s\n"
    write(tmp_path, {"1.arff": arff % ("n,y", "y"), "2.arff": arff % ("m,n", "m")})
    bags = contents(quiet_bags(read_instances(tmp_path), by=None))
    assert bags == {"1.arff": ("y", [("3.0",)]), "2.arff": ("m", [("3.0",)])}


def test_hidden_and_foreign_files_are_no_bags(study):
    hidden = [".m3.csv", "._m1_sick.csv", "~$m.xlsx", ".old/m4.csv", "__MACOSX/m5.csv"]
    hidden += ["$RECYCLE.BIN/S-1/m6.csv", "System Volume Information/m7.csv"]
    write(study, dict.fromkeys([*hidden, "plot.png", "flow.ows", "bags.pkl"], TEXT))
    (study / "loop").symlink_to(study)
    os.mkfifo(study / "z.csv")
    assert ids(read_instances(study)) == NAMES
    with pytest.raises(MILError, match="pipe"):
        read_instances(study / "z.csv")


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a sheet.csv", "File name,Group\nm1_sick.csv,x\nm2_well.csv,y\n"),
        ("info.csv", "Mouse,a\nM1,20\nM2,31\nM10,25\nM11,22\n"),
        ("m1_sick_summary.csv", "a,b\n2.5,5\n"),
        ("clinic.tsv", "Patient\tAge\nAnn\t20\nBob\t31\n"),
        ("README.txt", "These are the samples.\nAsk, if in doubt, at the core facility, please.\n"),
    ],
)
def test_a_sheet_or_a_note_in_the_folder_is_named_and_is_no_bag(study, name, text):
    with pytest.warns(MILWarning, match=f'Left out "{name}"'):
        assert ids(read_instances(write(study, {name: text}))) == NAMES


def test_one_sample_is_told_from_its_longer_sheet(tmp_path):
    sheet = "file,group\n" + "".join(f"m{i},x\n" for i in range(9))
    with pytest.warns(MILWarning, match="a.csv"):
        assert ids(read_instances(write(tmp_path, {"a.csv": sheet, "m1.csv": TEXT}))) == ["m1.csv"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("c,d\n1.5,4\n", 'lacks "a" and "b".*It has "c" and "d"'),
        ("", "empty"),
        (TEXT[:-4] + "5", "cut off"),
        ("a,b\n1,2\n1,2,3\n", "more cells"),
    ],
)
def test_a_file_that_lacks_a_column_or_cannot_be_read_is_named(study, text, message):
    name = "a sample with a name that is longer than forty letters 17.csv"
    with pytest.raises(MILError, match=f'"{name}".*{message}'):
        read_instances(write(study, {name: text}))


@pytest.mark.parametrize(
    ("text", "message", "n_rows"),
    [
        ("a,b\n", "no rows", 6),
        ("a\n1.5\n", '"b", missing in', 7),
        ("a,b,c\n1,2,3\n", '"c", found only in', 7),
        ("a,b\n" + "1,2\n" * 150 + "3,broken\n", '"broken" in "b"', 157),
        (" ,a,b\n1,1,5\n2,2,7\nTotal,3,12\n", "totals", 8),
        ("a,b\n1,5\n2,7\nMean,6\nSD,1.4\n", "totals", 8),
    ],
)
def test_what_is_left_out_or_odd_is_told_with_its_file(study, text, message, n_rows):
    with pytest.warns(MILWarning) as caught:
        assert len(read_instances(write(study, {NAMES[1]: text}))) == n_rows
    assert any(message in str(w.message) and NAMES[1] in str(w.message) for w in caught)


def test_a_row_that_is_only_named_like_totals_stays(tmp_path):
    write(tmp_path, {"m.csv": "kind,a\nfree,1.5\nbound,2.5\ntotal,9\n"})
    assert len(read_instances(tmp_path)) == 3


def test_a_column_called_file_gives_way(tmp_path):
    rows = read_instances(write(tmp_path, {"m.csv": "file,a\n7,1.5\n8,2.5\n"}))
    assert (ids(rows), rows.get_column("file (1)").tolist()) == (["m.csv"], [7, 8])


def test_the_subfolder_or_the_name_gives_the_label(study, tmp_path):
    def labels(*args, **options):
        bags = contents(quiet_bags(read_instances(*args, **options), by=None))
        return {name: bag[0] for name, bag in bags.items()}

    for pattern in ("sick|well", r"_(\w+)$"):
        assert list(labels(study, label_from=pattern).values()) == ["sick", "well", "sick"]
    with pytest.warns(MILWarning, match="No label.*m2_well.csv"):
        assert labels(study, label_from="sick")["m2_well.csv"] == "?"
    tree = write(tmp_path / "tree", dict.fromkeys(["ill/1.csv", "fit/1.csv", "fit/x/2.csv"], TEXT))
    expected = {"fit/1.csv": "fit", "fit/x/2.csv": "fit", "ill/1.csv": "ill"}
    assert labels(tree, label_from="folder") == expected


def test_rows_are_sampled_from_each_file_alike_in_every_run(study):
    write(study, {"big.csv": "a,b\n" + "".join(f"{i},{-i}\n" for i in range(500))})
    rows = read_instances(study, max_rows=20)
    drawn = rows.X[rows.get_column("file") == "big.csv"]
    assert len(rows) == 29
    assert (np.diff(drawn[:, 0]) > 0).all() and drawn[-1, 0] > 250
    assert (drawn[:, 0] == -drawn[:, 1]).all()
    for alone in ([study / "big.csv"], study / "big.csv"):
        assert read_instances(alone, max_rows=20).X.tolist() == drawn.tolist()


def test_too_much_is_refused_before_any_row_is_parsed(study, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(joining, "MOST_ROWS", 8)
        assert len(read_instances(study, max_rows=2)) == 6
        patch.delattr(delimited.pd, "read_csv")
        with pytest.raises(MILError, match=r"more than 8 rows.*max_rows"):
            read_instances(study)
    monkeypatch.setenv("ORANGE_MIL_MEMORY_GB", "1e-7")
    with pytest.raises(MILError, match="Reading 9 rows of 2 columns needs"):
        read_instances(study)
    monkeypatch.setattr(folders, "MOST_FILES", 2)
    with pytest.raises(MILError, match="more than 2 files"):
        read_instances(study)


@pytest.mark.parametrize(
    "options",
    [
        {"max_rows": 0},
        {"max_rows": 1.5},
        {"arcsinh": True},
        {"arcsinh": -5},
        {"label_from": "("},
        {"encoding": "klingon"},
        {"sheet": 1.5},
        {"columns": ["a"]},
        {"compensate": "yes"},
    ],
)
def test_a_wrong_option_is_named(study, options):
    with pytest.raises(MILError, match=next(iter(options))):
        read_instances(study, **options)


def test_a_place_without_files_is_named(tmp_path):
    for where, message in (
        (tmp_path, "no files"),
        (tmp_path / "*.fcs", "no files"),
        ([], "No files"),
    ):
        with pytest.raises(MILError, match=message):
            read_instances(where)
    with pytest.raises(MILError, match=r"Cannot open.*gone.csv"):
        read_instances([tmp_path / "gone.csv"])


@settings(max_examples=8)
@given(st.lists(st.integers(1, 700), min_size=1, max_size=4), st.integers(0, 99))
def test_a_folder_has_the_cells_that_pandas_joins(tmp_path_factory, sizes, seed):
    folder, random, frames = tmp_path_factory.mktemp("study"), np.random.default_rng(seed), []
    for number, n in enumerate(sizes):
        frame = pd.DataFrame(random.normal(size=(n, 60)).round(4)).add_prefix("x")
        frame["kind"], frame["flag"] = random.choice(["B", "T"], n), random.integers(0, 2, n)
        frame["note"] = [f"cell {number} {i}" for i in range(n)]
        frames.append(frame)
        text = frame[random.permutation(frame.columns)].to_csv(index=False)
        write(folder, {f"{number}.csv": text + "\n" * random.integers(3)})
    rows, expected = read_instances(folder), pd.concat(frames)
    assert len(rows.domain) == 64
    for name, column in expected.items():
        var, values = rows.domain[name], rows.get_column(name)
        if var.is_discrete:
            values, column = np.array(var.values)[values.astype(int)], column.astype(str)
        assert values.tolist() == column.tolist()


def test_what_a_program_writes_beside_each_sample_is_no_bag(tmp_path):
    for name in ("s1", "s2"):
        write(tmp_path, {f"{name}_cells.txt": TEXT, f"{name}_score.txt": "low,high\n3,4\n"})
    with pytest.warns(MILWarning, match="s1_score.txt"):
        assert ids(read_instances(tmp_path)) == ["s1_cells.txt", "s2_cells.txt"]


@pytest.mark.parametrize("header", ["HLAdr,cd 4,x", "hla_DR,CD-4,x", "m2_HLA-DR,m2_CD4,m2_x"])
def test_a_column_that_is_spelt_otherwise_is_joined_and_that_is_told(tmp_path, header):
    rows = "\n3,4,5\n"
    write(tmp_path, {"1.csv": header + rows} | dict.fromkeys(NAMES, "HLA-DR,CD4,x" + rows))
    with pytest.warns(MILWarning, match='Joined.*as "HLA-DR"'):
        table = read_instances(tmp_path)
    assert [var.name for var in table.domain.attributes] == ["HLA-DR", "CD4", "x"]


def test_columns_that_may_differ_are_left_out_until_they_are_mapped(tmp_path):
    write(tmp_path, {"1.csv": "a,b,CD4+,x1.5\n3,4,5,6\n", "2.csv": "a,b,CD4-,x15\n3,4,7,8\n"})
    with pytest.warns(MILWarning, match="Left out"):
        assert read_instances(tmp_path).X.tolist() == [[3, 4]] * 2
    rows = read_instances(tmp_path, columns={"x15": "x1.5", "CD4+": None, "CD4-": None, "a": None})
    assert rows.X.tolist() == [[4, 6], [4, 8]]
    with pytest.raises(MILError, match='"b" twice'):
        read_instances(tmp_path, columns={"a": "b"})


@pytest.mark.parametrize("name", ["export_D{}_Viable_CD4+.csv", "D{} (1).csv", "2024-05 D{}.csv"])
def test_a_sheets_ids_match_without_what_all_the_files_names_share(tmp_path, name):
    study = write(tmp_path / "study", {name.format(n): TEXT for n in (1, 10, 2)})
    sheet = read_text(tmp_path, "donor,ill\nD10,yes\nD1,no\nD2,no\n")
    bags = contents(quiet_bags(read_instances(study), by=None, labels=sheet))
    assert [bags[name.format(n)][0] for n in (1, 10, 2)] == ["no", "yes", "no"]
    other = read_text(tmp_path, "donor,ill\nE10,yes\nE1,no\nE2,no\n")
    with pytest.raises(MILError, match="needs the bag id"):
        quiet_bags(read_instances(study), by=None, labels=other)


@pytest.mark.parametrize(
    ("texts", "expected"),
    [
        (["a;b\n3,778;5\n", "a;b\n3,15;6\n"], [3.778, 3.15]),
        (["a;b\n1.250;5\n", "a;b\n3,15;6\n"], [1250, 3.15]),
        (["a\tb\n1,250\t5\n", "a\tb\n3.15\t6\n"], [1250, 3.15]),
        (["a,b\n1.250,5\n", "a;b\n3,15;6\n"], [1.25, 3.15]),
        (["a;b\n" + "1.250;5\n" * 120 + "7;0,5\n"], [1250] * 120 + [7]),
        (["a\n1,5\n2,5\n3,5\n"], [1.5, 2.5, 3.5]),
    ],
)
def test_a_study_has_one_decimal_mark_and_any_cell_settles_it(tmp_path, texts, expected):
    rows = read_instances(write(tmp_path, {f"{n}.csv": text for n, text in enumerate(texts)}))
    assert rows.get_column("a").tolist() == expected


def test_a_number_is_in_doubt_where_the_files_have_both_marks(tmp_path):
    write(tmp_path, {f"{n}.csv": f"a;b\n{n};5\n" for n in ("0.5", "0,5", "1.250")})
    with pytest.raises(MILError, match=r'"1.250.csv".*decimals or thousands'):
        read_instances(tmp_path)


@pytest.mark.parametrize("header", ["400,410,420", "405.5,488,640"])
def test_numbers_that_head_every_file_are_its_header(tmp_path, header):
    write(tmp_path, {f"{n}.csv": f"{header}\n{n},7,3\n4,4,9\n" for n in "56"})
    rows = read_instances(tmp_path)
    assert ([var.name for var in rows.domain.attributes], len(rows)) == (header.split(","), 4)
    write(tmp_path, {"5.csv": "10,20,30\n5,7,3\n4,4,9\n"})
    assert len(read_instances(tmp_path)) == 6


def test_a_first_row_below_the_limit_of_detection_is_a_row(tmp_path):
    write(tmp_path, {"m.csv": "kind,a,b\nT,<LOD,<LOD\nB,1.5,4\nB,2.5,5\n"})
    assert len(read_instances(tmp_path)) == 3
