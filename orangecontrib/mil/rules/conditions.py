"""The antecedent of a rule: conditions joined by AND and OR, and what they mean on raw values."""

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, reduce
from typing import ClassVar, NamedTuple

import numpy as np

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules.derived import Derived
from orangecontrib.mil.rules.text import number_text, quote, quote_name


@dataclass(frozen=True, eq=False)
class Categories:
    """A categorical column: `codes` are floats that index `values`, or NaN where missing."""

    codes: np.ndarray
    values: tuple[str, ...]


Column = np.ndarray | Categories


@dataclass(frozen=True, eq=False)
class BagColumns:
    """Instances by feature name, bag after bag: bag i owns rows offsets[i] to offsets[i + 1].

    A numeric column is a float array with NaN where missing. A bag without instances has one
    *blank* row, which has its attributes and matches nothing. `blank` flags those, if there are
    any.
    """

    columns: Mapping[str, Column]
    offsets: np.ndarray
    blank: np.ndarray | None = None

    @property
    def n_instances(self) -> int:
        return int(self.offsets[-1])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.diff(self.offsets)

    def matches(self, node: "Node") -> np.ndarray:
        return node.holds(self) if self.blank is None else node.holds(self) & ~self.blank

    def totals(self, parent: "Node | None") -> np.ndarray:
        """For each bag, the instances that a share is of: all, or those of the parent."""
        if parent not in self._totals and parent is not None:
            self._totals[parent] = self.count(self.matches(parent))
        return self._totals.get(parent, self.sizes)

    @cached_property
    def _totals(self) -> dict["Node | None", np.ndarray]:
        return {}

    def count(self, flags: np.ndarray) -> np.ndarray:
        """For each bag, how many of its instances are flagged."""
        return np.add.reduceat(flags, self.offsets[:-1], dtype=np.int64)


# --- Conditions on one instance, and what they mean. A condition on a missing value is false

ORDERS = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}
MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<="}
OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<"}
MAX_VALUES = 1000


@dataclass(frozen=True)
class Comparison:
    feature: str
    operator: str
    threshold: float

    def __post_init__(self) -> None:
        require_finite(self.threshold)

    @property
    def is_lower_bound(self) -> bool:
        return self.operator in (">", ">=")

    def holds(self, instances: BagColumns) -> np.ndarray:
        return ORDERS[self.operator](numbers(instances, self.feature), self.threshold)

    def __str__(self) -> str:
        return f"{quote_name(self.feature)} {self.operator} {self.number}"

    @property
    def number(self) -> str:
        return number_text(self.threshold) + _unit(self.feature)


@dataclass(frozen=True)
class Equality:
    """A categorical value, by its name, or a number.

    `categories` are all the feature's values, where a model has told them. Only exports care.
    """

    feature: str
    value: str | float
    negated: bool = False
    categories: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        if not isinstance(self.value, str):
            require_finite(self.value)

    def holds(self, instances: BagColumns) -> np.ndarray:
        if isinstance(self.value, str):
            column = _categories(instances, self.feature)
            code = column.values.index(self.value) if self.value in column.values else -1
            return _equal(column.codes, code, self.negated)
        return _equal(numbers(instances, self.feature), self.value, self.negated)

    def __str__(self) -> str:
        value = quote(self.value) if isinstance(self.value, str) else number_text(self.value)
        value += _unit(self.feature)
        return f"{quote_name(self.feature)} {'!=' if self.negated else '='} {value}"


@dataclass(frozen=True)
class Membership:
    """One of several categorical values, by their names. `categories` are as for `Equality`."""

    feature: str
    values: tuple[str, ...]
    negated: bool = False
    categories: tuple[str, ...] = field(default=(), compare=False, repr=False)

    def __post_init__(self) -> None:
        object.__setattr__(self, "values", tuple(dict.fromkeys(self.values)))
        if not 1 <= len(self.values) <= MAX_VALUES:
            raise MILError(f"IN takes from 1 to {MAX_VALUES:,} values.")

    def holds(self, instances: BagColumns) -> np.ndarray:
        column, named = _categories(instances, self.feature), set(self.values)
        answers = [(value in named) != self.negated for value in column.values]
        places = np.where(np.isnan(column.codes), len(answers), column.codes).astype(np.intp)
        return np.array([*answers, False])[places]

    def __str__(self) -> str:
        values = ", ".join(map(quote, self.values))
        return f"{quote_name(self.feature)} {'NOT ' * self.negated}IN ({values})"


@dataclass(frozen=True)
class Contains:
    """The column of a word is not zero. A word that the data lacks is not contained."""

    feature: str
    negated: bool = False

    def holds(self, instances: BagColumns) -> np.ndarray:
        if self.feature not in instances.columns:
            return np.full(instances.n_instances, self.negated)
        return _equal(numbers(instances, self.feature), 0, not self.negated)

    def __str__(self) -> str:
        return f"{'NOT ' * self.negated}CONTAINS {quote(self.feature)}"


@dataclass(frozen=True)
class Missing:
    """`like` is a value of the feature's type, where a model has told that. Only exports care."""

    feature: str
    negated: bool = False
    like: str | float = field(default="", compare=False, repr=False)

    def holds(self, instances: BagColumns) -> np.ndarray:
        column = _column(instances, self.feature)
        return np.isnan(column.codes if isinstance(column, Categories) else column) != self.negated

    def __str__(self) -> str:
        return f"{quote_name(self.feature)} IS {'NOT ' * self.negated}MISSING"


Condition = Comparison | Equality | Membership | Contains | Missing


