"""`read_instances`: from the files of a study, or from one file, to a table of instances."""

import json
import math
import os
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from numbers import Integral, Real
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from Orange.data import DiscreteVariable, Domain, StringVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.calls import Call, call_of, changed, with_call
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.arcsinh import put_on_scale
from orangecontrib.mil.files.compensation import ALWAYS, require_one_compensation, settle_channels
from orangecontrib.mil.files.contents import Columns, Contents, contents_of
from orangecontrib.mil.files.folders import (
    FOLDER,
    Sample,
    Where,
    as_text,
    check_source,
    is_one_file,
    label_in_name,
    list_samples,
    without_sheets,
)
from orangecontrib.mil.files.formats import CYTOMETRY, open_file
from orangecontrib.mil.files.headerless import mark_label_and_id
from orangecontrib.mil.files.headers import one_column_error
from orangecontrib.mil.files.joining import (
    FEWER_ROWS,
    Joined,
    join,
    rows_that_fit,
    sampled,
    table_of,
)
from orangecontrib.mil.files.matching import Matched, Renaming, match_columns, renamed
from orangecontrib.mil.files.opening import ReadState, extension, naming, unpacked
from orangecontrib.mil.files.recipe import Recipe, mark_options, require_unscaled
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.marks import BAG_ID, with_role
from orangecontrib.mil.memory import within_memory
from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.tables import assemble
from orangecontrib.mil.texts import natural_key
from orangecontrib.mil.wording import named

FILE = "file"
_AS_JSON = "sheet", "columns"
_LOOKING = 0.1  # the share of the progress that looking into the files takes


@dataclass(frozen=True)
class Options:
    """Those of `read_instances`."""

    compensate: bool | str = True
    arcsinh: float | None = None
    max_rows: int | None = None
    label_from: str | None = None
    encoding: str | None = None
    sheet: str | int | None = None
    columns: Renaming | None = None

    def __post_init__(self) -> None:
        if self.compensate not in (True, False, ALWAYS):
            raise MILError(f'compensate is {self.compensate!r}. Give True, False or "{ALWAYS}".')
        if self.arcsinh is not None and not _is_positive(self.arcsinh, Real):
            raise MILError(
                f"arcsinh is {self.arcsinh!r}. Give a cofactor above 0, such as 5 for mass and "
                "150 for flow cytometry, or None."
            )
        if self.max_rows is not None and not _is_positive(self.max_rows, Integral):
            raise MILError(f"max_rows is {self.max_rows!r}. Give a whole number above 0, or None.")
        if self.label_from is not None:
            check_source(self.label_from)
        try:
            "".encode("utf-8" if self.encoding is None else self.encoding)
        except (LookupError, TypeError, ValueError):
            raise MILError(
                f'encoding is {self.encoding!r}. Give a name such as "cp1251" or "shift_jis".'
            ) from None
        if isinstance(self.sheet, bool) or not isinstance(self.sheet, str | Integral | None):
            raise MILError(f"sheet is {self.sheet!r}. Give its name, or its place counted from 0.")
        is_mapping = isinstance(renaming := self.columns or {}, Mapping)
        if not is_mapping or not all(
            isinstance(v, str | None) and v != "" for v in renaming.values()
        ):
            raise MILError(
                f'columns is {renaming!r}. Give such as {{"CD8a": "CD8", "Junk": None}}.'
            )

    @classmethod
    def of_recipe(cls, recipe: Recipe) -> "Options":
        stored = recipe.options
        return cls(**stored | {k: json.loads(stored[k]) for k in _AS_JSON if k in stored})

    def for_recipe(self) -> dict[str, Any]:
        """Those that differ from the defaults, as a variable's attributes can hold them. Whether a
        study's files need their matrices is asked anew for each."""
        plain = vars(Options(self.compensate or True, label_from=self.label_from))
        given = {name: value for name, value in vars(self).items() if value != plain[name]}
        return given | {k: json.dumps(given[k], default=int) for k in _AS_JSON if k in given}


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
    joined: dict[str, str] = field(default_factory=dict)  # these two are as in `Matched`
    uneven: dict[str, list[str]] = field(default_factory=dict)


