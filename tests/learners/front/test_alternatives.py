"""Rules on other features that do as well as the chosen one."""

import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Table

from orangecontrib.mil import MOG3PMILearner, make_bags
from orangecontrib.mil.search.finishing import alternatives
from tests import planted
from tests.cases import accuracy, bags_of, rows_of


def with_twins(arrays, rng, noise=0.002):
    """The last two features follow f0 and, in another unit and the other way round, f1."""
    twins = [
        x[:, :2] * (1, -50) + rng.normal(size=(len(x), 2)) * (noise, 50 * noise) for x in arrays
    ]
    return [np.hstack(pair) for pair in zip(arrays, twins, strict=True)]


def twin_boxes(seed):
    rng = np.random.default_rng(seed)
    arrays, labels = planted.box(rng, n_features=4)
    return bags_of(with_twins(arrays, rng), labels)


def twin_thresholds():
    arrays, labels = planted.easy()
    return bags_of(with_twins(arrays, np.random.default_rng(0)), labels)


def features_of(model):
    return {frozenset(entry.rule.features) for entry in (model.chosen, *model.alternatives)}


def test_each_side_of_a_box_has_its_twin_and_the_rules_hold_on_new_bags():
    bags = twin_boxes(0)
    model = MOG3PMILearner(max_conditions=4)(bags)
    assert len(model.alternatives) == 2
    assert set().union(*features_of(model)) == {"f0", "f1", "f4", "f5"}
    for entry in model.alternatives:
        other = model.with_rule(entry.rule)
        assert other.evaluate(bags) == (entry,) == other.front
        assert entry.accuracy >= model.chosen.accuracy - 0.025
        assert accuracy(other, twin_boxes(1)) > 0.9
        assert not other.alternatives and not other.is_learners_choice
    assert pickle.loads(pickle.dumps(model)).alternatives == model.alternatives


@pytest.mark.parametrize("concept", [planted.box, planted.count, planted.share])
def test_a_concept_that_only_its_own_features_tell_has_none(concept):
    assert not MOG3PMILearner()(bags_of(*concept(np.random.default_rng(0)))).alternatives


def test_a_marker_of_other_instances_is_found_too():
    arrays, labels = planted.easy()
    for bag, label in zip(arrays, labels, strict=True):
        bag[1, 2] -= 3 * label
    assert features_of(MOG3PMILearner()(bags_of(arrays, labels))) == {
        frozenset(["f0"]),
        frozenset(["f2"]),
    }


def test_a_category_stands_in_for_a_number_or_the_reverse():
    arrays, labels = planted.easy()
    arrays = [np.column_stack([x, np.where(x[:, 0] > 5, 3, np.arange(4) % 3)]) for x in arrays]
    features = ["x", "y", "z", DiscreteVariable("kind", tuple("abcd"))]
    model = MOG3PMILearner()(bags_of(arrays, labels, features))
    assert features_of(model) == {frozenset(["x"]), frozenset(["kind"])}
    assert 'ANY instance: kind = "d"' in [str(e.rule) for e in (model.chosen, *model.alternatives)]


def test_sparse_columns_have_alternatives():
    arrays, labels = planted.easy()
    rows = rows_of([np.hstack([x * (x > 0.8), x[:, :1] > 5]) for x in arrays], labels)
    sparse = Table.from_numpy(rows.domain, sp.csr_matrix(rows.X), rows.Y, rows.metas)
    model = MOG3PMILearner()(make_bags(sparse, by="bag"))
    assert features_of(model) == {frozenset(["f0"]), frozenset(["f3"])}


@pytest.mark.parametrize(
    "steering", [{"features": ["f0", "f1"]}, {"directions": {"f3": "low", "f0": "high"}}]
)
def test_steering_holds_for_them(steering):
    bags = twin_thresholds()
    assert frozenset(["f3"]) in features_of(MOG3PMILearner()(bags))
    assert features_of(MOG3PMILearner(**steering)(bags)) == {frozenset(["f0"])}


def test_the_parent_population_is_never_swapped():
    model = MOG3PMILearner(within="f1 >= 0.01")(twin_thresholds())
    assert model.alternatives
    assert all("f1 >= 0.01 AND" in str(entry.rule) for entry in model.alternatives)


def test_rules_that_are_tried_on_a_sample_are_counted_on_all_bags(monkeypatch):
    monkeypatch.setattr(alternatives, "SAMPLE", 500)
    bags = twin_boxes(0)
    model = MOG3PMILearner(max_conditions=4)(bags)
    assert model.alternatives
    for entry in model.alternatives:
        assert model.with_rule(entry.rule).evaluate(bags) == (entry,)
