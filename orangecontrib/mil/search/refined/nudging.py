"""Moving every threshold by a margin, to see whether a rule passes its bags by a hair."""

from weakref import WeakKeyDictionary

import numpy as np

from orangecontrib.mil.search.grammar import literal_at, n_literals
from orangecontrib.mil.search.index.build import Index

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
