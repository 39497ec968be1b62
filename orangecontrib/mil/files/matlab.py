"""Instances from MATLAB files: Andrews' layout, PRTools' MIL toolbox, and cell arrays of bags."""

import pickle
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import psutil
import scipy.sparse as sp
from Orange.data import ContinuousVariable, StringVariable, Table
from scipy.io.matlab import MatlabObject, MatlabOpaque

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.cells import as_texts
from orangecontrib.mil.files.contents import as_class, marked_table, numbered
from orangecontrib.mil.files.joining import check_rows
from orangecontrib.mil.files.opening import opened
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.tables import Filled
from orangecontrib.mil.texts import Texts, trimmed
from orangecontrib.mil.wording import listed

_SAVE_AGAIN = (
    "In MATLAB, put the instances, and each one's bag id and label, in plain arrays and run "
    "save('data.mat', 'features', 'bag_ids', 'labels', '-v7')."
)
_DAMAGED = "The file is damaged or cut off, or is not a MATLAB file ({}). Get it again."
# SciPy's reader trusts the sizes and types that a file states, and crashes on wrong ones.
_CHILD = """
import io, pickle, sys
from scipy.io import loadmat
try:
    result = loadmat(io.BytesIO(sys.stdin.buffer.read()), simplify_cells=True)
except NotImplementedError:
    result = None
except Exception as error:
    result = str(error) or type(error).__name__
pickle.dump(result, sys.stdout.buffer)
"""
_MOST_INFLATION = 1100  # deflate shrinks nothing more than 1032 times


def read_mat(path: Path) -> Table:
    content = _load(path)
    if {"features", "bag_ids", "labels"} <= content.keys():
        labels = as_texts(*_column("class", content["labels"]))
        return _table(content["features"], content["bag_ids"], labels)
    for value in map(_fields, content.values()):
        if {"data", "nlab"} <= value.keys() and "milbag" in _fields(value.get("ident")):
            return _table(value["data"], _fields(value["ident"])["milbag"], _prtools_labels(value))
    if any(isinstance(value, MatlabOpaque) for value in content.values()):
        raise MILError(f"The file holds an object that only MATLAB can open. {_SAVE_AGAIN}")
    cells = [name for name, value in content.items() if _is_bags_and_labels(value)]
    if len(cells) > 1:
        raise MILError(f"The file holds several sets of bags, {listed(cells)}. Save each apart.")
    if cells:
        return _of_cells(content[cells[0]])
    names = listed([name for name in content if not name.startswith("__")]) or "nothing"
    raise MILError(f"The file holds {names}, which is no known layout of bags. {_SAVE_AGAIN}")


def _load(path: Path) -> dict[str, Any]:
    with opened(path) as file:
        data = file.read()
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, "-P", "-c", _CHILD],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
    ) as child:
        answer = _answer(child, data)
    if child.returncode:
        raise MILError(_DAMAGED.format("its reader crashed"))
    content = pickle.loads(answer)
    if content is None:
        raise MILError(f"The file is in MATLAB's format 7.3. {_SAVE_AGAIN}")
    if isinstance(content, str):
        raise MILError(_DAMAGED.format(content[:200]))
    return content


def _answer(child: subprocess.Popen, data: bytes) -> bytes:
    """The child's output, unless it takes more memory or time than a file of this size can."""
    most_bytes, deadline = (
        5e8 + _MOST_INFLATION * len(data),
        time.monotonic() + 120 + len(data) / 1e6,
    )
    with ThreadPoolExecutor(1) as pool:
        talk = pool.submit(child.communicate, data)
        while not wait([talk], 0.05).done:
            with suppress(psutil.Error):
                used = psutil.Process(child.pid).memory_info().rss
                if used > most_bytes or time.monotonic() > deadline:
                    child.kill()
    return talk.result()[0]


def _fields(value: Any) -> dict[str, Any]:
    """Of a struct, or of an object of the old kind, which is a struct with a class name."""
    if isinstance(value, MatlabObject):
        value = value.item()
    return vars(value) if hasattr(value, "_fieldnames") else value if type(value) is dict else {}


