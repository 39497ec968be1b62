"""The refined search's view of a chain: how likely it is to fire on bags like the training bags.

A rule that passes its training bags by a hair will fail on new ones. So each chain gets three
looks: as it is, with all thresholds loosened, and with all tightened. And a number of matches that
barely reaches its quantifier earns only partial credit.
"""

from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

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
    share_quantifier,
    thousandths_in,
    with_literal,
)
from orangecontrib.mil.search.compiled import ONE, ZERO, by_address, int64, kernel, part, scratch
from orangecontrib.mil.search.grammar import is_set, literal_at, n_literals
from orangecontrib.mil.search.index.bitsets import Store, match
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.layout import (
    BLOCK,
    MatchCounts,
    bit_of,
    block_of,
    class_guards,
    count_fired,
    count_matches,
    first_position,
    new_match_counts,
    without_first,
)
from orangecontrib.mil.search.streams import uniform

# --- Moving every threshold by a margin

MARGIN = 0.2  # in standard deviations
MARGIN_BAGS = 150  # beyond so many, the margin shrinks as noise does
LOOSER, TIGHTER = 0, 1
_KNOWN: WeakKeyDictionary[Index, np.ndarray] = WeakKeyDictionary()  # an ensemble asks many times


def nudged_literals(index: Index) -> np.ndarray:
    """(2, literals): for each, the nearest one that is a margin LOOSER, and a margin TIGHTER.
    Those of categories and words stay as they are."""
    if index not in _KNOWN:
        _KNOWN[index] = _nudged(index)
    return _KNOWN[index]


def _nudged(index: Index) -> np.ndarray:
    margin = MARGIN * min(1.0, (MARGIN_BAGS / len(index.layout.sizes)) ** 0.5)
    nudged = np.tile(np.arange(n_literals(index.grammar)), (2, 1))
    grammar, counts = index.grammar, index.cuts.counts
    starts, ends = index.cuts.gap_starts, index.cuts.gap_ends
    features, gaps = np.nonzero(np.arange(starts.shape[1]) < counts[:, None])
    first, last = starts[features, 0], ends[features, counts[features] - 1]
    starts, ends = starts[features, gaps], ends[features, gaps]
    # A gap is the nearest one up to halfway to the next. Complex numbers sort by their real part
    # first, so one search serves all features.
    is_last = gaps == counts[features] - 1
    borders = features + 1j * np.where(is_last, ends + 2 * margin, (ends + np.roll(starts, -1)) / 2)
    earlier = np.arange(len(gaps)) - gaps
    low, high = (starts + ends) / 2 - margin, (starts + ends) / 2 + margin
    down = 1 + np.searchsorted(borders, features + 1j * low, "right") - earlier
    up = 1 + np.searchsorted(borders, features + 1j * high, "left") - earlier
    down[low < first], up[high > last] = 0, counts[features][high > last] + 1  # the sentinels
    for negated, levels in (False, (down, up)), (True, (up, down)):
        literals = literal_at(grammar, features, gaps + 1, negated)
        nudged[:, literals] = [literal_at(grammar, features, each, negated) for each in levels]
    return nudged


# --- Fitting a count or a share to a chain's matches, so that evolution need not search for it

# The quantifiers of chains whose count or share is yet to be fitted. No bag is that large.
FIT_COUNT = 1 << 40
FIT_SHARE = share_quantifier(FIT_COUNT)
UNFITTED = {"any": ONE_MATCH, "count": FIT_COUNT, "share": FIT_SHARE}
COST_DOUBLINGS = 2  # a miss costs up to so many doublings more or less than a false alarm


class Gains(NamedTuple):
    """Scratch space, all 0, for each count and each share that a bag can reach."""

    at: np.ndarray  # (counts or shares,)
    reached: np.ndarray  # (blocks,) their bit set


