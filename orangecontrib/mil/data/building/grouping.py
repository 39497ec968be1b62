"""From a row for each instance to a row for each bag, and back."""

import warnings
from collections.abc import Sequence

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.building.stages.audit import audit
from orangecontrib.mil.data.building.stages.clean import clean
from orangecontrib.mil.data.building.stages.group import group
from orangecontrib.mil.data.building.stages.label import label
from orangecontrib.mil.data.building.stages.request import Name, Names, Request
from orangecontrib.mil.data.building.stages.summarise import summarise
from orangecontrib.mil.data.findings import UNUSED
from orangecontrib.mil.data.instances import (
    bag_columns,
    instances_of,
    labelled_instances,
    unseen_columns,
)
from orangecontrib.mil.errors import MILWarning


def make_bags(
    rows: Table,
    *,
    by: Names | None = None,
    label: Name | None = None,
    labels: Table | None = None,
    target_class: str | None = None,
    mixed_labels: str = "error",
    ignore: Names = (),
    summaries: Sequence[str] | None = None,
    group: Name | None = None,
    folds: int = 10,
    labels_by: Names | None = None,
    covariates: Names = (),
    numeric: bool = False,
    at_least: float | None = None,
) -> Table:
    """Group a table of instances into a table with a row for each bag, in order of id.

    by: the column or columns of the bag id; by default, those that a reader has marked.
    label: the column of the label, in `labels` if that is given; by default, the class.
    labels: a sheet with the bags' ids and labels. Its other columns become metas of the bags.
    labels_by: the sheet's id columns; by default those named like `by`, or the one that holds the
        ids. Ids that are file names match with or without their extension.
    covariates: columns of the sheet that rules may use, as features of all of a bag's instances.
    numeric: keeps the label a number. at_least: cuts it into "below" and "at least" this number.
    target_class: the class that rules describe; by default the conventional or the rarer one.
    mixed_labels: for a bag whose rows disagree: "error", "majority", or positive if "any" row is.
        Of numbers, the last two take the median and the highest.
    ignore: columns to keep from the rules. They stay with the instances, as metas.
    summaries: some of "mean", "min" and "max"; by default all, or the mean for sparse data.
    group, folds: adds a stratified column "fold" that keeps each value of `group` in one fold.

    Whatever was guessed, repaired or left out is told in a `MILWarning`, and by `audit_bags`.
    """
    request = Request(
        rows,
        by=by,
        label=label,
        labels=labels,
        labels_by=labels_by,
        covariates=covariates,
        target_class=target_class,
        mixed_labels=mixed_labels,
        ignore=ignore,
        summaries=summaries,
        group=group,
        folds=folds,
        numeric=numeric,
        at_least=at_least,
    )
    bags = build_bags(request)
    for note in bags.metas[0, 0].origin.notes:
        if note.kind != UNUSED:  # a list to look things up in, which most tables have
            warnings.warn(note.message, MILWarning, stacklevel=2)
    return bags


def unpack_bags(bags: Table) -> Table:
    """A row for each instance, with its bag's id, label and other columns, such as predictions.

    The instances come in the order of the rows that the bags were made from.
    """
    added = [bags.domain[name] for name in unseen_columns(bags)]
    own = bag_columns(bags)
    attach = [var for var in bags.domain.metas if var not in own] + added
    instances = instances_of(bags)
    return labelled_instances(bags, instances, np.argsort(instances.rows, kind="stable"), attach)


def build_bags(request: Request) -> Table:
    """`make_bags` without its warnings, which one thread cannot catch apart from another's."""
    return audit(summarise(group(label(clean(request)))))
