import pickle

import numpy as np
import pandas as pd
import pytest
from Orange.data import ContinuousVariable, StringVariable
from sklearn.base import clone, is_regressor
from sklearn.metrics import mean_absolute_error, mean_squared_error, r2_score
from sklearn.model_selection import cross_val_score

from orangecontrib.mil import (
    MILError,
    MILWarning,
    MOG3PMILearner,
    MOG3PMIRegressor,
    RuleRegressionLearner,
    cross_validate_front,
    make_bags,
    methods,
    permutation_test,
)
from orangecontrib.mil.bags.labels.numbers import Numbers
from tests.cases import numeric_bags, numeric_rows, r2
from tests.planted import amount

pytestmark = pytest.mark.usefixtures("brief_ensembles", "brief_methods")
CARD = RuleRegressionLearner(max_rules=1)


def test_the_figures_are_those_of_the_held_out_predictions_in_each_repeat():
    bags = numeric_bags(*amount("share", 40, noise=3))
    result = pickle.loads(pickle.dumps(cross_validate_front(CARD, bags, folds=4, repeats=2)))
    repeats = result.predictions.get_column("Prediction").astype(float).reshape(2, 40)
    expected = [
        (r2_score(bags.Y, p), mean_squared_error(bags.Y, p) ** 0.5, mean_absolute_error(bags.Y, p))
        for p in repeats
    ]
    assert (result.r2, result.rmse, result.mae) == pytest.approx(np.mean(expected, axis=0))
    assert len({*result.by_repeat["r2"]}) == 2 and result.feature_frequency["f3"] == 1
    unseen = result.predictions.get_column("Fold")[:40] == 1
    np.testing.assert_allclose(repeats[0, unseen], CARD(bags[~unseen])(bags[unseen]))


def test_bags_of_one_group_are_held_out_together():
    """A patient's bags are alike and share a label, which says nothing about other patients."""
    rng, patient = np.random.default_rng(0), np.arange(60) // 3
    arrays = rng.normal(rng.random((20, 1, 8))[patient], 0.01, (60, 3, 8))
    rows = numeric_rows(arrays, rng.random(20)[patient])
    rows = rows.add_column(StringVariable("patient"), patient.repeat(3).astype(str).astype(object))
    parted, whole = (make_bags(rows, by="bag", numeric=True, group=g) for g in (False, None))
    learner = methods.DissimilarityLearner()
    assert (
        cross_validate_front(learner, parted).r2
        > 0.8
        > 0.3
        > cross_validate_front(learner, whole).r2
    )


def test_a_wild_label_stays_in_the_held_out_figures_with_a_warning():
    arrays, y = amount("share", 40)
    y[np.argmax(y)] *= 1000
    with pytest.warns(MILWarning, match="wild.*held-out figures count it"):
        assert cross_validate_front(CARD, numeric_bags(arrays, y), folds=2).r2 < 0.1
    with pytest.warns(MILWarning, match="wild"):
        permutation_test(CARD, numeric_bags(arrays, y), permutations=4, folds=2)


@pytest.mark.parametrize("is_real", [True, False])
def test_the_permutation_test_tells_a_real_number_from_noise(is_real):
    arrays, y = amount("share", 40)
    bags = numeric_bags(arrays, y if is_real else np.roll(y, 2))
    result = permutation_test(CARD, bags, permutations=19, folds=2)
    assert (result.p_value <= 0.05) == is_real == (result.score > 0.8)
    assert result.measure == "R²" and result.null.max() < 0.4


def test_groups_of_one_size_swap_their_numbers_whole():
    groups, y = np.array([0, 1, 0, 1, 2, 3]), np.array([1.0, 3, 2, 4, 5, 6])
    label, random = Numbers(ContinuousVariable("y"), y), np.random.default_rng(0)
    seen = {tuple(label.shuffled(groups, random).y) for _ in range(200)}
    assert len(seen) == label.n_shuffles(groups) == 16
    assert {frozenset(each[0:3:2]) for each in seen} == {frozenset({1, 2}), frozenset({3, 4})}


@pytest.mark.parametrize("check", [cross_validate_front, permutation_test])
def test_a_learner_of_classes_is_refused_at_once(check):
    with pytest.raises(MILError, match="is numeric"):
        check(MOG3PMILearner(), numeric_bags(*amount("share", 20)))


def test_the_blends_leaderboard_goes_by_r2_and_favours_the_best():
    model = methods.BlendLearner()(numeric_bags(*amount("share", 60)))
    best, *rest = model.leaderboard
    assert best.name == "Rule Ensemble" and best.r2 > 0.9 and best.weight > 0.7
    assert [each.r2 for each in rest] == sorted((each.r2 for each in rest), reverse=True)
    assert f"R² {best.r2:.3f}" in str(model)


def test_primary_instance_regression_finds_the_plane_of_the_one_instance_that_counts():
    def drawn(seed):
        x = np.random.default_rng(seed).normal(size=(80, 4, 3))
        return numeric_bags(x, (x @ [2, -1, 0]).max(axis=1))

    assert r2(methods.AttentionLearner(pooling="primary")(drawn(0)), drawn(1)) > 0.99


def test_the_estimator_works_in_scikit_learn():
    arrays, y = amount("share", 45)
    frames = [pd.DataFrame(each, columns=list("abcde")) for each in arrays]
    estimator = clone(MOG3PMIRegressor(max_rules=1))
    assert is_regressor(estimator) and cross_val_score(estimator, frames, y, cv=3).min() > 0.9
    fitted = pickle.loads(pickle.dumps(estimator.fit(frames, y)))
    assert fitted.model_.used_features == ("d",) and list(fitted.feature_names_in_) == list("abcde")
    assert (
        fitted.predict([f[list("edcba")] for f in frames]).tolist()
        == fitted.predict(frames).tolist()
    )
    with pytest.raises(MILError, match="MOG3PMIClassifier"):
        estimator.fit(frames, ["high"] * 45)
