"""Making rules: deriving them from the grammar, and crossing and mutating their derivation trees.

    antecedent := comparison | OR comparison antecedent | AND comparison antecedent
    comparison := (< | >=) feature number | (CONTAIN | NOT_CONTAIN) feature value

The tree of a chain has, for each condition, a node of each kind below, but the last condition has
no connective. So a node is a place in the chain and a kind, and no tree is ever built.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import (
    CONNECTIVE_BIT,
    CUT_BITS,
    GENES,
    N_GENES,
    NEGATION_BIT,
    capacity,
    copy_row,
    graft,
    literal_in,
    new_chains,
    new_gene,
    with_literal,
)
from orangecontrib.mil.search.compiled import by_address, int64, kernel, part
from orangecontrib.mil.search.grammar import (
    Grammar,
    feature_of,
    is_numeric,
    n_features,
    on_allowed_side,
    random_literal,
)
from orangecontrib.mil.search.problem import Breeding
from orangecontrib.mil.search.streams import below, coin, uniform

ANTECEDENT, COMPARISON, COMPARATOR, FEATURE_AND_VALUE, CONNECTIVE = range(5)
# The bits of a gene that each kind of node stands for. An antecedent is more than one gene.
NODE_BITS = (0, NEGATION_BIT | CUT_BITS, NEGATION_BIT, CUT_BITS, CONNECTIVE_BIT)


@kernel
def derive_population(grammar: Grammar, population: np.ndarray, stream: np.ndarray) -> None:
    """Fill `population`, (n, chain), with random chains whose lengths are uniform."""
    for member in range(len(population)):
        chain = population[member]
        chain[N_GENES] = 1 + below(stream, capacity(chain))
        for i in range(chain[N_GENES]):
            chain[GENES + i] = new_gene(_derive_comparison(grammar, stream), coin(stream))


@part
def derive_antecedent(grammar: Grammar, chain: np.ndarray, stream: np.ndarray) -> bool:
    """Each of its three productions is as likely. False if it runs over the size limit."""
    for i in range(capacity(chain)):
        production = uniform(stream)
        chain[GENES + i] = new_gene(_derive_comparison(grammar, stream), production > 2 / 3)
        if production < 1 / 3:
            chain[N_GENES] = i + 1
            return True
    return False


@part
def _derive_comparison(grammar: Grammar, stream: np.ndarray) -> int:
    return random_literal(grammar, below(stream, n_features(grammar)), stream)


@part
def random_node(chain: np.ndarray, stream: np.ndarray) -> tuple[int, int]:
    """Its place and its kind."""
    n_kinds = np.uint64(len(NODE_BITS))  # an unsigned division is quicker
    node = np.uint64(below(stream, len(NODE_BITS) * chain[N_GENES] - 1))
    return int64(node // n_kinds), int64(node % n_kinds)


@part
def with_node(grammar: Grammar, gene: int, kind: int, donor: int) -> int:
    """The gene with one node, of any kind but an antecedent, taken from the donor gene. A
    comparator that steering forbids for the feature gives way to the other."""
    gene = gene & ~NODE_BITS[kind] | donor & NODE_BITS[kind]
    return with_literal(gene, on_allowed_side(grammar, literal_in(gene)))


@part
def compares_numbers(grammar: Grammar, gene: int) -> bool:
    """Which of a comparison's two productions the gene came from."""
    return is_numeric(grammar, feature_of(grammar, literal_in(gene)))


# --- Crossover: two parents swap the subtrees of compatible nodes

NO_NODE = -1


@part
def cross(
    grammar: Grammar,
    mother: np.ndarray,
    father: np.ndarray,
    daughter: np.ndarray,
    son: np.ndarray,
    stream: np.ndarray,
) -> None:
    """All four are chains, and the children come in as copies of their parents. One that would
    run over the size limit stays so, and both do if the father has no compatible node."""
    place, kind = random_node(mother, stream)
    gene = mother[GENES + place]
    other = _compatible_place(grammar, father, kind, gene, stream)
    if other == NO_NODE:
        return
    if kind == ANTECEDENT:
        graft(daughter, place, father, other)
        graft(son, other, mother, place)
    else:
        daughter[GENES + place] = with_node(grammar, gene, kind, father[GENES + other])
        son[GENES + other] = with_node(grammar, father[GENES + other], kind, gene)


@part
def _compatible_place(
    grammar: Grammar, chain: np.ndarray, kind: int, gene: int, stream: np.ndarray
) -> int:
    """Of a random node of the chain that can be swapped with the gene's node of this kind."""
    n_places = chain[N_GENES] - (kind == CONNECTIVE)
    if n_places == 0:
        return NO_NODE
    place = below(stream, n_places)
    both_types = 0 < grammar.n_numeric < n_features(grammar)
    if both_types and kind in (COMPARATOR, FEATURE_AND_VALUE):
        place, n_compatible = NO_NODE, 0
        for i in range(n_places):
            if compares_numbers(grammar, chain[GENES + i]) == compares_numbers(grammar, gene):
                n_compatible += 1
                if below(stream, n_compatible) == 0:  # in the end each has had the same chance
                    place = i
    return place


# --- Mutation: a random node of the derivation tree is derived anew


@part
def mutate(grammar: Grammar, chain: np.ndarray, spare: np.ndarray, stream: np.ndarray) -> None:
    """In place. A chain that would run over the size limit stays as it is. `spare` is a chain."""
    place, kind = random_node(chain, stream)
    if kind == ANTECEDENT:
        if derive_antecedent(grammar, spare, stream):
            graft(chain, place, spare, 0)
        return
    first, end = 0, n_features(grammar)
    if kind == FEATURE_AND_VALUE:  # the comparator stays, and allows features of its type only
        numeric = compares_numbers(grammar, chain[GENES + place])
        first, end = (first, grammar.n_numeric) if numeric else (grammar.n_numeric, end)
    literal = random_literal(grammar, first + below(stream, end - first), stream)
    donor = new_gene(literal, coin(stream))
    chain[GENES + place] = with_node(grammar, chain[GENES + place], kind, donor)


# --- SPEA2's step 6: tournaments pick the parents, and variation makes the next population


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
