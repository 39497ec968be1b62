"""What format version 6 stored. Never remake the files in its folder."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from orangecontrib.mil import Rule, make_bags, unpack_bags
from tests.stored.members import plain
from tests.widgets.workflows import running

FOLDER = Path(__file__).parent / "version6"
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(lzma.decompress((FOLDER / "study.pkl.xz").read_bytes()))


def made_anew(name):
    rows, sheet = pd.read_csv(FOLDER / "rows.csv"), pd.read_csv(FOLDER / "sheet.csv")
    return make_bags(rows, by="sample", labels=sheet, **ANSWERS["options"][name])


@pytest.mark.parametrize("name", ANSWERS["models"])
@pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")
def test_a_model_gives_its_answers_on_its_bags_and_on_the_files(stored, name):
    model, expected = stored["models"][name], ANSWERS["models"][name]
    assert str(model) == expected["text"]
    for bags in stored["bags"][expected["bags"]], made_anew(expected["bags"]):
        np.testing.assert_allclose(model.bag_scores(bags), expected["scores"], atol=2e-4)


@pytest.mark.parametrize("text", ANSWERS["rules"])
def test_a_rule_is_the_same_from_its_text_its_json_and_its_pickle(stored, text):
    assert Rule.parse(text) == Rule.from_json(ANSWERS["rules"][text]) == stored["rules"][text]


def test_a_model_keeps_its_design_and_its_learner(stored):
    model = stored["models"]["rule"]
    assert model.info.provenance.batch == "centre" and "CD8" in model.info.landmarks
    assert plain(model.learner.settings) == ANSWERS["settings"]
    assert "Summary Forest" in [each.name for each in stored["models"]["blend"].leaderboard]


def test_a_population_keeps_its_figures_and_its_gate(stored):
    population, bags = stored["populations"][0], stored["bags"]["design"]
    own = [population.conditions, population.p_value, population.fold_change]
    assert own == ANSWERS["population"]
    np.testing.assert_allclose(population.bag_shares(bags), ANSWERS["shares"])


def test_a_survival_study_keeps_its_times_events_and_concordance(stored):
    np.testing.assert_allclose(stored["bags"]["survival"].Y, made_anew("survival").Y)
    assert stored["validation"].c_index == ANSWERS["c_index"]
    np.testing.assert_allclose(stored["models"]["risk"].hazard_ratios, ANSWERS["hazard_ratios"])


@pytest.mark.parametrize("name", ANSWERS["estimators"])
def test_an_estimator_predicts_from_frames_that_lack_what_it_left_out(stored, name):
    frames = [
        rows[["CD3", "CD8"]] for _, rows in pd.read_csv(FOLDER / "rows.csv").groupby("sample")
    ]
    estimator = stored["estimators"][name]
    assert [*estimator.left_out_] == ["sample"]
    np.testing.assert_allclose(estimator.predict(frames), ANSWERS["estimators"][name], atol=2e-4)


def test_a_workflow_opens_with_its_design_populations_and_survival(qapp):
    expected = ANSWERS["workflow"]
    with running(FOLDER / "study.ows") as workflow:
        widgets = workflow.widgets
        assert not any(widget.Error.active for widget in widgets.values())
        assert not widgets["Design"].Information.new_defaults.is_shown()
        for title, features in expected["features"].items():
            instances = unpack_bags(workflow.output(title, "Bags"))
            assert [var.name for var in instances.domain.attributes] == features
        assert len(workflow.output("Context", "Bags")) == 26
        assert widgets["MIL Populations"].within == "CD3 >= 1"
        assert widgets["MIL Rule Viewer"].words == {"bags": "mice"}
        assert len(workflow.output("MIL Rule Ensemble", "Model").hazard_ratios) <= 2
        np.testing.assert_allclose(
            workflow.output("MIL Rule Viewer", "Cross-validation").X, expected["figures"]
        )
