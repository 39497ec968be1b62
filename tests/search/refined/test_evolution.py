from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from orangecontrib.mil import MOG3PMILearner, RuleEnsembleLearner
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.search.chains import GENES, N_GENES, new_chains
from orangecontrib.mil.search.index import build
from orangecontrib.mil.search.pareto import History, distinct, hypervolume
from orangecontrib.mil.search.problem import DEFAULTS
from orangecontrib.mil.search.published.spea2 import next_archive
from orangecontrib.mil.search.published.variation import Parents
from orangecontrib.mil.search.refined import evolution
from orangecontrib.mil.search.refined.archive import LENGTH_UNIT, admit, members_of, new_archive
from orangecontrib.mil.search.refined.breeder import NO_PARENTS, Breeder, Scored
from orangecontrib.mil.search.streams import random_stream
from tests import planted
from tests.cases import bags_of
from tests.search.problems import chain_of, index_of, signs

REFINED = DEFAULTS["refined"]


def test_the_first_generation_and_each_later_one_hold_grown_chains():
    bags, labels = planted.easy()
    settings = replace(REFINED, crossover_rate=0.0, mutation_rate=0.0, quantifiers=("any",))
    breeder = Breeder(index_of(bags), signs(labels), settings)
    brood = breeder.new_brood(np.ones(3), random_stream(0))
    first = breeder.offspring(brood, NO_PARENTS, SILENT)
    assert np.count_nonzero(first.chains[:, N_GENES]) >= 20
    later = breeder.offspring(brood, Parents(chain_of()[None], np.zeros(1)), SILENT)
    assert np.count_nonzero(later.chains[:, N_GENES]) >= 5


@pytest.mark.parametrize("concept", [planted.box, planted.absence])
def test_absence_evolves_only_while_it_is_ahead(concept, monkeypatch):
    ages, evolve = {}, evolution._Lineage.evolve

    def recorded(self, *arguments):
        evolve(self, *arguments)
        ages[self.on_absence] = len(self.least_losses)

    monkeypatch.setattr(evolution._Lineage, "evolve", recorded)
    rule = MOG3PMILearner()(bags_of(*concept(np.random.default_rng(0)))).rule
    assert ages[False] > REFINED.patience
    assert (ages[True] > REFINED.patience) == (concept is planted.absence)
    assert rule.quantifier.on_absence == (concept is planted.absence)


def test_an_absence_that_is_not_clearly_ahead_leaves_the_front_as_it_is(musk):
    without = MOG3PMILearner(quantifiers=("any", "count", "share"))
    fronts = (learner(musk).front for learner in (MOG3PMILearner(), without))
    one, other = (
        [(each.tp, each.fp, each.rule.n_conditions) for each in front] for front in fronts
    )
    assert one == other


def test_a_presence_is_preferred_to_an_absence_that_does_no_better():
    bags, labels = planted.easy()
    for bag, label in zip(bags, labels, strict=True):
        bag[0, 1] += 9 * (1 - label)
    for seed in range(3):
        rule = MOG3PMILearner(random_state=seed)(bags_of(bags, labels)).rule
        assert str(rule).startswith("ANY instance: f0")


def admitted(lengths, rates, positive, archive_size=9):
    chains, settings = new_chains(len(lengths), 6), replace(REFINED, archive_size=archive_size)
    chains[:, N_GENES], chains[:, GENES] = lengths, range(len(lengths))
    archive = new_archive(settings, len(chains), positive, None)
    return archive, admit(archive, Scored(chains, np.array(rates, float)))


def survivors(lengths, rates, archive_size):
    archive, _ = admitted(lengths, rates, np.arange(2) == 0, archive_size)
    return np.isin(range(len(lengths)), members_of(archive).chains[:, GENES]).tolist()


@given(
    st.lists(st.tuples(st.integers(0, 3), st.integers(0, 8), st.integers(0, 8)), min_size=1),
    st.integers(2, 8),
)
def test_the_archive_is_spea2s_of_the_distinct_points_and_the_best_of_each_length(members, size):
    lengths, rates = np.array(members)[:, 0], np.array(members)[:, 1:] / 8
    archive, (_, area) = admitted(lengths, rates, np.arange(2) == 0, size)
    objectives = np.column_stack([rates, -LENGTH_UNIT * lengths])
    firsts, k = distinct(objectives)[1], len(archive.nearest) - 1
    chosen = firsts[next_archive(objectives[firsts], lengths[firsts], size=size, k=k)[0]]
    best = [np.argmax(np.where(lengths == n, rates.sum(axis=1), -1)) for n in set(lengths)]
    assert {*members_of(archive).chains[:, GENES]} == {*chosen, *best}
    assert area == pytest.approx(hypervolume(*members_of(archive).rates.T))


