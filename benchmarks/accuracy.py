"""Held-out accuracy on fixed folds (three repeats of ten), beside the peers.

    python benchmarks/accuracy.py DATA_DIR [--sets NAME ...] [--methods NAME ...] [--given-folds]

DATA_DIR holds classics/NAME.csv.gz, more/NAME.csv.gz, folds/NAME.csv and peers.csv.
Where the given folds part the copies of a bag, folds are dealt anew, unless --given-folds is set.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import read_bags, timed
from Orange.data import Table
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import balanced_accuracy_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner
from orangecontrib.mil.bags.folds import assign_folds, groups_of

OURS = {
    "rule": MOG3PMILearner(),
    "published": MOG3PMILearner(search="published"),
    "scorecard": RuleEnsembleLearner(max_rules=5),
    "ensemble": RuleEnsembleLearner(),
}
PEERS = {  # on each bag's minima, maxima and means
    "tree": DecisionTreeClassifier(max_depth=3, random_state=0),
    "forest": RandomForestClassifier(500, random_state=0),
}
FIGURES = ["accuracy", "balanced", "auc", "brier", "conditions", "seconds"]


def one_fold(method: str, train: Table, test: Table) -> tuple[np.ndarray, float, float]:
    """The test bags' class scores, the model's conditions, and the fit's CPU time."""
    if method in OURS:
        model, seconds = timed(lambda: OURS[method](train))
        return model(test, model.Probs), model.n_conditions, seconds
    peer, seconds = timed(lambda: clone(PEERS[method]).fit(train.X, train.Y))
    conditions = peer.get_n_leaves() - 1 if method == "tree" else np.nan
    return peer.predict_proba(test.X), conditions, seconds


def one_repeat(method: str, bags: Table, fold_of: np.ndarray) -> dict[str, Any]:
    """Each figure is of all the bags, each predicted by the fold that held it out."""
    n_classes = len(bags.domain.class_var.values)
    scores, costs = np.empty((len(bags), n_classes)), []
    for fold in np.unique(fold_of):
        test = fold_of == fold
        scores[test], *cost = one_fold(method, bags[~test], bags[test])
        costs.append(cost)
    predicted, truth = scores.argmax(axis=1), np.eye(n_classes)[bags.Y.astype(int)]
    figures = [
        100 * np.mean(predicted == bags.Y),
        100 * balanced_accuracy_score(bags.Y, predicted),
        roc_auc_score(truth, scores),
        np.square(scores - truth).sum(axis=1).mean() / 2,
        *np.mean(costs, axis=0),
    ]
    return dict(zip(FIGURES, figures, strict=True))


def read_folds(data_dir: Path, name: str, bags: Table) -> pd.DataFrame:
    """Each bag's test fold, in a column for each repeat."""
    folds = pd.read_csv(data_dir / "folds" / f"{name}.csv", dtype={"bag": str}, index_col="bag")
    return folds.loc[[str(bag) for bag in bags.get_column("bag")]]


def parts_copies(folds: pd.DataFrame, bags: Table) -> bool:
    return bool((folds.groupby(groups_of(bags)).nunique() > 1).any(axis=None))


def dealt_anew(folds: pd.DataFrame, bags: Table) -> pd.DataFrame:
    dealt = {r: assign_folds(bags, folds[r].nunique(), seed) for seed, r in enumerate(folds)}
    return pd.DataFrame(dealt, index=folds.index)


def measure(data_dir: Path, name: str, methods: list[str], given_folds: bool) -> pd.DataFrame:
    bags = read_bags(data_dir, name)
    folds, peers = read_folds(data_dir, name, bags), weka_peers(data_dir, name)
    if not given_folds and parts_copies(folds, bags):
        print(f"\n{name} has copies of bags, so its folds are dealt anew.")
        folds, peers = dealt_anew(folds, bags), None
    for method in OURS.keys() & methods:  # compiling is not a fit's time
        OURS[method](bags)
    own = {
        method: pd.DataFrame([one_repeat(method, bags, folds[r].to_numpy()) for r in folds]).mean()
        for method in methods
    }
    return pd.concat([pd.DataFrame(own).T, peers])


def weka_peers(data_dir: Path, name: str) -> pd.DataFrame:
    """Recorded on the given folds. Their times are from another machine, and are left out."""
    peers = pd.read_csv(data_dir / "peers.csv", index_col="method")
    peers = peers[(peers["dataset"] == name) & peers["implementation"].str.startswith("Weka")]
    figures = {
        "accuracy": 100 * peers["accuracy"],
        "balanced": 100 * peers["balanced_accuracy"],
        "conditions": peers["conditions"],
    }
    return pd.DataFrame(figures).rename(index="Weka {}".format)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--sets", nargs="+", help="by default, all the classics")
    parser.add_argument("--methods", nargs="+", choices=OURS | PEERS, default=[*OURS, *PEERS])
    parser.add_argument("--given-folds", action="store_true", help="even if they part copies")
    args = parser.parse_args()
    names = args.sets or sorted(p.name.split(".")[0] for p in args.data_dir.glob("classics/*.gz"))
    show = partial(pd.DataFrame.to_string, float_format="{:.3f}".format, na_rep="")
    tables = []
    for name in names:
        tables.append(measure(args.data_dir, name, args.methods, args.given_folds))
        print(f"\n{name}\n{show(tables[-1])}", flush=True)
    by_method = pd.concat(tables).groupby(level=0, sort=False)
    print(f"\nMean of {len(names)} sets\n{show(by_method.mean()[by_method.size() == len(names)])}")


if __name__ == "__main__":
    main()
