"""The methods that give a list of rules: their learner and model, and the splits that they try."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import bag_sizes
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.rule_based import RuleModel, rule_columns
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.methods.base import MethodLearner
from orangecontrib.mil.methods.encoding import NO_LIMIT, column_keys, read_training, words_among
from orangecontrib.mil.methods.points import Points
from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.rules import paths
from orangecontrib.mil.rules.conditions import And, Comparison, Condition, Contains, Equality
from orangecontrib.mil.rules.export.sql import Tables
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import short_decimal
from orangecontrib.mil.tables import offsets_of

CELLS_PER_BLOCK = 1 << 18


class Split(NamedTuple):
    """A column is at least `cut`, or below it. A missing value is neither."""

    column: int
    cut: float
    above: bool

    def holds(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.column] >= self.cut if self.above else x[:, self.column] < self.cut

    @property
    def opposite(self) -> "Split":
        return self._replace(above=not self.above)


class Side(NamedTuple):
    """For each column and cut, the bags of either class that have an instance on one side."""

    positives: np.ndarray
    negatives: np.ndarray


class Cover(NamedTuple):
    """Some rows of the training matrix in rising order, and the bag of each."""

    rows: np.ndarray
    owners: np.ndarray

    @classmethod
    def of(cls, points: Points) -> "Cover":
        return cls(np.arange(len(points.x)), points.spread(np.arange(len(points))))

    def where(self, flags: np.ndarray) -> "Cover":
        return Cover(self.rows[flags], self.owners[flags])

    def meeting(self, split: Split, x: np.ndarray) -> "Cover":
        values = x[self.rows, split.column]
        return self.where(values >= split.cut if split.above else values < split.cut)

    @property
    def bags(self) -> np.ndarray:
        return np.unique(self.owners)


# From the sides below and above each cut, the merits of testing for the one and for the other.
Merit = Callable[[Side, Side], tuple[np.ndarray, np.ndarray]]


def best_split(
    x: np.ndarray,
    cover: Cover,
    positive: np.ndarray,
    merit: Merit,
    shares: np.ndarray | None = None,
    progress: Progress = SILENT,
) -> Split | None:
    """The split of the highest merit, if that is above 0. Of equals, the one in the widest gap.

    A bag has an instance below a cut if its minimum is, and above it if its maximum is. So the
    cuts worth trying lie between the sorted extremes of the bags. With `shares`, one for each bag,
    each instance counts for its bag's share; only a bag whose share is NaN still counts whole.
    """
    is_first, weights = np.diff(cover.owners, prepend=-1) > 0, np.ones(len(cover.rows))
    if shares is not None:
        apart = ~np.isnan(shares[cover.owners])
        is_first, weights = is_first | apart, np.where(apart, shares[cover.owners], 1)
    starts = np.flatnonzero(is_first)
    labels, weights = positive[cover.owners[starts]], weights[starts]
    # What passing a minimum and then a maximum adds, for positives and for negatives.
    tallies = np.kron(np.eye(2), [weights * labels, weights * ~labels])
    width, best, found = max(1, CELLS_PER_BLOCK // len(cover.rows)), (1e-9, 0.0), None
    for first in range(0, x.shape[1], width):
        progress()
        block = x[cover.rows, first : first + width]
        extremes = np.hstack([np.fmin.reduceat(block, starts).T, np.fmax.reduceat(block, starts).T])
        order = np.argsort(extremes, axis=1)  # missing values last
        values = np.take_along_axis(extremes, order, axis=1)
        column, place = np.nonzero(values[:, 1:] > values[:, :-1])
        if not len(column):
            continue
        ends = np.count_nonzero(~np.isnan(values), axis=1)[column] - 1
        passed = [tally[order].cumsum(axis=1) for tally in tallies]
        below = Side(*(each[column, place] for each in passed[:2]))
        above = Side(*(each[column, ends] - each[column, place] for each in passed[2:]))
        merits = np.array(merit(below, above)).round(9)
        sides, tied = np.nonzero(merits == merits.max())
        column, place = column[tied], place[tied]
        low, high = values[column, place], values[column, place + 1]
        gaps = (high / 2 - low / 2) / (values[column, ends[tied]] / 2 - values[column, 0] / 2)
        i = int(np.argmax(gaps))
        if (merits.max(), gaps[i]) > best:
            cut = float(short_decimal(low[i : i + 1], high[i : i + 1])[0])
            best, found = (
                (merits.max(), gaps[i]),
                Split(first + int(column[i]), cut, bool(sides[i])),
            )
    return found


# --- The learner and its model

MOST_CONDITIONS = 50  # of a rule: as many as the parser takes
LEAST_LEAD = 0.01  # by which a score stays on its own side of a half


@dataclass(frozen=True, eq=False)
class RawInstances:
    """The raw values of the training bags. Categories and words are columns of 0 and 1."""

    points: Points
    columns: tuple[tuple[str, str | None], ...]
    words: frozenset[str]

    def condition(self, split: Split) -> Condition:
        name, value = self.columns[split.column]
        if value is not None:
            return Equality(name, value, negated=not split.above)
        if name in self.words:
            return Contains(name, negated=not split.above)
        return Comparison(name, ">=" if split.above else "<", split.cut)

    def rule(self, splits: Sequence[Split]) -> Rule:
        """Of two bounds on the same side, the tighter. An interval's two stand together."""
        loosest_first = sorted(splits, key=lambda split: split.cut * (1 if split.above else -1))
        tightest = {(split.column, split.above): split for split in loosest_first}
        columns = list(dict.fromkeys(split.column for split in splits))
        ordered = sorted(tightest.values(), key=lambda s: (columns.index(s.column), not s.above))
        conditions = [self.condition(split) for split in ordered]
        named = {c.feature for c in conditions if isinstance(c, Equality) and not c.negated}
        idle = [
            c for c in conditions if isinstance(c, Equality) and c.negated and c.feature in named
        ]
        return Rule(And.of(c for c in conditions if c not in idle))

    def rule_list(self, found: Sequence[Sequence[Split]], positive: np.ndarray) -> dict[str, Any]:
        """What a `RuleListModel` keeps of these conjunctions."""
        fired = [self.points.max(matching(splits, self.points.x)) for splits in found]
        none = ~np.any([np.zeros_like(positive), *fired], axis=0)
        return {
            "rules": tuple(map(self.rule, found)),
            "scores": np.array([score_of(positive[each], True) for each in fired]),
            "otherwise": score_of(positive[none], False),
        }

    def errors(self, box: Sequence[Split], positive: np.ndarray) -> int:
        return int(np.sum(self.points.max(matching(box, self.points.x)) != positive))

    def best_box(self, boxes: list[list[Split]], positive: np.ndarray) -> dict[str, Any]:
        """A list of the first with the fewest errors. One with no side needs a majority."""
        box = min(boxes, key=lambda box: self.errors(box, positive))
        return self.rule_list([box] if box or positive.mean() > 0.5 else [], positive)


