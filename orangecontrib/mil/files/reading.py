"""`read_instances`: from the files of a study, or from one file, to a table of instances."""

import math
import re
from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path

import numpy as np
import pandas as pd
from Orange.data import DiscreteVariable, Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.arcsinh import put_on_scale
from orangecontrib.mil.files.contents import Columns, Contents, contents_of
from orangecontrib.mil.files.folders import (
    FOLDER,
    Sample,
    Where,
    check_source,
    is_one_file,
    label_in_name,
    list_samples,
    named,
    shared_columns,
    without_sheets,
)
from orangecontrib.mil.files.formats import open_file
from orangecontrib.mil.files.headerless import mark_label_and_id
from orangecontrib.mil.files.headers import one_column_error
from orangecontrib.mil.files.joining import Joined, check_rows, join, sampled, table_of
from orangecontrib.mil.files.opening import extension, naming, unpacked
from orangecontrib.mil.files.recipe import mark_options
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.marks import BAG_ID, with_role
from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.tables import assemble
from orangecontrib.mil.texts import natural_key

FILE = "file"
_LOOKING = 0.1  # the share of the progress that looking into the files takes


@dataclass(frozen=True)
class Options:
    """Those of `read_instances`."""

    compensate: bool = True
    arcsinh: float | None = None
    max_rows: int | None = None
    label_from: str | None = None

    def __post_init__(self) -> None:
        if self.arcsinh is not None and not _is_positive(self.arcsinh, Real):
            raise MILError(
                f"arcsinh is {self.arcsinh!r}. Give a cofactor above 0, such as 5 for mass and "
                "150 for flow cytometry, or None."
            )
        if self.max_rows is not None and not _is_positive(self.max_rows, Integral):
            raise MILError(f"max_rows is {self.max_rows!r}. Give a whole number above 0, or None.")
        if self.label_from is not None:
            check_source(self.label_from)


def _is_positive(value: float, kind: type) -> bool:
    return isinstance(value, kind) and not isinstance(value, bool) and 0 < value < math.inf


@dataclass(frozen=True, eq=False)
class Loaded:
    """`samples` are the files that are bags, by id, and `sizes` the rows read from each."""

    table: Table
    notes: list[str]
    samples: dict[str, Sample] = field(default_factory=dict)
    sizes: list[int] = field(default_factory=list)
    paths: list[Path] = field(default_factory=list)  # of all files of a folder, samples or not


def read_instances(
    path: Where,
    *,
    compensate: bool = True,
    arcsinh: float | None = None,
    max_rows: int | None = None,
    label_from: str | None = None,
) -> Table:
    """A table with a row for each instance.

    path: one file, whose bag id and label are marked where its format has them; or a folder, a
        pattern or a list, in which each file is a bag and the meta "file" is its id.
    compensate: whether to apply an FCS file's own spillover matrix.
    arcsinh: a cofactor c, to take arcsinh(x / c) of the markers: not of scatter, times, places
        or ids. `make_bags` takes it back from whatever else turns out to be no feature.
    max_rows: how many rows to draw from each file that has more. The draw is seeded.
    label_from: "folder" for each file's subfolder, or a regular expression that finds the label
        in its name, such as "sick|well".

    Files and columns that are left out are named in a `MILWarning`.
    """
    loaded = load_study(path, Options(compensate, arcsinh, max_rows, label_from))
    warn(loaded.notes)
    return loaded.table


def load_study(where: Where, options: Options, progress: Progress = SILENT) -> Loaded:
    """`read_instances`, with its warnings as notes."""
    path = Path(where) if is_one_file(where) else None  # type: ignore[arg-type]
    if path and extension(path) != ".fcs" and options.label_from is None:
        loaded = _load_table(path, options, progress)
    else:
        loaded = _load_samples(list_samples(where, progress), options, progress)
    if options.arcsinh is not None:
        put_on_scale(loaded.table, options.arcsinh)
    plain = vars(Options(label_from=options.label_from))
    mark_options(loaded.table.domain, {k: v for k, v in vars(options).items() if v != plain[k]})
    return labelled(loaded, options.label_from)


def _load_table(path: Path, options: Options, progress: Progress) -> Loaded:
    notes: list[str] = []
    with naming(path.name):
        file = open_file(path, False, options.compensate, notes)
    if isinstance(file, Table):
        table = file if options.max_rows is None else file[sampled(len(file), options.max_rows)]
    else:
        notes += _doubts({path.name: file})
        table = table_of(join({path.name: file}, file.names, options.max_rows, progress, notes))
    with naming(path.name):
        if len(table.domain) == 1 and len(table):
            raise one_column_error(next(iter(table.domain)).name)
        table = mark_label_and_id(table)
    table.name = unpacked(path).stem
    return Loaded(table, notes)


def _load_samples(samples: dict[str, Sample], options: Options, progress: Progress) -> Loaded:
    notes: list[str] = []
    listed_paths = [sample.path for sample in samples.values()]
    files = _look_into(samples, options, progress.part(0, _LOOKING), notes)
    files = without_sheets(files, notes)
    notes += _doubts(files)
    numbering = {name for file in files.values() for name in file.numbering}
    columns = {name: [n for n in f.names if n not in numbering] for name, f in files.items()}
    summed: list[str] = []
    joined = join(
        {name: without_totals(file, partial(summed.append, name)) for name, file in files.items()},
        shared_columns(columns, notes),
        options.max_rows,
        progress.part(_LOOKING, 1),
        notes,
    )
    if summed:
        notes.append(f"Left out the totals or means at the end of {named(sorted(summed))}.")
    sizes = dict(zip(files, joined.sizes, strict=True))
    if empty := [name for name, size in sizes.items() if not size]:
        if len(empty) == len(files):
            raise MILError(f"There are no rows in {named(empty)}. Export the files again.")
        notes.append(f"Left out {named(empty)}, with no rows.")
    samples = {name: samples[name] for name, size in sizes.items() if size}
    joined = joined._replace(sizes=[size for size in joined.sizes if size])
    table = table_of(_with_ids(joined, list(samples)))
    paths = [sample.path for sample in samples.values()]
    folder = paths[0].parents[1 if next(iter(samples.values())).folder else 0]
    table.name = folder.name if len(paths) > 1 else unpacked(paths[0]).stem
    return Loaded(table, notes, samples, joined.sizes, listed_paths)


