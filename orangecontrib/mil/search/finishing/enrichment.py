"""How strongly a gate's matches gather in one class: a likelihood ratio, counted by bag.

A *gate* is a chain without its quantifier, and its *own* class is the one that its matches speak
for. Each bag gives its class a *worth* that rises with its matches ever more slowly, so that a
few odd bags cannot outvote the rest.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import by_address, part

OWN, OTHER = 0, 1
LARGE_BAG = 100  # instances: from here on a frequency tells more than a presence does
LEAST_HALFWAY = 0.05  # of a large bag
HALFWAY_FACTOR = 2  # times the usual share of matches. Below 1, any thinning would seem a gain


@by_address
class Scale(NamedTuple):
    side: np.ndarray  # (bags,) OWN or OTHER
    halfway: np.ndarray  # (bags,) the matches that earn half of the full worth
    full: np.ndarray  # (bags,) the worth of endless matches; 0 for a bag that has no say
    own_share: float  # of the bags that have a say
    dispersion: float  # how many times more the bags of a class vary than chance explains
    by_frequency: bool  # whether the bags are large


def new_scale(
    own: np.ndarray,  # (bags,) flags, of both kinds among the heard
    heard: np.ndarray,  # (bags,) flags of those that have a say
    n_matches: np.ndarray,  # (bags,) of the gate that is to be sharpened
    sizes: np.ndarray,  # (bags,)
) -> Scale:
    """One match in a bag of the usual size is worth 1."""
    halfway, dispersion = np.ones(len(sizes)), 1.0
    by_frequency = bool(np.median(sizes) >= LARGE_BAG)
    if by_frequency:
        usual = np.median((n_matches / sizes)[own & heard])
        halfway = sizes * max(LEAST_HALFWAY, HALFWAY_FACTOR * usual)
        classes = (own & heard, ~own & heard)
        dispersion = max(1.0, *(_dispersion(n_matches[bags], sizes[bags]) for bags in classes))
    return Scale(
        side=np.where(own, OWN, OTHER),
        halfway=halfway,
        full=heard * (1 + np.median(halfway)),
        own_share=float(own[heard].mean()),
        dispersion=dispersion,
        by_frequency=by_frequency,
    )


def _dispersion(n_matches: np.ndarray, sizes: np.ndarray) -> float:
    """Square roots of counts vary by a quarter, whatever their mean."""
    deviations = np.sqrt(n_matches) - np.sqrt(sizes * n_matches.sum() / sizes.sum())
    return float(4 * np.mean(deviations**2))


@part
def worth(n_matches: float, halfway: float, full: float) -> float:
    return full * n_matches / (n_matches + halfway)


def worths(scale: Scale, n_matches: np.ndarray) -> np.ndarray:
    """(2,) of each side."""
    return np.bincount(scale.side, worth(n_matches, scale.halfway, scale.full), minlength=2)


@part
def enrichment(own: float, other: float, scale: Scale) -> float:
    """The log-likelihood ratio that the two worths are not shared out as the bags are, or 0 if
    the own class has too little. One more match, shared out as the bags are, tempers it.

    In large bags it is Pearson's approximation, which grows as purity times yield does. The ratio
    itself would give up half of a population to be rid of the last few strangers.
    """
    share = scale.own_share
    own, other = own + share, other + 1 - share
    expected = (own + other) * share
    if own <= expected:
        return 0.0
    if scale.by_frequency:
        return (own - expected) ** 2 / (2 * expected * (1 - share))
    return own * np.log(own / expected) + other * np.log(other / (own + other - expected))
