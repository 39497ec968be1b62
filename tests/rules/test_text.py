import contextlib
import json
import pickle
import re
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from orangecontrib.mil import MILError, Rule
from orangecontrib.mil.rules import scorecard
from orangecontrib.mil.rules.rule import parse_rule
from orangecontrib.mil.rules.text import Time
from tests.rules.strategies import rules

NAMES = st.sampled_from(
    [
        "x",
        "and",
        "Not",
        "at",
        "any",
        "true",
        "µm²",
        "1st",
        "never",
        "the",
        "IN",
        "no",
        "MOST",
        "instances",
    ]
) | st.text(max_size=5)
NUMBERS = st.floats(allow_nan=False, allow_infinity=False)
SECONDS = st.integers(-(10**11), 10**12) | st.integers(0, 10**16).map(lambda n: n / 1e6) | NUMBERS
RULES = rules(NAMES, NAMES, NAMES, NUMBERS | SECONDS.map(Time), NAMES)


@settings(max_examples=150)
@given(RULES)
def test_text_json_and_pickle_give_the_same_rule_back(rule):
    assert Rule.parse(str(rule)) == rule
    for again in (Rule.from_json(rule.to_json()), pickle.loads(pickle.dumps(rule))):
        assert (again, str(again)) == (rule, str(rule))


@pytest.mark.parametrize(
    ("text", "n_conditions"),
    [
        ('ANY instance: f36 < -120 AND (f163 >= 171 OR "Area µm²" < 3.5)', 3),
        ('AT LEAST 3 instances: site = "left" AND 4.2 <= distance < 5.1', 3),
        ('AT LEAST 25% of instances: CONTAINS "puck" AND NOT CONTAINS "goal"', 2),
        ('ANY instance: 1 < x <= 2 OR "say ""a""" != 0.30000000000000004', 3),
        ('NO instance: kind IN ("T", "B") AND CD25 > 6', 2),
        ('AT MOST 1 instance: kind NOT IN ("say ""a"", b")', 1),
        ("AT MOST 12 instances: always", 0),
        ("AT MOST 0% of instances: x > 1", 1),
        ('AT MOST 0.25% of instances: IN IN ("IN") OR NO NOT IN ("a") OR never IN ("a")', 3),
        ("ANY instance: IN > 1 AND NO = 2 AND 1 < MOST < 2 AND AT > 0", 5),
        ("the bag has at least 20 instances", 0),
        ('SUM(amount) >= 200 OVER instances: kind = "cash"', 1),
        ("MEAN(score) < 55", 0),
        ("age >= 65 OR NO instance: score >= 57.5 AND weight >= 15", 3),
        ("(age >= 65 OR age < 20) AND MEAN(change(x)) > 1", 2),
        ('the bag has age >= 65 AND sex = "f"', 2),
        ("ANY instance: purpose IS MISSING AND change(level) >= 3", 2),
        ('AT LEAST 20% of instances: type = "tumour" AND near(type = "T") >= 30%', 2),
        ("ANY instance: sum > 1 AND mean IS NOT MISSING AND within < 2 AND near = 3", 4),
        ("always", 0),
        ("never", 0),
        ("ANY instance: always > 1 OR 1 < never < 2 OR FALSE", 3),
        ("ANY instance: 2024-03-31 <= seen < 2024-04-01 14:30 AND clock != 07:05:01.25", 3),
    ],
)
def test_a_rule_prints_as_it_was_typed(text, n_conditions):
    rule = Rule.parse(text)
    assert (str(rule), rule.n_conditions) == (text, n_conditions)


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ("a>1 or b>2 and c>3", "a > 1 OR (b > 2 AND c > 3)"),
        ("\ufeff any INSTANCE :\r\n x\u00a0≥ −1.50 ", "x >= -1.5"),
        ("at least 1 instance: ((x ≤ .5))", "x <= 0.5"),
        ("site == “left” and n <> 1e3", 'site = "left" AND n != 1000'),
        ('site not in(“a”,"b" , "a")', 'site NOT IN ("a", "b")'),
        ("no > 1 or in.x < 2 or instances > 3", 'no > 1 OR "in.x" < 2 OR instances > 3'),
        ("5 > x > 3", "x < 5 AND x > 3"),
        ("orange > 1 and android < 2", "orange > 1 AND android < 2"),
        ("Sepal.Length>1 and not.done<2", '"Sepal.Length" > 1 AND "not.done" < 2'),
        ("true.x > 1 or or.b > 1 or a. > 1", '"true.x" > 1 OR "or.b" > 1 OR "a." > 1'),
        ("seen > 2024-03-31T02:00:00+02:00", "seen > 2024-03-31"),
    ],
)
def test_text_as_people_type_it_is_understood(typed, printed):
    assert str(Rule.parse(typed)) == f"ANY instance: {printed}"


