"""Several methods and the rule ensemble, each weighed by how it does on held-out training bags."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import cache
from statistics import fmean
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from Orange.data import Table
from scipy.special import expit

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.labels.classes import Classes
from orangecontrib.mil.bags.labels.numbers import Numbers
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.learners.base import BagLearner, Fitted
from orangecontrib.mil.learners.ensemble import RuleEnsembleLearner
from orangecontrib.mil.learners.mixing import shares_by_error, stacked, weights_by_auc
from orangecontrib.mil.learners.model import BagModel, TrainingInfo
from orangecontrib.mil.learners.options import flag, option, with_options
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.methods.attention import AttentionLearner
from orangecontrib.mil.methods.bag_kernel import BagKernelLearner
from orangecontrib.mil.methods.base import MethodLearner, ScaledLearner, sampling_notes
from orangecontrib.mil.methods.dissimilarity import DissimilarityLearner
from orangecontrib.mil.methods.encoding import Encoding, column_keys, encoded
from orangecontrib.mil.methods.instance_forest import InstanceForestLearner
from orangecontrib.mil.methods.miles import MILESLearner
from orangecontrib.mil.methods.points import Points
from orangecontrib.mil.methods.summary_forest import SummaryForestLearner
from orangecontrib.mil.metrics import auc
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.storage import StoredRecord
from orangecontrib.mil.wording import listed


@dataclass(frozen=True)
class Standing(StoredRecord):
    """A member's AUC on held-out training bags, NaN if none could be held out, and its weight.
    For a numeric label it has `r2` in place of the AUC."""

    name: str
    auc: float
    weight: float
    r2: float = np.nan
    stored_kind = "blend standing"
    format_version = 2

    @property
    def figure(self) -> float:
        return self.r2 if np.isnan(self.auc) else self.auc


def ranked(standings: Iterable[Standing]) -> tuple[Standing, ...]:
    return tuple(
        sorted(standings, key=lambda each: (-np.nan_to_num(each.figure, nan=-9e9), -each.weight))
    )


class BlendModel(BagModel):
    stored_kind = "blend model"
    view = "scores"
    match_above = 0.0

    @property
    def leaderboard(self) -> tuple[Standing, ...]:
        """The best first. With three classes or more, the means over the classes."""
        boards = [member._own("leaderboard") for member in self._learned().values()]
        if len(boards) == 1:
            return boards[0]
        means = []
        for name in (standing.name for standing in boards[0]):
            own = [each for board in boards for each in board if each.name == name]
            aucs = [each.auc for each in own if not np.isnan(each.auc)] or [np.nan]
            means.append(Standing(name, float(np.mean(aucs)), fmean(each.weight for each in own)))
        return ranked(means)

    @property
    def measure(self) -> str:
        """The name of the leaderboard's figure."""
        return self.label.measure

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
        margins = np.full((len(bags), len(place)), -np.inf)
        by_name: dict[str, dict[str, tuple[float, BagModel]]] = {}
        for target, member in learned.items():
            margins[:, place[target]] = member._own("intercept")
            for name, part in member._own("parts").items():
                by_name.setdefault(name, {})[target] = part
        for parts in by_name.values():
            factors, models = zip(*parts.values(), strict=True)
            together = models[0].of_members(
                models[0].info, dict(zip(parts, models, strict=True)), parts
            )
            own = self.label.unlink(together.member_scores(bags))
            margins[:, [place[target] for target in parts]] += own * factors
        return self.label.link(margins)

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

    def _frame(self) -> pd.DataFrame:
        rows = [(each.name, each.figure, each.weight) for each in self.leaderboard]
        return pd.DataFrame(rows, columns=["method", self.measure, "weight"])

    def _learned(self) -> dict[str, "BlendModel"]:
        return {t: member for t, member in self.members.items() if isinstance(member, BlendModel)}

    def _models(self) -> list[BagModel]:
        return [m for each in self._learned().values() for _, m in each._own("parts").values()]

    def __str__(self) -> str:
        lines = [
            f"  {each.name}: weight {each.weight:.0%}"
            + f", {self.measure} {each.figure:.3f}" * (not np.isnan(each.figure))
            for each in self.leaderboard
        ]
        title = f"A blend for {', '.join(self._learned())}, weighed on held-out training bags:"
        left_out = [f"Left out as too slow: {', '.join(self.dropped)}."] * bool(self.dropped)
        return "\n".join([title, *lines, *left_out])


# --- The learner

