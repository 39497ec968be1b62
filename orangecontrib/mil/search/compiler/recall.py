"""Working out the types of each kind of call once. Most are sums, comparisons and indexing, for
each of which numba would go through dozens of candidates, several times over."""

from collections.abc import Callable
from copy import copy
from functools import cache
from typing import Any

from numba import types


@cache
def remembering(context: Any) -> Any:
    """A copy of a typing context. Other users of numba keep the original."""
    quicker = copy(context)
    quicker.resolve_function_type = _once(context.resolve_function_type)
    quicker.resolve_value_type = lambda value: _remembering(context.resolve_value_type(value))
    return quicker


def _remembering(kind: Any) -> Any:
    return _function(kind) if type(kind) is types.Function else kind


@cache
def _function(kind: Any) -> Any:
    quicker = copy(kind)
    quicker.get_call_type = _once(kind.get_call_type)
    return quicker


def _once(resolve: Callable) -> Callable:
    known = cache(lambda subject, args, named: resolve(subject, args, dict(named)))
    return lambda subject, args, named: known(subject, tuple(args), tuple(dict(named).items()))
