"""The tables that the viewer sends on."""

from collections.abc import Collection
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

from orangecontrib.mil.bags.annotating import with_metas
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.base import AddedColumns
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.report.bag_sets import BagSet, Outcome, Source, Verdicts
from orangecontrib.mil.report.checks import Chance, Folds
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.picks import Choice
from orangecontrib.mil.report.review import Review


def rules_table(choice: Choice) -> Table:
    review, rules = choice.review, choice.rules
    numbers: dict[str, list[Any]] = {"Conditions": [scored.rule.n_conditions for scored in rules]}
    numbers |= description_of(review).rule_numbers(rules)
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


def with_outcomes(
    bags: Table, verdicts: Verdicts | None, model: BagModel, held_out: AddedColumns
) -> Table:
    """The bags, still whole, with the model's figures among their metas."""
    outcome = DiscreteVariable("Outcome", tuple(map(str, Outcome)))
    figures = {outcome: verdicts.outcomes.astype(float)} if verdicts else {}
    return with_metas(bags, figures | model.bag_figures(bags) | held_out)


def held_out_columns(folds: Folds, review: Review) -> AddedColumns:
    """For the bags on Data: what the folds that had not seen them made of them. The prediction is
    the whole model's, and any score that of the target under review."""
    bags, scores = review.bag_sets[review.data_source], np.array(folds.scores)
    # The folds knew the classes of these bags, which may be others than the model's.
    label = label_of(bags.bags)
    targets = label.targets(review.target)
    whole = targets[0] if len(targets) == 1 else label
    place = [target.name for target in targets].index(review.target) if len(targets) > 1 else 0
    prediction, *_ = whole.columns(whole.predictions(scores), None).items()
    own = targets[place]
    _, *others = own.columns(own.predictions(scores[:, [place]]), None).items()
    added = {}
    for var, values in (prediction, *others):
        column = np.full(len(bags.ids), np.nan)
        column[bags.labelled] = values
        added[var.copy(name=f"Held-out {var.name.lower()}")] = column
    return added


def validation_table(folds: Folds | None, chance: Chance | None, review: Review) -> Table:
    """A row for each held-out figure, of the target class or of each of many classes."""
    rows = review.words.figure_rows(folds.result, review.worth[Source.FOLDS]) if folds else {}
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
