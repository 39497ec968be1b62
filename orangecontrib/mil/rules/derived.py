"""Features that an instance gets from its bag: from the rows before it, or from its neighbours."""

from collections.abc import Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.spatial import KDTree

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.rules.text import quote, quote_name

WINDOW, NEIGHBOURS = 5, 10  # stored rules depend on these
CHANGE, TREND, RISE, MEAN, SPREAD = SIGNALS = (
    "change",
    "trend",
    "rise",
    "rolling_mean",
    "rolling_spread",
)
FROM_END, NEAR = "from_end", "near"
FUNCTIONS = *SIGNALS, FROM_END, NEAR
DIGITS = 11  # beyond these, two values differ only by how they were computed


class Derived(str):
    """A feature's name, such as change(level), which knows how the feature is computed.

    `value` is the category whose share of the neighbours is asked for, in percent. Where a model
    has told them, `along` are the columns of the order or the position, `by_time` says that the
    order is a time, and `cofactor` is that of the source's arcsinh scale.
    """

    function: str
    source: str
    value: str | None
    along: tuple[str, ...]
    by_time: bool
    cofactor: float

    @classmethod
    def of(
        cls,
        function: str,
        source: str,
        value: str | None = None,
        along: Sequence[str] = (),
        by_time: bool = False,
        cofactor: float = 0.0,
    ) -> Self:
        asked = "" if value is None else f" = {quote(value)}"
        name = cls(f"{function}({quote_name(source)}{asked})")
        name.function, name.source, name.value = function, source, value
        name.along, name.by_time, name.cofactor = tuple(along), by_time, cofactor
        return name

    @property
    def columns(self) -> tuple[str, ...]:
        """Those of the order or the position, for an export."""
        if not self.along:
            raise MILError(
                f"This rule does not know the order or the position that {self} goes by. Export "
                "model.with_rule(rule).rule, of a model whose bags had one."
            )
        return self.along

    def __reduce__(self) -> Any:
        """Only a rule stores more than the name."""
        return str, ("".join(self),)


class Surroundings:
    """Of the instances of some bags, for any number of features. `along` has a row for each: its
    order, or its position. An instance that lacks that, or the source, takes no part."""

    def __init__(self, along: np.ndarray, offsets: np.ndarray) -> None:
        self._along, self._offsets = along, offsets
        self._owners = np.arange(len(offsets) - 1).repeat(np.diff(offsets))
        self._is_placed = np.isfinite(along).all(axis=1)

    def values(self, function: str, source: np.ndarray) -> np.ndarray:
        if function == NEAR:
            known = np.isfinite(source)
            counts = self._neighbours @ (1.0 * known)
            found = self._neighbours @ np.where(known, source, 0) / np.where(counts, counts, np.nan)
        else:
            found, rows = np.full(len(source), np.nan), self._in_order(source)
            found[rows] = _in_time(function, source[rows], self._owners[rows])
        unit = np.abs(found[np.isfinite(found)]).max(initial=0)
        return found.round(DIGITS - int(np.log10(unit))) if 1e-200 < unit < 1e200 else found

    def _in_order(self, source: np.ndarray) -> np.ndarray:
        """Rows of the same time go by their value, so that the order of the file has no say."""
        rows, has_ties = self._order
        rows = rows[np.isfinite(source[rows])]
        keys = (source, self._along[:, 0], self._owners)
        return rows[np.lexsort([key[rows] for key in keys])] if has_ties else rows

    @cached_property
    def _order(self) -> tuple[np.ndarray, bool]:
        rows = np.lexsort((self._along[:, 0], self._owners))
        rows = rows[self._is_placed[rows]]
        ties = (np.diff(self._along[rows, 0]) == 0) & (np.diff(self._owners[rows]) == 0)
        return rows, bool(ties.any())

    @cached_property
    def _neighbours(self) -> sp.csr_matrix:
        """(instances, instances). Those as near as the last of the nearest count too."""
        pairs = [np.empty((2, 0), int)]
        for start, stop in pairwise(self._offsets):
            rows = start + np.flatnonzero(self._is_placed[start:stop])
            if len(rows) > 1:
                pairs.append(rows[_nearest(self._along[rows])])
        own, other = np.hstack(pairs)
        return sp.csr_matrix((1.0 * (own != other), (own, other)), shape=(len(self._owners),) * 2)


def _in_time(function: str, values: np.ndarray, owners: np.ndarray) -> np.ndarray:
    places, firsts = np.arange(len(values)), owners.searchsorted(owners)

    def before(steps: int) -> np.ndarray:
        return np.where(places - steps >= firsts, values[np.maximum(places - steps, 0)], np.nan)

    if function == FROM_END:
        is_last = (np.diff(values, append=np.inf) != 0) | (np.diff(owners, append=-1) != 0)
        lasts = np.flatnonzero(is_last)
        return 1.0 * (owners.searchsorted(owners, "right") - 1 - lasts[lasts.searchsorted(places)])
    if function in (CHANGE, TREND):
        return values - before(WINDOW if function == TREND else 1)
    window = np.array([*map(before, range(WINDOW))])
    if function == SPREAD:
        return np.fmax.reduce(window) - np.fmin.reduce(window)
    means = np.nansum(window, axis=0) / np.minimum(places - firsts + 1, WINDOW)
    return means if function == MEAN else means - means[np.minimum(places, firsts + WINDOW - 1)]


def _nearest(points: np.ndarray) -> np.ndarray:
    """(2, pairs): each point, beside itself and each of its neighbours."""
    tree, n = KDTree(points), len(points)
    pairs, open_, asked = [], np.arange(n), NEIGHBOURS + 4
    while len(open_):
        require_memory(
            32 * len(open_) * min(asked, n), "Finding neighbours", "Check the positions."
        )
        distances, others = tree.query(points[open_], min(asked, n))
        is_near = distances <= distances[:, [min(NEIGHBOURS, n - 1)]] * (1 + 1e-12)
        is_done = ~is_near[:, -1] | (asked >= n)
        own, places = np.nonzero(is_near & is_done[:, None])
        pairs.append([open_[own], others[own, places]])
        open_, asked = open_[~is_done], 4 * asked
    return np.hstack(pairs)
