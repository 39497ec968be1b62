import numpy as np
import pytest

from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.search.chains import share_quantifier
from orangecontrib.mil.search.finishing.draft import Draft
from orangecontrib.mil.search.finishing.front import polished_front
from orangecontrib.mil.search.finishing.trials import gap_among
from orangecontrib.mil.search.problem import QUANTIFIER_NAMES
from tests.search.problems import at_least, chain_of, index_of, with_matches


def finished(index, positive, chain):
    draft = Draft(index, positive, chain, quantifiers=QUANTIFIER_NAMES)
    draft.refine()
    return draft


def front_of(index, positive, chains, rates):
    arguments = (
        index,
        positive,
        np.array(chains),
        np.array(rates, float),
        np.zeros(len(rates), bool),
    )
    return polished_front(*arguments, quantifiers=QUANTIFIER_NAMES, progress=SILENT)


def test_an_idle_condition_and_a_needless_count_are_pruned():
    index = index_of([[(1, 1), (1, 1)], [(0, 1), (0, 0)]])
    chain = chain_of(at_least(index, 0, 0.5), at_least(index, 1, 0.5), quantifier=2)
    assert str(finished(index, np.array([True, False]), chain).rule()) == "ANY instance: f0 >= 0.5"


@pytest.mark.parametrize("start", [500, 535])
def test_a_threshold_moves_past_nearby_cuts_to_the_exact_gap(start):
    values = np.arange(1000)
    index = index_of(values[:, None])
    draft = finished(index, values > 503, chain_of(at_least(index, 0, start)))
    assert str(draft.rule()) == "ANY instance: f0 >= 503.5"


@pytest.mark.parametrize(("bag_size", "arrives"), [(10, True), (50, False)])
def test_on_a_large_table_a_threshold_reaches_only_the_next_cut(bag_size, arrives):
    values = np.arange(1000) % 20
    index = index_of(np.repeat(values[:, None], bag_size, axis=1))
    draft = finished(index, values > 10, chain_of(at_least(index, 0, 8.5)))
    assert (draft.fp == 0) == arrives


def test_a_pass_that_changes_hardly_any_bag_is_the_last():
    x = np.array([(60, 60)] * 200 + [(60, 48), (48, 48), (46, 60), (60, 46), (49, 0), (0, 49)])
    index, positive = index_of(x[:, None]), np.arange(len(x)) < 202
    draft = finished(index, positive, chain_of(at_least(index, 0, 55), at_least(index, 1, 55)))
    assert (draft.tp, draft.fp) == (201, 0)


def test_a_second_pass_moves_a_threshold_that_the_first_has_freed():
    """The positives between 48 and 50 on f0 are out of reach until f1 has let them in."""
    x = np.array(
        [(60, 60)] * 5 + [(60, 48)] * 5 + [(48, 48)] * 5 + [(46, 60), (60, 46), (49, 0), (0, 49)]
    )
    index, positive = index_of(x[:, None]), np.arange(len(x)) < 15
    draft = finished(index, positive, chain_of(at_least(index, 0, 55), at_least(index, 1, 55)))
    assert (draft.tp, draft.fp) == (15, 0)


@pytest.mark.parametrize(
    ("n_found", "may_lose", "gap"), [(4, True, [-4, -5]), (3, True, [1, 0]), (4, False, [1, 0])]
)
def test_a_threshold_gives_up_one_bag_only_for_four_of_the_other_class(n_found, may_lose, gap):
    critical = -np.arange(n_found + 1.0)
    order, limits = np.arange(len(critical)), (1.0, critical[-1] - 1)
    assert [*gap_among(critical, order, critical < 0, 0.5, False, limits, may_lose)] == gap


@pytest.mark.parametrize(("top", "counts"), [(True, (4, 0)), (False, (9, 2))])
def test_a_rule_that_is_perfect_on_one_class_stays_so(top, counts):
    values = np.array([0, 0, 1, 1, 1, 1, 1, 1, 2, 3, 3, 3, 3.0])
    positive = np.array([0, 0, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, top], bool)
    index = index_of(values[:, None])
    draft = finished(index, positive, chain_of(at_least(index, 0, 2.5)))
    assert (draft.tp, draft.fp) == counts


def test_a_finished_share_is_round():
    index = index_of(with_matches([10, 30], 100))
    chain = chain_of(at_least(index, 0, 0.5), quantifier=share_quantifier(213))
    assert finished(index, np.array([False, True]), chain).quantifier.percent == 20


def test_of_equally_good_rules_any_is_kept_before_a_share_and_a_share_before_a_count():
    sizes, positive = [10, 10, 100, 100], np.array([False, True, False, True])
    columns = [
        with_matches(counts, sizes) for counts in ([2, 3, 2, 3], [1, 5, 10, 50], [0, 1, 0, 1])
    ]
    index = index_of([np.column_stack(bag) for bag in zip(*columns, strict=True)])
    chains = [
        chain_of(at_least(index, feature, 0.5), quantifier=quantifier)
        for feature, quantifier in enumerate([3, share_quantifier(300), 1])
    ]
    rates = [(1, 1), (0.9, 0.9), (0.8, 0.8)]
    for n in 1, 2, 3:
        [found] = front_of(index, positive, chains[:n], rates[:n])
        assert found.rule.conditions[0].feature == f"f{n - 1}"


def test_a_rule_that_passes_its_bags_by_a_hair_is_expected_to_err_more():
    index, positive = index_of(with_matches([0, 1] * 10, 1)), np.arange(20) % 2 == 1
    [firm], [frail] = (
        front_of(index, positive, [chain_of(at_least(index, 0, 0.5))], [(rate, rate)])
        for rate in (1, 0.7)
    )
    assert firm.expected_fn < frail.expected_fn < firm.expected_fn + 0.3 * 10
