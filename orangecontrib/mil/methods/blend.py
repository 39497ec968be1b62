"""Several methods and the rule ensemble, each weighed by how it does on held-out training bags."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any, NamedTuple

import numpy as np
from Orange.data import Table
from scipy.special import expit, logit

from orangecontrib.mil.data.findings import listed
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.methods.by_bag.bag_kernel import BagKernelLearner
from orangecontrib.mil.methods.by_bag.dissimilarity import DissimilarityLearner
from orangecontrib.mil.methods.by_bag.miles import MILESLearner
from orangecontrib.mil.methods.by_instance.attention import AttentionLearner
from orangecontrib.mil.methods.by_instance.instance_forest import InstanceForestLearner
from orangecontrib.mil.methods.parts.base import Lesson, MethodLearner, ScaledLearner, sampling_note
from orangecontrib.mil.modelling.base_model import BagModel, Frame
from orangecontrib.mil.modelling.ensemble.learner import RuleEnsembleLearner
from orangecontrib.mil.modelling.jobs import ProgressCallback, stage
from orangecontrib.mil.modelling.mixing import auc, calibration, stacked, weights_by_auc
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.storage import StoredRecord

ENSEMBLE = "Rule Ensemble"
MOST_CLASSES = 4  # for the ensemble, which searches anew for each class
MOST_BAGS = 2_500  # for the methods that compare all pairs of bags
ENSEMBLE_VOTES = 2  # it is a blend itself, and unlike the others it selects features
SUREST = 1e-9  # the chance at which a member's log-odds are cut off


@dataclass(frozen=True)
class Standing(StoredRecord):
    """A member's AUC on held-out training bags, NaN if none could be held out, and its weight."""

    name: str
    auc: float
    weight: float
    stored_kind = "blend standing"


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
    return {"parts": parts, "intercept": intercept, "leaderboard": _ranked(standings)}


def _ranked(standings: Iterable[Standing]) -> tuple[Standing, ...]:
    return tuple(sorted(standings, key=lambda each: (-np.nan_to_num(each.auc), -each.weight)))


