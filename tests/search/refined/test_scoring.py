import numpy as np
import pytest

from orangecontrib.mil import MOG3PMILearner
from orangecontrib.mil.search.chains import share_quantifier
from orangecontrib.mil.search.grammar import level_of
from orangecontrib.mil.search.index.bitsets import new_store
from orangecontrib.mil.search.refined.scoring import (
    FIT_COUNT,
    FIT_SHARE,
    LOOSER,
    TIGHTER,
    fit_quantifier,
    new_gains,
    new_scorer,
    nudged_literals,
    score,
)
from orangecontrib.mil.search.streams import random_stream
from tests.cases import bags_of
from tests.search.problems import at_least, chain_of, index_of, signs, with_matches


def expected_rates(counts, quantifier, n_pairs=50):
    """For negative and positive bags of 100 instances with so many matches."""
    index, rates = index_of(with_matches(counts * n_pairs, 100)), np.empty((1, 2))
    chain = chain_of(at_least(index, 0, 0.5), quantifier=quantifier)
    scorer = new_scorer(index, signs([0, 1] * n_pairs), 6)
    score(new_store(index, 6), scorer, chain[None], random_stream(0), rates)
    return rates[0]


@pytest.mark.parametrize("wide", range(3))
def test_of_perfect_rules_the_one_with_room_to_spare_is_chosen(wide):
    rng, labels = np.random.default_rng(0), np.arange(60) % 2
    x = rng.random((60, 3)) + labels[:, None]
    x[:, wide] += labels
    assert MOG3PMILearner()(bags_of(list(x[:, None]), labels)).used_features == (f"f{wide}",)


def nudged_by(index, value):
    """How far a threshold near the value moves down and up."""
    literal = at_least(index, 0, value)
    literals = [*nudged_literals(index)[[LOOSER, TIGHTER], literal], literal]
    low, high, now = (index.cuts.thresholds[0, level_of(index.grammar, i) - 1] for i in literals)
    return now - low, high - now


def test_the_margin_is_a_fifth_of_a_deviation_and_shrinks_with_many_bags():
    values = np.random.default_rng(0).normal(size=2400)
    assert nudged_by(index_of(values.reshape(100, -1)), 0) == pytest.approx((0.2, 0.2), abs=0.05)
    assert max(nudged_by(index_of(values[:, None]), 0)) < 0.1


def test_an_outlier_does_not_stretch_the_margin_over_all_other_values():
    values = np.random.default_rng(0).normal(size=(100, 20))
    values[0, 0] = 1e9
    assert max(nudged_by(index_of(values), 0)) < 0.5


@pytest.mark.parametrize("quantifier", [16, share_quantifier(160)], ids=["count", "share"])
def test_matches_that_barely_reach_the_quantifier_earn_partial_credit(quantifier):
    assert (expected_rates([15, 16], quantifier) < 0.6).all()
    assert (expected_rates([10, 22], quantifier) > 0.9).all()


def test_counting_has_a_handicap_that_is_limited_and_shrinks_with_many_bags():
    assert expected_rates([0, 50], 1) == pytest.approx([1, 1])
    assert expected_rates([0, 50], 10, n_pairs=5) == pytest.approx([0.96, 0.96])
    assert expected_rates([0, 50], 10, n_pairs=196) == pytest.approx([0.98, 0.98])


@pytest.mark.parametrize("seed", range(5))
def test_counting_the_bags_that_fire_scores_as_counting_their_matches_does(seed):
    rng = np.random.default_rng(seed)
    index = index_of([rng.random((size, 3)) for size in rng.integers(1, 90, 40)])
    weights = rng.choice([-1, 0, 1], 40).astype(np.float32)
    literals = [[at_least(index, f, rng.uniform(0.4, 0.95)) for f in range(3)] for _ in range(30)]
    chains = np.array([chain_of(*own[: i % 4]) for i, own in enumerate(literals)])
    scorer, (quick, plain) = new_scorer(index, weights, 6), np.empty((2, len(chains), 2))
    assert len(scorer.classes)
    for own, rates in (scorer, quick), (scorer._replace(classes=scorer.classes[:0]), plain):
        score(new_store(index, 6), own, chains, random_stream(0), rates)
    assert np.array_equal(quick, plain) and len(np.unique(plain)) > 10


def fitted(kind, counts, labels):
    sizes, stream = np.full(len(counts), 100), random_stream(0)
    arguments = np.array(counts), sizes, signs(labels), new_gains(sizes), stream
    with np.errstate(over="ignore"):  # a stream wraps around
        return {fit_quantifier(kind, *arguments) for _ in range(30)}


def test_a_quantifier_is_fitted_to_the_middle_of_the_best_stretch():
    assert fitted(FIT_COUNT, [10, 29], [0, 1]) == {20}
    assert fitted(FIT_SHARE, [10, 30], [0, 1]) == {share_quantifier(201)}


def test_fitted_quantifiers_serve_both_ends_of_the_front():
    assert fitted(FIT_COUNT, [1, 2, 3, 4], [0, 1, 0, 1]) == {2, 4}
