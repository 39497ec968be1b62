"""MOG3P-MI: the model, which is a front of rules of which one predicts, and its learner."""

from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import asdict, astuple, replace
from functools import cached_property, partial
from typing import Any, Self

import numpy as np
import pandas as pd
from Orange.data import Table

from orangecontrib.mil.bags.features import derived_name
from orangecontrib.mil.bags.labels import ONLY_CLASSES
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import bag_sizes, instance_table, rule_features
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.jobs import MOST_FOR_TURNS, run_jobs
from orangecontrib.mil.learners.base import Fitted
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.naming import are_few_and_large, front_of_population
from orangecontrib.mil.learners.options import (
    FAVOURS,
    Between,
    OneOf,
    allowed,
    option,
    with_options,
)
from orangecontrib.mil.learners.provenance import Provenance
from orangecontrib.mil.learners.rivals import front_with_aggregate
from orangecontrib.mil.learners.rule_based import RuleLearner, RuleModel, informed, rule_columns
from orangecontrib.mil.learners.steering import (
    SteeringOptions,
    require_some_inside,
    restater_for,
    some_quantifiers,
)
from orangecontrib.mil.learners.training import Training, labelled_bags
from orangecontrib.mil.marks import WITHHELD
from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.progress import Progress, ProgressCallback
from orangecontrib.mil.rules.conditions import (
    BagColumns,
    Categories,
    Comparison,
    Constant,
    Contains,
    named_categories,
)
from orangecontrib.mil.rules.margins import bag_scores, instance_scores
from orangecontrib.mil.rules.parser import unknown_feature_message
from orangecontrib.mil.rules.quantifiers import (
    SHARE_DECIMALS,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
)
from orangecontrib.mil.rules.rule import Rule, parse_rule
from orangecontrib.mil.search.finishing.alternatives import alternatives_to
from orangecontrib.mil.search.finishing.refitting import refitted, scales_of, tuned_in_turn
from orangecontrib.mil.search.finishing.thresholds import LEAST_PERCENT, Goal
from orangecontrib.mil.search.problem import (
    AT_MOST,
    DEFAULTS,
    KINDS,
    Found,
    Front,
    FrontEntry,
    Generation,
    Preference,
    Problem,
    Settings,
    problem_columns,
)
from orangecontrib.mil.wording import listed

SHORT_OF_MINIMUMS = (
    "No thresholds were found with which this rule meets the minimums of sensitivity and "
    "specificity. Ask for less, or change its conditions."
)


