"""The rows that are no instances: units, totals, footnotes, repeated headers, rows with no id."""

import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import islice

import numpy as np
import scipy.sparse as sp
from Orange.data import Table, Variable

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arcsinh import as_in_file
from orangecontrib.mil.files.cells import as_texts, read_texts
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.numerals import is_blank, is_number, is_quantity, is_unit, read_numbers
from orangecontrib.mil.tables import raw_column
from orangecontrib.mil.texts import SEPARATOR, Texts, run_starts, trimmed
from orangecontrib.mil.wording import counted

_SUMS = re.compile(r"(?i)((.* )?(sub)?totals?( \(.*\))?|sum|summe|gesamt):?")
_MEANS = re.compile(r"(?i)(mean|average):?")
_MOST_COLUMNS = 50  # that are added up to tell a row of totals
_MOST_NOTES = 5


def leave_out_strays(
    table: Table, keys: Sequence[Variable], ids: Texts, labels: dict[Variable, Texts]
) -> tuple[Texts, list[Finding]]:
    """`ids`, missing for each row that is not an instance, with notes on those."""
    name = SEPARATOR.join(var.name for var in keys)
    nameless = _filled(table, np.flatnonzero(ids.codes < 0))
    strays = {} if sp.issparse(table.X) else _stray_rows(table, keys, ids, labels)
    messages = [
        f'Left out row {row + 1}, "{ids.values[ids.codes[row]]}", which {strays[row]}.'
        for row in sorted(strays)[:_MOST_NOTES]
    ]
    if len(strays) > _MOST_NOTES:
        messages[-1] += f" So were {counted(len(strays) - _MOST_NOTES, 'later row')} of such kinds."
    notes = [Finding("stray-rows", message) for message in messages]
    gone = {ids.values[ids.codes[row]] for row in strays}
    ids = ids.renamed(None if value in gone else value for value in ids.values)
    if not ids.values:
        raise MILError(f'No row has a bag id in "{name}". Choose another column as the bag id.')
    if len(nameless) >= max(2, len(ids.values)) and ids.counts().max() == 1:
        raise MILError(
            f'"{name}" is empty in {counted(len(nameless), "row")}, such as row {nameless[0] + 1}, '
            "and no id comes twice. If an id stands only on its bag's first row, fill it down."
        )
    if len(nameless):
        message = f'Left out {counted(len(nameless), "row")} with no id in "{name}"'
        notes.append(Finding("missing-ids", f"{message}, starting at row {nameless[0] + 1}."))
    return ids, notes


def holds_units(table: Table, row: int, keys: Sequence[Variable] = ()) -> bool:
    """Whether a row has no number, and has text above a column of numbers."""
    cells = _cells(table, row, keys)
    if len(table) < 4 or any(map(is_quantity, cells.values())):
        return False
    below = [_cells(table, other, keys) for other in (2, 3)]
    return any(
        is_unit(cell) and all(is_number(other.get(name, "")) for other in below)
        for name, cell in cells.items()
    )


def _filled(table: Table, rows: np.ndarray) -> np.ndarray:
    """Those of `rows` that hold anything. Nothing is lost with the others."""
    if not len(rows) or sp.issparse(table.X):
        return rows
    empty = rows
    for var in table.domain:
        empty = empty[as_texts(var, raw_column(table, var)[empty]).codes < 0]
        if not len(empty):
            return rows
    return np.setdiff1d(rows, empty, assume_unique=True)


def _stray_rows(
    table: Table, keys: Sequence[Variable], ids: Texts, labels: dict[Variable, Texts]
) -> dict[int, str]:
    """What each does. A name or a place makes a row a suspect, and only its cells convict it."""
    counts, strays = ids.counts(), {}
    header = SEPARATOR.join(trimmed(var.name) for var in keys)
    if header in ids.values:
        row = int(np.argmax(ids.codes == ids.values.index(header)))
        if any(trimmed(name) == cell for name, cell in _cells(table, row, keys).items()):
            strays[row] = "repeats the header"
    for row in {*range(len(table))[:2], *range(len(table))[-5:]} - set(strays):
        code = ids.codes[row]
        if code < 0 or counts[code] > 1 or is_labelled(row, labels):
            continue
        if all(map(is_blank, _cells(table, row, keys).values())):
            if counts.max() > 1 and not _is_built_like_others(code, ids.values, counts):
                strays[row] = "has no values"
        elif row < 2 and holds_units(table, row, keys):
            strays[row] = "holds units"
    return strays | dict.fromkeys(_totals(table, ids, counts, {*keys, *labels}), "holds totals")