def read_instances(
    path: Where,
    *,
    compensate: bool | str = True,
    arcsinh: float | None = None,
    max_rows: int | None = None,
    label_from: str | None = None,
    encoding: str | None = None,
    sheet: str | int | None = None,
    columns: Renaming | None = None,
    layer: str | None = None,
) -> Table:
    """A table with a row for each instance.

    path: one file, whose bag id and label are marked where its format has them; or a folder, a
        pattern or a list, in which each file is a bag and the meta "file" is its id.
    compensate: whether to apply an FCS file's own spillover matrix, unless that has been done.
        "always" does so too where that is in doubt, or where only some files have one.
    arcsinh: a cofactor c, to take arcsinh(x / c) of the markers: not of scatter, times, places
        or ids. `make_bags` takes it back from whatever else turns out to be no feature.
    max_rows: how many rows to draw from each file that has more. The draw is seeded.
    label_from: "folder" for each file's subfolder, or a regular expression that finds the label
        in its name, such as "sick|well".
    encoding: of text files that are not Unicode, nor from Western or Central Europe.
    sheet: of a workbook, by its name or its place from 0; by default, all that hold its table.
    columns: a new name for some columns, or None to drop one. Those of one name are joined.
    layer: of an .h5ad file, or "raw"; by default X.

    Files and columns that are joined or left out are named in a `MILWarning`.
    """
    if sheet is not None and layer is not None:
        raise MILError("A sheet is of a workbook, and a layer of an .h5ad file. Give only one.")
    options = Options(compensate, arcsinh, max_rows, label_from, encoding, layer or sheet, columns)
    loaded = load_study(path, options)
    warn(loaded.notes)
    return loaded.table


def load_study(
    where: Where, options: Options, progress: Progress = SILENT, sheets: list[str] | None = None
) -> Loaded:
    """`read_instances`, with its warnings as notes. `sheets` is given the names of a workbook's,
    even if that cannot be read."""
    where = where if isinstance(where, str | os.PathLike) else list(where)
    path = Path(where) if is_one_file(where) else None  # type: ignore[arg-type]
    is_table = path and extension(path) not in CYTOMETRY and options.label_from is None
    reading = ReadState(not is_table, bool(options.compensate), options.encoding, options.sheet)
    reading = reading if sheets is None else replace(reading, sheet_names=sheets)
    with within_memory("Reading these files", FEWER_ROWS):
        if path and is_table:
            loaded = _load_table(path, options, reading, progress)
        else:
            samples, looking = list_samples(where, progress), progress.part(0, _LOOKING)
            found = _survey(samples, options, reading, looking, keeps=True)
            options = _fitting(found, options)
            loaded = _load_samples(found, options.max_rows, progress.part(_LOOKING, 1))
        if options.arcsinh is not None:
            put_on_scale(loaded.table, options.arcsinh)
    columns = {**loaded.joined, **(options.columns or {})} or None
    mark_options(loaded.table.domain, replace(options, columns=columns).for_recipe())
    paths = [*map(os.path.abspath, where)] if isinstance(where, list) else os.path.abspath(where)
    with_call(loaded.table, Call("read_instances", paths, changed(options)))
    return labelled(loaded, options.label_from)


def _load_table(path: Path, options: Options, reading: ReadState, progress: Progress) -> Loaded:
    name, notes = as_text(path.name), reading.notes
    with naming(name):
        (file,) = open_file(path, reading)
        if options.columns and isinstance(file, Table):
            file = contents_of(file)
    if isinstance(file, Table):
        table = file if options.max_rows is None else file[sampled(len(file), options.max_rows)]
    else:
        notes += _doubts({name: file})
        file = renamed(name, file, options.columns or {})
        table = table_of(join({name: file}, file.names, options.max_rows, progress, notes))
    with naming(name):
        if len(table.domain) == 1 and len(table):
            raise one_column_error(next(iter(table.domain)).name)
        table = mark_label_and_id(table)
    table.name = unpacked(Path(name)).stem
    return Loaded(table, notes)


class Survey(NamedTuple):
    """The data sets of a study, with their columns settled, before any row is parsed."""

    files: dict[str, Contents]  # those of `matched` that have rows
    samples: dict[str, Sample]
    matched: Matched
    paths: list[Path]  # of all files, samples or not
    notes: list[str]

    @property
    def name(self) -> str:
        paths = [sample.path for sample in self.samples.values()]
        folder = paths[0].parents[1 if next(iter(self.samples.values())).folder else 0]
        return as_text(folder.name if len(set(paths)) > 1 else unpacked(paths[0]).stem)


def survey(where: Where, options: Options, progress: Progress) -> Survey:
    """It holds no rows: each file is opened anew when it is read, by whichever process does."""
    reading = ReadState(True, bool(options.compensate), options.encoding, options.sheet)
    return _survey(list_samples(where, progress), options, reading, progress, keeps=False)


def _survey(
    samples: dict[str, Sample],
    options: Options,
    reading: ReadState,
    progress: Progress,
    keeps: bool,
) -> Survey:
    notes, paths = reading.notes, [sample.path for sample in samples.values()]
    files, samples = _look_into(samples, reading, progress, keeps)
    first_rows = [file.first_numbers for file in files.values() if file.first_numbers]
    if len(first_rows) > 1:  # they are names if every file has the same
        are_names = len(set(first_rows)) == 1 and len(set(first_rows[0])) == len(first_rows[0])
        again = {name: samples[name] for name, file in files.items() if file.first_numbers}
        reading = replace(reading, numbers_are_names=are_names, notes=[])
        files |= _look_into(again, reading, progress.at(1), keeps)[0]
    files = without_sheets(files, notes)
    notes += _doubts(files)
    states = {name: file.compensation for name, file in files.items() if file.n_rows}
    require_one_compensation(states, options.compensate)
    matched = match_columns(files, options.columns or {}, notes)
    files = {name: file for name, file in matched.files.items() if file.n_rows}
    settle_channels([file.declared for file in files.values()])
    if not files:
        raise MILError(f"There are no rows in {named(matched.files)}. Export the files again.")
    return Survey(files, {name: samples[name] for name in files}, matched, paths, notes)


