"""Fitting a count or a share to a chain's matches, so that evolution need not search for it."""

import numpy as np

from orangecontrib.mil.search.chains import ONE_MATCH, WHOLE, is_share, share_quantifier
from orangecontrib.mil.search.compiled import int64, part
from orangecontrib.mil.search.streams import uniform

# The quantifiers of chains whose count or share is yet to be fitted. No bag is that large.
FIT_COUNT = 1 << 40
FIT_SHARE = share_quantifier(FIT_COUNT)
UNFITTED = {"any": ONE_MATCH, "count": FIT_COUNT, "share": FIT_SHARE}
COST_DOUBLINGS = 2  # a miss costs up to so many doublings more or less than a false alarm


def new_gains(sizes: np.ndarray) -> np.ndarray:
    """Scratch space: a 0 for each count and each share that a bag can reach."""
    return np.zeros(max(WHOLE, sizes.max()) + 1)


@part
def is_unfitted(quantifier: int) -> bool:
    return quantifier in (FIT_COUNT, FIT_SHARE)


@part
def unfitted(quantifier: int) -> int:
    return FIT_SHARE if is_share(quantifier) else FIT_COUNT


@part
def fit_quantifier(
    kind: int,  # FIT_COUNT or FIT_SHARE
    n_matches: np.ndarray,  # (bags,)
    sizes: np.ndarray,  # (bags,)
    weights: np.ndarray,  # (bags,) signed
    gains: np.ndarray,  # (counts or shares,) from `new_gains`, and left as it was
    stream: np.ndarray,
) -> int:
    """The middle of the best stretch of counts or shares. The cost of a miss is drawn at random,
    so that over time the whole front is served."""
    cost, highest = 2 ** (COST_DOUBLINGS * (uniform(stream) - uniform(stream))), 0
    for bag in range(len(sizes)):
        count, weight = int64(n_matches[bag]), weights[bag]
        reached = count if kind == FIT_COUNT else int(count * WHOLE / sizes[bag])
        gains[reached] += weight * cost if weight > 0 else weight
        highest = reached if reached > highest else highest
    gain, best, low, high = 0.0, -np.inf, 1, 1
    while highest > 0:
        gain, gains[highest], lowest = gain + gains[highest], 0, highest
        while lowest > 1 and gains[np.uint64(lowest - 1)] == 0:  # most shares are no bag's
            lowest -= 1
        if gain > best:
            best, low, high = gain, lowest, highest
        elif gain == best and low == highest + 1:
            low = lowest
        highest = lowest - 1
    gains[0] = 0
    middle = (low + high + 1) // 2
    return middle if kind == FIT_COUNT else share_quantifier(middle)
