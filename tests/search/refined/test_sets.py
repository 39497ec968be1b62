"""A set of categories is one condition."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from Orange.data import DiscreteVariable

from orangecontrib.mil import MOG3PMILearner, Rule
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.rules.conditions import BagColumns, Categories
from orangecontrib.mil.search.chains import chain_key, further_members
from orangecontrib.mil.search.finishing.draft import Draft
from orangecontrib.mil.search.grammar import member, set_literal
from orangecontrib.mil.search.index import bitsets
from orangecontrib.mil.search.index.build import build_index
from orangecontrib.mil.search.index.layout import matches_in_bags
from orangecontrib.mil.search.problem import KINDS, Problem
from orangecontrib.mil.search.refined.scoring import new_scorer, score
from orangecontrib.mil.search.streams import random_stream
from tests.cases import bags_of
from tests.search.problems import chain_of, rule_of, signs
from tests.search.refined.test_growth import stages
from tests.search.refined.test_steps import offspring

VALUES = tuple(f"v{i}" for i in range(40))
SIX = np.arange(120) % 6  # equally common, so category i has level i + 1


def categorical(codes, size=1):
    """The index and the columns of bags with one feature."""
    x, offsets = codes[:, None].astype(float), np.arange(0, len(codes) + 1, size)
    problem = Problem(x, np.arange(len(x)), offsets, {0: "kind"}, {0: VALUES}, frozenset())
    return build_index(problem, SILENT), BagColumns({"kind": Categories(x[:, 0], VALUES)}, offsets)


def chain_in(index, *categories):
    return chain_of(set_literal(index.grammar, 0, sum(member(c + 1) for c in categories), False))


@given(st.lists(st.tuples(st.integers(1, 2**32 - 1), st.booleans()), min_size=2, max_size=30))
def test_matches_of_sets_equal_plain_evaluation(sets):
    codes = np.random.default_rng(0).integers(44, size=700)
    index, instances = categorical(np.where(codes < 40, codes, np.nan), size=7)
    store = bitsets.new_store(index, 6)
    store = store._replace(bits=store.bits[:9])  # so small that it keeps dropping its bit sets
    literals = [set_literal(index.grammar, 0, *each) for each in sets]
    for chain in map(chain_of, literals, literals[1:]):
        rule = Rule.parse(str(rule_of(index, chain)))
        bitsets.match(store, chain)
        counts = matches_in_bags(index.layout, store.matches)
        assert counts.tolist() == instances.count(rule.matches(instances)).tolist()


@pytest.mark.parametrize(
    ("wanted", "text"), [([1, 4], 'IN ("v1", "v4")'), ([0, 2, 3, 5], 'NOT IN ("v1", "v4")')]
)
def test_a_set_is_grown_in_one_step_from_its_shorter_side(wanted, text):
    rules = stages(categorical(SIX)[0], np.isin(SIX, wanted), max_conditions=1)
    assert {str(rule.antecedent) for rule in rules} == {f"kind {text}"}


def test_a_step_adds_a_category_to_a_set_or_takes_one_out():
    index, _ = categorical(SIX)
    children = offspring(index, chain_in(index, 0, 1, 2))
    assert {further_members(child) for child in children} >= {1, 3}


def test_sets_are_told_apart_in_a_memo():
    index, _ = categorical(SIX)
    with np.errstate(over="ignore"):  # a hash wraps around
        assert chain_key(chain_in(index, 0, 1)) != chain_key(chain_in(index, 0, 2))


def test_an_idle_category_costs_in_the_search_and_is_pruned_after_it():
    codes = np.array([0, 2, 1, 2, 3, 3] * 10)
    (index, _), positive = categorical(codes, size=2), np.arange(30) % 3 < 2
    chains = np.array([chain_in(index, 2, 3), chain_in(index, 0, 2, 3)])  # v2 and v3 are commonest
    rates, scorer = np.empty((2, 2)), new_scorer(index, signs(positive), 6)
    score(bitsets.new_store(index, 6), scorer, chains, random_stream(0), rates)
    assert (rates[0] > rates[1]).all()
    draft = Draft(index, positive, chains[1], quantifiers=KINDS)
    draft.refine()
    assert str(draft.rule()) == 'ANY instance: kind = "v2"'


def test_without_negations_the_longer_side_is_named():
    bags = bags_of(list(SIX[:, None, None]), SIX > 1, [DiscreteVariable("kind", VALUES[:6])])
    rule = MOG3PMILearner(negations=False, quantifiers="any", max_conditions=1)(bags).rule
    assert str(rule.antecedent) == 'kind IN ("v2", "v3", "v4", "v5")'