@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize("learner", [MOG3PMILearner(), RuleEnsembleLearner(max_rules=3)])
def test_generations_in_portions_give_what_many_in_one_call_give(learner, musk, monkeypatch):
    whole = learner(musk).to_frame()
    monkeypatch.setattr("orangecontrib.mil.search.refined.breeder.CHAINS_PER_REPORT", 0)
    assert learner(musk).to_frame().equals(whole)


def test_the_best_chain_of_each_length_survives_even_if_it_is_dominated():
    rates = [(0.9, 0.8), (0.8, 0.9), (0.6, 0.6), (0.5, 0.5)]
    assert survivors([1, 1, 2, 2], rates, archive_size=2) == [True, True, True, False]


def test_shortness_is_a_third_objective():
    rates = [(0.9, 0.9), (0.8, 0.85), (0.7, 0.6), (0.6, 0.65)]
    assert survivors([2, 2, 1, 1], rates, archive_size=3) == [True, False, True, True]


def test_copies_of_a_point_do_not_crowd_the_archive():
    rates = [(0.9, 0.9), (0.9, 0.9), (0.8, 0.8)]
    assert survivors([1, 1, 1], rates, archive_size=2) == [True, False, True]


def test_parents_are_ranked_between_accuracy_and_balanced_accuracy_and_pay_for_length():
    archive, _ = admitted([0, 0, 2], [(0, 1), (1, 0), (1, 1)], np.arange(10) == 0)
    assert archive.losses[:3].round(6).tolist() == [0.3, 0.7, 0.01]


def test_gains_too_small_to_matter_do_not_keep_a_search_going():
    history = History(replace(REFINED, patience=3), SILENT)
    ends = [history.ends_with(0.5 + 1e-4 * i) for i in range(4)]
    assert ends == [False, False, False, True]


def test_a_large_table_is_searched_on_the_same_share_of_each_class(monkeypatch):
    index, weights = index_of(np.arange(9000)[:, None]), signs(np.arange(9000) % 3 == 0)
    assert build.search_sample(index, weights, random_stream(0))[0] is index
    monkeypatch.setattr(build, "LEAST_INSTANCES", 100)
    sample, kept = build.search_sample(index, weights, random_stream(0))
    assert (len(sample.layout.sizes), np.sum(kept > 0)) == (1500, 500)


@pytest.mark.usefixtures("brief_ensembles")
def test_both_searches_breed_on_that_sample_and_by_the_features_odds(monkeypatch):
    monkeypatch.setattr(build, "LEAST_INSTANCES", 10)
    monkeypatch.setattr(build, "LEAST_BAGS", 5)
    seen, start = [], Breeder.new_brood

    def recording(breeder, odds, *rest):
        seen.append((len(breeder._weights), odds.argmax()))
        return start(breeder, odds, *rest)

    monkeypatch.setattr(Breeder, "new_brood", recording)
    bags, labels = planted.easy(60)
    bags = bags_of([bag[:, ::-1] for bag in bags], labels)
    MOG3PMILearner(generations=1)(bags)
    RuleEnsembleLearner(max_rules=1)(bags)
    assert set(seen) == {(10, 2), (4, 2)}  # one of many searches takes a part of that


def test_wrong_labels_seldom_add_conditions_to_the_chosen_rule():
    """Longer rules on the front fit a few of them, and err less on the training bags."""
    chosen, best_fitting = [], []
    for seed in range(5):
        bags, labels = planted.easy(300, seed)
        wrong = np.random.default_rng(seed).random(300) < 0.1
        model = MOG3PMILearner()(bags_of(bags, labels ^ wrong))
        chosen.append(model.rule.n_conditions)
        best_fitting.append(max(model.front, key=lambda e: e.accuracy).rule.n_conditions)
    assert np.median(chosen) == 1 < np.median(best_fitting)
