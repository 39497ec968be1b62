"""What compiled code is made from: a few decorators and a few processor instructions.

A *kernel* is a compiled function that Python calls. A *part* is compiled into the kernels that call
it, and in Python it runs as Python. Neither allocates anything: Python hands them every array.

`compiler.tuned` builds on numba's inner parts, so it serves only the versions that it was tried
with. Any other gets `compiler.plain`, which gives the same results, more slowly.
"""

import math
import re
import zlib
from importlib import import_module
from pathlib import Path
from typing import Any, TypeVar

import numba
import numpy as np

TRIED_VERSIONS = (0, 61), (0, 68)  # the first and the last

_version = tuple(int(number) for number in re.findall(r"\d+", numba.__version__)[:2])
_mode = "tuned" if TRIED_VERSIONS[0] <= _version <= TRIED_VERSIONS[1] else "plain"
_compiler: Any = import_module(f"{__package__}.compiler.{_mode}")
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.rglob("*.py"))))

part, large_part = _compiler.part, _compiler.large_part
popcount, lowest_bit = _compiler.popcount, _compiler.lowest_bit
bytes_between = _compiler.bytes_between

# numba makes a float of an unsigned number combined with a signed one, such as a plain 0 or 1.
ZERO, ONE = np.uint64(0), np.uint64(1)
int64: Any = np.int64
Record = TypeVar("Record", bound=type)


def scratch(shape: int | tuple[int, ...], dtype: Any = float) -> np.ndarray:
    """Zeros that a kernel often writes to. NumPy lays small arrays of all threads side by side, and
    two cores that write to one line of the cache keep each other waiting. So these have margins."""
    size, margin = (
        shape if isinstance(shape, int) else math.prod(shape),
        128 // np.dtype(dtype).itemsize,
    )
    return np.zeros(size + 2 * margin, dtype)[margin:-margin].reshape(shape)


def kernel(function: Any) -> Any:
    """Compiled at its first call, and kept on disk for later processes."""
    # numba watches only a kernel's own file, and would miss a change in what the kernel calls.
    function.__qualname__ += f"_{_mode}_{_SOURCES:08x}"
    return _compiler.kernel(function)


def by_address(cls: Record) -> Record:
    """For a named tuple that Python makes. Compiled code can read its fields, by name only."""
    return _compiler.by_address(cls)
