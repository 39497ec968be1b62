"""The refined search's variation: small steps from a parent, never to a chain already tried."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import (
    GENES,
    N_GENES,
    ONE_MATCH,
    QUANTIFIER,
    capacity,
    chain_key,
    copy_row,
    graft,
    insert_gene,
    literal_in,
    new_gene,
    remove_genes,
    with_literal,
)
from orangecontrib.mil.search.compiled import by_address, kernel, part
from orangecontrib.mil.search.grammar import (
    Grammar,
    feature_of,
    is_negated,
    is_set,
    level_of,
    literal_at,
    member,
    members_in,
    n_levels,
    n_set_levels,
    random_literal,
    set_literal,
)
from orangecontrib.mil.search.memo import memo_slot
from orangecontrib.mil.search.published.mating import Parents, tournament
from orangecontrib.mil.search.refined.fitting import unfitted
from orangecontrib.mil.search.refined.odds import draw_feature
from orangecontrib.mil.search.streams import below, coin, uniform

ATTEMPTS = 8  # at a new chain, for each place in the population
ADD, REPLACE, MOVE, DROP = 0.25, 0.4, 0.75, 0.87  # cumulative; the rest change the quantifier
SAME_FEATURE_RATE = 0.2  # of a new condition: the way to an interval
OR_RATE = 0.15  # of an added condition
LONGEST_MOVE = 8  # in cuts
REFIT_RATE = 0.7  # of a count or a share


@by_address
class Variation(NamedTuple):
    grammar: Grammar
    cumulative_odds: np.ndarray  # (features,)
    quantifiers: np.ndarray  # (kinds,) those allowed, of ONE_MATCH, FIT_COUNT and FIT_SHARE
    tried: np.ndarray  # a memo of chains
    crossover_rate: float
    mutation_rate: float


@kernel
def breed(
    variation: Variation, parents: Parents, population: np.ndarray, stream: np.ndarray
) -> int:
    """Put new offspring at the start of `population`, (n, chain), and return their number."""
    n = 0
    for _ in range(len(population)):
        child = population[n]
        for _attempt in range(ATTEMPTS):
            copy_row(parents.chains[tournament(parents, stream)], child)
            if uniform(stream) < variation.crossover_rate:
                donor = parents.chains[tournament(parents, stream)]
                place = below(stream, child[N_GENES] + 1)
                graft(child, place, donor, below(stream, donor[N_GENES]))
            if uniform(stream) < variation.mutation_rate:
                _step(variation, child, stream)
            if child[QUANTIFIER] != ONE_MATCH and uniform(stream) < REFIT_RATE:
                child[QUANTIFIER] = unfitted(child[QUANTIFIER])
            key = chain_key(child)
            slot = memo_slot(variation.tried, key)
            if variation.tried[slot] != key:
                variation.tried[slot] = key
                n += 1
                break
    return n


@kernel
def cut_back(parents: Parents, seeds: np.ndarray, stream: np.ndarray) -> None:
    """Fill `seeds`, (n, chain), with parents that have lost some conditions, to be grown again."""
    for i in range(len(seeds)):
        seed = seeds[i]
        copy_row(parents.chains[tournament(parents, stream)], seed)
        for _ in range(below(stream, seed[N_GENES] + 1)):
            place = below(stream, seed[N_GENES])
            remove_genes(seed, place, place + 1)


@part
def _step(variation: Variation, chain: np.ndarray, stream: np.ndarray) -> None:
    grammar, length = variation.grammar, chain[N_GENES]
    place, kind = below(stream, length), uniform(stream)
    gene = chain[GENES + place]
    if length == 0 or kind < REPLACE:
        if length > 0 and uniform(stream) < SAME_FEATURE_RATE:
            feature = feature_of(grammar, literal_in(gene))
        else:
            feature = draw_feature(variation.cumulative_odds, stream)
        literal = random_literal(grammar, feature, stream)
        if length == 0 or (kind < ADD and length < capacity(chain)):
            _add_condition(chain, place, literal, stream)
        else:
            chain[GENES + place] = with_literal(gene, literal)
    elif kind < MOVE:
        chain[GENES + place] = with_literal(gene, _moved(grammar, literal_in(gene), stream))
    elif kind < DROP:
        remove_genes(chain, place, place + 1)
    else:
        chain[QUANTIFIER] = variation.quantifiers[below(stream, len(variation.quantifiers))]


@part
def _add_condition(chain: np.ndarray, place: int, literal: int, stream: np.ndarray) -> None:
    """An OR offers an alternative to all that follows it. To be the alternative to one condition,
    it has to go to the chain's end, and that condition with it."""
    length, is_or = chain[N_GENES], uniform(stream) < OR_RATE
    if is_or and length > 0 and coin(stream):
        gene, last = chain[GENES + place], length - 1
        remove_genes(chain, place, place + 1)
        if last > 0:
            chain[GENES + last - 1] = new_gene(literal_in(chain[GENES + last - 1]), is_or=False)
        insert_gene(chain, last, gene)
        place = last
    insert_gene(chain, place, new_gene(literal, is_or))


@part
def _moved(grammar: Grammar, literal: int, stream: np.ndarray) -> int:
    """The literal with a nearby cut of its feature, if there is one that way. Where there are
    sets, with one category more or less."""
    feature = feature_of(grammar, literal)
    if level_of(grammar, literal) <= n_set_levels(grammar, feature):
        members = members_in(literal) if is_set(literal) else member(level_of(grammar, literal))
        members ^= member(1 + below(stream, n_set_levels(grammar, feature)))
        return set_literal(grammar, feature, members, is_negated(literal)) if members else literal
    distance = 1 + int(LONGEST_MOVE * uniform(stream) * uniform(stream))  # mostly short
    level = level_of(grammar, literal) + (distance if coin(stream) else -distance)
    highest = n_levels(grammar, feature)
    level = 1 if level < 1 else highest if level > highest else level
    return literal_at(grammar, feature, level, is_negated(literal))
