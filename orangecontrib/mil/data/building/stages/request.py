"""What `make_bags` is asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, TypeAlias

from Orange.data import Table, Variable

Name: TypeAlias = str | Variable
Names: TypeAlias = Name | Sequence[Name]


@dataclass(frozen=True, eq=False)
class Request:
    """The arguments of `make_bags`. A `label` of False is none, even if the data has a class."""

    rows: Table
    by: Names | None = None
    label: Name | Literal[False] | None = None
    labels: Table | None = None
    labels_by: Names | None = None
    covariates: Names = ()
    target_class: str | None = None
    mixed_labels: str = "error"
    ignore: Names = ()
    summaries: Sequence[str] | None = None
    group: Name | None = None
    folds: int = 10
    numeric: bool = False
    at_least: float | None = None
