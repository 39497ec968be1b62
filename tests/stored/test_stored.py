"""What users store opens in every later release. Never remake the files in the version folders."""

import json
import pickle
import pickletools
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from Orange.classification import RandomForestLearner
from Orange.data import DiscreteVariable

from orangecontrib.mil import (
    MILError,
    MOG3PMIClassifier,
    MOG3PMILearner,
    Rule,
    RuleEnsembleLearner,
    audit_bags,
    cross_validate_front,
    make_bags,
    methods,
    storage,
    unpack_bags,
)
from tests import planted
from tests.cases import bags_of, rows_of

FOLDER = Path(__file__).parent / "version1"
ANSWERS = json.loads((FOLDER / "answers.json").read_text(encoding="utf-8"))
SIZE_ALONE = r"AT LEAST (\d+ instances): TRUE"  # as version 1 worded it


def stored(name):
    return pickle.loads((FOLDER / name).read_bytes())


def test_stored_bags_open_whole():
    bags = stored("bags.pkl")
    assert (len(bags), len(unpack_bags(bags))) == (ANSWERS["bags"], ANSWERS["instances"])
    assert MOG3PMILearner()(bags).target_class == "yes"


@pytest.mark.parametrize("name", ANSWERS["models"])
def test_a_stored_model_gives_the_answers_that_it_gave(name):
    model, expected = stored(f"{name}.pkcls"), ANSWERS["models"][name]
    np.testing.assert_allclose(
        model(stored("bags.pkl"), model.Probs), expected["scores"], atol=1e-5
    )
    assert str(model) == re.sub(SIZE_ALONE, r"the bag has at least \1", expected["text"])
    assert model.learner.random_state == 3


def test_a_stored_front_and_stored_results_open_whole():
    model, (estimator, validation) = stored("rule.pkcls"), stored("results.pkl")
    assert model.evaluate(stored("bags.pkl")) == model.front
    assert model.history[0].generation == 1
    assert estimator.predict([[[6, 0, 0]], [[0, 0, 0]]]).tolist() == [1, 0]
    assert validation.chosen.tp + validation.chosen.fn == ANSWERS["bags"] // 2


def test_a_stored_learner_keeps_the_quantifiers_that_were_in_force():
    for learner in stored("rule.pkcls").learner, stored("results.pkl")[0]:
        assert learner.quantifiers == ("any", "count", "share")
    assert "at most" in pickle.loads(pickle.dumps(MOG3PMILearner())).settings["quantifiers"]


def test_a_stored_rule_reads_from_text_and_json():
    text, document = (
        (FOLDER / name).read_text(encoding="utf-8") for name in ("rule.txt", "rule.json")
    )
    assert str(Rule.from_json(document)) == str(Rule.parse(text)) == text.strip()


def test_a_newer_format_is_refused_clearly(monkeypatch):
    for name in ("bags.pkl", "rule.pkcls", "ensemble.pkcls"):
        thing = stored(name)
        with monkeypatch.context() as patch:
            patch.setattr(storage.Stored, "format_version", 2)
            newer = pickle.dumps(thing)
        with pytest.raises(MILError, match=r"newer release.*Update"):
            pickle.loads(newer)


def test_a_pickle_names_no_module_of_ours_but_the_loader():
    arrays, labels = planted.easy()
    bags = bags_of(arrays, labels)
    things = [
        bags,
        MOG3PMILearner()(bags),
        RuleEnsembleLearner()(bags),
        RandomForestLearner()(bags),
        MOG3PMIClassifier().fit(arrays, labels),
        cross_validate_front(MOG3PMILearner(), bags, folds=2),
        audit_bags(bags[[0, 0, 1]]),
    ]
    texts = {arg for _, arg, _ in pickletools.genops(pickle.dumps(things)) if isinstance(arg, str)}
    assert {text for text in texts if "orangecontrib" in text} == {"orangecontrib.mil.storage"}


@pytest.mark.parametrize("learner", [MOG3PMILearner(), RuleEnsembleLearner(max_rules=2)])
def test_a_model_holds_no_training_data(learner):
    rows = rows_of(*planted.easy())
    patient = DiscreteVariable("patient", [f"SECRET-{i}" for i in range(40)])
    bags = make_bags(rows.add_column(patient, np.arange(160) // 4), by="patient")
    saved = pickle.dumps(learner(bags))
    for private in (b"SECRET", b"row 1", b"b00001", b"mean", rows.X[0, 1].tobytes()):
        assert private in pickle.dumps(bags)
        assert private not in saved


@pytest.mark.usefixtures("brief_ensembles", "brief_methods")
def test_saved_models_predict_in_a_new_process_without_numba_and_a_seed_repeats(musk, tmp_path):
    model, easy = MOG3PMILearner()(musk), bags_of(*planted.easy())
    pairs = [
        (model.with_rule(model.front[1].rule), musk),
        (stored("ensemble.pkcls"), stored("bags.pkl")),
    ]
    others = [
        methods.MITreeLearner(variant="RELIC"),
        *(getattr(methods, k)() for k in methods.__all__),
    ]
    pairs += [(learner(easy), easy) for learner in others]
    (tmp_path / "saved").write_bytes(pickle.dumps(pairs))
    script = (
        "import pickle, sys\n"
        "pairs = pickle.load(open('saved', 'rb'))\n"
        "scores = [model.bag_scores(bags) for model, bags in pairs]\n"
        "found = scores, 'numba' in sys.modules, pairs[0][0].learner(pairs[0][1]).rule\n"
        "sys.stdout.buffer.write(pickle.dumps(found))"
    )
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path)
    scores, has_numba, rule = pickle.loads(output)
    for found, (each, bags) in zip(scores, pairs, strict=True):
        np.testing.assert_allclose(found, each.bag_scores(bags), atol=1e-5)
    assert (has_numba, rule) == (False, model.rule)
