"""The refined search's view of a chain: how likely it is to fire on bags like the training bags.

A rule that passes its training bags by a hair will fail on new ones. So each chain gets three
looks: as it is, with all thresholds loosened, and with all tightened. And a number of matches that
barely reaches its quantifier earns only partial credit.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import (
    GENES,
    N_GENES,
    ONE_MATCH,
    QUANTIFIER,
    WHOLE,
    copy_row,
    further_members,
    is_share,
    literal_in,
    new_chains,
    thousandths_in,
    with_literal,
)
from orangecontrib.mil.search.compiled import by_address, int64, kernel, part
from orangecontrib.mil.search.grammar import is_set
from orangecontrib.mil.search.index.bitsets import Store, match
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.counting import MatchCounts, count_matches, new_match_counts
from orangecontrib.mil.search.refined.fitting import fit_quantifier, is_unfitted, new_gains
from orangecontrib.mil.search.refined.nudging import LOOSER, TIGHTER, nudged_literals

LOOKS = 3
PRECISION = 4096  # of a bag's credit
COUNTING_HANDICAP = 0.28  # in bags, for each square root of a class's size: ANY is preferred
LARGEST_HANDICAP = 0.04
MEMBER_HANDICAP = 0.15  # of each further category in a set, as a share of that of counting


@by_address
class Scorer(NamedTuple):
    """Arrays of bags are float32, of which a vector instruction takes twice as many."""

    weights: np.ndarray  # (bags,) 1 for a positive bag, -1 for a negative, 0 for a hidden one
    class_sizes: np.ndarray  # (2,) the positive class first
    handicap: np.ndarray  # (2,) what counting costs a chain's sensitivity and specificity
    nudged: np.ndarray  # (2, literals) from `nudged_literals`
    # The rest is scratch space.
    trial: np.ndarray  # a chain
    counts: MatchCounts
    gains: np.ndarray  # (counts or shares,) for `fit_quantifier`
    needed: np.ndarray  # (bags,) matches
    steepness: np.ndarray  # (bags,) the credit for each further match, near the number needed
    credit: np.ndarray  # (bags,) for firing: up to 1 from each look


def new_scorer(index: Index, weights: np.ndarray, max_conditions: int) -> Scorer:
    class_sizes = np.array([np.sum(weights > 0), np.sum(weights < 0)], float)
    needed, steepness, credit = np.empty((3, len(weights)), np.float32)
    return Scorer(
        weights=weights,
        class_sizes=class_sizes,
        handicap=np.minimum(LARGEST_HANDICAP, COUNTING_HANDICAP / np.sqrt(class_sizes)),
        nudged=nudged_literals(index),
        trial=new_chains(1, max_conditions)[0],
        counts=new_match_counts(index.layout),
        gains=new_gains(index.layout.sizes),
        needed=needed,
        steepness=steepness,
        credit=credit,
    )


@kernel
def score(
    store: Store,
    scorer: Scorer,
    chains: np.ndarray,  # (n, chain) whose unfitted quantifiers are fitted in place
    stream: np.ndarray,
    rates: np.ndarray,  # (n, 2) out: the expected sensitivity and specificity
) -> None:
    guards, sizes, trial = store.layout.guards, store.layout.sizes, scorer.trial
    for c in range(len(chains)):
        chain = chains[c]
        match(store, chain)
        count_matches(store.matches, guards, scorer.counts)
        if is_unfitted(chain[QUANTIFIER]):
            chain[QUANTIFIER] = fit_quantifier(
                chain[QUANTIFIER], scorer.counts.in_bag, sizes, scorer.weights, scorer.gains, stream
            )
        _start_credit(scorer, sizes, chain[QUANTIFIER])
        _add_credit(scorer)
        moved = False  # until a threshold has moved, the counts are those of the chain itself
        for way in (LOOSER, TIGHTER):
            copy_row(chain, trial)
            for i in range(GENES, GENES + chain[N_GENES]):
                literal = literal_in(chain[i])
                if not is_set(literal):
                    trial[i] = with_literal(chain[i], scorer.nudged[way, literal])
                moved |= trial[i] != chain[i]
            if moved:
                match(store, trial)
                count_matches(store.matches, guards, scorer.counts)
            _add_credit(scorer)
        handicaps = (chain[QUANTIFIER] != ONE_MATCH) + MEMBER_HANDICAP * further_members(chain)
        for side, rate in enumerate(_credited_rates(scorer)):
            handicapped = rate - scorer.handicap[side] * handicaps
            rates[c, side] = handicapped if handicapped > 0 else 0.0


@part
def _start_credit(scorer: Scorer, sizes: np.ndarray, quantifier: int) -> None:
    """Credit rises from 0 to 1 over a width like the noise of a count, which is its square root.
    Where one match is needed the width is 1: all or nothing. `sizes` is (bags,)."""
    if not is_share(quantifier):
        width = 1.0 if quantifier == ONE_MATCH else 1 + np.sqrt(quantifier)
        for bag in range(len(sizes)):
            scorer.needed[bag], scorer.steepness[bag], scorer.credit[bag] = quantifier, 1 / width, 0
        return
    # In float32 the middle of the rise can lie one match below the quantifier's, which an
    # estimate can bear. Making it exact would change the rules that a seed gives.
    share, one = np.float32(thousandths_in(quantifier) / WHOLE), np.float32(1)
    for bag in range(len(sizes)):
        k = np.ceil(np.float32(np.int32(sizes[bag])) * share - np.float32(1 / WHOLE))
        k = k if k > 1 else one
        steepness = one / (one + np.sqrt(k) * (k > 1))
        scorer.needed[bag], scorer.steepness[bag], scorer.credit[bag] = k, steepness, 0


@part
def _add_credit(scorer: Scorer) -> None:
    """For one look. Half of it is earned half a match short of the number needed."""
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    for bag in range(len(scorer.credit)):
        lead = np.float32(scorer.counts.in_bag[bag]) - scorer.needed[bag] + half
        credit = half + lead * scorer.steepness[bag]
        credit = zero if credit < zero else credit
        scorer.credit[bag] += one if credit > one else credit


@part
def _credited_rates(scorer: Scorer) -> tuple[float, float]:
    """Sensitivity and specificity. The sums are of whole numbers, which vectorise and are exact,
    and a signed and an unsigned sum tell the classes apart with no branch."""
    signed, unsigned = 0, 0
    for bag in range(len(scorer.credit)):
        credit = int64(np.int32(scorer.credit[bag] * scorer.weights[bag] * np.float32(PRECISION)))
        signed, unsigned = signed + credit, unsigned + abs(credit)
    full = 2 * LOOKS * PRECISION
    return (
        (unsigned + signed) / (full * scorer.class_sizes[0]),
        1 - (unsigned - signed) / (full * scorer.class_sizes[1]),
    )
