"""The votes of a chain's matches, by which a next condition is chosen.

With ANY, one right condition of a box often fires on every bag, so counts of bags give evolution
nothing to climb. The instances do: each bag spreads one vote over its matches.
"""

from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.search.chains import new_chains
from orangecontrib.mil.search.compiled import (
    ONE,
    by_address,
    int64,
    kernel,
    large_part,
    part,
    scratch,
)
from orangecontrib.mil.search.grammar import (
    Grammar,
    is_allowed,
    is_numeric,
    literal_at,
    member,
    n_levels,
    n_set_levels,
    set_literal,
)
from orangecontrib.mil.search.index.bitsets import (
    NO_SLOT,
    Store,
    add_literal,
    make_room,
    match,
    new_store,
)
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.cuts import MISSING
from orangecontrib.mil.search.index.layout import (
    MatchCounts,
    bit_of,
    bits_before,
    block_of,
    count_matches,
    first_position,
    n_positions,
    new_match_counts,
    without_first,
)
from orangecontrib.mil.search.streams import random_stream, uniform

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
    bags: np.ndarray  # (bags,) scratch: those of one class that vote
    tally: np.ndarray  # (2, codes) each class's votes for each code of one feature
    lanes: np.ndarray  # (LANES, codes) scratch, 0 between tallies but for MISSING
    left_out: np.ndarray  # (2, codes) scratch: each class's votes that a level's cut leaves out
    leads: np.ndarray  # (codes,) scratch: of the best run of codes that ends before each level
    counts: MatchCounts
    word_starts: np.ndarray  # (positions + 1,) where each one's stretch of `words` starts
    words: np.ndarray  # (occurrences,) both are empty if there is no word


