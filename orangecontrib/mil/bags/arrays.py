"""Bags from a list of arrays or data frames, as scikit-learn's users hold them."""

from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from datetime import date, time, timedelta
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import (
    ContinuousVariable,
    DiscreteVariable,
    Domain,
    StringVariable,
    Table,
    TimeVariable,
    Variable,
)

from orangecontrib.mil.bags.building.design_roles import batch_notes
from orangecontrib.mil.bags.giveaways import bag_attributes, giveaways
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.summaries import summary_columns
from orangecontrib.mil.bags.table import Instances, Origin, instances_of, new_cells, rule_features
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.names import names_id, names_number, names_subject
from orangecontrib.mil.marks import BAGS, BATCH, GROUP, with_role
from orangecontrib.mil.tables import (
    Matrix,
    offsets_of,
    one_below_another,
    side_by_side,
    without_infinity,
)
from orangecontrib.mil.wording import listed

_EPOCH = pd.Timestamp(0, unit="s", tz="UTC")


def checked_arrays(bags: Iterable[Any]) -> list[Any]:
    """Each with instances and the same columns. Frames get the order of the first bag's."""
    arrays = [bag if hasattr(bag, "shape") else np.array(bag, dtype=object) for bag in bags]
    if not arrays:
        raise MILError("There are no bags. Give a list with an array of instances for each.")
    for i, array in enumerate(arrays):
        if len(array.shape) != 2 or not all(array.shape):
            raise MILError(
                f"Bag {i} has the shape {array.shape}. Give each bag as a 2-D array, "
                "with a row for each of its instances, and at least one."
            )
        if isinstance(array, pd.DataFrame) and isinstance(arrays[0], pd.DataFrame):
            arrays[i] = _in_order(array, arrays[0].columns, i)
        elif array.shape[1] != arrays[0].shape[1]:
            raise MILError(
                f"Bag {i} has {array.shape[1]} features, not {arrays[0].shape[1]}. "
                "Give every bag the same columns."
            )
    if twice := [name for name, n in Counter(column_names(arrays[0])).items() if n > 1]:
        raise MILError(f"Several columns are named {listed(twice)}. Give each its own name.")
    return arrays


def column_names(array: Any) -> list[str]:
    labels = getattr(array, "columns", range(array.shape[1]))
    return [str(label) if isinstance(label, str) else f"x{label}" for label in labels]


def bags_of_arrays(
    arrays: Sequence[Any],
    class_vars: Sequence[Variable] = (),
    y: np.ndarray | None = None,
    names: Sequence[str] | None = None,
    known: Collection[Variable] = (),
) -> Table:
    """Of `checked_arrays`, in their order. A column keeps the kind of its `known` namesake."""
    features, x = _features(arrays, names or column_names(arrays[0]), known)
    table = Table.from_numpy(Domain(features), without_infinity(x)[0])
    rows, offsets = np.arange(len(table)), offsets_of([array.shape[0] for array in arrays])
    cells = new_cells([str(i) for i in range(len(arrays))], Origin(table), rows, offsets)
    summaries, means = summary_columns(Instances(table, rows, offsets), ["mean"])
    domain = Domain(summaries, class_vars, [with_role(StringVariable("bag"), BAGS)])
    return Table.from_numpy(domain, means, y, cells[:, None])


def with_design(bags: Table, groups: Any, batches: Any) -> Table:
    """Each is None, or has a value for each bag."""
    for role, given in ((GROUP, groups), (BATCH, batches)):
        if given is None:
            continue
        if np.ndim(given) != 1 or len(given) != len(bags):
            raise MILError(f"Give one {role} for each of the {len(bags)} bags.")
        codes, values = pd.factorize(pd.Series(given).astype("string"), sort=True)
        var = with_role(DiscreteVariable(role, [*values]), role)
        bags = bags.add_column(var, np.where(codes < 0, np.nan, codes), to_metas=True)
    if batches is not None:
        ids = [*map(str, range(len(bags)))]
        warn(note.message for note in batch_notes(BATCH, label_of(bags), ids))
    return bags


def no_features(bags: Table) -> list[str]:
    """The columns that `groupby` leaves in its frames: their id, and the label or a copy of it."""
    instances, features, label = instances_of(bags), rule_features(bags), label_of(bags)
    found = [var.name for var in features if names_id(var.name)]
    for var, values in bag_attributes(instances, features, np.zeros(len(bags), int)).items():
        is_serial = len(np.unique(values)) == len(bags) and (values == values.round()).all()
        found += [var.name] * bool(is_serial or names_subject(var.name) or names_number(var.name))
    return [*dict.fromkeys([*found, *giveaways(instances, features, label)])]


