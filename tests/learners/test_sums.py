"""Scorecards and full ensembles for a numeric label."""

import json
import sqlite3
from contextlib import closing
from functools import cache

import duckdb
import numpy as np
import pandas as pd
import pytest
from Orange.data import DiscreteVariable

from orangecontrib.mil import (
    MILError,
    MILWarning,
    MOG3PMILearner,
    Rule,
    RuleEnsembleLearner,
    RuleRegressionLearner,
    audit_bags,
    methods,
)
from orangecontrib.mil.rules.conditions import Comparison
from tests.cases import bags_of, numeric_bags, r2
from tests.planted import amount, easy

both_kinds = pytest.mark.parametrize("max_rules", [5, None])
brief = pytest.mark.usefixtures("brief_ensembles")


def fitted(name, max_rules):
    model = RuleRegressionLearner(max_rules=max_rules)(numeric_bags(*amount(name)))
    return model, r2(model, numeric_bags(*amount(name, seed=1)))


@both_kinds
def test_a_planted_maximum_is_found(max_rules):
    model, score = fitted("maximum", max_rules)
    assert score > 0.93 and next(iter(model.feature_importances)) == "f0"


def test_without_means_a_maximum_is_found_as_steps():
    learner = RuleRegressionLearner(max_rules=5, quantifiers=["any", "count", "share"])
    terms = learner(numeric_bags(*amount("maximum"))).terms
    assert sum(str(term).startswith("if ANY instance: f0 >=") for term in terms) > 2


def test_a_planted_count_is_found_with_its_weight_and_thresholds():
    model, score = fitted("count", 5)
    assert score > 0.98 and model.forms == ("count",)
    assert (model.intercept, model.weights[0]) == pytest.approx((2, 0.5), abs=0.03)
    cuts = {c.feature + c.operator: c.threshold for c in model.rules[0].conditions}
    assert cuts == pytest.approx({"f1>=": 0.7, "f2<": 0.5}, abs=0.005)


def test_a_planted_share_is_found():
    model, score = fitted("share", 5)
    assert score > 0.99 and model.forms == ("share",) and model.used_features == ("f3",)
    assert abs(model.weights[0]) == pytest.approx(0.4, abs=0.01)
    assert "for each 1% of instances: f3" in str(model)


def test_many_blind_rules_do_not_blur_a_crisp_truth():
    assert fitted("count", None)[1] > 0.97


@cache
def untidy(max_rules):
    """A model with every form of term, on categories, missing values and an awkward name."""
    bags, y = amount("count", 60)
    for i, bag in enumerate(bags):
        y[i] += 6 * (bag[:, 0].max() > 0.5) + 10 * np.mean(bag[:, 4] < 1 / 3)
        bag[:, 4], bag[::4, 3] = np.floor(3 * bag[:, 4]), np.nan
    names = ["f0", 'it\'s "b"', "f2", "f3", DiscreteVariable("kind", ("a", "b'", "c"))]
    frame = pd.DataFrame(np.vstack(bags), columns=list(map(str, names)))
    frame["kind"] = frame["kind"].map(dict(enumerate(names[4].values)))
    frame["bag"] = np.repeat([f"b{i:05}" for i in range(60)], [*map(len, bags)])
    table = numeric_bags(bags, y, names)
    return RuleRegressionLearner(max_rules=max_rules)(table), table, frame


@brief
@both_kinds
def test_rules_and_instances_each_add_up_to_the_prediction(max_rules):
    model, bags, frame = untidy(max_rules)
    np.testing.assert_allclose(model.intercept + model.contributions(bags).sum(axis=1), model(bags))
    scores = model.describe_instances(bags).get_column("Score")
    by_bag = frame.assign(score=scores).groupby("bag")["score"].sum()
    np.testing.assert_allclose(model.intercept + by_bag, model(bags))
    assert model.witnesses(bags).get_column("score").tolist() == scores[scores != 0].tolist()
    assert model.errors.r2 == pytest.approx(r2(model, bags))


@brief
@both_kinds
def test_sql_and_pandas_give_the_models_own_answers(max_rules):
    model, bags, frame = untidy(max_rules)
    assert {*model.forms} >= {"fires", "count", "share"}
    expected, query = (
        dict(zip(bags.metas[:, 0], model(bags), strict=True)),
        model.to_sql(table="t", bag="bag"),
    )
    with closing(sqlite3.connect(":memory:")) as lite, duckdb.connect() as duck:
        frame.to_sql("t", lite)
        duck.register("t", frame)
        for database in (lite, duck):
            assert dict(database.execute(query).fetchall()) == pytest.approx(expected)
    assert eval(model.to_pandas(bag="bag"), {"df": frame}).to_dict() == pytest.approx(expected)


