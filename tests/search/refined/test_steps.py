import re

import numpy as np
import pytest

from orangecontrib.mil.search.chains import (
    N_GENES,
    ONE_MATCH,
    QUANTIFIER,
    chain_key,
    literals_of,
    new_chains,
)
from orangecontrib.mil.search.grammar import feature_of, level_of
from orangecontrib.mil.search.published.variation import Parents
from orangecontrib.mil.search.refined.breeder import Variation, breed, cut_back
from orangecontrib.mil.search.refined.scoring import FIT_COUNT, FIT_SHARE
from orangecontrib.mil.search.streams import new_memo, random_stream
from tests.search.problems import at_least, chain_of, index_of, rule_of


@pytest.fixture(scope="module")
def index():
    return index_of(np.random.default_rng(0).random((50, 10, 4)))


def chain_on(index, *features, **options):
    return chain_of(*(at_least(index, feature, 0.5) for feature in features), **options)


def offspring(index, *chains, crossover_rate=0.0, mutation_rate=1.0):
    """Only the last feature can be drawn."""
    variation = Variation(
        grammar=index.grammar,
        cumulative_odds=np.eye(len(index.column_of))[-1],
        quantifiers=np.array([ONE_MATCH, FIT_COUNT, FIT_SHARE]),
        tried=new_memo(4000),
        crossover_rate=crossover_rate,
        mutation_rate=mutation_rate,
    )
    parents, population = Parents(np.array(chains), np.zeros(len(chains))), new_chains(600, 6)
    return population[: breed(variation, parents, population, random_stream(0))]


@pytest.fixture(scope="module")
def children(index):
    return offspring(index, chain_on(index, 0, 1, 2))


def shape(index, chain):
    """Such as "0 AND (1 OR 2)": the features alone."""
    return re.sub(r"f(\d) \S+ [\d.]+", r"\1", str(rule_of(index, chain).antecedent))


@pytest.mark.parametrize(
    ("step", "reads"),
    [
        ("add", "3 AND 0 AND 1 AND 2"),
        ("add on the same feature", "0 AND 1 AND 1 AND 2"),
        ("replace", "0 AND 3 AND 2"),
        ("drop", "0 AND 2"),
        ("an alternative to all", "3 OR (0 AND 1 AND 2)"),
        ("an alternative to one", "1 AND 2 AND (3 OR 0)"),
    ],
)
def test_each_kind_of_step_is_taken(index, children, step, reads):
    def terms(text):
        return sorted(text.split(" AND ")) if "OR" not in text else text

    shapes = [terms(shape(index, child)) for child in children if child[QUANTIFIER] == ONE_MATCH]
    assert terms(reads) in shapes


def test_a_threshold_moves_to_each_nearby_cut(index, children):
    parent, grammar = literals_of(chain_on(index, 0, 1, 2)), index.grammar
    moves = {
        (feature_of(grammar, new), level_of(grammar, new) - level_of(grammar, old))
        for child in children[children[:, N_GENES] == 3]
        for old, new in zip(parent, literals_of(child), strict=True)
    }
    assert moves >= {(feature, by) for feature in range(3) for by in (-4, -3, -2, -1, 1, 2, 3, 4)}


def test_the_quantifier_changes_its_kind(children):
    assert set(children[:, QUANTIFIER]) == {ONE_MATCH, FIT_COUNT, FIT_SHARE}


def test_a_count_is_mostly_fitted_anew_and_sometimes_inherited(index):
    quantifiers = offspring(index, chain_on(index, 0, 1, quantifier=5))[:, QUANTIFIER]
    assert np.mean(quantifiers == FIT_COUNT) > np.mean(quantifiers == 5) > 0.1


def test_no_chain_is_bred_twice_and_another_is_tried_in_its_place(children):
    with np.errstate(over="ignore"):  # a hash wraps around
        assert len({chain_key(child) for child in children}) == len(children) > 400


def test_crossover_joins_the_start_of_one_parent_to_the_end_of_another(index):
    parents = chain_on(index, 0, 1), chain_on(index, 2, 3)
    children = offspring(index, *parents, crossover_rate=1.0, mutation_rate=0.0)
    assert {"0 AND 3", "2 AND 1"} <= {shape(index, child) for child in children}


def test_seeds_are_parents_cut_back_to_any_length(index):
    parent, seeds = chain_on(index, 0, 1, 2), new_chains(40, 6)
    cut_back(Parents(parent[None], np.zeros(1)), seeds, random_stream(0))
    assert set(seeds[:, N_GENES]) == {0, 1, 2, 3}
    assert all(set(literals_of(seed)) <= set(literals_of(parent)) for seed in seeds)
