"""The numbers behind a model's answers, as plain tables that Orange's widgets can plot and save."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
from Orange.data import (
    ContinuousVariable,
    DiscreteVariable,
    Domain,
    StringVariable,
    Table,
    Variable,
)
from Orange.data.util import get_unique_names

from orangecontrib.mil.data.instances import (
    bag_cells,
    bag_columns,
    bag_sizes,
    instances_of,
    labelled_instances,
)
from orangecontrib.mil.data.tables import assemble, side_by_side

if TYPE_CHECKING:
    from orangecontrib.mil.modelling.base_model import BagModel

Added = dict[Variable, np.ndarray]


def bag_figures(model: BagModel, bags: Table) -> Added:
    """The prediction, and then the numbers. Their names may clash with the bags' own."""
    probabilities, sizes = model.predict_storage(bags), bag_sizes(bags)
    if model.is_numeric:
        y = None if model.label_complaint(bags.domain) else bags.Y
        return _number_figures(probabilities, y) | {ContinuousVariable("Instances", 0): 1.0 * sizes}
    classes = model.domain.class_var.values
    if model.per_class:
        scores = probabilities.max(axis=1)
    else:
        scores = probabilities[:, classes.index(model.target_class)]
    figures = {
        DiscreteVariable("Prediction", classes): probabilities.argmax(axis=1),
        ContinuousVariable("Score"): scores,
        ContinuousVariable("Instances", 0): sizes,
    }
    for suffix, member in _by_suffix(model).items():
        if (matches := member.match_counts(bags)) is not None:
            figures[ContinuousVariable(f"Matches{suffix}", 0)] = matches
            figures[ContinuousVariable(f"Share{suffix}")] = matches / sizes
    return {var: column.astype(float) for var, column in figures.items()}


def _number_figures(predicted: np.ndarray, y: np.ndarray | None) -> Added:
    figures: Added = {ContinuousVariable("Prediction"): predicted}
    return figures if y is None else figures | {ContinuousVariable("Error"): predicted - y}


def describe_bags(model: BagModel, bags: Table) -> Table:
    return _bag_table(bags, bag_figures(model, bags))


def held_out_table(
    bags: Table, probabilities: np.ndarray, fold_of: np.ndarray, targets: Sequence[str]
) -> Table:
    """A row for each bag in each repeat. The arrays are repeats by bags, the first by classes."""
    classes, rows = bags.domain.class_var.values, probabilities.reshape(fold_of.size, -1)
    figures: Added = {DiscreteVariable("Prediction", classes): rows.argmax(axis=1)}
    scores = rows.max(axis=1) if len(targets) > 1 else rows[:, classes.index(targets[0])]
    figures[ContinuousVariable("Score")] = scores
    for name in targets if len(targets) > 1 else ():
        figures[ContinuousVariable(f"Score ({name})")] = rows[:, classes.index(name)]
    return _with_folds(bags, figures, fold_of)


def held_out_numbers(bags: Table, predicted: np.ndarray, fold_of: np.ndarray) -> Table:
    """The same for a numeric label."""
    figures = _number_figures(predicted.ravel(), np.tile(bags.Y, len(predicted)))
    return _with_folds(bags, figures, fold_of)


def _with_folds(bags: Table, figures: Added, fold_of: np.ndarray) -> Table:
    repeats, n_bags = fold_of.shape
    figures[ContinuousVariable("Repeat", 0)] = np.repeat(np.arange(repeats), n_bags) + 1
    figures[ContinuousVariable("Fold", 0)] = fold_of.ravel() + 1
    bare = bags.transform(Domain([], bags.domain.class_vars, bags.domain.metas))
    floats = {var: column.astype(float) for var, column in figures.items()}
    return _bag_table(bare[np.tile(np.arange(n_bags), repeats)], floats)


def _bag_table(bags: Table, figures: Added) -> Table:
    """The first of the figures is the prediction, which is a meta."""
    ids = np.array([str(cell) for cell in bag_cells(bags)], object)
    metas = {StringVariable(bag_columns(bags)[0].name): ids}
    metas |= {var: bags.get_column(var) for var in _carried(bags)}
    prediction, *numbers = _named_apart(figures, [*metas, *bags.domain.class_vars]).items()
    first, *rest = metas.items()
    metas = dict([first, prediction, *rest])
    table = assemble(
        Domain([var for var, _ in numbers], bags.domain.class_vars, list(metas)),
        side_by_side([column for _, column in numbers], len(bags), float),
        side_by_side(list(metas.values()), len(bags)),
        bags.ids.copy(),
        bags.Y.copy(),
    )
    table.name = bags.name
    return table


def describe_instances(model: BagModel, bags: Table) -> Table:
    figures: Added = {}
    for suffix, member in _by_suffix(model).items():
        if (scores := member.instance_scores(bags)) is not None:
            figures[ContinuousVariable(f"Score{suffix}")] = scores
            matches = np.array([0.0, 1.0], object)[member.matches_among(scores).astype(np.intp)]
            figures[DiscreteVariable(f"Match{suffix}", ("0", "1"))] = matches
    instances = instances_of(bags)
    everything = np.arange(len(instances.rows))
    return with_metas(labelled_instances(bags, instances, everything, _carried(bags)), figures)


def with_metas(table: Table, added: Added) -> Table:
    """A table that shares the features of `table`."""
    old = table.domain
    added = _named_apart(added, list(old))
    metas = side_by_side([*map(table.get_column, old.metas), *added.values()], len(table))
    domain = Domain(old.attributes, old.class_vars, [*old.metas, *added])
    result = assemble(domain, table.X, metas, table.ids, table.Y)
    result.name, result.attributes = table.name, dict(table.attributes)
    with result.unlocked_reference():
        result.W = table.W
    return result


def _by_suffix(model: BagModel) -> dict[str, BagModel]:
    return {f" ({name})" * bool(model.per_class): each for name, each in model.members.items()}


def _carried(bags: Table) -> list[Variable]:
    """What is known of whole bags, such as the other columns of a sample sheet."""
    holding_bags = bag_columns(bags)
    return [var for var in bags.domain.metas if var not in holding_bags]


def _named_apart(added: Added, taken: list[Variable]) -> Added:
    names = [var.name for var in taken]
    return {
        var.copy(name=get_unique_names(names, var.name)): column for var, column in added.items()
    }
