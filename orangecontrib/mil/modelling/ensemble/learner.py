"""The learner of scorecards and full ensembles of rules."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

import numpy as np
from Orange.data import Variable

from orangecontrib.mil.modelling.base_learner import BagLearner, Seed
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.ensemble.model import RuleEnsembleModel
from orangecontrib.mil.modelling.ensemble.options import WeighingLearner
from orangecontrib.mil.modelling.ensemble.weighing import Linear
from orangecontrib.mil.modelling.numbers.learner import RuleRegressionLearner
from orangecontrib.mil.modelling.options import named_option
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.weighted.evidence import KINDS
from orangecontrib.mil.search.problem import Checkpoint


class RuleEnsembleLearner(WeighingLearner):
    """Pools the rules of many short searches, and weighs them with logistic regression.

    A small `max_rules` gives a scorecard to add up by hand, and None a more accurate model.
    `quantifiers` holds any of "any", "count", "share" and "at most". With the last, a rule that
    would take points away is written as an absence that adds them. With `choose="balanced"` both
    classes weigh the same, and the probabilities are those for classes of equal size.

    `n_jobs` searches run at once; the result is the same for any number. The other options are
    those of `MOG3PMILearner`. A numeric label is handed on to `RuleRegressionLearner`.
    """

    __returns__ = RuleEnsembleModel
    stored_kind = "ensemble learner"
    takes_numbers = True

    def __init__(
        self,
        *,
        max_rules: int | None = None,
        target_class: str | None = None,
        preprocessors: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        features: Collection[str] | None = None,
        directions: Mapping[str, str] | None = None,
        within: str | None = None,
        negations: bool = True,
        quantifiers: Collection[str] | None = None,
        choose: str = "accuracy",
    ) -> None:
        super().__init__(
            target_class=target_class,
            preprocessors=preprocessors,
            random_state=random_state,
            n_jobs=n_jobs,
            features=features,
            directions=directions,
            within=within,
            negations=negations,
            max_rules=max_rules,
            quantifiers=quantifiers,
        )
        self.name = "MIL Rule Ensemble"
        self.choose = named_option("choose", choose, ("accuracy", "balanced"))

    @property
    def is_balanced(self) -> bool:
        return self.choose == "balanced"

    def for_label(self, class_var: Variable) -> BagLearner:
        if class_var.is_discrete:
            return self
        learner = RuleRegressionLearner(
            **{k: self.params[k] for k in RuleRegressionLearner().params}
        )
        learner.name = self.name
        return learner

    def _search(
        self, index: Any, training: Training, frame: Frame, targets: list[str], report: Checkpoint
    ) -> Sequence[RuleEnsembleModel]:
        from orangecontrib.mil.modelling.ensemble.fit import fit_ensembles  # imports numba

        return fit_ensembles(index, training, frame, {t: self._seeds(t) for t in targets}, report)

    def _never(self, frame: Frame, target: str, n_bags: int) -> RuleEnsembleModel:
        linear = Linear(np.empty((0, len(KINDS))), -float(np.log(n_bags + 1)))
        nothing = np.empty((n_bags, 0, len(KINDS)))
        return RuleEnsembleModel.of_fit(frame, target, np.zeros(n_bags, bool), [], linear, nothing)