class MOG3PMIModel(RuleModel):
    """Made by `MOG3PMILearner`. With three classes or more, the rules are in `per_class`."""

    stored_kind = "model"
    view = "front"

    @cached_property
    def _entries(self) -> dict[str, Front]:
        """With rules that know the model's features. A fit goes through several models."""
        return {
            key: Front(
                FrontEntry(e.rule.knowing(self.info.known), e.tp, e.fp, e.tn, e.fn)
                for e in self._fitted.get(key, ())
            )
            for key in ("front", "alternatives")
        }

    @classmethod
    def of_search(
        cls,
        info: TrainingInfo,
        target: Label,
        found: Sequence[Found],
        history: Sequence[Generation],
        preference: Preference,
    ) -> Self:
        n_positive, n_negative = int(target.values.sum()), int((~target.values).sum())
        found = sorted(found, key=lambda f: (f.tp, -f.fp, f.rule.n_conditions))
        front = tuple(
            FrontEntry(f.rule.plainest(), f.tp, f.fp, n_negative - f.fp, n_positive - f.tp)
            for f in found
        )
        expected = tuple((float(f.expected_fn), float(f.expected_fp)) for f in found)
        fitted = {
            "front": front,
            "expected_errors": expected,
            "chosen": preference.choose(front, expected) if n_positive else 0,
            "minimums": (preference.min_sensitivity, preference.min_specificity),
            "history": tuple(history),
        }
        return cls(info, target.name, fitted)

    @classmethod
    def of_nothing(cls, info: TrainingInfo, target: str) -> Self:
        """A model that never fires, and waits for `with_rule`."""
        front = (FrontEntry(Rule.parse("FALSE")),)
        fitted = {"front": front, "expected_errors": (), "chosen": 0, "minimums": (0.0, 0.0)}
        return cls(info, target, fitted | {"history": ()})

    @property
    def front(self) -> Front:
        """Counted on the training bags, and ordered by sensitivity, specificity and length."""
        self._require_two_classes()
        return self._entries["front"]

    @property
    def chosen(self) -> FrontEntry:
        return self.front[self._own("chosen")]

    @property
    def rule(self) -> Rule:
        return self.chosen.rule

    @property
    def alternatives(self) -> Front:
        """Rules with another feature in the place of one of the chosen rule's, which do as well on
        the training bags. Only the learner's own choice has any."""
        return self._entries["alternatives"] if self.is_learners_choice else Front()

    def beside(self, alternatives: Sequence[FrontEntry]) -> Self:
        return self._with(self.info, self._fitted | {"alternatives": tuple(alternatives)})

    def with_chosen_alone(self) -> Self:
        place = self._fitted["chosen"]
        alone = {key: self._fitted[key][place : place + 1] for key in ("front", "expected_errors")}
        return self._with(self.info, self._fitted | alone | {"chosen": 0})

    def restated(self, training: Training, target: Label) -> Self:
        """With rules that read as they mean. An attribute outside has a say in empty bags too."""
        restate = restater_for(training, training.prepared.problem)

        def entry(old: FrontEntry) -> FrontEntry:
            rule = restate(old.rule)
            if not rule.outside:
                return replace(old, rule=rule)
            fires = rule.fires(rule_columns(self.info, training.bags, [rule]))
            return FrontEntry(rule, *astuple(Counts.of(fires, target.values)))

        keys = self._fitted.keys() & {"front", "alternatives"}
        changes = {key: tuple(map(entry, self._fitted[key])) for key in keys}
        return self._with(self.info, self._fitted | changes)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return (self.rule,)

    @property
    def is_learners_choice(self) -> bool:
        """False once `with_rule` or `refit` has put another rule in its place."""
        place = self._own("chosen")
        return self.chosen.tp is not None and self._fitted.get("learners_choice", place) == place

    @property
    def is_refitted(self) -> bool:
        """Whether the rule is one that `refit` tuned."""
        return self.chosen.tp is not None and self._fitted.get("learners_choice", 0) is None

    @property
    def decisive_rules(self) -> Rule:
        return self.rule

    @property
    def demand_met(self) -> bool:
        """False if the rule falls short of the learner's minimums on the training bags."""
        if self.per_class:
            return all(member.demand_met for member in self.per_class.values())
        if self.chosen.tp is None:
            return not any(self._own("minimums"))
        return not Preference(False, 1.0, *self._own("minimums")).shortfall(self.chosen)

    @property
    def history(self) -> tuple[Generation, ...]:
        return self._own("history")

    def evaluate(self, bags: Table) -> Front:
        """The front's entries in their order, counted on the labelled ones of `bags`."""
        rules = [entry.rule for entry in self.front]
        instances = rule_columns(self.info, bags, rules)
        label = self.label_of(bags)
        counts = (
            Counts.of(r.fires(instances)[label.known], label.values[label.known]) for r in rules
        )
        return Front(
            FrontEntry(r, c.tp, c.fp, c.tn, c.fn) for r, c in zip(rules, counts, strict=True)
        )

    def witnesses(self, bags: Table) -> Table:
        """The matching instances of the bags on which the rule fires, with metas and row ids.

        A rule that fires on absence has none, since its matches speak against `target_class`.
        """
        instances = rule_columns(self.info, bags, self.rules)
        shown = self.rule.fires(instances) & (not self.rule.quantifier.on_absence)
        found = self.rule.matches(instances) & np.repeat(shown, instances.sizes)
        return instance_table(bags, np.flatnonzero(found))

    def with_rule(self, rule: Rule | str, *, target_class: str | None = None) -> Self:
        """A new model that predicts with `rule`; with many classes, say for which.

        A rule of the front keeps the front. Any other is a front of one, which has counts only if
        it was among the `alternatives`.
        """
        rule, member = self._parsed(rule), self._member(target_class)
        if member is not self:
            return self._with_member(self.info, member.with_rule(rule))
        changes: dict[str, Any]
        if rule in (rules := [entry.rule for entry in self.front]):
            own = self._fitted.get("learners_choice", self._own("chosen"))
            changes = {"chosen": rules.index(rule), "learners_choice": own}
        else:
            warn([*self.doubts_about(rule), self.giveaway_note(rule.features)])
            entry = next((e for e in self.alternatives if e.rule == rule), FrontEntry(rule))
            changes = {"front": (entry,), "expected_errors": (), "chosen": 0, "learners_choice": -1}
        return self._with(self.info, self._fitted | changes)

    def refit(
        self,
        rule: Rule | str,
        bags: Table,
        *,
        target_class: str | None = None,
        progress_callback: ProgressCallback | None = None,
    ) -> Self:
        """A new model with the conditions of `rule`, whose thresholds and quantifier are tuned.

        The labelled ones of `bags` are its training bags. By the learner's preference, it does no
        worse on them than `rule`. An exception from the callback cancels the work.
        """
        progress = Progress(progress_callback)
        rule, member = self._parsed(rule), self._member(target_class)
        if member is not self:
            member = member.refit(rule, bags, progress_callback=progress_callback)
            return self._with_member(replace(self.info, provenance=member.info.provenance), member)
        name, doubts, bags = (
            self.target_class,
            self.doubts_about(rule),
            labelled_bags(bags, ONLY_CLASSES),
        )
        target = self.label_of(bags)
        positive = target.values
        if not positive.any():
            raise MILError(f'No bag is labelled "{name}". Tuning its rule needs some that are.')
        progress()
        (rule,), instances = informed(self.info, [rule]), rule_columns(self.info, bags, [rule])
        wanted, settings = self.learner.preference(), self.learner.settings
        if rule.only_counts:
            allowed_here = settings["quantifiers"]
            rule = refitted(
                rule, instances, positive, wanted, target.weights, allowed_here, progress
            )
        else:
            rule = tuned_in_turn(
                rule, instances, Goal(positive, wanted, False, target.weights), progress
            )
        info = replace(
            self.info,
            scales=scales_of(rule, instances) | self.info.scales,
            provenance=Provenance.of(bags, self.features, settings),
        )
        counts = Counts.of(rule.fires(instances), positive)
        found = [Found(rule, counts.tp, counts.fp, counts.fn, counts.fp)]
        fitted = self.of_search(info, target, found, (), wanted)._fitted
        model = self._with(info, fitted | {"learners_choice": None})
        progress(1.0)
        warn(
            [
                *doubts,
                model.giveaway_note(rule.features),
                SHORT_OF_MINIMUMS * (not model.demand_met),
            ]
        )
        return model

    def for_any_size(self, size: int) -> Self | None:
        """So many matches in a sample are a share of it, half a match short."""
        model = self
        for member in self.members.values():
            rule = member.rule
            if isinstance(rule.quantifier, AtLeast | AtMost) and not rule.parent:
                needed = rule.quantifier.needed(np.array([size]))[0]
                percent = round(100 * (min(needed, size) - 0.5) / size, SHARE_DECIMALS)
                kind = AtMostShare if rule.quantifier.on_absence else AtLeastShare
                entry = FrontEntry(replace(rule, quantifier=kind(max(percent, LEAST_PERCENT))))
                own = member._with(self.info, member._fitted | {"front": (entry,), "chosen": 0})
                model = model._with_member(self.info, own) if self.per_class else own
        return RuleModel.for_any_size(model, size)

    def _parsed(self, rule: Rule | str) -> Rule:
        return rule if isinstance(rule, Rule) else parse_rule(rule, self.info.by_name)

    def _member(self, target_class: str | None) -> Self:
        targets = self.members
        if target_class is not None and target_class not in targets:
            raise MILError(f'The model has no rule for "{target_class}", only {listed(targets)}.')
        return self if target_class is None else targets[target_class]

    def _with_member(self, info: TrainingInfo, member: Self) -> Self:
        seen = tuple(dict.fromkeys([*self._fitted["seen"], member.target_class]))
        per_class = self.per_class | {member.target_class: member}
        return self._with(info, self._fitted | {"per_class": per_class, "seen": seen})

    def _with(self, info: TrainingInfo, fitted: dict[str, Any]) -> Self:
        model = type(self)(info, self._target, fitted)
        model.name, model.study = self.name, self.study
        return model

    def doubts_about(self, rule: Rule) -> list[str]:
        """The values that a typed rule names in vain. One that cannot run here is an error."""
        features, doubts = self.info.by_name, []
        summed = [Comparison(rule.aggregate.feature, ">=", 0)] if rule.aggregate else []
        for condition in (*rule.conditions, *summed):
            var = features.get(condition.feature)
            if var is None:
                if isinstance(condition, Contains):
                    continue
                raise MILError(unknown_feature_message(condition.feature, features))
            if var.is_time and any(condition is each for each in summed):
                raise MILError(f'"{var.name}" is a time, which cannot be added up. Name a number.')
            nothing = Categories(np.empty(0), var.values) if var.is_discrete else np.empty(0)
            condition.holds(BagColumns({var.name: nothing}, np.zeros(1, int)))
            strange = [v for v in named_categories(condition) if v not in var.values]
            if strange and WITHHELD not in var.attributes:
                message = f'"{var.name}" has no value {listed(strange)} in the training data'
                doubts.append(f"{message}, only {listed(var.values)}.")
        return doubts

    def bag_scores(self, bags: Table) -> np.ndarray:
        return bag_scores(self.rule, rule_columns(self.info, bags, self.rules), self.info.scales)

    @property
    def _kept_rules(self) -> list[Rule]:
        return [entry.rule for entry in (*self.front, *self._fitted.get("alternatives", ()))]

    def _is_settled(self, bags: Table) -> np.ndarray:
        is_turned = (self.bag_scores(bags) > 0.5) != self.rule.quantifier.on_absence
        return is_turned & self.rule.only_counts

    def instance_scores(self, bags: Table) -> np.ndarray:
        """Above a half for a match and below it otherwise, graded by the margin.

        It is the other way round for a rule that fires on absence.
        """
        instances = rule_columns(self.info, bags, self.rules)
        return instance_scores(self.rule, instances, self.info.scales)

    def matches_among(self, instance_scores: np.ndarray) -> np.ndarray:
        return super().matches_among(instance_scores) != self.rule.quantifier.on_absence

    def match_counts(self, bags: Table) -> tuple[np.ndarray, np.ndarray]:
        instances = rule_columns(self.info, bags, self.rules)
        return instances.count(self.rule.matches(instances)), instances.totals(self.rule.parent)

    def operating_points(self, bags: Table, costs: Sequence[float], odds: float) -> np.ndarray:
        """At each cost, the answers of the rule that would be chosen from the front."""
        expected = self._own("expected_errors")
        places = [Preference(True, c).choose(self.front, expected) if odds else 0 for c in costs]
        instances = rule_columns(self.info, bags, [self.front[i].rule for i in places])
        answers = {i: self.front[i].rule.fires(instances) for i in set(places)}
        return np.array([answers[i] for i in places])

    def to_json(self) -> str:
        return self.rule.to_json()

    def to_sql(self, *, table: str, bag: str | Sequence[str], sheet: str | None = "sheet") -> str:
        return self.rule.to_sql(table=table, bag=bag, sheet=sheet)

    def to_pandas(self, *, bag: str | Sequence[str]) -> str:
        return self.rule.to_pandas(bag=bag)

    def _frame(self) -> pd.DataFrame:
        return self.front.to_frame().assign(chosen=[each is self.chosen for each in self.front])

    def __str__(self) -> str:
        rules = {target: member.rule for target, member in self.members.items()}
        lines = (f"{r} {t}" if r.is_constant else f"{t} if {r}" for t, r in rules.items())
        return self._with_scale("\n".join(lines))


