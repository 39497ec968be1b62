"""What every method is, and the learners and models of those that work on scaled instances."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import compress
from typing import Any, ClassVar, NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.mil.bags.folds import deal_folds, groups_of
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.jobs import run_jobs
from orangecontrib.mil.learners.base import BagLearner, Fitted
from orangecontrib.mil.learners.model import BagModel, TrainingInfo
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.methods.encoding import column_keys, encoded
from orangecontrib.mil.methods.points import MOST_LANDMARKS, Points
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.tables import size_limit
from orangecontrib.mil.wording import counted

MOST_CELLS = 40_000_000  # of the scaled matrix


class MethodLearner(BagLearner):
    advice: ClassVar[str]  # when to use it
    method: ClassVar[str]  # a sentence for a paper's methods
    numeric_method: str  # the same, if it takes numbers
    reference: str
    keeps_instances: ClassVar[bool] = False  # whether its models hold training instances
    most_bags: ClassVar[int | None] = None
    first_status = "Learning…"

    def _require_few_bags(self, training: Training) -> None:
        if self.most_bags and len(training.bags) > self.most_bags:
            raise MILError(
                f"{self.title} learns from at most {self.most_bags:,} bags, and these are "
                f"{len(training.bags):,}. Take a sample in Data Sampler, or use Instance Forest "
                "or Blend."
            )


class Task(NamedTuple):
    """One target of a fit."""

    label: Label
    groups: np.ndarray  # for each bag: equal within a declared group, and for the copies of a bag
    folds: list[np.ndarray]  # flags for the bags of each; none if one would leave nothing to learn
    seeds: tuple[int, int]

    def rng(self) -> np.random.Generator:
        return np.random.default_rng(self.seeds)


class MarginFit(NamedTuple):
    """What was learned about one target. The `calibration` is a slope and an intercept, which turn
    the method's own margins into log-odds, or into numbers."""

    learned: dict[str, Any]
    calibration: tuple[float, float] = (1.0, 0.0)
    held_out: np.ndarray | None = None  # (bags,): margins by fits that never saw the bag's group


