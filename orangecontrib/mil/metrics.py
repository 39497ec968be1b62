"""How well answers fit labels: counts of bags, errors in a number, AUC, and calibration."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from scipy.special import expit, stdtrit
from scipy.stats import mannwhitneyu, rankdata

from orangecontrib.mil.storage import StoredRecord

NEWTON_STEPS = 100
LEAST_SLOPE = 0.05  # in log-odds for a standard deviation of the scores: their order is kept


class Rates:
    """A rate is NaN where it has no bags to go by, and None where nothing has been counted."""

    tp: Any
    fp: Any
    tn: Any
    fn: Any

    def _rate(self, hits: tuple, misses: tuple) -> Any:
        if self.tp is None:
            return None
        total = sum(hits) + sum(misses)
        return sum(hits) / total if total else float("nan")

    @property
    def sensitivity(self) -> float:
        return self._rate((self.tp,), (self.fn,))

    @property
    def specificity(self) -> float:
        return self._rate((self.tn,), (self.fp,))

    @property
    def accuracy(self) -> float:
        return self._rate((self.tp, self.tn), (self.fp, self.fn))

    @property
    def balanced_accuracy(self) -> Any:
        return None if self.tp is None else (self.sensitivity + self.specificity) / 2


@dataclass(frozen=True)
class Counts(Rates, StoredRecord):
    tp: int
    fp: int
    tn: int
    fn: int
    stored_kind = "counts"

    @classmethod
    def of(cls, predicted: np.ndarray, positive: np.ndarray) -> "Counts":
        tn, fn, fp, tp = np.bincount(2 * predicted.astype(int) + positive, minlength=4).tolist()
        return cls(tp, fp, tn, fn)

    @classmethod
    def pooled(cls, parts: Iterable[Self]) -> Self:
        """Their sum."""
        return cls(*map(sum, zip(*map(astuple, parts), strict=True)))

    def averaged(self, n_repeats: int) -> Self:
        """Of counts that were `pooled` over repeats: as if each bag had been counted once."""
        return type(self)(*(n / n_repeats for n in astuple(self)))

    @property
    def summary(self) -> str:
        return (
            f"accuracy {self.accuracy:.1%}, found {self.tp:.0f} of {self.tp + self.fn:.0f}, "
            f"cleared {self.tn:.0f} of the other {self.tn + self.fp:.0f}"
        )


@dataclass(frozen=True)
class Errors(StoredRecord):
    """Over `n` bags. R² is the share of the labels' variance that is explained: 0 is as good as
    their mean, and it is NaN if they are all the same. The others are in the label's unit."""

    r2: float
    rmse: float
    mae: float
    n: int
    stored_kind = "errors"

    @classmethod
    def of(cls, predicted: np.ndarray, y: np.ndarray) -> Self:
        unit = unit_of(np.concatenate([predicted, y]))
        errors = predicted / unit - y / unit
        squared = float(np.mean(errors**2))
        r2 = 1 - squared / float(np.var(y / unit)) if y.min() < y.max() else np.nan
        return cls(r2, squared**0.5 * unit, float(np.abs(errors).mean()) * unit, len(y))

    @classmethod
    def pooled(cls, parts: Iterable[Self]) -> Self:
        """Their mean."""
        r2, rmse, mae, n = np.mean([*map(astuple, parts)], axis=0).tolist()
        return cls(r2, rmse, mae, round(n))

    def averaged(self, n_repeats: int) -> Self:
        return self

    @property
    def summary(self) -> str:
        return f"R² {self.r2:.3f}, RMSE {self.rmse:.4g}, MAE {self.mae:.4g}"


@dataclass(frozen=True)
class Concordance(StoredRecord):
    """Over `n` bags. `hazard_ratio` is that of those whose risk is high, against the others."""

    c_index: float
    hazard_ratio: float
    n_events: int
    n: int

    stored_kind = "concordance"

    @classmethod
    def pooled(cls, parts: Iterable[Self]) -> Self:
        """Their mean."""
        c_index, hazard_ratio, n_events, n = np.mean([*map(astuple, parts)], axis=0).tolist()
        return cls(c_index, hazard_ratio, round(n_events), round(n))

    def averaged(self, n_repeats: int) -> Self:
        return self

    @property
    def summary(self) -> str:
        return f"concordance {self.c_index:.3f}, with {self.n_events} events in {self.n} bags"


Figures = Counts | Errors | Concordance


def unit_of(values: np.ndarray) -> float:
    """In which no square overflows or vanishes."""
    return float(np.abs(values).max()) or 1.0


