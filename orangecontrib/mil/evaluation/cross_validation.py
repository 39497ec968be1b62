"""Cross-validating a learner's whole procedure, the choice from the front included."""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal, NamedTuple, Self, cast

import numpy as np
import pandas as pd
from Orange.data import ContinuousVariable, Domain, Table

from orangecontrib.mil.bags.annotating import bag_table
from orangecontrib.mil.bags.folds import assign_folds, folds_by_batch, groups_of
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import rule_features
from orangecontrib.mil.display import Shown, as_html
from orangecontrib.mil.errors import MILError, warn
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.learners.options import Between
from orangecontrib.mil.learners.provenance import Provenance
from orangecontrib.mil.learners.training import labelled_bags
from orangecontrib.mil.metrics import Counts, Errors, Interval, mean_interval
from orangecontrib.mil.progress import Progress, ProgressCallback, watched
from orangecontrib.mil.storage import Stored, StoredRecord

COSTS = tuple(2.0 ** np.arange(-5, 5.5, 0.5))  # of a miss, once the classes weigh the same
BY_BATCH = "batch"
REPEATS = Between(1, 100)


@dataclass(frozen=True, repr=False)
class CrossValidation(Shown, StoredRecord):
    """The figures of held-out bags, from folds that each learned and chose their own rule.

    `chosen` has the counts of classes, in which each repeat counts each bag once more, or the mean
    errors in a number. `curve` has the distinct counts for costs of a miss from low to high, by
    sensitivity. `feature_frequency` is the share of the folds whose models use each feature. With
    many classes, `chosen` and `curve` pool the classes that `per_class` holds apart.

    `by_repeat` has the label's `performance` in each repeat, `predictions` a row for each bag in
    each repeat, and `rules` each fold's `decisive_rules`. Format version 1 had none of those.
    `intervals` are of 95%, by the figures' names, and count groups. Version 4 added them.
    """

    chosen: Any
    curve: tuple[Counts, ...]
    feature_frequency: dict[str, float]
    per_class: dict[str, "CrossValidation"] = field(default_factory=dict)
    by_repeat: dict[str, tuple[float, ...]] = field(default_factory=dict)
    rules: tuple[Any, ...] = ()
    predictions: Table | None = field(default=None, compare=False, repr=False)
    intervals: dict[str, Interval] = field(default_factory=dict, compare=False)

    stored_kind = "cross-validation"
    format_version = 4

    @property
    def n_repeats(self) -> int:
        return max(map(len, self.by_repeat.values()), default=1)

    @property
    def accuracies(self) -> tuple[float, ...]:
        return self.by_repeat.get("accuracy", ())

    @property
    def aucs(self) -> tuple[float, ...]:
        return self.by_repeat.get("auc", ())

    @property
    def auc(self) -> float:
        return self.mean("auc")

    @property
    def r2(self) -> float:
        return self.mean("r2")

    @property
    def rmse(self) -> float:
        return self.mean("rmse")

    @property
    def mae(self) -> float:
        return self.mean("mae")

    @property
    def c_index(self) -> float:
        return self.mean("c_index")

    def mean(self, name: str) -> float:
        """Over the repeats, each of which pools its folds. NaN if the label has no such one."""
        return float(np.mean(self.by_repeat.get(name) or np.nan))

    def to_frame(self) -> pd.DataFrame:
        """A row for each figure, with its 95% interval; of many classes, for each class too."""
        rows = []
        for name, part in {"all": self, **self.per_class}.items():
            for figure in dict.fromkeys([*part.by_repeat, *part.intervals]):
                value = (
                    part.mean(figure) if figure in part.by_repeat else getattr(part.chosen, figure)
                )
                rows.append([name, figure, value, *part.intervals.get(figure, (np.nan, np.nan))])
        frame = pd.DataFrame(rows, columns=["class", "figure", "value", "low", "high"])
        return frame if self.per_class else frame.drop(columns="class")

    def __str__(self) -> str:
        table = self.to_frame().to_string(index=False, float_format="{:.3f}".format, na_rep="")
        return f"On held-out bags: {self.chosen.summary}\n{table}"

    def _repr_html_(self) -> str:
        return as_html(f"On held-out bags: {self.chosen.summary}", self.to_frame())

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        if version == 2:
            state = dict(state)
            state["by_repeat"] = {"auc": state.pop("aucs"), "accuracy": state.pop("accuracies")}
        return cls(**state)


