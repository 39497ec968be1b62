"""A rule: it fires on a bag when enough of its instances match the antecedent, or few enough."""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count

import numpy as np

from orangecontrib.mil.display import as_html
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules import json_format, parser
from orangecontrib.mil.rules.conditions import (
    ORDERS,
    And,
    BagColumns,
    Comparison,
    Condition,
    Constant,
    Contains,
    Equality,
    Junction,
    Membership,
    Missing,
    Node,
    Or,
    Within,
    filtered,
    mapped,
)
from orangecontrib.mil.rules.derived import SIGNALS, Derived
from orangecontrib.mil.rules.export import frames, sql
from orangecontrib.mil.rules.export.common import SheetUse
from orangecontrib.mil.rules.quantifiers import ANY, Aggregate, AtLeast, Share
from orangecontrib.mil.rules.statement import Statement
from orangecontrib.mil.rules.text import Arcsinh, Time
from orangecontrib.mil.storage import Stored

MAX_CONDITIONS = 500


@dataclass(frozen=True, repr=False)
class Rule(Statement, Stored):
    """Make one with `Rule.parse`. What is printed is what runs: `Rule.parse(str(rule)) == rule`."""

    # The features without which its model gives a bag no answer. Only exports care.
    needs: tuple[str, ...] = field(default=(), compare=False)
    # Those that come from the sample sheet, each with that sheet's id columns. The same holds.
    covariates: Mapping[str, Sequence[str]] = field(default_factory=dict, compare=False)
    # The sheet's id columns, if each of its rows is a bag, even without instances. The same holds.
    sheet_ids: Sequence[str] = field(default=(), compare=False)

    stored_kind = "rule"
    format_version = json_format.VERSION

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.aggregate and self.parent:
            raise MILError("A sum or a mean takes no WITHIN. Join its conditions with AND.")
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

    def plainest(self) -> "Rule":
        """Without a WITHIN that says no more than AND, as it does but for a share."""
        if not isinstance(self.antecedent, Within) or isinstance(self.quantifier, Share):
            return self
        terms = (term for term in self.antecedent.terms if term != Constant(True))
        return replace(self, antecedent=And.of(terms))

    def without(self, position: int) -> "Rule":
        """The rule that lacks `conditions[position]`."""
        positions = count()
        rest, node = (
            tree and filtered(tree, lambda _: next(positions) != position)
            for tree in (self.antecedent, self.outside and self.outside.node)
        )
        outside = self.outside._replace(node=node) if self.outside and node else None
        return Rule(rest or Constant(True), self.quantifier, outside)

    def replacing(self, position: int, new: Node) -> "Rule":
        """The rule with `new` in the place of `conditions[position]`."""
        positions = count()
        return self.mapped(lambda old: new if next(positions) == position else old)

    def mapped(self, change: Callable[[Condition], Node]) -> "Rule":
        tree, outside = mapped(self.antecedent, change), self.outside
        outside = outside and outside._replace(node=mapped(outside.node, change))
        return Rule(tree, self.quantifier, outside)

    def knowing(self, known: "Known") -> "Rule":
        """An equal rule that writes times as times, and whose exports answer as the model does."""

        def number(feature: str, value: float) -> float:
            if feature in known.times:
                return Time(value)
            cofactor = known.cofactors.get(feature, 0)
            return value if isinstance(value, Time) else Arcsinh.of(value, cofactor)

        def informed(condition: Condition) -> Condition:
            if condition.feature in known.derived:
                condition = replace(condition, feature=known.derived[condition.feature])
            match condition:
                case Missing(feature):
                    like = Time(0) if feature in known.times else 0.0
                    return replace(condition, like="" if feature in known.categories else like)
                case Comparison(feature, _, threshold):
                    return replace(condition, threshold=number(feature, threshold))
                case Equality(feature, str()) | Membership(feature) if feature in known.categories:
                    return replace(condition, categories=known.categories[feature])
                case Equality(feature, float(value)):
                    return replace(condition, value=number(feature, value))
            return condition

        is_plain = self.only_counts and all(
            type(each) is Comparison and type(each.threshold) is float and type(each.feature) is str
            for each in self.conditions
        )
        if is_plain and known.special.isdisjoint(self.features):  # as most of an ensemble's are
            rule = object.__new__(Rule)
            vars(rule).update(
                vars(self), needs=self.features, covariates={}, sheet_ids=known.sheet_ids
            )
            return rule
        rule, quantifier = self.mapped(informed), self.quantifier
        if isinstance(quantifier, Aggregate):
            name = known.derived.get(quantifier.feature, quantifier.feature)
            quantifier = replace(quantifier, feature=name, cofactor=known.cofactors.get(name, 0))
        asked = {each.feature for each in self.conditions if isinstance(each, Missing)}
        return Rule(
            rule.antecedent,
            quantifier,
            rule.outside,
            known.needed(name for name in self.features if name not in asked),
            {name: known.covariates[name] for name in self.features if name in known.covariates},
            known.sheet_ids,
        )

    @property
    def cofactors(self) -> dict[str, float]:
        """Of the features whose thresholds are on the arcsinh scale."""
        numbers = (
            (c.feature, getattr(c, "threshold", getattr(c, "value", 0))) for c in self.conditions
        )
        found = {name: each.cofactor for name, each in numbers if isinstance(each, Arcsinh)}
        found |= {n: n.cofactor for n in self.features if isinstance(n, Derived) and n.cofactor}
        own = self.aggregate
        return found | {own.feature: own.cofactor} if own and own.cofactor else found

    def matches(self, instances: BagColumns) -> np.ndarray:
        """For each instance, whether it satisfies the antecedent."""
        if not isinstance(instances, BagColumns):
            raise MILError(
                f"A rule alone cannot read a {type(instances).__name__}. For a table of bags, call "
                "model.with_rule(rule)(bags); for a data frame, evaluate rule.to_pandas(bag=...)."
            )
        return instances.matches(self.antecedent)

    def fires(self, instances: BagColumns) -> np.ndarray:
        """For each bag, whether its matches meet the quantifier."""
        matches = self.matches(instances)
        if own := self.aggregate:
            met = ORDERS[own.operator](own.values(matches, instances), own.threshold)
        else:
            met = self.quantifier.is_met(instances.count(matches), instances.totals(self.parent))
        if self.outside is None:
            return met
        holds = instances.count(self.outside.node.holds(instances)) > 0
        return met & holds if self.outside.joint == And.keyword else met | holds

    def to_json(self) -> str:
        return json_format.write(self)

    def to_sql(self, *, table: str, bag: str | Sequence[str], sheet: str | None = "sheet") -> str:
        """Standard SQL for the ids of the positive bags, from a table of instances. Covariates
        come from the table `sheet` or, if that is None, from the instances."""
        query = sql.Query(sql.Tables(table, bag, sheet), sheet_of([self]))
        return query.having(query.fires(self), self._required)

    def to_pandas(self, *, bag: str | Sequence[str]) -> str:
        """Python source of an expression over `df`: the list of the positive bags' ids."""
        return frames.Expression(bag, sheet_of([self])).positive_ids(self, self._required)

    @property
    def _required(self) -> list[Node]:
        """Any other rule fires only on values that are there."""
        return has_values([self]) if self.quantifier.on_absence or not self.only_counts else []

    @property
    def is_constant(self) -> bool:
        """Whether it is just "always" or "never"."""
        return isinstance(self.antecedent, Constant) and self.quantifier == ANY and not self.outside

    @property
    def is_all_outside(self) -> bool:
        has_no_say = (self.antecedent, self.quantifier) == (Constant(False), ANY)
        return has_no_say and self.outside is not None and self.outside.joint == Or.keyword

    def __str__(self) -> str:
        if self.outside:
            node, joint = self.outside
            if self.is_all_outside:
                return f"the bag has {node}"
            is_mixed = isinstance(node, Junction) and node.keyword != joint
            inside = str(Rule(self.antecedent, self.quantifier))
            if inside in ("always", "never"):
                inside = f"{ANY}: {inside}"
            return f"{f'({node})' if is_mixed else node} {joint} {inside}"
        if self.aggregate:
            return f"{self.quantifier}{self.over}"
        if not isinstance(self.antecedent, Constant):
            return f"{self.quantifier}{self.after_quantifier}"
        word = "always" if self.antecedent.value else "never"
        if self.is_constant:
            return word
        if self.antecedent.value and isinstance(self.quantifier, AtLeast):
            return f"the bag has at least {self.quantifier.count} instances"
        return f"{self.quantifier}: {word}"

    @property
    def over(self) -> str:
        """What follows a sum or a mean."""
        return f" OVER instances: {self.antecedent}" * (self.antecedent != Constant(True))

    @property
    def after_quantifier(self) -> str:
        if isinstance(self.antecedent, Within):
            return " WITHIN {}: {}".format(*self.antecedent.terms)
        return f": {self.antecedent}"

    def __repr__(self) -> str:
        return f"Rule.parse({str(self)!r})"

    def _repr_html_(self) -> str:
        return as_html(str(self))

    def _state(self) -> dict:
        return json_format.to_plain(self)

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
    derived: Mapping[str, Derived] = field(default_factory=dict)
    sheet_ids: Sequence[str] = ()

    def needed(self, names: Iterable[str]) -> tuple[str, ...]:
        """Of a derived feature, which short bags lack, its source is needed if that is a number."""
        own = (self.derived.get(name, name) for name in names)
        plain = (
            n if not isinstance(n, Derived) else n.source * (n.function in SIGNALS) for n in own
        )
        return tuple(dict.fromkeys(name for name in plain if name and name not in self.optional))

    @cached_property
    def special(self) -> set[str]:
        return {
            *self.times,
            *self.categories,
            *self.cofactors,
            *self.derived,
            *self.optional,
            *self.covariates,
        }


def sheet_of(rules: Sequence[Rule]) -> SheetUse:
    covariates = {name: keys for rule in rules for name, keys in rule.covariates.items()}
    return SheetUse(covariates, rules[0].sheet_ids if rules else ())


def has_values(rules: Iterable[Rule]) -> list[Node]:
    """For each feature that the rules need, what an instance matches if it has any value in it."""
    nodes: dict[str, Node] = {}
    for rule in rules:
        for each in rule.conditions:
            if each.feature not in rule.needs or isinstance(each, Contains | Missing):
                continue
            if isinstance(each, Comparison):
                sides: list[Node] = [replace(each, operator=order) for order in (">=", "<")]
            else:
                sides = [replace(each, negated=negated) for negated in (False, True)]
            nodes.setdefault(each.feature, Or.of(sides))
        tested = {each.feature for each in rule.conditions}
        nodes |= {
            n: Missing(n, True, 0.0) for n in rule.needs if n not in tested and n not in nodes
        }
    return list(nodes.values())


def parse_rule(text: str, features: Collection[str] | None = None) -> Rule:
    """As `Rule.parse`, but a name that is not among `features` is a mistake at its place."""
    return Rule(*parser.parse_parts(text, features))
