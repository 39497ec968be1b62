"""The viewer's cross-validation and test against chance, in forms that a workflow can keep."""

from dataclasses import astuple, dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.mil.bags.copies import bag_digests
from orangecontrib.mil.bags.folds import group_names, groups_of
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import bag_sizes, rule_features
from orangecontrib.mil.bags.target import positive_class
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.evaluation.cross_validation import BY_BATCH, CrossValidation, held_out
from orangecontrib.mil.evaluation.permutations import PermutationTest, permuted
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.learners.front import MOG3PMILearner
from orangecontrib.mil.learners.training import labelled_bags
from orangecontrib.mil.metrics import Counts, Errors
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.report.bag_sets import short_digest
from orangecontrib.mil.report.review import Review, TypedReview, review_of
from orangecontrib.mil.rules.rule import Rule

MOST_FOLDS, MOST_CHANCE_FOLDS = 10, 5
QUICK_CELLS, QUICK_BAGS, ONE_RULE_IS_FASTER = 20_000_000, 20_000, 10


@dataclass(frozen=True)
class Folds:
    """A cross-validation in `number` folds. `key` stands for the learner and the bags that gave it.

    The result's counts are means over the repeats, so that repeating narrows no interval, and its
    rules are texts, if each fold has one rule. `scores` are each labelled bag's for each target,
    again as a mean.
    """

    key: str
    number: int
    result: CrossValidation
    scores: list[list[float]]
    by_batch: bool = False  # whether each fold is a batch

    def of_target(self, target: str) -> CrossValidation:
        return self.result.per_class.get(target, self.result)

    def literals(self) -> dict[str, Any]:
        """A stored format."""
        own = {"key": self.key, "folds": self.number, "scores": self.scores}
        own |= {"by_batch": True} if self.by_batch else {}
        return own | _literals(self.result)

    @classmethod
    def of_literals(cls, kept: dict[str, Any], label: Label) -> "Folds":
        result = _result(kept, label)
        return cls(kept["key"], kept["folds"], result, kept["scores"], "by_batch" in kept)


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
    learner: BagLearner, bags: Table, repeats: int, by_batch: bool, progress: Progress
) -> Folds:
    number = (
        label_of(labelled_bags(bags)).batches.max() + 1 if by_batch else _n_folds(bags, MOST_FOLDS)
    )
    result, scores, _ = held_out(learner, bags, BY_BATCH if by_batch else number, repeats, progress)
    means = scores.mean(axis=0).tolist()
    return Folds(_key(learner, bags), int(number), _as_shown(result), means, by_batch)


def against_chance(
    learner: BagLearner, bags: Table, permutations: int, progress: Progress
) -> Chance:
    number = _n_folds(bags, MOST_CHANCE_FOLDS)
    result = permuted(learner, bags, permutations, number, progress)[0]
    return Chance(_key(learner, bags), number, result)


def takes_seconds(learner: BagLearner, bags: Table) -> bool:
    """Whether to cross-validate without being asked."""
    scale = 1 if isinstance(learner, MOG3PMILearner) else ONE_RULE_IS_FASTER
    n_fits = len(label_of(bags).targets()) * scale
    if len(bags) * n_fits > QUICK_BAGS:
        return False
    return count_instances(bags) * max(len(rule_features(bags)), 10) * n_fits <= QUICK_CELLS


def kept_checks(
    folds: dict[str, Any], chance: dict[str, Any], learner: BagLearner, bags: Table | None
) -> tuple[Folds | None, Chance | None]:
    """Those of these literals that came from this learner and these bags."""
    try:
        key = _key(learner, bags) if bags is not None and (folds or chance) else ""
    except MILError:
        return None, None
    return (
        Folds.of_literals(folds, label_of(bags)) if folds.get("key") == key else None,
        Chance.of_literals(chance) if chance.get("key") == key else None,
    )


def _n_folds(bags: Table, most: int) -> int:
    """No more than there are bags or groups."""
    return int(np.clip(groups_of(labelled_bags(bags)).max() + 1, 2, most))


