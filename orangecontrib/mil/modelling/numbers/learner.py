"""The learner of scorecards and full ensembles for a label that is a number."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from orangecontrib.mil.modelling.base_learner import Seed
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.ensemble.options import WeighingLearner
from orangecontrib.mil.modelling.numbers.model import RuleRegressionModel
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.search.problem import Checkpoint


class RuleRegressionLearner(WeighingLearner):
    """Rules that add up to a bag's label. Each adds its weight if it fires, or for each instance
    that it matches, or for each per cent of the bag that it matches.

    A small `max_rules` gives a scorecard to add up by hand, and None the most accurate ensemble.
    `quantifiers` holds any of "any", "count" and "share". The other options are those of
    `RuleEnsembleLearner`.
    """

    __returns__ = RuleRegressionModel
    stored_kind = "regression learner"
    takes_classes, takes_numbers = False, True

    def __init__(
        self,
        *,
        max_rules: int | None = None,
        preprocessors: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        features: Collection[str] | None = None,
        directions: Mapping[str, str] | None = None,
        within: str | None = None,
        negations: bool = True,
        quantifiers: Collection[str] | None = None,
    ) -> None:
        super().__init__(**{k: v for k, v in locals().items() if k not in ("self", "__class__")})
        self.name = "MIL Rule Regression"

    def _search(
        self, index: Any, training: Training, frame: Frame, targets: list[str], report: Checkpoint
    ) -> Sequence[RuleRegressionModel]:
        from orangecontrib.mil.modelling.numbers.fit import fit_sum  # imports numba

        return [fit_sum(index, training, frame, self._seeds(""), report)]
