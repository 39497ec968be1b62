"""A table of bags as a model sees it, and how each bag fares under a rule or an ensemble."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, IntEnum
from functools import cached_property
from hashlib import sha256
from typing import Any

import numpy as np
from Orange.data import Table

from orangecontrib.mil.bags.features import is_empty_in
from orangecontrib.mil.bags.folds import batch_column, group_column, groups_of
from orangecontrib.mil.bags.table import bag_cells, bag_sizes
from orangecontrib.mil.files.cells import read_texts
from orangecontrib.mil.learners.provenance import BagDigests
from orangecontrib.mil.learners.rule_based import RuleModel, rule_columns
from orangecontrib.mil.marks import GROUP, marked
from orangecontrib.mil.metrics import Counts, independent_share
from orangecontrib.mil.report.rates import Worth
from orangecontrib.mil.rules.conditions import BagColumns, Categories, Column
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.texts import natural_key
from orangecontrib.mil.wording import counted, listed


class Source(Enum):
    """Where figures come from. DATA is data that is not known to be the training bags."""

    TRAINING = "Training"
    DATA = "Data"
    TEST = "Test Data"
    FOLDS = "Cross-validation"


class Outcome(IntEnum):
    """The cells of the confusion matrix, row by row."""

    FOUND = 0
    MISSED = 1
    FALSE_ALARM = 2
    CLEARED = 3
    UNLABELLED_FLAGGED = 4
    UNLABELLED_PASSED = 5
    NO_ANSWER = 6  # for a bag without a label that lacks what the model needs

    def __str__(self) -> str:
        return self.name.lower().replace("unlabelled_", "no label, ").replace("_", " ")

    @property
    def word(self) -> str:
        """Where it is plain whether the bag has a label."""
        return str(self).removeprefix("no label, ")


@dataclass(frozen=True, eq=False)
class Verdicts:
    """For each bag, its `Outcome` and the evidence: matching instances, or an ensemble's score."""

    outcomes: np.ndarray
    evidence: np.ndarray
    totals: Any = None  # of the instances that a rule's matches are a share of

    @property
    def tally(self) -> list[int]:
        return np.bincount(self.outcomes, minlength=len(Outcome)).tolist()

    @property
    def counts(self) -> Counts:
        tp, fn, fp, tn = self.tally[:4]
        return Counts(tp=tp, fp=fp, tn=tn, fn=fn)

    @property
    def flagged(self) -> np.ndarray:
        return (self.outcomes % 2 == 0) & (self.outcomes != Outcome.NO_ANSWER)

    def bags_with(self, outcome: Outcome | None) -> np.ndarray:
        """None stands for any outcome."""
        return np.flatnonzero((self.outcomes == outcome) | (outcome is None))


class BagSet:
    """Reads each feature once, so that going from rule to rule copies nothing more."""

    def __init__(self, model: RuleModel, bags: Table, rules: Sequence[Rule]) -> None:
        self.model, self.bags = model, bags
        self.ids = [str(cell) for cell in bag_cells(bags)]
        first = rule_columns(model.info, bags, rules)
        self._read = dict(first.columns)
        self.in_files: dict[Rule, np.ndarray] = {}  # as in `WholeCounts`, once that is known
        self.offsets, self.sizes, self.blank = first.offsets, first.sizes, first.blank
        is_labelled = not model.label_complaint(bags.domain)
        self.label = (
            model.label_of(bags)
            if is_labelled
            else replace(model.label, y=np.full(len(bags), np.nan))
        )
        self.labelled = self.label.known
        self.positive = self.labelled & (self.label.values > model.middle)

    @cached_property
    def trained_on(self) -> np.ndarray | None:
        """A flag for each bag, unless the model is too old to know its training bags."""
        made = self.model.info.provenance
        return made.prints.known(self.bags) if made else None

    @cached_property
    def groups(self) -> np.ndarray:
        return groups_of(self.bags)

    @cached_property
    def worth(self) -> Worth:
        sides = self.positive, self.labelled & ~self.positive, self.labelled
        return Worth(*(independent_share(self.groups[side]) for side in sides))

    @cached_property
    def id_ranks(self) -> list[int]:
        """Each bag's place in the natural order of the ids, for sorting them again and again."""
        keys = [*map(natural_key, self.ids)]
        return np.argsort(sorted(range(len(keys)), key=keys.__getitem__)).tolist()

    @property
    def group(self) -> str:
        return group_column(self.bags)

    @cached_property
    def comparison(self) -> str:
        """Within what the labels are compared, such as 'each "centre"', or nothing."""
        batch, label = batch_column(self.bags), self.label[self.labelled]
        names = [self.group] * label.is_paired + [batch] * bool(label.batches.any())
        return " and ".join(f'each "{name}"' for name in names)

    def name_of(self, bag: int) -> str:
        """Its id, and its class if it has one."""
        has_class = self.labelled[bag] and self.bags.domain.class_var is not None
        return self.ids[bag] + (f" ({self.bags[bag].get_class()})" if has_class else "")

    def columns(self, rule: Rule) -> BagColumns:
        if any(name not in self._read for name in rule.features):
            unknown_words = dict.fromkeys(rule.features, np.zeros(self.offsets[-1]))
            self._read |= unknown_words | dict(
                rule_columns(self.model.info, self.bags, [rule]).columns
            )
        return BagColumns(self._read, self.offsets, self.blank)

    def features(self, names: Sequence[str]) -> BagColumns:
        """Features of the model that the rule at hand may not use."""
        if unread := [name for name in names if name not in self._read]:
            self._read |= self.model.info.columns(self.bags, unread).columns
        return BagColumns(self._read, self.offsets, self.blank)

    def verdicts(self, rule: Rule) -> Verdicts:
        columns = self.columns(rule)
        matching = columns.count(rule.matches(columns))
        totals, lacks = columns.totals(rule.parent), np.zeros(len(self.ids), bool)
        fires = (
            rule.quantifier.is_met(matching, totals) if rule.only_counts else rule.fires(columns)
        )
        info = self.model.info
        for var in () if self.labelled.all() else info.needed(rule.knowing(info.known).needs):
            lacks |= is_empty_in(self.features([var.name]), var.name)
        is_open = (fires == rule.quantifier.on_absence) | (not rule.only_counts)
        judged = self.judge(fires, matching, lacks & is_open)
        return replace(judged, totals=totals)

    def judge(self, flagged: np.ndarray, evidence: np.ndarray, lacks: Any = False) -> Verdicts:
        """A labelled bag that `lacks` a feature is scored all the same."""
        row = np.where(self.labelled, np.where(self.positive, 0, 1), 2)
        outcomes = np.where(lacks & ~self.labelled, Outcome.NO_ANSWER, 2 * row + ~flagged)
        return Verdicts(outcomes, evidence)

    def of_bag(self, bag: int, rule: Rule) -> BagColumns:
        """One bag's instances, in the features of the rule."""
        rows, columns = slice(*self.offsets[bag : bag + 2]), self.columns(rule).columns
        own = {name: _rows_of(columns[name], rows) for name in rule.features}
        blank = None if self.blank is None else self.blank[rows]
        return BagColumns(own, np.array([0, self.sizes[bag]]), blank)


