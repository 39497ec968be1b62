"""What the learners and models of rules add to the contract: an index, steering, and rules."""

import json
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from Orange.data import Table

from orangecontrib.mil.bags.features import derived_name
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import cofactor_of
from orangecontrib.mil.learners.base import BagLearner, Fitted
from orangecontrib.mil.learners.model import BagModel, TrainingInfo
from orangecontrib.mil.learners.naming import are_few_and_large, gates_for
from orangecontrib.mil.learners.options import with_options
from orangecontrib.mil.learners.steering import SteeringOptions, steered
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.learners.whole_files import WholeFiles
from orangecontrib.mil.marks import ARCSINH, CHANNEL, COVARIATE, FROM_FCS, marked
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import BagColumns, Contains, named_categories
from orangecontrib.mil.rules.derived import FROM_END
from orangecontrib.mil.rules.export.gating import UNCOMPENSATED, Channel, gating_ml, no_gate
from orangecontrib.mil.rules.quantifiers import MEAN, ONE_DECIDES, SUM, Share
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.aggregates import Measures
from orangecontrib.mil.search.problem import SUMS, Breeding
from orangecontrib.mil.wording import listed

if TYPE_CHECKING:
    from orangecontrib.mil.search.index.build import Index


@with_options
class RuleLearner(SteeringOptions, BagLearner):
    """Indexes the instances once, for the searches of all targets. A subclass gives `_search`.

    Modules that need numba are imported at the first fit, so that predicting never loads it.
    """

    first_status = "Preparing the search… (the very first time, it is compiled)"

    @property
    def settings(self) -> dict[str, Any]:
        return {k: v for k, v in super().settings.items() if k != "negations" or not v}

    def prepare(self, training: Training, progress: Progress) -> Training:
        from orangecontrib.mil.search.index.build import build_index

        index = build_index(problem := steered(training, self.params), progress.part(0, 0.3))
        unsummed = {var.name for var in training.features if var.is_time or var.is_discrete}
        sizes = np.diff(problem.offsets)
        wanted = self.names_populations and are_few_and_large(len(sizes), float(np.median(sizes)))
        gates = (
            gates_for(problem, training.label, self._longest, progress.part(0.3, 1))
            if wanted
            else None
        )
        derived = filter(None, map(derived_name, training.features))
        from_end = next(("".join(name) for name in derived if name.function == FROM_END), "")
        functions = (SUM, MEAN) if problem.steering.counts else (MEAN,)
        measures = Measures(problem, functions * (SUMS in self.allowed), unsummed, from_end)
        return replace(training, prepared=index, gates=gates, measures=measures)

    @property
    def allowed(self) -> tuple[str, ...]:
        """The names of the quantifiers in force."""
        raise NotImplementedError

    @property
    def names_populations(self) -> bool:
        return self.is_readable

    @property
    def _longest(self) -> int:
        """The most conditions of a rule."""
        return Breeding.max_conditions

    def _fit_targets(
        self, training: Training, info: TrainingInfo, targets: list[Label], progress: Progress
    ) -> Fitted:
        # Until there is progress, the search may still be compiling.
        searching = Progress(lambda done: progress(done, "Searching…" * (done > 0.02)))
        index = training.prepared
        return self._search(index, training, replace(info, scales=index.scales), targets, searching)

    def _search(
        self,
        index: "Index",
        training: Training,
        info: TrainingInfo,
        targets: list[Label],
        progress: Progress,
    ) -> Fitted:
        raise NotImplementedError


