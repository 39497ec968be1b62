"""Turning numeric values into codes: the number of cuts that each passes."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import ONE, kernel
from orangecontrib.mil.search.index.cuts import Cuts

MISSING = 255
UNSURE = 128  # added to the code of a cell that holds a cut. No feature has so many cuts
FEWEST_CELLS, MOST_CELLS, INSTANCES_PER_CELL = 64, 4096, 16
TAIL_PART = 12  # this part of the cuts, at either end, lies off the grid: tails would stretch it
TILE = 256  # instances whose cells stay in the nearest cache


class Coder(NamedTuple):
    """An even grid over each feature's cuts, so that most values need no comparison at all."""

    thresholds: np.ndarray  # (features, MAX_CUTS + 1) ending in NaN, which no value passes
    origins: np.ndarray  # (features,) where the first cell starts
    cells_per_unit: np.ndarray  # (features,)
    code_of: np.ndarray  # (features, cells) the cuts in the cells before each, perhaps UNSURE
    cells: np.ndarray  # (TILE, features) scratch


def new_coder(cuts: Cuts, n_instances: int) -> Coder:
    n_cells = np.clip(n_instances // INSTANCES_PER_CELL, FEWEST_CELLS, MOST_CELLS)
    features, outer = np.arange(len(cuts.counts)), cuts.counts // TAIL_PART
    low, high = cuts.thresholds[features, outer], cuts.thresholds[features, cuts.counts - 1 - outer]
    with np.errstate(all="ignore"):
        per_unit = np.nan_to_num((n_cells - 2) / (high - low), posinf=0.0)
        cells = np.clip(
            np.nan_to_num((cuts.thresholds - low[:, None]) * per_unit[:, None]), 0, n_cells - 1
        )
    owners, places = np.nonzero(~np.isnan(cuts.thresholds))
    in_cell = np.zeros((len(features), n_cells), np.uint8)
    np.add.at(in_cell.ravel(), owners * n_cells + cells[owners, places].astype(int), np.uint8(1))
    code_of = np.cumsum(in_cell, axis=1, dtype=np.uint8) - in_cell
    in_cell[:, 0] = 1  # missing values land there too
    code_of[in_cell > 0] += UNSURE
    return Coder(
        thresholds=np.pad(cuts.thresholds, ((0, 0), (0, 1)), constant_values=np.nan),
        origins=low,
        cells_per_unit=per_unit,
        code_of=code_of,
        cells=np.empty((TILE, len(features)), np.uint16),
    )


@kernel
def encode(
    slab: np.ndarray,  # (instances, features)
    coder: Coder,
    positions: np.ndarray,  # (instances,)
    codes: np.ndarray,  # (features, positions) out
) -> None:
    """Cells are worked out row by row, which vectorises, and looked up feature by feature.
    Codes are unsigned, which spares the test for a negative index."""
    n_features, last_cell = len(coder.origins), coder.code_of.shape[1] - 1.0
    for start in range(0, len(slab), TILE):
        tile, places = slab[start : start + TILE], positions[start : start + TILE]
        for i in range(len(tile)):
            for feature in range(n_features):
                cell = (tile[i, feature] - coder.origins[feature]) * coder.cells_per_unit[feature]
                cell = cell if cell > 0 else 0.0  # also for NaN
                coder.cells[i, feature] = np.int32(cell if cell < last_cell else last_cell)
        for feature in range(n_features):
            code_of, out = coder.code_of[feature], codes[feature]
            for i in range(len(tile)):
                code = np.uint64(code_of[coder.cells[i, feature]])
                if code >= UNSURE:
                    code, value = code - np.uint64(UNSURE), tile[i, feature]
                    while value >= coder.thresholds[feature, code]:
                        code += ONE
                    code = np.uint64(MISSING) if np.isnan(value) else code
                out[places[i]] = code
