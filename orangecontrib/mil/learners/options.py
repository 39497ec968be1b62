"""Declaring a learner's options once, each with its default and what it allows.

The constructor, its checks, the scikit-learn estimators and the widgets' controls all follow from
those declarations.
"""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from typing import Any, TypeVar, cast, dataclass_transform

import numpy as np

from orangecontrib.mil.errors import MILError

AnyClass = TypeVar("AnyClass", bound=type)
Seed = int | np.random.RandomState | np.random.Generator | None
# Takes an option's name and value. Gives the value as a plain literal, or raises a `MILError`.
Check = Callable[[str, Any], Any]


@dataclass_transform(kw_only_default=True, eq_default=False)
def with_options(cls: AnyClass) -> AnyClass:
    """Makes a keyword argument of each annotated attribute, beside those of the base classes."""
    return cast(AnyClass, dataclass(kw_only=True, eq=False, repr=False)(cls))


def option(default: Any, check: Check) -> Any:
    """One whose default is None may also be None."""
    return field(default=default, metadata={"check": check})


def allowed(cls: Any, name: str) -> Any:
    """The check of an option, from which a control takes its limits."""
    return cls.__dataclass_fields__[name].metadata["check"]


def checked_options(holder: Any) -> dict[str, Any]:
    found = {}
    for each in filter(lambda each: each.init, fields(holder)):
        value, check = getattr(holder, each.name), each.metadata.get("check")
        is_off = value is None and each.default is None
        found[each.name] = check(each.name, value) if check and not is_off else value
    return found


@dataclass(frozen=True)
class Between:
    """A whole number if `low` is one."""

    low: float
    high: float

    def __iter__(self) -> Iterator[float]:
        return iter((self.low, self.high))

    def __call__(self, name: str, value: Any) -> Any:
        low, high, is_whole = self.low, self.high, isinstance(self.low, int)
        if not isinstance(value, Integral if is_whole else Real) or not low <= float(value) <= high:
            kind = "a whole number" if is_whole else "a number"
            raise MILError(f"{name} must be {kind} from {low:,} to {high:,}, not {value!r}.")
        return type(low)(value)


@dataclass(frozen=True)
class OneOf:
    """`names` may map each to the text that a control shows for it."""

    names: Collection[str]

    def __call__(self, name: str, value: Any) -> str:
        if not isinstance(value, str) or value not in self.names:
            raise MILError(f"{name} must be {' or '.join(map(repr, self.names))}, not {value!r}.")
        return str(value)


@dataclass(frozen=True)
class SomeOf:
    """One or more of `names`, in their order."""

    names: Collection[str]

    def __call__(self, name: str, value: Any) -> tuple[str, ...]:
        given = list(value) if isinstance(value, list | tuple | set | frozenset) else [value]
        asked = {OneOf(self.names)(f"Each of {name}", each) for each in given or [value]}
        return tuple(each for each in self.names if each in asked)


SEEDS = Between(0, 2**32 - 1)
FAVOURS = OneOf({"accuracy": "Accuracy over all bags", "balanced": "Both classes equally"})


def _seed(name: str, value: Any) -> int | None:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return int.from_bytes(value.bytes(4))  # folds and pickles need a number
    return None if value is None else SEEDS(name, value)


def _n_jobs(name: str, value: Any) -> int:
    if not (number := Between(-1024, 1024)(name, value)):
        raise MILError("n_jobs cannot be 0. Give the number of workers, or -1 for all cores.")
    return number


@with_options
class CommonOptions:
    random_state: Seed = option(0, _seed)
    n_jobs: int | None = option(None, _n_jobs)


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise MILError(f"{name} must be True or False, not {value!r}.")
    return bool(value)
