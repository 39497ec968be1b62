"""What cross-validation and the permutation test share."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.modelling.base_learner import BagLearner
from orangecontrib.mil.modelling.mixing import auc


def require_ours(learner: Any, function: str) -> None:
    if not isinstance(learner, BagLearner):
        raise MILError(
            f"{function} takes the learners of this add-on, such as MOG3PMILearner. "
            "Use Test and Score for others."
        )


def mean_auc(probabilities: np.ndarray, y: np.ndarray) -> float:
    """Of each class that has bags against the rest. Two classes have the same one."""
    codes = np.unique(y).astype(int)
    return float(np.mean([auc(probabilities[:, code], y == code) for code in codes]))


def frequencies(used: Sequence[Collection[str]]) -> dict[str, float]:
    """The share of the folds that use each feature, the commonest first."""
    counts = Counter(name for names in used for name in names)
    return {
        name: counts[name] / len(used) for name in sorted(counts, key=lambda n: (-counts[n], n))
    }
