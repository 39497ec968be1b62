import pickle
from dataclasses import replace
from typing import ClassVar

import numpy as np
import pytest
from Orange.classification import TreeLearner
from Orange.data import StringVariable
from scipy.stats import kstest

from orangecontrib.mil import (
    MILError,
    MILWarning,
    MOG3PMILearner,
    RuleEnsembleLearner,
    make_bags,
    permutation_test,
)
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.learners.training import training_of, with_labels
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.search.index import build
from tests import planted
from tests.cases import bags_of, rows_of


def first_values(bags):
    return np.array([cell.origin.table.X[cell.rows[0], 0] for cell in bags.metas[:, 0]])


class Nearest(BagModel):
    def bag_scores(self, bags):
        return np.exp(-abs(first_values(bags) - self._fitted["centre"]))


class NearestLearner(BagLearner):
    """Quick enough to be run on thousands of permutations. It notes the labels that it gets."""

    __returns__ = Nearest
    seen: ClassVar[list] = []

    def _fit_target(self, training, target, progress):
        self.seen.append(training.bags)
        return {"centre": first_values(training.bags)[target.values].mean()}


def patients(labels, size, seed=0):
    """Bags of one patient are alike, whatever their labels."""
    random, owner = np.random.default_rng(seed), np.arange(len(labels)) // size
    x = random.random(len(labels))[owner] + 0.01 * random.random(len(labels))
    rows = rows_of(x[:, None, None], labels)
    rows = rows.add_column(StringVariable("patient"), owner.astype(str), to_metas=True)
    return make_bags(rows, by="bag", group="patient", folds=2)


def test_a_planted_rule_gets_the_smallest_p_value_which_is_not_zero():
    result = permutation_test(
        MOG3PMILearner(generations=2), bags_of(*planted.easy()), permutations=9, folds=2
    )
    result = pickle.loads(pickle.dumps(result))
    assert result.score > 0.9 > result.null.max()
    assert (len(result.null), result.p_value) == (9, 0.1)


def test_p_values_are_uniform_on_noise_even_where_patients_repeat():
    found = [
        permutation_test(
            NearestLearner(random_state=seed),
            patients(np.arange(36) // 3 % 2, 3, seed),
            permutations=19,
            folds=2,
        ).p_value
        for seed in range(40)
    ]
    assert min(found) >= 0.05
    assert kstest(np.subtract(found, 0.025), "uniform").pvalue > 0.05


def test_groups_swap_their_labels_whole_and_mixed_ones_keep_theirs():
    labels = [0, 0, 1, 1] * 4 + [0, 1] * 4
    bags, NearestLearner.seen = patients(labels, 2), []
    permutation_test(NearestLearner(), bags, permutations=15, folds=3)
    fits = [dict(zip(map(str, b.metas[:, 0]), b.Y, strict=True)) for b in NearestLearner.seen]
    pairs = [
        {(fit[f"b{i:05}"], fit[f"b{i + 1:05}"]) for fit in fits if f"b{i:05}" in fit}
        for i in range(0, 24, 2)
    ]
    assert pairs == [{(0, 0), (1, 1)}] * 8 + [{(0, 1), (1, 0)}] * 4


@pytest.mark.parametrize(("n", "smallest"), [(6, 1 / 924), (7, 1 / 1001)])
def test_few_bags_or_few_permutations_bound_the_p_value(n, smallest):
    bags = bags_of(np.arange(2.0 * n)[:, None, None], np.arange(2 * n) >= n)
    result = permutation_test(NearestLearner(), bags, permutations=1000, folds=2)
    assert result.smallest_p_value == pytest.approx(smallest)


def test_too_few_bags_for_any_small_p_value_are_warned_of():
    bags = bags_of(np.arange(5.0)[:, None, None], [0, 0, 0, 1, 1])
    with pytest.warns(MILWarning, match="only 10 ways.*below 0.1"):
        assert permutation_test(NearestLearner(), bags, permutations=50, folds=2).p_value >= 0.1


def test_each_fold_is_indexed_once_and_workers_do_not_change_the_result(monkeypatch):
    bags, built, original = bags_of(*planted.easy()), [], build.build_index
    monkeypatch.setattr(build, "build_index", lambda *a: built.append(1) or original(*a))
    one = permutation_test(MOG3PMILearner(generations=1), bags, permutations=4, folds=3)
    assert len(built) == 3
    two = permutation_test(MOG3PMILearner(generations=1, n_jobs=2), bags, permutations=4, folds=3)
    assert (one.score, *one.null) == (two.score, *two.null)


@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize("learner", [MOG3PMILearner(), RuleEnsembleLearner(max_rules=2)])
def test_a_permutations_fit_scores_bags_as_a_whole_fit_does(learner, musk):
    training = replace(training_of(musk[::2], [], learner.takes), scored_at=())
    training = learner.prepare(training, SILENT)
    for seed in range(3):
        y = np.random.default_rng(seed).permutation(training.bags.Y)
        quick, _ = learner.fit_prepared(training.with_labels(y), None, SILENT)
        whole = learner(with_labels(training.bags, y))
        assert list(quick.bag_scores(musk)) == list(whole.bag_scores(musk))


def test_a_preprocessor_is_fitted_anew_to_each_permutation():
    seen = []
    learner = NearestLearner(preprocessors=[lambda rows: seen.append(tuple(rows.Y)) or rows])
    permutation_test(learner, bags_of(*planted.easy()), permutations=3, folds=2)
    assert len(set(seen)) == 8


def test_bad_arguments_are_refused(musk):
    with pytest.raises(MILError, match="Test and Score"):
        permutation_test(TreeLearner(), musk)
    with pytest.raises(MILError, match="permutations must be"):
        permutation_test(MOG3PMILearner(), musk, permutations=0)
    with pytest.raises(MILError, match="fewer folds"):
        permutation_test(MOG3PMILearner(), musk, folds=93)
