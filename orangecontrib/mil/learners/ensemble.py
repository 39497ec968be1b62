"""Scorecards and full ensembles of rules, for classes. `ensemble_fit` does the fitting."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from Orange.data import Table

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.labels.classes import Classes
from orangecontrib.mil.bags.table import bag_sizes
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.learners.base import BagLearner, Fitted
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.naming import rules_of_populations
from orangecontrib.mil.learners.options import FAVOURS, option, with_options
from orangecontrib.mil.learners.regression import RuleRegressionLearner
from orangecontrib.mil.learners.rivals import rules_for_scorecard
from orangecontrib.mil.learners.steering import restater_for
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.learners.weighing import Linear
from orangecontrib.mil.learners.weighted import WeighingLearner, WeightedRules, scored_instances
from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules import scorecard
from orangecontrib.mil.rules.export.sql import Tables
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.stack import EVIDENCE_KINDS, evidence


class RuleEnsembleModel(WeightedRules):
    """Made by `RuleEnsembleLearner`. With three classes or more, the rules are in `per_class`.

    A bag's log-odds of `target_class` are `intercept` plus its `contributions`.
    """

    stored_kind = "ensemble model"
    view = "ensemble"
    figures_key = "counts"

    @classmethod
    def of_fit(
        cls,
        info: TrainingInfo,
        target: Label,
        rules: Sequence[Rule],
        linear: Linear,
        seen: np.ndarray,
    ) -> Self:
        """`seen` is the rules' evidence on the training bags."""
        coefficients, intercept = linear.coefficients.copy(), linear.intercept
        fired = seen[:, :, 0]
        if info.learner.max_rules is not None:
            weights, intercept = scorecard.rounded(
                coefficients[:, 0], intercept, fired.mean(axis=0)
            )
            coefficients[:, 0], baselines = weights, np.zeros(len(rules))
            given = fired * weights
        else:
            given = np.einsum("brk,rk->br", seen, coefficients)
            baselines = given.mean(axis=0)
            given, intercept = given - baselines, intercept + baselines.sum()
            # What a rule gives where it fires, less what it gives elsewhere.
            weights = (given * fired).mean(axis=0) / np.maximum(fired.var(axis=0), 1e-9)
        kept = np.argsort(-np.abs(weights), kind="stable")
        kept = kept[coefficients[kept].any(axis=1)]
        fitted = {
            "rules": tuple(rules[i].plainest() for i in kept.tolist()),
            "weights": weights[kept],
            "coefficients": coefficients[kept],
            "baselines": baselines[kept],
            "spreads": given.std(axis=0)[kept],
            "intercept": float(intercept),
            "counts": Counts.of(given.sum(axis=1) + intercept > 0, target.values),
        }
        return cls(info, target.name, fitted)

    @property
    def counts(self) -> Counts:
        """On the training bags."""
        return self._own(self.figures_key)

    def operating_points(self, bags: Table, costs: Sequence[float], odds: float) -> np.ndarray:
        """In the scores of a balanced model, the classes weigh the same already."""
        is_even = self.learner.is_balanced and odds > 0
        return super().operating_points(bags, costs, 1.0 if is_even else odds)

    def instance_scores(self, bags: Table) -> np.ndarray:
        """Each rule that fires on a bag shares out its weight among its matches there.

        A rule that fires on absence is read as the rule that it denies, with the opposite weight:
        where its matches keep it from firing, they share out the weight that the bag loses.
        """
        parts, signed = [], self.weights * [rule.quantifier.sign for rule in self.rules]
        for instances in self._instances(bags):
            sizes, scores = instances.sizes, np.zeros(instances.n_instances)
            for places, _, matches in self._stack.blocks(instances):
                counts = np.add.reduceat(matches, instances.offsets[:-1], axis=1, dtype=np.int32)
                earned = signed[places, None] * (counts >= self._stack.needed(places, instances))
                shares = np.repeat(earned / np.maximum(counts, 1), sizes, axis=1)
                scores += np.einsum("ri,ri->i", shares, matches)
            parts.append(scores)
        return np.concatenate(parts)

    def witnesses(self, bags: Table) -> Table:
        """The instances with a "score" above 0, in the bags that are given `target_class`."""
        scores = self.instance_scores(bags) * np.repeat(self.totals(bags) > 0, bag_sizes(bags))
        return scored_instances(bags, np.maximum(scores, 0))

    def to_json(self) -> str:
        graded = None
        if not self.is_scorecard:
            scales = {
                n: self.info.scales[n] for n in self.feature_importances if n in self.info.scales
            }
            graded = scorecard.Grading(self._own("coefficients"), self._own("baselines"), scales)
        return scorecard.to_json(
            self.target_class, self.intercept, self.rules, self.weights, graded
        )

    def to_sql(self, *, table: str, bag: str | Sequence[str], sheet: str | None = "sheet") -> str:
        """Standard SQL for the ids of the bags that a scorecard gives `target_class`."""
        if not self.is_scorecard:
            raise MILError("Only a scorecard can be written as SQL. Fit one by setting max_rules.")
        return scorecard.to_sql(self.intercept, self.rules, self.weights, Tables(table, bag, sheet))

    def to_pandas(self, *, bag: str | Sequence[str]) -> str:
        """Python source of an expression over `df`: the list of those ids."""
        if not self.is_scorecard:
            raise MILError("Only a scorecard can be written for pandas. Fit one with max_rules.")
        return scorecard.to_pandas(self.intercept, self.rules, self.weights, bag)

    def _contributions(self, bags: Table, progress: Progress) -> Iterator[np.ndarray]:
        for instances in self._instances(bags):
            seen = evidence(self._stack, instances, progress)
            yield np.einsum("brk,rk->br", seen, self._own("coefficients")) - self._own("baselines")

    def __str__(self) -> str:
        texts = (
            scorecard.to_text(m.target_class, m.intercept, m.rules, m.weights, m.is_scorecard)
            for m in self.members.values()
        )
        return self._with_scale("\n\n".join(texts))


