"""Rates as people should read them: with their counts and a confidence interval."""

import math
from dataclasses import dataclass
from typing import NamedTuple

from orangecontrib.mil.metrics import Counts, wilson


@dataclass(frozen=True)
class Rate:
    """A mean over repeats has a count that is not whole. Each bag is worth so many `independent`
    ones."""

    count: float
    total: float
    independent: float = 1.0

    @property
    def value(self) -> float:
        return self.count / self.total if self.total else math.nan

    @property
    def interval(self) -> tuple[float, float]:
        return wilson(self.value, self.total * self.independent)

    def __str__(self) -> str:
        if not self.total:
            return "no such bags"
        low, high = self.interval
        return (
            f"{round(self.count, 1):,.10g} of {self.total:,.0f}, {100 * low:.0f}–{100 * high:.0f}%"
        )


class Worth(NamedTuple):
    """How many independent bags each one is worth: fewer than 1 where bags come in groups."""

    positive: float = 1.0
    negative: float = 1.0
    any: float = 1.0


def rates_of(counts: Counts, worth: Worth) -> dict[str, Rate]:
    positives, negatives = counts.tp + counts.fn, counts.tn + counts.fp
    return {
        "sensitivity": Rate(counts.tp, positives, worth.positive),
        "specificity": Rate(counts.tn, negatives, worth.negative),
        "accuracy": Rate(counts.tp + counts.tn, positives + negatives, worth.any),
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
