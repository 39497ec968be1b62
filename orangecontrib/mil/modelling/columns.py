"""The training instances by feature name, straight from the arrays of a problem."""

from functools import cached_property
from typing import Any

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.data.tables import offsets_of
from orangecontrib.mil.rules.columns import BagColumns, Categories, Column
from orangecontrib.mil.search.problem import Problem


class _Columns(dict[str, Column]):
    """Reads each feature when it is first asked for."""

    def __init__(self, problem: Problem, rows: np.ndarray) -> None:
        super().__init__()
        self._problem, self._rows = problem, rows
        self._places = {name: place for place, name in problem.names.items()}

    @cached_property
    def _by_column(self) -> sp.csc_matrix:
        return sp.csr_matrix(self._problem.X)[self._rows].tocsc()

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __missing__(self, name: str) -> Column:
        x: Any = self._problem.X
        place = self._places[name]
        if sp.issparse(x):
            values = self._by_column[:, [place]].toarray()[:, 0]
        else:
            values = x[:, place][self._rows]
        categories = self._problem.categories.get(place)
        self[name] = (
            Categories(values, categories) if categories is not None else values.astype(float)
        )
        return self[name]


def columns_of(problem: Problem, rows: np.ndarray, sizes: np.ndarray) -> BagColumns:
    return BagColumns(_Columns(problem, rows), offsets_of(sizes))
