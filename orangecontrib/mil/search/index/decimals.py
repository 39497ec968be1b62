"""Short thresholds."""

import math
from contextlib import suppress

import numpy as np

LARGEST = np.finfo(float).max
EXACT_POWERS = 22  # up to here a power of ten is a float, and scaling by it rounds correctly


def short_decimal(low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """For each gap, (gaps,), the shortest decimal in its middle half: low < result <= high."""
    low, high = np.maximum(low, -LARGEST), np.minimum(high, LARGEST)
    best = high.copy()
    with np.errstate(all="ignore"):
        middle, quarter = low / 2 + high / 2, high / 4 - low / 4
        coarsest = -np.floor(np.log10(np.minimum(quarter * 4, LARGEST))) - 1
        for places in (coarsest + 2, coarsest + 1, coarsest):
            rounded = _rounded(middle, places)
            fits = (np.abs(rounded - middle) <= quarter) & (low < rounded) & (rounded <= high)
            best[fits] = rounded[fits]
    return best + 0.0


def shortest_between(low: float, high: float) -> float:
    """`short_decimal` for one gap, without the cost of arrays."""
    middle, quarter = low / 2 + high / 2, high / 4 - low / 4
    if not 1e-15 < quarter < 1e15:
        return float(short_decimal(np.array([low]), np.array([high]))[0])
    coarsest = -math.floor(math.log10(quarter * 4)) - 1
    for places in range(coarsest, coarsest + 3):
        power = 10.0 ** abs(places)
        rounded = round(middle * power) / power if places >= 0 else round(middle / power) * power
        if abs(rounded - middle) <= quarter and low < rounded <= high:
            return float(rounded) + 0.0
    return float(high) + 0.0


def _rounded(values: np.ndarray, places: np.ndarray) -> np.ndarray:
    power = 10.0 ** np.abs(places)
    rounded = np.where(
        places >= 0, np.rint(values * power) / power, np.rint(values / power) * power
    )
    for i in np.flatnonzero((np.abs(places) > EXACT_POWERS) & np.isfinite(places)):
        with suppress(OverflowError):  # rounded past the largest float, which is in no gap
            rounded[i] = round(float(values[i]), int(places[i]))
    return rounded
