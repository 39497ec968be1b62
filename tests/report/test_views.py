from dataclasses import replace

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from Orange.data import DiscreteVariable

from orangecontrib.mil import Rule
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.listing import shared_ends
from orangecontrib.mil.report.review import review_of
from orangecontrib.mil.report.views.dragging import Drag
from orangecontrib.mil.report.views.frequencies import frequencies_of
from orangecontrib.mil.report.views.gate import GatePicture
from orangecontrib.mil.report.views.places import BagPlaces
from orangecontrib.mil.report.views.scales import Coordinates, Density, scale_of
from orangecontrib.mil.rules.conditions import Comparison
from tests.cases import bags_of
from tests.report.cases import model_of, slides
from tests.rules.strategies import fires, holds, rules

SITE = DiscreteVariable("site", ("s1", "s10", "s2", "s3"))
VALUES = np.random.default_rng(0).choice([0, 1, 2, 3, np.nan], (8, 5, 3))
SMALL = bags_of(VALUES, [0, 1] * 4, ["x", "y", SITE])
HALVES = st.integers(-1, 7).map(lambda n: n / 2)


def viewed(bags, text):
    review = review_of(model_of(bags, text), data=bags)
    return review, review.bag_sets[Source.TRAINING], Rule.parse(text)


def plain_row(x, y, site):
    row = {"x": x, "y": y, "site": site if np.isnan(site) else SITE.values[int(site)]}
    return {name: None if value != value else value for name, value in row.items()}


SMALL_REVIEW, SMALL_SET, _ = viewed(SMALL, "x > 1")
PLAIN = [[plain_row(*row) for row in bag] for bag in VALUES]
XY = st.sampled_from("xy")


@given(
    rules(XY, st.just("site"), XY, HALVES, st.sampled_from(SITE.values)),
    st.lists(HALVES, min_size=1, max_size=4),
    st.integers(0, 8),
)
def test_each_step_of_a_drag_counts_as_the_moved_rule_does(rule, thresholds, which):
    places = [i for i, each in enumerate(rule.conditions) if isinstance(each, Comparison)]
    assume(places)
    place = places[which % len(places)]
    drag, expected = Drag(SMALL_REVIEW, rule, place), list(rule.conditions)
    for threshold in thresholds:
        scored = drag.to(threshold)
        expected[place] = replace(expected[place], threshold=threshold)
        assert list(scored.rule.conditions) == expected
        matches = [sum(holds(scored.rule.antecedent, row) for row in bag) for bag in PLAIN]
        assert list(drag.matches(SMALL_SET)) == matches
        fired, counts = [fires(scored.rule, bag) for bag in PLAIN], scored.counts[Source.TRAINING]
        assert (counts.fp, counts.tp) == (sum(fired[::2]), sum(fired[1::2]))


@pytest.mark.parametrize(
    ("text", "axes"),
    [
        ("0.5 < x < 2.5 AND y > 1.5", "xy"),
        ("x > 1.5 AND (y < 0.5 OR y > 2.5)", "yx"),
        ("x > 2.5 OR y > 2.5", "xy"),
        ('x > 0.5 AND site != "s10" AND site != "s3"', ("x", "site")),
        ('site = "s2" OR site = "s1"', ("site", "site")),
        ("x < 1.5", "xx"),
    ],
)
def test_the_boxes_of_a_gate_hold_the_matches_and_nothing_else(text, axes):
    rule = Rule.parse(text)
    gate = GatePicture(SMALL_REVIEW, SMALL_SET, rule, axes)

    def inside(points):
        return [
            any(
                all(box.span(a)[0] < p[a] < box.span(a)[1] for a in (0, 1))
                for box in gate.boxes(rule)
            )
            for p in zip(*points, strict=True)
        ]

    assert [side.name for side in gate.sides] == ["no", "yes"]
    for side in gate.sides:
        assert set(inside(side.cloud.matches)) == {True}
        assert set(inside(side.cloud.others)) == {False}


def test_many_instances_are_a_density_and_rare_matches_stay_points():
    gate = GatePicture(*viewed(slides(2, 5000), "a > 17.5"), "ab")
    assert isinstance(gate.sides[1].cloud.others, Density)
    assert isinstance(gate.sides[1].cloud.matches, Coordinates)
    assert 20 < len(gate.sides[1].cloud.matches.x) < 200


def test_categories_lie_in_their_natural_order():
    gate = GatePicture(SMALL_REVIEW, SMALL_SET, Rule.parse("x > 1"), ("x", "site"))
    assert [text for _, text in gate.scales[1].ticks()] == ["s1", "s2", "s3", "s10"]


@pytest.mark.parametrize(
    "values",
    [
        [5.0],
        [np.nan],
        [0, 0, 0],
        [-1.79e308, 1.79e308],
        [1e-320, 2e-320],
        [1, np.inf, 2],
        [1e15, 1e15 + 1],
    ],
)
def test_odd_columns_have_a_scale(values):
    scale = scale_of(np.array(values, float))
    places = scale.places(np.array(values, float))
    assert ((places >= 0) & (places <= 1) | np.isnan(values)).all()
    assert all(0 <= place <= 1 for place, _ in scale.ticks())
    assert np.isfinite(scale.value_at(0.3, 0.01))


def test_a_long_tail_is_drawn_on_an_arcsinh_scale_that_a_drag_inverts():
    scale = scale_of(np.random.default_rng(0).lognormal(3, 2, 5000))
    assert "arcsinh" in scale.remark
    assert scale.value_at(scale.places(500.0), 0.003) == 500


@pytest.mark.parametrize(
    ("quantifier", "threshold", "needed"),
    [("AT LEAST 30% of instances", 0.3, [0.5, 0.5]), ("AT LEAST 2 instances", None, [1, 0.5])],
)
def test_frequencies_show_each_share_and_what_the_quantifier_needs(quantifier, threshold, needed):
    bags = bags_of([[(9,), (0,)], [(9,), (9,), (9,), (0,)]], [0, 1])
    shown = frequencies_of(*viewed(bags, f"{quantifier}: f0 > 5")[1:])
    assert (shown.threshold, list(shown.needed)) == (threshold, needed)
    assert list(shown.shares) == [0.5, 0.75]
    assert list(shown.places()) == [0, 1]


def test_a_map_finds_the_positions_and_marks_one_bags_matches():
    _, bags, rule = viewed(slides(), "a > 9")
    places = BagPlaces(bags, 3)
    assert places.axes([]) == places.axes(["gone", "a"]) == ["cell x", "cell y"]
    shown = places.map_of(rule.matches(bags.of_bag(3, rule)), places.axes([]))
    assert shown.title == "b00003 (yes): 10 of 40 instances match"
    assert shown.aspect == pytest.approx(2, rel=0.1)
    x = bags.model.describe_instances(bags.bags[3:4]).get_column("cell x")
    assert shown.cloud.matches.x == pytest.approx(shown.scales[0].places(x[:10]))
    assert BagPlaces(SMALL_SET, 0).axes([]) == ["x", "y"]


def test_ids_share_whole_words_at_their_ends():
    assert shared_ends(["run_10 a.csv", "run_11 b.csv"]) == ("run_", ".csv")
    assert shared_ends(["alone.csv"]) == ("", "")
