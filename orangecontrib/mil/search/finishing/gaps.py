"""Where a threshold does best. A bag's *critical value* is the one at which it starts to fire.

Values are signed so that greater ones pass, whichever way the condition points.
"""

import numpy as np

EXCHANGE_RATE = 4  # a threshold may give up a bag of one class for this many of the other


def critical_values(
    values: np.ndarray,  # (instances,) of those whose match depends on the threshold, bag by bag
    sizes: np.ndarray,  # (bags,) how many of them each bag has
    lacking: np.ndarray,  # (bags,) the matches that it needs from them: from 1 to all
) -> np.ndarray:
    """(bags,): the k-th largest value of each that lacks k."""
    ends, n = sizes.cumsum(), len(values)
    if lacking.max(initial=1) == 1:  # as under ANY, and then nothing has to be sorted
        return np.maximum.reduceat(values, ends - sizes)
    by_value = np.argsort(values)
    # Sorting a bag and a rank in one number is quicker than `np.lexsort`.
    bags = np.repeat(np.arange(len(sizes), dtype=np.int64), sizes)
    keys = np.sort(bags[by_value] * n + np.arange(n))
    return values[by_value[keys[ends - lacking] % n]]


def positives(fires: np.ndarray, positive: np.ndarray) -> tuple[int, int]:
    """True and false, from two arrays of flags."""
    tp = int(np.count_nonzero(fires & positive))
    return tp, int(np.count_nonzero(fires)) - tp


def best_gap(
    critical: np.ndarray,  # (n,) of the bags that the threshold decides
    positive: np.ndarray,  # (n,) flags
    *,
    now: tuple[int, int],  # the true and false positives among them, as the rule is
    limits: tuple[float, float],  # the highest and the lowest threshold
    may_lose: bool,  # a bag, in a fair exchange
) -> np.ndarray | None:
    """The ends of the gap that errs least, of those that are clearly no worse than the present."""
    order = (-critical).argsort(kind="stable")
    edges = np.concatenate([limits[:1], critical[order], limits[1:]])
    tp = np.concatenate([[0], positive[order].cumsum()])
    fp = np.arange(len(tp)) - tp
    found, cleared = tp - now[0], now[1] - fp
    lost = np.minimum(found, cleared)
    fair = np.maximum(found, cleared) >= -EXCHANGE_RATE * lost if may_lose else lost >= 0
    usable = fair & (edges[:-1] > edges[1:])
    if not usable.any():
        return None
    best = np.where(usable, found + cleared, -np.inf).argmax()
    return edges[best : best + 2]
