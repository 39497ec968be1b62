"""Whether the populations that change are found, in the designs of real studies.

    python benchmarks/designs.py DATA_DIR [--tests NAME ...] [--draws N] [--noise SD] [--seed N]

DATA_DIR holds studies/two_centres.csv.gz and studies/west_nile/. A bag has 3,000 cells of one real
sample, drawn with each gated population's weight varied by `--noise` on the log scale, and in the
cases one population's weight changed. The gates only draw the bags and score the results. Each
population takes its turn; the monocytes, which are nearly half of the cells, not in "two".

centres   24 bags; one population doubles; three quarters of the cases are from one centre
pairs     16 donors, who differ widely, before and after one population rises by half
two, fall 24 bags of one centre; two populations double, or one is halved
none      as centres, with no effect
parent    24 bags whose T cells vary widely; in the cases, CD8 cells are twice as large a part
rare      40 bags of 5,000; only the cases have the population, at 0.1%
cohort    a rule for one centre, tested at the other, as it is and aligned
survival  80 bags; one population sets the hazard, and another the censoring; "unrelated": none does
nile      24 bags of West Nile cells, in which a k-means cluster of 1% to 5% trebles
speed     40 bags of 10,000 West Nile cells, with 30 markers
"""

import argparse
import warnings
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from common import timed
from lifelines.utils import concordance_index
from Orange.data import Table, table_from_frame
from scipy.stats import ttest_ind, zscore
from sklearn.cluster import KMeans
from sklearn.metrics import f1_score, precision_score, recall_score, roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from orangecontrib.mil import (
    MOG3PMILearner,
    RuleRegressionLearner,
    cross_validate_front,
    find_populations,
    make_bags,
)

POPULATIONS = ("B", "CD8T", "CD4T", "Mono")
SIZE, CLUSTERS = 3000, 20
Figures = dict[str, float]


class Study(NamedTuple):
    bags: Table
    cells: pd.DataFrame  # the markers
    kinds: np.ndarray  # each cell's population
    changed: list[Any]


class Source:
    """`samples` has each cell's real sample, and `kinds` its population."""

    def __init__(self, cells: pd.DataFrame, samples: np.ndarray, kinds: np.ndarray) -> None:
        self.cells, self.samples, self.kinds = cells, samples, kinds
        self.names = list(np.unique(kinds))

    def study(
        self, sheet: pd.DataFrame, weights: pd.DataFrame, changed: list, seed: Any, size: int = SIZE
    ) -> Study:
        """Each has a row for each bag. The sheet names its real sample, which no learner sees."""
        random, drawn = np.random.default_rng(seed), []
        for sample, (_, own) in zip(sheet["sample"], weights.iterrows(), strict=True):
            rows = np.flatnonzero(self.samples == sample)
            odds = own.reindex(self.kinds[rows]).to_numpy()
            drawn.append(random.choice(rows, size, p=odds / odds.sum()))
        rows, ids = np.concatenate(drawn), np.arange(len(sheet))
        cells = self.cells.iloc[rows].reset_index(drop=True)
        sheet = sheet.drop(columns="sample").assign(bag=ids)
        sheet = sheet.astype({name: "category" for name in sheet if sheet[name].dtype.kind == "O"})
        table = table_from_frame(cells.assign(bag=ids.repeat(size)))
        bags = make_bags(table, by="bag", labels=table_from_frame(sheet), label=sheet.columns[0])
        return Study(bags, cells, self.kinds[rows], changed)

    def weights(self, n: int, noise: float, random: np.random.Generator) -> pd.DataFrame:
        return pd.DataFrame(random.lognormal(0, noise, (n, len(self.names))), columns=self.names)


def two_centres(data_dir: Path) -> Source:
    frame = pd.read_csv(data_dir / "studies/two_centres.csv.gz")
    cells = np.arcsinh(frame.drop(columns=["sample", "centre", "gated"]) / 5)
    return Source(cells, frame["sample"].to_numpy(), frame["gated"].to_numpy())


def west_nile(data_dir: Path, seed: int) -> Source:
    files = sorted(data_dir.glob("studies/west_nile/*.csv.gz"))
    cells = pd.concat([pd.read_csv(file, index_col=0) for file in files], ignore_index=True)
    kinds = KMeans(25, n_init=1, random_state=seed).fit_predict(
        (cells - cells.mean()) / cells.std()
    )
    return Source(cells.astype(float), np.zeros(len(cells)), kinds)


