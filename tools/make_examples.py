"""Write the generated tables and the saved model that the example workflows read."""

import pickle
from pathlib import Path

import numpy as np
import pandas as pd

from orangecontrib.mil import MOG3PMILearner, load_dataset, make_bags, read_instances

FOLDER = Path(__file__).parents[1] / "orangecontrib" / "mil" / "tutorials"


def biopsy(random: np.random.RandomState, patient: str, relapse: bool) -> pd.DataFrame:
    """Any cell may be large, or stain strongly. Only in a relapse do a few cells do both."""
    size = random.randint(15, 31)
    kinds = random.choice(["plain", "large", "stained"], size, p=[0.7, 0.15, 0.15])
    if relapse:
        kinds[random.choice(size, random.randint(1, 4), replace=False)] = "both"
    large, stained = np.isin(kinds, ["large", "both"]), np.isin(kinds, ["stained", "both"])
    return pd.DataFrame(
        {
            "patient": patient,
            "area": random.normal(np.where(large, 78, 45), 9).round(1),
            "ki67": random.gamma(9, np.where(stained, 6, 2)).clip(max=100).round(1),
            "roundness": random.beta(8, 2, size).round(2),
            "texture": random.normal(12, 3, size).round(1),
        }
    )


def cohort(seed: int, prefix: str, size: int) -> tuple[pd.DataFrame, pd.DataFrame]:
    """A table of cells, and a clinical sheet."""
    random = np.random.RandomState(seed)  # its stream is the same under every NumPy
    patients = [f"{prefix}{number + 1:03}" for number in range(size)]
    relapses = random.permutation(size) < 0.4 * size
    cells = pd.concat(biopsy(random, *pair) for pair in zip(patients, relapses, strict=True))
    return cells, pd.DataFrame({"patient": patients, "relapse": np.where(relapses, "yes", "no")})


def points() -> pd.DataFrame:
    rows = load_dataset("planted2d")
    labels = np.take(rows.domain.class_var.values, rows.Y.astype(int))
    x, y = rows.X.T
    return pd.DataFrame({"bag": rows.metas[:, 0], "x": x, "y": y, "label": labels})


def main() -> None:
    cells, patients = cohort(0, "P", 100)
    tables = {"cells": cells, "patients": patients, "new-cells": cohort(1, "N", 12)[0]}
    for name, table in (tables | {"points": points()}).items():
        table.to_csv(FOLDER / f"{name}.csv", index=False, lineterminator="\n")
    rows, sheet = (read_instances(FOLDER / name) for name in ("cells.csv", "patients.csv"))
    model = MOG3PMILearner()(make_bags(rows, by="patient", label="relapse", labels=sheet))
    (FOLDER / "relapse.pkcls").write_bytes(pickle.dumps(model, protocol=4))
    print(model)


if __name__ == "__main__":
    main()
