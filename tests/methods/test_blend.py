import dataclasses

import numpy as np
import pytest
from Orange.data import Table

from orangecontrib.mil import MILWarning, methods
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.methods import blend
from tests.cases import accuracy, bags_of
from tests.planted import easy

pytestmark = pytest.mark.usefixtures("brief_ensembles", "brief_methods")


def test_the_leaderboard_ranks_the_members_and_weighs_the_better_more():
    arrays, labels = easy(100)
    noise = np.random.default_rng(0).random((100, 4, 30))
    model = methods.BlendLearner()(bags_of(np.dstack([arrays, noise]), labels))
    board = model.leaderboard
    assert len(board) == 8 and model.dropped == ()
    assert {each.name: each.auc for each in board}["Rule Ensemble"] == 1 > board[-1].auc
    weights = [each.weight for each in board]
    assert [each.auc for each in board] == sorted((each.auc for each in board), reverse=True)
    assert max(board, key=lambda each: each.weight).name == "Rule Ensemble"
    assert weights[0] > 2 * weights[-1]
    assert sum(weights) == pytest.approx(1)
    assert all(each.name in str(model) for each in board)
    with pytest.raises(dataclasses.FrozenInstanceError):
        board[0].weight = 1


@pytest.mark.parametrize(("n_bags", "is_even"), [(40, True), (100, False)])
def test_a_few_bags_cannot_silence_a_member(n_bags, is_even):
    rng, positive = np.random.default_rng(0), np.arange(n_bags) % 2 == 1
    label = label_of(bags_of(np.zeros((n_bags, 1, 1)), positive * 1)).targets(None)[0]
    members = {
        name: blend.Member(None, gap * (positive - 0.5) + rng.normal(size=n_bags))
        for name, gap in [("better", 2.5), ("worse", 1.2)]
    }
    board = blend.weighed_for_classes(members, label)["leaderboard"]
    assert [each.name for each in board] == ["better", "worse"]
    aucs = np.array([each.auc for each in board])
    prior = blend.weights_by_auc(aucs, positive)
    assert np.allclose([each.weight for each in board], prior, atol=0.01) == is_even


def test_copies_of_noise_do_not_flatter_the_leaderboard():
    once = bags_of(np.random.default_rng(0).random((40, 3, 6)), np.arange(40) % 2)
    model = methods.BlendLearner()(Table.concatenate([once, once]))
    assert max(each.auc for each in model.leaderboard) < 0.72


def test_what_is_too_slow_for_so_many_bags_is_dropped_and_told(monkeypatch):
    monkeypatch.setattr(blend, "MOST_BAGS", 39)
    with pytest.warns(MILWarning, match='"MILES" were left out.*39 bags, and these are 40'):
        model = methods.BlendLearner()(bags_of(*easy()))
    assert len(model.dropped) == 5 and "MILES" in model.dropped
    names = {each.name for each in model.leaderboard}
    assert names == {"Instance Forest", "Summary Forest", "Attention", "Rule Ensemble"}


def test_many_classes_drop_the_ensemble_and_score_as_each_class_does_alone():
    labels = np.arange(40) % 5
    arrays = np.random.default_rng(0).random((40, 3, 5)) + 3 * np.eye(5)[labels, None]
    bags = bags_of(arrays, labels, classes=tuple("abcde"))
    with pytest.warns(MILWarning, match="Rule Ensemble was left out.*4 classes"):
        model = methods.BlendLearner()(bags)
    assert accuracy(model, bags) == 1 and len(model.leaderboard) == 7
    assert model.dropped == ("Rule Ensemble",) and "too slow: Rule Ensemble" in str(model)
    alone = np.column_stack([member.bag_scores(bags) for member in model.per_class.values()])
    np.testing.assert_allclose(model.member_scores(bags), alone)


def test_with_a_class_of_one_bag_no_auc_is_made_up():
    arrays, labels = easy()
    with pytest.warns(MILWarning, match="could not be validated"):
        model = methods.BlendLearner()(bags_of([arrays[1], *arrays[::2]], [1, *labels[::2]]))
    assert all(np.isnan(each.auc) for each in model.leaderboard) and "AUC" not in str(model)
