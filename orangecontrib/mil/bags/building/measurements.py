"""Telling the columns that were never measured, without a look at the label."""

from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import Domain, Variable

from orangecontrib.mil.bags.table import Instances
from orangecontrib.mil.files.names import (
    are_cytometry,
    names_acquisition,
    names_id,
    names_label,
    names_number,
    names_subject,
    names_time,
    positions_among,
)
from orangecontrib.mil.marks import FROM_FCS, WORD

_BAGS, _CELLS = 30, 2_000_000  # to glance at
_FEW_IDS = 20  # so few may be kinds, as in a cluster's id
RUNS, RESTARTS, DIFFERS = "runs", "restarts", "differs"


def is_cytometry(domain: Domain) -> bool:
    channels = domain.attributes[:200]
    is_fcs = any(FROM_FCS in var.attributes for var in channels)
    return is_fcs or are_cytometry([var.name for var in channels])


def no_measurements(
    instances: Instances,
    features: Sequence[Variable],
    attributes: Mapping[Variable, np.ndarray],
    counters: Mapping[str, str],
) -> dict[str, str]:
    """By name, with the reason. `attributes` have each bag's value of those that have one."""
    domain, sizes = instances.table.domain, np.diff(instances.offsets)
    places = positions_among([var.name for var in domain if WORD not in var.attributes])
    has_events = is_cytometry(domain)

    def reason(var: Variable) -> str:
        name, counter = var.name, counters.get(var.name)
        n_values = len(pd.unique(attributes[var])) if var in attributes else 0
        if has_events and names_acquisition(name):
            return "It is when an event was acquired."
        if name in places and var.is_continuous:
            return "It is a position."
        if n_values > 1 and (names_subject(name) or names_number(name)):
            return "It names the bags."
        if (var.is_discrete or names_id(name)) and n_values >= max(8, len(sizes) / 2):
            return "It names the bags."
        if names_id(name) and (counter or _n_values(instances, var) > _FEW_IDS):
            return "It is an id."
        counts_rows = counter == RUNS or (counter == RESTARTS and np.ptp(sizes))
        if (counter and names_number(name)) or (counts_rows and not names_time(name)):
            return "It numbers the rows."
        return "It is named like a label." * names_label(name)

    return {var.name: text for var in features if (text := reason(var))}


def counters_of(instances: Instances) -> dict[str, str]:
    """The columns of whole numbers in which no bag has one twice. Such a one `RUNS` on through the
    table, `RESTARTS` in each bag, or just `DIFFERS`."""
    x, sizes = instances.table.X, np.diff(instances.offsets)
    if sp.issparse(x) or sizes.mean() < 3 or not x.shape[1]:
        return {}
    most = max(4, min(1000, _CELLS // (_BAGS * x.shape[1])))
    bags = np.unique(np.linspace(0, len(sizes) - 1, _BAGS).astype(int))
    blocks = [
        np.sort(x[instances.rows[start : start + min(size, most)]], axis=0)
        for start, size in zip(instances.offsets[bags], sizes[bags], strict=True)
    ]
    with np.errstate(invalid="ignore", over="ignore"):
        steps = np.concatenate([np.diff(block, axis=0) for block in blocks])
        are_whole = (np.concatenate(blocks) % 1 == 0).all(axis=0)
    low, high = (np.array([block[end] for block in blocks]) for end in (0, -1))
    found = {}
    for place in np.flatnonzero(are_whole & (steps > 0).all(axis=0)).tolist():
        var, order = instances.table.domain.attributes[place], np.argsort(low[:, place])
        is_steady = len(bags) >= 8 and np.median(steps[:, place]) == 1
        if is_steady and (high[order[:-1], place] < low[order[1:], place]).all():
            found[var.name] = RUNS
        elif is_steady and np.mean(steps[:, place] == 1) > 0.95 and np.ptp(low[:, place]) <= 1:
            found[var.name] = RESTARTS
        else:
            found[var.name] = DIFFERS
    return found


def _n_values(instances: Instances, var: Variable) -> int:
    """Of a column of whole numbers or of categories; else 0."""
    values = pd.unique(instances.table.get_column(var))
    return len(values) * (not np.nansum(values % 1))
