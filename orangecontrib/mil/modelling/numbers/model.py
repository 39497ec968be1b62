"""The model of rules that add up to a number: a scorecard, or a full ensemble."""

from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from Orange.data import Table

from orangecontrib.mil.modelling.ensemble.model import WeightedRules, scored_instances
from orangecontrib.mil.modelling.numbers.labels import Errors
from orangecontrib.mil.modelling.rule_based import counts_instances
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.weighted import sums
from orangecontrib.mil.rules.weighted.sums import COUNT, Term


class RuleRegressionModel(WeightedRules):
    """Made by `RuleRegressionLearner`. A bag's prediction is `intercept` plus its `contributions`,
    and just as well plus its instances' `instance_scores`. All are in the label's own unit."""

    stored_kind = "regression model"
    view = "sum"

    @property
    def forms(self) -> tuple[str, ...]:
        """What each of the `weights` is added for: if the rule "fires", for each match ("count"),
        or for each per cent of the bag's instances that match ("share")."""
        return self._own("forms")

    @cached_property
    def terms(self) -> tuple[Term, ...]:
        return tuple(map(Term, self.rules, self.forms))

    @property
    def errors(self) -> Errors:
        """On the training bags: `r2`, `rmse` and `mae`."""
        return self._own("errors")

    @property
    def counts_instances(self) -> bool:
        return COUNT in self.forms or any(map(counts_instances, self.rules))

    def scored_on(self, training: Training, totals: np.ndarray) -> Self:
        """With the training figures of these bags, whose totals are given."""
        figures = {"errors": Errors.of(totals, training.bags.Y), "middle": training.numbers.middle}
        return type(self)(self.frame, self.target_class, self._fitted | figures)

    def bag_scores(self, bags: Table) -> np.ndarray:
        return self.totals(bags)

    def instance_scores(self, bags: Table) -> np.ndarray:
        """Each rule shares out what it adds to a bag among its matches there."""
        parts, weights = [], self.weights
        for instances in self._instances(bags):
            scores = np.zeros(instances.n_instances)
            for places, matches, counts, amounts in sums.tallies(
                self._stack, self.forms, instances
            ):
                each = weights[places, None] * amounts / np.maximum(counts, 1)
                scores += np.einsum("ri,ri->i", np.repeat(each, instances.sizes, axis=1), matches)
            parts.append(scores)
        return np.concatenate(parts)

    def matches_among(self, instance_scores: np.ndarray) -> np.ndarray:
        return instance_scores != 0

    def witnesses(self, bags: Table) -> Table:
        """The instances that add to their bag's prediction or take from it, by their "score"."""
        return scored_instances(bags, self.instance_scores(bags))

    def to_json(self) -> str:
        return sums.to_json(self.target_class, self.intercept, self.terms, self.weights)

    def to_sql(self, *, table: str, bag: str | Sequence[str]) -> str:
        """Standard SQL for each bag's id and "prediction", from a table of instances."""
        return sums.to_sql(self.intercept, self.terms, self.weights, table, bag)

    def to_pandas(self, *, bag: str | Sequence[str]) -> str:
        """Python source of an expression over `df`: a Series of the predictions, by bag id."""
        return sums.to_pandas(self.intercept, self.terms, self.weights, bag)

    def _contributions(self, bags: Table, pause: Callable[[], None]) -> Iterator[np.ndarray]:
        for instances in self._instances(bags):
            yield sums.amounts_of(self._stack, self.forms, instances, pause) * self.weights

    def __str__(self) -> str:
        return sums.to_text(self.target_class, self.intercept, self.terms, self.weights)