def test_the_query_of_a_whole_ensemble_is_within_sqlites_limits():
    rng = np.random.default_rng(0)
    x = rng.random((60, 3, 12))
    bags = numeric_bags(x, x.sum(axis=(1, 2)))
    model = RuleRegressionLearner()(bags)
    frame = pd.DataFrame(np.vstack(x)).add_prefix("f").assign(bag=np.arange(180) // 3)
    with closing(sqlite3.connect(":memory:")) as database:
        frame[:3].to_sql("t", database)
        found = database.execute(model.to_sql(table="t", bag="bag")).fetchall()
    assert len(model.rules) > 1500
    np.testing.assert_allclose([value for _, value in found], model(bags[:1]))


@brief
@both_kinds
def test_text_and_json_add_up_by_hand(max_rules):
    model, bags, _ = untidy(max_rules)
    columns, document = model.info.columns(bags, model.used_features), json.loads(model.to_json())
    _, start, *lines = str(model).splitlines()
    total = np.full(len(bags), float(start))
    for line, entry in zip(lines, document["rules"], strict=True):
        weight, words = (part.strip() for part in line.split("  ", 1))
        rule = Rule.from_json(json.dumps(entry["rule"]))
        if entry["form"] == "value":
            assert words == f"times {rule.aggregate.name}{rule.over}"
        else:
            typed = words[3:] if words.startswith("if") else words.partition(": ")[2]
            assert Rule.parse(typed or "TRUE") == rule
        n = columns.count(rule.matches(columns))
        amounts = {"fires": rule.fires(columns), "count": n, "share": 100 * n / columns.sizes}
        if rule.aggregate:
            amounts["value"] = np.nan_to_num(rule.aggregate.values(rule.matches(columns), columns))
        total += float(weight.replace(" ", "")) * amounts[entry["form"]]
        assert entry["text"] == words
        assert entry["weight"] == float(weight.replace(" ", ""))
    np.testing.assert_allclose(total, model(bags))
    assert document["intercept"] == float(start)


@brief
@both_kinds
def test_steering_and_quantifiers_hold_for_every_term(max_rules):
    options = {"features": ["f1", "f2"], "directions": {"f1": "high"}, "within": "f4 < 0.9"}
    learner = RuleRegressionLearner(max_rules=max_rules, quantifiers=["share"], **options)
    model = learner(numeric_bags(*amount("count", 40)))
    assert {*model.forms} == {"share"}
    for first, *rest in (rule.conditions for rule in model.rules):
        assert first == Comparison("f4", "<", 0.9)
        assert {c.feature + c.operator for c in rest} <= {"f1>=", "f2>=", "f2<"}


def test_a_wild_label_is_named_and_left_out_and_missing_ones_are_counted():
    arrays, y = amount("count")
    y[7], y[:3] = 1000 * y[7], np.nan
    bags = numeric_bags(arrays, y)
    findings = {finding.kind: finding for finding in audit_bags(bags)}
    assert findings["wild-label"].bags == ("b00007",)
    assert "No label for 3 bags" in findings["unlabelled"].message
    with pytest.warns(MILWarning) as told:
        model = RuleRegressionLearner(max_rules=3)(bags)
    assert "Left out 3 bags" in str(told[0].message) and '"b00007"' in str(told[1].message)
    assert r2(model, numeric_bags(*amount("count", seed=1))) > 0.98


@brief
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize(("unit", "zero"), [(1e-200, 0), (1e200, 0), (-1, 1e9)])
def test_the_labels_unit_does_not_matter(unit, zero):
    arrays, y = amount("share", 60)
    model = RuleRegressionLearner(max_rules=2)(numeric_bags(arrays, zero + unit * y))
    assert model.errors.r2 > 0.98 and 0 < model.errors.rmse / abs(unit) < 1.5


def test_on_noise_a_scorecard_claims_little():
    arrays, y = amount("count", 200)
    model = RuleRegressionLearner(max_rules=5)(numeric_bags(arrays, np.roll(y, 1)))
    assert r2(model, numeric_bags(*amount("count", 200, seed=1))) > -0.5


@brief
def test_the_ensemble_hands_numbers_on_with_its_options():
    bags = numeric_bags(*amount("share", 40))
    model = RuleEnsembleLearner(max_rules=2, random_state=3, choose="balanced")(bags)
    assert str(model) == str(RuleRegressionLearner(max_rules=2, random_state=3)(bags))
    assert model.name == "MIL Rule Ensemble"


@pytest.mark.parametrize(
    "learner", [MOG3PMILearner(), methods.APRLearner(), methods.MILESLearner()]
)
def test_a_learner_of_classes_names_one_that_takes_numbers(learner):
    bags = numeric_bags(*amount("share", 12))
    with pytest.raises(MILError, match=r"is numeric.*MIL Rule Ensemble \(RuleRegressionLearner\)"):
        learner(bags)
    assert "is numeric" in learner.incompatibility_reason(bags.domain)


@pytest.mark.parametrize(
    "learner", [RuleRegressionLearner(), methods.AttentionLearner(pooling="primary")]
)
def test_a_learner_of_numbers_names_one_that_takes_classes(learner):
    with pytest.raises(MILError, match=r"has classes.*RuleEnsembleLearner"):
        learner(bags_of(*easy()))
