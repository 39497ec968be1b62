"""Scorecards and full ensembles of rules that add up to a number. `regression_fit` fits them."""

import json
from collections.abc import Collection, Iterator, Sequence
from dataclasses import field
from functools import cached_property
from typing import Any, cast

import numpy as np
import pandas as pd
from Orange.data import Table

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.labels.numbers import Numbers
from orangecontrib.mil.bags.labels.survival import Survival
from orangecontrib.mil.learners.base import Fitted
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.options import with_options
from orangecontrib.mil.learners.rule_based import counts_instances
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.learners.weighted import WeighingLearner, WeightedRules, scored_instances
from orangecontrib.mil.metrics import Errors
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules import sums
from orangecontrib.mil.rules.conditions import Node
from orangecontrib.mil.rules.export.sql import Tables
from orangecontrib.mil.rules.quantifiers import Aggregate
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.sums import COUNT, SHARE, VALUE, Term

OPTIMISTIC = "The hazard ratios are optimistic, as the rules were chosen on the same bags."


class RuleRegressionModel(WeightedRules):
    """Made by `RuleRegressionLearner`. A bag's prediction is `intercept` plus its `contributions`,
    and just as well plus its instances' `instance_scores`. All are in the label's own unit."""

    stored_kind = "regression model"
    view = "sum"
    figures_key = "errors"

    @property
    def forms(self) -> tuple[str, ...]:
        """What each of the `weights` is added for: if the rule "fires", for each match ("count"),
        or for each per cent of the bag's instances that match ("share"), or for each unit of its
        sum or mean ("value")."""
        return self._own("forms")

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(map(Term, self.rules, self.forms))

    @property
    def errors(self) -> Errors:
        """On the training bags: `r2`, `rmse` and `mae`."""
        return self._own(self.figures_key)

    @property
    def counts_instances(self) -> bool:
        return COUNT in self.forms or any(map(counts_instances, self.rules))

    @property
    def _rules_by_share(self) -> Collection[Rule]:
        pairs = zip(self.rules, self.forms, strict=True)
        return {*self.rules} - {rule for rule, form in pairs if form != SHARE}

    def instance_scores(self, bags: Table) -> np.ndarray:
        """Each rule shares out what it adds to a bag among its matches there."""
        parts, weights = [], self.weights
        for instances in self._instances(bags):
            scores = np.zeros(instances.n_instances)
            for places, matches, counts, term_values in sums.tallies(
                self._stack, self.forms, instances
            ):
                each = weights[places, None] * term_values / np.maximum(counts, 1)
                for row, place in enumerate(places):
                    if self.forms[place] == VALUE:
                        test, each[row] = cast(Aggregate, self.rules[place].quantifier), 0
                        scores += weights[place] * test.parts(matches[row], instances)
                scores += np.einsum("ri,ri->i", np.repeat(each, instances.sizes, axis=1), matches)
            parts.append(scores)
        return np.concatenate(parts)

    def matches_among(self, instance_scores: np.ndarray) -> np.ndarray:
        return instance_scores != 0

    def witnesses(self, bags: Table) -> Table:
        """The instances that add to their bag's prediction or take from it, by their "score"."""
        return scored_instances(bags, self.instance_scores(bags))

    def _frame(self) -> pd.DataFrame:
        return super()._frame().assign(rule=[*map(str, self.terms)], form=self.forms)

    def to_json(self) -> str:
        return sums.to_json(self.target_class, self.intercept, self.terms, self.weights)

    def to_sql(self, *, table: str, bag: str | Sequence[str], sheet: str | None = "sheet") -> str:
        """Standard SQL for each bag's id and "prediction", from a table of instances."""
        return sums.to_sql(self.intercept, self.terms, self.weights, Tables(table, bag, sheet))

    def to_pandas(self, *, bag: str | Sequence[str]) -> str:
        """Python source of an expression over `df`: a Series of the predictions, by bag id."""
        return sums.to_pandas(self.intercept, self.terms, self.weights, bag)

    def _contributions(self, bags: Table, progress: Progress) -> Iterator[np.ndarray]:
        for instances in self._instances(bags):
            yield sums.values_of_terms(self._stack, self.forms, instances, progress) * self.weights

    def __str__(self) -> str:
        return self._with_scale(
            sums.to_text(self.target_class, self.intercept, self.terms, self.weights)
        )


class RiskModel(RuleRegressionModel):
    """Of a time to an event. Its sum is the log of a bag's hazard, over that of a middling training
    bag, and its `errors` are a concordance."""

    stored_kind = "risk model"
    view = "risk"

    @property
    def hazard_ratios(self) -> np.ndarray:
        """By which each rule multiplies the hazard. They are optimistic: the same bags chose it."""
        return np.exp(self.weights)

    def _frame(self) -> pd.DataFrame:
        return super()._frame().assign(hazard_ratio=self.hazard_ratios)

    def to_json(self) -> str:
        document = json.loads(super().to_json()) | {"predicts": "log relative hazard"}
        for entry, ratio in zip(document["rules"], self.hazard_ratios.tolist(), strict=True):
            entry["hazard_ratio"] = ratio
        return json.dumps(document, indent=2, ensure_ascii=False)

    def __str__(self) -> str:
        pairs = zip(self.terms, self.hazard_ratios, strict=True)
        lines = [f"{term}  (hazard ratio {ratio:.3g})" for term, ratio in pairs]
        name = f"The log relative hazard, by {self.target_class},"
        return self._with_scale(
            f"{sums.to_text(name, self.intercept, lines, self.weights)}\n{OPTIMISTIC}"
        )


def share_model(
    info: TrainingInfo, label: Label, gate: Node, matches: np.ndarray, totals: np.ndarray
) -> RuleRegressionModel:
    """One line, on the share of a gate whose matches in the bags of the `label` are given."""
    from orangecontrib.mil.learners.regression_fit import one_line

    percents = 100 * matches / totals.clip(1)
    return _model(info, label, one_line(Term(Rule(gate), SHARE), percents, label))


def _model(info: TrainingInfo, label: Label, learned: dict[str, Any]) -> RuleRegressionModel:
    kind = RiskModel if isinstance(label, Survival) else RuleRegressionModel
    return kind(info, label.name, learned)


@with_options
class RuleRegressionLearner(WeighingLearner):
    """Rules that add up to a bag's label. Each adds its weight if it fires, or for each instance
    that it matches, or for each per cent of the bag that it matches.

    A small `max_rules` gives a scorecard to add up by hand, and None the most accurate ensemble.
    `quantifiers` holds any of "any", "count", "share" and "sum". The other options are those of
    `RuleEnsembleLearner`. For a time to an event, the sum is the log relative hazard of a Cox
    model.
    """

    target_class: None = field(default=None, init=False)

    __returns__ = RuleRegressionModel
    stored_kind = "regression learner"
    title = "MIL Rule Regression"
    takes = (Numbers, Survival)
    supports_multiclass = True  # in Orange, a time and its event are two class variables

    def _search(
        self,
        index: Any,
        training: Training,
        info: TrainingInfo,
        targets: list[Any],
        progress: Progress,
    ) -> Fitted:
        from orangecontrib.mil.learners.regression_fit import fit_sum

        learned, held_out = fit_sum(index, training, info, self._seeds(targets[0]), progress)
        return Fitted([_model(info, targets[0], learned)], [held_out])
