import re

import numpy as np
import pytest
import scipy.sparse as sp
from Orange.data import ContinuousVariable, Domain
from Orange.evaluation import CA, CrossValidation

from orangecontrib.mil import MILError, MILWarning, MOG3PMILearner, Rule, make_bags
from orangecontrib.mil.search.problem import KINDS, FrontEntry, Preference
from tests import planted
from tests.cases import accuracy, bags_of, rows_of
from tests.planted import easy


def test_the_published_front_on_musk1_holds_a_rule_that_is_right_nine_times_in_ten(musk):
    model = MOG3PMILearner(search="published")(musk)
    assert max(entry.accuracy for entry in model.front) >= 0.9
    assert model.chosen.accuracy == max(entry.accuracy for entry in model.front)
    assert len(model.history) == 100
    assert all(str(entry.rule).startswith("ANY instance") for entry in model.front)


@pytest.mark.parametrize("search", ["published", "refined"])
def test_the_front_is_ordered_and_no_rule_dominates_another(musk, search):
    model = MOG3PMILearner(search=search)(musk)
    size = -1 if search == "refined" else 0
    points = [(e.tp, e.tn, size * e.rule.n_conditions) for e in model.front]
    assert [p[:2] for p in points] == sorted(p[:2] for p in points)
    for point in points:
        assert sum(all(map(int.__ge__, other, point)) for other in points) == 1
    assert model.evaluate(musk) == model.front


@pytest.mark.parametrize("data", ["musk", "category"])
def test_every_condition_of_a_refined_rule_earns_its_place(musk, data):
    rng = np.random.default_rng(0)
    arrays, labels = planted.category(rng)
    noisy = bags_of(arrays, labels ^ (rng.random(200) < 0.2), planted.CATEGORY_FEATURES)
    bags = musk if data == "musk" else noisy
    model = MOG3PMILearner()(bags)
    assert len({entry.rule.n_conditions for entry in model.front}) > 3
    for entry in model.front:
        for i in range(entry.rule.n_conditions):
            rule = entry.rule.without(i)
            [shorter] = [e for e in model.with_rule(rule).evaluate(bags) if e.rule == rule]
            assert shorter.tp < entry.tp or shorter.tn < entry.tn


@pytest.mark.parametrize(
    ("concept", "features", "reads"),
    [
        (planted.box, None, r"ANY instance: \S+ <= f[01] < \S+ AND \S+ <= f[01] < \S+"),
        (planted.rare_witness, None, r"ANY instance: f2 >= 0\.99\d+"),
        (planted.count, None, r"AT LEAST 4 instances: f1 >= \S+"),
        (planted.share, None, r"AT LEAST \S+% of instances: f1 >= \S+"),
        (planted.category, planted.CATEGORY_FEATURES, r'ANY instance: .*site = "c".*'),
        (planted.depleted, None, r"AT MOST \S+% of instances: f[01] >= \S+ AND f[01] >= \S+"),
        (planted.absence, None, r"NO instance: \S+ <= f[01] < \S+ AND \S+ <= f[01] < \S+"),
        (planted.category_set, planted.SET_FEATURES, r'ANY .*kind IN \("b", "e", "f", "k"\).*'),
    ],
)
@pytest.mark.parametrize("seed", [0, 1])
def test_a_planted_concept_is_recovered(concept, features, reads, seed):
    rng = np.random.default_rng(seed)
    train, fresh = (bags_of(*concept(rng), features) for _ in range(2))
    model = MOG3PMILearner()(train)
    assert accuracy(model, fresh) >= 0.95
    assert re.fullmatch(reads, str(model.rule))


def test_on_a_large_table_the_thresholds_and_counts_are_of_all_its_bags():
    bags = bags_of(*planted.box(np.random.default_rng(0), 6000, n_features=4, size=(60, 90)))
    model = MOG3PMILearner()(bags)
    assert model.chosen.accuracy > 0.998
    assert model.evaluate(bags) == model.front


