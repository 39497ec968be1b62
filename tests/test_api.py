"""The manual's examples run, and it names all that is public."""

import contextlib
import inspect
import re
from pathlib import Path

import pytest

from orangecontrib import mil
from orangecontrib.mil import methods

ROOT = Path(__file__).parents[1]


def page(name):
    return (ROOT / "docs" / name).read_text(encoding="utf-8")


def run_examples(name, folder):
    examples = re.findall(r"```python\n(.*?)```", page(name), re.DOTALL)
    with contextlib.chdir(folder):
        exec("\n".join(examples), names := {})
    return names


def test_the_reference_names_what_is_public_and_nothing_else():
    named = set(re.findall(r"^\| `(\w+)", page("reference.md").partition("\n## Members")[0], re.M))
    assert named == {*mil.__all__, *methods.__all__}


def test_the_options_in_the_reference_are_the_real_ones():
    calls = re.findall(r"^\| `(\w+)\((.*?)\)`", page("reference.md"), re.M)
    assert len(calls) > 20
    for name, arguments in calls:
        if thing := getattr(mil, name, None) or getattr(methods, name, None):
            named = set(re.findall(r"(?:^|, )(\w+)(?==|,|$)", arguments))
            assert named <= inspect.signature(thing).parameters.keys()


def test_errors_and_warnings_are_caught_as_pythons_own():
    with pytest.raises(ValueError, match="max_rules must be a whole number from 1 to 50"):
        mil.RuleEnsembleLearner(max_rules=0)
    assert issubclass(mil.MILWarning, UserWarning)


def test_the_guide_to_numbers_runs():
    assert (
        run_examples("numbers.md", ROOT / "orangecontrib" / "mil" / "tutorials")["held_out"].r2
        > 0.5
    )


def test_the_guide_to_survival_runs():
    names = run_examples("survival.md", ROOT / "orangecontrib/mil/tutorials")
    assert names["held_out"].c_index > 0.65


@pytest.mark.parametrize(
    ("name", "part"), [("sensors.md", "(vibration)"), ("customers.md", "SUM(")]
)
def test_a_short_tutorial_runs(name, part):
    assert part in str(run_examples(name, ROOT / "orangecontrib/mil/tutorials")["model"].rule)


def test_the_guide_to_designs_runs():
    assert run_examples("designs.md", ROOT / "orangecontrib/mil/tutorials")["held_out"].auc > 0.8


@pytest.mark.usefixtures("brief_ensembles")
def test_the_scripting_guide_runs(tmp_path):
    names = run_examples("scripting.md", tmp_path)
    assert names["result"].auc > 0.6 and names["search"].best_score_ > 0.9
