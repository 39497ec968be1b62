"""The contract of every learner: its options, its pickles, and one model for each class."""

import inspect
import secrets
import warnings
import zlib
from collections.abc import Hashable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from typing import Any, Self, cast

import numpy as np
from Orange.base import Learner
from Orange.data import Domain, Table, Variable
from Orange.util import dummy_callback

from orangecontrib.mil.data.findings import listed
from orangecontrib.mil.data.target import known_target, positive_class
from orangecontrib.mil.errors import MILError, MILWarning
from orangecontrib.mil.modelling.base_model import AbsentClassModel, BagModel, Frame
from orangecontrib.mil.modelling.options import number_option
from orangecontrib.mil.modelling.provenance import Provenance
from orangecontrib.mil.modelling.running.jobs import ProgressCallback, run_jobs
from orangecontrib.mil.modelling.training import Training, label_complaint, prepare
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.storage import Stored

Seed = int | np.random.RandomState | np.random.Generator | None


class BagLearner(Stored, Learner):
    """Holds settings only. Each argument of a subclass's constructor is an attribute.

    A subclass names its model in `__returns__`, and gives `_fit_class`. One whose classes share
    work gives `_fit_classes` instead.
    """

    __returns__: type[BagModel]
    first_status = "Preparing…"
    takes_classes = True
    takes_numbers = False  # if so, the `target` of a numeric label is the label's name

    def __init__(
        self,
        *,
        target_class: str | None = None,
        preprocessors: Any = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        super().__init__(preprocessors)
        if isinstance(random_state, np.random.RandomState | np.random.Generator):
            random_state = int.from_bytes(random_state.bytes(4))  # folds and pickles need a number
        self.target_class = target_class
        self.random_state = random_state
        self.n_jobs = n_jobs
        if random_state is not None:
            number_option("random_state", random_state, 0, 2**32 - 1)
        if n_jobs is not None and not number_option("n_jobs", n_jobs, -1024, 1024):
            raise MILError("n_jobs cannot be 0. Give the number of workers, or -1 for all cores.")

    @property
    def params(self) -> dict[str, Any]:
        names = _option_names(cast(Hashable, type(self)))
        return {name: getattr(self, name) for name in names if hasattr(self, name)}

    @property
    def settings(self) -> dict[str, Any]:
        """The options in force that bear on the model, as literals. Those that are off are left
        out, and so is the positive class."""
        steps = self.active_preprocessors
        plain = self._plain_params() | {"preprocessors": tuple(map(_step_name, steps)) or None}
        idle = ("n_jobs", "target_class")
        return {k: v for k, v in plain.items() if v is not None and k not in idle}

    def guess_note(self, class_var: Variable) -> str:
        """If the positive class will be a guess that `make_bags` has not told of."""
        is_open = self.target_class is None and len(getattr(class_var, "values", ())) == 2
        return positive_class(class_var).guess if is_open and not known_target(class_var) else ""

    def incompatibility_reason(self, domain: Domain) -> str | None:
        return label_complaint(domain, self.takes_classes, self.takes_numbers)

    def for_label(self, class_var: Variable) -> "BagLearner":
        """The learner that does the work for this label."""
        return self

    def __call__(self, data: Table, progress_callback: ProgressCallback | None = None) -> Any:
        """Fit a model to a table of bags. An exception from the callback cancels the fit."""
        model, notes = self.learn(data, progress_callback or dummy_callback)
        for note in notes:
            warnings.warn(note, MILWarning, stacklevel=2)
        return model

    def learn(self, bags: Table, callback: ProgressCallback) -> tuple[Any, list[str]]:
        """The model, and the warnings as texts: catching warnings is not safe in a thread."""
        callback(0.0, self.first_status)
        training = prepare(bags, list(self.active_preprocessors), self.incompatibility_reason)
        learner = self.for_label(training.class_var)
        made = Provenance.of(training.bags, training.features, learner.settings)
        model = learner._fit(training, made, callback)
        callback(1.0)
        giveaway = model.giveaway_note(model.used_features) if made.telling else ""
        notes = [*training.notes, *learner._notes(model), giveaway]
        return model, [*filter(None, notes)]

    def fit_to_score(self, training: Training, callback: ProgressCallback) -> BagModel:
        """A model that scores bags just as that of `learn` does, and need be good for no more."""
        learner = self.for_label(training.class_var)
        return learner._fit(replace(training, for_scores=True), None, callback)

    def _fit(self, training: Training, made: Provenance | None, callback: ProgressCallback) -> Any:
        targets = self._targets(training)
        # The model keeps a copy, so that it does not follow later changes to this learner.
        frame = Frame(training.class_var, training.features, {}, copy(self), made)
        seen = [t for t in targets if training.is_numeric or training.has_class(t).any()]
        fitted = dict(zip(seen, self._fit_classes(training, frame, seen, callback), strict=True))
        model = fitted[seen[0]]
        if len(targets) == 1:
            return model
        frame, n_bags = model.frame, len(training.bags)
        members = {t: fitted.get(t) or self._never(frame, t, n_bags) for t in targets}
        return self.__returns__.of_members(frame, members, seen)

    def _fit_class(self, training: Training, target: str, report: Checkpoint) -> dict[str, Any]:
        """What the model of `target` against the rest keeps: literals and arrays."""
        raise NotImplementedError

    def _fit_classes(
        self, training: Training, frame: Frame, targets: list[str], callback: ProgressCallback
    ) -> Sequence[BagModel]:
        """A two-class model for each target."""
        fitted = run_jobs(self._fit_class, training, targets, self.n_jobs, callback)
        return [self.__returns__(frame, *pair) for pair in zip(targets, fitted, strict=True)]

    def _never(self, frame: Frame, target: str, n_bags: int) -> BagModel:
        """The model of a class that no training bag has."""
        return AbsentClassModel(frame, target, {})

    def _notes(self, model: Any) -> list[str]:
        """What the user should know about a model that was just fitted."""
        return []

    def _seeds(self, target: str) -> tuple[int, int]:
        """By the class's name, so that the order of the values does not matter."""
        seed = secrets.randbits(32) if self.random_state is None else int(self.random_state)
        return seed, zlib.crc32(target.encode(errors="replace"))

    def _targets(self, training: Training) -> Sequence[str]:
        class_var = training.class_var
        if training.is_numeric:
            return [class_var.name]
        named = None if self.target_class is None else str(self.target_class)
        if named is not None and named not in class_var.values:
            raise MILError(
                f'The target class "{named}" is not a value of "{class_var.name}". '
                f"Choose among {listed(class_var.values)}."
            )
        if len(class_var.values) == 2:
            training.notes.append(self.guess_note(class_var))
            return [positive_class(class_var).value if named is None else named]
        if named is not None:
            training.notes.append(
                f'With more than two classes each gets its own model, so "{named}" is not singled '
                "out. To set it against the rest, merge the other classes."
            )
        return class_var.values

    def _plain_params(self) -> dict[str, Any]:
        return {k: v.item() if isinstance(v, np.generic) else v for k, v in self.params.items()}

    def _state(self) -> dict[str, Any]:
        return {"name": self.name, "params": self._plain_params()}

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        learner = cls(**state["params"])
        learner.name = state["name"]
        return learner


@cache
def _option_names(cls: type) -> list[str]:
    """A user's subclass adds to the options of ours, which it may pass on as **options."""
    stored = [base for base in cls.__mro__ if "stored_kind" in vars(base)]
    return [name for each in (*stored[:1], cls) for name in inspect.signature(each).parameters]


def _step_name(step: Any) -> str:
    """Orange's preprocessors spell out their settings. A plain function would give its address."""
    return getattr(step, "__qualname__", None) or repr(step)