ENSEMBLE, SUMMARIES = "Rule Ensemble", SummaryForestLearner.title
MOST_CLASSES = 4  # for the ensemble, which searches anew for each class
MOST_BAGS = 10_000  # for the methods that compare bags
FEW_BAGS, SUMMARY_VOTES = 50, 4  # with so few, the forest on summaries is the safest
ENSEMBLE_VOTES = 2  # it is a blend itself, and unlike the others it selects features


class Member(NamedTuple):
    """One method's model of one target, and its margins on held-out training bags."""

    model: BagModel
    held_out: np.ndarray | None


def weighed_for_classes(members: dict[str, Member], label: Label) -> dict[str, Any]:
    """A bag's margin is "intercept" plus each of the "parts": a factor times a model's own."""
    positive, own = label.values, dict.fromkeys(members, (1.0, 0.0))
    held_out = {name: each.held_out for name, each in members.items() if each.held_out is not None}
    if ENSEMBLE in held_out:  # it has no intercept of its own calibration, as the methods have
        own[ENSEMBLE] = factor, offset = label.calibration(held_out[ENSEMBLE])
        held_out[ENSEMBLE] = factor * held_out[ENSEMBLE] + offset
    aucs = np.array([auc(held_out[n], positive) if n in held_out else np.nan for n in members])
    weights, known = weights_by_auc(aucs, positive), ~np.isnan(aucs)
    slope, intercept = 1.0, 0.0
    if held_out:
        # A few bags can neither rank the members nor calibrate them. So those keep near their
        # prior, and speak equally loudly.
        doubt = float(np.interp(len(positive), (FEW_BAGS, 2 * FEW_BAGS), (1, 0)))
        log_odds = np.column_stack([*held_out.values()])
        votes = {ENSEMBLE: ENSEMBLE_VOTES, SUMMARIES: SUMMARY_VOTES**doubt}
        prior = (weights * [votes.get(name, 1) for name in members])[known]
        fitted = stacked(expit(log_odds), positive * 1.0, prior := prior / prior.sum())
        weights[known] = doubt * prior + (1 - doubt) * fitted
        spreads = log_odds.std(axis=0)
        gains = np.where(spreads > 1e-9, spreads.mean() / spreads.clip(1e-9), 1) ** doubt
        for name, gain in zip(held_out, gains.tolist(), strict=True):
            own[name] = gain * own[name][0], gain * own[name][1]
        slope, intercept = label.calibration(log_odds * gains @ weights[known])
    parts: dict[str, tuple[float, BagModel]] = {}
    for (name, member), weight in zip(members.items(), weights.tolist(), strict=True):
        intercept += slope * weight * own[name][1]
        parts |= {name: (slope * weight * own[name][0], member.model)} if weight else {}
    standings = map(Standing, members, aucs.tolist(), weights.tolist())
    return {"parts": parts, "intercept": intercept, "leaderboard": ranked(standings)}


def weighed_for_numbers(members: dict[str, Member], label: Numbers) -> dict[str, Any]:
    held_out = [each.held_out for each in members.values() if each.held_out is not None]
    weights, r2s = np.full(len(members), 1 / len(members)), [np.nan] * len(members)
    if len(held_out) == len(members):
        answers = (np.column_stack(held_out) - label.centre) / label.spread
        weights = shares_by_error(answers, label.response)
        r2s = [*map(label.score, held_out)]
    rows = list(zip(members, weights.tolist(), r2s, strict=True))
    return {
        "parts": {name: (weight, members[name].model) for name, weight, _ in rows if weight},
        "intercept": 0.0,
        "leaderboard": ranked(Standing(name, np.nan, weight, r2) for name, weight, r2 in rows),
    }


WEIGHINGS: dict[type[Label], Callable] = {
    Classes: weighed_for_classes,
    Numbers: weighed_for_numbers,
}


def _fit_member(data: tuple, job: tuple[str, BagLearner], progress: Progress) -> Fitted:
    """The ensemble may find nothing to learn from where the methods do. Then it has no models."""
    (training, info, targets), (name, learner) = data, job
    info = replace(info, learner=learner)
    if name != ENSEMBLE:
        own = replace(training, prepared=training.prepared[name])
        return learner._fit_targets(own, info, targets, progress)
    try:
        own = learner.prepare(replace(training, prepared=None), progress.part(0, 0.1))
        return learner._fit_targets(own, info, targets, progress.part(0.1, 1))
    except MILError as error:
        return Fitted([], notes=[f"{ENSEMBLE} was left out. {error}"])


