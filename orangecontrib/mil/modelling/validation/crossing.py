"""Cross-validating a learner's whole procedure, the choice from the front included."""

import warnings
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
from Orange.data import Table
from Orange.util import dummy_callback

from orangecontrib.mil.data.amounts import has_numbers
from orangecontrib.mil.data.folds import assign_folds
from orangecontrib.mil.errors import MILWarning
from orangecontrib.mil.modelling.base_learner import BagLearner
from orangecontrib.mil.modelling.base_model import BagModel
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.modelling.describing import held_out_table
from orangecontrib.mil.modelling.mixing import auc
from orangecontrib.mil.modelling.options import number_option
from orangecontrib.mil.modelling.running.jobs import ProgressCallback, is_light, run_jobs
from orangecontrib.mil.modelling.training import labelled_bags
from orangecontrib.mil.modelling.validation.numbers import NumericFold, pooled_numbers, wild_note
from orangecontrib.mil.modelling.validation.scoring import frequencies, mean_auc, require_ours
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.storage import StoredRecord

COSTS = tuple(2.0 ** np.arange(-5, 5.5, 0.5))  # of a miss, once the classes weigh the same
MOST_REPEATS = 100


@dataclass(frozen=True)
class CrossValidation(StoredRecord):
    """Counts of held-out bags, pooled over folds that each learned and chose their own rule.

    Each repeat counts each bag once more. `curve` has the distinct counts for costs of a miss from
    low to high, by sensitivity. `feature_frequency` is the share of the folds whose models use each
    feature. With many classes, `chosen` and `curve` pool the classes that `per_class` holds apart.

    `accuracies` and `aucs` have a figure for each repeat, `predictions` a row for each bag in each
    repeat, and `rules` each fold's `decisive_rules`. Results of format version 1 have none of them.
    """

    chosen: Counts
    curve: tuple[Counts, ...]
    feature_frequency: dict[str, float]
    per_class: dict[str, "CrossValidation"] = field(default_factory=dict)
    accuracies: tuple[float, ...] = ()
    aucs: tuple[float, ...] = ()
    rules: tuple[Any, ...] = ()
    predictions: Table | None = field(default=None, compare=False, repr=False)
    stored_kind = "cross-validation"
    format_version = 2

    @property
    def auc(self) -> float:
        """The mean over the repeats, each of which pools the scores of its folds."""
        return float(np.mean(self.aucs)) if self.aucs else np.nan


@dataclass(frozen=True, eq=False)
class _Answers:
    """One fold's answers for one class."""

    positive: np.ndarray
    scores: np.ndarray
    at_costs: np.ndarray  # costs by bags
    features: set[str]
    rules: Any


@dataclass(frozen=True, eq=False)
class _Fold:
    probabilities: np.ndarray  # held-out bags by classes
    answers: dict[str, _Answers]
    giveaway: str

    @classmethod
    def of(cls, model: BagModel, train: Table, unseen: Table) -> "_Fold":
        answers = {}
        for target, member in model.members.items():
            positive = member.labels_of(train)[1]
            scores = member.bag_scores(unseen)
            answers[target] = _Answers(
                member.labels_of(unseen)[1],
                scores,
                member.operating_points(unseen, COSTS, positive.sum() / (~positive).sum()),
                set(member.used_features),
                member.decisive_rules,
            )
        scores = np.column_stack([each.scores for each in answers.values()])
        return cls(model.probabilities(scores), answers, model.giveaway_note(model.used_features))


def cross_validate_front(
    learner: BagLearner,
    bags: Table,
    *,
    folds: int = 10,
    progress_callback: ProgressCallback | None = None,
    repeats: int = 1,
) -> Any:
    """Stratified cross-validation that keeps groups together. It scores the procedure, not one
    rule. Each repeat deals the folds anew. The learner's `n_jobs` folds run at once.

    The result is a `CrossValidation` or, if the label is a number, a `NumericValidation`.
    """
    require_ours(learner, "cross_validate_front")
    result, notes = held_out(learner, bags, folds, repeats, progress_callback or dummy_callback)
    for note in notes:
        warnings.warn(note, MILWarning, stacklevel=2)
    return result


