"""Where to put one threshold, or the quantifier, while the rest of a rule stands still.

A bag is *turned* once it has the matches that the quantifier speaks of: then an AT LEAST rule fires
and an AT MOST rule does not. Its *critical value* is the greatest cut that turns it, which is inf
if every cut does and -inf if none does. All cuts within a *gap* between those values do alike.
"""

from dataclasses import dataclass
from math import ceil, floor, isinf, sqrt
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.modelling.front.choosing import Preference
from orangecontrib.mil.rules.quantifiers import (
    ONE_DECIDES,
    SHARE_DECIMALS,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
    Quantifier,
    Share,
)
from orangecontrib.mil.rules.times import Time
from orangecontrib.mil.search.index.decimals import LARGEST, shortest_between

TIME_STEPS = (86400, 3600, 60, 1)
LEAST_PERCENT = 10.0**-SHARE_DECIMALS
Rank = tuple[float, float]  # the shortfall from the minimums, and then the loss: less is better


class Gaps(NamedTuple):
    """Those of the best rank, from the highest down."""

    rank: Rank
    lows: np.ndarray
    highs: np.ndarray


@dataclass(frozen=True, eq=False)
class Goal:
    """Ranks answers as `Preference.choose` ranks a front."""

    positive: np.ndarray  # (bags,) flags, of both kinds
    preference: Preference
    on_absence: bool

    def rank(self, quantifier: Quantifier, matches: np.ndarray, sizes: np.ndarray) -> Rank:
        fires = quantifier.is_met(matches, sizes)
        shortfall, loss = self._ranks(np.sum(fires & self.positive), np.sum(fires & ~self.positive))
        return float(shortfall), float(loss)

    def best_gaps(self, critical: np.ndarray) -> Gaps:
        order = np.argsort(-critical)
        edges = np.concatenate([[np.inf], critical[order], [-np.inf]])
        turned = np.flatnonzero(edges[:-1] > edges[1:])  # how many bags each gap turns
        tp = np.concatenate([[0], np.cumsum(self.positive[order])])[turned]
        fp = turned - tp
        if self.on_absence:
            tp, fp = self.positive.sum() - tp, np.sum(~self.positive) - fp
        shortfall, loss = self._ranks(tp, fp)
        loss[shortfall > shortfall.min()] = np.inf
        best = turned[loss == loss.min()]
        return Gaps((float(shortfall.min()), float(loss.min())), edges[best + 1], edges[best])

    def _ranks(self, tp: np.ndarray, fp: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        wanted, n_positive = self.preference, np.count_nonzero(self.positive)
        n_negative = len(self.positive) - n_positive
        shortfall = np.hypot(
            np.maximum(0, wanted.min_sensitivity - tp / n_positive),
            np.maximum(0, wanted.min_specificity - (n_negative - fp) / n_negative),
        )
        cost = wanted.false_negative_cost * (n_negative / n_positive if wanted.balanced else 1)
        return shortfall.round(12), np.round((cost * (n_positive - tp) + fp) / (cost + 1), 9)


def widest(gaps: Gaps) -> tuple[float, float]:
    """An open gap has no width, since the bags tell nothing of its far side."""
    halves = gaps.highs / 2 - gaps.lows / 2
    best = np.argmax(np.where(np.isinf(halves), 0, halves))
    return float(gaps.lows[best]), float(gaps.highs[best])


def threshold_in(
    gaps: Gaps, typed: float, critical: np.ndarray, values: np.ndarray, is_strict: bool
) -> float:
    """A short number well inside the widest gap, or a time if `typed` is one.

    Greater `values` pass. Where the bags give no reason to move it, the typed threshold stays: in
    a gap that is open on one side, and not close to the other.
    """
    low, high = widest(gaps)
    if isinf(gaps.lows[-1]) and typed <= gaps.highs[-1]:
        low, high = -np.inf, float(gaps.highs[-1])
    elif isinf(gaps.highs[0]) and typed >= gaps.lows[0]:
        low, high = float(gaps.lows[0]), np.inf
    if isinf(low) and isinf(high):
        return typed
    if isinf(low) or isinf(high):
        outwards, edge = (-1, high) if isinf(low) else (1, low)
        room = spread(critical) or spread(values) or abs(edge) or 1.0
        beyond = outwards * values
        if (farthest := float(beyond[beyond < np.inf].max()) - outwards * edge) > 0:
            room = min(room, farthest)
        if outwards * (typed - edge) >= room / 4:
            return typed
        low, high = sorted((edge, max(-LARGEST, min(edge + outwards * room, LARGEST))))
    for step in TIME_STEPS if isinstance(typed, Time) else ():
        middle = low / 2 + high / 2
        if abs((whole := float(round(middle / step)) * step) - middle) <= high / 4 - low / 4:
            return whole
    inside = _short(low, high)
    return low if is_strict and inside == high else inside


def spread(values: np.ndarray) -> float:
    """The standard deviation of those that are finite, or 0."""
    known = values[np.isfinite(values)]
    if not len(known) or known.min() == known.max():
        return 0.0
    unit = np.abs(known).max()  # so that no square overflows
    return float((known / unit).std() * unit)


def kind_of(quantifier: Quantifier) -> str:
    """As the learner's `quantifiers` name it. NO is of the kind of ANY, which it denies."""
    if isinstance(quantifier, Share):
        return "share"
    return "any" if quantifier in ONE_DECIDES else "count"


def quantifier_at(kind: str, cut: float, on_absence: bool) -> Quantifier:
    """The one that turns the bags with more than `cut` matches, or percent of matches."""
    if kind != "share":
        return AtMost(floor(cut)) if on_absence else AtLeast(ceil(cut))
    percent = min(max(round(cut, SHARE_DECIMALS), LEAST_PERCENT), 100 - LEAST_PERCENT)
    return (AtMostShare if on_absence else AtLeastShare)(round(percent, SHARE_DECIMALS))


def best_quantifier(goal: Goal, kind: str, matches: np.ndarray, sizes: np.ndarray) -> Quantifier:
    """Margins are measured between square roots, where the noise of a count is even."""
    if kind == "any":
        return quantifier_at(kind, 0.5, goal.on_absence)
    critical = np.where(matches > 0, 100 * matches / sizes if kind == "share" else matches, -np.inf)
    if kind == "share":
        critical[matches == sizes] = np.inf
    _, lows, highs = goal.best_gaps(critical)
    lows = np.maximum(lows, 0)
    highs = np.minimum(highs, 100 if kind == "share" else 2 * matches.max() + 1)
    best = np.argmax(np.sqrt(highs) - np.sqrt(lows))
    low, high = float(lows[best]), float(highs[best])
    middle = ((sqrt(low) + sqrt(high)) / 2) ** 2
    return quantifier_at(kind, _short(low, 2 * middle - low), goal.on_absence)


def _short(low: float, high: float) -> float:
    return shortest_between(float(low), float(high))
