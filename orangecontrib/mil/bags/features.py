"""Reading a model's features from the instances of bags that it may never have seen."""

import json
from collections import defaultdict
from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any

import numpy as np
import scipy.sparse as sp
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, TimeVariable, Variable
from Orange.preprocess.transformation import Normalizer

from orangecontrib.mil.bags.table import Instances, are_empty, bag_cells, bag_sizes, stack_by_domain
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import cofactor_of, rescaled
from orangecontrib.mil.files.cells import as_texts
from orangecontrib.mil.files.names import bare_name
from orangecontrib.mil.files.numerals import plain_whole, read_numbers, without_percent
from orangecontrib.mil.marks import ARCSINH, DERIVED, WITHHELD, WORD
from orangecontrib.mil.rules.conditions import BagColumns, Categories, Column, Equality, Missing
from orangecontrib.mil.rules.derived import FROM_END, Derived, Surroundings
from orangecontrib.mil.rules.export.common import number_of
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.tables import assemble, offsets_of, rows_of, side_by_side
from orangecontrib.mil.texts import Texts, folded, trimmed
from orangecontrib.mil.wording import listed

# Excel counts days. The least, the greatest, and that on which seconds start.
EXCEL_DATES, EXCEL_TIMES = (1.0, 100_000.0, 25_569.0), (0.0, 1.0, 0.0)


def read_columns(
    bags: Table, features: Sequence[Variable], optional: Collection[str] = ()
) -> BagColumns:
    """The values of `features`, by name. A word in `optional` that the bags lack is all zeros."""
    parts, order = stack_by_domain(bag_cells(bags))
    read = [read_part(part, features, optional) for part in parts]
    columns = {var.name: _joined(var, [part[var.name] for part in read], order) for var in features}
    offsets, empty = offsets_of(bag_sizes(bags)), are_empty(bags)
    return BagColumns(columns, offsets, empty.repeat(np.diff(offsets)) if empty.any() else None)


def bags_lacking(bags: Table, features: Sequence[Variable]) -> dict[str, np.ndarray]:
    """For each feature that is wholly empty in some bags, flags for those."""
    features = [var for var in features if not var.attributes.keys() & {WORD, DERIVED}]
    suspects: dict[str, None] = {}
    for part in stack_by_domain(bag_cells(bags))[0]:
        table, firsts = part.table, part.rows[part.offsets[:-1]]
        x = table.X[firsts]
        own = np.isnan(np.ravel((x * 0).sum(axis=0)))
        full = {
            var.name for var, lacks in zip(table.domain.attributes, own, strict=True) if not lacks
        }
        doubtful = [
            var
            for var in features
            if var.compute_value or (var.name not in full and namesake(var, table.domain))
        ]
        read = read_part(Instances(table, firsts, np.arange(len(firsts) + 1)), doubtful)
        suspects |= {name: None for name, column in read.items() if _is_missing(column).any()}
    if not suspects:
        return {}
    whole = read_columns(bags, [var for var in features if var.name in suspects])
    flags = {name: is_empty_in(whole, name) for name in whole.columns}
    return {name: lacks for name, lacks in flags.items() if lacks.any()}


def is_empty_in(instances: BagColumns, name: str) -> np.ndarray:
    """For each bag, whether it has instances, and no value of the feature in any."""
    known = ~_is_missing(instances.columns[name])
    return instances.count(known if instances.blank is None else known | instances.blank) == 0


def _is_missing(column: Column) -> np.ndarray:
    return np.isnan(column.codes if isinstance(column, Categories) else column)


def read_part(
    instances: Instances, features: Sequence[Variable], optional: Collection[str] = ()
) -> dict[str, Column]:
    domain = instances.table.domain
    derived = [var for var in features if _must_compute(var, domain)]
    columns = _computed(instances, derived) if derived else {}
    context = [v for v in features if DERIVED in v.attributes and not _is_made_alike(v, domain)]
    columns |= zip((v.name for v in context), derived_columns(instances, context), strict=True)
    stored = {}
    for var in features:
        if var.name in columns:
            continue
        own = namesake(var, domain)
        if own is not None:
            stored[var] = own
        elif var.name in optional and domain.attributes:
            columns[var.name] = np.zeros(len(instances.rows))
    absent = [var.name for var in features if var.name not in columns and var not in stored]
    if absent:
        raise MILError(
            f"The instances have no feature {listed(absent)}, which the model needs. Add it to "
            "the data, keep it among the features, or tick it in MIL Data."
        )
    values = _stored(instances, list(stored.values()))
    for (var, own), column in zip(stored.items(), values, strict=True):
        columns[var.name] = _converted(var, own, column)
    return columns


