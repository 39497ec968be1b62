"""From a folder of CSV files to bags, and to a model's figures, against pandas' `read_csv` and
`concat` alone.

    python benchmarks/files.py SCRATCH_FOLDER [--files 100] [--rows 100000] [--repeats 3]

The files are generated once. Each run has a process of its own, for its peak memory.
"""

import argparse
import pickle
import resource
import statistics
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path

import numpy as np
import pandas as pd
import psutil

from orangecontrib.mil import MOG3PMILearner, make_bags, read_instances

N_COLUMNS = 30


def write_files(folder: Path, n_files: int, n_rows: int) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    header = ",".join(f"marker{i + 1}" for i in range(N_COLUMNS))
    for number in range(n_files):
        path = folder / f"sample{number + 1:03}_{('well', 'sick')[number % 2]}.csv"
        if not path.exists():
            x = np.random.default_rng(number).lognormal(3, 1, (n_rows, N_COLUMNS))
            np.savetxt(path, x, "%.3f", ",", header=header, comments="")


def with_pandas(folder: Path) -> object:
    return pd.concat(map(pd.read_csv, sorted(folder.iterdir())), ignore_index=True)


def to_rows(folder: Path) -> object:
    return read_instances(folder, label_from="sick|well")


def to_bags(folder: Path) -> object:
    return make_bags(to_rows(folder), target_class="sick")


def save_model(folder: Path) -> None:
    sample = make_bags(read_instances(folder, label_from="sick|well", max_rows=500, arcsinh=5))
    rule = "AT LEAST 5% of instances: marker1 >= 2 AND marker2 < 2 AND marker3 >= 1 AND marker4 < 3"
    folder.with_suffix(".pkcls").write_bytes(pickle.dumps(MOG3PMILearner()(sample).with_rule(rule)))


def described(folder: Path) -> object:
    return pickle.loads(folder.with_suffix(".pkcls").read_bytes()).describe_files(folder)


WAYS = {"pandas": with_pandas, "rows": to_rows, "bags": to_bags, "describe_files": described}


def measure(way: str, folder: Path) -> tuple[float, float, float]:
    """Seconds on the clock and on the CPU, and bytes at the peak above those of the imports."""
    before = psutil.Process().memory_info().rss
    clock, cpu = time.perf_counter(), time.process_time()
    WAYS[way](folder)
    clock, cpu = time.perf_counter() - clock, time.process_time() - cpu
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return clock, cpu, peak * (1 if sys.platform == "darwin" else 1024) - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--files", type=int, default=100)
    parser.add_argument("--rows", type=int, default=100_000)
    parser.add_argument("--repeats", type=int, default=3)
    args = parser.parse_args()
    folder = args.folder / f"{args.files}x{args.rows}"
    write_files(folder, args.files, args.rows)
    runs: dict[str, list] = {way: [] for way in WAYS}
    with ProcessPoolExecutor(1, get_context("spawn"), max_tasks_per_child=1) as pool:
        pool.submit(save_model, folder).result()
        for _ in range(args.repeats):
            for way in WAYS:
                runs[way].append(pool.submit(measure, way, folder).result())
    medians = {way: list(map(statistics.median, zip(*runs[way], strict=True))) for way in WAYS}
    matrix = 8 * args.files * args.rows * N_COLUMNS
    print("| To | Seconds | Over pandas | CPU seconds | Over pandas | Peak over the matrix |")
    print("|---|---|---|---|---|---|")
    for way, (clock, cpu, peak) in medians.items():
        print(
            f"| {way} | {clock:.1f} | {clock / medians['pandas'][0]:.2f} | {cpu:.1f} | "
            f"{cpu / medians['pandas'][1]:.2f} | {peak / matrix:.2f} |"
        )


if __name__ == "__main__":
    main()
