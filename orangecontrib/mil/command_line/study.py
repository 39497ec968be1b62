"""From the files that the flags name to bags, with errors that name those files."""

from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

from Orange.data import Table

from orangecontrib.mil.bags.audit import audit_bags, notes_of
from orangecontrib.mil.bags.building.clean import Request
from orangecontrib.mil.bags.building.make import build_bags
from orangecontrib.mil.bags.building.roles import ROLE_FINDINGS
from orangecontrib.mil.bags.table import are_empty, bag_cells, bag_sizes
from orangecontrib.mil.command_line.arguments import with_flags
from orangecontrib.mil.data.datasets import load_dataset
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.files.compensation import ALWAYS
from orangecontrib.mil.files.reading import Options, load_study, read_instances
from orangecontrib.mil.marks import BAG_ID, marked
from orangecontrib.mil.wording import counted, listed, named


class Study(NamedTuple):
    """`paths` are all the files that were read."""

    rows: Table
    sheet: Table | None
    paths: list[Path]
    notes: list[str]


def read_study(args: Namespace, options: Options, *, file_is_bag: bool = False) -> Study:
    """One file is a table of many bags, unless `file_is_bag`."""
    if not args.files:
        return Study(load_dataset("musk1"), None, [], [])
    sheet = read_sheet(args)
    options = with_reading_flags(options, args)
    loaded = load_study(args.files if file_is_bag or args.files[1:] else args.files[0], options)
    paths = [Path(name) for name in (*args.files, args.sheet) if name]
    paths += loaded.paths
    return Study(loaded.table, sheet, paths, loaded.notes)


def read_sheet(args: Namespace) -> Table | None:
    if not args.sheet:
        return None
    if Path(args.sheet).is_dir():
        raise MILError(f'"{args.sheet}" is a folder. Give --sheet the sample sheet\'s file.')
    return read_instances(args.sheet, encoding=args.encoding, sheet=args.worksheet_of_labels)


def with_reading_flags(options: Options, args: Namespace) -> Options:
    """New files may be saved in other ways than those that a model learned from."""
    pairs = (pair.rpartition("=") for pair in args.rename or ())
    return replace(
        options,
        compensate=ALWAYS if args.always_compensate and options.compensate else options.compensate,
        encoding=args.encoding or options.encoding,
        sheet=args.worksheet or options.sheet,
        columns={**(options.columns or {}), **{old: new or None for old, _, new in pairs}} or None,
    )


def bags_of(study: Study, args: Namespace, **options: Any) -> Table:
    """`options` are those of `make_bags`. Bags to learn from are audited too, but for copies, which
    our own folds keep together."""
    rows = study.rows
    warn(study.notes)
    bags, _ = build_bags(Request(rows, labels=study.sheet, labels_by=args.sheet_id, **options))
    found = notes_of(bag_cells(bags)) if args.model else audit_bags(bags)
    warn(each.message for each in found if each.kind not in (*ROLE_FINDINGS, "duplicate-bags"))
    n_rows = int(bag_sizes(bags).sum() - are_empty(bags).sum())
    print(f"{rows.name}: {counted(len(bags), 'bag')} from {counted(n_rows, 'row')}", flush=True)
    for each in () if args.model else found:
        if each.kind in ROLE_FINDINGS:
            print(with_flags(each.message))
    return bags


def require_id(rows: Table, by: Sequence[str] | None) -> None:
    if not by and not marked(rows.domain, BAG_ID):
        raise MILError(f"Name the column of the bag id with --bag. The file has {columns(rows)}.")


def columns(table: Table) -> str:
    return listed([var.name for var in (*table.domain.metas, *table.domain.variables)], 8)


@contextmanager
def naming_files(args: Namespace) -> Iterator[None]:
    """The library speaks of "the data" and "the table of labels"."""
    try:
        yield
    except MILError as error:
        if not args.files:
            raise
        sheet = f', with the labels in "{args.sheet}"' if args.sheet else ""
        raise MILError(f"In {named(args.files)}{sheet}: {error}") from error
