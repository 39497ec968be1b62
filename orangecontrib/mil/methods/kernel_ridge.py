"""A least-squares support vector machine on a kernel between bags, tuned on held-out bags."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from orangecontrib.mil.learners.mixing import shares_by_fit
from orangecontrib.mil.methods.base import MarginFit, Task
from orangecontrib.mil.progress import Progress

RIDGE_FOLDS = 10
INTERCEPT = 10.0  # a constant in the kernel, large enough to leave the intercept free


@dataclass(eq=False)
class Spectrum:
    """A kernel, centred and scaled to a mean diagonal of 1, in the form in which any label and
    any penalty can be solved for cheaply."""

    values: np.ndarray  # (bags,)
    vectors: np.ndarray  # (bags, bags)
    means: np.ndarray  # (bags,): of the kernel's columns, as it was given
    scale: float
    # By penalty, for each fold. All classes have the same folds.
    _inverses: dict[float, list[np.ndarray]] = field(default_factory=dict)

    @classmethod
    def of(cls, kernel: np.ndarray) -> Self:
        means = kernel.mean(axis=0)
        centred = kernel - means - means[:, None] + means.mean()
        scale = max(float(centred.diagonal().mean()), 1e-12)
        values, vectors = np.linalg.eigh(centred / scale + INTERCEPT)
        return cls(np.maximum(values, 0), vectors, means, scale)

    def solve(
        self, y: np.ndarray, penalty: float, folds: list[np.ndarray]
    ) -> tuple[np.ndarray, np.ndarray]:
        """The dual weights, and each bag's fitted value as if its fold had been left out.

        With G the inverse of the penalised kernel, the weights are G·aims, and a fold's held-out
        residuals are its weights times the inverse of its own block of G.

        A kernel made of distances can have negative eigenvalues, which are taken as 0. The weights
        that are returned leave those directions out, or new bags would get answers turned around.
        """
        shrunk = 1 / (self.values + penalty)
        along = shrunk * (y @ self.vectors)
        weights = self.vectors @ along
        residuals = penalty * weights
        if folds and penalty not in self._inverses:
            halves = (self.vectors[fold] * np.sqrt(shrunk) for fold in folds)
            self._inverses[penalty] = [np.linalg.inv(half @ half.T) for half in halves]
        for place, fold in enumerate(folds):
            residuals[fold] = self._inverses[penalty][place] @ weights[fold]
        return self.vectors @ (along * (self.values > 0)), y - residuals


def spectra_of(kernels: Sequence[np.ndarray], progress: Progress) -> list[Spectrum]:
    spectra = []
    for done, kernel in enumerate(kernels):
        progress(done / len(kernels))
        spectra.append(Spectrum.of(kernel))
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
        solved.append(spectra[place].solve(task.label.residuals, penalty, folds))
    margins = np.column_stack([margins for _, margins in solved])
    shares = shares_by_fit(margins, task.label.residuals)
    weights, bias = np.zeros((len(spectra), len(margins))), 0.0
    for share, (dual, _), (place, _) in zip(shares, solved, choices, strict=True):
        own = share * (dual - dual.mean()) / spectra[place].scale
        weights[place] += own
        bias += float(share * INTERCEPT * dual.sum() - spectra[place].means @ own)
    margins, learned = margins @ shares, {"weights": weights, "bias": bias}
    return MarginFit(learned, task.label.calibration(margins), margins if folds else None)
