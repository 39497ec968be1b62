"""Taking every row of every file through a model's recipe, a file at a time."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from Orange.data import ContinuousVariable, Domain, StringVariable, Table, Variable

from orangecontrib.mil.bags.alignment import MOST_ROWS, MOST_SHIFTS, shifts_in
from orangecontrib.mil.bags.building.clean import SIZE, Request
from orangecontrib.mil.bags.building.make import build_bags
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.base import AddedColumns
from orangecontrib.mil.bags.table import (
    bag_cells,
    bag_sizes,
    id_columns,
    instance_domains,
    instances_of,
    sampled_bags,
)
from orangecontrib.mil.calls import Call
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.folders import Where
from orangecontrib.mil.files.names import bare_name
from orangecontrib.mil.files.opening import naming
from orangecontrib.mil.files.reading import FILE, Options, Survey, rows_of_file, survey
from orangecontrib.mil.files.recipe import Recipe
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.marks import BAG_ID, COVARIATE, DERIVED, WORD, marked, with_role
from orangecontrib.mil.memory import free_bytes, within_memory
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import BagColumns
from orangecontrib.mil.tables import offsets_of
from orangecontrib.mil.wording import named

AT_ONCE, WORKING_ROOM = 2, 5  # files, if there is room; times a file's matrix, to read it


@dataclass(frozen=True, eq=False)
class WholeFiles:
    """`bags` stand for the files, by their ids, and have their labels and the sheet's columns."""

    found: Survey
    options: Options
    bags: Table

    @classmethod
    def at(cls, where: Where, options: Options, progress: Progress, **sheet: Any) -> "WholeFiles":
        """`sheet` has the options of `make_bags` that join one."""
        found = survey(where, options, progress)
        if empty := [name for name, file in found.matched.files.items() if not file.n_rows]:
            found.notes.append(f"Left out {named(empty)}, with no rows.")
        ids = np.array([*found.files], object)[:, None]
        domain = Domain([ContinuousVariable("_")], metas=[with_role(StringVariable(FILE), BAG_ID)])
        rows = Table.from_numpy(domain, np.random.default_rng(0).random(ids.shape), metas=ids)
        rows.name = found.name
        return cls(found, options, new_bags(rows, **sheet))

    @classmethod
    def behind(cls, bags: Table, progress: Progress) -> "WholeFiles":
        """Those that these bags were drawn from."""
        if (call := sampled_from(bags)) is None:
            raise MILError("These bags are no sample of files that MIL Files has read.")
        found = survey(call.first, options := Options(**call.options), progress)
        if gone := [name for name in map(str, bag_cells(bags)) if name not in found.files]:
            raise MILError(f"{named(gone)} cannot be found any more. Reload the files.")
        return cls(found, options, bags)

    def each(
        self,
        work: Callable[[Table], Any],
        features: Sequence[Variable],
        n_jobs: int | None,
        progress: Progress,
    ) -> list[Any]:
        """`work` for each of the bags in its whole size. It may read only these features, and what
        it returns must not hold on to the rows."""
        files, columns = self.found.files, self._columns_for(features)
        instances = instances_of(self.bags)
        attributes = marked(instances.table.domain.attributes, COVARIATE)
        firsts = instances.table[instances.rows[instances.offsets[:-1]]]
        jobs = [
            (name, files[name], {var: firsts.get_column(var)[place] for var in attributes})
            for place, name in enumerate(map(str, bag_cells(self.bags)))
        ]
        if n_jobs is None and joblib.parallel.get_active_backend("threads")[1] in (None, 1):
            largest = max(8 * file.n_rows * (len(file.names) + 2) for file in files.values())
            n_jobs = AT_ONCE if AT_ONCE * WORKING_ROOM * largest < free_bytes() else 1
        return run_jobs(_of_file, (work, columns, self.options), jobs, n_jobs, progress)

    def _columns_for(self, features: Sequence[Variable]) -> list[str]:
        """All, if some feature is made from others."""
        names, wanted = self.found.matched.names, {bare_name(var.name) for var in features}
        if any(var.compute_value or var.attributes.keys() & {DERIVED, WORD} for var in features):
            return names
        return [name for name in names if bare_name(name) in wanted] or names[:1]


