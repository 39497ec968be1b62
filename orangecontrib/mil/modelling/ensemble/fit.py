"""Fitting one class's ensemble: searching, reading the evidence, weighing and calibrating.

The bags are dealt into folds, and each search is blind to one. That makes the searches differ, and
it leaves for each fold some rules that have never seen it, on which the odds are calibrated.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from orangecontrib.mil.data.folds import deal_folds, groups_of
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.ensemble.absences import ABSENCE, as_absences, searched
from orangecontrib.mil.modelling.ensemble.folds import BLENDED_RULES, Fold, Searched, search_fold
from orangecontrib.mil.modelling.ensemble.model import RuleEnsembleModel
from orangecontrib.mil.modelling.ensemble.parts import (
    Part,
    blind_parts,
    mixed,
    require_room,
    training_evidence,
)
from orangecontrib.mil.modelling.ensemble.ridge import Labels
from orangecontrib.mil.modelling.ensemble.shared import Shared
from orangecontrib.mil.modelling.ensemble.weighing import (
    Linear,
    bag_weights,
    calibrate,
    pick_rules,
    weigh_all,
    weigh_few,
    weigh_fired,
)
from orangecontrib.mil.modelling.mixing import auc, calibration, weights_by_auc
from orangecontrib.mil.modelling.running.blas import one_blas_thread
from orangecontrib.mil.modelling.running.jobs import call, is_light, run_jobs, stage
from orangecontrib.mil.modelling.sharpening import sharper_member
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search import settings
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.refined.pool import Pool

FOLDS = 5
LEAST_POINTS = 0.2  # of a scorecard's first rule, so that rounding never leaves it empty
BLENDS = (0.0, 0.5, 0.9)  # the scorecard's share of a full ensemble
BLEND_COST = 4.0  # the held-out log-loss that a whole scorecard has to save

Job = Callable[..., Any]  # takes `shared` and `report`


@dataclass(frozen=True, eq=False)
class Task:
    """One class against the rest."""

    target: str
    positive: np.ndarray
    hidden: list[np.ndarray]  # the bags of each fold
    balanced: bool  # whether the two weigh the same
    jobs: list[Job]  # one for each fold, and perhaps one more for the blind parts


def fit_ensembles(
    index: Index,
    training: Training,
    frame: Frame,
    seeds: dict[str, tuple[int, int]],
    report: Checkpoint,
) -> list[RuleEnsembleModel]:
    """A model for each class in `seeds`."""
    learner, shared = frame.learner, Shared.of(index, frame)
    groups = groups_of(training.bags, FOLDS)
    tasks = [
        _plan(shared, groups, target, training.has_class(target), seeds[target]) for target in seeds
    ]
    jobs, light = [job for task in tasks for job in task.jobs], is_light(training.bags)
    done = iter(run_jobs(call, shared, jobs, learner.n_jobs, stage(report, 0, 0.9), light=light))
    models = []
    for i, task in enumerate(tasks):
        part = stage(report, 0.9 + 0.1 * i / len(tasks), 0.9 + 0.1 * (i + 1) / len(tasks))
        results = [next(done) for _ in task.jobs]
        with one_blas_thread():
            if learner.max_rules:
                fitted = _scorecard(task, results, shared, learner.max_rules, part)
            else:
                fitted = (whole := _full(task, results, shared, part))[:3]
                if not np.isnan(whole.held_out).any():
                    training.held_out[task.target] = whole.held_out
        models.append(RuleEnsembleModel.of_fit(frame, task.target, task.positive, *fitted))
    return models


def _plan(
    shared: Shared, groups: np.ndarray, target: str, positive: np.ndarray, seeds: tuple[int, int]
) -> Task:
    fold_of = deal_folds(groups, positive.astype(int), FOLDS, seeds[0])
    # A fold that holds a whole class cannot be hidden.
    hidden = [(fold_of == k) & (len(np.unique(positive[fold_of != k])) == 2) for k in range(FOLDS)]
    plan = settings.FULL_PLAN if shared.max_rules is None else settings.SCORECARD_PLAN
    jobs: list[Job] = [
        partial(search_fold, fold=Fold(positive, own, plan, (*seeds, k)))
        for k, own in enumerate(hidden)
    ]
    can_validate = np.any(hidden, axis=0).all()
    if shared.max_rules is None and can_validate and "any" in searched(shared.allowed):
        weights = bag_weights(positive, shared.balanced)
        labels = Labels(np.where(positive, 1.0, -1.0), weights, hidden)
        jobs.append(partial(blind_parts, labels=labels, plan=settings.NEIGHBOURHOODS, seeds=seeds))
    return Task(target, positive, hidden, shared.balanced, jobs)


def _pool(shared: Shared, folds: list[Searched]) -> Pool:
    batches = [batch for fold in folds for batch in fold.batches]
    return Pool(shared.indexed, batches, searched(shared.allowed))


def _calibration(task: Task, log_odds: np.ndarray) -> tuple[float, float]:
    """Of the hidden bags' log-odds, fold after fold."""
    positive = np.concatenate([task.positive[unseen] for unseen in task.hidden])
    return calibrate(log_odds, positive, task.balanced) if len(set(positive)) == 2 else (1.0, 0.0)


