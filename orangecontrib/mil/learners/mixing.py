"""Mixing models by their answers on bags that they have not seen."""

import numpy as np
from scipy.optimize import nnls

from orangecontrib.mil.metrics import correlations

AUC_TOLERANCE = 2.0  # so many standard errors behind the best, a weight is 1/e
FIT_TOLERANCE = 0.5  # the same for a correlation
ERROR_TOLERANCE = 4.0  # and, in units of 1 / √bags, for the logarithm of a squared error
LEAST_WEIGHT = 0.01
PRIOR_BAGS = 10


def shares_by_fit(candidates: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """For variants of one model, such as its penalties."""
    fits = correlations(candidates, labels)
    shares = np.exp((fits - fits.max()) * np.sqrt(len(labels)) / FIT_TOLERANCE)
    return shares / shares.sum()


def weights_by_auc(aucs: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """For models of different kinds. With few bags the AUCs are unsure, and the weights nearly
    equal."""
    if np.isnan(aucs).all():
        return np.full(len(aucs), 1 / len(aucs))
    best, fewer = np.nanmax(aucs), min(positive.sum(), (~positive).sum())
    error = np.sqrt(max(best * (1 - best), 0.005) / fewer)
    return _without_tiny_weights(np.nan_to_num(np.exp((aucs - best) / (AUC_TOLERANCE * error))))


def stacked(answers: np.ndarray, y: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Weights that add up to 1, for held-out `answers`, (bags, models), on the scale of `y`.

    They are fitted by least squares, so that models which err alike share one weight. None is
    negative, and each is drawn to the `prior`, as strongly as a few bags would draw it away.
    """
    pull, spread = np.sqrt(PRIOR_BAGS), max(float(y.std()), 1e-300)
    rows = np.vstack([(answers - answers.mean(axis=0)) / spread, pull * np.eye(len(prior))])
    weights = nnls(rows, np.concatenate([(y - y.mean()) / spread, pull * prior]))[0]
    return _without_tiny_weights(weights) if weights.any() else prior


def shares_by_error(answers: np.ndarray, y: np.ndarray) -> np.ndarray:
    """`stacked`, for numbers. In the prior, a model counts by how little it errs."""
    errors = np.mean(np.square(answers - y[:, None]), axis=0) + 1e-12
    prior = (errors.min() / errors) ** (np.sqrt(len(y)) / ERROR_TOLERANCE)
    return stacked(answers, y, _without_tiny_weights(prior))


def _without_tiny_weights(weights: np.ndarray) -> np.ndarray:
    kept = np.where(weights < LEAST_WEIGHT * weights.sum(), 0, weights)
    return kept / kept.sum()
