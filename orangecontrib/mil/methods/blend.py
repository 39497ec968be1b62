"""Several methods and the rule ensemble, each weighed by how it does on held-out training bags."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit

from orangecontrib.mil.data.findings import listed
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.methods.blend_model import BlendModel, Standing, ranked
from orangecontrib.mil.methods.by_bag.bag_kernel import BagKernelLearner
from orangecontrib.mil.methods.by_bag.dissimilarity import DissimilarityLearner
from orangecontrib.mil.methods.by_bag.miles import MILESLearner
from orangecontrib.mil.methods.by_instance.attention import AttentionLearner
from orangecontrib.mil.methods.by_instance.instance_forest import InstanceForestLearner
from orangecontrib.mil.methods.parts.base import (
    Lesson,
    MethodLearner,
    ScaledLearner,
    middle_of,
    sampling_note,
)
from orangecontrib.mil.modelling.base_learner import BagLearner
from orangecontrib.mil.modelling.base_model import BagModel, Frame
from orangecontrib.mil.modelling.ensemble.learner import RuleEnsembleLearner
from orangecontrib.mil.modelling.mixing import (
    auc,
    calibration,
    shares_by_error,
    stacked,
    weights_by_auc,
)
from orangecontrib.mil.modelling.numbers.labels import Errors, Numbers
from orangecontrib.mil.modelling.running.jobs import ProgressCallback, is_light, run_jobs
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.search.problem import Checkpoint

ENSEMBLE = "Rule Ensemble"
MOST_CLASSES = 4  # for the ensemble, which searches anew for each class
MOST_BAGS = 2_500  # for the methods that compare all pairs of bags
ENSEMBLE_VOTES = 2  # it is a blend itself, and unlike the others it selects features


class Entry(NamedTuple):
    """One member's model of one class. Its log-odds count as `line[0] * log_odds + line[1]`."""

    model: BagModel
    held_out: np.ndarray | None
    line: tuple[float, float] = (1.0, 0.0)


def blended(entries: dict[str, Entry], positive: np.ndarray) -> dict[str, Any]:
    """A bag's log-odds are "intercept" plus each of the "parts": a factor times a model's own."""
    held_out = [entry.held_out for entry in entries.values()]
    aucs = np.array([np.nan if each is None else auc(each, positive) for each in held_out])
    weights, known = weights_by_auc(aucs, positive), ~np.isnan(aucs)
    slope, intercept = 1.0, 0.0
    if known.any():
        log_odds = np.column_stack([each for each in held_out if each is not None])
        prior = (weights * [ENSEMBLE_VOTES if name == ENSEMBLE else 1 for name in entries])[known]
        weights[known] = stacked(expit(log_odds), positive * 1.0, prior / prior.sum())
        slope, intercept = calibration(log_odds @ weights[known], positive)
    parts: dict[str, tuple[float, BagModel]] = {}
    for (name, entry), weight in zip(entries.items(), weights.tolist(), strict=True):
        intercept += slope * weight * entry.line[1]
        parts |= {name: (slope * weight * entry.line[0], entry.model)} if weight else {}
    standings = map(Standing, entries, aucs.tolist(), weights.tolist())
    return {"parts": parts, "intercept": intercept, "leaderboard": ranked(standings)}


def blended_numbers(entries: dict[str, Entry], numbers: Numbers) -> dict[str, Any]:
    """The same for a numeric label."""
    held_out = [entry.held_out for entry in entries.values() if entry.held_out is not None]
    weights, r2s = np.full(len(entries), 1 / len(entries)), [np.nan] * len(entries)
    if len(held_out) == len(entries):
        answers = (np.column_stack(held_out) - numbers.centre) / numbers.spread
        weights = shares_by_error(answers, numbers.aims)
        r2s = [Errors.of(each, numbers.aims).r2 for each in answers.T]
    rows = list(zip(entries, weights.tolist(), r2s, strict=True))
    return {
        "parts": {name: (weight, entries[name].model) for name, weight, _ in rows if weight},
        "intercept": 0.0,
        "leaderboard": ranked(Standing(name, np.nan, weight, r2) for name, weight, r2 in rows),
    }


def _validated(
    data: tuple[Lesson, list[str]], learner: BagLearner, report: Checkpoint
) -> tuple[list[Entry], list[str]]:
    """One member's entry for each target, or none if it cannot learn; and its notes."""
    lesson, targets = data
    frame = replace(lesson.frame, learner=learner)
    if isinstance(learner, ScaledLearner):
        return [Entry(*fit) for fit in learner.fit_lesson(lesson, frame, targets, report)], []
    training, entries = lesson.training, []
    try:
        models = learner._fit_classes(training, frame, targets, lambda done, _="": report(done))
    except MILError as error:
        return [], [f"{ENSEMBLE} was left out. {error}"]
    for target, model in zip(targets, models, strict=True):
        if (own := training.held_out.get(target)) is None or training.is_numeric:
            entries.append(Entry(model, own))
        else:
            line = calibration(own, training.has_class(target))
            entries.append(Entry(model, line[0] * own + line[1], line))
    return entries, []


