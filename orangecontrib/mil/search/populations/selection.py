"""Which gates of a pool go with the label, and a few distinct ones of those.

The test is Westfall and Young's: a gate's correlation is held against the largest of each shuffle,
so its p-value allows for all the others.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.metrics import correlations, log_shares
from orangecontrib.mil.rules.conditions import Node, Within
from orangecontrib.mil.search.populations.climbing import KEPT_MERIT, inside, node_of
from orangecontrib.mil.search.populations.pool import Centring, GatePool, valleys

MIXED = 0.4  # what is left of the merit of a gate that holds two populations
SHARED = 0.3  # of the smaller of two gates: with more in common, they name one population
EXPLAINED = 0.5  # of a change in log share
WITHIN = 0.85  # of a gate's instances, for it to have a parent
MOST_WEIGHED = 150  # gates
_SHUFFLES_AT_ONCE = 200


class Tested(NamedTuple):
    """Each is (gates,). A `slope` is the change in log share for a unit of the residuals."""

    p_values: np.ndarray
    slopes: np.ndarray
    merits: np.ndarray


class Listed(NamedTuple):
    """`mirrors` is the place in the list of one that may account for its change."""

    gate: int
    mirrors: int | None


def tested(gates: GatePool, residuals: np.ndarray, centred: Centring) -> Tested:
    """`residuals` is (bags, 1 + shuffles), centred, with those of the true labels first."""
    sizes, own = gates.cells.sizes, residuals[:, 0]
    logs = centred(log_shares(gates.counts, sizes))
    unit = logs / (np.linalg.norm(logs, axis=0) + 1e-9)
    labels = residuals / (np.linalg.norm(residuals, axis=0) + 1e-300)
    parts = np.array_split(labels.T, 1 + labels.shape[1] // _SHUFFLES_AT_ONCE)
    largest = np.sort(
        np.concatenate([np.abs(part @ unit).max(axis=1, initial=0) for part in parts])
    )
    n_as_large = len(largest) - np.searchsorted(largest, np.abs(labels[:, 0] @ unit) - 1e-9)
    slopes = own @ logs / (own @ own or 1.0)
    changes = own @ (gates.counts / np.maximum(sizes, 1)[:, None])
    return Tested(n_as_large / len(largest), slopes, slopes * changes * (labels[:, 0] @ unit) ** 2)


def picked(
    gates: GatePool, test: Tested, residuals: np.ndarray, centred: Centring, level: float, most: int
) -> list[Listed]:
    """Of those whose p-value is at most `level`, the most important first. `residuals` is (bags,).
    Of those that only mirror others, one is enough."""
    cells, merits = gates.cells, {}
    passed = np.flatnonzero(test.p_values <= level)
    for gate in passed[np.argsort(-test.merits[passed], kind="stable")][:MOST_WEIGHED].tolist():
        box = gates.boxes[gate]
        plainness = KEPT_MERIT ** len(box) * gates.firmness(box) * MIXED ** gates.is_mixed(box)
        merits[gate] = test.merits[gate] * plainness
    members: dict[int, np.ndarray] = {}
    for gate in sorted(merits, key=lambda gate: -merits[gate]):
        flags = inside(cells, gates.boxes[gate])
        if all(
            np.sum(flags & each) <= SHARED * min(flags.sum(), each.sum())
            for each in members.values()
        ):
            members[gate] = flags
    rises, falls = ([g for g in members if sign * test.slopes[g] > 0][:most] for sign in (1, -1))

    def left(gate: int, opposite: list[int]) -> float:
        """What remains of its change among the instances that the opposite ones leave."""
        rest = ~np.any([members[each] for each in opposite], axis=0)
        logs = centred(log_shares(cells.count(members[gate] & rest)[:, None], cells.count(rest)))
        return float(residuals @ logs[:, 0] / (residuals @ residuals) / test.slopes[gate])

    mirrors: dict[int, int] = {}
    if rises and falls:  # each side may account for the other: that with less left is the mirror
        sides = [({g: left(g, b) for g in a}, b[0]) for a, b in ((falls, rises), (rises, falls))]
        remains, cause = min(sides, key=lambda side: round(next(iter(side[0].values())), 1))
        mirrors = {gate: cause for gate, share in remains.items() if share < EXPLAINED}
    own = [gate for gate in members if gate not in mirrors and gate in rises + falls]
    order = [*own, *[*mirrors][:1]][:most]
    return [Listed(gate, order.index(mirrors[gate]) if gate in mirrors else None) for gate in order]


def best_child(gates: GatePool, residuals: np.ndarray, centred: Centring) -> Node | None:
    """A gate within one mode of a feature, whose share of that parent rises with the residuals.
    Of those that do so nearly as closely as any, the one with the most merit."""
    cells, fits, pairs = gates.cells, [], []
    glanced = [inside(cells, box, gates.glance) for box in gates.boxes]
    for (bound,) in valleys(gates):
        parent = inside(cells, (bound,))
        seen, totals = parent[gates.glance], cells.count(parent)
        for box, flags in zip(gates.boxes, glanced, strict=True):
            own = tuple(each for each in box if each[:2] != bound[:2])
            n_both = np.count_nonzero(flags & seen)
            if own and n_both >= WITHIN * np.count_nonzero(flags) and n_both >= seen.sum() / 20:
                counts = cells.count(parent & inside(cells, own))[:, None]
                logs = centred(log_shares(counts, totals))
                change = residuals @ (counts[:, 0] / totals.clip(1))
                fits.append((correlations(logs, residuals)[0], change * (residuals @ logs[:, 0])))
                pairs.append(((bound,), own))
    if not pairs or (closest := max(fit for fit, _ in fits)) <= 0:
        return None
    near = [i for i, (fit, _) in enumerate(fits) if fit > 0 and 1 - fit <= 1.5 * (1 - closest)]
    best = max(near, key=lambda i: fits[i][1] * KEPT_MERIT ** len(pairs[i][1]))
    return Within.of(node_of(cells, box) for box in pairs[best])
