"""What format version 3 stored. Never remake the files in its folder."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.planted import amount
from tests.stored.members import of_model, of_numeric_checks, of_numeric_model, plain
from tests.widgets.workflows import running

FOLDER = Path(__file__).parent / "version3"
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(lzma.decompress((FOLDER / "study.pkl.xz").read_bytes()))


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_a_model_gives_the_answers_that_it_gave(stored, name):
    (model, bags), expected = stored["models"][name], dict(ANSWERS["models"][name])
    found = (of_numeric_model if model.is_numeric else of_model)(model, bags)
    for scores in "scores", "instance_scores":
        np.testing.assert_allclose(found.pop(scores), expected.pop(scores), atol=2e-4)
    assert expected.pop("settings").items() <= found.pop("settings").items()
    assert found == expected


def test_bags_keep_their_numbers_or_their_cut(stored):
    found = [[bags.domain.class_var.str_val(y) for y in bags.Y] for bags in stored["bags"]]
    assert found == ANSWERS["labels"]


def test_a_regressor_gives_the_answers_that_it_gave(stored):
    found = stored["estimator"].predict(amount("count", 6, 1)[0])
    np.testing.assert_allclose(found, ANSWERS["estimator"], atol=2e-4)


def test_validations_and_tests_against_chance_keep_their_members(stored):
    assert of_numeric_checks(*stored["checks"]) == ANSWERS["checks"]


def test_a_study_opens_with_its_labels_settings_and_figures(qapp, brief_ensembles):
    expected = ANSWERS["workflow"]
    with running(FOLDER / "study.ows") as workflow:
        assert not any(list(widget.Error.active) for widget in workflow.widgets.values())
        assert workflow.output("Numbers", "Bags").domain.class_var.is_continuous
        assert list(workflow.output("Cut", "Bags").domain.class_var.values) == expected["classes"]
        for title, settings in expected["learners"].items():
            learner = workflow.output(title, "Model").learner
            assert settings.items() <= plain(learner.settings).items()
        figures = workflow.output("Viewer", "Cross-validation").get_column("Value")
        np.testing.assert_allclose(figures, expected["figures"])
