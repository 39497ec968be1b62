"""Instances from Parquet files, through pyarrow, which is an extra."""

import re
import uuid
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from Orange.data import DiscreteVariable, Domain, TimeVariable
from Orange.data.util import get_unique_names

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.opening import opened

_TICKS_A_SECOND = {"s": 1, "ms": 1e3, "us": 1e6, "ns": 1e9}
_UNNAMED = re.compile(r"__index_level_\d+__")  # an index of pandas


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
    schema, n_rows = head.schema_arrow, head.metadata.num_rows
    stored, declared = dict[str, str](), []
    for field in schema:
        name, kind = field.name, _plain_type(field.type)
        if _UNNAMED.fullmatch(name):
            if types.is_integer(kind):  # only the rows' numbers
                continue
            name = get_unique_names([*schema.names, *stored], "index")
        if types.is_nested(kind):
            raise MILError(f'"{name}" holds lists or records. Give each value a column.')
        stored[name] = field.name
        if types.is_temporal(kind) and not types.is_duration(kind):
            parts = {"have_date": not types.is_time(kind), "have_time": not types.is_date(kind)}
            declared.append(TimeVariable(name, **{k: int(v) for k, v in parts.items()}))
        elif not _is_numeric(kind) and not types.is_duration(kind):
            declared.append(DiscreteVariable(name))
    # pandas keeps an index that counts in even steps only as its ends.
    indices = (schema.pandas_metadata or {}).get("index_columns", ())
    ranges = {
        str(each["name"]): range(each["start"], each["stop"], each["step"])
        for each in indices
        if isinstance(each, dict) and each["name"] is not None and each["name"] not in stored
    }
    ranges = {name: each for name, each in ranges.items() if len(each) == n_rows}
    read = partial(_read, path, stored, ranges)
    return Contents([*ranges, *stored], n_rows, read, Domain(declared))


def _plain_type(kind: Any) -> Any:
    from pyarrow import types

    return kind.value_type if types.is_dictionary(kind) else getattr(kind, "storage_type", kind)


def _is_numeric(kind: Any) -> bool:
    from pyarrow import types

    tests = (types.is_integer, types.is_floating, types.is_decimal, types.is_null)
    return any(test(kind) for test in tests)


def _read(path: Path, stored: Mapping[str, str], ranges: Mapping[str, range]) -> Columns:
    from pyarrow import parquet

    with opened(path) as file:
        table = parquet.ParquetFile(file).read(list(stored.values()))
    indices = {name: np.arange(r.start, r.stop, r.step, dtype=float) for name, r in ranges.items()}
    return indices | {name: _values(table[own]) for name, own in stored.items()}


def _values(column: Any) -> np.ndarray:
    from pyarrow import compute, types

    kind = _plain_type(column.type)
    column = column.cast("timestamp[ms]" if types.is_date(kind) else kind)
    if types.is_temporal(kind):
        ticks = column.cast(f"int{column.type.bit_width}").to_numpy()
        return ticks / _TICKS_A_SECOND[column.type.unit]
    if types.is_boolean(kind):
        return compute.if_else(column, "True", "False").to_numpy()
    if _is_numeric(kind):
        exact = column.cast("string") if types.is_decimal(kind) else column  # 1.15 stays 1.15
        numbers = exact.cast("float64", safe=False).to_numpy()
        if (
            types.is_floating(kind)
            or not (abs(numbers) >= 2**53).any()
            or getattr(kind, "scale", 0)
        ):
            return numbers
    if "binary" in str(kind):
        return np.array([*map(_bytes_as_text, column.to_pylist())], object)
    return column.cast("string").to_numpy()


def _bytes_as_text(cell: bytes | None) -> str:
    """Old writers did not mark text as such."""
    if (text := (cell or b"").decode(errors="surrogateescape")).isprintable() or not cell:
        return text
    return str(uuid.UUID(bytes=cell)) if len(cell) == 16 else cell.hex()
