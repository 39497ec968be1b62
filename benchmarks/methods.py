"""The methods of `orangecontrib.mil.methods` on fixed folds, and their times beside their peers'.

    python benchmarks/methods.py DATA_DIR accuracy [--sets ...] [--methods ...] [--repeats N]
    python benchmarks/methods.py DATA_DIR blend    the blend's fit, over a forest's on the instances
    python benchmarks/methods.py DATA_DIR few      its AUC on few bags, beside a forest on summaries
    python benchmarks/methods.py DATA_DIR growth   its fit to 2,500 bags, over that to 250
    python benchmarks/methods.py DATA_DIR weka     Musk1 beside Debian's weka; needs a JDK

DATA_DIR holds classics/NAME.csv.gz, more/NAME.csv.gz and folds/NAME.csv. With `--keep FOLDER`, the
held-out scores are saved there, and a run that was stopped goes on from them.
"""

import argparse
import subprocess
import warnings
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from accuracy import dealt_anew, parts_copies, read_folds
from common import read_bags, read_rows, timed
from Orange.data import Table
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import roc_auc_score
from sklearn.model_selection import train_test_split
from workloads import planted_box

from orangecontrib.mil import MILWarning, RuleEnsembleLearner, make_bags, methods

LEARNERS = {
    "APR": methods.APRLearner(),
    "MultInst": methods.MultInstLearner(),
    "MI Tree (ID3-MI)": methods.MITreeLearner(),
    "MI Tree (RELIC)": methods.MITreeLearner(variant="RELIC"),
    "MI RIPPER": methods.MIRipperLearner(),
    "Diverse Density": methods.DiverseDensityLearner(),
    "EM-DD": methods.EMDDLearner(),
    "MI-SVM": methods.MISVMLearner(),
    "mi-SVM": methods.MISVMLearner(variant="mi-SVM"),
    "Attention": methods.AttentionLearner(),
    "Instance Forest": methods.InstanceForestLearner(),
    "Citation-kNN": methods.CitationKNNLearner(),
    "Bayesian kNN": methods.BayesianKNNLearner(),
    "MILES": methods.MILESLearner(),
    "Bag Kernel (set)": methods.BagKernelLearner(),
    "Bag Kernel (summary)": methods.BagKernelLearner(kernel="summary"),
    "Bag Kernel (regions)": methods.BagKernelLearner(kernel="regions"),
    "Dissimilarity": methods.DissimilarityLearner(),
    "Rule Ensemble": RuleEnsembleLearner(),
    "Blend": methods.BlendLearner(),
}
WEKA = Path("/usr/share/java/weka.jar")
RBF = "weka.classifiers.functions.supportVector.RBFKernel"
WEKAS = {  # its MISVM is mi-SVM
    "Citation-kNN": "CitationKNN -R 2 -C 4",
    "Diverse Density": "MIDD",
    "EM-DD": "MIEMDD",
    "mi-SVM": f'MISVM -C 10 -K "{RBF} -G 0.5"',
    "Bag Kernel (set)": 'MISMO -C 10 -K "weka.classifiers.mi.supportVector.MIRBFKernel -G 0.5"',
    "Instance Forest": "MIWrapper -W weka.classifiers.trees.RandomForest -- -I 100",
}
# Prints each fold's CPU time and right answers. It stops after a minute, and runs a quick method
# twice, so that Java's compiler has warmed up.
TIMER = """
import java.lang.management.*;
import weka.classifiers.Classifier;
import weka.core.*;

public class Timer {
    public static void main(String[] args) throws Exception {
        Instances all = new Instances(new java.io.FileReader(args[0]));
        all.renameAttribute(0, "molecule");  // MISMO makes a column "bag" of its own
        all.setClassIndex(all.numAttributes() - 1);
        String[] foldOf = args[3].split(",");
        ThreadMXBean clock = ManagementFactory.getThreadMXBean();
        for (int run = 0; run < 20 && clock.getCurrentThreadCpuTime() < 60e9; run++) {
            Instances train = new Instances(all, 0), test = new Instances(all, 0);
            for (int i = 0; i < all.numInstances(); i++)
                (Integer.parseInt(foldOf[i]) == run % 10 ? test : train).add(all.instance(i));
            long start = clock.getCurrentThreadCpuTime();
            Classifier model = Classifier.forName(args[1], Utils.splitOptions(args[2]));
            model.buildClassifier(train);
            int right = 0;
            for (int i = 0; i < test.numInstances(); i++)
                if (model.classifyInstance(test.instance(i)) == test.instance(i).classValue())
                    right++;
            double seconds = (clock.getCurrentThreadCpuTime() - start) / 1e9;
            System.out.println("fold " + run % 10 + " " + seconds + " " + right);
        }
    }
}
"""


def held_out(method: str, bags: Table, fold_of: np.ndarray, folds: np.ndarray) -> np.ndarray:
    scores = np.zeros((len(bags), len(bags.domain.class_var.values)))
    for fold in folds:
        model = LEARNERS[method](bags[fold_of != fold])
        scores[fold_of == fold] = model(bags[fold_of == fold], model.Probs)
    return scores[np.isin(fold_of, folds)]