class BlendModel(BagModel):
    stored_kind = "blend model"
    view = "scores"
    match_above = 0.0

    @property
    def leaderboard(self) -> tuple[Standing, ...]:
        """The best first. With three classes or more, the means over the classes."""
        boards = [member._own("leaderboard") for member in self._learned().values()]
        means = []
        for name in (standing.name for standing in boards[0]):
            own = [each for board in boards for each in board if each.name == name]
            aucs = [each.auc for each in own if not np.isnan(each.auc)] or [np.nan]
            means.append(Standing(name, float(np.mean(aucs)), fmean(each.weight for each in own)))
        return _ranked(means)

    @property
    def dropped(self) -> tuple[str, ...]:
        """The names of the methods that were left out as too slow for the data."""
        return next(iter(self._learned().values()))._own("dropped")

    def bag_scores(self, bags: Table) -> np.ndarray:
        self._require_two_classes()
        return self.member_scores(bags)[:, 0]

    def member_scores(self, bags: Table) -> np.ndarray:
        """Each method scores all its classes at once."""
        learned, place = self._learned(), {target: i for i, target in enumerate(self.members)}
        log_odds = np.full((len(bags), len(place)), -np.inf)
        by_name: dict[str, dict[str, tuple[float, BagModel]]] = {}
        for target, member in learned.items():
            log_odds[:, place[target]] = member._own("intercept")
            for name, part in member._own("parts").items():
                by_name.setdefault(name, {})[target] = part
        for parts in by_name.values():
            factors, models = zip(*parts.values(), strict=True)
            together = models[0].of_members(
                models[0].frame, dict(zip(parts, models, strict=True)), parts
            )
            own = logit(together.member_scores(bags).clip(SUREST, 1 - SUREST))
            log_odds[:, [place[target] for target in parts]] += own * factors
        return expit(log_odds)

    def instance_scores(self, bags: Table) -> np.ndarray | None:
        """The weighted mean of the members that score instances."""
        scored = [(f, model.instance_scores(bags)) for f, model in self._own("parts").values()]
        known = [(factor, scores) for factor, scores in scored if scores is not None]
        if not known:
            return None
        return np.average([scores for _, scores in known], axis=0, weights=[f for f, _ in known])

    @property
    def used_features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for m in self._models() for name in m.used_features))

    @property
    def counts_instances(self) -> bool:
        return any(model.counts_instances for model in self._models())

    def _learned(self) -> dict[str, "BlendModel"]:
        return {t: member for t, member in self.members.items() if isinstance(member, BlendModel)}

    def _models(self) -> list[BagModel]:
        return [m for each in self._learned().values() for _, m in each._own("parts").values()]

    def __str__(self) -> str:
        lines = [
            f"  {each.name}: weight {each.weight:.0%}" + f", AUC {each.auc:.3f}" * (each.auc >= 0)
            for each in self.leaderboard
        ]
        title = f"A blend for {', '.join(self._learned())}, weighed on held-out training bags:"
        left_out = [f"Left out as too slow: {', '.join(self.dropped)}."] * bool(self.dropped)
        return "\n".join([title, *lines, *left_out])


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
    reference = ""
    keeps_instances = True

    def _methods(self, n_bags: int) -> tuple[dict[str, ScaledLearner], list[str]]:
        """The members beside the ensemble, and the names of those that are too slow."""
        common: dict[str, Any] = {"random_state": self.random_state, "n_jobs": self.n_jobs}
        comparing: dict[str, ScaledLearner] = {
            "Dissimilarity": DissimilarityLearner(**common),
            "Bag Kernel (set)": BagKernelLearner(**common),
            "Bag Kernel (summary)": BagKernelLearner(kernel="summary", **common),
            "Bag Kernel (regions)": BagKernelLearner(kernel="regions", **common),
            "MILES": MILESLearner(**common),
        }
        forest: dict[str, ScaledLearner] = {"Instance Forest": InstanceForestLearner(**common)}
        if n_bags <= MOST_BAGS:
            return forest | comparing, []
        return forest | {"Attention": AttentionLearner(**common)}, list(comparing)

    def _fit_classes(
        self, training: Training, frame: Frame, targets: list[str], callback: ProgressCallback
    ) -> Sequence[BlendModel]:
        lesson, entries = self._lesson(training, frame), {}
        methods, dropped = self._methods(len(training.bags))
        if dropped:
            training.notes.append(
                f"Dissimilarity, Bag Kernel and MILES were left out: they are too slow beyond "
                f"{MOST_BAGS:,} bags, and these are {len(training.bags):,}. Attention stands in."
            )
        share = (0.4 if len(targets) <= MOST_CLASSES else 1) / len(methods)
        for done, (name, learner) in enumerate(methods.items()):
            callback(done * share, f"Validating {name}…")
            report = stage(callback, done * share, (done + 1) * share)
            fits = learner.fit_lesson(lesson, replace(frame, learner=learner), targets, report)
            entries[name] = [Entry(*fit) for fit in fits]
        if len(targets) <= MOST_CLASSES:
            callback(0.4, f"Validating {ENSEMBLE}… (the very first time, its search is compiled)")
            try:
                entries[ENSEMBLE] = self._ensembles(lesson, targets, stage(callback, 0.4, 1))
            except MILError as error:
                training.notes.append(f"{ENSEMBLE} was left out. {error}")
        else:
            dropped.append(ENSEMBLE)
            training.notes.append(
                f"{ENSEMBLE} was left out: it is too slow beyond {MOST_CLASSES} classes, and "
                f"these are {len(targets)}."
            )
        limit = min(learner.bag_limit(lesson) for learner in methods.values())
        training.notes.append(sampling_note("Part of the blend", lesson.sizes, limit))
        models = []
        for i, target in enumerate(targets):
            fitted = blended({n: e[i] for n, e in entries.items()}, training.has_class(target))
            models.append(BlendModel(frame, target, fitted | {"dropped": tuple(dropped)}))
        return models

    def _ensembles(self, lesson: Lesson, targets: list[str], report: Checkpoint) -> list[Entry]:
        learner = RuleEnsembleLearner(random_state=self.random_state, n_jobs=self.n_jobs)
        training, frame = lesson.training, replace(lesson.frame, learner=learner)
        models = learner._fit_classes(training, frame, targets, lambda done, _="": report(done))
        entries = []
        for target, model in zip(targets, models, strict=True):
            if (own := training.held_out.get(target)) is None:
                entries.append(Entry(model, None))
            else:
                line = calibration(own, training.has_class(target))
                entries.append(Entry(model, line[0] * own + line[1], line))
        return entries

    def _notes(self, model: BlendModel) -> list[str]:
        boards = {target: member.leaderboard for target, member in model._learned().items()}
        if not (blind := [target for target, board in boards.items() if np.isnan(board[0].auc)]):
            return []
        return [
            f"For {listed(blind)} the methods could not be validated, and weigh the same: one bag "
            "or group holds a whole class. Add bags."
        ]
