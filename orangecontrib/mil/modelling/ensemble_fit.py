"""Fitting one class's ensemble: searching, reading the evidence, weighing and calibrating.

The bags are dealt into folds, and each search is blind to one. That makes the searches differ, and
it leaves for each fold some rules that have never seen it, on which the odds are calibrated.
"""

from dataclasses import dataclass

import numpy as np

from orangecontrib.mil.data.folds import deal_folds, groups_of
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.modelling.base import Frame
from orangecontrib.mil.modelling.ensemble_model import RuleEnsembleModel, chunks, evidence_of
from orangecontrib.mil.modelling.jobs import run_jobs, stage
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.modelling.weighing import (
    Linear,
    calibration_slope,
    one_blas_thread,
    pick_rules,
    weigh_all,
    weigh_fired,
)
from orangecontrib.mil.rules.evidence import KINDS
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search import settings
from orangecontrib.mil.search.chains import LENGTH
from orangecontrib.mil.search.index import Index
from orangecontrib.mil.search.pool import Batch, Pool, search_batch
from orangecontrib.mil.search.problem import Checkpoint

FOLDS = 5


@dataclass(frozen=True, eq=False)
class Task:
    """One class against the rest."""

    target: str
    positive: np.ndarray
    hidden: list[np.ndarray]  # the bags of each fold
    batches: list[Batch]  # the same number for each fold, fold after fold


def fit_ensembles(
    index: Index,
    training: Training,
    frame: Frame,
    seeds: dict[str, tuple[int, int]],
    report: Checkpoint,
) -> list[RuleEnsembleModel]:
    """A model for each class in `seeds`."""
    learner = frame.learner
    tasks = [_plan(training, frame, target, seeds[target]) for target in seeds]
    batches = [batch for task in tasks for batch in task.batches]
    found = iter(run_jobs(search_batch, index, batches, learner.n_jobs, stage(report, 0, 0.6)))
    models = []
    for i, task in enumerate(tasks):
        part = stage(report, 0.6 + 0.4 * i / len(tasks), 0.6 + 0.4 * (i + 1) / len(tasks))
        pool = Pool(index, [next(found) for _ in task.batches])
        if learner.max_rules is None:
            fitted = _full(task, pool, training, frame, part)
        else:
            fitted = _scorecard(task, pool, training, frame, part)
        models.append(RuleEnsembleModel._of_fit(frame, task.target, task.positive, *fitted))
    return models


def _plan(training: Training, frame: Frame, target: str, seeds: tuple[int, int]) -> Task:
    positive = training.labels == frame.code_of(target)
    fold_of = deal_folds(groups_of(training.bags), positive.astype(int), FOLDS, seeds[0])
    # A fold that holds a whole class cannot be hidden.
    hidden = [(fold_of == k) & (len(set(positive[fold_of != k])) == 2) for k in range(FOLDS)]
    plan = settings.FULL_PLAN if frame.learner.max_rules is None else settings.SCORECARD_PLAN
    signs = np.where(positive, 1, -1).astype(np.float32)
    batches = [
        Batch(signs * side * ~unseen, pool_settings, (*seeds, fold, i))
        for fold, unseen in enumerate(hidden)
        for i, (side, pool_settings) in enumerate(plan)
    ]
    return Task(target, positive, hidden, batches)


def _blind_to(task: Task, pool: Pool, fold: int) -> np.ndarray:
    per_fold = len(task.batches) // FOLDS
    return np.unique(np.concatenate(pool.found_by[fold * per_fold : (fold + 1) * per_fold]))


def _calibrated(linear: Linear, task: Task, log_odds: list[np.ndarray]) -> Linear:
    positive = np.concatenate([task.positive[unseen] for unseen in task.hidden])
    if len(set(positive)) < 2:
        return linear
    return linear.scaled(calibration_slope(np.concatenate(log_odds), positive))


def _full(
    task: Task, pool: Pool, training: Training, frame: Frame, report: Checkpoint
) -> tuple[list[Rule], Linear, np.ndarray]:
    rules = pool.rules()
    evidence = _evidence(rules, training, frame, stage(report, 0, 0.7))
    held_out = []
    for fold, unseen in enumerate(task.hidden):
        report(0.7 + 0.2 * fold / FOLDS)
        own = evidence[:, _blind_to(task, pool, fold)]
        with one_blas_thread():
            held_out.append(weigh_all(own[~unseen], task.positive[~unseen]).log_odds(own[unseen]))
    with one_blas_thread():
        linear = weigh_all(evidence, task.positive)
    return rules, _calibrated(linear, task, held_out), evidence


def _scorecard(
    task: Task, pool: Pool, training: Training, frame: Frame, report: Checkpoint
) -> tuple[list[Rule], Linear, np.ndarray]:
    _require_memory(len(task.positive), len(pool.chains))
    fired, lengths = pool.fired(stage(report, 0, 0.5)), pool.chains[:, LENGTH]
    n_rules, held_out = frame.learner.max_rules, []
    for fold, unseen in enumerate(task.hidden):
        report(0.5 + 0.3 * fold / FOLDS)
        own, seen = _blind_to(task, pool, fold), task.positive[~unseen]
        with one_blas_thread():
            own = own[pick_rules(fired[~unseen][:, own], seen, lengths[own], n_rules)]
            linear = weigh_fired(fired[~unseen][:, own, None], seen)
        held_out.append(linear.log_odds(fired[unseen][:, own, None]))
    with one_blas_thread():
        picked = pick_rules(fired, task.positive, lengths, n_rules)
    rules = [pool.polished(i, task.positive, fired[:, i] > 0) for i in picked]
    evidence = _evidence(rules, training, frame, stage(report, 0.9, 1))
    unlike = sorted({evidence[:, i, 0].tobytes(): i for i in range(len(rules))}.values())
    rules, evidence = [rules[i] for i in unlike], evidence[:, unlike]  # polishing can make twins
    linear = _calibrated(weigh_fired(evidence, task.positive), task, held_out)
    return rules, linear, evidence


def _evidence(
    rules: list[Rule], training: Training, frame: Frame, report: Checkpoint
) -> np.ndarray:
    _require_memory(len(training.bags), len(rules))
    out = np.empty((len(training.bags), len(rules), len(KINDS)), np.float32)

    def read(_: None, some: slice, report: Checkpoint) -> None:
        out[some] = evidence_of(frame, training.bags[some], rules, report)

    run_jobs(read, None, chunks(training.bags, rules), frame.learner.n_jobs, report, local=True)
    return out


def _require_memory(n_bags: int, n_rules: int) -> None:
    require_memory(
        3 * 4 * len(KINDS) * n_bags * n_rules,
        f"Weighing {n_rules:,} rules on {n_bags:,} bags",
        "Use fewer bags, or a single rule.",
    )
