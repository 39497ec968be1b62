"""A label that is the time to an event, which some bags have not had when they are last seen."""

import json
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, Variable

from orangecontrib.mil.bags.labels.base import STRATA, AddedColumns, Graded
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.hazards import (
    Lifetimes,
    concordance,
    concordance_interval,
    cox,
    martingale_residuals,
)
from orangecontrib.mil.marks import EVENT, TIME_TO_EVENT
from orangecontrib.mil.metrics import Concordance, Interval
from orangecontrib.mil.wording import counted

FEW_EVENTS = 10
RISKS = "low", "high"


class Survival(Graded):
    """`var` is the time. `y` has it with a minus sign, even at 0, where it is censored. Margins are
    log relative hazards, which are 0 for a middling training bag."""

    measure = "concordance"
    figures_type = Concordance
    unsuited = (
        "is a time to an event, which this method cannot learn. Use MIL Rule Ensemble "
        "(RuleRegressionLearner) or MIL Populations (find_populations)."
    )
    variety = "that had the event while others were still free of it"

    @property
    def events(self) -> np.ndarray:
        return self.known & ~np.signbit(self.y)

    @cached_property
    def lifetimes(self) -> Lifetimes:
        """Of the bags that are `known`."""
        own = self[self.known]
        return Lifetimes(np.abs(own.y), own.events, own.batches)

    @property
    def halves(self) -> tuple[str, ...]:
        return "late or no event", "early event"

    @property
    def contrast(self) -> tuple[np.ndarray, str]:
        return 1.0 * self.strata(2), "in the bags with an early event as in the others"

    def as_columns(self, variables: Sequence[Variable]) -> np.ndarray:
        columns = {"time": np.abs(self.y), "event": np.where(self.known, self.events, np.nan)}
        return np.column_stack([columns[var.attributes[TIME_TO_EVENT]] for var in variables])

    def strata(self, most: int = STRATA) -> np.ndarray:
        """An event is early if less than one was to be expected by then."""
        if most <= 2:
            return np.where(self.known, (self.values > 0) * (most - 1), -1)
        middle = np.median(self.lifetimes.times) if self.known.any() else 0
        return np.where(self.known, 2 * self.events + (np.abs(self.y) > middle), -1)

    def learnable(self, bags: Table) -> tuple[np.ndarray, list[str]]:
        n = int(np.sum(~self.known))
        return self.known, [f"Left out {counted(n, 'bag')} with no time or no event."] * bool(n)

    @cached_property
    def values(self) -> np.ndarray:
        """The martingale residuals, within batches."""
        values = np.full(len(self.y), np.nan)
        values[self.known] = martingale_residuals(self.lifetimes).round(12)
        return values

    @property
    def sameness(self) -> str:
        return (
            "The events cannot be put in order" if self.events.any() else "No bag has had the event"
        )

    @property
    def middle(self) -> float:
        return 0.0

    @property
    def kept(self) -> dict[str, float]:
        return {"middle": self.middle}

    @property
    def response(self) -> np.ndarray:
        return self.values / (self.values.std() or 1.0)

    @property
    def residuals(self) -> np.ndarray:
        return self.response

    def calibration(self, margins: np.ndarray) -> tuple[float, float]:
        """The slope is never below 0."""
        return max(0.0, float(cox(self.lifetimes, margins[:, None])[0])), 0.0

    @property
    def predicted_var(self) -> Variable:
        return ContinuousVariable("log relative hazard")

    def only_answer(self, n_bags: int) -> np.ndarray:
        return np.zeros(n_bags)

    def columns(self, predictions: np.ndarray, y: np.ndarray | None) -> AddedColumns:
        risk = {DiscreteVariable("Risk", RISKS): 1.0 * (predictions > self.middle)}
        return {ContinuousVariable("Prediction"): predictions} | risk

    def figures(self, scores: np.ndarray) -> Concordance:
        (ratio,) = np.exp(cox(self.lifetimes, 1.0 * (scores > self.middle)[:, None])).tolist()
        return Concordance(self.score(scores), ratio, int(self.events.sum()), len(scores))

    def performance(self, scores: np.ndarray) -> dict[str, float]:
        return {"c_index": concordance(self.lifetimes, scores)}

    def intervals(self, scores: np.ndarray, groups: np.ndarray) -> dict[str, Interval]:
        return {"c_index": concordance_interval(self.lifetimes, scores, groups)}

    def findings(self, ids: np.ndarray) -> Iterator[Finding]:
        if not (n := int(self.events.sum())):
            message = "No bag has had the event. Learning needs some: check which value means it."
            yield Finding("no-events", message)
        elif n < FEW_EVENTS:
            message = f"Only {counted(n, 'bag')} had the event, too few to test a rule on."
            yield Finding("few-events", message, tuple(ids[self.events]))

    @property
    def options(self) -> dict[str, Any]:
        return json.loads(self.var.attributes.get(EVENT, "{}"))


def endpoints(domain: Domain) -> tuple[Variable, Variable] | None:
    """The time and the event, as Orange3-Survival-Analysis marks them among the class variables."""
    roles = {var.attributes.get(TIME_TO_EVENT): var for var in domain.class_vars}
    is_pair = len(domain.class_vars) == 2 and roles.keys() == {"time", "event"}
    return (roles["time"], roles["event"]) if is_pair else None


def signed_times(times: np.ndarray, events: np.ndarray) -> np.ndarray:
    """`events` are 1, 0 or NaN."""
    is_known = (times >= 0) & np.isfinite(events)
    return np.where(is_known, np.copysign(times, events - 0.5), np.nan)