class _NumericValidation(Stored):
    """The kind under which format version 3 stored the cross-validation of numbers."""

    stored_kind = "numeric validation"

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Any:
        errors, rest = state["repeats"], {k: v for k, v in state.items() if k != "repeats"}
        by_repeat = {k: tuple(getattr(each, k) for each in errors) for k in ("r2", "rmse", "mae")}
        return CrossValidation(Errors.pooled(errors), (), by_repeat=by_repeat, **rest)


class HeldOut(NamedTuple):
    result: CrossValidation
    scores: np.ndarray  # (repeats, labelled bags, targets); of many classes, their probabilities
    notes: list[str]


class _Answers(NamedTuple):
    """Those of one fold's model for one target."""

    scores: np.ndarray  # (held-out bags,)
    curve: list[Counts]  # at each of the COSTS
    features: tuple[str, ...]
    rules: Any


class _Fold(NamedTuple):
    predictions: np.ndarray
    answers: list[_Answers]  # for each target
    giveaway: str


def cross_validate_front(
    learner: BagLearner,
    bags: Table,
    *,
    folds: int | Literal["batch"] = 10,
    progress_callback: ProgressCallback | None = None,
    repeats: int = 1,
) -> CrossValidation:
    """Stratified cross-validation that keeps groups together. It scores the procedure, not one
    rule. Each repeat deals the folds anew. With `folds="batch"`, each batch is held out in turn.
    The learner's `n_jobs` folds run at once."""
    require_ours(learner, "cross_validate_front")
    with watched(progress_callback, "Cross-validating") as progress:
        result, _, notes = held_out(learner, bags, folds, repeats, progress)
    warn(notes)
    return result


def held_out(
    learner: BagLearner, bags: Table, folds: int | str, repeats: int, progress: Progress
) -> HeldOut:
    repeats = REPEATS("repeats", repeats)
    bags, seed = labelled_bags(bags, learner.takes), learner.params["random_state"]
    seeds = [None if seed is None else seed + (repeat << 32) for repeat in range(repeats)]
    if isinstance(folds, str) and folds == BY_BATCH:
        fold_of = folds_by_batch(bags)[None]
    else:
        fold_of = np.array([assign_folds(bags, cast(int, folds), seed) for seed in seeds])
    folds = int(fold_of.max()) + 1
    tests = [dealt == fold for dealt in fold_of for fold in range(folds)]
    is_raw = not [*learner.active_preprocessors]
    made = Provenance.of(bags, rule_features(bags), learner.settings) if is_raw else None
    results: list[_Fold] = run_jobs(
        _fold,
        (learner, bags, made),
        tests,
        learner.n_jobs,
        progress,
        in_turns=learner.works_in_turns(bags),
    )

    label = label_of(bags)
    targets = label.targets(learner.params.get("target_class"))
    predictions = _by_repeat([each.predictions for each in results], fold_of)
    by_target = list(zip(*(each.answers for each in results), strict=True))
    scores = [_by_repeat([each.scores for each in own], fold_of) for own in by_target]
    parts = [*map(_of_target, targets, by_target, scores)]
    if len(targets) == 1:
        label, result, shown = targets[0], parts[0], scores[0][..., None]
    else:
        result, shown = _of_many(label, parts, results, predictions), predictions
    groups = groups_of(bags, folds)
    per_class = {
        name: _with_intervals(part, target, own, groups)
        for (name, part), target, own in zip(
            result.per_class.items(), targets, scores, strict=False
        )
    }
    judged = scores[0] if len(targets) == 1 else predictions
    result = _with_intervals(replace(result, per_class=per_class), label, judged, groups)
    table = _predictions_table(bags, label, predictions, fold_of)
    notes = [*label_notes(learner, bags), max((each.giveaway for each in results), key=len)]
    return HeldOut(replace(result, predictions=table), shown, [*filter(None, notes)])


def require_ours(learner: Any, function: str) -> None:
    if not isinstance(learner, BagLearner):
        raise MILError(
            f"{function} takes the learners of this add-on, such as MOG3PMILearner. "
            "Use Test and Score for others."
        )


def label_notes(learner: BagLearner, bags: Table) -> list[str]:
    """What each fit would say of the labels, once."""
    label = label_of(bags)
    named = learner.for_label(label).params.get("target_class")
    return [*label.target_notes(named), *label.learnable(bags)[1]]


