"""Order, neighbours, sums, attributes and empty bags, from the rows to the exports."""

import json
import pickle
import sqlite3
from contextlib import closing

import numpy as np
import pandas as pd
import pytest

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    Rule,
    RuleEnsembleLearner,
    RuleRegressionLearner,
    unpack_bags,
)
from orangecontrib.mil.__main__ import main
from tests.cases import accuracy
from tests.helpers import findings
from tests.rules.stores import in_duckdb, in_pandas, in_sqlite
from tests.studies import bags_of, table_of

pytestmark = pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")


def accounts(concept, n_bags=100, seed=0):
    """`concept` gives the class of a bag's rows, and may change them."""
    random, frames = np.random.default_rng(seed), []
    for bag in range(n_bags):
        n = random.integers(6, 25)
        rows = {
            "t": np.arange(n),
            "level": (random.normal(0, 9) + random.normal(size=n).cumsum()).round(2),
            "amount": random.lognormal(3, 1, n).round(2),
            "kind": random.choice(["cash", "card", "fee"], n),
            "age": random.integers(20, 90),
        }
        frame = pd.DataFrame(rows).assign(bag=f"s{bag:03}")
        frames.append(frame.assign(ill="yes" if concept(frame, bag) else "no"))
    return pd.concat(frames, ignore_index=True)


def jump(rows, bag):
    rows["level"] += 8 * (bag % 2) * (rows["t"] > 3)
    return bag % 2


def cash(rows, _):
    return rows["amount"][rows["kind"] == "cash"].sum() > 130


def old_or_modest(rows, _):
    return rows["age"][0] >= 70 or rows["amount"].max() < 80


def tissue(n_bags=30, seed=0):
    """In the ill, T cells mix with the tumour. All have as many of each."""
    random, frames = np.random.default_rng(seed), []
    for bag in range(n_bags):
        (x, y), kind = random.integers(40, size=(2, 60)), np.repeat(["T", "tumour"], 30)
        columns = {
            "x": x if bag % 2 else np.sort(x),
            "y": y,
            "type": kind,
            "CD8": random.random(60),
        }
        frames.append(pd.DataFrame(columns).assign(bag=f"s{bag:03}", ill=["no", "yes"][bag % 2]))
    return pd.concat(frames, ignore_index=True)


def flagged(model, bags):
    return sorted(map(str, bags.metas[model(bags) == 1, 0]))


def assert_exports_agree(model, bags, frame):
    subject, expected = getattr(model, "rule", model), flagged(model, bags)
    assert 0 < len(expected) < len(bags)
    for store in (in_sqlite, in_duckdb, in_pandas):
        assert sorted(store(subject, frame)) == expected, store


@pytest.fixture(scope="module")
def sensors():
    frame = accounts(jump).sample(frac=1, random_state=0, ignore_index=True)
    frame.loc[::17, "amount"] = np.nan
    bags = bags_of(frame, order="t")
    return MOG3PMILearner()(bags), bags, frame


def test_a_jump_is_found_in_shuffled_rows_and_in_new_bags_whose_order_is_not_named(sensors):
    model = pickle.loads(pickle.dumps(sensors[0]))
    assert model.rule.features in (("change(level)",), ("rolling_spread(level)",))
    assert accuracy(model, bags_of(accounts(jump, seed=1))) > 0.97
    assert accuracy(MOG3PMILearner()(bags_of(sensors[2])), bags_of(accounts(jump, seed=1))) < 0.8


def test_context_looks_only_backwards_within_the_bag(sensors):
    _, bags, frame = sensors
    rows, level = unpack_bags(bags), frame.sort_values("t").groupby("bag")["level"]
    last = level.rolling(5, min_periods=1)
    expected = {
        "change(level)": level.diff(),
        "trend(level)": level.diff(5),
        "rolling_mean(level)": last.mean().droplevel(0),
        "rolling_spread(level)": (last.max() - last.min()).droplevel(0),
        "from_end(t)": level.cumcount(ascending=False),
    }
    for name, values in expected.items():
        np.testing.assert_allclose(rows.get_column(name), values.sort_index(), atol=1e-9)


