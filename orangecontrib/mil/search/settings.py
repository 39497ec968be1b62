"""The settings of a search, with each search's defaults and limits. Free of numba."""

from dataclasses import dataclass

QUANTIFIERS = ("any", "count", "share")


@dataclass(frozen=True)
class Settings:
    population_size: int
    archive_size: int
    generations: int
    crossover_rate: float
    mutation_rate: float
    max_conditions: int
    patience: int  # 0 never stops early
    quantifiers: tuple[str, ...]


@dataclass(frozen=True)
class PoolSettings(Settings):
    """Of a batch of an ensemble's searches, which keep no archive and never stop early."""

    n_searches: int
    feature_share: float


def _batch(n_searches: int, size: int, generations: int, share: float = 0.35) -> PoolSettings:
    return PoolSettings(size, 0, generations, 0.2, 0.9, 6, 0, QUANTIFIERS, n_searches, share)


# A concept of several features is seldom within one sample of them.
_WHOLE = (1, _batch(1, 200, 25, share=1.0))

# For each fold: whose bags the rules are to fire on (1 for the target, -1 for the rest), and how.
FULL_PLAN = (_WHOLE, (1, _batch(3, 300, 10)), (1, _batch(6, 60, 4)), (-1, _batch(5, 60, 4)))
SCORECARD_PLAN = (_WHOLE, (1, _batch(5, 200, 10)), (-1, _batch(2, 200, 10)))

DEFAULTS = {
    "published": Settings(1000, 100, 100, 0.9, 0.3, 10, 0, ("any",)),
    "refined": Settings(150, 60, 60, 0.2, 0.9, 6, 15, QUANTIFIERS),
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
