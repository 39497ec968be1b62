import json
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from orangecontrib.mil import MILError, MOG3PMILearner, Rule, RuleEnsembleLearner, make_bags
from tests import planted
from tests.cases import accuracy, bags_of, rows_of

both_kinds = pytest.mark.parametrize("max_rules", [5, None])


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(0)
    return bags_of(*planted.two_instances(rng)), bags_of(*planted.two_instances(rng))


@both_kinds
def test_a_concept_of_two_instances_is_learned_and_both_are_its_best_witnesses(pairs, max_rules):
    train, fresh = pairs
    model = RuleEnsembleLearner(max_rules=max_rules)(train)
    assert (
        accuracy(model, fresh) >= 0.95 > accuracy(MOG3PMILearner(quantifiers=["any"])(train), fresh)
    )
    assert set(list(model.feature_importances)[:2]) == {"f0", "f1"}
    assert sum(model.feature_importances.values()) == pytest.approx(1)
    witnesses = model.witnesses(fresh)
    found = pd.DataFrame(
        {name: witnesses.get_column(name) for name in ("bag", "score", "f0", "f1")}
    )
    assert set(found["bag"]) == set(fresh[model(fresh) == 1].get_column("bag"))
    best = found.sort_values("score").groupby("bag").tail(2)
    assert (best[["f0", "f1"]].max(axis=1) >= 0.9).mean() > 0.9


@both_kinds
def test_noise_does_not_outvote_an_exact_rule_on_few_bags(max_rules):
    model = RuleEnsembleLearner(max_rules=max_rules)(bags_of(*planted.easy(12)))
    assert accuracy(model, bags_of(*planted.easy(200, seed=1))) == 1


@both_kinds
def test_contributions_add_up_to_the_probability(musk, max_rules):
    model = RuleEnsembleLearner(max_rules=max_rules)(musk)
    target = musk.domain.class_var.values.index("musk")
    log_odds = model.intercept + model.contributions(musk).sum(axis=1)
    np.testing.assert_allclose(model(musk, model.Probs)[:, target], expit(log_odds))
    assert model.counts.accuracy == accuracy(model, musk)
    assert model.n_conditions == sum(rule.n_conditions for rule in model.rules)
    document = json.loads(model.to_json())
    assert [Rule.from_json(json.dumps(entry["rule"])) for entry in document["rules"]] == [
        *model.rules
    ]
    assert [entry["weight"] for entry in document["rules"]] == model.weights.tolist()


@both_kinds
@pytest.mark.parametrize("noise", [0.2, 0.5])
def test_probabilities_are_calibrated_on_fresh_bags(max_rules, noise):
    rng = np.random.default_rng(0)

    def draw(n_bags):
        arrays, labels = planted.easy(n_bags, seed=n_bags)
        return bags_of(arrays, labels ^ (rng.random(n_bags) < noise))

    model, fresh = RuleEnsembleLearner(max_rules=max_rules)(draw(300)), draw(2000)
    confidence = model(fresh, model.Probs).max(axis=1).mean()
    assert confidence == pytest.approx(accuracy(model, fresh), abs=0.07)


@pytest.mark.parametrize("max_rules", [1, 4])
def test_a_scorecard_adds_up_by_hand_from_its_text_and_in_sql(max_rules):
    rng = np.random.default_rng(0)
    arrays, labels = planted.category(rng)
    rows = rows_of(arrays, labels ^ (rng.random(200) < 0.25), planted.CATEGORY_FEATURES)
    bags = make_bags(rows, by="bag")
    model, single = RuleEnsembleLearner(max_rules=max_rules)(bags), MOG3PMILearner()(bags)
    start, *lines = (line.split("  ", 1) for line in str(model).splitlines()[1:])
    assert len(lines) == max_rules
    totals = float(start[0]) + sum(
        float(points) * single.with_rule(text)(bags) for points, text in lines
    )
    np.testing.assert_allclose(model(bags, model.Probs)[:, 1], expit(totals))

    frame = pd.DataFrame(rows.X, columns=["site", "x", "noise"]).assign(bag=rows.get_column("bag"))
    with closing(sqlite3.connect(":memory:")) as database:
        frame.assign(site=frame["site"].map(dict(enumerate("abcdef")))).to_sql("t", database)
        ids = database.execute(model.to_sql(table="t", bag="bag")).fetchall()
    assert sorted(i for (i,) in ids) == sorted(bags.get_column("bag")[totals > 0])


def test_a_full_ensemble_has_no_sql_and_a_scorecard_has_a_limit():
    with pytest.raises(MILError, match="max_rules"):
        RuleEnsembleLearner()(bags_of(*planted.easy())).to_sql(table="t", bag="bag")
    with pytest.raises(MILError, match="from 1 to 50"):
        RuleEnsembleLearner(max_rules=0)