def _in_order(frame: pd.DataFrame, columns: pd.Index, bag: int) -> pd.DataFrame:
    if frame.columns.equals(columns):
        return frame
    if odd := [str(label) for label in {*frame.columns} ^ {*columns}]:
        raise MILError(
            f"Only one of the bags 0 and {bag} has {listed(sorted(odd))}. "
            "Give every bag the same columns."
        )
    if len(frame.columns) != len(columns):
        raise MILError(f"Bag 0 or {bag} has a column twice. Give each its own name.")
    return frame[columns]


def _features(
    arrays: Sequence[Any], names: Sequence[str], known: Collection[Variable]
) -> tuple[list[Variable], Matrix]:
    categories = {var.name: var.values for var in known if var.is_discrete}
    are_frames = all(isinstance(array, pd.DataFrame) for array in arrays)
    if not are_frames and not categories and (x := _plain_numbers(arrays)) is not None:
        return [ContinuousVariable(name) for name in names], x
    frames = arrays if are_frames else [pd.DataFrame(_dense(array)) for array in arrays]
    whole = pd.concat(frames, ignore_index=True).infer_objects()
    # pandas forgets that a column is categorical where the bags' categories differ.
    kinds = zip(*(frame.dtypes for frame in frames), strict=True)
    columns = (
        _as_categories(column) if any(isinstance(k, pd.CategoricalDtype) for k in own) else column
        for (_, column), own in zip(whole.items(), kinds, strict=True)
    )
    read = [
        _feature(n, column, categories.get(n)) for n, column in zip(names, columns, strict=True)
    ]
    features, values = zip(*read, strict=True)
    texts = [var.name for var in features if var.is_discrete and var.name not in categories]
    if texts and not are_frames:
        raise MILError(
            f"The arrays hold more than numbers in {listed(texts)}. Give categories in data frames."
        )
    return list(features), side_by_side(values, len(values[0]), float)


def _as_categories(column: pd.Series) -> pd.Series:
    """Whole numbers stay so beside a missing value."""
    return (column.convert_dtypes() if column.dtype.kind == "f" else column).astype("category")


def _dense(array: Any) -> np.ndarray:
    return array.toarray() if sp.issparse(array) else np.asarray(array)


def _plain_numbers(arrays: Sequence[Any]) -> Matrix | None:
    """Not of times, which NumPy would count in each array's own unit."""
    blocks = [array if sp.issparse(array) else np.asarray(array) for array in arrays]
    if all(block.dtype.kind not in "mM" for block in blocks):
        with suppress(TypeError, ValueError):
            return one_below_another([block.astype(float, copy=False) for block in blocks])
    return None


def _feature(
    name: str, column: pd.Series, categories: Sequence[str] | None
) -> tuple[Variable, np.ndarray]:
    """`categories` are given if a model knows the column as categorical."""
    if column.dtype.kind in "iuf" and categories and set(categories) <= {"False", "True"}:
        column = column.map({0: False, 1: True})
    if column.dtype.kind in "iuf" or column.isna().all():
        return ContinuousVariable(name), _floats(column)
    if categories is None and not isinstance(column.dtype, pd.CategoricalDtype):
        if _holds(column, "M", date | pd.Period):
            moments = (
                column.map(lambda v: getattr(v, "start_time", v)) if _is_objects(column) else column
            )
            seconds = (pd.to_datetime(moments, utc=True) - _EPOCH).dt.total_seconds()
            return TimeVariable(name, have_date=1, have_time=1), _floats(seconds)
        if _holds(column, "", time):
            seconds = pd.to_timedelta(column.astype("string")).dt.total_seconds()
            return TimeVariable(name, have_time=1), _floats(seconds)
        if _holds(column, "m", timedelta):
            return ContinuousVariable(name), _floats(pd.to_timedelta(column).dt.total_seconds())
        if _holds(column, "", Real | Decimal) and not _holds(column, "", bool | np.bool_):
            return ContinuousVariable(name), _floats(column)
    codes, values = pd.factorize(column.astype("string"), sort=True)
    return DiscreteVariable(name, list(values)), np.where(codes < 0, np.nan, codes)


def _is_objects(column: pd.Series) -> bool:
    return column.dtype.kind == "O"


def _holds(column: pd.Series, kind: str, classes: Any) -> bool:
    """Whether it has this kind of dtype, or else only objects of these classes."""
    if _is_objects(column):
        return all(isinstance(value, classes) for value in column.dropna())
    return column.dtype.kind == kind


def _floats(column: pd.Series) -> np.ndarray:
    known = column.notna().to_numpy(bool)
    values = np.full(len(column), np.nan)
    values[known] = column[known].to_numpy(float)
    return values