def _full(task: Task, results: list[Any], shared: Shared, report: Checkpoint) -> Part:
    """The searched rules, the neighbourhoods and the words are each weighed by themselves, and then
    mixed by their held-out answers."""
    parts = [_searched(task, results[:FOLDS], shared, lambda: report(0))]
    if np.isnan(parts[0].held_out).any():  # some bags could not be held out
        return parts[0]
    weights = bag_weights(task.positive, task.balanced)
    for part in (part for blind in results[FOLDS:] for part in blind):
        parts.append(part.by_line(*calibration(part.held_out, task.positive, weights)))
    aucs = np.array([auc(part.held_out, task.positive) for part in parts])
    whole = mixed(parts, weights_by_auc(aucs, task.positive))
    return whole.by_line(calibrate(whole.held_out, task.positive, task.balanced)[0], 0.0)


def _searched(task: Task, folds: list[Any], shared: Shared, pause: Callable[[], None]) -> Part:
    """All rules, blended with a scorecard if the held-out bags clearly ask for it: where a few
    crisp rules are the whole truth, hundreds of near misses only blur them."""
    pool, per_fold = _pool(shared, folds), len(folds[0].batches)
    # Every pool has its chains in one order, so a fold's own places follow from the whole's.
    places = [
        np.unique(np.concatenate(pool.found_by[k * per_fold : (k + 1) * per_fold]))
        for k in range(FOLDS)
    ]
    rule_at: dict[int, Rule] = {}
    evidence = np.empty((len(task.positive), len(pool.lengths), folds[0].evidence.shape[2]), "f4")
    for fold, own in zip(folds, places, strict=True):
        rule_at |= dict(zip(own.tolist(), fold.rules, strict=True))
        evidence[:, own] = fold.evidence
    of_all = np.concatenate([fold.of_all for fold in folds])
    of_few = np.concatenate([fold.of_few for fold in folds])
    fits = {share: _calibration(task, (1 - share) * of_all + share * of_few) for share in BLENDS}
    share = min(BLENDS, key=lambda share: fits[share][1] + BLEND_COST * share)
    held_out = np.full(len(task.positive), np.nan)
    hidden = np.concatenate([np.flatnonzero(unseen) for unseen in task.hidden])
    held_out[hidden] = (1 - share) * of_all + share * of_few
    linear = weigh_all(evidence, task.positive, pool.times_found, pause, task.balanced) * (
        1 - share
    )
    if share:
        few = weigh_few(evidence, task.positive, pool.lengths, BLENDED_RULES, task.balanced)
        linear += few * share
    rules = [rule_at[place] for place in range(len(rule_at))]
    return Part(rules, linear, evidence, held_out).by_line(fits[share][0], 0.0)


def _scorecard(
    task: Task, folds: list[Any], shared: Shared, n_rules: int, report: Checkpoint
) -> tuple[list[Rule], Linear, np.ndarray]:
    pool = _pool(shared, folds)
    require_room(len(task.positive), len(pool.lengths))
    fired = pool.fired(stage(report, 0, 0.5))
    picked = pick_rules(fired, task.positive, pool.lengths, n_rules, task.balanced)
    rules = [finished(pool, i, task.positive, fired[:, i], lambda: report(0.8)) for i in picked]
    evidence = training_evidence(rules, shared, stage(report, 0.9, 1))
    unlike = sorted({evidence[:, i, 0].tobytes(): i for i in range(len(rules))}.values())
    rules, evidence = [rules[i] for i in unlike], evidence[:, unlike]  # polishing can make twins
    linear = weigh_fired(evidence, task.positive, task.balanced)
    if ABSENCE in shared.allowed:
        against = linear.coefficients[:, 0] < 0
        rules = as_absences(rules, against, shared, stage(report, 1, 1))
        evidence = training_evidence(rules, shared, stage(report, 1, 1))
        linear = weigh_fired(evidence, task.positive, task.balanced)
    least = LEAST_POINTS / np.abs(linear.coefficients).max(initial=LEAST_POINTS)
    slope, _ = _calibration(task, np.concatenate([fold.of_few for fold in folds]))
    return rules, linear * max(least, slope), evidence


def finished(
    pool: Pool, place: int, positive: np.ndarray, fired: np.ndarray, pause: Callable[[], None]
) -> Rule:
    """A rule of the pool, polished and sharpened for the class that it fires on more."""
    own = positive if fired[positive].mean() >= fired[~positive].mean() else ~positive
    return sharper_member(pool.index, *pool.polished(place, own), own, pool.quantifiers, pause)
