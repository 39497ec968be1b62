"""From a folder and a sheet to a saved model, and from that to predictions for new files."""

import errno
import os
import pickle
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from flowio import create_fcs
from Orange.preprocess import Normalize

from orangecontrib.mil import MOG3PMILearner, make_bags, read_instances, tutorials, unpack_bags
from orangecontrib.mil.__main__ import main
from tests.studies import changing

pytestmark = pytest.mark.filterwarnings("always::orangecontrib.mil.MILWarning")
LEARN = "samples --sheet sheet.csv --label ill"
STORED = Path(__file__).parents[1] / "stored" / "version1"


def sample(path, is_ill, size=20):
    """Every fifth cell of the ill is bright. On the arcsinh scale, raw dim cells would be too."""
    random = np.random.default_rng(list(Path(path).name.encode()))
    bright = is_ill & (np.arange(size) % 5 == 0)
    cells = {"CD4": random.uniform(50, 100, size) + 5000 * bright, "noise": random.random(size)}
    Path(path).parent.mkdir(exist_ok=True, parents=True)
    pd.DataFrame(cells).to_csv(path, index=False)


@pytest.fixture
def run(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    lines = ["Sample,ill,patient,age"]
    for i in range(8):
        sample(f"samples/s{i}.csv", i % 2)
        lines.append(f"s{i},{('no', 'yes')[i % 2]},p{i // 2},{40 + i // 2}")
    Path("sheet.csv").write_text("\n".join(lines))
    sample("new/n1.csv", False)
    sample("new/n2.csv", True)

    def run(command, status=0):
        code, printed = main(shlex.split(command)), capsys.readouterr()
        assert code == status, printed.err
        return printed.err if status else printed.out

    return run


def predictions(run, command):
    run(f"{command} --model m.pkcls --output out.csv")
    return pd.read_csv("out.csv", index_col=0)


def test_a_folder_and_a_sheet_give_a_model_that_predicts_new_files(run):
    printed = run(f"{LEARN} --save m.pkcls")
    assert "samples: 8 bags from 160 rows" in printed and "found 4 of 4, cleared 4 of" in printed
    model = pickle.loads(Path("m.pkcls").read_bytes())
    assert f"Chosen (*): {model}" in printed
    *_, names, first, second = map(str.split, run("new --model m.pkcls").splitlines())
    assert names == ["file", "Prediction", "Score", "Instances", "Matches", "Share"]
    assert (first[:2], second[:2], second[3:]) == (
        ["n1.csv", "no"],
        ["n2.csv", "yes"],
        ["20", "4", "0.2"],
    )
    scores = model.bag_scores(make_bags(read_instances("new")))
    np.testing.assert_allclose(predictions(run, "new")["Score"], scores)


@pytest.mark.parametrize("files", ["new", "'new/n*.csv'", "new/n2.csv new/n1.csv", "new/n2.csv"])
def test_new_files_get_the_training_files_scale_and_are_counted_whole(run, files):
    run(f"{LEARN} --arcsinh 150 --max-rows 18 --save m.pkcls")
    found = predictions(run, files)
    assert (found["Prediction"] == "yes").tolist() == (found.index == "n2.csv").tolist()
    assert set(found["Instances"]) == {20} and found["Matches"]["n2.csv"] == 4


def test_a_model_from_elsewhere_knows_how_its_files_were_read_despite_preprocessing(run):
    rows = Normalize()(read_instances("samples", arcsinh=150))
    bags = make_bags(rows, labels=read_instances("sheet.csv"), label="ill")
    Path("m.pkcls").write_bytes(pickle.dumps(MOG3PMILearner()(pickle.loads(pickle.dumps(bags)))))
    assert predictions(run, "new")["Matches"].tolist() == [0, 4]


@pytest.mark.parametrize("flag", ["", "--no-compensation"])
def test_new_fcs_files_are_compensated_only_if_the_training_files_were(run, flag):
    """The events are such that compensation turns the classes around."""
    Path("fcs").mkdir()
    for i in range(6):
        with Path(f"fcs/{i}_{('no', 'yes')[i % 2]}.fcs").open("wb") as file:
            events = [100 + 900 * (i % 2) + i, 100 + 100 * (i % 2)]
            create_fcs(file, events, ["A", "B"], metadata_dict={"spillover": "2,A,B,1,0.5,0,1"})
    run(f"fcs --class-from 'no|yes' --ignore A {flag} --save m.pkcls")
    assert predictions(run, "fcs")["Prediction"].tolist() == ["no", "yes"] * 3


def test_rows_that_were_saved_on_the_arcsinh_scale_are_not_scaled_again(run):
    run(f"{LEARN} --arcsinh 150 --save m.pkcls")
    assert "training files were: arcsinh=150" in run("new --model m.pkcls")
    read_instances("new", arcsinh=150).save("rows.pkl")
    assert "on the arcsinh scale already" in run("rows.pkl --model m.pkcls", 1)


def test_the_bags_of_a_group_are_held_out_together(run):
    assert "each of 4 folds" in run(f"{LEARN} --sheet-id Sample --group patient")


def test_a_covariate_that_the_rule_uses_comes_from_the_new_sheet(run):
    ages = [f"s{i},{('no', 'yes')[i >= 4]},{30 + 5 * i}" for i in range(8)]
    Path("sheet.csv").write_text("\n".join(["Sample,ill,age", *ages]))
    run(f"{LEARN} --covariate age --ignore CD4 --ignore noise --save m.pkcls")
    assert 'needs "age" from a sample sheet' in run("new --model m.pkcls", 1)
    Path("new.csv").write_text("Sample,age,site\nn1,70,A\nn2,20,B")
    found = predictions(run, "new --sheet new.csv")
    assert found[["Prediction", "site"]].to_numpy().tolist() == [["yes", "A"], ["no", "B"]]


def test_a_covariate_that_the_rule_does_not_use_needs_no_sheet(run):
    run(f"{LEARN} --covariate age --save m.pkcls")
    assert predictions(run, "new")["Prediction"].tolist() == ["no", "yes"]


def test_names_and_sheet_text_stay_text_in_saved_predictions(run):
    """XlsxWriter's `write` makes formulas and links of these: see its docs, worksheet.rst."""
    run(f"{LEARN} --save m.pkcls")
    Path("new/n1.csv").rename("new/=1+1.csv")
    Path("new.csv").write_text("file,=A1,note\n=1+1.csv,{=2},mailto:a\nn2.csv,@SUM(3),-")
    run("new --sheet new.csv --model m.pkcls --output out.xlsx")
    rows = [(row[0], *row[-2:]) for row in openpyxl.load_workbook("out.xlsx").active.rows]
    texts = ["file", "=A1", "note", "=1+1.csv", "{=2}", "mailto:a", "n2.csv", "@SUM(3)", "-"]
    cells = [(cell.value, cell.data_type, cell.hyperlink) for row in rows for cell in row]
    assert cells == [(text, "s", None) for text in texts]
    found = predictions(run, "new --sheet new.csv")
    assert (found.index[0], found["'=A1"].iloc[1]) == ("'=1+1.csv", "'@SUM(3)")


@pytest.mark.parametrize(
    ("command", "name"),
    [(f"{LEARN} --save m.pkcls", "m.pkcls"), ("new --model m.pkcls --output out.csv", "out.csv")],
)
def test_a_save_that_fails_halfway_leaves_the_old_file_whole(run, monkeypatch, command, name):
    def half(path, content):
        path.write_text("half")
        raise OSError(errno.ENOSPC, "No space left on device")

    run(f"{LEARN} --save m.pkcls")
    predictions(run, "new")
    before = {path: path.read_bytes() for path in Path().glob("*.*")}
    monkeypatch.setattr(Path, "write_bytes", half)
    assert f'"{name}": No space left' in run(command, 1)
    assert {path: path.read_bytes() for path in Path().glob("*.*")} == before


@pytest.mark.parametrize(
    ("command", "file", "cause"),
    [
        ("samples", "samples", "--sheet"),
        ("absent --sheet sheet.csv", "absent", "No such file"),
        ("samples --sheet absent.csv", "absent.csv", "No such file"),
        ("samples --sheet new", "new", "is a folder"),
        ("samples --sheet sheet.csv", "sheet.csv", "several columns that may be the label"),
        ("samples --sheet sheet.csv --label well", "sheet.csv", 'no column "well"'),
        (f"{LEARN} --sheet-id patient", "sheet.csv", "No id in the table of labels"),
        ("samples --sheet new/n1.csv --label CD4", "new/n1.csv", "name it in --sheet-id"),
        ("samples --class-from x", "samples", "finds no label"),
        (f"{LEARN} --save sheet.csv", "sheet.csv", ".pkcls"),
        (f"{LEARN} --save absent/m.pkcls", "absent/m.pkcls", "no folder"),
        ("new --model absent.pkcls", "absent.pkcls", "No such file"),
        ("new --model sheet.csv", "sheet.csv", "is no model"),
        ("new --model cut.pkcls", "cut.pkcls", "is damaged"),
        ("new --model list.pkcls", "list.pkcls", "holds a list"),
        ("sheet.csv --model m.pkcls", "sheet.csv", 'no feature "CD4"'),
        ("new --model m.pkcls --output new/n1.csv", "new/n1.csv", "being read"),
        ("new --model m.pkcls --output out.pdf", "out.pdf", ".csv or .xlsx"),
    ],
)
def test_bad_input_is_an_error_that_names_the_file_and_the_cause(run, command, file, cause):
    if "--model" in command:
        bags = make_bags(read_instances("samples"), labels=read_instances("sheet.csv"), label="ill")
        model = pickle.dumps(MOG3PMILearner(generations=1)(bags))
        for name, content in {"m": model, "cut": model[:-50], "list": pickle.dumps([])}.items():
            Path(f"{name}.pkcls").write_bytes(content)
    line = run(command, 1).splitlines()[-1]
    assert line.startswith("Error: ") and f'"{file}"' in line and cause in line


@pytest.mark.parametrize(
    ("command", "cause"),
    [
        ("new --model m.pkcls --arcsinh 5", "--arcsinh is for learning"),
        ("samples --output out.csv", "use --save"),
        ("--model m.pkcls", "Name the file or the folder"),
        ("samples --covariate age", "need the --sheet"),
        (f"{LEARN} --class-from folder", "either --class-from"),
    ],
)
def test_flags_that_do_not_go_together_are_refused(command, cause, capsys):
    with pytest.raises(SystemExit):
        main(command.split())
    assert cause in capsys.readouterr().err


def test_a_model_of_the_first_release_predicts(run):
    bags, path = pickle.loads((STORED / "bags.pkl").read_bytes()), STORED / "scorecard.pkcls"
    Path("m.pkcls").write_bytes(path.read_bytes())
    unpack_bags(bags).save("rows.tab")
    model = pickle.loads(path.read_bytes())
    found = predictions(run, f"rows.tab --bag {bags.domain.metas[0].name}")
    np.testing.assert_allclose(found["Score"], model.bag_scores(bags))


def test_the_tutorials_commands_find_the_new_responders(tmp_path, monkeypatch, capsys):
    page = (Path(__file__).parents[2] / "docs" / "study.md").read_text(encoding="utf-8")
    monkeypatch.chdir(shutil.copytree(Path(tutorials.__file__).parent / "cohort", tmp_path / "c"))
    commands = re.findall(r"python -m orangecontrib.mil (.*)", page)
    assert [main(command.split()) for command in commands] == [0, 0]
    printed = capsys.readouterr()
    assert (re.findall(r"(N\d+).csv +yes", printed.out), printed.err) == (["N02", "N04"], "")


def test_new_files_are_read_with_the_sheet_encoding_and_names_that_the_flags_or_the_model_give(run):
    for path in [*Path("samples").iterdir(), *Path("new").iterdir()]:
        path.write_text(path.read_text().replace("CD4", "Доза"), encoding="cp1251")
    with pd.ExcelWriter("book.xlsx") as book:
        for name, frame in (
            ("old", pd.read_csv("sheet.csv")[:3]),
            ("now", pd.read_csv("sheet.csv")),
        ):
            frame.to_excel(book, sheet_name=name, index=False)
    learn = (
        "samples --sheet book.xlsx --label ill --encoding cp1251 --rename Доза=dose --rename noise="
    )
    assert "same rows" in run(learn, 1)
    assert "dose >" in run(f"{learn} --worksheet-of-labels now --save m.pkcls")
    assert predictions(run, "new")["Prediction"].tolist() == ["no", "yes"]


def test_a_name_that_is_too_long_or_no_text_gives_an_error_or_stays_text(run):
    run(f"{LEARN} --save m.pkcls")
    assert "too long" in run(f"new --model m.pkcls --output {'x' * 300}.csv", 1)
    assert "too long" in run(f"{LEARN} --save {'x' * 300}.pkcls", 1)
    Path("new/n1.csv").rename(os.fsdecode(b"new/caf\xe9.csv"))
    Path("new/n2.csv").rename("new/=\n1+1.csv")
    assert {*predictions(run, "new").index} == {"café.csv", "'=\n1+1.csv"}
    run("new --model m.pkcls --output out.xlsx")


def test_batches_are_held_out_and_new_files_are_aligned(run):
    columns = {"plate": ["A"] * 8 + ["B"] * 8}
    changing(columns=columns, B=3)[0].to_csv("cells.csv", index=False)
    printed = run("cells.csv --bag bag --label ill --hold-out-batches --save m.pkcls")
    assert "each of 2 batches" in printed and "--no-batch" in printed
    new = changing(seed=1, B=3)[0].drop(columns="ill")
    new.assign(CD19=0.6 * new["CD19"] - 0.4).to_csv("dim.csv", index=False)
    assert set(predictions(run, "dim.csv")["Prediction"]) == {"no"}
    assert predictions(run, "dim.csv --align")["Prediction"].tolist() == ["no", "yes"] * 8
