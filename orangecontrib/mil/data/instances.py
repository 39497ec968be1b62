"""From a table of bags back to its instances."""

from collections.abc import Sequence

import numpy as np
from Orange.data import Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.data.bag import Bag
from orangecontrib.mil.data.building.stacking import Instances, stack
from orangecontrib.mil.data.marks import BAG_ID, BAGS, COVARIATE, ROLE, SUMMARY_OF, marked
from orangecontrib.mil.data.tables import assemble, is_range, rows_of, side_by_side
from orangecontrib.mil.data.texts import CODE
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.memory import require_memory


def bag_columns(table: Table) -> list[Variable]:
    """The columns that hold bags, or did until the table was saved as text."""
    return [
        var
        for i, var in enumerate(table.domain.metas)
        if var.attributes.get(ROLE) == BAGS or (len(table) and isinstance(table.metas[0, i], Bag))
    ]


def has_bags(table: Table) -> bool:
    return any(not len(table) or _are_bags(table.get_column(v)).any() for v in bag_columns(table))


def bag_cells(table: Table) -> np.ndarray:
    """Each row's `Bag`."""
    columns = bag_columns(table)
    if not columns:
        raise MILError(
            "The data has no bags. If it has a row for each instance, connect it through MIL "
            "Data, or call make_bags. If it had bags, keep their id among the metas."
        )
    # Concatenate leaves each row's bag in one of several columns if their names differ.
    cells = table.get_column(columns[0])
    for var in columns[1:]:
        cells = np.where(_are_bags(cells), cells, table.get_column(var))
    whole = _are_bags(cells)
    if whole.all():
        return cells
    if whole.any():
        raise MILError(
            f"Row {np.argmin(whole) + 1} is not a bag. Keep only the rows that came from MIL "
            "Data; in Merge Data, append columns instead of concatenating."
        )
    raise MILError(
        "These bags have lost their instances, which .tab, .csv and .xlsx files cannot hold. "
        "Save bags as .pkl or .arff, or save the instances and make the bags again."
    )


def instances_of(bags: Table) -> Instances:
    return stack(bag_cells(bags))


def bag_sizes(bags: Table) -> np.ndarray:
    return np.array([len(cell.rows) for cell in bag_cells(bags)], np.int64)


def id_columns(bags: Table) -> tuple[str, ...]:
    """The names of the instances' columns that the first bag was made by."""
    domains = [cell.origin.table.domain for cell in bag_cells(bags[:1])]
    return tuple(var.name for domain in domains for var in marked(domain, BAG_ID))


def rule_features(bags: Table, instances: Instances | None = None) -> tuple[Variable, ...]:
    """The instance features that still have a summary. Pass `instances` if they are at hand."""
    summarised = {_summarised_feature(var) for var in bags.domain.attributes}
    if instances is None:  # only their columns matter, so a bag of each domain will do
        firsts = {id(cell.origin.table.domain): cell for cell in bag_cells(bags)}
        instances = stack([*firsts.values()])
    features = instances.table.domain.attributes
    return tuple(var for var in features if var.name in summarised)


def unseen_columns(bags: Table) -> tuple[str, ...]:
    """The columns of X that stand for no instance feature, so that rules cannot use them."""
    return tuple(var.name for var in bags.domain.attributes if _summarised_feature(var) is None)


def instance_table(bags: Table, positions: np.ndarray | None = None) -> Table:
    """The instances in bag-after-bag order, or those at `positions`, with bag id and label."""
    instances = instances_of(bags)
    if positions is None:
        positions = np.arange(len(instances.rows))
    return labelled_instances(bags, instances, positions)


def labelled_instances(
    bags: Table, instances: Instances, positions: np.ndarray, attach: Sequence[Variable] = ()
) -> Table:
    """`attach` are further columns of `bags` to repeat for each instance."""
    cells = bag_cells(bags)
    table, rows = instances.table, rows_of(instances.rows, positions)
    owners = np.arange(len(cells), dtype=CODE).repeat(np.diff(instances.offsets))
    owners = rows_of(owners, positions)

    added = {var: bags.get_column(var) for var in attach}
    added[StringVariable(bag_columns(bags)[0].name)] = np.array([str(c) for c in cells], object)
    own = {var.name for var in table.domain.metas} | {
        v.name for v in marked(table.domain, COVARIATE)
    }
    added = {var: column for var, column in added.items() if var.name not in own}
    domain = Domain(
        table.domain.attributes,
        [_apart(var, table.domain) for var in bags.domain.class_vars],
        [*table.domain.metas, *(_apart(var, table.domain) for var in added)],
    )
    if not is_range(rows):
        n_bytes = 8 * table.X.size * len(rows) / max(len(table), 1)
        require_memory(
            n_bytes, f"A table of {len(rows):,} instances", "Use fewer bags or features."
        )
    metas = rows_of(table.metas, rows)
    if added or metas.dtype != object:
        metas = side_by_side([*metas.T, *(column[owners] for column in added.values())], len(rows))
    x, ids = rows_of(table.X, rows), rows_of(table.ids, rows)
    result = assemble(domain, x, metas, ids, bags.Y[owners])
    result.name = bags.name
    return result


def _apart(var: Variable, domain: Domain) -> Variable:
    return var.renamed(get_unique_names(domain, var.name)) if var.name in domain else var


def _are_bags(cells: np.ndarray) -> np.ndarray:
    return np.fromiter((isinstance(cell, Bag) for cell in cells), bool, len(cells))


def _summarised_feature(var: Variable | None) -> str | None:
    while var is not None and SUMMARY_OF not in var.attributes:
        var = getattr(var.compute_value, "variable", None)
    return None if var is None else var.attributes[SUMMARY_OF]
