"""Tables of bags or instances with a model's figures added, for Orange's widgets."""

import numpy as np
from Orange.data import Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.bags.labels.base import AddedColumns
from orangecontrib.mil.bags.table import bag_cells, instances_of, labelled_instances
from orangecontrib.mil.marks import bag_columns
from orangecontrib.mil.tables import assemble, side_by_side


def bag_table(bags: Table, figures: AddedColumns, has_prediction: bool = True) -> Table:
    """The prediction is the first of the figures, and becomes a meta."""
    ids = np.array([str(cell) for cell in bag_cells(bags)], object)
    metas = {StringVariable(bag_columns(bags)[0].name): ids}
    metas |= {var: bags.get_column(var) for var in _carried(bags)}
    numbers = [*_named_apart(figures, [*metas, *bags.domain.class_vars]).items()]
    prediction, numbers = numbers[:has_prediction], numbers[has_prediction:]
    first, *rest = metas.items()
    metas = dict([first, *prediction, *(each for each in numbers if each[0].is_string), *rest])
    numbers = [each for each in numbers if not each[0].is_string]
    table = assemble(
        Domain([var for var, _ in numbers], bags.domain.class_vars, list(metas)),
        side_by_side([column for _, column in numbers], len(bags), float),
        side_by_side(list(metas.values()), len(bags)),
        bags.ids.copy(),
        bags.Y.copy(),
    )
    table.name = bags.name
    return table


def carrying_instances(bags: Table) -> Table:
    """All instances, with their bags' ids, labels and other metas."""
    instances = instances_of(bags)
    return labelled_instances(bags, instances, np.arange(len(instances.rows)), _carried(bags))


def with_metas(table: Table, added: AddedColumns) -> Table:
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


def _carried(bags: Table) -> list[Variable]:
    """What is known of whole bags, such as the other columns of a sample sheet."""
    holding_bags = bag_columns(bags)
    return [var for var in bags.domain.metas if var not in holding_bags]


def _named_apart(added: AddedColumns, taken: list[Variable]) -> AddedColumns:
    names = [var.name for var in taken]
    return {
        var.copy(name=get_unique_names(names, var.name)): column for var, column in added.items()
    }
