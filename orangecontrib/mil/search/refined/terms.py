"""The search for a few terms that add up to a numeric label."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np
from scipy.linalg import orth

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import Condition, Equality
from orangecontrib.mil.rules.quantifiers import ANY, AtLeast
from orangecontrib.mil.rules.sums import COUNT, FIRES, SHARE, VALUE, Term
from orangecontrib.mil.search.aggregates import Measures, gains_beside, values_of
from orangecontrib.mil.search.chains import N_GENES, literals_of
from orangecontrib.mil.search.compiled import kernel
from orangecontrib.mil.search.index.bitsets import Store, match, new_store
from orangecontrib.mil.search.index.build import Index, of_bags
from orangecontrib.mil.search.index.layout import MatchCounts, count_matches, new_match_counts
from orangecontrib.mil.search.problem import Breeding, problem_columns
from orangecontrib.mil.search.published.variation import Parents
from orangecontrib.mil.search.refined.breeder import NO_PARENTS, Breeder
from orangecontrib.mil.search.refined.pool import distinct_chains
from orangecontrib.mil.search.refined.votes import feature_odds
from orangecontrib.mil.search.streams import random_stream

# What a term makes of a bag's matches: whether it has any, or more than the average bag; their
# number; their share. With the quantifier that has to be allowed for each.
SOME, MANY, NUMBER, PART = range(4)
NEEDS = ("any", "count", "count", "share")
# A condition has to gain more than chance would, in units of χ², and to matter: to explain a share
# of the labels' variance. A term costs as much as so many further conditions.
CHANCE_COST, SHARE_COST, TERM_COST = 2.0, 0.001, 2
DOUBT = 3.0  # a term counts as if so many more bags had it, and showed no effect
AGGREGATE_COST = 2  # conditions: a count wins a tie
N_PARENTS = 12

# From what is left of the labels and the basis of the rest, to the best sum or mean and its values.
Summed = Callable[[np.ndarray, np.ndarray], tuple[Term, np.ndarray] | None]


class Terms(NamedTuple):
    """Each array has a row for each of some terms."""

    chains: np.ndarray  # (n, chain)
    kinds: np.ndarray  # (n,) SOME, MANY, NUMBER or PART; below 0, a place among sums and means
    merits: np.ndarray  # (n,) the gain in χ², less the costs
    term_values: np.ndarray  # (n, bags)

    def best(self, n: int) -> "Terms":
        """Of distinct chains, the best first."""
        firsts = distinct_chains(self.chains)[0]
        order = firsts[np.argsort(-self.merits[firsts], kind="stable")[:n]]
        return Terms(*(each[order] for each in self))

    def __or__(self, other: "Terms") -> "Terms":
        return Terms(*map(np.concatenate, zip(self, other, strict=True)))


def condition_cost(n_bags: int, unexplained: float) -> float:
    """In units of χ², where so much of the variance is left."""
    return CHANCE_COST + n_bags * SHARE_COST / max(unexplained, 1e-9)


class TermSearch:
    """Serves all the terms of one sum. `y` is (bags,), with a variance of about 1."""

    def __init__(
        self,
        index: Index,
        y: np.ndarray,
        settings: Breeding,
        quantifiers: tuple[str, ...],
        stream: np.ndarray,
        progress: Progress,
        summed: Summed | None,
    ) -> None:
        self._summed, self.aggregates = summed, list[Term]()
        self._index, self._y, self._settings = index, y, settings
        self._stream, self._progress = stream, progress
        self._kinds = [kind for kind, needed in enumerate(NEEDS) if needed in quantifiers]
        self._store = new_store(index, settings.max_conditions)
        self._counts = new_match_counts(index.layout)
        self._votes = np.resize([1, -1], len(y)).astype("f4")  # the breeder reads them anew
        self._breeder = Breeder(index, self._votes, settings)

    def best_beside(self, others: list[Terms], known: Terms | None = None) -> Terms | None:
        """The best term to add to the others, of which `known` is one to try. None if they leave
        nothing to explain."""
        inputs = np.column_stack([np.ones(len(self._y)), *(each.term_values[0] for each in others)])
        vectors, values, _ = np.linalg.svd(inputs / np.abs(inputs).max(axis=0).clip(1e-9), False)
        basis = vectors[:, values > 1e-9 * values[0]]
        left = self._y - basis @ (self._y @ basis)
        if left.std() < 1e-6:
            return None
        self._axes = np.column_stack([left / np.linalg.norm(left), basis])
        self._cost, best = condition_cost(len(left), left.var()), None
        odds = feature_odds(self._index, (left / left.std()).astype("f4"), self._progress)
        for side in (1, -1):  # conditions are grown towards the bags that lie above, or below
            self._votes[:] = side * left / left.std()
            brood = self._breeder.new_brood(odds[side], self._stream)
            found = self._scored(self._breeder.next_chains(brood, NO_PARENTS, self._progress))
            found = found | self._scored(known.chains) if known and known.kinds[0] >= 0 else found
            for _ in range(self._settings.generations - 1):
                found = found.best(N_PARENTS)
                parents = Parents(found.chains, -found.merits)
                found |= self._scored(self._breeder.next_chains(brood, parents, self._progress))
            best = (found | best if best else found).best(1)
        if best and self._summed and (own := self._summed(left, basis)):
            term, values = own
            cost = self._cost * (TERM_COST + AGGREGATE_COST + term.rule.n_conditions)
            if (merit := gains_beside(left, basis)(values[:, None]) - cost) > best.merits:
                self.aggregates.append(term)
                return Terms(best.chains, np.array([-len(self.aggregates)]), merit, values[None])
        return best

    def n_matches(self, chains: np.ndarray) -> np.ndarray:
        """(n, bags)"""
        counts = np.empty((len(chains), len(self._y)))
        _count_all(self._store, chains, self._counts, counts)
        return counts

    def _scored(self, chains: np.ndarray) -> Terms:
        """Each chain as the kind of term that suits it best."""
        counts, sizes = self.n_matches(chains), self._index.layout.totals
        term_values = np.array([values_of_kind(kind, counts, sizes) for kind in self._kinds], float)
        along, squares = (
            term_values @ self._axes,
            np.einsum("knb,knb->kn", term_values, term_values),
        )
        new = np.maximum(squares - np.square(along[..., 1:]).sum(axis=2), 0)
        usual = squares / np.maximum(np.count_nonzero(term_values, axis=2), 1)
        explained = along[..., 0] ** 2 / (new + DOUBT * usual + 1e-6)
        choices = TERM_COST + chains[:, N_GENES] + np.equal(self._kinds, MANY)[:, None]
        merits = -len(sizes) * np.log1p(-explained.clip(max=0.999)) - self._cost * choices
        best, each = merits.argmax(axis=0), np.arange(len(chains))
        kinds = np.take(self._kinds, best)
        return Terms(chains.copy(), kinds, merits[best, each], term_values[best, each])


def values_of_kind(kind: int, counts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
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


# --- A scorecard for a numeric label: terms are added one by one, and then each is sought anew

FORMS = {SOME: FIRES, MANY: FIRES, NUMBER: COUNT, PART: SHARE}


@dataclass(frozen=True, kw_only=True)
class SumSettings(Breeding):
    """Of the search for each term of a sum."""

    revisions: int  # of all the terms
    quantifiers: tuple[str, ...] = ("any",)  # a term's form is fitted, and not bred


@dataclass(frozen=True, eq=False)
class SumRequest:
    """What one search is asked for."""

    y: np.ndarray  # (bags,) the labels, standardised
    seen: np.ndarray  # (bags,) flags for those that it learns from
    n_terms: int
    quantifiers: tuple[str, ...]
    settings: SumSettings
    seeds: tuple[int, ...]


def search_sum(
    index: Index, measures: Measures | None, request: SumRequest, progress: Progress
) -> list[Term]:
    terms: list[Terms] = []
    done, n_steps = 0, request.n_terms * (1 + request.settings.revisions)
    search = TermSearch(
        of_bags(index, request.seen),
        request.y[request.seen],
        request.settings,
        request.quantifiers,
        random_stream(*request.seeds),
        Progress(lambda _: progress(min(done / n_steps, 1))),
        partial(_best_aggregate, measures, request, progress) if measures else None,
    )

    def is_worthy(term: Terms, others: list[Terms]) -> bool:
        return term.merits[0] > 0 or (not others and np.ptp(term.term_values) > 0)

    for n_revised in range(request.settings.revisions + 1):
        for _ in range(len(terms) if n_revised else 0):
            (first, *terms), done = terms, done + 1
            if (term := search.best_beside(terms, first)) and is_worthy(term, terms):
                terms.append(term)
        while len(terms) < request.n_terms and (term := search.best_beside(terms)):
            if not is_worthy(term, terms):
                break
            terms, done = [*terms, term], done + 1
    return [_stated(index, search, term) for term in terms]


def _best_aggregate(
    measures: Measures, request: SumRequest, progress: Progress, left: np.ndarray, basis: np.ndarray
) -> tuple[Term, np.ndarray] | None:
    """Only the bags that the request has seen have a say."""
    own, shared = request.seen[measures.seen], measures.seen[request.seen]
    if not measures.names or shared.sum() < 10:
        return None
    gains = gains_beside(left[shared], basis if shared.all() else orth(basis[shared]))
    best = measures.best(lambda values: gains(values[own]), progress.at(0.5))
    if best is None:
        return None
    problem, rule = measures.problem, measures.rule(best)
    values = values_of(rule, problem_columns(problem, problem.rows, np.diff(problem.offsets)))
    return Term(rule, VALUE), np.nan_to_num(values[request.seen])


def _stated(index: Index, search: TermSearch, term: Terms) -> Term:
    (chain,), (kind,) = term.chains, term.kinds
    if kind < 0:
        return search.aggregates[-1 - kind]
    least = int(least_of_many(search.n_matches(term.chains)).item())
    conditions = [_plainly(index, index.condition(literal)) for literal in literals_of(chain)]
    return Term(index.rule(chain, conditions, AtLeast(least) if kind == MANY else ANY), FORMS[kind])


def _plainly(index: Index, condition: Condition) -> Condition:
    """Of two categories, it names the one that is meant."""
    if isinstance(condition, Equality) and condition.negated:
        column = next(i for i, name in index.problem.names.items() if name == condition.feature)
        if len(others := {*index.problem.categories[column]} - {condition.value}) == 1:
            return Equality(condition.feature, others.pop())
    return condition