@with_options
class RuleEnsembleLearner(WeighingLearner):
    """Pools the rules of many short searches, and weighs them with logistic regression.

    A small `max_rules` gives a scorecard to add up by hand, and None a more accurate model.
    `quantifiers` holds any of "any", "count", "share", "sum" and "at most". With the last, a rule
    that would take points away is written as an absence that adds them. With `choose="balanced"`
    both classes weigh the same, and the probabilities are those for classes of equal size.

    `n_jobs` searches run at once; the result is the same for any number. The other options are
    those of `MOG3PMILearner`. A number, or a time to an event, is handed on to
    `RuleRegressionLearner`.
    """

    choose: str = option("accuracy", FAVOURS)

    __returns__ = RuleEnsembleModel
    stored_kind = "ensemble learner"
    title = "MIL Rule Ensemble"
    takes = (Classes, *RuleRegressionLearner.takes)
    supports_multiclass = True

    @property
    def is_balanced(self) -> bool:
        return self.choose == "balanced"

    def for_label(self, label: Label) -> BagLearner:
        if not isinstance(label, RuleRegressionLearner.takes):
            return self
        learner = RuleRegressionLearner(
            **{k: self.params[k] for k in RuleRegressionLearner().params}
        )
        learner.name = self.name
        return learner

    def _search(
        self,
        index: Any,
        training: Training,
        info: TrainingInfo,
        targets: list[Label],
        progress: Progress,
    ) -> Fitted:
        from orangecontrib.mil.learners.ensemble_fit import Context, Extras, fit_ensembles

        allowed = index.problem.steering.allowed(self.allowed)
        context = Context(index, allowed, self.max_rules, self.is_balanced, training.label.blocks)
        restate, measures = restater_for(training, index.problem), training.measures

        def extras(target: Label) -> Extras:
            if self.max_rules:
                summed = rules_for_scorecard(measures, target, self.max_rules, progress.at(0))
            else:
                summed = measures.blind_rules()
            return Extras(partial(rules_of_populations, training, target, allowed), summed, restate)

        seeded = [(target.values, self._seeds(target), extras(target)) for target in targets]
        fits = fit_ensembles(context, training.bags, seeded, self.n_jobs, progress)
        models = [
            RuleEnsembleModel.of_fit(info, t, *fit[:3])
            for t, fit in zip(targets, fits, strict=True)
        ]
        return Fitted(
            models, [None if np.isnan(fit.held_out).any() else fit.held_out for fit in fits]
        )

    def _never(self, info: TrainingInfo, target: Label) -> RuleEnsembleModel:
        nothing = np.empty((len(target.y), 0, len(EVIDENCE_KINDS)))
        linear = Linear(np.empty(nothing.shape[1:]), -float(np.log(len(nothing) + 1)))
        return RuleEnsembleModel.of_fit(info, target, [], linear, nothing)
