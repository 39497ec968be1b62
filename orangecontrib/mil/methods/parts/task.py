"""What a method has to learn, one class against the rest or a number, and its folds."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.amounts import label_codes
from orangecontrib.mil.data.folds import deal_folds, groups_of
from orangecontrib.mil.modelling.mixing import calibration
from orangecontrib.mil.modelling.numbers.labels import Numbers


class Dealer:
    """Deals the training bags into folds, the same for every class and method of one fit."""

    def __init__(self, bags: Table, seed: int) -> None:
        self._bags, self._seed = bags, seed
        self._dealt: dict[int, list[np.ndarray]] = {}

    @cached_property
    def groups(self) -> np.ndarray:
        """For each bag: equal within a declared group, and for the copies of a bag."""
        return groups_of(self._bags)

    def folds(self, most: int) -> list[np.ndarray]:
        if most not in self._dealt:
            fold_of = deal_folds(self.groups, label_codes(self._bags), most, self._seed)
            self._dealt[most] = [fold_of == fold for fold in np.unique(fold_of)]
        return self._dealt[most]


@dataclass(frozen=True, eq=False)
class Task:
    positive: np.ndarray  # (bags,)
    dealer: Dealer
    seeds: tuple[int, int]
    is_numeric: ClassVar[bool] = False

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seeds)

    @property
    def aims(self) -> np.ndarray:
        """(bags,): what a least-squares fit aims at."""
        return np.where(self.positive, 1.0, -1.0)

    def line(self, margins: np.ndarray) -> tuple[float, float]:
        """From held-out margins: the slope and the intercept that turn them into log-odds."""
        return calibration(margins, self.positive)

    def losses(self, margins: np.ndarray) -> np.ndarray:
        return 1.0 * ((margins > 0) != self.positive)

    def folds(self, most: int) -> list[np.ndarray]:
        """Flags for the bags of each fold. None at all if one would take away a whole class."""
        folds = self.dealer.folds(most)
        rests = (self.positive[~fold] for fold in folds)
        return folds if all(rest.any() and not rest.all() for rest in rests) else []


@dataclass(frozen=True, eq=False)
class NumberTask(Task):
    """`positive` flags the bags above the mean."""

    numbers: Numbers
    is_numeric = True

    @property
    def aims(self) -> np.ndarray:
        return self.numbers.aims

    def line(self, margins: np.ndarray) -> tuple[float, float]:
        """Into the label's own unit."""
        return self.numbers.line(margins)

    def losses(self, margins: np.ndarray) -> np.ndarray:
        return np.square(margins - self.aims)

    def folds(self, most: int) -> list[np.ndarray]:
        return folds if len(folds := self.dealer.folds(most)) > 1 else []
