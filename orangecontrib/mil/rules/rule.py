"""A rule: it fires on a bag when enough of its instances match the antecedent, or few enough."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules import json_format, parser
from orangecontrib.mil.rules.conditions import (
    And,
    BagColumns,
    Comparison,
    Condition,
    Constant,
    Contains,
    Equality,
    Membership,
    Node,
    Or,
    Within,
    conditions_of,
    filtered,
    mapped,
)
from orangecontrib.mil.rules.export import frames, sql
from orangecontrib.mil.rules.quantifiers import ANY, AtLeast, Quantifier, Share
from orangecontrib.mil.rules.text import Arcsinh, Time
from orangecontrib.mil.storage import Stored

MAX_CONDITIONS = 500


@dataclass(frozen=True, repr=False)
class Rule(Stored):
    """Make one with `Rule.parse`. What is printed is what runs: `Rule.parse(str(rule)) == rule`."""

    antecedent: Node
    quantifier: Quantifier = ANY
    # The features without which its model gives a bag no answer. Only exports care.
    needs: tuple[str, ...] = field(default=(), compare=False)
    # Those that come from the sample sheet, each with that sheet's id columns. The same holds.
    covariates: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)

    stored_kind = "rule"
    format_version = json_format.VERSION

    def __post_init__(self) -> None:
        if self.n_conditions > MAX_CONDITIONS:
            raise MILError(
                f"The rule has {self.n_conditions:,} conditions. "
                f"Shorten it to at most {MAX_CONDITIONS}."
            )

    @classmethod
    def parse(cls, text: str) -> "Rule":
        """Read a rule's text. A mistake is a `MILError` that gives its place."""
        return cls(*parser.parse_parts(text))

    @classmethod
    def from_json(cls, text: str) -> "Rule":
        """Read what `to_json` wrote."""
        return cls(*json_format.read(text))

    @cached_property
    def conditions(self) -> tuple[Condition, ...]:
        """The conditions in printed order. An interval is two."""
        return tuple(conditions_of(self.antecedent))

    @property
    def n_conditions(self) -> int:
        return len(self.conditions)

    @property
    def features(self) -> tuple[str, ...]:
        """The names of the features that the rule reads, each once."""
        return tuple(dict.fromkeys(condition.feature for condition in self.conditions))

    @property
    def parent(self) -> Node | None:
        """What follows WITHIN."""
        return self.antecedent.terms[0] if isinstance(self.antecedent, Within) else None

    @property
    def n_of_parent(self) -> int:
        """How many of the first `conditions` are the parent's."""
        return len([*conditions_of(self.parent)]) if self.parent else 0

    def plainest(self) -> "Rule":
        """Without a WITHIN that says no more than AND, as it does but for a share."""
        if not isinstance(self.antecedent, Within) or isinstance(self.quantifier, Share):
            return self
        terms = (term for term in self.antecedent.terms if term != Constant(True))
        return replace(self, antecedent=And.of(terms))

    def without(self, position: int) -> "Rule":
        """The rule that lacks `conditions[position]`."""
        positions = count()
        rest = filtered(self.antecedent, lambda _: next(positions) != position)
        return Rule(rest or Constant(True), self.quantifier)

    def replacing(self, position: int, new: Node) -> "Rule":
        """The rule with `new` in the place of `conditions[position]`."""
        positions = count()
        tree = mapped(self.antecedent, lambda old: new if next(positions) == position else old)
        return Rule(tree, self.quantifier)

    def knowing(self, known: "Known") -> "Rule":
        """An equal rule that writes times as times, and whose exports answer as the model does."""

        def number(feature: str, value: float) -> float:
            if feature in known.times:
                return Time(value)
            cofactor = known.cofactors.get(feature, 0)
            return value if isinstance(value, Time) else Arcsinh.of(value, cofactor)

        def informed(condition: Condition) -> Condition:
            match condition:
                case Comparison(feature, _, threshold):
                    return replace(condition, threshold=number(feature, threshold))
                case Equality(feature, str()) | Membership(feature) if feature in known.categories:
                    return replace(condition, categories=known.categories[feature])
                case Equality(feature, float(value)):
                    return replace(condition, value=number(feature, value))
            return condition

        is_plain = known.special.isdisjoint(self.features) and not self.cofactors
        needs = tuple(name for name in self.features if name not in known.optional)
        return Rule(
            self.antecedent if is_plain else mapped(self.antecedent, informed),
            self.quantifier,
            needs,
            {name: known.covariates[name] for name in self.features if name in known.covariates},
        )

    @property
    def cofactors(self) -> dict[str, float]:
        """Of the features whose thresholds are on the arcsinh scale."""
        numbers = (
            (c.feature, getattr(c, "threshold", getattr(c, "value", 0))) for c in self.conditions
        )
        return {name: each.cofactor for name, each in numbers if isinstance(each, Arcsinh)}

    def matches(self, instances: BagColumns) -> np.ndarray:
        """For each instance, whether it satisfies the antecedent."""
        if not isinstance(instances, BagColumns):
            raise MILError(
                f"A rule alone cannot read a {type(instances).__name__}. For a table of bags, call "
                "model.with_rule(rule)(bags); for a data frame, evaluate rule.to_pandas(bag=...)."
            )
        return self.antecedent.holds(instances)

    def fires(self, instances: BagColumns) -> np.ndarray:
        """For each bag, whether its matches meet the quantifier."""
        matches = self.matches(instances)
        return self.quantifier.is_met(instances.count(matches), instances.totals(self.parent))

    def to_json(self) -> str:
        return json_format.write(self.antecedent, self.quantifier)

    def to_sql(self, *, table: str, bag: str | Sequence[str], sheet: str | None = "sheet") -> str:
        """Standard SQL for the ids of the positive bags, from a table of instances. Covariates
        come from the table `sheet` or, if that is None, from the instances."""
        query = sql.Query(sql.Tables(table, bag, sheet), self.covariates)
        return query.having(query.fires(self.antecedent, self.quantifier), self._required)

    def to_pandas(self, *, bag: str | Sequence[str]) -> str:
        """Python source of an expression over `df`: the list of the positive bags' ids."""
        code = frames.positive_ids(self.antecedent, self.quantifier, bag, self._required)
        return frames.with_sheet(code, bag, self.covariates)

    @property
    def _required(self) -> list[Node]:
        """Any other rule fires only on values that are there."""
        return has_values([self]) if self.quantifier.on_absence else []

    @property
    def is_constant(self) -> bool:
        """Whether it is just "always" or "never"."""
        return isinstance(self.antecedent, Constant) and self.quantifier == ANY

    def __str__(self) -> str:
        if not isinstance(self.antecedent, Constant):
            return f"{self.quantifier}{self.after_quantifier}"
        word = "always" if self.antecedent.value else "never"
        if self.is_constant:
            return word
        if self.antecedent.value and isinstance(self.quantifier, AtLeast):
            return f"the bag has at least {self.quantifier.count} instances"
        return f"{self.quantifier}: {word}"

    @property
    def after_quantifier(self) -> str:
        if isinstance(self.antecedent, Within):
            return " WITHIN {}: {}".format(*self.antecedent.terms)
        return f": {self.antecedent}"

    def __repr__(self) -> str:
        return f"Rule.parse({str(self)!r})"

    def _state(self) -> dict:
        return json_format.to_plain(self.antecedent, self.quantifier)

    @classmethod
    def _from_state(cls, state: dict, version: int) -> "Rule":
        return cls(*json_format.from_plain(state))


