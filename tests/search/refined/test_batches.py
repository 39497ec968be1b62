import numpy as np
import pytest

from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.rules.conditions import BagColumns
from orangecontrib.mil.search.chains import N_GENES, QUANTIFIER, new_chains
from orangecontrib.mil.search.refined.breeder import NO_PARENTS, Breeder, Scored
from orangecontrib.mil.search.refined.pool import (
    Pool,
    PoolSettings,
    SearchRun,
    keep_elites,
    new_elites,
    odds_of_sample,
    search_batches,
    worth_their_length,
)
from orangecontrib.mil.search.streams import random_stream
from tests import planted
from tests.search.problems import at_least, chain_of, index_of, rule_of, signs


def kept(*offspring):
    """The places of those (length, quantifier, sensitivity, specificity) that a search keeps."""
    chains, elites = new_chains(len(offspring), 6), new_elites(6)
    chains[:, [N_GENES, QUANTIFIER]] = [child[:2] for child in offspring]
    chains[:, -1] = range(len(chains))
    keep_elites(Scored(chains, np.array([child[2:] for child in offspring], float)), elites)
    return set(worth_their_length(elites)[:, -1])


def test_a_search_keeps_a_sensitive_a_balanced_and_a_specific_rule():
    assert kept((1, 1, 1, 0.5), (1, 1, 0.8, 0.8), (1, 1, 0.5, 1), (1, 1, 0.7, 0.7)) == {0, 1, 2}


def test_rules_that_count_do_not_compete_with_those_that_do_not():
    assert kept((1, 1, 0.9, 0.9), (1, 5, 0.6, 0.6)) == {0, 1}


def test_a_longer_rule_is_kept_only_if_it_is_clearly_better():
    assert kept((1, 1, 0.8, 0.8), (2, 1, 0.802, 0.802), (3, 1, 0.9, 0.9)) == {0, 2}


@pytest.mark.parametrize(("n_features", "n_seen"), [(100, 35), (10, 6), (4, 4)])
def test_a_search_sees_a_share_of_the_features_but_never_very_few(n_features, n_seen):
    odds = odds_of_sample(np.ones(n_features), 0.35, np.random.default_rng(0))
    assert np.count_nonzero(odds) == n_seen


@pytest.mark.parametrize(("n_features", "odds"), [(100, 2), (10_000, 4)])
def test_the_odds_in_a_sample_are_flatter_unless_features_are_many(n_features, odds):
    assert odds_of_sample(np.full(n_features, 4.0), 0.35, np.random.default_rng(0)).max() == odds


def found(index, weights):
    settings = PoolSettings(n_searches=3, population_size=30, generations=3)
    batch = SearchRun(weights=weights, odds=np.ones(3), settings=settings, seeds=(0,))
    return search_batches(index, [batch], SILENT)[0]


def test_what_a_batch_finds_is_pruned():
    bags, labels = planted.easy()
    index = index_of([np.repeat(bag, 20, axis=0) for bag in bags])
    rules = [rule_of(index, chain) for chain in found(index, signs(labels))]
    assert {str(rule.quantifier) for rule in rules if rule.n_conditions} == {"ANY instance"}


@pytest.mark.parametrize("seed", range(5))
def test_pruning_costs_no_seen_bag_and_leaves_no_idle_condition(seed):
    rng = np.random.default_rng(seed)
    x, weights = rng.random((40, 6, 3)), rng.choice([-1, 0, 1], 40).astype(np.float32)
    index = index_of(x)
    rows = BagColumns({f"f{i}": x[..., i].ravel() for i in range(3)}, np.arange(41) * 6)
    breeder = Breeder(index, weights, PoolSettings(n_searches=1, population_size=60, generations=1))
    brood = breeder.new_brood(np.ones(3), random_stream(seed))
    chains = breeder.offspring(brood, NO_PARENTS, SILENT).chains
    breeder.prune(pruned := chains.copy(), SILENT)

    def is_as_good(rule, other):
        lead = 1 * rule.fires(rows) - other.fires(rows)
        return lead[weights > 0].sum() >= 0 >= lead[weights < 0].sum()

    assert (pruned != chains).any()
    for before, after in zip(chains, pruned, strict=True):
        rule = rule_of(index, after)
        assert is_as_good(rule, rule_of(index, before))
        assert not any(is_as_good(rule.without(i), rule) for i in range(rule.n_conditions))


def test_a_pool_has_each_rule_once_and_knows_who_found_it():
    index = index_of(planted.easy()[0])
    a, b = at_least(index, 0, 3), at_least(index, 1, 0.5)
    pool = Pool(index, [np.array([chain_of(a, b), chain_of(a)]), np.array([chain_of(b, a)])])
    assert [pool.lengths[places].tolist() for places in pool.found_by] == [[2, 1], [2]]
    assert len(pool.rules()) == 2


@pytest.mark.parametrize("for_target", [True, False])
def test_a_rule_is_polished_for_the_class_that_it_speaks_for(for_target):
    values = np.arange(1000)
    index = index_of(values[:, None])
    pool = Pool(index, [chain_of(at_least(index, 0, 480))[None]])
    rule = pool.finished(
        0, (values > 503) == for_target, np.ones(1000), pool.fired(SILENT)[:, 0], SILENT
    )
    assert str(rule) == "ANY instance: f0 >= 503.5"
