"""Rules of a sum or a mean, as rivals to those that a search has found for classes."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy.linalg import orth

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.margins import bag_scores
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.aggregates import Measures, gains_beside, values_of, with_threshold
from orangecontrib.mil.search.finishing.thresholds import Goal, positives
from orangecontrib.mil.search.problem import Found, Preference, problem_columns

REACH = 2.0  # standard deviations, beyond which a bag's value has no further say
CONDITION_COST = 0.09  # in errors, for each square root of the number of bags. The feature is one
BEHIND = 0.03  # in AUC: so far behind the searched rule, a sum is no rival
AHEAD = 0.5  # in AUC, over the square root of the number of bags: more than luck
MOST_SUMMED = 3  # sums and means that are offered to a scorecard
COSTS = 2.0 ** np.arange(-3, 4)  # of a miss, for the thresholds on a front


def aggregate_rules(
    measures: Measures, target: Label, n: int, progress: Progress
) -> Iterator[tuple[Rule, np.ndarray, bool]]:
    """Up to n, each for what those before it leave. With the bags' values, and whether the high
    ones are of the target."""
    problem, own = measures.problem, target[measures.seen]
    instances = problem_columns(problem, problem.rows, np.diff(problem.offsets))
    inputs = [np.ones(len(own.y))]
    for _ in range(n if measures.names and own.varies else 0):
        basis, y = orth(np.column_stack(inputs)), own.centred(own.residuals)
        left = y - basis @ (y @ basis)
        if not (best := measures.best(gains_beside(left, basis, REACH), progress)):
            return
        values = values_of(rule := measures.rule(best), instances)
        seen = np.nan_to_num(values[measures.seen])
        if best.merit <= 0 or not seen.std():
            return
        inputs.append(((seen - seen.mean()) / seen.std()).clip(-REACH, REACH))
        yield rule, values, bool(inputs[-1] @ left > 0)


def front_with_aggregate(
    training: Training, target: Label, wanted: Preference, front: list[Found], progress: Progress
) -> list[Found]:
    """The front as it is, unless a sum or a mean would be chosen from it.

    One has few things to fit. So if it ranks the bags clearly better than the searched rule does,
    it wins wherever their errors are within chance of each other. Else a count wins the tie.
    """
    if not (best := next(aggregate_rules(training.measures, target, 1, progress), None)):
        return front
    (rule, values, is_high), positive, index = best, target.values, training.prepared
    searched, root = wanted.chosen_of(front, positive), len(positive) ** 0.5
    instances = problem_columns(index.problem, index.problem.rows, np.diff(index.problem.offsets))
    lead = target.score(np.nan_to_num(values if is_high else -values, nan=-np.inf))
    lead -= target.score(bag_scores(searched.rule, instances, index.scales))
    if lead <= -BEHIND:
        return front
    is_ahead, found = lead > AHEAD / root, dict[tuple[int, int], Found]()
    luck = CONDITION_COST * root * (1 + rule.n_conditions) / 2
    for goal in (wanted, *(Preference(True, cost) for cost in COSTS)):
        if own := with_threshold(
            rule, values, Goal(positive, goal, False, target.weights), is_high
        ):
            fires = own.fires(instances)
            errors = np.array([positive & ~fires, fires & ~positive]) @ target.weights
            if is_ahead and not rule.n_conditions:
                errors = (errors - np.sqrt(errors)).clip(0)
            counts = positives(fires, positive)
            found.setdefault(counts, Found(own, *counts, *(errors + luck)))
    chosen = wanted.chosen_of([*front, *found.values()], positive)
    n_wrong, rival = (positive.sum() - each.tp + each.fp for each in (chosen, searched))
    is_tie = not is_ahead and n_wrong >= rival - rival**0.5
    if not chosen.rule.aggregate or (
        is_tie and searched.rule.n_conditions <= rule.n_conditions + 3
    ):
        return front
    return _unbeaten([*found.values(), *front], chosen)


def _unbeaten(found: Sequence[Found], chosen: Found) -> list[Found]:
    """The chosen rule stays, though a longer one may fit the training bags better."""

    def point(each: Found) -> tuple[int, int, int]:
        return each.tp, -each.fp, -each.rule.n_conditions

    points = {point(each): each for each in [*found[::-1], chosen]}
    return [
        each
        for own, each in points.items()
        if each is chosen
        or not any(other != own and np.all(np.greater_equal(other, own)) for other in points)
    ]


def rules_for_scorecard(
    measures: Measures, target: Label, n: int, progress: Progress
) -> list[Rule]:
    """A few thresholds of each. They ask for much, and may speak against the target."""
    rules = []
    for rule, values, is_high in aggregate_rules(measures, target, min(n, MOST_SUMMED), progress):
        for cost in (0.25, 1, 4):
            goal = Goal(target.values == is_high, Preference(True, cost), False, target.weights)
            rules.append(with_threshold(rule, values, goal, True))
    return [*dict.fromkeys(filter(None, rules))]
