"""Telling that new instances lie elsewhere than the training ones did, and moving them back.

A feature's *landmarks* are the medians on either side of Otsu's split: its two modes if it has two,
and else about its quartiles. Unlike means and quantiles, modes stay put as a population grows, so
aligning them keeps the shares that rules ask about. No label is read.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from Orange.data import Domain, Table, Variable

from orangecontrib.mil.bags.design import Design
from orangecontrib.mil.bags.features import derived_columns, derived_name, namesake, read_columns
from orangecontrib.mil.bags.table import (
    Instances,
    Origin,
    bag_cells,
    instances_of,
    new_cells,
    with_cells,
)
from orangecontrib.mil.files.arcsinh import cofactor_of, rescaled
from orangecontrib.mil.marks import COVARIATE, DERIVED, marked
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.rules.conditions import BagColumns, numbers
from orangecontrib.mil.tables import assemble

CELLS, FEWEST_ROWS, MOST_ROWS = 200_000, 400, 20_000  # of the sample that landmarks are taken from
MOST_SHIFTS = 12
FEW_VALUES = 20  # a feature with no more, such as a count, has no landmarks
NEAR = 0.15  # of the distance between a feature's landmarks
ALIKE = 2.0  # if that distance differs by a greater factor, they are not the same two modes
WORTH_ONE = 20  # instances of one bag, beside an independent one

Landmarks = Mapping[str, tuple[float, float]]


class Shift(NamedTuple):
    feature: str
    trained: tuple[float, float]
    now: tuple[float, float]

    def __str__(self) -> str:
        way = "higher" if max(np.subtract(self.now, self.trained), key=abs) > 0 else "lower"
        now, trained = ("{:.3g} and {:.3g}".format(*each) for each in (self.now, self.trained))
        return f'"{self.feature}" is {way}: its values gather near {now}, in training {trained}.'


def landmarks_of(bags: Table, features: Sequence[Variable]) -> dict[str, tuple[float, float]]:
    """Of those features that were measured as numbers."""
    instances = instances_of(bags)
    domain, covariates = instances.table.domain, marked(features, COVARIATE)
    own = {var.name: place for place, var in enumerate(domain.attributes)}
    names = [
        var.name
        for var in features
        if var.is_continuous
        and not (var.is_time or var.compute_value or var in covariates or DERIVED in var.attributes)
    ]
    names = [name for name in names if name in own]
    if instances.table.is_sparse() or not 0 < len(names) <= CELLS // FEWEST_ROWS:
        return {}
    rows = instances.rows[:: 1 + len(instances.rows) // min(CELLS // len(names), MOST_ROWS)]
    found = _landmarks(instances.table.X[np.ix_(rows, np.array([own[name] for name in names]))].T)
    pairs = zip(names, found.tolist(), strict=True)
    return {name: (low, high) for name, (low, high) in pairs if low < high}


def shifts_in(instances: BagColumns, trained: Landmarks, names: Sequence[str]) -> list[Shift]:
    """Of these features, those that lie farther from where they did than chance would put them."""
    n, shifts = np.maximum(instances.sizes / WORTH_ONE, 1).sum(), []
    for name in filter(trained.__contains__, names):
        (low, high), now = trained[name], _of_column(numbers(instances, name))
        if np.abs(now - (low, high)).max() > (NEAR + 3 / np.sqrt(n)) * (high - low):
            shifts.append(Shift(name, (low, high), (now[0], now[1])))
    return shifts


def aligned_bags(bags: Table, features: Sequence[Variable], trained: Landmarks) -> Table:
    """With each batch's landmarks where those of training were. Their summaries stay."""
    instances = instances_of(bags)
    require_memory(
        8 * len(instances.rows) * instances.table.X.shape[1], "Aligning", "Use fewer bags."
    )
    table = instances.compact()
    domain, x = table.domain, np.array(table.X.toarray() if table.is_sparse() else table.X)
    batches = Design(batches=Design.of(bags).batches).blocks(bags.ids)
    owners = batches.repeat(np.diff(instances.offsets))
    members = np.split(np.argsort(owners, kind="stable"), np.cumsum(np.bincount(owners))[:-1])
    for var in (var for var in features if var.name in trained):
        if (own := namesake(var, domain)) in domain.attributes and own and own.is_continuous:
            values = numbers(read_columns(bags, [var]), var.name)
            for rows in members:
                values[rows] = _moved(values[rows], np.array(trained[var.name]))
            x[:, domain.index(own)] = rescaled(values, cofactor_of(var), cofactor_of(own))
    context = [var for var in domain.attributes if derived_name(var)]
    moved = assemble(Domain(domain.attributes, metas=domain.metas), x, table.metas, table.ids)
    columns = derived_columns(Instances(moved, np.arange(len(x)), instances.offsets), context)
    with moved.force_unlocked(moved.X):
        for var, column in zip(context, columns, strict=True):
            moved.X[:, domain.index(var)] = column
    ids = [*map(str, bag_cells(bags))]
    return with_cells(bags, new_cells(ids, Origin(moved), np.arange(len(x)), instances.offsets))


def _moved(values: np.ndarray, trained: np.ndarray) -> np.ndarray:
    """Stretched between the landmarks, and shifted beyond them."""
    own = _of_column(values)
    if not 1 / ALIKE <= np.ptp(own) / np.ptp(trained) <= ALIKE:
        return values
    return values + np.interp(values, own, trained - own)


def _of_column(values: np.ndarray) -> np.ndarray:
    return _landmarks(values[None, :: 1 + len(values) // MOST_ROWS])[0]


def _landmarks(values: np.ndarray) -> np.ndarray:
    """(features, 2) from (features, instances). NaN for a feature with few values."""
    values = np.sort(np.where(np.abs(values) < 1e100, values, np.nan), axis=1)
    n, below = np.isfinite(values).sum(axis=1, keepdims=True), np.arange(1, values.shape[1] + 1)
    sums = np.cumsum(np.nan_to_num(values - values[:, :1]), axis=1)
    between = (sums - below * sums[:, -1:] / n.clip(1)) ** 2 / (below * (n - below)).clip(1)
    split = np.where(below < n, between, 0).argmax(axis=1, keepdims=True) + 1
    medians = np.take_along_axis(values, np.hstack([split - 1, split + n - 1]) // 2, axis=1)
    return np.where((np.diff(values) > 0).sum(axis=1, keepdims=True) > FEW_VALUES, medians, np.nan)