def _cells(table: Table, row: int, keys: Sequence[Variable]) -> dict[str, str]:
    """The row's filled cells beside its id."""
    instance = table[row]
    cells = {var.name: trimmed(str(instance[var])) for var in table.domain if var not in keys}
    return {name: cell for name, cell in cells.items() if cell != "?"}


def is_labelled(row: int, labels: dict[Variable, Texts]) -> bool:
    """With a label that other rows have too, which "class" in a row of units is not."""
    return any(
        texts.codes[row] >= 0 and texts.counts()[texts.codes[row]] > 1 for texts in labels.values()
    )


def _is_built_like_others(code: int, ids: Sequence[str], counts: np.ndarray) -> bool:
    """As "P12" is among "P1" and "P2", and a footnote is not."""

    def build(text: str) -> str:
        return re.sub(r"\d+", "0", re.sub(r"[^\W\d_]+", "a", text))

    return build(ids[code]) in {build(ids[other]) for other in np.flatnonzero(counts > 1)[:1000]}


def _totals(table: Table, ids: Texts, counts: np.ndarray, skipped: set[Variable]) -> list[int]:
    """The rows of each id that is named like totals, if all of them hold totals."""
    are_means = np.array([*(bool(_MEANS.fullmatch(value)) for value in ids.values), False])
    named = are_means | np.array([*(bool(_SUMS.fullmatch(value)) for value in ids.values), False])
    named[:-1] &= counts <= len(counts)  # there is at most one subtotal to a bag
    if not named.any():
        return []
    rows = np.flatnonzero(named[ids.codes])
    addends = (ids.codes >= 0) & ~named[ids.codes]
    starts, stops = _stretches(rows, ids)
    n_rows = _within(addends, starts, stops)
    # For each stretch and row: how many numbers the row has, and how many of them are each total.
    numbers, sums, copies, means, others = np.zeros((5, *starts.shape), int)
    for column in islice(_number_columns(table, skipped), _MOST_COLUMNS):
        own, known = column[rows], addends & np.isfinite(column)
        column = np.where(known, column, 0)
        total, n, filled = (_within(each, starts, stops) for each in (column, known, column != 0))
        counts_here = np.isfinite(own) & (
            (own != 0) | (filled > 0)
        )  # zeros under zeros say nothing
        is_sum = counts_here & _rounds_to(total, own, 1e-3)
        is_mean = counts_here & _rounds_to(total / np.maximum(n, 1), own, 0) & (n > 1)
        numbers += counts_here
        sums += is_sum & (filled > 1)
        copies += is_sum & (filled == 1)  # the sum of one number, which may well be chance
        means += is_mean
        others += counts_here & ~is_sum & (is_mean | (own == n_rows))  # averages and counts
    by_sums = (sums > 0) & (2 * (sums + copies + others) >= numbers)
    by_sums |= (copies > 1) & (copies + others == numbers)
    by_means = (means > 0) & (means == numbers)
    holds = np.where(are_means[ids.codes[rows]], by_means, by_sums).any(axis=0)
    return rows[~np.isin(ids.codes[rows], ids.codes[rows[~holds]])].tolist()


def _stretches(rows: np.ndarray, ids: Texts) -> tuple[np.ndarray, np.ndarray]:
    """Stretches × rows: the whole table, and on either side the next bag or all to the next row."""
    end, edges = len(ids.codes), run_starts(ids.codes)
    edges = np.append(edges[ids.codes[edges] >= 0], [end, end])
    place = np.searchsorted(edges, rows, side="right") - 1
    before, after = edges[np.maximum(place - 1, 0)], edges[place + 2]
    starts = [np.zeros_like(rows), before, np.append(0, rows[:-1]), rows, rows]
    stops = [np.full_like(rows, end), rows, rows, after, np.append(rows[1:], end)]
    return np.array(starts), np.array(stops)


def _within(column: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
    running = np.append(0, np.cumsum(column))
    return running[stops] - running[starts]


def _rounds_to(exact: np.ndarray, shown: np.ndarray, tolerance: float) -> np.ndarray:
    """`tolerance` allows for addends that were rounded after they were added up."""
    close = np.isclose(shown, exact, rtol=max(tolerance, 1e-9), atol=0)
    for decimals in range(7):
        close |= (exact.round(decimals) == shown) & (shown != 0)
    return close


def _number_columns(table: Table, skipped: set[Variable]) -> Iterator[np.ndarray]:
    """Also those that a decimal comma or a row of units has made text."""
    for var in table.domain:
        if var in skipped or var.is_time:
            continue
        if var.is_continuous:
            yield as_in_file(var, table.get_column(var))[1]
            continue
        texts = read_texts(table, var)
        texts = texts.renamed(value if is_number(value) else None for value in texts.values)
        if texts.values:
            with suppress(MILError):  # the repairs will say what is wrong with the column
                yield read_numbers(var.name, texts)
