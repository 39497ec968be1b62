"""Predicting new files with a saved model, which are read as its training files were."""

import math
from argparse import Namespace
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path

from Orange.data import ContinuousVariable, Table, Variable

from orangecontrib.mil.bags.annotating import bag_table
from orangecontrib.mil.bags.audit import notes_of
from orangecontrib.mil.bags.building.clean import SIZE
from orangecontrib.mil.bags.building.roles import ROLE_FINDINGS
from orangecontrib.mil.bags.table import bag_cells, sampled_bags
from orangecontrib.mil.command_line.files import (
    TABLE_ENDINGS,
    TableRow,
    check_target,
    load_model,
    save_table,
)
from orangecontrib.mil.command_line.study import (
    Study,
    bags_of,
    naming_files,
    read_sheet,
    read_study,
    require_id,
    with_reading_flags,
)
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.reading import FILE, Options
from orangecontrib.mil.files.recipe import Recipe
from orangecontrib.mil.learners.model import REASON, BagModel
from orangecontrib.mil.learners.whole_files import WholeFiles, figures_of
from orangecontrib.mil.progress import watched
from orangecontrib.mil.wording import counted, listed


def predict(args: Namespace) -> None:
    model = load_model(args.model)
    recipe = model.recipe
    if options := ", ".join(f"{k}={v}" for k, v in recipe.options.items() if k != "max_rows"):
        print(f"Read as the training files were: {options}")
    are_bags = tuple(args.bag or recipe.by) == (FILE,)
    needs_all = args.align or (args.label and not args.sheet) or (recipe.listed_by and args.sheet)
    rows = (_file_by_file if are_bags and not needs_all else _all_at_once)(model, args)
    if args.output:
        save_table(args.output, rows)
        print(f'Saved the predictions as "{args.output}".')
    else:
        _print_table(rows)


def _file_by_file(model: BagModel, args: Namespace) -> list[TableRow]:
    sheet, options = read_sheet(args), with_reading_flags(Options.of_recipe(model.recipe), args)
    joined = {"labels": sheet, "labels_by": args.sheet_id, "label": args.label or False}
    joined |= {"covariates": model.covariates_from(sheet)} | (
        model.label.options if args.label else {}
    )
    with watched(None, "Counting") as progress:
        with naming_files(args):
            files = WholeFiles.at(args.files, options, progress.part(0, 0.1), **joined)
            _covariates(model, sheet, files.found.matched.names)
        if args.output:
            sources = [*files.found.paths, *map(Path, filter(None, [args.sheet]))]
            check_target(args.output, TABLE_ENDINGS, sources)
        figures, notes, _ = figures_of(model, files, None, progress.part(0.1, 1))
    found = (
        each.message for each in notes_of(bag_cells(files.bags)) if each.kind not in ROLE_FINDINGS
    )
    warn([*files.found.notes, *found, *notes])
    table = bag_table(files.bags, figures)
    n_rows = int(figures[ContinuousVariable("Instances")].sum())
    print(f"{files.found.name}: {counted(len(table), 'bag')} from {counted(n_rows, 'row')}")
    return _with_empty_bags(_rows(table), files.bags)


def _all_at_once(model: BagModel, args: Namespace) -> list[TableRow]:
    """Bags are cut to the size that the training bags were."""
    study = _read_like(recipe := model.recipe, args)
    if args.output:
        check_target(args.output, TABLE_ENDINGS, study.paths)
    by = args.bag or (recipe.by if _has(study.rows, recipe.by) else None)
    with naming_files(args):
        require_id(study.rows, by)
        bags = bags_of(
            study,
            args,
            by=by,
            label=args.label or False,
            **(model.label.options if args.label else {}),
            covariates=_covariates(model, study.sheet, [var.name for var in study.rows.domain]),
            use=[SIZE],
            keep_empty=bool(recipe.listed_by) and study.sheet is not None,
            group=False,
            batch=None if args.align else False,
        )
        limit = recipe.options.get("max_rows")
        read = sampled_bags(bags, limit) if limit else bags
        read = model.align(read) if args.align else read
        warn(map(str, model.info.shifts(read, model.used_features)))
        return _with_empty_bags(_rows(model.describe_bags(read)), bags)


def _read_like(recipe: Recipe, args: Namespace) -> Study:
    """If each training file was a bag, so is a single new one. One of many bags is read whole."""
    options, files_are_bags = Options.of_recipe(recipe), tuple(args.bag or recipe.by) == (FILE,)
    study = read_study(args, options if files_are_bags else replace(options, max_rows=None))
    if files_are_bags and FILE not in study.rows.domain:
        return read_study(args, options, file_is_bag=True)
    return study


def _has(table: Table, names: Sequence[str]) -> bool:
    return bool(names) and all(name in table.domain for name in names)


def _covariates(model: BagModel, sheet: Table | None, columns: Collection[str]) -> list[str]:
    names = [name for name in model.used_covariates if name not in columns]
    if names and sheet is None:
        raise MILError(f"The model needs {listed(names)} from a sample sheet. Give a --sheet.")
    return names


def _rows(table: Table) -> list[TableRow]:
    """The names, and then each bag: its id, label and prediction, the figures, and the rest."""
    domain = table.domain
    bag_id, prediction, *carried = domain.metas
    order = [bag_id, *domain.class_vars, prediction, *domain.attributes, *carried]
    columns = [[var.name, *(_cell(var, value) for value in table.get_column(var))] for var in order]
    return list(zip(*columns, strict=True))


def _with_empty_bags(rows: list[TableRow], bags: Table) -> list[TableRow]:
    """A row too for each id that the sheet lists, and the data do not have."""
    notes = notes_of(bag_cells(bags))
    ids = [name for note in notes if note.kind == "unused-labels" for name in note.bags]
    if ids and REASON not in rows[0]:
        rows = [(*rows[0], REASON), *((*row, None) for row in rows[1:])]
    cells = ["It has no rows in the data." if name == REASON else None for name in rows[0][1:]]
    return [*rows, *((name, *cells) for name in ids)]


def _cell(var: Variable, value: float | str) -> str | float | None:
    if isinstance(value, str):
        return value
    if math.isnan(value):
        return None
    if var.is_discrete or var.is_time:
        return var.str_val(value)
    return int(value) if value.is_integer() else float(value)


def _print_table(rows: Sequence[TableRow]) -> None:
    texts = [[_shown(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
    print()
    for row in texts:
        print("  ".join(map(str.ljust, row, widths)).rstrip())


def _shown(cell: str | float | None) -> str:
    text = "" if cell is None else f"{cell:.4g}" if isinstance(cell, float) else str(cell)
    return text if text.isprintable() else repr(text)
