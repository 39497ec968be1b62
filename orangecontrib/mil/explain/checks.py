"""The viewer's cross-validation and test against chance, in forms that a workflow can keep."""

from dataclasses import astuple, dataclass, replace
from typing import Any

import numpy as np
from Orange.data import Table, Variable

from orangecontrib.mil.data.amounts import has_numbers
from orangecontrib.mil.data.copies import bag_digests
from orangecontrib.mil.data.folds import group_names, groups_of
from orangecontrib.mil.data.instances import rule_features
from orangecontrib.mil.data.target import positive_class
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.explain.bags import short_digest
from orangecontrib.mil.modelling.base_learner import BagLearner
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.modelling.numbers.labels import Errors
from orangecontrib.mil.modelling.running.jobs import ProgressCallback
from orangecontrib.mil.modelling.training import labelled_bags
from orangecontrib.mil.modelling.validation.crossing import CrossValidation, held_out
from orangecontrib.mil.modelling.validation.numbers import NumericValidation
from orangecontrib.mil.modelling.validation.permuting import PermutationTest, permuted
from orangecontrib.mil.rules.rule import Rule

MOST_FOLDS, MOST_CHANCE_FOLDS = 10, 5


@dataclass(frozen=True)
class Folds:
    """`key` stands for the learner and the bags that gave the result.

    The result's counts are means over the repeats, so that repeating narrows no interval, and its
    rules are texts, if each fold has one rule. `scores` are each labelled bag's, again as a mean:
    of the target class or, with many, of each.
    """

    key: str
    number: int
    result: CrossValidation
    scores: list[list[float]]

    @property
    def repeats(self) -> int:
        return len(self.result.accuracies)

    def literals(self) -> dict[str, Any]:
        """A stored format."""
        own = {"key": self.key, "folds": self.number, "scores": self.scores}
        return own | _literals(self.result)

    @classmethod
    def of_literals(cls, kept: dict[str, Any]) -> "Folds":
        return cls(kept["key"], kept["folds"], _result(kept), kept["scores"])


@dataclass(frozen=True)
class NumericFolds(Folds):
    """The scores are predictions."""

    result: Any  # a NumericValidation

    @property
    def repeats(self) -> int:
        return len(self.result.repeats)

    def literals(self) -> dict[str, Any]:
        """A stored format. Labels that can be cross-validated differ, so no R² is NaN."""
        return {
            "key": self.key,
            "folds": self.number,
            "scores": self.scores,
            "errors": [astuple(each) for each in self.result.repeats],
            "features": list(self.result.feature_frequency.items()),
        }

    @classmethod
    def of_literals(cls, kept: dict[str, Any]) -> "Folds":
        repeats = tuple(Errors(*each) for each in kept["errors"])
        result = NumericValidation(repeats, dict(kept["features"]))
        return cls(kept["key"], kept["folds"], result, kept["scores"])


@dataclass(frozen=True)
class Chance:
    """A permutation test in `number` folds. `key` is as for `Folds`."""

    key: str
    number: int
    result: PermutationTest

    def literals(self) -> dict[str, Any]:
        """A stored format."""
        own = {"key": self.key, "folds": self.number}
        return own | vars(self.result) | {"null": self.result.null.tolist()}

    @classmethod
    def of_literals(cls, kept: dict[str, Any]) -> "Chance":
        null, measure = np.array(kept["null"]), kept.get("measure", "AUC")
        result = PermutationTest(kept["score"], null, kept["smallest_p_value"], measure)
        return cls(kept["key"], kept["folds"], result)


def cross_validate(
    learner: BagLearner, bags: Table, repeats: int, callback: ProgressCallback
) -> Folds:
    number = _n_folds(bags, MOST_FOLDS)
    result = held_out(learner, bags, number, repeats, callback)[0]
    assert result.predictions is not None
    if has_numbers(bags):
        means = result.predictions.metas[:, 1].astype(float).reshape(repeats, -1, 1).mean(axis=0)
        shown = replace(result, rules=(), predictions=None)
        return NumericFolds(_key(learner, bags), number, shown, means.tolist())
    columns = slice(1, 1 + len(result.per_class)) if result.per_class else slice(1)
    scores = np.mean(np.split(result.predictions.X[:, columns], repeats), axis=0)
    return Folds(_key(learner, bags), number, _as_shown(result), scores.tolist())


def against_chance(
    learner: BagLearner, bags: Table, permutations: int, callback: ProgressCallback
) -> Chance:
    number = _n_folds(bags, MOST_CHANCE_FOLDS)
    result = permuted(learner, bags, permutations, number, callback)[0]
    return Chance(_key(learner, bags), number, result)


def kept_checks(
    folds: dict[str, Any], chance: dict[str, Any], learner: BagLearner, bags: Table | None
) -> tuple[Folds | None, Chance | None]:
    """Those of these literals that came from this learner and these bags."""
    try:
        key = _key(learner, bags) if bags is not None and (folds or chance) else ""
    except MILError:
        return None, None
    kind = NumericFolds if "errors" in folds else Folds
    return (
        kind.of_literals(folds) if folds.get("key") == key else None,
        Chance.of_literals(chance) if chance.get("key") == key else None,
    )


def _n_folds(bags: Table, most: int) -> int:
    """No more than there are bags or groups."""
    return int(np.clip(groups_of(labelled_bags(bags)).max() + 1, 2, most))


def _key(learner: BagLearner, bags: Table) -> str:
    bags = labelled_bags(bags)
    class_var, features = bags.domain.class_var, [var.name for var in rule_features(bags)]
    parts = [
        type(learner).__name__,
        sorted(learner.settings.items()),
        *(() if has_numbers(bags) else _classes(learner, class_var)),
        bags.Y.tolist(),
        features,
        bag_digests(bags, features).tolist(),
        group_names(bags),
    ]
    return short_digest(parts)


def _classes(learner: BagLearner, class_var: Variable) -> tuple:
    return learner.target_class or positive_class(class_var).value, class_var.values


def _as_shown(result: CrossValidation) -> CrossValidation:
    def mean(counts: Counts) -> Counts:
        return Counts(*(n / len(result.accuracies) for n in astuple(counts)))

    return replace(
        result,
        chosen=mean(result.chosen),
        curve=tuple(map(mean, result.curve)),
        per_class={name: _as_shown(part) for name, part in result.per_class.items()},
        rules=tuple(str(rule) for rule in result.rules if isinstance(rule, Rule)),
        predictions=None,
    )


def _literals(result: CrossValidation) -> dict[str, Any]:
    return {
        "chosen": astuple(result.chosen),
        "curve": [astuple(counts) for counts in result.curve],
        "features": list(result.feature_frequency.items()),
        "classes": [(name, _literals(part)) for name, part in result.per_class.items()],
        "accuracies": result.accuracies,
        "aucs": [area for area in result.aucs if not np.isnan(area)],  # NaN is no literal
        "rules": result.rules,
    }


def _result(kept: dict[str, Any]) -> CrossValidation:
    return CrossValidation(
        Counts(*kept["chosen"]),
        tuple(Counts(*counts) for counts in kept["curve"]),
        dict(kept["features"]),
        {name: _result(part) for name, part in kept["classes"]},
        *(tuple(kept[name]) for name in ("accuracies", "aucs", "rules")),
    )