def centred_within(values: np.ndarray, blocks: np.ndarray) -> np.ndarray:
    if len(sizes := np.bincount(blocks)) == 1:
        return values - values.mean(axis=0, dtype=float)
    means = sp.csr_matrix((1 / sizes[blocks], (blocks, np.arange(len(blocks))))) @ values
    return values - means[blocks]


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """NaN if a class has no bags. scikit-learn's checks would outlast a small permuted fit."""
    high, low = scores[positive], np.sort(scores[~positive])
    if not (pairs := len(high) * len(low)) or np.isnan(scores).any():
        return np.nan
    return float((low.searchsorted(high) + low.searchsorted(high, "right")).sum() / 2 / pairs)


def auc_within(scores: np.ndarray, positive: np.ndarray, blocks: np.ndarray) -> float:
    """Over the pairs of a positive and a negative bag in one block; of all, if there are none."""
    n, n_positive = np.bincount(blocks), np.bincount(blocks, positive)
    if len(n) < 2 or not (pairs := n_positive @ (n - n_positive)):
        return auc(scores, positive)
    ranks = rankdata(rankdata(scores) + blocks * (len(blocks) + 1)) - (np.cumsum(n) - n)[blocks]
    return float((ranks[positive].sum() - n_positive @ (n_positive + 1) / 2) / pairs)


