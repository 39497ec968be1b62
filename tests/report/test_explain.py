import json
import sqlite3

import numpy as np
import pandas as pd
import pytest
from Orange.data import DiscreteVariable, Domain
from Orange.preprocess import Normalize
from scipy.stats import binomtest

from orangecontrib.mil import MILError, MOG3PMILearner, Rule, make_bags
from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.report.bag_sets import BagSet, Outcome, Source
from orangecontrib.mil.report.conditions import effects_of, lines_of
from orangecontrib.mil.report.exports import export
from orangecontrib.mil.report.instances import explain_bag
from orangecontrib.mil.report.picks import Pick, choice_of
from orangecontrib.mil.report.rates import Rate
from orangecontrib.mil.report.review import review_of
from orangecontrib.mil.report.wording import feature_notes
from orangecontrib.mil.wording import percent
from tests.cases import bags_of, rows_of
from tests.report.cases import LOOSE, R, bags_b, model_b, model_of, other_bags, planted_bags


def bag_set(bags):
    return BagSet(model_of(bags, "TRUE"), bags, [])


def test_a_rate_reads_as_counts_and_an_interval():
    assert str(Rate(19, 20)) == "19 of 20, 76–99%"
    assert str(Rate(0, 0)) == "no such bags"


@pytest.mark.parametrize(("count", "total"), [(0, 1), (3, 7), (20, 20), (1, 5000)])
def test_the_interval_is_wilsons(count, total):
    expected = binomtest(count, total).proportion_ci(method="wilson")
    assert Rate(count, total).interval == pytest.approx(tuple(expected))


def test_a_percentage_never_rounds_to_all_or_none():
    shares = [0, 0.001, 0.5, 0.999, 1, np.nan]
    assert list(map(percent, shares)) == ["0%", "<1%", "50%", ">99%", "100%", "–"]


def test_a_new_bag_that_lacks_the_rules_feature_is_not_shown_as_passed():
    bags = bags_of([[(9,)], [(1,)], [(9,)], [(1,)], [(np.nan,)]], [1, 0, *[np.nan] * 3])
    outcomes = bag_set(bags).verdicts(Rule.parse("f0 > 5")).outcomes
    assert [Outcome(each).word for each in outcomes[2:]] == ["flagged", "passed", "no answer"]


def test_bags_fall_into_the_cells_of_the_matrix():
    bags = bags_of([[(9,)], [(1,)], [(9,)], [(1,)], [(9,)], [(1,)]], [1, 1, 0, 0, np.nan, np.nan])
    verdicts = bag_set(bags).verdicts(Rule.parse("f0 > 5"))
    assert list(verdicts.outcomes) == list(Outcome)[:-1]
    assert verdicts.counts == Counts(1, 1, 1, 1)


def test_data_is_training_data_only_if_it_gives_the_models_counts():
    assert review_of(model_b(), data=bags_b()).sources == [Source.TRAINING]
    review = review_of(model_b(), data=other_bags())
    assert review.default_rule.counts == {
        Source.TRAINING: Counts(tp=2, fp=0, tn=2, fn=0),
        Source.DATA: Counts(tp=1, fp=0, tn=1, fn=1),
    }


def test_a_typed_rule_has_training_counts_only_on_the_training_bags():
    assert list(review_of(model_b(), data=bags_b()).score_text("y > 5").counts) == [Source.TRAINING]
    assert list(review_of(model_b(), data=other_bags()).score_text("y > 5").counts) == [Source.DATA]
    typed_upstream = model_b().with_rule("y > 5")
    assert review_of(typed_upstream, data=bags_b()).sources == [Source.DATA]


def test_bags_without_a_class_are_shown_but_not_scored():
    bags = bags_b()
    review = review_of(model_b(), data=bags.transform(Domain([], metas=bags.domain.metas)))
    assert review.sources == [Source.TRAINING]
    assert review.bag_sets[Source.DATA].verdicts(Rule.parse(R)).tally == [0, 0, 0, 0, 2, 2, 0]


def test_shared_bags_go_by_id_and_by_content():
    rows = rows_of([[(1, 1), (9, 9)], [(3, 3), (2, 1)]], [1, 0], ["x", "y"], ids=["P1", "P2"])
    review = review_of(model_b(), data=bags_b(), test=make_bags(rows, by="bag"))
    assert review.overlap.bags == ("P1",)


def test_the_training_bags_are_recognised_as_test_data_without_data():
    assert review_of(model_b(), test=bags_b()).overlap
    assert not review_of(model_b(), test=other_bags()).overlap


def test_lines_keep_the_brackets_of_the_rule():
    lines = lines_of(Rule.parse("a > 1 AND ((b > 2 AND c > 3) OR d > 4)"))
    expected = [("", "a > 1"), ("AND", "((b > 2"), ("AND", "c > 3)"), ("OR", "d > 4)")]
    assert [(line.joint, line.text) for line in lines] == expected


def test_each_condition_is_counted_by_leaving_it_out():
    effects = effects_of(Rule.parse("x > 5 AND y > 0"), bag_set(bags_b()))
    assert [(effect.without.tp, effect.without.fp) for effect in effects] == [(2, 2), (2, 1)]


def test_a_distribution_splits_instances_by_class_and_by_the_condition():
    bags = bags_of([[(0,), (10,), (np.nan,)], [(0,), (1,), (2,)], [(9,)]], [1, 0, np.nan])
    distribution = effects_of(Rule.parse("f0 > 2.5"), bag_set(bags))[0].distribution
    assert distribution.counts.sum(axis=2).tolist() == [[3, 0], [1, 1]]
    assert (distribution.labels, distribution.threshold) == (("0", "10"), 0.25)