def test_a_plain_feature_wins_a_tie():
    frame = accounts(lambda rows, _: rows["level"].max() > 3)
    assert MOG3PMILearner()(bags_of(frame, order="t")).rule.features == ("level",)


@pytest.mark.parametrize(
    "text",
    [
        "change(amount) >= 90.005",
        "AT LEAST 3 instances: trend(level) > 4.005 OR rise(level) < -2.005",
        "rolling_mean(amount) > 50.0001 AND from_end(t) < 3",
        'NO instance: rolling_spread(level) >= 5.005 AND kind = "fee"',
        "MEAN(change(level)) > 0.30001 OVER instances: change(amount) IS NOT MISSING",
        'age >= 70 OR SUM(amount) > 200.005 OVER instances: kind != "fee"',
    ],
)
def test_sql_and_pandas_compute_the_context(sensors, text):
    model, bags, frame = sensors
    assert_exports_agree(model := model.with_rule(Rule.parse(text)), bags, frame)
    again = Rule.from_json(model.rule.to_json())
    assert sorted(in_pandas(again, frame)) == flagged(model, bags)


def test_what_cannot_be_an_order_or_be_summed_is_refused(sensors):
    with pytest.raises(MILError, match='"kind" cannot be the order'):
        bags_of(sensors[2], order="kind")
    frame = accounts(cash, 20).assign(day=lambda f: pd.to_datetime(f["level"].round(), unit="D"))
    model = MOG3PMILearner()(bags_of(frame))
    for text, cause in [
        ("SUM(day) > 1", "is a time"),
        ("MEAN(kind) > 1", "kind"),
        ("change(level) > 1", "Name the order"),
    ]:
        with pytest.raises(MILError, match=cause):
            model.with_rule(Rule.parse(text))


def test_a_sum_is_found_and_tuned_unless_it_is_not_allowed():
    bags, new = (bags_of(frame := accounts(cash, 200, seed)) for seed in (0, 1))
    model = MOG3PMILearner()(bags)
    assert str(model.rule).startswith("SUM(amount) >=") and accuracy(model, new) > 0.95
    assert_exports_agree(model, new, frame)
    typed = Rule.parse('SUM(amount) > 1000 OVER instances: kind = "cash"')
    assert accuracy(model.refit(typed, bags), new) > 0.95
    assert "SUM" not in str(MOG3PMILearner(quantifiers=["any", "count"])(bags))
    with pytest.raises(MILError, match="one more quantifier"):
        MOG3PMILearner(quantifiers=["sum"])


@pytest.mark.usefixtures("brief_ensembles")
def test_a_scorecard_with_a_sum_has_every_export():
    bags = bags_of(frame := accounts(cash))
    model = RuleEnsembleLearner(max_rules=2)(bags)
    assert "SUM(amount)" in str(model) and json.loads(model.to_json())["version"] == 4
    assert_exports_agree(model, bags, frame)


@pytest.mark.usefixtures("brief_ensembles")
def test_a_number_and_a_hazard_go_with_a_mean():
    frame = accounts(cash).drop(columns="ill")
    mean = frame.groupby("bag")["level"].transform("mean")
    model = RuleRegressionLearner(max_rules=3)(
        bags_of(frame.assign(y=2 * mean), label="y", numeric=True)
    )
    assert model.forms == ("value",) and "+ 2  times MEAN(level)" in str(model)
    days = np.random.default_rng(0).exponential(size=100)[pd.factorize(frame["bag"])[0]]
    bags = bags_of(frame.assign(Days=days * np.exp(-mean / 4), Died=1), label="Days", event="Died")
    assert "MEAN(level)" in str(RuleRegressionLearner(max_rules=1)(bags))


def test_an_attribute_stands_outside_the_quantifier_in_whole_numbers():
    bags = bags_of(frame := accounts(old_or_modest, 200))
    model = MOG3PMILearner()(bags)
    assert str(model.rule).startswith("age >= 70 OR NO instance: amount >= ")
    assert_exports_agree(model, bags, frame)


