"""Rules that do as well as the chosen one, with another feature in the place of one of its own."""

from collections.abc import Collection, Iterator
from itertools import chain, islice, zip_longest

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import (
    MAX_VALUES,
    BagColumns,
    Categories,
    Comparison,
    Condition,
    Constant,
    Equality,
    Membership,
    Node,
    conditions_of,
    mapped,
    numbers,
)
from orangecontrib.mil.rules.quantifiers import ANY
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import shortest_between
from orangecontrib.mil.search.finishing.thresholds import Goal, Rank, critical_values, threshold_in
from orangecontrib.mil.search.problem import FrontEntry, Preference, Problem, problem_columns

MOST = 6
MOST_OF_A_FEATURE = 3
TOLERANCE = 0.025  # of all the bags, weighed as the learner weighs them
SAMPLE, FEWEST_BAGS = 100_000, 50  # the instances that rules are tried on; bags of each class


def alternatives_to(
    chosen: Rule, problem: Problem, positive: np.ndarray, wanted: Preference, progress: Progress
) -> tuple[FrontEntry, ...]:
    """Counted on all the bags. Each of the rule's features has its turn before any has two."""
    whole = _Rivals(chosen, problem, positive, wanted, np.arange(len(positive)))
    some = _sample(problem, positive)
    trial = (
        whole if len(some) == len(positive) else _Rivals(chosen, problem, positive, wanted, some)
    )
    fixed = set(conditions_of(problem.steering.within or chosen.parent or Constant(True)))
    groups: dict[str, list[Condition]] = {}
    for condition in chosen.conditions:
        if condition not in fixed:
            groups.setdefault(condition.feature, []).append(condition)

    def of_one_feature(conditions: list[Condition]) -> Iterator[Rule]:
        found = (rule for rule in trial.swapped(conditions, progress) if whole.does_as_well(rule))
        return islice(found, MOST_OF_A_FEATURE)

    in_turn = chain.from_iterable(zip_longest(*map(of_one_feature, groups.values())))
    return tuple(whole.entry(rule) for rule in islice(filter(None, in_turn), MOST))


