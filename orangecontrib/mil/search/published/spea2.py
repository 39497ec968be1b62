"""SPEA2's fitness and environmental selection (Zitzler, Laumanns and Thiele, 2001).

Many members share a point, so the work is done on distinct points, (3, points), with their
multiplicities, (points,), and only as far as the next archive depends on it.
"""

from math import isqrt

import numpy as np

from orangecontrib.mil.search.compiled import kernel, part
from orangecontrib.mil.search.pareto import (
    as_points,
    distinct,
    dominates,
    non_dominated,
    squared_distance,
)
from orangecontrib.mil.search.published.truncation import truncate
from orangecontrib.mil.search.settings import Settings


def kth_neighbour(settings: Settings) -> int:
    """The one whose distance gives a member's density."""
    return isqrt(settings.population_size + settings.archive_size)


def is_non_dominated(fitness: np.ndarray) -> np.ndarray:
    """The raw fitness of such a member is 0, and no density reaches 1."""
    return fitness < 1


def next_archive(
    objectives: np.ndarray,  # (members, 3)
    lengths: np.ndarray,  # (members,) exact ties go to the shorter rule
    *,
    size: int,
    k: int,
    unit: float = 1.0,  # the objectives' value for 1: whole numbers keep equal distances equal
    ranked: bool = True,  # if not, density only settles who gets in, and the order means nothing
) -> tuple[np.ndarray, np.ndarray]:
    """Step 4: the members of the next archive, the fittest first, and their fitness."""
    point_of, firsts = distinct(objectives)
    points, multiplicity = as_points(objectives[firsts]), np.bincount(point_of)
    (members,) = non_dominated(points)[point_of].nonzero()
    fitness = np.zeros(len(firsts))
    if len(members) > size:
        members = truncate(points, point_of, lengths, members, size)
    elif len(members) < size:
        _add_raw_fitness(points, multiplicity, fitness)
        raw = fitness[point_of]
        members = np.flatnonzero(raw <= np.sort(raw)[:size][-1])  # density settles the last tie
    if not ranked and len(members) <= size:
        return members, fitness[point_of[members]]
    wanted = np.zeros(len(firsts), dtype=bool)
    wanted[point_of[members]] = True
    if not ranked:
        wanted &= fitness == fitness[wanted].max()
    nearest = np.empty(min(k, len(objectives) - 1) + 1)
    _add_density(points, multiplicity, wanted, float(unit), nearest, fitness)
    members = members[np.lexsort((members, lengths[members], fitness[point_of[members]]))[:size]]
    return members, fitness[point_of[members]]


@part
def _strength(points: np.ndarray, multiplicity: np.ndarray, a: int) -> int:
    """Step 1: the number of members that a member at point `a` dominates."""
    dominated = 0
    for b in range(len(multiplicity)):
        dominated += multiplicity[b] * dominates(points, a, b)
    return dominated


@kernel
def _add_raw_fitness(points: np.ndarray, multiplicity: np.ndarray, fitness: np.ndarray) -> None:
    """Step 2: the strengths of all the members that dominate a point. `fitness` is (points,)."""
    for a in range(len(fitness)):
        strengths = float(multiplicity[a] * _strength(points, multiplicity, a))
        for b in range(len(fitness)):
            fitness[b] += strengths * dominates(points, a, b)


@kernel
def _add_density(
    points: np.ndarray,
    multiplicity: np.ndarray,
    wanted: np.ndarray,  # (points,) flags: the others are skipped
    unit: float,
    nearest: np.ndarray,  # (k + 1,) scratch
    fitness: np.ndarray,  # (points,)
) -> None:
    """Step 3: 1 / (d + 2), d being the distance to the k-th nearest other member."""
    for a in range(len(fitness)):
        if wanted[a]:
            fitness[a] += 1 / (_kth_distance(points, multiplicity, a, nearest) / unit + 2)


@part
def _kth_distance(
    points: np.ndarray, multiplicity: np.ndarray, a: int, nearest: np.ndarray
) -> float:
    """`nearest` keeps the k + 1 least squared distances in order. One is the member's own."""
    k = len(nearest) - 1
    for i in range(k + 1):
        nearest[i] = 0.0 if i < multiplicity[a] else np.inf
    for b in range(len(multiplicity)):
        distance = squared_distance(points, a, b)
        if distance < nearest[k] and b != a:
            i = k
            while nearest[i] > distance:  # insert it once for each member at b
                earlier = nearest[i - multiplicity[b]] if i >= multiplicity[b] else 0.0
                nearest[i] = earlier if earlier > distance else distance
                i -= 1
    return np.sqrt(nearest[k])
