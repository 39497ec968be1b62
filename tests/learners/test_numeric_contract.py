"""What holds for every learner that takes a numeric label."""

import pickle
from functools import cache

import numpy as np
import pytest
from Orange.data import Domain
from Orange.evaluation import R2, CrossValidation

from orangecontrib.mil import MILError, RuleRegressionLearner, cross_validate_front, methods
from tests.cases import numeric_bags, r2

LEARNERS = {
    "scorecard": RuleRegressionLearner(max_rules=4),
    "ensemble": RuleRegressionLearner(),
    "citation": methods.CitationKNNLearner(),
    "kernel": methods.BagKernelLearner(),
    "regions": methods.BagKernelLearner(kernel="regions"),
    "dissimilarity": methods.DissimilarityLearner(),
    "attention": methods.AttentionLearner(steps=40),
    "primary": methods.AttentionLearner(pooling="primary"),
    "forest": methods.InstanceForestLearner(trees=10),
    "blend": methods.BlendLearner(),
}
pytestmark = [
    pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS),
    pytest.mark.usefixtures("brief_ensembles", "brief_methods"),
]


def shifted(seed):
    """All instances of a bag lie about a point that its label gives."""
    rng = np.random.default_rng(seed)
    level = rng.random(50)
    return rng.normal(level[:, None, None], 0.1, (50, 4, 2)), 500 + 100 * level


TRAIN, FRESH = numeric_bags(*shifted(0)), numeric_bags(*shifted(1))


@cache
def model_of(learner):
    return learner(TRAIN)


def test_it_predicts_new_bags_in_the_labels_unit_also_after_pickling(learner):
    model = model_of(learner)
    assert r2(model, FRESH) > 0.8 and model.domain.class_var == TRAIN.domain.class_var
    unlabelled = FRESH.transform(Domain(FRESH.domain.attributes, metas=FRESH.domain.metas))
    assert pickle.loads(pickle.dumps(model))(unlabelled).tolist() == model(FRESH).tolist()
    assert model(FRESH[3]) == pytest.approx(model(FRESH)[3], abs=0.01)
    assert model(FRESH[:0]).shape == (0,)
    with pytest.raises(MILError, match="no probabilities"):
        model(FRESH, model.Probs)


def test_its_tables_agree_with_its_answers(learner):
    model = model_of(learner)
    described = model.describe_bags(FRESH)
    np.testing.assert_allclose(described.get_column("Prediction"), model(FRESH))
    np.testing.assert_allclose(described.get_column("Error"), model(FRESH) - FRESH.Y)
    if (scores := model.instance_scores(FRESH)) is not None:
        assert np.corrcoef(scores.reshape(50, 4).sum(axis=1), FRESH.Y)[0, 1] > 0.85
        np.testing.assert_allclose(model.describe_instances(FRESH).get_column("Score"), scores)


def test_it_is_cross_validated_by_orange_and_by_us(learner):
    results = CrossValidation(k=2)(TRAIN, [learner])
    assert results.failed == [False]
    assert min(R2(results)[0], cross_validate_front(learner, TRAIN, folds=2).r2) > 0.65


@pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")
def test_wild_and_missing_labels_are_left_out(learner):
    arrays, y = shifted(0)
    y[-2:] = np.nan, 1000 * y[-1]
    dirty = learner(numeric_bags(arrays, y))
    np.testing.assert_allclose(dirty(FRESH), learner(TRAIN[:-2])(FRESH))


@pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")
def test_two_bags_are_enough_and_a_constant_label_is_an_error(learner):
    assert np.isfinite(learner(TRAIN[:2])(FRESH)).all()
    with pytest.raises(MILError, match=r'All labelled bags are "7.5".*not constant'):
        learner(numeric_bags(shifted(0)[0], np.full(50, 7.5)))


def test_it_can_be_cancelled(learner):
    def callback(done, status=""):
        if 0.3 < done < 1:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learner(TRAIN, callback)
