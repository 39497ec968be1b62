"""Gates that are made without the labels, so that shuffling those tests them all at once.

The seeds are the tails of each feature, and gates around clusters. Where a seed's share differs
from bag to bag, it climbs towards the instances that rise and fall with it. If it goes with the
label, that is nearly a climb towards the label, and yet the label has had no say.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from typing import TypeAlias

import numpy as np
from sklearn.cluster import KMeans
from threadpoolctl import threadpool_limits

from orangecontrib.mil.metrics import centred_within, log_shares, otsu_split, overlap
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.search.index.cuts import MISSING
from orangecontrib.mil.search.populations.cells import N_CUTS, CodedCells
from orangecontrib.mil.search.populations.climbing import Bound, Bounds, climbed, inside

CLUSTERINGS = (5, 10, 20, 40)  # the numbers of clusters
CLUSTERED = 8_000  # instances
TAILS = (0.002, 0.02, 0.1, 0.3)  # as shares of the instances
N_CLIMBS = 24
MOST_CONDITIONS = 5
ALIKE = 0.7  # the overlap from which a seed is not climbed from again
LEAST_MEMBERS = 2  # in the average bag: a population is more than a few stray instances
LARGEST = 0.75  # of the instances
NUDGE = 2  # cuts
APART, FAR = 0.75, 1.0  # the variance that one split explains, and its width in standard deviations
Centring: TypeAlias = Callable[[np.ndarray], np.ndarray]  # within the design's blocks


@dataclass(frozen=True, eq=False)
class GatePool:
    cells: CodedCells
    boxes: list[Bounds]
    counts: np.ndarray  # (bags, gates)
    glance: np.ndarray  # (some instances,) rows of the cells
    placed: np.ndarray  # (those, features) on the even scale, and alike in all batches

    def is_mixed(self, box: Bounds) -> bool:
        """Whether it holds two populations that lie well apart, in two features or more."""
        x = self.placed[inside(self.cells, box, self.glance)][:1000]
        if (n := len(x)) < 20 or x.shape[1] < 2:
            return False
        x = (x - x.mean(axis=0)) / (self.placed.std(axis=0) + 1e-12)
        k, order = np.arange(1, n)[:, None], np.argsort(x, axis=0)
        sums = np.cumsum(np.take_along_axis(x, order, axis=0), axis=0)[:-1]
        explained = (
            sums**2 / (k * (n - k) * (x.var(axis=0) + 1e-12)) * (np.minimum(k, n - k) >= n / 8)
        )
        for feature in np.flatnonzero(explained.max(axis=0) >= APART):
            low, high = np.split(x[order[:, feature]], [explained[:, feature].argmax() + 1])
            if np.sort(np.abs(high.mean(axis=0) - low.mean(axis=0)))[-2] >= FAR:
                return True
        return False

    def firmness(self, box: Bounds) -> float:
        """How little it changes as all its thresholds move: near 1 if they lie in valleys."""
        sizes = []
        for step in (-NUDGE, NUDGE):
            bounds = []
            for feature, is_high, level in box:
                n_cuts = len(self.cells.features[feature].thresholds)
                moved = level + (step if is_high else -step) * (n_cuts > N_CUTS // 2)
                bounds.append(Bound(feature, is_high, max(moved, 1)))
            sizes.append(int(np.count_nonzero(inside(self.cells, tuple(bounds)))))
        return sizes[1] / max(sizes[0], 1)


def weights_of(cells: CodedCells, residuals: np.ndarray) -> np.ndarray:
    """(instances,) under which each bag has the same say, and chance gives a merit of about 1."""
    sizes = np.maximum(cells.sizes, np.median(cells.sizes) / 4 + 1e-9)
    weights = (residuals / sizes)[cells.owners]
    return weights / (np.sqrt(np.mean(weights**2)) or 1.0)


def pool_of(
    cells: CodedCells,
    batches: np.ndarray,
    centred: Centring,
    max_conditions: int,
    progress: Progress,
) -> GatePool:
    """`batches` is (bags,)."""
    n, longest = len(cells.codes), min(max_conditions, MOST_CONDITIONS)
    glance = np.sort(np.random.default_rng(0).permutation(n)[:CLUSTERED])
    placed = centred_within(cells.placed(glance), batches[cells.owners[glance]])
    found: dict[Bounds, np.ndarray] = {}

    def add(box: Bounds) -> None:
        if box and box not in found:
            counts = cells.count(inside(cells, box))
            if LEAST_MEMBERS * len(counts) / 2 <= counts.sum() <= LARGEST * n:
                found[box] = counts

    for box in chain(_tails(cells), _around_clusters(cells, glance, placed, longest)):
        progress(0.2)
        add(box)
    if found:
        seeds, counts = list(found), np.column_stack([*found.values()])
        logs = centred(log_shares(counts, cells.sizes))
        total = counts.sum(axis=0)
        excess = np.square(logs).mean(axis=0) * total - len(counts)  # beyond that of counting
        done: list[np.ndarray] = []
        for i in np.argsort(-excess * (1 - total / n), kind="stable"):
            flags = inside(cells, seeds[i], glance)
            if len(done) < 2 * N_CLIMBS and all(overlap(flags, each) < ALIKE for each in done):
                progress(0.4 + 0.3 * len(done) / N_CLIMBS)
                weights = weights_of(cells, logs[:, i])
                add(box := climbed(cells.codes, weights, seeds[i], cells.sides, longest))
                done += [flags, inside(cells, box, glance)]
    counts = np.column_stack([np.empty((len(cells.sizes), 0), int), *found.values()])
    return GatePool(cells, list(found), counts, glance, placed)


def _tails(cells: CodedCells) -> Iterator[Bounds]:
    for feature, codes in enumerate(cells.by_feature):
        counts = np.bincount(codes, minlength=MISSING)[
            : len(cells.features[feature].thresholds) + 1
        ]
        below = np.cumsum(counts)[:-1] / len(codes)
        for is_high in np.flatnonzero(cells.sides[feature]).tolist():
            passing = counts.sum() / len(codes) - below if is_high else below
            for share in TAILS:
                level = int(np.abs(np.log(passing + 1e-9) - np.log(share)).argmin()) + 1
                yield (Bound(feature, bool(is_high), level),)


def valleys(pool: GatePool) -> Iterator[Bounds]:
    """Either side of each feature that has two clear modes."""
    cells = pool.cells
    for place, feature in enumerate(cells.features):
        counts = np.bincount(cells.by_feature[place][pool.glance], minlength=MISSING)
        level, explained = otsu_split(feature.places, counts[: len(feature.places)])
        for is_high in np.flatnonzero(cells.sides[place]).tolist() if explained >= APART else ():
            yield (Bound(place, bool(is_high), level),)


def _around_clusters(
    cells: CodedCells, glance: np.ndarray, placed: np.ndarray, longest: int
) -> Iterator[Bounds]:
    codes, n_distinct = cells.codes[glance], len(np.unique(cells.codes[glance[:2000]], axis=0))
    for k in (k for k in CLUSTERINGS if 2 * k <= n_distinct):
        with threadpool_limits(1, "openmp"):
            cluster_of = KMeans(k, n_init=1, max_iter=30, random_state=0).fit_predict(
                placed.astype("f4")
            )
        for cluster in range(k):
            yield climbed(codes, 10.0 * (cluster_of == cluster), (), cells.sides, longest)
