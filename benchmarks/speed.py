"""Speed and memory of whole fits, index included, as ratios to peers within one run.

    python benchmarks/speed.py DATA_DIR [--only PART ...]

Times are CPU time on one core, the least of a few runs, unless a line says "wall".
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np
import pandas as pd
from common import read_bags, read_rows, timed
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from threadpoolctl import threadpool_limits
from workloads import planted_box, planted_word

from orangecontrib.mil import (
    MOG3PMILearner,
    RuleEnsembleLearner,
    cross_validate_front,
    make_bags,
    permutation_test,
)
from orangecontrib.mil.learners.training import with_labels
from orangecontrib.mil.search import compiled
from orangecontrib.mil.search.chains import GENES, N_GENES, literal_in
from orangecontrib.mil.search.index import bitsets
from orangecontrib.mil.search.published import evolution

PERMUTATIONS = 20  # with more, the index and the fit to the true labels weigh even less
FIRST_FIT = """
import time, Orange.base
start = time.perf_counter()
from orangecontrib.mil import MOG3PMILearner, load_dataset, make_bags
MOG3PMILearner()(make_bags(load_dataset("musk1"), by="molecule"))
print(time.perf_counter() - start)
"""


def least(work: Callable[[], Any], runs: int = 5, clock: Callable = time.process_time) -> float:
    return min(timed(work, clock)[1] for _ in range(runs))


def in_turns(*works: Callable[[], Any], runs: int, clock: Callable = time.process_time) -> Any:
    """The least time of each. Taking turns, they meet the same moods of the machine."""
    return np.min([[timed(work, clock)[1] for work in works] for _ in range(runs)], axis=0)


def peak_bytes(work: Callable[[], Any]) -> int:
    """Compiled code allocates nothing, so tracemalloc sees all."""
    tracemalloc.start()
    work()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def show(what: str, figure: str) -> None:
    print(f"{what:<62}{figure}", flush=True)


def classics(data_dir: Path) -> None:
    learners = {
        "published search": MOG3PMILearner(search="published"),
        "default fit": MOG3PMILearner(),
        "scorecard": RuleEnsembleLearner(max_rules=5),
        "full ensemble": RuleEnsembleLearner(),
    }
    for name in ("musk1", "musk2", "elephant"):
        rows, bags = read_rows(data_dir, name), read_bags(data_dir, name)
        peer = partial(RandomForestClassifier(100, random_state=0).fit, rows.X, rows.Y)
        fits = [partial(learner, bags) for learner in learners.values()]
        forest, *times = in_turns(peer, *fits, runs=3 if name == "musk2" else 15)
        for kind, seconds in zip(learners, times, strict=True):
            show(f"{name}: {kind}", f"{seconds / forest:.3f} x the forest ({seconds:.3f} s)")
        best = max(entry.accuracy for entry in learners["published search"](bags).front)
        show(f"{name}: best training accuracy on the published front", f"{best:.3f}")
        against_the_limit(name, bags, len(rows))


@compiled.kernel
def bare_pass(bits: np.ndarray, slots: np.ndarray) -> int:
    total = compiled.ZERO
    for slot in slots:
        for w in range(bits.shape[1]):
            total ^= bits[slot, w]
    return total


def against_the_limit(name: str, bags: Any, n_rows: int) -> None:
    """The published search beside only reading a bit set for each condition that it tests."""
    learner, count_bags = MOG3PMILearner(search="published"), evolution.count_bags
    slots, stores = [], []

    def recording(store: bitsets.Store, population: np.ndarray, *rest: Any) -> None:
        count_bags(store, population, *rest)
        genes = population[:, GENES:]
        genes = genes[np.arange(genes.shape[1]) < population[:, [N_GENES]]]
        slots.append(store.slot_of[literal_in(genes)])
        stores.append(store)

    with mock.patch.object(evolution, "count_bags", recording):
        learner(bags)
    touched = np.concatenate(slots)
    limit = least(lambda: bare_pass(stores[-1].bits, touched))
    seconds = least(lambda: learner(bags), 2)
    rate = f"{len(touched) * n_rows / seconds:.1e} condition-instance tests a second"
    show(f"{name}: published search", f"{seconds / limit:.1f} x a bare pass; {rate}")


def million(_: Path) -> None:
    rows, learner = planted_box(1_000_000, 100, 10_000), MOG3PMILearner()
    frame, ids = pd.DataFrame(rows.X, copy=False), rows.metas[:, 0].astype(float)
    pandas = least(
        lambda: [getattr(g, s)() for g in [frame.groupby(ids)] for s in ("mean", "min", "max")], 2
    )
    show(
        "1,000,000 x 100: make_bags",
        f"{least(lambda: make_bags(rows, by='bag'), 2) / pandas:.2f} x pandas",
    )
    bags = make_bags(rows, by="bag")
    model, boosting = learner(bags), HistGradientBoostingClassifier(early_stopping=False)
    seconds, peer = in_turns(partial(learner, bags), partial(boosting.fit, rows.X, rows.Y), runs=3)
    ratio = seconds / peer
    show("1,000,000 x 100: default fit", f"{ratio:.3f} x the boosting ({seconds:.2f} s)")
    fresh = make_bags(planted_box(200_000, 100, 2000, seed=1), by="bag")
    show("  its accuracy on fresh bags", f"{np.mean(model(fresh) == fresh.Y):.3f}  {model.rule}")
    peak = peak_bytes(lambda: learner(make_bags(rows, by="bag")))
    show("  peak memory of make_bags and the fit", f"{peak / rows.X.nbytes:.2f} x the table")
    calls = [time.perf_counter()]
    learner(bags, lambda *_: calls.append(time.perf_counter()))
    show("  longest wait to cancel", f"{np.diff(calls).max():.2f} s wall")
    against_the_limit("1,000,000 x 100", bags, len(rows))


def scaling(_: Path) -> None:
    def seconds(n_rows: int, n_features: int, n_bags: int) -> float:
        bags = make_bags(planted_box(n_rows, n_features, n_bags), by="bag")
        return least(lambda: MOG3PMILearner()(bags), 3)

    base = seconds(100_000, 100, 1000)
    show("100,000 x 100 in 1,000 bags: default fit", f"{base:.2f} s")
    for what, shape in {
        "the rows, in bags as large": (1_000_000, 100, 10_000),
        "the rows, in as many bags": (1_000_000, 100, 1000),
        "the bags": (100_000, 100, 10_000),
        "the features": (100_000, 1000, 1000),
    }.items():
        show(
            f"Ten times {what}",
            f"{seconds(*shape) / base:.1f} x",
        )


def text(_: Path) -> None:
    rows, learner = planted_word(100_000, 50_000, 0.001), MOG3PMILearner()
    peak = peak_bytes(lambda: learner(make_bags(rows, by="bag")))
    model, seconds = timed(partial(learner, make_bags(rows, by="bag")))
    show("Text, 100,000 x 50,000: make_bags and fit", f"{peak / 1e9:.2f} GB at peak")
    show("  the fit", f"{seconds:.2f} s  {model.rule}")


def cores(data_dir: Path) -> None:
    tables = {name: read_bags(data_dir, name) for name in ("musk1", "elephant", "musk2")}
    tables["100,000 x 100"] = make_bags(planted_box(100_000, 100, 1000), by="bag")
    works = {
        "full ensemble": lambda n, bags: RuleEnsembleLearner(n_jobs=n)(bags),
        "cross-validation": lambda n, bags: cross_validate_front(MOG3PMILearner(n_jobs=n), bags),
    }
    for (name, bags), (what, work) in product(tables.items(), works.items()):
        both = partial(work, 1, bags), partial(work, 2, bags)
        one, two = in_turns(*both, runs=3 if len(bags) > 500 else 15, clock=time.perf_counter)
        show(f"{name}: {what} on two cores", f"{one / two:.2f} x as fast")


def small_bags(_: Path) -> None:
    for n_bags in 2000, 20_000, 200_000:
        bags = make_bags(planted_box(10 * n_bags, 10, n_bags), by="bag")
        rule = least(partial(MOG3PMILearner(), bags), 2)
        ensemble = least(partial(RuleEnsembleLearner(), bags), 2 if n_bags == 2000 else 1)
        figure = f"{ensemble / rule:.1f} x one rule ({ensemble:.1f} s, {rule:.2f} s)"
        show(f"{n_bags:,} bags of 10 x 10: full ensemble", figure)


def permutations(data_dir: Path) -> None:
    """A separate fit learns shuffled labels from four fifths of the bags, and predicts the rest."""
    tables = {name: read_bags(data_dir, name) for name in ("musk1", "elephant", "musk2")}
    learner, random = MOG3PMILearner(), np.random.default_rng(0)

    def separately(bags: Any) -> None:
        for _ in range(PERMUTATIONS):
            shuffled = with_labels(bags, random.permutation(bags.Y))
            for fold in range(5):
                test = np.arange(len(bags)) % 5 == fold
                learner(shuffled[~test])(shuffled[test])

    for name, bags in tables.items():
        learner(bags)
        together = partial(permutation_test, learner, bags, permutations=PERMUTATIONS)
        ratio = np.divide(*in_turns(together, partial(separately, bags), runs=3))
        show(f"{name}: {PERMUTATIONS} permutations", f"{ratio:.2f} x their separate fits")


def start(_: Path) -> None:
    def first_fit(cache: str) -> float:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        return float(subprocess.check_output([sys.executable, "-c", FIRST_FIT], env=environment))

    with tempfile.TemporaryDirectory() as cache:
        show("First fit ever, compiling included", f"{first_fit(cache):.1f} s wall")
        show(
            "First fit in a later process", f"{min(first_fit(cache) for _ in range(3)):.2f} s wall"
        )


def main() -> None:
    parts = {
        part.__name__: part
        for part in (classics, million, scaling, text, cores, small_bags, permutations, start)
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=list(parts))
    args = parser.parse_args()
    with threadpool_limits(1):
        for name in args.only:
            parts[name](args.data_dir)


if __name__ == "__main__":
    main()