@dataclass(frozen=True)
class Known:
    """What a model knows of its features. A bag may lack those that are `optional`."""

    times: Collection[str]
    categories: Mapping[str, tuple[str, ...]]
    cofactors: Mapping[str, float]
    optional: Collection[str]
    covariates: Mapping[str, Sequence[str]] = field(default_factory=dict)

    @cached_property
    def special(self) -> set[str]:
        return {*self.times, *self.categories, *self.cofactors}


def covariates_of(rules: Iterable[Rule]) -> dict[str, Sequence[str]]:
    return {name: keys for rule in rules for name, keys in rule.covariates.items()}


def has_values(rules: Iterable[Rule]) -> list[Node]:
    """For each feature that the rules need, what an instance matches if it has any value in it."""
    nodes: dict[str, Node] = {}
    for rule in rules:
        for each in rule.conditions:
            if each.feature not in rule.needs or isinstance(each, Contains):
                continue
            if isinstance(each, Comparison):
                sides: list[Node] = [replace(each, operator=order) for order in (">=", "<")]
            else:
                sides = [replace(each, negated=negated) for negated in (False, True)]
            nodes.setdefault(each.feature, Or.of(sides))
    return list(nodes.values())


def parse_rule(text: str, features: Collection[str] | None = None) -> Rule:
    """As `Rule.parse`, but a name that is not among `features` is a mistake at its place."""
    return Rule(*parser.parse_parts(text, features))