def derived_name(var: Variable) -> Derived | None:
    plain = var.attributes.get(DERIVED)
    return Derived.of(**json.loads(plain)) if plain and not var.compute_value else None


def derived_columns(instances: Instances, features: Sequence[Variable]) -> Iterator[np.ndarray]:
    """From the instances' order or position, whether or not the bags were made with that."""
    around: dict[tuple[str, ...], Surroundings] = {}

    def read(var: Variable) -> Any:
        return read_part(instances, [var])[var.name]

    for name in (Derived.of(**json.loads(var.attributes[DERIVED])) for var in features):
        along = [
            TimeVariable(each, have_date=1) if name.by_time else ContinuousVariable(each)
            for each in name.along
        ]
        if name.along not in around:
            places = np.column_stack([*map(read, along)])
            around[name.along] = Surroundings(places, instances.offsets)
        if name.value is None:
            source = along[0] if name.function == FROM_END else ContinuousVariable(name.source)
            source.attributes[ARCSINH] = name.cofactor
            values = read(source)
        else:
            kinds = DiscreteVariable(name.source, [name.value])
            kinds.attributes[WITHHELD] = True
            column = BagColumns({name.source: read(kinds)}, instances.offsets)
            values = 100.0 * Equality(name.source, name.value).holds(column)
            values[Missing(name.source).holds(column)] = np.nan
        yield around[name.along].values(name.function, values)


def _is_made_alike(var: Variable, domain: Domain) -> bool:
    if var.compute_value:
        return True
    return (
        var.name in domain and domain[var.name].attributes.get(DERIVED) == var.attributes[DERIVED]
    )


def namesake(var: Variable, domain: Domain) -> Variable | None:
    if var.name in domain:
        own = domain[var.name]
        return None if WORD in var.attributes and domain.index(own) < 0 else own
    if WORD in var.attributes:
        return None
    for spelling in (trimmed, bare_name)[: 1 + (len(var.name) > 1)]:  # T may not be t
        if len(alike := [own for own in domain if spelling(own.name) == spelling(var.name)]) == 1:
            return alike[0]
    return None


def _must_compute(var: Variable, domain: Domain) -> bool:
    if var.compute_value is None or var in domain:
        return False
    own = namesake(var, domain)
    if WORD in var.attributes:
        return own is None and not any(WORD in other.attributes for other in domain.attributes)
    lacking = [v.name for v in _inputs([var], domain) if not _has_raw(v, domain)]
    if not lacking:
        return True
    if own is not None and own.compute_value is None:
        return False
    raise MILError(
        f'The model computes "{var.name}" from the original values of {listed(lacking)}, which '
        "the instances lack. Make the bags from rows that have not been preprocessed."
    )


def _has_raw(var: Variable, domain: Domain) -> bool:
    if var in domain or WORD in var.attributes:
        return True
    own = namesake(var, domain)
    return own is not None and own.compute_value is None


def _inputs(features: Sequence[Variable], domain: Domain) -> list[Variable]:
    """What `features` are computed from, traced back to `domain` or as far as can be seen."""
    found, seen, pending = [], set(), list(features)
    while pending:
        var = pending.pop()
        if id(var) in seen:
            continue
        seen.add(id(var))
        if var.compute_value is None or var in domain:
            found.append(var)
        else:
            pending.extend(_direct_inputs(var.compute_value))
    return list(dict.fromkeys(found))


def _direct_inputs(compute_value: object) -> Sequence[Variable]:
    """Orange has no interface for this: these are its transformations, projections and formulas."""
    projection = getattr(getattr(compute_value, "compute_shared", None), "projection", None)
    if projection is not None:
        return projection.pre_domain.attributes
    variable = getattr(compute_value, "variable", None)
    if variable is not None:
        return [variable]
    return [argument[1] for argument in getattr(compute_value, "args", ()) if _is_input(argument)]


def _is_input(argument: object) -> bool:
    return isinstance(argument, tuple) and isinstance(argument[-1], Variable)


def _computed(instances: Instances, features: Sequence[Variable]) -> dict[str, Column]:
    raw = _raw_table(instances, features)
    try:
        table = raw.transform(Domain(features))
    except (AttributeError, KeyError, TypeError, ValueError) as error:
        raise MILError(
            f"{listed([var.name for var in features])} cannot be computed from these instances "
            f"({error}). Prepare the rows as the training rows were, before MIL Data."
        ) from error
    return {var.name: _converted(var, var, table.get_column(var)) for var in features}


