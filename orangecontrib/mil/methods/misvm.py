"""Support vector machines that guess which instances make the positive bags positive."""

import numpy as np
from sklearn.svm import SVC

from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.options import Between, OneOf, option, with_options
from orangecontrib.mil.methods.base import ComparingLearner, MarginFit, ScaledModel, Task
from orangecontrib.mil.methods.points import Points, blocks, squared_distances
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.wording import counted

VARIANTS = {"MI-SVM": "MI-SVM: one witness in each bag", "mi-SVM": "mi-SVM: label every instance"}
GAMMA = 1.5  # the mean squared distance between instances is 2
FIRST_COST = 3.0
MOST_ROWS = 4_000  # libsvm cannot be stopped, so a fit has to be over within a second
MOST_ROUNDS = 20
SLOPE = 3.0  # log-odds for a unit of margin, if no bags can be held out


class MISVMModel(ScaledModel):
    stored_kind = "misvm model"

    def margins(self, represented: Points) -> np.ndarray:
        return represented.max(self.instance_margins(represented))

    def instance_margins(self, points: Points) -> np.ndarray:
        gamma, parts = self._own("gamma"), blocks(points.alone, self._own("supports"))
        sums = [np.exp(-gamma * squares) @ self._own("weights") for _, squares in parts]
        return np.concatenate(sums) + self._own("bias")

    def _summary(self) -> str:
        supports = counted(len(self._own("supports")), "training instance")
        return f"the highest margin of a bag's instances, by their similarities to {supports}."


@with_options
class MISVMLearner(ComparingLearner):
    """After Andrews, Tsochantaridis and Hofmann, with a Gaussian kernel. In turns, an SVM is
    fitted and the guesses are made anew, until they repeat. The `variant` "MI-SVM" guesses one
    witness for each positive bag, and "mi-SVM" a label for each of its instances. `cost` is C.

    Departures: the first round is fitted with a soft margin, so that it cannot learn the guesses
    by heart. In MI-SVM too it takes every instance of the positive bags, and not their means,
    which under a Gaussian kernel may be like no instance at all. The threshold is not 0, which few
    new positive bags reach, but is calibrated on held-out training bags.
    """

    variant: str = option("MI-SVM", OneOf(VARIANTS))
    cost: float = option(100.0, Between(0.01, 1000.0))

    __returns__ = MISVMModel
    stored_kind = "misvm learner"
    title = "MI-SVM"
    advice = "When a few instances make a bag positive, and no simple box holds them."
    method = (
        "Instances were scored by a multiple-instance support vector machine with a Gaussian "
        "kernel, and each bag by its highest instance."
    )
    reference = (
        "Andrews, Tsochantaridis and Hofmann (2002). Support vector machines for "
        "multiple-instance learning. NIPS 15."
    )
    most_instances = MOST_ROWS
    n_folds = 4
    representing = 0.3

    def _represent(
        self, points: Points, info: TrainingInfo, progress: Progress
    ) -> tuple[dict, tuple]:
        kernel = np.exp(-GAMMA * squared_distances(points.x, points.x))
        return {"gamma": GAMMA}, (points, kernel)

    def _classify(self, represented: tuple, task: Task, progress: Progress) -> MarginFit:
        points, kernel = represented
        doubtful = guess = points.spread(task.label.values)
        tried: set[bytes] = set()
        while guess.tobytes() not in tried and len(tried) < MOST_ROUNDS:
            progress(1 - 0.8 ** len(tried))
            tried.add(guess.tobytes() if tried else b"")  # the soft first round is never the last
            rows = np.flatnonzero(guess | ~doubtful | (self.variant == "mi-SVM"))
            cost = self.cost if len(tried) > 1 else min(self.cost, FIRST_COST)
            supports, weights, bias = _machine(kernel, rows, guess, cost)
            margins, learned_from = weights @ kernel[supports] + bias, (rows, guess)
            guess = doubtful & (margins > 0) & (self.variant == "mi-SVM")
            guess[points.argmax(margins)[task.label.values]] = True
        learned = {"supports": points.x[supports], "weights": weights.astype(float), "bias": bias}
        return MarginFit(learned, self._calibration(points, kernel, *learned_from, task, progress))

    def _calibration(
        self,
        points: Points,
        kernel: np.ndarray,
        rows: np.ndarray,
        guess: np.ndarray,
        task: Task,
        progress: Progress,
    ) -> tuple[float, float]:
        """From the last guesses, with each fold of bags left out in turn."""
        held_out, folds = np.empty(len(points)), task.folds
        for fold in folds:
            progress(1.0)
            seen = rows[~points.spread(fold)[rows]]
            supports, weights, bias = _machine(kernel, seen, guess, self.cost)
            held_out[fold] = points.max(weights @ kernel[supports] + bias)[fold]
        return task.label.calibration(held_out) if folds else (SLOPE, 0.0)


def _machine(
    kernel: np.ndarray, rows: np.ndarray, guess: np.ndarray, cost: float
) -> tuple[np.ndarray, np.ndarray, float]:
    """The supports, their weights and the bias of an SVM on some instances."""
    if len(rows) > MOST_ROWS:  # there are more bags than that: the larger class gives way
        larger = np.flatnonzero(guess[rows] == (guess[rows].mean() > 0.5))
        rows = np.delete(
            rows, np.random.default_rng(0).permutation(larger)[: len(rows) - MOST_ROWS]
        )
    svm = SVC(C=cost, kernel="precomputed", random_state=0).fit(
        kernel[np.ix_(rows, rows)], guess[rows]
    )
    return rows[svm.support_], svm.dual_coef_[0].astype(np.float32), float(svm.intercept_[0])
