"""SPEA2's step 6: tournaments pick the parents, and variation makes the next population."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import N_GENES, copy_row, new_chains
from orangecontrib.mil.search.compiled import by_address, kernel, part
from orangecontrib.mil.search.grammar import Grammar
from orangecontrib.mil.search.published.crossover import cross
from orangecontrib.mil.search.published.mutation import mutate
from orangecontrib.mil.search.settings import Breeding
from orangecontrib.mil.search.streams import below, uniform


@by_address
class Parents(NamedTuple):
    chains: np.ndarray  # (members, chain)
    fitness: np.ndarray  # (members,) lower is better


@by_address
class Mating(NamedTuple):
    grammar: Grammar
    crossover_rate: float
    mutation_rate: float
    spare: np.ndarray  # a chain, for a mutation's new subtree
    left_over: np.ndarray  # a chain, for the child that a population of odd size has no room for


def new_mating(grammar: Grammar, settings: Breeding) -> Mating:
    spare, left_over = new_chains(2, settings.max_conditions)
    return Mating(
        grammar=grammar,
        crossover_rate=settings.crossover_rate,
        mutation_rate=settings.mutation_rate,
        spare=spare,
        left_over=left_over,
    )


@part
def tournament(parents: Parents, stream: np.ndarray) -> int:
    """The fitter of two random members. An exact tie goes to the shorter rule."""
    chains, fitness = parents.chains, parents.fitness
    a, b = below(stream, len(fitness)), below(stream, len(fitness))
    if fitness[a] == fitness[b]:
        return a if chains[a, N_GENES] <= chains[b, N_GENES] else b
    return a if fitness[a] < fitness[b] else b


@kernel
def mate(mating: Mating, parents: Parents, population: np.ndarray, stream: np.ndarray) -> None:
    """Fill `population`, (n, chain), with offspring."""
    for i in range(0, len(population), 2):
        daughter = population[i]
        son = population[i + 1] if i + 1 < len(population) else mating.left_over
        mother = parents.chains[tournament(parents, stream)]
        father = parents.chains[tournament(parents, stream)]
        copy_row(mother, daughter)
        copy_row(father, son)
        if uniform(stream) < mating.crossover_rate:
            cross(mating.grammar, mother, father, daughter, son, stream)
        for child in (daughter, son):
            if uniform(stream) < mating.mutation_rate:
                mutate(mating.grammar, child, mating.spare, stream)