class ScaledModel(BagModel):
    """A subclass gives `margins`, and `instance_margins` if it has them. If its classes share a
    costly view of the bags, such as their distances, it gives that in `represent`."""

    view = "scores"
    match_above = 0.0
    compares_bags: ClassVar[bool] = False  # then a large new bag is sampled, as its own were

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
        return self.label.link(self._margins_of([self], bags)[:, 0])

    def instance_scores(self, bags: Table) -> np.ndarray | None:
        """In log-odds, or as so much above the median of a numeric label."""
        parts = [np.empty(0)]
        for points in self._own("encoding").read(self.info, bags, whole=True):
            if (margins := self.instance_margins(points)) is None:
                return None
            parts.append(self._calibrated(margins))
        return np.concatenate(parts) - self.label.unlink(np.array(self.middle))

    def member_scores(self, bags: Table) -> np.ndarray:
        members = list(self.members.values())
        learned = [isinstance(member, ScaledModel) for member in members]
        scores = np.zeros((len(bags), len(members)))
        scores[:, learned] = self.label.link(self._margins_of([*compress(members, learned)], bags))
        return scores

    @staticmethod
    def _margins_of(members: Sequence["ScaledModel"], bags: Table) -> np.ndarray:
        """Bags by members, which come from one fit."""
        first, parts = members[0], [np.empty((0, len(members)))]
        for points in first._own("encoding").read(first.info, bags, whole=not first.compares_bags):
            shared = first.represent(points)
            parts.append(np.column_stack([m._calibrated(m.margins(shared)) for m in members]))
        return np.concatenate(parts)

    @property
    def used_features(self) -> tuple[str, ...]:
        if self.per_class:
            return max((member.used_features for member in self.per_class.values()), key=len)
        return tuple(dict.fromkeys(name for name, _ in self._own("encoding").columns))

    def _calibrated(self, margins: np.ndarray) -> np.ndarray:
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
    """A subclass gives `_classify`. Work that all targets share goes in `_represent`."""

    __returns__: type[ScaledModel]
    most_instances: int  # beyond these, large bags are sampled
    largest_bag: int = 10_000
    n_folds: ClassVar[int] = 5  # within the training bags
    representing: ClassVar[float] = 0.0  # its share of the time

    def _represent(
        self, points: Points, info: TrainingInfo, progress: Progress
    ) -> tuple[dict, Any]:
        """What every target's model keeps, and what `_classify` is given."""
        return {}, points

    def _classify(self, represented: Any, task: Task, progress: Progress) -> MarginFit:
        raise NotImplementedError

    def _total(self, n_bags: int) -> int:
        return self.most_instances

    def bag_limit(self, training: Training, n_columns: int) -> int:
        """The size to which bags are sampled."""
        total = min(self._total(len(training.bags)), MOST_CELLS // max(n_columns, 1))
        return min(self.largest_bag, size_limit(np.diff(training.problem.offsets), total))

    def prepare(self, training: Training, progress: Progress) -> Training:
        self._require_few_bags(training)
        columns, notes = column_keys(training)
        limit = self.bag_limit(training, len(columns))
        prepared = encoded(training, columns, limit, progress)
        notes += sampling_notes(self.title, training, limit)
        return replace(training, prepared=prepared, notes=(*training.notes, *notes))

    def _fit_targets(
        self, training: Training, info: TrainingInfo, targets: list[Label], progress: Progress
    ) -> Fitted:
        encoding, points = training.prepared
        kept, represented = self._represent(points, info, progress.part(0, self.representing))
        groups, seed = groups_of(training.bags), self._seeds(training.label)[0]
        fold_of = deal_folds(groups, training.label.strata(), self.n_folds, seed)
        folds = [fold_of == fold for fold in np.unique(fold_of)]
        tasks = [
            Task(target, groups, folds * all(target[~f].varies for f in folds), self._seeds(target))
            for target in targets
        ]
        rest = progress.part(self.representing, 1)
        fits = run_jobs(self._classify, represented, tasks, self.n_jobs, rest, share_memory=True)
        models, held_out = [], []
        for target, (learned, (slope, intercept), margins) in zip(targets, fits, strict=True):
            own = {"encoding": encoding, "line": (slope, intercept)} | target.kept
            models.append(self.__returns__(info, target.name, kept | learned | own))
            held_out.append(None if margins is None else slope * margins + intercept)
        return Fitted(models, held_out)


class ComparingModel(ScaledModel):
    """Keeps the training bags' scaled instances, but not their ids."""

    compares_bags = True

    @property
    def _kept(self) -> Points:
        return Points(self._own("instances"), self._own("offsets"))


class ComparingLearner(ScaledLearner):
    """Its cost is quadratic, in the instances and in the bags."""

    keeps_instances = True
    most_bags = 5_000
    most_instances = 30_000
    largest_bag = 1_000
    representing = 0.6

    @staticmethod
    def _keep(points: Points) -> dict[str, Any]:
        return {"instances": points.x, "offsets": points.offsets}


class LandmarkLearner(ComparingLearner):
    """Compares each bag with the landmarks alone, so that its cost is linear in the bags."""

    most_bags = 20_000

    def _total(self, n_bags: int) -> int:
        """With as many pairs of instances as when every bag is a landmark."""
        return int(self.most_instances * max(1, n_bags / MOST_LANDMARKS) ** 0.5)


def sampling_notes(title: str, training: Training, limit: int) -> Iterator[str]:
    if n_large := np.count_nonzero(np.diff(training.problem.offsets) > limit):
        yield (
            f"{title} sees a sample of {counted(limit, 'instance')} from each larger bag, here "
            f"{n_large:,} of {len(training.bags):,}, and may miss rare instances. MOG3P-MI sees "
            "them all."
        )
