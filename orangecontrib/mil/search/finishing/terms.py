"""Weighing the few terms of a scorecard, and placing their thresholds on the raw values."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.linalg import orth

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import BagColumns, Comparison, Condition, numbers
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.stack import Stack
from orangecontrib.mil.rules.sums import VALUE, Term, values_of_terms
from orangecontrib.mil.rules.text import short_decimal
from orangecontrib.mil.search.refined.terms import DOUBT, TERM_COST, condition_cost

REACHES = (0.03, 0.004, 0.0005)  # how far a threshold may move in each round, as a share of values
LUCK = 4.0  # for a term and for each of its conditions, in units of χ²
STRICTER = 1.5  # than the search, which has to keep what may yet grow better
STEPS = 8  # each way
LEAST_GAIN = 1.0  # of a move, and as much again for each character of the new threshold


def weighed(
    terms: Sequence[Term], term_values: np.ndarray, y: np.ndarray
) -> tuple[np.ndarray, float]:
    """The weights and the intercept, by least squares. As far as the fit leaves noise, a weight
    is shrunk if few bags have its term, and by as much as a search for it could gain by luck."""
    centres = term_values.mean(axis=0)
    inputs, centred = term_values - centres, y - y.mean()
    usual = np.square(term_values).sum(axis=0) / np.maximum(
        np.count_nonzero(term_values, axis=0), 1
    )
    usual = np.where([term.form == VALUE for term in terms], inputs.var(axis=0), usual)
    gram, along, noise = inputs.T @ inputs, centred @ inputs, 1.0
    for _ in range(4):
        weights = np.linalg.solve(gram + np.diag(noise * DOUBT * usual + 1e-9), along)
        noise = np.var(centred - inputs @ weights) / (np.var(centred) + 1e-12) + 1e-9
    luck = LUCK * noise * centred.var() * np.array([1 + term.rule.n_conditions for term in terms])
    weights *= 1 / (1 + luck / (weights**2 * gram.diagonal() + 1e-12))
    return weights, float(y.mean() - centres @ weights)


class TermTuner:
    """Finishes terms on the raw values. The first `n_fixed` conditions of each rule are the user's
    own. Losses are in units of χ², with the costs of the search."""

    def __init__(
        self, instances: BagColumns, y: np.ndarray, n_fixed: int, progress: Progress
    ) -> None:
        self._instances, self._y = instances, y
        self._n_fixed, self._progress = n_fixed, progress

    def finished(self, terms: Sequence[Term]) -> list[Term]:
        """A threshold that is a little off leaves errors, which further terms were found to fit.
        So the terms are taken anew, the weightiest first, and each only if it still pays."""
        term_values = self._term_values(terms)
        say = np.abs(weighed(terms, term_values, self._y)[0]) * term_values.std(axis=0)
        kept: list[Term] = []
        for term in (terms[i] for i in np.argsort(-say, kind="stable")):
            term, merit = self._tuned(term, kept)
            kept += [term] if merit > 0 or not kept else []
        for place, term in enumerate(kept):
            kept[place] = self._tuned(term, kept[:place] + kept[place + 1 :])[0]
        return kept

    def _tuned(self, term: Term, others: Sequence[Term]) -> tuple[Term, float]:
        """With what it gains beyond its cost. A threshold moves only for a clearly better fit."""
        (rule, form), n_bags = term, len(self._y)
        basis = orth(np.column_stack([np.ones(n_bags), self._term_values(others)]))
        left = self._y - basis @ (self._y @ basis)
        total = left @ left + 1e-9

        def gains(rules: Sequence[Rule]) -> np.ndarray:
            new = self._term_values([Term(each, form) for each in rules])
            new -= basis @ (basis.T @ new)
            explained = (left @ new) ** 2 / (np.square(new).sum(axis=0) + 1e-6) / total
            return -n_bags * np.log1p(-explained.clip(max=1 - 1e-6))

        for position in range(self._n_fixed, rule.n_conditions):
            for reach in REACHES:
                moved = _moved(rule.conditions[position], self._instances, reach)
                rivals = [rule, *(rule.replacing(position, each) for each in moved)]
                costs = [0, *(LEAST_GAIN + len(str(each.threshold)) for each in moved)]
                rule = rivals[int(np.argmax(gains(rivals) - costs))]
        while True:
            shorter = [*map(rule.without, range(self._n_fixed, rule.n_conditions))]
            own, *without = gains([rule, *shorter])
            rival = max(without, default=0.0)
            unexplained = total / n_bags * np.exp(-rival / n_bags)
            if rival <= 0 or rival < own - condition_cost(n_bags, unexplained):
                break
            rule = shorter[int(np.argmax(without))]
        n_choices = TERM_COST + rule.n_conditions - self._n_fixed
        return Term(rule, form), own - n_choices * STRICTER * condition_cost(n_bags, total / n_bags)

    def _term_values(self, terms: Sequence[Term]) -> np.ndarray:
        stack = Stack([term.rule for term in terms], {})
        return values_of_terms(
            stack, [term.form for term in terms], self._instances, self._progress
        )


def _moved(condition: Condition, instances: BagColumns, reach: float) -> list[Comparison]:
    if not isinstance(condition, Comparison):
        return []
    values = np.unique(numbers(instances, condition.feature))
    values = values[~np.isnan(values)]
    steps = np.linspace(-1, 1, 2 * STEPS + 1) * max(STEPS, reach * len(values))
    above = np.unique(np.searchsorted(values, condition.threshold) + steps.round().astype(int))
    above = above[(above > 0) & (above < len(values))]
    cuts = short_decimal(values[above - 1], values[above]).tolist()
    return [replace(condition, threshold=cut) for cut in cuts]