def _sample(problem: Problem, positive: np.ndarray) -> np.ndarray:
    """The numbers of some bags, spread evenly over each class."""
    step = max(1, len(problem.rows) // SAMPLE)
    classes = np.flatnonzero(positive), np.flatnonzero(~positive)
    steps = [max(1, min(step, len(bags) // FEWEST_BAGS)) for bags in classes]
    return np.sort(np.concatenate([bags[:: min(steps)] for bags in classes]))


class _Rivals:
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
        self._instances: BagColumns = problem_columns(problem, self._rows, sizes[bags])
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

    def swapped(self, conditions: list[Condition], progress: Progress) -> Iterator[Rule]:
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
            progress(1.0)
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
        lacking = rule.quantifier.needed(instances.totals(rule.parent)) - instances.count(sure)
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
        counts, totals = self._instances.count(matches), self._instances.totals(self._chosen.parent)
        return self._goal.rank(self._chosen.quantifier, counts, totals)


def _replaced(antecedent: Node, changes: dict[Condition, Node]) -> Node:
    return mapped(antecedent, lambda condition: changes.get(condition, condition))


# --- Conditions on other features that pass much the same instances as given ones, like the
# surrogate splits of a decision tree.

LOOK_ALIKES, LEAST_CORRELATION = 4, 0.4  # features that go with the conditions' own
RIVALS = 2  # features that go with the bags' labels
MOST_ROWS, FEWEST_ROWS, MOST_CELLS = 1000, 200, 200_000  # that features are compared on
MOST_SPARSE_COLUMNS = 200
LEEWAY = 0.05  # a round threshold may pass this share more or fewer of the rarer side


def stand_ins(
    problem: Problem,
    instances: BagColumns,
    conditions: list[Condition],  # on one feature
    *,
    rows: np.ndarray,  # (instances,) of `problem.X`
    places: np.ndarray,  # of the instances on which the conditions decide
    in_favour: np.ndarray,  # (instances,) flags: whether a match would do its bag good
    taken: Collection[str],  # the features that may not stand in
) -> Iterator[list[Condition]]:
    """For each promising feature that steering allows, a condition in the place of each."""
    truths = [condition.holds(instances)[places] for condition in conditions]
    allowed = problem.steering.features or problem.names.values()
    names = set(allowed) - set(taken)
    columns = np.array([place for place, name in problem.names.items() if name in names], int)
    if not len(columns) or all(truth.all() or not truth.any() for truth in truths):
        return
    first, leading = max(zip(conditions, truths, strict=True), key=lambda pair: pair[1].var())
    some = _from_both_sides(leading, len(columns))
    targets = np.stack([leading[some], in_favour[places[some]]]).astype(float)
    columns, (alike, telling) = _correlations(problem, rows[places[some]], columns, targets)
    best = np.argsort(-np.abs(alike), kind="stable")[:LOOK_ALIKES]
    # For each place in `columns`, whether its high values go with the leading condition.
    rising = {i: alike[i] > 0 for i in best if abs(alike[i]) >= LEAST_CORRELATION}
    for i in np.argsort(-np.abs(telling), kind="stable")[:RIVALS] if len(truths) == 1 else ():
        rising.setdefault(i, telling[i] > 0)
    for i, is_rising in rising.items():
        name = problem.names[columns[i]]
        column = instances.columns[name]
        ways = [is_rising == (_is_upper_bound(c) == _is_upper_bound(first)) for c in conditions]
        swap = [
            _by_category(problem, name, Categories(column.codes[places], column.values), truth)
            if isinstance(column, Categories)
            else _by_order(problem, columns[i], column[places], truth.mean(), is_high)
            for truth, is_high in zip(truths, ways, strict=True)
        ]
        if len(found := list(dict.fromkeys(filter(None, swap)))) == len(conditions):
            yield found


def _is_upper_bound(condition: Condition) -> bool:
    return isinstance(condition, Comparison) and not condition.is_lower_bound


def _from_both_sides(flags: np.ndarray, n_columns: int) -> np.ndarray:
    """The places of a sample in which neither side is lost, however rare."""
    half = int(np.clip(MOST_CELLS // n_columns, FEWEST_ROWS, MOST_ROWS)) // 2
    sides = np.flatnonzero(flags), np.flatnonzero(~flags)
    return np.concatenate([side[:: 1 + len(side) // half] for side in sides])


def _correlations(
    problem: Problem, rows: np.ndarray, columns: np.ndarray, targets: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The columns that were looked at, and targets by those. A category counts as the first
    target's mean in it, and a missing value as the column's mean."""
    targets = targets - targets.mean(axis=1, keepdims=True)
    if sp.issparse(problem.X):
        block = problem.X[rows][:, columns]
        kept = np.argsort(-np.abs(targets @ (block != 0)).max(axis=0))[:MOST_SPARSE_COLUMNS]
        columns, values = columns[kept], block[:, kept].toarray().astype(float)
    else:
        values = problem.X[rows].take(columns, axis=1).astype(float, copy=False)
    for i in np.flatnonzero(np.isin(columns, list(problem.categories))):
        codes = np.nan_to_num(values[:, i] + 1).astype(int)
        values[:, i] = np.bincount(codes, targets[0])[codes] / np.bincount(codes)[codes]
    missing = np.nonzero(np.isnan(values))
    values[missing] = 0
    largest = np.maximum(values.max(axis=0), -values.min(axis=0))
    values /= np.maximum(largest, 1e-300)  # so that no square overflows
    n_known = len(values) - np.bincount(missing[1], minlength=len(columns))
    values -= values.sum(axis=0) / np.maximum(n_known, 1)
    values[missing] = 0
    norms = np.outer(np.linalg.norm(targets, axis=1), np.einsum("ij,ij->j", values, values) ** 0.5)
    return columns, targets @ values / np.maximum(norms, 1e-12)


def _by_order(
    problem: Problem, place: int, values: np.ndarray, share: float, is_high: bool
) -> Condition | None:
    """That passes about this share of the values, from the high end or the low one."""
    name, is_word = problem.names[place], place in problem.words
    if not problem.steering.sides(name, is_ordered=not is_word)[not is_high]:
        return None
    if is_word:
        return problem.presence(place, negated=not is_high)
    if not len(known := np.sort(values[~np.isnan(values)])) or known[0] == known[-1]:
        return None
    below, leeway = (1 - share if is_high else share) * len(known), LEEWAY * min(share, 1 - share)
    ends = np.round([below - 1 - leeway * len(known), below + leeway * len(known)]).astype(int)
    low, high = known[np.clip(ends, 0, len(known) - 1)]
    if low == high:  # within a run of equal values: take the nearer end of it
        start, stop = np.searchsorted(known, low), np.searchsorted(known, low, "right")
        edge = start if stop == len(known) or 0 < start >= 2 * below - stop else stop
        low, high = known[edge - 1], known[edge]
    threshold = shortest_between(float(low), float(high))
    return Comparison(name, ">=" if is_high else "<", threshold)


def _by_category(
    problem: Problem, name: str, column: Categories, truth: np.ndarray
) -> Condition | None:
    """That passes the categories in which most instances are true."""
    known = ~np.isnan(column.codes)
    votes = np.bincount(column.codes[known].astype(int), np.where(truth[known], 1, -1))
    inside, outside = ([column.values[i] for i in np.flatnonzero(v > 0)] for v in (votes, -votes))
    negated = problem.steering.negations and len(outside) < len(inside)
    named = outside if negated else inside
    if not inside or not outside or len(named) > MAX_VALUES:
        return None
    if len(named) == 1:
        return Equality(name, named[0], negated)
    return Membership(name, tuple(named), negated)
