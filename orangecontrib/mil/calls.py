"""The calls that made a table, from which a report writes the script that repeats them."""

from dataclasses import fields
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from Orange.data import Table

_ATTRIBUTE = "mil_call"


class Call(NamedTuple):
    """Of a public function. Its arguments are literals, or the calls that gave them. A call of no
    function stands for a table that came from elsewhere, and has its name."""

    function: str
    first: Any
    options: dict[str, Any]

    def given(self, **options: Any) -> "Call":
        return self._replace(options=self.options | options)


def with_call(table: Table, call: Call) -> Table:
    """Whatever changes a table makes a new one, which has no call."""
    setattr(table, _ATTRIBUTE, tuple(call))  # plain, as it is pickled with the table
    return table


def call_of(table: Table) -> Call:
    return Call(*getattr(table, _ATTRIBUTE, ("", table.name, {})))


def changed(options: Any) -> dict[str, Any]:
    """Those fields of a dataclass that are not at their defaults."""
    pairs = ((each, getattr(options, each.name)) for each in fields(options) if each.init)
    return {each.name: value for each, value in pairs if _plain(value) != _plain(each.default)}


def _plain(value: Any) -> Any:
    return [*value] if isinstance(value, tuple | np.ndarray | pd.Index | pd.Series) else value
