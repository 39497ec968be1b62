from itertools import product

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.search.chains import (
    CONNECTIVE_BIT,
    CUT_BITS,
    GENES,
    N_GENES,
    NEGATION_BIT,
    ONE_MATCH,
    QUANTIFIER,
    literal_in,
    literals_of,
    new_chains,
)
from orangecontrib.mil.search.grammar import feature_of, is_set, level_of, levels_in, n_levels
from orangecontrib.mil.search.index.build import build_index
from orangecontrib.mil.search.problem import Breeding
from orangecontrib.mil.search.published.variation import (
    Parents,
    derive_population,
    mate,
    new_mating,
)
from orangecontrib.mil.search.refined import breeder
from orangecontrib.mil.search.streams import new_memo, random_stream
from tests.search.problems import awkward_problem

SEEDS = st.integers(0, 10**6)


def derived(seed, n, limit):
    grammar = build_index(awkward_problem(seed)[0], SILENT).grammar
    chains = new_chains(n, limit)
    derive_population(grammar, chains, random_stream(seed))
    return grammar, chains


def bred(grammar, parents, crossover, mutation, n=101):
    limit = parents.shape[1] - GENES
    settings = Breeding(
        population_size=n,
        generations=1,
        crossover_rate=crossover,
        mutation_rate=mutation,
        max_conditions=limit,
    )
    offspring, fitness = new_chains(n, limit), np.zeros(len(parents))
    mate(new_mating(grammar, settings), Parents(parents, fitness), offspring, random_stream(1))
    return offspring


def assert_grammatical(grammar, chains, shortest, sets=False):
    for chain in chains:
        assert shortest <= chain[N_GENES] <= len(chain) - GENES
        assert chain[QUANTIFIER] == ONE_MATCH
        for literal in literals_of(chain):
            levels = (
                levels_in(literal) if sets and is_set(literal) else [level_of(grammar, literal)]
            )
            assert (
                1 <= min(levels) <= max(levels) <= n_levels(grammar, feature_of(grammar, literal))
            )


def genes(chain):
    *joined, last = chain[GENES : GENES + chain[N_GENES]].tolist()
    return (*joined, last & ~CONNECTIVE_BIT)


@given(SEEDS, st.integers(1, 6))
def test_every_offspring_is_grammatical_and_within_the_size_limit(seed, limit):
    grammar, chains = derived(seed, 20, limit)
    for _ in range(3):
        assert_grammatical(grammar, chains, 1)
        chains = bred(grammar, chains, 1.0, 1.0)
    odds = np.arange(1.0, len(grammar.first_cut))
    variation = breeder.Variation(grammar, odds, np.array([ONE_MATCH]), new_memo(500), 0.5, 1.0)
    for _ in range(3):
        offspring = new_chains(50, limit)
        n = breeder.breed(
            variation, Parents(chains, np.zeros(len(chains))), offspring, random_stream(seed)
        )
        assert_grammatical(grammar, offspring[:n], 0, sets=True)
        chains = offspring[:n] if n else chains


def swaps(grammar, a, b, limit):
    """Every chain that `a` can become by taking a compatible node of `b`."""
    yield genes(a)
    own, other = (chain[GENES : GENES + chain[N_GENES]].tolist() for chain in (a, b))
    for i, j in product(range(len(own)), range(len(other))):
        numeric = [
            feature_of(grammar, literal_in(g)) < grammar.n_numeric for g in (own[i], other[j])
        ]
        nodes = [~CONNECTIVE_BIT]
        nodes += [NEGATION_BIT, CUT_BITS] * int(numeric[0] == numeric[1])
        nodes += [CONNECTIVE_BIT] * (i < len(own) - 1 and j < len(other) - 1)
        children = [[*own[:i], own[i] & ~n | other[j] & n, *own[i + 1 :]] for n in nodes]
        for child in [*children, own[:i] + other[j:]]:
            if len(child) <= limit:
                yield (*child[:-1], child[-1] & ~CONNECTIVE_BIT)


@given(SEEDS)
def test_crossover_makes_exactly_the_swaps_of_compatible_nodes(seed):
    grammar, parents = derived(seed, 2, 3)
    parents[1, N_GENES] = parents[0, N_GENES]  # so that the tournaments favour neither
    parents[:, GENES:][parents[:, GENES:] == 0] = parents[0, GENES]
    possible = {child for a, b in product(parents, parents) for child in swaps(grammar, a, b, 3)}
    assert {genes(child) for child in bred(grammar, parents, 1.0, 0.0, 6000)} == possible


def test_the_first_lengths_are_uniform_up_to_the_limit():
    lengths = derived(0, 5000, 5)[1][:, N_GENES]
    assert np.allclose(np.bincount(lengths), [0, *[1000] * 5], atol=100)


def test_without_variation_the_offspring_are_their_parents():
    grammar, parents = derived(0, 5, 4)
    assert {*map(genes, bred(grammar, parents, 0.0, 0.0))} <= {*map(genes, parents)}
    assert len({*map(genes, bred(grammar, parents, 0.0, 1.0))} - {*map(genes, parents)}) > 30
