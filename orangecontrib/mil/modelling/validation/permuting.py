"""Whether a learner does better than it would if the labels had nothing to do with the bags.

The folds are dealt without a look at the labels. They can then stay the same under every
permutation, so that each is prepared once, and yet the true labels are just one more permutation.
Stratified folds would suit the true labels alone, and make p too small.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import joblib
import numpy as np
from Orange.data import Table
from Orange.util import dummy_callback

from orangecontrib.mil.data.amounts import are_wild, has_numbers
from orangecontrib.mil.data.folds import assign_folds, deal_folds, groups_of
from orangecontrib.mil.errors import MILWarning
from orangecontrib.mil.modelling.base_learner import BagLearner
from orangecontrib.mil.modelling.options import number_option
from orangecontrib.mil.modelling.running.jobs import ProgressCallback, is_light, run_jobs
from orangecontrib.mil.modelling.training import labelled_bags, prepare, with_labels
from orangecontrib.mil.modelling.validation.numbers import wild_note
from orangecontrib.mil.modelling.validation.scoring import require_ours
from orangecontrib.mil.modelling.validation.shuffling import NumberShuffler, Shuffler
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.storage import StoredRecord

MOST_PERMUTATIONS = 100_000
SIGNIFICANT = 0.05
AUC_DECIMALS = 12  # equal areas that were summed in another order are still a tie


@dataclass(frozen=True, eq=False)
class PermutationTest(StoredRecord):
    """`score` is the held-out `measure`, AUC or for numbers R², and `null` has one for each
    permutation of the labels.

    `smallest_p_value` is the least that so many permutations of so few bags can show.
    """

    score: float
    null: np.ndarray
    smallest_p_value: float
    measure: str = "AUC"
    stored_kind = "permutation test"
    format_version = 2

    @property
    def p_value(self) -> float:
        """The true labels count as one permutation, so it is never 0."""
        as_good = int(np.sum(self.null >= self.score))
        return max((1 + as_good) / (1 + len(self.null)), self.smallest_p_value)


def permutation_test(
    learner: BagLearner,
    bags: Table,
    *,
    permutations: int = 200,
    folds: int = 5,
    progress_callback: ProgressCallback | None = None,
) -> PermutationTest:
    """Cross-validates the whole fit for the true labels, and for each permutation of them.

    Groups, and copies of a bag, swap their labels whole; a group that has several classes shuffles
    them within itself. Numbers are swapped among groups of one size, and shuffled within each. The
    learner's `n_jobs` fits run at once.
    """
    require_ours(learner, "permutation_test")
    result, notes = permuted(
        learner, bags, permutations, folds, progress_callback or dummy_callback
    )
    for note in notes:
        warnings.warn(note, MILWarning, stacklevel=2)
    return result


def permuted(
    learner: BagLearner, bags: Table, permutations: int, folds: int, callback: ProgressCallback
) -> tuple[PermutationTest, list[str]]:
    """The result, and the warnings as texts."""
    permutations = number_option("permutations", permutations, 1, MOST_PERMUTATIONS)
    bags = labelled_bags(bags, learner.incompatibility_reason)
    assign_folds(bags, folds)  # refuses bags that cannot be cross-validated
    groups, is_numeric = groups_of(bags, folds), has_numbers(bags)
    fold_of = deal_folds(groups, np.zeros_like(groups), folds, learner.random_state)
    shuffler = (
        NumberShuffler(groups, bags.Y) if is_numeric else Shuffler(groups, bags.Y.astype(int))
    )
    seeds = np.random.SeedSequence(learner.random_state).spawn(permutations)
    # As many jobs as fill the workers evenly; each prepares its fold anew.
    n_parts = math.lcm(folds, joblib.effective_n_jobs(learner.n_jobs)) // folds
    parts = np.array_split(np.array([None, *seeds]), min(n_parts, permutations))
    jobs = [(fold_of == fold, part) for part in parts for fold in range(folds)]
    results = iter(
        run_jobs(
            _scores, (learner, bags, shuffler), jobs, learner.n_jobs, callback, light=is_light(bags)
        )
    )
    by_fold, areas = np.argsort(fold_of, kind="stable"), []
    for part in parts:
        scores = np.concatenate([next(results) for _ in range(folds)], axis=1)
        areas += [
            round(shuffler.score(pooled, shuffler.labels(seed)[by_fold]), AUC_DECIMALS)
            for seed, pooled in zip(part, scores, strict=True)
        ]
    smallest = 1 / min(permutations + 1, shuffler.n_labellings)
    result = PermutationTest(areas[0], np.array(areas[1:]), smallest, shuffler.measure)
    notes = [learner.guess_note(bags.domain.class_var), _too_few(shuffler), wild_note(bags)]
    return result, [*filter(None, notes)]


def _scores(data: tuple[Any, Table, Shuffler], job: tuple, report: Checkpoint) -> np.ndarray:
    """Permutations by the fold's held-out bags by classes, of which numbers have one."""
    (learner, bags, shuffler), (test, seeds) = data, job
    train, unseen, steps = bags[~test], bags[test], list(learner.active_preprocessors)
    is_numeric, training = has_numbers(bags), None
    width, kind = (1, float) if is_numeric else (len(bags.domain.class_var.values), np.float32)
    scores = np.zeros((len(seeds), len(unseen), width), kind)
    for place, seed in enumerate(seeds):
        y = shuffler.labels(seed)[~test]
        if y.min() == y.max():  # nothing to learn but the one label
            scores[place] = y[0] if is_numeric else np.arange(width) == y[0]
            continue
        # A preprocessor may look at the labels, and a wild one takes its bag out.
        is_whole = training is not None and len(training.bags) == len(y)
        if training and is_whole and not steps and not (is_numeric and are_wild(y).any()):
            training = training.with_labels(y)
        else:
            training = prepare(with_labels(train, y), steps)
        model = learner.fit_to_score(
            training, lambda done, _="", at=place: report((at + done) / len(seeds))
        )
        scores[place] = model.predict_storage(unseen).reshape(len(unseen), width)
    return scores


def _too_few(shuffler: Shuffler) -> str:
    if (n := shuffler.n_labellings) * SIGNIFICANT > 1:
        return ""
    return (
        f"These bags can be labelled in only {n} ways, so p cannot fall below {1 / n:.2g}, however "
        "clear the difference is. More bags, or more groups, are needed."
    )