# --- The learner

DERIVED_HANDICAP = 0.15  # in errors, for each square root of the number of bags
RATE = Between(0.0, 1.0)


@with_options
class FrontOptions(SteeringOptions):
    """`search` is "refined" or "published". An option of the search that is None takes that
    search's own default. `quantifiers` holds any of "any", "count", "share", "at most", which
    stands for NO and for AT MOST a count or a share, and "sum", which stands for SUM and MEAN.

    `min_sensitivity` and `min_specificity` filter the front; `choose` ("accuracy" or "balanced")
    or `false_negative_cost` ranks what is left.
    """

    search: str = option("refined", OneOf(DEFAULTS))
    population_size: int | None = option(None, Between(2, 20_000))
    archive_size: int | None = option(None, Between(2, 2_000))
    generations: int | None = option(None, Between(1, 10**9))
    crossover_rate: float | None = option(None, RATE)
    mutation_rate: float | None = option(None, RATE)
    max_conditions: int | None = option(None, Between(1, 50))
    patience: int | None = option(None, Between(0, 10**9))
    quantifiers: Collection[str] | None = option(None, some_quantifiers)
    choose: str = option("accuracy", FAVOURS)
    false_negative_cost: float | None = option(None, Between(1e-6, 1e6))
    min_sensitivity: float | None = option(None, RATE)
    min_specificity: float | None = option(None, RATE)


