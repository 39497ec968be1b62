import pickle

import numpy as np
import pytest
from Orange.classification import TreeLearner
from Orange.data import StringVariable
from sklearn.metrics import roc_auc_score

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    RuleEnsembleLearner,
    cross_validate_front,
    make_bags,
)
from tests import planted
from tests.cases import bags_of, rows_of


def test_noise_fits_well_in_training_and_is_near_chance_held_out():
    rng = np.random.default_rng(0)
    bags = bags_of(list(rng.random((40, 5, 166))), np.arange(40) % 2)
    assert MOG3PMILearner()(bags).chosen.accuracy > 0.85
    assert 0.25 <= cross_validate_front(MOG3PMILearner(), bags).chosen.accuracy <= 0.7


@pytest.mark.parametrize("learner", [MOG3PMILearner(), RuleEnsembleLearner(max_rules=2)])
def test_every_bag_is_counted_once_and_the_true_feature_recurs(learner):
    result = cross_validate_front(learner, bags_of(*planted.easy()), folds=4)
    assert result.chosen.accuracy == 1
    assert {(c.tp + c.fn, c.tn + c.fp) for c in (result.chosen, *result.curve)} == {(20, 20)}
    assert result.feature_frequency["f0"] == 1


def test_the_curve_runs_from_specific_to_sensitive(musk):
    curve = cross_validate_front(MOG3PMILearner(), musk, folds=5).curve
    assert curve[0].sensitivity < curve[-1].sensitivity
    assert curve[0].specificity > curve[-1].specificity


def test_a_group_is_never_on_both_sides():
    rows = rows_of(*planted.easy())
    patients = np.array([f"p{i // 16}" for i in range(len(rows))], object)
    bags = make_bags(
        rows.add_column(StringVariable("patient"), patients), by="bag", group="patient"
    )
    sizes = []

    def spy(instances):
        sizes.extend(np.unique(instances.get_column("patient"), return_counts=True)[1])
        return instances

    cross_validate_front(MOG3PMILearner(preprocessors=[spy]), bags, folds=3)
    assert sizes == [16] * 20


def test_many_classes_are_counted_apart():
    arrays, labels = planted.easy(60)
    bags = bags_of(arrays, np.where(np.arange(60) % 4 == 0, 2, labels), classes=("a", "b", "c"))
    result = cross_validate_front(MOG3PMILearner(), bags, folds=3)
    assert [r.chosen.tp + r.chosen.fn for r in result.per_class.values()] == [15, 30, 15]
    assert result.per_class["b"].chosen.accuracy == result.per_class["b"].auc == 1
    assert result.accuracies == (np.mean(result.predictions.get_column("Prediction") == bags.Y),)
    assert [rules["b"] for rules in result.rules] == list(result.per_class["b"].rules)


def test_other_learners_and_too_many_folds_are_refused(musk):
    with pytest.raises(MILError, match="Test and Score"):
        cross_validate_front(TreeLearner(), musk)
    with pytest.raises(MILError, match="fewer folds"):
        cross_validate_front(MOG3PMILearner(), musk, folds=93)


def test_repeats_deal_new_folds_and_give_each_bags_prediction_and_each_folds_rule(musk):
    learner = MOG3PMILearner(generations=2)
    result = pickle.loads(pickle.dumps(cross_validate_front(learner, musk, folds=3, repeats=2)))
    assert (len(result.rules), len(result.predictions)) == (6, 2 * len(musk))
    assert result.accuracies[:1] == cross_validate_front(learner, musk, folds=3).accuracies
    assert result.chosen.accuracy == pytest.approx(np.mean(result.accuracies))
    repeats = [result.predictions[result.predictions.get_column("Repeat") == n] for n in (1, 2)]
    assert list(repeats[0].get_column("Fold")) != list(repeats[1].get_column("Fold"))
    positive = musk.domain.class_var.values.index("musk") == musk.Y
    areas = [roc_auc_score(positive, table.get_column("Score")) for table in repeats]
    assert result.auc == pytest.approx(np.mean(areas))
    assert result.accuracies == tuple(np.mean(t.get_column("Prediction") == t.Y) for t in repeats)
    hidden = repeats[1].get_column("Fold") == 3
    model = learner(musk[~hidden])
    assert model.rule == result.rules[5]
    assert list(model(musk[hidden])) == list(repeats[1].get_column("Prediction")[hidden])


@pytest.mark.parametrize("repeats", [0, 1.5, 101])
def test_a_bad_number_of_repeats_is_refused(musk, repeats):
    with pytest.raises(MILError, match="repeats must be a whole number from 1 to 100"):
        cross_validate_front(MOG3PMILearner(), musk, repeats=repeats)