def opposite(condition: Condition) -> Condition:
    """Where the value is missing, neither of the two holds, unless they ask about that."""
    if isinstance(condition, Comparison):
        return replace(condition, operator=OPPOSITE[condition.operator])
    return replace(condition, negated=not condition.negated)


def _unit(feature: str) -> str:
    return "%" * (isinstance(feature, Derived) and feature.value is not None)


def named_categories(condition: object) -> tuple[str, ...]:
    """The categorical values that a condition asks for, or rules out. Any other names none."""
    match condition:
        case Membership(_, values):
            return values
        case Equality(_, str(value)):
            return (value,)
    return ()


def numbers(instances: BagColumns, feature: str) -> np.ndarray:
    column = _column(instances, feature)
    if isinstance(column, Categories):
        example = Equality(feature, column.values[0] if column.values else "value")
        raise MILError(
            f"The feature {quote_name(feature)} is categorical. "
            f"Compare it with a value in double quotes, such as {example}."
        )
    return column


def _categories(instances: BagColumns, feature: str) -> Categories:
    column = _column(instances, feature)
    if not isinstance(column, Categories):
        raise MILError(
            f"The feature {quote_name(feature)} is numeric. "
            "Compare it with a number, without quotes."
        )
    return column


def _column(instances: BagColumns, feature: str) -> Column:
    if feature not in instances.columns:
        raise MILError(f"The data has no feature {quote_name(feature)}, which the rule needs.")
    return instances.columns[feature]


def _equal(values: np.ndarray, value: float, negated: bool) -> np.ndarray:
    return (values != value) & ~np.isnan(values) if negated else values == value


def require_finite(number: float) -> None:
    if not math.isfinite(number):
        raise MILError("A number in a rule must lie between -1e308 and 1e308.")


# --- AND and OR

MAX_NESTING = 50


@dataclass(frozen=True)
class Constant:
    value: bool

    def holds(self, instances: BagColumns) -> np.ndarray:
        return np.full(instances.n_instances, self.value)

    def __str__(self) -> str:
        return "TRUE" if self.value else "FALSE"


@dataclass(frozen=True)
class Junction:
    """Two or more terms, none of its own kind. `of` builds one from any terms."""

    terms: tuple["Node", ...]
    nesting: int = field(default=1, compare=False, repr=False)
    keyword: ClassVar[str]

    @classmethod
    def of(cls, terms: Iterable["Node"]) -> "Node":
        flat: list[Node] = []
        for term in terms:
            flat += term.terms if isinstance(term, cls) else [term]
        if len(flat) < 2:
            return flat[0] if flat else Constant(cls is And)
        nesting = 1 + max(term.nesting if isinstance(term, Junction) else 0 for term in flat)
        if nesting > MAX_NESTING:
            raise nesting_error()
        return cls(tuple(flat), nesting)

    def holds(self, instances: BagColumns) -> np.ndarray:
        join = np.logical_and if isinstance(self, And) else np.logical_or
        return reduce(join, (term.holds(instances) for term in self.terms))

    def __str__(self) -> str:
        return f" {self.keyword} ".join(_parts(self))


class And(Junction):
    keyword = "AND"


class Or(Junction):
    keyword = "OR"


class Within(And):
    """A parent, and what is asked of the instances in it. It holds as AND does, but a share is then
    one of the parent. It stands only at the top of a rule."""

    @classmethod
    def of(cls, terms: Iterable["Node"]) -> "Node":
        """Either of the two alone is just itself."""
        parent, *own = terms
        return cls((parent, *own)) if own else parent

    def __str__(self) -> str:
        return str(And.of(self.terms))


Node = Condition | Constant | Junction


class Outside(NamedTuple):
    """Conditions on the bag's own attributes, and the keyword that joins them to the quantifier."""

    node: Node
    joint: str


def _parts(junction: Junction) -> list[str]:
    """The texts between the keywords: intervals as one, and every mix of AND and OR bracketed."""
    parts: list[str] = []
    previous: Node | None = None
    for term in junction.terms:
        if isinstance(junction, And) and (interval := _interval(previous, term)):
            parts[-1] = interval
        elif isinstance(term, Junction):
            inner = _parts(term)
            text = f" {term.keyword} ".join(inner)
            parts.append(f"({text})" if len(inner) > 1 else text)
        else:
            parts.append(str(term))
        previous = term
    return parts


def _interval(low: Node | None, high: Node) -> str | None:
    if not (isinstance(low, Comparison) and isinstance(high, Comparison)):
        return None
    if low.feature != high.feature or not low.is_lower_bound or high.is_lower_bound:
        return None
    return f"{low.number} {MIRRORED[low.operator]} {high}"


def conditions_of(node: Node) -> Iterator[Condition]:
    """The conditions in the order in which they are printed."""
    if isinstance(node, Junction):
        for term in node.terms:
            yield from conditions_of(term)
    elif not isinstance(node, Constant):
        yield node


def filtered(node: Node, keep: Callable[[Condition], bool]) -> Node | None:
    """The tree without the conditions that `keep` rejects; None if nothing is left."""
    if isinstance(node, Junction):
        terms = [kept for term in node.terms if (kept := filtered(term, keep)) is not None]
        return node.of(terms) if terms else None
    return node if isinstance(node, Constant) or keep(node) else None


def mapped(node: Node, change: Callable[[Condition], Node]) -> Node:
    """The same tree, with each condition changed."""
    if isinstance(node, Junction):
        return node.of(mapped(term, change) for term in node.terms)
    return node if isinstance(node, Constant) else change(node)


def nesting_error() -> MILError:
    return MILError(
        f"The rule nests AND and OR more than {MAX_NESTING} levels deep. Use fewer brackets."
    )
