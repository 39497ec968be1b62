"""Held-out figures where order, sums, attributes and neighbours matter.

    python benchmarks/context.py DATA_DIR [--sets NAME ...] [--rules N ...] [--repeats N] [--plain]

DATA_DIR holds ordered/ and relational/. Each repeat has five folds: the given ones where bags are
related, and else new ones. `--rules` 1 is one rule, and 0 the full ensemble. `--plain` leaves the
order unnamed. The sets "sum", "mean", "attribute", "jump" and "mixed" are planted.
"""

import argparse
import warnings
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from Orange.data import Table, table_from_frame
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import StratifiedKFold

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner, make_bags, read_instances

REAL = ["gunpoint", "robot_lp1", "engines", "life", "students", "bbbp"]
PLANTED = ["sum", "mean", "attribute", "jump", "mixed"]


def real(data_dir: Path, name: str, is_ordered: bool) -> tuple[Table, Any]:
    """With each bag's given fold, if it has to keep that."""
    ordered, relational = data_dir / "ordered", data_dir / "relational"
    options: dict[str, Any] = {"by": "bag", "label": "class"}
    if name in ("engines", "life"):
        sheet, rows = (
            read_instances(ordered / f) for f in ("engines_windows.csv", "engines.csv.gz")
        )
        options |= {"label": "remaining_life", "numeric": True} if name == "life" else {}
        bags = make_bags(rows, labels=sheet, order="cycle" if is_ordered else None, **options)
        return bags, pd.read_csv(ordered / "engines_windows.csv", index_col=0)["fold"]
    if name == "students":
        sheet, rows = (read_instances(relational / f"{f}.csv.gz") for f in (name, "assessments"))
        covariates = [var.name for var in sheet.domain if var.name not in ("bag", "bad")]
        options |= {"label": "bad", "covariates": covariates, "keep_empty": True}
        return make_bags(rows, labels=sheet, order="due" if is_ordered else None, **options), None
    if name == "bbbp":
        folds = pd.read_csv(relational / "bbbp_folds.csv", index_col=0)["fold"]
        return make_bags(read_instances(relational / "bbbp.csv.gz"), **options), folds.rename(str)
    rows = read_instances(ordered / f"{name}.csv.gz")
    return make_bags(rows, order="t" if is_ordered else None, **options), None


def planted(name: str, n_bags: int = 300) -> Table:
    random, frames, evidence = np.random.default_rng(0), [], []
    for bag in range(n_bags):
        n = random.integers(80, 120) if name == "mixed" else random.integers(5, 40)
        kind, amount = random.choice(["cash", "card", "fee"], n), random.lognormal(3, 1, n)
        level = random.normal(0, 5) + np.cumsum(random.normal(0, 1, n))
        level[random.integers(1, n) :] += 6 * (name == "jump") * (bag % 2)
        x, y, age = *random.random((2, n)), random.integers(20, 90)
        if name == "mixed" and bag % 2:  # the kinds keep apart, but in the same numbers
            kind[np.argsort(x)] = np.sort(kind) if random.random() < 0.5 else np.sort(kind)[::-1]
        columns = {
            "t": np.arange(n),
            "x": x,
            "y": y,
            "kind": kind,
            "amount": amount,
            "level": level,
        }
        frames.append(pd.DataFrame(columns).assign(bag=bag, age=age, noise=random.random(n)))
        own = {
            "sum": amount[kind == "cash"].sum(),
            "mean": amount.mean(),
            "attribute": age >= 70 or not np.any((amount >= 60) & (kind == "cash")),
        }
        evidence.append(float(own.get(name, bag % 2)))
    positive = np.array(evidence) > min(np.median(evidence), max(evidence) - 0.5)
    frame = pd.concat(frames, ignore_index=True).astype({"kind": "category"})
    frame["class"] = pd.Categorical(np.where(positive, "yes", "no")[frame["bag"]])
    options = {"jump": {"order": "t"}, "mixed": {"position": ("x", "y")}}.get(name, {})
    return make_bags(table_from_frame(frame), by="bag", label="class", **options)


def figures(bags: Table, given: Any, rules: int, repeat: int) -> dict[str, float]:
    is_number = bags.domain.class_var.is_continuous
    learner = RuleEnsembleLearner(max_rules=rules or None, random_state=repeat)
    if rules == 1 and not is_number:
        learner = MOG3PMILearner(random_state=repeat)
    if given is None:
        tests = [
            test
            for _, test in StratifiedKFold(5, shuffle=True, random_state=repeat).split(
                bags.Y, bags.Y
            )
        ]
    else:
        fold_of = given[[str(cell) for cell in bags.metas[:, 0]]].to_numpy()
        tests = [np.flatnonzero(fold_of == fold) for fold in np.unique(fold_of)]
    found = []
    for test in tests:
        model, y = learner(bags[np.delete(np.arange(len(bags)), test)]), bags.Y[test]
        if is_number:
            found.append({"RMSE": np.sqrt(np.mean((model(bags[test]) - y) ** 2))})
        else:
            area = roc_auc_score(y, model(bags[test], model.Probs)[:, 1])
            found.append({"accuracy": np.mean(model(bags[test]) == y), "AUC": area})
    if rules and not repeat:
        print("   ", str(model).replace("\n", "\n    "))
    return dict(pd.DataFrame(found).mean())


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--sets", nargs="+", choices=REAL + PLANTED, default=REAL + PLANTED)
    parser.add_argument("--rules", nargs="+", type=int, default=[1, 5, 0])
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--plain", action="store_true")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    for name in args.sets:
        bags, given = (
            (planted(name), None) if name in PLANTED else real(args.data_dir, name, not args.plain)
        )
        for rules in args.rules:
            means = pd.DataFrame(
                [figures(bags, given, rules, i) for i in range(args.repeats)]
            ).mean()
            shown = "; ".join(f"{figure} {mean:.3f}" for figure, mean in means.items())
            print(f"{name:10} rules {rules or 'all':3}  {shown}", flush=True)


if __name__ == "__main__":
    main()
