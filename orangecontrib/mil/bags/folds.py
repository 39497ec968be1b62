"""Stratified folds that keep together the bags of a declared group, and the copies of a bag."""

from numbers import Integral

import numpy as np
import scipy.sparse as sp
from Orange.data import Table
from scipy.sparse.csgraph import connected_components

from orangecontrib.mil.bags.copies import number_copies
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.cells import read_texts
from orangecontrib.mil.marks import GROUP, marked
from orangecontrib.mil.texts import Texts
from orangecontrib.mil.wording import counted

_FEW_VALUES = 20


def assign_folds(bags: Table, folds: int, random_state: int | None = 0) -> np.ndarray:
    """Each bag's fold, from 0. No fold is empty, and none holds every bag of one of two classes."""
    check_folds(folds)
    if bags.domain.class_var is None:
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
    return deal_folds(groups, label.strata(), folds, random_state)


def check_folds(folds: int) -> None:
    if not isinstance(folds, Integral) or folds < 2:
        raise MILError(f"The number of folds must be a whole number, 2 or more, not {folds!r}.")


def group_column(bags: Table) -> str:
    """The name of the column whose bags stay in one fold, or "" if there is none."""
    return next((var.name for var in marked(bags.domain, GROUP)), "")


def group_names(bags: Table) -> list[str | None]:
    """Each bag's declared group, such as its patient, or None if it has none."""
    return [name or None for name in _declared(bags).strings()]


def declared_groups(bags: Table) -> np.ndarray:
    """A number for each bag, which it shares with those of its group."""
    return _numbered(_declared(bags).codes)


def groups_of(bags: Table, folds: int = 2) -> np.ndarray:
    """A number for each bag, which it shares with the bags that must be in its fold."""
    return join_groups(_declared(bags).codes, bag_cells(bags), label_of(bags).strata(1), folds)


def join_groups(
    declared: np.ndarray, cells: np.ndarray, labels: np.ndarray, folds: int
) -> np.ndarray:
    """The `declared` groups (-1 for none), joined wherever they share a copy of a bag.

    Where all instances have only a handful of values, bags are alike by chance and are no copies.
    They are still joined if the folds can be made, and only then.
    """
    groups, copies = _numbered(declared), number_copies(cells)
    if (copies < 0).all():
        return groups
    # A graph whose nodes are the groups and then the sets of copies, and whose edges are bags.
    copies = _numbered(copies) + groups.max() + 1
    size = copies.max() + 1
    edges = sp.coo_matrix((np.ones(len(groups)), (groups, copies)), shape=(size, size))
    joined = _numbered(connected_components(edges, directed=False)[1][groups])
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


def _declared(bags: Table) -> Texts:
    columns = marked(bags.domain, GROUP)
    return read_texts(bags, columns[0]) if columns else Texts(np.full(len(bags), -1), ())


def _numbered(codes: np.ndarray) -> np.ndarray:
    """From 0 without gaps. A bag whose code is -1, for missing, is a group of its own."""
    return np.unique(np.where(codes < 0, -1 - np.arange(len(codes)), codes), return_inverse=True)[1]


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
