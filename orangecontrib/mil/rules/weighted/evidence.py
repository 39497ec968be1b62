"""What a rule tells a full ensemble about a bag, beyond whether it fires."""

from collections.abc import Callable

import numpy as np

from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.rules.quantifiers import ONE_DECIDES
from orangecontrib.mil.rules.weighted.stack import Stack

KINDS = ("fires", "firmness", "nearness", "matches")


def evidence(
    stack: Stack, instances: BagColumns, pause: Callable[[], None] = lambda: None
) -> np.ndarray:
    """Bags by rules by `KINDS`: whether the rule fires; how firmly, from -1 to 1; how near to
    matching the average instance is, from -1 to 1; and the logarithm of one more than the number
    of matches. The last two tell of the matches alone, whatever the quantifier. Stored models
    depend on these formulas.
    """
    starts, sizes = instances.offsets[:-1], instances.sizes
    seen = np.empty((len(stack.rules), len(KINDS), len(sizes)), np.float32)
    signs = np.array([rule.quantifier.sign for rule in stack.rules], np.float32)[:, None]
    one_decides = np.array([rule.quantifier in ONE_DECIDES for rule in stack.rules], bool)
    for places, margins, flags in stack.blocks(instances):
        pause()
        matches = np.add.reduceat(flags.view(np.uint8), starts, axis=1, dtype=np.int32)
        needed = stack.needed(places, sizes)
        lead = ((matches - needed).astype(np.float32) + 0.5) / needed.astype(np.float32)
        seen[places, 0] = lead * signs[places] > 0
        if (by_margin := one_decides[places]).any():
            lead[by_margin] = np.maximum.reduceat(margins[by_margin], starts, axis=1)
        seen[places, 1] = np.tanh(3 * signs[places] * lead)
        margins *= 2
        seen[places, 2] = np.add.reduceat(np.tanh(margins, out=margins), starts, axis=1) / sizes
        seen[places, 3] = np.log1p(matches, dtype=np.float32)
    return seen.transpose(2, 0, 1)
