import sys
import uuid
from datetime import timedelta
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from pyarrow import parquet

from orangecontrib.mil import MILError, read_instances


def test_columns_keep_their_kinds(tmp_path):
    frame = pd.DataFrame(
        {
            "bag": ["007", "7", "8", "9"],
            "long": [2**60, 2**60 + 1, 2**60 + 2, 2**60 + 3],
            "count": pd.array([5, None, 7, 8], "Int64"),
            "price": [Decimal("1.5"), None, Decimal(3), Decimal(4)],
            "alive": [True, None, False, True],
            "kind": pd.Categorical(["T", "B", None, "T"]),
            "seen": pd.to_datetime(["1970-01-02", None, "1970-01-03", "1970-01-04"], utc=True),
        },
        index=[9, 3, 5, 1],
    )
    frame.to_parquet(tmp_path / "a.parquet")
    rows = read_instances(tmp_path / "a.parquet")
    assert [var.name for var in rows.domain.attributes] == list(frame.columns[2:])
    np.testing.assert_equal(rows.X[:2], [[5, 1.5, 1, 1, 86400], [np.nan] * 3 + [0, np.nan]])
    assert rows.domain["seen"].is_time
    assert rows.metas[:2].tolist() == [["007", str(2**60)], ["7", str(2**60 + 1)]]


def test_a_column_of_lists_is_named(tmp_path):
    pd.DataFrame({"x": [1], "shape": [[1, 2]]}).to_parquet(tmp_path / "a.parquet")
    with pytest.raises(MILError, match='"shape" holds lists'):
        read_instances(tmp_path)


def test_pyarrow_is_named_where_it_is_missing(tmp_path, monkeypatch):
    (tmp_path / "a.parquet").touch()
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    with pytest.raises(MILError, match=r'"a.parquet".*pip install pyarrow'):
        read_instances(tmp_path / "a.parquet")


def test_decimals_durations_and_uuids_keep_their_values(tmp_path):
    code = uuid.UUID(int=2**127 + 5)
    columns = {
        "price": pa.array([Decimal("1.15")] * 3, pa.decimal128(10, 2)),
        "wait": pa.array([timedelta(seconds=90), None, timedelta(days=1)]),
        "id": pa.array([code.bytes] * 3, pa.uuid()),
    }
    parquet.write_table(pa.table(columns), tmp_path / "a.parquet")
    rows = read_instances(tmp_path / "a.parquet")
    np.testing.assert_equal(rows.X[:, :2], [[1.15, 90], [1.15, np.nan], [1.15, 86400]])
    assert str(rows[0]["id"]) == str(code)


@pytest.mark.parametrize(
    ("index", "name"), [(pd.RangeIndex(101, 104, name="id"), "id"), (["a", "b", "c"], "index")]
)
def test_ids_in_the_index_are_kept(tmp_path, index, name):
    pd.DataFrame({"x": [3.5, 4, 5]}, index=index).to_parquet(tmp_path / "a.parquet")
    assert read_instances(tmp_path / "a.parquet").get_column(name).tolist() == list(index)
