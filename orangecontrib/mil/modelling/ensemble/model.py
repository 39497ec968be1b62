"""The model of weighted rules: a scorecard, or a full ensemble."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
from Orange.data import ContinuousVariable, Table
from Orange.data.util import get_unique_names
from scipy.special import expit

from orangecontrib.mil.data.instances import bag_sizes, instance_table
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.modelling.ensemble.weighing import Linear
from orangecontrib.mil.modelling.rule_based import RuleModel, feature_names, informed, rule_columns
from orangecontrib.mil.modelling.training import Training, require_table
from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.weighted import scorecard
from orangecontrib.mil.rules.weighted.evidence import evidence
from orangecontrib.mil.rules.weighted.stack import Stack

CELLS_PER_CHUNK = 1 << 23
BAGS_PER_CHUNK = 2000


class WeightedRules(RuleModel):
    """A bag's total is `intercept` plus what each rule contributes."""

    match_above = 0.0

    def __init__(self, frame: Frame, target: str | None, fitted: dict[str, Any]) -> None:
        if "rules" in fitted:
            fitted = fitted | {"rules": informed(frame, fitted["rules"])}
        super().__init__(frame, target, fitted)

    @property
    def is_scorecard(self) -> bool:
        return self.learner.max_rules is not None

    @property
    def rules(self) -> tuple[Rule, ...]:
        """The weightiest first."""
        return self._own("rules")

    @property
    def weights(self) -> np.ndarray:
        """What each rule adds. In a full ensemble for classes, that is an average."""
        return self._own("weights").copy()

    @property
    def intercept(self) -> float:
        return self._own("intercept")

    @property
    def feature_importances(self) -> dict[str, float]:
        """Each used feature's share of how much the rules move the total, the largest first."""
        shares: dict[str, float] = defaultdict(float)
        for member in self.members.values():
            for rule, spread in zip(member.rules, member._own("spreads"), strict=True):
                for name in rule.features:
                    shares[name] += float(spread) / len(rule.features)
        total = sum(shares.values()) or 1.0
        return {name: shares[name] / total for name in sorted(shares, key=lambda n: -shares[n])}

    def contributions(self, bags: Table) -> np.ndarray:
        """Bags by rules. In a full ensemble for classes they are graded, and 0 for an average
        training bag."""
        return np.concatenate(list(self._contributions(bags, lambda: None)))

    def totals(self, bags: Table, on_step: Callable[[], None] = lambda: None) -> np.ndarray:
        """For each bag. `on_step` is called between steps of the work, and may raise to end it."""
        parts = self._contributions(bags, on_step)
        return self.intercept + np.concatenate([part.sum(axis=1) for part in parts])

    @cached_property
    def _stack(self) -> Stack:
        return Stack(self.rules, self.frame.scales)

    def _instances(self, bags: Table) -> Iterator[BagColumns]:
        """Of a few bags at a time."""
        names, words = feature_names(self.rules)
        require_table(bags)
        runs = chunks(bag_sizes(bags), self.rules)
        return (self.frame.columns(bags[some], names, words) for some in runs)

    def _contributions(self, bags: Table, pause: Callable[[], None]) -> Iterator[np.ndarray]:
        raise NotImplementedError


