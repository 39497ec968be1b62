"""Evolving the one term that best explains what the other terms leave of a numeric label."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.chains import N_GENES
from orangecontrib.mil.search.compiled import kernel
from orangecontrib.mil.search.index.bitsets import Store, match, new_store
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.counting import MatchCounts, count_matches, new_match_counts
from orangecontrib.mil.search.published.mating import Parents
from orangecontrib.mil.search.refined.batches import distinct_chains
from orangecontrib.mil.search.refined.breeder import Breeder
from orangecontrib.mil.search.refined.odds import feature_odds
from orangecontrib.mil.search.settings import Breeding

# What a term makes of a bag's matches: whether it has any, or more than the average bag; their
# number; their share. With the quantifier that has to be allowed for each.
SOME, MANY, NUMBER, PART = range(4)
NEEDS = ("any", "count", "count", "share")
# A condition has to gain more than chance would, in units of χ², and to matter: to explain a share
# of the labels' variance. A term costs as much as so many further conditions.
CHANCE_COST, SHARE_COST, TERM_COST = 2.0, 0.001, 2
DOUBT = 3.0  # a term counts as if so many more bags had it, and showed no effect
N_PARENTS = 12


class Found(NamedTuple):
    """Each array has a row for each of some terms."""

    chains: np.ndarray  # (n, chain)
    kinds: np.ndarray  # (n,) SOME, MANY, NUMBER or PART
    merits: np.ndarray  # (n,) the gain in χ², less the costs
    amounts: np.ndarray  # (n, bags)

    def best(self, n: int) -> "Found":
        """Of distinct chains, the best first."""
        firsts = distinct_chains(self.chains)[0]
        order = firsts[np.argsort(-self.merits[firsts], kind="stable")[:n]]
        return Found(*(each[order] for each in self))

    def __or__(self, other: "Found") -> "Found":
        return Found(*map(np.concatenate, zip(self, other, strict=True)))


def condition_cost(n_bags: int, unexplained: float) -> float:
    """In units of χ², where so much of the variance is left."""
    return CHANCE_COST + n_bags * SHARE_COST / max(unexplained, 1e-9)


class TermSearch:
    """Serves all the terms of one sum. `aims` is (bags,), with a variance of about 1."""

    def __init__(
        self,
        index: Index,
        aims: np.ndarray,
        settings: Breeding,
        quantifiers: tuple[str, ...],
        stream: np.ndarray,
        pause: Callable[[], None],
    ) -> None:
        self._index, self._aims, self._settings = index, aims, settings
        self._stream, self._pause = stream, pause
        self._kinds = [kind for kind, needed in enumerate(NEEDS) if needed in quantifiers]
        self._store = new_store(index, settings.max_conditions)
        self._counts = new_match_counts(index.layout)
        self._votes = np.resize([1, -1], len(aims)).astype("f4")  # the breeder reads them anew
        self._breeder = Breeder(index, self._votes, settings)

    def best_beside(self, others: list[Found], known: Found | None = None) -> Found | None:
        """The best term to add to the others, of which `known` is one to try. None if they leave
        nothing to explain."""
        inputs = np.column_stack([np.ones(len(self._aims)), *(each.amounts[0] for each in others)])
        vectors, values, _ = np.linalg.svd(inputs / np.abs(inputs).max(axis=0).clip(1e-9), False)
        basis = vectors[:, values > 1e-9 * values[0]]
        left = self._aims - basis @ (self._aims @ basis)
        if left.std() < 1e-6:
            return None
        self._axes = np.column_stack([left / np.linalg.norm(left), basis])
        self._cost, best = condition_cost(len(left), left.var()), None
        odds = feature_odds(self._index, (left / left.std()).astype("f4"), lambda _: self._pause())
        for side in (1, -1):  # conditions are grown towards the bags that lie above, or below
            self._votes[:] = side * left / left.std()
            found = self._scored(self._breeder.first_chains(odds[side], self._stream, self._pause))
            found = found | self._scored(known.chains) if known else found
            for _ in range(self._settings.generations - 1):
                found = found.best(N_PARENTS)
                parents = Parents(found.chains, -found.merits)
                found |= self._scored(self._breeder.next_chains(parents))
            best = (found | best if best else found).best(1)
        return best

    def n_matches(self, chains: np.ndarray) -> np.ndarray:
        """(n, bags)"""
        counts = np.empty((len(chains), len(self._aims)))
        _count_all(self._store, chains, self._counts, counts)
        return counts

    def _scored(self, chains: np.ndarray) -> Found:
        """Each chain as the kind of term that suits it best."""
        counts, sizes = self.n_matches(chains), self._index.layout.sizes
        amounts = np.array([amounts_of(kind, counts, sizes) for kind in self._kinds], float)
        along, squares = amounts @ self._axes, np.einsum("knb,knb->kn", amounts, amounts)
        new = np.maximum(squares - np.square(along[..., 1:]).sum(axis=2), 0)
        usual = squares / np.maximum(np.count_nonzero(amounts, axis=2), 1)
        explained = along[..., 0] ** 2 / (new + DOUBT * usual + 1e-6)
        choices = TERM_COST + chains[:, N_GENES] + np.equal(self._kinds, MANY)[:, None]
        merits = -len(sizes) * np.log1p(-explained.clip(max=0.999)) - self._cost * choices
        best, each = merits.argmax(axis=0), np.arange(len(chains))
        kinds = np.take(self._kinds, best)
        return Found(chains.copy(), kinds, merits[best, each], amounts[best, each])


def amounts_of(kind: int, counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """From the matches in each bag, (n, bags)."""
    if kind in (SOME, MANY):
        return counts >= (least_of_many(counts) if kind == MANY else 1)
    return counts if kind == NUMBER else counts / sizes


def least_of_many(counts: np.ndarray) -> np.ndarray:
    """(n, 1)"""
    return np.floor(counts.mean(axis=1, keepdims=True)) + 1


@kernel
def _count_all(
    store: Store,
    chains: np.ndarray,  # (n, chain)
    counts: MatchCounts,
    out: np.ndarray,  # (n, bags)
) -> None:
    for i in range(len(chains)):
        match(store, chains[i])
        count_matches(store.matches, store.layout.guards, counts)
        for bag in range(len(counts.in_bag)):
            out[i, bag] = counts.in_bag[bag]
