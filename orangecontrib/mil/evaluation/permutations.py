"""Whether a learner does better than it would if the labels had nothing to do with the bags.

The folds are dealt without a look at the labels. They can then stay the same under every
permutation, so that each is prepared once, and yet the true labels are just one more permutation.
Stratified folds would suit the true labels alone, and make p too small.
"""

import math
from dataclasses import dataclass, replace

import joblib
import numpy as np
import pandas as pd
from Orange.data import Table

from orangecontrib.mil.bags.folds import assign_folds, deal_folds, groups_of
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.display import Shown
from orangecontrib.mil.errors import warn
from orangecontrib.mil.evaluation.cross_validation import label_notes, require_ours
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.learners.naming import SIGNIFICANT
from orangecontrib.mil.learners.options import Between
from orangecontrib.mil.learners.training import labelled_bags, training_of, with_labels
from orangecontrib.mil.progress import Progress, ProgressCallback, watched
from orangecontrib.mil.storage import StoredRecord
from orangecontrib.mil.wording import counted

PERMUTATIONS = Between(1, 100_000)
DECIMALS = 12  # equal scores that were summed in another order are still a tie


@dataclass(frozen=True, eq=False, repr=False)
class PermutationTest(Shown, StoredRecord):
    """`score` is the held-out `measure`, AUC, R² or concordance, and `null` has one for each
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

    def to_frame(self) -> pd.DataFrame:
        """A row for the true labels, and one for each permutation."""
        labels = ["true", *["permuted"] * len(self.null)]
        return pd.DataFrame({"labels": labels, self.measure: [self.score, *self.null]})

    def __str__(self) -> str:
        return (
            f"Held-out {self.measure} was {self.score:.2f} with the true labels, which "
            f"{np.sum(self.null >= self.score):,} of {counted(len(self.null), 'permutation')} "
            f"reached: p = {self.p_value:.2g}."
        )


def permutation_test(
    learner: BagLearner,
    bags: Table,
    *,
    permutations: int = 200,
    folds: int = 5,
    progress_callback: ProgressCallback | None = None,
) -> PermutationTest:
    """Cross-validates the whole fit for the true labels, and for each permutation of them.

    Labels stay within their batch. Groups, and copies of a bag, swap their labels whole; a group
    that has several classes shuffles them within itself. Numbers are swapped among groups of one
    size, and shuffled within each. The learner's `n_jobs` fits run at once.
    """
    require_ours(learner, "permutation_test")
    with watched(progress_callback, "Testing against chance") as progress:
        result, notes = permuted(learner, bags, permutations, folds, progress)
    warn(notes)
    return result


def permuted(
    learner: BagLearner, bags: Table, permutations: int, folds: int, progress: Progress
) -> tuple[PermutationTest, list[str]]:
    """The result, and the notes for the user."""
    permutations = PERMUTATIONS("permutations", permutations)
    bags, seed = labelled_bags(bags, learner.takes), learner.params["random_state"]
    assign_folds(bags, folds)  # refuses bags that cannot be cross-validated
    label, groups = label_of(bags), groups_of(bags, folds)
    fold_of = deal_folds(groups, np.zeros_like(groups), folds, seed)
    seeds = np.random.SeedSequence(seed).spawn(permutations)
    # As many jobs as fill the workers evenly; each prepares its fold anew.
    n_parts = math.lcm(folds, joblib.effective_n_jobs(learner.n_jobs)) // folds
    parts = np.array_split(np.array([None, *seeds]), min(n_parts, permutations))
    jobs = [(fold_of == fold, part) for part in parts for fold in range(folds)]
    results = iter(
        run_jobs(
            _predictions,
            (learner, bags, groups),
            jobs,
            learner.n_jobs,
            progress,
            in_turns=learner.works_in_turns(bags),
        )
    )
    by_fold, scores = np.argsort(fold_of, kind="stable"), []
    for part in parts:
        predictions = np.concatenate([next(results) for _ in range(folds)], axis=1)
        for each, own in zip(part, predictions, strict=True):
            scores.append(round(_shuffled(label, groups, each)[by_fold].score(own), DECIMALS))
    n_shuffles = label.n_shuffles(groups)
    smallest = 1 / min(permutations + 1, n_shuffles)
    result = PermutationTest(scores[0], np.array(scores[1:]), smallest, label.measure)
    return result, [*filter(None, [*label_notes(learner, bags), _too_few(n_shuffles)])]


def _shuffled(label: Label, groups: np.ndarray, seed: np.random.SeedSequence | None) -> Label:
    """None gives the true labels."""
    return label if seed is None else label.shuffled(groups, np.random.default_rng(seed))


def _predictions(data: tuple, job: tuple, progress: Progress) -> np.ndarray:
    """For each of a job's seeds, those of the held-out bags of its fold."""
    (learner, bags, groups), (test, seeds) = data, job
    label, train, unseen = label_of(bags), bags[~test], bags[test]
    steps = list(learner.active_preprocessors)
    learner, reusable, found = learner.for_label(label), None, []
    for place, seed in enumerate(seeds):
        own = _shuffled(label, groups, seed)[~test]
        if not own.varies:
            found.append(own.only_answer(len(unseen)))
            continue
        part = progress.part(place / len(seeds), (place + 1) / len(seeds))
        # A preprocessor may look at the labels, and a wild one takes its bag out.
        is_alike = not steps and own.learnable(train)[0].all()
        if reusable and is_alike:
            training = reusable.with_labels(own.y)
        else:
            training = training_of(with_labels(train, own.y), steps, learner.takes)
            training = learner.prepare(replace(training, scored_at=()), part.at(0))
            reusable = training if is_alike else reusable
        found.append(learner.fit_prepared(training, None, part)[0].predict_storage(unseen))
    return np.array(found)


def _too_few(n_shuffles: int) -> str:
    if n_shuffles * SIGNIFICANT > 1:
        return ""
    return (
        f"These bags can be labelled in only {n_shuffles} ways, so p cannot fall below "
        f"{1 / n_shuffles:.2g}, however clear the difference is. More bags, or more groups, are "
        "needed."
    )
