"""The contract of every model: scores for bags and, where it has them, for instances."""

import json
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from Orange.base import Model
from Orange.data import (
    ContinuousVariable,
    DiscreteVariable,
    Domain,
    Instance,
    StringVariable,
    Table,
    Variable,
)

from orangecontrib.mil.bags.alignment import (
    MOST_ROWS,
    MOST_SHIFTS,
    Landmarks,
    Shift,
    aligned_bags,
    shifts_in,
)
from orangecontrib.mil.bags.annotating import bag_table, carrying_instances, with_metas
from orangecontrib.mil.bags.features import bags_lacking, derived_name, read_columns
from orangecontrib.mil.bags.labels import label_complaint, label_for, label_of
from orangecontrib.mil.bags.labels.base import AddedColumns, Label
from orangecontrib.mil.bags.labels.classes import spelled_as
from orangecontrib.mil.bags.table import (
    are_empty,
    bag_cells,
    bag_sizes,
    glance_at,
    instance_table,
    require_table,
    without_blanks,
)
from orangecontrib.mil.display import Shown
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.arcsinh import cofactor_of
from orangecontrib.mil.files.folders import Where, is_one_file
from orangecontrib.mil.files.frames import table_of_frame
from orangecontrib.mil.files.reading import FILE, Options, load_study
from orangecontrib.mil.files.recipe import Recipe
from orangecontrib.mil.learners.provenance import Provenance, Study
from orangecontrib.mil.learners.whole_files import WholeFiles, figures_of, new_bags
from orangecontrib.mil.marks import COVARIATE, SHEET_ID, WITHHELD, WORD, marked
from orangecontrib.mil.metrics import Figures
from orangecontrib.mil.progress import SILENT, ProgressCallback, watched
from orangecontrib.mil.rules.conditions import BagColumns
from orangecontrib.mil.rules.rule import Known
from orangecontrib.mil.storage import Stored
from orangecontrib.mil.texts import folded
from orangecontrib.mil.wording import listed

COMMON_GAP = 0.1  # if so many training bags lack a feature, its rules were learned with that
FEW_CATEGORIES = 5
REASON = "Reason"


@dataclass(frozen=True, eq=False)
class TrainingInfo:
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

    @cached_property
    def known(self) -> Known:
        """The cofactor of a derived feature is that of its source, and says nothing of it."""
        gaps = self.provenance.gaps if self.provenance else {}
        least = COMMON_GAP * self.learner.is_readable
        marks = [var for var in self.features if var.attributes]
        return Known(
            {var.name for var in self.features if var.is_time},
            {var.name: tuple(var.values) for var in self.features if var.is_discrete},
            {v.name: c for v in marks if (c := cofactor_of(v)) and not v.compute_value},
            {name for name, share in gaps.items() if share >= least},
            {
                v.name: json.loads(v.attributes.get(SHEET_ID, "[]"))
                for v in marked(marks, COVARIATE)
            },
            {name: name for name in map(derived_name, marks) if name},
            self.provenance.recipe.listed_by if self.provenance else (),
        )

    def needed(self, names: Iterable[str]) -> list[Variable]:
        """Those of these features that a bag must have: no words, and none that training bags
        often lacked."""
        own = (self.by_name[name] for name in self.known.needed(names) if name in self.by_name)
        return [var for var in own if WORD not in var.attributes]

    def columns(self, bags: Table, names: Iterable[str], words: Collection[str] = ()) -> BagColumns:
        """The instances' values in these features. One of `words` that the bags lack is all 0."""
        require_table(bags)
        if self.provenance:
            self.provenance.require_readable(bags, self.features)
        return read_columns(bags, [self.by_name[n] for n in names if n in self.by_name], words)

    @property
    def landmarks(self) -> Landmarks:
        return self.provenance.landmarks if self.provenance else {}

    def shifts(self, bags: Table, names: Iterable[str]) -> list[Shift]:
        """Of the first few of these features, those that lie elsewhere than in training."""
        names = [name for name in names if name in self.landmarks][:MOST_SHIFTS]
        some = glance_at(bags, MOST_ROWS)
        return shifts_in(self.columns(some, names), self.landmarks, names)


