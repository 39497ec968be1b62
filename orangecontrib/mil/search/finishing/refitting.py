"""Tuning a typed rule's thresholds and quantifier on labelled bags, by coordinate descent.

Each step finds the best place for one threshold exactly, in one pass over the instances. It tries
a ladder of quantifiers as it does so, since a wider gate needs a higher count. No single step
leaves a plateau, such as two conditions that nothing meets, so descents start from other
thresholds too. `thresholds` explains the terms.
"""

from collections.abc import Callable, Collection
from dataclasses import replace
from itertools import accumulate
from typing import NamedTuple, cast

import numpy as np

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import (
    And,
    BagColumns,
    Comparison,
    Condition,
    Constant,
    Junction,
    Node,
    mapped,
    numbers,
)
from orangecontrib.mil.rules.quantifiers import Aggregate, Quantifier
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import Time, short_decimal
from orangecontrib.mil.search.finishing.thresholds import (
    PLAINEST_FIRST,
    Goal,
    Rank,
    best_quantifier,
    kind_of,
    quantifier_at,
    spread,
    threshold_in,
)
from orangecontrib.mil.search.problem import Preference, kinds_allowed

RUNGS = np.outer(10.0 ** np.arange(9), [1, 1.5, 2, 3, 5, 7]).ravel()
COUNTS = [0.5, *range(1, 10), *RUNGS[RUNGS >= 10].tolist()]
PERCENTS = [*(RUNGS[RUNGS < 200_000] / 10_000).tolist(), *range(20, 101, 10)]
MOST_SWEEPS = 8
SAMPLE = 10_000
FEWEST_STARTS, MOST_STARTS = 3, 24
# In instances. Between those limits, as many starts are made as the budget has sweeps for.
BUDGET, COST_OF_A_STEP, COST_OF_A_BAG = 30_000_000, 100_000, 40


class Tuned(NamedTuple):
    rule: Rule
    rank: Rank


