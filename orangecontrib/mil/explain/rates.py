"""Rates as people should read them: with their counts and a confidence interval."""

import math
from dataclasses import dataclass
from functools import lru_cache, singledispatch
from typing import Any, NamedTuple

from scipy.stats import binomtest

from orangecontrib.mil.data.findings import counted
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.modelling.numbers.labels import Errors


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


@singledispatch
def readings(counts: Any) -> list[Reading]:
    """The three figures of a model, be they counts of classes or errors in a number."""
    rates = rates_of(counts).items()
    return [Reading(name, percent(r.value), str(r), r.value, r.interval) for name, r in rates]


@readings.register
def _(errors: Errors) -> list[Reading]:
    r2 = "–" if math.isnan(errors.r2) else ">0.99" if 0.995 <= errors.r2 < 1 else f"{errors.r2:.2f}"
    place = errors.r2 if math.isnan(errors.r2) else max(errors.r2, 0)
    return [
        Reading("R²", "<-9" if errors.r2 < -9 else r2, counted(errors.n, "bag"), place, (0, place)),
        Reading("RMSE", _three_digits(errors.rmse), ""),
        Reading("MAE", _three_digits(errors.mae), ""),
    ]


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def percent(share: float) -> str:
    """Never rounds to all or to none."""
    if math.isnan(share):
        return "–"
    if 0.995 <= share < 1:
        return ">99%"
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def capitalised(name: str) -> str:
    return name[0].upper() + name[1:]
