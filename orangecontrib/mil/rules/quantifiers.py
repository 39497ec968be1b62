"""What a rule asks of a bag's matches: how many they are, or what they add up to.

AT MOST n is the denial of AT LEAST n + 1, and is graded as its mirror image everywhere.
"""

from dataclasses import dataclass, field
from fractions import Fraction
from functools import cached_property
from typing import ClassVar

import numpy as np

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules.conditions import BagColumns, Node, Outside, numbers, require_finite
from orangecontrib.mil.rules.text import number_text, quote_name

MAX_COUNT = 10**9
SHARE_DECIMALS = 6  # keeps the exact arithmetic within 64 bits, here and in SQL


class _Quantifier:
    on_absence: ClassVar[bool] = False  # whether it is met by few matches, and not by many

    def needed(self, sizes: np.ndarray) -> np.ndarray:
        """The matches, 1 or more, that turn the answer for a bag of each size.

        So many make the rule fire or, if it fires `on_absence`, keep it from firing.
        """
        raise NotImplementedError

    @property
    def sign(self) -> int:
        """1 if a match speaks for firing, and -1 if against."""
        return -1 if self.on_absence else 1

    def is_met(self, matches: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """For each bag, whether the rule fires on so many matches among so many instances."""
        return (matches >= self.needed(sizes)) != self.on_absence

    def to_spare(self, matches: np.ndarray, sizes: np.ndarray) -> np.ndarray:
        """How far the matches are from turning the answer, as a share of those needed for that.

        It is above 0 just where the quantifier is met.
        """
        needed = self.needed(sizes)
        return self.sign * (matches - needed + 0.5) / needed


@dataclass(frozen=True)
class AtLeast(_Quantifier):
    count: int

    def __post_init__(self) -> None:
        if not 1 <= self.count <= MAX_COUNT:
            raise MILError(f"AT LEAST takes a whole number of instances from 1 to {MAX_COUNT:,}.")

    def needed(self, sizes: np.ndarray) -> np.ndarray:
        return np.full(len(sizes), self.count, dtype=np.int64)

    def __str__(self) -> str:
        return "ANY instance" if self.count == 1 else f"AT LEAST {self.count} instances"


@dataclass(frozen=True)
class AtMost(_Quantifier):
    count: int
    on_absence = True

    def __post_init__(self) -> None:
        if not 0 <= self.count <= MAX_COUNT:
            raise MILError(f"AT MOST takes a whole number of instances from 0 to {MAX_COUNT:,}.")

    def needed(self, sizes: np.ndarray) -> np.ndarray:
        return np.full(len(sizes), self.count + 1, dtype=np.int64)

    def __str__(self) -> str:
        if self.count == 0:
            return "NO instance"
        return f"AT MOST {self.count} instance{'s' * (self.count > 1)}"


@dataclass(frozen=True)
class Share(_Quantifier):
    """A share of the bag's instances, or of a parent, in exact arithmetic: 7 of 100 is 7%."""

    percent: float

    @cached_property
    def fraction(self) -> Fraction:
        return Fraction(number_text(self.percent)) / 100

    def _require(self, is_in_range: bool, message: str) -> None:
        if not is_in_range or round(self.percent, SHARE_DECIMALS) != self.percent:
            raise MILError(f"{message}, with at most {SHARE_DECIMALS} decimals.")


@dataclass(frozen=True)
class AtLeastShare(Share):
    def __post_init__(self) -> None:
        self._require(0 < self.percent <= 100, "AT LEAST takes a share above 0% and up to 100%")

    def needed(self, sizes: np.ndarray) -> np.ndarray:
        fraction = self.fraction
        needed = -(-sizes.astype(np.int64) * fraction.numerator // fraction.denominator)
        return np.maximum(needed, 1)  # where the parent is empty

    def __str__(self) -> str:
        return f"AT LEAST {number_text(self.percent)}% of instances"


@dataclass(frozen=True)
class AtMostShare(Share):
    on_absence = True

    def __post_init__(self) -> None:
        self._require(0 <= self.percent < 100, "AT MOST takes a share from 0% and below 100%")

    def needed(self, sizes: np.ndarray) -> np.ndarray:
        fraction = self.fraction
        return sizes.astype(np.int64) * fraction.numerator // fraction.denominator + 1

    def __str__(self) -> str:
        return f"AT MOST {number_text(self.percent)}% of instances"


SUM, MEAN = "SUM", "MEAN"


@dataclass(frozen=True)
class Aggregate(_Quantifier):
    """A test of the sum or the mean of the matches' known values. A mean of none fails it.

    Scores go by the distance from the threshold in units of `spread`, if that is known. `cofactor`
    is that of the feature's arcsinh scale, for exports.
    """

    function: str
    feature: str
    operator: str = ">="
    threshold: float = 0.0
    spread: float = field(default=0.0, compare=False)
    cofactor: float = field(default=0.0, compare=False)

    def __post_init__(self) -> None:
        require_finite(self.threshold)

    @property
    def name(self) -> str:
        return f"{self.function}({quote_name(self.feature)})"

    @property
    def is_lower_bound(self) -> bool:
        return self.operator in (">", ">=")

    def parts(self, matches: np.ndarray, instances: BagColumns) -> np.ndarray:
        """What each instance adds to its bag's value."""
        own = numbers(instances, self.feature)
        counted = matches & ~np.isnan(own)
        parts = np.where(counted, own, 0)
        if self.function == MEAN:
            parts /= instances.count(counted).clip(1).repeat(instances.sizes)
        return parts

    def values(self, matches: np.ndarray, instances: BagColumns) -> np.ndarray:
        """For each bag."""
        own = numbers(instances, self.feature)
        counted = matches & ~np.isnan(own)
        sums = np.add.reduceat(np.where(counted, own, 0), instances.offsets[:-1])
        if self.function == SUM:
            return sums
        return sums / np.where(counts := instances.count(counted), counts, np.nan)

    def __str__(self) -> str:
        return f"{self.name} {self.operator} {number_text(self.threshold)}"


Quantifier = AtLeast | AtLeastShare | AtMost | AtMostShare | Aggregate
ANY = AtLeast(1)
NO = AtMost(0)
ONE_DECIDES = (ANY, NO)  # one match settles the answer


Parts = tuple[Node, Quantifier, Outside | None]  # of a rule
