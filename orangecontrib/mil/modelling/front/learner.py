"""The MOG3P-MI learner."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any, NamedTuple, Self

import numpy as np

from orangecontrib.mil.modelling.base_learner import Seed
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.front.alternatives import alternatives_to
from orangecontrib.mil.modelling.front.choosing import Preference
from orangecontrib.mil.modelling.front.model import MOG3PMIModel
from orangecontrib.mil.modelling.front.options import preference, search_settings, upgraded
from orangecontrib.mil.modelling.rule_based import RuleLearner
from orangecontrib.mil.modelling.running.jobs import run_jobs, stage
from orangecontrib.mil.modelling.steering import require_some_inside
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.tree import Constant
from orangecontrib.mil.search.problem import Aim, Checkpoint, Found, Progress
from orangecontrib.mil.search.settings import AT_MOST, LIMITS, Settings


class MOG3PMILearner(RuleLearner):
    """Evolves a front of rules that trade sensitivity against specificity, and chooses one.

    `search` is "refined" or "published". An option of the search that is None takes that
    search's own default. `quantifiers` holds any of "any", "count", "share" and "at most",
    which stands for NO and for AT MOST a count or a share.

    `min_sensitivity` and `min_specificity` filter the front; `choose` ("accuracy" or "balanced")
    or `false_negative_cost` ranks what is left. `target_class` overrides the bags' own mark.
    `preprocessors` are fitted on the training instances. `n_jobs` classes are searched at once.
    `features`, `directions`, `within` and `negations` steer every rule: see `RuleLearner`.
    """

    __returns__ = MOG3PMIModel
    stored_kind = "learner"
    format_version = 2

    def __init__(
        self,
        *,
        search: str = "refined",
        population_size: int | None = None,
        archive_size: int | None = None,
        generations: int | None = None,
        crossover_rate: float | None = None,
        mutation_rate: float | None = None,
        max_conditions: int | None = None,
        patience: int | None = None,
        quantifiers: Collection[str] | None = None,
        choose: str = "accuracy",
        false_negative_cost: float | None = None,
        min_sensitivity: float | None = None,
        min_specificity: float | None = None,
        target_class: str | None = None,
        preprocessors: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
        features: Collection[str] | None = None,
        directions: Mapping[str, str] | None = None,
        within: str | None = None,
        negations: bool = True,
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
        )
        self.name = "MOG3P-MI"
        self.search = search
        self.population_size = population_size
        self.archive_size = archive_size
        self.generations = generations
        self.crossover_rate = crossover_rate
        self.mutation_rate = mutation_rate
        self.max_conditions = max_conditions
        self.patience = patience
        self.quantifiers = quantifiers
        self.choose = choose
        self.false_negative_cost = false_negative_cost
        self.min_sensitivity = min_sensitivity
        self.min_specificity = min_specificity
        search_settings(self.params)
        preference(self.params)

    @property
    def settings(self) -> dict[str, Any]:
        in_force = {"search": self.search, **asdict(search_settings(self.params))}
        return in_force | super().settings | {"quantifiers": in_force["quantifiers"]}

    @property
    def fitted_parameters(self) -> list:
        return [
            self.FittedParameter("max_conditions", "Longest rule", int, *LIMITS["max_conditions"]),
            self.FittedParameter("generations", "Generations", int, 1, None),
            self.FittedParameter("population_size", "Population", int, *LIMITS["population_size"]),
        ]

    def _search(
        self, index: Any, training: Training, frame: Frame, targets: list[str], report: Checkpoint
    ) -> Sequence[MOG3PMIModel]:
        settings, wanted = search_settings(self.params), preference(self.params)
        classes = [training.has_class(target) for target in targets]
        needs_match = AT_MOST not in settings.quantifiers
        if needs_match and len(training.class_var.values) == 2 and not training.for_scores:
            require_some_inside(index.problem, classes[0], targets[0])
        jobs = [
            _Job(
                search=self.search,
                positive=positive,
                settings=settings,
                seeds=self._seeds(target),
                aim=_aim(wanted, positive, training.for_scores),
                wanted=wanted,
            )
            for target, positive in zip(targets, classes, strict=True)
        ]
        results = run_jobs(_evolve, index, jobs, self.n_jobs, report)
        models = [
            MOG3PMIModel.of_search(frame, target, _class_sizes(positive), found, history, wanted)
            for target, positive, (found, history) in zip(targets, classes, results, strict=True)
        ]
        if training.for_scores:
            return models
        return [
            model.beside(alternatives_to(model.rule, index.problem, positive, wanted, report))
            for model, positive in zip(models, classes, strict=True)
        ]

    def _never(self, frame: Frame, target: str, n_bags: int) -> MOG3PMIModel:
        found = [Found(Rule(Constant(False)), 0, 0, 0, 0)]
        return MOG3PMIModel.of_search(
            frame, target, (0, n_bags), found, (), preference(self.params)
        )

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        return super()._from_state(state | {"params": upgraded(state["params"], version)}, version)

    def _notes(self, model: MOG3PMIModel) -> list[str]:
        return [
            f'No rule for "{member.target_class}" meets the minimums. The nearest has sensitivity '
            f"{member.chosen.sensitivity:.0%} and specificity {member.chosen.specificity:.0%} on "
            "the training bags. Ask for less, or allow longer rules."
            for member in model.members.values()
            if not member.demand_met
        ]


def _class_sizes(positive: np.ndarray) -> tuple[int, int]:
    return int(positive.sum()), int((~positive).sum())


def _aim(wanted: Preference, positive: np.ndarray, only_choice: bool) -> Aim:
    has_minimums = wanted.min_sensitivity or wanted.min_specificity
    return Aim(None if has_minimums else wanted.miss_cost(*_class_sizes(positive)), only_choice)


class _Job(NamedTuple):
    """One class against the rest."""

    search: str
    positive: np.ndarray  # (bags,) flags
    settings: Settings
    seeds: tuple[int, int]
    aim: Aim
    wanted: Preference


def _evolve(index: Any, job: _Job, report: Checkpoint) -> tuple[list[Found], list[Progress]]:
    from orangecontrib.mil.modelling.sharpening import with_sharper_choice
    from orangecontrib.mil.search.published import evolution as published
    from orangecontrib.mil.search.refined import evolution as refined
    from orangecontrib.mil.search.streams import random_stream

    positive, settings, stream = job.positive, job.settings, random_stream(*job.seeds)
    if job.search == "published":
        return published.search(index, positive, settings, stream, report)
    front, history = refined.search(
        index, positive, settings, stream, stage(report, 0, 0.9), job.aim
    )
    pause = partial(report, 0.9)
    return with_sharper_choice(
        index, positive, front, job.wanted, settings.quantifiers, pause
    ), history
