"""Exports give a model's answers on the same file, in whatever types a program has stored it.

What the query relies on:
- SQLite has no type for times, and holds ISO 8601 text or seconds since 1970
  (sqlite.org/lang_datefunc.html, "Overview").
- In DuckDB, NaN is greater than any number, and dividing decimals gives floats
  (docs/stable/sql/data_types/numeric.md in duckdb/duckdb-web).
- MySQL's ANSI mode has ANSI_QUOTES and PIPES_AS_CONCAT, but lacks NO_BACKSLASH_ESCAPES
  (bugs.mysql.com/bug.php?id=37604).
"""

import pickle
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta, timezone
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from Orange.data import DiscreteVariable, Table, TimeVariable, table_from_frame

from orangecontrib.mil import MOG3PMILearner, Rule, RuleEnsembleLearner, make_bags
from orangecontrib.mil.rules.conditions import Equality
from tests.cases import bags_of
from tests.helpers import quiet_bags
from tests.rules.stores import duck, in_duckdb, in_pandas, in_sqlite, selected
from tests.rules.strategies import rules
from tests.studies import table_of

LEAP_DAY = datetime(2024, 2, 29, tzinfo=UTC)
MOMENTS = [LEAP_DAY + timedelta(hours=h) for h in (-1500, -0.5, 0, 11.75, 23.5, 24, 7400)]
MOMENTS += [MOMENTS[3] + timedelta(seconds=20.1), datetime(1900, 3, 1, tzinfo=UTC)]
ZONES = [UTC, timezone(timedelta(hours=9)), timezone(-timedelta(hours=3, minutes=30))]
CATEGORIES = {
    "flag": ["True", "False"],
    "loud": ["TRUE", "FALSE"],
    "smoker": ["yes", "no"],
    "stained": ["0", "1"],
    "grade": ["None", "Mild", "O'Neil"],
    "code": ["1", "01", "1.5", "True", "X", "Y"],
}
CELLS = CATEGORIES | {
    "x": ["-1", "0.1", "9", "10", "1e3"],
    "word": ["0", "1", "3"],
    "naive": [f"{m:%Y-%m-%d %H:%M:%S.%f}" for m in MOMENTS],
    "with T": [m.replace(tzinfo=None).isoformat() for m in MOMENTS],
    "zoned": [m.astimezone(zone).isoformat(" ") for m in MOMENTS for zone in ZONES],
    "compact": [f"{m.astimezone(z):%Y-%m-%dT%H:%M:%S%z}" for m in MOMENTS for z in ZONES],
    "zulu": [f"{m:%Y-%m-%dT%H:%M:%S}Z" for m in MOMENTS],
    "minutes": [f"{m:%Y-%m-%d %H:%M}" for m in MOMENTS],
    "day": [f"{m:%Y-%m-%d}" for m in MOMENTS],
    "clock": ["00:00:00", "01:00:20.1", "11:45:00", "23:30:00"],
}
TIMES = ["naive", "with T", "zoned", "compact", "zulu", "minutes", "day"]
SECONDS = st.sampled_from([m.timestamp() for m in MOMENTS] + [3620.1, 42300.0, 1709210000.0])
NUMBERS = st.sampled_from([-1.0, 0.1, 3.0, 10.0])
VALUES = st.sampled_from(["None", "NA", "new", "Mild", "O'Neil"])
RULES = rules(st.just("x"), st.just("grade"), st.just("word"), NUMBERS, VALUES) | rules(
    st.sampled_from([*TIMES, "clock"]),
    st.just("grade"),
    st.just("word"),
    SECONDS,
    VALUES,
    only_counts=True,
)


