"""The cell of a bag table: a string, the bag's id, that also owns the bag's instances."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.findings import Finding
from orangecontrib.mil.data.tables import assemble
from orangecontrib.mil.storage import Stored


@dataclass(frozen=True, eq=False)
class Source:
    """The instances that the bags of one `make_bags` call share, and what that call noticed."""

    table: Table
    notes: tuple[Finding, ...] = ()


class Bag(str, Stored):
    """Its instances are `source.table[rows]`. Bags compare by id alone, so never cache by one."""

    __slots__ = ("_rows", "_source")
    stored_kind = "bag"
    _source: Source
    _rows: np.ndarray

    def __new__(cls, bag_id: str, source: Source, rows: np.ndarray) -> Self:
        bag = super().__new__(cls, bag_id)
        bag._source, bag._rows = source, rows
        return bag

    @property
    def source(self) -> Source:
        return self._source

    @property
    def rows(self) -> np.ndarray:
        return self._rows

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    def _state(self) -> tuple:
        table, rows = self.source.table, self.rows
        return str(self), table.domain, table.X[rows], table.metas[rows], table.ids[rows]

    @classmethod
    def _from_state(cls, state: Any, version: int) -> Self:
        bag_id, domain, x, metas, ids = state
        return cls(bag_id, Source(assemble(domain, x, metas, ids)), np.arange(len(ids)))
