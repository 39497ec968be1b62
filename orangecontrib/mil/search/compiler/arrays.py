"""Reading and writing one element of a contiguous array, in a fraction of numba's instructions."""

import operator
from collections.abc import Callable
from typing import Any

from numba import types


def direct_access(context: Any, function: Any, called: Any) -> Callable | None:
    """What writes the code for `array[i, ...]` or its assignment. None for any other call."""
    if getattr(function, "typing_key", function) not in (operator.getitem, operator.setitem):
        return None
    array, index, *value = called.args
    if not isinstance(array, types.Array) or array.layout != "C" or array.dtype == types.boolean:
        return None
    is_tuple = isinstance(index, types.BaseTuple)
    kinds = [*index] if is_tuple else [index]
    if len(kinds) != array.ndim or not all(isinstance(kind, types.Integer) for kind in kinds):
        return None
    data, shape = map(context.data_model_manager[array].get_field_position, ("data", "shape"))

    def build(builder: Any, args: Any, _location: Any = None) -> Any:
        offset = None
        for axis, kind in enumerate(kinds):
            size = builder.extract_value(args[0], [shape, axis])
            i = builder.extract_value(args[1], axis) if is_tuple else args[1]
            i = context.cast(builder, i, kind, types.intp)
            if kind.signed:  # it may count from the end
                i = builder.select(builder.icmp_signed("<", i, i.type(0)), builder.add(i, size), i)
            offset = builder.add(builder.mul(offset, size), i) if axis else i
        address = builder.gep(builder.extract_value(args[0], data), [offset])
        if not value:
            return builder.load(address)
        builder.store(context.cast(builder, args[2], value[0], array.dtype), address)
        return None

    return build
