"""What a rule tells a full ensemble about a bag, beyond whether it fires."""

from collections.abc import Mapping

import numpy as np

from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.rules.margins import instance_margins
from orangecontrib.mil.rules.quantifiers import ANY
from orangecontrib.mil.rules.rule import Rule

KINDS = ("fires", "firmness", "nearness", "matches")


def evidence(rule: Rule, instances: BagColumns, scales: Mapping[str, float]) -> np.ndarray:
    """`KINDS` by bags: whether the rule fires; how firmly, from -1 to 1; how near to matching the
    average instance is, from -1 to 1; and the logarithm of one more than the number of matches.

    Stored models depend on these formulas.
    """
    starts, sizes = instances.offsets[:-1], instances.sizes
    margins = instance_margins(rule.antecedent, instances, scales)
    matches, needed = instances.count(rule.matches(instances)), rule.quantifier.needed(sizes)
    if rule.quantifier == ANY:
        lead = np.maximum.reduceat(margins, starts).clip(-10, 10)
    else:
        lead = (matches - needed + 0.5) / needed
    nearness = np.tanh(2 * margins.clip(-10, 10).astype(np.float32))
    return np.array(
        [
            matches >= needed,
            np.tanh(3 * lead),
            np.add.reduceat(nearness, starts, dtype=float) / sizes,
            np.log1p(matches),
        ]
    )
