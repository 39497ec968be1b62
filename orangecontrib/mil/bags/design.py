"""A study's design: which bags belong together, and within which the labels are compared."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from Orange.data import Table

from orangecontrib.mil.files.cells import read_texts
from orangecontrib.mil.marks import BATCH, GROUP, marked
from orangecontrib.mil.metrics import centred_within
from orangecontrib.mil.texts import Texts

LEAST_PAIRED = 0.5  # of the bags. With fewer, a group whose labels differ is an exception
_ROUNDS = 30  # of centring in turn, where pairs lie across batches


@dataclass(frozen=True, eq=False)
class Design:
    """Each bag's declared group and its batch, as numbers; None if the study has none.

    A group whose labels differ is a *pair*, however many bags it has. A *block* is a pair, or the
    other bags of one batch.
    """

    groups: np.ndarray | None = None
    batches: np.ndarray | None = None

    @classmethod
    def of(cls, bags: Table) -> Self:
        groups, batches = declared(bags, GROUP), declared(bags, BATCH)
        return cls(
            renumbered(groups.codes) if groups.values else None,
            batches.codes + 1 if batches.values else None,  # those without one are a batch too
        )

    def __getitem__(self, bags: np.ndarray) -> Self:
        return type(self)(*(None if own is None else own[bags] for own in vars(self).values()))

    def paired(self, y: np.ndarray) -> np.ndarray:
        """Flags for the bags that are compared within their group."""
        if self.groups is None:
            return np.zeros(len(y), bool)
        one_of = np.zeros(self.groups.max(initial=0) + 1)
        one_of[self.groups] = y
        is_paired = (np.bincount(self.groups, y != one_of[self.groups]) > 0)[self.groups]
        return is_paired & (is_paired.sum() >= LEAST_PAIRED * len(y))

    def blocks(self, y: np.ndarray) -> np.ndarray:
        """Each bag's, from 0."""
        blocks = np.zeros(len(y), int) if self.batches is None else self.batches
        if self.groups is not None:
            blocks = np.where(self.paired(y), -1 - self.groups, blocks)
        return np.unique(blocks, return_inverse=True)[1]

    def centred(self, values: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(bags, ...) less the means of their blocks and batches."""
        blocks = self.blocks(y)
        values = centred_within(values, blocks)
        if self.batches is not None and np.ptp(centred_within(1.0 * self.batches, blocks)) > 1e-9:
            for _ in range(_ROUNDS):
                values = centred_within(centred_within(values, self.batches), blocks)
        return values

    def kinds(self, groups: np.ndarray) -> np.ndarray:
        """For each of these groups, a number that it shares with those in the same batches."""
        if self.batches is None:
            return np.zeros(groups.max() + 1, int)
        n, ends = groups.max() + 1, self.batches.max() + 1
        first, last = np.full(n, ends), np.zeros(n, int)
        np.minimum.at(first, groups, self.batches)
        np.maximum.at(last, groups, self.batches)
        return first * ends + last


def matched_weights(positive: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    """Under these, both classes are spread alike over the blocks, so that no block tells the class.

    A bag weighs as the share of the other class in its block: these are the overlap weights of Li,
    Morgan and Zaslavsky. Each class keeps its total weight. They are all 1 if no block has both.
    """
    if not blocks.any():
        return np.ones(len(positive))
    weights = np.abs(centred_within(1.0 * positive, blocks)).round(12)
    if not weights.any():
        return np.ones(len(positive))
    return (
        weights / np.where(positive, weights[positive].mean(), weights[~positive].mean())
    ).round(9)


def declared(bags: Table, role: str) -> Texts:
    """Each bag's group or batch."""
    columns = marked(bags.domain.metas, role)
    return read_texts(bags, columns[0]) if columns else Texts(np.full(len(bags), -1), ())


def renumbered(codes: np.ndarray) -> np.ndarray:
    """From 0 without gaps. A bag whose code is -1, for missing, is a group of its own."""
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]
