import gc
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.errors import TypingError

from orangecontrib.mil.search.compiled import by_address, kernel, part


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setattr("numba.config.CACHE_DIR", str(tmp_path))


@by_address
class Line(NamedTuple):
    slope: float
    values: np.ndarray


@part
def scaled(value, factor):
    return value * factor


@kernel
def last_scaled(line):
    return scaled(line.values[-1], factor=line.slope)


@part
def twice_last(line):
    return scaled(last_scaled(line), 2)


def test_parts_and_kernels_call_each_other_with_any_types():
    outer = kernel(lambda line: (twice_last(line), scaled(3, 2)))
    assert outer(Line(0.5, np.array([1, 7]))) == (7.0, 6)
    assert outer(Line(3, np.array([0.25]))) == (1.5, 6)


def test_a_kernel_that_does_not_compile_leaves_garbage_collection_on():
    with pytest.raises(TypingError, match="intercept"):
        kernel(lambda line: line.intercept)(Line(1.0, np.zeros(1)))
    assert gc.isenabled()