def new_gains(sizes: np.ndarray) -> Gains:
    most = max(WHOLE, int(sizes.max()))
    return Gains(np.zeros(most + 1), scratch(most // BLOCK + 1, np.uint64))


@part
def is_unfitted(quantifier: int) -> bool:
    return quantifier in (FIT_COUNT, FIT_SHARE)


@part
def unfitted(quantifier: int) -> int:
    return FIT_SHARE if is_share(quantifier) else FIT_COUNT


@kernel
def fit_quantifier(
    kind: int,  # FIT_COUNT or FIT_SHARE
    n_matches: np.ndarray,  # (bags,)
    sizes: np.ndarray,  # (bags,)
    weights: np.ndarray,  # (bags,) signed
    gains: Gains,  # left as it was
    stream: np.ndarray,
) -> int:
    """The middle of the best stretch of counts or shares. The cost of a miss is drawn at random,
    so that over time the whole front is served."""
    cost, highest = 2 ** (COST_DOUBLINGS * (uniform(stream) - uniform(stream))), 0
    for bag in range(len(sizes)):
        count, weight = int64(n_matches[bag]), weights[bag]
        reached = count if kind == FIT_COUNT else int(count * WHOLE / sizes[bag])
        gains.at[np.uint64(reached)] += weight * (1.0, cost)[int64(weight > 0)]
        gains.reached[block_of(reached)] |= bit_of(reached) * np.uint64(weight != 0)
        highest = reached if reached > highest else highest
    lost, least, low, high, below = 0.0, np.inf, 1, 1, 0  # lost: the gains of those left out
    gains.at[0], gains.reached[0] = 0, gains.reached[0] & ~ONE
    for block in range(highest // BLOCK + 1):
        rest, gains.reached[block] = gains.reached[block], ZERO
        while rest:
            reached, rest = first_position(block, rest), without_first(rest)
            if lost <= least:
                low = low if lost == least and high == below else below + 1
                least, high = lost, reached
            lost, gains.at[reached], below = lost + gains.at[reached], 0, reached
    middle = (low + high + 1) // 2
    return middle if kind == FIT_COUNT else share_quantifier(middle)


# --- Scoring

LOOKS = 3
SMALL_BAG = 2  # blocks, up to which `count_fired` is quicker than counting each bag's matches
PRECISION = 4096  # of a bag's credit
COUNTING_HANDICAP = 0.28  # in bags, for each square root of a class's size: ANY is preferred
LARGEST_HANDICAP = 0.04
MEMBER_HANDICAP = 0.15  # of each further category in a set, as a share of that of counting


@by_address
class Scorer(NamedTuple):
    """Arrays of bags are float32, of which a vector instruction takes twice as many."""

    weights: np.ndarray  # (bags,) about 1 for a positive bag, -1 for a negative; 0 for a hidden one
    class_sizes: np.ndarray  # (2,) the positive class first
    handicap: np.ndarray  # (2,) what counting costs a chain's sensitivity and specificity
    nudged: np.ndarray  # (2, literals) from `nudged_literals`
    classes: np.ndarray  # from `class_guards`; empty where `_fired_rates` is of no use
    # The rest is scratch space.
    trial: np.ndarray  # a chain
    counts: MatchCounts  # of the chain as it is
    looser: MatchCounts
    tighter: MatchCounts
    gains: Gains
    needed: np.ndarray  # (bags,) matches
    steepness: np.ndarray  # (bags,) the credit for each further match, near the number needed


def new_scorer(index: Index, weights: np.ndarray, max_conditions: int) -> Scorer:
    class_sizes = np.array([weights.clip(0).sum(dtype=float), (-weights).clip(0).sum(dtype=float)])
    needed, steepness = scratch((2, len(weights)), np.float32)
    classes = np.empty((0, 0), np.uint64)
    if len(index.layout.body) <= SMALL_BAG * len(weights) and (weights == np.sign(weights)).all():
        classes = class_guards(index.layout, weights > 0, weights < 0)
    return Scorer(
        weights=weights,
        class_sizes=class_sizes,
        handicap=np.minimum(LARGEST_HANDICAP, COUNTING_HANDICAP / np.sqrt(class_sizes.clip(1))),
        nudged=nudged_literals(index),
        classes=classes,
        trial=scratch(GENES + max_conditions, np.int64),
        counts=new_match_counts(index.layout),
        looser=new_match_counts(index.layout),
        tighter=new_match_counts(index.layout),
        gains=new_gains(index.layout.sizes),
        needed=needed,
        steepness=steepness,
    )


@kernel
def score(
    store: Store,
    scorer: Scorer,
    chains: np.ndarray,  # (n, chain) whose unfitted quantifiers are fitted in place
    stream: np.ndarray,
    rates: np.ndarray,  # (n, 2) out: the expected sensitivity and specificity
) -> None:
    is_new = True
    for c in range(len(chains)):
        chain = chains[c]
        is_last = c + 1 == len(chains) or not _have_same_genes(chain, chains[c + 1])
        if is_new and is_last and chain[QUANTIFIER] == ONE_MATCH and len(scorer.classes):
            own = _fired_rates(store, scorer, chain)
        else:
            if is_new:  # the stages of a seed share their genes, and so their looks
                _take_looks(store, scorer, chain)
            own = _counted_rates(scorer, store.layout.totals, chain, stream)
        is_new = is_last
        handicaps = (chain[QUANTIFIER] != ONE_MATCH) + MEMBER_HANDICAP * further_members(chain)
        for side, rate in enumerate(own):
            handicapped = rate - scorer.handicap[side] * handicaps
            rates[c, side] = handicapped if handicapped > 0 else 0.0


@part
def _have_same_genes(chain: np.ndarray, other: np.ndarray) -> bool:
    differs = chain[N_GENES] ^ other[N_GENES]
    for i in range(GENES, GENES + chain[N_GENES]):
        differs |= chain[i] ^ other[i]
    return differs == 0


@part
def _nudge(scorer: Scorer, chain: np.ndarray, way: int) -> bool:
    """Make `scorer.trial` the chain with its thresholds moved, and tell whether any has."""
    trial, moved = scorer.trial, False
    copy_row(chain, trial)
    for i in range(GENES, GENES + chain[N_GENES]):
        literal = literal_in(chain[i])
        if not is_set(literal):
            trial[i] = with_literal(chain[i], scorer.nudged[way, literal])
        moved |= trial[i] != chain[i]
    return moved


@part
def _take_looks(store: Store, scorer: Scorer, chain: np.ndarray) -> None:
    match(store, chain)
    count_matches(store.matches, store.layout.guards, scorer.counts)
    for way in (LOOSER, TIGHTER):
        counts = scorer.looser if way == LOOSER else scorer.tighter
        if _nudge(scorer, chain, way):
            match(store, scorer.trial)
            count_matches(store.matches, store.layout.guards, counts)
        else:
            copy_row(scorer.counts.in_bag, counts.in_bag)


@part
def _fired_rates(store: Store, scorer: Scorer, chain: np.ndarray) -> tuple[float, float]:
    """What `_counted_rates` gives for ANY, if all bags weigh the same. No bag is visited."""
    match(store, chain)
    tp, fp = as_it_is = count_fired(store.matches, store.layout.whole, scorer.classes)
    for way in (LOOSER, TIGHTER):
        fired = as_it_is
        if _nudge(scorer, chain, way):
            match(store, scorer.trial)
            fired = count_fired(store.matches, store.layout.whole, scorer.classes)
        tp, fp = tp + fired[0], fp + fired[1]
    return tp / (LOOKS * scorer.class_sizes[0]), 1 - fp / (LOOKS * scorer.class_sizes[1])


@part
def _counted_rates(
    scorer: Scorer, sizes: np.ndarray, chain: np.ndarray, stream: np.ndarray
) -> tuple[float, float]:
    """From the looks that were last taken."""
    if is_unfitted(chain[QUANTIFIER]):
        chain[QUANTIFIER] = fit_quantifier(
            chain[QUANTIFIER], scorer.counts.in_bag, sizes, scorer.weights, scorer.gains, stream
        )
    _set_needs(scorer, sizes, chain[QUANTIFIER])
    return _credited_rates(scorer)


@part
def _set_needs(scorer: Scorer, sizes: np.ndarray, quantifier: int) -> None:
    """Credit rises from 0 to 1 over a width like the noise of a count, which is its square root.
    Where one match is needed the width is 1: all or nothing. `sizes` is (bags,)."""
    if not is_share(quantifier):
        width = 1.0 if quantifier == ONE_MATCH else 1 + np.sqrt(quantifier)
        for bag in range(len(sizes)):
            scorer.needed[bag], scorer.steepness[bag] = quantifier, 1 / width
        return
    # In float32 the middle of the rise can lie one match below the quantifier's, which an
    # estimate can bear. Making it exact would change the rules that a seed gives.
    share, one = np.float32(thousandths_in(quantifier) / WHOLE), np.float32(1)
    for bag in range(len(sizes)):
        k = np.ceil(np.float32(np.int32(sizes[bag])) * share - np.float32(1 / WHOLE))
        k = k if k > 1 else one
        steepness = one / (one + np.sqrt(k) * (k > 1))
        scorer.needed[bag], scorer.steepness[bag] = k, steepness


@part
def _credit(scorer: Scorer, look: MatchCounts, bag: int) -> Any:
    """Up to 1. Half of it is earned half a match short of the number needed."""
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    lead = np.float32(look.in_bag[bag]) - scorer.needed[bag] + half
    credit = half + lead * scorer.steepness[bag]
    credit = zero if credit < zero else credit
    return one if credit > one else credit


@part
def _credited_rates(scorer: Scorer) -> tuple[float, float]:
    """Sensitivity and specificity. The sums are of whole numbers, which vectorise and are exact,
    and a signed and an unsigned sum tell the classes apart with no branch."""
    signed, unsigned = 0, 0
    for bag in range(len(scorer.weights)):
        earned = _credit(scorer, scorer.counts, bag) + _credit(scorer, scorer.looser, bag)
        earned += _credit(scorer, scorer.tighter, bag)
        credit = int64(np.int32(earned * scorer.weights[bag] * np.float32(PRECISION)))
        signed, unsigned = signed + credit, unsigned + abs(credit)
    full = 2 * LOOKS * PRECISION
    return (
        (unsigned + signed) / (full * scorer.class_sizes[0]),
        1 - (unsigned - signed) / (full * scorer.class_sizes[1]),
    )