@pytest.mark.parametrize(
    ("old", "words"),
    [
        ("AT LEAST 20 instances: TRUE", "the bag has at least 20 instances"),
        ("ANY instance: TRUE", "always"),
        ("FALSE", "never"),
        ("at most 0 instances: TRUE", "NO instance: always"),
        ("AT LEAST 3 instances: FALSE", "AT LEAST 3 instances: never"),
    ],
)
def test_true_and_false_are_still_read_and_are_said_in_words(old, words):
    assert str(Rule.parse(old)) == words
    assert Rule.parse(words) == Rule.parse(old)


@pytest.mark.parametrize("name", ["CD4-A", "Cell area", "Area (µm²)", "1st", "FL1-5", "CD4/CD8"])
@pytest.mark.parametrize(
    "text", ["{} > 3", "ANY instance: x > 1 AND ({}<=3)", "1 < {} < 3", '{} not in ("a")']
)
@pytest.mark.parametrize("is_known", [True, False])
def test_a_name_that_lacks_its_quotes_is_shown_with_them(name, text, is_known):
    with pytest.raises(MILError, match=re.escape(f'needs double quotes: "{name}"')) as error:
        parse_rule(text.format(name), ["x", "CD4", name] if is_known else None)
    assert (error.value.position, error.value.length) == (text.index("{"), len(name))


@pytest.mark.parametrize("name", ["size, mean", "contains", "2020", "age > 65", "Crohn's", "%"])
def test_a_known_name_is_shown_with_its_quotes_whatever_it_holds(name):
    with pytest.raises(MILError, match=re.escape(f'"{name}"')):
        parse_rule(f"x > 1 AND {name} = 1", ["x", name])


@pytest.mark.parametrize(
    ("text", "position", "cure"),
    [
        ("x >", 3, "Expected a number"),
        ("x > 3,5", 5, "decimals with a point"),
        ("site = left", 7, "double quotes"),
        ("site = 'left'", 7, "double quotes"),
        ("(x > 1", 6, "closing bracket"),
        ("x > 1)", 5, "end of the rule"),
        ("x > 2024-02-30", 4, "day is out of range"),
        ("x > 1e999", 4, "1e308"),
        ("AT LEAST 0 instances: x > 1", 9, "whole number"),
        ("AT LEAST 2.5 instances: x > 1", 9, "whole number"),
        ("AT LEAST 101% of instances: x > 1", 9, "up to 100%"),
        ("AT MOST -1 instances: x > 1", 8, "whole number of instances from 0"),
        ("AT MOST 0.5 instances: x > 1", 8, "whole number"),
        ("AT MOST 100% of instances: x > 1", 8, "below 100%"),
        ("NO instance x > 1", 12, "a colon"),
        ("grade IN (1, 2)", 10, "round brackets and double quotes"),
        ("site IN ()", 9, "round brackets and double quotes"),
        ('site IN ["a"]', 8, "round brackets"),
        ('site IN ("a",)', 13, "double quotes"),
        ('site IN ("a" "b")', 13, "a comma or a closing bracket"),
        ('site = "a", "b"', 10, "IN"),
        ('site IN ("a") AND x > 3,5', 23, "decimals with a point"),
        ('site NOT "a"', 9, "Expected IN"),
        ('near(kind = "T") >= 0.3', 20, "in percent"),
        ("change(x) >= 30%", 13, "Leave out the %"),
        ("change(change(x)) > 1", 0, "such as change"),
    ],
)
def test_a_mistake_is_told_with_its_place_and_cure(text, position, cure):
    with pytest.raises(MILError, match=f"character {position + 1}.*{cure}") as error:
        Rule.parse(text)
    assert error.value.position == position


