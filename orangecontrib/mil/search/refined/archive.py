"""The refined search's archive: SPEA2's choice among the distinct points, and the best of each
length. It is all compiled, so that many generations pass without the interpreter."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import N_GENES, copy_row, new_chains
from orangecontrib.mil.search.compiled import by_address, kernel, part
from orangecontrib.mil.search.pareto import collect_front, number_points
from orangecontrib.mil.search.problem import Settings
from orangecontrib.mil.search.published import spea2
from orangecontrib.mil.search.published.variation import Parents
from orangecontrib.mil.search.refined.breeder import LENGTH_LOSS, Scored
from orangecontrib.mil.search.streams import new_memo

LENGTH_UNIT = 0.02  # the distance of one condition in objective space


@by_address
class Archive(NamedTuple):
    """Its members come first in each array, which has room for one generation of newcomers."""

    chains: np.ndarray  # (room, chain)
    rates: np.ndarray  # (room, 2) of the rules: on absence, those of the chains' denials
    losses: np.ndarray  # (room,) for tournaments
    n_members: np.ndarray  # (1,)
    size: int
    importance: np.ndarray  # (2,) of sensitivity and specificity, in a loss
    on_absence: bool
    handicap: np.ndarray  # (2,) what that costs each
    # The rest is scratch space.
    objectives: np.ndarray  # (room, 3)
    memo: np.ndarray
    point_in: np.ndarray  # (slots,) of the memo
    kept: np.ndarray  # (room,) 1 or 0
    firsts: np.ndarray  # (room,) the first member at each distinct point
    front: np.ndarray  # (room,) the points that are not dominated
    crowd: spea2.Crowd  # with room for them all
    fitness: np.ndarray  # (room,)
    points: np.ndarray  # (3, room)
    nearest: np.ndarray  # (k + 1,)
    best: np.ndarray  # (max_conditions + 1,) the member of each length


def new_archive(
    settings: Settings, n_offspring: int, positive: np.ndarray, handicap: np.ndarray | None
) -> Archive:
    """A `handicap` makes it one of rules that fire on absence. The errors are weighed halfway
    between accuracy and balanced accuracy, since the user may ask for either."""
    room = settings.archive_size + settings.max_conditions + 1 + n_offspring
    share, memo = np.count_nonzero(positive) / len(positive), new_memo(2 * room)
    return Archive(
        chains=new_chains(room, settings.max_conditions),
        rates=np.empty((room, 2)),
        losses=np.empty(room),
        n_members=np.zeros(1, np.int64),
        size=settings.archive_size,
        importance=np.array([share + 0.5, 1 - share + 0.5]) / 2,
        on_absence=handicap is not None,
        handicap=np.zeros(2) if handicap is None else handicap,
        objectives=np.empty((room, 3)),
        memo=memo,
        point_in=np.empty(len(memo), np.int32),
        kept=np.empty(room, np.int64),
        firsts=np.empty(room, np.int64),
        front=np.empty(room, np.int64),
        crowd=spea2.Crowd(np.empty((3, room)), np.empty(room), *np.empty((3, room), np.int64)),
        fitness=np.empty(room),
        points=np.empty((3, room)),
        nearest=np.empty(spea2.kth_neighbour(settings) + 1),
        best=np.empty(settings.max_conditions + 1, np.int64),
    )


def members_of(archive: Archive) -> Scored:
    return Scored(archive.chains[: archive.n_members[0]], archive.rates[: archive.n_members[0]])


@part
def parents_in(archive: Archive) -> Parents:
    return Parents(archive.chains[: archive.n_members[0]], archive.losses[: archive.n_members[0]])


def objectives_of(chains: np.ndarray, rates: np.ndarray) -> np.ndarray:
    return np.concatenate([rates, -LENGTH_UNIT * chains[:, N_GENES, None]], axis=1)


@kernel
def admit(archive: Archive, new: Scored) -> tuple[float, float]:
    """Returns the least loss, and the area under the members' rates."""
    n = archive.n_members[0]
    for i in range(len(new.chains)):
        copy_row(new.chains[i], archive.chains[n])
        for side in range(2):
            rate = new.rates[i, 1 - side if archive.on_absence else side] - archive.handicap[side]
            archive.rates[n, side] = rate if rate > 0 else 0.0
        errors = 0.0
        for side in range(2):
            errors += (1 - archive.rates[n, side]) * archive.importance[side]
        archive.losses[n] = errors + LENGTH_LOSS * new.chains[i, N_GENES]
        n += 1
    _mark_survivors(archive, n)
    least, n_kept = np.inf, 0
    for i in range(n):
        if archive.kept[i]:
            copy_row(archive.chains[i], archive.chains[n_kept])
            copy_row(archive.rates[i], archive.rates[n_kept])
            archive.losses[n_kept] = loss = archive.losses[i]
            least, n_kept = loss if loss < least else least, n_kept + 1
    archive.n_members[0] = n_kept
    return least, _area(archive.rates[:n_kept])


