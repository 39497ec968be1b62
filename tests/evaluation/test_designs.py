"""Batches and pairs in learning and scoring, and a cohort from another instrument."""

import pickle

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    RuleEnsembleLearner,
    RuleRegressionLearner,
    cross_validate_front,
    make_bags,
    methods,
    permutation_test,
    unpack_bags,
)
from tests.helpers import findings
from tests.studies import bags_of, changing, is_ill, noise, number, table_of


def unbalanced(effect=0.0, n=80):
    """Most of the ill are from one centre, whose `a` is higher. The effect is on `b`."""
    frame = noise(n, 6)
    is_far = is_ill(frame) ^ (number(frame) % 5 == 0)
    return frame.assign(
        centre=np.where(is_far, "far", "near"),
        a=frame["a"] + 9 * is_far,
        b=frame["b"] + effect * is_ill(frame),
    )


def test_a_batch_that_is_the_label_stops_unless_it_is_waived():
    frame = noise().assign(plate=lambda f: np.where(is_ill(f), "P1", "P2"))
    with pytest.raises(MILError, match=r'Each "plate" has only one "ill".*batch=False'):
        make_bags(table_of(frame), by="bag", label="ill")
    assert len(bags_of(frame, batch=False)) == 24


def test_a_batch_is_guessed_and_told_and_is_no_feature():
    bags = bags_of(unbalanced())
    assert '"centre" is taken as the batch' in findings(bags)["guessed-batch"].message
    assert [var.name for var in unpack_bags(bags).domain.attributes] == ["a", "b"]


@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize("learner", [MOG3PMILearner(), RuleEnsembleLearner(max_rules=1)])
def test_a_rule_passes_over_what_only_tells_the_centres_apart(learner):
    frame = unbalanced(effect=0.5)
    means = frame.groupby("bag").agg({"centre": "first", "ill": "first"})
    for rows, told in (
        (frame, means["ill"] == "yes"),
        (frame.drop(columns="centre"), means["centre"] == "far"),
    ):
        is_odd = (means["ill"] == "yes") != (means["centre"] == "far")
        bags = bags_of(rows)
        assert np.mean((learner(bags)(bags) == told)[is_odd]) > 0.5


def test_a_sum_passes_over_it_too():
    frame = unbalanced().assign(
        y=lambda f: 5 * (f["centre"] == "far") + f.groupby("bag")["b"].transform("max")
    )
    bags = bags_of(frame.drop(columns="ill"), label="y", numeric=True)
    assert RuleRegressionLearner(max_rules=1)(bags).rules[0].features[0] == "b"


def test_no_method_gets_credit_for_telling_the_centres_apart():
    learner, bags = methods.CitationKNNLearner(), bags_of(unbalanced())
    result = cross_validate_front(learner, bags, folds=4)
    table = result.predictions.to_pandas_dfs()
    scores, centre = table[0]["Score"].to_numpy(), table[2]["centre"].to_numpy()
    within = [roc_auc_score(bags.Y[centre == c], scores[centre == c]) for c in set(centre)]
    assert result.auc == pytest.approx(np.mean(within)) and result.auc < 0.6
    assert roc_auc_score(bags.Y, scores) > 0.65
    assert permutation_test(learner, bags, permutations=19).p_value > 0.05


def test_each_batch_is_held_out_in_turn():
    bags = bags_of(unbalanced(effect=4))
    result = cross_validate_front(MOG3PMILearner(), bags, folds="batch")
    assert (
        result.predictions.get_column("Fold").tolist() == (bags.get_column("centre") + 1).tolist()
    )
    assert result.auc > 0.9
    with pytest.raises(MILError, match="no batches to hold out"):
        cross_validate_front(MOG3PMILearner(), bags_of(noise()), folds="batch")


def dimmer(frame, which=True):
    return frame.assign(CD19=np.where(which, 0.6 * frame["CD19"] - 0.4, frame["CD19"]))


@pytest.fixture(scope="module")
def model():
    return pickle.loads(pickle.dumps(MOG3PMILearner()(bags_of(changing(B=3)[0]))))


def test_each_batch_of_a_new_cohort_is_aligned_by_itself_and_without_labels(model):
    frame, _ = changing(seed=1, columns={"run": ["r1"] * 8 + ["r2"] * 8}, B=3)
    frame = dimmer(frame, frame["run"] == "r2")
    bags, unlabelled = bags_of(frame), bags_of(frame.drop(columns="ill"), label=None)
    before = unpack_bags(bags).X.copy()
    assert model(bags)[8:].sum() == 0
    assert model(model.align(unlabelled)).tolist() == bags.Y.tolist()
    np.testing.assert_array_equal(unpack_bags(bags).X, before)


@pytest.mark.parametrize(("fold", "answer"), [(3, 1), (1, 0), (0, 0)])
def test_aligning_neither_hides_nor_invents_a_population(model, fold, answer):
    frame, _ = changing(seed=2, base=np.array([fold, 1, 1, 1]))
    assert set(model(model.align(bags_of(dimmer(frame))))) == {answer}