class RuleEnsembleModel(WeightedRules):
    """Made by `RuleEnsembleLearner`. With three classes or more, the rules are in `per_class`.

    A bag's log-odds of `target_class` are `intercept` plus its `contributions`.
    """

    stored_kind = "ensemble model"
    view = "ensemble"

    @classmethod
    def of_fit(
        cls,
        frame: Frame,
        target: str,
        positive: np.ndarray,
        rules: Sequence[Rule],
        linear: Linear,
        seen: np.ndarray,
    ) -> Self:
        """`seen` is the rules' evidence on the training bags."""
        coefficients, intercept = linear.coefficients.copy(), linear.intercept
        fired = seen[:, :, 0]
        if frame.learner.max_rules is not None:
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
        kept = [i for i in np.argsort(-np.abs(weights), kind="stable") if coefficients[i].any()]
        fitted = {
            "rules": tuple(rules[i] for i in kept),
            "weights": weights[kept],
            "coefficients": coefficients[kept],
            "baselines": baselines[kept],
            "spreads": given.std(axis=0)[kept],
            "intercept": float(intercept),
            "counts": Counts.of(given.sum(axis=1) + intercept > 0, positive),
        }
        return cls(frame, target, fitted)

    @property
    def counts(self) -> Counts:
        """On the training bags."""
        return self._own("counts")

    def scored_on(self, training: Training, totals: np.ndarray) -> Self:
        """With the training figures of these bags, whose totals are given."""
        counts = Counts.of(totals > 0, training.has_class(self.target_class))
        return type(self)(self.frame, self.target_class, self._fitted | {"counts": counts})

    def log_odds(self, bags: Table, on_step: Callable[[], None] = lambda: None) -> np.ndarray:
        return self.totals(bags, on_step)

    def bag_scores(self, bags: Table) -> np.ndarray:
        return expit(self.log_odds(bags))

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
                earned = signed[places, None] * (counts >= self._stack.needed(places, sizes))
                shares = np.repeat(earned / np.maximum(counts, 1), sizes, axis=1)
                scores += np.einsum("ri,ri->i", shares, matches)
            parts.append(scores)
        return np.concatenate(parts)

    def witnesses(self, bags: Table) -> Table:
        """The instances with a "score" above 0, in the bags that are given `target_class`."""
        scores = self.instance_scores(bags) * np.repeat(self.log_odds(bags) > 0, bag_sizes(bags))
        return scored_instances(bags, np.maximum(scores, 0))

    def to_json(self) -> str:
        graded = None
        if not self.is_scorecard:
            scales = {
                n: self.frame.scales[n] for n in self.feature_importances if n in self.frame.scales
            }
            graded = scorecard.Grading(self._own("coefficients"), self._own("baselines"), scales)
        return scorecard.to_json(
            self.target_class, self.intercept, self.rules, self.weights, graded
        )

    def to_sql(self, *, table: str, bag: str | Sequence[str]) -> str:
        """Standard SQL for the ids of the bags that a scorecard gives `target_class`."""
        if not self.is_scorecard:
            raise MILError("Only a scorecard can be written as SQL. Fit one by setting max_rules.")
        return scorecard.to_sql(self.intercept, self.rules, self.weights, table, bag)

    def _contributions(self, bags: Table, pause: Callable[[], None]) -> Iterator[np.ndarray]:
        for instances in self._instances(bags):
            seen = evidence(self._stack, instances, pause)
            yield np.einsum("brk,rk->br", seen, self._own("coefficients")) - self._own("baselines")

    def __str__(self) -> str:
        return "\n\n".join(
            scorecard.to_text(m.target_class, m.intercept, m.rules, m.weights, m.is_scorecard)
            for m in self.members.values()
        )


def scored_instances(bags: Table, scores: np.ndarray) -> Table:
    """Those whose score is not 0."""
    table = instance_table(bags, np.flatnonzero(scores))
    score = ContinuousVariable(get_unique_names(table.domain, "score"))
    return table.add_column(score, scores[scores != 0], to_metas=True)


def chunks(sizes: np.ndarray, rules: Sequence[Rule]) -> list[slice]:
    """Runs of bags whose columns, for all these rules, take little memory. At least one."""
    n_features = len({each.feature for rule in rules for each in rule.conditions})
    rows = np.cumsum(sizes) // (CELLS_PER_CHUNK // max(n_features, 200))
    starts = np.flatnonzero(np.diff(rows + np.arange(len(rows)) // BAGS_PER_CHUNK)) + 1
    return [slice(*ends) for ends in pairwise([0, *starts.tolist(), len(sizes)])]


def evidence_of(
    frame: Frame, bags: Table, rules: Sequence[Rule], pause: Callable[[], None] = lambda: None
) -> np.ndarray:
    """Bags by rules by kinds."""
    return evidence(Stack(rules, frame.scales), rule_columns(frame, bags, rules), pause)
