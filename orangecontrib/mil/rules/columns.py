"""The raw values that rules are evaluated on."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np


@dataclass(frozen=True, eq=False)
class Categories:
    """A categorical column: `codes` are floats that index `values`, or NaN where missing."""

    codes: np.ndarray
    values: tuple[str, ...]


Column = np.ndarray | Categories


@dataclass(frozen=True, eq=False)
class BagColumns:
    """Instances by feature name, bag after bag: bag i owns rows offsets[i] to offsets[i + 1].

    A numeric column is a float array with NaN where missing. No bag is empty.
    """

    columns: Mapping[str, Column]
    offsets: np.ndarray

    @property
    def n_instances(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def count(self, flags: np.ndarray) -> np.ndarray:
        """For each bag, how many of its instances are flagged."""
        return np.add.reduceat(flags, self.offsets[:-1], dtype=np.int64)
