import numpy as np
import pytest

from orangecontrib.mil import RuleEnsembleLearner
from orangecontrib.mil.learners import ensemble_fit, weighted
from tests import planted
from tests.cases import accuracy, bags_of

both_kinds = pytest.mark.parametrize("max_rules", [1, None])


def fresh_accuracy(concept, max_rules=None, seed=0):
    rng = np.random.default_rng(seed)
    model = RuleEnsembleLearner(max_rules=max_rules)(bags_of(*concept(rng)))
    return accuracy(model, bags_of(*concept(rng)))


def test_where_two_crisp_rules_are_the_truth_a_scorecard_is_blended_in():
    def concept(rng):
        bags, labels = planted.two_instances(rng, 200)
        return bags, labels ^ (rng.random(200) < 0.08)

    assert fresh_accuracy(concept, seed=2) > 0.82


@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize(("saved", "blended"), [(1, False), (10, True)])
def test_a_blend_has_to_save_much_held_out_loss(monkeypatch, saved, blended):
    def weights(losses):
        monkeypatch.setattr(
            ensemble_fit, "_slope", lambda *_: (1.0, losses.pop(0) if losses else 0)
        )
        return RuleEnsembleLearner()(bags_of(*planted.easy())).weights.tolist()

    assert (weights([20, 20 - saved, 20 - saved]) != weights([20, 99, 99])) == blended


@both_kinds
def test_a_concept_of_five_features_in_forty_is_found(max_rules):
    """Each search on a sample of the features misses some of them."""

    def concept(rng):
        labels, x = np.arange(120) % 2, rng.integers(2, size=(120, 6, 40))
        x[..., :5] = np.arange(5) != rng.integers(5, size=(120, 6, 1))
        x[labels == 1, 0, :5] = 1
        return list(x), labels

    assert fresh_accuracy(concept, max_rules) > 0.9


@both_kinds
def test_an_absence_is_learned_from_rules_for_the_other_class(max_rules):
    def concept(rng):
        bags, labels = planted.box(rng, 120, n_features=4)
        return bags, 1 - labels

    assert fresh_accuracy(concept, max_rules) > 0.85


@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize("seed", range(3))
def test_on_noise_a_scorecard_keeps_a_rule_and_claims_little(seed):
    bags = bags_of(list(np.random.default_rng(seed).random((60, 3, 3))), np.arange(60) % 2)
    model = RuleEnsembleLearner(max_rules=3)(bags)
    assert 0.2 <= abs(model.weights).max() < 1


@pytest.mark.usefixtures("brief_ensembles")
def test_rules_that_polishing_makes_alike_enter_a_scorecard_once(monkeypatch):
    pick = ensemble_fit.pick_rules
    monkeypatch.setattr(ensemble_fit, "pick_rules", lambda *arguments: pick(*arguments) * 2)
    assert len(RuleEnsembleLearner(max_rules=2)(bags_of(*planted.easy())).rules) == 1


@pytest.mark.usefixtures("brief_ensembles")
def test_each_bag_is_hidden_from_one_fold_of_searches_together_with_its_copies(monkeypatch):
    hidden, search = [], ensemble_fit.search_batches

    def recording(index, batches, report):
        hidden.extend(batch.weights == 0 for batch in batches)
        return search(index, batches, report)

    monkeypatch.setattr(ensemble_fit, "search_batches", recording)
    bags, labels = planted.easy(20)
    RuleEnsembleLearner()(bags_of(bags * 2, np.tile(labels, 2)))
    dealt = np.unique(hidden, axis=0)
    assert (dealt.sum(axis=0) == 1).all()
    assert (dealt[:, :20] == dealt[:, 20:]).all()


def text(rng, n_bags):
    """A positive bag has four heavy words, which may be any of 200."""
    x = (rng.random((n_bags, 5, 200)) < 0.05) * rng.random((n_bags, 5, 200))
    labels = np.arange(n_bags) % 2
    x[np.arange(n_bags), 0, rng.integers(200, size=(4, n_bags))] = 2 * labels
    return list(x), labels


@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize("quantifiers", [None, ["any", "at most"]])
def test_many_weak_words_add_up_even_those_that_no_training_bag_had(quantifiers):
    rng = np.random.default_rng(0)
    model = RuleEnsembleLearner(quantifiers=quantifiers)(bags_of(*text(rng, 80)))
    assert accuracy(model, bags_of(*text(rng, 200))) > 0.85


@pytest.mark.usefixtures("brief_ensembles")
def test_on_few_bags_many_weak_features_add_up():
    def shifted(rng, n_bags):
        labels = np.arange(n_bags) % 2
        return bags_of(rng.normal(size=(n_bags, 4, 60)) + 0.3 * labels[:, None, None], labels)

    rng = np.random.default_rng(0)
    assert accuracy(RuleEnsembleLearner()(shifted(rng, 30)), shifted(rng, 300)) > 0.85


@pytest.mark.usefixtures("brief_ensembles")
def test_of_very_many_bags_a_sample_is_learned_from_and_all_are_counted(monkeypatch):
    monkeypatch.setattr(weighted, "ENOUGH_BAGS", 50)
    monkeypatch.setattr(weighted, "ENOUGH_OF_A_CLASS", 10)
    sizes, plan = [], ensemble_fit._plan
    monkeypatch.setattr(
        ensemble_fit, "_plan", lambda *given: sizes.append(len(given[1])) or plan(*given)
    )
    bags = bags_of(*planted.easy(200))
    model = RuleEnsembleLearner()(bags)
    assert 25 < sizes[0] < 80
    assert (model.counts.tp, model.counts.tn) == (100, 100)
