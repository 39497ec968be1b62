"""Large generated tables with a planted concept."""

import numpy as np
import scipy.sparse as sp
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table


def _table(features: list[ContinuousVariable], x: np.ndarray, bag_size: int) -> Table:
    """Consecutive rows make a bag, and every other bag is positive."""
    bag = np.arange(x.shape[0]) // bag_size
    domain = Domain(features, DiscreteVariable("class", ("0", "1")), [ContinuousVariable("bag")])
    return Table.from_numpy(domain, x, (bag % 2).astype(float), bag[:, None].astype(float))


def planted_box(n_rows: int, n_features: int, n_bags: int, seed: int = 0) -> Table:
    """Only one instance in each positive bag has f0 >= 0.8, f1 < 0.2 and 0.4 <= f2 < 0.6."""
    rng, bag_size = np.random.default_rng(seed), n_rows // n_bags
    x = rng.random((n_rows, n_features))
    low, high = np.array([0.8, 0, 0.4]), np.array([1, 0.2, 0.6])
    while len(inside := np.flatnonzero(((x[:, :3] >= low) & (x[:, :3] < high)).all(axis=1))):
        x[inside, :3] = rng.random((len(inside), 3))
    witnesses = np.arange(1, n_bags, 2) * bag_size
    x[witnesses, :3] = rng.uniform(low, high, (len(witnesses), 3))
    return _table([ContinuousVariable(f"f{i}") for i in range(n_features)], x, bag_size)


def planted_word(n_rows: int, n_words: int, density: float, bag_size: int = 100) -> Table:
    """One instance of each positive bag contains the word w0, and no other does."""
    rng, per_row = np.random.default_rng(0), round(density * n_words)
    words = rng.integers(1, n_words, (n_rows, per_row), dtype=np.int32)
    words[bag_size :: 2 * bag_size, 0] = 0
    starts = np.arange(n_rows + 1) * per_row
    x = sp.csr_matrix((np.ones(words.size), words.ravel(), starts), shape=(n_rows, n_words))
    x.sum_duplicates()
    features = [ContinuousVariable(f"w{i}") for i in range(n_words)]
    for word in features:
        word.attributes["bow-feature"] = True
    return _table(features, x, bag_size)
