"""A bag as its distances to the training bags."""

from typing import Any, NamedTuple, Self

import numpy as np

from orangecontrib.mil.bags.labels import CLASSES_OR_NUMBERS
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.methods.base import ComparingModel, LandmarkLearner, MarginFit, Task
from orangecontrib.mil.methods.kernel_ridge import RIDGE_FOLDS, Spectrum, fit_ridge, spectra_of
from orangecontrib.mil.methods.points import Points, to_nearest
from orangecontrib.mil.progress import SILENT, Progress

PENALTIES = (0.003, 0.02, 0.1, 0.5)


def nearest(bags: Points, others: Points, progress: Progress = SILENT) -> np.ndarray:
    """(3, bags, others): the mean, least and greatest distance from the bag's instances to their
    nearest in the other."""
    parts = []
    for some, squares in to_nearest(bags, others, progress):
        distances = np.sqrt(squares, dtype=float)
        parts.append([some.mean(distances), some.min(distances), some.max(distances)])
    return np.concatenate(parts, axis=1)


def views_of(there: np.ndarray, back: np.ndarray, usual: float) -> np.ndarray:
    """(5, bags, training bags), from `nearest` in either direction: the mean distances there and
    back, the least, the greatest, and last a similarity. Their order is a stored format."""
    alike = np.exp(-(there[0] + back[0].T) / usual)
    return np.array([there[0], back[0].T, there[1], there[2] + back[2].T, alike])


class Standardised(NamedTuple):
    """The training bags' own views: the four distances, or all five."""

    values: np.ndarray  # (views, bags, training bags)
    centres: np.ndarray  # (views, training bags)
    spreads: np.ndarray

    @classmethod
    def of(cls, values: np.ndarray, landmarks: np.ndarray) -> Self:
        # No new bag is as near to a training bag as that is to itself.
        for view, sign in zip(values, (1, 1, 1, 1, -1), strict=False):
            selves = landmarks, np.arange(len(landmarks))
            view[selves] = sign * np.inf
            view[selves] = sign * (sign * view).min(axis=0)
        centres, spreads = values.mean(axis=1), np.maximum(values.std(axis=1), 1e-3)
        return cls((values - centres[:, None]) / spreads[:, None], centres, spreads)


class DissimilarityModel(ComparingModel):
    stored_kind = "dissimilarity model"

    def represent(self, points: Points) -> np.ndarray:
        kept = self._kept
        return views_of(nearest(points, kept), nearest(kept, points), self._own("usual"))

    def margins(self, represented: np.ndarray) -> np.ndarray:
        return np.einsum("kbt,kt->b", represented, self._own("weights")) + self._own("bias")

    def _summary(self) -> str:
        return f"a weighted sum over a bag's distances to {len(self._kept):,} training bags."

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        fitted = dict(state["fitted"])
        if view := fitted.pop("view", None):  # version 2: dual weights, on the two means' sum
            linear, alike = fitted["weights"]
            both = linear @ view["standard"] / view["spreads"]
            fitted["weights"] = np.array([both, both, 0 * both, 0 * both, alike])
            fitted |= {"usual": view["usual"], "bias": fitted["bias"] - both @ view["centres"]}
        return super()._from_state(state | {"fitted": fitted}, version)


class DissimilarityLearner(LandmarkLearner):
    """After Cheplygina, Tax and Loog, with their mean-minimum distances to and from each training
    bag, and their minimum-minimum and maximum-minimum ones.

    Departures: of many bags, a few hundred are the landmarks that all are compared with. The
    classifier is a least-squares SVM, whose held-out answers need no refit. They weigh machines of
    several penalties: linear in each distance, or with the means as kernel.
    """

    __returns__ = DissimilarityModel
    stored_kind = "dissimilarity learner"
    title = "Dissimilarity"
    advice = "A strong first choice, also for text: when bags of a class are alike as wholes."
    method = (
        "Each bag was described by its distances to the training bags, and classified by a "
        "least-squares support vector machine."
    )
    numeric_method = (
        "The label was predicted from each bag's distances to the training bags, by kernel ridge "
        "regression."
    )
    takes = CLASSES_OR_NUMBERS
    n_folds = RIDGE_FOLDS
    reference = (
        "Cheplygina, Tax and Loog (2015). Multiple instance learning with bag dissimilarities. "
        "Pattern Recognition 48."
    )

    def _represent(
        self, points: Points, info: TrainingInfo, progress: Progress
    ) -> tuple[dict, tuple]:
        kept = points.to_keep(progress)
        there = nearest(points, kept, progress.part(0, 0.3))
        back = there if kept is points else nearest(kept, points, progress.part(0.3, 0.6))
        usual = max(float(np.median(there[0] + back[0].T)), 1e-3)
        views = views_of(there, back, usual)
        # With prototypes or landmarks the last view is no kernel, and serves as the others do.
        standard = Standardised.of(views[:-1] if kept is points else views, points.landmarks)
        spectra = spectra_of(standard.values, progress.part(0.6, 1), Spectrum.of_features)
        spectra += map(Spectrum.of, views[len(standard.values) :])
        return self._keep(kept) | {"usual": usual}, (standard, spectra)

    def _classify(
        self, represented: tuple[Standardised, list[Spectrum]], task: Task, progress: Progress
    ) -> MarginFit:
        (values, centres, spreads), spectra = represented
        fit = fit_ridge(spectra, PENALTIES, task, progress)
        duals, alike = np.split(fit.learned["weights"], [len(values)])
        linear = np.einsum("kb,kbt->kt", duals, values) / spreads
        bias = fit.learned["bias"] - float(np.sum(linear * centres))
        return MarginFit(
            {"weights": np.vstack([linear, *alike]), "bias": bias}, fit.calibration, fit.held_out
        )
