"""Weighing a pool of rules: all of them, or a few for a scorecard.

Evidence is an array of bags by rules by kinds, of which the first kind is whether the rule fires.
`fired` is that kind alone, `positive` flags the bags, and `lengths` counts each rule's conditions.
If a fit is `balanced`, the two classes weigh the same in it, whatever their numbers of bags.
"""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression

from orangecontrib.mil.bags.design import matched_weights
from orangecontrib.mil.metrics import correlations, logistic_fit
from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.rules.rule import Rule

KIND_SHARES = np.array([0.1, 0.3, 0.3, 0.3])  # of the variance that the linear model sees
FULL_C, SCORECARD_C = 100.0, 1.3  # of scikit-learn's logistic regression: higher shrinks less
LEAST_ERROR, USUAL_ERROR = 0.005, 0.15  # of a rule alone: see `relative_errors`
RIDGE = 0.8  # while rules are picked, as a share of each one's variance
CONDITION_COSTS = (0.002, 0.015, 0.06)  # as shares of the labels' variance
ERRORS_PER_CONDITION = 0.25  # what a condition has to save, in training bags
MAX_ITERATIONS = 200
MOST_FOR_NEWTON = 120  # bags or inputs
CELLS_PER_ROUND = 500_000_000
# The correlation from which two rules are one: if they have the same conditions, and if they differ
# only in thresholds.
SAME_CONDITIONS, SAME_TESTS = 0.75, 0.9


@dataclass(frozen=True, eq=False)
class Linear:
    """The log-odds of a bag are `intercept` plus its evidence times `coefficients`."""

    coefficients: np.ndarray  # (rules, kinds)
    intercept: float

    def log_odds(self, evidence: np.ndarray) -> np.ndarray:
        return np.einsum("brk,rk->b", evidence, self.coefficients) + self.intercept

    def __mul__(self, factor: float) -> "Linear":
        return Linear(self.coefficients * factor, self.intercept * factor)

    def __add__(self, other: "Linear") -> "Linear":
        return Linear(self.coefficients + other.coefficients, self.intercept + other.intercept)


def bag_weights(
    positive: np.ndarray, balanced: bool, blocks: np.ndarray | None = None
) -> np.ndarray:
    """Their mean is 1. With `blocks`, no block tells the class."""
    share = positive.mean()
    weights = (
        np.where(positive, 0.5 / share, 0.5 / (1 - share)) if balanced else np.ones(len(positive))
    )
    return weights if blocks is None else weights * matched_weights(positive, blocks).clip(1e-6)