def new_ballot(index: Index) -> Ballot:
    n, (word_starts, words) = int(index.layout.sizes.sum()), index.words_at
    return Ballot(
        positions=np.empty(n, np.uint32),
        votes=np.empty(n, np.float32),
        ends=scratch(2, np.int64),
        bags=scratch(len(index.layout.sizes), np.uint32),
        tally=np.zeros((2, MISSING + 1)),
        lanes=np.zeros((LANES, MISSING + 1)),
        left_out=np.zeros((2, MISSING + 1)),
        leads=np.zeros(MISSING + 1),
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
        n_bags, total = _draw_bags(ballot, weights, 1 - 2 * side, share, stream)
        for bag in ballot.bags[:n_bags]:
            start = guards[bag] - sizes[bag]
            block, vote = block_of(start), np.float32(abs(weights[bag]) / n_matches[bag]) / total
            rest = store.matches[block] & ~bits_before(start)
            for _ in range(n_matches[bag]):
                while rest == 0:
                    block += ONE
                    rest = store.matches[block]
                ballot.positions[n] = first_position(block, rest)
                ballot.votes[n] = vote
                rest = without_first(rest)
                n += 1
        ballot.ends[side] = n


@part
def _draw_bags(
    ballot: Ballot, weights: np.ndarray, sign: int, share: float, stream: np.ndarray
) -> tuple[int, float]:
    """List a share of the bags that have a match and a weight of this sign. Returns their number
    and their weight. Each bag is listed and perhaps overwritten: an `if` would be mispredicted."""
    bags, n_listed, n, total = ballot.bags, 0, 0, 0.0
    for bag in range(len(weights)):
        bags[n_listed] = bag
        n_listed += (sign * weights[bag] > 0) & (ballot.counts.in_bag[bag] > 0)
    for bag in bags[:n_listed]:
        bags[n], is_drawn = bag, uniform(stream) < share
        n, total = n + is_drawn, total + abs(weights[bag]) * is_drawn
    return n, total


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


# --- The condition, interval or set on a feature that best sets the two classes' votes apart

INTERVAL_DISCOUNT = 0.8  # an interval has two bounds to fit to noise, and costs two conditions
MEMBER_DISCOUNT = 0.97  # for each further category in a set
NOISE_FLOOR = 4  # in voters: a split that holds hardly any is not thereby certain
NO_LITERAL = -1
CUT_MASK = 511  # twice any level, and one more, fits in these bits


class Narrowing(NamedTuple):
    score: float
    literal: int
    upper_bound: int  # a second literal, for an interval; otherwise NO_LITERAL


@part
def _variance(positive: float, negative: float, voters: int) -> float:
    mean = (positive + negative) / 2
    return np.abs(mean * (1 - mean)) + NOISE_FLOOR / voters


@part
def contrast(positive: float, negative: float, voters: int) -> float:
    """The difference between two shares of votes, in units of its noise."""
    return (positive - negative) / np.sqrt(_variance(positive, negative, voters))


@part
def _rank(positive: float, negative: float, voters: int, cut: int) -> int:
    """In the order of `contrast`, with the lower `cut` first among equals, and with that cut in its
    last bits. So the best cut is the greatest of whole numbers, which vectorises."""
    lead = positive - negative
    square = np.float64(lead * np.abs(lead) / _variance(positive, negative, voters))
    return int64(square.view(np.int64) | CUT_MASK) - cut


@large_part
def best_narrowing(grammar: Grammar, ballot: Ballot, feature: int, side: int) -> Narrowing:
    """Of the feature that was last tallied. Its score is 0 if no condition favours the votes of
    `side`, which are taken for the positive ones. `_p` and `_n` are the classes."""
    positive, negative, n = ballot.tally[side], ballot.tally[1 - side], n_voters(ballot)
    levels, out_p, out_n = n_levels(grammar, feature), ballot.left_out[0], ballot.left_out[1]
    may_pass, may_fail = is_allowed(grammar, feature, False), is_allowed(grammar, feature, True)
    # Kadane's method finds the run of codes with the widest lead of positive votes: it starts where
    # the lead so far was lowest. One from level 0 is no interval, having no lower bound.
    known_p, known_n, lowest, widest = positive[0], negative[0], 0.0, 0.0
    for level in range(1, levels + 1):
        out_p[level], out_n[level], lead = known_p, known_n, known_p - known_n
        lowest = lead if lead < lowest else lowest
        ballot.leads[level] = lead = (lead - lowest) * (lowest < 0)
        widest = lead if lead > widest else widest
        known_p, known_n = known_p + positive[level], known_n + negative[level]
    for level in range(1, 0 if is_numeric(grammar, feature) else levels + 1):
        out_p[level], out_n[level], widest = known_p - positive[level], known_n - negative[level], 0

    best, top = Narrowing(0.0, NO_LITERAL, NO_LITERAL), CUT_MASK  # the rank of no lead at all
    for level in range(1, levels + 1):
        inside = _rank(known_p - out_p[level], known_n - out_n[level], n, 2 * level) * may_pass
        outside = _rank(out_p[level], out_n[level], n, 2 * level + 1) * may_fail
        better = inside if inside > outside else outside
        top = better if better > top else top
    if top > CUT_MASK:
        level, negated = (~top & CUT_MASK) // 2, top % 2 == 0
        in_p = out_p[level] if negated else known_p - out_p[level]
        in_n = out_n[level] if negated else known_n - out_n[level]
        literal = literal_at(grammar, feature, level, negated)
        best = Narrowing(contrast(in_p, in_n, n), literal, NO_LITERAL)
    for negated in (False, True):
        if n_set_levels(grammar, feature) and is_allowed(grammar, feature, negated):
            chosen = _best_set(grammar, ballot, feature, side, negated, known_p, known_n)
            best = chosen if chosen.score > best.score else best
    # A lead counts most where the other class has no vote.
    if may_pass and may_fail and INTERVAL_DISCOUNT * contrast(widest, 0.0, n) > best.score:
        interval = _interval(grammar, ballot, feature, widest)
        best = interval if interval.score > best.score else best
    return best


@part
def _interval(grammar: Grammar, ballot: Ballot, feature: int, lead: float) -> Narrowing:
    """The first run of codes that has this lead."""
    start, end, out = 1, 1, ballot.left_out
    while ballot.leads[end] != lead:
        start, end = end if ballot.leads[end] == 0 else start, end + 1
    score = contrast(out[0, end] - out[0, start], out[1, end] - out[1, start], n_voters(ballot))
    return Narrowing(
        INTERVAL_DISCOUNT * score,
        literal_at(grammar, feature, start, negated=False),
        literal_at(grammar, feature, end, negated=True),
    )


@part
def _best_set(
    grammar: Grammar,
    ballot: Ballot,
    feature: int,
    side: int,
    negated: bool,
    known_p: float,
    known_n: float,
) -> Narrowing:
    """Takes in one category after another, or rules it out, for as long as that pays. `known_p` and
    `known_n` are each class's votes for any category."""
    positive, negative, n = ballot.tally[side], ballot.tally[1 - side], n_voters(ballot)
    in_p, in_n, sign = (known_p, known_n, -1) if negated else (0.0, 0.0, 1)
    members, best, discount = 0, 0.0, 1.0
    while True:
        chosen = 0
        for level in range(1, n_set_levels(grammar, feature) + 1):
            with_p, with_n = in_p + sign * positive[level], in_n + sign * negative[level]
            score = discount * contrast(with_p, with_n, n)
            if score > best and not members & member(level):
                best, chosen = score, level
        if not chosen:
            literal = set_literal(grammar, feature, members, negated) if members else NO_LITERAL
            return Narrowing(best, literal, NO_LITERAL)
        members, discount = members | member(chosen), discount * MEMBER_DISCOUNT
        in_p, in_n = in_p + sign * positive[chosen], in_n + sign * negative[chosen]


# --- Drawing features: those that tell the classes apart by themselves come up more often

FAVOURED_FEATURES = 5  # the odds have halved after so many ranks
CELLS_PER_REPORT = 1 << 25


def feature_odds(index: Index, weights: np.ndarray, progress: Progress) -> dict[int, np.ndarray]:
    """(features,) for each sign: 1 for bags with these signed weights, and -1 for the opposite."""
    store, ballot = new_store(index, max_conditions=1), new_ballot(index)
    match(store, new_chains(1, max_conditions=1)[0])  # with no condition, every instance votes
    collect_votes(store, ballot, weights, share=1.0, stream=random_stream(0))
    scores = np.zeros((len(index.values.codes), 2))
    step = max(1, CELLS_PER_REPORT // len(ballot.votes))
    for start in range(0, len(scores), step):
        progress()
        _score_features(store, ballot, start, scores[start : start + step])
    scores = np.concatenate([scores, _word_scores(index, ballot)])
    odds = 1 / (FAVOURED_FEATURES + np.argsort(np.argsort(-scores.T, kind="stable")))
    return {1: odds[POSITIVE], -1: odds[NEGATIVE]}


@part
def draw_feature(cumulative_odds: np.ndarray, stream: np.ndarray) -> int:
    """By bisection of `cumulative_odds`, (features,)."""
    drawn = uniform(stream) * cumulative_odds[-1]
    low, n = 0, len(cumulative_odds)
    while n > 1:
        half = n // 2
        low, n = low + half * (cumulative_odds[low + half - 1] <= drawn), n - half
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
            scores[i, side] = best_narrowing(store.grammar, ballot, first + i, side).score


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
