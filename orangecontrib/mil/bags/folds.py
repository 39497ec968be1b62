"""Stratified folds that keep together the bags of a declared group, and the copies of a bag."""

from numbers import Integral

import numpy as np
import scipy.sparse as sp
from Orange.data import Table
from scipy.sparse.csgraph import connected_components

from orangecontrib.mil.bags.copies import number_copies
from orangecontrib.mil.bags.design import Design, declared, renumbered
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.marks import BATCH, GROUP, marked
from orangecontrib.mil.metrics import centred_within
from orangecontrib.mil.wording import counted

_FEW_VALUES = 20


def assign_folds(bags: Table, folds: int, random_state: int | None = 0) -> np.ndarray:
    """Each bag's fold, from 0. No fold is empty, and none holds every bag of one of two classes."""
    check_folds(folds)
    if not bags.domain.class_vars:
        raise MILError("Folds need labelled bags. Choose a label in MIL Data or make_bags.")
    label, groups = label_of(bags), groups_of(bags, folds)
    unit = "group" if marked(bags.domain, GROUP) else "bag"
    has_copies = groups.max() < declared_groups(bags).max()
    remark = " Bags that have the same instances count as one." if has_copies else ""
    n_groups = len(np.unique(groups[label.known]))
    if n_groups < folds:
        raise MILError(
            f"{folds} folds cannot be made of {counted(n_groups, 'labelled ' + unit)}.{remark} "
            "Ask for fewer folds."
        )
    if (code := _lone_class(groups, label.strata(1))) is not None:
        raise MILError(
            f'Only one {unit} has the class "{label.classes[code]}", so it cannot be both '
            f"learned from and held out.{remark} Cross-validation needs two such {unit}s or more."
        )
    return deal_folds(groups, strata_by_batch(label.strata(), label.design), folds, random_state)


def folds_by_batch(bags: Table) -> np.ndarray:
    """Each bag's fold, if each batch is held out in turn."""
    label, name = label_of(bags), batch_column(bags)
    if not label.batches.any():
        raise MILError("The bags have no batches to hold out. Give a column that role in MIL Data.")
    if np.ptp(centred_within(1.0 * label.batches, groups_of(bags))) > 1e-9:
        raise MILError(
            f'Some "{group_column(bags) or "bag"}" is in several values of "{name}", so no batch '
            "can be held out by itself. Use ordinary folds."
        )
    return label.batches


def strata_by_batch(strata: np.ndarray, design: Design) -> np.ndarray:
    """So that each fold has its share of each batch's classes."""
    if design.batches is None or design.batches.max() > _FEW_VALUES:
        return strata
    return np.where(strata < 0, -1, strata + (strata.max() + 1) * design.batches)


def check_folds(folds: int) -> None:
    if not isinstance(folds, Integral) or folds < 2:
        raise MILError(f"The number of folds must be a whole number, 2 or more, not {folds!r}.")


def group_column(bags: Table) -> str:
    """The name of the column whose bags stay in one fold, or "" if there is none."""
    return next((var.name for var in marked(bags.domain, GROUP)), "")


def batch_column(bags: Table) -> str:
    """The name of the column within whose values the labels are compared, or ""."""
    return next((var.name for var in marked(bags.domain.metas, BATCH)), "")


def group_names(bags: Table) -> list[str | None]:
    """Each bag's declared group, such as its patient, or None if it has none."""
    return [name or None for name in declared(bags, GROUP).strings()]


def declared_groups(bags: Table) -> np.ndarray:
    """A number for each bag, which it shares with those of its group."""
    return renumbered(declared(bags, GROUP).codes)


def groups_of(bags: Table, folds: int = 2) -> np.ndarray:
    """A number for each bag, which it shares with the bags that must be in its fold."""
    return join_groups(
        declared(bags, GROUP).codes, bag_cells(bags), label_of(bags).strata(1), folds
    )


def join_groups(own: np.ndarray, cells: np.ndarray, labels: np.ndarray, folds: int) -> np.ndarray:
    """The declared groups, `own` (-1 for none), joined wherever they share a copy of a bag.

    Where all instances have only a handful of values, bags are alike by chance and are no copies.
    They are still joined if the folds can be made, and only then.
    """
    groups, copies = renumbered(own), number_copies(cells)
    if (copies < 0).all():
        return groups
    # A graph whose nodes are the groups and then the sets of copies, and whose edges are bags.
    copies = renumbered(copies) + groups.max() + 1
    size = copies.max() + 1
    edges = sp.coo_matrix((np.ones(len(groups)), (groups, copies)), shape=(size, size))
    joined = renumbered(connected_components(edges, directed=False)[1][groups])
    enough = len(np.unique(joined[labels >= 0])) >= folds and _lone_class(joined, labels) is None
    return joined if enough or not _have_few_values(cells) else groups


def deal_folds(
    groups: np.ndarray, labels: np.ndarray, folds: int, random_state: int | None = 0
) -> np.ndarray:
    """Largest groups first, each to the fold that has least of its classes. Label -1 is missing."""
    counts = np.zeros((groups.max() + 1, labels.max() + 2))
    np.add.at(counts, (groups, labels + 1), 1)
    shares = counts[:, 1:] / np.maximum(counts[:, 1:].sum(axis=0), 1)
    order = np.random.default_rng(random_state).permutation(len(counts))
    order = order[np.argsort(-shares[order].max(axis=1, initial=0), kind="stable")]
    held, sizes = np.zeros((folds, shares.shape[1])), np.zeros(folds)
    fold_of = np.empty(len(counts), np.int64)
    for group in order:
        fold = np.lexsort((sizes, (held @ shares[group]).round(12)))[0]
        fold_of[group] = fold
        held[fold] += shares[group]
        sizes[fold] += counts[group].sum()
    return fold_of[groups]


def _lone_class(groups: np.ndarray, labels: np.ndarray) -> int | None:
    """One of two classes that a single group holds all of."""
    classes = np.unique(labels[labels >= 0]).tolist()
    lone = (code for code in classes if len(np.unique(groups[labels == code])) < 2)
    return next(lone, None) if len(classes) <= 2 else None


def _have_few_values(cells: np.ndarray) -> bool:
    seen = np.empty(0)
    for cell in cells:
        x = cell.origin.table.X[cell.rows]
        seen = np.union1d(seen, x.data if sp.issparse(x) else x)
        if len(seen) > _FEW_VALUES:
            return False
    return True
