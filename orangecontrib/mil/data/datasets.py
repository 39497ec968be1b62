"""The data sets that come with the add-on."""

from pathlib import Path

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table

from orangecontrib.mil.calls import Call, with_call
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.marks import BAG_ID, with_role
from orangecontrib.mil.wording import listed


def load_dataset(name: str) -> Table:
    """A table with a row for each instance, whose bag id and label are marked.

    "musk1": 476 conformations of 92 molecules; see samples/musk1.md for its authors.
    "planted2d": 80 generated bags of points, positive if one has 6 <= x < 8 and 2 <= y < 4.
    """
    makers = {"musk1": _musk1, "planted2d": _planted2d}
    if name not in makers:
        raise MILError(f'There is no data set "{name}". Choose from {listed(makers)}.')
    frame, classes = makers[name]()
    bag_id, *features, label = frame.columns
    domain = Domain(
        [ContinuousVariable(feature) for feature in features],
        DiscreteVariable(label, classes),
        [with_role(StringVariable(bag_id), BAG_ID)],
    )
    y = frame[label].map(classes.index).to_numpy(float)
    table = Table.from_numpy(domain, frame[features].to_numpy(float), y, frame[[bag_id]].to_numpy())
    table.name = name
    return with_call(table, Call("load_dataset", name, {}))


def _musk1() -> tuple[pd.DataFrame, tuple[str, ...]]:
    return pd.read_csv(Path(__file__).with_name("samples") / "musk1.csv"), ("musk", "non-musk")


def _planted2d() -> tuple[pd.DataFrame, tuple[str, ...]]:
    # RandomState's stream is frozen, so the set is the same under every NumPy.
    random = np.random.RandomState(0)
    rows = []
    for number in range(80):
        points = random.randint(0, 1000, (random.randint(6, 13), 2))
        points = points[~((points >= (600, 200)) & (points < (800, 400))).all(axis=1)]
        positive = number % 2 == 0
        if positive:
            points[random.randint(len(points))] = random.randint((600, 200), (800, 400))
        label = "yes" if positive else "no"
        rows += [(f"b{number + 1:02}", x / 100, y / 100, label) for x, y in points]
    return pd.DataFrame(rows, columns=["bag", "x", "y", "label"]), ("no", "yes")
