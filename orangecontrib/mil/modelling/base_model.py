"""The contract of every model: scores for bags and, where it has them, for instances."""

import warnings
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from Orange.base import Model
from Orange.data import DiscreteVariable, Domain, Instance, Table, Variable
from Orange.util import dummy_callback

from orangecontrib.mil.data.features import read_columns
from orangecontrib.mil.data.findings import listed
from orangecontrib.mil.data.instances import bag_cells, bag_sizes, instance_table
from orangecontrib.mil.data.marks import WORD
from orangecontrib.mil.errors import MILError, MILWarning
from orangecontrib.mil.modelling import describing
from orangecontrib.mil.modelling.provenance import Provenance
from orangecontrib.mil.modelling.training import class_complaint, label_complaint, require_table
from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.storage import Stored


@dataclass(frozen=True, eq=False)
class Frame:
    """What every model keeps of its training: no rows, ids, metas or summaries.

    `scales` has each numeric feature's spread, if the learner measured it. Models of format
    version 1 have no `provenance`. The fields' names are a stored format.
    """

    class_var: Variable
    features: tuple[Variable, ...]
    scales: dict[str, float]
    learner: Any
    provenance: Provenance | None = None

    @cached_property
    def by_name(self) -> dict[str, Variable]:
        return {var.name: var for var in self.features}

    def columns(self, bags: Table, names: Iterable[str], words: Collection[str] = ()) -> BagColumns:
        """The instances' values in these features. One of `words` that the bags lack is all 0."""
        require_table(bags)
        if self.provenance:
            self.provenance.recipe.require_scale(bags)
        return read_columns(bags, [self.by_name[n] for n in names if n in self.by_name], words)


