"""Predicting new files with a saved model, which are read as its training files were."""

import math
from argparse import Namespace
from collections.abc import Sequence
from dataclasses import replace

from Orange.data import Table, Variable

from orangecontrib.mil.bags.audit import notes_of
from orangecontrib.mil.bags.building.clean import SIZE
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
    read_study,
    require_id,
)
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.reading import FILE, Options
from orangecontrib.mil.files.recipe import Recipe
from orangecontrib.mil.learners.model import REASON, BagModel
from orangecontrib.mil.wording import listed


def predict(args: Namespace) -> None:
    model = load_model(args.model)
    recipe = model.info.provenance.recipe if model.info.provenance else Recipe()
    study = _read_like(recipe, args)
    if args.output:
        check_target(args.output, TABLE_ENDINGS, study.paths)
    if options := ", ".join(f"{name}={value}" for name, value in recipe.options.items()):
        print(f"Read as the training files were: {options}")
    by = args.bag or (recipe.by if _has(study.rows, recipe.by) else None)
    with naming_files(args):
        require_id(study.rows, by)
        bags = bags_of(
            study,
            args,
            by=by,
            label=args.label or False,
            **(model.label.options if args.label else {}),
            covariates=_covariates(model, recipe, study),
            use=[SIZE],
            keep_empty=bool(recipe.listed_by) and study.sheet is not None,
            group=False,
            batch=None if args.align else False,
        )
        limit = recipe.options.get("max_rows")
        read = sampled_bags(bags, limit) if limit else bags
        read = model.align(read) if args.align else read
        warn(map(str, model.info.shifts(read, model.used_features)))
        rows = _with_empty_bags(_rows(model.describe_bags(read)), bags)
    if args.output:
        save_table(args.output, rows)
        print(f'Saved the predictions as "{args.output}".')
    else:
        _print_table(rows)


def _read_like(recipe: Recipe, args: Namespace) -> Study:
    """If each training file was a bag, so is a single new one. One of many bags is read whole."""
    options, files_are_bags = Options.of_recipe(recipe), tuple(args.bag or recipe.by) == (FILE,)
    study = read_study(args, options if files_are_bags else replace(options, max_rows=None))
    if files_are_bags and FILE not in study.rows.domain:
        return read_study(args, options, file_is_bag=True)
    return study


def _has(table: Table, names: Sequence[str]) -> bool:
    return bool(names) and all(name in table.domain for name in names)


def _covariates(model: BagModel, recipe: Recipe, study: Study) -> list[str]:
    """Those that the answers may depend on, and that the instances do not have themselves."""
    used = recipe.covariates if model.derived_features else model.used_features
    names = [name for name in recipe.covariates if name in used and name not in study.rows.domain]
    if names and study.sheet is None:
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
