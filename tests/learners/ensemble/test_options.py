import pickle

import numpy as np
import pytest
from sklearn.metrics import balanced_accuracy_score

from orangecontrib.mil import MILError, RuleEnsembleLearner
from orangecontrib.mil.rules.quantifiers import ANY, NO, AtLeast, AtLeastShare, AtMost, AtMostShare
from tests import planted
from tests.cases import accuracy, bags_of

pytestmark = pytest.mark.usefixtures("brief_ensembles")
both_kinds = pytest.mark.parametrize("max_rules", [3, None])


def few_matches(concept=planted.share):
    """The target class has few matches, and a tenth of the labels are wrong."""
    rng = np.random.default_rng(0)
    bags, labels = concept(rng, 80)
    return bags_of(bags, 1 - labels ^ (rng.random(80) < 0.1))


def kind(rule):
    return rule.quantifier if rule.quantifier in (ANY, NO) else type(rule.quantifier)


@both_kinds
@pytest.mark.parametrize(
    ("quantifiers", "needed", "possible"),
    [
        ("any", ANY, set()),
        (["count"], AtLeast, {ANY}),
        (["share"], AtLeastShare, set()),
        (["any", "at most"], NO, {ANY}),
        (["at most"], AtMostShare, {NO, AtMost}),
    ],
)
def test_rules_have_only_the_quantifiers_allowed(max_rules, quantifiers, needed, possible):
    bags = few_matches(planted.count if needed is AtLeast else planted.share)
    model = RuleEnsembleLearner(max_rules=max_rules, quantifiers=quantifiers)(bags)
    assert {kind(rule) for rule in model.rules} - possible == {needed}


@pytest.mark.parametrize("counting", ["count", "share"])
def test_with_absences_a_scorecard_only_adds_points_and_gives_the_same_answers(counting):
    bags = few_matches()
    plain, adding = (
        RuleEnsembleLearner(max_rules=3, quantifiers=[counting, *more])(bags)
        for more in ([], ["at most"])
    )
    assert plain.weights.min() < 0 < adding.weights.min()
    assert adding.weights.tolist() == abs(plain.weights).tolist()
    np.testing.assert_allclose(adding.totals(bags), plain.totals(bags), atol=0.11)
    assert accuracy(adding, bags) > 0.85


def rare_class(n_bags, seed):
    """A tenth of the bags are positive. A sign is in most of those, and in a fifth of the rest."""
    rng, labels = np.random.default_rng(seed), np.arange(n_bags) % 10 == 0
    x = rng.integers(2, size=(n_bags, 3, 2))
    x[:, :, 0] = 0
    x[:, 0, 0] = rng.random(n_bags) < np.where(labels, 0.9, 0.2)
    return bags_of(list(x), labels)


@both_kinds
def test_a_balanced_model_finds_a_rare_class_that_accuracy_gives_up(max_rules):
    train, fresh = rare_class(400, seed=0), rare_class(1000, seed=1)
    plain, even = (
        pickle.loads(pickle.dumps(RuleEnsembleLearner(max_rules=max_rules, choose=choose)(train)))
        for choose in ("accuracy", "balanced")
    )
    assert accuracy(plain, fresh) > accuracy(even, fresh)
    assert balanced_accuracy_score(fresh.Y, even(fresh)) > 0.8
    assert balanced_accuracy_score(fresh.Y, plain(fresh)) < 0.65
    assert (even.operating_points(fresh, [1.0], odds=1 / 9)[0] == even(fresh)).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"choose": "f1"}, "'accuracy' or 'balanced'"),
        ({"quantifiers": ["all"]}, "'at most' or 'sum', not 'all'"),
        ({"quantifiers": []}, "Each of quantifiers"),
    ],
)
def test_a_wrong_option_names_the_right_ones(options, message):
    with pytest.raises(MILError, match=message):
        RuleEnsembleLearner(**options)
