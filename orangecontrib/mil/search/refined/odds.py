"""Drawing features: those that tell the classes apart by themselves come up more often."""

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.search.chains import new_chains
from orangecontrib.mil.search.compiled import kernel, part
from orangecontrib.mil.search.index.bitsets import Store, match, new_store
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.layout import n_positions
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.refined.splits import best_split, contrast
from orangecontrib.mil.search.refined.votes import (
    NEGATIVE,
    POSITIVE,
    Ballot,
    collect_votes,
    n_voters,
    new_ballot,
    tally_votes,
    voters_of,
)
from orangecontrib.mil.search.streams import random_stream, uniform

FAVOURED_FEATURES = 5  # the odds have halved after so many ranks
CELLS_PER_REPORT = 1 << 25


def feature_odds(index: Index, weights: np.ndarray, report: Checkpoint) -> dict[int, np.ndarray]:
    """(features,) for each sign: 1 for bags with these signed weights, and -1 for the opposite."""
    store, ballot = new_store(index, max_conditions=1), new_ballot(index)
    match(store, new_chains(1, max_conditions=1)[0])  # with no condition, every instance votes
    collect_votes(store, ballot, weights, share=1.0, stream=random_stream(0))
    scores = np.zeros((len(index.values.codes), 2))
    step = max(1, CELLS_PER_REPORT // len(ballot.votes))
    for start in range(0, len(scores), step):
        report(0.0)
        _score_features(store, ballot, start, scores[start : start + step])
    scores = np.concatenate([scores, _word_scores(index, ballot)])
    odds = 1 / (FAVOURED_FEATURES + np.argsort(np.argsort(-scores.T, kind="stable")))
    return {1: odds[POSITIVE], -1: odds[NEGATIVE]}


@part
def draw_feature(cumulative_odds: np.ndarray, stream: np.ndarray) -> int:
    """By bisection of `cumulative_odds`, (features,)."""
    drawn = uniform(stream) * cumulative_odds[-1]
    low, high = 0, len(cumulative_odds) - 1
    while low < high:
        middle = (low + high) // 2
        low, high = (middle + 1, high) if cumulative_odds[middle] <= drawn else (low, middle)
    return low


@part
def can_be_drawn(cumulative_odds: np.ndarray, feature: int) -> bool:
    return cumulative_odds[feature] > (cumulative_odds[feature - 1] if feature else 0)


@kernel
def _score_features(store: Store, ballot: Ballot, first: int, scores: np.ndarray) -> None:
    """Fill `scores`, (n, side), for n features from the first on."""
    for i in range(len(scores)):
        tally_votes(store, ballot, first + i)
        for side in range(2):
            scores[i, side] = best_split(store.grammar, ballot, first + i, side).score


def _word_scores(index: Index, ballot: Ballot) -> np.ndarray:
    """(words, side), in one sparse product: a bit set for each word would be slow."""
    starts, positions = index.values.word_starts, index.values.word_positions
    if not len(positions):
        return np.zeros((len(starts) - 1, 2))
    votes = np.zeros((n_positions(index.layout), 2), np.float32)
    for side in (POSITIVE, NEGATIVE):
        voters = voters_of(ballot, side)
        votes[ballot.positions[voters], side] = ballot.votes[voters]
    flags = np.ones(len(positions), np.float32)
    words = sp.csr_matrix((flags, positions, starts), shape=(len(starts) - 1, len(votes)))
    positive, negative = (words @ votes).astype(float).T
    lead = contrast(positive, negative, n_voters(ballot))
    sides = index.grammar.sides[len(index.values.codes) :]
    leads = np.column_stack([lead, -lead])
    return np.maximum(leads * sides[:, :1], -leads * sides[:, 1:])
