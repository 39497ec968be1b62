import numpy as np
import pytest

from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.search.chains import ONE_MATCH, new_chains
from orangecontrib.mil.search.index.bitsets import match, new_store
from orangecontrib.mil.search.refined.breeder import Growth, grow
from orangecontrib.mil.search.refined.votes import (
    INTERVAL_DISCOUNT,
    NO_LITERAL,
    POSITIVE,
    best_narrowing,
    collect_votes,
    contrast,
    feature_odds,
    n_voters,
    new_ballot,
    tally_votes,
)
from orangecontrib.mil.search.streams import random_stream
from tests.search.problems import at_least, chain_of, index_of, rule_of, signs


def stages(index, labels, seed=None, n=40, max_conditions=2):
    """The rules on the way from n copies of a seed. All features have the same odds."""
    growth = Growth(
        ballot=new_ballot(index),
        weights=signs(labels),
        cumulative_odds=np.cumsum(np.ones(len(index.column_of))),
        quantifiers=np.array([ONE_MATCH]),
    )
    seeds, out = new_chains(n, max_conditions), new_chains(n * max_conditions, max_conditions)
    if seed is not None:
        seeds[:] = seed
    n_stages = grow(new_store(index, max_conditions), growth, seeds, out, random_stream(0))
    return [rule_of(index, chain) for chain in out[:n_stages]]


def test_an_interval_is_grown_in_one_step():
    values = np.arange(300) % 3
    rules = stages(index_of(values[:, None]), values == 1)
    assert {str(rule.antecedent) for rule in rules} == {"0.5 <= f0 < 1.5"}


def test_an_interval_has_to_be_clearly_better_than_one_bound():
    values = np.repeat([0, 1, 2], [95, 100, 5])
    first = stages(index_of(values[:, None]), values == 1, n=1)[0]
    assert str(first.antecedent) == "f0 >= 0.5"


def test_a_tighter_bound_takes_the_place_of_the_looser():
    values = np.arange(300) % 3
    index = index_of(values[:, None])
    rules = stages(index, values == 2, chain_of(at_least(index, 0, 0.5), max_conditions=2))
    assert {str(rule.antecedent) for rule in rules} == {"f0 >= 1.5"}


def test_the_best_of_several_features_is_taken():
    x = np.random.default_rng(0).random((200, 1, 4))
    rules = stages(index_of(x), x[:, 0, 2] > 0.5, max_conditions=1)
    assert np.mean([rule.conditions[0].feature == "f2" for rule in rules]) > 0.7


def test_growths_from_one_seed_differ_since_other_bags_vote():
    rng = np.random.default_rng(0)
    values = rng.normal(size=100)
    rules = stages(index_of(values[:, None]), values + rng.normal(size=100) > 0, max_conditions=1)
    assert len(set(rules)) > 2


@pytest.mark.parametrize("seed", range(30))
def test_the_best_narrowing_is_no_worse_than_any_bound_and_scores_as_it_says(seed):
    rng = np.random.default_rng(seed)
    values = rng.integers(12, size=200)
    labels = rng.random(200) < np.where(abs(values - seed % 12) < 2, 0.8, 0.3)
    index = index_of(values[:, None])
    store, ballot = new_store(index, 2), new_ballot(index)
    match(store, chain_of())
    collect_votes(store, ballot, signs(labels), 1.0, random_stream(0))
    tally_votes(store, ballot, 0)
    score, *literals = best_narrowing(index.grammar, ballot, 0, POSITIVE)

    def plain(flags):
        return contrast(flags[labels].mean(), flags[~labels].mean(), len(values))

    conditions = [index.condition(each) for each in literals if each != NO_LITERAL]
    inside = np.all([(values >= c.threshold) == c.is_lower_bound for c in conditions], axis=0)
    assert score == pytest.approx(plain(inside) * INTERVAL_DISCOUNT ** (len(conditions) - 1), 1e-4)
    bounds = [plain((values >= cut) == side) for cut in range(1, 12) for side in (True, False)]
    assert score >= max(bounds) - 1e-4


def test_a_handful_of_voters_is_weaker_evidence_than_many():
    assert contrast(0.1, 0, voters=10) < contrast(0.1, 0, voters=1000) / 2


def test_each_bag_has_one_vote_whatever_its_size_and_a_large_table_is_sampled():
    sizes = np.tile([10, 10, 1000, 1000], 25)
    index = index_of([np.arange(size) for size in sizes])
    store, ballot, weights = new_store(index, 6), new_ballot(index), signs(np.arange(100) % 2)
    match(store, chain_of())
    collect_votes(store, ballot, weights, 1.0, random_stream(0))
    assert np.bincount(index.bag_at[ballot.positions], ballot.votes) == pytest.approx(1 / 50, 1e-4)
    collect_votes(store, ballot, weights, 0.75, random_stream(0))
    assert n_voters(ballot) < 0.4 * sizes.sum()


def documents(labels, n_words=600):
    """Bags of one instance. Each word is in a third of the negative bags."""
    words = np.zeros((len(labels), 1, n_words))
    words[~labels, 0] = np.random.default_rng(0).random((np.sum(~labels), n_words)) < 0.3
    return words


def test_a_word_of_the_positive_bags_is_found_in_a_large_vocabulary():
    labels = np.arange(40) % 2 == 1
    words = documents(labels)
    words[:, 0, 7] = labels
    rules = stages(index_of(words, range(600)), labels, max_conditions=1)
    assert np.mean([str(rule.antecedent) == 'CONTAINS "f7"' for rule in rules]) > 0.9


def test_a_pair_of_words_is_found_although_neither_tells_anything_alone():
    labels = np.arange(40) % 2 == 1
    bags = np.zeros((40, 2, 3))
    bags[1:20:2, :, 2] = 1  # a word that tells a little, and would always be tried first
    bags[:, 0, 0] = 1
    bags[np.arange(40), 1 - labels, 1] = 1
    rules = stages(index_of(bags, range(3)), labels, n=200)
    pair = ['CONTAINS "f0"', 'CONTAINS "f1"']
    assert sum(sorted(map(str, rule.conditions)) == pair for rule in rules) > 25


@pytest.mark.parametrize("words", [(), range(30)], ids=["numbers", "words"])
def test_a_feature_that_tells_the_classes_apart_has_the_best_odds(words):
    x = np.random.default_rng(0).integers(2, size=(60, 1, 30))
    odds = feature_odds(index_of(x, words), signs(x[:, 0, 17]), SILENT)[1]
    assert odds.argmax() == 17
    assert odds.max() > 3 * np.median(odds)


@pytest.mark.parametrize("words", [(), range(30)], ids=["numbers", "words"])
def test_the_odds_for_the_other_class_are_those_of_opposite_weights(words):
    rng = np.random.default_rng(0)
    index, weights = index_of(rng.integers(3, size=(64, 4, 30)), words), signs(np.arange(64) % 2)
    odds, opposite = (feature_odds(index, each, SILENT) for each in (weights, -weights))
    assert np.array_equal(odds[-1], opposite[1])
    assert np.array_equal(odds[-1], odds[1]) == bool(words)  # a word's absence mirrors it
