"""The options that the learners of weighted rules share, for classes and for numbers."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import Any

import numpy as np

from orangecontrib.mil.data.amounts import label_codes
from orangecontrib.mil.data.folds import groups_of
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.ensemble.absences import ABSENCE, PRESENCES
from orangecontrib.mil.modelling.options import number_option, subset_option
from orangecontrib.mil.modelling.rule_based import RuleLearner
from orangecontrib.mil.modelling.running.jobs import ProgressCallback
from orangecontrib.mil.modelling.training import Training

MAX_RULES = 50
ENOUGH_BAGS, ENOUGH_OF_A_CLASS = 12_000, 2_000


class WeighingLearner(RuleLearner):
    def __init__(
        self, *, max_rules: int | None, quantifiers: Collection[str] | None, **options: Any
    ) -> None:
        super().__init__(**options)
        self.max_rules = (
            None if max_rules is None else number_option("max_rules", max_rules, 1, MAX_RULES)
        )
        self.quantifiers = None if quantifiers is None else _quantifiers(quantifiers)

    @property
    def allowed(self) -> tuple[str, ...]:
        """The names of the quantifiers in force."""
        return PRESENCES if self.quantifiers is None else _quantifiers(self.quantifiers)

    def _fit_classes(
        self, training: Training, frame: Frame, targets: list[str], callback: ProgressCallback
    ) -> Sequence[Any]:
        """Of very many bags, a sample is learned from. The rest are held out, then."""
        if (kept := _sample(training, self._seeds("")[0])) is None:
            return super()._fit_classes(training, frame, targets, callback)
        sample = training.of_bags(kept)
        models: Sequence[Any] = super()._fit_classes(
            sample, frame, targets, lambda done, status="": callback(0.7 * done, status)
        )
        scored = []
        for done, (target, model) in enumerate(zip(targets, models, strict=True)):
            totals = model.totals(training.bags, partial(callback, 0.7 + 0.3 * done / len(targets)))
            scored.append(model.scored_on(training, totals))
            if target in sample.held_out:
                totals[kept] = sample.held_out[target]
                training.held_out[target] = totals
        return scored

    @property
    def fitted_parameters(self) -> list:
        return [self.FittedParameter("max_rules", "Rules", int, 1, MAX_RULES)]


def _sample(training: Training, seed: int) -> np.ndarray | None:
    """Flags for the bags of some whole groups, unless that would save little."""
    n_bags = len(training.bags)
    rarest = (
        n_bags if training.is_numeric else np.unique(training.bags.Y, return_counts=True)[1].min()
    )
    if (share := max(ENOUGH_BAGS / n_bags, ENOUGH_OF_A_CLASS / rarest)) > 0.7:
        return None
    groups = groups_of(training.bags)
    kept = (np.random.default_rng(seed).random(groups.max() + 1) < share)[groups]
    codes = label_codes(training.bags)
    is_fair = np.bincount(codes, kept) >= share / 2 * np.bincount(codes)
    return kept if is_fair.all() else None


def _quantifiers(value: Any) -> tuple[str, ...]:
    return subset_option("quantifiers", value, (*PRESENCES, ABSENCE))
