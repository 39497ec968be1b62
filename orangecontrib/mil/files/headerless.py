"""Instances from the layouts without a header: UCI's Musk, MILL, Andrews' SVM and miproblems."""

import csv
import re
from collections.abc import Sequence
from io import BytesIO
from itertools import islice
from pathlib import Path

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, StringVariable, Table, Variable
from sklearn.datasets import load_svmlight_file

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.cells import as_texts, read_texts
from orangecontrib.mil.files.contents import as_class, marked_table, numbered
from orangecontrib.mil.files.numerals import is_number, read_numbers
from orangecontrib.mil.files.opening import opened_text
from orangecontrib.mil.tables import Matrix
from orangecontrib.mil.texts import is_constant_within

_MOST_FEATURES = 1_000_000
_CURE = "If it is cut off, get it again; if it is another table, save it as .csv with a header."

SplitLines = Sequence[Sequence[str]]


def read_data(path: Path, encoding: str | None) -> Table:
    lines = _data_lines(path, encoding)
    is_musk, is_mill = _is_musk(lines), _is_mill(lines)
    if is_musk == is_mill:
        raise MILError(
            f"Its lines fit {'both' if is_musk else 'neither'} of the known layouts: UCI's Musk "
            f"(bag, instance, numbers, label) and MILL's (instance, bag, label, numbers). {_CURE}"
        )
    if is_mill:
        rest = [line[3:] for line in lines]
        is_sparse = any(":" in cells[0] for cells in rest if cells)
        return _of_labelled_instances(lines, _sparse(rest) if is_sparse else _dense(rest))
    numbers = _dense([line[2:] for line in lines])
    if np.isnan(numbers[-1, -1]):
        raise MILError(f"Its last line has no label. {_CURE}")
    return marked_table(
        (StringVariable("molecule"), _column(lines, 0)),
        *numbered(numbers[:, :-1]),
        [as_class("class", as_texts(ContinuousVariable("class"), numbers[:, -1]))],
        [(StringVariable("conformation"), _column(lines, 1))],
    )


def is_data(path: Path) -> bool:
    """Whether a .data file starts in one of our layouts."""
    try:
        lines = _data_lines(path, None, 5000)
    except (UnicodeError, csv.Error):
        return False
    return _is_musk(lines) or _is_mill(lines)


def read_svm(path: Path, encoding: str | None) -> Table:
    lines = [line.split() for line in _text_lines(path, encoding)]
    keys = [line[0].split(":") for line in lines]
    if not keys or any(len(key) != 3 or not is_number(key[2]) for key in keys):
        raise MILError(f'Its lines do not all begin with "instance:bag:label". {_CURE}')
    return _of_labelled_instances(keys, _sparse([line[1:] for line in lines]))


def _text_lines(path: Path, encoding: str | None, most: int | None = None) -> list[str]:
    with opened_text(path, encoding) as file:
        lines = map(str.strip, islice(file, most))
        return [line for line in lines if line and not line.startswith("#")]


def _data_lines(path: Path, encoding: str | None, most: int | None = None) -> list[list[str]]:
    lines = _text_lines(path, encoding, most)
    if lines and "," not in lines[0]:
        return [line.split() for line in lines]
    return [[cell.strip() for cell in row] for row in csv.reader(lines, skipinitialspace=True)]


def _column(lines: SplitLines, place: int) -> np.ndarray:
    return np.array([line[place] for line in lines], object)


def _is_musk(lines: SplitLines) -> bool:
    lines = [line for line in lines if len(line) > 3]
    labels = {line[-1] for line in lines} - {"?", ""}
    if not lines or not all(map(_is_whole, labels)) or not _are_bags(lines, bag=0, instance=1):
        return False
    # Where all is numbers, only a label that never changes within a bag tells bags from classes.
    labelled = {(line[0], line[-1]) for line in lines if line[-1] in labels}
    is_steady = len(labelled) == len(dict(labelled))
    return is_steady or (len(labels) <= 2 and not is_number(lines[0][1]))


def _is_mill(lines: SplitLines) -> bool:
    lines = [line for line in lines if len(line) > 2]
    if not lines or not {line[2] for line in lines} <= {"0", "1", "-1", "+1"}:
        return False
    bags = _column(lines, 1)  # MILL starts a bag wherever the name changes
    in_blocks = np.count_nonzero(bags[1:] != bags[:-1]) + 1 == len(set(bags))
    return in_blocks and _are_bags(lines, bag=1, instance=0)


def _are_bags(lines: SplitLines, bag: int, instance: int) -> bool:
    """Whether one column has names that come again, and the other tells their rows apart."""
    pairs = {(line[bag], line[instance]) for line in lines}
    are_names = all(_is_whole(name) or not is_number(name) for pair in pairs for name in pair)
    return are_names and len(dict(pairs)) < len(lines) and len(pairs) > 0.95 * len(lines)


def _is_whole(text: str) -> bool:
    return bool(re.fullmatch(r"[-+]?\d+(\.0*)?", text))


def _dense(lines: SplitLines) -> np.ndarray:
    for number, line in enumerate(lines, 1):
        if len(line) != len(lines[0]) or not line:
            raise MILError(f"Its instance {number} has not as many values as the first. {_CURE}")
    try:
        return np.array([[np.nan if c in ("?", "") else float(c) for c in line] for line in lines])
    except ValueError as error:
        raise MILError(f"It has text where a number belongs ({error}). {_CURE}") from error


def _sparse(lines: SplitLines) -> Matrix:
    """From pairs of index and value. Indices count from 1, unless there is a 0."""
    text = "\n".join(" ".join(["0", *line]) for line in lines)
    x, _ = load_svmlight_file(BytesIO(text.encode()))
    if x.shape[1] > _MOST_FEATURES:
        raise MILError(f"It has more than {_MOST_FEATURES:,} features, which is the limit.")
    return x


def _of_labelled_instances(keys: SplitLines, x: Matrix) -> Table:
    """`keys` begin with instance, bag and label. A bag is positive if any of its instances is."""
    if short := [number for number, key in enumerate(keys, 1) if len(key) < 3]:
        raise MILError(f"Its instance {short[0]} has no label. {_CURE}")
    bags, labels = _column(keys, 1), _column(keys, 2).astype(float)
    if set(labels) <= {-1, 0, 1}:
        labels = pd.Series(labels).groupby(bags).transform("max").to_numpy()
    return marked_table(
        (StringVariable("bag"), bags),
        *numbered(x),
        [as_class("class", as_texts(ContinuousVariable("class"), labels))],
        [(StringVariable("instance"), _column(keys, 0))],
    )


def mark_label_and_id(table: Table) -> Table:
    """A table that has no header, if it starts with a label and a bag's number."""
    columns = table.domain.attributes
    unnamed = all(var.name == f"Feature {i}" for i, var in enumerate(table.domain, 1))
    if not unnamed or len(columns) < 3:
        return table
    labels, ids = read_texts(table, columns[0]), read_texts(table, columns[1])
    if not len(labels.values) <= len(ids.values) < len(table):
        return table
    if not is_constant_within(labels.codes, ids):
        return table
    x = np.column_stack([_numbers(table, var) for var in columns[2:]])
    bag_id = (StringVariable("bag"), ids.strings())
    return marked_table(bag_id, *numbered(x), [as_class("class", labels)])


def _numbers(table: Table, var: Variable) -> np.ndarray:
    column = table.get_column(var)
    return read_numbers(var.name, as_texts(var, column)) if var.is_discrete else column
