"""Laying a feature's values along an axis that runs from 0 to 1, and instances in a plane."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np

from orangecontrib.mil.rules.conditions import Categories
from orangecontrib.mil.texts import natural_key

SAMPLE = 50_000
LONG_TAIL = 12  # times the quartiles' range; all but 0.2% of a normal sample spans 4.6 of them
ROOM = 0.04
Ticks = list[tuple[float, str]]


@dataclass(frozen=True)
class NumberScale:
    """Linear or, with a `cofactor`, arcsinh: linear within it of 0, and logarithmic beyond.

    `low` and `high` are the ends, as `bent` gives them.
    """

    low: float
    high: float
    cofactor: float = 0.0
    time_text: Callable[[float], str] | None = None
    read_with: float = 0.0  # the cofactor, if the values themselves are on the arcsinh scale

    @property
    def remark(self) -> str:
        if self.read_with:
            return f" (arcsinh, cofactor {self.read_with:g})"
        return " (arcsinh scale)" if self.cofactor else ""

    @classmethod
    def around(cls, low: float, high: float) -> "NumberScale":
        """With a little room beyond these bent values."""
        is_wide = high - low > max(1e-300, 1e-12 * abs(low))
        room = ROOM * (high - low) if is_wide else max(abs(low) * ROOM, 0.25)
        return cls(float(low - room), float(high + room))

    def bent(self, values: Any) -> Any:
        """Quartered if linear, so that no difference of two overflows."""
        with np.errstate(over="ignore"):
            return np.arcsinh(values / self.cofactor) if self.cofactor else values / 4

    def places(self, values: Any) -> Any:
        """Outliers lie on the border, and missing values stay NaN."""
        return (np.clip(self.bent(values), self.low, self.high) - self.low) / (self.high - self.low)

    def value_at(self, place: float, pixel: float) -> float:
        """The shortest number within a `pixel` of the place."""
        value = self._unbent(place)
        step = abs(self._unbent(place + pixel) - value) or abs(value) or 1.0
        return round(value, -math.floor(math.log10(step))) + 0.0

    def ticks(self) -> Ticks:
        low, high = self._unbent(0), self._unbent(1)
        if self.time_text:
            return [(place, self.time_text(self._unbent(place))) for place in (0.2, 0.8)]
        if self.cofactor:
            first = math.ceil(math.log10(self.cofactor))
            powers = 10.0 ** np.arange(first, math.log10(max(-low, high, self.cofactor)))
            powers = powers[:: 1 + len(powers) // 5]
            values = [value for value in (*-powers, 0.0, *powers) if low <= value <= high]
        else:
            step = round_step((high / 4 - low / 4) / 1.5)
            values = [step * i for i in range(math.ceil(low / step), math.floor(high / step) + 1)]
        return [(float(self.places(value)), f"{value:,.10g}") for value in values]

    def _unbent(self, place: float) -> float:
        bent = self.low + place * (self.high - self.low)
        with np.errstate(over="ignore"):
            value = self.cofactor * np.sinh(bent) if self.cofactor else 4 * np.float64(bent)
        return float(np.nan_to_num(value))


@dataclass(frozen=True)
class CategoryScale:
    """A band for each value, within which instances are scattered so that they can be seen."""

    values: tuple[str, ...]
    remark = ""

    def band(self, value: str) -> tuple[float, float]:
        rank = self.values.index(value) if value in self.values else -1
        return max(rank, 0) / len(self.values), (rank + 1) / len(self.values)

    def places(self, column: Categories, seed: int) -> np.ndarray:
        ranks = np.array([*map(self.values.index, column.values), np.nan])
        codes = np.nan_to_num(column.codes, nan=-1).astype(np.intp)
        scatter = np.random.default_rng(seed).uniform(0.15, 0.85, len(codes))
        return (ranks[codes] + scatter) / len(self.values)

    def ticks(self) -> Ticks:
        return [((rank + 0.5) / len(self.values), value) for rank, value in enumerate(self.values)]


AxisScale = NumberScale | CategoryScale


def in_natural_order(values: Sequence[str]) -> tuple[str, ...]:
    """So that 2 comes before 10. An order that is not the alphabet's is somebody's, and stays."""
    is_alphabetical = list(values) == sorted(values)
    return tuple(sorted(values, key=natural_key) if is_alphabetical else values)


def round_step(least: float) -> float:
    """The first of 1, 2, 5, 10 and so on, either way, that is no less."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(power * digit for digit in (1, 2, 5, 10) if power * digit >= least)


def scale_of(
    column: np.ndarray, cuts: Sequence[float] = (), time_text: Callable[[float], str] | None = None
) -> NumberScale:
    """Holds all but far outliers, and those of the `cuts` that lie among the values."""
    known = column[np.isfinite(column)]
    if not len(known):
        return NumberScale.around(0, 0)
    sample = known[:: 1 + len(known) // SAMPLE] / 4
    shares = [0.001, 0.25, 0.5, 0.75, 0.999]
    low, lower, median, upper, high = np.quantile(sample, shares, method="nearest").tolist()
    bulk, spread = upper - lower, high - low
    has_tail = not time_text and 0 < bulk < spread / LONG_TAIL and abs(median) < spread / 4
    cofactor = round_step(2 * bulk) if has_tail else 0.0
    bent = NumberScale(0, 1, cofactor).bent
    least, most, low, high = np.nan_to_num(
        bent(np.array([known.min(), known.max(), 4 * low, 4 * high]))
    ).tolist()
    reach = (high - low) / 2 or math.inf
    ends = np.clip([low - reach, high + reach, *bent(np.array(cuts, float))], least, most)
    return replace(
        NumberScale.around(ends.min(), ends.max()), cofactor=cofactor, time_text=time_text
    )


# --- Instances in a plane: as points where they are few, and as a density where they are many

BINS = 140


class Coordinates(NamedTuple):
    x: np.ndarray
    y: np.ndarray


class Density(NamedTuple):
    """`shades[x bin, y bin]` is 0 where there is nothing, and rises to 1 with the log count."""

    shades: np.ndarray


@dataclass(frozen=True, eq=False)
class Cloud:
    """In the unit square. An instance that lacks one of the two values is in neither layer."""

    others: Coordinates | Density
    matches: Coordinates | Density


def cloud_of(x: np.ndarray, y: np.ndarray, matches: np.ndarray, most_points: int) -> Cloud:
    placed = ~np.isnan(x + y)

    def layer(some: np.ndarray) -> Coordinates | Density:
        if np.count_nonzero(some) <= most_points:
            return Coordinates(x[some], y[some])
        i, j = (np.minimum(axis[some] * BINS, BINS - 1).astype(np.intp) for axis in (x, y))
        logs = np.log1p(np.bincount(i * BINS + j, minlength=BINS**2)).reshape(BINS, BINS)
        return Density(logs / logs.max())

    return Cloud(layer(placed & ~matches), layer(placed & matches))
