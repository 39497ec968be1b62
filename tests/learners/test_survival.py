import json
import pickle
import sqlite3

import numpy as np
import pandas as pd
import pytest
from lifelines import CoxPHFitter
from lifelines.utils import concordance_index

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    RuleEnsembleLearner,
    RuleRegressionLearner,
    cross_validate_front,
    find_populations,
    make_bags,
    methods,
    permutation_test,
    unpack_bags,
)
from orangecontrib.mil.__main__ import main
from tests.helpers import findings
from tests.studies import bags_of, blood, noise, number

pytestmark = pytest.mark.usefixtures("brief_ensembles")


def cohort(seed=0, effect=1.5, n=80):
    """The hazard rises if some instance has a > 1.2."""
    frame, random = noise(n, 6, seed).drop(columns="ill"), np.random.default_rng(seed + 99)
    risk = effect * (frame.groupby("bag")["a"].max() > 1.2).to_numpy()
    times, seen = np.ceil(random.exponential(300 * np.exp(-risk))), random.integers(100, 600, n)
    bag = number(frame)
    return frame.assign(Days=np.minimum(times, seen)[bag], Died=1 * (times <= seen)[bag])


def survival(frame, **options):
    return bags_of(frame, **{"label": "Days"} | options)


@pytest.mark.parametrize(
    ("name", "spared", "event"),
    [
        ("Died", 0, 1),
        ("Censored", 1, 0),
        ("Status", "Alive", "Dead"),
        ("OS_STATUS", "0:LIVING", "1:DECEASED"),
        ("event", "no", "yes"),
        ("status", "censored", "worn out"),
        ("Relapse", "No relapse", "Relapse"),
        ("alive", "TRUE", "FALSE"),
    ],
)
@pytest.mark.parametrize("numeric", [False, True])
def test_the_event_is_found_beside_a_time_and_told(name, spared, event, numeric):
    frame = cohort(n=20)
    died = frame.pop("Died")
    bags = survival(frame.assign(**{name: np.where(died, event, spared)}), numeric=numeric)
    np.testing.assert_array_equal(bags.Y, np.column_stack([frame["Days"], died])[::6])
    assert f'"{event}" means the event' in findings(bags)["guessed-event"].message
    assert [var.name for var in unpack_bags(bags).domain.attributes] == ["a", "b"]
    np.testing.assert_array_equal(make_bags(unpack_bags(bags)).Y, bags.Y)


def test_what_cannot_be_told_is_asked():
    frame = cohort().rename(columns={"Died": "Status"})
    frame["Status"] += 1
    with pytest.raises(MILError, match=r'Which value of "Status".*event_value'):
        survival(frame)
    assert (
        survival(frame, event="Status", event_value=2).Y[:, 1].sum()
        == sum(frame["Status"] == 2) / 6
    )
    assert survival(frame, event=False, numeric=True).Y.ndim == 1
    with pytest.raises(MILError, match='has no value "3"'):
        survival(frame, event="Status", event_value=3)


def test_bad_times_and_events_are_named():
    frame = cohort()
    first = frame["bag"] == "s000"
    with pytest.raises(MILError, match='"Days" is negative for "s000"'):
        survival(frame.assign(Days=frame["Days"].mask(first, -1)))
    for name in ("Days", "Died"):
        bags = survival(frame.assign(**{name: frame[name].mask(first)}))
        assert findings(bags)["half-labels"].bags == ("s000",)
    bags = survival(frame.assign(Died=0))
    assert "no-events" in findings(bags)
    with pytest.raises(MILError, match="No bag has had the event"):
        RuleRegressionLearner()(bags)


def test_a_cut_leaves_out_the_bags_that_were_last_seen_before_it():
    frame = cohort()
    unknown = ((frame["Days"] < 300) & (frame["Died"] == 0))[::6]
    np.testing.assert_array_equal(np.isnan(survival(frame, at_least=300).Y), unknown)


