"""Ways of telling a bag's class that say nothing about its instances."""

from collections.abc import Iterator, Sequence

import numpy as np
import scipy.sparse as sp
from Orange.data import Table, Variable
from scipy.special import betainc

from orangecontrib.mil.bags.labels import CHANCE, TELLING_AUC, label_of
from orangecontrib.mil.bags.table import Instances, instances_of, rule_features
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.metrics import best_separation
from orangecontrib.mil.wording import listed

_RUN_CHANCE = 0.02
_MOST_CHANGES = 0.4  # of those that chance gives: about one bag in ten may be an exception
_MOST_VARYING = 0.2  # the share of a class's bags in which a feature of whole bags may vary
_BAGS_OF_A_CLASS = 500  # are enough to tell


def telling_features(bags: Table) -> tuple[str, ...]:
    """The features that have one value in each bag, and from which the label can be read.

    Such as a potency that the label was cut from, a dose or a batch. If most bags have a single
    instance, nothing shows that a feature belongs to the bag, and none is named.
    """
    codes = label_of(bags).strata(2)  # of numbers, the lower and the upper half
    if (codes < 0).all():
        return ()
    bags, codes = bags[sample := _spread_sample(codes)], codes[sample]
    instances = instances_of(bags)
    y, several = np.unique(codes, return_inverse=True)[1], np.diff(instances.offsets) > 1
    if not y.any() or several.mean() < 0.5:
        return ()
    usable = {var.name for var in rule_features(bags, instances)}
    of_bags = {}
    most_varying = _MOST_VARYING * np.bincount(y, several)
    for place in _steady_columns(instances):
        var = instances.table.domain.attributes[place]
        if var.name in usable:
            low, high = _column_extremes(instances, place)
            if (np.bincount(y, low < high) <= most_varying).all():
                of_bags[var] = low
    chance = _RUN_CHANCE / max(len(of_bags), 1)
    return tuple(var.name for var, values in of_bags.items() if _tells(var, values, y, chance))


def serial_features(
    features: Sequence[Variable], lowest: np.ndarray, highest: np.ndarray, y: np.ndarray
) -> list[str]:
    """Serial numbers, names of bags and copies of the label, given each bag's extremes."""
    columns = zip(features, lowest.T, highest.T, strict=True)
    return [var.name for var, low, high in columns if _is_serial(var, low, high, y)]


def column_giveaway(telling: Sequence[str], serial: Sequence[str]) -> Iterator[Finding]:
    causes = []
    if telling:
        causes.append(
            f"{listed(telling, 10)} {'has' if len(telling) == 1 else 'have'} one value in each "
            "bag, and the label can be read from it, as from a dose, a batch or the number that "
            "the label was made of."
        )
    if others := [name for name in serial if name not in telling]:
        causes.append(
            f"The class can be read from {listed(others, 10)}, as from a serial number or a copy "
            "of the label."
        )
    if causes:
        yield Finding(
            "column-gives-class",
            f"{' '.join(causes)} A rule that uses such a column looks right even on held-out "
            "bags, and says nothing about the instances. Keep it from the rules in MIL Data.",
        )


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
    if var.is_discrete or not (var.is_time or np.array_equal(low, low.round())):
        return False
    order = np.argsort(low)
    is_serial = (high[order][:-1] < low[order][1:]).all()
    return bool(is_serial) and best_separation(low, y, CHANCE)[0] >= TELLING_AUC
