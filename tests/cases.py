"""Small data that many tests share."""

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table

from orangecontrib.mil import make_bags

R = "x > 5 AND y > 5"
B = {
    "P1": (1, [(9, 9), (1, 1)]),
    "P2": (1, [(8, 8), (2, 1)]),
    "N1": (0, [(9, 1), (1, 9)]),
    "N2": (0, [(1, 1), (2, 2)]),
}


def rows_of(bags, labels, features=None, classes=("no", "yes"), ids=None):
    """A table of instances from a list of arrays. By default the features are f0, f1, ..."""
    x = np.vstack(bags).astype(float)
    features = features or [f"f{i}" for i in range(x.shape[1])]
    features = [ContinuousVariable(f) if isinstance(f, str) else f for f in features]
    sizes = [len(bag) for bag in bags]
    ids = np.repeat(ids or [f"b{i:05}" for i in range(len(bags))], sizes).astype(object)
    notes = np.array([f"row {i}" for i in range(len(x))], object)
    domain = Domain(
        features,
        DiscreteVariable("label", classes),
        [StringVariable("bag"), StringVariable("note")],
    )
    y = np.repeat(np.asarray(labels, float), sizes)
    return Table.from_numpy(domain, x, y, np.column_stack([ids, notes]))


def bags_of(bags, labels, features=None, classes=("no", "yes"), **options):
    return make_bags(rows_of(bags, labels, features, classes), by="bag", **options)


def table_b():
    """R fires on P1 and P2 only: N1 meets its two conditions on different rows."""
    labels, bags = zip(*B.values(), strict=True)
    return rows_of(bags, labels, ["x", "y"], ids=list(B))


def accuracy(model, bags):
    return np.mean(model(bags) == bags.Y)


def numeric_rows(bags, y, features=None):
    """As `rows_of`, with a number for a label."""
    rows = rows_of(bags, np.zeros(len(bags)), features)
    domain = Domain(rows.domain.attributes, ContinuousVariable("amount"), rows.domain.metas)
    return Table.from_numpy(domain, rows.X, np.repeat(y, [*map(len, bags)]), rows.metas)


def numeric_bags(bags, y, features=None, **options):
    return make_bags(numeric_rows(bags, y, features), by="bag", numeric=True, **options)


def r2(model, bags):
    return 1 - np.mean((model(bags) - bags.Y) ** 2) / bags.Y.var()
