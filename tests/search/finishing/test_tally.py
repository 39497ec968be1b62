import numpy as np
import pytest

from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.search.finishing.enrichment import enrichment, new_weighting, offers, worths
from orangecontrib.mil.search.grammar import literal_at, n_levels
from orangecontrib.mil.search.index.bitsets import literal_bits
from orangecontrib.mil.search.index.build import build_index
from orangecontrib.mil.search.index.layout import matches_in_bags
from tests.search.problems import awkward_problem


@pytest.mark.parametrize("by_frequency", [False, True])
@pytest.mark.parametrize("seed", range(6))
def test_one_pass_finds_the_literal_that_trying_each_would(seed, by_frequency):
    problem, _, own = awkward_problem(seed)
    index = build_index(problem, SILENT)
    grammar, layout = index.grammar, index.layout

    def bits_of(*where):
        bits = np.empty_like(layout.body)
        literal_bits(grammar, index.values, layout.body, literal_at(grammar, *where), bits)
        return bits

    def found(bits):
        return enrichment(*worths(scale, matches_in_bags(layout, bits)), scale)

    scale = new_weighting(own, np.ones_like(own), layout.sizes, layout.sizes)
    scale = scale._replace(by_frequency=by_frequency, halfway=1 + layout.sizes / 9)
    sure = bits_of(1, 3, False)
    undecided = bits_of(0, n_levels(grammar, 0) // 3, False) & ~sure
    offered = offers(index, scale, sure, undecided)
    for feature, negated in np.ndindex(offered.enrichment.shape):
        levels = range(1, n_levels(grammar, feature) + 1)
        tried = [found(sure | undecided & bits_of(feature, level, negated)) for level in levels]
        if max(tried) > found(sure) + 1e-9:
            assert offered.enrichment[feature, negated] == pytest.approx(max(tried))
        else:
            assert offered.enrichment[feature, negated] <= max(tried) + 1e-9
