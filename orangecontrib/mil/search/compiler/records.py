"""Named tuples that compiled code hands on by address.

numba would hand on every field of every array in them, over a hundred numbers for a `Store`, and
writing out and optimising all that copying took much of the time of compiling.
"""

from typing import Any, TypeVar

from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AttributeTemplate, infer_getattr
from numba.extending import (
    NativeValue,
    lower_getattr_generic,
    models,
    register_model,
    typeof_impl,
    unbox,
)

AnyClass = TypeVar("AnyClass", bound=type)


def by_address(cls: AnyClass) -> AnyClass:
    """For a named tuple that Python makes. Compiled code can read its fields, by name only."""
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
