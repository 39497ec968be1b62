"""From a table of bags to what a learner needs: labelled bags, preprocessed, as arrays."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from Orange.data import Domain, Table, Variable

from orangecontrib.mil.data.amounts import are_wild, has_numbers, wild_finding
from orangecontrib.mil.data.building.stacking import Instances
from orangecontrib.mil.data.features import read_columns
from orangecontrib.mil.data.findings import counted, listed
from orangecontrib.mil.data.instances import (
    bag_cells,
    instances_of,
    labelled_instances,
    rule_features,
    unseen_columns,
)
from orangecontrib.mil.data.marks import WORD
from orangecontrib.mil.data.tables import assemble, offsets_of
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.modelling.numbers.labels import Numbers
from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.search.problem import Problem

Complain = Callable[[Domain], str | None]


@dataclass(frozen=True, eq=False)
class Training:
    """The labelled bags, and in `problem` their preprocessed instances.

    A learner may keep in `kept` what does not depend on the labels, for fits to other labels.
    If the fit is only `for_scores`, it may leave out all that `bag_scores` does not need.
    A learner that scores every bag by a fit that never saw it leaves those log-odds or predictions
    in `held_out`, by target, for a blend to weigh it by.
    """

    bags: Table
    problem: Problem
    features: tuple[Variable, ...]
    notes: list[str]
    kept: dict[str, Any] = field(default_factory=dict)
    for_scores: bool = False
    held_out: dict[str, np.ndarray] = field(default_factory=dict)

    @property
    def class_var(self) -> Variable:
        return self.bags.domain.class_var

    @property
    def is_numeric(self) -> bool:
        return self.class_var.is_continuous

    @cached_property
    def numbers(self) -> Numbers:
        return Numbers.of(self.bags.Y)

    def has_class(self, value: str) -> np.ndarray:
        """A flag for each bag."""
        return self.class_var.values.index(value) == self.bags.Y

    def with_labels(self, y: np.ndarray) -> Self:
        return replace(self, bags=with_labels(self.bags, y), notes=[], held_out={})

    def of_bags(self, kept: np.ndarray) -> Self:
        """Those that are flagged, with the same features."""
        sizes = np.diff(self.problem.offsets)
        rows, offsets = self.problem.rows[np.repeat(kept, sizes)], offsets_of(sizes[kept])
        problem = replace(self.problem, rows=rows, offsets=offsets)
        return replace(self, bags=self.bags[kept], problem=problem, kept={}, held_out={})

    def columns(self) -> BagColumns:
        """The features by name, as `Frame.columns` will give them for new bags."""
        return read_columns(self.bags, self.features)


def with_labels(bags: Table, y: np.ndarray) -> Table:
    return assemble(bags.domain, bags.X, bags.metas, bags.ids, y.astype(float))


def label_complaint(domain: Domain, classes: bool = True, numbers: bool = True) -> str | None:
    """Why the label does not suit a learner or model that takes `classes`, `numbers` or both."""
    if len(domain.class_vars) > 1:
        return "The bags have several labels. Keep one as the target, in Select Columns."
    if domain.class_var is None:
        return "The bags have no label. Choose one in MIL Data, or name it in make_bags."
    if domain.class_var.is_continuous and not numbers:
        return (
            f'The label "{domain.class_var.name}" is numeric, and this method needs classes. Use '
            "MIL Rule Ensemble (RuleRegressionLearner) or Blend, which take numbers, or cut the "
            "label in two in MIL Data."
        )
    if domain.class_var.is_discrete and not classes:
        return (
            f'The label "{domain.class_var.name}" has classes, and this method needs numbers. Use '
            "MIL Rule Ensemble (RuleEnsembleLearner), or take the label as a number: in MIL Data, "
            "or with numeric=True in make_bags."
        )
    return None


def class_complaint(domain: Domain) -> str | None:
    return label_complaint(domain, numbers=False)


def require_table(bags: Table) -> None:
    if not isinstance(bags, Table):
        raise MILError(
            f"Expected a table of bags from make_bags, not {type(bags).__name__}. "
            "For lists of arrays, use MOG3PMIClassifier."
        )


def labelled_bags(bags: Table, complain: Complain = label_complaint) -> Table:
    """The bags that can be learned from, of which some differ in their labels."""
    require_table(bags)
    if not len(bags):
        raise MILError("The data has no rows. Check the filters before the learner.")
    bag_cells(bags)
    if complaint := complain(bags.domain):
        raise MILError(complaint)
    known, class_var = np.isfinite(bags.Y), bags.domain.class_var
    if len(present := np.unique(bags.Y[known])) < 2:
        names = [class_var.str_val(value) for value in present]
        found = f"All labelled bags are {listed(names)}" if names else "No bag has a label"
        needed = "of two classes" if class_var.is_discrete else "whose label is not constant"
        raise MILError(f"{found}. Learning needs bags {needed}: add some, or check the label.")
    return bags if known.all() else bags[known]


def prepare(
    all_bags: Table, preprocessors: Sequence[Callable], complain: Complain = label_complaint
) -> Training:
    bags, notes = labelled_bags(all_bags, complain), list[str]()
    if has_numbers(bags):
        bags, notes = _without_wild(bags, len(all_bags) - len(bags))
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
    return Training(bags, problem, features, notes + _notes(bags))


def _without_wild(bags: Table, n_unlabelled: int) -> tuple[Table, list[str]]:
    name = bags.domain.class_var.name
    notes = [f'Left out {counted(n_unlabelled, "bag")} with no "{name}".'] * bool(n_unlabelled)
    if wild := wild_finding(name, bags.Y, bag_cells(bags).tolist()):
        return bags[~are_wild(bags.Y)], [*notes, wild.message]
    return bags, notes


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


def _notes(bags: Table) -> list[str]:
    notes = []
    if unseen := unseen_columns(bags):
        notes.append(
            f"Rules cannot use {counted(len(unseen), 'column')} that the instances lack: "
            f"{listed(unseen)}. Add such columns before MIL Data."
        )
    if bags.has_weights() and np.ptp(bags.W) > 0:
        notes.append(
            "The bags' weights are not used: each bag counts once. "
            + "To weigh one class more, set the cost of a false negative." * (not has_numbers(bags))
        )
    return notes