def _prtools_labels(dataset: dict[str, Any]) -> Texts:
    """`nlab` has a column for each list of names. It counts from 1, and is 0 for no label."""
    if (kind := str(dataset.get("labtype", "crisp"))) != "crisp":
        raise MILError(f'The file\'s labels are of the type "{kind}", not classes. {_SAVE_AGAIN}')
    nlab, names = np.asarray(dataset["nlab"]), np.atleast_1d(dataset.get("lablist", []))
    if names.ndim == 2 and names.dtype == object:  # a row for each list, then the current's number
        current, n_lists = int(names[-1, 1]) - 1, len(names) - 1
        if not 0 <= current < n_lists or (n_lists > 1 and nlab.shape[-1] != n_lists):
            raise MILError(f"The file's label lists do not fit its labels. {_SAVE_AGAIN}")
        nlab, names = nlab.reshape(-1, n_lists)[:, current], names[current, 0]
    elif nlab.ndim > 1:
        raise MILError(f"The file has several label lists, and none is current. {_SAVE_AGAIN}")
    numbers = as_texts(*_column("class", np.where(nlab > 0, nlab, np.nan)))
    texts = as_texts(*_column("class", names)).strings()
    named = {str(i): trimmed(name) for i, name in enumerate(texts, 1) if name}
    return numbers.renamed(named.get(number, number) for number in numbers.values)


def _is_bags_and_labels(value: Any) -> bool:
    if type(value) is not np.ndarray or value.dtype != object or value.shape[1:] != (2,):
        return False
    return all(np.size(label) == 1 for label in value[:, 1]) and any(map(np.ndim, value[:, 0]))


def _of_cells(cells: np.ndarray) -> Table:
    """A row for each bag. Published files repeat the label in the instances' last column."""
    bags = [np.atleast_2d(np.asarray(_dense(bag), float)) for bag in cells[:, 0]]
    if len({bag.shape[1] for bag in bags}) > 1:
        raise MILError(f"The file's bags are empty or differ in their columns. {_SAVE_AGAIN}")
    labels = as_texts(*_column("class", np.array(cells[:, 1].tolist())))
    owners = np.repeat(np.arange(len(bags)), [len(bag) for bag in bags])
    x, metas = np.concatenate(bags), []
    highest = np.array([bag[:, -1].max() for bag in bags])
    pairs = set(zip(highest, labels.codes, strict=True))
    few = len(np.unique(x[:, -1])) == len(pairs) == len(labels.values) == len(set(highest))
    are_labels = {*highest} <= {-1, 0, 1} or all(
        number_text(number) == labels.values[code] for number, code in pairs
    )
    if few and are_labels and x.shape[1] > 1:
        x, metas = x[:, :-1], [(ContinuousVariable("instance label"), x[:, -1])]
    bag_id = ContinuousVariable("bag"), owners + 1.0
    return marked_table(bag_id, *numbered(x), [as_class("class", labels.take(owners))], metas)


def _checked(matrix: Any) -> Any:
    """SciPy's compiled code follows a sparse matrix's indices unchecked."""
    matrix.check_format(full_check=True)
    if (np.diff(matrix.indptr) < 0).any():  # not checked where there are no values
        raise MILError(_DAMAGED.format("a sparse matrix is invalid"))
    return matrix


def _dense(values: Any) -> Any:
    if not sp.issparse(values):
        return values
    rows, columns = values.shape
    check_rows(rows)
    require_memory(8 * rows * columns, "A matrix in the file", "Get the file again.")
    return _checked(values).toarray()


def _column(name: str, values: Any) -> Filled:
    values = np.ravel(_dense(values))
    if values.dtype.kind in "OU":
        return StringVariable(name), values.astype(str).astype(object)
    return ContinuousVariable(name), values.astype(float)


def _table(x: Any, ids: Any, labels: Texts) -> Table:
    bag_id = _column("bag", ids)
    n_rows = len(bag_id[1])
    if sp.issparse(x):
        _checked(x)
    else:
        x = np.asarray(x, float)
        x = x if x.ndim == 2 else x.reshape((1, -1) if n_rows == 1 else (-1, 1))
    if not x.shape[0] == n_rows == len(labels.codes):
        raise MILError(
            f"The file has {x.shape[0]} rows of features, {n_rows} bag ids and "
            f"{len(labels.codes)} labels, which must be as many. {_SAVE_AGAIN}"
        )
    return marked_table(bag_id, *numbered(x), [as_class("class", labels)])
