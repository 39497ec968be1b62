"""The compiled steps of finishing a chain: pruning it, and finding where a threshold does best.

Pruning takes out every stretch whose loss costs neither class a bag. That removes redundant and
idle conditions, and contradictory ones with the branch they close. Likewise a count or a share
gives way to ANY.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import N_GENES, copy_row, remove_genes
from orangecontrib.mil.search.compiled import ONE, by_address, kernel, part
from orangecontrib.mil.search.index.bitsets import combine
from orangecontrib.mil.search.index.layout import (
    Layout,
    MatchCounts,
    bits_before,
    block_of,
    count_matches,
    first_position,
    without_first,
)


@by_address
class Trial(NamedTuple):
    """A chain that is tried in place of another, and what it takes to count its bags."""

    chain: np.ndarray
    slots: np.ndarray  # (max_conditions,) where each of its conditions is in `bits`
    bits: np.ndarray  # (slots, blocks)
    layout: Layout
    weights: np.ndarray  # (bags,) above 0 for a positive bag, below for a negative, 0 if hidden
    needed: np.ndarray  # (bags,) matches
    matches: np.ndarray  # (blocks,)
    counts: MatchCounts


def new_trial(
    chain: np.ndarray,
    slots: np.ndarray,
    bits: np.ndarray,
    layout: Layout,
    weights: np.ndarray,
    counts: MatchCounts,
) -> Trial:
    matches, needed = np.empty_like(layout.body), np.empty(len(weights), np.int64)
    return Trial(chain.copy(), slots.copy(), bits, layout, weights, needed, matches, counts)


@kernel
def shorten(
    chain: np.ndarray,
    slots: np.ndarray,  # (max_conditions,) as in `Trial`
    trial: Trial,
    tries_any: bool,
) -> tuple[int, int, bool]:
    """Tries the stretches from `start` to `stop` in turn, and starts again after each success.
    Returns the true and false positives, and whether the quantifier gave way to ANY."""
    is_any = False
    copy_row(chain, trial.chain)
    copy_row(slots, trial.slots)
    tp, fp = _positives(trial, is_any)
    start, stop = 0, 0  # the empty stretch stands for the quantifier
    while start < chain[N_GENES] or stop == 0:
        copy_row(chain, trial.chain)
        remove_genes(trial.chain, start, stop)
        for i in range(trial.chain[N_GENES]):
            trial.slots[i] = slots[i if i < start else i + stop - start]
        if stop > 0 or (tries_any and not is_any):
            as_any = is_any or stop == 0
            trial_tp, trial_fp = _positives(trial, as_any)
            if trial_tp >= tp and trial_fp <= fp:
                copy_row(trial.chain, chain)
                copy_row(trial.slots, slots)
                tp, fp, is_any, start, stop = trial_tp, trial_fp, as_any, 0, 0
                continue
        start, stop = (start, stop + 1) if stop < chain[N_GENES] else (start + 1, start + 2)
    return tp, fp, is_any


@part
def _positives(trial: Trial, as_any: bool) -> tuple[int, int]:
    """True and false."""
    layout, weights, tp, fp = trial.layout, trial.weights, 0, 0
    combine(trial.chain, trial.bits, trial.slots, layout.body, trial.matches)
    count_matches(trial.matches, layout.guards, trial.counts)
    for bag in range(len(weights)):
        fires = trial.counts.in_bag[bag] >= (1 if as_any else trial.needed[bag])
        tp, fp = tp + (fires & (weights[bag] > 0)), fp + (fires & (weights[bag] < 0))
    return tp, fp


# --- The instances whose match depends on one threshold, in the bags whose answer does


EXCHANGE_RATE = 4  # a threshold may give up a bag of one class for this many of the other


class Pivots(NamedTuple):
    """Scratch space, which `find_pivots` fills from the start."""

    positions: np.ndarray  # (instances,) bag after bag
    bags: np.ndarray  # (3, bags) each one's number, its instances, and the matches that it lacks
    sure: np.ndarray  # (blocks,)
    n_sure: np.ndarray  # (bags,)


def new_pivots(layout: Layout) -> Pivots:
    n_bags = len(layout.sizes)
    return Pivots(
        positions=np.empty(layout.sizes.sum(), np.int64),
        bags=np.empty((3, n_bags), np.int64),
        sure=np.empty_like(layout.body),
        n_sure=np.empty(n_bags, np.int32),
    )


@kernel
def find_pivots(
    chain: np.ndarray,
    slots: np.ndarray,
    slot: int,  # of the condition
    ends: tuple[np.ndarray, np.ndarray],  # its bit sets at the tightest and the loosest threshold
    trial: Trial,  # whose last bit set is free
    out: Pivots,
) -> tuple[int, int]:
    """Returns the numbers of the bags and of the instances."""
    layout, spare, undecided, counts = (
        trial.layout,
        len(trial.bits) - 1,
        trial.matches,
        trial.counts,
    )
    for i in range(len(slots)):
        trial.slots[i] = spare if slots[i] == slot else slots[i]
    copy_row(ends[0], trial.bits[spare])
    combine(chain, trial.bits, trial.slots, layout.body, out.sure)
    count_matches(out.sure, layout.guards, counts)
    copy_row(counts.in_bag, out.n_sure)
    copy_row(ends[1], trial.bits[spare])
    combine(chain, trial.bits, trial.slots, layout.body, undecided)
    for block in range(len(undecided)):
        undecided[block] &= ~out.sure[block]
    count_matches(undecided, layout.guards, counts)
    n_bags, n = 0, 0
    for bag in range(len(layout.guards)):
        lacking, n_open = trial.needed[bag] - out.n_sure[bag], counts.in_bag[bag]
        if 0 < lacking <= n_open:
            out.bags[0, n_bags], out.bags[1, n_bags], out.bags[2, n_bags] = bag, n_open, lacking
            n_bags += 1
            start = layout.guards[bag] - layout.sizes[bag]
            block = block_of(start)
            rest = undecided[block] & ~bits_before(start)
            for _ in range(n_open):
                while rest == 0:
                    block += ONE
                    rest = undecided[block]
                out.positions[n] = first_position(block, rest)
                rest, n = without_first(rest), n + 1
    return n_bags, n


@kernel
def gap_among(
    critical: np.ndarray,  # (n,) of the bags that the threshold decides
    order: np.ndarray,  # (n,) from the greatest of those down
    positive: np.ndarray,  # (n,) flags
    now: float,  # the threshold
    is_strict: bool,
    reached: tuple[float, float],  # the thresholds that open gaps end at
    may_lose: bool,  # a bag, in a fair exchange
) -> tuple[float, float]:
    """The upper and lower end of the gap that errs least, of those that are clearly no worse than
    the present. They are equal if there is none."""
    found, cleared = 0, 0  # if no bag fired, beside now
    for i in range(len(critical)):
        if critical[i] > now or (critical[i] == now and not is_strict):
            found, cleared = found - positive[i], cleared + (not positive[i])
    low, high = reached if reached[0] < reached[1] else (reached[1], reached[0])
    high = critical[order[0]] if critical[order[0]] > high else high
    best, gap = -np.inf, (0.0, 0.0)
    for i in range(len(order) + 1):
        below = critical[order[i]] if i < len(order) else low
        lost, won = (found, cleared) if found < cleared else (cleared, found)
        is_fair = won >= -EXCHANGE_RATE * lost if may_lose else lost >= 0
        if is_fair and high > below and found + cleared > best:
            best, gap = found + cleared, (high, below)
        if i < len(order):
            is_positive = positive[order[i]]
            high, found, cleared = below, found + is_positive, cleared - (not is_positive)
    return gap