def relative_errors(fired: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Each rule's balanced error alone, for the class that it speaks for, as a multiple of the
    usual. The less doubt, the less its weight is shrunk: noise must not outvote an exact rule."""
    signed = weights / np.where(positive, weights[positive].sum(), -weights[~positive].sum())
    errors = (1 - np.abs(signed.astype(fired.dtype) @ fired)) / 2
    return (errors + LEAST_ERROR) / USUAL_ERROR


def weigh_all(
    evidence: np.ndarray,
    positive: np.ndarray,
    times_found: np.ndarray,
    progress: Progress,
    weights: np.ndarray,
) -> Linear:
    trust = np.sqrt(times_found / relative_errors(evidence[:, :, 0], positive, weights) ** 2)[
        :, None
    ]
    centres = evidence.mean(axis=0)
    inputs = (evidence - centres) * trust.astype(np.float32)
    variances = np.einsum("brk,brk->k", inputs, inputs) / len(inputs)
    factors = np.sqrt(KIND_SHARES / np.maximum(variances, 1e-6)).astype(np.float32)
    inputs *= factors
    slopes, intercept = _logistic(
        inputs.reshape(len(inputs), -1), positive, FULL_C, weights, progress
    )
    coefficients = slopes.reshape(centres.shape) * factors * trust
    return Linear(coefficients, intercept - float((coefficients * centres).sum()))


def weigh_fired(evidence: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> Linear:
    fired = evidence[:, :, 0].astype(float)
    trust = np.minimum(1, relative_errors(fired, positive, weights)) ** -0.5
    slopes, intercept = _logistic(fired * trust, positive, SCORECARD_C, weights)
    coefficients = np.zeros(evidence.shape[1:])
    coefficients[:, 0] = slopes * trust
    return Linear(coefficients, intercept)


def weigh_few(
    evidence: np.ndarray, positive: np.ndarray, lengths: np.ndarray, n: int, weights: np.ndarray
) -> Linear:
    """A scorecard of n rules, as weights of all."""
    picked = pick_rules(evidence[:, :, 0], positive, lengths, n, weights)
    few, coefficients = (
        weigh_fired(evidence[:, picked], positive, weights),
        np.zeros(evidence.shape[1:]),
    )
    coefficients[picked] = few.coefficients
    return Linear(coefficients, few.intercept)


def pick_rules(
    fired: np.ndarray, positive: np.ndarray, lengths: np.ndarray, n: int, weights: np.ndarray
) -> list[int]:
    """Up to n columns that fit the labels together. Shorter rules win if they err no more."""
    # Least squares weighs a bag as the square of its row's factor.
    factors = np.sqrt(weights)
    inputs = fired - weights.astype(fired.dtype) @ fired / len(fired)
    inputs *= factors.astype(fired.dtype)[:, None]
    labels = (positive - np.average(positive, weights=weights)) * factors
    labels /= np.sqrt(np.mean(labels**2))
    ridge = RIDGE * np.minimum(1, relative_errors(fired, positive, weights))

    def loss(picked: list[int]) -> float:
        totals = inputs[:, picked] @ np.linalg.lstsq(inputs[:, picked], labels, rcond=None)[0]
        return (
            _fewest_errors(totals / factors, positive, weights)
            + ERRORS_PER_CONDITION * lengths[picked].sum()
        )

    return min((_forward(inputs, labels, ridge, c * lengths, n) for c in CONDITION_COSTS), key=loss)


def _forward(
    inputs: np.ndarray, labels: np.ndarray, ridge: np.ndarray, costs: np.ndarray, n: int
) -> list[int]:
    """Ridge regression on columns that are added greedily, and then each given a chance to be
    swapped. The ridge favours rules that also hold up alone."""
    variances = np.square(inputs).mean(axis=0)
    diagonal, fits = variances * (1 + ridge) + 1e-9, labels @ inputs / len(labels)
    picked: list[int] = []
    for step in range(3 * n if len(fits) else 0):
        if step >= n:
            picked = picked[1:]
        overlaps = inputs.T @ inputs[:, picked] / len(labels)
        gram = overlaps[picked]
        np.fill_diagonal(gram, diagonal[picked])
        explained = overlaps @ np.linalg.inv(gram)
        gains = (fits - explained @ fits[picked]) ** 2 / (diagonal - (explained * overlaps).sum(1))
        gains -= costs
        twins = np.abs(overlaps) > np.sqrt(np.outer(variances, variances[picked])) * (1 - 1e-5)
        gains[twins.any(axis=1) | (variances < 1e-9)] = -np.inf
        if gains.max() > (0 if picked else -np.inf):
            picked.append(int(gains.argmax()))
    return picked


def _fewest_errors(totals: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    """At the best threshold."""
    _, level = np.unique(totals.round(6), return_inverse=True)
    changes = np.bincount(level, np.where(positive, weights, -weights))
    return weights[~positive].sum() + np.cumsum(changes).min(initial=0)


def _logistic(
    inputs: np.ndarray,
    positive: np.ndarray,
    c: float,
    weights: np.ndarray,
    progress: Progress = SILENT,
) -> tuple[np.ndarray, float]:
    """A large fit goes in rounds, and `progress`, between them, may cancel it."""
    if not inputs.shape[1]:
        return np.empty(0), float(np.log(weights[positive].sum() / weights[~positive].sum()))
    if min(inputs.shape) <= MOST_FOR_NEWTON:
        return _by_newton(inputs, positive, c, weights)
    per_round = int(np.clip(CELLS_PER_ROUND // inputs.size, 5, MAX_ITERATIONS))
    fitted = LogisticRegression(C=c, max_iter=per_round, warm_start=True)
    for _ in range(MAX_ITERATIONS // per_round):
        progress()
        with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
            if fitted.fit(inputs, positive, weights).n_iter_[0] < per_round:
                break
    return fitted.coef_[0].astype(float), float(fitted.intercept_[0])


def _by_newton(
    inputs: np.ndarray, positive: np.ndarray, c: float, weights: np.ndarray
) -> tuple[np.ndarray, float]:
    """Few bags span few directions, and the fit is made in those."""
    x = inputs.astype(float)
    if len(x) >= len(x.T):
        return logistic_fit(x, positive, weights, c)
    values, vectors = np.linalg.eigh(x @ x.T)
    roots = np.sqrt(np.maximum(values, 1e-9))
    along, intercept = logistic_fit(vectors * roots, positive, weights, c)
    return vectors / roots @ along @ x, intercept


def without_twins(rules: Sequence[Rule], values: np.ndarray) -> list[int]:
    """The places of those that say more than an earlier one. `values` is (bags, rules). Twins give
    the same, or test the same things and give nearly the same."""

    def are_twins(i: int, j: int) -> bool:
        first, second = (
            {(c.feature, getattr(c, "operator", c)) for c in rules[k].conditions} for k in (i, j)
        )
        is_alike = first == second and rules[i].features == rules[j].features
        fit = abs(correlations(values[:, [i]], values[:, j])[0]) if np.ptp(values[:, [i, j]]) else 1
        is_same = is_alike and {*rules[i].conditions} == {*rules[j].conditions}
        return fit >= (SAME_CONDITIONS if is_same else SAME_TESTS if is_alike else 1 - 1e-6)

    kept: list[int] = []
    for place in range(len(rules)):
        kept += [place] * (not any(are_twins(place, other) for other in kept))
    return kept
