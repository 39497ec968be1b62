"""What a search is given and what it gives back. Free of numba."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from math import hypot
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import scipy.sparse as sp

from orangecontrib.mil.display import ShownItems
from orangecontrib.mil.metrics import Rates
from orangecontrib.mil.rules.conditions import (
    BagColumns,
    Categories,
    Column,
    Contains,
    Missing,
    Node,
)
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.storage import StoredRecord
from orangecontrib.mil.tables import offsets_of, one_below_another
from orangecontrib.mil.wording import percent

MOST_COPIED, GLANCE, OFTEN_MISSING = 20_000_000, 5_000, 0.01  # cells; instances; their share
DIRECTIONS = ("high", "low")


@dataclass(frozen=True, eq=False)
class Steering:
    """What an expert asks of every rule. `within` itself is exempt from the other fields."""

    features: frozenset[str] | None = None  # that conditions may use; None for all
    directions: dict[str, str] = field(default_factory=dict)  # one of DIRECTIONS for a feature
    negations: bool = True  # whether a category or a word may be ruled out
    within: Node | None = None
    inside: np.ndarray | None = None  # (instances,) flags: those that satisfy `within`
    counts: bool = True  # whether the number of a bag's instances was measured

    def allowed(self, quantifiers: tuple[str, ...]) -> tuple[str, ...]:
        """Those of a learner's quantifiers to breed: all that suit the bags, if any does."""
        quantifiers = tuple(name for name in quantifiers if name != SUMS)
        if self.counts or not {"any", "share"} & {*quantifiers}:
            return quantifiers
        others = tuple(name for name in quantifiers if name != "count")
        return others + (NO_COUNTS,) * (AT_MOST in others)

    def sides(self, name: str, *, is_ordered: bool) -> tuple[bool, bool]:
        """Whether a cut of the feature is allowed, and whether its negation is. That of a feature
        which `is_ordered` is an upper bound, and reads as no negation."""
        if self.features is not None and name not in self.features:
            return False, False
        direction = self.directions.get(name)
        return direction != "low", direction != "high" and (is_ordered or self.negations)