def _raw_table(instances: Instances, features: Sequence[Variable]) -> Table:
    """The instances, with the inputs of `features` in the types that the transforms expect."""
    table = instances.table
    inputs = _inputs(features, table.domain)
    traced = inputs and all(var.is_primitive() for var in inputs)
    if not traced or sp.issparse(table.X) or type(table) is not Table:
        return instances.compact()
    columns = read_part(instances, inputs)
    variables, values = [], []
    for var in inputs:
        column = columns[var.name]
        if isinstance(column, Categories):
            own = DiscreteVariable(var.name, column.values)
            column = var.get_mapper_from(own)(column.codes)
        variables.append(var)
        values.append(column)
    size = len(instances.rows)
    x = side_by_side(values, size, float)
    return assemble(Domain(variables), x, np.empty((size, 0), object), table.ids[instances.rows])


def _stored(instances: Instances, variables: Sequence[Variable]) -> list[np.ndarray]:
    table, rows = instances.table, instances.rows
    places = [table.domain.index(var) for var in variables]
    if not sp.issparse(table.X):
        return [rows_of(table.get_column(place), rows) for place in places]
    in_x = [place for place in places if place >= 0]
    block = dict(zip(in_x, table.X[:, in_x][rows].T.toarray(), strict=True))
    return [block[place] if place >= 0 else table.get_column(place)[rows] for place in places]


def _converted(var: Variable, own: Variable, column: np.ndarray) -> Column:
    """The column of `own` as the kind of feature that `var` is, and on its scale."""
    if isinstance(own.compute_value, Normalizer) and own != var:
        raise MILError(
            f'"{var.name}" is normalized in these instances, but not as it was for the model. '
            "Make the bags from rows that have not been preprocessed."
        )
    return _numbers(var, own, column) if var.is_continuous else _categories(var, own, column)


def _numbers(var: Variable, own: Variable, column: np.ndarray) -> np.ndarray:
    if not own.is_continuous:
        column = read_numbers(var.name, as_texts(own, column))
    column = np.array(rescaled(column, cofactor_of(own), cofactor_of(var)), float)
    column[np.isinf(column)] = np.nan
    if own.is_time and not var.is_time:
        raise MILError(
            f'"{var.name}" has dates or times in these instances, but the model knows it as plain '
            "numbers. Write the column as it was in the training data."
        )
    if var.is_time and not own.is_time:  # as seconds, these would all be on the first day of 1970
        least, most, start = EXCEL_DATES if var.have_date else EXCEL_TIMES
        if least <= np.fmin.reduce(column, initial=most) and not (column >= most).any():
            return np.round((column - start) * 86_400, 3)
    return column


def _categories(var: Variable, own: Variable, column: np.ndarray) -> Categories:
    texts = as_texts(own, column)
    spellings = [trimmed, lambda text: plain_whole(trimmed(text)), folded, _as_number(var.values)]
    names = {value: value for value in texts.values if value in var.values}
    known: dict[str, list[str]]
    for spelling in spellings:
        known = defaultdict(list)
        for value in var.values:
            known[spelling(value)].append(value)
        for value in set(texts.values) - set(names):
            alike = known.get(spelling(value), [])
            # Where the data have both "C" and "c", the case has a meaning.
            if len(alike) == 1 and not (value.isalpha() and len(value) < 3 and alike[0] in names):
                names[value] = alike[0]
    # Orange reads a column of 0 and 1 as categorical, and the same column with a 2 as numeric.
    if own.is_continuous and texts.values and WITHHELD not in var.attributes:
        if all(number_of(value, var.values) is None for value in without_percent(var.values)):
            raise MILError(
                f'"{var.name}" is numeric in these instances, but the model knows it as '
                f"categorical, with {listed(var.values)}. Give the column the same values as in "
                "the training data."
            )
        if twins := next((known[key] for key in texts.values if len(known.get(key, ())) > 1), None):
            raise MILError(
                f'"{var.name}" was read as numbers in these instances, so the model cannot tell '
                f"{listed(twins)} apart. Set the column's type to text when reading the file."
            )
    texts = texts.renamed(names.get(value, value) for value in texts.values)
    return Categories(texts.floats(), texts.values)


def _as_number(categories: Sequence[str]) -> Callable[[str], str]:
    """The spelling of a program that takes "01" for a number, and "True" for 1."""

    def spelling(text: str) -> str:
        number = number_of(text.removesuffix("%").rstrip(), categories)
        return folded(text) if number is None else number_text(number)

    return spelling


def _joined(var: Variable, parts: Sequence[Column], order: np.ndarray) -> Column:
    if len(parts) == 1:
        return parts[0]
    if var.is_continuous:
        return np.concatenate([np.empty(0), *parts])[order]
    categories = [part for part in parts if isinstance(part, Categories)]
    values = tuple(dict.fromkeys(value for part in categories for value in part.values))
    codes = [
        Texts.from_floats(p.codes, p.values).renamed(p.values, values).floats() for p in categories
    ]
    return Categories(np.concatenate([np.empty(0), *codes])[order], values)
