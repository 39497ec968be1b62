"""Ways of telling a bag's class that say nothing about its instances."""

from collections.abc import Sequence

import numpy as np
import scipy.sparse as sp
from Orange.data import Variable
from scipy.special import betainc

from orangecontrib.mil.bags.labels.base import CHANCE, Label
from orangecontrib.mil.bags.labels.classes import TELLING_AUC
from orangecontrib.mil.bags.reductions import dense_statistics
from orangecontrib.mil.bags.table import Instances
from orangecontrib.mil.files.names import names_time
from orangecontrib.mil.metrics import best_separation

_RUN_CHANCE = 0.02
_MOST_CHANGES = 0.4  # of those that chance gives: about one bag in ten may be an exception
_MOST_VARYING = 0.2  # the share of a class's bags in which a feature of whole bags may vary
_BAGS_OF_A_CLASS = 500  # are enough to tell

_LEAST_GAP = 0.4  # between the classes' shares of bags that lack a feature
_FLAT_ROWS = 5  # that must have one value, to be no measurements


_MOST_SPARSE_COLUMNS = 20
_BAGS_TO_GLANCE_AT = 200


def telling_features(
    instances: Instances, features: Sequence[Variable], codes: np.ndarray
) -> tuple[str, ...]:
    """The features that have one value in each bag, and from which the label can be read.

    Such as a potency that the label was cut from, a dose or a batch. `codes` are the bags' classes,
    or the lower and upper half of numbers.
    """
    if (codes < 0).all():
        return ()
    instances = instances.of_bags(sample := _spread_sample(codes))
    y = np.unique(codes[sample], return_inverse=True)[1]
    of_bags = bag_attributes(instances, features, y) if y.any() else {}
    chance = _RUN_CHANCE / max(len(of_bags), 1)
    return tuple(var.name for var, values in of_bags.items() if _tells(var, values, y, chance))


def bag_attributes(
    instances: Instances, features: Sequence[Variable], y: np.ndarray
) -> dict[Variable, np.ndarray]:
    """Each bag's value of the features that nearly all bags of each class have only one of.

    If most bags have a single instance, nothing shows that a feature belongs to the bag.
    """
    several, usable, found = np.diff(instances.offsets) > 1, {var.name for var in features}, {}
    most_varying = _MOST_VARYING * np.bincount(y, several)
    for place in _steady_columns(instances) if several.mean() >= 0.5 else ():
        var = instances.table.domain.attributes[place]
        if var.name in usable:
            low, high = _column_extremes(instances, place)
            if (np.bincount(y, low < high) <= most_varying).all():
                found[var] = low
    return found


def partly_measured(
    instances: Instances, features: Sequence[Variable], codes: np.ndarray
) -> list[str]:
    """The features that whole bags lack, and mostly those of one class. They may be empty there,
    or filled with a number that a measurement hardly ever has, such as 0."""
    x, known = instances.table.X, np.flatnonzero(codes >= 0)
    if sp.issparse(x) or len(np.unique(codes[known])) < 2:
        return []
    instances, y = instances.of_bags(sample := _spread_sample(codes)), codes[sample]
    rows, offsets, usable = instances.rows, instances.offsets, {var.name for var in features}
    first, last = x[rows[offsets[:-1]]], x[rows[offsets[1:] - 1]]
    rates = [(np.isnan(first) | (first == last))[y == code].mean(axis=0) for code in np.unique(y)]
    found, sizes = [], np.diff(offsets)
    for place in np.flatnonzero(np.ptp(rates, axis=0) >= _LEAST_GAP):
        var, (low, high) = instances.table.domain[int(place)], _column_extremes(instances, place)
        lacks, is_flat = np.isnan(low), (low == high) & (sizes >= _FLAT_ROWS)
        if var.is_continuous and len(filler := np.unique(low[is_flat])) == 1:
            others = x[rows[np.repeat(~is_flat, sizes)], place]
            lacks |= is_flat & (np.count_nonzero(others == filler[0]) < 0.2 * len(others))
        if var.name in usable and best_separation(1.0 * lacks, y, 0.05)[0] >= 0.5 + _LEAST_GAP / 2:
            found.append(var.name)
    return found


def serial_features(
    instances: Instances, features: Sequence[Variable], codes: np.ndarray
) -> list[str]:
    """Serial numbers, names of bags and copies of the label."""
    known = codes >= 0
    if np.mean(np.diff(instances.offsets) > 1) < 0.5:
        return []
    suspects, lowest, highest = unmixed_features(instances, features, known)
    columns = zip(suspects, lowest[known].T, highest[known].T, strict=True)
    return [var.name for var, low, high in columns if _is_serial(var, low, high, codes[known])]


