"""A scorecard for a numeric label: terms are added one by one, and then each is sought anew."""

from dataclasses import dataclass

import numpy as np

from orangecontrib.mil.rules.conditions import Condition, Equality
from orangecontrib.mil.rules.quantifiers import ANY, AtLeast
from orangecontrib.mil.rules.weighted.sums import COUNT, FIRES, SHARE, Term
from orangecontrib.mil.search.chains import literals_of
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.sampling import of_bags
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.settings import CardSettings
from orangecontrib.mil.search.streams import random_stream
from orangecontrib.mil.search.sums.terms import (
    MANY,
    NUMBER,
    PART,
    SOME,
    Found,
    TermSearch,
    least_of_many,
)

FORMS = {SOME: FIRES, MANY: FIRES, NUMBER: COUNT, PART: SHARE}


@dataclass(frozen=True, eq=False)
class Card:
    """What one search is asked for."""

    aims: np.ndarray  # (bags,) the labels, standardised
    seen: np.ndarray  # (bags,) flags for those that it learns from
    n_terms: int
    quantifiers: tuple[str, ...]
    settings: CardSettings
    seeds: tuple[int, ...]


def search_card(index: Index, card: Card, report: Checkpoint) -> list[Term]:
    terms: list[Found] = []
    done, n_steps = 0, card.n_terms * (1 + card.settings.revisions)
    search = TermSearch(
        of_bags(index, card.seen),
        card.aims[card.seen],
        card.settings,
        card.quantifiers,
        random_stream(*card.seeds),
        lambda: report(min(done / n_steps, 1)),
    )

    def is_worthy(term: Found, others: list[Found]) -> bool:
        return term.merits[0] > 0 or (not others and np.ptp(term.amounts) > 0)

    for n_revised in range(card.settings.revisions + 1):
        for _ in range(len(terms) if n_revised else 0):
            (first, *terms), done = terms, done + 1
            if (term := search.best_beside(terms, first)) and is_worthy(term, terms):
                terms.append(term)
        while len(terms) < card.n_terms and (term := search.best_beside(terms)):
            if not is_worthy(term, terms):
                break
            terms, done = [*terms, term], done + 1
    return [_stated(index, search, term) for term in terms]


def _stated(index: Index, search: TermSearch, term: Found) -> Term:
    (chain,), (kind,) = term.chains, term.kinds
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
