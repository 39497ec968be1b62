"""The learner and the model of the methods that give a list of rules."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.instances import bag_sizes
from orangecontrib.mil.data.tables import offsets_of
from orangecontrib.mil.methods.parts.base import MethodLearner
from orangecontrib.mil.methods.parts.encoding import NO_LIMIT, is_word, read_training
from orangecontrib.mil.methods.parts.points import Points
from orangecontrib.mil.methods.parts.task import Task
from orangecontrib.mil.methods.readable.splits import Split
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.rule_based import RuleModel, informed, rule_columns
from orangecontrib.mil.modelling.running.jobs import ProgressCallback, run_jobs, stage
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.conditions import Comparison, Condition, Contains, Equality
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.tree import And
from orangecontrib.mil.search.index.decimals import short_decimal
from orangecontrib.mil.search.problem import Checkpoint

MOST_CONDITIONS = 50  # of a rule: as many as the parser takes
LEAST_LEAD = 0.01  # by which a score stays on its own side of a half


@dataclass(frozen=True, eq=False)
class Sheet:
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

    def __init__(self, frame: Frame, target: str | None, fitted: dict[str, Any]) -> None:
        if "rules" in fitted:
            fitted = fitted | {"rules": informed(frame, fitted["rules"])}
        super().__init__(frame, target, fitted)

    @property
    def rules(self) -> tuple[Rule, ...]:
        return self._own("rules")

    def _lines(self) -> list[str]:
        raise NotImplementedError

    def __str__(self) -> str:
        return "\n\n".join("\n".join(member._lines()) for member in self.members.values())


class RuleListModel(ReadableModel):
    """A bag has `target_class` if any of the `rules` fires, and the highest of their scores."""

    stored_kind = "rule list model"

    def instance_scores(self, bags: Table) -> np.ndarray:
        instances = rule_columns(self.frame, bags, self.rules)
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

    def _induce(self, sheet: Sheet, task: Task, report: Checkpoint) -> dict[str, Any]:
        raise NotImplementedError

    def _fit_classes(
        self, training: Training, frame: Frame, targets: list[str], callback: ProgressCallback
    ) -> Sequence[ReadableModel]:
        lesson = self._lesson(training, frame)
        reading = stage(callback, 0, 0.05)
        points, columns = read_training(training, lesson.columns, NO_LIMIT, reading)
        is_text = np.array([is_word(frame, name) for name, _ in columns])
        points.x[:, is_text] = np.sign(np.abs(points.x[:, is_text]))
        sheet = Sheet(points, columns, frozenset(n for n, _ in columns if is_word(frame, n)))
        tasks = [self._task(lesson, target) for target in targets]
        report = stage(callback, 0.05, 1)
        fitted = run_jobs(self._induce, sheet, tasks, self.n_jobs, report, local=True)
        return [self.__returns__(frame, *pair) for pair in zip(targets, fitted, strict=True)]

    def _never(self, frame: Frame, target: str, n_bags: int) -> ReadableModel:
        return RuleListModel(frame, target, {"rules": (), "scores": np.empty(0), "otherwise": 0.0})
