"""What the rows of each bag share, and what is doubtful about the bags' ids."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
import pandas as pd
from Orange.data import Variable

from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.marks import with_role
from orangecontrib.mil.tables import Filled
from orangecontrib.mil.texts import Texts, lookalikes, row_of_each_bag, run_starts
from orangecontrib.mil.wording import listed

# Not in File, which changes a column's type only after it has read the numbers.
AS_TEXT = (
    "Read the file with MIL Files or read_instances, or set the column's type to text in CSV File "
    "Import."
)

_GLANCE = 1000  # rows, in which most columns that vary within bags are seen to


def are_numbers(keys: Sequence[Variable]) -> bool:
    """Whether the ids have lost their spelling, so that 17.1 and 17.10, or 7 and 007, are one."""
    return any(var.is_continuous and not var.is_time for var in keys)


def id_notes(keys: Sequence[Variable], ids: Sequence[str]) -> Iterator[Finding]:
    if alike := lookalikes(ids):
        message = (
            f"The ids {listed(alike)} differ only in case or punctuation, and are kept as separate "
            "bags. If they are the same bag, type its id in one way."
        )
        yield Finding("similar-ids", message, alike)
    if len(keys) == 1 and are_numbers(keys):
        # Orange remembers the most decimals that it saw. An id with fewer may have had more.
        most = keys[0].number_of_decimals
        if short := tuple(text for text in ids if 0 < len(text.partition(".")[2]) < most):
            message = (
                f'The ids in "{keys[0].name}" were read as numbers, so any that differ only in '
                f"zeros, such as {short[0]} and {short[0]}0, have become one bag. {AS_TEXT}"
            )
            yield Finding("decimal-ids", message, short)


def constant_columns(columns: Iterable[Filled], bags: Texts) -> list[Filled]:
    """Those that have one value in each bag, with a cell for each bag."""
    shared = []
    for var, column in columns:
        if _rows_that_agree(var, column, bags, _GLANCE) is None:
            continue
        if (rows := _rows_that_agree(var, column, bags, len(column))) is not None:
            shared.append((with_role(var, None), np.where(rows < 0, var.Unknown, column[rows])))
    return shared


def _rows_that_agree(
    var: Variable, column: np.ndarray, bags: Texts, n_rows: int
) -> np.ndarray | None:
    """Among the first rows, one that has each bag's value (or -1); None if any bag has two."""
    starts = run_starts(column[:n_rows], bags.codes[:n_rows])
    cells = column[starts]
    codes = pd.factorize(cells)[0]
    if var.is_string:
        codes[cells == ""] = -1
    chosen, varies = row_of_each_bag(codes, Texts(bags.codes[starts], bags.values))
    return None if varies.any() else np.where(chosen < 0, -1, starts[chosen])
