"""A sample of the instances, with cuts that are even on a scale on which populations stand apart.

The index's cuts are quantiles, of which the valley between two populations has none.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.metrics import unit_of
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import Comparison, Condition, Contains, Equality, Missing
from orangecontrib.mil.rules.text import short_decimal
from orangecontrib.mil.search.index.cuts import MISSING
from orangecontrib.mil.search.problem import Problem
from orangecontrib.mil.tables import sampled_rows

MOST_CELLS, LEAST_OF_A_BAG = 200_000, 20
MOST_FEATURES, MOST_CATEGORIES = 200, 20
N_CUTS = 63
GLANCE = 5_000  # instances, from which a feature's scale and cuts are taken
SKEWED = 2.0  # beyond this skewness, a feature is taken on the arcsinh scale
_TAIL = 2e-4


class CodedFeature(NamedTuple):
    """A number's cuts are thresholds. A category or a word has one cut: its presence."""

    name: str
    thresholds: np.ndarray  # (cuts,) ascending
    places: np.ndarray  # (cuts + 1,) where the values of each code lie, on the even scale
    presence: Equality | Contains | Missing | None = None

    def condition(self, level: int, is_high: bool) -> Condition:
        if self.presence:
            return replace(self.presence, negated=not is_high)
        return Comparison(self.name, ">=" if is_high else "<", float(self.thresholds[level - 1]))


@dataclass(frozen=True, eq=False)
class CodedCells:
    """Bag i has the rows from `offsets[i]` on. A value's code is how many cuts it passes."""

    features: list[CodedFeature]
    codes: np.ndarray  # (instances, features) uint8
    offsets: np.ndarray  # (bags + 1,)
    sides: np.ndarray  # (features, 2) flags: an upper bound is allowed; a lower one is

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    @cached_property
    def owners(self) -> np.ndarray:
        """(instances,) the bag of each."""
        return np.repeat(np.arange(len(self.sizes)), self.sizes)

    @cached_property
    def by_feature(self) -> np.ndarray:
        return np.ascontiguousarray(self.codes.T)

    def count(self, flags: np.ndarray) -> np.ndarray:
        """(bags,)"""
        return np.diff(np.searchsorted(np.flatnonzero(flags), self.offsets))

    def placed(self, rows: np.ndarray) -> np.ndarray:
        """(rows, features) on the even scale, with the mean for what is missing."""
        columns = []
        for feature, codes in zip(self.features, self.codes[rows].T, strict=True):
            values, known = (
                feature.places[np.minimum(codes, len(feature.thresholds))],
                codes != MISSING,
            )
            columns.append(np.where(known, values, values[known].mean() if known.any() else 0))
        return np.column_stack(columns)


