"""A label that is a number."""

import math
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import ContinuousVariable, Table
from scipy.stats import rankdata

from orangecontrib.mil.bags.labels.base import STRATA, AddedColumns, Graded
from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.metrics import Errors, Interval, centred_within, r2_interval, unit_of
from orangecontrib.mil.wording import counted, listed

WILD = 10  # a wild number is so many times as far from the median as any of the rest
LEAST_BAGS, BAGS_PER_WILD = 8, 50  # for one number to be wild, and for each further one
WILD_LEFT_OUT = (
    " Learners leave such a bag out, unless there are several whose instances stand out too, "
    "but held-out figures count it."
)


class Numbers(Graded):
    """A number is `centre` plus its response times `spread`. Margins are predictions."""

    measure = "R²"
    figures_type = Errors
    unsuited = (
        "is numeric, and this method needs classes. Use MIL Rule Ensemble (RuleRegressionLearner) "
        "or Blend, which take numbers, or cut the label in two in MIL Data."
    )
    variety = "whose label is not constant"

    def strata(self, most: int = STRATA) -> np.ndarray:
        """From low to high, and of about equal size."""
        known, codes = ~np.isnan(self.y), np.full(len(self.y), -1)
        _, places, counts = np.unique(self.y[known], return_inverse=True, return_counts=True)
        middles = (np.cumsum(counts) - counts / 2) * most // max(known.sum(), 1)
        codes[known] = np.unique(middles, return_inverse=True)[1][places]
        return codes

    def learnable(self, bags: Table) -> tuple[np.ndarray, list[str]]:
        n_unknown = int(np.sum(~self.known))
        notes = [f'Left out {counted(n_unknown, "bag")} with no "{self.name}".'] * bool(n_unknown)
        slips = self._slips(bags)
        notes += [
            each.message for each in self.wild_findings(bag_cells(bags).tolist()) if slips.any()
        ]
        return self.known & ~slips, notes

    def _slips(self, bags: Table) -> np.ndarray:
        """The wild labels, unless they are several and their bags stand out too, in a summary."""
        wild = are_wild(self.y)
        n_bags, n_wild = len(wild), int(wild.sum())
        if n_wild < 2 or sp.issparse(bags.X):
            return wild
        ends = (
            rankdata(np.nan_to_num(sign * bags.X, nan=np.inf), "max", axis=0) for sign in (1, -1)
        )
        reach = int(min(ranks[wild].max(axis=0).min() for ranks in ends))
        chance = 2 * bags.X.shape[1] * (math.comb(reach, n_wild) / math.comb(n_bags, n_wild))
        return wild & (chance >= 0.05)

    @cached_property
    def _unit(self) -> float:
        return unit_of(self.y)

    @cached_property
    def centre(self) -> float:
        return float(np.mean(self.y / self._unit)) * self._unit

    @cached_property
    def spread(self) -> float:
        return (float(np.std(self.y / self._unit)) or 1.0) * self._unit

    @property
    def middle(self) -> float:
        return float(np.median(self.y / 2)) * 2

    @property
    def kept(self) -> dict[str, float]:
        return {"middle": self.middle}

    @cached_property
    def response(self) -> np.ndarray:
        scaled = self.y / self._unit
        return (scaled - scaled.mean()) / (scaled.std() or 1.0)

    @property
    def residuals(self) -> np.ndarray:
        return centred_within(self.response, self.batches) if self.batches.any() else self.response

    def calibration(self, margins: np.ndarray) -> tuple[float, float]:
        """By least squares, into the label's own unit. The slope is never below 0."""
        centred = margins - margins.mean()
        slope = max(0.0, float(centred @ self.response / (centred @ centred + 1e-12))) * self.spread
        return slope, self.centre - slope * float(margins.mean())

    def columns(self, predictions: np.ndarray, y: np.ndarray | None) -> AddedColumns:
        errors = {} if y is None else {ContinuousVariable("Error"): predictions - y}
        return {ContinuousVariable("Prediction"): predictions} | errors

    def figures(self, scores: np.ndarray) -> Errors:
        return Errors.of(scores, self.y)

    def performance(self, scores: np.ndarray) -> dict[str, float]:
        errors = self.figures(scores)
        return {
            "r2": Errors.of(*self._within_batches(scores)).r2,
            "rmse": errors.rmse,
            "mae": errors.mae,
        }

    def intervals(self, scores: np.ndarray, groups: np.ndarray) -> dict[str, Interval]:
        return {"r2": r2_interval(*self._within_batches(scores), groups)}

    def _within_batches(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores and the labels. A model gets no credit for telling the batches apart."""
        if not self.batches.any():
            return scores, self.y
        return centred_within(scores, self.batches), centred_within(self.y, self.batches)

    def findings(self, ids: np.ndarray) -> Iterator[Finding]:
        if len(values := np.unique(self.y[self.known])) == 1:
            message = f"All labels are {values[0]:g}. Learning needs labels that differ."
            yield Finding("constant-label", message)
        yield from self.wild_findings(ids.tolist())

    def wild_findings(self, ids: Sequence[str], outcome: str = WILD_LEFT_OUT) -> Iterator[Finding]:
        if (wild := are_wild(self.y)).any():
            first, *others = names = tuple(str(ids[i]) for i in np.flatnonzero(wild))
            more = f" So {'have' if others[1:] else 'has'} {listed(others)}." * bool(others)
            message = (
                f'Bag "{first}" has a wild "{self.name}": {self.y[wild][0]:g}, where the others '
                f"run from {np.nanmin(self.y[~wild]):g} to {np.nanmax(self.y[~wild]):g}.{more} If "
                f"it is a slip of typing, correct or clear it.{outcome}"
            )
            yield Finding("wild-label", message, names)

    @property
    def options(self) -> dict[str, Any]:
        return {"numeric": True}


def are_wild(y: np.ndarray) -> np.ndarray:
    """Flags for the few numbers that lie far beyond all the others, as slips of typing do."""
    halves = y / 2  # their differences cannot overflow
    if len(known := halves[np.isfinite(y)]) < LEAST_BAGS:
        return np.zeros(len(halves), bool)
    middle = np.quantile(known, 0.5, method="lower")
    farthest = -np.sort(-np.abs(known - middle))[: 2 + len(known) // BAGS_PER_WILD]
    gaps = np.flatnonzero((farthest[:-1] / WILD > farthest[1:]) & (farthest[1:] > 0))
    return np.abs(halves - middle) >= (farthest[gaps[-1]] if len(gaps) else np.inf)
