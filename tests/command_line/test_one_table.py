import io
import re
import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from Orange.data import Table

from orangecontrib.mil import Rule, make_bags
from orangecontrib.mil.__main__ import main
from orangecontrib.mil.data.reading import MILArffFormat


@pytest.fixture
def csv(tmp_path):
    """Bags of three rows. In each class but the first, one row's x gives the class away."""

    def write(classes=("no", "yes"), n_bags=24):
        random, lines = np.random.default_rng(0), ["id,x,outcome"]
        for bag in range(n_bags):
            code = bag % len(classes)
            values = random.random(3) + np.array([[0, 10, -10][code], 0, 0])
            lines += [f"b{bag},{value:.2f},{classes[code]}" for value in values]
        (tmp_path / "rows.csv").write_text("\n".join(lines))
        return [str(tmp_path / "rows.csv"), "--bag", "id", "--label", "outcome"]

    return write


def test_with_no_file_it_prints_the_front_rule_and_held_out_figures_of_musk1(capsys, monkeypatch):
    monkeypatch.setattr(sys, "argv", ["mil"])
    monkeypatch.delitem(sys.modules, main.__module__)
    with pytest.raises(SystemExit) as end:
        runpy.run_module("orangecontrib.mil", run_name="__main__")  # as `python -m` does
    done = capsys.readouterr()
    assert (end.value.code, done.err) == (0, "")
    assert "92 bags from 476 rows" in done.out
    (starred,) = re.findall(r"^\* +\d+% +\d+%  (.*)", done.out, re.MULTILINE)
    assert f"musk if {Rule.parse(starred)}" in done.out
    figures = re.search(r"accuracy (.*)%, found (\d+) of 47, cleared (\d+) of", done.out)
    accuracy, found, cleared = map(float, figures.groups())
    assert accuracy == round(100 * (found + cleared) / 92, 1) > 65


def test_a_csv_is_read_by_its_named_columns_and_an_arff_by_its_marks(csv, tmp_path, capsys):
    arguments = csv()
    assert main(arguments) == 0
    from_csv = capsys.readouterr().out
    assert "yes: accuracy 100.0%, found 12 of 12" in from_csv
    bags = make_bags(Table(arguments[0]), by="id", label="outcome")
    MILArffFormat.write(str(tmp_path / "rows.arff"), bags)
    assert main([str(tmp_path / "rows.arff")]) == 0
    assert capsys.readouterr().out == from_csv


def test_each_of_three_classes_gets_its_front_and_figures(csv, capsys):
    assert main(csv(("a", "b", "c"))) == 0
    printed = capsys.readouterr().out
    assert re.findall(r'front for "(.)"', printed) == ["a", "b", "c"]
    assert re.findall(r"(.): accuracy", printed) == ["a", "b", "c"]


def test_fewer_than_ten_bags_are_held_out_one_at_a_time(csv, capsys):
    assert main(csv(n_bags=6)) == 0
    assert "each of 6 folds" in capsys.readouterr().out


def test_a_guessed_positive_class_is_one_plain_warning_and_can_be_named(csv, capsys):
    arguments = csv(("sound", "faulty"))
    main(arguments)
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Warning: ") and "guess" in line
    main([*arguments, "--positive", "faulty"])
    printed = capsys.readouterr()
    assert "faulty if" in printed.out and not printed.err


@pytest.mark.parametrize(
    "change, cause",
    [
        (lambda arguments: ["absent.csv"], "absent.csv"),
        (lambda arguments: arguments[:1], "--bag"),
        (lambda arguments: arguments[:3], "--label"),
        (lambda arguments: [*arguments[:4], "outcomes"], "outcomes"),
    ],
)
def test_bad_input_is_one_plain_error(csv, capsys, change, cause):
    assert main(change(csv())) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert line.startswith("Error: ") and cause in line


def test_the_first_flags_may_still_be_shortened_and_come_before_the_file(csv, capsys):
    assert main(["--bag", "id", "--l", "outcome", csv()[0], "--positiv", "no"]) == 0
    assert "Chosen (*): no if" in capsys.readouterr().out


def test_a_pipe_that_lacks_a_letter_gets_its_escape(csv, monkeypatch):
    arguments = csv()
    path = Path(arguments[0])
    path.write_text(path.read_text().replace("id,x", "id,µ_CD8α"), encoding="utf-8")
    monkeypatch.setattr(sys, "stdout", io.TextIOWrapper(pipe := io.BytesIO(), "cp1252"))
    assert main(arguments) == 0
    sys.stdout.flush()
    assert "yes if ANY instance: µ_CD8\\u03b1 >" in pipe.getvalue().decode("cp1252")


def test_a_model_remembers_the_column_of_the_bag_id(csv, tmp_path, capsys):
    arguments, model = csv(), str(tmp_path / "model.pkcls")
    assert main([*arguments, "--save", model]) == main([arguments[0], "--model", model]) == 0
    answers = re.findall(r"^b(\d+) +(no|yes) ", capsys.readouterr().out, re.MULTILINE)
    assert answers == [(str(bag), ("no", "yes")[bag % 2]) for bag in range(24)]
