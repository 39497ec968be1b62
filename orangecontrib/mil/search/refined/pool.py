"""The short searches that fill an ensemble's pool of rules.

An ensemble needs no whole front from any one search. So instead of SPEA2's archive, each keeps
the *elite* of each *niche*: a length, with or without counting, at one of a few costs of a miss.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.jobs import alongside
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.chains import (
    N_GENES,
    ONE_MATCH,
    QUANTIFIER,
    chain_key,
    copy_row,
    literals_of,
    new_chains,
    quantifier_of,
)
from orangecontrib.mil.search.compiled import kernel
from orangecontrib.mil.search.finishing.draft import Draft
from orangecontrib.mil.search.finishing.sharpening import sharper_member
from orangecontrib.mil.search.finishing.thresholds import is_count, share_for
from orangecontrib.mil.search.index.bitsets import n_matches_of, new_store
from orangecontrib.mil.search.index.build import Index, search_sample
from orangecontrib.mil.search.problem import Breeding
from orangecontrib.mil.search.published.variation import Parents
from orangecontrib.mil.search.refined.breeder import (
    LENGTH_LOSS,
    NO_PARENTS,
    Breeder,
    Brood,
    Scored,
    next_generation,
)
from orangecontrib.mil.search.refined.scoring import UNFITTED
from orangecontrib.mil.search.streams import random_stream

IMPORTANCES = (0.35, 0.5, 0.65)  # of sensitivity, against specificity
NICHES_PER_LENGTH = 2 * len(IMPORTANCES)  # those of ANY, and then those of counting
LEAST_FEATURES = 6
SAMPLE_SHARE = 0.4  # of the sample that a lone search takes of a large table
# Flatter odds make the searches differ, but one word in thousands needs steep ones. So the odds
# are raised to a power that goes with the number of features: its logarithms, and the powers.
FLATTENING = (2.5, 4), (0.5, 1)


@dataclass(frozen=True, kw_only=True)
class PoolSettings(Breeding):
    """Of a batch of an ensemble's searches."""

    n_searches: int
    feature_share: float = 0.35  # that each search sees
    side: int = 1  # whose bags the rules are to fire on: 1 for the target's, -1 for the rest


@dataclass(frozen=True, eq=False)
class SearchRun:
    """Searches that see the same bags."""

    weights: np.ndarray  # (bags,) 1 for a bag to fire on, -1 for one not to, 0 for a hidden one
    odds: np.ndarray  # (features,) from `feature_odds`, for these weights
    settings: PoolSettings
    seeds: tuple[int, ...]


def search_batches(
    index: Index, batches: Sequence[SearchRun], progress: Progress
) -> list[np.ndarray]:
    """(n, chain) for each batch: what its searches find, each on its own sample of the features."""
    breeders, searches = [], []
    for batch in batches:
        settings, rng = batch.settings, np.random.default_rng(batch.seeds)
        sample = search_sample(index, batch.weights, random_stream(*batch.seeds), SAMPLE_SHARE)
        breeders.append(breeder := Breeder(*sample, settings))
        for i in range(settings.n_searches):
            odds = odds_of_sample(batch.odds, settings.feature_share, rng)
            elites = new_elites(settings.max_conditions)
            # An empty niche can win a tournament too, and must hand on no forbidden quantifier.
            elites.chains[:, QUANTIFIER] = UNFITTED[settings.quantifiers[0]]
            brood = breeder.new_brood(odds, random_stream(*batch.seeds, i + 1))
            searches.append(_Search(breeder, settings.generations, brood, elites))
    with alongside():
        for i, search in enumerate(searches):
            search.run(progress.at(i / len(searches)))
    return [
        _pruned(index, breeder, [e.elites for e in searches if e.breeder is breeder], progress)
        for breeder in breeders
    ]


class _Search(NamedTuple):
    breeder: Breeder
    generations: int
    brood: Brood
    elites: Parents

    def run(self, progress: Progress) -> None:
        breeder, generations, brood, elites = self
        if breeder.generations_per_report >= generations:
            progress()
            _evolve(brood, elites, NO_PARENTS, generations)
        else:
            for parents in (NO_PARENTS, *[elites] * (generations - 1)):
                keep_elites(breeder.offspring(brood, parents, progress), elites)


def _pruned(
    index: Index, breeder: Breeder, elites: list[Parents], progress: Progress
) -> np.ndarray:
    chains = np.concatenate([*map(worth_their_length, elites)])
    firsts, places = distinct_chains(chains)  # one chain is often the elite of several niches
    breeder.prune(chains := chains[firsts], progress)
    chains = chains[places]
    says_always = (chains[:, N_GENES] == 0) & (chains[:, QUANTIFIER] == ONE_MATCH)
    return chains if index.problem.steering.within else chains[~says_always]