def _spread_sample(y: np.ndarray) -> np.ndarray:
    members = (np.flatnonzero(y == code) for code in np.unique(y[y >= 0]))
    return np.concatenate([bags[:: -(-len(bags) // _BAGS_OF_A_CLASS)] for bags in members])


def _steady_columns(instances: Instances) -> list[int]:
    """Those in which a bag's first and last instances mostly agree, and not just in being zero."""
    x, rows, offsets = instances.table.X, instances.rows, instances.offsets
    first, last = x[rows[offsets[:-1]]], x[rows[offsets[1:] - 1]]
    with np.errstate(over="ignore", invalid="ignore"):
        differ = np.ravel((abs(first - last) > 0).sum(axis=0))
    filled = np.ravel(((first != 0) + (last != 0)).sum(axis=0))
    return np.flatnonzero((filled > 2) & (differ <= 2 * _MOST_VARYING * filled)).tolist()


def _column_extremes(instances: Instances, place: int) -> tuple[np.ndarray, np.ndarray]:
    column = instances.table.X[:, place]
    values = (column.toarray()[:, 0] if sp.issparse(column) else column)[instances.rows]
    starts = instances.offsets[:-1]
    return np.fmin.reduceat(values, starts), np.fmax.reduceat(values, starts)


def _tells(var: Variable, values: np.ndarray, y: np.ndarray, chance: float) -> bool:
    """Among the bags that have a value, or with "missing" as a value of its own."""
    if (values == values[0]).all():
        return False
    known = ~np.isnan(values)
    if 2 * known.sum() >= len(y) and _sorts_labels(var, values[known], y[known], chance):
        return True
    return not known.all() and _sorts_labels(var, values, y, chance)


def _sorts_labels(var: Variable, values: np.ndarray, y: np.ndarray, chance: float) -> bool:
    """Whether, with the bags in the order of `values`, neighbours nearly always share a label.

    That holds for a threshold, for a range, and for batches. Bags of one value have no order, so
    their changes of label are counted as the mean over all orders.
    """
    places = np.unique(values, return_inverse=True)[1]
    counts = np.zeros((places.max() + 1, y.max() + 1))  # values × classes
    np.add.at(counts, (places, y), 1)
    totals, sizes = counts.sum(axis=0), counts.sum(axis=1)
    n_classes = int(np.count_nonzero(totals))
    if n_classes < 2:
        return False
    rate = 1 - (totals * (totals - 1)).sum() / (len(y) * (len(y) - 1))
    within = (sizes - (counts**2).sum(axis=1) / sizes).sum()
    tied = len(y) - len(counts)
    if tied >= (0.5 if var.is_discrete else 0.6) * len(y) and _are_few(within, tied, rate, chance):
        return True
    shares = counts / sizes[:, None]
    between = (1 - (shares[1:] * shares[:-1]).sum(axis=1)).sum()
    changes = within + between
    return not var.is_discrete and _are_few(changes, len(y) - 1, rate, chance, n_classes - 1)


def _are_few(changes: float, pairs: int, rate: float, chance: float, least: int = 0) -> bool:
    """Whether the changes of label, but for the `least` possible, are few and not so by chance."""
    if changes - least >= _MOST_CHANGES * (pairs * rate - least):
        return False
    return bool(betainc(pairs - changes, changes + 1, 1 - rate) < chance)  # the binomial's tail


def _is_serial(var: Variable, low: np.ndarray, high: np.ndarray, y: np.ndarray) -> bool:
    known = ~np.isnan(low)
    low, high, y = low[known], high[known], y[known]
    if len(y) < 8 or len(np.unique(y)) < 2:
        return False
    if np.array_equal(low, high):
        n_values = len(np.unique(low))
        decides = len(np.unique(low + 1j * y)) == n_values
        if decides and (var.is_discrete or n_values <= len(np.unique(y))):
            return True
    is_time = var.is_time or names_time(var.name)
    if var.is_discrete or not (is_time or np.array_equal(low, low.round())):
        return False
    order = np.argsort(low)
    is_serial = (high[order][:-1] < low[order][1:]).all()
    return bool(is_serial) and best_separation(low, y, CHANCE)[0] >= TELLING_AUC


def unmixed_features(
    instances: Instances, features: Sequence[Variable], labelled: np.ndarray
) -> tuple[list[Variable], np.ndarray, np.ndarray]:
    """The features that may be constant or serial, with each bag's least and greatest values.

    Of sparse data, only the fullest columns are looked at.
    """
    x, variables = instances.table.X, list(instances.table.domain.attributes)
    if sp.issparse(x):
        filled = x.getnnz(axis=0)
        fullest = np.sort(np.argsort(-filled, kind="stable")[:_MOST_SPARSE_COLUMNS])
        x, variables = x[:, fullest].toarray(), [variables[i] for i in fullest]
    rows, offsets, names = instances.rows, instances.offsets, {var.name for var in features}
    sample = np.flatnonzero(labelled if labelled.any() else ~labelled)[:_BAGS_TO_GLANCE_AT]
    overlap = _ranges_overlap(x[rows[offsets[sample]]], x[rows[offsets[sample + 1] - 1]])
    used = [i for i, var in enumerate(variables) if var.name in names and not overlap[i]]
    if 0 < 8 * len(used) < len(variables):
        statistics = np.hstack([dense_statistics(x[:, i : i + 1], rows, offsets) for i in used])
    else:
        statistics = dense_statistics(x if used else x[:, :0], rows, offsets)[:, used]
    return [variables[i] for i in used], statistics[:, :, 1], statistics[:, :, 2]


def _ranges_overlap(first: np.ndarray, last: np.ndarray) -> np.ndarray:
    """For each column, whether two rows of each bag show that some bags' values interleave.

    They do in a measurement, which then needs no pass over all instances.
    """
    low, high = np.fmin(first, last), np.fmax(first, last)
    order = np.argsort(low, axis=0)
    low, high = np.take_along_axis(low, order, 0), np.take_along_axis(high, order, 0)
    return np.logical_or.reduce(high[:-1] > low[1:], axis=0)


def giveaways(instances: Instances, features: Sequence[Variable], label: Label) -> dict[str, str]:
    """The features that must not be learned from, each with the reason."""
    checks = (
        (serial_features, "The label can be read from it, as from a serial number or a copy."),
        (telling_features, "It has one value in each bag, from which the label can be read."),
        (partly_measured, "It was measured mostly in the bags of one class."),
    )
    halves = label.strata(2)
    return {name: why for check, why in checks for name in check(instances, features, halves)}
