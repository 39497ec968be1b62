"""A support vector machine on a kernel between whole bags.

Each kernel is made from the training bags, without their labels, and comes in a few forms that the
classifier weighs. Their fields are a stored format.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.bags.labels import CLASSES_OR_NUMBERS, label_for
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.options import OneOf, option, with_options
from orangecontrib.mil.methods.base import LandmarkLearner, MarginFit, ScaledModel, Task
from orangecontrib.mil.methods.forest import Forest, extra_tree
from orangecontrib.mil.methods.kernel_ridge import RIDGE_FOLDS, Spectrum, fit_ridge, spectra_of
from orangecontrib.mil.methods.points import Points, blocks, runs, squared_distances
from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.storage import StoredRecord

# Of Gaussian similarities, where the mean squared distance is 2.
SET_GAMMAS, SUMMARY_GAMMAS = (0.5, 2.0, 8.0), (0.25, 1.0)
FAINTEST = -60.0  # as an exponent: smaller numbers are slow, and add nothing
TREES, DEPTH, ROWS_PER_TREE = 60, 8, 400
ROWS_PER_RUN, CELLS_PER_BLOCK = 2_000, 1 << 21


def similarities(squares: np.ndarray, gammas: tuple[float, ...]) -> Iterator[np.ndarray]:
    for gamma in gammas:
        exponents = squares * -gamma
        yield np.exp(np.maximum(exponents, FAINTEST, out=exponents), out=exponents)


@dataclass(frozen=True, eq=False)
class SetKernel(StoredRecord):
    """The sum of the similarities of all pairs of instances, normalised in its feature space."""

    instances: np.ndarray
    offsets: np.ndarray
    gammas: tuple[float, ...]
    norms: np.ndarray  # (gammas, training bags)
    stored_kind = "set kernel"

    @classmethod
    def of(cls, bags: Points, seed: int, progress: Progress) -> tuple[Self, np.ndarray]:
        """The kernel, and its values among the bags that it keeps."""
        bags = bags.to_keep(progress)
        sums = _sums(bags, bags, SET_GAMMAS, progress)
        norms = np.sqrt(sums.diagonal(axis1=1, axis2=2))
        return cls(bags.x, bags.offsets, SET_GAMMAS, norms), sums / norms[:, :, None] / norms[
            :, None
        ]

    def __call__(self, bags: Points, progress: Progress = SILENT) -> np.ndarray:
        """Forms by bags by training bags."""
        sums = _sums(bags, Points(self.instances, self.offsets), self.gammas, progress)
        return sums / _norms(bags, self.gammas, progress)[:, :, None] / self.norms[:, None]

    def instance_sums(self, points: Points, weights: np.ndarray) -> np.ndarray:
        """For each instance as a bag of its own, its rows of the kernel times the weights."""
        weights = np.repeat(weights / self.norms, np.diff(self.offsets), axis=1)
        parts = (
            similarities(each, self.gammas) for _, each in blocks(points.alone, self.instances)
        )
        return np.concatenate([sum(map(np.matmul, part, weights)) for part in parts])


def _sums(
    bags: Points, others: Points, gammas: tuple[float, ...], progress: Progress = SILENT
) -> np.ndarray:
    parts = [
        [
            some.sum(np.add.reduceat(each, others.starts, axis=1).astype(float))
            for each in similarities(squares, gammas)
        ]
        for some, squares in blocks(bags, others.x, progress)
    ]
    return np.concatenate(parts, axis=1)


def _norms(bags: Points, gammas: tuple[float, ...], progress: Progress) -> np.ndarray:
    selves = []
    for bag in np.split(bags.x, bags.starts[1:]):
        progress()
        bag = bag - bag[0]  # far from the centre, rounding would part an instance from itself
        selves.append([each.sum() for each in similarities(squared_distances(bag, bag), gammas)])
    return np.sqrt(selves, dtype=float).T


@dataclass(frozen=True, eq=False)
class SummaryKernel(StoredRecord):
    """The Gaussian similarity of the bags' minima, maxima, means and sizes."""

    summaries: np.ndarray  # (training bags, summaries), scaled
    centres: np.ndarray
    factors: np.ndarray
    gammas: tuple[float, ...]
    stored_kind = "summary kernel"

    @classmethod
    def of(cls, bags: Points, seed: int, progress: Progress) -> tuple[Self, np.ndarray]:
        summaries = bags.summaries()
        centres, deviations = summaries.mean(axis=0), summaries.std(axis=0)
        spreads = np.sqrt(deviations * np.ptp(summaries, axis=0))  # as in `Encoding`
        factors = (deviations > 1e-6) / np.maximum(spreads, 1e-9)
        factors /= max(float(np.linalg.norm(deviations * factors)), 1e-9)
        scaled = Points((summaries - centres) * factors, np.arange(len(bags) + 1), bags.is_private)
        kept = scaled.to_keep(progress).x
        forms = np.array([*similarities(squared_distances(kept, kept), SUMMARY_GAMMAS)])
        return cls(kept, centres, factors, SUMMARY_GAMMAS), forms

    def __call__(self, bags: Points, progress: Progress = SILENT) -> np.ndarray:
        scaled = (bags.summaries() - self.centres) * self.factors
        return np.array([*similarities(squared_distances(scaled, self.summaries), self.gammas)])

    def instance_sums(self, points: Points, weights: np.ndarray) -> None:
        """One instance is nothing like a bag's summary."""