def stores_of(path):
    """By name, a function from a rule or a scorecard to the ids of its positive bags."""
    texts = pd.read_csv(path, dtype=str, keep_default_na=False)
    read = pd.read_csv(path, keep_default_na=False, na_values=["", "NA"])
    parsed = {name: pd.to_datetime(read[name], format="ISO8601", utc=True) for name in TIMES}
    units = dict(zip(TIMES, ["ns", "us", "ms", "s", "s", "s", "s"], strict=True))
    typed = read.assign(
        **{n: t.dt.tz_localize(None).dt.as_unit(units[n]) for n, t in parsed.items()}
    )
    typed["zoned"], typed["day"] = (
        parsed["zoned"].dt.tz_convert("Asia/Tokyo"),
        parsed["day"].dt.date,
    )
    seconds = read.assign(
        **{n: (t - pd.Timestamp(0, tz=UTC)).dt.total_seconds() for n, t in parsed.items()}
    )
    frames = {"text": texts, "read": read, "typed": typed, "seconds": seconds}
    frames["truths"] = read.assign(smoker=read["smoker"].map({"yes": True, "no": False}))
    frames["nullable"] = typed.convert_dtypes()
    frames["categorical"] = read.astype(dict.fromkeys(CATEGORIES, "category"))

    lite, stores = sqlite3.connect(":memory:"), {}
    for name, frame in frames.items():
        frame.to_sql(name, lite, index=False)
        duck().from_df(frame).query("frame", f'CREATE OR REPLACE TABLE "{name}" AS FROM frame')
    lite.execute(
        f"CREATE TABLE untyped AS SELECT {', '.join(f'+[{c}] AS [{c}]' for c in read)} FROM read"
    )
    duck().execute(
        f"CREATE OR REPLACE TABLE sniffed AS FROM read_csv('{path}', nullstr=['', 'NA']);"
        "CREATE OR REPLACE TABLE nan AS SELECT * REPLACE (COALESCE(x, 'NaN') AS x) FROM read;"
        "CREATE OR REPLACE TABLE exact AS SELECT * REPLACE (x::DECIMAL(9, 2) AS x,"
        " stained::DECIMAL(9, 2) AS stained, day::DATE AS day) FROM typed"
    )
    for name in [*frames, "untyped"]:
        stores[f"SQLite, {name}"] = lambda rule, name=name: selected(lite, rule, table=name)
    for name in [*frames, "sniffed", "nan", "exact"]:
        stores[f"DuckDB, {name}"] = lambda rule, name=name: selected(duck(), rule, table=name)
    for name, frame in frames.items():
        stores[f"pandas, {name}"] = lambda rule, frame=frame: in_pandas(rule, frame)
    return stores


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    random, path = np.random.default_rng(0), tmp_path_factory.mktemp("study") / "rows.csv"
    numbers = np.sort(random.integers(60, size=120))
    frame = pd.DataFrame({n: random.choice([*cells, "", "NA"], 120) for n, cells in CELLS.items()})
    telling = (frame["flag"] == "True") | frame["day"].isin(["2024-03-01", "2025-01-02"])
    label = telling.groupby(numbers).transform("any").map({True: "yes", False: "no"})
    frame = frame.assign(bag=[f"b{n:02}" for n in numbers], label=label)
    frame.to_csv(path, index=False)
    marked = path.with_name("marked.csv")  # as if the types were set in the File widget
    types = dict.fromkeys(TIMES, "time") | dict.fromkeys(CATEGORIES, "discrete")
    header = pd.MultiIndex.from_tuples((name, types.get(name, ""), "") for name in frame)
    frame.set_axis(header, axis=1).to_csv(marked, index=False)
    bags = make_bags(Table(str(marked)), by="bag", label="label")
    model = MOG3PMILearner()(bags)
    assert [var.name for var in model.features if var.is_time] == [*TIMES, "clock"]
    assert [var.name for var in model.features if var.is_discrete] == list(CATEGORIES)
    return SimpleNamespace(bags=bags, model=model, stores=stores_of(path), path=path)


def positive(model, bags):
    return sorted(map(str, bags.get_column("bag")[model(bags) == 1]))


