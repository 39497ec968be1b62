"""With few large bags, rules that name the population which changes.

Thousands of rules tell 24 bags apart, and the most accurate may rest on one instance, or on the
complement of what changed. How closely a gate's share goes with the label is a far finer guide. So
a population takes a searched rule's place if it has more *evidence*, after what its search could
have gained by luck. Modules that need numba are imported at the first fit.
"""

from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

import numpy as np

from orangecontrib.mil.bags.folds import groups_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.jobs import one_blas_thread
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.metrics import correlations, independent_share, log_shares
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import BagColumns, Node, Within
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.sums import SHARE, Term
from orangecontrib.mil.search.aggregates import values_of
from orangecontrib.mil.search.finishing.thresholds import Goal, best_quantifier, positives
from orangecontrib.mil.search.problem import (
    ACCURACY,
    Found,
    Preference,
    Problem,
    kinds_allowed,
    problem_columns,
    searched_kinds,
)

if TYPE_CHECKING:
    from orangecontrib.mil.search.populations.pool import GatePool
    from orangecontrib.mil.search.populations.selection import Listed, Tested

LARGE_BAG = 200  # instances in the usual bag
FEWEST_BAGS, MOST_BAGS = 6, 400
SIGNIFICANT, DOUBTFUL = 0.05, 0.5  # p-values. Beyond the second, the pool has nothing to offer
SHUFFLES = 199
# In nats: what each condition of a searched rule can gain by luck, and what a parent has to add.
CONDITION_COST, PARENT_COST = 6.5, 6.0
# Luck lies in picking out single instances. A gate with so many in a quarter of the bags has
# little.
MANY_MATCHES, LUCK_OF_MANY = 10, 16.0
AGGREGATE_COST = 4  # conditions. A mean follows a population's share, and does not name it
MOST_LISTED = 5


class Candidate(NamedTuple):
    """A gate, with its matches in each bag, and the instances that those are a share of."""

    antecedent: Node
    matches: np.ndarray
    totals: np.ndarray

    @classmethod
    def of(cls, antecedent: Node, instances: BagColumns) -> Self:
        totals = instances.totals(Rule(antecedent).parent)
        return cls(antecedent, instances.count(instances.matches(antecedent)), totals)

    def logs(self, target: Label) -> np.ndarray:
        """Each bag's log share, within the design."""
        return target.centred(log_shares(self.matches[:, None], self.totals))[:, 0]

    def rises(self, target: Label) -> bool:
        return bool(self.logs(target) @ target.residuals > 0)


def are_few_and_large(n_bags: int, usual_size: float) -> bool:
    return FEWEST_BAGS <= n_bags <= MOST_BAGS and usual_size >= LARGE_BAG


def gates_for(
    problem: Problem, label: Label, longest: int, progress: Progress
) -> "GatePool | None":
    """No label is read, but for which groups are pairs, which no shuffle changes."""
    from orangecontrib.mil.search.populations.cells import cells_of
    from orangecontrib.mil.search.populations.pool import pool_of

    cells = cells_of(problem, progress.part(0, 0.2))
    if not cells.features:
        return None
    with one_blas_thread():
        pool = pool_of(cells, label.batches, label.centred, longest, progress.part(0.2, 1))
    return pool if pool.boxes else None


def shuffle_test(gates: "GatePool", target: Label, groups: np.ndarray, n: int) -> "Tested":
    from orangecontrib.mil.search.populations.selection import tested

    random = np.random.default_rng(0)
    labels = (target, *(target.shuffled(groups, random) for _ in range(n)))
    residuals = target.centred(np.column_stack([each.residuals for each in labels]))
    return tested(gates, residuals, target.centred)


def listed_in(gates: "GatePool", test: "Tested", target: Label, level: float) -> "list[Listed]":
    from orangecontrib.mil.search.populations.selection import picked

    return picked(gates, test, target.centred(target.residuals), target.centred, level, MOST_LISTED)


def antecedent_of(gates: "GatePool", gate: int, within: Node | None) -> Node:
    from orangecontrib.mil.search.populations.climbing import node_of

    return Within.of([*filter(None, [within]), node_of(gates.cells, gates.boxes[gate])])


