"""The columns of one or many files as one table, whose matrix is made once."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from Orange.data import ContinuousVariable, Domain, StringVariable, Table, Variable

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.cells import as_texts
from orangecontrib.mil.files.contents import Contents, as_cells, is_two_codes, typed
from orangecontrib.mil.files.numerals import is_blank, is_number
from orangecontrib.mil.files.opening import naming
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.memory import free_bytes, require_memory
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.tables import Filled, offsets_of, size_limit
from orangecontrib.mil.wording import counted, listed

MOST_ROWS = 100_000_000
ROOM_TO_LEARN = 2.5  # times the rows' own memory
FEWEST_DRAWN = 100  # from a file. If not even those fit, the study is refused
FEWER_ROWS = "Read fewer files, or sample rows from each (max_rows)."
_CELLS_A_BLOCK = 1 << 15  # 256 kB, so that turning columns into rows stays in the cache


class Joined(NamedTuple):
    """`x` has the `features`; the other columns stand apart. `sizes` are each file's rows."""

    features: list[Variable]
    x: np.ndarray
    labels: list[Filled]
    metas: list[Filled]
    sizes: list[int]


def sampled(n_rows: int, max_rows: int | None) -> np.ndarray | slice:
    """The same rows in every run and under every NumPy, whatever other files are read."""
    if max_rows is None or n_rows <= max_rows:
        return slice(None)
    return np.sort(np.random.RandomState(0).choice(n_rows, max_rows, replace=False))


def check_rows(n_rows: int) -> None:
    if n_rows > MOST_ROWS:
        raise MILError(f"There are more than {MOST_ROWS:,} rows, which is the limit. {FEWER_ROWS}")


def join(
    files: Mapping[str, Contents],
    names: Sequence[str],
    max_rows: int | None,
    progress: Progress,
    notes: list[str],
) -> Joined:
    """The columns called `names`, which all the files have, one file below another."""
    titles, contents = list(files), list(files.values())
    starts = offsets_of([min(file.n_rows, max_rows or file.n_rows) for file in contents])
    n_rows = int(starts[-1])
    check_rows(n_rows)
    job = f"Reading {counted(n_rows, 'row')} of {counted(len(names), 'column')}"
    require_memory(8 * n_rows * (len(names) + 2), job, FEWER_ROWS)
    x = np.empty((n_rows, len(names)))

    def fill(x: np.ndarray, i: int, progress: Progress) -> tuple[int, dict[str, np.ndarray]]:
        with naming(titles[i]):
            return _fill(x[starts[i] : starts[i + 1]], contents[i], names, max_rows)

    parts = run_jobs(fill, x, range(len(contents)), -1, progress, share_memory=True)
    sizes, texts = [size for size, _ in parts], [cells for _, cells in parts]
    spans = [slice(start, start + size) for start, size in zip(starts, sizes, strict=False)]
    declared = {v.name: (v, file.declared) for file in reversed(contents) for v in file.declared}
    features: dict[int, tuple[Variable, np.ndarray | None]] = {}
    labels, metas = [], []
    for place, name in enumerate(names):
        stated, domain = declared.get(name) or (None, Domain([]))
        column = [cells.get(name, x[span, place]) for cells, span in zip(texts, spans, strict=True)]
        notes += _stray_text(name, dict(zip(titles, column, strict=True)))
        var, values = _variable(name, column, stated, place == 0)
        if stated in domain.class_vars:
            labels.append((var, np.concatenate(column) if values is None else values))
        elif var.is_string or stated in domain.metas:
            metas.append((var, np.concatenate(column) if values is None else values))
        else:
            features[place] = var, values
    del column
    while features and _is_padding(*features[max(features)]):
        features.popitem()
    _close_gaps(x, spans, list(features))
    for place, (_, values) in enumerate(features.values()):
        if values is not None:
            x[:, place] = values
    return Joined([var for var, _ in features.values()], x, labels, metas, sizes)


