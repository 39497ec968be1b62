"""Labels that are numbers: their strata, and the wild ones among them."""

from collections.abc import Sequence

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.findings import Finding, listed
from orangecontrib.mil.data.texts import integer_codes

STRATA = 5
WILD = 10  # a wild label is so many times as far from the median as any of the rest
LEAST_BAGS, BAGS_PER_WILD = 8, 50  # for one label to be wild, and for each further one
LEFT_OUT = (
    " Learners leave such a bag out, but held-out figures count it. If the value is true, learn "
    "the labels' logarithms."
)


def has_numbers(bags: Table) -> bool:
    domain = bags.domain
    return len(domain.class_vars) == 1 and domain.class_var.is_continuous


def strata(y: np.ndarray, n: int = STRATA) -> np.ndarray:
    """Codes from low to high for up to n parts of about equal size. A missing label gets -1."""
    known, codes = ~np.isnan(y), np.full(len(y), -1)
    _, places, counts = np.unique(y[known], return_inverse=True, return_counts=True)
    middles = (np.cumsum(counts) - counts / 2) * n // max(known.sum(), 1)
    codes[known] = np.unique(middles, return_inverse=True)[1][places]
    return codes


def label_codes(bags: Table, n: int = STRATA) -> np.ndarray:
    """Each bag's class, or the stratum of its number, or -1."""
    return strata(bags.Y, n) if has_numbers(bags) else integer_codes(bags.Y)


def are_wild(y: np.ndarray) -> np.ndarray:
    """Flags for the few labels that lie far beyond all the others, as slips of typing do."""
    known = y[~np.isnan(y)] / 2  # halves, whose differences cannot overflow
    if len(known) < LEAST_BAGS:
        return np.zeros(len(y), bool)
    middle = np.quantile(known, 0.5, method="lower")
    farthest = -np.sort(-np.abs(known - middle))[: 2 + len(known) // BAGS_PER_WILD]
    gaps = np.flatnonzero((farthest[:-1] / WILD > farthest[1:]) & (farthest[1:] > 0))
    return np.abs(y / 2 - middle) >= (farthest[gaps[-1]] if len(gaps) else np.inf)


def wild_finding(
    name: str, y: np.ndarray, ids: Sequence[str], outcome: str = LEFT_OUT
) -> Finding | None:
    if not (wild := are_wild(y)).any():
        return None
    first, *others = names = tuple(str(ids[i]) for i in np.flatnonzero(wild))
    more = f" So {'have' if others[1:] else 'has'} {listed(others)}." * bool(others)
    message = (
        f'Bag "{first}" has a wild "{name}": {y[wild][0]:g}, where the others run from '
        f"{np.nanmin(y[~wild]):g} to {np.nanmax(y[~wild]):g}.{more} If it is a slip of typing, "
        f"correct or clear it.{outcome}"
    )
    return Finding("wild-label", message, names)
