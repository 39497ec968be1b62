"""How strongly a gate's matches gather in one class: a likelihood ratio, counted by bag.

A *gate* is a chain without its quantifier, and its *own* class is the one that its matches speak
for. Each bag gives its class a *worth* that rises with its matches ever more slowly, so that a
few odd bags cannot outvote the rest.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import ZERO, by_address, int64, kernel, lowest_bit, part
from orangecontrib.mil.search.grammar import Grammar, is_allowed, is_numeric, literal_at, n_levels
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.cuts import MISSING
from orangecontrib.mil.search.index.layout import (
    bit_of,
    matches_in_bags,
    positions_in,
    without_first,
)

OWN, OTHER = 0, 1
LARGE_BAG = 100  # instances: from here on a frequency tells more than a presence does
LEAST_HALFWAY = 0.05  # of a large bag
HALFWAY_FACTOR = 2  # times the usual share of matches. Below 1, any thinning would seem a gain


@by_address
class Weighting(NamedTuple):
    side: np.ndarray  # (bags,) OWN or OTHER
    halfway: np.ndarray  # (bags,) the matches that earn half of the full worth
    full: np.ndarray  # (bags,) the worth of endless matches; 0 for a bag that has no say
    own_share: float  # of the bags that have a say
    dispersion: float  # how many times more the bags of a class vary than chance explains
    by_frequency: bool  # whether the bags are large


def new_weighting(
    own: np.ndarray,  # (bags,) flags, of both kinds among the heard
    say: np.ndarray,  # (bags,) about 1, or 0 for a bag that is not heard
    n_matches: np.ndarray,  # (bags,) of the gate that is to be sharpened
    sizes: np.ndarray,  # (bags,)
) -> Weighting:
    """One match in a bag of the usual size is worth 1."""
    halfway, dispersion, heard = np.ones(len(sizes)), 1.0, say > 0
    by_frequency = bool(np.median(sizes) >= LARGE_BAG)
    if by_frequency:
        usual = np.median((n_matches / sizes)[own & heard])
        halfway = sizes * max(LEAST_HALFWAY, HALFWAY_FACTOR * usual)
        classes = (own & heard, ~own & heard)
        dispersion = max(1.0, *(_dispersion(n_matches[bags], sizes[bags]) for bags in classes))
    return Weighting(
        side=np.where(own, OWN, OTHER),
        halfway=halfway,
        full=say * (1 + np.median(halfway)),
        own_share=float(np.average(own, weights=say)),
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


def worths(weighting: Weighting, n_matches: np.ndarray) -> np.ndarray:
    """(2,) of each side."""
    return np.bincount(
        weighting.side, worth(n_matches, weighting.halfway, weighting.full), minlength=2
    )


@part
def enrichment(own: float, other: float, weighting: Weighting) -> float:
    """The log-likelihood ratio that the two worths are not shared out as the bags are, or 0 if
    the own class has too little. One more match, shared out as the bags are, tempers it.

    In large bags it is Pearson's approximation, which grows as purity times yield does. The ratio
    itself would give up half of a population to be rid of the last few strangers.
    """
    share = weighting.own_share
    own, other = own + share, other + 1 - share
    expected = (own + other) * share
    if own <= expected:
        return 0.0
    if weighting.by_frequency:
        return (own - expected) ** 2 / (2 * expected * (1 - share))
    return own * np.log(own / expected) + other * np.log(other / (own + other - expected))


# --- The enrichment of every numeric and categorical literal in one place of a gate, in one pass


@by_address
class Undecided(NamedTuple):
    """The instances that match the gate just if the literal holds, and the bags that have some."""

    positions: np.ndarray  # (instances,) ascending
    ends: np.ndarray  # (bags,) of each bag's stretch of `positions`
    n_sure: np.ndarray  # (bags,) the matches that it has whatever the literal
    weighting: Weighting  # of these bags
    sure_worths: np.ndarray  # (2,) of those matches, in all bags


class Offers(NamedTuple):
    """For each side of each feature, its best literal. The enrichment is 0 if there is none."""

    literals: np.ndarray  # (numeric and categorical features, 2)
    enrichment: np.ndarray  # likewise


def offers(index: Index, weighting: Weighting, sure: np.ndarray, undecided: np.ndarray) -> Offers:
    """`sure` and `undecided` are bit sets."""
    n_sure, n_open = matches_in_bags(index.layout, sure), matches_in_bags(index.layout, undecided)
    bags, codes = np.flatnonzero(n_open), index.values.codes
    of_bags = weighting._replace(
        side=weighting.side[bags], halfway=weighting.halfway[bags], full=weighting.full[bags]
    )
    instances = Undecided(
        positions=positions_in(undecided).view(np.uint64),
        ends=np.cumsum(n_open[bags]),
        n_sure=n_sure[bags],
        weighting=of_bags,
        sure_worths=worths(weighting, n_sure),
    )
    out = Offers(np.zeros((len(codes), 2), np.int64), np.zeros((len(codes), 2)))
    counts, gains = np.zeros(MISSING + 1, np.int64), np.zeros((2, 2, MISSING + 1))
    _find_offers(index.grammar, codes, instances, counts, gains, out)
    return out


@kernel
def _find_offers(
    grammar: Grammar,
    codes: np.ndarray,  # (features, positions)
    undecided: Undecided,
    counts: np.ndarray,  # (codes,) scratch, all 0 between bags: a bag's instances with each
    gains: np.ndarray,  # (cut or negation, side, levels) scratch: the worth that a literal adds
    out: Offers,
) -> None:
    positions = undecided.positions
    for feature in range(len(codes)):
        row, levels, start = codes[feature], n_levels(grammar, feature), 0
        numeric = is_numeric(grammar, feature)
        for bag in range(len(undecided.ends)):
            end, present = undecided.ends[bag], ZERO
            for i in range(start, end):
                code = row[positions[i]]
                counts[code] += 1
                present |= bit_of(code)  # a number's code is below 64, unless it is missing
            known, counts[MISSING], start = end - start - counts[MISSING], 0, end
            if numeric:
                _add_steps(undecided, bag, known, present, counts, gains)
            else:
                _add_categories(undecided, bag, known, levels, counts, gains)
        for negated in range(2):
            own, other = undecided.sure_worths[OWN], undecided.sure_worths[OTHER]
            for step in range(levels + 2):  # from the narrowest literal to the widest
                level = step if negated else levels + 1 - step
                if not numeric:
                    own, other = undecided.sure_worths[OWN], undecided.sure_worths[OTHER]
                gain = gains[negated, OWN, level]
                own, other = own + gain, other + gains[negated, OTHER, level]
                gains[negated, OWN, level] = gains[negated, OTHER, level] = 0
                if gain > 0 and 0 < level <= levels and is_allowed(grammar, feature, negated):
                    found = enrichment(own, other, undecided.weighting)
                    if found > out.enrichment[feature, negated]:
                        out.enrichment[feature, negated] = found
                        out.literals[feature, negated] = literal_at(
                            grammar, feature, level, negated
                        )


@part
def _add_steps(
    undecided: Undecided, bag: int, known: int, present: int, counts: np.ndarray, gains: np.ndarray
) -> None:
    """What the bag gains at each level at which a widening threshold lets in more of it."""
    weighting, sure = undecided.weighting, undecided.n_sure[bag]
    side, halfway, full = weighting.side[bag], weighting.halfway[bag], weighting.full[bag]
    n_below, below, above = 0, worth(sure, halfway, full), worth(sure + known, halfway, full)
    while present:
        code, present = lowest_bit(present), without_first(present)
        n_below, counts[code] = n_below + counts[code], 0
        up_to = worth(sure + n_below, halfway, full)
        beyond = worth(sure + known - n_below, halfway, full)
        gains[0, side, code] += above - beyond
        gains[1, side, code + 1] += up_to - below
        below, above = up_to, beyond


@part
def _add_categories(
    undecided: Undecided, bag: int, known: int, levels: int, counts: np.ndarray, gains: np.ndarray
) -> None:
    """What the bag gains from each category, and from all but that one."""
    weighting, sure = undecided.weighting, int64(undecided.n_sure[bag])
    side, halfway, full = weighting.side[bag], weighting.halfway[bag], weighting.full[bag]
    without = worth(sure, halfway, full)
    for level in range(levels + 1):
        gains[0, side, level] += worth(sure + counts[level], halfway, full) - without
        gains[1, side, level] += worth(sure + known - counts[level], halfway, full) - without
        counts[level] = 0
