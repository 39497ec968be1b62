"""Permuting labels so that the bags of a group stay as alike as they were."""

import math
from collections import Counter
from collections.abc import Hashable, Sequence

import numpy as np

from orangecontrib.mil.modelling.numbers.labels import Errors
from orangecontrib.mil.modelling.validation.scoring import mean_auc

MOST_LABELLINGS = 10**9


class Shuffler:
    """Permutes the labels `y` of bags that are in `groups`, both numbered from 0."""

    measure = "AUC"

    def __init__(self, groups: np.ndarray, y: np.ndarray) -> None:
        self._groups, self._y = groups, y
        self._of_group = np.zeros(groups.max() + 1, np.intp)
        self._of_group[groups] = y
        is_mixed = np.bincount(groups, y != self._of_group[groups]) > 0
        self._pure = np.flatnonzero(~is_mixed)
        mixed = np.flatnonzero(is_mixed[groups])
        self._mixed = mixed[np.argsort(groups[mixed], kind="stable")]  # bags, group after group

    def labels(self, seed: np.random.SeedSequence | None) -> np.ndarray:
        """None gives the true ones."""
        if seed is None:
            return self._y
        random, of_group = np.random.default_rng(seed), self._of_group.copy()
        of_group[self._pure] = random.permutation(of_group[self._pure])
        labels, mixed = of_group[self._groups], self._mixed
        labels[mixed] = self._y[mixed][np.lexsort((random.random(len(mixed)), self._groups[mixed]))]
        return labels

    def score(self, answers: np.ndarray, y: np.ndarray) -> float:
        """Of held-out answers, bags by classes."""
        return mean_auc(answers, y)

    @property
    def n_labellings(self) -> int:
        """That differ, or a billion if there are more."""
        blocks = np.concatenate([np.full(len(self._pure), -1), self._groups[self._mixed]]).tolist()
        labels = np.concatenate([self._of_group[self._pure], self._y[self._mixed]]).tolist()
        return _n_orders(blocks, labels)


class NumberShuffler(Shuffler):
    """Numbers seldom agree within a group, so groups of one size swap all their labels."""

    measure = "R²"

    def __init__(self, groups: np.ndarray, y: np.ndarray) -> None:
        self._groups, self._y, self._sizes = groups, y, np.bincount(groups)
        self._by_size = np.lexsort((groups, self._sizes[groups]))

    def labels(self, seed: np.random.SeedSequence | None) -> np.ndarray:
        if seed is None:
            return self._y
        random, groups = np.random.default_rng(seed), self._groups
        keys = random.random(len(groups)), random.permutation(len(self._sizes))[groups]
        labels = np.empty(len(groups))
        labels[self._by_size] = self._y[np.lexsort((*keys, self._sizes[groups]))]
        return labels

    def score(self, answers: np.ndarray, y: np.ndarray) -> float:
        return Errors.of(answers[:, 0], y).r2

    @property
    def n_labellings(self) -> int:
        sets = np.split(self._y[np.lexsort((self._y, self._groups))], np.cumsum(self._sizes)[:-1])
        among = _n_orders(self._sizes.tolist(), [each.tobytes() for each in sets])
        return min(among * _n_orders(self._groups.tolist(), self._y.tolist()), MOST_LABELLINGS)


def _n_orders(blocks: Sequence[int], labels: Sequence[Hashable]) -> int:
    """That differ, if each label stays within its block."""
    orders, repeats = (
        sum(math.lgamma(n + 1) for n in Counter(items).values())
        for items in (blocks, zip(blocks, labels, strict=True))
    )
    return round(math.exp(min(orders - repeats, math.log(MOST_LABELLINGS))))