def sampled_from(bags: Table) -> Call | None:
    """The reading that these bags come from, if each is a file, and some may have been cut."""
    cells = bag_cells(bags)
    made = cells[0].origin.call if len(cells) else None
    if not made or made.first.function != "read_instances" or id_columns(bags) != (FILE,):
        return None
    limit = Recipe.of(instance_domains(bags)[0]).options.get("max_rows")
    is_one = all(cell.origin is cells[0].origin for cell in cells)
    return made.first if is_one and limit and bag_sizes(bags).max() >= limit else None


def new_bags(rows: Table, by: Sequence[str] = (FILE,), **options: Any) -> Table:
    """With no role guessed, since the model knows which columns it reads."""
    use = [SIZE, *(var.name for var in rows.domain.attributes if var.name not in by)]
    plain = {"label": False, "use": use, "group": False, "batch": False, "summaries": ["mean"]}
    request: dict[str, Any] = plain | options
    return build_bags(Request(rows, by, **request))[0]


def _of_file(shared: tuple, job: tuple, progress: Progress) -> Any:
    (work, columns, options), (name, file, attributes) = shared, job
    with within_memory(f'Reading "{name}"', "Save it with fewer columns."):
        rows = rows_of_file(name, file, columns, options)
        progress(0.7)
        for var, value in attributes.items():
            if var.name not in rows.domain:
                rows = rows.add_column(with_role(var, None), np.full(len(rows), value))
        with naming(name):
            return work(new_bags(rows))


# --- A model's figures


def figures_of(
    model: Any,
    files: WholeFiles,
    n_jobs: int | None,
    progress: Progress,
    further: Callable[[Table], Any] = len,
) -> tuple[AddedColumns, list[str], Sequence[Any]]:
    """As `bag_figures`; the notes for the user; and what `further` work gave for each bag."""
    info, step, limit = model.info, 1 + MOST_ROWS // len(files.bags), drawn_size(model)
    features = [info.by_name[name] for name in model.used_features if name in info.by_name]
    names = [name for name in model.used_features if name in info.landmarks][:MOST_SHIFTS]
    for_whole = model.for_any_size(limit) if limit else None

    def work(bag: Table) -> tuple:
        glance = dict(info.columns(sampled_bags(bag, step), names).columns)
        return _figures(model, for_whole, limit, bag), glance, bag_sizes(bag)[0], further(bag)

    rows, glances, sizes, more = zip(*files.each(work, features, n_jobs, progress), strict=True)
    figures = {
        var: np.concatenate([row.get(var, np.array([""], object)) for row in rows])
        for var in max(rows, key=len)  # only some have a reason
    }
    if model.is_numeric and not model.label_complaint(files.bags.domain):
        figures = (
            model.label.columns(next(iter(figures.values())), label_of(files.bags).y) | figures
        )
    columns = {name: np.concatenate([each[name] for each in glances]) for name in names}
    seen = BagColumns(columns, offsets_of(np.minimum(sizes, step)))
    notes = [*map(str, shifts_in(seen, info.landmarks, names))]
    if info.provenance and model.counts_instances:
        notes.append(info.provenance.size_note(np.minimum(sizes, limit or sizes)))
    if limit and max(sizes) > limit and for_whole is None:
        notes.append(
            f"The model learned from {limit:,} rows of each file, and its answers depend on that "
            "number. So it has judged a sample as large, and only the counts are of all rows."
        )
    return figures, [*filter(None, notes)], more


def drawn_size(model: Any) -> int | None:
    """The size to which the training files were cut, if any was."""
    made = model.info.provenance
    limit = made.recipe.options.get("max_rows") if made else None
    return limit if limit and made.bag_sizes[1] >= limit else None


def _figures(model: Any, for_whole: Any, limit: int | None, bag: Table) -> AddedColumns:
    """`for_whole` is the model's `for_any_size`."""
    if not limit or bag_sizes(bag)[0] <= limit:
        return model.bag_figures(bag)
    if for_whole is not None:
        return for_whole.bag_figures(bag)
    return model.bag_figures(sampled_bags(bag, limit)) | model.bag_counts(bag)