@with_options
class MOG3PMILearner(FrontOptions, RuleLearner):
    """Evolves a front of rules that trade sensitivity against specificity, and chooses one.

    `FrontOptions` and `SteeringOptions` explain most options. `target_class` overrides the bags'
    own mark. `preprocessors` are fitted on the training instances. `n_jobs` classes are searched at
    once.
    """

    __returns__ = MOG3PMIModel
    stored_kind = "learner"
    format_version = 3
    title = "MOG3P-MI"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.search_settings(), self.preference()  # each refuses options that do not go together

    @property
    def is_readable(self) -> bool:
        return True

    @property
    def names_populations(self) -> bool:
        return self.search == "refined"

    @property
    def allowed(self) -> tuple[str, ...]:
        return self.search_settings().quantifiers

    @property
    def _longest(self) -> int:
        return self.search_settings().max_conditions

    def works_in_turns(self, bags: Table) -> bool:
        sizes = bag_sizes(bags)
        is_small = sizes.sum() * len(rule_features(bags)) <= MOST_FOR_TURNS
        return (
            self.search == "refined"
            and bool(is_small)
            and not are_few_and_large(len(sizes), float(np.median(sizes)))
        )

    def search_settings(self) -> Settings:
        """The search's own defaults, but for the options that are not None."""
        settings = replace(DEFAULTS[self.params["search"]], **self._given(Settings))
        if self.search == "published" and (settings.patience or settings.quantifiers != ("any",)):
            raise MILError(
                "The published search has no early stop, and no quantifier but ANY. Leave out "
                f'{"patience" if settings.patience else "quantifiers"}, or use search="refined".'
            )
        return settings

    def preference(self) -> Preference:
        balanced, given = self.choose == "balanced", self._given(Preference)
        if balanced and "false_negative_cost" in given:
            raise MILError('Give either choose="balanced" or false_negative_cost, not both.')
        return Preference(balanced, **given, is_default=not (balanced or given))

    def _given(self, record: Any) -> dict[str, Any]:
        """The options that are fields of this class, and are not None."""
        names = record.__dataclass_fields__
        return {k: v for k, v in self.params.items() if k in names and v is not None}

    @property
    def settings(self) -> dict[str, Any]:
        return {"search": self.search, **asdict(self.search_settings())} | super().settings

    @property
    def fitted_parameters(self) -> list:
        return [
            self.FittedParameter(
                "max_conditions", "Longest rule", int, *allowed(self, "max_conditions")
            ),
            self.FittedParameter("generations", "Generations", int, 1, None),
            self.FittedParameter(
                "population_size", "Population", int, *allowed(self, "population_size")
            ),
        ]

    def _search(
        self,
        index: Any,
        training: Training,
        info: TrainingInfo,
        targets: list[Label],
        progress: Progress,
    ) -> Fitted:
        settings, preference = self.search_settings(), self.preference()
        allowed_here = index.problem.steering.allowed(settings.quantifiers)
        settings = replace(settings, quantifiers=allowed_here)
        needs_match = AT_MOST not in settings.quantifiers
        if needs_match and len(training.label.classes) == 2 and training.scored_at != ():
            require_some_inside(index.problem, targets[0].values, targets[0].name)
        evolve = partial(_evolve, self.search, settings, preference, training.scored_at)
        jobs = [(target.values, self._seeds(target), target.weights) for target in targets]
        results, models = run_jobs(evolve, index, jobs, self.n_jobs, progress), []
        if training.plain is not None:
            simpler = run_jobs(evolve, training.plain, jobs, self.n_jobs, progress.at(0.9))
            results = [*map(partial(_plain_unless_beaten, preference), targets, simpler, results)]
        for target, (front, history) in zip(targets, results, strict=True):
            if self.search == "refined":
                named = front_of_population(training, target, allowed_here, preference, front)
                if named is front:
                    named = front_with_aggregate(
                        training, target, preference, front, progress.at(0.95)
                    )
                front = named
            model = MOG3PMIModel.of_search(info, target, front, history, preference)
            rule = model._fitted["front"][model._fitted["chosen"]].rule
            if training.scored_at is None and rule.only_counts:
                others = alternatives_to(rule, index.problem, target.values, preference, progress)
                model = model.beside(others)
            elif training.scored_at == ():
                model = model.with_chosen_alone()
            is_refined = self.search == "refined"
            models.append(model.restated(training, target) if is_refined else model)
        return Fitted(models, notes=[_shortfall_note(m) for m in models if not m.demand_met])

    def prepare(self, training: Training, progress: Progress) -> Training:
        """Where there are derived features, the plain ones get a search of their own."""
        from orangecontrib.mil.search.index.build import build_index

        training = super().prepare(training, progress)
        problem = training.prepared.problem
        derived = {var.name for var in training.features if derived_name(var)}
        names = frozenset(problem.steering.features or problem.names.values())
        if names & derived and names - derived:
            with suppress(MILError):  # none of them varies
                steering = replace(problem.steering, features=names - derived)
                return replace(
                    training, plain=build_index(replace(problem, steering=steering), progress.at(1))
                )
        return training

    def _never(self, info: TrainingInfo, target: Label) -> MOG3PMIModel:
        found = [Found(Rule(Constant(False)), 0, 0, 0, 0)]
        return MOG3PMIModel.of_search(info, target, found, (), self.preference())

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        return super()._from_state(state | {"params": upgraded(state["params"], version)}, version)


