"""A rule means the same to a model, to SQL and to pandas."""

import io
import sqlite3

import duckdb
import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orangecontrib.mil import MILError, Rule, make_bags
from orangecontrib.mil.rules.conditions import BagColumns, Categories
from orangecontrib.mil.rules.margins import bag_scores, instance_margins, instance_scores
from orangecontrib.mil.rules.quantifiers import AtLeast, AtMost
from orangecontrib.mil.rules.stack import Stack, evidence
from tests.cases import B, R, table_b
from tests.rules.stores import in_duckdb, in_pandas, in_sqlite
from tests.rules.strategies import fires, holds, rules

NUMERIC, SITE, WORD = ["x", 'a "b" <c>\\'], "it's; --", "select"
SITES = ("A", "O'Neil", 'say "x"')
NUMBERS = st.sampled_from([-1.0, 0.0, 0.1, 2.0])
RULES = rules(
    st.sampled_from(NUMERIC),
    st.just(SITE),
    st.just(WORD),
    NUMBERS,
    st.sampled_from([*SITES, "new"]),
)
ROWS = st.fixed_dictionaries(
    dict.fromkeys([*NUMERIC, WORD], st.none() | NUMBERS) | {SITE: st.sampled_from([*SITES, None])}
)
BAGS = st.lists(st.lists(ROWS, min_size=1, max_size=4), min_size=1, max_size=4)


def columns_of(bags):
    rows = [row for bag in bags for row in bag]
    columns = {name: np.array([row[name] for row in rows], float) for name in [*NUMERIC, WORD]}
    codes = [row[SITE] and SITES.index(row[SITE]) for row in rows]
    columns[SITE] = Categories(np.array(codes, float), SITES)
    return BagColumns(columns, np.cumsum([0, *map(len, bags)]))


@settings(max_examples=120)
@given(RULES, BAGS)
def test_numpy_sql_and_pandas_agree_with_reading_the_rule_row_by_row(rule, bags):
    expected = [i for i, bag in enumerate(bags) if fires(rule, bag)]
    frame = pd.DataFrame([{"bag": i, **row} for i, bag in enumerate(bags) for row in bag])
    frame = frame.astype(dict.fromkeys([*NUMERIC, WORD], float))
    assert np.flatnonzero(rule.fires(columns_of(bags))).tolist() == expected
    assert in_sqlite(rule, frame) == expected
    assert in_pandas(rule, frame) == expected


@given(RULES, BAGS)
def test_the_score_is_strictly_on_the_side_that_the_rule_decides(rule, bags):
    scores = bag_scores(rule, columns_of(bags), {})
    assert np.sign(scores - 0.5).tolist() == [1 if fires(rule, bag) else -1 for bag in bags]
    assert ((scores > 0) & (scores < 1)).all()


@given(RULES, BAGS)
def test_evidence_and_instance_scores_are_on_the_side_that_they_speak_for(rule, bags):
    columns, fired = columns_of(bags), np.array([fires(rule, bag) for bag in bags])
    does, firmness, _, matches = evidence(Stack([rule], {}), columns)[:, 0].T
    flags = [[holds(rule.antecedent, row) for row in bag] for bag in bags]
    assert does.tolist() == fired.tolist()
    assert (np.where(fired, firmness, -firmness) >= 0).all()
    np.testing.assert_allclose(np.expm1(matches), [*map(sum, flags)])
    speak_for = np.concatenate(flags) != str(rule).startswith(("NO", "AT MOST"))
    assert (instance_scores(rule, columns, {}) > 0.5).tolist() == speak_for.tolist()


@given(st.lists(RULES, min_size=1, max_size=5), BAGS)
def test_a_stack_of_rules_gives_each_its_own_matches_and_margins(rules, bags):
    columns, scales, found = columns_of(bags), {"x": 0.3}, {}
    for block in Stack(rules, scales).blocks(columns):
        found |= {place: rest for place, *rest in zip(*block, strict=True)}
    for place, rule in enumerate(rules):
        expected = instance_margins(rule.antecedent, columns, scales)
        np.testing.assert_allclose(found[place][0], expected, atol=1e-5)
        assert found[place][1].tolist() == [holds(rule.antecedent, r) for b in bags for r in b]


def test_a_stack_tells_apart_values_that_are_equal_in_32_bits():
    columns = BagColumns({"x": np.array([1e9, 1e9 + 1, 1e9 + 2])}, np.array([0, 3]))
    rules = [Rule.parse(text) for text in ("x >= 0", "x >= 1000000001")]
    (block,) = Stack(rules, {}).blocks(columns)
    assert block.matches[1].tolist() == [False, True, True]


@settings(max_examples=40)
@given(RULES, BAGS, st.integers(0, 3))
def test_at_most_is_graded_as_the_mirror_image_of_at_least_one_more(rule, bags, n):
    pair = Rule(rule.antecedent, AtMost(n)), Rule(rule.antecedent, AtLeast(n + 1))
    columns = columns_of(bags)
    np.testing.assert_allclose(sum(bag_scores(each, columns, {}) for each in pair), 1)
    np.testing.assert_allclose(evidence(Stack(pair, {}), columns)[:, :, 1].sum(axis=1), 0)


