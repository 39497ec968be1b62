"""The decorators and instructions of `compiled`, built on numba's inner parts.

Compiled code allocates nothing, which lets numba leave out reference counting. That would cost more
than evaluating a rule on a small table.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from inspect import signature
from typing import Any

import numba
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.compiler import Flags, compile_extra
from numba.core.registry import cpu_target
from numba.core.typing.templates import (
    AbstractTemplate,
    AttributeTemplate,
    infer_getattr,
    infer_global,
)
from numba.extending import (
    NativeValue,
    intrinsic,
    lower_builtin,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

from orangecontrib.mil.search.compiler.cache import HealingCache
from orangecontrib.mil.search.compiler.pipeline import Pipeline

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "_nrt": False,  # no reference counting
    "error_model": "numpy",  # no test for a division by zero
    "no_cfunc_wrapper": True,
}

_njit: Any = numba.njit
_instruction: Any = intrinsic


def kernel(function: Any) -> Any:
    compiled = _njit(pipeline_class=Pipeline, forceinline=False, **_OPTIONS)(function)
    with suppress(RuntimeError):  # if neither the installation nor the user's cache is writable
        compiled._cache = HealingCache(function)  # where `cache=True` would put numba's own
    return compiled


def large_part(function: Callable) -> Any:
    """A part that is optimised once, and not anew within each kernel that calls it."""
    return part(function, inlined=False)


def part(function: Callable, inlined: bool = True) -> Any:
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
    return types.int64(types.uint64), lambda _, builder, __, args: builder.ctpop(args[0])


@_instruction
def lowest_bit(context: Any, block: Any) -> Any:

    def build(_: Any, builder: Any, __: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(0))

    return types.int64(types.uint64), build


@_instruction
def bytes_between(context: Any, array: Any, block: Any, low: Any, high: Any) -> Any:
    """One vector comparison."""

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


# --- Named tuples that compiled code hands on by address. numba would hand on every field of every
# array in them, over a hundred numbers for a `Store`, and optimising all that copying took much of
# the time of compiling.


def by_address(cls: Any) -> Any:
    type_as_tuple = typeof_impl.dispatch(tuple)
    typeof_impl.register(cls, lambda value, c: _Address(type_as_tuple(value, c)))
    return cls


class _Address(types.Type):
    def __init__(self, record: Any) -> None:
        self.record = record
        super().__init__(f"address of {record}")

    @property
    def key(self) -> Any:
        return self.record


@register_model(_Address)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, address: _Address) -> None:
        fields = manager.lookup(address.record).get_value_type()
        super().__init__(manager, address, fields.as_pointer())


@unbox(_Address)
def _put_on_stack(address: _Address, value: Any, c: Any) -> Any:
    record = c.unbox(address.record, value)
    place = cgutils.alloca_once_value(c.builder, record.value)
    return NativeValue(place, is_error=record.is_error, cleanup=record.cleanup)


@infer_getattr
class _Fields(AttributeTemplate):
    key = _Address

    def generic_resolve(self, address: _Address, name: str) -> Any:  # type: ignore[override]
        return dict(zip(address.record.fields, address.record, strict=True)).get(name)


@lower_getattr_generic(_Address)
def _read_field(_: Any, builder: Any, address: _Address, place: Any, name: str) -> Any:
    field = builder.load(cgutils.gep_inbounds(builder, place, 0, address.record.fields.index(name)))
    field.set_metadata("invariant.load", builder.module.add_metadata([]))  # so loops can vectorise
    return field