def correlations(candidates: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of each column of scores, (bags, candidates), with the labels."""
    centred = candidates - candidates.mean(axis=0)
    spreads = np.linalg.norm(centred, axis=0) * np.linalg.norm(labels - labels.mean())
    return labels @ centred / (spreads + 1e-12)


def logistic_fit(
    x: np.ndarray, positive: np.ndarray, weights: np.ndarray, c: float, *, intercept: bool = True
) -> tuple[np.ndarray, float]:
    """The coefficients and the intercept, for few columns. A higher `c` shrinks them less.

    It is scikit-learn's model, by Newton's method. Its checks would take most of the time.
    """
    x, signs = np.column_stack([x, np.full(len(x), float(intercept))]), 2.0 * positive - 1
    ridge, fitted = np.append(np.full(x.shape[1] - 1, 1 / c), 1e-10), np.zeros(x.shape[1])
    margins, least = np.zeros(len(x)), np.log(2) * weights.sum()
    for _ in range(NEWTON_STEPS):
        doubts = expit(-margins)
        slopes = (weights * signs * doubts) @ x - ridge * fitted
        curvature = (x.T * (weights * doubts * (1 - doubts))) @ x + np.diag(ridge)
        step = np.linalg.solve(curvature, slopes)
        if (gain := step @ slopes) < 1e-9 * weights.sum():
            fitted += step
            break
        for share in 0.5 ** np.arange(30):
            trial = fitted + share * step
            margins = signs * (x @ trial)
            loss = weights @ np.logaddexp(0, -margins) + ridge @ trial**2 / 2
            if loss <= least - 1e-4 * share * gain:
                break
        fitted, least = trial, loss
    return fitted[:-1], float(fitted[-1])


def calibration(
    margins: np.ndarray,
    positive: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    intercept: bool = True,
) -> tuple[float, float]:
    """The slope, above 0, and the intercept that turn held-out margins into log-odds, by Platt's
    method. Without an intercept, no bag changes sides."""
    shares = _platt_weights(positive, weights)
    centre = float(margins.mean()) * intercept
    spread = float(np.sqrt(np.mean(np.square(margins - centre))))
    spread = spread if spread > 1e-9 else 1.0
    # Each bag stands twice: as a negative one, and as a positive one.
    x, y = np.tile((margins - centre) / spread, 2)[:, None], np.repeat([0, 1], len(margins))
    (slope,), offset = logistic_fit(x, y, shares.ravel(), c=1e4, intercept=intercept)
    if slope < LEAST_SLOPE:
        slope, offset = LEAST_SLOPE, np.log(shares[1].sum() / shares[0].sum()) * intercept
    return float(slope / spread), float(offset - slope * centre / spread)


def platt_loss(log_odds: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    """The log-loss that `calibration` makes least, summed over the bags."""
    return float(np.sum(_platt_weights(positive, weights) * np.logaddexp(0, [log_odds, -log_odds])))


def _platt_weights(positive: np.ndarray, weights: np.ndarray | None) -> np.ndarray:
    """(2, bags): how far each counts as negative and as positive. With few bags, none is sure."""
    n_positive, n_negative = positive.sum(), (~positive).sum()
    shares = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    return np.array([1 - shares, shares]) * (1.0 if weights is None else weights)


def best_separation(values: np.ndarray, y: np.ndarray, chance: float) -> tuple[float, int]:
    """The highest AUC of one class against the rest with a p below `chance`, and that class."""
    classes = np.unique(y).astype(int)
    best = (0.5, 0)
    for code in classes if len(classes) > 1 and np.ptp(values) else ():
        inside, outside = values[y == code], values[y != code]
        test = mannwhitneyu(inside, outside, method="asymptotic")
        auc = test.statistic / (len(inside) * len(outside))
        if test.pvalue < chance / (len(classes) - 1):
            best = max(best, (round(max(auc, 1 - auc), 9), int(code)))
    return best


# --- 95% confidence intervals, which count groups: the bags of one are not independent

Z = 1.959963984540054
Interval = tuple[float, float]


def independent_share(groups: np.ndarray) -> float:
    """How many independent bags each of these is worth, if those of a group fare alike.

    That is Kish's effective number of groups, over the number of bags. Few groups are worth a
    little less still, by which an interval reaches as far as with Student's t.
    """
    sizes = np.bincount(groups).astype(float)
    if sizes.max(initial=1) == 1:
        return 1.0
    n = len(groups) ** 2 / (sizes @ sizes)
    return float(n / len(groups) * (Z / stdtrit(max(n - 1, 1), 0.975)) ** 2)


def mean_interval(intervals: Iterable[Interval]) -> Interval:
    low, high = np.mean([*intervals], axis=0).tolist()
    return low, high


def wilson(rate: float, n: float) -> Interval:
    """It stays sensible for few bags, and for rates near 0 or 1."""
    if not n > 0 or np.isnan(rate):
        return np.nan, np.nan
    centre, half = rate + Z**2 / (2 * n), Z * (rate * (1 - rate) / n + (Z / (2 * n)) ** 2) ** 0.5
    low, high = ((centre + side * half) / (1 + Z**2 / n) for side in (-1, 1))
    return (0.0 if rate == 0 else low), (1.0 if rate == 1 else high)


def auc_interval(area: float, n_positive: float, n_negative: float) -> Interval:
    """Newcombe's: the true values that this one is near, by Hanley and McNeil's variance."""
    if np.isnan(area):
        return np.nan, np.nan
    true, n = np.linspace(0, 1, 2001), (n_positive + n_negative) / 2
    factor = 1 + (n - 1) * ((1 - true) / (2 - true) + true / (1 + true))
    near = true[(area - true) ** 2 <= Z**2 * true * (1 - true) * factor / (n_positive * n_negative)]
    return float(near.min(initial=area)), float(near.max(initial=area))


def r2_interval(predicted: np.ndarray, y: np.ndarray, groups: np.ndarray) -> Interval:
    """By the delta method, on the logarithm of the share that is not explained."""
    unit = unit_of(np.concatenate([predicted, y]))
    predicted, y, places = predicted / unit, y / unit, np.unique(groups, return_inverse=True)[1]
    left, total = (np.bincount(places, (y - each) ** 2) for each in (predicted, y.mean()))
    if (n := len(total)) < 2 or not total.any():
        return np.nan, np.nan
    influence = left / (left.sum() or 1) - total / total.sum()
    half = stdtrit(n - 1, 0.975) * np.sqrt(n / (n - 1) * (influence @ influence))
    low, high = 1 - left.sum() / total.sum() * np.exp([half, -half])
    return float(low), float(high)


# --- Populations


def otsu_split(values: np.ndarray, counts: np.ndarray) -> tuple[int, float]:
    """Otsu's: how many of these ascending values go below it, and the variance that it explains."""
    centred = values - np.average(values, weights=counts)
    below, sums, n = np.cumsum(counts)[:-1], np.cumsum(counts * centred)[:-1], counts.sum()
    between = sums**2 * n / np.maximum(below * (n - below), 1)
    best = np.flatnonzero(between >= between.max() * (1 - 1e-9))
    return int(best[len(best) // 2]) + 1, float(between.max() / (counts @ centred**2 or 1))


def log_shares(counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """(bags, gates). Half an instance of a usual bag is added. A bag without any is at the mean."""
    shares = counts / np.maximum(sizes, 1)[:, None]
    logs = np.log(shares + 0.5 / max(np.median(sizes), 1))
    return np.where(sizes[:, None] > 0, logs, logs[sizes > 0].mean(axis=0))


def overlap(first: np.ndarray, second: np.ndarray) -> float:
    """The F1 of two arrays of flags."""
    both, one, other = (int(np.count_nonzero(each)) for each in (first & second, first, second))
    return 2 * both / max(one + other, 1)