def drawn(
    source: Source, design: str, turn: int, noise: float, seed: Any, centre: int = 0
) -> Study:
    random = np.random.default_rng(seed)
    n = {"pairs": 32, "rare": 40}.get(design, 24)
    ill, weights = np.arange(n) % 2 == 1, source.weights(n, noise, random)
    sheet = pd.DataFrame(
        {"ill": np.where(ill, "yes", "no"), "sample": 8 * centre + random.integers(1, 9, n)}
    )
    changed = [POPULATIONS[turn % 4]]
    if design in ("centres", "none"):
        sheet["centre"] = np.where(np.arange(n) < 0.75 * n, ill, ~ill) * 1
        sheet["sample"] += 8 * sheet["centre"]
    elif design == "pairs":
        sheet["donor"] = np.arange(n) // 2
        sheet["sample"] = sheet["donor"] + 1
        weights *= source.weights(n, 0.4, random).to_numpy()[sheet["donor"]]
    elif design == "two":
        changed = [POPULATIONS[turn % 3], POPULATIONS[(turn + 1) % 3]]
    elif design == "parent":
        changed = ["CD8T"]
        weights[["CD4T", "CD8T"]] *= random.lognormal(0, 0.8, (n, 1))
    if design == "rare":
        share = np.mean(source.kinds[source.samples <= 8] == changed[0])
        weights[changed[0]] = ill * 0.001 * (1 - share) / share
    else:
        weights.loc[ill, changed] *= {"none": 1, "pairs": 1.5, "fall": 0.5}.get(design, 2)
    return source.study(sheet, weights, changed, random, 5000 if design == "rare" else SIZE)


def best_f1(found: list[np.ndarray], study: Study) -> float:
    """Of each population that changed, with the gate that fits it best."""
    planted = (study.kinds == kind for kind in study.changed)
    return float(np.mean([max((f1_score(own, f) for f in found), default=0) for own in planted]))


