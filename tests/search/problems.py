"""Small problems, and chains on them."""

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.rules.conditions import BagColumns, Categories
from orangecontrib.mil.search.chains import (
    GENES,
    N_GENES,
    ONE_MATCH,
    QUANTIFIER,
    literals_of,
    new_chains,
    new_gene,
    quantifier_of,
)
from orangecontrib.mil.search.grammar import literal_at
from orangecontrib.mil.search.index.build import build_index
from orangecontrib.mil.search.problem import Problem

SITES = ("a", "b", "c", "unused")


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


def index_of(bags, words=()):
    """Of a list of arrays, whose columns are named f0, f1, ..."""
    x = np.concatenate(bags).astype(float)
    x, offsets = x.reshape(len(x), -1), np.cumsum([0, *map(len, bags)])
    names = {i: f"f{i}" for i in range(x.shape[1])}
    return build_index(Problem(x, np.arange(len(x)), offsets, names, {}, frozenset(words)), SILENT)


def signs(labels):
    return np.where(labels, 1, -1).astype(np.float32)


def at_least(index, feature, value, negated=False):
    """The literal whose cut is nearest to the value."""
    level = 1 + np.nanargmin(abs(index.cuts.thresholds[feature] - value))
    return literal_at(index.grammar, feature, level, negated)


def chain_of(*literals, quantifier=ONE_MATCH, max_conditions=6):
    """Joined by AND."""
    [chain] = new_chains(1, max_conditions)
    chain[N_GENES], chain[QUANTIFIER] = len(literals), quantifier
    chain[GENES : GENES + len(literals)] = [new_gene(literal, False) for literal in literals]
    return chain


def rule_of(index, chain):
    return index.rule(
        chain, [*map(index.condition, literals_of(chain))], quantifier_of(chain[QUANTIFIER])
    )


def with_matches(counts, sizes):
    """Bags of one feature, which is 1 in so many of their instances and otherwise 0."""
    return [np.arange(n) < k for k, n in np.broadcast(counts, sizes)]
