"""Confusion counts of bags, alone and with their rule."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.storage import StoredRecord


class _Rates:
    """A rate is NaN where it has no bags to go by, and None where nothing has been counted."""

    tp: Any
    fp: Any
    tn: Any
    fn: Any

    def _rate(self, hits: tuple, misses: tuple) -> Any:
        if self.tp is None:
            return None
        total = sum(hits) + sum(misses)
        return sum(hits) / total if total else float("nan")

    @property
    def sensitivity(self) -> float:
        return self._rate((self.tp,), (self.fn,))

    @property
    def specificity(self) -> float:
        return self._rate((self.tn,), (self.fp,))

    @property
    def accuracy(self) -> float:
        return self._rate((self.tp, self.tn), (self.fp, self.fn))

    @property
    def balanced_accuracy(self) -> Any:
        return None if self.tp is None else (self.sensitivity + self.specificity) / 2


@dataclass(frozen=True)
class Counts(_Rates, StoredRecord):
    tp: int
    fp: int
    tn: int
    fn: int
    stored_kind = "counts"

    @classmethod
    def of(cls, predicted: np.ndarray, positive: np.ndarray) -> "Counts":
        tn, fn, fp, tp = np.bincount(2 * predicted.astype(int) + positive, minlength=4).tolist()
        return cls(tp, fp, tn, fn)


@dataclass(frozen=True)
class FrontEntry(_Rates, StoredRecord):
    """A rule with its counts, which are None for a typed rule that has not been evaluated."""

    rule: Rule
    tp: Any = None
    fp: Any = None
    tn: Any = None
    fn: Any = None
    stored_kind = "front entry"