@pytest.mark.parametrize(
    ("text", "version"),
    [
        ('AT LEAST 5% of instances: IN != "a" OR NO > 1', 1),
        ("NO instance: x > 1", 2),
        ("AT MOST 5% of instances: x > 1", 2),
        ('x > 1 AND (y > 1 OR site IN ("a"))', 2),
    ],
)
def test_only_a_rule_that_needs_it_is_exported_as_json_of_the_second_version(text, version):
    rule = Rule.parse(text)
    card = scorecard.to_json("yes", 0.05, [Rule.parse("x > 1"), rule], [1, 2], None)
    assert json.loads(rule.to_json())["version"] == json.loads(card)["version"] == version


def test_the_manuals_json_is_what_is_read_and_written():
    manual = (Path(__file__).parents[2] / "docs" / "rules.md").read_text(encoding="utf-8")
    first, second = re.findall(r"```json\n(.*?)```", manual, re.DOTALL)
    assert str(Rule.from_json(second)) == 'AT MOST 0.5% of instances: kind IN ("T", "B")'
    for text in (first, second):
        assert json.loads(Rule.from_json(text).to_json()) == json.loads(text)
    with pytest.raises(MILError, match="both"):
        Rule.from_json(json.dumps(json.loads(first) | json.loads(second)))


def nested(depth):
    return (
        "".join(f"x > {i} {'AND' if i % 2 else 'OR'} (" for i in range(depth))
        + "y > 0"
        + ")" * depth
    )


@pytest.mark.parametrize(
    ("read", "text", "cause"),
    [
        (Rule.parse, " " * 100_000 + "x > 1", "at most 100,000"),
        (Rule.parse, " OR ".join(["x > 1"] * 501), "at most 500"),
        (Rule.parse, "x IN (" + ",".join(f'"{i}"' for i in range(1001)) + ")", "1,000 values"),
        (Rule.parse, nested(51), "50 levels"),
        (Rule.parse, nested(3000), "50 levels"),
        (Rule.from_json, " " * 1_000_001, "at most 1,000,000"),
        (Rule.from_json, "[" * 500_000, "50 levels"),
        (Rule.from_json, '{"format": "orange3-mil rule", "version": 99}', "newer release"),
        (Rule.from_json, '{"a": 1}', "not the JSON of a rule"),
        (Rule.from_json, "x > 1", "line 1, column 1"),
    ],
    ids=lambda value: value[:20] if isinstance(value, str) else "",
)
def test_input_past_a_limit_or_of_another_kind_is_refused(read, text, cause):
    with pytest.raises(MILError, match=cause):
        read(text)


def test_input_at_the_limits_is_read():
    deep = Rule.parse(nested(50))
    assert Rule.from_json(deep.to_json()) == Rule.parse(str(deep)) == deep
    assert Rule.parse("(" * 20_000 + "x > 1" + ")" * 20_000) == Rule.parse("x > 1")


TOKENS = [
    *'x"():<=%“\x00',
    ">=",
    "!=",
    "1",
    "-2.5e3",
    "1e400",
    "AND",
    "or",
    "NOT",
    "CONTAINS",
    "TRUE",
]
TOKENS += ['"a"', "AT LEAST", "instances", "% of instances", "ANY instance"]
TOKENS += ["NO instance", "no", "AT MOST", "most", "IN", "in (", ",", '"b")']
TOKENS += ["2024-13-01", "12:30", "always", "the bag has at least", "a.b", "-"]
TOKENS += ["SUM(", "mean(x)", "OVER instances", "WITHIN", "IS MISSING", "is not missing", "30%"]
TOKENS += ["change(", "rise(x)", 'near(x = "a")', "near(", "the bag has", "x > 1"]


@settings(max_examples=250)
@given(st.lists(st.sampled_from(TOKENS), max_size=9).map(" ".join) | st.text(max_size=20))
def test_any_text_gives_a_rule_or_a_mil_error(text):
    with contextlib.suppress(MILError):
        assert isinstance(Rule.parse(text), Rule)


KEYS = st.sampled_from(["and", "or", "feature", "operator", "value", "values", "count", "percent"])
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats()
    | st.sampled_from(["x", "<", "=", "in"]),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=200)
@given(RULES, JSON, st.data())
def test_any_damaged_json_gives_a_rule_or_a_mil_error(rule, junk, data):
    node = document = json.loads(rule.to_json())
    while True:
        key = data.draw(st.sampled_from(list(node if isinstance(node, dict) else range(len(node)))))
        if not isinstance(node[key], dict | list) or data.draw(st.booleans()):
            break
        node = node[key]
    node[key] = junk
    with contextlib.suppress(MILError):
        read = Rule.from_json(json.dumps(document))
        assert Rule.parse(str(read)) == read
