"""A rule as a gate: the instances on two features, class beside class, within its boxes."""

from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import groupby, product
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.files.arcsinh import cofactor_of
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.conditions import in_brief
from orangecontrib.mil.report.review import Review
from orangecontrib.mil.report.views.scales import (
    AxisScale,
    CategoryScale,
    Cloud,
    NumberScale,
    cloud_of,
    in_natural_order,
    scale_of,
)
from orangecontrib.mil.rules.conditions import (
    And,
    Categories,
    Comparison,
    Condition,
    Constant,
    Equality,
    Junction,
    Membership,
    Node,
    named_categories,
)
from orangecontrib.mil.rules.rule import Rule

MOST_POINTS = 3000
MOST_BOXES = 16


class Edge(NamedTuple):
    """A side of a box, across `axis` (0 is x). `condition` is its place among the rule's
    conditions, or None for a side that has no threshold to move."""

    axis: int
    is_lower: bool
    place: float
    condition: int | None


class Box(NamedTuple):
    """One way to match, as far as the two features go. A side with no edge is open."""

    edges: tuple[Edge, ...]

    def span(self, axis: int) -> tuple[float, float]:
        ends = {edge.is_lower: edge.place for edge in self.edges if edge.axis == axis}
        return ends.get(True, 0.0), ends.get(False, 1.0)

    @property
    def lacks_categories(self) -> bool:
        """A box between thresholds stays even if it is empty, so that it can be dragged open."""
        spans = (self.span(edge.axis) for edge in self.edges if edge.condition is None)
        return any(low >= high for low, high in spans)


@dataclass(frozen=True, eq=False)
class ClassCloud:
    """The bags of one class, as a flag for each bag, and their instances."""

    name: str
    bags: np.ndarray
    cloud: Cloud