def _key(learner: BagLearner, bags: Table) -> str:
    bags = labelled_bags(bags)
    label, features = label_of(bags), [var.name for var in rule_features(bags)]
    parts = [
        type(learner).__name__,
        sorted(learner.settings.items()),
        *(
            (learner.target_class or positive_class(label.var).value, label.classes)
            if label.classes
            else ()
        ),
        bags.Y.tolist(),
        features,
        bag_digests(bags, features).tolist(),
        group_names(bags),
        *[label.batches.tolist()] * bool(label.batches.any()),
    ]
    return short_digest(parts)


def _as_shown(result: CrossValidation) -> CrossValidation:
    return replace(
        result,
        chosen=result.chosen.averaged(result.n_repeats),
        curve=tuple(counts.averaged(result.n_repeats) for counts in result.curve),
        per_class={name: _as_shown(part) for name, part in result.per_class.items()},
        rules=tuple(str(rule) for rule in result.rules if isinstance(rule, Rule)),
        predictions=None,
    )


def _literals(result: CrossValidation) -> dict[str, Any]:
    return {
        "chosen": astuple(result.chosen),
        "curve": [astuple(counts) for counts in result.curve],
        "features": [(str(name), share) for name, share in result.feature_frequency.items()],
        "classes": [(name, _literals(part)) for name, part in result.per_class.items()],
        # NaN is no literal. It is the AUC of a class that no bag has.
        "by_repeat": {k: v for k, v in result.by_repeat.items() if not np.isnan(v).any()},
        "rules": result.rules,
        "intervals": {k: v for k, v in result.intervals.items() if np.isfinite(v).all()},
    }


def _result(kept: dict[str, Any], label: Label) -> CrossValidation:
    return CrossValidation(
        label.figures_type(*kept["chosen"]),
        tuple(Counts(*counts) for counts in kept["curve"]),
        dict(kept["features"]),
        {name: _result(part, label) for name, part in kept["classes"]},
        {name: tuple(figures) for name, figures in kept["by_repeat"].items()},
        tuple(kept["rules"]),
        intervals={name: (low, high) for name, (low, high) in kept.get("intervals", {}).items()},
    )


def upgraded_folds(kept: dict[str, Any]) -> dict[str, Any]:
    """From the literals of the viewer's settings of version 2, which had a form for each kind."""
    if "errors" in kept:
        *figures, _ = zip(*kept["errors"], strict=True)
        chosen = Errors.pooled(Errors(*each) for each in kept["errors"])
        by_repeat = dict(zip(("r2", "rmse", "mae"), figures, strict=True))
        own = {"chosen": astuple(chosen), "curve": [], "classes": [], "rules": ()}
    else:
        by_repeat = {"auc": kept["aucs"], "accuracy": kept["accuracies"]}
        own = {"classes": [(name, upgraded_folds(part)) for name, part in kept["classes"]]}
    same = {k: v for k, v in kept.items() if k not in ("errors", "aucs", "accuracies")}
    return same | own | {"by_repeat": by_repeat}


# --- All the work that grows with the bags, which the viewer does once for each set of inputs


class Opened(NamedTuple):
    review: Review | None = None
    folds: Folds | None = None
    chance: Chance | None = None


def count_instances(bags: Table | None) -> int:
    try:
        return 0 if bags is None else int(bag_sizes(bags).sum())
    except MILError:
        return 0  # The review will say what is wrong with the table.


def open_review(
    model: Any,
    data: Table | None,
    test: Table | None,
    target: str,
    align: bool,
    kept: tuple[dict, dict],
    progress: Progress,
) -> Opened:
    """`kept` has the literals of an earlier cross-validation and test against chance."""
    if model is not None:
        review = review_of(
            model, target=target, data=data, test=test, align=align, progress=progress
        )
        return Opened(review, *kept_checks(*kept, model.learner, data))
    return Opened(
        TypedReview.of_bags(data, test, target, progress) if count_instances(data) else None
    )