@dataclass(frozen=True, eq=False)
class RegionKernel(StoredRecord):
    """Random trees cut the space into regions, a node each. Bags are alike by the numbers of their
    instances in each region, by the regions that they reach at all, or by their shares in each."""

    forest: Forest
    counts: tuple[np.ndarray, np.ndarray, np.ndarray]  # training bags by regions, in CSR form
    sizes: np.ndarray
    stored_kind = "region kernel"

    @classmethod
    def of(cls, bags: Points, seed: int, progress: Progress) -> tuple[Self, np.ndarray]:
        stream, trees = np.random.RandomState(seed), []
        for done in range(TREES):
            progress(0.4 * done / TREES)
            x = bags.x[stream.randint(len(bags.x), size=ROWS_PER_TREE)]
            noise = stream.random(len(x))
            trees.append(extra_tree(x, noise, None, stream, max_features=1, max_depth=DEPTH))
        forest = Forest.of(trees)
        bags = bags.of_landmarks
        counts = _counts(forest, bags, progress.part(0.4, 0.8))
        kernel = cls(forest, (counts.data, counts.indices, counts.indptr), bags.sizes)
        return kernel, kernel._products(counts, bags.sizes, progress.part(0.8, 1))

    def __call__(self, bags: Points, progress: Progress = SILENT) -> np.ndarray:
        counts = _counts(self.forest, bags, progress.part(0, 0.5))
        return self._products(counts, bags.sizes, progress.part(0.5, 1))

    def instance_sums(self, points: Points, weights: np.ndarray) -> None:
        """Counts of one instance are nothing like a bag's."""

    @property
    def _own_counts(self) -> sp.csr_matrix:
        return sp.csr_matrix(self.counts, shape=(len(self.sizes), len(self.forest.cuts)))

    def _products(
        self, counts: sp.csr_matrix, sizes: np.ndarray, progress: Progress = SILENT
    ) -> np.ndarray:
        own, counts = self._own_counts.tocsc(), counts.tocsc()
        numbers, reached = np.zeros((2, len(sizes), len(self.sizes)))
        width = CELLS_PER_BLOCK // max(numbers.shape)
        for first in range(0, own.shape[1], width):
            progress(first / own.shape[1])
            theirs, ours = (each[:, first : first + width].toarray() for each in (counts, own))
            numbers += np.sqrt(theirs, dtype=float) @ np.sqrt(ours, dtype=float).T
            reached += np.sign(theirs) @ np.sign(ours).T
        return np.array([numbers, reached, numbers / np.sqrt(np.outer(sizes, self.sizes))])


def _counts(forest: Forest, bags: Points, progress: Progress = SILENT) -> sp.csr_matrix:
    parts, n_nodes = [], len(forest.cuts)
    for run in runs(bags.sizes + 10, ROWS_PER_RUN):
        progress(run.start / len(bags))
        some = bags.take(run)
        owners = some.spread(np.arange(len(some)))
        cells = np.concatenate(
            [owners[rows] * n_nodes + nodes for rows, nodes in forest.visits(some.x)]
        )
        counts = np.bincount(cells, minlength=len(some) * n_nodes).astype(np.float32)
        parts.append(sp.csr_matrix(counts.reshape(len(some), n_nodes)))
    return sp.vstack(parts, format="csr")


