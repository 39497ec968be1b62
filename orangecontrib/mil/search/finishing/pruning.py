"""Pruning: taking out every stretch of a chain whose loss costs neither class a bag.

That removes redundant and idle conditions, and contradictory ones with the branch they close.
Likewise a count or a share gives way to ANY.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.rules.quantifiers import ANY, Quantifier
from orangecontrib.mil.search.chains import N_GENES, copy_row, remove_genes
from orangecontrib.mil.search.compiled import by_address, kernel, part
from orangecontrib.mil.search.index.bitsets import combine
from orangecontrib.mil.search.index.counting import MatchCounts, count_matches, new_match_counts
from orangecontrib.mil.search.index.layout import Layout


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


class Pruned(NamedTuple):
    tp: int
    fp: int
    quantifier: Quantifier


def prune(
    chain: np.ndarray,
    quantifier: Quantifier,  # in place of the chain's own, which is neither read nor changed
    *,
    layout: Layout,
    weights: np.ndarray,  # this and the next two are as in `Trial`
    bits: np.ndarray,
    slots: np.ndarray,
    allows_any: bool,
) -> Pruned:
    """Shorten a chain and its slots in place."""
    trial = Trial(
        chain=chain.copy(),
        slots=slots.copy(),
        bits=bits,
        layout=layout,
        weights=weights,
        needed=quantifier.needed(layout.sizes),
        matches=np.empty_like(layout.body),
        counts=new_match_counts(layout),
    )
    tp, fp, became_any = _prune(chain, slots, trial, tries_any=allows_any and quantifier != ANY)
    return Pruned(tp, fp, ANY if became_any else quantifier)


@kernel
def _prune(
    chain: np.ndarray,
    slots: np.ndarray,  # (max_conditions,) as in `Trial`
    trial: Trial,
    tries_any: bool,
) -> tuple[int, int, bool]:
    """Tries the stretches from `start` to `stop` in turn, and starts again after each success.
    Returns the true and false positives, and whether the quantifier gave way to ANY."""
    is_any = False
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
