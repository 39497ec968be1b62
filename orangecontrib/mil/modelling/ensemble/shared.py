"""What all the jobs of one fit read. It goes to other processes, so it holds no table."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.columns import columns_of
from orangecontrib.mil.modelling.ensemble.model import chunks
from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.problem import Problem

if TYPE_CHECKING:
    from orangecontrib.mil.search.index.build import Index  # it imports numba


class Shared(NamedTuple):
    indexed: "Index"
    allowed: tuple[str, ...]  # the names of the quantifiers
    max_rules: int | None
    balanced: bool  # whether the two classes weigh the same

    @classmethod
    def of(cls, index: "Index", frame: Frame) -> Self:
        learner = frame.learner
        return cls(index, learner.allowed, learner.max_rules, learner.is_balanced)


def runs(problem: Problem, rules: Sequence[Rule]) -> Iterator[tuple[slice, BagColumns]]:
    """A few training bags at a time, with their instances."""
    for some in chunks(np.diff(problem.offsets), rules):
        offsets = problem.offsets[some.start : some.stop + 1]
        yield some, columns_of(problem, problem.rows[offsets[0] : offsets[-1]], np.diff(offsets))