class BlendLearner(MethodLearner):
    """Each member scores training bags that it has not seen, in folds that keep groups and copies
    whole. Their calibrated log-odds are averaged. The weights start from the members' AUCs,
    and are then fitted to those held-out answers.

    What is too slow is left out by the numbers of bags and classes, never by a clock, so that a
    seed repeats. The same folds tune the members a little, so the leaderboard flatters a little:
    cross-validate the blend itself for a figure to report.
    """

    __returns__ = BlendModel
    stored_kind = "blend learner"
    title = "Blend"
    advice = "The most accurate model, with nothing to choose: what a rule should be compared with."
    method = (
        "Bags were classified by a blend of several multiple-instance methods, whose calibrated "
        "log-odds were stacked on a cross-validation within the training bags."
    )
    numeric_method = (
        "The label was predicted by a blend of several multiple-instance methods, whose "
        "predictions were stacked on a cross-validation within the training bags."
    )
    takes_numbers = True
    reference = ""
    keeps_instances = True

    def _methods(self, training: Training) -> tuple[dict[str, ScaledLearner], list[str]]:
        """The members beside the ensemble, and the names of those that are too slow."""
        common: dict[str, Any] = {"random_state": self.random_state, "n_jobs": self.n_jobs}
        comparing: dict[str, ScaledLearner] = {
            "Dissimilarity": DissimilarityLearner(**common),
            "Bag Kernel (set)": BagKernelLearner(**common),
            "Bag Kernel (summary)": BagKernelLearner(kernel="summary", **common),
            "Bag Kernel (regions)": BagKernelLearner(kernel="regions", **common),
            "MILES": MILESLearner(**common),
        }
        if training.is_numeric:
            del comparing["MILES"]
        forest: dict[str, ScaledLearner] = {"Instance Forest": InstanceForestLearner(**common)}
        if len(training.bags) <= MOST_BAGS:
            return forest | comparing, []
        return forest | {"Attention": AttentionLearner(**common)}, list(comparing)

    def _fit_classes(
        self, training: Training, frame: Frame, targets: list[str], callback: ProgressCallback
    ) -> Sequence[BlendModel]:
        lesson = self._lesson(training, frame)
        methods, dropped = self._methods(training)
        if dropped:
            training.notes.append(
                f"{listed(dropped, 10)} were left out: they are too slow beyond "
                f"{MOST_BAGS:,} bags, and these are {len(training.bags):,}. Attention stands in."
            )
        members: dict[str, BagLearner] = dict(methods)
        if len(targets) <= MOST_CLASSES:  # first, as it takes longest
            either = RuleEnsembleLearner(random_state=self.random_state)
            members = {ENSEMBLE: either.for_label(training.class_var)} | members
        else:
            dropped.append(ENSEMBLE)
            training.notes.append(
                f"{ENSEMBLE} was left out: it is too slow beyond {MOST_CLASSES} classes, and "
                f"these are {len(targets)}."
            )
        callback(0.0, "Validating the methods… (the very first time, the search is compiled)")
        data, light = (lesson, targets), is_light(training.bags)
        done = run_jobs(_validated, data, [*members.values()], self.n_jobs, callback, light=light)
        entries = {name: own for name, (own, _) in zip(members, done, strict=True) if own}
        training.notes.extend(note for _, notes in done for note in notes)
        limit = min(learner.bag_limit(lesson) for learner in methods.values())
        training.notes.append(sampling_note("Part of the blend", lesson.sizes, limit))
        models = []
        for i, target in enumerate(targets):
            own = {name: each[i] for name, each in entries.items()}
            if training.is_numeric:
                fitted = blended_numbers(own, training.numbers) | middle_of(training)
            else:
                fitted = blended(own, training.has_class(target))
            models.append(BlendModel(frame, target, fitted | {"dropped": tuple(dropped)}))
        return models

    def _notes(self, model: BlendModel) -> list[str]:
        boards = {target: member.leaderboard for target, member in model._learned().items()}
        if not (blind := [target for target, board in boards.items() if np.isnan(board[0].figure)]):
            return []
        return [
            f"For {listed(blind)} the methods could not be validated, and weigh the same: one bag "
            f"or group holds {'them all' if model.is_numeric else 'a whole class'}. Add bags."
        ]
