"""What a rule states, which is all that its writers and exports need to know of it."""

from dataclasses import dataclass, field

from orangecontrib.mil.rules.conditions import Condition, Node, Outside, Within, conditions_of
from orangecontrib.mil.rules.quantifiers import ANY, Aggregate, Quantifier


@dataclass(frozen=True, repr=False)
class Statement:
    antecedent: Node
    quantifier: Quantifier = ANY
    outside: Outside | None = None

    # Those on the instances in printed order, and then those outside. An interval is two.
    conditions: tuple[Condition, ...] = field(init=False, compare=False)
    # The names of the features that the rule reads, each once.
    features: tuple[str, ...] = field(init=False, compare=False)

    def __post_init__(self) -> None:
        conditions = *conditions_of(self.antecedent), *self.conditions_outside
        parts = (*conditions, self.aggregate) if self.aggregate else conditions
        features = tuple(dict.fromkeys([part.feature for part in parts]))
        vars(self).update(conditions=conditions, features=features)

    @property
    def conditions_outside(self) -> tuple[Condition, ...]:
        return tuple(conditions_of(self.outside.node)) if self.outside else ()

    @property
    def aggregate(self) -> Aggregate | None:
        return self.quantifier if isinstance(self.quantifier, Aggregate) else None

    @property
    def only_counts(self) -> bool:
        """Whether the number of matches is all that decides."""
        return not (self.outside or isinstance(self.quantifier, Aggregate))

    @property
    def n_conditions(self) -> int:
        return len(self.conditions)

    @property
    def parent(self) -> Node | None:
        """What follows WITHIN."""
        return self.antecedent.terms[0] if isinstance(self.antecedent, Within) else None

    @property
    def n_of_parent(self) -> int:
        """How many of the first `conditions` are the parent's."""
        return len([*conditions_of(self.parent)]) if self.parent else 0