def accuracy(args: argparse.Namespace) -> None:
    """Each figure pools the test bags, each predicted by the fold that held it out."""
    rows = []
    for name in args.sets:
        bags = read_bags(args.data_dir, name)
        table = read_folds(args.data_dir, name, bags)
        if anew := not args.given_folds and parts_copies(table, bags):
            table = dealt_anew(table, bags)
        for repeat, method in product(range(args.repeats), args.methods):
            fold_of = table.iloc[:, repeat].to_numpy()
            folds = np.unique(fold_of)[: args.folds]
            key = f"{name} {list(LEARNERS).index(method)} {repeat} {len(folds)} {anew}.npy"
            if args.keep and (args.keep / key).exists():
                scores = np.load(args.keep / key)
            else:
                scores = held_out(method, bags, fold_of, folds)
            if args.keep:
                np.save(args.keep / key, scores)
            truth = bags.Y[np.isin(fold_of, folds)].astype(int)
            area = roc_auc_score(np.eye(scores.shape[1])[truth], scores)
            rows.append((method, name, 100 * np.mean(scores.argmax(axis=1) == truth), 100 * area))
    figures = pd.DataFrame(rows, columns=["method", "set", "accuracy", "AUC"])
    for figure in ("accuracy", "AUC"):
        table = figures.pivot_table(figure, "method", "set", sort=False)
        print(f"\n{figure}\n{table.assign(mean=table.mean(axis=1)).round(1).to_string()}")


def blend(args: argparse.Namespace) -> None:
    LEARNERS["Blend"](read_bags(args.data_dir, "musk1"))  # compiling is not a fit's time
    for name in args.sets:
        bags, rows = read_bags(args.data_dir, name), read_rows(args.data_dir, name)
        _, ours = timed(partial(LEARNERS["Blend"], bags))
        _, theirs = timed(partial(RandomForestClassifier(100, random_state=0).fit, rows.X, rows.Y))
        print(f"{name:20} {ours:6.1f} s {ours / theirs:5.1f} × the forest", flush=True)


def few(args: argparse.Namespace) -> None:
    """Learns from 30, 40 or 50 bags, and scores up to 200 others."""
    for name in args.sets:
        bags, areas = read_bags(args.data_dir, name), []
        for seed in range(3 * args.repeats if len(bags) > 80 and bags.Y.max() == 1 else 0):
            train, test = train_test_split(
                range(len(bags)),
                train_size=30 + 10 * (seed % 3),
                stratify=bags.Y,
                random_state=seed,
            )
            train, test = bags[train], bags[test[:200]]
            model = LEARNERS["Blend"](train)
            forest = RandomForestClassifier(500, random_state=0).fit(train.X, train.Y)
            both = model(test, model.Probs), forest.predict_proba(test.X)
            areas.append([100 * roc_auc_score(test.Y, each[:, 1]) for each in both])
        if areas:
            print("{:20} blend {:.1f}, forest {:.1f}".format(name, *np.mean(areas, 0)), flush=True)


def growth(args: argparse.Namespace) -> None:
    LEARNERS["Blend"](read_bags(args.data_dir, "musk1"))
    for size, n_features in (5, 20), (10, 50), (40, 10):
        tables = (make_bags(planted_box(n * size, n_features, n), by="bag") for n in (250, 2500))
        small, large = (timed(partial(LEARNERS["Blend"], bags))[1] for bags in tables)
        print(f"Bags of {size} x {n_features}: {large:.1f} s, {large / small:.1f} ×", flush=True)


def weka(args: argparse.Namespace) -> None:
    bags = read_bags(args.data_dir, "musk1")
    fold_of = np.unique(read_folds(args.data_dir, "musk1", bags).iloc[:, 0], return_inverse=True)[1]
    with TemporaryDirectory() as folder:
        bags.save(f"{folder}/musk1.arff")
        Path(folder, "Timer.java").write_text(TIMER, encoding="utf-8")
        for method in (method for method in args.methods if method in WEKAS):
            name, _, options = WEKAS[method].partition(" ")
            given = [
                "musk1.arff",
                f"weka.classifiers.mi.{name}",
                options,
                ",".join(map(str, fold_of)),
            ]
            said = subprocess.check_output(
                ["java", "-cp", WEKA, "Timer.java", *given], cwd=folder, text=True
            )
            lines = [line.split()[1:] for line in said.splitlines() if line.startswith("fold ")]
            runs = {int(fold): (float(seconds), int(right)) for fold, seconds, right in lines}
            theirs, right = np.sum(list(runs.values()), axis=0)
            splits = [(bags[fold_of != fold], bags[fold_of == fold]) for fold in runs]
            _, ours = [timed(partial(fit_and_predict, method, splits)) for _ in range(2)][-1]
            print(
                f"{method:18} {ours / len(runs):.3f} s, Weka {theirs / len(runs):.3f} s: "
                f"{ours / theirs:.3f} ×. Weka is right on {right:.0f} of "
                f"{np.isin(fold_of, list(runs)).sum()} bags",
                flush=True,
            )


def fit_and_predict(method: str, splits: list[tuple[Table, Table]]) -> None:
    for train, test in splits:
        LEARNERS[method](train)(test)


def main() -> None:
    jobs = {job.__name__: job for job in (accuracy, blend, few, growth, weka)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("job", choices=jobs)
    parser.add_argument("--sets", nargs="+", help="by default, all")
    parser.add_argument("--methods", nargs="+", choices=LEARNERS, default=list(LEARNERS))
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--folds", type=int, default=10, help="run only the first of the ten")
    parser.add_argument("--given-folds", action="store_true", help="even if they part copies")
    parser.add_argument("--keep", type=Path)
    args = parser.parse_args()
    if args.keep:
        args.keep.mkdir(parents=True, exist_ok=True)
    args.sets = args.sets or sorted(path.stem for path in args.data_dir.glob("folds/*.csv"))
    warnings.simplefilter("ignore", MILWarning)
    jobs[args.job](args)


if __name__ == "__main__":
    main()