def better_than(training: Training, target: Label, rivals: Sequence[Rule]) -> list[Candidate]:
    """The populations that change, the first of which has more evidence than any of the rivals."""
    if (gates := training.gates) is None:
        return []
    problem, groups = training.prepared.problem, groups_of(training.bags)
    instances = problem_columns(problem, problem.rows, np.diff(problem.offsets))
    n_free = (len(groups) - target.blocks.max() - 1) * _independent(target, groups)
    residuals = target.centred(target.residuals)

    def evidence_of(values: np.ndarray) -> float:
        fit = correlations(values[:, None], residuals)[0]
        return -n_free / 2 * float(np.log1p(-min(fit**2, 0.9999)))

    def evidence(candidate: Candidate) -> float:
        return evidence_of(candidate.logs(target))

    test = shuffle_test(gates, target, groups, SHUFFLES)
    least = float(test.p_values.min())
    listed = listed_in(gates, test, target, min(max(SIGNIFICANT, 2 * least), DOUBTFUL))
    nodes = (antecedent_of(gates, g, problem.steering.within) for g, m in listed if m is None)
    found = [Candidate.of(node, instances) for node in nodes]
    own = max(map(evidence, found), default=-np.inf)
    if not problem.steering.within and (child := _of_a_parent(gates, target)):
        candidate = Candidate.of(child, instances)
        if (ratio := evidence(candidate) - PARENT_COST) > max(own, CONDITION_COST):
            found, own = [candidate], ratio

    def beyond_luck(rule: Rule) -> float:
        if rule.aggregate:
            values = target.centred(np.nan_to_num(values_of(rule, instances)))
            return evidence_of(values) - CONDITION_COST * (rule.n_conditions + AGGREGATE_COST)
        gate = Candidate.of(rule.antecedent, instances)
        luck = CONDITION_COST * (rule.n_conditions - rule.n_of_parent)
        is_full = np.quantile(gate.matches, 0.75) >= MANY_MATCHES
        return evidence(gate) - (min(luck, LUCK_OF_MANY) if is_full else luck)

    searched = max(map(beyond_luck, rivals), default=-np.inf)
    return found if own - np.log(len(gates.boxes)) > searched else []


def _independent(target: Label, groups: np.ndarray) -> float:
    return 1.0 if target.is_paired else independent_share(groups)


def _of_a_parent(gates: "GatePool", target: Label) -> Node | None:
    """The gate whose share of a parent rises most closely with the label."""
    from orangecontrib.mil.search.populations.selection import best_child

    return best_child(gates, target.centred(target.residuals), target.centred)


def front_of_population(
    training: Training,
    target: Label,
    allowed: Collection[str],
    wanted: Preference,
    front: list[Found],
) -> list[Found]:
    """Its share at each threshold that no other beats, or else the `front` as it is."""
    positive, weights = target.values, target.weights
    chosen = wanted.chosen_of(front, positive)
    for candidate in _allowed(better_than(training, target, [chosen.rule]), target, allowed)[:1]:
        on_absence, (_, matches, totals) = not candidate.rises(target), candidate
        found: dict[tuple[int, int], Found] = {}
        for goal in (wanted, *(Preference(True, cost) for cost in 2.0 ** np.arange(-6, 7))):
            rule = share_rule(candidate, Goal(positive, goal, on_absence, weights))
            fires = rule.quantifier.is_met(matches, totals)
            errors = weights @ (positive & ~fires), weights @ (fires & ~positive)
            found.setdefault(counts := positives(fires, positive), Found(rule, *counts, *errors))
        best = [
            each
            for (tp, fp), each in found.items()
            if tp
            and fp < np.sum(~positive)
            and not any(a >= tp and b <= fp and (a, b) != (tp, fp) for a, b in found)
        ]
        plain = Goal(positive, wanted, on_absence)
        if any(not plain.rank(each.rule.quantifier, matches, totals)[0] for each in best):
            return best
    return front


def rules_of_populations(
    training: Training, target: Label, allowed: Collection[str], rivals: list[Rule]
) -> list[Rule]:
    """For a scorecard, in which a rule for the other class takes points away."""
    found = better_than(training, target, rivals) if "share" in searched_kinds((*allowed,)) else []
    goals = (
        Goal(target.values == each.rises(target), ACCURACY, False, target.weights) for each in found
    )
    return [*map(share_rule, found, goals)]


def terms_of_populations(
    training: Training, allowed: Collection[str], rivals: list[Term]
) -> list[Term]:
    rules = [term.rule for term in rivals]
    found = better_than(training, training.label, rules) if "share" in allowed else []
    return [Term(Rule(each.antecedent), SHARE) for each in found]


def share_rule(candidate: Candidate, goal: Goal) -> Rule:
    node, matches, totals = candidate
    return Rule(node, best_quantifier(goal, "share", matches, totals.clip(1)))


def _allowed(found: list[Candidate], target: Label, names: Collection[str]) -> list[Candidate]:
    return [each for each in found if "share" in kinds_allowed(names, not each.rises(target))]
