"""The settings of a search, with each search's defaults and limits. Free of numba."""

from collections.abc import Collection
from dataclasses import dataclass

KINDS = ("any", "count", "share")  # of the quantifiers that ask for matches
AT_MOST = "at most"  # the denial of each of them: NO, and AT MOST a count or a share
QUANTIFIER_NAMES = (*KINDS, AT_MOST)


def kinds_allowed(quantifiers: Collection[str], on_absence: bool) -> tuple[str, ...]:
    """Those of KINDS that a rule may have or, if it fires on absence, may deny."""
    return tuple(kind for kind in KINDS if (AT_MOST if on_absence else kind) in quantifiers)


@dataclass(frozen=True, kw_only=True)
class Breeding:
    """What every search needs to know. The defaults are those of the refined searches."""

    population_size: int
    generations: int
    crossover_rate: float = 0.2
    mutation_rate: float = 0.9
    max_conditions: int = 6
    quantifiers: tuple[str, ...] = KINDS


@dataclass(frozen=True, kw_only=True)
class Settings(Breeding):
    """Of a search for a front."""

    archive_size: int
    patience: int  # 0 never stops early


@dataclass(frozen=True, kw_only=True)
class PoolSettings(Breeding):
    """Of a batch of an ensemble's searches."""

    n_searches: int
    feature_share: float = 0.35  # that each search sees
    side: int = 1  # whose bags the rules are to fire on: 1 for the target's, -1 for the rest


@dataclass(frozen=True, kw_only=True)
class CardSettings(Breeding):
    """Of the search for each term of a sum."""

    revisions: int  # of all the terms
    quantifiers: tuple[str, ...] = ("any",)  # a term's form is fitted, and not bred


@dataclass(frozen=True)
class Neighbourhoods:
    """The rules that are drawn around instances."""

    n: int
    lengths: tuple[int, ...]  # in conditions, taken in turn
    reach: tuple[float, float]  # a threshold is a round number so many deviations from the instance


NEIGHBOURHOODS = Neighbourhoods(300, (1, 3, 8, 12, 12), (0.8, 1.2))
SUM_NEIGHBOURHOODS = Neighbourhoods(1_800, (2, 5, 8, 10), (0.3, 0.6))
CARD_SEARCH = CardSettings(population_size=150, generations=10, revisions=1)
MIXED_CARD_SEARCH = CardSettings(population_size=60, generations=4, revisions=0)

# A concept of several features is seldom within one sample of them.
_ALL_FEATURES = PoolSettings(n_searches=1, population_size=200, generations=25, feature_share=1.0)

# The batches of each fold.
FULL_PLAN = (
    PoolSettings(n_searches=1, population_size=150, generations=16, feature_share=1.0),
    PoolSettings(n_searches=2, population_size=200, generations=8),
    PoolSettings(n_searches=3, population_size=60, generations=4),
    PoolSettings(n_searches=3, population_size=60, generations=4, side=-1),
)
SCORECARD_PLAN = (
    _ALL_FEATURES,
    PoolSettings(n_searches=5, population_size=200, generations=10),
    PoolSettings(n_searches=2, population_size=200, generations=10, side=-1),
)

DEFAULTS = {
    "published": Settings(
        population_size=1000,
        archive_size=100,
        generations=100,
        patience=0,
        crossover_rate=0.9,
        mutation_rate=0.3,
        max_conditions=10,
        quantifiers=("any",),
    ),
    "refined": Settings(
        population_size=150,
        archive_size=60,
        generations=60,
        patience=15,
        quantifiers=QUANTIFIER_NAMES,
    ),
}

LIMITS = {
    "population_size": (2, 20_000),
    "archive_size": (2, 2_000),
    "generations": (1, 10**9),
    "max_conditions": (1, 50),
    "patience": (0, 10**9),
    "crossover_rate": (0.0, 1.0),
    "mutation_rate": (0.0, 1.0),
}