# --- The learner and its model

KERNELS = {
    "set": "Set: all pairs of instances",
    "summary": "Summary: minima, maxima and means",
    "regions": "Regions: counts in random boxes",
}
_CLASS_OF: dict[str, Any] = {"set": SetKernel, "summary": SummaryKernel, "regions": RegionKernel}
JITTER = 1e-3
PENALTIES = (0.01, 0.05, 0.25, 1.0)


class BagKernelModel(ScaledModel):
    stored_kind = "bag kernel model"
    compares_bags = True

    def represent(self, points: Points) -> np.ndarray:
        return self._own("kernel")(points)

    def margins(self, represented: np.ndarray) -> np.ndarray:
        return np.einsum("kbt,kt->b", represented, self._own("weights")) + self._own("bias")

    def instance_margins(self, points: Points) -> np.ndarray | None:
        """Under the set kernel, as of a bag that holds only this instance."""
        sums = self._own("kernel").instance_sums(points, self._own("weights"))
        return None if sums is None else sums + self._own("bias")

    def _summary(self) -> str:
        n_bags, kernel = self._own("weights").shape[1], self.learner.kernel
        return f"a weighted sum of a bag's {kernel} kernel with {n_bags:,} training bags."


@with_options
class BagKernelLearner(LandmarkLearner):
    """After Gärtner, Flach, Kowalczyk and Smola. The `kernel` "set" is their normalised set kernel,
    and "summary" their statistic kernel, here Gaussian and with means and sizes beside the
    extremes. "regions" is a set kernel too, over the random boxes that two instances share.

    Departures: of many bags, a few hundred are the landmarks that all are compared with. The
    classifier is a least-squares SVM, whose held-out answers need no refit. They weigh the machines
    of several penalties, and of several widths or forms of the kernel.
    """

    kernel: str = option("set", OneOf(KERNELS))

    __returns__ = BagKernelModel
    stored_kind = "bag kernel learner"
    title = "Bag Kernel"
    advice = "When the mix of instances matters, as with the atoms of a molecule."
    method = (
        "Bags were classified by a least-squares support vector machine with a multi-instance "
        "kernel between whole bags."
    )
    numeric_method = (
        "The label was predicted by ridge regression with a multi-instance kernel between whole "
        "bags."
    )
    takes = CLASSES_OR_NUMBERS
    n_folds = RIDGE_FOLDS
    reference = "Gärtner, Flach, Kowalczyk and Smola (2002). Multi-instance kernels. ICML."

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.kernel != "set":  # linear in the instances
            self.most_instances, self.largest_bag = 100_000, 10_000

    def _represent(
        self, points: Points, info: TrainingInfo, progress: Progress
    ) -> tuple[dict, tuple]:
        kernel, forms = _CLASS_OF[self.kernel].of(
            points, self._seeds(label_for(info.class_var))[0], progress.part(0, 0.3)
        )
        is_exact = points.of_landmarks is points and (
            self.kernel == "regions" or not points.is_private
        )
        if is_exact:
            return {"kernel": kernel}, (spectra_of(forms, progress.part(0.3, 1)), None)
        features, to_kept = [], []  # by Nyström's approximation
        for form, across in zip(forms, kernel(points, progress.part(0.3, 0.7)), strict=True):
            progress()
            values, vectors = np.linalg.eigh(form)
            to_kept.append(vectors / np.sqrt(values.clip(0) + JITTER * form.diagonal().mean()))
            features.append(across @ to_kept[-1])
        spectra = spectra_of(features, progress.part(0.7, 1), Spectrum.of_features)
        return {"kernel": kernel}, (spectra, [*zip(to_kept, features, strict=True)])

    def _classify(self, represented: tuple, task: Task, progress: Progress) -> MarginFit:
        spectra, to_kept = represented
        fit = fit_ridge(spectra, PENALTIES, task, progress)
        if to_kept is not None:
            pairs = zip(to_kept, fit.learned["weights"], strict=True)
            fit.learned["weights"] = np.array([turn @ (dual @ x) for (turn, x), dual in pairs])
        return fit
