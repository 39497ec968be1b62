"""What compiled code is made from: a few decorators and a few processor instructions.

Compiled code allocates nothing: Python hands it every array. That lets numba leave out
reference counting, which would cost more than evaluating a rule on a small table.
"""

import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import signature
from pathlib import Path
from typing import Any

import numba
import numpy as np
from llvmlite import ir
from numba import types
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin

from orangecontrib.mil.search.compiler.cache import HealingCache
from orangecontrib.mil.search.compiler.pipeline import Pipeline
from orangecontrib.mil.search.compiler.records import by_address as by_address

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,  # no reference counting
    "error_model": "numpy",  # no test for a division by zero
    "no_cfunc_wrapper": True,
}
_SOURCES = zlib.crc32(b"".join(p.read_bytes() for p in sorted(Path(__file__).parent.rglob("*.py"))))

_njit: Any = numba.njit
_instruction: Any = intrinsic

# numba makes a float of an unsigned number combined with a signed one, such as a plain 0 or 1.
ZERO, ONE = np.uint64(0), np.uint64(1)
int64: Any = np.int64


def kernel(function: Any) -> Any:
    """Compile a function that Python calls, and keep it on disk for later processes."""
    # numba watches only a kernel's own file, and would miss a change in what the kernel calls.
    function.__qualname__ += f"_{_SOURCES:08x}"
    compiled = _njit(pipeline_class=Pipeline, forceinline=False, **_OPTIONS)(function)
    with suppress(RuntimeError):  # if neither the installation nor the user's cache is writable
        compiled._cache = HealingCache(function)  # where `cache=True` would put numba's own
    return compiled


def large_part(function: Callable) -> Any:
    """A part that is optimised once, and not anew within each kernel that calls it."""
    return part(function, inlined=False)


def part(function: Callable, inlined: bool = True) -> Any:
    """A function that is compiled into the kernels that call it. In Python it runs as Python."""
    parameters = signature(function)

    @cache
    def translated(*args: Any) -> Any:
        options = _OPTIONS | {"no_cpython_wrapper": True, "forceinline": inlined, "nopython": True}
        flags = cpu_target.options.parse_as_flags(Flags(), options)
        flags.no_compile = True
        contexts = cpu_target.typing_context, cpu_target.target_context
        return compile_extra(*contexts, function, args, None, flags, {}, pipeline_class=Pipeline)

    class Call(AbstractTemplate):
        key = function

        def generic(self, args: Any, keywords: Any) -> Any:
            args = map(types.unliteral, parameters.bind(*args, **keywords).args)
            return translated(*args).signature.replace(pysig=parameters)

    @lower_builtin(function, types.VarArg(types.Any))
    def call(context: Any, builder: Any, called: Any, args: Any) -> Any:
        code = translated(*called.args)
        context.add_linking_libs([code.library])
        # A part raises nothing, so there is no error to look for and to pass on.
        return context.call_internal_no_propagate(builder, code.fndesc, called, args)[1]

    infer_global(function, types.Function(Call))
    return function


@_instruction
def popcount(context: Any, block: Any) -> Any:
    """The number of bits that are set."""
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@_instruction
def lowest_bit(context: Any, block: Any) -> Any:
    """The place of the lowest bit that is set."""

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), build


@_instruction
def bytes_between(context: Any, array: Any, block: Any, low: Any, high: Any) -> Any:
    """Bit i tells whether low <= array[64 * block + i] <= high: one vector comparison."""

    def build(target: Any, builder: Any, signature: Any, args: Any) -> Any:
        byte, lane = ir.IntType(8), ir.IntType(32)
        vector = ir.VectorType(byte, 64)

        def spread(value: Any) -> Any:
            first = builder.insert_element(vector(None), builder.trunc(value, byte), lane(0))
            return builder.shuffle_vector(first, first, ir.VectorType(lane, 64)(None))

        data = target.make_array(signature.args[0])(target, builder, args[0]).data
        address = builder.gep(builder.bitcast(data, vector.as_pointer()), [args[1]])
        codes = builder.load(address, align=1)
        above = builder.icmp_unsigned(">=", codes, spread(args[2]))
        below = builder.icmp_unsigned("<=", codes, spread(args[3]))
        return builder.bitcast(builder.and_(above, below), ir.IntType(64))

    return types.uint64(array, types.int64, types.int64, types.int64), build
