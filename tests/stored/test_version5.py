"""What format version 5 stored. Never remake the files in its folder."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

from orangecontrib.mil import Rule, make_bags, read_instances, unpack_bags
from tests.stored.members import plain
from tests.widgets.workflows import running

FOLDER = Path(__file__).parent / "version5"
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())


@pytest.fixture(scope="module")
def stored():
    return pickle.loads(lzma.decompress((FOLDER / "study.pkl.xz").read_bytes()))


@pytest.mark.parametrize("name", ANSWERS["scores"])
def test_a_model_gives_its_answers_on_its_bags_and_on_the_raw_file(stored, name):
    model, raw = stored["models"][name], make_bags(read_instances(FOLDER / "rows.csv"), by="sample")
    for bags in stored["bags"], raw:
        np.testing.assert_allclose(model(bags, 1)[:, 1], ANSWERS["scores"][name], atol=2e-4)


def test_a_rule_keeps_its_scale_and_a_validation_its_intervals(stored):
    for rule in stored["models"]["rule"].rule, Rule.from_json(ANSWERS["json"]):
        assert (str(rule), rule.cofactors) == (ANSWERS["rule"], {"CD8": 5})
    assert plain(stored["validation"].intervals) == ANSWERS["intervals"]


def test_a_study_opens_with_its_roles_and_held_out_figures(qapp):
    expected = ANSWERS["workflow"]
    with running(FOLDER / "study.ows") as workflow:
        assert not workflow.widgets["MIL Data"].Information.new_defaults.is_shown()
        bags = workflow.output("MIL Data", "Bags")
        assert [var.name for var in unpack_bags(bags).domain.attributes] == expected["features"]
        assert "fold" in bags.domain
        np.testing.assert_allclose(
            workflow.output("MIL Rule Viewer", "Cross-validation").X, expected["figures"]
        )