def test_with_any_alone_a_row_that_marks_negative_bags_does_not_flip_the_predictions():
    """Raff and Holt's first unit test: an absence must not count as evidence."""
    rng = np.random.default_rng(0)

    def draw(marked_class):
        labels = np.arange(200) % 2
        bags = [rng.normal(size=(rng.integers(2, 10), 16)) for _ in labels]
        for i, label in enumerate(labels):
            extra = [rng.normal(0, 3, 16) + 2] * label + [rng.normal(-10, 0.1, 16)] * int(
                label == marked_class
            )
            bags[i] = np.vstack([bags[i], *extra])
        return bags_of(bags, labels)

    assert accuracy(MOG3PMILearner(quantifiers=["any"])(draw(0)), draw(1)) >= 0.8


@pytest.mark.parametrize(
    ("quantifier", "reads"),
    [("any", "ANY"), ("share", "% of"), ("count", r"ANY|\d inst"), ("at most", "NO|AT MOST")],
)
def test_only_the_quantifiers_asked_for_are_used(musk, quantifier, reads):
    front = MOG3PMILearner(quantifiers=[quantifier])(musk).front
    assert all(re.search(reads, str(entry.rule.quantifier)) for entry in front)


@pytest.mark.parametrize("search", ["published", "refined"])
def test_a_limit_of_one_condition_is_obeyed(musk, search):
    front = MOG3PMILearner(search=search, max_conditions=1)(musk).front
    assert max(entry.rule.n_conditions for entry in front) == 1


def test_patience_stops_a_search_that_makes_no_progress():
    bags = bags_of(*easy())
    areas = [step.hypervolume for step in MOG3PMILearner(generations=500, patience=4)(bags).history]
    assert len(areas) < 20
    assert areas == sorted(areas)
    assert areas[-1] - areas[-5] <= 0.001
    assert len(MOG3PMILearner(generations=30, patience=0)(bags).history) == 30


class TestChoosing:
    front = tuple(
        FrontEntry(Rule.parse(text), tp, 20 - tn, tn, 20 - tp)
        for text, tp, tn in [("x > 1 AND y > 1", 18, 18), ("x > 2", 19, 14), ("x > 3", 20, 8)]
    )

    def choice(self, front=front, **wishes):
        return Preference(**wishes).choose(front, [(e.fn, e.fp) for e in front])

    def test_the_minimums_filter_and_the_cost_ranks(self):
        assert self.choice() == 0
        assert self.choice(min_sensitivity=0.95) == 1
        assert self.choice(false_negative_cost=10) == 2
        assert self.choice(false_negative_cost=10, min_specificity=0.7) == 1

    def test_a_tie_goes_to_the_shorter_rule(self):
        assert self.choice(false_negative_cost=4) == 1

    def test_balanced_weighs_the_classes_alike(self):
        rule = Rule.parse("x > 1")
        front = [FrontEntry(rule, 2, 0, 90, 8), FrontEntry(rule, 9, 15, 75, 1)]
        assert (self.choice(front), self.choice(front, balanced=True)) == (0, 1)

    def test_the_learner_meets_a_demand_or_says_that_it_cannot(self, musk):
        model = MOG3PMILearner(min_specificity=1)(musk)
        assert (model.demand_met, model.chosen.fp) == (True, 0)
        with pytest.warns(MILWarning, match="meets the minimums"):
            model = MOG3PMILearner(max_conditions=1, min_sensitivity=1, min_specificity=1)(musk)
        assert not model.demand_met
        assert model.chosen == min(
            model.front, key=lambda e: np.hypot(1 - e.sensitivity, 1 - e.specificity)
        )


def test_bags_of_copied_rows_with_random_labels_are_predicted_near_chance():
    rng = np.random.default_rng(0)
    bags = bags_of([np.tile(rng.random(5), (10, 1)) for _ in range(60)], rng.permutation(60) % 2)
    results = CrossValidation(k=5)(bags, [MOG3PMILearner()])
    assert results.predicted.shape == (1, 60)
    assert 0.3 <= CA(results)[0] <= 0.7


def test_the_learners_target_class_overrides_the_mark(musk):
    assert MOG3PMILearner()(musk).target_class == "musk"
    model = MOG3PMILearner(target_class="non-musk")(musk)
    assert (model.target_class, model.chosen.tp + model.chosen.fn) == ("non-musk", 45)
    with pytest.raises(MILError, match='"Musk!" is not a value'):
        MOG3PMILearner(target_class="Musk!")(musk)