@with_options
class BlendLearner(MethodLearner):
    """Each member scores training bags that it has not seen, in folds that keep groups and copies
    whole. Their calibrated log-odds are averaged. The weights start from the members' AUCs,
    and are then fitted to those held-out answers.

    What is too slow is left out by the numbers of bags and classes, never by a clock, so that a
    seed repeats. The same folds tune the members a little, so the leaderboard flatters a little:
    cross-validate the blend itself for a figure to report.

    The members that compare bags keep prototypes, each the mean of instances from several bags.
    With `keep_instances=True` they keep the training instances themselves, as they do alone.
    """

    keep_instances: bool = option(False, flag)

    __returns__ = BlendModel
    stored_kind = "blend learner"
    format_version = 2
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
    takes = tuple(WEIGHINGS)
    reference = ""

    def _methods(self, training: Training) -> tuple[dict[str, ScaledLearner], list[str]]:
        """The members beside the ensemble, and the names of those that are too slow."""
        common: dict[str, Any] = {"random_state": self.random_state}
        comparing: dict[str, ScaledLearner] = {
            "Dissimilarity": DissimilarityLearner(**common),
            "Bag Kernel (set)": BagKernelLearner(**common),
            "Bag Kernel (summary)": BagKernelLearner(kernel="summary", **common),
            "Bag Kernel (regions)": BagKernelLearner(kernel="regions", **common),
            "MILES": MILESLearner(**common),
        }
        comparing = {
            k: each for k, each in comparing.items() if isinstance(training.label, each.takes)
        }
        forest: dict[str, ScaledLearner] = {
            "Instance Forest": InstanceForestLearner(**common),
            SUMMARIES: SummaryForestLearner(**common),
        }
        if len(training.bags) <= MOST_BAGS:
            return forest | comparing, []
        return forest | {"Attention": AttentionLearner(**common)}, list(comparing)

    def prepare(self, training: Training, progress: Progress) -> Training:
        """For each method by its name. Those that sample the bags alike share their points."""
        (columns, notes), largest = column_keys(training), np.diff(training.problem.offsets).max()
        limits = {
            k: m.bag_limit(training, len(columns)) for k, m in self._methods(training)[0].items()
        }

        @cache
        def read(limit: int) -> tuple[Encoding, Points]:
            encoding, points = encoded(training, columns, limit, progress)
            return encoding, replace(points, is_private=not self.keep_instances)

        prepared = {}
        for name, limit in limits.items():
            encoding, points = read(min(limit, int(largest)))
            prepared[name] = replace(encoding, limit=limit), points
        notes += sampling_notes("Part of the blend", training, min(limits.values()))
        return replace(training, prepared=prepared, notes=(*training.notes, *notes))

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        """Version 1 always kept the instances."""
        kept = {"keep_instances": True} if version == 1 else {}
        return super()._from_state(state | {"params": state["params"] | kept}, version)

    def _fit_targets(
        self, training: Training, info: TrainingInfo, targets: list[Label], progress: Progress
    ) -> Fitted:
        methods, dropped = self._methods(training)
        learners: dict[str, BagLearner] = dict(methods)
        notes = [
            f"{listed(dropped, 10)} were left out: they are too slow beyond {MOST_BAGS:,} bags, "
            f"and these are {len(training.bags):,}. Attention stands in."
        ] * bool(dropped)
        if len(targets) <= MOST_CLASSES:  # first, as it takes longest
            either = RuleEnsembleLearner(random_state=self.random_state)
            learners = {ENSEMBLE: either.for_label(training.label)} | learners
        else:
            dropped.append(ENSEMBLE)
            notes.append(
                f"{ENSEMBLE} was left out: it is too slow beyond {MOST_CLASSES} classes, and "
                f"these are {len(targets)}."
            )
        progress(0.0, "Validating the methods… (the very first time, the search is compiled)")
        data, models = (training, info, targets), []
        done = run_jobs(_fit_member, data, [*learners.items()], self.n_jobs, progress)
        fits = {name: fit for name, fit in zip(learners, done, strict=True) if fit.models}
        for i, target in enumerate(targets):
            members = {name: Member(fit.models[i], fit.held_out[i]) for name, fit in fits.items()}
            fitted = WEIGHINGS[type(target)](members, target) | target.kept
            models.append(BlendModel(info, target.name, fitted | {"dropped": tuple(dropped)}))
        notes += [note for fit in done for note in fit.notes]
        if blind := [each.target_class for each in models if np.isnan(each.leaderboard[0].figure)]:
            notes.append(
                f"For {listed(blind)} the methods could not be validated, and weigh the same: "
                "without one of the bags or groups, nothing is left to learn from. Add bags."
            )
        return Fitted(models, notes=notes)
