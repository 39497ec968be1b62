"""Instances from Parquet files, through pyarrow, which is an extra."""

import re
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from Orange.data import DiscreteVariable, Domain, TimeVariable

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.opening import opened

_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}


def open_parquet(path: Path) -> Contents:
    try:
        from pyarrow import parquet, types
    except ImportError as error:
        raise MILError(
            "Parquet files need the package pyarrow. In Orange, choose Options, Add-ons, "
            '"Add more", and enter pyarrow; or run: python -m pip install pyarrow'
        ) from error
    with opened(path) as file:
        head = parquet.ParquetFile(file)
    fields = [f for f in head.schema_arrow if not re.fullmatch(r"__index_level_\d+__", f.name)]
    declared = []
    for field in fields:
        if types.is_nested(field.type):
            raise MILError(f'"{field.name}" holds lists or records. Give each value a column.')
        if types.is_timestamp(field.type) or types.is_date(field.type):
            have_time = int(types.is_timestamp(field.type))
            declared.append(TimeVariable(field.name, have_date=1, have_time=have_time))
        elif not _is_numeric(field.type):
            declared.append(DiscreteVariable(field.name))
    names = [field.name for field in fields]
    return Contents(names, head.metadata.num_rows, partial(_read, path, names), Domain(declared))


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    kind = kind.value_type if types.is_dictionary(kind) else kind
    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_null)
    return any(test(kind) for test in tests)


def _read(path: Path, names: list[str]) -> Columns:
    from pyarrow import parquet

    with opened(path) as file:
        table = parquet.ParquetFile(file).read(names)
    return {name: _values(table[name]) for name in names}


def _values(column: Any) -> np.ndarray:
    from pyarrow import compute, types

    if types.is_date(column.type):
        column = column.cast("timestamp[ms]")
    if types.is_timestamp(column.type):
        return column.cast("int64").to_numpy() / _TICKS_A_SECOND[column.type.unit]
    if types.is_boolean(column.type):
        return compute.if_else(column, "True", "False").to_numpy()
    if _is_numeric(column.type):
        numbers = column.cast("float64", safe=False).to_numpy()
        if not (types.is_integer(column.type) and (abs(numbers) >= 2**53).any()):
            return numbers
    return column.cast("string").to_numpy()
