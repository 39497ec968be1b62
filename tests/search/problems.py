"""Small awkward problems, and plain evaluation of rules on them."""

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.rules.columns import BagColumns, Categories
from orangecontrib.mil.search.problem import Problem

SITES = ("a", "b", "c", "unused")


def quiet(done):
    pass


def awkward_problem(seed, sparse=False):
    """Missing values, categories, a word, bags of one row and bags across word boundaries."""
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 1, 2, 5, 62, 63, 64, 65, 130], rng.integers(4, 30))
    n = sizes.sum()
    x = np.column_stack(
        [
            rng.normal(size=n) * 10.0 ** rng.integers(-30, 30),
            rng.integers(0, 4, n),
            rng.exponential(size=n).round(1),
            rng.choice(3, n, p=[0.9, 0.08, 0.02]),
            np.full(n, 7.0),
            rng.poisson(0.05, n),
        ]
    )
    x[:, :4][rng.random((n, 4)) < 0.15] = np.nan
    x[:4, 1] = 0, 1, 2, 3
    rows = rng.permutation(n + 5)[:n]
    table = np.full((n + 5, 6), 99.0)  # rows of no bag, which must not be read
    table[rows] = x
    names = dict(enumerate(["wide", "few", "skewed", "site", "constant", "word"]))
    offsets = np.cumsum([0, *sizes])
    problem = Problem(
        sp.csr_matrix(table) if sparse else table, rows, offsets, names, {3: SITES}, frozenset([5])
    )
    columns = {name: x[:, i] for i, name in names.items()} | {"site": Categories(x[:, 3], SITES)}
    positive = rng.permutation(np.arange(len(sizes)) % 2 == 0)
    return problem, BagColumns(columns, offsets), positive
