import ast
import pickle

import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable
from sklearn.base import clone

from orangecontrib.mil import (
    MILError,
    MOG3PMIClassifier,
    MOG3PMILearner,
    Rule,
    RuleEnsembleLearner,
    cross_validate_front,
)
from orangecontrib.mil.rules.conditions import Comparison, Contains
from orangecontrib.mil.search.index import build
from tests import planted
from tests.cases import bags_of

WITHIN = '(size >= 0.4 OR site = "a") AND NOT CONTAINS "dead"'
PARENT = Rule.parse(WITHIN)
STEERING = {
    "features": ["up", "down", "site", "word"],
    "directions": {"up": "high", "down": "low"},
    "within": WITHIN,
    "negations": False,
}
SEARCHES = [
    {},
    {"quantifiers": "at most"},
    {"search": "published", "population_size": 100, "generations": 15},
]


@pytest.fixture(scope="module")
def bags():
    """All that steering forbids would pay: a low `up`, a high `down`, `barred`, no word."""
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    words = [ContinuousVariable(name) for name in ("word", "dead")]
    for var in words:
        var.attributes["bow-feature"] = True
    arrays = []
    for label in labels:
        n = rng.integers(1, 12)
        x = np.column_stack([rng.random((n, 4)), rng.integers(4, size=n), rng.random((n, 2))])
        x[:, :3] += np.array([-0.2, 0.2, 0.5]) * label
        x[:, 5:] = x[:, 5:] < [0.7 - 0.3 * label, 0.2]
        x[:, :5][rng.random((n, 5)) < 0.1] = np.nan
        arrays.append(x)
    site = DiscreteVariable("site", tuple("abcd"))
    return bags_of(arrays, labels, ["up", "down", "barred", "size", site, *words])


def assert_steered(rules):
    own = [rule.conditions[PARENT.n_conditions :] for rule in rules]
    assert any(own)
    for rule in rules:
        assert (rule.parent or rule.antecedent).terms[:2] == PARENT.antecedent.terms
        assert Rule.parse(str(rule)) == rule
    for condition in sum(own, ()):
        assert condition.feature in STEERING["features"]
        if isinstance(condition, Comparison):
            assert condition.is_lower_bound == (condition.feature == "up")
        else:
            assert not condition.negated


@pytest.mark.parametrize("options", SEARCHES)
def test_the_whole_front_obeys_and_its_counts_are_those_of_the_printed_rules(bags, options):
    model = MOG3PMILearner(**options, **STEERING)(bags)
    assert_steered([entry.rule for entry in model.front])
    assert model.evaluate(bags) == model.front


@pytest.mark.parametrize("max_rules", [3, None])
def test_every_rule_of_an_ensemble_obeys(bags, max_rules):
    assert_steered(RuleEnsembleLearner(max_rules=max_rules, **STEERING)(bags).rules)


def test_every_fold_obeys(bags):
    assert_steered(cross_validate_front(MOG3PMILearner(**STEERING), bags, folds=3).rules)


def test_a_search_on_a_sample_obeys(bags, monkeypatch):
    monkeypatch.setattr(build, "LEAST_BAGS", 14)
    monkeypatch.setattr(build, "LEAST_INSTANCES", 1)
    model = MOG3PMILearner(**STEERING)(bags)
    assert_steered([entry.rule for entry in model.front])
    assert model.evaluate(bags) == model.front


def test_a_low_word_is_only_ever_ruled_out(bags):
    model = MOG3PMILearner(features="word", directions={"word": "low"})(bags)
    assert {c for e in model.front for c in e.rule.conditions} == {Contains("word", negated=True)}


def test_a_concept_is_found_within_a_small_parent_and_its_share_is_of_that_parent():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    arrays = [rng.random((size, 3)) * [1, 100, 1] for size in rng.choice([200, 1000], 40)]
    for x, label in zip(arrays, labels, strict=True):
        parent = len(x) // 20
        x[:parent, 0] += 2
        x[:parent, 1] = rng.random(parent) / 100
        x[: parent * (3 + 5 * label) // 10, 1] += 0.02
    model = MOG3PMILearner(within="f0 >= 2", features=["f1"])(bags_of(arrays, labels))
    assert model.chosen.accuracy == 1 and model.rule.features == ("f0", "f1")
    assert 30 < model.rule.quantifier.percent <= 80


def test_the_options_are_stored_as_literals(bags):
    given = STEERING | {"features": np.array(STEERING["features"]), "within": PARENT}
    learner = pickle.loads(pickle.dumps(MOG3PMILearner(**given)))
    settings = ast.literal_eval(repr(learner.settings))
    assert settings["features"] == tuple(STEERING["features"]) and settings["negations"] is False
    assert Rule.parse(settings["within"]) == PARENT
    assert not STEERING.keys() & MOG3PMILearner(directions={}, within=" ").settings.keys()


def test_the_estimator_is_steered_too():
    estimator = clone(MOG3PMIClassifier(features=["x1"], within="x2 < 0.9"))
    assert estimator.fit(*planted.easy()).model_.rule.features == ("x2", "x1")


@pytest.mark.parametrize("learner", [MOG3PMILearner, RuleEnsembleLearner])
@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"features": []}, "features is empty"),
        ({"features": [3]}, "names of features"),
        ({"features": ["Sise"]}, "features: There is no feature Sise. Did you mean size?"),
        ({"directions": ["up"]}, "directions must be such as"),
        ({"directions": {"up": "higher"}}, "'high' or 'low'"),
        ({"directions": {"upp": "high"}}, "directions: There is no feature upp"),
        ({"directions": {"site": "high"}}, "has categories"),
        ({"directions": {"word": "low"}, "negations": False}, "negations are forbidden"),
        ({"negations": "no"}, "True or False"),
        ({"within": 5}, "text of a rule"),
        ({"within": "size >="}, "within: "),
        ({"within": "TRUE"}, "names no feature"),
        ({"within": "AT LEAST 2 instances: size > 0"}, "does not count"),
        ({"within": 'NOT CONTAINS "daed"'}, "within: There is no feature daed"),
        ({"within": 'site != "e"'}, "has no value"),
        ({"within": "site > 1"}, "within: The feature site is categorical"),
        ({"within": "size > 0.6 AND size < 0.5"}, "No instance of the training bags"),
        ({"within": 'site = "a"', "features": ["site"]}, "may use is constant or empty within"),
    ],
)
def test_a_constraint_that_cannot_hold_is_refused(bags, learner, options, message):
    with pytest.raises(MILError, match=message):
        learner(**options)(bags)


def test_a_parent_that_the_target_class_lacks_is_refused_if_rules_need_a_match(bags):
    with pytest.raises(MILError, match="No bag of"):
        MOG3PMILearner(within="barred < 0.4", quantifiers="any")(bags)
    rule = MOG3PMILearner(within="barred < 0.4")(bags).rule
    assert str(rule).startswith("NO instance: barred < 0.4")