@pytest.mark.parametrize("ask", [Rule.fires, Rule.matches])
def test_a_rule_that_is_given_a_table_says_how_to_ask_a_model(ask):
    with pytest.raises(MILError, match=r"Table.*model\.with_rule\(rule\)\(bags\)"):
        ask(Rule.parse(R), make_bags(table_b(), by="bag"))


@pytest.mark.parametrize("run", [in_sqlite, in_duckdb, in_pandas])
class TestExports:
    frame = pd.DataFrame(
        [(bag, x, y) for bag, (_, rows) in B.items() for x, y in rows], columns=["bag", "x", "y"]
    )

    def test_conditions_must_hold_on_one_row(self, run):
        assert run(Rule.parse(R), self.frame) == ["P1", "P2"]

    def test_an_absent_column_is_an_error(self, run):
        with pytest.raises((KeyError, sqlite3.OperationalError, duckdb.BinderException), match="y"):
            run(Rule.parse(R), self.frame.drop(columns="y"))

    def test_a_missing_value_is_not_unequal(self, run):
        frame = pd.DataFrame({"bag": [1, 2, 3], "site": ["A", None, "B"]})
        assert run(Rule.parse('site != "A"'), frame) == [3]

    def test_seven_of_a_hundred_is_seven_percent(self, run):
        frame = pd.DataFrame({"bag": np.repeat([6, 7], 100), "x": [*range(100)] * 2})
        frame["x"] -= frame["bag"]
        assert run(Rule.parse("AT LEAST 7% of instances: x < 0"), frame) == [7]

    @pytest.mark.parametrize(
        ("quantifier", "expected"),
        [
            ("NO instance", [0, 99]),
            ("AT MOST 0% of instances", [0, 99]),
            ("AT MOST 28 instances", [0, 28, 99]),
            ("AT MOST 29% of instances", [0, 28, 29, 99]),  # 0.29 * 100 is less than 29 in floats
        ],
    )
    def test_a_bag_with_no_match_or_no_value_has_few_enough(self, run, quantifier, expected):
        frame = pd.DataFrame({"bag": np.repeat([0, 28, 29, 30, 99], 100), "x": [*range(100)] * 5})
        frame["x"] = (frame["x"] - frame["bag"]).mask(frame["bag"] == 99)
        assert run(Rule.parse(f"{quantifier}: x < 0"), frame) == expected

    def test_a_missing_value_is_neither_in_a_list_nor_outside_it(self, run):
        frame = pd.DataFrame({"bag": range(5), "site": ["A", None, "B", "NA", "C"]})
        assert run(Rule.parse('site IN ("A", "B", "NA")'), frame) == [0, 2]
        assert run(Rule.parse('site NOT IN ("A", "B")'), frame) == [4]

    def test_the_longest_list_runs(self, run):
        codes = ", ".join(f'"{n / 2:g}"' for n in range(1000))
        frame = pd.DataFrame({"bag": range(3), "code": [499, 499.5, 500]})
        assert run(Rule.parse(f"code IN ({codes})"), frame) == [0, 1]

    def test_an_id_may_have_several_columns(self, run):
        frame = self.frame.assign(visit=[1, 2] * 4)
        assert run(Rule.parse(R), frame, ["bag", "visit"]) == [("P1", 1), ("P2", 1)]

    def test_a_category_that_looks_like_a_number_matches_that_number(self, run):
        frame = pd.read_csv(io.StringIO("bag,stained\na,0\nb,1\nc,\n"))
        assert run(Rule.parse('stained = "1"'), frame) == ["b"]

    def test_names_that_clash_with_each_other_or_with_the_querys_own_are_kept_apart(self, run):
        days = ["2024-01-01", "2024-03-01"]
        frame = pd.DataFrame({"bag": [1, 2], "t": days, "Seconds of t": [5, 6], "iso of t": "a"})
        rule = 'bag > 1 AND t > 2024-02-01 AND "Seconds of t" = 6 AND "iso of t" = "a"'
        assert run(Rule.parse(rule), frame) == [2]

    def test_a_fraction_is_not_rounded_to_match_a_column_of_whole_numbers(self, run):
        assert run(Rule.parse('dose != "1.5"'), pd.DataFrame({"bag": [1], "dose": [2]})) == [1]

    def test_rows_without_an_id_are_no_bag(self, run):
        frame = pd.DataFrame({"bag": ["=1+1", "", None, "NA"], "x": 1})
        assert run(Rule.parse("x > 0"), frame) == ["=1+1"]

    def test_the_depth_that_the_manual_promises_runs(self, run):
        # SQLite's parser had a stack of 100 entries. In its src/parse.y now, the stack grows.
        levels = "".join(f"x > 0 {'AND' if i % 2 else 'OR'} (" for i in range(20))
        rule = Rule.parse(levels + 'code != "1.5"' + ")" * 20)
        assert run(rule, pd.DataFrame({"bag": [1, 2], "x": [1, 0], "code": "2"})) == [1]
