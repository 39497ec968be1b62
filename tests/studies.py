"""Studies of pure noise as their users hold them, and the traps that such studies have."""

import warnings

import numpy as np
import pandas as pd
from Orange.data import table_from_frame

from orangecontrib.mil import MILWarning, make_bags


def noise(n_bags=24, size=10, seed=0):
    """Two markers. The second half of the bags is ill. `size` may be one for each bag."""
    bag = np.arange(n_bags).repeat(size)
    frame = pd.DataFrame(np.random.default_rng(seed).normal(size=(len(bag), 2)), columns=["a", "b"])
    return frame.assign(bag=[f"s{i:03}" for i in bag], ill=np.where(bag < n_bags // 2, "no", "yes"))


def number(frame):
    return pd.factorize(frame["bag"])[0]


def is_ill(frame):
    return (frame["ill"] == "yes").to_numpy()


def with_patients(frame, name="Patient", n_samples=5):
    """The samples of one patient are alike."""
    patient = number(frame) // n_samples
    offsets = np.random.default_rng(len(frame) + 1).normal(0, 4, (patient.max() + 1, 2))
    frame = frame.assign(**{name: [f"P{i}" for i in patient]})
    frame[["a", "b"]] += offsets[patient]
    return frame


def windows(n_machines=8, n_windows=6, size=30, step=3, seed=0):
    random, frames = np.random.default_rng(seed), []
    for machine in range(n_machines):
        series = random.normal(size=(size + step * n_windows, 2))
        for window in range(n_windows):
            frame = pd.DataFrame(series[window * step :][:size], columns=["a", "b"])
            ill = "yes" if machine % 2 else "no"
            frames.append(frame.assign(t=range(size), bag=f"w{len(frames):03}", ill=ill))
    return pd.concat(frames, ignore_index=True)


def table_of(frame):
    """Text with a few values is categorical, as when Orange reads a file."""
    texts = [name for name in frame if name != "bag" and frame[name].dtype.kind not in "iufbM"]
    return table_from_frame(frame.astype(dict.fromkeys(texts, "category")).reset_index(drop=True))


def bags_of(frame, **options):
    with warnings.catch_warnings(action="ignore", category=MILWarning):
        return make_bags(table_of(frame), **{"by": "bag", "label": "ill"} | options)


KINDS = {"B": (5, 1, 1), "CD4": (1, 5, 1), "CD8": (1, 5, 5), "other": (1, 1, 1)}


def blood(weights, seed=0, size=400, **columns):
    """`weights` is bags by KINDS, whose cells are high in CD19, CD3 and CD8. `columns` have a value
    for each bag. Returns the cells, and each one's kind."""
    random = np.random.default_rng(seed)
    weights = weights * random.lognormal(0, 0.1, weights.shape)
    kinds = np.concatenate([random.choice(4, size, p=each / each.sum()) for each in weights])
    values = random.normal(np.array([*KINDS.values()])[kinds], 0.5)
    frame = pd.DataFrame(values, columns=["CD19", "CD3", "CD8"]).assign(a=random.random(len(kinds)))
    columns = {"bag": [f"s{i:03}" for i in range(len(weights))]} | columns
    frame = frame.assign(**{name: np.repeat(each, size) for name, each in columns.items()})
    return frame, np.array([*KINDS])[kinds]


def changing(n=16, seed=0, size=400, columns=None, base=1.0, **folds):
    """Every other bag is ill, and there these kinds' weights are multiplied."""
    ill = np.arange(n) % 2 == 1
    weights = np.tile([10.0, 25, 12, 53], (n, 1)) * base
    weights[ill] *= [folds.get(kind, 1) for kind in KINDS]
    return blood(weights, seed, size, ill=np.where(ill, "yes", "no"), **columns or {})


def folder_of_blood(folder):
    """Twelve files of 1,000 cells, named for their class. B cells are 10% or 31% of them."""
    for name, rows in changing(12, size=1000, B=4)[0].groupby("bag"):
        path = folder / f"{name}_{rows.ill.iloc[0]}.csv"
        rows.drop(columns=["bag", "ill"]).round(6).to_csv(path, index=False)
    return folder
