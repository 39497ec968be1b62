"""Rates as people should read them: with their counts and a confidence interval."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

from scipy.stats import binomtest

from orangecontrib.mil.metrics import Counts


@dataclass(frozen=True)
class Rate:
    """A mean over repeats has a count that is not whole."""

    count: float
    total: float

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        """Wilson's 95% interval, which stays sensible for few bags and for rates near 0 or 1."""
        return _wilson(round(self.count), round(self.total)) if self.total else (math.nan, math.nan)

    def __str__(self) -> str:
        if not self.total:
            return "no such bags"
        low, high = self.interval
        return (
            f"{round(self.count, 1):,.10g} of {self.total:,.0f}, {100 * low:.0f}–{100 * high:.0f}%"
        )


@lru_cache(1024)  # each repaint asks again, and SciPy runs a whole test for it
def _wilson(count: int, total: int) -> tuple[float, float]:
    low, high = binomtest(count, total).proportion_ci(method="wilson")
    return float(low), float(high)


def rates_of(counts: Counts) -> dict[str, Rate]:
    positives, negatives = counts.tp + counts.fn, counts.tn + counts.fp
    return {
        "sensitivity": Rate(counts.tp, positives),
        "specificity": Rate(counts.tn, negatives),
        "accuracy": Rate(counts.tp + counts.tn, positives + negatives),
    }


class Reading(NamedTuple):
    """A figure as a card shows it. `mark` and `band` are places on a track from 0 to 1, or NaN."""

    name: str
    value: str
    detail: str
    mark: float = math.nan
    band: tuple[float, float] = (math.nan, math.nan)

    def __str__(self) -> str:
        return self.value + f" ({self.detail})" * bool(self.detail)
