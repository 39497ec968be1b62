"""The decorators and instructions of `compiled`, by numba's public interface alone."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
import numpy as np
from numba.extending import register_jitable

_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy"}


def kernel(function: Any) -> Any:
    compiled: Any = numba.njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # if neither the installation nor the user's cache is writable
        compiled.enable_caching()
    return compiled


def part(function: Callable) -> Any:
    return register_jitable(**_OPTIONS)(function)


large_part = part


def by_address(cls: Any) -> Any:
    return cls


@part
def popcount(block: Any) -> int:
    """The number of bits that are set. LLVM knows this loop, and makes one instruction of it."""
    n = 0
    while block:
        block &= block - np.uint64(1)
        n += 1
    return n


@part
def lowest_bit(block: Any) -> int:
    """The place of the lowest bit that is set."""
    return popcount(~block & (block - np.uint64(1)))


@part
def bytes_between(array: np.ndarray, block: int, low: int, high: int) -> Any:
    """Bit i tells whether low <= array[64 * block + i] <= high."""
    bits = np.uint64(0)
    for i in range(64):
        code = array[64 * block + i]
        bits |= np.uint64((low <= code) & (code <= high)) << np.uint64(i)
    return bits
