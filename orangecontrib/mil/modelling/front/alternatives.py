"""Rules that do as well as the chosen one, with another feature in the place of one of its own."""

from collections.abc import Iterator
from itertools import chain, islice, zip_longest

import numpy as np

from orangecontrib.mil.modelling.columns import columns_of
from orangecontrib.mil.modelling.counts import Counts, FrontEntry
from orangecontrib.mil.modelling.front.choosing import Preference
from orangecontrib.mil.modelling.front.cutting import Goal, Rank, threshold_in
from orangecontrib.mil.modelling.front.stand_ins import stand_ins
from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.rules.conditions import Comparison, Condition, numbers
from orangecontrib.mil.rules.quantifiers import ANY
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.tree import Constant, Node, conditions_of, mapped
from orangecontrib.mil.search.finishing.gaps import critical_values
from orangecontrib.mil.search.problem import Checkpoint, Problem

MOST = 6
MOST_OF_A_FEATURE = 3
TOLERANCE = 0.025  # of all the bags, weighed as the learner weighs them
SAMPLE, FEWEST_BAGS = 100_000, 50  # the instances that rules are tried on; bags of each class


def alternatives_to(
    chosen: Rule, problem: Problem, positive: np.ndarray, wanted: Preference, report: Checkpoint
) -> tuple[FrontEntry, ...]:
    """Counted on all the bags. Each of the rule's features has its turn before any has two."""
    whole = _Trial(chosen, problem, positive, wanted, np.arange(len(positive)))
    some = _sample(problem, positive)
    trial = whole if len(some) == len(positive) else _Trial(chosen, problem, positive, wanted, some)
    fixed = set(conditions_of(problem.steering.within or Constant(True)))
    groups: dict[str, list[Condition]] = {}
    for condition in chosen.conditions:
        if condition not in fixed:
            groups.setdefault(condition.feature, []).append(condition)

    def of_one_feature(conditions: list[Condition]) -> Iterator[Rule]:
        found = (rule for rule in trial.swapped(conditions, report) if whole.does_as_well(rule))
        return islice(found, MOST_OF_A_FEATURE)

    in_turn = chain.from_iterable(zip_longest(*map(of_one_feature, groups.values())))
    return tuple(whole.entry(rule) for rule in islice(filter(None, in_turn), MOST))


def _sample(problem: Problem, positive: np.ndarray) -> np.ndarray:
    """The numbers of some bags, spread evenly over each class."""
    step = max(1, len(problem.rows) // SAMPLE)
    classes = np.flatnonzero(positive), np.flatnonzero(~positive)
    steps = [max(1, min(step, len(bags) // FEWEST_BAGS)) for bags in classes]
    return np.sort(np.concatenate([bags[:: min(steps)] for bags in classes]))


class _Trial:
    """The chosen rule and its rivals, on some of the bags."""

    def __init__(
        self,
        chosen: Rule,
        problem: Problem,
        positive: np.ndarray,
        wanted: Preference,
        bags: np.ndarray,
    ) -> None:
        self._chosen, self._problem = chosen, problem
        self._goal = Goal(positive[bags], wanted, chosen.quantifier.on_absence)
        is_taken = np.isin(np.arange(len(positive)), bags)
        sizes = np.diff(problem.offsets)
        self._rows = problem.rows[np.repeat(is_taken, sizes)]
        self._instances: BagColumns = columns_of(problem, self._rows, sizes[bags])
        self._limit: Rank | None = None

    def entry(self, rule: Rule) -> FrontEntry:
        counts = Counts.of(rule.fires(self._instances), self._goal.positive)
        return FrontEntry(rule, counts.tp, counts.fp, counts.tn, counts.fn)

    def does_as_well(self, rule: Rule) -> bool:
        if self._limit is None:
            shortfall, loss = self._rank(self._chosen.matches(self._instances))
            _, all_wrong = self._goal.rank(ANY, ~self._goal.positive, self._instances.sizes)
            self._limit = shortfall, loss + TOLERANCE * all_wrong + 1e-9
        rank = self._rank(rule.matches(self._instances))
        return rank[0] <= self._limit[0] and rank[1] <= self._limit[1]

    def swapped(self, conditions: list[Condition], report: Checkpoint) -> Iterator[Rule]:
        """Rules with other conditions in the place of these, which are on one feature."""
        instances, antecedent = self._instances, self._chosen.antecedent
        sure, possible = (self._with(antecedent, conditions, value) for value in (False, True))
        undecided, matches = np.flatnonzero(possible & ~sure), antecedent.holds(instances)
        # The best that leaving the feature out would do, on the bags and on the instances.
        idle_rank = min(self._rank(sure), self._rank(possible))
        idle_gap = min(np.sum(matches != sure), np.sum(matches != possible))
        in_favour = np.repeat(self._goal.positive != self._goal.on_absence, instances.sizes)
        for swap in stand_ins(
            self._problem,
            instances,
            conditions,
            rows=self._rows,
            places=undecided,
            in_favour=in_favour,
            taken=self._chosen.features,
        ):
            report(1.0)
            rule = self._rule(_replaced(antecedent, dict(zip(conditions, swap, strict=True))))
            for condition in swap:
                if isinstance(condition, Comparison) and not self.does_as_well(rule):
                    rule = self._tuned(rule, condition)
            own = rule.matches(instances)
            earns_its_place = self._rank(own) < idle_rank or 2 * np.sum(own != matches) < idle_gap
            if earns_its_place and self.does_as_well(rule):
                yield rule

    def _tuned(self, rule: Rule, condition: Comparison) -> Rule:
        """With the best threshold in this one condition."""
        instances, sign = self._instances, 1 if condition.is_lower_bound else -1
        sure, possible = (self._with(rule.antecedent, [condition], v) for v in (False, True))
        values = sign * numbers(instances, condition.feature)
        n_open = instances.count(is_open := possible & ~sure & ~np.isnan(values))
        lacking = rule.quantifier.needed(instances.sizes) - instances.count(sure)
        is_decided, values = (lacking > 0) & (lacking <= n_open), values[is_open]
        critical = np.where(lacking > 0, -np.inf, np.inf)
        critical[is_decided] = critical_values(
            values[np.repeat(is_decided, n_open)], n_open[is_decided], lacking[is_decided]
        )
        gaps, typed = self._goal.best_gaps(critical), sign * condition.threshold
        threshold = sign * threshold_in(gaps, typed, critical, values, sign < 0) + 0.0
        moved = Comparison(condition.feature, condition.operator, threshold)
        return self._rule(_replaced(rule.antecedent, {condition: moved}))

    def _with(self, antecedent: Node, conditions: list[Condition], value: bool) -> np.ndarray:
        """The matches if these conditions held for all instances, or for none."""
        settled = _replaced(antecedent, dict.fromkeys(conditions, Constant(value)))
        return settled.holds(self._instances)

    def _rule(self, antecedent: Node) -> Rule:
        return Rule(antecedent, self._chosen.quantifier)

    def _rank(self, matches: np.ndarray) -> Rank:
        instances = self._instances
        return self._goal.rank(self._chosen.quantifier, instances.count(matches), instances.sizes)


def _replaced(antecedent: Node, changes: dict[Condition, Node]) -> Node:
    return mapped(antecedent, lambda condition: changes.get(condition, condition))
