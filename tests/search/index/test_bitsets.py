from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.mil import Rule
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.rules.text import short_decimal, shortest_between
from orangecontrib.mil.search.chains import new_chains
from orangecontrib.mil.search.index import bitsets
from orangecontrib.mil.search.index.build import build_index, of_bags
from orangecontrib.mil.search.index.layout import matches_in_bags
from orangecontrib.mil.search.problem import DEFAULTS
from orangecontrib.mil.search.published import evolution as published
from orangecontrib.mil.search.published.variation import derive_population
from orangecontrib.mil.search.refined import evolution as refined
from orangecontrib.mil.search.streams import random_stream
from tests.search.problems import awkward_problem, rule_of

SEEDS = st.integers(0, 10**6)


@given(SEEDS, st.booleans())
def test_matches_on_bit_sets_equal_plain_evaluation(seed, sparse):
    problem, instances, _ = awkward_problem(seed, sparse)
    index = build_index(problem, SILENT)
    store = bitsets.new_store(index, 5)
    store = store._replace(bits=store.bits[:12])  # so small that it keeps dropping its bit sets
    chains = new_chains(30, 5)
    derive_population(index.grammar, chains, random_stream(seed))
    for chain in chains:
        rule = Rule.parse(str(rule_of(index, chain)))
        bitsets.match(store, chain)
        counts = matches_in_bags(index.layout, store.matches)
        assert counts.tolist() == instances.count(rule.matches(instances)).tolist()


@pytest.mark.parametrize(("name", "engine"), [("published", published), ("refined", refined)])
@given(seed=SEEDS, sparse=st.booleans())
def test_a_fronts_counts_are_those_of_its_printed_rules(name, engine, seed, sparse):
    problem, instances, positive = awkward_problem(seed, sparse)
    settings = replace(DEFAULTS[name], population_size=41, archive_size=15, generations=4)
    front, _ = engine.search(
        build_index(problem, SILENT), positive, settings, random_stream(0), SILENT
    )
    assert front
    for found in front:
        fired = Rule.parse(str(found.rule)).fires(instances)
        assert (found.tp, found.fp) == (sum(fired & positive), sum(fired & ~positive))


@given(SEEDS)
def test_a_search_on_a_sample_of_the_bags_sees_what_plain_evaluation_sees(seed):
    problem, instances, positive = awkward_problem(seed)
    index = build_index(problem, SILENT)
    sample = of_bags(index, positive)
    store, chains = bitsets.new_store(sample, 3), new_chains(20, 3)
    derive_population(index.grammar, chains, random_stream(seed))
    for chain in chains:
        rule = rule_of(index, chain)
        bitsets.match(store, chain)
        counts = matches_in_bags(sample.layout, store.matches)
        assert counts.tolist() == instances.count(rule.matches(instances))[positive].tolist()


@given(
    st.lists(st.floats(allow_nan=False, allow_infinity=False), min_size=2, max_size=2, unique=True)
)
def test_a_threshold_lies_in_its_gap(gap):
    low, high = np.sort(gap)[:, None]
    assert low < short_decimal(low, high) <= high
    assert shortest_between(low.item(), high.item()) == short_decimal(low, high)


@pytest.mark.parametrize(
    ("low", "high", "threshold"),
    [
        (2, 8, 5),
        (3, 4, 3.5),
        (-7, 9, 0),
        (0.1234, 0.1299, 0.127),
        (870, 1190, 1000),
        (1e-30, 3e-30, 2e-30),
    ],
)
def test_a_threshold_is_short_and_near_the_middle(low, high, threshold):
    assert short_decimal(np.array([low], float), np.array([high], float)) == [threshold]
