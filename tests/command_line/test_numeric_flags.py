from pathlib import Path

import pandas as pd
import pytest

from orangecontrib.mil import tutorials
from orangecontrib.mil.__main__ import main

ATOMS = [str(Path(tutorials.__file__).parent / "atoms.csv"), "--bag", "molecule"]
LABELLED = [*ATOMS, "--label", "potency"]
pytestmark = pytest.mark.usefixtures("brief_ensembles")


def test_a_scorecard_is_learned_saved_and_used_on_new_files(tmp_path, capsys):
    model, output = str(tmp_path / "model.pkcls"), str(tmp_path / "answers.csv")
    assert main([*LABELLED, "--numeric", "--rules", "2", "--save", model]) == 0
    said = capsys.readouterr().out
    assert "for each instance: donor" in said and "potency: R² 0.8" in said
    assert main([*LABELLED, "--model", model, "--output", output]) == 0
    table = pd.read_csv(output)
    assert list(table["Prediction"] - table["potency"]) == pytest.approx(list(table["Error"]))
    assert len(table) == 150 and table["Error"].abs().mean() < 0.25


def test_a_label_is_cut_alike_for_learning_and_for_predicting(tmp_path, capsys):
    model = str(tmp_path / "model.pkcls")
    assert main([*LABELLED, "--at-least", "6.2", "--save", model]) == 0
    assert 'The front for "at least 6.2"' in capsys.readouterr().out
    assert main([*LABELLED, "--model", model]) == 0
    assert "below 6.2     below 6.2" in capsys.readouterr().out


def test_a_numeric_label_without_its_flag_names_the_flags(capsys):
    assert main(LABELLED) == 1
    assert "with --numeric or --at-least" in capsys.readouterr().err


@pytest.mark.parametrize(
    "flags",
    [
        ["--rules", "3", "--populations"],
        ["--numeric", "--rules", "many"],
        ["--numeric", "--at-least", "7"],
    ],
)
def test_flags_that_do_not_go_together_are_refused(flags):
    with pytest.raises(SystemExit, match="2"):
        main([*LABELLED, *flags])
