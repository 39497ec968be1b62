import numpy as np
import pytest

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner
from orangecontrib.mil.learners import naming
from orangecontrib.mil.search.finishing import sharpening
from tests.cases import accuracy, bags_of

N_BAGS, SIZE, N_RARE = 30, 500, 40


@pytest.fixture(autouse=True)
def without_populations(monkeypatch):
    monkeypatch.setattr(naming, "LARGE_BAG", np.inf)


def spiked(seed, sign=1):
    """Bags, and flags of the rare cells, which are high on f0, f1 and f2. One marker is enough to
    tell the bags apart. With a sign of -1, the negative bags have them."""
    rng, labels = np.random.default_rng(seed), np.arange(N_BAGS) % 2
    x = rng.normal(size=(N_BAGS, SIZE, 5))
    rare = (labels[:, None] == (sign > 0)) & (np.arange(SIZE) < N_RARE)
    x[rare, :3] = rng.normal(1.8, 0.4, (rare.sum(), 3))
    return bags_of(list(x), labels), rare.ravel()


def purity_and_yield(model, bags, rare):
    matches = model.describe_instances(bags).get_column("Match") == 1
    return rare[matches].mean(), matches[rare].mean()


@pytest.mark.parametrize("learner", [MOG3PMILearner(), RuleEnsembleLearner(max_rules=2)])
def test_the_matches_are_the_planted_cells_only_once_the_gate_is_sharpened(
    learner, brief_ensembles, monkeypatch
):
    train, (fresh, rare) = spiked(0)[0], spiked(1)
    model = learner(train)
    assert accuracy(model, fresh) == 1
    assert min(purity_and_yield(model, fresh, rare)) > 0.85
    monkeypatch.setattr(sharpening, "LEAST_BAG", np.inf)
    assert min(purity_and_yield(learner(train), fresh, rare)) < 0.75


def test_a_gate_that_is_sharpened_on_a_sample_is_counted_on_all_bags(monkeypatch):
    monkeypatch.setattr(sharpening, "sampled_bags", lambda *_: np.arange(N_BAGS) < 16)
    train, (fresh, rare) = spiked(0)[0], spiked(1)
    model = MOG3PMILearner()(train)
    assert min(purity_and_yield(model, fresh, rare)) > 0.8
    assert (model.chosen.tp, model.chosen.fp) == (N_BAGS // 2, 0)


def test_a_depleted_population_is_named_too():
    model, (fresh, rare) = MOG3PMILearner()(spiked(0, -1)[0]), spiked(1, -1)
    assert model.rule.quantifier.on_absence and accuracy(model, fresh) == 1
    assert min(purity_and_yield(model, fresh, rare)) > 0.85


def test_a_sharpened_rule_keeps_to_the_options_and_its_counts_are_its_own():
    bags = spiked(0)[0]
    options = {"features": ["f1", "f2", "f3"], "within": "f4 < 1", "quantifiers": ["count"]}
    model = MOG3PMILearner(max_conditions=2, directions={"f3": "low"}, **options)(bags)
    assert set(model.rule.features) == {"f1", "f2", "f4"}
    assert "%" not in str(model.rule)
    fired = model(bags) == 1
    assert (model.chosen.tp, model.chosen.fp) == (fired[1::2].sum(), fired[::2].sum())


def test_the_published_search_is_not_sharpened(monkeypatch):
    learner = MOG3PMILearner(search="published", population_size=50, generations=3)
    bags = spiked(0)[0]
    front = learner(bags).front
    monkeypatch.setattr(sharpening, "LEAST_BAG", np.inf)
    assert learner(bags).front == front
