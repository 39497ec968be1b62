"""Generated bags with a known concept. Each function returns arrays and labels for `bags_of`."""

import numpy as np
from Orange.data import DiscreteVariable


def _draw(n_bags, make):
    labels = np.arange(n_bags) % 2
    return [make(label) for label in labels], labels


def box(rng, n_bags=200, n_features=52, size=(5, 20)):
    """Some instance has 0.4 <= f0 < 0.6 and 0.3 <= f1 < 0.5."""

    def make(label):
        x = rng.random((rng.integers(*size), n_features))
        while (inside := (abs(x[:, :2] - (0.5, 0.4)) < 0.1).all(axis=1)).any():
            x[inside] = rng.random((inside.sum(), n_features))
        if label:
            x[rng.integers(len(x)), :2] = rng.uniform((0.4, 0.3), (0.6, 0.5))
        return x

    return _draw(n_bags, make)


def rare_witness(rng, n_bags=100):
    """One instance in a thousand lies just past all the others on f2."""

    def make(label):
        x = rng.random((1000, 6))
        x[:, 2] *= 0.999
        if label:
            x[rng.integers(1000), 2] = rng.uniform(0.999, 1)
        return x

    return _draw(n_bags, make)


def _with_matches(rng, size, n_matches):
    x = rng.random((size, 8))
    x[:, 1] *= 0.7
    x[:n_matches, 1] = rng.uniform(0.7, 1, n_matches)
    return x


def count(rng, n_bags=200):
    """At least 4 instances have f1 >= 0.7."""
    return _draw(
        n_bags, lambda y: _with_matches(rng, rng.integers(10, 60), rng.integers(4) + 4 * y)
    )


def share(rng, n_bags=200):
    """At least 30% of the instances have f1 >= 0.7."""

    def make(label):
        size = rng.integers(10, 100)
        least = -(-3 * size // 10)
        return _with_matches(
            rng, size, rng.integers(least, 2 * least) if label else rng.integers(least)
        )

    return _draw(n_bags, make)


CATEGORY_FEATURES = [DiscreteVariable("site", tuple("abcdef")), "x", "noise"]


def category(rng, n_bags=200):
    """Some instance has site = "c" and x >= 0.5. A fifth of the cells are missing."""

    def make(label):
        size = rng.integers(4, 15)
        x = np.column_stack([rng.integers(6, size=size), rng.random((size, 2))])
        x[rng.random(x.shape) < 0.2] = np.nan
        x[(x[:, 0] == 2) & (x[:, 1] >= 0.5), 0] = np.nan
        if label:
            x[0, :2] = 2, rng.uniform(0.5, 1)
        return x

    return _draw(n_bags, make)


def depleted(rng, n_bags=60):
    """A population with f0 >= 0.7 and f1 >= 0.7 falls from over 10% of a bag to under 4%. Those
    with only one of the two take its place."""

    def make(label):
        x = rng.random((rng.integers(100, 300), 6)) * [0.7, 0.7, 1, 1, 1, 1]
        n_both = int(len(x) * (rng.uniform(0.01, 0.04) if label else rng.uniform(0.1, 0.2)))
        n_high = int(len(x) * rng.uniform(0.2, 0.4))
        x[:n_high, 0] = rng.uniform(0.7, 1, n_high)
        x[n_high - n_both : 2 * n_high - n_both, 1] = rng.uniform(0.7, 1, n_high)
        return x

    return _draw(n_bags, make)


def absence(rng, n_bags=200):
    """No instance is in the box."""
    bags, labels = box(rng, n_bags, n_features=10)
    return bags, 1 - labels


SET_FEATURES = [DiscreteVariable("kind", tuple("abcdefghijkl")), "x", "noise"]


def category_set(rng, n_bags=200):
    """Some instance has kind b, e, f or k, and x >= 0.5."""
    kinds = [1, 4, 5, 10]

    def make(label):
        size = rng.integers(4, 15)
        x = np.column_stack([rng.integers(12, size=size), rng.random((size, 2))])
        x[np.isin(x[:, 0], kinds), 1] /= 2
        if label:
            x[0, :2] = rng.choice(kinds), rng.uniform(0.5, 1)
        return x

    return _draw(n_bags, make)


def two_instances(rng, n_bags=300):
    """One instance has f0 >= 0.9, and another f1 >= 0.9. Most negative bags have one of them."""

    def make(label):
        x = rng.random((rng.integers(5, 15), 10))
        x[:, :2] *= 0.9
        for feature in [0, 1] if label else [[0], [1], [0], [1], []][rng.integers(5)]:
            x[feature, feature] = rng.uniform(0.9, 1)
        return x

    return _draw(n_bags, make)


def easy(n_bags=40, seed=0):
    """Some instance has f0 above 5."""
    rng, labels = np.random.default_rng(seed), np.arange(n_bags) % 2
    bags = [rng.random((4, 3)) for _ in labels]
    for bag, label in zip(bags, labels, strict=True):
        bag[0, 0] += 5 * label
    return bags, labels


AMOUNTS = {
    "maximum": lambda x: 10 * x[:, 0].max(),
    "count": lambda x: 2 + 0.5 * np.sum((x[:, 1] >= 0.7) & (x[:, 2] < 0.5)),
    "share": lambda x: 40 * np.mean(x[:, 3] >= 0.6),
}


def amount(name, n_bags=120, seed=0, noise=0.1):
    """Bags whose label is a number. They differ in size, and in the range of each feature."""
    rng = np.random.default_rng(seed)
    bags = [rng.random((rng.integers(5, 30), 5)) ** rng.uniform(0.5, 2, 5) for _ in range(n_bags)]
    for bag in bags:
        bag[:, 0] *= rng.random()
    return bags, np.array([*map(AMOUNTS[name], bags)]) + rng.normal(0, noise, n_bags)
