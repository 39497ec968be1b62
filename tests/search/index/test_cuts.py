import numpy as np
import pytest

from orangecontrib.mil import MOG3PMILearner, Rule, RuleEnsembleLearner
from orangecontrib.mil.rules.text import LARGEST
from tests.cases import accuracy, bags_of
from tests.search.problems import index_of


def test_cuts_reach_into_the_tails_of_the_instances():
    [cuts] = index_of(np.random.default_rng(0).random((5000, 1))).cuts.thresholds
    assert np.nanmin(cuts) < 0.005 < 0.995 < np.nanmax(cuts)


def test_cuts_lie_among_the_extremes_of_large_bags():
    bags = np.random.default_rng(0).random((20, 5000))
    [cuts] = index_of(bags).cuts.thresholds
    assert np.sum(cuts > bags.max(axis=1).min()) >= 8
    assert np.sum(cuts < bags.min(axis=1).max()) >= 8


def test_a_feature_with_few_values_has_a_cut_in_every_gap():
    values = np.concatenate([np.zeros(2000), np.arange(1, 41), np.full(2000, 41)])
    assert index_of(values[:, None]).cuts.counts == [41]


def test_a_heap_of_equal_values_has_a_cut_on_both_sides():
    values = np.concatenate([np.arange(-1000, 1001), np.zeros(1000)])
    assert {-0.5, 0.5} <= set(index_of(values[:, None]).cuts.thresholds[0])


@pytest.mark.parametrize("unit", [1e-300, 1e-170, 1, 1e170, 1e308])
def test_the_spread_of_a_feature_holds_in_any_unit(unit):
    values = np.random.default_rng(0).uniform(-1.79, 1.79, (20, 5))
    assert index_of(values * unit).scales["f0"] / unit == pytest.approx(values.std())


@pytest.mark.filterwarnings("ignore:Array contains infinity")  # Orange's, of a bag's mean
@pytest.mark.filterwarnings("error:(overflow|invalid|divide)")
@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize(
    "learner",
    [
        MOG3PMILearner(generations=5),
        MOG3PMILearner(search="published", generations=5),
        RuleEnsembleLearner(max_rules=2),
        RuleEnsembleLearner(),
    ],
    ids=["refined", "published", "scorecard", "ensemble"],
)
def test_columns_at_the_limits_of_a_float_are_learned_from(learner):
    rng, labels = np.random.default_rng(0), np.arange(20) % 2
    for low, high in [
        (rng.uniform(-1, 0.5, (20, 3)) * LARGEST, LARGEST),
        (-LARGEST, LARGEST),
        (LARGEST, -LARGEST),
        (np.nextafter(LARGEST, 0), LARGEST),
        (0, 5e-324),
    ]:
        values = np.full((20, 3), low, float)
        values[labels == 1, 0] = high
        bags = bags_of(list(values[..., None]), labels)
        model = learner(bags)
        assert accuracy(model, bags) == 1
        assert np.isfinite(model(bags, model.Probs)).all()
        assert Rule.parse(str(model.rules[0])) == model.rules[0]
