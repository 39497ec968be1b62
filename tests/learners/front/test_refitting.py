import pickle
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from Orange.data import DiscreteVariable, TimeVariable
from Orange.preprocess import Normalize

from orangecontrib.mil import MILError, MILWarning, MOG3PMILearner, MOG3PMIModel, Rule
from orangecontrib.mil.bags.table import rule_features
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.training import with_labels
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.report.picks import Pick, choice_of
from orangecontrib.mil.report.review import review_of
from orangecontrib.mil.rules.conditions import Comparison, mapped
from orangecontrib.mil.rules.quantifiers import AtLeast, AtLeastShare, AtMost, AtMostShare
from orangecontrib.mil.search.finishing.refitting import refitted
from orangecontrib.mil.search.problem import FrontEntry, Preference
from tests.cases import bags_of
from tests.report.cases import planted_bags
from tests.rules.strategies import ORDERS, fires
from tests.rules.test_meaning import BAGS, RULES, columns_of

PREFERENCES = st.sampled_from(
    [Preference(), Preference(True), Preference(False, 3.0), Preference(False, 1.0, 0.9, 0.5)]
)
LABELLED = st.tuples(BAGS, BAGS).map(
    lambda pair: (pair[0] + pair[1], np.repeat([True, False], [*map(len, pair)]))
)


def blank(bags, **options):
    """As the viewer makes one when no model is connected: no provenance and no scales."""
    frame = TrainingInfo(bags.domain.class_var, rule_features(bags), {}, MOG3PMILearner(**options))
    return MOG3PMIModel.of_nothing(frame, "yes")


def tuned(text, rows, labels, features=("x",), **options):
    bags = bags_of([np.reshape(bag, (-1, len(features))) for bag in rows], labels, [*features])
    return str(blank(bags, **options).refit(text, bags).rule)


def is_unbeaten(rule, rivals, bags, positive, preference):
    """By the learner's own choice, to which the first of equals is the best."""
    entries = []
    for each in (rule, *rivals):
        fired = np.array([fires(each, bag) for bag in bags])
        tp, fp = (fired & positive).sum(), (fired & ~positive).sum()
        entries.append(FrontEntry(each, tp, fp, (~positive).sum() - fp, positive.sum() - tp))
    return preference.choose(entries, [(entry.fn, entry.fp) for entry in entries]) == 0


def outline(rule):
    def bare(each):
        return replace(each, threshold=0.0) if isinstance(each, Comparison) else each

    return mapped(rule.antecedent, bare), rule.quantifier.on_absence


@settings(max_examples=20)
@given(RULES.filter(lambda rule: rule.only_counts), LABELLED, PREFERENCES)
def test_any_rule_keeps_its_conditions_and_no_move_of_one_threshold_does_better(rule, data, wanted):
    bags, positive = data
    found = refitted(
        rule,
        columns_of(bags),
        positive,
        wanted,
        np.ones(len(bags)),
        ("any", "count", "share"),
        SILENT,
    )
    moved = [
        found.replacing(i, replace(each, threshold=cut))
        for i, each in enumerate(found.conditions)
        for cut in (-2, -0.5, 0.05, 1, 3)
        if isinstance(each, Comparison)
    ]
    assert outline(found) == outline(rule) and Rule.parse(str(found)) == found
    assert is_unbeaten(found, [rule, *moved], bags, positive, wanted)


@settings(max_examples=15)
@given(st.sampled_from([*ORDERS]), st.booleans(), LABELLED, PREFERENCES)
def test_in_small_bags_one_threshold_and_its_quantifier_are_the_best_of_all(
    order, on_absence, data, wanted
):
    bags, positive = data
    count, share = (AtMost, AtMostShare) if on_absence else (AtLeast, AtLeastShare)
    quantifiers = [count(n - on_absence) for n in range(1, 6)]
    quantifiers += [share(percent) for percent in (10, 30, 40, 60, 70, 90)]
    every = [
        Rule(Comparison("x", order, c), q) for c in (-2, -0.5, 0.05, 1, 3) for q in quantifiers
    ]
    found = refitted(
        every[0],
        columns_of(bags),
        positive,
        wanted,
        np.ones(len(bags)),
        ("any", "count", "share"),
        SILENT,
    )
    assert is_unbeaten(found, every, bags, positive, wanted)