@pytest.mark.parametrize("learner", [MOG3PMILearner(), methods.BlendLearner()])
def test_a_learner_that_cannot_names_those_that_can(learner):
    with pytest.raises(MILError, match=r"time to an event.*RuleRegressionLearner"):
        learner(survival(cohort()))


def test_a_scorecard_is_a_cox_model_stratified_by_batch_and_its_exports_agree():
    frame = cohort().assign(centre=lambda f: np.where(number(f) % 2, "A", "B"))
    frame["Days"] *= np.where(frame["centre"] == "A", 5, 1)
    bags = survival(frame)
    model = pickle.loads(pickle.dumps(RuleEnsembleLearner(max_rules=3)(bags)))
    assert model.rules[0].features == ("a",) and "hazard ratio" in str(model)
    terms = pd.DataFrame(model.contributions(bags) / model.weights).add_prefix("x")
    table = terms.assign(t=bags.Y[:, 0], e=bags.Y[:, 1], s=bags.get_column("centre"))
    fit = CoxPHFitter().fit(table, "t", "e", strata="s")
    np.testing.assert_allclose(model.weights, fit.params_, atol=1e-4)
    assert json.loads(model.to_json())["rules"][0]["hazard_ratio"] == model.hazard_ratios[0]
    expected = model.describe_bags(bags).get_column("Prediction")
    np.testing.assert_allclose(eval(model.to_pandas(bag="bag"), {"df": frame}), expected)
    frame.to_sql("cells", database := sqlite3.connect(":memory:"))
    rows = database.execute(model.to_sql(table="cells", bag="bag")).fetchall()
    np.testing.assert_allclose([value for _, value in sorted(rows)], expected)


@pytest.mark.parametrize("max_rules", [3, None])
def test_the_held_out_concordance_is_that_of_the_held_out_predictions(max_rules):
    bags = survival(cohort(effect=2))
    result = cross_validate_front(RuleRegressionLearner(max_rules=max_rules), bags, folds=3)
    risks, (low, high) = result.predictions.get_column("Prediction"), result.intervals["c_index"]
    assert result.c_index == pytest.approx(concordance_index(bags.Y[:, 0], -risks, bags.Y[:, 1]))
    assert 0.5 < low < result.c_index < high


@pytest.mark.parametrize("effect", [0, 2.5])
def test_only_an_effect_is_more_than_chance(effect):
    bags = survival(cohort(effect=effect))
    test = permutation_test(RuleRegressionLearner(max_rules=1), bags, permutations=19, folds=2)
    assert test.measure == "concordance" and (test.p_value <= 0.05) == (effect > 0)


def test_the_population_that_sets_the_hazard_is_found_and_not_that_which_censors():
    random = np.random.default_rng(0)
    logs = random.normal(0, 0.6, (60, 4)) * [1, 0, 1, 0]
    times, seen = (random.exponential(np.exp(-2 * logs[:, kind])) for kind in (0, 2))
    frame, _ = blood(
        np.exp(logs) * [10, 25, 12, 53], Days=np.minimum(times, 2 * seen), Died=times < 2 * seen
    )
    first, *others = find_populations(bags := survival(frame))
    assert first.rule.features == ("CD19",) and first.fold_change > 1.3
    assert not any("CD8 >=" in each.conditions for each in others)
    assert RuleRegressionLearner(max_rules=3)(bags).rules[0].features == ("CD19",)


def test_the_command_line_finds_the_event_and_its_model_predicts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    cohort().to_csv("cells.csv", index=False)
    assert (
        main(["cells.csv", "--bag", "bag", "--label", "Days", "--rules", "1", "--save", "m.pkcls"])
        == 0
    )
    printed = capsys.readouterr().out
    assert '"1" means the event' in printed and "Held-out concordance" in printed
    assert main(["cells.csv", "--model", "m.pkcls", "--label", "Days", "--output", "out.csv"]) == 0
    assert {"Days", "Died", "Prediction", "Risk"} <= set(pd.read_csv("out.csv"))
