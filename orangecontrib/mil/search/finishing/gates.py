"""From a finished rule's gate to sharper ones: where to climb from, and for how long."""

from collections.abc import Callable

import numpy as np

from orangecontrib.mil.search.chains import N_GENES, capacity
from orangecontrib.mil.search.finishing.climbing import Climber, chain_of, genes_of
from orangecontrib.mil.search.finishing.enrichment import new_scale
from orangecontrib.mil.search.index.bitsets import n_matches_of, new_store
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.sampling import of_bags, sampled_bags
from orangecontrib.mil.search.problem import Gate
from orangecontrib.mil.search.streams import random_stream

LEAST_BAG = 10  # instances in the usual bag: among fewer, there is little to get wrong
INSTANCES_PER_FEATURE = 50  # with fewer, the best of all conditions is mostly luck
# What a sharper gate must add to the rule's merit. For less, the search's own margins serve better.
LEAST_GAIN, LEAST_GAIN_BY_FREQUENCY, LEAST_FACTOR = 6.0, 12.0, 1.05
FURTHER_STARTS = 12  # beside the gate itself
# So many bags in each class have led the search close, and further starts cost without a gain.
MANY_BAGS, MANY_VALUES = 500, 5e6
PASSES, MOST_WORK = 30, 3e8  # no climb starts after so many passes over the values, or values
SAMPLE_SHARE = 0.5  # of the sample that the search takes of a large table


def _has_enough_instances(index: Index) -> bool:
    """Whether the instances can say more of a gate than the bags have said."""
    sizes, n_coded = index.layout.sizes, len(index.values.codes)
    return np.median(sizes) >= LEAST_BAG and sizes.sum() >= INSTANCES_PER_FEATURE * n_coded > 0


def sharper_gates(
    index: Index,
    gate: Gate,
    own: np.ndarray,  # (bags,) flags of those that its matches speak for
    *,
    heard: np.ndarray,  # (bags,) flags of those that have a say
    on_step: Callable[[], None],
) -> list[Gate]:
    """Those with clearly more merit than `gate`, the best first."""
    if not _has_enough_instances(index) or len(set(own[heard])) < 2:
        return []
    kept = sampled_bags(index, np.where(own, 1, -1) * heard, random_stream(0), SAMPLE_SHARE)
    sample, n_matches = of_bags(index, kept), gate.n_matches[kept]
    scale = new_scale(own[kept], heard[kept], n_matches, sample.layout.sizes)
    climber = Climber(sample, scale, capacity(gate.chain), on_step)
    merit = climber.merit(n_matches, gate.chain[N_GENES])
    gain = LEAST_GAIN_BY_FREQUENCY if scale.by_frequency else LEAST_GAIN
    least = max(merit + gain, merit * LEAST_FACTOR)
    peaks = {climber.climb(genes_of(gate.chain))}
    has_many = min(np.sum(own & heard), np.sum(~own & heard)) >= MANY_BAGS
    is_settled = has_many and sample.values.codes.size > MANY_VALUES
    for start in [] if is_settled else climber.first_steps()[:FURTHER_STARTS]:
        if climber.work > min(PASSES * sample.values.codes.size, MOST_WORK):
            break
        peaks.add(climber.climb(start))
    chains = [chain_of(peak.genes) for peak in sorted(peaks, reverse=True) if peak.merit >= least]
    store = new_store(index, capacity(gate.chain))
    return [Gate(chain, n_matches_of(store, chain)) for chain in chains]
