"""How names, values, numbers and times are written in a rule."""

import math
import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

import numpy as np

from orangecontrib.mil.errors import MILError

IDENTIFIER = r"[^\W\d]\w*"
NAME = r"[^\W\d][\w.]*"  # what may be typed without quotes
_RESERVED = re.compile("AND|OR|NOT|CONTAINS|TRUE|FALSE", re.IGNORECASE)


def quote(text: str) -> str:
    return '"' + text.replace('"', '""') + '"'


def quote_name(name: str) -> str:
    """A feature's name as it is typed in a rule."""
    bare = re.fullmatch(IDENTIFIER, name) and not _RESERVED.fullmatch(name)
    bare = bare or hasattr(name, "function")  # a derived feature's name is its formula
    return name if bare else quote(name)


def number_text(number: float) -> str:
    """The shortest text that reads back as exactly this number, or time."""
    text = str(number) if isinstance(number, Time) else repr(float(number) + 0.0)
    return text.removesuffix(".0")


class Arcsinh(float):
    """A threshold on the arcsinh scale. Exports compare the files' own values with `in_files`."""

    cofactor: float

    @classmethod
    def of(cls, value: float, cofactor: float) -> float:
        """A plain number, if the cofactor is 0."""
        if not cofactor:
            return float(value)
        threshold = cls(value)
        threshold.cofactor = cofactor
        return threshold

    @property
    def in_files(self) -> float:
        value = self.cofactor * np.sinh(np.clip(float(self), -600, 600))
        return float(f"{value:.12g}")


# --- Times in a rule: numbers that are written as ISO 8601, in UTC

_CLOCK = r"[0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?(Z|[-+][0-9]{2}:?[0-9]{2})?"
TIME = rf"[0-9]{{4}}-[0-9]{{2}}-[0-9]{{2}}([ T]{_CLOCK})?|{_CLOCK}"
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_FIRST_DAY = "1970-01-01 "


class Time(float):
    """Seconds since 1970, as Orange holds a time. A time of day lies on the first day of 1970."""

    __slots__ = ()

    @classmethod
    def parse(cls, text: str) -> "Time":
        try:
            moment = datetime.fromisoformat(_FIRST_DAY + text if text[2] == ":" else text)
        except ValueError as error:
            raise MILError(f"Write a time such as 2024-03-31 14:30: its {error}.") from None
        return cls((moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH).total_seconds())

    def __str__(self) -> str:
        """As short as is exact. What the calendar cannot say exactly stays a number."""
        try:
            moment = _EPOCH + timedelta(seconds=self)
        except OverflowError:
            return repr(float(self))
        if (moment - _EPOCH).total_seconds() != self:
            return repr(float(self))
        text = moment.replace(tzinfo=None).isoformat(" ", "microseconds")
        text = re.sub(r"(:00)?\.0+$|0+$", "", text)
        return text.removesuffix(" 00:00").removeprefix(_FIRST_DAY)


# --- Short thresholds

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
