"""Where to put one threshold, or the quantifier, while the rest of a rule stands still.

A bag is *turned* once it has the matches that the quantifier speaks of: then an AT LEAST rule fires
and an AT MOST rule does not. Its *critical value* is the greatest cut that turns it, which is inf
if every cut does and -inf if none does. All cuts within a *gap* between those values do alike.
"""

from dataclasses import dataclass, replace
from math import ceil, floor, isinf, sqrt
from typing import NamedTuple, TypeVar

import numpy as np

from orangecontrib.mil.rules.quantifiers import (
    ANY,
    ONE_DECIDES,
    SHARE_DECIMALS,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
    Quantifier,
    Share,
)
from orangecontrib.mil.rules.restating import TIME_STEPS
from orangecontrib.mil.rules.text import LARGEST, Time, shortest_between
from orangecontrib.mil.search.problem import Preference

LEAST_PERCENT = 10.0**-SHARE_DECIMALS

PLAINEST_FIRST = ("any", "share", "count")  # a share holds for bags of any size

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
    weights: np.ndarray | float = 1.0  # (bags,) whose mean in each class is 1

    def rank(self, quantifier: Quantifier, matches: np.ndarray, sizes: np.ndarray) -> Rank:
        return self.rank_of(quantifier.is_met(matches, sizes))

    def rank_of(self, fires: np.ndarray) -> Rank:
        shortfall, loss = self._ranks(
            *(np.sum(self.weights * (fires & v)) for v in (self.positive, ~self.positive))
        )
        return float(shortfall), float(loss)

    def best_gaps(self, critical: np.ndarray) -> Gaps:
        order = np.argsort(-critical)
        edges = np.concatenate([[np.inf], critical[order], [-np.inf]])
        turned = np.flatnonzero(edges[:-1] > edges[1:])  # how many bags each gap turns
        tp, fp = (
            np.concatenate([[0], np.cumsum((self.weights * own)[order])])[turned]
            for own in (self.positive, ~self.positive)
        )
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


# --- The same within a search, for the bags that one threshold decides
# Values are signed so that greater ones pass, whichever way the condition points.


def critical_values(
    values: np.ndarray,  # (instances,) of those whose match depends on the threshold, bag by bag
    sizes: np.ndarray,  # (bags,) how many of them each bag has
    lacking: np.ndarray,  # (bags,) the matches that it needs from them: from 1 to all
) -> np.ndarray:
    """(bags,): the k-th largest value of each that lacks k."""
    ends, n = sizes.cumsum(), len(values)
    if lacking.max(initial=1) == 1:  # as under ANY, and then nothing has to be sorted
        return np.maximum.reduceat(values, ends - sizes)
    by_value = np.argsort(values)
    # Sorting a bag and a rank in one number is quicker than `np.lexsort`.
    bags = np.repeat(np.arange(len(sizes), dtype=np.int64), sizes)
    keys = np.sort(bags[by_value] * n + np.arange(n))
    return values[by_value[keys[ends - lacking] % n]]


def positives(fires: np.ndarray, positive: np.ndarray) -> tuple[int, int]:
    """True and false, from two arrays of flags."""
    tp = int(np.count_nonzero(fires & positive))
    return tp, int(np.count_nonzero(fires)) - tp


# --- A share in place of a count, and a round share in place of an odd one
# `n_matches`, `sizes` and the flags are all (bags,). A count holds only for bags as large as those
# it was fitted to: 987 of 10,000 cells are never found among 2,000. So wherever the training bags
# cannot tell the two apart, the share is the safer rule.

ROUND_PERCENTS = (5, 1)  # a share becomes a multiple of these if it can
AnyShare = TypeVar("AnyShare", AtLeastShare, AtMostShare)


def is_count(quantifier: Quantifier) -> bool:
    return isinstance(quantifier, AtLeast) and quantifier != ANY


def share_for(
    count: Quantifier, n_matches: np.ndarray, sizes: np.ndarray, positive: np.ndarray
) -> AtLeastShare | None:
    """The best share that finds as many positive bags and no more negative ones, if any does."""
    order = (-(percents := 100 * n_matches / sizes)).argsort()
    edges, tp = np.append(percents[order], 0), positive[order].cumsum()
    now_tp, now_fp = positives(count.is_met(n_matches, sizes), positive)
    found, cleared = tp - now_tp, now_fp - np.arange(1, len(tp) + 1) + tp
    usable = (np.minimum(found, cleared) >= 0) & (edges[:-1] > edges[1:])
    if not usable[best := np.where(usable, found + cleared, -1).argmax()]:
        return None
    high, low = edges[best : best + 2].tolist()
    percent = round(shortest_between(low, high), SHARE_DECIMALS)
    # Strictly inside, where the rounding of `percents` cannot matter.
    return AtLeastShare(percent) if low < percent < high else None


def rounded(share: AnyShare, n_matches: np.ndarray, sizes: np.ndarray) -> AnyShare:
    """The roundest share that fires on the same bags."""
    fires = share.is_met(n_matches, sizes)
    for step in ROUND_PERCENTS:
        steps = min(max(1, round(share.percent / step)), 100 // step - share.on_absence)
        near = replace(share, percent=float(steps * step))
        if np.array_equal(near.is_met(n_matches, sizes), fires):
            return near
    return share
