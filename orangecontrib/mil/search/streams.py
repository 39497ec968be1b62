"""Random numbers and hashing for compiled code, by SplitMix64 (Steele, Lea and Flood, 2014).

A stream is the generator's state: (1,) uint64. Each search owns one, so threads cannot disturb it.
"""

from typing import Any

import numpy as np

from orangecontrib.mil.search.compiled import ONE, int64, part, scratch


def random_stream(*seeds: int) -> np.ndarray:
    stream = scratch(1, np.uint64)
    stream[:] = np.random.SeedSequence(seeds).generate_state(1, np.uint64)
    return stream


@part
def scramble(bits: Any) -> Any:
    """A uint64 of which each bit depends on all of `bits`."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


@part
def uniform(stream: np.ndarray) -> float:
    """From 0 up to 1, in the 53 bits that a float holds."""
    stream[0] += np.uint64(0x9E3779B97F4A7C15)
    return int64(scramble(stream[0]) >> np.uint64(64 - 53)) * 2.0**-53


@part
def below(stream: np.ndarray, bound: int) -> int:
    """A whole number from 0 up to `bound`, which it never reaches. 0 if that is 0."""
    return int(uniform(stream) * bound)


@part
def coin(stream: np.ndarray) -> bool:
    return uniform(stream) < 0.5


# --- A hash table of fixed size, for compiled code to remember what it has met
# The table is (slots,) uint64: the key in each slot, or 0 in a free one. What a caller remembers of
# a key goes into an array of its own, at the same slot.

MOST_SLOTS = 1 << 20
PROBES = 8


def new_memo(n_keys: int) -> np.ndarray:
    """At most half full with `n_keys`. Its size is a power of two, so that a mask wraps around."""
    return np.zeros(min(MOST_SLOTS, 2 << n_keys.bit_length()), np.uint64)


@part
def as_key(bits: int) -> int:
    """Never 0."""
    return scramble(bits) | ONE


@part
def memo_slot(memo: np.ndarray, key: int) -> int:
    """Where `key` is, or is to be put.

    A table that has filled up forgets an old key, so that a search of any length fits in it.
    """
    slot = int64(key >> np.uint64(32))  # the lowest bit is the same in all keys
    for _ in range(PROBES):
        slot = (slot + 1) & (len(memo) - 1)
        if memo[slot] == key or memo[slot] == 0:
            break
    return slot
