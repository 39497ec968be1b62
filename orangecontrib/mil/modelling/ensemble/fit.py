"""Fitting one class's ensemble: searching, reading the evidence, weighing and calibrating.

The bags are dealt into folds, and each search is blind to one. That makes the searches differ, and
it leaves for each fold some rules that have never seen it, on which the odds are calibrated.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from orangecontrib.mil.data.folds import deal_folds, groups_of
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.ensemble.absences import ABSENCE, as_absences, searched
from orangecontrib.mil.modelling.ensemble.model import RuleEnsembleModel
from orangecontrib.mil.modelling.ensemble.parts import (
    Part,
    blind_parts,
    mixed,
    require_room,
    training_evidence,
    worded,
)
from orangecontrib.mil.modelling.ensemble.ridge import Labels
from orangecontrib.mil.modelling.ensemble.weighing import (
    Linear,
    bag_weights,
    calibrate,
    one_blas_thread,
    pick_rules,
    weigh_all,
    weigh_few,
    weigh_fired,
)
from orangecontrib.mil.modelling.jobs import run_jobs, stage
from orangecontrib.mil.modelling.mixing import auc, calibration, weights_by_auc
from orangecontrib.mil.modelling.sharpening import sharper_member
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search import settings
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.refined.batches import Batch, search_batch
from orangecontrib.mil.search.refined.odds import feature_odds
from orangecontrib.mil.search.refined.pool import Pool

FOLDS = 5
LEAST_POINTS = 0.2  # of a scorecard's first rule, so that rounding never leaves it empty
BLENDED_RULES = 5
BLENDS = (0.0, 0.5, 0.9)  # the scorecard's share of a full ensemble
BLEND_COST = 4.0  # the held-out log-loss that a whole scorecard has to save

# From evidence, labels, the rules' places in the pool, and how often each was found.
Weigh = Callable[[np.ndarray, np.ndarray, Any, np.ndarray], Linear]


@dataclass(frozen=True, eq=False)
class Task:
    """One class against the rest."""

    target: str
    positive: np.ndarray
    hidden: list[np.ndarray]  # the bags of each fold
    batches: list[Batch]  # the same number for each fold, fold after fold
    balanced: bool  # whether the two weigh the same
    seeds: tuple[int, int]


def fit_ensembles(
    index: Index,
    training: Training,
    frame: Frame,
    seeds: dict[str, tuple[int, int]],
    report: Checkpoint,
) -> list[RuleEnsembleModel]:
    """A model for each class in `seeds`."""
    learner = frame.learner
    tasks = [_plan(index, training, frame, t, seeds[t], stage(report, 0, 0)) for t in seeds]
    batches = [batch for task in tasks for batch in task.batches]
    found = iter(run_jobs(search_batch, index, batches, learner.n_jobs, stage(report, 0, 0.6)))
    models = []
    for i, task in enumerate(tasks):
        part = stage(report, 0.6 + 0.4 * i / len(tasks), 0.6 + 0.4 * (i + 1) / len(tasks))
        pool = Pool(index, [next(found) for _ in task.batches], searched(learner.allowed))
        if learner.max_rules is None:
            fitted = _full(task, pool, training, frame, part)
        else:
            fitted = _scorecard(task, pool, training, frame, part)
        models.append(RuleEnsembleModel.of_fit(frame, task.target, task.positive, *fitted))
    return models


def _plan(
    index: Index,
    training: Training,
    frame: Frame,
    target: str,
    seeds: tuple[int, int],
    report: Checkpoint,
) -> Task:
    positive = training.has_class(target)
    fold_of = deal_folds(groups_of(training.bags, FOLDS), positive.astype(int), FOLDS, seeds[0])
    # A fold that holds a whole class cannot be hidden.
    hidden = [(fold_of == k) & (len(set(positive[fold_of != k])) == 2) for k in range(FOLDS)]
    plan = settings.FULL_PLAN if frame.learner.max_rules is None else settings.SCORECARD_PLAN
    quantifiers = searched(frame.learner.allowed)
    signs = np.where(positive, 1, -1).astype(np.float32)
    aims = [(fold, side) for fold in range(FOLDS) for side in (1, -1)]
    weights = [signs * side * ~hidden[fold] for fold, side in aims]
    odds = run_jobs(feature_odds, index, weights, frame.learner.n_jobs, report, local=True)
    batches = [
        Batch(weights[k], odds[k], replace(batch, quantifiers=quantifiers), (*seeds, fold, i))
        for k, (fold, side) in enumerate(aims)
        for i, batch in enumerate(plan)
        if batch.side == side
    ]
    return Task(target, positive, hidden, batches, frame.learner.is_balanced, seeds)


def _held_out(
    task: Task, pool: Pool, evidence: np.ndarray, weigh: Weigh, report: Checkpoint
) -> np.ndarray:
    """Fold after fold, the hidden bags' log-odds from rules and weights that never saw them."""
    per_fold, log_odds = len(task.batches) // FOLDS, []
    for fold, unseen in enumerate(task.hidden):
        report(fold / FOLDS)
        found = np.concatenate(pool.found_by[fold * per_fold : (fold + 1) * per_fold])
        own, times_found = np.unique(found, return_counts=True)
        with one_blas_thread():
            linear = weigh(evidence[np.ix_(~unseen, own)], task.positive[~unseen], own, times_found)
        log_odds.append(linear.log_odds(evidence[np.ix_(unseen, own)]))
    return np.concatenate(log_odds)