class BagModel(Shown, Stored, Model):
    """A model of one target class or, with three classes or more, one such member for each.

    A subclass gives a member's `bag_scores`. It keeps all that it learned in `fitted`, whose keys
    are a stored format.

    A model of a numeric label is its own only member. Its `bag_scores` are its predictions, its
    `target_class` is the label's name, and it keeps the training labels' median as "middle".
    """

    format_version = 3
    view: ClassVar[str] = ""  # the name under which `report` describes the model
    match_above: ClassVar[float] = 0.5  # the instance score that a match exceeds
    per_class: dict[str, Any]
    study: Study | None = None

    def __init__(self, info: TrainingInfo, target: str | None, fitted: dict[str, Any]) -> None:
        self.info, self._target, self._fitted = info, target, fitted
        self.per_class = dict(fitted.get("per_class", {}))
        self.label = label_for(info.class_var, target=target)
        super().__init__(Domain([], self.label.predicted_var))
        self.name = info.learner.name

    @classmethod
    def of_members(cls, info: TrainingInfo, members: dict[str, Any], seen: Sequence[str]) -> Self:
        """`seen` are the classes that some training bag had."""
        return cls(info, None, {"per_class": members, "seen": tuple(seen)})

    @property
    def is_numeric(self) -> bool:
        """Whether it predicts a number, and not a class."""
        return not self.label.classes

    @property
    def middle(self) -> float:
        """The score above which a bag is given the target class, or counts as high."""
        return self._fitted.get("middle", 0.5)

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

    def match_counts(self, bags: Table) -> tuple[np.ndarray, np.ndarray] | None:
        """For each bag, and of how many, if the answer rests on one count of its instances."""
        return None

    def describe_bags(self, bags: Table) -> Table:
        """A row for each bag: its id, label and metas, Prediction, Score and Instances.

        A model of one rule adds Matches and Share, from 0 to 1. With three classes or more, Score
        is that of the predicted class, and each class has its own, as in "Share (mild)". A model
        of numbers has no Score, and adds Error, its Prediction less the label. If a bag gets no
        prediction, the meta Reason says why.
        """
        require_table(bags)
        self._warn_of_sizes(bags)
        return bag_table(bags, self.bag_figures(bags))

    def describe_files(
        self,
        path: Where,
        *,
        labels: Table | pd.DataFrame | None = None,
        n_jobs: int | None = None,
        progress_callback: ProgressCallback | None = None,
    ) -> Table:
        """`describe_bags` over every row of these files, which are read as the training files were,
        but never sampled. Each is a bag, and only `n_jobs` are in memory at once: by default two.

        `labels` is the sample sheet, if the model needs its columns. Under joblib's Dask backend,
        each worker reads its own files.
        """
        sheet = table_of_frame(labels) if isinstance(labels, pd.DataFrame) else labels
        options, by = replace(Options.of_recipe(self.recipe), max_rows=None), self.recipe.by
        joined: dict[str, Any] = {"labels": sheet, "covariates": self.covariates_from(sheet)}
        with watched(progress_callback, "Counting") as progress:
            if is_one_file(path) and by not in ((), (FILE,)):  # a table of many bags
                rows = load_study(path, options, progress).table
                if all(name in rows.domain for name in by):
                    return self.describe_bags(new_bags(rows, by, **joined))
            files = WholeFiles.at(path, options, progress.part(0, 0.1), **joined)
            figures, notes, _ = figures_of(self, files, n_jobs, progress.part(0.1, 1))
        warn([*files.found.notes, *notes])
        return bag_table(files.bags, figures)

    @property
    def recipe(self) -> Recipe:
        return self.info.provenance.recipe if self.info.provenance else Recipe()

    @property
    def used_covariates(self) -> list[str]:
        """The columns of the sheet that the answers may depend on."""
        used = self.recipe.covariates if self.derived_features else self.used_features
        return [name for name in self.recipe.covariates if name in used]

    def covariates_from(self, sheet: Table | None) -> list[str]:
        return [name for name in self.used_covariates if sheet is not None and name in sheet.domain]

    def for_any_size(self, size: int) -> Self | None:
        """A model that says of a larger bag what this one would of a typical sample of that size.
        None if only such a sample will do."""
        return None

    def describe_instances(self, bags: Table) -> Table:
        """All instances, with their row ids, their own and their bags' metas, Score and Match.

        With three classes or more each has its own two, as in "Match (mild)".
        """
        require_table(bags)
        figures: AddedColumns = {}
        for suffix, member in self._by_suffix().items():
            if (scores := member.instance_scores(bags)) is not None:
                figures[ContinuousVariable(f"Score{suffix}")] = scores
                matches = np.array([0.0, 1.0], object)[member.matches_among(scores).astype(np.intp)]
                figures[DiscreteVariable(f"Match{suffix}", ("0", "1"))] = matches
        return without_blanks(with_metas(carrying_instances(bags), figures))

    def align(self, bags: Table) -> Table:
        """The bags, with the features of each batch moved to where they lay in training.

        It is for a cohort that was measured on another instrument, and reads no label.
        """
        self.info.columns(bags, [])
        if not self.info.landmarks:
            raise MILError(
                "This model has nothing to align to. That takes up to 500 measured numbers that no "
                "preprocessor has changed, and a model that this release has learned."
            )
        return aligned_bags(bags, self.features, self.info.landmarks)

    def bag_figures(self, bags: Table) -> AddedColumns:
        """The columns that `describe_bags` adds, the prediction first."""
        y = None if self.label_complaint(bags.domain) else label_of(bags).y
        figures = self.label.columns(self.predict_storage(bags), y)
        if (lacks := (reasons := self.unanswered(bags)) != "").any():
            figures = {var: np.where(lacks, np.nan, column) for var, column in figures.items()}
            figures[StringVariable(REASON)] = reasons
        return figures | self.bag_counts(bags)

    def bag_counts(self, bags: Table) -> AddedColumns:
        figures = {ContinuousVariable("Instances", 0): 1.0 * bag_sizes(bags) - are_empty(bags)}
        for suffix, member in self._by_suffix().items():
            if (counts := member.match_counts(bags)) is not None:
                matches, totals = counts
                figures[ContinuousVariable(f"Matches{suffix}", 0)] = matches.astype(float)
                figures[ContinuousVariable(f"Share{suffix}")] = matches / totals.clip(1)
        return figures

    def unanswered(self, bags: Table) -> np.ndarray:
        """For each bag, why it gets no prediction, or "". A bag that has no value of a feature
        that the model needs would pass for clear. One that is held out is scored all the same."""
        reasons = np.full(len(bags), "", object)
        for member in self.members.values():
            for name, lacks in bags_lacking(
                bags, member.info.needed(member.needed_features)
            ).items():
                reasons[lacks & ~member._is_settled(bags)] = f'"{name}" is empty in this bag.'
        if self.study and (reasons != "").any():
            reasons[self.study.held_out(bags)] = ""
        return reasons

    def _is_settled(self, bags: Table) -> np.ndarray:
        """Flags for the bags whose answer no further value could change."""
        return np.zeros(len(bags), bool)

    @property
    def training_figures(self) -> Figures | None:
        """Those on the training bags, if the model has kept them."""
        return None

    def operating_points(self, bags: Table, costs: Sequence[float], odds: float) -> np.ndarray:
        """Costs by bags: the answers at each cost of a miss, once the classes weigh the same.

        `odds` are those of `target_class` among the training bags.
        """
        least = odds / (odds + np.array(costs))
        return (self.bag_scores(bags) > least[:, None]) & (odds > 0)

    @property
    def used_features(self) -> tuple[str, ...]:
        """The names of the features that the answers depend on."""
        return tuple(self.info.by_name)

    @property
    def needed_features(self) -> Iterable[str]:
        """Those of them that a new bag must have, unless the training bags often lacked them."""
        return self.used_features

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
        made = self.info.provenance
        return made.size_note(bag_sizes(bags)) if made and self.counts_instances else ""

    def giveaway_note(self, features: Iterable[str]) -> str:
        """A warning if one of these features gave away the label of the training bags."""
        return self.info.provenance.giveaway_note(features) if self.info.provenance else ""

    @property
    def learner(self) -> Any:
        """The settings that made this model."""
        return self.info.learner

    @property
    def target_class(self) -> str:
        self._require_two_classes()
        return str(self._target)

    @property
    def features(self) -> tuple[Variable, ...]:
        """The instance features that it was trained on."""
        return self.info.features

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
        return label_complaint(domain, (type(self.label),))

    def label_of(self, bags: Table) -> Label:
        """The model's own label, with the values of these bags."""
        if complaint := self.label_complaint(bags.domain):
            raise MILError(complaint)
        return self.label.recoded(label_of(bags))

    def __call__(self, data: Table, ret: int = Model.Value) -> Any:
        """As Orange's, but with no detour through `data_to_model_domain`."""
        if ret not in (Model.Value, Model.Probs, Model.ValueProbs):
            raise MILError(f"ret must be model.Value, Probs or ValueProbs, not {ret!r}.")
        is_one = isinstance(data, Instance)
        bags = Table.from_list(data.domain, [data]) if is_one else data
        require_table(bags)
        bag_cells(bags)
        self._warn_of_sizes(bags)
        if self.study:
            self.study.require_whole_groups(bags)
        if self.is_numeric and ret != Model.Value:
            raise MILError("This model predicts numbers, which have no probabilities.")
        found, asked = self.predict_storage(bags), 0 if is_one else slice(None)
        lacks = (reasons := self.unanswered(bags)) != ""
        if self.is_numeric:
            return np.where(lacks, np.nan, found)[asked]
        if ret == Model.ValueProbs and lacks.any():  # Orange's widgets ask so, and take no NaN
            raise MILError(
                f"There is no prediction for {listed(bag_cells(bags)[lacks].tolist())}: "
                f"{reasons[lacks][0]} Leave out such bags, or take the others' predictions from "
                "the Data output of MIL Rule Viewer, or from describe_bags."
            )
        backmappers, n_values = self.get_backmappers(bags)
        probs = self.backmap_probs(found, n_values, backmappers)
        values = probs.argmax(axis=-1)
        if lacks.any():
            values, probs[lacks] = np.where(lacks, np.nan, values), np.nan
        values, probs = values[asked], probs[asked]
        return values if ret == Model.Value else probs if ret == Model.Probs else (values, probs)

    def data_to_model_domain(self, data: Table, progress_callback: Any = SILENT) -> Table:
        """Orange3-Explain asks for this before it varies columns of X, which we never read."""
        raise MILError(
            "This model reads the instances inside each bag, not the bags' summary columns, so "
            "varying those columns cannot explain it. Connect it to MIL Rule Viewer instead."
        )

    def get_backmappers(self, data: Table) -> tuple[Any, list]:
        """Predictions are recoded to the data's class, if that is the class that we predict."""
        own, other = self.domain.class_var, data.domain.class_var
        is_alien = not self.label.classes or self.label_complaint(data.domain)
        if own is not self.info.class_var or is_alien or other is own:
            return None, []
        other = DiscreteVariable(own.name, spelled_as(own.values, other.values))
        if not set(other.values) & set(own.values):
            return None, []
        return [other.get_mapper_from(own)], [len(other.values)]

    def member_scores(self, bags: Table) -> np.ndarray:
        """Bags by `members`. A model whose members share work gives them all at once."""
        return np.column_stack([member.bag_scores(bags) for member in self.members.values()])

    def predict_storage(self, data: Table) -> np.ndarray:
        return self.predictions(self.member_scores(data))

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Numbers, or bags by classes, from the `member_scores`."""
        if self.per_class:
            scores = np.maximum(scores, 1e-12) * [v in self._fitted["seen"] for v in self.per_class]
        return self.label.predictions(scores)

    def _warn_of_sizes(self, bags: Table) -> None:
        warn([self.size_note(bags)], stacklevel=3)

    def _by_suffix(self) -> dict[str, Self]:
        return {f" ({name})" * bool(self.per_class): each for name, each in self.members.items()}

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

    def to_frame(self) -> pd.DataFrame:
        """The front, or the rules with their weights, or a blend's members. With three classes or
        more, the first column is the class."""
        frames = {target: member._frame() for target, member in self.members.items()}
        whole = pd.concat(frames, names=["class"]).reset_index("class").reset_index(drop=True)
        return whole if self.per_class else whole.drop(columns="class")

    def _frame(self) -> pd.DataFrame:
        return pd.DataFrame()

    def __str__(self) -> str:
        return f"{self.name} for {self.domain.class_var.name}"

    @cached_property
    def _features_to_save(self) -> tuple[Variable, ...]:
        """Categories may be people's names, so only those stay that the answers depend on."""
        if not self.info.known.categories:
            return self.features
        needed = self._named_categories()
        return tuple(
            _with_values(var, needed.get(var.name, ())) if var.is_discrete else var
            for var in self.features
        )

    def _named_categories(self) -> Mapping[str, Collection[str]]:
        categories = self.info.known.categories
        return {name: categories[name] for name in self.used_features if name in categories}

    def _state(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "frame": {name: getattr(self.info, name) for name in TrainingInfo.__dataclass_fields__}
            | {"features": self._features_to_save},
            "target": self._target,
            "fitted": self._fitted,
        }

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        model = cls(TrainingInfo(**state["frame"]), state["target"], state["fitted"])
        model.name = state["name"]
        return model


def _with_values(var: DiscreteVariable, needed: Collection[str]) -> DiscreteVariable:
    """A derived feature's codes cannot change. Exports need all of a few values, such as truths."""
    if len(needed) == len(var.values) or (needed and var.compute_value):
        return var
    if len(var.values) <= FEW_CATEGORIES and (needed or len(var.values) <= 2):
        return var
    # Those that are spelt nearly alike stay too, or new data's would be taken for the needed.
    alike = {folded(value).lstrip("0") for value in needed}
    bare = DiscreteVariable(var.name, [v for v in var.values if folded(v).lstrip("0") in alike])
    bare.attributes = var.attributes | {WITHHELD: True}
    return bare


class AbsentClassModel(BagModel):
    """The member for a class that no training bag has."""

    stored_kind = "absent class"

    def bag_scores(self, bags: Table) -> np.ndarray:
        return np.zeros(len(bags))

    @property
    def used_features(self) -> tuple[str, ...]:
        return ()