def distinct_chains(chains: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The first of each set of equal chains, (sets,), and each chain's set, (n,)."""
    rows = chains.view(f"V{chains.strides[0]}")[:, 0]
    return np.unique(rows, return_index=True, return_inverse=True)[1:]


def odds_of_sample(odds: np.ndarray, share: float, rng: np.random.Generator) -> np.ndarray:
    """0 for all but a random share of the features."""
    visible = rng.permutation(len(odds)) < max(LEAST_FEATURES, round(share * len(odds)))
    return visible * odds ** (np.interp(np.log10(len(odds)), *FLATTENING) if share < 1 else 1)


def new_elites(max_conditions: int) -> Parents:
    """One for each niche, by ascending length. The fitness of an empty niche is infinite."""
    n_niches = (max_conditions + 1) * NICHES_PER_LENGTH
    return Parents(new_chains(n_niches, max_conditions), np.full(n_niches, np.inf))


@kernel
def keep_elites(offspring: Scored, elites: Parents) -> None:
    chains, rates = offspring
    for i in range(len(chains)):
        length, counts = chains[i, N_GENES], chains[i, QUANTIFIER] != ONE_MATCH
        niche = length * NICHES_PER_LENGTH + counts * len(IMPORTANCES)
        for importance in IMPORTANCES:
            errors = 1 - importance * rates[i, 0] - (1 - importance) * rates[i, 1]
            loss = errors + LENGTH_LOSS * length
            if loss < elites.fitness[niche]:
                elites.fitness[niche] = loss
                copy_row(chains[i], elites.chains[niche])
            niche += 1


@kernel
def _evolve(brood: Brood, elites: Parents, parents: Parents, n_generations: int) -> None:
    for _ in range(n_generations):
        keep_elites(next_generation(brood, parents), elites)
        parents = elites


def worth_their_length(elites: Parents) -> np.ndarray:
    """The elites that beat every shorter one of their kind."""
    by_length = elites.fitness.reshape(-1, NICHES_PER_LENGTH)
    best = (by_length == np.minimum.accumulate(by_length)) & np.isfinite(by_length)
    return elites.chains[best.ravel()]


# --- An ensemble's pool: the distinct chains that its batches of searches found


class Pool:
    """`lengths` and `times_found` are (rules,): the conditions of each, and its finds.
    `found_by` has, for each batch, the places in the pool of the chains that it found.
    `quantifiers` names those that rules may have."""

    def __init__(
        self,
        index: Index,
        batches: list[np.ndarray],
        quantifiers: tuple[str, ...] = Breeding.quantifiers,
    ) -> None:
        chains = np.concatenate(batches)
        keys = np.empty(len(chains), np.uint64)
        _write_keys(chains, keys)
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        self.index, self._chains, self.quantifiers = index, chains[firsts], quantifiers
        self.lengths = self._chains[:, N_GENES]
        self.times_found = np.bincount(places, minlength=len(firsts))
        self._store = new_store(index, self.lengths.max(initial=0))
        self.found_by = np.split(places, np.cumsum([len(batch) for batch in batches])[:-1])

    def rules(self) -> list[Rule]:
        """A count becomes a share that fires on the same bags. No label is read, so a rule stays
        blind to the bags that were hidden from its search."""
        condition, sizes, rules = cache(self.index.condition), self.index.layout.totals, []
        for chain in self._chains:
            quantifier = quantifier_of(chain[QUANTIFIER])
            if is_count(quantifier) and "share" in self.quantifiers:
                n_matches = n_matches_of(self._store, chain)
                fires = quantifier.is_met(n_matches, sizes)
                quantifier = share_for(quantifier, n_matches, sizes, fires) or quantifier
            conditions = [*map(condition, literals_of(chain))]
            rules.append(self.index.rule(chain, conditions, quantifier))
        return rules

    def fired(self, progress: Progress) -> np.ndarray:
        """(bags, rules): 1 where the rule fires."""
        sizes = self.index.layout.totals
        fired = np.empty((len(self._chains), len(sizes)), np.float32)
        for i, chain in enumerate(self._chains):
            progress(i / len(self._chains))
            fired[i] = quantifier_of(chain[QUANTIFIER]).is_met(
                n_matches_of(self._store, chain), sizes
            )
        return fired.T

    def finished(
        self,
        place: int,
        positive: np.ndarray,
        matched: np.ndarray,
        fired: np.ndarray,
        progress: Progress,
    ) -> Rule:
        """A rule, pruned, refined and sharpened for the class that it has `fired` on more."""
        own = positive if fired[positive].mean() >= fired[~positive].mean() else ~positive
        draft = Draft(self.index, own, self._chains[place], quantifiers=self.quantifiers)
        draft.refine()
        rule, gate = draft.rule(), draft.gate()
        return sharper_member(self.index, rule, gate, own, matched, self.quantifiers, progress)


@kernel
def _write_keys(chains: np.ndarray, keys: np.ndarray) -> None:
    """`chains` is (n, chain), and `keys` is (n,) out."""
    for i in range(len(chains)):
        keys[i] = chain_key(chains[i])
