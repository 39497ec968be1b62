"""The bit sets of literals and of chains: the instances that match them, 64 to a block."""

from typing import Any, NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import GENES, N_GENES, copy_row, joins_by_or, literal_in
from orangecontrib.mil.search.compiled import (
    ZERO,
    by_address,
    bytes_between,
    int64,
    kernel,
    part,
    scratch,
)
from orangecontrib.mil.search.grammar import (
    SET_LEVELS,
    Grammar,
    base_of,
    feature_of,
    is_negated,
    is_numeric,
    is_set,
    level_of,
    member,
    members_in,
    n_literals,
)
from orangecontrib.mil.search.index.build import Index, Values
from orangecontrib.mil.search.index.cuts import MISSING
from orangecontrib.mil.search.index.layout import Layout, bit_of, block_of, matches_in_bags

STORE_BYTES = 1 << 25
LEAST_SLOTS = 256  # whatever their size: the longest chain has to fit
NO_SLOT = -1


@by_address
class Store(NamedTuple):
    """The bit sets of the literals in use: made on demand, and dropped when the store is full."""

    grammar: Grammar
    layout: Layout
    values: Values
    bits: np.ndarray  # (slots, blocks)
    slot_of: np.ndarray  # (bases,) or NO_SLOT. Of the sets with one base, that of the latest
    literal_of: np.ndarray  # (slots,)
    n_used: np.ndarray  # (1,) the slots before this one are taken
    slots: np.ndarray  # (max_conditions,) of the conditions of the chain last matched
    matches: np.ndarray  # (blocks,) of that chain


def new_store(index: Index, max_conditions: int) -> Store:
    body, literals = index.layout.body, n_literals(index.grammar)
    n_slots = min(literals + max_conditions, max(LEAST_SLOTS, STORE_BYTES // body.nbytes))
    return Store(
        grammar=index.grammar,
        layout=index.layout,
        values=index.values,
        bits=np.empty((n_slots, len(body)), np.uint64),
        slot_of=np.full(literals, NO_SLOT, np.int32),
        literal_of=np.zeros(n_slots, np.int64),
        n_used=scratch(1, np.int64),
        slots=scratch(int(max_conditions), np.int64),
        matches=scratch(len(body), np.uint64),
    )


def bits_of(index: Index, literal: int) -> np.ndarray:
    """The literal's bit set, in an array of its own."""
    bits = np.empty_like(index.layout.body)
    literal_bits(index.grammar, index.values, index.layout.body, literal, bits)
    return bits


def n_matches_of(store: Store, chain: np.ndarray) -> np.ndarray:
    """(bags,)"""
    match(store, chain)
    return matches_in_bags(store.layout, store.matches)


@kernel
def match(store: Store, chain: np.ndarray) -> None:
    """Leave the instances that match the chain in `store.matches`."""
    make_room(store)
    for i in range(chain[N_GENES]):
        literal = literal_in(chain[GENES + i])
        slot = int64(store.slot_of[base_of(literal)])
        is_stored = slot != NO_SLOT and store.literal_of[slot] == literal
        store.slots[i] = slot if is_stored else add_literal(store, literal)
    combine(chain, store.bits, store.slots, store.layout.body, store.matches)


@part
def make_room(store: Store) -> None:
    """Make sure that the literals of one chain can be added without dropping each other."""
    if store.n_used[0] + len(store.slots) > len(store.bits):
        for slot in range(store.n_used[0]):
            store.slot_of[base_of(store.literal_of[slot])] = NO_SLOT
        store.n_used[0] = 0


@part
def add_literal(store: Store, literal: int) -> int:
    """Returns its slot."""
    slot = store.n_used[0]
    store.n_used[0] += 1
    store.literal_of[slot], store.slot_of[base_of(literal)] = literal, slot
    literal_bits(store.grammar, store.values, store.layout.body, literal, store.bits[slot])
    return slot


@kernel
def literal_bits(
    grammar: Grammar,
    values: Values,
    body: np.ndarray,
    literal: int,
    out: np.ndarray,  # (blocks,)
) -> None:
    """Write the literal's bit set. A missing value matches neither a cut nor its negation."""
    feature, negated = feature_of(grammar, literal), is_negated(literal)
    word = feature - len(values.codes)
    if word >= 0:
        for block in range(len(out)):
            out[block] = body[block] if negated else ZERO
        for i in range(values.word_starts[word], values.word_starts[word + 1]):
            position = values.word_positions[i]
            out[block_of(position)] ^= bit_of(position)
        return
    codes, level = values.codes[feature], level_of(grammar, literal)
    low, high = level, level
    if is_numeric(grammar, feature):  # either side is one range of codes, found in one pass
        low, high, negated = (0, level - 1, False) if negated else (level, MISSING - 1, False)
    if is_set(literal) or high < low:
        low, high = 1, 0  # no code
    for block in range(len(out)):
        out[block] = bytes_between(codes, block, low, high)
    for level in range(1, SET_LEVELS + 1):
        for block in range(len(out) if members_in(literal) & member(level) else 0):
            out[block] |= bytes_between(codes, block, level, level)
    for block in range(len(out) if negated else 0):
        out[block] = bytes_between(codes, block, 0, MISSING - 1) & ~out[block]


@kernel
def combine(
    chain: np.ndarray,
    bits: np.ndarray,  # (slots, blocks)
    slots: np.ndarray,  # (max_conditions,) where each condition's bit set is in `bits`
    body: np.ndarray,
    out: np.ndarray,  # (blocks,)
) -> None:
    """Write the instances that match a chain, from its innermost condition outwards."""
    last = chain[N_GENES] - 1
    if last < 0:
        copy_row(body, out)
        return
    # The innermost four take one pass. In a shorter chain the last stands in for those missing,
    # which changes nothing: joined to itself in either way, a bit set stays as it is.
    first = last - 3 if last > 3 else 0
    second, third = (first + 1 if last > 0 else 0), (first + 2 if last > 1 else last)
    a, b, c, d = bits[slots[first]], bits[slots[second]], bits[slots[third]], bits[slots[last]]
    or_a, or_b, or_c = _or_mask(chain, first), _or_mask(chain, second), _or_mask(chain, third)
    for block in range(len(out)):
        inner = _joined(b[block], or_b, _joined(c[block], or_c, d[block]))
        out[block] = _joined(a[block], or_a, inner)
    for i in range(first - 1, -1, -1):
        term = bits[slots[i]]
        if joins_by_or(chain[GENES + i]):
            for block in range(len(out)):
                out[block] |= term[block]
        else:
            for block in range(len(out)):
                out[block] &= term[block]


@part
def _or_mask(chain: np.ndarray, i: int) -> Any:
    """All ones if OR joins condition i to the rest, and otherwise 0."""
    return ~ZERO if joins_by_or(chain[GENES + i]) else ZERO


@part
def _joined(one: Any, or_mask: Any, other: Any) -> Any:
    return one & other | (one | other) & or_mask
