"""Searching a sample of a very large table. Its rules are then finished on all of it."""

from dataclasses import replace

import numpy as np

from orangecontrib.mil.search.index.build import Index, Values
from orangecontrib.mil.search.index.codes import MISSING
from orangecontrib.mil.search.index.layout import lay_out, n_positions

LEAST_BAGS = 1000  # of the smaller class
LEAST_INSTANCES = 200_000


def search_sample(
    index: Index, weights: np.ndarray, stream: np.ndarray, shrink: float = 1.0
) -> tuple[Index, np.ndarray]:
    """The same share of both classes, and its weights; or all, if that would save little.
    A search that is one of many can `shrink` its sample."""
    kept = sampled_bags(index, weights, stream, shrink)
    return of_bags(index, kept), weights[kept]


def sampled_bags(
    index: Index, weights: np.ndarray, stream: np.ndarray, shrink: float
) -> np.ndarray:
    """(bags,) flags."""
    classes = np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)
    share = max(LEAST_BAGS / min(map(len, classes)), LEAST_INSTANCES / index.layout.sizes.sum())
    if (share := share * shrink) > 0.5:
        return np.ones(len(weights), dtype=bool)
    rng, kept = np.random.default_rng(stream), np.zeros(len(weights), dtype=bool)
    for bags in classes:
        kept[rng.choice(bags, round(share * len(bags)), replace=False)] = True
    return kept


def of_bags(index: Index, kept: np.ndarray) -> Index:
    """An index of the bags flagged in `kept`, with the same literals. It serves for bit sets, and
    not for raw values."""
    if kept.all():
        return index
    inside, sizes = index.problem.steering.inside, index.layout.sizes
    layout, _ = lay_out(sizes[kept], None if inside is None else inside[np.repeat(kept, sizes)])
    is_kept = np.repeat(kept, sizes + 1)
    positions, (all_codes, starts, word_positions) = np.flatnonzero(is_kept), index.values
    codes = np.full((len(all_codes), n_positions(layout)), MISSING, np.uint8)
    for feature, row in enumerate(all_codes):
        row.take(positions, out=codes[feature, : len(positions)], mode="clip")  # so, unbuffered
    occurs = is_kept[word_positions]
    moved = np.cumsum(is_kept, dtype=np.uint32) - 1 if len(occurs) else word_positions
    values = Values(
        codes=codes,
        word_starts=np.concatenate([[0], np.cumsum(occurs)])[starts],
        word_positions=moved[word_positions[occurs]],
    )
    return replace(index, layout=layout, values=values)
