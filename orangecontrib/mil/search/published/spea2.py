"""SPEA2's fitness and environmental selection (Zitzler, Laumanns and Thiele, 2001).

Many members share a point, so the work is done on distinct points, (3, points), with their
multiplicities, (points,), and only as far as the next archive depends on it.
"""

from math import isqrt
from typing import Any, NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import kernel, part
from orangecontrib.mil.search.pareto import (
    as_points,
    distinct,
    dominates,
    non_dominated,
    squared_distance,
)
from orangecontrib.mil.search.problem import Settings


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
        add_raw_fitness(points, multiplicity, fitness)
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
def add_raw_fitness(points: np.ndarray, multiplicity: np.ndarray, fitness: np.ndarray) -> None:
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
            fitness[a] += 1 / (kth_distance(points, multiplicity, a, nearest) / unit + 2)


@part
def kth_distance(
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


# --- SPEA2's step 4 for too many non-dominated members
# One at a time, the member goes whose sorted list of distances to those remaining is
# lexicographically smallest. That keeps both ends of the front.

REMOVED = -1
FARTHEST_BITS = np.float64(np.inf).view(np.int64)


class Crowd(NamedTuple):
    """The members at each point have a stretch of `turns`, and leave from its end."""

    points: np.ndarray  # (3, points)
    nearest: np.ndarray  # (points,) the squared distance to the nearest other that has members
    starts: np.ndarray  # (points,) of the stretches
    left: np.ndarray  # (points,) the number of members still there
    turns: np.ndarray  # (members,) of two equals the higher leaves first; or REMOVED


def truncate(
    points: np.ndarray,  # (3, points)
    point_of: np.ndarray,  # (all members,)
    lengths: np.ndarray,  # (all members,)
    members: np.ndarray,  # the non-dominated ones
    size: int,
) -> np.ndarray:
    """The `size` members that stay. Of equals the longer rule goes first, and then the later."""
    turns = lengths[members] * len(lengths) + members
    by_point = np.lexsort((turns, point_of[members]))
    members = members[by_point]
    left = np.bincount(point_of[members])
    (taken,) = left.nonzero()
    left = left[taken]
    crowd = Crowd(
        points=points.take(taken, axis=1),
        nearest=np.empty(len(left)),
        starts=left.cumsum() - left,
        left=left,
        turns=turns[by_point],
    )
    thin(crowd, len(members) - size)
    return members[crowd.turns != REMOVED]


@kernel
def thin(crowd: Crowd, n_removed: int) -> None:
    left, nearest = crowd.left, crowd.nearest
    for a in range(len(left)):
        nearest[a] = _nearest(crowd, a, 0.0)
    for _ in range(n_removed):
        worst = _most_crowded(crowd)
        crowd.turns[_last_at(crowd, worst)] = REMOVED
        left[worst] -= 1
        for a in range(len(left) if left[worst] == 0 else 0):
            if squared_distance(crowd.points, a, worst) == nearest[a]:
                nearest[a] = _nearest(crowd, a, 0.0)


@part
def _most_crowded(crowd: Crowd) -> int:
    left, nearest = crowd.left, crowd.nearest
    most, least, worst = 0, FARTHEST_BITS, -1
    for a in range(len(left)):  # their lists start with the most zeros
        most = left[a] if left[a] > most else most
    for a in range(len(left)):
        bits = _bits(nearest[a]) if left[a] == most else FARTHEST_BITS
        least = bits if bits < least else least
    for a in range(len(left)):
        if (left[a] == most) & (_bits(nearest[a]) == least):
            sign = -1.0 if worst < 0 else _compare_lists(crowd, a, worst)
            if sign == 0:
                sign = crowd.turns[_last_at(crowd, worst)] - crowd.turns[_last_at(crowd, a)]
            worst = a if sign < 0 else worst
    return worst


@part
def _bits(distance: float) -> Any:
    """Distances are in the order of their bits, whose minimum vectorises."""
    return np.float64(distance).view(np.int64)


@part
def _nearest(crowd: Crowd, a: int, beyond: float) -> float:
    """The least squared distance from `a` to a member that is above `beyond`."""
    least = FARTHEST_BITS
    for b in range(len(crowd.left)):
        bits = _bits(squared_distance(crowd.points, a, b))
        bits = bits if (bits > _bits(beyond)) & (crowd.left[b] > 0) else FARTHEST_BITS
        least = bits if bits < least else least
    return np.int64(least).view(np.float64)


@part
def _last_at(crowd: Crowd, point: int) -> int:
    return crowd.starts[point] + crowd.left[point] - 1


@part
def _compare_lists(crowd: Crowd, a: int, b: int) -> float:
    """Negative if a's sorted distances to the members at other points come before b's."""
    reached = 0.0
    while reached < np.inf:
        (to_a, n_a), (to_b, n_b) = _next_ring(crowd, a, reached), _next_ring(crowd, b, reached)
        if to_a != to_b:
            return to_a - to_b
        if n_a != n_b:
            return n_b - n_a
        reached = to_a
    return 0.0


@part
def _next_ring(crowd: Crowd, a: int, beyond: float) -> tuple[float, int]:
    """The `_nearest` distance, and the members that lie at it. Lists nearly always differ by their
    second entry, so this is less work than sorting them."""
    least, n_members = _nearest(crowd, a, beyond), 0
    for b in range(len(crowd.left)):
        n_members += crowd.left[b] * (squared_distance(crowd.points, a, b) == least)
    return least, n_members
