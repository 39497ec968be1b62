"""The viewer's sentences and pictures for NO, AT MOST and IN."""

import numpy as np
import pytest
from Orange.data import DiscreteVariable

from orangecontrib.mil import Rule
from orangecontrib.mil.report import wording
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.conditions import effects_of
from orangecontrib.mil.report.explanations import explainer_of
from orangecontrib.mil.report.instances import deciding_instances
from orangecontrib.mil.report.review import review_of
from orangecontrib.mil.report.views.dragging import Drag
from orangecontrib.mil.report.views.frequencies import frequencies_of
from orangecontrib.mil.report.views.gate import GatePicture
from tests.cases import bags_of
from tests.report.cases import model_of

KIND = DiscreteVariable("kind", tuple("abcdefghijkl"))
ROWS = [[(9, 0), (8, 1), (1, 2), (2, 11)], [(9, 1), (1, 0)], [(1, 2), (4, 3)]]
TABLE = bags_of(ROWS, [0, 1, 1], ["x", KIND])
REVIEW = review_of(model_of(TABLE, "AT MOST 1 instance: x > 5"), data=TABLE)
BAGS = REVIEW.bag_sets[Source.TRAINING]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("NO instance: x > 1", "no instance in it meets this:"),
        ("AT MOST 1 instance: x > 1", "at most 1 instance in it meets this:"),
        ("AT MOST 5% of instances: x > 1", "at most 5% of instances in it meet this:"),
        ("NO instance: always", "the rule fires, which it never does."),
        ("AT MOST 99% of instances: always", "the rule fires, which it never does."),
        ("AT MOST 3 instances: never", "the rule fires, which it always does."),
        ("AT MOST 3 instances: always", "the bag has at most 3 instances, whatever their values."),
    ],
)
def test_a_quantifier_is_said_in_words(text, words):
    assert wording.quantity(Rule.parse(text)) == words


@pytest.mark.parametrize(
    ("quantifier", "bag", "story", "role", "deciding"),
    [
        (
            "NO instance",
            1,
            "with none allowed, so the rule does not fire.",
            "● against",
            "does not fire, because of #1",
        ),
        (
            "NO instance",
            2,
            "match, so the rule fires. The nearest to matching, #2, fails x > 5",
            "",
            "fires: none matches",
        ),
        (
            "AT MOST 50% of instances",
            0,
            "with 2 allowed, so the rule fires.",
            "○ match",
            "fires: only #1, #2",
        ),
    ],
)
def test_a_bags_matches_are_told_as_speaking_against(quantifier, bag, story, role, deciding):
    scored = REVIEW.score_text(f"{quantifier}: x > 5")
    account = explainer_of(REVIEW).instances(BAGS, bag, scored)
    assert story in account.story
    assert account.listing.columns[1].text(0) == role
    assert deciding_instances(BAGS, bag, scored.rule) == deciding


@pytest.mark.parametrize(
    ("quantifier", "line"),
    [
        ("NO instance", 0),
        ("AT MOST 0% of instances", 0),
        ("AT MOST 30% of instances", 0.3),
        ("AT MOST 1 instance", None),
    ],
)
@pytest.mark.parametrize("cut", [5, 99])
def test_the_dots_that_fire_are_those_on_or_under_their_line(quantifier, line, cut):
    shown = frequencies_of(BAGS, Rule.parse(f"{quantifier}: x > {cut}"))
    assert shown.threshold == line
    assert (
        shown.fires.tolist() == (shown.shares <= (shown.needed if line is None else line)).tolist()
    )
    assert shown.top > 0 and np.isfinite(shown.places()).all()


@pytest.mark.parametrize(
    ("operator", "bands"), [("IN", [(1, 3), (11, 12)]), ("NOT IN", [(0, 1), (3, 11)])]
)
def test_a_gate_has_a_box_for_each_run_of_listed_categories(operator, bands):
    rule = Rule.parse(f'NO instance: x > 5 AND kind {operator} ("l", "b", "c", "new")')
    gate = GatePicture(REVIEW, BAGS, rule, ["x", "kind"])
    np.testing.assert_allclose([box.span(1) for box in gate.boxes(rule)], np.divide(bands, 12))
    assert "fires where they are scarce" in gate.caption(rule)


@pytest.mark.parametrize(("listed", "singled_out"), [("kl", "kl"), ("abcdefghi", "jkl")])
def test_the_categories_that_a_list_singles_out_keep_their_own_bars(listed, singled_out):
    rule = Rule.parse('kind IN ("' + '", "'.join(listed) + '")')
    picture = effects_of(rule, BAGS)[0].distribution
    assert set(singled_out) < set(picture.labels)
    assert picture.counts[:, 1].sum() == rule.matches(BAGS.columns(rule)).sum()


def test_dragging_an_edge_outwards_makes_the_rule_fire_less():
    drag = Drag(REVIEW, REVIEW.member.rule, 0)
    counts = [drag.to(cut).counts[Source.TRAINING] for cut in (8.5, 5.0, 0.0)]
    assert [(each.tp, each.fp) for each in counts] == [(2, 1), (2, 0), (0, 0)]
