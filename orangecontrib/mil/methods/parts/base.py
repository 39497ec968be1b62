"""What every method is, and the learner and model of those that work on scaled instances."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import compress
from typing import Any, ClassVar

import numpy as np
from Orange.data import Table
from scipy.special import expit

from orangecontrib.mil.data.findings import counted
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.methods.parts.encoding import Encoding, columns_of, read_training
from orangecontrib.mil.methods.parts.points import Points, size_limit
from orangecontrib.mil.methods.parts.task import Dealer, NumberTask, Task
from orangecontrib.mil.modelling.base_learner import BagLearner
from orangecontrib.mil.modelling.base_model import BagModel, Frame
from orangecontrib.mil.modelling.running.jobs import ProgressCallback, run_jobs, stage
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.search.problem import Checkpoint

COMMON_OPTIONS = ("target_class", "preprocessors", "random_state", "n_jobs")
MOST_CELLS = 40_000_000  # of the scaled matrix


class MethodLearner(BagLearner):
    """A subclass takes its own options by name, and passes on the common ones."""

    __returns__: type[BagModel] = BagModel
    title: ClassVar[str]
    advice: ClassVar[str]  # when to use it
    method: ClassVar[str]  # a sentence for a paper's methods
    numeric_method: str  # the same, if it `takes_numbers`
    reference: str
    keeps_instances: ClassVar[bool] = False  # whether its models hold training instances
    most_bags: ClassVar[int | None] = None
    first_status = "Learning…"

    def __init__(self, **common: Any) -> None:
        super().__init__(**common)
        self.name = self.title

    @property
    def params(self) -> dict[str, Any]:
        return super().params | {name: getattr(self, name) for name in COMMON_OPTIONS}

    def _lesson(self, training: Training, frame: Frame) -> "Lesson":
        if self.most_bags and len(training.bags) > self.most_bags:
            raise MILError(
                f"{self.title} learns from at most {self.most_bags:,} bags, and these are "
                f"{len(training.bags):,}. Take a sample in Data Sampler, or use Instance Forest "
                "or Blend."
            )
        return Lesson(training, frame, self._seeds("")[0])

    def _task(self, lesson: "Lesson", target: str) -> Task:
        if lesson.training.is_numeric:
            numbers = lesson.training.numbers
            return NumberTask(numbers.aims > 0, lesson.dealer, self._seeds(""), numbers)
        return Task(lesson.training.has_class(target), lesson.dealer, self._seeds(target))


class Lesson:
    """The training bags as scaled points, read once for all the methods that sample them alike."""

    def __init__(self, training: Training, frame: Frame, seed: int) -> None:
        self.training, self.frame, self.dealer = training, frame, Dealer(training.bags, seed)
        self.columns, self.sizes = columns_of(training), np.diff(training.problem.offsets)
        self._read: dict[int, tuple[Encoding, Points]] = training.kept.setdefault("points", {})

    def points(self, limit: int, report: Checkpoint) -> tuple[Encoding, Points]:
        key = min(limit, int(self.sizes.max()))
        if key not in self._read:
            raw, columns = read_training(self.training, self.columns, limit, report)
            encoding = Encoding.of(self.frame, raw, columns, limit)
            self._read[key] = encoding, encoding.scaled(raw)
        encoding, points = self._read[key]
        return replace(encoding, limit=limit), points


@dataclass(frozen=True, eq=False)
class Fit:
    """What was learned about one class. A bag's log-odds are `line[0] * margin + line[1]`.

    Here and in the models, the log-odds of a numeric label are simply its prediction.
    """

    learned: dict[str, Any]
    line: tuple[float, float] = (1.0, 0.0)
    held_out: np.ndarray | None = None  # (bags,): margins by fits that never saw the bag's group


class ScaledModel(BagModel):
    """A subclass gives `margins`, and `instance_margins` if it has them. If its classes share a
    costly view of the bags, such as their distances, it gives that in `represent`."""

    view = "scores"
    match_above = 0.0

    def represent(self, points: Points) -> Any:
        return points

    def margins(self, represented: Any) -> np.ndarray:
        """For each bag: the higher, the likelier the target class."""
        raise NotImplementedError

    def instance_margins(self, points: Points) -> np.ndarray | None:
        """For each instance, on the scale of `margins`."""
        return None

    def bag_scores(self, bags: Table) -> np.ndarray:
        self._require_two_classes()
        return scores_of(self, self.log_odds_of([self], bags)[:, 0])

    def instance_scores(self, bags: Table) -> np.ndarray | None:
        """In log-odds, or as so much above the median of a numeric label."""
        parts = [np.empty(0)]
        for points in self._own("encoding").read(self.frame, bags, whole=True):
            if (margins := self.instance_margins(points)) is None:
                return None
            parts.append(self._log_odds(margins))
        return np.concatenate(parts) - (self.middle if self.is_numeric else 0)

    def member_scores(self, bags: Table) -> np.ndarray:
        members = list(self.members.values())
        learned = [isinstance(member, ScaledModel) for member in members]
        scores = np.zeros((len(bags), len(members)))
        scores[:, learned] = scores_of(self, self.log_odds_of([*compress(members, learned)], bags))
        return scores

    @staticmethod
    def log_odds_of(members: Sequence["ScaledModel"], bags: Table) -> np.ndarray:
        """Bags by members, which come from one fit."""
        first, parts = members[0], [np.empty((0, len(members)))]
        for points in first._own("encoding").read(first.frame, bags):
            shared = first.represent(points)
            parts.append(np.column_stack([m._log_odds(m.margins(shared)) for m in members]))
        return np.concatenate(parts)

    @property
    def used_features(self) -> tuple[str, ...]:
        if self.per_class:
            return max((member.used_features for member in self.per_class.values()), key=len)
        return tuple(dict.fromkeys(name for name, _ in self._own("encoding").columns))

    def _log_odds(self, margins: np.ndarray) -> np.ndarray:
        slope, intercept = self._own("line")
        return slope * margins.astype(float) + intercept

    def _summary(self) -> str:
        """How a two-class model decides, to follow its title."""
        raise NotImplementedError

    def __str__(self) -> str:
        learned = {t: m for t, m in self.members.items() if isinstance(m, ScaledModel)}
        return "\n".join(
            f"{self.learner.title} for {t}: {m._summary()}" for t, m in learned.items()
        )


class ScaledLearner(MethodLearner):
    """A subclass gives `_classify`. Work that needs no label goes in `_represent`."""

    __returns__: type[ScaledModel]
    most_instances: int  # beyond these, large bags are sampled
    largest_bag: int = 10_000
    representing: ClassVar[float] = 0.0  # its share of the time

    def _represent(self, points: Points, frame: Frame, report: Checkpoint) -> tuple[dict, Any]:
        """What every class's model keeps, and what `_classify` is given."""
        return {}, points

    def _classify(self, represented: Any, task: Task, report: Checkpoint) -> Fit:
        raise NotImplementedError

    def bag_limit(self, lesson: Lesson) -> int:
        """The size to which bags are sampled."""
        total = min(self.most_instances, MOST_CELLS // max(len(lesson.columns), 1))
        return min(self.largest_bag, size_limit(lesson.sizes, total))

    def fit_lesson(
        self, lesson: Lesson, frame: Frame, targets: list[str], report: Checkpoint
    ) -> list[tuple[ScaledModel, np.ndarray | None]]:
        """For each target its model, and the training bags' held-out log-odds if it has them."""
        encoding, points = lesson.points(self.bag_limit(lesson), stage(report, 0, 0.05))
        middle = 0.05 + 0.95 * self.representing
        kept, represented = self._represent(points, frame, stage(report, 0.05, middle))
        tasks = [self._task(lesson, target) for target in targets]
        fits = run_jobs(
            self._classify, represented, tasks, self.n_jobs, stage(report, middle, 1), local=True
        )
        result = []
        for target, fit in zip(targets, fits, strict=True):
            fitted = (
                kept
                | fit.learned
                | {"encoding": encoding, "line": fit.line}
                | middle_of(lesson.training)
            )
            held_out = None if fit.held_out is None else fit.line[0] * fit.held_out + fit.line[1]
            result.append((self.__returns__(frame, target, fitted), held_out))
        return result

    def _fit_classes(
        self, training: Training, frame: Frame, targets: list[str], callback: ProgressCallback
    ) -> Sequence[BagModel]:
        lesson = self._lesson(training, frame)
        training.notes.append(sampling_note(self.title, lesson.sizes, self.bag_limit(lesson)))
        return [model for model, _ in self.fit_lesson(lesson, frame, targets, callback)]


def scores_of(model: BagModel, log_odds: np.ndarray) -> np.ndarray:
    return log_odds if model.is_numeric else expit(log_odds)


def middle_of(training: Training) -> dict[str, float]:
    """What every model of a numeric label keeps."""
    return {"middle": training.numbers.middle} if training.is_numeric else {}


def sampling_note(title: str, sizes: np.ndarray, limit: int) -> str:
    if not (n_large := np.count_nonzero(sizes > limit)):
        return ""
    return (
        f"{title} sees a sample of {counted(limit, 'instance')} from each larger bag, here "
        f"{n_large:,} of {len(sizes):,}, and may miss rare instances. MOG3P-MI sees them all."
    )