def _evolve(
    search: str,
    settings: Settings,
    preference: Preference,
    scored_at: Sequence[float] | None,
    index: Any,
    job: tuple[np.ndarray, tuple[int, int], np.ndarray],
    progress: Progress,
) -> tuple[list[Found], list[Generation]]:
    """A job is the flags of the positive bags, the seeds, and the bags' weights."""
    from orangecontrib.mil.search.published import evolution as published
    from orangecontrib.mil.search.refined import evolution as refined
    from orangecontrib.mil.search.streams import random_stream

    positive, stream = job[0], random_stream(*job[1])
    if search == "published":
        front, history = published.search(index, positive, settings, stream, progress)
        return _weighed(front, index.problem, positive, job[2]), history
    return refined.search(
        index, positive, settings, stream, progress, preference, scored_at, job[2]
    )


def _plain_unless_beaten(wanted: Preference, target: Label, plain: Any, derived: Any) -> Any:
    """Each is a front and its history. Derived features are many, and fit noise more easily."""
    own, other = (wanted.chosen_of(front, target.values) for front, _ in (plain, derived))
    lead = own.expected_fn + own.expected_fp - other.expected_fn - other.expected_fp
    return derived if lead > DERIVED_HANDICAP * len(target.y) ** 0.5 else plain


def _weighed(
    front: list[Found], problem: Problem, positive: np.ndarray, weights: np.ndarray
) -> list[Found]:
    """The published search knows no batches, but the choice from its front heeds them."""
    if not np.ptp(weights):
        return front
    instances = problem_columns(problem, problem.rows, np.diff(problem.offsets))
    wrong = (each.rule.fires(instances) != positive for each in front)
    return [
        replace(
            each, expected_fn=weights @ (errs & positive), expected_fp=weights @ (errs & ~positive)
        )
        for each, errs in zip(front, wrong, strict=True)
    ]


def _shortfall_note(model: MOG3PMIModel) -> str:
    return (
        f'No rule for "{model.target_class}" meets the minimums. The nearest has sensitivity '
        f"{model.chosen.sensitivity:.0%} and specificity {model.chosen.specificity:.0%} on "
        "the training bags. Ask for less, or allow longer rules."
    )


def upgraded(options: dict[str, Any], version: int) -> dict[str, Any]:
    """Stored options, with the quantifiers that were in force: 2 adds "at most", and 3 "sum"."""
    if version > 2 or options["search"] != "refined" or options["quantifiers"]:
        return options
    return options | {"quantifiers": (*KINDS, AT_MOST)[: 2 + version]}
