"""From a table of bags to what a learner needs: labelled bags, preprocessed, as arrays."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from Orange.data import Domain, Table, Variable

from orangecontrib.mil.bags.features import read_columns
from orangecontrib.mil.bags.labels import Kinds, label_complaint, label_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import (
    Instances,
    bag_cells,
    instances_of,
    labelled_instances,
    require_table,
    rule_features,
    unseen_columns,
)
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.marks import WORD
from orangecontrib.mil.rules.conditions import BagColumns
from orangecontrib.mil.search.problem import Problem
from orangecontrib.mil.tables import assemble, offsets_of
from orangecontrib.mil.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Training:
    """The labelled bags, and in `problem` their preprocessed instances.

    `notes` are for the user. `prepared` is what a learner's `prepare` made without the labels, and
    so serves fits to other labels too. A fit that is only to be `scored_at` some costs of a miss,
    or at none, may leave out all that `bag_scores` and those `operating_points` do not need.
    """

    bags: Table
    problem: Problem
    features: tuple[Variable, ...]
    notes: tuple[str, ...] = ()
    prepared: Any = None
    gates: Any = None  # the same for the pool of populations, if the bags are few and large
    plain: Any = None  # and for a search without the derived features, if there are any
    measures: Any = None  # and for the search for sums and means
    scored_at: tuple[float, ...] | None = None

    @cached_property
    def label(self) -> Label:
        return label_of(self.bags)

    def with_labels(self, y: np.ndarray) -> Self:
        return replace(self, bags=with_labels(self.bags, y))

    def of_bags(self, kept: np.ndarray) -> Self:
        """Those that are flagged, with the same features."""
        sizes = np.diff(self.problem.offsets)
        rows, offsets = self.problem.rows[np.repeat(kept, sizes)], offsets_of(sizes[kept])
        problem = replace(self.problem, rows=rows, offsets=offsets)
        return replace(
            self,
            bags=self.bags[kept],
            problem=problem,
            prepared=None,
            gates=None,
            plain=None,
            measures=None,
        )

    def columns(self) -> BagColumns:
        """The features by name, as `TrainingInfo.columns` will give them for new bags."""
        return read_columns(self.bags, self.features)


def training_of(bags: Table, preprocessors: Sequence[Callable], kinds: Kinds) -> Training:
    """`kinds` are those of label that the learner takes."""
    labelled_bags(bags, kinds)
    kept, notes = label_of(bags).learnable(bags)
    bags = bags if kept.all() else bags[kept]
    instances = instances_of(bags)
    features = rule_features(bags, instances)
    if features and preprocessors:
        instances = _preprocessed(bags, instances, features, preprocessors)
        features = instances.table.domain.attributes
    if not features:
        raise MILError(
            "No instance feature is left for rules to use. Keep some of the summaries that MIL "
            "Data makes, and put PCA or Formula before MIL Data, not after it."
        )
    wanted = {var.name for var in features}
    columns = {i: v for i, v in enumerate(instances.table.domain.attributes) if v.name in wanted}
    problem = Problem(
        instances.table.X,
        instances.rows,
        instances.offsets,
        names={i: var.name for i, var in columns.items()},
        categories={i: tuple(var.values) for i, var in columns.items() if var.is_discrete},
        words=frozenset(i for i, var in columns.items() if var.attributes.get(WORD)),
    )
    if (blank := instances.table.ids[instances.rows] < 0).any():
        problem = problem.with_blanks(blank)
    return Training(bags, problem, features, (*notes, *_unused_notes(bags)))


def labelled_bags(bags: Table, kinds: Kinds = (Label,)) -> Table:
    """The bags that have a label, of which some differ in it."""
    require_table(bags)
    if not len(bags):
        raise MILError("The data has no rows. Check the filters before the learner.")
    bag_cells(bags)
    if complaint := label_complaint(bags.domain, kinds):
        raise MILError(complaint)
    label = label_of(bags)
    if not label[label.known].varies:
        found = label[label.known].sameness if label.known.any() else "No bag has a label"
        raise MILError(
            f"{found}. Learning needs bags {label.variety}: add some, or check the label."
        )
    return bags if label.known.all() else bags[label.known]


def with_labels(bags: Table, y: np.ndarray) -> Table:
    columns = replace(label_of(bags), y=y).as_columns(bags.domain.class_vars)
    return assemble(bags.domain, bags.X, bags.metas, bags.ids, columns)


def _preprocessed(
    bags: Table, instances: Instances, features: Sequence[Variable], steps: Sequence[Callable]
) -> Instances:
    """Each instance has its bag's label, for the preprocessors that need a class."""
    rows = np.arange(len(instances.rows))
    table = labelled_instances(bags, instances, rows)
    table = table.transform(Domain(features, table.domain.class_vars, table.domain.metas))
    ids = table.ids
    for step in steps:
        table = step(table)
    if not np.array_equal(table.ids, ids):
        raise MILError(
            "A preprocessor removed or reordered instances, which a model cannot repeat on new "
            "bags. Put that step before MIL Data."
        )
    return Instances(table, rows, instances.offsets)


def _unused_notes(bags: Table) -> Iterator[str]:
    if unseen := unseen_columns(bags):
        yield (
            f"Rules cannot use {counted(len(unseen), 'column')} that the instances lack: "
            f"{listed(unseen)}. Add such columns before MIL Data."
        )
    if bags.has_weights() and np.ptp(bags.W) > 0:
        cure = label_of(bags).instead_of_weights
        yield f"The bags' weights are not used: each bag counts once. {cure}"