def by_clusters(study: Study) -> list[np.ndarray]:
    """Those of k-means whose shares pass a t-test, with Bonferroni's correction."""
    x = ((study.cells - study.cells.mean()) / study.cells.std()).to_numpy()
    kinds = KMeans(CLUSTERS, n_init=1, random_state=0).fit(x[::5]).predict(x)
    counts = pd.crosstab(np.arange(len(x)) * len(study.bags) // len(x), kinds).to_numpy()
    p_values = ttest_ind(*(np.log(counts[y == study.bags.Y] + 0.5) for y in (0, 1))).pvalue
    return [kinds == kind for kind in np.flatnonzero(p_values < 0.05 / CLUSTERS)]


def matches(model: Any, study: Study) -> np.ndarray:
    return model.describe_instances(study.bags).get_column("Match").astype(bool)


def of_populations(study: Study) -> Figures:
    found, own = find_populations(study.bags), matches(MOG3PMILearner()(study.bags), study)
    return {
        "F1": best_f1([each.matches(study.bags) for each in found], study),
        "F1 of clusters": best_f1(by_clusters(study), study),
        "listed": len(found),
        "F1 of the rule": max(f1_score(study.kinds == kind, own) for kind in study.changed),
    }


def with_hazard(source: Source, turn: int, seed: Any, effect: float) -> tuple[Study, np.ndarray]:
    """With each bag's true share."""
    random, own, other = (
        np.random.default_rng(seed),
        POPULATIONS[turn % 4],
        POPULATIONS[turn % 4 - 1],
    )
    sheet = pd.DataFrame({"days": 1.0, "died": 1, "sample": random.integers(1, 9, 80)})
    weights, cells = source.weights(80, 0.5, random), random.integers(2**32)
    kinds = source.study(sheet, weights, [own], cells).kinds.reshape(80, -1)
    share, censoring = (zscore(np.log(np.mean(kinds == each, axis=1))) for each in (own, other))
    times, seen = random.exponential([np.exp(-effect * share), 2 * np.exp(-censoring)])
    sheet = sheet.assign(days=1000 * np.minimum(times, seen), died=1 * (times <= seen))
    return source.study(sheet, weights, [own], cells), share


def of_survival(source: Source, turn: int, seed: int, effect: float) -> Figures:
    (study, _), (new, share) = (with_hazard(source, turn, (seed, turn, i), effect) for i in (0, 1))
    model, (times, events) = RuleRegressionLearner(max_rules=3)(study.bags), new.bags.Y.T
    own, best = (concordance_index(times, -each, events) for each in (model(new.bags), share))
    found = [each.matches(study.bags) for each in find_populations(study.bags)]
    return {
        "concordance": own,
        "of the true share": best,
        "F1": best_f1(found, study),
        "F1 of the scorecard": best_f1([matches(model, study)], study),
    }


def figures_of(source: Source, test: str, turn: int, noise: float, seed: int) -> Figures:
    if test in ("survival", "unrelated"):
        return of_survival(source, turn, seed, effect=test == "survival")
    study = drawn(source, test, turn, noise, (seed, turn))
    if test in ("centres", "pairs", "two", "fall"):
        return of_populations(study)
    new, model = (
        drawn(source, test, turn, noise, (seed, turn, 1), test == "cohort"),
        MOG3PMILearner()(study.bags),
    )
    right = float(np.mean(model(new.bags) == new.bags.Y))
    if test == "none":
        pooled = roc_auc_score(new.bags.Y, model.bag_scores(new.bags))
        return {"any listed": bool(find_populations(study.bags)), "AUC on new bags, pooled": pooled}
    if test == "parent":
        told = MOG3PMILearner(within="CD3 >= 3")(study.bags)
        return {"bags right": right, "with the parent named": np.mean(told(new.bags) == new.bags.Y)}
    if test == "cohort":
        aligned = model.align(new.bags)
        return {
            "bags right": right,
            "aligned": np.mean(model(aligned) == new.bags.Y),
            "AUC": roc_auc_score(new.bags.Y, model.bag_scores(new.bags)),
            "AUC aligned": roc_auc_score(new.bags.Y, model.bag_scores(aligned)),
            "F1": best_f1([matches(model, new)], new),
            "F1 aligned": best_f1([matches(model, new._replace(bags=aligned))], new),
        }
    truth, own = new.kinds == new.changed[0], matches(model, new)
    return {
        "bags right": right,
        "precision": precision_score(truth, own),
        "found": recall_score(truth, own),
    }


def of_west_nile(
    source: Source, draws: int, noise: float, seed: int, n: int = 24, size: int = SIZE
) -> Iterator[Study]:
    shares = np.bincount(source.kinds) / len(source.kinds)
    for kind in np.flatnonzero((shares >= 0.01) & (shares <= 0.05))[:draws]:
        ill, random = np.arange(n) % 2 == 1, np.random.default_rng((seed, kind))
        weights = source.weights(n, noise, random)
        weights.loc[ill, kind] *= 3
        sheet = pd.DataFrame({"ill": np.where(ill, "yes", "no"), "sample": 0})
        yield source.study(sheet, weights, [kind], random, size)


def beside_a_tree(study: Study) -> Figures:
    truth = study.kinds == study.changed[0]
    tree = DecisionTreeClassifier(max_leaf_nodes=7, random_state=0).fit(study.cells, truth)
    return of_populations(study) | {"F1 of the tree": f1_score(truth, tree.predict(study.cells))}


def speed(study: Study) -> Figures:
    find_populations(study.bags[:8])  # compiles
    _, own = timed(lambda: find_populations(study.bags))
    _, folds = timed(lambda: cross_validate_front(MOG3PMILearner(), study.bags))
    return {"seconds": own, "of cross-validation": folds, "ratio": own / folds}


def main() -> None:
    tests = ["centres", "pairs", "two", "fall", "none", "parent", "rare", "cohort"]
    tests += ["survival", "unrelated", "nile", "speed"]
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--tests", nargs="+", choices=tests, default=tests)
    parser.add_argument("--draws", type=int, default=12)
    parser.add_argument("--noise", type=float, default=0.1)
    parser.add_argument("--seed", type=int, default=0)
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    centres = two_centres(args.data_dir)
    for test in args.tests:
        if test == "nile":
            source = west_nile(args.data_dir, args.seed)
            rows = [*map(beside_a_tree, of_west_nile(source, args.draws, args.noise, args.seed))]
        elif test == "speed":
            source = west_nile(args.data_dir, args.seed)
            source.cells = source.cells.iloc[:, :30]
            rows = [*map(speed, of_west_nile(source, 1, args.noise, args.seed, 40, 10_000))]
        else:
            rows = [figures_of(centres, test, n, args.noise, args.seed) for n in range(args.draws)]
        means = pd.DataFrame(rows).mean().items()
        print(f"{test:8}", "; ".join(f"{name} {mean:.3f}" for name, mean in means), flush=True)


if __name__ == "__main__":
    main()