def refitted(
    rule: Rule,
    instances: BagColumns,
    positive: np.ndarray,
    preference: Preference,
    weights: np.ndarray,
    allowed: Collection[str],
    progress: Progress,
) -> Rule:
    """The best rule found with these conditions, which ranks no lower than `rule`.

    `positive` flags some bags but not all. `allowed` has the names of the learner's quantifiers.
    Another kind than the typed one is taken only if it does better.
    """
    descent = _Descent(
        rule, instances, Goal(positive, preference, rule.quantifier.on_absence, weights)
    )
    own = kind_of(rule.quantifier)
    allowed = kinds_allowed(allowed, rule.quantifier.on_absence) or allowed
    kinds = list(dict.fromkeys([own, *(kind for kind in PLAINEST_FIRST if kind in allowed)]))
    n_thresholds = sum(isinstance(condition, Comparison) for condition in rule.conditions)
    cost = COST_OF_A_STEP + instances.n_instances + COST_OF_A_BAG * len(positive)
    n_starts = (
        int(np.clip(BUDGET // (cost * n_thresholds), FEWEST_STARTS, MOST_STARTS))
        if n_thresholds
        else 1
    )

    def merit(tuned: Tuned) -> tuple[Rank, int]:
        return tuned.rank, descent.strangeness(tuned.rule.quantifier)

    best, random = None, np.random.default_rng(0)
    for number in range(n_starts):
        progress(number / n_starts)
        start = rule if best is None else descent.restarted(best.rule, number, random)
        plain = descent.descended(Rule(start.antecedent, rule.quantifier), [own], progress)
        found = [plain] if best is None else [best, plain]
        if len(kinds) > 1 and any(plain.rank):
            found.append(descent.descended(plain.rule, kinds, progress))
        best = min(found, key=merit)
        if merit(best) == ((0, 0), 0):
            break
    assert best is not None
    return best.rule


def scales_of(rule: Rule, instances: BagColumns) -> dict[str, float]:
    """What a search would have measured, for the margins of this rule."""
    names = {each.feature for each in rule.conditions if isinstance(each, Comparison)}
    return {name: spread(numbers(instances, name)) or 1.0 for name in sorted(names)}


class _Ordered(NamedTuple):
    """A feature's values, signed so that greater ones pass, and -inf where missing."""

    values: np.ndarray  # (instances,)
    order: np.ndarray  # (instances,) bag after bag, and within each the greatest first


class _Descent:
    """A descent's quantifier, and the kinds that it may take, change as it goes."""

    def __init__(self, typed: Rule, instances: BagColumns, goal: Goal) -> None:
        self._typed, self._instances, self._goal = typed, instances, goal
        self._totals = instances.totals(typed.parent).clip(1)
        self._ordered: dict[tuple[str, bool], _Ordered] = {}
        self._quantifier = typed.quantifier
        self._ladder: list[Quantifier] = []

    def strangeness(self, quantifier: Quantifier) -> int:
        """0 for the typed kind. One instance is a count too."""
        kind, own = kind_of(quantifier), kind_of(self._typed.quantifier)
        return (
            0 if kind == own or (kind, own) == ("any", "count") else 1 + PLAINEST_FIRST.index(kind)
        )

    def descended(self, rule: Rule, kinds: list[str], progress: Progress) -> Tuned:
        """Sweeps until one gains nothing. That one still centres each cut in its gap."""
        self._ladder, self._quantifier = self._ladder_of(kinds), rule.quantifier
        nowhere = np.zeros(self._instances.n_instances, bool)

        def step(condition: Condition, sure: np.ndarray, undecided: np.ndarray) -> Condition:
            progress()
            typed = next(as_typed)
            if isinstance(typed, Comparison) and not self._is_of_parent(condition):
                return self._placed(typed, sure, undecided)
            return condition

        now = self._counted(rule.antecedent, [])
        for _ in range(MOST_SWEEPS):
            progress()
            as_typed = iter(self._typed.conditions)
            antecedent = _swept(now.rule.antecedent, self._instances, step, nowhere, ~nowhere)
            before, now = now, self._counted(antecedent, kinds)
            if now.rank >= before.rank:
                return min(now, before, key=lambda tuned: tuned.rank)
        return now

    def restarted(self, rule: Rule, number: int, random: np.random.Generator) -> Rule:
        """With other thresholds: at first such that most instances pass, then half, then any."""

        def drawn(condition: Condition) -> Condition:
            is_kept = not isinstance(condition, Comparison) or self._is_of_parent(condition)
            if is_kept or (number % 2 and number > 2 and random.random() < 0.5):
                return condition
            condition = cast(Comparison, condition)
            values = self._values(condition).values
            some = values[:: 1 + len(values) // SAMPLE]
            if not len(some := some[np.isfinite(some)]):
                return condition
            passing = {1: 0.95, 2: 0.5}.get(number, random.random() ** 2)
            return _at(condition, np.quantile(some, 1 - passing, method="nearest"))

        return Rule(mapped(rule.antecedent, drawn), rule.quantifier)

    def _is_of_parent(self, condition: Condition) -> bool:
        """Those stay as they were typed: they say what the share is of."""
        return any(condition is own for own in self._typed.conditions[: self._typed.n_of_parent])

    def _counted(self, antecedent: Node, kinds: list[str]) -> Tuned:
        """With the best quantifier of these kinds, or the present one if that is better."""
        matches, sizes = self._instances.count(antecedent.holds(self._instances)), self._totals
        offers = [best_quantifier(self._goal, kind, matches, sizes) for kind in kinds]
        ranks = {
            each: self._goal.rank(each, matches, sizes) for each in (*offers, self._quantifier)
        }
        self._quantifier = min(ranks, key=lambda each: (ranks[each], self.strangeness(each)))
        return Tuned(Rule(antecedent, self._quantifier), ranks[self._quantifier])

    def _placed(self, typed: Comparison, sure: np.ndarray, undecided: np.ndarray) -> Comparison:
        """The condition at its best threshold. The quantifier changes only for a gain."""
        values, order = self._values(typed)
        descending = order[undecided[order]]
        available, found = self._instances.count(undecided), self._instances.count(sure)
        starts = np.cumsum(available) - available

        def critical(quantifier: Quantifier) -> np.ndarray:
            lacking = quantifier.needed(self._totals) - found
            result = np.where(lacking > 0, -np.inf, np.inf)
            open_ = (lacking > 0) & (lacking <= available)
            result[open_] = values[descending[(starts + lacking - 1)[open_]]]
            return result

        gaps = self._goal.best_gaps(critical(self._quantifier))
        for quantifier in self._ladder if any(gaps.rank) else ():
            if (other := self._goal.best_gaps(critical(quantifier))).rank < gaps.rank:
                gaps, self._quantifier = other, quantifier
        signed = type(typed.threshold)(_sign(typed) * typed.threshold)
        is_strict = typed.operator in ("<", ">")
        return _at(typed, threshold_in(gaps, signed, critical(self._quantifier), values, is_strict))

    def _ladder_of(self, kinds: list[str]) -> list[Quantifier]:
        """Round counts and shares, without those that ask the same of every bag as another."""
        sizes = np.unique(self._totals)
        distinct: dict[bytes, Quantifier] = {}
        cuts = {
            "any": [0.5],
            "count": [count for count in COUNTS if count <= sizes[-1]],
            "share": PERCENTS,
        }
        for kind in kinds:
            for cut in cuts[kind]:
                quantifier = quantifier_at(kind, cut, self._goal.on_absence)
                distinct.setdefault(quantifier.needed(sizes).tobytes(), quantifier)
        return list(distinct.values())

    def _values(self, condition: Comparison) -> _Ordered:
        key = condition.feature, condition.is_lower_bound
        if key not in self._ordered:
            values = _sign(condition) * numbers(self._instances, condition.feature).astype(float)
            values[np.isnan(values)] = -np.inf
            sizes, by_value = self._instances.sizes, np.argsort(-values)
            # NumPy sorts narrow integers in linear time.
            owners = np.repeat(np.arange(len(sizes), dtype=np.min_scalar_type(len(sizes))), sizes)
            self._ordered[key] = _Ordered(
                values, by_value[np.argsort(owners[by_value], kind="stable")]
            )
        return self._ordered[key]


def _swept(
    node: Node,
    instances: BagColumns,
    step: Callable[[Condition, np.ndarray, np.ndarray], Condition],
    sure: np.ndarray,  # (instances,) those that match the rule whatever this node says
    undecided: np.ndarray,  # (instances,) those that match it just if this node holds
) -> Node:
    """The tree after a step on each condition in turn, which sees the steps before it."""
    if not isinstance(node, Junction):
        return node if isinstance(node, Constant) else step(node, sure, undecided)
    is_and = isinstance(node, And)
    join, earlier = np.logical_and if is_and else np.logical_or, np.full(len(sure), is_and)
    backwards = (term.holds(instances) for term in node.terms[:0:-1])
    later, terms = list(accumulate(backwards, join, initial=earlier)), []
    for term in node.terms:
        by_others = undecided & join(earlier, later.pop())
        around = (sure, by_others) if is_and else (sure | by_others, undecided & ~by_others)
        terms.append(_swept(term, instances, step, *around))
        earlier = join(earlier, terms[-1].holds(instances))
    return node.of(terms)


def _sign(condition: Comparison) -> int:
    return 1 if condition.is_lower_bound else -1


def _at(condition: Comparison, signed: float) -> Comparison:
    threshold = float(_sign(condition) * signed) + 0.0
    is_time = isinstance(condition.threshold, Time)
    return replace(condition, threshold=Time(threshold) if is_time else threshold)


# --- A rule with a sum, a mean, or conditions outside, whose thresholds are simply tried in turn

TRIED, ROUNDS = 60, 3  # values of each number; passes over the numbers


def tuned_in_turn(rule: Rule, instances: BagColumns, goal: Goal, progress: Progress) -> Rule:
    for _ in range(ROUNDS):
        for place in range(rule.n_conditions + 1):
            ranks = {}
            for rival in (rule, *_variants(rule, place, instances)):
                progress()
                ranks[rival] = goal.rank_of(rival.fires(instances))
            best = [rival for rival, rank in ranks.items() if rank == min(ranks.values())]
            rule = rule if rule in best else best[len(best) // 2]
    return rule


def _variants(rule: Rule, place: int, instances: BagColumns) -> list[Rule]:
    """With other thresholds in one condition or, after the last, in the quantifier."""
    own, matches = (*rule.conditions, rule.quantifier)[place], rule.matches(instances)
    if isinstance(own, Comparison):
        cuts = _cuts(numbers(instances, own.feature), TRIED)
        return [rule.replacing(place, replace(own, threshold=cut)) for cut in cuts]
    if isinstance(own, Aggregate):
        cuts = _cuts(own.values(matches, instances), 10 * TRIED)
        return [replace(rule, quantifier=replace(own, threshold=cut)) for cut in cuts]
    if place < rule.n_conditions or (kind := kind_of(rule.quantifier)) == "any":
        return []
    amounts = instances.count(matches) / (
        instances.totals(rule.parent).clip(1) / 100 if kind == "share" else 1
    )
    on_absence = rule.quantifier.on_absence
    return [
        replace(rule, quantifier=quantifier_at(kind, cut, on_absence))
        for cut in _cuts(amounts, TRIED)
    ]


def _cuts(values: np.ndarray, most: int) -> list[float]:
    distinct = np.unique(values[np.isfinite(values)])
    return short_decimal(distinct[:-1], distinct[1:])[:: 1 + len(distinct) // most].tolist()