def cells_of(problem: Problem, progress: Progress) -> CodedCells:
    """Of the instances `within`, if the search is steered so. A bag may then have none."""
    rows, offsets, steering = problem.rows, problem.offsets, problem.steering
    if steering.inside is not None:
        rows, offsets = rows[steering.inside], np.append(0, np.cumsum(steering.inside))[offsets]
    drawn = sampled_rows(offsets, max(LEAST_OF_A_BAG, MOST_CELLS // (len(offsets) - 1)))
    rows, offsets = rows[drawn], np.searchsorted(drawn, offsets)
    places = _columns(problem, rows, offsets)
    require_memory(len(rows) * (9 * len(places) + 40), "Looking for populations", "Use fewer bags.")
    x = (
        problem.X[rows][:, places].toarray()
        if sp.issparse(problem.X)
        else problem.X[np.ix_(rows, places)]
    )
    features, codes, sides = [], [], []
    for done, (place, values) in enumerate(zip(places, x.T, strict=True)):
        progress(done / len(places))
        for feature, own in _coded(problem, place, np.ascontiguousarray(values, float)):
            features.append(feature)
            codes.append(own)
            sides.append(steering.sides(feature.name, is_ordered=not feature.presence)[::-1])
    matrix = np.column_stack(codes) if codes else np.empty((len(rows), 0), np.uint8)
    return CodedCells(features, matrix, offsets, np.array(sides, bool).reshape(-1, 2))


def _columns(problem: Problem, rows: np.ndarray, offsets: np.ndarray) -> list[int]:
    """Of very many, those whose means differ most from bag to bag."""
    allowed = problem.steering.features
    places = [place for place, name in problem.names.items() if allowed is None or name in allowed]
    if len(places) <= MOST_FEATURES:
        return places
    few = sampled_rows(offsets, max(2, GLANCE // len(offsets)))
    x = sp.csr_matrix(problem.X[rows[few]][:, places])
    x.data = np.nan_to_num(x.data)
    owners = np.searchsorted(offsets, few, "right") - 1
    sizes = np.bincount(owners)
    sums = sp.csr_matrix((sizes[owners] ** -0.5, (owners, np.arange(len(few))))) @ x
    common = np.ravel(x.sum(axis=0)) ** 2 / len(few)
    between, total = (np.ravel(each.power(2).sum(axis=0)) - common for each in (sums, x))
    best = np.argsort(-between / (total + 1e-300), kind="stable")[:MOST_FEATURES]
    return [places[i] for i in np.sort(best)]


def _coded(
    problem: Problem, place: int, values: np.ndarray
) -> Iterator[tuple[CodedFeature, np.ndarray]]:
    name, missing = problem.names[place], np.isnan(values)
    presences: list[tuple[Equality | Contains | Missing, np.ndarray]] = []
    if place in problem.words:
        presences = [(problem.presence(place), values != 0)]
    elif categories := problem.categories.get(place):
        counts = np.bincount(values[~missing].astype(int))
        common = np.argsort(-counts, kind="stable")[:MOST_CATEGORIES]
        presences = [(Equality(name, categories[code]), values == code) for code in common]
    elif len(thresholds := (cuts := even_cuts(values[~missing]))[0]):
        codes = np.searchsorted(thresholds, values, "right").astype(np.uint8)
        codes[missing] = MISSING
        yield CodedFeature(name, *cuts), codes
    for presence, flags in presences:
        if 0 < np.count_nonzero(flags) < len(flags):
            feature = CodedFeature(name, np.array([0.5]), np.array([0.0, 3.0]), presence)
            yield feature, np.where(missing, MISSING, flags).astype(np.uint8)


def even_cuts(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `thresholds` and `places` of a feature with these values."""
    some = np.sort(values[:: 1 + len(values) // (4 * GLANCE)])
    distinct = np.unique(some)
    if len(distinct) < 2:
        return np.empty(0), np.zeros(1)
    forth, back = even_scale(some)
    if len(distinct) <= N_CUTS:
        return short_decimal(distinct[:-1], distinct[1:]), forth(distinct)
    low, high = forth(np.quantile(some, [_TAIL, 1 - _TAIL]))
    if not low < high:
        low, high = forth(distinct[[0, -1]])
    edges = np.linspace(low, high, N_CUTS + 1)
    thresholds = np.unique(short_decimal(back(edges[:-1]), back(edges[1:])))
    thresholds = thresholds[thresholds > distinct[0]]
    ends = forth(np.concatenate([back(edges[:1]), thresholds, back(edges[-1:])]))
    return thresholds, (ends[:-1] + ends[1:]) / 2


Scale: TypeAlias = Callable[[np.ndarray], np.ndarray]


def even_scale(values: np.ndarray) -> tuple[Scale, Scale]:
    """To the scale and back. Raw intensities span decades, of which the arcsinh gives each room."""
    unit = unit_of(values)
    scaled = values / unit
    centred = scaled - scaled.mean()
    if np.mean(centred**3) <= SKEWED * scaled.std() ** 3:
        return (lambda x: x / unit / (scaled.std() or 1)), (
            lambda x: x * (scaled.std() or 1) * unit
        )
    cofactor = 2 * np.quantile(np.abs(scaled[scaled != 0]), 0.25) * unit
    return (lambda x: np.arcsinh(x / cofactor)), (lambda x: np.sinh(x) * cofactor)
