"""Cross-validation of a learner on a label that is a number."""

from dataclasses import astuple, dataclass, field
from typing import Any, NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.amounts import has_numbers, wild_finding
from orangecontrib.mil.data.instances import bag_cells
from orangecontrib.mil.modelling.base_model import BagModel
from orangecontrib.mil.modelling.describing import held_out_numbers
from orangecontrib.mil.modelling.numbers.labels import Errors
from orangecontrib.mil.modelling.validation.scoring import frequencies
from orangecontrib.mil.storage import StoredRecord


@dataclass(frozen=True)
class NumericValidation(StoredRecord):
    """`repeats` has the errors of each repeat, which pools the held-out bags of its folds. `r2`,
    `rmse` and `mae` are their means. The other fields are as in `CrossValidation`."""

    repeats: tuple[Errors, ...]
    feature_frequency: dict[str, float]
    rules: tuple[Any, ...] = ()
    predictions: Table | None = field(default=None, compare=False, repr=False)
    stored_kind = "numeric validation"

    @property
    def errors(self) -> Errors:
        r2, rmse, mae, n = np.mean([*map(astuple, self.repeats)], axis=0).tolist()
        return Errors(r2, rmse, mae, round(n))

    @property
    def r2(self) -> float:
        return self.errors.r2

    @property
    def rmse(self) -> float:
        return self.errors.rmse

    @property
    def mae(self) -> float:
        return self.errors.mae


class NumericFold(NamedTuple):
    predicted: np.ndarray
    features: tuple[str, ...]
    rules: Any
    giveaway: str

    @classmethod
    def of(cls, model: BagModel, train: Table, unseen: Table) -> "NumericFold":
        used = model.used_features
        return cls(model.bag_scores(unseen), used, model.decisive_rules, model.giveaway_note(used))


def pooled_numbers(
    results: list[NumericFold], bags: Table, fold_of: np.ndarray
) -> NumericValidation:
    """`results` are those of each fold, repeat after repeat, and `fold_of` is repeats by bags."""
    predicted, n_folds = np.empty(fold_of.shape), len(results) // len(fold_of)
    for place, result in enumerate(results):
        repeat, fold = divmod(place, n_folds)
        predicted[repeat, fold_of[repeat] == fold] = result.predicted
    return NumericValidation(
        tuple(Errors.of(each, bags.Y) for each in predicted),
        frequencies([result.features for result in results]),
        tuple(result.rules for result in results),
        held_out_numbers(bags, predicted, fold_of),
    )


def wild_note(bags: Table) -> str:
    wild = has_numbers(bags) and wild_finding(
        bags.domain.class_var.name, bags.Y, bag_cells(bags).tolist()
    )
    return wild.message if wild else ""
