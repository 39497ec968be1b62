"""Mixing models by their answers on bags that they have not seen."""

import numpy as np
from scipy.optimize import nnls
from scipy.special import expit
from scipy.stats import rankdata

LEAST_SLOPE = 0.05  # in log-odds for a standard deviation of the scores: their order is kept
AUC_TOLERANCE = 2.0  # so many standard errors behind the best, a weight is 1/e
FIT_TOLERANCE = 0.5  # the same for a correlation
ERROR_TOLERANCE = 4.0  # and, in units of 1 / √bags, for the logarithm of a squared error
LEAST_WEIGHT = 0.01
PRIOR_BAGS = 10


def auc(scores: np.ndarray, positive: np.ndarray) -> float:
    """The chance that a positive bag scores above a negative one; NaN if a class has no bags."""
    n, pairs = positive.sum(), positive.sum() * (~positive).sum()
    return float((rankdata(scores)[positive].sum() - n * (n + 1) / 2) / pairs) if pairs else np.nan


def correlations(candidates: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Of each column of scores, (bags, candidates), with the labels."""
    centred = candidates - candidates.mean(axis=0)
    spreads = np.linalg.norm(centred, axis=0) * np.linalg.norm(labels - labels.mean())
    return labels @ centred / (spreads + 1e-12)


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
    return _without_crumbs(np.nan_to_num(np.exp((aucs - best) / (AUC_TOLERANCE * error))))


def stacked(answers: np.ndarray, aims: np.ndarray, prior: np.ndarray) -> np.ndarray:
    """Weights that add up to 1, for held-out `answers`, (bags, models), on the scale of `aims`.

    They are fitted by least squares, so that models which err alike share one weight. None is
    negative, and each is drawn to the `prior`, as strongly as a few bags would draw it away.
    """
    pull, spread = np.sqrt(PRIOR_BAGS), max(float(aims.std()), 1e-300)
    rows = np.vstack([(answers - answers.mean(axis=0)) / spread, pull * np.eye(len(prior))])
    weights = nnls(rows, np.concatenate([(aims - aims.mean()) / spread, pull * prior]))[0]
    return _without_crumbs(weights) if weights.any() else prior


def shares_by_error(answers: np.ndarray, aims: np.ndarray) -> np.ndarray:
    """`stacked`, for numbers. In the prior, a model counts by how little it errs."""
    errors = np.mean(np.square(answers - aims[:, None]), axis=0) + 1e-12
    prior = (errors.min() / errors) ** (np.sqrt(len(aims)) / ERROR_TOLERANCE)
    return stacked(answers, aims, _without_crumbs(prior))


def _without_crumbs(weights: np.ndarray) -> np.ndarray:
    kept = np.where(weights < LEAST_WEIGHT * weights.sum(), 0, weights)
    return kept / kept.sum()


def calibration(
    scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None
) -> tuple[float, float]:
    """The slope, above 0, and the intercept that turn scores into log-odds, by Platt's method."""
    n_positive, n_negative = positive.sum(), (~positive).sum()
    weights = np.ones(len(scores)) if weights is None else weights
    aims = np.where(positive, (n_positive + 1) / (n_positive + 2), 1 / (n_negative + 2))
    centre, spread = float(scores.mean()), float(scores.std())
    spread = spread if spread > 1e-9 else 1.0
    inputs = np.column_stack([(scores - centre) / spread, np.ones(len(scores))])
    line, weighed = np.zeros(2), inputs.T * weights
    for _ in range(30):  # Newton's method, in steps that are too short to overshoot far
        chances = expit(inputs @ line)
        curvature = (weighed * chances * (1 - chances)) @ inputs + 1e-6 * np.eye(2)
        step = np.linalg.solve(curvature, weighed @ (aims - chances))
        line += step / max(1, np.abs(step).max())
        if np.abs(step).max() < 1e-6:
            break
    if line[0] < LEAST_SLOPE:
        line[:] = LEAST_SLOPE, np.log(weights @ aims / (weights @ (1 - aims)))
    return float(line[0] / spread), float(line[1] - line[0] * centre / spread)