class GatePicture:
    """Given one feature twice, it spreads the instances at random along the other axis, whose
    name in `features` is then empty."""

    def __init__(self, review: Review, bags: BagSet, rule: Rule, features: Sequence[str]) -> None:
        self.bags, self.features = bags, list(features)
        if features[0] == features[1]:
            self.features[0 if bags.model.info.by_name[features[0]].is_discrete else 1] = ""
        self.scales, (x, y) = zip(*(self._axis(axis, rule) for axis in (0, 1)), strict=True)
        matches = rule.matches(bags.columns(rule))
        classes = {
            review.words.other: bags.labelled & ~bags.positive,
            review.words.positive_name: bags.positive,
        }
        order = review.words.class_names
        sides = sorted(classes.items(), key=lambda side: (*order, side[0]).index(side[0]))
        if bags.label.classes and bags.label[bags.labelled].is_paired:  # before, and then after
            sides = [*classes.items()]
        self.sides = []
        for name, some in (*sides, ("no label", ~bags.labelled)):
            if some.any():
                own = np.repeat(some, bags.sizes)
                cloud = cloud_of(x[own], y[own], matches[own], MOST_POINTS)
                self.sides.append(ClassCloud(name, some, cloud))

    def shares(self, matches: np.ndarray, totals: np.ndarray) -> list[float]:
        """For each side, given each bag's matches and the instances that they are a share of."""
        return [matches[s.bags].sum() / max(totals[s.bags].sum(), 1) for s in self.sides]

    def titles(self, matches: np.ndarray, totals: np.ndarray) -> list[str]:
        shares = self.shares(matches, totals)
        return [
            f"{side.name}: {100 * share:.3g}% match"
            for side, share in zip(self.sides, shares, strict=True)
        ]

    def boxes(self, rule: Rule) -> list[Box]:
        ways = self._ways(rule.antecedent, iter(range(rule.n_conditions)))
        return list(dict.fromkeys(box for box in ways if box.edges))

    def caption(self, rule: Rule) -> str:
        hidden = [in_brief(each) for each in rule.conditions if each.feature not in self.features]
        text = "Matches are in colour."
        if hidden:
            more = f" and {len(hidden) - 3} more" * (len(hidden) > 3)
            text += f" They also depend on {', '.join(hidden[:3])}{more}."
        text += f" Shares are of the instances with {rule.parent}." * bool(rule.parent)
        return text + " The rule fires where they are scarce." * rule.quantifier.on_absence

    def _axis(self, axis: int, rule: Rule) -> tuple[AxisScale, np.ndarray]:
        """The scale, and each instance's place on it."""
        name = self.features[axis]
        if name:
            column = self.bags.features([name]).columns[name]
        else:
            column = Categories(np.zeros(self.bags.offsets[-1]), ("",))
        if isinstance(column, Categories):
            bands = CategoryScale(in_natural_order(column.values) or ("",))
            return bands, bands.places(column, seed=axis)
        own = [c for c in rule.conditions if c.feature == name]
        cuts = [c.threshold for c in own if isinstance(c, Comparison)]
        var = self.bags.model.info.by_name[name]
        scale = scale_of(column, cuts, var.str_val if var.is_time else None)
        scale = replace(scale, read_with=cofactor_of(var))
        return scale, scale.places(_unstriped(column, axis))

    def _ways(self, node: Node, places: Iterator[int]) -> list[Box]:
        """The branches of the rule, multiplied out."""
        if isinstance(node, Constant):
            return [Box(())] * node.value
        if not isinstance(node, Junction):
            return self._own_ways(node, next(places))
        terms = [self._ways(term, places) for term in node.terms]
        if not isinstance(node, And):
            return [way for ways in terms for way in ways][:MOST_BOXES]
        ways = [Box(())]
        for term in terms:
            both = (Box(_tightest([*a.edges, *b.edges])) for a, b in product(ways, term))
            ways = [box for box in both if not box.lacks_categories][:MOST_BOXES]
        return ways

    def _own_ways(self, node: Condition, place: int) -> list[Box]:
        if node.feature not in self.features:
            return [Box(())]
        axis = self.features.index(node.feature)
        scale = self.scales[axis]
        if isinstance(node, Comparison) and isinstance(scale, NumberScale):
            where = float(scale.places(node.threshold))
            return [Box((Edge(axis, node.is_lower_bound, where, place),))]
        if not (isinstance(node, Equality | Membership) and isinstance(scale, CategoryScale)):
            return [Box(())]
        named = set(named_categories(node))
        runs = groupby(scale.values, lambda value: (value in named) != node.negated)
        spans = ([*values] for is_inside, values in runs if is_inside)  # neighbours share a box
        return [
            Box(
                (
                    Edge(axis, True, scale.band(span[0])[0], None),
                    Edge(axis, False, scale.band(span[-1])[1], None),
                )
            )
            for span in spans
        ]


def _unstriped(values: np.ndarray, seed: int) -> np.ndarray:
    """Whole numbers, such as channels, would fill a density's bins unevenly, in stripes."""
    some = np.unique(values[:: 1 + len(values) // MOST_POINTS])
    some = some[np.isfinite(some)]
    if len(values) <= MOST_POINTS or len(some) < 20 or (some != some.round()).any():
        return values
    return values + np.random.default_rng(seed).uniform(-0.5, 0.5, len(values))


def _tightest(edges: list[Edge]) -> tuple[Edge, ...]:
    loosest_first = sorted(edges, key=lambda edge: edge.place if edge.is_lower else -edge.place)
    return tuple({edge[:2]: edge for edge in loosest_first}.values())


def gate_features(review: Review, rule: Rule) -> list[str]:
    """Those to offer: the rule's own, then those of the other rules, then the rest."""
    known = review.member.info.by_name
    in_rules = (name for scored in review.rules for name in scored.rule.features)
    return [name for name in dict.fromkeys([*rule.features, *in_rules, *known]) if name in known]


def gate_axes(
    offered: Sequence[str], rule: Rule, wanted: Sequence[str], categorical: Container[str]
) -> list[str]:
    """The user's two features as long as the rule has one of them, and else the first offered.

    Categories go up, where their names have room.
    """
    if len(wanted) == 2 and set(wanted) <= set(offered) and set(wanted) & set(rule.features):
        return list(wanted)
    return sorted([*offered, *offered][:2], key=lambda name: name in categorical)