@pytest.mark.parametrize("text", ["f0 > 3", "f0 > 1e308", "f0 < -1e308", "f0 = 3", "f1 > 0"])
def test_a_constant_or_empty_feature_or_a_far_cut_still_has_a_picture(text):
    bags = bag_set(bags_of([[(3, 1)], [(3, np.nan)]], [1, 0]))
    assert 0 < effects_of(Rule.parse(text), bags)[0].distribution.threshold < 1


def test_the_named_category_keeps_its_bar_among_many():
    site = DiscreteVariable("site", tuple("abcdefghijkl"))
    bags = bags_of([[(11,)], [(code,) for code in [*range(11), *range(11)]]], [1, 0], [site])
    distribution = effects_of(Rule.parse('site = "l"'), bag_set(bags))[0].distribution
    assert distribution.labels == (*"abcdefl", "others")
    assert distribution.counts[1, 1, 6] == 1
    assert distribution.counts[0, 0, -1] == 10


def test_a_miss_names_its_nearest_instance_and_the_failed_condition():
    found = explain_bag(bag_set(other_bags()), 1, Rule.parse(R))
    assert (found.fires, found.nearest, list(map(str, found.failed))) == (False, 1, ["y > 5"])
    assert found.value(found.failed[0], found.nearest) == "4.5"


def test_of_an_or_only_the_nearest_branch_is_blamed():
    found = explain_bag(bag_set(other_bags()), 1, Rule.parse("x > 0 AND (y > 40 OR x > 6.5)"))
    assert list(map(str, found.failed)) == ["x > 6.5"]


def test_under_a_count_the_nearest_is_the_best_instance_that_does_not_match():
    bags = bag_set(other_bags())
    found = explain_bag(bags, 1, Rule.parse("AT LEAST 2 instances: x > 5"))
    assert (found.fires, found.nearest, found.order) == (False, 2, [2, 1, 0])
    too_small = explain_bag(bags, 2, Rule.parse("AT LEAST 2 instances: y > 5"))
    assert (too_small.fires, too_small.nearest) == (False, None)


def test_a_value_is_not_rounded_onto_the_threshold_that_it_fails():
    rule = Rule.parse("f0 >= 5")
    found = explain_bag(bag_set(bags_of([[(4.99999999,)], [(np.nan,)]], [1, 0])), 0, rule)
    assert found.value(rule.conditions[0], 0) == "4.99999999"


def test_an_unknown_word_is_not_contained():
    bags, rule = bag_set(bags_b()), Rule.parse('NOT CONTAINS "puck" AND CONTAINS "x"')
    found = explain_bag(bags, 0, rule)
    assert [found.value(condition, 0) for condition in rule.conditions] == ["absent", "present"]


def test_a_typed_rule_of_the_wrong_kind_is_refused_and_an_unknown_value_doubted():
    bags = bags_of([[(0,)], [(1,)]], [1, 0], [DiscreteVariable("site", ("a", "b"))])
    review = review_of(model_of(bags, "TRUE"))
    with pytest.raises(MILError, match="categorical"):
        review.score_text("site > 1")
    assert 'no value "A"' in review.score_text('site = "A"').doubt


def apply_picks(model, picks):
    return choice_of(review_of(model), Pick()).model_with(picks)


def test_a_pick_holds_only_where_it_fits():
    other = model_of(bags_b(), R)
    assert str(apply_picks(model_b(), {"yes": Pick(LOOSE)}).rule) == LOOSE
    assert str(apply_picks(other, {"yes": Pick(LOOSE)}).rule) == R
    assert str(apply_picks(other, {"yes": Pick(LOOSE, typed=LOOSE)}).rule) == LOOSE
    assert choice_of(review_of(other), Pick(LOOSE)).is_lost


def test_each_class_has_a_pick_of_its_own():
    model, text = MOG3PMILearner()(planted_bags(3)), "ANY instance: f2 > 0.5"
    picked = apply_picks(model, {"maybe": Pick(text, typed=text)})
    assert str(picked.per_class["maybe"].rule) == text
    assert picked.per_class["yes"].rule == model.per_class["yes"].rule


def test_exports_of_derived_features_say_so_and_still_run():
    name = "x\n; DROP TABLE instances"
    rows = Normalize()(rows_of([[(9,)], [(1,)]], [1, 0], [name], ids=["P", "N"]))
    bags = make_bags(rows, by="bag")
    rule = Rule.parse(f'"{name}" > 0')
    review = review_of(model_of(bags, str(rule)), data=bags)
    exported = {
        form: export(review, review.default_rule, form)
        for form in ("text", "JSON", "SQL", "pandas")
    }
    assert all("Derived features" in text for text in exported.values())
    assert Rule.from_json(exported["JSON"]) == rule
    assert "note" in json.loads(exported["JSON"])
    df, database = (
        pd.DataFrame({"bag": ["P", "N"], name: rows.X[:, 0]}),
        sqlite3.connect(":memory:"),
    )
    df.to_sql("instances", database)
    assert database.execute(exported["SQL"]).fetchall() == [("P",)]
    assert eval(exported["pandas"], {"df": df}) == ["P"]


def test_raw_features_need_no_note():
    review = review_of(model_b())
    assert feature_notes(review, review.default_rule) == []
    assert export(review, review.default_rule, "text") == R
