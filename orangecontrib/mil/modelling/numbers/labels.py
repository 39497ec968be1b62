"""Numeric labels on a common scale, and how far predictions are from them."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from orangecontrib.mil.storage import StoredRecord


@dataclass(frozen=True, eq=False)
class Numbers:
    """A label is `centre` plus its aim times `spread`. `middle` is the labels' median."""

    aims: np.ndarray  # (bags,) with a mean of 0 and a variance of 1
    centre: float
    spread: float
    middle: float

    @classmethod
    def of(cls, y: np.ndarray) -> Self:
        unit = _unit(y)
        centre, spread = float(np.mean(y / unit)), float(np.std(y / unit)) or 1.0
        middle = float(np.median(y / 2)) * 2
        return cls((y / unit - centre) / spread, centre * unit, spread * unit, middle)

    def line(self, margins: np.ndarray) -> tuple[float, float]:
        """The slope, never below 0, and the intercept that best turn margins into labels."""
        centred = margins - margins.mean()
        slope = max(0.0, float(centred @ self.aims / (centred @ centred + 1e-12))) * self.spread
        return slope, self.centre - slope * float(margins.mean())


@dataclass(frozen=True)
class Errors(StoredRecord):
    """Over `n` bags. R² is the share of the labels' variance that is explained: 0 is as good as
    their mean, and it is NaN if they are all the same. The others are in the label's unit."""

    r2: float
    rmse: float
    mae: float
    n: int
    stored_kind = "errors"

    @classmethod
    def of(cls, predicted: np.ndarray, y: np.ndarray) -> Self:
        unit = _unit(np.concatenate([predicted, y]))
        errors = predicted / unit - y / unit
        squared = float(np.mean(errors**2))
        r2 = 1 - squared / float(np.var(y / unit)) if y.min() < y.max() else np.nan
        return cls(r2, squared**0.5 * unit, float(np.abs(errors).mean()) * unit, len(y))


def _unit(values: np.ndarray) -> float:
    """In which no square overflows or vanishes."""
    return float(np.abs(values).max()) or 1.0