def test_rules_read_as_they_mean():
    random = np.random.default_rng(0)
    frame = pd.DataFrame({"bag": [f"s{i // 3:03}" for i in range(600)]})
    frame["degree"] = random.integers(1, 8, 600)
    frame["purpose"] = random.choice(["fee", "rent", None], 600, p=[0.6, 0.2, 0.2])
    frame["day"] = pd.to_datetime(19_800 + random.integers(10, size=600), unit="D")
    for text, matches in {
        "degree = 3": frame["degree"] == 3,
        'purpose = "rent"': frame["purpose"] == "rent",
        "purpose IS MISSING": frame["purpose"].isna(),
        "day >= 2024-03-26": frame["day"] >= "2024-03-26",
    }.items():
        ill = matches.groupby(frame["bag"]).transform("any").map({True: "yes", False: "no"})
        assert str(MOG3PMILearner()(bags_of(frame.assign(ill=ill))).rule) == f"ANY instance: {text}"


def test_neighbours_tell_mixed_cells_from_cells_that_keep_apart():
    model = MOG3PMILearner()(bags_of(tissue(), position=("x", "y")))
    new = bags_of(frame := tissue(12, seed=1))
    assert "near(type = " in str(model.rule) and accuracy(model, new) > 0.9
    for text in ('AT LEAST 8 instances: type = "T" AND near(type = "T") < 41%', "near(CD8) > 0.72"):
        assert_exports_agree(model.with_rule(Rule.parse(text)), new, frame)


def students():
    """Those who sent in nothing, or nothing good, fail."""
    rows = accounts(cash, 60)[["bag", "amount"]]
    sheet = pd.DataFrame({"bag": [f"s{i:03}" for i in range(80)], "age": np.arange(80) % 7 + 18})
    best = rows.groupby("bag")["amount"].max().reindex(sheet["bag"]).to_numpy()
    return rows, sheet.assign(ill=np.where(best >= 90, "no", "yes"))


def test_empty_bags_are_kept_on_request_and_every_export_answers_for_them(tmp_path):
    rows, sheet = students()
    assert len(bags_of(rows, labels=table_of(sheet))) == 60
    bags = bags_of(rows, labels=table_of(sheet), covariates=["age"], keep_empty=True)
    bags, model = pickle.loads(pickle.dumps((bags, MOG3PMILearner()(bags))))
    assert len(findings(bags)["empty-bags"].bags) == 20 and "duplicate-bags" not in findings(bags)
    assert str(model.rule).startswith("NO instance") and accuracy(model, bags) == 1
    assert len(unpack_bags(bags)) == len(model.describe_instances(bags)) == len(rows)
    assert not model.describe_bags(bags).get_column("Instances")[60:].any()
    with pytest.raises(MILError, match="Empty bags"):
        bags.save(str(tmp_path / "bags.arff"))
    with closing(sqlite3.connect(":memory:")) as database:
        rows.to_sql("rows", database), sheet.to_sql("sheet", database)
        for text in (str(model.rule), "age < 20 OR amount > 150", "amount IS MISSING OR age = 19"):
            own = model.with_rule(Rule.parse(text))
            ids = database.execute(own.rule.to_sql(table="rows", bag="bag")).fetchall()
            code = own.rule.to_pandas(bag="bag")
            assert sorted(each for (each,) in ids) == flagged(own, bags)
            assert eval(code, {"df": rows, "sheet": sheet}) == flagged(own, bags)


def test_the_command_line_keeps_empty_bags_in_learning_and_in_predicting(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, frame in zip(("rows.csv", "sheet.csv"), students(), strict=True):
        frame.to_csv(name, index=False)
    files = ["rows.csv", "--sheet", "sheet.csv"]
    assert (
        main([*files, "--bag", "bag", "--label", "ill", "--keep-empty", "--save", "m.pkcls"]) == 0
    )
    assert main([*files, "--model", "m.pkcls", "--output", "out.csv"]) == 0
    assert list(pd.read_csv("out.csv")["Prediction"][60:]) == ["yes"] * 20