def _fold(
    data: tuple[BagLearner, Table, Provenance | None], test: np.ndarray, progress: Progress
) -> _Fold:
    learner, bags, made = data
    train, unseen = bags[~test], bags[test]
    model, _ = learner.learn(train, progress, COSTS, made)
    answers = [
        _Answers(m.bag_scores(unseen), _curve(m, train, unseen), m.used_features, m.decisive_rules)
        for m in model.members.values()
    ]
    predictions = model.predictions(np.column_stack([each.scores for each in answers]))
    return _Fold(predictions, answers, model.giveaway_note(model.used_features))


def _curve(member: BagModel, train: Table, unseen: Table) -> list[Counts]:
    if member.is_numeric:
        return []
    trained, positive = member.label_of(train).values, member.label_of(unseen).values
    answers = member.operating_points(unseen, COSTS, trained.sum() / (~trained).sum())
    return [Counts.of(each, positive) for each in answers]


def _by_repeat(parts: list[np.ndarray], fold_of: np.ndarray) -> np.ndarray:
    """(repeats, bags, ...), from the rows of each fold, repeat after repeat."""
    rows = np.concatenate(parts)
    rows = rows.reshape(*fold_of.shape, *rows.shape[1:])
    places = np.argsort(np.argsort(fold_of, kind="stable"))
    return rows[np.arange(len(fold_of))[:, None], places]


def _of_target(target: Label, answers: Sequence[_Answers], scores: np.ndarray) -> CrossValidation:
    return CrossValidation(
        target.figures_type.pooled(map(target.figures, scores)),
        _pooled_curve(answers),
        _frequencies([each.features for each in answers]),
        by_repeat=_performance(target, scores),
        rules=tuple(each.rules for each in answers),
    )


def _of_many(
    label: Label, parts: list[CrossValidation], folds: list[_Fold], predictions: np.ndarray
) -> CrossValidation:
    return CrossValidation(
        Counts.pooled(part.chosen for part in parts),
        _pooled_curve([each for fold in folds for each in fold.answers]),
        _frequencies([{name for each in fold.answers for name in each.features} for fold in folds]),
        dict(zip(label.classes, parts, strict=True)),
        _performance(label, predictions),
        tuple(dict(zip(label.classes, (a.rules for a in f.answers), strict=True)) for f in folds),
    )


def _with_intervals(
    result: CrossValidation, label: Label, repeats: np.ndarray, groups: np.ndarray
) -> CrossValidation:
    """Repeats have the same bags, and so narrow no interval."""
    found = [label.intervals(scores, groups) for scores in repeats]
    return replace(
        result, intervals={k: mean_interval(each[k] for each in found) for k in found[0]}
    )


def _performance(label: Label, repeats: np.ndarray) -> dict[str, tuple[float, ...]]:
    figures = [*map(label.performance, repeats)]
    return {name: tuple(each[name] for each in figures) for name in figures[0]}


def _pooled_curve(answers: Sequence[_Answers]) -> tuple[Counts, ...]:
    points = set(map(Counts.pooled, zip(*(each.curve for each in answers), strict=True)))
    return tuple(sorted(points, key=lambda counts: (counts.tp, counts.tn)))


def _frequencies(used: Sequence[Collection[str]]) -> dict[str, float]:
    """The share of the folds that use each feature, the commonest first."""
    counts = Counter(name for names in used for name in names)
    return {
        name: counts[name] / len(used) for name in sorted(counts, key=lambda n: (-counts[n], n))
    }


def _predictions_table(
    bags: Table, label: Label, predictions: np.ndarray, fold_of: np.ndarray
) -> Table:
    (repeats, n_bags), rows = fold_of.shape, np.concatenate(predictions)
    figures = label.columns(rows, np.tile(label.y, repeats))
    for place, name in enumerate(label.classes if label.target is None else ()):
        figures[ContinuousVariable(f"Score ({name})")] = rows[:, place]
    figures[ContinuousVariable("Repeat", 0)] = np.repeat(np.arange(repeats), n_bags) + 1.0
    figures[ContinuousVariable("Fold", 0)] = fold_of.ravel() + 1.0
    bare = bags.transform(Domain([], bags.domain.class_vars, bags.domain.metas))
    return bag_table(bare[np.tile(np.arange(n_bags), repeats)], figures)