def short_digest(literals: object) -> str:
    """Tells bags again without keeping their ids, which may be patients'. A stored format."""
    return sha256(ascii(literals).encode()).hexdigest()[:16]


def outline_of(bags: Table) -> str:
    """Changes with the bags' ids, sizes, labels and columns, at no cost for each instance."""
    ids, names = [str(cell) for cell in bag_cells(bags)], [v.name for v in bags.domain.variables]
    return short_digest([ids, bag_sizes(bags).tolist(), bags.Y.tolist(), names])


def _rows_of(column: Column, rows: slice) -> Column:
    if isinstance(column, Categories):
        return Categories(column.codes[rows], column.values)
    return column[rows]


# --- What bags that are meant to be held out have in common with those that made the model


@dataclass(frozen=True)
class Overlap:
    """`bags` have the same instances as others, whatever their ids. `groups` are values of the
    column `group` that both sides have. `ids` are of bags that have no more than an id in
    common: two files may both count from 1."""

    bags: tuple[str, ...] = ()
    group: str = ""
    groups: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.bags or self.groups)

    @property
    def warning(self) -> str:
        """Follows "Test Data shares"."""
        if self.bags:
            what, names = f"{counted(len(self.bags), 'bag')} with the training data", self.bags
        else:
            what, names = f"{counted(len(self.groups), 'group')} with Data", self.groups
        cure = f' Split the bags by "{self.group}".' if self.groups else ""
        text = f"{what}, so its figures may be optimistic.\nThey are {listed(names)}.{cure}"
        return text if self else ""

    @property
    def doubt(self) -> str:
        """Follows "Test Data has"."""
        if self or not self.ids:
            return ""
        return (
            f"{counted(len(self.ids), 'bag id')} that Data has too, with other instances.\n"
            f"If {listed(self.ids)} mean the same subjects in both, these are not held out."
        )


def overlap_of(test: BagSet, data: BagSet | None) -> Overlap:
    copied = test.trained_on if test.trained_on is not None else np.zeros(len(test.ids), bool)
    if data is None:
        return Overlap(tuple(np.array(test.ids, object)[copied]))
    if data.trained_on is None or not data.trained_on.all():
        copied = copied | BagDigests.of(data.bags).known(test.bags)
    taken = set(data.ids)
    return Overlap(
        tuple(np.array(test.ids, object)[copied]),
        *_shared_groups(test, data),
        tuple(bag_id for bag_id in test.ids if bag_id in taken),
    )


def _shared_groups(*sides: BagSet) -> tuple[str, tuple[str, ...]]:
    """It is enough that one side declares the column, if the other has it."""
    tables = [side.bags for side in sides]
    declared = [marked(table.domain, GROUP) for table in tables]
    name = next((columns[0].name for columns in declared if columns), "")
    values = []
    for table, columns in zip(tables, declared, strict=True):
        if not (name and (columns or name in table.domain)):
            return "", ()
        values.append(read_texts(table, columns[0] if columns else table.domain[name]).strings())
    others = set(values[1])
    return name, tuple(value for value in dict.fromkeys(values[0]) if value and value in others)
