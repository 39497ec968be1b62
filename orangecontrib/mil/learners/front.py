"""The MOG3P-MI learner. It searches for a front of rules, and `front_model` keeps it."""

from collections.abc import Collection
from dataclasses import asdict, replace
from functools import partial
from typing import Any, Self

import numpy as np

from orangecontrib.mil.bags.labels import Label
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.learners.base import Fitted
from orangecontrib.mil.learners.front_model import MOG3PMIModel
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.options import (
    FAVOURS,
    Between,
    OneOf,
    SomeOf,
    allowed,
    option,
    with_options,
)
from orangecontrib.mil.learners.rule_based import RuleLearner
from orangecontrib.mil.learners.steering import SteeringOptions, require_some_inside
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import Constant
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.finishing.alternatives import alternatives_to
from orangecontrib.mil.search.problem import (
    AT_MOST,
    DEFAULTS,
    KINDS,
    QUANTIFIER_NAMES,
    Found,
    Generation,
    Preference,
    Settings,
)

RATE = Between(0.0, 1.0)


@with_options
class FrontOptions(SteeringOptions):
    """`search` is "refined" or "published". An option of the search that is None takes that
    search's own default. `quantifiers` holds any of "any", "count", "share" and "at most",
    which stands for NO and for AT MOST a count or a share.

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
    quantifiers: Collection[str] | None = option(None, SomeOf(QUANTIFIER_NAMES))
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
    format_version = 2
    title = "MOG3P-MI"

    def __post_init__(self) -> None:
        super().__post_init__()
        self.search_settings(), self.preference()  # each refuses options that do not go together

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
        return Preference(balanced, **given)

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
        needs_match = AT_MOST not in settings.quantifiers
        if needs_match and len(training.label.classes) == 2 and not training.for_scores:
            require_some_inside(index.problem, targets[0].values, targets[0].name)
        evolve = partial(_evolve, self.search, settings, preference, training.for_scores)
        jobs = [(target.values, self._seeds(target)) for target in targets]
        results, models = run_jobs(evolve, index, jobs, self.n_jobs, progress), []
        for target, (front, history) in zip(targets, results, strict=True):
            model = MOG3PMIModel.of_search(info, target, front, history, preference)
            if not training.for_scores:
                others = alternatives_to(
                    model.rule, index.problem, target.values, preference, progress
                )
                model = model.beside(others)
            models.append(model)
        return Fitted(models, notes=[_shortfall_note(m) for m in models if not m.demand_met])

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
    only_choice: bool,
    index: Any,
    job: tuple[np.ndarray, tuple[int, int]],
    progress: Progress,
) -> tuple[list[Found], list[Generation]]:
    """A job is the flags of the positive bags, and the seeds."""
    from orangecontrib.mil.search.published import evolution as published
    from orangecontrib.mil.search.refined import evolution as refined
    from orangecontrib.mil.search.streams import random_stream

    positive, stream = job[0], random_stream(*job[1])
    if search == "published":
        return published.search(index, positive, settings, stream, progress)
    return refined.search(index, positive, settings, stream, progress, preference, only_choice)


def _shortfall_note(model: MOG3PMIModel) -> str:
    return (
        f'No rule for "{model.target_class}" meets the minimums. The nearest has sensitivity '
        f"{model.chosen.sensitivity:.0%} and specificity {model.chosen.specificity:.0%} on "
        "the training bags. Ask for less, or allow longer rules."
    )


def upgraded(options: dict[str, Any], version: int) -> dict[str, Any]:
    """Stored options, with the quantifiers that were in force: format 1 knew no "at most"."""
    was_default = options["search"] == "refined" and options["quantifiers"] is None
    return options | {"quantifiers": KINDS} if version == 1 and was_default else options
