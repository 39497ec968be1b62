import gc
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pytest
from numba.core.errors import TypingError

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner, RuleRegressionLearner
from orangecontrib.mil.search.compiled import by_address, kernel, lowest_bit, part, popcount
from orangecontrib.mil.search.compiler import plain
from tests import planted
from tests.cases import bags_of, numeric_bags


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


UNKNOWN_NUMBA = """
import sys
import numba
numba.__version__ = "1.0.0"
from tests.search.test_compiled import rules_of_all_searches
found = rules_of_all_searches()
assert "orangecontrib.mil.search.compiler.tuned" not in sys.modules
print(found)
"""


def rules_of_all_searches():
    """Between them they call every kernel."""
    large = np.random.default_rng(0).normal(size=(24, 120, 3))
    large[::2, :6, :2] += 3
    bags, numbers = (
        bags_of(large, np.arange(24) % 2 == 0),
        numeric_bags(*planted.amount("count", 30)),
    )
    return ascii(
        [
            MOG3PMILearner(population_size=60, archive_size=4, generations=3)(bags).front,
            MOG3PMILearner(search="published", population_size=60, archive_size=8, generations=3)(
                bags
            ).front,
            str(RuleEnsembleLearner(max_rules=2)(bags[:10])),
            str(RuleRegressionLearner(max_rules=1)(numbers)),
        ]
    )


def test_an_unknown_numba_compiles_a_kernel_by_its_public_interface():
    block = np.uint64(0b101100 << 40)
    bits = plain.kernel(lambda block: (plain.popcount(block), plain.lowest_bit(block)))
    assert (
        bits(block) == kernel(lambda block: (popcount(block), lowest_bit(block)))(block) == (3, 42)
    )


@pytest.mark.slow
def test_an_unknown_numba_finds_the_same_rules(monkeypatch):
    monkeypatch.undo()  # the usual cache serves this side
    root = Path(__file__).parents[2]
    output = subprocess.check_output([sys.executable, "-c", UNKNOWN_NUMBA], cwd=root, text=True)
    assert output.strip() == rules_of_all_searches()