def _doubts(files: Mapping[str, Contents]) -> list[str]:
    shifted = [name for name, file in files.items() if file.may_be_shifted]
    message = (
        f"The header of {named(shifted)} is one cell short, so the first column is taken for row "
        "names, as R writes them. If another column lacks its name, add that."
    )
    return [message] if shifted else []


def _look_into(
    samples: Mapping[str, Sample], options: Options, progress: Progress, notes: list[str]
) -> dict[str, Contents]:
    """Each file's columns and size, so that a study is refused before its rows are parsed."""
    names, sizes = list(samples), []
    endings = Counter(extension(sample.path) for sample in samples.values())

    def look(_: None, i: int, progress: Progress) -> Contents | None:
        path = samples[names[i]].path
        try:
            with naming(names[i]):
                file = open_file(path, True, options.compensate, notes)
                file = contents_of(file) if isinstance(file, Table) else file
        except MILError:
            if extension(path) == ".txt" and 2 * endings[".txt"] <= len(names):
                notes.append(f'Left out "{names[i]}", which is no table.')
                return None
            raise
        sizes.append(min(file.n_rows, options.max_rows or file.n_rows))
        check_rows(sum(sizes))
        return file

    files = run_jobs(look, None, range(len(names)), -1, progress, share_memory=True)
    return {name: file for name, file in zip(names, files, strict=True) if file is not None}


def _with_ids(joined: Joined, ids: list[str]) -> Joined:
    """The file is the bag id, whatever ids the rows have. A column called "file" gives way."""
    variables = joined.features + [var for var, _ in joined.labels + joined.metas]
    other = get_unique_names([FILE, *(var.name for var in variables)], FILE)

    def aside(var: Variable) -> Variable:
        return with_role(var.copy(name=other) if var.name == FILE else var, None)

    bag_id = with_role(StringVariable(FILE), BAG_ID), np.repeat(np.array(ids, object), joined.sizes)
    return joined._replace(
        features=list(map(aside, joined.features)),
        labels=[(aside(var), column) for var, column in joined.labels],
        metas=[bag_id, *((aside(var), column) for var, column in joined.metas)],
    )


def labelled(loaded: Loaded, label_from: str | None) -> Loaded:
    """With each file's label as the class. The matrix is shared, so this is quick."""
    if label_from is None or not loaded.samples:
        return loaded
    labels = {name: label_in_name(sample, label_from) for name, sample in loaded.samples.items()}
    notes = loaded.notes
    if unlabelled := [name for name, label in labels.items() if not label]:
        place = "subfolder" if label_from == FOLDER else "name"
        notes = [*notes, f"No label is found in the {place} of {named(unlabelled)}."]
    classes = sorted(set(labels.values()) - {""}, key=natural_key)
    if not classes:
        return replace(loaded, notes=notes)
    rows, domain = loaded.table, loaded.table.domain
    var = DiscreteVariable(get_unique_names(domain, "label"), classes)
    y = np.repeat([var.to_val(label) for label in labels.values()], loaded.sizes).astype(float)
    metas = np.column_stack([rows.metas, rows.Y]) if domain.class_vars else rows.metas
    domain = Domain(domain.attributes, var, domain.metas + domain.class_vars)
    table = assemble(domain, rows.X, metas, rows.ids, y)
    table.name = rows.name
    return replace(loaded, table=table, notes=notes)


# --- The totals or means that end a sample's file, and would pass for its largest instance

_WORD = re.compile(r"(?i)\s*((grand )?totals?|sum|summe|gesamt|mean|average):?\s*")
_LAST_ROWS = 5  # ImageJ ends with Mean, SD, Min and Max


def without_totals(file: Contents, tell: Callable[[], None]) -> Contents:
    def read() -> Columns:
        columns = file.read()
        end = _first_total(list(columns.values()))
        if end is None:
            return columns
        tell()
        return {name: column[:end] for name, column in columns.items()}

    return replace(file, read=read)


def _first_total(columns: list[np.ndarray]) -> int | None:
    """A word makes a row a suspect, and only its numbers convict it."""
    n_rows = len(columns[0])
    for row in range(max(n_rows - _LAST_ROWS, 2), n_rows):
        if any(_WORD.fullmatch(str(column[row])) for column in columns if column.dtype == object):
            numbers = (pd.to_numeric(column[: row + 1], errors="coerce") for column in columns)
            fits = [_sums_up(column) for column in numbers if np.nan_to_num(column[-1])]
            if fits and 2 * sum(fits) >= len(fits):
                return row
    return None


def _sums_up(column: np.ndarray) -> bool:
    total, count = np.nansum(column[:-1]), max(np.count_nonzero(~np.isnan(column[:-1])), 1)
    return bool(np.isclose([total, total / count], column[-1], rtol=1e-3, atol=1e-3).any())
