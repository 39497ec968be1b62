"""A least-squares support vector machine on a kernel between bags, tuned on held-out bags."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np

from orangecontrib.mil.learners.mixing import shares_by_fit
from orangecontrib.mil.methods.base import MarginFit, Task
from orangecontrib.mil.progress import SILENT, Progress

RIDGE_FOLDS = 10
FAINTEST = 1e-4  # an eigenvalue far below every penalty
INTERCEPT = 10.0  # a constant in the kernel, large enough to leave the intercept free


@dataclass(eq=False)
class Spectrum:
    """A kernel, centred and scaled to a mean diagonal of 1, in the form in which any label and
    any penalty can be solved for cheaply."""

    values: np.ndarray  # (directions,)
    vectors: np.ndarray  # (bags, directions)
    means: np.ndarray  # (bags,): of the kernel's columns, as it was given
    scale: float
    # By penalty, for each fold. All classes have the same folds.
    _inverses: dict[float, list[Any]] = field(default_factory=dict)

    @classmethod
    def of(cls, kernel: np.ndarray) -> Self:
        means = kernel.mean(axis=0)
        centred = kernel - means - means[:, None] + means.mean()
        scale = max(float(centred.diagonal().mean()), 1e-12)
        values, vectors = np.linalg.eigh(centred / scale + INTERCEPT)
        return cls(np.maximum(values, 0), vectors, means, scale)

    @classmethod
    def of_features(cls, x: np.ndarray) -> Self:
        """Of the kernel `x @ x.T`, which is never made if it is the larger."""
        if len(x) <= len(x.T):
            return cls.of(x @ x.T)
        centred = x - (centre := x.mean(axis=0))
        scale = max(float(np.einsum("ij,ij->", centred, centred)) / len(x), 1e-12)
        centred = np.column_stack([centred / scale**0.5, np.full(len(x), INTERCEPT**0.5)])
        values, vectors = np.linalg.eigh(centred.T @ centred)
        values, vectors = values[values > FAINTEST], vectors[:, values > FAINTEST]
        return cls(values, centred @ (vectors / np.sqrt(values)), x @ centre, scale)

    def solve(
        self, y: np.ndarray, penalty: float, folds: list[np.ndarray], progress: Progress = SILENT
    ) -> tuple[np.ndarray, np.ndarray]:
        """The dual weights, and each bag's fitted value as if its fold had been left out.

        With H the matrix that turns labels into fitted values, a fold's held-out residuals are its
        own times the inverse of its block of 1 - H.

        A kernel made of distances can have negative eigenvalues, which are taken as 0. The weights
        that are returned leave those directions out, or new bags would get answers turned around.
        """
        along = (y @ self.vectors) / (self.values + penalty)
        residuals = y - self.vectors @ (along * self.values)
        roots = np.sqrt(self.values / (self.values + penalty))
        inverses: list[Any] = self._inverses.get(penalty) or [None for _ in folds]
        for place, fold in enumerate(folds):
            progress()
            half, own = self.vectors[fold] * roots, residuals[fold]
            is_tall = len(half) > len(roots)  # then by Woodbury's identity
            if (inverse := inverses[place]) is None:
                block = half.T @ half if is_tall else half @ half.T
                inverses[place] = inverse = np.linalg.inv(np.eye(len(block)) - block)
            residuals[fold] = own + half @ (inverse @ (own @ half)) if is_tall else inverse @ own
        self._inverses[penalty] = inverses
        return self.vectors @ (along * (self.values > 0)), y - residuals


def spectra_of(
    parts: Collection[np.ndarray], progress: Progress, of: Callable = Spectrum.of
) -> list[Spectrum]:
    spectra = []
    for done, each in enumerate(parts):
        progress(done / len(parts))
        spectra.append(of(each))
    return spectra


def fit_ridge(
    spectra: Sequence[Spectrum], penalties: Sequence[float], task: Task, progress: Progress
) -> MarginFit:
    """The mean of a machine for each kernel and penalty, weighed by its held-out answers. A bag's
    margin is "bias" plus its rows of the kernels times "weights", (kernels, training bags)."""
    folds, solved = task.folds, []
    choices = [(place, penalty) for place in range(len(spectra)) for penalty in penalties]
    for done, (place, penalty) in enumerate(choices):
        progress(done / len(choices))
        solved.append(spectra[place].solve(task.label.residuals, penalty, folds, progress))
    margins = np.column_stack([margins for _, margins in solved])
    shares = shares_by_fit(margins, task.label.residuals)
    weights, bias = np.zeros((len(spectra), len(margins))), 0.0
    for share, (dual, _), (place, _) in zip(shares, solved, choices, strict=True):
        own = share * (dual - dual.mean()) / spectra[place].scale
        weights[place] += own
        bias += float(share * INTERCEPT * dual.sum() - spectra[place].means @ own)
    margins, learned = margins @ shares, {"weights": weights, "bias": bias}
    return MarginFit(learned, task.label.calibration(margins), margins if folds else None)