def matching(splits: Sequence[Split], x: np.ndarray) -> np.ndarray:
    return np.all([np.ones(len(x), bool), *(split.holds(x) for split in splits)], axis=0)


def centred(box: list[Split], points: Points) -> list[Split]:
    """Each side moves to the middle of the room in which no bag's answer changes."""
    fired, box = points.max(matching(box, points.x)), list(box)
    for place in reversed(range(len(box) if fired.any() else 0)):
        side, others = box[place], box[:place] + box[place + 1 :]
        inward = points.x[:, side.column] * (1 if side.above else -1)
        reach = points.max(np.where(matching(others, points.x), inward, np.nan))
        ends = np.array([np.fmax.reduce(reach[~fired], initial=-np.inf), reach[fired].min()])
        if ends[0] == -np.inf:  # it keeps out missing values at most
            box = others
            continue
        ends = ends if side.above else -ends[::-1]
        box[place] = side._replace(cut=float(short_decimal(ends[:1], ends[1:])[0]))
    return box


def score_of(positive: np.ndarray, answer: bool) -> float:
    """Laplace's share of positive bags, kept on the answer's side of a half."""
    share = float(positive.sum() + 1) / (len(positive) + 2)
    return max(share, 0.5 + LEAST_LEAD) if answer else min(share, 0.5 - LEAST_LEAD)


class ReadableModel(RuleModel):
    """An instance's score is 0 unless it is a witness."""

    view = "scores"

    def _lines(self) -> list[str]:
        raise NotImplementedError

    @property
    def _paths(self) -> paths.Paths:
        return [[rule] for rule in self.rules]

    def to_json(self) -> str:
        return paths.to_json(self.target_class, self._paths)

    def to_sql(self, *, table: str, bag: str | Sequence[str], sheet: str | None = "sheet") -> str:
        return paths.to_sql(self._paths, Tables(table, bag, sheet))

    def to_pandas(self, *, bag: str | Sequence[str]) -> str:
        return paths.to_pandas(self._paths, bag)

    def __str__(self) -> str:
        return "\n\n".join("\n".join(member._lines()) for member in self.members.values())


class RuleListModel(ReadableModel):
    """A bag has `target_class` if any of the `rules` fires, and the highest of their scores."""

    stored_kind = "rule list model"

    def instance_scores(self, bags: Table) -> np.ndarray:
        instances = rule_columns(self.info, bags, self.rules)
        scores = np.zeros(instances.n_instances)
        for rule, score in zip(self.rules, self._own("scores"), strict=True):
            np.maximum(scores, score * rule.matches(instances), out=scores)
        return scores

    def bag_scores(self, bags: Table) -> np.ndarray:
        scores = self.instance_scores(bags)
        highest = np.maximum.reduceat(scores, offsets_of(bag_sizes(bags))[:-1])
        return np.maximum(highest, self._own("otherwise"))

    def _lines(self) -> list[str]:
        if not self.rules:
            return [f"No rule was found: no bag is {self.target_class}."]
        which = "this rule" if len(self.rules) == 1 else "any of these rules"
        scored = zip(self.rules, self._own("scores"), strict=True)
        return [
            f"A bag is {self.target_class} if {which} fires, and otherwise it is not:",
            *(f"  {rule}  (score {score:.2f})" for rule, score in scored),
        ]


class ReadableLearner(MethodLearner):
    """A subclass gives `_induce`. It sees every instance."""

    __returns__: type[ReadableModel] = RuleListModel
    most_bags: ClassVar[int | None] = 5_000

    def _induce(self, raw: RawInstances, target: Label, progress: Progress) -> dict[str, Any]:
        raise NotImplementedError

    def prepare(self, training: Training, progress: Progress) -> Training:
        self._require_few_bags(training)
        columns, notes = column_keys(training)
        points, columns = read_training(training, columns, NO_LIMIT, progress)
        words = words_among(training.features)
        is_word = np.array([name in words for name, _ in columns])
        points.x[:, is_word] = np.sign(np.abs(points.x[:, is_word]))
        raw = RawInstances(points, columns, words)
        return replace(training, prepared=raw, notes=(*training.notes, *notes))

    def _fit_target(self, training: Training, target: Label, progress: Progress) -> dict[str, Any]:
        return self._induce(training.prepared, target, progress)

    def _never(self, info: TrainingInfo, target: Label) -> ReadableModel:
        return RuleListModel(
            info, target.name, {"rules": (), "scores": np.empty(0), "otherwise": 0.0}
        )
