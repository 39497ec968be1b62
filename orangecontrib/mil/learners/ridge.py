"""Weighing rules by ridge regression, with the answers that it gives on hidden bags."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from orangecontrib.mil.learners.mixing import shares_by_fit
from orangecontrib.mil.learners.weighing import Linear
from orangecontrib.mil.progress import Progress

PENALTIES = (0.04, 0.2, 1.0)  # for inputs whose variances add up to 1


class RidgeData(NamedTuple):
    """What is fitted. Each array has an entry for each bag."""

    y: np.ndarray
    weights: np.ndarray  # their mean is 1
    hidden: Sequence[np.ndarray]  # flags for the bags of each fold


class Weighed(NamedTuple):
    linear: Linear
    held_out: np.ndarray  # (bags,): by the fit to the other folds, or for a bag of none, to all


def weigh_evenly(evidence: np.ndarray, data: RidgeData, progress: Progress) -> Weighed:
    """Each kind of evidence has the same say."""
    centres = _means(evidence, data)
    inputs = evidence - centres
    variances = np.einsum("brk,brk->k", inputs, inputs) / len(inputs) * len(centres.T)
    factors = np.maximum(variances, 1e-6) ** -0.5
    inputs *= factors
    weights, held_out = ridge(inputs.reshape(len(inputs), -1), data, progress)
    return Weighed(_linear(weights.reshape(centres.shape) * factors, centres, data), held_out)


def weigh_by_tier(
    evidence: np.ndarray,
    tiers: np.ndarray,
    signs: np.ndarray,
    data: RidgeData,
    progress: Progress,
) -> Weighed:
    """By firing alone. A rule's weight is that of its tier, from `tiers`, plus one of its own.
    `signs` are -1 for the rules that were denied, which take their tier's weight turned around."""
    centres = _means(evidence, data)
    fired = evidence[:, :, 0] - centres[:, 0]
    members = ((tiers[:, None] == np.unique(tiers)) * signs[:, None]).astype(np.float32)
    members /= np.maximum((fired @ members).std(axis=0), 1e-3) * len(members.T) ** 0.5
    own = max(float(fired.var(axis=0).sum()), 1e-6) ** -0.5
    weights, held_out = ridge(np.hstack([fired * own, fired @ members]), data, progress)
    coefficients = np.zeros(centres.shape)
    coefficients[:, 0] = weights[: len(tiers)] * own + members @ weights[len(tiers) :]
    return Weighed(_linear(coefficients, centres, data), held_out)


def ridge(inputs: np.ndarray, data: RidgeData, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
    """The weights of centred inputs, and the held-out answers: means over the penalties, of which
    those with better held-out answers count more."""
    roots = np.sqrt(data.weights).astype(np.float32)
    solver = (_Dual if len(inputs) <= len(inputs.T) else _Primal)(inputs * roots[:, None])
    fits = []
    for seen in (np.ones(len(inputs), bool), *(~fold for fold in data.hidden if fold.any())):
        progress()
        mean = np.average(data.y[seen], weights=data.weights[seen])
        fits.append((seen, mean, solver.weights(seen, (data.y - mean) * roots)))
    (_, mean, weights), *folds = fits
    answers = inputs @ weights + mean
    for seen, mean, own in folds:
        answers[~seen] = inputs[~seen] @ own + mean
    shares = shares_by_fit(answers, data.y)
    return weights @ shares, answers @ shares


class _Dual:
    """For fewer bags than inputs."""

    def __init__(self, inputs: np.ndarray) -> None:
        self._inputs, self._kernel = inputs, inputs @ inputs.T

    def weights(self, seen: np.ndarray, y: np.ndarray) -> np.ndarray:
        """(inputs, penalties), from the bags that are flagged as seen."""
        duals = np.zeros((len(seen), len(PENALTIES)), np.float32)
        duals[seen] = _solved(self._kernel[np.ix_(seen, seen)], y[seen])
        return self._inputs.T @ duals


class _Primal:
    def __init__(self, inputs: np.ndarray) -> None:
        self._inputs, self._gram = inputs, inputs.T @ inputs

    def weights(self, seen: np.ndarray, y: np.ndarray) -> np.ndarray:
        unseen, y = self._inputs[~seen], (y * seen).astype(np.float32)
        return _solved(self._gram - unseen.T @ unseen, y @ self._inputs).astype(np.float32)


def _solved(products: np.ndarray, right: np.ndarray) -> np.ndarray:
    columns = []
    for penalty in PENALTIES:
        penalised = products.astype(float)
        penalised.flat[:: len(products) + 1] += penalty + 1e-6 * products.trace()  # for rounding
        factor = cho_factor(penalised.T, overwrite_a=True, check_finite=False)
        columns.append(cho_solve(factor, right, check_finite=False))
    return np.column_stack(columns)


def _means(evidence: np.ndarray, data: RidgeData) -> np.ndarray:
    return np.einsum("b,brk->rk", (data.weights / len(evidence)).astype(np.float32), evidence)


def _linear(coefficients: np.ndarray, centres: np.ndarray, data: RidgeData) -> Linear:
    mean = np.average(data.y, weights=data.weights)
    return Linear(coefficients.astype(float), float(mean - np.sum(coefficients * centres)))
