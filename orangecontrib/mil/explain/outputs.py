"""The tables that the viewer sends on."""

from collections.abc import Collection
from dataclasses import astuple
from functools import singledispatch
from typing import Any

import numpy as np
from Orange.data import (
    ContinuousVariable,
    DiscreteVariable,
    Domain,
    StringVariable,
    Table,
    Variable,
)

from orangecontrib.mil.explain.bags import BagSet, Outcome, Verdicts
from orangecontrib.mil.explain.checks import Chance, Folds
from orangecontrib.mil.explain.picks import Choice
from orangecontrib.mil.explain.rates import rates_of
from orangecontrib.mil.explain.review import Review
from orangecontrib.mil.modelling.base_model import BagModel
from orangecontrib.mil.modelling.describing import Added, bag_figures, with_metas
from orangecontrib.mil.modelling.validation.numbers import NumericValidation


def rules_table(choice: Choice) -> Table:
    review, rules = choice.review, choice.rules
    numbers = {"Conditions": [scored.rule.n_conditions for scored in rules]}
    numbers |= review.rule_numbers(rules)
    metas: dict[Variable, list[Any]] = {StringVariable("Rule"): [scored.text for scored in rules]}
    for name, marks in choice.rule_marks().items():
        metas[DiscreteVariable(name, ("No", "Yes"))] = [*map(float, marks)]
    table = Table.from_numpy(
        Domain([ContinuousVariable(name) for name in numbers], metas=list(metas)),
        np.array(list(numbers.values()), float).T.copy(),
        metas=np.array(list(metas.values()), object).T.copy(),
    )
    table.name = f"Rules for {review.target}"
    return table


def selected_rows(
    bags: BagSet, verdicts: Verdicts, outcome: Outcome | None, ids: Collection[str]
) -> list[int]:
    """The listed bags that have these ids; failing that, all of a picked outcome."""
    listed, wanted = verdicts.bags_with(outcome).tolist(), set(ids)
    rows = [bag for bag in listed if bags.ids[bag] in wanted]
    return rows if rows or outcome is None else listed


def with_outcomes(bags: Table, verdicts: Verdicts, model: BagModel, held_out: Added) -> Table:
    """The bags, still whole, with the model's figures among their metas."""
    outcome = DiscreteVariable("Outcome", tuple(map(str, Outcome)))
    figures = {} if model.is_numeric else {outcome: verdicts.outcomes.astype(float)}
    return with_metas(bags, figures | bag_figures(model, bags) | held_out)


def held_out_columns(folds: Folds, review: Review) -> Added:
    """For the bags on Data: what the folds that had not seen them made of them."""
    bags = review.bag_sets[review.data_source]
    if not review.has_outcomes:
        column = np.full(len(bags.ids), np.nan)
        column[bags.labelled] = np.ravel(folds.scores)
        return {ContinuousVariable("Held-out prediction"): column}
    classes, scores = bags.bags.domain.class_var.values, np.array(folds.scores)
    if folds.result.per_class:
        predicted, score = scores.argmax(axis=1), scores[:, classes.index(review.target)]
    else:
        target, score = classes.index(review.target), scores[:, 0]
        predicted = np.where(score > 0.5, target, 1 - target)
    columns = np.full((2, len(bags.ids)), np.nan)
    columns[:, bags.labelled] = predicted, score
    made = DiscreteVariable("Held-out prediction", classes), ContinuousVariable("Held-out score")
    return dict(zip(made, columns, strict=True))


def validation_table(folds: Folds | None, chance: Chance | None, review: Review) -> Table:
    """A row for each held-out figure, of the target class or of each of many classes."""
    rows = _rows(folds.result, review.target) if folds else {}
    if chance:
        rows["", "p, against chance"] = [chance.result.p_value, *[np.nan] * 5]
    titles = ("Value", "Low (95%)", "High (95%)", "Right", "Bags", "SD over repeats")
    table = Table.from_numpy(
        Domain(
            [*map(ContinuousVariable, titles)], metas=[*map(StringVariable, ("Class", "Figure"))]
        ),
        np.array(list(rows.values())),
        metas=np.array(list(rows), object),
    )
    table.name = "Cross-validation"
    return table


@singledispatch
def _rows(result: Any, target: str) -> dict[tuple[str, str], list[float]]:
    rows = {}
    for name, part in (result.per_class or {target: result}).items():
        for figure, rate in rates_of(part.chosen).items():
            spread = _spread(part.accuracies if figure == "accuracy" else ())
            rows[name, figure] = [rate.value, *rate.interval, rate.count, rate.total, spread]
        rows[name, "AUC"] = [part.auc, *[np.nan] * 4, _spread(part.aucs)]
    return rows


@_rows.register
def _(result: NumericValidation, target: str) -> dict[tuple[str, str], list[float]]:
    *figures, n_bags = np.array([*map(astuple, result.repeats)]).T
    return {
        (target, name): [values.mean(), *[np.nan] * 3, n_bags[0], _spread(values)]
        for name, values in zip(("R²", "RMSE", "MAE"), figures, strict=True)
    }


def _spread(figures: Collection[float]) -> float:
    return float(np.std(list(figures), ddof=1)) if len(figures) > 1 else np.nan
