"""Where bags and instances lie in a bit set.

A bit set is (blocks,) uint64, with a bit for each *position*. Instance i of the table, if it is in
bag b, has position i + b: a *guard* position, at which no condition holds, follows each bag.
"""

from typing import Any, NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import (
    ONE,
    ZERO,
    by_address,
    kernel,
    lowest_bit,
    part,
    popcount,
    scratch,
)

BLOCK = 64  # positions


@by_address
class Layout(NamedTuple):
    body: np.ndarray  # (blocks,) the instances that a rule may match: under steering, not all
    guards: np.ndarray  # (bags,) the position after each bag
    sizes: np.ndarray  # (bags,) of whole bags
    totals: np.ndarray  # (bags,) what a share is of: the instances of the body, and at least 1
    whole: np.ndarray  # (blocks,) all instances


def lay_out(sizes: np.ndarray, inside: np.ndarray | None = None) -> tuple[Layout, np.ndarray]:
    """The layout of bags of these sizes, and the position of each instance. `inside` is
    (instances,): flags for the body, if that is not all of them."""
    guards = np.cumsum(sizes + 1) - 1
    is_instance = np.arange(BLOCK * (guards[-1] // BLOCK + 1)) < guards[-1]
    is_instance[guards] = False
    whole, positions = _pack(is_instance), np.flatnonzero(is_instance).astype(np.uint32)
    layout = Layout(body=whole, guards=guards, sizes=sizes, totals=sizes, whole=whole)
    if inside is not None:
        totals = np.add.reduceat(inside, np.cumsum(sizes) - sizes, dtype=sizes.dtype).clip(1)
        layout = layout._replace(body=bit_set(layout, positions[inside]), totals=totals)
    return layout, positions


def n_positions(layout: Layout) -> int:
    """With those that fill the last block."""
    return BLOCK * len(layout.body)


def bit_set(layout: Layout, positions: np.ndarray) -> np.ndarray:
    flags = np.zeros(n_positions(layout), dtype=bool)
    flags[positions] = True
    return _pack(flags)


def positions_in(bits: np.ndarray) -> np.ndarray:
    positions = np.empty(BLOCK * np.count_nonzero(bits), np.int64)
    return positions[: _list_positions(bits, positions)]


@part
def block_of(position: int) -> Any:
    """Unsigned, which spares an array's test for a negative index."""
    return np.uint64(position) // np.uint64(BLOCK)


@part
def bit_of(position: int) -> Any:
    """A block with that position's bit alone."""
    return ONE << np.uint64(position) % np.uint64(BLOCK)


@part
def bits_before(position: int) -> Any:
    """A block with all the bits below that position's."""
    return bit_of(position) - ONE


@part
def first_position(block: int, bits: Any) -> int:
    """Of `bits`, which are those of this block."""
    return BLOCK * block + lowest_bit(bits)


@part
def without_first(bits: Any) -> Any:
    return bits & (bits - ONE)


def _pack(flags: np.ndarray) -> np.ndarray:
    return np.packbits(flags, bitorder="little").view(np.uint64)


@kernel
def _list_positions(bits: np.ndarray, positions: np.ndarray) -> int:
    """Put those of a bit set at the start of `positions`, (enough,), and count them."""
    n = 0
    for block in range(len(bits)):
        rest = bits[block]
        while rest:
            positions[n] = first_position(block, rest)
            rest = without_first(rest)
            n += 1
    return n


# --- From the bit set of a chain's matches to its bags


@by_address
class MatchCounts(NamedTuple):
    in_bag: np.ndarray  # (bags,) the matches in each
    before_block: np.ndarray  # (blocks,) the matches in all earlier blocks


def new_match_counts(layout: Layout) -> MatchCounts:
    return MatchCounts(
        in_bag=scratch(len(layout.sizes), np.int32),
        before_block=scratch(len(layout.body), np.int64),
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


def class_guards(layout: Layout, positive: np.ndarray, negative: np.ndarray) -> np.ndarray:
    """(2, blocks): the guards of the bags that each of these flags."""
    return np.array([bit_set(layout, layout.guards[own]) for own in (positive, negative)])


@part
def count_fired(
    matches: np.ndarray,  # (blocks,)
    whole: np.ndarray,  # (blocks,) as in `Layout`
    classes: np.ndarray,  # from `class_guards`
) -> tuple[int, int]:
    """How many positive and negative bags have a match.

    Adding a bag's run of ones to its matches carries into its guard just if there is a match.
    So the two bit sets are added as two long numbers, and no bag is visited.
    """
    carry, tp, fp = ZERO, 0, 0
    for block in range(len(matches)):
        partial = matches[block] + whole[block]
        total = partial + carry
        carry = np.uint64(partial < whole[block]) | np.uint64(total < partial)  # either overflowed
        tp += popcount(total & classes[0, block])
        fp += popcount(total & classes[1, block])
    return tp, fp
