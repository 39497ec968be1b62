import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.mil.rules.quantifiers import AtLeast, AtLeastShare
from orangecontrib.mil.search.chains import CONNECTIVE_BIT, GENES, share_quantifier
from orangecontrib.mil.search.finishing.draft import Draft
from orangecontrib.mil.search.finishing.front import denial, stated
from orangecontrib.mil.search.problem import KINDS, QUANTIFIER_NAMES
from tests.search.problems import at_least, chain_of, index_of


@given(st.integers(0, 10**6), st.sampled_from([1, 3, 12.5, 20, 50, 99.9, 100]))
def test_a_denial_fires_on_just_the_other_bags(seed, number):
    rng = np.random.default_rng(seed)
    sizes = rng.choice([1, 2, 5, 8, 10, 1000], 12)
    n_matches = rng.integers(sizes + 1)
    for quantifier in AtLeast(int(number)), AtLeastShare(number):
        opposite = denial(quantifier, n_matches, sizes)
        assert np.all(opposite.is_met(n_matches, sizes) != quantifier.is_met(n_matches, sizes))


def statement(n_high, on_absence=False, quantifiers=QUANTIFIER_NAMES, is_or=True, missing=False):
    """Of "at least 90% are low in f0 or f1", on a bag with so many instances that are high in both,
    and on bags that have many of those, or many that are high in one."""
    bags = np.zeros((4, 20, 2))
    bags[0, :n_high] = bags[1, :8, 0] = bags[2, :8, 1] = bags[3, :8] = 1
    bags[0, -1] = np.nan if missing else 0
    index = index_of(bags)
    lows = (at_least(index, feature, 0.5, negated=True) for feature in (0, 1))
    chain = chain_of(*lows, quantifier=share_quantifier(900))
    chain[GENES] |= CONNECTIVE_BIT * is_or
    draft = Draft(index, np.arange(4) < (3 if is_or else 1), chain, quantifiers=KINDS)
    return str(stated(index, draft, on_absence, quantifiers)[0])


def test_a_rule_about_most_of_a_bag_names_the_rest():
    assert statement(1) == "AT MOST 10% of instances: f0 >= 0.5 AND f1 >= 0.5"
    assert statement(0) == "NO instance: f0 >= 0.5 AND f1 >= 0.5"
    assert statement(1, on_absence=True) == "AT LEAST 10% of instances: f0 >= 0.5 AND f1 >= 0.5"


@pytest.mark.parametrize("obstacle", [{"quantifiers": KINDS}, {"is_or": False}, {"missing": True}])
def test_it_stays_if_the_other_wording_is_forbidden_or_clumsy_or_means_something_else(obstacle):
    assert statement(1, **obstacle).startswith("AT LEAST 90%")
