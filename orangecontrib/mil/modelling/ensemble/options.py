"""The options that the learners of weighted rules share, for classes and for numbers."""

from collections.abc import Collection
from typing import Any

from orangecontrib.mil.modelling.ensemble.absences import ABSENCE, PRESENCES
from orangecontrib.mil.modelling.options import number_option, subset_option
from orangecontrib.mil.modelling.rule_based import RuleLearner

MAX_RULES = 50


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

    @property
    def fitted_parameters(self) -> list:
        return [self.FittedParameter("max_rules", "Rules", int, 1, MAX_RULES)]


def _quantifiers(value: Any) -> tuple[str, ...]:
    return subset_option("quantifiers", value, (*PRESENCES, ABSENCE))
