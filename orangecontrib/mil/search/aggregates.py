"""The search for a sum or a mean: of which feature, and over which instances. Free of numba.

All features are tried over all instances. The best few are then tried over each single condition,
and the best of those gets finer thresholds, and perhaps a second condition.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, TypeAlias, cast

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import (
    And,
    BagColumns,
    Categories,
    Comparison,
    Condition,
    Constant,
    Equality,
    numbers,
)
from orangecontrib.mil.rules.derived import WINDOW
from orangecontrib.mil.rules.quantifiers import MEAN, SUM, Aggregate
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import short_decimal, shortest_between
from orangecontrib.mil.search.finishing.thresholds import Goal, widest
from orangecontrib.mil.search.problem import Problem, problem_columns

MOST_CELLS, MOST_MEASURED = 4_000_000, 400  # of the instances that are searched; features
ENOUGH_BAGS = 100
FEW_FEATURES = 150  # with more, only sums and means over all instances are tried
N_LEADS, MOST_GATES, MOST_CATEGORIES = 4, 600, 12
COARSE, FINE = (0.1, 0.25, 0.5, 0.75, 0.9), np.linspace(0.02, 0.98, 49)  # quantiles
CONDITION_COST, KEPT_GAIN = 10.0, 0.95  # in units of χ²; and what a condition leaves of the gain
LARGEST = 1e100  # of a value, whose square must still be a number

# From (bags, candidates), with 0 for a mean of nothing, to each candidate's gain in χ².
Gains: TypeAlias = Callable[[np.ndarray], np.ndarray]


class Measured(NamedTuple):
    function: str
    feature: str
    gate: tuple[Condition, ...]
    merit: float


@dataclass(frozen=True, eq=False)
class Measures:
    """What needs no label. Of large data, it holds a sample of the bags, which `seen` flags."""

    problem: Problem
    functions: tuple[str, ...]  # those allowed, of SUM and MEAN
    unsummed: Collection[str]  # the names of categories and times
    from_end: str = ""  # that of the feature which counts the rows to a bag's end

    @cached_property
    def names(self) -> list[str]:
        problem, steering = self.problem, self.problem.steering
        own = (name for place, name in problem.names.items() if place not in problem.words)
        names = [
            n for n in own if n not in self.unsummed and all(steering.sides(n, is_ordered=True))
        ]
        is_possible = len(names) <= MOST_MEASURED and len(problem.rows) > len(problem.offsets)
        return names if is_possible and self.functions else []

    @cached_property
    def seen(self) -> np.ndarray:
        sizes = np.diff(self.problem.offsets)
        n_gates = min(MOST_GATES, 2 * len(COARSE) * len(self.names))
        share = MOST_CELLS / (sizes.sum() * max(len(self.names), 40, n_gates / 4))
        # Where that leaves out most bags anyway, fewer do as long as they are many.
        share = min(share, max(share / 4, ENOUGH_BAGS / len(sizes))) if share < 0.1 else share
        return np.random.default_rng(0).random(len(sizes)) < share

    @cached_property
    def instances(self) -> BagColumns:
        sizes = np.diff(self.problem.offsets)
        return problem_columns(self.problem, self._rows, sizes[self.seen])

    @cached_property
    def _rows(self) -> np.ndarray:
        return self.problem.rows[self.seen.repeat(np.diff(self.problem.offsets))]

    @cached_property
    def _inside(self) -> np.ndarray:
        return self.instances.matches(self.problem.steering.within or Constant(True))

    @cached_property
    def _whole(self) -> dict[str, np.ndarray]:
        """(bags, features) by function. A bag's own attribute has nothing to add up."""
        places = {name: place for place, name in self.problem.names.items()}
        x = self.problem.X[np.ix_(self._rows, np.array([places[name] for name in self.names]))]
        x = x.toarray() if sp.issparse(x) else x
        starts, known = self.instances.offsets[:-1], ~np.isnan(x) & self._inside[:, None]
        varies = (np.fmax.reduceat(x, starts) > np.fmin.reduceat(x, starts)).any(axis=0)
        varies &= np.fmax.reduce(np.abs(x)) < LARGEST
        sums = np.add.reduceat(np.where(known & varies, x, 0), starts)
        return {SUM: sums, MEAN: sums / np.add.reduceat(known, starts, dtype=np.int32).clip(1)}

    @cached_property
    def _gates(self) -> tuple[list[Condition], np.ndarray]:
        """With their flags, (gates, instances). Plain features come first."""
        names = [n for p, n in self.problem.names.items() if p not in self.problem.words]
        gates = [gate for name in names for gate in self._conditions(name, COARSE)][:MOST_GATES]
        return gates, self._flags(gates)

    def _conditions(
        self, name: str, quantiles: Sequence[float] | np.ndarray
    ) -> Iterator[Condition]:
        column = self.instances.columns[name]
        high, low = self.problem.steering.sides(name, is_ordered=not isinstance(column, Categories))
        if isinstance(column, Categories):
            counts = np.bincount(column.codes[~np.isnan(column.codes)].astype(int))
            for code in np.argsort(-counts, kind="stable")[: MOST_CATEGORIES * high]:
                yield Equality(name, column.values[code])
        elif len(known := np.sort(column[~np.isnan(column)])) and known[0] < known[-1]:
            places = known.searchsorted(known[(np.array(quantiles) * len(known)).astype(int)])
            above = np.unique(places.clip(known.searchsorted(known[0], "right")))
            for cut in short_decimal(known[above - 1], known[above]).tolist():
                yield from (Comparison(name, order, cut) for order in [">="] * high + ["<"] * low)

    def _flags(self, gates: Sequence[Condition]) -> np.ndarray:
        flags = [gate.holds(self.instances) for gate in gates]
        return np.array(flags, bool).reshape(len(gates), self.instances.n_instances)

    def _over(
        self, feature: str, gate: Sequence[Condition], flags: np.ndarray
    ) -> dict[str, np.ndarray]:
        """(bags, further gates) by function."""
        own, offsets = numbers(self.instances, feature), self.instances.offsets
        counted = ~np.isnan(own) & self._inside & And.of(gate).holds(self.instances)
        rows = np.flatnonzero(counted)
        by_bag, shape = rows.searchsorted(offsets), (len(offsets) - 1, len(own))
        sums, counts = (
            sp.csr_matrix((values, rows, by_bag), shape) @ flags
            for values in (own[rows], 1.0 * counted[rows])
        )
        return {SUM: sums, MEAN: sums / counts.clip(1)}

    @cached_property
    def _gate_columns(self) -> np.ndarray:
        return np.ascontiguousarray(self._gates[1].T, float)

    def best(self, gains: Gains, progress: Progress) -> Measured | None:
        """`gains` is of the bags that are `seen`. A sum is dropped if it only counts its
        matches."""
        if (best := self._best(gains, progress)) and best.function == SUM and best.gate:
            rule = self.rule(best)
            counts = self.instances.count(rule.matches(self.instances))
            own, counted = gains(np.column_stack([values_of(rule, self.instances), counts]))
            return best if KEPT_GAIN * own > counted else None
        return best

    def _best(self, gains: Gains, progress: Progress) -> Measured | None:
        if not (self.names and self.seen.sum() >= 10):
            return None
        functions = self.functions
        whole = np.array([gains(self._whole[function]) for function in functions])
        function, place = np.unravel_index(whole.argmax(), whole.shape)
        best = Measured(functions[function], self.names[place], (), float(whole.max()))
        if not whole.any():
            return None
        progress()
        if len(self.problem.names) > FEW_FEATURES or not (gates := self._gates[0]):
            return best

        def bettered(
            feature: str, kept: tuple, tried: Sequence[Condition], flags: np.ndarray
        ) -> Measured:
            progress()
            over, n = self._over(feature, kept, flags), len(kept) + 1
            merits = (
                np.array([gains(over[each]) for each in functions]) * KEPT_GAIN**n
                - CONDITION_COST * n
            )
            function, place = np.unravel_index(merits.argmax(), merits.shape)
            own = Measured(functions[function], feature, (*kept, tried[place]), float(merits.max()))
            return own if own.merit > best.merit else best

        for place in np.argsort(-whole.max(axis=0), kind="stable")[:N_LEADS]:
            if whole[:, place].any():
                best = bettered(self.names[place], (), gates, self._gate_columns)
        if best.gate:
            best = bettered(best.feature, best.gate, gates, self._gate_columns)
        for gate in best.gate:
            if isinstance(gate, Comparison):
                finer = [*self._conditions(gate.feature, FINE)]
                kept = tuple(other for other in best.gate if other != gate)
                best = bettered(best.feature, kept, finer, self._flags(finer).T)
        return best

    def rule(self, measured: Measured) -> Rule:
        """Its threshold is yet to be set."""
        gate = And.of([*filter(None, [self.problem.steering.within]), *measured.gate])
        return Rule(gate, Aggregate(measured.function, measured.feature))

    def blind_rules(self, quantiles: Sequence[float] = (0.5,)) -> list[Rule]:
        """Of each feature over all instances and, if they have an order, its mean over the last
        few; with thresholds at these quantiles of the bags."""
        if not self.names or len(self.problem.names) > FEW_FEATURES or not self.seen.any():
            return []
        found = [
            (Measured(function, name, (), 0), values)
            for function in self.functions
            for name, values in zip(self.names, self._whole[function].T, strict=True)
        ]
        if self.from_end in self.names:
            gate = (Comparison(self.from_end, "<", WINDOW),)
            last = (Measured(MEAN, name, gate, 0) for name in self.names)
            found += [(m, np.nan_to_num(values_of(self.rule(m), self.instances))) for m in last]
        rules = []
        for measured, values in found:
            if len(distinct := np.unique(values)) > 1:
                above = np.unique(distinct.searchsorted(np.quantile(values, quantiles)).clip(1))
                rule, spread = self.rule(measured), float(values.std())
                for cut in short_decimal(distinct[above - 1], distinct[above]).tolist():
                    rules.append(
                        replace(rule, quantifier=Aggregate(*measured[:2], ">=", cut, spread))
                    )
        return rules


