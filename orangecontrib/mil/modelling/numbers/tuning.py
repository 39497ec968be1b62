"""Weighing the few terms of a scorecard, and placing their thresholds on the raw values."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.rules.conditions import Comparison, Condition, numbers
from orangecontrib.mil.rules.stack import Stack
from orangecontrib.mil.rules.sums import Term, amounts_of
from orangecontrib.mil.search.index.decimals import short_decimal
from orangecontrib.mil.search.sums.terms import DOUBT

REACHES = (0.03, 0.004, 0.0005)  # how far a threshold may move in each round, as a share of values
STEPS = 8  # each way
LEAST_GAIN = 6.0  # in units of χ²


def weighed(amounts: np.ndarray, aims: np.ndarray) -> tuple[np.ndarray, float]:
    """The weights and the intercept, by least squares. As far as the fit leaves noise, the weight
    of a term that few bags have is shrunk."""
    centres = amounts.mean(axis=0)
    inputs, centred = amounts - centres, aims - aims.mean()
    usual = np.square(amounts).sum(axis=0) / np.maximum(np.count_nonzero(amounts, axis=0), 1)
    gram, along, noise = inputs.T @ inputs, centred @ inputs, 1.0
    for _ in range(4):
        weights = np.linalg.solve(gram + np.diag(noise * DOUBT * usual + 1e-9), along)
        noise = np.var(centred - inputs @ weights) / (np.var(centred) + 1e-12) + 1e-9
    return weights, float(aims.mean() - centres @ weights)


def tuned(
    terms: Sequence[Term],
    n_fixed: int,
    instances: BagColumns,
    aims: np.ndarray,
    pause: Callable[[], None],
) -> list[Term]:
    """A threshold leaves its cut only for a clearly better fit. The first `n_fixed` conditions of
    each rule are the user's own."""

    def amounts(some: Sequence[Term]) -> np.ndarray:
        rules, forms = zip(*some, strict=True)
        return amounts_of(Stack(rules, {}), forms, instances, pause)

    terms = list(terms)
    for place, (rule, form) in enumerate(terms):
        others = np.delete(amounts(terms), place, axis=1)
        basis = np.linalg.qr(np.column_stack([np.ones(len(aims)), others]))[0]
        left = aims - basis @ (aims @ basis)
        for position in range(n_fixed, rule.n_conditions):
            for reach in REACHES:
                moved = _moved(rule.conditions[position], instances, reach)
                rivals = [rule, *(rule.replacing(position, each) for each in moved)]
                new = amounts([Term(each, form) for each in rivals])
                new -= basis @ (basis.T @ new)
                squares = left @ left - (left @ new) ** 2 / (np.square(new).sum(axis=0) + 1e-9)
                losses = len(aims) * np.log(np.maximum(squares, 1e-6))
                losses[0] -= LEAST_GAIN
                rule = rivals[int(losses.argmin())]
        terms[place] = Term(rule, form)
    return terms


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
