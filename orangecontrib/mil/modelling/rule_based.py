"""What the learners and models of rules add to the contract: an index, rules and witnesses."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from Orange.data import DiscreteVariable, Table, TimeVariable

from orangecontrib.mil.modelling.base_learner import BagLearner
from orangecontrib.mil.modelling.base_model import BagModel, Frame
from orangecontrib.mil.modelling.running.jobs import ProgressCallback, stage
from orangecontrib.mil.modelling.steering import plain_steering, steered
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.columns import BagColumns
from orangecontrib.mil.rules.conditions import Contains
from orangecontrib.mil.rules.quantifiers import ONE_DECIDES, Share
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.problem import Checkpoint

if TYPE_CHECKING:
    from orangecontrib.mil.search.index.build import Index


class RuleModel(BagModel):
    @property
    def rules(self) -> tuple[Rule, ...]:
        """Those that a two-class model predicts with."""
        raise NotImplementedError

    @property
    def decisive_rules(self) -> Any:
        return self.rules

    @property
    def n_conditions(self) -> int:
        return sum(rule.n_conditions for rule in self._all_rules())

    @property
    def used_features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for rule in self._all_rules() for name in rule.features))

    @property
    def counts_instances(self) -> bool:
        return any(map(counts_instances, self._all_rules()))

    def _all_rules(self) -> list[Rule]:
        return [rule for member in self.members.values() for rule in member.rules]


class RuleLearner(BagLearner):
    """Indexes the instances once, for the searches of all classes.

    Four options steer every rule. `features` names those that conditions may use. `directions`,
    such as {"Ki67": "high"}, leaves a feature only lower bounds, or with "low" upper ones.
    `within`, such as "CD45 >= 500", starts every rule; a share is still one of the whole bag.
    `negations=False` forbids !=, NOT IN and NOT CONTAINS.
    """

    first_status = "Preparing the search… (the very first time, it is compiled)"

    def __init__(
        self,
        *,
        features: Collection[str] | None = None,
        directions: Mapping[str, str] | None = None,
        within: str | None = None,
        negations: bool = True,
        **options: Any,
    ) -> None:
        super().__init__(**options)
        self.features, self.directions = features, directions
        self.within, self.negations = within, negations
        self.__dict__.update(plain_steering(vars(self)))

    @property
    def settings(self) -> dict[str, Any]:
        return {k: v for k, v in super().settings.items() if k != "negations" or not v}

    def _plain_params(self) -> dict[str, Any]:
        params = super()._plain_params()
        return params | {k: v for k, v in plain_steering(vars(self)).items() if k in params}

    def _fit_classes(
        self, training: Training, frame: Frame, targets: list[str], callback: ProgressCallback
    ) -> Sequence[RuleModel]:
        from orangecontrib.mil.search.index.build import build_index  # numba loads at the first fit

        def report(done: float) -> None:
            callback(0.1 + 0.9 * done, "Searching…" if done > 0.02 else self.first_status)

        if "index" not in training.kept:
            problem = steered(training, vars(self))
            training.kept["index"] = build_index(problem, stage(callback, 0.0, 0.1))
        index = training.kept["index"]
        return self._search(index, training, replace(frame, scales=index.scales), targets, report)

    def _search(
        self,
        index: "Index",
        training: Training,
        frame: Frame,
        targets: list[str],
        report: Checkpoint,
    ) -> Sequence[RuleModel]:
        """A two-class model for each target."""
        raise NotImplementedError


def informed(frame: Frame, rules: Iterable[Rule]) -> tuple[Rule, ...]:
    """Equal rules that know which features are times, and the values of the categorical ones."""
    special = [var for var in frame.features if isinstance(var, TimeVariable | DiscreteVariable)]
    if not special:
        return tuple(rules)
    times = {var.name for var in special if var.is_time}
    categories = {var.name: tuple(var.values) for var in special if var.is_discrete}
    return tuple(rule.knowing(times, categories) for rule in rules)


def counts_instances(rule: Rule) -> bool:
    """Whether it rests on a number of matches, and not on a share or on a single one."""
    return not isinstance(rule.quantifier, Share) and rule.quantifier not in ONE_DECIDES


def rule_columns(frame: Frame, bags: Table, rules: Iterable[Rule]) -> BagColumns:
    """The values that the rules need, and no others."""
    return frame.columns(bags, *feature_names(rules))


def feature_names(rules: Iterable[Rule]) -> tuple[list[str], set[str]]:
    """Those that the rules read, and those of them that are only looked for as words."""
    conditions = [condition for rule in rules for condition in rule.conditions]
    names = dict.fromkeys(condition.feature for condition in conditions)
    words = set(names) - {c.feature for c in conditions if not isinstance(c, Contains)}
    return list(names), words