def _load_samples(found: Survey, max_rows: int | None, progress: Progress) -> Loaded:
    files, samples, matched, listed_paths, notes = found
    summed: list[str] = []
    joined = join(
        {name: without_totals(file, partial(summed.append, name)) for name, file in files.items()},
        matched.names,
        max_rows,
        progress,
        notes,
    )
    if summed:
        notes.append(f"Left out the totals or means at the end of {named(sorted(summed))}.")
    sizes = dict.fromkeys(matched.files, 0) | dict(zip(files, joined.sizes, strict=True))
    if empty := [name for name, size in sizes.items() if not size]:
        if len(empty) == len(sizes):
            raise MILError(f"There are no rows in {named(empty)}. Export the files again.")
        notes.append(f"Left out {named(empty)}, with no rows.")
    samples = {name: samples[name] for name, size in sizes.items() if size}
    joined = joined._replace(sizes=[size for size in joined.sizes if size])
    table = table_of(_with_ids(joined, list(samples)))
    table.name = found._replace(samples=samples).name
    return Loaded(table, notes, samples, joined.sizes, listed_paths, matched.joined, matched.uneven)


def _doubts(files: Mapping[str, Contents]) -> list[str]:
    shifted = [name for name, file in files.items() if file.may_be_shifted]
    message = (
        f"The header of {named(shifted)} is one cell short, so the first column is taken for row "
        "names, as R writes them. If another column lacks its name, add that."
    )
    return [message] if shifted else []


def _look_into(
    samples: Mapping[str, Sample], reading: ReadState, progress: Progress, keeps: bool
) -> tuple[dict[str, Contents], dict[str, Sample]]:
    """Each data set's columns and size, and its file. Those of a file that has several are
    numbered. Some formats are read whole for this, and unless it `keeps` them, again later."""
    names = list(samples)
    endings = Counter(extension(sample.path) for sample in samples.values())

    def look(_: None, name: str, progress: Progress) -> list[Contents]:
        path = samples[name].path
        try:
            with naming(name):
                found = _opened(path, reading)
        except MILError:
            if extension(path) == ".txt" and 2 * endings[".txt"] <= len(names):
                reading.notes.append(f'Left out "{name}", which is no table.')
                return []
            raise
        anew = (partial(_read_anew, path, reading, place) for place in range(len(found)))
        return found if keeps else [replace(file, read=next(anew)) for file in found]

    files, owners = {}, {}
    looked = run_jobs(look, None, names, -1, progress, share_memory=True)
    for name, found in zip(names, looked, strict=True):
        if len(found) > 1:
            reading.notes.append(f'"{name}" has {len(found)} data sets, and each is a bag.')
        for number, file in enumerate(found, 1):
            title = f"{name} #{number}" if len(found) > 1 else name
            files[title], owners[title] = file, samples[name]
    return files, owners


def _opened(path: Path, reading: ReadState) -> list[Contents]:
    return [contents_of(f) if isinstance(f, Table) else f for f in open_file(path, reading)]


def _read_anew(path: Path, reading: ReadState, place: int) -> Columns:
    return _opened(path, replace(reading, notes=[]))[place].read()


def _fitting(found: Survey, options: Options) -> Options:
    """With a limit on each file's rows, if the study would not fit and the user has set none."""
    sizes = [file.n_rows for file in found.files.values()]
    if options.max_rows or not (limit := rows_that_fit(sizes, len(found.matched.names))):
        return options
    found.notes.append(
        f"The {sum(sizes):,} rows of these files are too many for the memory, so at most "
        f"{limit:,} were drawn from each to learn from. To count every row, use Count all cells "
        "in MIL Rule Viewer or MIL Populations, or describe_files."
    )
    return replace(options, max_rows=limit)


def rows_of_file(name: str, file: Contents, columns: Sequence[str], options: Options) -> Table:
    """All the rows of one data set of a survey, in these columns, on the file's own scale."""
    joined = join({name: without_totals(file, lambda: None)}, columns, None, SILENT, [])
    table = table_of(_with_ids(joined, [name]))
    if options.arcsinh is not None:
        require_unscaled(table.domain)
    mark_options(table.domain, Options(options.compensate).for_recipe())
    return table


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
    return replace(
        loaded, table=with_call(table, call_of(rows).given(label_from=label_from)), notes=notes
    )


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
