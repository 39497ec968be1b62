"""What the learners and models of rules that add up share, for classes and for numbers."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from functools import cached_property
from itertools import pairwise
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, Table
from Orange.data.util import get_unique_names

from orangecontrib.mil.bags.folds import groups_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import bag_sizes, instance_table, require_table
from orangecontrib.mil.learners.base import Fitted
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.options import Between, allowed, option, with_options
from orangecontrib.mil.learners.rule_based import RuleLearner, RuleModel, feature_names
from orangecontrib.mil.learners.steering import SteeringOptions, some_quantifiers
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.metrics import Figures
from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.rules.conditions import BagColumns
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.stack import EVIDENCE_KINDS, Stack
from orangecontrib.mil.search.problem import KINDS, SUMS, Problem, problem_columns

MAX_RULES = 50
ENOUGH_BAGS, ENOUGH_OF_A_CLASS = 12_000, 2_000
LARGEST_SAMPLE = 0.7  # of the bags: a larger one would save little

CELLS_PER_CHUNK = 1 << 23
BAGS_PER_CHUNK = 2000


@with_options
class WeighingOptions(SteeringOptions):
    max_rules: int | None = option(None, Between(1, MAX_RULES))
    quantifiers: Collection[str] | None = option(None, some_quantifiers)


@with_options
class WeighingLearner(WeighingOptions, RuleLearner):
    """Of very many bags, a sample is learned from. The rest are held out, then."""

    format_version = 2

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        options = upgraded_weighing(state["params"], version)
        return super()._from_state(state | {"params": options}, version)

    @property
    def settings(self) -> dict[str, Any]:
        """Workflows keep their held-out figures under these, which once never named the KINDS."""
        own = super().settings | {"quantifiers": self.allowed}
        return {k: v for k, v in own.items() if (k, v) != ("quantifiers", KINDS)}

    @property
    def allowed(self) -> tuple[str, ...]:
        return self.params["quantifiers"] or (*KINDS, SUMS)

    @property
    def is_readable(self) -> bool:
        return self.max_rules is not None

    @property
    def fitted_parameters(self) -> list:
        return [self.FittedParameter("max_rules", "Rules", int, *allowed(self, "max_rules"))]

    def prepare(self, training: Training, progress: Progress) -> Training:
        may_sample = ENOUGH_BAGS / len(training.bags) <= LARGEST_SAMPLE  # by the labels
        return training if may_sample else super().prepare(training, progress)

    def _fit_targets(
        self, training: Training, info: TrainingInfo, targets: list[Label], progress: Progress
    ) -> Fitted:
        if training.prepared is not None:
            return super()._fit_targets(training, info, targets, progress)
        kept = _sample(training, self._seeds(training.label)[0])
        sample = super().prepare(training.of_bags(kept), progress.part(0, 0.05))
        fitted = super()._fit_targets(
            sample, info, [t[kept] for t in targets], progress.part(0.05, 0.7)
        )
        if kept.all():
            return fitted
        models, held_out = [], []
        for i, (target, model, own) in enumerate(
            zip(targets, fitted.models, fitted.held_out, strict=True)
        ):
            totals = model.totals(training.bags, progress.at(0.7 + 0.3 * i / len(targets)))
            models.append(model.scored_on(target, totals))
            if own is not None:
                totals[kept] = own
            held_out.append(None if own is None else totals)
        return Fitted(models, held_out)


def upgraded_weighing(options: dict[str, Any], version: int) -> dict[str, Any]:
    """Stored options, with the quantifiers that were in force: 2 adds "sum"."""
    return (
        options | {"quantifiers": options.get("quantifiers") or KINDS} if version < 2 else options
    )


def _sample(training: Training, seed: int) -> np.ndarray:
    """Flags for the bags of some whole groups, or for all."""
    label, everyone = training.label, np.ones(len(training.bags), bool)
    share = max(ENOUGH_BAGS / len(everyone), ENOUGH_OF_A_CLASS / min(label.sizes().values()))
    if share > LARGEST_SAMPLE:
        return everyone
    groups, strata = groups_of(training.bags), label.strata()
    kept = (np.random.default_rng(seed).random(groups.max() + 1) < share)[groups]
    return (
        kept if (np.bincount(strata, kept) >= share / 2 * np.bincount(strata)).all() else everyone
    )


class WeightedRules(RuleModel):
    """A bag's total is `intercept` plus what each rule contributes."""

    match_above = 0.0
    figures_key: ClassVar[str]  # under which it keeps its training figures

    @property
    def is_scorecard(self) -> bool:
        return self.learner.max_rules is not None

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
        return np.concatenate(list(self._contributions(bags, SILENT)))

    def totals(self, bags: Table, progress: Progress = SILENT) -> np.ndarray:
        """For each bag: its log-odds, or its prediction."""
        parts = self._contributions(bags, progress)
        return self.intercept + np.concatenate([part.sum(axis=1) for part in parts])

    @property
    def training_figures(self) -> Figures:
        return self._own(self.figures_key)

    def scored_on(self, target: Label, totals: np.ndarray) -> Self:
        """With the training figures of other bags, whose totals are given."""
        own = {self.figures_key: target.figures(target.link(totals))} | target.kept
        return type(self)(self.info, self.target_class, self._fitted | own)

    def bag_scores(self, bags: Table) -> np.ndarray:
        return self.label.link(self.totals(bags))

    def _frame(self) -> pd.DataFrame:
        return super()._frame().assign(weight=self.weights)

    @cached_property
    def _stack(self) -> Stack:
        return Stack(self.rules, self.info.scales)

    def _instances(self, bags: Table) -> Iterator[BagColumns]:
        """Of a few bags at a time."""
        names, words = feature_names(self.rules)
        require_table(bags)
        runs = chunks(bag_sizes(bags), self.rules)
        return (self.info.columns(bags[some], names, words) for some in runs)

    def _contributions(self, bags: Table, progress: Progress) -> Iterator[np.ndarray]:
        raise NotImplementedError


def scored_instances(bags: Table, scores: np.ndarray) -> Table:
    """Those whose score is not 0."""
    table = instance_table(bags, np.flatnonzero(scores))
    score = ContinuousVariable(get_unique_names(table.domain, "score"))
    return table.add_column(score, scores[scores != 0], to_metas=True)


def chunks(sizes: np.ndarray, rules: Sequence[Rule]) -> list[slice]:
    """Runs of bags whose columns, for all these rules, take little memory. At least one."""
    n_features = len(feature_names(rules)[0])
    rows = np.cumsum(sizes) // (CELLS_PER_CHUNK // max(n_features, 200))
    starts = np.flatnonzero(np.diff(rows + np.arange(len(rows)) // BAGS_PER_CHUNK)) + 1
    return [slice(*ends) for ends in pairwise([0, *starts.tolist(), len(sizes)])]


def training_chunks(problem: Problem, rules: Sequence[Rule]) -> Iterator[tuple[slice, BagColumns]]:
    """A few training bags at a time, with their instances."""
    for some in chunks(np.diff(problem.offsets), rules):
        offsets = problem.offsets[some.start : some.stop + 1]
        yield (
            some,
            problem_columns(problem, problem.rows[offsets[0] : offsets[-1]], np.diff(offsets)),
        )


def require_room(n_bags: int, n_rules: int) -> None:
    require_memory(
        3 * 4 * len(EVIDENCE_KINDS) * n_bags * n_rules,
        f"Weighing {n_rules:,} rules on {n_bags:,} bags",
        "Use fewer bags, or a single rule.",
    )