def values_of(rule: Rule, instances: BagColumns) -> np.ndarray:
    """For each bag, the rule's sum or mean."""
    return cast(Aggregate, rule.quantifier).values(rule.matches(instances), instances)


def gains_beside(left: np.ndarray, basis: np.ndarray, reach: float = np.inf) -> Gains:
    """In what is `left` of the labels beside the orthonormal `basis`, which is (bags, some).
    Values count only so many standard deviations far."""

    def gains(values: np.ndarray) -> np.ndarray:
        values = values - values.mean(axis=0)
        values = (values / (values.std(axis=0) + 1e-300)).clip(-reach, reach)
        new = np.square(values).sum(axis=0) - np.square(basis.T @ values).sum(axis=0)
        explained = (left @ values) ** 2 / (new + 1e-3 * len(left)) / (left @ left + 1e-300)
        return -len(left) * np.log1p(-explained.clip(0, 0.999))

    return gains


def with_threshold(rule: Rule, values: np.ndarray, goal: Goal, is_high: bool) -> Rule | None:
    """The best one, for bags that have these values. None if that is to fire on all or on none."""
    signed = np.nan_to_num(values if is_high else -values, nan=-np.inf)
    low, high = widest(goal.best_gaps(signed))
    if np.isinf(low) or np.isinf(high):
        return None
    cut = shortest_between(*((low, high) if is_high else (-high, -low)))
    test = cast(Aggregate, rule.quantifier)
    spread = float(f"{np.nanstd(values):.3g}")
    return replace(
        rule,
        quantifier=replace(test, operator=">=" if is_high else "<", threshold=cut, spread=spread),
    )