def assert_all_agree(study, rule, stores=None):
    model = study.model.with_rule(rule)
    expected = positive(model, study.bags)
    for name in stores or study.stores:
        assert study.stores[name](model.rule) == expected, name
    return expected


@pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")
@settings(max_examples=20)
@given(RULES, st.data())
def test_any_rule_gives_the_models_answers_in_any_store(study, rule, data):
    some = st.lists(st.sampled_from(list(study.stores)), min_size=3, max_size=3, unique=True)
    assert_all_agree(study, rule, data.draw(some))


@pytest.fixture
def unoptimized():
    """DuckDB's planning takes nine tenths of a query on times. Other tests here have it on."""
    duck().execute("PRAGMA disable_optimizer")
    yield
    duck().execute("PRAGMA enable_optimizer")


@pytest.mark.usefixtures("unoptimized")
@pytest.mark.parametrize("name", [*TIMES, "clock"])
def test_a_time_is_compared_as_the_model_compares_it(study, name):
    early, late = ("01:00:20.1", "11:45") if name == "clock" else ("2024-02-29", "2024-02-29 23:30")
    kinds = ("text", "typed", "seconds", "sniffed")  # the others hold times as one of these does
    stores = [store for store in study.stores if store.endswith(kinds)]
    assert assert_all_agree(study, f'{early} <= "{name}" < {late}', stores)


@pytest.mark.parametrize("name", CATEGORIES)
def test_a_category_is_found_whether_it_is_stored_as_text_number_or_truth(study, name):
    assert assert_all_agree(study, f'{name} = "{CATEGORIES[name][0]}"')
    assert assert_all_agree(study, f'{name} != "{CATEGORIES[name][1]}"')


@pytest.mark.parametrize("text", ['smoker IN ("yes", "no")', 'code NOT IN ("01", "1.5", "True")'])
def test_a_list_finds_each_of_its_categories_however_they_are_stored(study, text):
    assert assert_all_agree(study, f"AT MOST 50% of instances: {text}")


def test_a_scorecard_on_times_and_truths_gives_its_answers_in_any_database(study):
    model = pickle.loads(pickle.dumps(RuleEnsembleLearner(max_rules=4)(study.bags)))
    assert {"flag", "day"} <= set(model.used_features)
    for name, run in study.stores.items():
        assert name.startswith("pandas") or run(model) == positive(model, study.bags), name


@pytest.mark.parametrize("text", ['grade = "None"', 'grade != "Mild"', 'grade != "None"'])
def test_the_category_none_is_found_after_read_csv_took_it_for_missing(text, tmp_path):
    grade = DiscreteVariable("grade", ("None", "Mild", "Severe"))
    bags = bags_of([[[0]], [[1]], [[2]], [[1]]], [0, 1, 0, 1], [grade])
    (tmp_path / "rows.csv").write_text(
        "bag,grade\nb00000,None\nb00001,Mild\nb00002,Severe\nb00003,Mild\n"
    )
    model = MOG3PMILearner()(bags).with_rule(text)
    assert in_pandas(model.rule, pd.read_csv(tmp_path / "rows.csv")) == positive(model, bags)


@pytest.mark.parametrize("run", [in_sqlite, in_duckdb, in_pandas])
def test_nan_and_infinity_are_missing(run):
    frame = pd.DataFrame({"bag": range(4), "x": [np.nan, np.inf, -np.inf, 1]})
    assert run(Rule.parse("x > 0 OR x < 0 OR x != 5"), frame) == [3]


@pytest.mark.parametrize("run", [in_sqlite, in_duckdb, in_pandas])
def test_what_a_model_takes_for_a_missing_number_is_not_zero(run):
    """SQLite casts such text to 0 (sqlite.org/lang_expr.html, "CAST expressions")."""
    cells = ["-", "n.d.", "none", "unknown", "#DIV/0!", "\\N", "Err:502", "-inf", " -.5", "+2", "7"]
    frame = pd.DataFrame({"bag": [f"b{i:02}" for i in range(len(cells))], "x": cells})
    bags = make_bags(table_from_frame(frame), by="bag")
    model = MOG3PMILearner()(bags_of([[[0]], [[1]]], [0, 1], ["x"])).with_rule("x < 3")
    assert run(model.rule, frame) == positive(model, bags) == ["b08", "b09"]


