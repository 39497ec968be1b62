"""The contract of every learner. `BagLearner.learn` is a whole fit, from top to bottom."""

import inspect
import secrets
import zlib
from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, partial
from typing import Any, ClassVar, NamedTuple, Self, cast

import numpy as np
from Orange.base import Learner
from Orange.data import Domain, Table

from orangecontrib.mil.bags.labels import ONLY_CLASSES, label_complaint
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.errors import warn
from orangecontrib.mil.jobs import MOST_FOR_TURNS, call, run_jobs
from orangecontrib.mil.learners.model import AbsentClassModel, BagModel, TrainingInfo
from orangecontrib.mil.learners.options import CommonOptions, checked_options, option, with_options
from orangecontrib.mil.learners.provenance import Provenance, Study
from orangecontrib.mil.learners.training import Training, training_of
from orangecontrib.mil.progress import SILENT, Progress, ProgressCallback, watched
from orangecontrib.mil.storage import Stored


class Fitted(NamedTuple):
    """For each target, its model and, if the fit has them, the training bags' margins by fits that
    never saw them, by which a blend weighs it. `notes` are for the user."""

    models: Sequence[Any]
    held_out: Sequence[np.ndarray | None] = ()
    notes: Sequence[str] = ()


@with_options
class BagLearner(CommonOptions, Stored, Learner):
    """Holds options only. A subclass names its model in `__returns__`, and gives `_fit_target`.

    One whose targets share work gives `_fit_targets` instead, and what needs no label in `prepare`.
    """

    target_class: str | None = option(None, lambda _, value: str(value))
    preprocessors: Any = ()

    __returns__ = BagModel
    title: ClassVar[str] = ""
    first_status: ClassVar[str] = "Preparing…"
    takes = ONLY_CLASSES  # the kinds of label

    def __post_init__(self) -> None:
        steps, self.preprocessors = self.preprocessors, ()
        Learner.__init__(self, steps)
        self.__dict__.update(checked_options(self))
        if self.title:
            self.name = self.title

    @property
    def params(self) -> dict[str, Any]:
        """Checked anew, as they may have been set. A user's subclass may add arguments to ours."""
        added = {
            k: vars(self)[k] for k in _arguments(cast(Hashable, type(self))) if k in vars(self)
        }
        return added | checked_options(self)

    @property
    def settings(self) -> dict[str, Any]:
        """The options in force that bear on the model, as literals. Those that are off are left
        out, and so is the positive class."""
        steps = tuple(map(_step_name, self.active_preprocessors))
        plain, idle = self.params | {"preprocessors": steps or None}, ("n_jobs", "target_class")
        return {k: v for k, v in plain.items() if v is not None and k not in idle}

    @property
    def is_readable(self) -> bool:
        """Whether its models rest on a few features, and cannot make up for one that is missing."""
        return False

    def works_in_turns(self, bags: Table) -> bool:
        """Whether its fits to these bags should, as `run_jobs` has it."""
        return False

    def incompatibility_reason(self, domain: Domain) -> str | None:
        return label_complaint(domain, self.takes)

    def __call__(self, data: Table, progress_callback: ProgressCallback | None = None) -> Any:
        """Fit a model to a table of bags. An exception from the callback cancels the fit."""
        with watched(progress_callback, "Learning") as progress:
            model, notes = self.learn(data, progress)
        warn(notes)
        return model

    def learn(
        self,
        bags: Table,
        progress: Progress = SILENT,
        scored_at: tuple[float, ...] | None = None,
        made: Provenance | None = None,
    ) -> tuple[Any, list[str]]:
        """The model, and the notes for the user. A fold's model is only `scored_at` some costs, as
        in `Training`, and may share how it was `made` with the others: no score rests on that."""
        progress(0.0, self.first_status)
        training = training_of(bags, list(self.active_preprocessors), self.takes)
        learner = self.for_label(training.label)
        target_notes = training.label.target_notes(learner.params.get("target_class"))
        training, early = replace(training, scored_at=scored_at), progress.part(0, 0.1)
        if made:
            training = learner.prepare(training, early)
        else:
            training, made = learner._prepared_and_noted(training, early)
        model, notes = learner.fit_prepared(training, made, progress.part(0.1, 1))
        model.study = Study.of(training.bags)
        progress(1.0)
        giveaway = model.giveaway_note(model.used_features) if made.telling else ""
        return model, [*filter(None, [*training.notes, *target_notes, *notes, giveaway])]

    def _prepared_and_noted(
        self, training: Training, progress: Progress
    ) -> tuple[Training, Provenance]:
        """On a large table, the provenance is noted beside the preparing."""
        note = partial(Provenance.of, training.bags, training.features, self.settings)
        if len(training.problem.rows) * len(training.features) <= MOST_FOR_TURNS:
            return self.prepare(training, progress), note()
        jobs = [self.prepare, lambda _, progress: note()]
        return tuple(run_jobs(call, training, jobs, self.n_jobs, progress, share_memory=True))

    def for_label(self, label: Label) -> "BagLearner":
        """The learner that does the work for this label."""
        return self

    def prepare(self, training: Training, progress: Progress) -> Training:
        """With the work that needs no label done, as its `prepared`."""
        return training

    def fit_prepared(
        self, training: Training, made: Provenance | None, progress: Progress
    ) -> tuple[Any, Sequence[str]]:
        """One model for all targets, and the notes for the user."""
        targets = training.label.targets(self.params.get("target_class"))
        seen = [target for target in targets if target.varies]
        # The model keeps a copy, so that it does not follow later changes to this learner.
        info = TrainingInfo(training.label.var, training.features, {}, copy(self), made)
        models, _, notes = self._fit_targets(training, info, seen, progress)
        if len(targets) == 1:
            return models[0], notes
        info, learned = models[0].info, {model.target_class: model for model in models}
        members = {t.name: learned.get(t.name) or self._never(info, t) for t in targets}
        return self.__returns__.of_members(info, members, list(learned)), notes

    def _fit_targets(
        self, training: Training, info: TrainingInfo, targets: list[Label], progress: Progress
    ) -> Fitted:
        learned = run_jobs(self._fit_target, training, targets, self.n_jobs, progress)
        pairs = zip(targets, learned, strict=True)
        return Fitted([self.__returns__(info, t.name, own | t.kept) for t, own in pairs])

    def _fit_target(self, training: Training, target: Label, progress: Progress) -> dict[str, Any]:
        """What the model of one target keeps: literals and arrays."""
        raise NotImplementedError

    def _never(self, info: TrainingInfo, target: Label) -> BagModel:
        """The model of a class that no training bag has."""
        return AbsentClassModel(info, target.name, {})

    def _seeds(self, label: Label) -> tuple[int, int]:
        """By the name of its target class, so that the order of the classes does not matter."""
        seed = self.params["random_state"]
        name = (label.target or "").encode(errors="replace")
        return secrets.randbits(32) if seed is None else seed, zlib.crc32(name)

    def _state(self) -> dict[str, Any]:
        return {"name": self.name, "params": self.params}

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        learner = cls(**state["params"])
        learner.name = state["name"]
        return learner


@cache
def _arguments(cls: type) -> list[str]:
    return list(inspect.signature(cls).parameters)


def _step_name(step: Any) -> str:
    """Orange's preprocessors spell out their settings. A plain function would give its address."""
    return getattr(step, "__qualname__", None) or repr(step)
