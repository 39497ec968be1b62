import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner
from orangecontrib.mil.rules.quantifiers import AtLeast, AtLeastShare
from orangecontrib.mil.search.finishing.thresholds import is_count, rounded, share_for
from tests.cases import accuracy, bags_of
from tests.search.problems import with_matches


def mice(rng, sizes):
    """Marked cells are 10% of every other bag, and 30% of the rest."""
    labels = np.arange(len(sizes)) % 2
    marked = sizes * (0.1 + 0.2 * labels + rng.uniform(-0.02, 0.02, len(labels)))
    return bags_of([x[:, None] for x in with_matches(marked, sizes)], labels)


@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize("sizes", [[500] * 12, range(450, 570, 10)], ids=["equal", "uneven"])
@pytest.mark.parametrize("seed", range(3))
def test_rules_from_large_bags_hold_on_small_ones(sizes, seed):
    rng = np.random.default_rng(seed)
    large, small = mice(rng, sizes), mice(rng, [100] * 12)
    assert accuracy(MOG3PMILearner(random_state=seed)(large), small) == 1
    assert accuracy(RuleEnsembleLearner(max_rules=3, random_state=seed)(large), small) == 1
    if len(set(sizes)) == 1:
        rules = RuleEnsembleLearner(random_state=seed)(large).rules
        assert not any(is_count(rule.quantifier) for rule in rules)


def test_a_count_stays_if_shares_are_not_allowed():
    model = MOG3PMILearner(quantifiers=["any", "count"])(mice(np.random.default_rng(0), [50] * 12))
    assert is_count(model.rule.quantifier)


def test_the_share_of_a_rare_cell_can_be_finer_than_a_thousandth():
    n_matches, sizes = np.array([10, 20, 40, 50]), np.full(4, 10**6)
    assert share_for(AtLeast(30), n_matches, sizes, n_matches > 30) == AtLeastShare(0.003)


@given(st.integers(0, 10**6))
def test_a_share_replaces_a_count_just_when_one_does_as_well(seed):
    rng = np.random.default_rng(seed)
    sizes, positive, count = rng.integers(3, 9, 6), rng.random(6) < 0.5, AtLeast(2)
    n_matches = rng.integers(sizes + 1)
    n_matches[0], positive[0] = 2, True
    by_count = count.is_met(n_matches, sizes)

    def does_as_well(share):
        gained = share.is_met(n_matches, sizes).astype(int) - by_count
        return gained[positive].sum() >= 0 >= gained[~positive].sum()

    share = share_for(count, n_matches, sizes, positive)
    assert (share is not None) == any(does_as_well(AtLeastShare(p)) for p in range(1, 101))
    assert share is None or does_as_well(share)


@pytest.mark.parametrize(
    ("counts", "percent"), [((200, 300), 25), ((231, 249), 24), ((235, 239), 23.7)]
)
def test_a_share_is_as_round_as_its_bags_allow(counts, percent):
    assert rounded(AtLeastShare(23.7), np.array(counts), np.full(2, 1000)).percent == percent
