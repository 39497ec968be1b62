"""One class against the rest: its folds, and turning held-out scores into log-odds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.folds import deal_folds, groups_of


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
            fold_of = deal_folds(self.groups, self._bags.Y.astype(int), most, self._seed)
            self._dealt[most] = [fold_of == fold for fold in np.unique(fold_of)]
        return self._dealt[most]


@dataclass(frozen=True, eq=False)
class Task:
    positive: np.ndarray  # (bags,)
    dealer: Dealer
    seeds: tuple[int, int]

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seeds)

    @property
    def signs(self) -> np.ndarray:
        return np.where(self.positive, 1.0, -1.0)

    def folds(self, most: int) -> list[np.ndarray]:
        """Flags for the bags of each fold. None at all if one would take away a whole class."""
        folds = self.dealer.folds(most)
        rests = (self.positive[~fold] for fold in folds)
        return folds if all(rest.any() and not rest.all() for rest in rests) else []
