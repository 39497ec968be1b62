"""Held-out R² on numeric labels, in five folds, beside the peers; and the time of a fit.

    python benchmarks/potency.py DATA_DIR [--methods NAME ...] [--repeats N]

DATA_DIR holds potency/NAME.csv.gz, with the columns molecule, potency and the atoms' features.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from common import timed
from Orange.data import Table
from sklearn.base import clone
from sklearn.ensemble import RandomForestRegressor
from sklearn.metrics import r2_score
from sklearn.tree import DecisionTreeRegressor

from orangecontrib.mil import (
    MILWarning,
    RuleRegressionLearner,
    make_bags,
    methods,
    read_instances,
    unpack_bags,
)
from orangecontrib.mil.bags.folds import assign_folds

OURS = {
    "Five rules": RuleRegressionLearner(max_rules=5),
    "Full ensemble": RuleRegressionLearner(),
    "Citation-kNN": methods.CitationKNNLearner(),
    "Bag Kernel": methods.BagKernelLearner(),
    "Dissimilarity": methods.DissimilarityLearner(),
    "Attention": methods.AttentionLearner(),
    "Primary instance": methods.AttentionLearner(pooling="primary"),
    "Instance Forest": methods.InstanceForestLearner(),
    "Blend": methods.BlendLearner(),
}
PEERS = {  # on each bag's minima, maxima and means
    "Tree": DecisionTreeRegressor(max_depth=3, random_state=0),
    "Forest": RandomForestRegressor(200, random_state=0),
}


def held_out(method: str, bags: Table, repeat: int) -> tuple[float, float]:
    """R², and the mean CPU time of a fit."""
    fold_of, predicted, times = assign_folds(bags, 5, repeat), np.empty(len(bags)), []
    for fold in range(5):
        train, test = bags[fold_of != fold], bags[fold_of == fold]
        if method in OURS:
            model, seconds = timed(lambda train=train: OURS[method](train))
            predicted[fold_of == fold] = model(test)
        else:
            peer, seconds = timed(lambda train=train: clone(PEERS[method]).fit(train.X, train.Y))
            predicted[fold_of == fold] = peer.predict(test.X)
        times.append(seconds)
    return r2_score(bags.Y, predicted), float(np.median(times))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--methods", nargs="+", choices=OURS | PEERS, default=[*OURS, *PEERS])
    parser.add_argument("--repeats", type=int, default=1)
    parser.add_argument("--no-times", action="store_true", help="skip the forest on the instances")
    args = parser.parse_args()
    warnings.simplefilter("ignore", MILWarning)
    scores, times = {}, {}
    for path in sorted(args.data_dir.glob("potency/*.csv.gz")):
        bags = make_bags(read_instances(path), by="molecule", label="potency", numeric=True)
        rows, forest = unpack_bags(bags[assign_folds(bags, 5) != 0]), RandomForestRegressor(100)
        unit = 1.0 if args.no_times else timed(lambda f=forest, r=rows: f.fit(r.X, r.Y))[1]
        found = {
            method: np.mean([held_out(method, bags, r) for r in range(args.repeats)], axis=0)
            for method in args.methods
        }
        name = path.name.partition(".")[0]
        scores[name] = {method: r2 for method, (r2, _) in found.items()}
        times[name] = {method: seconds / unit for method, (_, seconds) in found.items()}
    timing = "Seconds" if args.no_times else "Times a 100-tree forest on the instances"
    for title, table in (("R²", pd.DataFrame(scores)), (timing, pd.DataFrame(times))):
        print(f"\n{title}\n{table.assign(mean=table.mean(axis=1)).round(3).to_string()}")


if __name__ == "__main__":
    main()
