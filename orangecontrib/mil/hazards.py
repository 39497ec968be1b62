"""The statistics of times to an event: Kaplan and Meier's, the log-rank test, Harrell's and Cox's.

Each array has a place for each bag. `events` flags the times that are not censored. Bags are
compared only within one of the `strata`, which count from 0.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, expit, logit, stdtrit

from orangecontrib.mil.metrics import Interval, wilson

MOST_STEPS = 30
BOUNDLESS = 8.0  # log hazard for a standard deviation: from here on, an effect is taken as infinite
PENALTY = 0.1  # that then keeps it finite, on that scale


class Lifetimes(NamedTuple):
    times: np.ndarray
    events: np.ndarray
    strata: np.ndarray

    def by_stratum(self) -> Iterator[np.ndarray]:
        """The bags of each, the earliest first."""
        order = np.lexsort((self.times, self.strata))
        return filter(len, np.split(order, np.cumsum(np.bincount(self.strata))))


class SurvivalCurve(NamedTuple):
    """From each of the distinct `times` on, this share is free of the event."""

    times: np.ndarray
    survival: np.ndarray
    n_at_risk: np.ndarray
    has_censored: np.ndarray

    def at_risk(self, times: np.ndarray) -> np.ndarray:
        return np.append(self.n_at_risk, 0)[np.searchsorted(self.times, times)]


def _risk_sets(times: np.ndarray, events: np.ndarray) -> tuple[np.ndarray, ...]:
    """Each bag's place among the distinct times; those; and the bags at risk and events at each."""
    distinct, places, counts = np.unique(times, return_inverse=True, return_counts=True)
    return places, distinct, _from_here_on(counts), np.bincount(places, events)


def _from_here_on(values: np.ndarray) -> np.ndarray:
    return np.cumsum(values[::-1], axis=0)[::-1]


def kaplan_meier(times: np.ndarray, events: np.ndarray) -> SurvivalCurve:
    places, distinct, at_risk, n_events = _risk_sets(times, events)
    has_censored = np.bincount(places) > n_events
    return SurvivalCurve(distinct, np.cumprod(1 - n_events / at_risk), at_risk, has_censored)


def martingale_residuals(data: Lifetimes) -> np.ndarray:
    """Each bag's events, less those that any bag is expected to have by its time."""
    residuals = 1.0 * data.events
    for bags in data.by_stratum():
        places, _, at_risk, n_events = _risk_sets(data.times[bags], data.events[bags])
        residuals[bags] -= np.cumsum(n_events / at_risk)[places]
    return residuals


def log_rank(data: Lifetimes, flags: np.ndarray) -> float:
    """The p-value of the flagged bags' having the hazard of the others."""
    variance = 0.0
    for bags in data.by_stratum():
        places, _, n, n_events = _risk_sets(data.times[bags], data.events[bags])
        share = _from_here_on(np.bincount(places, flags[bags])) / n
        variance += np.sum(n_events * share * (1 - share) * (n - n_events) / (n - 1).clip(1))
    excess = martingale_residuals(data) @ flags
    return float(chdtrc(1, excess**2 / variance)) if variance > 1e-12 else 1.0


def concordance(data: Lifetimes, risks: np.ndarray) -> float:
    """The share of the pairs whose first event is known in which that bag has the higher risk."""
    right, pairs = _pairs(data, risks)
    return float(right.sum() / pairs.sum()) if pairs.any() else np.nan


def concordance_interval(data: Lifetimes, risks: np.ndarray, groups: np.ndarray) -> Interval:
    """Of 95%, by each group's influence, on the logit scale."""
    (right, pairs), n = _pairs(data, risks), len(np.unique(groups))
    if n < 2 or not pairs.any():
        return np.nan, np.nan
    share = right.sum() / pairs.sum()
    influence = 2 * np.bincount(groups, right - share * pairs) / pairs.sum()
    if influence @ influence < 1e-12:  # all pairs are right, or all tied
        return wilson(share, min(n, data.events.sum()))
    half = stdtrit(n - 1, 0.975) * np.sqrt(n / (n - 1) * influence @ influence)
    low, high = expit(logit(share) + np.array([-half, half]) / (share * (1 - share))).tolist()
    return low, high


