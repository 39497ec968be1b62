"""A table of bags: its cells, which own the instances, and the way back to those."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from itertools import pairwise
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.calls import Call
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import cofactor_of, rescaled
from orangecontrib.mil.files.cells import as_texts
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.numerals import read_numbers
from orangecontrib.mil.marks import BAG_ID, COVARIATE, SUMMARY_OF, WORD, bag_columns, marked
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.storage import Stored
from orangecontrib.mil.tables import (
    Matrix,
    assemble,
    is_range,
    offsets_of,
    one_below_another,
    rows_of,
    sampled_rows,
    side_by_side,
    spans,
)
from orangecontrib.mil.texts import CODE


@dataclass(frozen=True, eq=False)
class Origin:
    """The instances that the bags of one `make_bags` call share, and what that call noticed. A
    pickle has neither the `call`, which names files, nor the `ids` of the bags that it made."""

    table: Table
    notes: tuple[Finding, ...] = ()
    call: Call | None = None
    ids: tuple[str, ...] = ()


class Bag(str, Stored):
    """Its instances are `origin.table[rows]`. Bags compare by id alone, so never cache by one.

    An empty bag has one *blank* row, whose row id is below 0, and which has only its attributes.
    """

    __slots__ = ("_origin", "_rows")
    stored_kind = "bag"
    format_version = 2  # version 1 had no notes
    _origin: Origin
    _rows: np.ndarray

    def __new__(cls, bag_id: str, origin: Origin, rows: np.ndarray) -> Self:
        bag = super().__new__(cls, bag_id)
        bag._origin, bag._rows = origin, rows
        return bag

    @property
    def origin(self) -> Origin:
        return self._origin

    @property
    def rows(self) -> np.ndarray:
        return self._rows

    def __copy__(self) -> Self:
        return self

    def __deepcopy__(self, memo: dict) -> Self:
        return self

    def _state(self) -> tuple:
        """A pickle holds the domain and the notes once, as the bags of an origin share them."""
        table, rows = self.origin.table, self.rows
        instances = table.domain, table.X[rows], table.metas[rows], table.ids[rows]
        return str(self), *instances, self.origin.notes

    @classmethod
    def _from_state(cls, state: Any, version: int) -> Self:
        bag_id, domain, x, metas, ids = state[:5]
        notes = state[5] if version > 1 else ()
        return cls(bag_id, Origin(assemble(domain, x, metas, ids), notes), np.arange(len(ids)))


def new_cells(
    ids: Sequence[str], origin: Origin, rows: np.ndarray, offsets: np.ndarray
) -> np.ndarray:
    """A column of bags, in which bag i owns `rows[offsets[i]:offsets[i + 1]]` of the origin."""
    cells = np.empty(len(ids), object)
    for i, (start, stop) in enumerate(pairwise(offsets.tolist())):
        cells[i] = Bag(ids[i], origin, rows[start:stop])
    return cells


# --- Bringing the instances of bags into one table, wherever each bag keeps its own


@dataclass(frozen=True, eq=False)
class Instances:
    """Bag i's instances are `table[rows[offsets[i]:offsets[i + 1]]]`; `table` may hold more.

    A dense `table.X` may be a strided view of the table that the bags were made from.
    """

    table: Table
    rows: np.ndarray
    offsets: np.ndarray

    def compact(self) -> Table:
        """Just these rows, bag after bag."""
        return self.table[self.rows]

    def of_bags(self, bags: np.ndarray) -> "Instances":
        sizes = np.diff(self.offsets)[bags]
        return Instances(self.table, self.rows[spans(self.offsets[bags], sizes)], offsets_of(sizes))


def stack_by_domain(cells: Sequence[Bag] | np.ndarray) -> tuple[list[Instances], np.ndarray]:
    """A part for each domain, and the order that takes the parts' instances back to the bags'."""
    by_domain: dict[int, list[int]] = defaultdict(list)
    for i, cell in enumerate(cells):
        by_domain[id(cell.origin.table.domain)].append(i)
    parts = [_stack_alike([cells[i] for i in members]) for members in by_domain.values()]
    sizes = np.array([len(cell.rows) for cell in cells], np.int64)
    stacked = np.array([i for members in by_domain.values() for i in members], np.int64)
    starts = np.empty_like(sizes)
    starts[stacked] = offsets_of(sizes[stacked])[:-1]
    return parts, spans(starts, sizes)


def stack(cells: Sequence[Bag] | np.ndarray) -> Instances:
    """Bags of several domains are matched by the names of their columns and values."""
    if len({id(cell.origin.table.domain) for cell in cells}) == 1:
        return _stack_alike(cells)
    parts, order = stack_by_domain(cells)
    offsets = offsets_of([len(cell.rows) for cell in cells])
    if not parts:
        return Instances(Table.from_domain(Domain([])), order, offsets)
    tables = [part.compact() for part in parts]
    domain = _union([table.domain for table in tables])
    return Instances(_join([_conform(table, domain) for table in tables]), order, offsets)


def _stack_alike(cells: Sequence[Bag] | np.ndarray) -> Instances:
    offsets = offsets_of([len(cell.rows) for cell in cells])
    origin = cells[0].origin
    if all(cell.origin is origin for cell in cells):
        return Instances(origin.table, np.concatenate([cell.rows for cell in cells]), offsets)
    # Only unpickled bags share a domain but not an origin, and each is the whole of its origin.
    return Instances(_join([cell.origin.table for cell in cells]), np.arange(offsets[-1]), offsets)


def _join(tables: Sequence[Table]) -> Table:
    require_memory(
        sum(8 * table.X.size for table in tables),
        "Bringing the bags' instances together",
        "Use fewer bags or features.",
    )
    return assemble(
        tables[0].domain,
        one_below_another([table.X for table in tables]),
        np.concatenate([table.metas for table in tables]),
        np.concatenate([table.ids for table in tables]),
    )


def _union(domains: Sequence[Domain]) -> Domain:
    namesakes: dict[str, list[Variable]] = defaultdict(list)
    for domain in domains:
        for var in domain:
            namesakes[var.name].append(var)
    features = {var.name for domain in domains for var in domain.attributes}
    merged = [_merge(variables, name in features) for name, variables in namesakes.items()]
    return Domain(
        [var for var in merged if var.name in features],
        metas=[var for var in merged if var.name not in features],
    )


def _merge(namesakes: Sequence[Variable], is_feature: bool) -> Variable:
    """One variable that can hold the values of all."""
    first = namesakes[0]
    if not is_feature and any(type(var) is not type(first) for var in namesakes):
        return StringVariable(first.name)
    for var in namesakes:
        if var.is_continuous:
            return var
    # A copy, because it gains the values of the others as their tables are conformed.
    return next((var.copy() for var in namesakes if var.is_discrete), first)


def _conform(table: Table, domain: Domain) -> Table:
    metas = [_conform_column(table, var) for var in domain.metas]
    x = _conform_features(table, domain.attributes)
    return assemble(domain, x, side_by_side(metas, len(table)), table.ids)


def _conform_features(table: Table, features: Sequence[Variable]) -> Matrix:
    if not sp.issparse(table.X):
        return side_by_side([_conform_column(table, var) for var in features], len(table), float)
    # Numbers and absent words, which is nearly all, move in one product. The rest go one by one.
    own = {var.name: i for i, var in enumerate(table.domain.attributes) if var.is_continuous}
    columns, places, converted = [], [], []
    for place, var in enumerate(features):
        if var.name in own:
            columns.append(own[var.name])
            places.append(place)
        elif WORD not in var.attributes:
            converted.append(place)
    columns.extend(range(table.X.shape[1], table.X.shape[1] + len(converted)))
    extra = [sp.csr_matrix(_conform_column(table, features[i])[:, None]) for i in converted]
    x = sp.hstack([table.X, *extra], format="csr")
    move = (np.ones(len(columns)), (columns, places + converted))
    return x @ sp.csr_matrix(move, shape=(x.shape[1], len(features)))


def _conform_column(table: Table, var: Variable) -> np.ndarray:
    if var.name not in table.domain:
        absent = "" if var.is_string else 0.0 if WORD in var.attributes else np.nan
        return np.full(len(table), absent, object if var.is_string else float)
    own, column = table.domain[var.name], table.get_column(var.name)
    if own.is_continuous and var.is_continuous:
        return rescaled(column, cofactor_of(own), cofactor_of(var))
    texts = as_texts(own, column)
    if isinstance(var, DiscreteVariable):
        for value in texts.values:
            var.add_value(value)
        return texts.renamed(texts.values, var.values).floats()
    if var.is_string:
        return texts.strings()
    return rescaled(read_numbers(var.name, texts), 0, cofactor_of(var))


# --- From a table of bags back to its instances


def require_table(bags: Table) -> None:
    if not isinstance(bags, Table):
        raise MILError(
            f"Expected a table of bags from make_bags, not {type(bags).__name__}. "
            "For lists of arrays, use MOG3PMIClassifier."
        )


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


def are_empty(bags: Table) -> np.ndarray:
    cells = bag_cells(bags)
    return np.array([len(c.rows) == 1 and c.origin.table.ids[c.rows[0]] < 0 for c in cells], bool)


def without_blanks(instances: Table) -> Table:
    return instances[instances.ids >= 0] if instances.ids.min(initial=0) < 0 else instances


def sampled_bags(bags: Table, limit: int) -> Table:
    """With at most `limit` instances in each. Their summaries stay as they were."""
    cells, drawn = bag_cells(bags).copy(), cache(lambda n: sampled_rows(offsets_of([n]), limit))
    for i, cell in enumerate(cells):
        if len(cell.rows) > limit:
            cells[i] = Bag(str(cell), cell.origin, cell.rows[drawn(len(cell.rows))])
    return with_cells(bags, cells)


GLANCED_BAGS = 2_000


def glance_at(bags: Table, n_instances: int) -> Table:
    """About so many instances, evenly from all the bags or, if they are very many, from some."""
    some = bags[sampled_rows(offsets_of([len(bags)]), GLANCED_BAGS)]
    return sampled_bags(some, 1 + n_instances // len(some))


def with_cells(bags: Table, cells: np.ndarray) -> Table:
    bags = bags.copy()
    with bags.unlocked(bags.metas):
        bags.metas[:, bags.domain.metas.index(bag_columns(bags)[0])] = cells
    return bags


def instance_domains(bags: Table) -> list[Domain]:
    """Each once, that of the first bag first."""
    domains = (cell.origin.table.domain for cell in bag_cells(bags))
    return [*{id(domain): domain for domain in domains}.values()]


def id_columns(bags: Table) -> tuple[str, ...]:
    """The names of the instances' columns that the first bag was made by."""
    return tuple(v.name for domain in instance_domains(bags[:1]) for v in marked(domain, BAG_ID))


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
    return without_blanks(labelled_instances(bags, instances, positions))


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
