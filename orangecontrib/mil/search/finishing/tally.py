"""The enrichment of every numeric and categorical literal in one place of a gate, in one pass."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import ZERO, by_address, int64, kernel, lowest_bit, part
from orangecontrib.mil.search.finishing.enrichment import (
    OTHER,
    OWN,
    Scale,
    enrichment,
    worth,
    worths,
)
from orangecontrib.mil.search.grammar import Grammar, is_allowed, is_numeric, literal_at, n_levels
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.codes import MISSING
from orangecontrib.mil.search.index.counting import matches_in_bags
from orangecontrib.mil.search.index.layout import bit_of, positions_in, without_first


@by_address
class Undecided(NamedTuple):
    """The instances that match the gate just if the literal holds, and the bags that have some."""

    positions: np.ndarray  # (instances,) ascending
    ends: np.ndarray  # (bags,) of each bag's stretch of `positions`
    n_sure: np.ndarray  # (bags,) the matches that it has whatever the literal
    scale: Scale  # of these bags
    sure_worths: np.ndarray  # (2,) of those matches, in all bags


class Offers(NamedTuple):
    """For each side of each feature, its best literal. The enrichment is 0 if there is none."""

    literals: np.ndarray  # (numeric and categorical features, 2)
    enrichment: np.ndarray  # likewise


def offers(index: Index, scale: Scale, sure: np.ndarray, undecided: np.ndarray) -> Offers:
    """`sure` and `undecided` are bit sets."""
    n_sure, n_open = matches_in_bags(index.layout, sure), matches_in_bags(index.layout, undecided)
    bags, codes = np.flatnonzero(n_open), index.values.codes
    of_bags = scale._replace(
        side=scale.side[bags], halfway=scale.halfway[bags], full=scale.full[bags]
    )
    instances = Undecided(
        positions=positions_in(undecided).view(np.uint64),
        ends=np.cumsum(n_open[bags]),
        n_sure=n_sure[bags],
        scale=of_bags,
        sure_worths=worths(scale, n_sure),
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
                    found = enrichment(own, other, undecided.scale)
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
    scale, sure = undecided.scale, undecided.n_sure[bag]
    side, halfway, full = scale.side[bag], scale.halfway[bag], scale.full[bag]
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
    scale, sure = undecided.scale, int64(undecided.n_sure[bag])
    side, halfway, full = scale.side[bag], scale.halfway[bag], scale.full[bag]
    without = worth(sure, halfway, full)
    for level in range(levels + 1):
        gains[0, side, level] += worth(sure + counts[level], halfway, full) - without
        gains[1, side, level] += worth(sure + known - counts[level], halfway, full) - without
        counts[level] = 0
