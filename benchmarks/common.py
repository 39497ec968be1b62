"""What the benchmarks share: the public data sets, and clocks."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import pandas as pd
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table

from orangecontrib.mil import make_bags


def read_rows(data_dir: Path, name: str) -> Table:
    """A set of `classics/` or `more/`, whose columns are bag, class and the features."""
    frame = pd.read_csv(next(data_dir.glob(f"*/{name}.csv.gz")), dtype={"bag": str, "class": str})
    codes, classes = pd.factorize(frame["class"], sort=True)
    features = frame.drop(columns=["bag", "class"])
    domain = Domain(
        [ContinuousVariable(column) for column in features],
        DiscreteVariable("class", list(classes)),
        [StringVariable("bag")],
    )
    return Table.from_numpy(
        domain, features.to_numpy(float).copy(), codes, frame[["bag"]].to_numpy()
    )


def read_bags(data_dir: Path, name: str) -> Table:
    return make_bags(read_rows(data_dir, name), by="bag")


def timed(
    work: Callable[[], Any], clock: Callable[[], float] = time.process_time
) -> tuple[Any, float]:
    start = clock()
    return work(), clock() - start
