"""Extra trees, grown by scikit-learn and kept as plain arrays, which any later release can read."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn import config_context
from sklearn.tree import ExtraTreeRegressor

from orangecontrib.mil.storage import StoredRecord
from orangecontrib.mil.tables import offsets_of

WALKS_PER_BLOCK = 1 << 16
LEAF = -1


def extra_tree(
    x: np.ndarray, y: np.ndarray, weights: Any, stream: np.random.RandomState, **shape: Any
) -> Any:
    """scikit-learn's `tree_`, with none of its checks: `x` is finite and of 32 bits."""
    with config_context(skip_parameter_validation=True, assume_finite=True):
        grower = ExtraTreeRegressor(random_state=stream, **shape)
        return grower.fit(x, y, weights, check_input=False).tree_


@dataclass(frozen=True, eq=False)
class Forest(StoredRecord):
    """The nodes of all trees, tree after tree. The fields are a stored format."""

    roots: np.ndarray  # (trees,)
    columns: np.ndarray  # (nodes,): LEAF in a leaf
    cuts: np.ndarray  # (nodes,): in a leaf, its answer
    children: np.ndarray  # (nodes, 2): for values up to the cut, and above it
    stored_kind = "method forest"

    @classmethod
    def of(cls, trees: list[Any]) -> Self:
        roots = offsets_of(np.array([tree.node_count for tree in trees]))[:-1]
        columns, cuts, children = [], [], []
        for tree, root in zip(trees, roots, strict=True):
            is_leaf = tree.children_left < 0
            columns.append(np.where(is_leaf, LEAF, tree.feature).astype(np.int32))
            cuts.append(np.where(is_leaf, tree.value[:, 0, 0], tree.threshold))
            children.append(np.column_stack([tree.children_left, tree.children_right]) + root)
        return cls(
            roots,
            np.concatenate(columns),
            np.concatenate(cuts),
            np.vstack(children, dtype=np.int32),
        )

    def visits(self, x: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Rows and the nodes that they pass. Many go down all trees together, a level at a time."""
        cells, children, n_trees = x.ravel(), self.children.ravel(), len(self.roots)
        for block in np.array_split(np.arange(len(x)), 1 + len(x) * n_trees // WALKS_PER_BLOCK):
            rows, nodes = np.tile(block, n_trees), np.repeat(self.roots, len(block))
            while len(nodes):
                yield rows, nodes
                columns = self.columns[nodes]
                on = np.flatnonzero(columns != LEAF)
                rows, nodes = rows[on], nodes[on]
                above = cells[rows * x.shape[1] + columns[on]] > self.cuts[nodes]
                nodes = children[2 * nodes + above]

    def answers(self, x: np.ndarray) -> np.ndarray:
        """Each row's mean over the trees."""
        totals = np.zeros(len(x))
        for rows, nodes in self.visits(x):
            ended = np.flatnonzero(self.columns[nodes] == LEAF)
            np.add.at(totals, rows[ended], self.cuts[nodes[ended]])
        return totals / len(self.roots)