def _pairs(data: Lifetimes, risks: np.ndarray) -> np.ndarray:
    """(2, bags): the right pairs that each is in, of which a tie is a half, and all its pairs."""
    found = np.zeros((2, len(risks)))
    for bags in data.by_stratum():
        events = data.events[bags]
        ends = 2 * np.unique(data.times[bags], return_inverse=True)[1] + ~events
        ranks = np.unique(risks[bags], return_inverse=True)[1]
        found[:, bags[events]] = _later_and_lower(ends, ranks, ends[events], ranks[events])
        ends, ranks = ends.max() - ends, ranks.max() - ranks
        found[:, bags] += _later_and_lower(ends[events], ranks[events], ends, ranks)
    return found


def _later_and_lower(
    ends: np.ndarray, ranks: np.ndarray, own_ends: np.ndarray, own_ranks: np.ndarray
) -> np.ndarray:
    """For each of the own: the later ones of lower rank, a bit of the ranks at a time; and all."""
    span = max(ends.max(initial=0), own_ends.max(initial=0)) + 1

    def later(shift: int, wanted: np.ndarray) -> np.ndarray:
        keys = np.sort((ranks >> shift) * span + ends)
        return keys.searchsorted((wanted + 1) * span) - keys.searchsorted(
            wanted * span + own_ends + 1
        )

    lower = later(0, own_ranks) / 2
    for shift in range(int(own_ranks.max(initial=0)).bit_length()):
        lower += later(shift, (own_ranks >> shift) - 1) * (own_ranks >> shift & 1)
    return np.array([lower, later(62, 0 * own_ranks)])


def cox(data: Lifetimes, x: np.ndarray) -> np.ndarray:
    """The log hazard ratio of each column of `x`, with Efron's handling of ties."""
    spreads = x.std(axis=0)
    spreads[spreads == 0] = 1
    scaled = (x - x.mean(axis=0)) / spreads
    weights = _by_newton(data, scaled, 1e-9)
    if np.abs(weights).max(initial=0) > BOUNDLESS or np.ptp(scaled @ weights) > 2 * BOUNDLESS:
        weights = _by_newton(data, scaled, PENALTY)
    return weights / spreads


def _by_newton(data: Lifetimes, x: np.ndarray, penalty: float) -> np.ndarray:
    weights = step = np.zeros(x.shape[1])
    best = -np.inf
    for _ in range(MOST_STEPS):
        tried = weights + step
        fit, slopes, curvature = _partial_likelihood(data, x, tried)
        if not (fit := fit - penalty * float(tried @ tried) / 2) >= best:
            step = step / 2
            continue
        weights, best = tried, fit
        step = np.linalg.solve(curvature + penalty * np.eye(len(step)), slopes - penalty * tried)
        if np.abs(step).max(initial=0) < 1e-8:
            break
        step = step / max(1, np.ptp(x @ step) / BOUNDLESS)
    return weights


def _partial_likelihood(
    data: Lifetimes, x: np.ndarray, weights: np.ndarray
) -> tuple[float, np.ndarray, np.ndarray]:
    """Its logarithm, the gradient of that, and the negative of its Hessian."""
    fit, slopes, curvature = 0.0, np.zeros(len(weights)), np.zeros((len(weights), len(weights)))
    for bags in data.by_stratum():
        own, events = x[bags], data.events[bags]
        places, distinct, _, n_events = _risk_sets(data.times[bags], events)
        logs = own @ weights - np.max(own @ weights)
        weighed = np.exp(logs)[:, None] * np.column_stack([np.ones(len(own)), own])
        starts, at = data.times[bags].searchsorted(distinct), places[events]
        # At the k-th of d tied events, k/d of those are taken to have gone.
        gone = (np.arange(len(at)) - at.searchsorted(at)) / n_events[at]
        tied = np.add.reduceat(weighed * events[:, None], starts)
        sums = _from_here_on(weighed)[starts[at]] - gone[:, None] * tied[at] + 1e-300
        means = sums[:, 1:] / sums[:, :1]
        hazard, spared = (np.bincount(at, each / sums[:, 0], len(distinct)) for each in (1.0, gone))
        expected = weighed[:, 0] * (np.cumsum(hazard)[places] - events * spared[places])
        fit += float(logs[events].sum() - np.log(sums[:, 0]).sum())
        slopes += (events - expected) @ own
        curvature += (own.T * expected) @ own - means.T @ means
    return fit, slopes, curvature
