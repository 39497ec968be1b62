import numpy as np
import pytest
from scipy.special import expit
from sklearn.linear_model import Ridge

from orangecontrib.mil.learners import ridge, weighing
from orangecontrib.mil.learners.mixing import stacked
from orangecontrib.mil.learners.weighing import bag_weights, pick_rules, weigh_all, weigh_fired
from orangecontrib.mil.metrics import calibration
from orangecontrib.mil.progress import SILENT

POSITIVE = np.arange(200) % 2 == 1


def erring(*stretches):
    """A rule that is wrong on these stretches of the bags."""
    fired = POSITIVE.copy()
    fired[np.r_[stretches]] ^= True
    return fired


def picked(columns, lengths, n, positive=POSITIVE):
    fired = np.column_stack(columns).astype("f4")
    return sorted(pick_rules(fired, positive, np.array(lengths), n, np.ones(len(fired))))


def evidence_of(*columns):
    """Every kind says just whether the rule fires."""
    return np.repeat(np.column_stack(columns).astype("f4")[..., None], 4, axis=2)


def weights(evidence, times_found):
    return weigh_all(
        evidence, POSITIVE, np.array(times_found), SILENT, 1.0 + 0 * POSITIVE
    ).coefficients


def test_a_rule_that_more_searches_found_weighs_more():
    rare, common = weights(evidence_of(*[erring(slice(40))] * 2), [1, 4]).sum(axis=1)
    assert common == pytest.approx(4 * rare, rel=0.01)


def test_graded_evidence_weighs_more_than_firing_whatever_its_scale():
    units = np.array([1, 1, 10, 100], "f4")
    [[fires, *graded]] = weights(evidence_of(erring(slice(40))) * units, [1]) * units
    assert graded == pytest.approx([3 * fires] * 3, rel=0.01)


def test_of_two_rules_with_the_same_graded_evidence_the_one_that_errs_less_weighs_more():
    evidence = evidence_of(*[erring(slice(10))] * 2)
    evidence[:, 1, 0] = erring(slice(60))
    good, poor = weights(evidence, [1, 1])[:, 1]
    assert good > 10 * poor > 0


def test_the_points_of_an_exact_rule_are_hardly_shrunk_on_few_bags():
    linear = weigh_fired(evidence_of(POSITIVE[:8]), POSITIVE[:8], np.ones(8))
    assert 4 < linear.coefficients[0, 0] < 10


def test_all_rules_together_are_shrunk_too_so_that_an_exact_one_gives_no_certainty():
    assert 8 < weights(evidence_of(POSITIVE), [1]).sum() < 18


def test_an_exact_rule_is_picked_without_its_near_copies():
    assert picked([POSITIVE, erring(slice(6))], [1, 1], 2) == [0]


def test_a_long_rule_has_to_save_errors_to_be_picked():
    assert picked([erring(slice(21)), erring(slice(20))], [1, 6], 1) == [0]
    assert picked([erring(slice(23)), erring(slice(20))], [1, 6], 1) == [1]


def test_a_balanced_pick_is_the_rule_that_finds_most_of_a_rare_class():
    """The other is never wrong, and finds half of them."""
    place = np.arange(200)
    fired = np.column_stack([place < 10, place < 50]).astype("f4")
    picks = [
        pick_rules(fired, place < 20, np.ones(2), 1, bag_weights(place < 20, balanced))
        for balanced in (False, True)
    ]
    assert picks == [[0], [1]]


def test_an_early_pick_is_swapped_out_when_two_others_do_better_together():
    halves = [POSITIVE & (np.arange(200) % 4 == k) for k in (1, 3)]
    assert picked([erring(slice(36)), *halves], [1, 1, 1], 2) == [1, 2]


def test_neither_a_twin_nor_an_opposite_of_a_picked_rule_is_picked():
    rule = erring(slice(40))
    inputs = np.column_stack([rule, rule, ~rule]) - 0.5
    assert len(weighing._forward(inputs, 2.0 * POSITIVE - 1, np.ones(3), np.zeros(3), 3)) == 1


def test_of_many_weak_rules_those_that_hold_up_alone_are_picked():
    """The first rules err least. The last are coin flips, which can fit what is left by chance."""
    rng, positive, errors = np.random.default_rng(0), POSITIVE[:40], np.linspace(0.25, 0.5, 60)
    places = [
        picked((positive[:, None] ^ (rng.random((40, 60)) < errors)).T, [1] * 60, 5, positive)
        for _ in range(40)
    ]
    assert errors[np.concatenate(places)].mean() < 0.315


@pytest.mark.parametrize("factor", [0.3, 2])
def test_calibration_finds_the_factor_by_which_odds_are_off(factor):
    rng = np.random.default_rng(0)
    log_odds = rng.normal(0, 2, 4000)
    slope, _ = calibration(log_odds, rng.random(4000) < expit(factor * log_odds), intercept=False)
    assert slope == pytest.approx(factor, rel=0.15)


def test_a_few_right_answers_do_not_calibrate_to_certainty():
    slope, _ = calibration(np.array([-1.0, 1, -1, 1]), POSITIVE[:4], intercept=False)
    assert expit(slope) == pytest.approx(0.75, abs=0.01)


@pytest.mark.parametrize("n_inputs", [4, 40])
def test_ridge_gives_the_weights_and_held_out_answers_of_plain_fits(monkeypatch, n_inputs):
    monkeypatch.setattr(ridge, "PENALTIES", (0.5,))
    rng, hidden = np.random.default_rng(0), [np.arange(18) % 3 == k for k in range(3)]
    x, y, weights = rng.normal(size=(18, n_inputs)), rng.normal(size=18), np.resize([0.5, 1.5], 18)

    def plain(seen):
        mean = np.average(y[seen], weights=weights[seen])
        fit = Ridge(0.5, fit_intercept=False).fit(x[seen], y[seen] - mean, weights[seen])
        return fit.coef_, mean

    found, held_out = ridge.ridge(x.astype("f4"), ridge.RidgeData(y, weights, hidden), SILENT)
    np.testing.assert_allclose(found, plain(np.ones(18, bool))[0], atol=1e-3)
    for fold in hidden:
        own, mean = plain(~fold)
        np.testing.assert_allclose(held_out[fold], x[fold] @ own + mean, atol=1e-3)


def test_in_a_stack_two_copies_of_a_model_share_the_weight_of_one():
    rng = np.random.default_rng(0)
    aims, one, other, noise = rng.normal(size=(4, 2000))
    answers = np.column_stack([aims + one, aims + one, aims + other, noise]) / 2
    assert stacked(answers, aims, np.full(4, 0.25)) == pytest.approx([0.25, 0.25, 0.5, 0], abs=0.05)