class RuleModel(BagModel):
    def __init__(self, info: TrainingInfo, target: str | None, fitted: dict[str, Any]) -> None:
        if "rules" in fitted:
            fitted = fitted | {"rules": informed(info, fitted["rules"])}
        super().__init__(info, target, fitted)

    @property
    def rules(self) -> tuple[Rule, ...]:
        """Those that a two-class model predicts with. In a sum, the weightiest is first."""
        return self._own("rules")

    @property
    def decisive_rules(self) -> Any:
        return self.rules

    @property
    def n_conditions(self) -> int:
        return sum(rule.n_conditions for rule in self._all_rules())

    @property
    def used_features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for rule in self._all_rules() for name in rule.features))

    @property
    def needed_features(self) -> Iterable[str]:
        return dict.fromkeys(name for rule in self._all_rules() for name in rule.needs)

    @property
    def counts_instances(self) -> bool:
        return any(map(counts_instances, self._all_rules()))

    def for_any_size(self, size: int) -> Self | None:
        shares = self._rules_by_share

        def is_free(rule: Rule) -> bool:
            is_mean = rule.aggregate is not None and rule.aggregate.function == MEAN
            is_plain = not any(name in self.info.known.derived for name in rule.features)
            return is_plain and (is_mean or isinstance(rule.quantifier, Share) or rule in shares)

        is_readable = self.learner.is_readable and not self.counts_instances
        return self if is_readable and all(map(is_free, self._all_rules())) else None

    @property
    def _rules_by_share(self) -> Collection[Rule]:
        """Those of which only the share of matches counts, whatever their quantifier."""
        return ()

    def to_gating_ml(self) -> str:
        """Gating-ML 2.0 for the gate of each rule, with its compensation and scale."""
        note = f"Orange3-MIL: {self}" if self.learner.is_readable else "Orange3-MIL"
        return gating_ml(self.rules, partial(channel_of, self.info), note)

    def _frame(self) -> pd.DataFrame:
        lengths = [rule.n_conditions for rule in self.rules]
        return pd.DataFrame({"rule": [*map(str, self.rules)], "n_conditions": lengths})

    def _with_scale(self, text: str) -> str:
        """A model that was saved before columns knew their scales reads as it did then."""
        knows_scales = any(ARCSINH in var.attributes for var in self.features)
        return "\n".join(filter(None, [text, scale_note(self._all_rules()) * knows_scales]))

    def _named_categories(self) -> dict[str, set[str]]:
        named: dict[str, set[str]] = defaultdict(set)
        for member in self.members.values():
            for rule in getattr(member, "_kept_rules", ()):
                for condition in rule.conditions:
                    named[condition.feature].update(named_categories(condition))
        return named

    @property
    def _kept_rules(self) -> Iterable[Rule]:
        return self.rules

    def _all_rules(self) -> list[Rule]:
        return [rule for member in self.members.values() for rule in member.rules]


def channel_of(info: TrainingInfo, name: str) -> Channel:
    """A column of a table is taken for a channel of that name, as it is in the file."""
    var = info.by_name[name]
    if var.compute_value or derived_name(var) or var.is_time or marked([var], COVARIATE):
        raise no_gate(f'"{name}" is none')
    if not (mark := var.attributes.get(CHANNEL, json.dumps([name, UNCOMPENSATED]))):
        raise no_gate(f'the files differ in the channel or the compensation of "{name}"')
    if FROM_FCS in var.attributes and CHANNEL not in var.attributes:
        raise MILError("This model is too old to know its channels. Learn it again from the files.")
    return Channel(*json.loads(mark))._replace(cofactor=cofactor_of(var))


def informed(info: TrainingInfo, rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Equal rules that know the model's times, categories and scales."""
    return tuple(rule.knowing(info.known) for rule in rules)


def scale_note(rules: Iterable[Rule]) -> str:
    """Empty if the thresholds are in the files' own units."""
    cofactors = {name: each for rule in rules for name, each in rule.cofactors.items()}
    if not cofactors:
        return ""
    return (
        f"The thresholds of {listed(cofactors, 10)} are on the arcsinh scale with cofactor "
        f"{max(cofactors.values()):g}."
    )


def counts_instances(rule: Rule) -> bool:
    """Whether it rests on a number of matches, and not on a share or on a single one."""
    if rule.aggregate:
        return rule.aggregate.function == SUM
    return not isinstance(rule.quantifier, Share) and rule.quantifier not in ONE_DECIDES


def rule_columns(info: TrainingInfo, bags: Table, rules: Iterable[Rule]) -> BagColumns:
    """The values that the rules need, and no others."""
    return info.columns(bags, *feature_names(rules))


def feature_names(rules: Iterable[Rule]) -> tuple[list[str], set[str]]:
    """Those that the rules read, and those of them that are only looked for as words."""
    conditions = [each for rule in rules for each in (*rule.conditions, rule.aggregate) if each]
    names = dict.fromkeys(condition.feature for condition in conditions)
    words = set(names) - {c.feature for c in conditions if not isinstance(c, Contains)}
    return list(names), words


def rule_counts(
    info: TrainingInfo,
    rules: Sequence[Rule],
    files: WholeFiles,
    n_jobs: int | None,
    progress: Progress,
) -> np.ndarray:
    """(rules, 2, bags) in the whole files: the matches, and the instances that they are among."""
    features = [info.by_name[name] for name in feature_names(rules)[0] if name in info.by_name]
    return np.dstack(files.each(partial(counts_in, info, rules), features, n_jobs, progress))


def counts_in(info: TrainingInfo, rules: Sequence[Rule], bag: Table) -> np.ndarray:
    instances = rule_columns(info, bag, rules)
    return np.array([(r.matches(instances).sum(), instances.totals(r.parent)[0]) for r in rules])