@pytest.mark.parametrize(
    ("truth", "typed"),
    [
        ("f0 > 1.3 AND f1 < -0.8", "f0 > 100 AND f1 < -100"),
        (
            "(f0 > 1.5 AND f1 > 1) OR (f2 < -1.5 AND f1 < -1)",
            "(f0 > 0 AND f1 > 0) OR (f2 < 0 AND f1 < 0)",
        ),
        ("0.5 < f0 < 0.7 AND f1 > 0.5", "-3 < f0 < -2 AND f1 > 0"),
        ("AT LEAST 3 instances: f0 > 0.5 AND f1 > 0.4", "f0 > 2 AND f1 > 2"),
        (
            "AT MOST 10% of instances: f0 > 0.3 AND (f1 > 1 OR f2 > 1)",
            "NO instance: f0 > 0 AND (f1 > 0 OR f2 > 0)",
        ),
    ],
)
def test_a_planted_rule_is_found_from_thresholds_that_are_far_off(truth, typed):
    random = np.random.default_rng(0)
    bags = bags_of(
        [random.normal(size=(random.integers(15, 40), 3)) for _ in range(500)], [0, 1] * 250
    )
    bags = with_labels(bags, blank(bags).with_rule(truth)(bags))
    model = blank(bags).refit(typed, bags[:150])
    assert model.chosen.accuracy > 0.98
    assert np.mean(model(bags[150:]) == bags.Y[150:]) > 0.95


def test_a_small_count_is_found_together_with_its_threshold():
    found = tuned("x > 5", [[1] * 4, [1] * 3, [0] * 4], [1, 0, 0])
    assert found == "AT LEAST 4 instances: x > 0.5"


def test_a_share_near_the_whole_is_found_together_with_its_threshold():
    found = tuned("x > 5", [[1] * 5, [0] * 10, [0, *[1] * 9]], [1, 0, 0])
    assert found == "AT LEAST 95% of instances: x > 0.5"


def test_a_threshold_is_a_short_decimal_in_the_widest_of_the_best_gaps():
    assert tuned("x > 1.15", [1.1, 1.2, 1.31, 8.77, 9], [0, 1, 0, 1, 1]) == "ANY instance: x > 5"
    assert tuned("x <= 9", [0.0123, 0.0171], [1, 0]) == "ANY instance: x <= 0.015"


def test_a_threshold_stays_if_no_bag_speaks_against_it_or_lies_close():
    rows, both = [(9, 600), (8, 900), (1, 700), (2, 800)], ("x", "y")
    assert tuned("x > 0 AND y > 123", rows, [1, 1, 0, 0], both).endswith("x > 5 AND y > 123")
    assert tuned("x > 0 AND y > 599.9", rows, [1, 1, 0, 0], both).endswith("x > 5 AND y > 500")


@pytest.mark.parametrize("pair", [(1.0, np.nextafter(1, 2)), (-1.7e308, 1.7e308), (0, 5e-324)])
@pytest.mark.parametrize("order", ORDERS)
@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_narrowest_and_the_widest_gaps_are_cut(pair, order):
    bags = bags_of(np.reshape(pair, (2, 1, 1)), [1, 0] if "<" in order else [0, 1], ["x"])
    assert blank(bags).refit(f"x {order} 7", bags).chosen.accuracy == 1


def test_a_time_becomes_a_round_time():
    days = 1709164800 + 86400 * np.array([0.3, 1.4, 5.1, 9])
    found = tuned("seen < 5", days, [1, 1, 0, 0], [TimeVariable("seen", have_date=1)])
    assert found == "ANY instance: seen < 2024-03-03"


@pytest.mark.parametrize(
    ("typed", "allowed", "labels", "expected"),
    [
        ("ANY instance", None, [0, 0, 1, 1], "AT LEAST 30% of instances"),
        ("ANY instance", ["count"], [0, 0, 1, 1], "AT LEAST 6 instances"),
        ("ANY instance", ["any"], [0, 0, 1, 1], "ANY instance"),
        ("ANY instance", None, [0, 1, 1, 1], "ANY instance"),
        ("AT LEAST 19 instances", ["any"], [0, 0, 1, 1], "AT LEAST 6 instances"),
        ("AT LEAST 19 instances", None, [0, 0, 1, 1], "AT LEAST 6 instances"),
        ("NO instance", None, [1, 1, 0, 0], "AT MOST 30% of instances"),
        ("AT MOST 19 instances", None, [1, 1, 0, 0], "AT MOST 6 instances"),
    ],
)
def test_the_kind_of_quantifier_changes_only_if_allowed_and_better(
    typed, allowed, labels, expected
):
    rows, kind = [np.arange(20) < n for n in (0, 2, 12, 15)], DiscreteVariable("kind", ("a", "b"))
    found = tuned(f'{typed}: kind IN ("b")', rows, labels, [kind], quantifiers=allowed)
    assert found == f'{expected}: kind IN ("b")'


