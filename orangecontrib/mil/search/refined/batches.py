"""The short searches that fill an ensemble's pool of rules.

An ensemble needs no whole front from any one search. So instead of SPEA2's archive, each keeps
the *elite* of each *niche*: a length, with or without counting, at one of a few costs of a miss.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from orangecontrib.mil.search.chains import N_GENES, ONE_MATCH, QUANTIFIER, copy_row, new_chains
from orangecontrib.mil.search.compiled import kernel
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.sampling import search_sample
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.published.mating import Parents
from orangecontrib.mil.search.refined.breeder import LENGTH_LOSS, Breeder, Scored
from orangecontrib.mil.search.refined.fitting import UNFITTED
from orangecontrib.mil.search.settings import PoolSettings
from orangecontrib.mil.search.streams import random_stream

IMPORTANCES = (0.35, 0.5, 0.65)  # of sensitivity, against specificity
NICHES_PER_LENGTH = 2 * len(IMPORTANCES)  # those of ANY, and then those of counting
LEAST_FEATURES = 6
SAMPLE_SHARE = 0.2  # of the sample that a lone search takes of a large table
# Flatter odds make the searches differ, but one word in thousands needs steep ones. So the odds
# are raised to a power that goes with the number of features: its logarithms, and the powers.
FLATTENING = (2.5, 4), (0.5, 1)


@dataclass(frozen=True, eq=False)
class Batch:
    """Searches that see the same bags."""

    weights: np.ndarray  # (bags,) 1 for a bag to fire on, -1 for one not to, 0 for a hidden one
    odds: np.ndarray  # (features,) from `feature_odds`, for these weights
    settings: PoolSettings
    seeds: tuple[int, ...]


def search_batch(index: Index, batch: Batch, report: Checkpoint) -> np.ndarray:
    """(n, chain): what the batch's searches find, each on its own sample of the features."""
    settings, rng = batch.settings, np.random.default_rng(batch.seeds)
    sample = search_sample(index, batch.weights, random_stream(*batch.seeds), SAMPLE_SHARE)
    breeder = Breeder(*sample, settings)
    found = []
    for i in range(settings.n_searches):
        odds = odds_of_sample(batch.odds, settings.feature_share, rng)
        stream = random_stream(*batch.seeds, i + 1)
        elites = new_elites(settings.max_conditions)
        # An empty niche can win a tournament too, and must hand on no forbidden quantifier.
        elites.chains[:, QUANTIFIER] = UNFITTED[settings.quantifiers[0]]
        keep_elites(breeder.start(odds, stream, partial(report, i / settings.n_searches)), elites)
        for _ in range(settings.generations - 1):
            keep_elites(breeder.offspring(elites), elites)
        found.append(worth_their_length(elites))
    chains = np.concatenate(found)
    firsts, places = distinct_chains(chains)  # one chain is often the elite of several niches
    for first in firsts:
        breeder.prune(chains[first])
    chains = chains[firsts[places]]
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


def worth_their_length(elites: Parents) -> np.ndarray:
    """The elites that beat every shorter one of their kind."""
    by_length = elites.fitness.reshape(-1, NICHES_PER_LENGTH)
    best = (by_length == np.minimum.accumulate(by_length)) & np.isfinite(by_length)
    return elites.chains[best.ravel()]
