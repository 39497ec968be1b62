"""The votes of a chain's matches, by which a next condition is chosen.

With ANY, one right condition of a box often fires on every bag, so counts of bags give evolution
nothing to climb. The instances do: each bag spreads one vote over its matches.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import ONE, by_address, kernel, large_part, part
from orangecontrib.mil.search.grammar import literal_at, n_levels
from orangecontrib.mil.search.index.bitsets import NO_SLOT, Store, add_literal, make_room
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.codes import MISSING
from orangecontrib.mil.search.index.counting import MatchCounts, count_matches, new_match_counts
from orangecontrib.mil.search.index.layout import (
    bit_of,
    bits_before,
    block_of,
    first_position,
    without_first,
)
from orangecontrib.mil.search.streams import uniform

POSITIVE, NEGATIVE = 0, 1
# When not all bags vote, about this many instances do at most, and this share of the table's.
LEAST_VOTERS, VOTER_SHARE = 10_000, 1 / 32
LANES = 4  # voters take turns among so many sums: in one, a vote would wait for the one before


@by_address
class Ballot(NamedTuple):
    """The voters are the matches of some bags, the positive bags' first."""

    positions: np.ndarray  # (instances,) of each voter
    votes: np.ndarray  # (instances,) each class's sum to one
    ends: np.ndarray  # (2,) where the POSITIVE and the NEGATIVE voters end
    tally: np.ndarray  # (2, codes) each class's votes for each code of one feature
    lanes: np.ndarray  # (LANES, codes) scratch, 0 between tallies but for MISSING
    counts: MatchCounts
    word_starts: np.ndarray  # (positions + 1,) where each one's stretch of `words` starts
    words: np.ndarray  # (occurrences,) both are empty if there is no word


def new_ballot(index: Index) -> Ballot:
    n, (word_starts, words) = int(index.layout.sizes.sum()), index.words_at
    return Ballot(
        positions=np.empty(n, np.uint32),
        votes=np.empty(n, np.float32),
        ends=np.zeros(2, np.int64),
        tally=np.zeros((2, MISSING + 1)),
        lanes=np.zeros((LANES, MISSING + 1)),
        counts=new_match_counts(index.layout),
        word_starts=word_starts,
        words=words,
    )


@part
def voters_of(ballot: Ballot, side: int) -> slice:
    return slice(ballot.ends[POSITIVE] if side == NEGATIVE else 0, ballot.ends[side])


@part
def n_voters(ballot: Ballot) -> int:
    return ballot.ends[NEGATIVE]


@kernel
def collect_votes(
    store: Store,
    ballot: Ballot,
    weights: np.ndarray,  # (bags,) signed
    share: float,
    stream: np.ndarray,
) -> None:
    """Enter `store.matches` for a random share of the bags."""
    guards, sizes, n_matches = store.layout.guards, store.layout.sizes, ballot.counts.in_bag
    count_matches(store.matches, guards, ballot.counts)
    if share < 1:
        enough = LEAST_VOTERS + VOTER_SHARE * len(ballot.votes)
        nearly_all = ballot.counts.before_block[-1]  # the matches, but for the last block's
        share = share if share * nearly_all < enough else enough / nearly_all
    n = 0
    for side in range(2):
        first, total = n, 0.0
        for bag in range(len(guards)):
            weight = weights[bag] if side == POSITIVE else -weights[bag]
            if weight <= 0 or n_matches[bag] == 0 or uniform(stream) >= share:
                continue
            total += weight
            start = guards[bag] - sizes[bag]
            block, vote = block_of(start), weight / n_matches[bag]
            rest = store.matches[block] & ~bits_before(start)
            for _ in range(n_matches[bag]):
                while rest == 0:
                    block += ONE
                    rest = store.matches[block]
                ballot.positions[n] = first_position(block, rest)
                ballot.votes[n] = vote
                rest = without_first(rest)
                n += 1
        for i in range(first, n):
            ballot.votes[i] /= total
        ballot.ends[side] = n


@large_part
def tally_votes(store: Store, ballot: Ballot, feature: int) -> None:
    """Fill `ballot.tally`. The code of a word is 1 where it is present, and otherwise 0."""
    is_word, slot = feature >= len(store.values.codes), NO_SLOT
    if is_word:
        make_room(store)
        present = literal_at(store.grammar, feature, 1, negated=False)
        slot = store.slot_of[present]
        slot = slot if slot != NO_SLOT else add_literal(store, present)
    lanes, n_codes = ballot.lanes, n_levels(store.grammar, feature) + 1
    for side in range(2):
        tally, voters = ballot.tally[side], voters_of(ballot, side)
        positions, votes = ballot.positions[voters], ballot.votes[voters]
        if is_word:
            for i in range(len(votes)):
                bit = store.bits[slot, block_of(positions[i])] & bit_of(positions[i])
                lanes[i % LANES, np.uint64(bit != 0)] += votes[i]
        else:
            _add_votes(store.values.codes[feature], positions, votes, lanes)
        for code in range(n_codes):
            tally[code] = (lanes[0, code] + lanes[1, code]) + (lanes[2, code] + lanes[3, code])
        for lane in range(LANES):
            for code in range(n_codes):
                lanes[lane, code] = 0


@part
def _add_votes(
    codes: np.ndarray, positions: np.ndarray, votes: np.ndarray, lanes: np.ndarray
) -> None:
    """The codes of a turn are read together, so that their waits for memory overlap."""
    for turn in range(len(votes) // LANES):
        i = LANES * turn
        a, b = codes[positions[i]], codes[positions[i + 1]]
        c, d = codes[positions[i + 2]], codes[positions[i + 3]]
        lanes[0, a] += votes[i]
        lanes[1, b] += votes[i + 1]
        lanes[2, c] += votes[i + 2]
        lanes[3, d] += votes[i + 3]
    for i in range(len(votes) - len(votes) % LANES, len(votes)):
        lanes[0, codes[positions[i]]] += votes[i]