def test_rules_use_only_features_that_still_have_a_summary_and_other_columns_are_named():
    bags = bags_of(*easy())
    kept = [var for var in bags.domain.attributes if "f0" not in var.name]
    bags = bags.transform(Domain(kept, bags.domain.class_var, bags.domain.metas))
    with pytest.warns(MILWarning, match='"age"'):
        model = MOG3PMILearner()(bags.add_column(ContinuousVariable("age"), bags.Y))
    assert {name for entry in model.front for name in entry.rule.features} <= {"f1", "f2"}


@pytest.mark.parametrize(("n_words", "marked"), [(40, True), (40, False), (3000, True)])
def test_words_that_tell_only_together_are_found_in_sparse_text(n_words, marked):
    rng, labels = np.random.default_rng(0), np.arange(100) % 2
    counts = rng.poisson(4 / n_words, (100, 4, n_words))
    counts[:, :, :2] = 0
    counts[:, 0, 0] = 1
    counts[np.arange(100), 1 - labels, 1] = 2
    words = [
        ContinuousVariable(name) for name in ["puck", "goal", *map("w{}".format, range(2, n_words))]
    ]
    for word in words:
        word.attributes.update({"bow-feature": True} if marked else {})
    rows = rows_of(list(counts), labels, words).to_sparse()
    bags = make_bags(rows, by="bag")
    model = MOG3PMILearner(quantifiers=KINDS)(bags)  # NO "puck" without "goal" is as right
    assert sp.issparse(bags.X)
    assert sorted(map(str, model.rule.conditions)) == ['CONTAINS "goal"', 'CONTAINS "puck"']
    lacking = make_bags(
        rows.transform(Domain(words[1:], rows.domain.class_var, rows.domain.metas)), by="bag"
    )
    assert not model(lacking).any()


def test_the_rare_columns_of_a_wide_sparse_table_are_words():
    rng, labels = np.random.default_rng(0), np.arange(40) % 2
    counts = rng.poisson(0.002, (40, 60, 1200))
    counts[:, :, 7] = 0
    counts[:, 0, 7] = labels
    bags = make_bags(rows_of(list(counts), labels).to_sparse(), by="bag")
    assert str(MOG3PMILearner()(bags).rule) == 'ANY instance: CONTAINS "f7"'


def test_a_job_that_cannot_fit_in_memory_is_refused_with_its_size(musk, monkeypatch):
    monkeypatch.setenv("ORANGE_MIL_MEMORY_GB", "0.00005")
    with pytest.raises(
        MILError, match=r"476 instances with 166 features needs about 0\.1\d* MB.*fewer"
    ):
        MOG3PMILearner()(musk)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"search": "fast"}, "'published' or 'refined'"),
        ({"population_size": 10**9}, "from 2 to 20,000"),
        ({"max_conditions": 2.5}, "whole number"),
        ({"mutation_rate": float("nan")}, "from 0.0 to 1.0"),
        ({"min_sensitivity": 95}, "from 0.0 to 1.0"),
        ({"quantifiers": []}, "'any' or 'count' or 'share'"),
        ({"search": "published", "patience": 5}, "Leave out patience"),
        ({"search": "published", "quantifiers": ["count"]}, "Leave out quantifiers"),
        ({"choose": "balanced", "false_negative_cost": 2}, "not both"),
        ({"random_state": -1}, "random_state"),
        ({"n_jobs": 0}, "n_jobs"),
    ],
)
def test_a_bad_option_is_refused_with_what_is_allowed(options, cause):
    with pytest.raises(MILError, match=cause):
        MOG3PMILearner(**options)


def test_a_few_bags_get_a_shorter_rule_than_their_errors_alone_would_choose(musk, monkeypatch):
    def lengths():
        draws = (np.random.default_rng(seed).permutation(len(musk))[:20] for seed in range(4))
        return sum(MOG3PMILearner(generations=10)(musk[rows]).n_conditions for rows in draws)

    allowing = lengths()
    monkeypatch.setattr("orangecontrib.mil.search.finishing.front.EXCESS_OPTIMISM", 0)
    assert allowing < lengths()
