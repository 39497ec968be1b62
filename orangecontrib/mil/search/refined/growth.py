"""Growing chains greedily, a condition or an interval at a time."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import (
    GENES,
    N_GENES,
    QUANTIFIER,
    capacity,
    copy_row,
    insert_gene,
    joins_by_or,
    literal_in,
    new_gene,
)
from orangecontrib.mil.search.compiled import by_address, kernel, part
from orangecontrib.mil.search.grammar import (
    Grammar,
    feature_of,
    is_allowed,
    is_negated,
    is_numeric,
    literal_at,
)
from orangecontrib.mil.search.index.bitsets import Store, match
from orangecontrib.mil.search.refined.odds import can_be_drawn, draw_feature
from orangecontrib.mil.search.refined.splits import NO_LITERAL, Split, best_split
from orangecontrib.mil.search.refined.votes import (
    POSITIVE,
    Ballot,
    collect_votes,
    n_voters,
    tally_votes,
)
from orangecontrib.mil.search.streams import below, uniform

FEATURES_TRIED = 8
VOTING_SHARE = 0.75  # of the bags, drawn anew for each step so that growths differ
VOTERS_WORD_RATE = 0.5  # of trying a word that a positive voter has, in place of a drawn feature
UNGUIDED_RATE = 0.5  # of starting from such a word untried: words of a pair give no sign alone
NO_WORD = -1


@by_address
class Growth(NamedTuple):
    ballot: Ballot
    weights: np.ndarray  # (bags,) signed
    cumulative_odds: np.ndarray  # (features,)
    quantifiers: np.ndarray  # (kinds,) those allowed, of ONE_MATCH, FIT_COUNT and FIT_SHARE


@kernel
def grow(
    store: Store,
    growth: Growth,
    seeds: np.ndarray,  # (n, chain) grown in place
    stages: np.ndarray,  # (n * max_conditions * quantifiers, chain) out
    stream: np.ndarray,
) -> int:
    """Put every stage of each seed's growth in `stages`, under each quantifier, and count them."""
    n = 0
    for i in range(len(seeds)):
        chain = seeds[i]
        for _ in range(capacity(chain)):
            if not _grow_once(store, growth, chain, stream):
                break
            for quantifier in growth.quantifiers:
                copy_row(chain, stages[n])
                stages[n, QUANTIFIER] = quantifier
                n += 1
    return n


@part
def _grow_once(store: Store, growth: Growth, chain: np.ndarray, stream: np.ndarray) -> bool:
    """Narrow the chain with the best of a few features. False if it cannot be narrowed."""
    if chain[N_GENES] == capacity(chain):
        return False
    ballot = growth.ballot
    match(store, chain)
    collect_votes(store, ballot, growth.weights, VOTING_SHARE, stream)
    if not 0 < ballot.ends[POSITIVE] < n_voters(ballot):
        return False
    best = Split(0.0, NO_LITERAL, NO_LITERAL)
    unguided = len(ballot.words) > 0 and chain[N_GENES] == 0 and uniform(stream) < UNGUIDED_RATE
    for _ in range(FEATURES_TRIED):
        feature = draw_feature(growth.cumulative_odds, stream)
        word = _voters_word(ballot, len(store.values.codes), stream)
        if word != NO_WORD and can_be_drawn(growth.cumulative_odds, word):
            feature = word
            if unguided and is_allowed(store.grammar, word, False):
                best = Split(1.0, literal_at(store.grammar, word, 1, negated=False), NO_LITERAL)
                break
        tally_votes(store, ballot, feature)
        split = best_split(store.grammar, ballot, feature, POSITIVE)
        if split.score > best.score:
            best = split
    for literal in (best.literal, best.upper_bound):
        if literal != NO_LITERAL and chain[N_GENES] < capacity(chain):
            _narrow(store.grammar, chain, literal)
    return best.score > 0


@part
def _voters_word(ballot: Ballot, first_word: int, stream: np.ndarray) -> int:
    """Now and then, the feature of some word in some positive voter."""
    if len(ballot.words) == 0 or uniform(stream) >= VOTERS_WORD_RATE:
        return NO_WORD
    position = ballot.positions[below(stream, ballot.ends[POSITIVE])]
    start, end = ballot.word_starts[position], ballot.word_starts[position + 1]
    return first_word + ballot.words[start + below(stream, end - start)] if end > start else NO_WORD


@part
def _narrow(grammar: Grammar, chain: np.ndarray, literal: int) -> None:
    """AND the literal on in front, in place of a leading bound on the same side of its feature."""
    feature, gene = feature_of(grammar, literal), new_gene(literal, is_or=False)
    for i in range(chain[N_GENES] if is_numeric(grammar, feature) else 0):
        if joins_by_or(chain[GENES + i]) and i < chain[N_GENES] - 1:
            break
        other = literal_in(chain[GENES + i])
        if feature_of(grammar, other) == feature and is_negated(other) == is_negated(literal):
            chain[GENES + i] = gene
            return
    insert_gene(chain, 0, gene)
