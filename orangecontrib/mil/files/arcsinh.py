"""The arcsinh scale. Each column says which it is on, so any can be taken to any other."""

import numpy as np
import scipy.sparse as sp
from Orange.data import Table, Variable

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.names import is_marker, markers_among
from orangecontrib.mil.marks import ARCSINH, READ_WITH, bag_columns
from orangecontrib.mil.tables import Filled

DIGITS = 12  # of a number that is taken back: it is again as it was typed


def cofactor_of(var: Variable) -> float:
    """0 for a column that is as in its file."""
    marks = var.attributes
    if not var.is_continuous or var.is_time:
        return 0.0
    if ARCSINH in marks:
        return float(marks[ARCSINH])
    # Stored columns of format version 4 and before have only the option.
    return float(marks.get(READ_WITH + "arcsinh", 0)) * is_marker(var.name)


def rescaled(values: np.ndarray, cofactor: float, wanted: float = 0.0) -> np.ndarray:
    if cofactor == wanted:
        return values
    if cofactor:
        values = cofactor * np.sinh(np.asarray(values, float))
        with np.errstate(all="ignore"):
            unit = 10.0 ** (DIGITS - 1 - np.floor(np.log10(np.abs(values))).clip(-11, 11))
            values = np.where(np.isfinite(unit), np.round(values * unit) / unit, values)
    return np.arcsinh(values / wanted) if wanted else values


def as_in_file(var: Variable, values: np.ndarray) -> Filled:
    if not (cofactor := cofactor_of(var)):
        return var, values
    var = var.copy()
    var.attributes[ARCSINH] = 0
    return var, rescaled(values, cofactor)


def put_on_scale(table: Table, cofactor: float) -> None:
    """The markers, where they lie. Text is marked too, in case it is mended into numbers."""
    if bag_columns(table) or sp.issparse(table.X):
        raise MILError("arcsinh is for plain tables of instances. Read this file without it.")
    markers = {*filter(is_marker, markers_among([var.name for var in table.domain]))}
    for var in table.domain:
        is_feature = var.is_string or table.domain.index(var) in range(table.X.shape[1])
        var.attributes[ARCSINH] = cofactor * (is_feature and var.name in markers)
    chosen = np.array([bool(cofactor_of(var)) for var in table.domain.attributes], bool)
    with table.force_unlocked(table.X):
        np.divide(table.X, cofactor, out=table.X, where=chosen)
        np.arcsinh(table.X, out=table.X, where=chosen)
    for var in filter(cofactor_of, table.domain.attributes):
        var.number_of_decimals = None