class BagModel(Stored, Model):
    """A model of one target class or, with three classes or more, one such member for each.

    A subclass gives a member's `bag_scores`. It keeps all that it learned in `fitted`, whose keys
    are a stored format.

    A model of a numeric label is its own only member. Its `bag_scores` are its predictions, its
    `target_class` is the label's name, and it keeps the training labels' median as "middle".
    """

    format_version = 3
    least_version: ClassVar[int] = 2  # that can read a model of classes
    view: ClassVar[str] = ""  # the name of the review, in `explain`, that can show the model
    match_above: ClassVar[float] = 0.5  # the instance score that a match exceeds
    per_class: dict[str, Any]

    def __init__(self, frame: Frame, target: str | None, fitted: dict[str, Any]) -> None:
        self.frame, self._target, self._fitted = frame, target, fitted
        self.per_class = dict(fitted.get("per_class", {}))
        class_var = frame.class_var
        if target is not None and class_var.is_discrete and len(class_var.values) > 2:
            class_var = DiscreteVariable(class_var.name, (f"not {target}", target))
        super().__init__(Domain([], class_var))
        self.name = frame.learner.name

    @classmethod
    def of_members(cls, frame: Frame, members: dict[str, Any], seen: Sequence[str]) -> Self:
        """`seen` are the classes that some training bag had."""
        return cls(frame, None, {"per_class": members, "seen": tuple(seen)})

    @property
    def is_numeric(self) -> bool:
        """Whether it predicts a number, and not a class."""
        return self.frame.class_var.is_continuous

    @property
    def middle(self) -> float:
        """The score above which a bag is given the target class, or counts as high."""
        return self._own("middle") if self.is_numeric else 0.5

    def bag_scores(self, bags: Table) -> np.ndarray:
        """For each bag, from 0 to 1: above a half, it is given `target_class`."""
        raise NotImplementedError

    def instance_scores(self, bags: Table) -> np.ndarray | None:
        """For each instance, bag after bag: the higher, the more it speaks for `target_class`.

        None if the model judges only whole bags.
        """
        return None

    def witnesses(self, bags: Table) -> Table:
        """The instances for which bags are given `target_class`, with metas and row ids."""
        scores = self.instance_scores(bags)
        flagged = np.repeat(self.bag_scores(bags) > self.middle, bag_sizes(bags))
        return instance_table(
            bags, np.flatnonzero(flagged & (scores is not None and scores > self.match_above))
        )

    def matches_among(self, instance_scores: np.ndarray) -> np.ndarray:
        """Which instances are matches, going by what `instance_scores` gave."""
        return instance_scores > self.match_above

    def match_counts(self, bags: Table) -> np.ndarray | None:
        """For each bag, if the model's answer rests on one count of its instances."""
        return None

    def describe_bags(self, bags: Table) -> Table:
        """A row for each bag: its id, label and metas, Prediction, Score and Instances.

        A model of one rule adds Matches and Share, from 0 to 1. With three classes or more, Score
        is that of the predicted class, and each class has its own, as in "Share (mild)". A model
        of numbers has no Score, and adds Error, its Prediction less the label.
        """
        require_table(bags)
        self._warn_of_sizes(bags)
        return describing.describe_bags(self, bags)

    def describe_instances(self, bags: Table) -> Table:
        """All instances, with their row ids, their own and their bags' metas, Score and Match.

        With three classes or more each has its own two, as in "Match (mild)".
        """
        require_table(bags)
        return describing.describe_instances(self, bags)

    def operating_points(self, bags: Table, costs: Sequence[float], odds: float) -> np.ndarray:
        """Costs by bags: the answers at each cost of a miss, once the classes weigh the same.

        `odds` are those of `target_class` among the training bags.
        """
        least = odds / (odds + np.array(costs))
        return (self.bag_scores(bags) > least[:, None]) & (odds > 0)

    @property
    def used_features(self) -> tuple[str, ...]:
        """The names of the features that the answers depend on."""
        return tuple(self.frame.by_name)

    @property
    def decisive_rules(self) -> Any:
        """A two-class model's one rule, or its several, or None if it has no rules."""
        return None

    @property
    def counts_instances(self) -> bool:
        """Whether an answer rests on a number of instances, which a bag's size changes."""
        return False

    def size_note(self, bags: Table) -> str:
        """A warning if these bags' sizes are far from those that the model's counts suit."""
        made = self.frame.provenance
        return made.size_note(bag_sizes(bags)) if made and self.counts_instances else ""

    def giveaway_note(self, features: Iterable[str]) -> str:
        """A warning if one of these features gave away the label of the training bags."""
        return self.frame.provenance.giveaway_note(features) if self.frame.provenance else ""

    @property
    def learner(self) -> Any:
        """The settings that made this model."""
        return self.frame.learner

    @property
    def target_class(self) -> str:
        self._require_two_classes()
        return str(self._target)

    @property
    def features(self) -> tuple[Variable, ...]:
        """The instance features that it was trained on."""
        return self.frame.features

    @property
    def derived_features(self) -> tuple[str, ...]:
        """The names of those that a transform made, such as Normalize, which keeps names."""
        return tuple(
            var.name for var in self.features if var.compute_value and WORD not in var.attributes
        )

    @property
    def members(self) -> dict[str, Self]:
        """The two-class models by their target class: this one alone, or one for each class."""
        return self.per_class or {self.target_class: self}

    def label_complaint(self, domain: Domain) -> str | None:
        """Why the model cannot be scored against the label of these bags."""
        return label_complaint(domain, not self.is_numeric, self.is_numeric)

    def labels_of(self, bags: Table) -> tuple[np.ndarray, np.ndarray]:
        """Which bags have a label, and which have the target class, or a high number."""
        if complaint := self.label_complaint(bags.domain):
            raise MILError(complaint)
        if self.is_numeric:
            return np.isfinite(bags.Y), np.isfinite(bags.Y) & (self.middle < bags.Y)
        known = self.frame.class_var.values
        values = _spelled_as(known, bags.domain.class_var.values)
        labelled = ~np.isnan(bags.Y)
        used = [values[int(code)] for code in np.unique(bags.Y[labelled])]
        if strange := [value for value in used if value not in known]:
            raise MILError(
                f"The bags have the label {listed(strange)}, and the model knows {listed(known)}. "
                "Label them as the training bags were."
            )
        target = self.target_class
        return labelled, (values.index(target) if target in values else -1) == bags.Y

    def __call__(self, data: Table, ret: int = Model.Value) -> Any:
        """As Orange's, but with no detour through `data_to_model_domain`."""
        if ret not in (Model.Value, Model.Probs, Model.ValueProbs):
            raise MILError(f"ret must be model.Value, Probs or ValueProbs, not {ret!r}.")
        is_one = isinstance(data, Instance)
        bags = Table.from_list(data.domain, [data]) if is_one else data
        require_table(bags)
        bag_cells(bags)
        self._warn_of_sizes(bags)
        if self.is_numeric:
            if ret != Model.Value:
                raise MILError("This model predicts numbers, which have no probabilities.")
            return self.bag_scores(bags)[0 if is_one else slice(None)]
        backmappers, n_values = self.get_backmappers(bags)
        probs = self.backmap_probs(self.predict_storage(bags), n_values, backmappers)
        probs = probs[0] if is_one else probs
        values = probs.argmax(axis=-1)
        return values if ret == Model.Value else probs if ret == Model.Probs else (values, probs)

    def data_to_model_domain(self, data: Table, progress_callback: Any = dummy_callback) -> Table:
        """Orange3-Explain asks for this before it varies columns of X, which we never read."""
        raise MILError(
            "This model reads the instances inside each bag, not the bags' summary columns, so "
            "varying those columns cannot explain it. Connect it to MIL Rule Viewer instead."
        )

    def get_backmappers(self, data: Table) -> tuple[Any, list]:
        """Predictions are recoded to the data's class, if that is the class that we predict."""
        own, other = self.domain.class_var, data.domain.class_var
        is_alien = self.is_numeric or class_complaint(data.domain)
        if own is not self.frame.class_var or is_alien or other is own:
            return None, []
        other = DiscreteVariable(own.name, _spelled_as(own.values, other.values))
        if not set(other.values) & set(own.values):
            return None, []
        return [other.get_mapper_from(own)], [len(other.values)]

    def member_scores(self, bags: Table) -> np.ndarray:
        """Bags by `members`. A model whose members share work gives them all at once."""
        return np.column_stack([member.bag_scores(bags) for member in self.members.values()])

    def predict_storage(self, data: Table) -> np.ndarray:
        scores = self.member_scores(data)
        return scores[:, 0] if self.is_numeric else self.probabilities(scores)

    def probabilities(self, scores: np.ndarray) -> np.ndarray:
        """Bags by classes, from the `bag_scores` of each member."""
        if not self.per_class:
            score = scores[:, 0]
            first = self.domain.class_var.values[0] == self._target
            return np.column_stack([score, 1 - score] if first else [1 - score, score])
        scores = np.maximum(scores, 1e-12) * [v in self._fitted["seen"] for v in self.per_class]
        return scores / scores.sum(axis=1, keepdims=True)

    def _warn_of_sizes(self, bags: Table) -> None:
        if note := self.size_note(bags):
            warnings.warn(note, MILWarning, stacklevel=3)

    def _require_two_classes(self) -> None:
        if self.per_class:
            first = next(iter(self.per_class))
            raise MILError(
                f"This model has a member for each of {len(self.per_class)} classes. Take one "
                f"class's model from per_class, as in model.per_class[{first!r}]."
            )

    def _own(self, key: str) -> Any:
        """Part of what a two-class model learned."""
        self._require_two_classes()
        return self._fitted[key]

    def __repr__(self) -> str:
        return f"<{type(self).__name__} of {self.domain.class_var.name!r}>"

    def _state_version(self) -> int:
        """Releases that know no numeric labels are told so by a later version."""
        return self.format_version if self.is_numeric else self.least_version

    def _state(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "frame": {name: getattr(self.frame, name) for name in Frame.__dataclass_fields__},
            "target": self._target,
            "fitted": self._fitted,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        model = cls(Frame(**state["frame"]), state["target"], state["fitted"])
        model.name = state["name"]
        return model


class AbsentClassModel(BagModel):
    """The member for a class that no training bag has."""

    stored_kind = "absent class"

    def bag_scores(self, bags: Table) -> np.ndarray:
        return np.zeros(len(bags))

    @property
    def used_features(self) -> tuple[str, ...]:
        return ()


def _spelled_as(known: Sequence[str], values: Sequence[str]) -> list[str]:
    """`make_bags` takes "Yes" and "yes" for one class within a table; so do we between tables."""
    spelling = {value.casefold(): value for value in known if value not in values}
    return [value if value in known else spelling.pop(value.casefold(), value) for value in values]