@part
def _mark_survivors(archive: Archive, n: int) -> None:
    objectives, kept, firsts = archive.objectives, archive.kept, archive.firsts
    for length in range(len(archive.best)):
        archive.best[length] = -1
    for slot in range(len(archive.memo)):
        archive.memo[slot] = 0
    for i in range(n):
        length = archive.chains[i, N_GENES]
        objectives[i, 0], objectives[i, 1] = archive.rates[i, 0], archive.rates[i, 1]
        objectives[i, 2] = -LENGTH_UNIT * length
        if archive.best[length] < 0 or archive.losses[i] < archive.losses[archive.best[length]]:
            archive.best[length] = i
    n_points = number_points(objectives[:n], archive.memo, archive.point_in, kept, firsts)
    for i in range(n):
        kept[i] = 0
    for point in range(n_points):
        for axis in range(3):
            archive.points[axis, point] = objectives[firsts[point], axis]
    front = archive.front[:n_points]
    front = front[: collect_front(archive.points, front, archive.crowd.points)]
    if len(front) >= archive.size:
        _keep_spread(archive, front, firsts, kept)
    else:
        _keep_fittest(archive, firsts[:n_points], kept)
    for member in archive.best:
        if member >= 0:
            kept[member] = 1


@part
def _turn(archive: Archive, member: int) -> int:
    """Of two equals, the one with the lower turn stays: the shorter, and then the earlier."""
    return archive.chains[member, N_GENES] * len(archive.chains) + member


@part
def _keep_spread(archive: Archive, front: np.ndarray, firsts: np.ndarray, kept: np.ndarray) -> None:
    """SPEA2's truncation. `collect_front` has left the front's points in the crowd."""
    n, (points, nearest, starts, left, turns) = len(front), archive.crowd
    for i in range(n):
        starts[i], left[i], turns[i] = i, 1, _turn(archive, firsts[front[i]])
    spea2.thin(spea2.Crowd(points, nearest, starts, left[:n], turns), n - archive.size)
    for i in range(n):
        kept[firsts[front[i]]] = left[i]


@part
def _keep_fittest(archive: Archive, firsts: np.ndarray, kept: np.ndarray) -> None:
    """By SPEA2's raw fitness. Its density only settles the tie for the last places."""
    n = len(firsts)
    ones, fitness, last = archive.crowd.left[:n], archive.fitness[:n], -1.0
    for a in range(n):
        ones[a], fitness[a] = 1, 0.0
    spea2.add_raw_fitness(archive.points, ones, fitness)
    for a in range(n):
        n_fitter = 0
        for b in range(n if fitness[a] > last else 0):
            n_fitter += fitness[b] < fitness[a]
        last = fitness[a] if fitness[a] > last and n_fitter < archive.size else last
    nearest = archive.nearest[: n if n < len(archive.nearest) else len(archive.nearest)]
    for a in range(n):
        kept[firsts[a]] = fitness[a] < last
        if fitness[a] == last:
            fitness[a] += 1 / (spea2.kth_distance(archive.points, ones, a, nearest) + 2)
    for a in range(n):
        if last <= fitness[a] < last + 1:
            n_before, turn = 0, _turn(archive, firsts[a])
            for b in range(n):
                is_tie = fitness[b] == fitness[a]
                n_before += _turn(archive, firsts[b]) < turn if is_tie else fitness[b] < fitness[a]
            kept[firsts[a]] = n_before < archive.size


@part
def _area(rates: np.ndarray) -> float:
    """As `hypervolume`, with no sorting: each turn finds the next step of the staircase."""
    area, top = 0.0, 0.0
    while True:
        x, y = -1.0, top
        for i in range(len(rates)):
            if rates[i, 1] > top and rates[i, 0] > x:
                x, y = rates[i, 0], rates[i, 1]
        if x < 0:
            return area
        area, top = area + x * (y - top), y
