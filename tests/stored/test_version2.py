"""What format version 2 stored. Never remake the files in its folder."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

from orangecontrib.mil import Rule, make_bags, read_instances, unpack_bags
from tests.planted import easy
from tests.stored.members import of_checks, of_model, plain
from tests.widgets.workflows import running

FOLDER = Path(__file__).parent / "version2"
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())


@pytest.fixture(scope="module")
def stored():
    return pickle.loads((FOLDER / "study.pkl").read_bytes())


def test_bags_keep_their_instances_covariates_and_groups(stored):
    bags = stored["bags"]
    rows = unpack_bags(bags)
    assert [len(bags), *rows.X.shape] == ANSWERS["shape"]
    assert "Age" in rows.domain and len(set(bags.get_column("Patient"))) == len(bags) // 2


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_a_model_gives_the_answers_that_it_gave(stored, name):
    (model, bags), expected = stored["models"][name], dict(ANSWERS["models"][name])
    found = of_model(model, bags)
    for scores in "scores", "instance_scores":
        np.testing.assert_allclose(found.pop(scores), expected.pop(scores), atol=2e-4)
    assert expected.pop("settings").items() <= found.pop("settings").items()
    assert found == expected


def test_a_model_knows_how_its_files_were_read(stored):
    model = stored["models"]["steered"][0]
    sheet = {"labels": read_instances(FOLDER / "sheet.csv"), "label": False, "covariates": "Age"}
    raw, scaled = (
        make_bags(read_instances(FOLDER / "samples", arcsinh=c), **sheet) for c in (None, 5)
    )
    assert len(set(model(raw))) == 2
    np.testing.assert_allclose(model(raw, model.Probs), model(scaled, model.Probs))


def test_an_estimator_gives_the_answers_that_it_gave(stored):
    found = stored["estimator"].predict_proba(easy(6, seed=1)[0])
    np.testing.assert_allclose(found, ANSWERS["estimator"], atol=2e-4)


def test_validations_and_tests_against_chance_keep_their_members(stored):
    assert of_checks(*stored["checks"]) == ANSWERS["checks"]


def test_rules_read_from_text_json_and_pickles(stored):
    for rule, (text, document) in zip(stored["rules"], ANSWERS["rules"], strict=True):
        assert Rule.from_json(document) == Rule.parse(text) == rule
        assert str(rule) == str(Rule.from_json(document)) == text


def test_a_study_opens_with_its_files_settings_rule_and_figures(qapp, brief_ensembles):
    expected = ANSWERS["workflow"]
    with running(FOLDER / "study.ows") as workflow:
        assert not any(list(widget.Error.active) for widget in workflow.widgets.values())
        rows = unpack_bags(workflow.output("MIL Data", "Bags"))
        assert [var.name for var in rows.domain.attributes] == expected["features"]
        assert rows.X.sum() == pytest.approx(expected["sum"])
        for title, settings in expected["learners"].items():
            learner = workflow.output(title, "Model").learner
            assert settings.items() <= plain(learner.settings).items()
        assert str(workflow.output("MIL Rule Viewer", "Model").rule) == expected["rule"]
        figures = workflow.output("MIL Rule Viewer", "Cross-validation").get_column("Value")
        np.testing.assert_allclose(figures, expected["figures"])