def _fill(
    x: np.ndarray, file: Contents, names: Sequence[str], max_rows: int | None
) -> tuple[int, dict[str, np.ndarray]]:
    """Writes the file's numbers to the top of `x`. Gives its number of rows, and its text."""
    read = file.read()
    rows = sampled(len(read[names[0]]), max_rows)
    columns = [read[name][rows] for name in names]
    size = len(columns[0])
    if size > len(x):
        raise MILError("It has changed, or ends its lines in several ways. Save it again.")
    numeric = [(place, column) for place, column in enumerate(columns) if column.dtype != object]
    step = max(_CELLS_A_BLOCK // len(names), 256)
    for start in range(0, size, step):
        block = slice(start, min(start + step, size))
        for place, column in numeric:
            x[block, place] = column[block]
    return size, {name: c for name, c in zip(names, columns, strict=True) if c.dtype == object}


def _variable(
    name: str, parts: Sequence[np.ndarray], stated: Variable | None, is_first: bool
) -> tuple[Variable, np.ndarray | None]:
    """A column's variable, and its values unless they are the numbers in `parts`."""
    is_numeric = all(part.dtype != object for part in parts)
    if is_numeric and stated is not None and stated.is_continuous:
        return stated, None
    if is_numeric and not is_two_codes(parts):
        return ContinuousVariable(name), None
    cells = np.concatenate([part if part.dtype == object else as_cells(part) for part in parts])
    return typed(name, cells, stated, is_first)


def _stray_text(name: str, parts: Mapping[str, np.ndarray]) -> list[str]:
    """Names a file that has words in a column where others have numbers."""
    if any(part.dtype != object for part in parts.values()):
        for title, part in parts.items():
            for cell in as_texts(StringVariable(name), part).values if part.dtype == object else ():
                if not is_number(cell) and not is_blank(cell):
                    return [f'"{title}" has {listed([cell])} in "{name}", among numbers.']
    return []


def _is_padding(var: Variable, values: np.ndarray | None) -> bool:
    """A column with neither a name nor values, as a separator at the end of each line makes."""
    return var.name.startswith("Feature ") and values is not None and bool(np.isnan(values).all())


def _close_gaps(x: np.ndarray, spans: Sequence[slice], places: list[int]) -> None:
    """Shrinks `x`, where it lies, to these rows and columns. No view of it may be in use."""
    shape = sum(span.stop - span.start for span in spans), len(places)
    if shape == x.shape:
        return
    end = 0
    step = max(_CELLS_A_BLOCK // x.shape[1], 1)
    for span in spans:
        for start in range(span.start, span.stop, step):
            block = np.take(x[start : min(start + step, span.stop)], places, axis=1).ravel()
            x.reshape(-1)[end : end + len(block)] = block
            end += len(block)
    x.resize(shape, refcheck=False)


def table_of(joined: Joined) -> Table:
    """Unlike `Table.from_numpy`, this makes no pass over the matrix."""
    features, x, labels, metas, _ = joined
    domain = Domain([], [var for var, _ in labels], [var for var, _ in metas])
    y, values = np.empty((len(x), len(labels))), np.empty((len(x), len(metas)), object)
    for array, columns in ((y, labels), (values, metas)):
        for place, (_, column) in enumerate(columns):
            array[:, place] = column
    table = Table.from_numpy(domain, np.empty((len(x), 0)), y, values)
    with table.unlocked_reference():
        table.domain, table.X = Domain(features, domain.class_vars, domain.metas), x
    return table


def rows_that_fit(sizes: Sequence[int], n_columns: int) -> int | None:
    """The round number to draw from each file, or None if all rows leave room to learn from."""
    row_bytes, free = 8 * (n_columns + 2), free_bytes()
    if sum(sizes) <= min(free / (ROOM_TO_LEARN * row_bytes), MOST_ROWS):
        return None
    total = min(free / (2 * ROOM_TO_LEARN * row_bytes), MOST_ROWS // 10)
    limit = size_limit(np.array(sizes), int(total))
    unit = 10 ** (len(str(limit)) - 1)
    return limit // unit * unit if limit >= FEWEST_DRAWN else None
