"""A support vector machine on a kernel between whole bags."""

from typing import Any

import numpy as np

from orangecontrib.mil.methods.by_bag.kernels import RegionKernel, SetKernel, SummaryKernel
from orangecontrib.mil.methods.parts.base import Fit, ScaledModel
from orangecontrib.mil.methods.parts.distances import ComparingLearner
from orangecontrib.mil.methods.parts.points import Points
from orangecontrib.mil.methods.parts.ridge import Spectrum, fit_ridge, spectra_of
from orangecontrib.mil.methods.parts.task import Task
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.options import named_option
from orangecontrib.mil.modelling.running.jobs import stage
from orangecontrib.mil.search.problem import Checkpoint

KERNELS = {
    "set": "Set: all pairs of instances",
    "summary": "Summary: minima, maxima and means",
    "regions": "Regions: counts in random boxes",
}
_CLASS_OF: dict[str, Any] = {"set": SetKernel, "summary": SummaryKernel, "regions": RegionKernel}
PENALTIES = (0.01, 0.05, 0.25, 1.0)


class BagKernelModel(ScaledModel):
    stored_kind = "bag kernel model"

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


class BagKernelLearner(ComparingLearner):
    """After Gärtner, Flach, Kowalczyk and Smola. The `kernel` "set" is their normalised set kernel,
    and "summary" their statistic kernel, here Gaussian and with means and sizes beside the
    extremes. "regions" is a set kernel too, over the random boxes that two instances share.

    Departure: the classifier is a least-squares SVM, whose held-out answers need no refit. They
    weigh the machines of several penalties, and of several widths or forms of the kernel.
    """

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
    takes_numbers = True
    reference = "Gärtner, Flach, Kowalczyk and Smola (2002). Multi-instance kernels. ICML."

    def __init__(self, *, kernel: str = "set", **common: Any) -> None:
        super().__init__(**common)
        self.kernel = named_option("kernel", kernel, KERNELS)
        if kernel != "set":  # linear in the instances
            self.most_instances, self.largest_bag = 100_000, 10_000

    def _represent(
        self, points: Points, frame: Frame, report: Checkpoint
    ) -> tuple[dict, list[Spectrum]]:
        kernel, forms = _CLASS_OF[self.kernel].of(points, self._seeds("")[0], stage(report, 0, 0.7))
        return {"kernel": kernel}, spectra_of(forms, stage(report, 0.7, 1))

    def _classify(self, represented: list[Spectrum], task: Task, report: Checkpoint) -> Fit:
        return fit_ridge(represented, PENALTIES, task, report)
