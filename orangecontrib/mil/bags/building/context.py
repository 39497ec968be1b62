"""The features that instances get from their order, or from their neighbours."""

import json
from collections.abc import Collection, Iterator, Sequence
from itertools import product

import numpy as np
from Orange.data import ContinuousVariable, Domain, Table, Variable

from orangecontrib.mil.bags.features import derived_columns
from orangecontrib.mil.bags.table import Instances
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import cofactor_of
from orangecontrib.mil.files.cells import as_texts
from orangecontrib.mil.files.numerals import is_quantity
from orangecontrib.mil.marks import DERIVED
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.rules.derived import FROM_END, NEAR, SIGNALS, Derived
from orangecontrib.mil.tables import assemble
from orangecontrib.mil.wording import listed

MOST_SOURCES, MOST_CATEGORIES = 200, 30


def with_context(
    instances: Instances,
    order: str | None,
    position: Sequence[str],
    attributes: Collection[Variable],
) -> Instances:
    """`attributes` are the features that have one value in each bag."""
    table = instances.table
    if not (order or position):
        return instances
    for var in (table.domain[name] for name in (order, *position) if name):
        if not var.is_continuous:
            cells = as_texts(var, table.get_column(var)).values
            if not all(map(is_quantity, cells[:99])):
                raise MILError(
                    f'"{var.name}" cannot be the order or a position, as {listed(cells, 3)} are no '
                    "numbers or times. Number them, or write dates like 2024-03-31."
                )
    if table.is_sparse() or type(table) is not Table:
        raise MILError(
            "An order or a position is for plain tables, and not for sparse ones or texts."
        )
    along = {*filter(None, [order, *position])}
    sources = [
        var
        for var in table.domain.attributes
        if var.name not in along and var not in attributes and not var.is_time
    ]
    if len(sources) > MOST_SOURCES:
        raise MILError(
            f"An order or a position gives each feature further ones, and so takes at most "
            f"{MOST_SOURCES}. Set some of these {len(sources):,} aside."
        )
    time = table.domain[order] if order else None
    names = [*(_in_time(time, sources) if time else ()), *_in_space(position, sources)]
    added = [_variable(name) for name in names if name not in table.domain]
    n_columns = table.X.shape[1] + len(added)
    require_memory(16 * len(table) * n_columns, "Adding the context", "Use fewer features.")
    x = np.full((len(table), n_columns), np.nan, order="F")
    x[:, : table.X.shape[1]] = table.X
    for place, column in enumerate(derived_columns(instances, added), table.X.shape[1]):
        x[instances.rows, place] = column
    domain = Domain([*table.domain.attributes, *added], metas=table.domain.metas)
    return Instances(assemble(domain, x, table.metas, table.ids), instances.rows, instances.offsets)


def _in_time(order: Variable, sources: Sequence[Variable]) -> Iterator[Derived]:
    yield Derived.of(FROM_END, order.name, None, [order.name], order.is_time)
    for var, function in product((var for var in sources if var.is_continuous), SIGNALS):
        yield Derived.of(function, var.name, None, [order.name], order.is_time, cofactor_of(var))


def _in_space(position: Sequence[str], sources: Sequence[Variable]) -> Iterator[Derived]:
    for var in sources if position else ():
        if var.is_continuous:
            yield Derived.of(NEAR, var.name, None, position, False, cofactor_of(var))
        elif len(var.values) <= MOST_CATEGORIES:
            yield from (Derived.of(NEAR, var.name, value, position) for value in var.values)


def _variable(name: Derived) -> Variable:
    var = ContinuousVariable("".join(name))
    var.attributes[DERIVED] = json.dumps(vars(name))
    return var