def held_out(
    learner: BagLearner, bags: Table, folds: int, repeats: int, callback: ProgressCallback
) -> tuple[Any, list[str]]:
    """The result, and the warnings as texts."""
    repeats = number_option("repeats", repeats, 1, MOST_REPEATS)
    bags, seed = labelled_bags(bags, learner.incompatibility_reason), learner.random_state
    seeds = [None if seed is None else int(seed) + (repeat << 32) for repeat in range(repeats)]
    fold_of = np.array([assign_folds(bags, folds, seed) for seed in seeds])
    tests = [dealt == fold for dealt in fold_of for fold in range(folds)]
    results = run_jobs(
        _fold, (learner, bags), tests, learner.n_jobs, callback, light=is_light(bags)
    )
    giveaway = max((fold.giveaway for fold in results), key=len)
    notes = [learner.guess_note(bags.domain.class_var), giveaway, wild_note(bags)]
    pooled = pooled_numbers if has_numbers(bags) else _pooled_classes
    return pooled(results, bags, fold_of), [*filter(None, notes)]


def _fold(data: tuple[BagLearner, Table], test: np.ndarray, report: Checkpoint) -> Any:
    learner, bags = data
    train = bags[~test]
    model, _ = learner.learn(train, lambda done, status="": report(done))
    return (NumericFold if model.is_numeric else _Fold).of(model, train, bags[test])


def _pooled_classes(results: list[_Fold], bags: Table, fold_of: np.ndarray) -> CrossValidation:
    folds, targets = len(results) // len(fold_of), list(results[0].answers)
    probabilities = np.empty((*fold_of.shape, len(bags.domain.class_var.values)))
    for place, result in enumerate(results):
        repeat, fold = divmod(place, folds)
        probabilities[repeat, fold_of[repeat] == fold] = result.probabilities
    parts = {t: _of_class([fold.answers[t] for fold in results], folds) for t in targets}
    whole = (
        parts[targets[0]] if len(targets) == 1 else _of_all(results, parts, probabilities, bags.Y)
    )
    return replace(whole, predictions=held_out_table(bags, probabilities, fold_of, targets))


def _of_class(answers: list[_Answers], folds: int) -> CrossValidation:
    """`answers` are those of each fold, repeat after repeat."""
    repeats = [_joined(answers[start : start + folds]) for start in range(0, len(answers), folds)]
    return replace(
        _pooled([[each] for each in answers]),
        accuracies=tuple(float(np.mean((scores > 0.5) == truth)) for scores, truth in repeats),
        aucs=tuple(auc(*repeat) for repeat in repeats),
        rules=tuple(each.rules for each in answers),
    )


def _of_all(
    folds: list[_Fold], parts: dict[str, CrossValidation], probabilities: np.ndarray, y: np.ndarray
) -> CrossValidation:
    return replace(
        _pooled([[*fold.answers.values()] for fold in folds]),
        per_class=parts,
        accuracies=tuple((probabilities.argmax(axis=2) == y).mean(axis=1).tolist()),
        aucs=tuple(mean_auc(repeat, y) for repeat in probabilities),
        rules=tuple({name: each.rules for name, each in fold.answers.items()} for fold in folds),
    )


def _joined(parts: list[_Answers]) -> tuple[np.ndarray, np.ndarray]:
    return np.concatenate([p.scores for p in parts]), np.concatenate([p.positive for p in parts])


def _pooled(folds: list[list[_Answers]]) -> CrossValidation:
    parts = [part for fold in folds for part in fold]
    scores, positive = _joined(parts)
    curve = {Counts.of(row, positive) for row in np.hstack([part.at_costs for part in parts])}
    return CrossValidation(
        Counts.of(scores > 0.5, positive),
        tuple(sorted(curve, key=lambda c: (c.tp, c.tn))),
        frequencies([set().union(*(p.features for p in fold)) for fold in folds]),
    )