@pytest.mark.parametrize(
    ("options", "cut"),
    [
        ({}, 7.5),
        ({"choose": "balanced"}, 4.5),
        ({"false_negative_cost": 9}, 1.5),
        ({"min_sensitivity": 0.6}, 4.5),
        ({"false_negative_cost": 9, "min_specificity": 0.9}, 7.5),
    ],
)
def test_the_learners_preference_is_obeyed(options, cut):
    values = [1, 1, 2, *[3] * 5, 4, 4, 5, 6, 7, 8]
    assert tuned("x > 0", values, np.isin(values, [2, 5, 8]), **options).endswith(f"x > {cut}")


def test_minimums_that_cannot_be_met_and_values_named_in_vain_are_told():
    bags = bags_of([[(1, 0)], [(2, 0)]], [1, 0], ["x", DiscreteVariable("kind", ("a",))])
    model = blank(bags, min_sensitivity=1, min_specificity=1)
    with pytest.warns(MILWarning, match="minimums"):
        assert not model.refit("x > 0", bags).demand_met
    with pytest.warns(MILWarning, match='no value "b"'):
        assert model.refit('x < 0 OR kind = "b"', bags).demand_met


def test_the_result_is_a_model_of_those_bags_whose_rule_was_written_by_hand():
    everything = planted_bags()
    learned = MOG3PMILearner(preprocessors=Normalize())(everything[:20])
    before = str(learned)
    bags = with_labels(everything[20:], np.where(np.arange(40) < 30, everything.Y[20:], np.nan))
    model = pickle.loads(pickle.dumps(learned.refit(Rule.parse("f0 > -9"), bags)))
    assert model.front == model.evaluate(bags) == (FrontEntry(model.rule, 15, 0, 15, 0),)
    assert model.info.provenance.prints.known(everything).nonzero()[0].tolist() == [*range(20, 50)]
    assert not model.is_learners_choice and not model.with_rule(model.rule).is_learners_choice
    assert "written by hand" in choice_of(review_of(model, data=bags), Pick()).how_chosen
    assert str(learned) == before and learned.is_learners_choice and not learned.is_refitted


def test_one_of_many_classes_is_tuned_and_the_others_stay():
    bags = planted_bags(3)
    learned = MOG3PMILearner()(bags)
    model = learned.refit("f1 >= 99", bags[:30], target_class="maybe")
    assert model.per_class["maybe"].front == (FrontEntry(Rule.parse("f1 >= 1.5"), 10, 0, 20, 0),)
    assert model.per_class["yes"] is learned.per_class["yes"]
    with pytest.raises(MILError, match="3 classes"):
        learned.refit("f1 > 0", bags)
    with pytest.raises(MILError, match='No bag is labelled "maybe"'):
        learned.refit("f1 > 0", bags[bags.Y < 2], target_class="maybe")


def test_what_cannot_be_tuned_is_refused():
    bags = planted_bags()
    for rule, given_bags, cause in [
        ("f7 > 0", bags, "no feature f7"),
        ('f0 = "a"', bags, "numeric"),
        ("f0 > 0", bags[bags.Y == 1], "two classes"),
        ("f0 > 0", bags.X, "table of bags"),
    ]:
        with pytest.raises(MILError, match=cause):
            blank(bags).refit(rule, given_bags)


def test_progress_rises_and_an_exception_from_it_cancels():
    bags, seen = planted_bags(), []
    blank(bags).refit("f1 > 0 AND f2 > 0", bags, progress_callback=seen.append)
    assert seen == sorted(seen) and (seen[0], seen[-1]) == (0, 1) and len(set(seen)) > 10

    def cancel(done):
        if done > 0:
            raise InterruptedError(done)

    with pytest.raises(InterruptedError, match=r"^0\.0"):
        blank(bags).refit("f1 > 0 AND f2 > 0", bags, progress_callback=cancel)