def _calibration(task: Task, log_odds: np.ndarray) -> tuple[float, float]:
    positive = np.concatenate([task.positive[unseen] for unseen in task.hidden])
    return calibrate(log_odds, positive, task.balanced) if len(set(positive)) == 2 else (1.0, 0.0)


def _few(task: Task, pool: Pool, n_rules: int) -> Weigh:
    lengths = pool.lengths
    return lambda evidence, positive, own, _: weigh_few(
        evidence, positive, lengths[own], n_rules, task.balanced
    )


def _all(task: Task, pause: Callable[[], None]) -> Weigh:
    return lambda evidence, positive, _, times_found: weigh_all(
        evidence, positive, times_found, pause, task.balanced
    )


def _full(
    task: Task, pool: Pool, training: Training, frame: Frame, report: Checkpoint
) -> tuple[list[Rule], Linear, np.ndarray]:
    """The searched rules, the neighbourhoods and the words are each weighed by themselves, and then
    mixed by their held-out answers."""
    parts = [_searched(task, pool, training, frame, stage(report, 0, 0.7))]
    if np.isnan(parts[0].held_out).any():  # some bags could not be held out
        return parts[0][:3]
    weights = bag_weights(task.positive, task.balanced)
    if "any" in pool.quantifiers:
        labels = Labels(np.where(task.positive, 1.0, -1.0), weights, task.hidden)
        blind = blind_parts(pool.index, labels, training, frame, task.seeds, stage(report, 0.7, 1))
        parts += [
            part.by_line(*calibration(part.held_out, task.positive, weights)) for part in blind
        ]
    aucs = np.array([auc(part.held_out, task.positive) for part in parts])
    whole = mixed(parts, weights_by_auc(aucs, task.positive))
    whole = whole.by_line(calibrate(whole.held_out, task.positive, task.balanced)[0], 0.0)
    training.held_out[task.target] = whole.held_out
    return whole[:3]


def _searched(task: Task, pool: Pool, training: Training, frame: Frame, report: Checkpoint) -> Part:
    """All rules, blended with a scorecard if the held-out bags clearly ask for it: where a few
    crisp rules are the whole truth, hundreds of near misses only blur them."""
    few = _few(task, pool, BLENDED_RULES)
    rules, evidence = worded(pool.rules(), task.positive, training, frame, stage(report, 0, 0.75))
    of_all = _held_out(
        task, pool, evidence, _all(task, lambda: report(0.75)), stage(report, 0.75, 0.75)
    )
    of_few = _held_out(task, pool, evidence, few, stage(report, 0.75, 0.9))
    fits = {share: _calibration(task, (1 - share) * of_all + share * of_few) for share in BLENDS}
    share = min(BLENDS, key=lambda share: fits[share][1] + BLEND_COST * share)
    held_out = np.full(len(task.positive), np.nan)
    places = np.concatenate([np.flatnonzero(unseen) for unseen in task.hidden])
    held_out[places] = (1 - share) * of_all + share * of_few
    arguments = evidence, task.positive, slice(None), np.bincount(np.concatenate(pool.found_by))
    with one_blas_thread():
        linear = _all(task, lambda: report(0.9))(*arguments) * (1 - share)
        if share:
            linear += few(*arguments) * share
    return Part(rules, linear, evidence, held_out).by_line(fits[share][0], 0.0)


def _scorecard(
    task: Task, pool: Pool, training: Training, frame: Frame, report: Checkpoint
) -> tuple[list[Rule], Linear, np.ndarray]:
    require_room(len(task.positive), len(pool.lengths))
    fired, n_rules = pool.fired(stage(report, 0, 0.5)), frame.learner.max_rules
    held_out = _held_out(
        task, pool, fired[..., None], _few(task, pool, n_rules), stage(report, 0.5, 0.8)
    )
    with one_blas_thread():
        picked = pick_rules(fired, task.positive, pool.lengths, n_rules, task.balanced)
    rules = [finished(pool, i, task.positive, fired[:, i], lambda: report(0.8)) for i in picked]
    evidence = training_evidence(rules, training, frame, stage(report, 0.9, 1))
    unlike = sorted({evidence[:, i, 0].tobytes(): i for i in range(len(rules))}.values())
    rules, evidence = [rules[i] for i in unlike], evidence[:, unlike]  # polishing can make twins
    linear = weigh_fired(evidence, task.positive, task.balanced)
    if ABSENCE in frame.learner.allowed:
        against = linear.coefficients[:, 0] < 0
        rules = as_absences(rules, against, training.bags, frame, stage(report, 1, 1))
        evidence = training_evidence(rules, training, frame, stage(report, 1, 1))
        linear = weigh_fired(evidence, task.positive, task.balanced)
    least = LEAST_POINTS / np.abs(linear.coefficients).max(initial=LEAST_POINTS)
    return rules, linear * max(least, _calibration(task, held_out)[0]), evidence


def finished(
    pool: Pool, place: int, positive: np.ndarray, fired: np.ndarray, pause: Callable[[], None]
) -> Rule:
    """A rule of the pool, polished and sharpened for the class that it fires on more."""
    own = positive if fired[positive].mean() >= fired[~positive].mean() else ~positive
    return sharper_member(pool.index, *pool.polished(place, own), own, pool.quantifiers, pause)
