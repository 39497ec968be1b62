"""Count all cells: the figures of bags that were sampled from files, counted again in those."""

from collections.abc import Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.mil.bags.labels.base import AddedColumns
from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.evaluation.populations import Population, whole_counts
from orangecontrib.mil.learners.rule_based import counts_in
from orangecontrib.mil.learners.whole_files import WholeFiles, figures_of
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.rules.rule import Rule

MOST_RULES = 50


class WholeCounts(NamedTuple):
    """`of_rules` has, for some, (2, bags): the matches, and the instances that they are among."""

    columns: AddedColumns
    of_rules: dict[Rule, np.ndarray]
    summary: str


def count_model(model: Any, bags: BagSet, progress: Progress) -> WholeCounts:
    """`model` is of one target."""
    rules = getattr(model, "rules", ())[:MOST_RULES]
    files = WholeFiles.behind(bags.bags, progress.part(0, 0.1))
    further = partial(counts_in, model.info, rules) if rules else len
    figures, _, counts = figures_of(model, files, None, progress.part(0.1, 1), further)
    columns = {var.copy(name=f"{var.name} (all cells)"): own for var, own in figures.items()}
    return WholeCounts(columns, dict(zip(rules, np.dstack(counts), strict=False)), _summary(files))


def count_populations(found: Sequence[Population], bags: Table, progress: Progress) -> WholeCounts:
    files = WholeFiles.behind(bags, progress.part(0, 0.1))
    counts = whole_counts(found, files, None, progress.part(0.1, 1))
    of_rules = {each.model.rules[0]: own for each, own in zip(found, counts, strict=True)}
    return WholeCounts({}, of_rules, _summary(files))


def _summary(files: WholeFiles) -> str:
    n_rows = sum(files.found.files[name].n_rows for name in map(str, bag_cells(files.bags)))
    return f"Frequencies and the Data output now count all {n_rows:,} rows."
