"""Weighing a pool of rules: all of them, or a few for a scorecard; and calibrating the result.

Evidence is an array of bags by rules by kinds, of which the first kind is whether the rule fires.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache

import numpy as np
from sklearn.linear_model import LogisticRegression
from threadpoolctl import ThreadpoolController

KIND_SHARES = np.array([0.1, 0.3, 0.3, 0.3])  # of the variance that the linear model sees
FULL_C = 100.0
SCORECARD_C = 1.3
RIDGE = 0.2
CONDITION_COST = 0.002  # as a share of the labels' variance
MAX_SLOPE = 5.0

_LOCK = threading.Lock()


@dataclass(frozen=True, eq=False)
class Linear:
    """The log-odds of a bag are `intercept` plus its evidence times `coefficients`."""

    coefficients: np.ndarray
    intercept: float

    def log_odds(self, evidence: np.ndarray) -> np.ndarray:
        return np.einsum("brk,rk->b", evidence, self.coefficients) + self.intercept

    def scaled(self, slope: float) -> "Linear":
        return Linear(self.coefficients * slope, self.intercept * slope)


@cache
def _thread_pools() -> ThreadpoolController:
    return ThreadpoolController()


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """More threads only spin on matrices this small, and they change the order of the sums."""
    with _LOCK, _thread_pools().limit(limits=1, user_api="blas"):
        yield


def weigh_all(evidence: np.ndarray, positive: np.ndarray) -> Linear:
    centres = evidence.mean(axis=0)
    inputs = evidence - centres
    variances = np.einsum("brk,brk->k", inputs, inputs) / len(inputs)
    factors = np.sqrt(KIND_SHARES / np.maximum(variances, 1e-6)).astype(np.float32)
    inputs *= factors
    weights, intercept = _logistic(inputs.reshape(len(inputs), -1), positive, FULL_C)
    coefficients = weights.reshape(centres.shape) * factors
    return Linear(coefficients, intercept - float((coefficients * centres).sum()))


def weigh_fired(evidence: np.ndarray, positive: np.ndarray) -> Linear:
    weights, intercept = _logistic(evidence[:, :, 0].astype(float), positive, SCORECARD_C)
    coefficients = np.zeros(evidence.shape[1:])
    coefficients[:, 0] = weights
    return Linear(coefficients, intercept)


def pick_rules(fired: np.ndarray, positive: np.ndarray, lengths: np.ndarray, n: int) -> list[int]:
    """Up to n columns that together fit the labels best by ridge regression, added greedily and
    then each given a chance to be swapped. The ridge favours rules that also hold up alone."""
    inputs = fired - fired.mean(axis=0)
    labels = (positive - positive.mean()) / positive.std()
    variances = inputs.var(axis=0)
    diagonal, fits = variances * (1 + 4 * RIDGE) + 1e-9, labels @ inputs / len(labels)
    picked: list[int] = []
    for step in range(3 * n):
        if step >= n:
            picked = picked[1:]
        overlaps = inputs.T @ inputs[:, picked] / len(labels)
        gram = overlaps[picked]
        np.fill_diagonal(gram, diagonal[picked])
        explained = overlaps @ np.linalg.inv(gram)
        gains = (fits - explained @ fits[picked]) ** 2 / (diagonal - (explained * overlaps).sum(1))
        gains -= CONDITION_COST * lengths
        twins = np.abs(overlaps) > np.sqrt(np.outer(variances, variances[picked])) * (1 - 1e-5)
        gains[twins.any(axis=1) | (variances == 0)] = -np.inf
        if gains.max() > (0 if picked else -np.inf):
            picked.append(int(gains.argmax()))
    return picked


def calibration_slope(log_odds: np.ndarray, positive: np.ndarray) -> float:
    """The factor that makes held-out log-odds honest, by Platt's method. It is never 0 or less."""
    n_positive, n_negative = positive.sum(), (~positive).sum()
    aims = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    slopes = np.geomspace(0.02, MAX_SLOPE, 120)
    losses = [(np.logaddexp(0, s * log_odds) - aims * s * log_odds).sum() for s in slopes]
    return float(slopes[np.argmin(losses)])


def _logistic(inputs: np.ndarray, positive: np.ndarray, c: float) -> tuple[np.ndarray, float]:
    if not inputs.shape[1]:
        return np.empty(0), float(np.log(positive.sum() / (~positive).sum()))
    fitted = LogisticRegression(C=c, max_iter=1000).fit(inputs, positive)
    return fitted.coef_[0].astype(float), float(fitted.intercept_[0])
