"""From the bit set of a chain's matches to its bags."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import ZERO, by_address, kernel, part, popcount
from orangecontrib.mil.search.index.layout import Layout, bits_before, block_of


@by_address
class MatchCounts(NamedTuple):
    in_bag: np.ndarray  # (bags,) the matches in each
    before_block: np.ndarray  # (blocks,) the matches in all earlier blocks


def new_match_counts(layout: Layout) -> MatchCounts:
    return MatchCounts(
        in_bag=np.empty(len(layout.sizes), np.int32),
        before_block=np.empty(len(layout.body), np.int64),
    )


def matches_in_bags(layout: Layout, matches: np.ndarray) -> np.ndarray:
    """(bags,)"""
    counts = new_match_counts(layout)
    count_matches(matches, layout.guards, counts)
    return counts.in_bag


@kernel
def count_matches(
    matches: np.ndarray,  # (blocks,)
    guards: np.ndarray,  # (bags,) their positions
    out: MatchCounts,
) -> None:
    """A bag has the matches before its guard, less those before the previous guard."""
    total = 0
    for block in range(len(matches)):
        out.before_block[block] = total
        total += popcount(matches[block])
    previous = 0
    for bag in range(len(guards)):
        block = block_of(guards[bag])
        before = out.before_block[block] + popcount(matches[block] & bits_before(guards[bag]))
        out.in_bag[bag] = before - previous
        previous = before


@part
def count_fired(
    matches: np.ndarray,  # (blocks,)
    whole: np.ndarray,  # (blocks,) as in `Layout`
    positive: np.ndarray,  # (blocks,) the guards of the positive bags
) -> tuple[int, int]:
    """How many positive and negative bags have a match.

    Adding a bag's run of ones to its matches carries into its guard just if there is a match.
    So the two bit sets are added as two long numbers, and no bag is visited.
    """
    carry, tp, fired = ZERO, 0, 0
    for block in range(len(matches)):
        partial = matches[block] + whole[block]
        total = partial + carry
        carry = np.uint64(partial < whole[block]) | np.uint64(total < partial)  # either overflowed
        fired += popcount(total & ~whole[block])
        tp += popcount(total & positive[block])
    return tp, fired - tp
