"""An ensemble's pool: the distinct chains that its batches of searches found."""

from functools import cache

import numpy as np

from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.chains import (
    N_GENES,
    QUANTIFIER,
    chain_key,
    literals_of,
    unpacked,
)
from orangecontrib.mil.search.compiled import kernel
from orangecontrib.mil.search.finishing.draft import Draft
from orangecontrib.mil.search.finishing.shares import is_count, share_for
from orangecontrib.mil.search.index.bitsets import n_matches_of, new_store
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.problem import Checkpoint, Gate
from orangecontrib.mil.search.settings import Breeding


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
        condition, sizes, rules = cache(self.index.condition), self.index.layout.sizes, []
        for chain in self._chains:
            quantifier = unpacked(chain[QUANTIFIER])
            if is_count(quantifier) and "share" in self.quantifiers:
                n_matches = n_matches_of(self._store, chain)
                fires = quantifier.is_met(n_matches, sizes)
                quantifier = share_for(quantifier, n_matches, sizes, fires) or quantifier
            conditions = [*map(condition, literals_of(chain))]
            rules.append(self.index.rule(chain, conditions, quantifier))
        return rules

    def fired(self, report: Checkpoint) -> np.ndarray:
        """(bags, rules): 1 where the rule fires."""
        sizes = self.index.layout.sizes
        fired = np.empty((len(self._chains), len(sizes)), np.float32)
        for i, chain in enumerate(self._chains):
            report(i / len(self._chains))
            fired[i] = unpacked(chain[QUANTIFIER]).is_met(n_matches_of(self._store, chain), sizes)
        return fired.T

    def polished(self, place: int, speaks_for: np.ndarray) -> tuple[Rule, Gate]:
        """A rule, pruned and refined for the bags that are flagged in `speaks_for`."""
        draft = Draft(self.index, speaks_for, self._chains[place], quantifiers=self.quantifiers)
        draft.refine()
        return draft.rule(), draft.gate()


@kernel
def _write_keys(chains: np.ndarray, keys: np.ndarray) -> None:
    """`chains` is (n, chain), and `keys` is (n,) out."""
    for i in range(len(chains)):
        keys[i] = chain_key(chains[i])