@pytest.mark.parametrize("run", [in_sqlite, in_duckdb, in_pandas])
def test_a_word_may_be_stored_as_a_truth(run):
    frame = pd.DataFrame({"bag": range(3), "puck": [True, False, None]})
    assert run(Rule.parse('CONTAINS "puck"'), frame) == [0]
    assert run(Rule.parse('NOT CONTAINS "puck"'), frame) == [1]


def test_sqlite_reads_a_rule_as_deep_as_the_manual_says():
    text = "x > 1"
    for level in range(27):
        text = f"x > {level} {'OR' if level % 2 else 'AND'} ({text})"
    assert in_sqlite(Rule.parse(text), pd.DataFrame({"bag": [0, 1], "x": [0, 99]})) == [1]


def test_a_learned_rule_on_a_time_reads_as_a_time_and_stays_one():
    days = (LEAP_DAY.timestamp() + 86400 * np.arange(20)).reshape(20, 1, 1)
    bags = bags_of(days, np.arange(20) >= 10, [TimeVariable("seen", have_date=1)])
    model = MOG3PMILearner()(bags)
    assert str(model.rule).startswith("ANY instance: seen >= 2024-03-")
    assert str(model.with_rule("seen < 1709164800")) == "yes if ANY instance: seen < 2024-02-29"
    frame = pd.DataFrame({"bag": [0, 1], "seen": ["2024-03-09", "2024-03-10"]})
    for rule in (Rule.parse(str(model.rule)), Rule.from_json(model.rule.to_json())):
        assert in_sqlite(rule, frame) == [1]


@pytest.mark.parametrize("store", [in_sqlite, in_duckdb, in_pandas])
def test_words_among_numbers_are_missing_whatever_they_begin_with(store):
    frame = pd.DataFrame({"bag": [*"abcd"], "x": ["failed", "too high", "0.5", "True"]})
    assert store(Rule.parse("x < 5"), frame) == ["c", "d"]


def test_names_that_numpy_made_run_in_pandas():
    frame = pd.DataFrame({"bag": [*"ab"], "kind": [*"TB"]})
    rule = Rule(Equality(np.str_("kind"), np.str_("T")))
    assert in_pandas(rule, frame, np.str_("bag")) == ["a"]


def test_a_covariate_comes_from_the_sheet():
    rows = pd.DataFrame({"bag": [*"aabbccdd"], "x": [3.5, 9, 3, 9, 9, 9, 4, 4]})
    sheet = pd.DataFrame({"id": [*"abcdd"], "age": [70, 30, 80, 90, 90], "ill": [*"ynynn"]})
    bags = quiet_bags(table_of(rows), labels=table_of(sheet), label="ill", covariates="age")
    model = MOG3PMILearner(generations=1)(bags).with_rule(
        "AT LEAST 2 instances: x > 3 AND age > 60"
    )
    rule = pickle.loads(pickle.dumps(model)).rule
    joined = rows.merge(sheet[:4], left_on="bag", right_on="id")
    with closing(sqlite3.connect(":memory:")) as database:
        for name, frame in {"rows": rows, "sheet": sheet, "joined": joined}.items():
            frame.to_sql(name, database)
        for tables in ({"table": "rows"}, {"table": "joined", "sheet": None}):
            assert [*database.execute(rule.to_sql(bag="bag", **tables))] == [("a",), ("c",), ("d",)]
    for frames in ({"df": rows, "sheet": sheet}, {"df": joined}):
        assert eval(rule.to_pandas(bag="bag"), frames) == [*"acd"]