@dataclass(frozen=True, eq=False)
class Problem:
    """Bags as arrays: bag i is `X[rows[offsets[i]:offsets[i + 1]]]`. No other row is read.

    A missing value is NaN, and none is infinite.

    Rules may use the columns in `names`. Those in `categories` hold positions in its values,
    and those in `words` hold the counts or weights of a word.
    """

    X: np.ndarray | sp.csr_matrix  # (rows, columns)
    rows: np.ndarray  # (instances,)
    offsets: np.ndarray  # (bags + 1,)
    names: dict[int, str]
    categories: dict[int, tuple[str, ...]]
    words: frozenset[int]
    steering: Steering = field(default_factory=Steering)
    blank_row: int | None = None  # that stands for each empty bag, and has no value at all
    gaps: dict[int, str] = field(default_factory=dict)  # the words that say a feature is missing

    def with_blanks(self, blank: np.ndarray) -> "Problem":
        """`blank` has a flag for each instance."""
        last = np.full((1, self.X.shape[1]), 0 if sp.issparse(self.X) else np.nan)
        x = one_below_another([self.X, sp.csr_matrix(last) if sp.issparse(self.X) else last])
        row = x.shape[0] - 1
        return replace(self, X=x, rows=np.where(blank, row, self.rows), blank_row=row)

    def with_gaps(self, names: Collection[str]) -> "Problem":
        """With a word for each of these features that is often missing, and not nearly always."""
        if sp.issparse(self.X) or self.X.size > MOST_COPIED:
            return self
        some = self.rows[:: 1 + len(self.rows) // GLANCE]
        shares = np.isnan(self.X[some[some != self.blank_row]]).mean(axis=0)
        often = np.flatnonzero(np.minimum(shares, 1 - shares) >= OFTEN_MISSING).tolist()
        if not (places := [place for place in often if self.names.get(place) in names]):
            return self
        flags = np.isnan(self.X[:, places]) & (np.arange(len(self.X)) != self.blank_row)[:, None]
        gaps = {new: self.names[place] for new, place in enumerate(places, self.X.shape[1])}
        added, steering = {new: f"{name} IS MISSING" for new, name in gaps.items()}, self.steering
        if steering.features is not None:
            steering = replace(steering, features=steering.features | {*added.values()})
        x, words = np.hstack([self.X, flags]), self.words | {*gaps}
        return replace(
            self, X=x, names=self.names | added, words=words, gaps=gaps, steering=steering
        )

    def presence(self, column: int, negated: bool = False) -> Contains | Missing:
        if column in self.gaps:
            return Missing(self.gaps[column], negated)
        return Contains(self.names[column], negated)


class Gate(NamedTuple):
    """A finished rule as the search knows it."""

    chain: np.ndarray  # with each threshold at the cut that it started from
    n_matches: np.ndarray  # (bags,) of the rule itself


@dataclass(frozen=True)
class Found:
    """A rule, its counts of bags, and the errors to expect of it on as many new bags."""

    rule: Rule
    tp: int
    fp: int
    expected_fn: float
    expected_fp: float
    gate: Gate | None = field(default=None, compare=False)  # if it may be sharpened


@dataclass(frozen=True)
class FrontEntry(Rates, StoredRecord):
    """A rule with its counts, which are None for a typed rule that has not been evaluated."""

    rule: Rule
    tp: Any = None
    fp: Any = None
    tn: Any = None
    fn: Any = None
    stored_kind = "front entry"

    @property
    def n_conditions(self) -> int:
        return self.rule.n_conditions

    def __str__(self) -> str:
        rates = (percent(np.nan if r is None else r) for r in (self.sensitivity, self.specificity))
        return "sensitivity {:>4}, specificity {:>4}: {}".format(*rates, self.rule)


class Front(ShownItems, tuple[FrontEntry, ...]):
    columns = (
        "rule",
        "n_conditions",
        "sensitivity",
        "specificity",
        "accuracy",
        "tp",
        "fp",
        "tn",
        "fn",
    )
    if_empty = "No rule."

    def to_frame(self) -> pd.DataFrame:
        return super().to_frame().astype({"rule": str})


@dataclass(frozen=True)
class Generation(StoredRecord):
    """The area under the best front so far, in the plane of sensitivity and specificity."""

    generation: int
    hypervolume: float
    stored_kind = "progress"


# --- The settings of a search, with each search's defaults

KINDS = ("any", "count", "share")  # of the quantifiers that ask for matches
AT_MOST = "at most"  # the denial of each of them: NO, and AT MOST a count or a share
SUMS = "sum"  # and means. They are sought beside the others, and never bred
QUANTIFIER_NAMES = (*KINDS, AT_MOST, SUMS)
NO_COUNTS = "no counts"  # beside AT_MOST, it rules out AT MOST a count


def kinds_allowed(quantifiers: Collection[str], on_absence: bool) -> tuple[str, ...]:
    """Those of KINDS that a rule may have or, if it fires on absence, may deny."""
    kinds = (kind for kind in KINDS if kind != "count" or NO_COUNTS not in quantifiers)
    return tuple(kind for kind in kinds if (AT_MOST if on_absence else kind) in quantifiers)


def searched_kinds(allowed: tuple[str, ...]) -> tuple[str, ...]:
    """The quantifiers of the searches. If only absences are allowed, those of any kind are."""
    return tuple(name for name in allowed if name in KINDS) or KINDS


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


# --- Choosing one rule from a front, on training figures only

RARE = 0.25  # a class's share of the bags
TIE = 2.0  # standard errors, within which two rules are equally accurate


@dataclass(frozen=True)
class Preference:
    """The minimums filter the front, and the cost of a miss ranks what is left."""

    balanced: bool = False
    false_negative_cost: float = 1.0
    min_sensitivity: float = 0.0
    min_specificity: float = 0.0
    is_default: bool = False  # whether the user has asked for nothing

    def shortfall(self, entry: FrontEntry) -> float:
        return hypot(
            max(0.0, self.min_sensitivity - entry.sensitivity),
            max(0.0, self.min_specificity - entry.specificity),
        )

    def miss_cost(self, n_positive: int, n_negative: int) -> float:
        """In false alarms."""
        return self.false_negative_cost * (n_negative / n_positive if self.balanced else 1)

    def balances_ties(self, n_positive: int, n_negative: int) -> bool:
        """Where a class is rare, finding all of it may cost no more errors than finding none."""
        is_rare = 0 < min(n_positive, n_negative) <= RARE * (n_positive + n_negative)
        return is_rare and self.is_default

    def chosen_of(self, front: Sequence[Found], positive: np.ndarray) -> Found:
        n_positive, n_negative = int(positive.sum()), int((~positive).sum())
        entries = [
            FrontEntry(f.rule, f.tp, f.fp, n_negative - f.fp, n_positive - f.tp) for f in front
        ]
        return front[self.choose(entries, [(f.expected_fn, f.expected_fp) for f in front])]

    def choose(self, front: Sequence[FrontEntry], expected: Sequence[Sequence[float]]) -> int:
        """The place of the best entry, or the nearest to the minimums. Ties go to the shorter
        or, by default and with a rare class, to the more balanced.

        `expected` holds the false negatives and false positives to expect of each entry.
        """

        sizes = front[0].tp + front[0].fn, front[0].tn + front[0].fp
        cost, has_minimums = self.miss_cost(*sizes), self.min_sensitivity or self.min_specificity

        def rank(i: int) -> tuple[float, ...]:
            entry, (fn, fp) = front[i], expected[i]
            shortfall = round(self.shortfall(entry), 12) if has_minimums else 0.0
            return shortfall, round(float(cost * fn + fp) / (cost + 1), 9), entry.rule.n_conditions

        best = min(range(len(front)), key=rank)
        errors = sum(expected[best])
        if not self.balances_ties(*sizes):
            return best
        ties = [i for i, own in enumerate(expected) if sum(own) <= errors + TIE * errors**0.5]
        return min(ties, key=lambda i: (round(np.divide(expected[i], sizes).sum(), 9), rank(i)))


ACCURACY = Preference()


# --- The training instances by feature name, straight from the arrays of a problem


class _LazyColumns(dict[str, Column]):
    """Reads each feature when it is first asked for."""

    def __init__(self, problem: Problem, rows: np.ndarray) -> None:
        super().__init__()
        self._problem, self._rows = problem, rows
        self._places = {name: place for place, name in problem.names.items()}

    @cached_property
    def _by_column(self) -> sp.csc_matrix:
        return sp.csr_matrix(self._problem.X)[self._rows].tocsc()

    def __contains__(self, name: object) -> bool:
        return name in self._places

    def __missing__(self, name: str) -> Column:
        x: Any = self._problem.X
        place = self._places[name]
        if sp.issparse(x):
            values = self._by_column[:, [place]].toarray()[:, 0]
        else:
            values = x[:, place][self._rows]
        categories = self._problem.categories.get(place)
        self[name] = (
            Categories(values, categories) if categories is not None else values.astype(float)
        )
        return self[name]


def problem_columns(problem: Problem, rows: np.ndarray, sizes: np.ndarray) -> BagColumns:
    blank = None if problem.blank_row is None else rows == problem.blank_row
    return BagColumns(_LazyColumns(problem, rows), offsets_of(sizes), blank)
