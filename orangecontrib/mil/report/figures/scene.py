"""What a figure is of, and the study's own words for it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import NamedTuple

from orangecontrib.mil.bags.table import id_columns
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.evaluation.cross_validation import CrossValidation
from orangecontrib.mil.files.arcsinh import cofactor_of
from orangecontrib.mil.marks import FROM_FCS
from orangecontrib.mil.report.bag_sets import BagSet, Source
from orangecontrib.mil.report.checks import Chance, Folds
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.rules.conditions import And, Comparison, Node
from orangecontrib.mil.wording import listed

_NOUNS = (
    "account animal compound customer donor engine image machine molecule participant patient "
    "pump rat sample slide student subject"
)
_PLURALS = {noun: f"{noun}s" for noun in _NOUNS.split()} | {"mouse": "mice", "file": "samples"}


class Words(NamedTuple):
    """Each in the plural. `parent` is for the instances that a share is of."""

    bags: str
    instances: str
    parent: str

    def how_many(self, n_bags: int) -> str:
        return "n = 1" if n_bags == 1 else f"{n_bags:,} {self.bags}"


@dataclass(frozen=True, eq=False)
class Scene:
    """`source` has the bags to draw the `scored` rule on. The other fields are the user's choices,
    and what is not chosen is guessed. `axes` has two columns under "Gate" and under "Map"."""

    review: Review
    scored: ScoredRule
    source: Source
    given_words: Mapping[str, str] = field(default_factory=dict)
    folds: Folds | None = None
    chance: Chance | None = None
    selected: int | None = None
    axes: Mapping[str, Sequence[str]] = field(default_factory=dict)
    colour_by: str = ""
    listed_rules: Sequence[ScoredRule] | None = None

    def __post_init__(self) -> None:
        if odd := [str(key) for key in self.given_words if key not in Words._fields]:
            raise MILError(f"words takes {listed(Words._fields)}, and not {listed(odd)}.")

    @property
    def bags(self) -> BagSet:
        if self.source not in self.review.bag_sets:
            raise MILError(self.review.problems.get(self.source, "This figure needs some bags."))
        return self.review.bag_sets[self.source]

    @property
    def bag(self) -> int:
        """The one to draw by itself."""
        if self.selected is None:
            return self.review.clearest_bag(self.bags, self.scored)
        return self.selected

    @property
    def validation(self) -> CrossValidation | None:
        return self.folds.of_target(self.review.target) if self.folds else None

    @cached_property
    def words(self) -> Words:
        given = {key: text for key, text in self.given_words.items() if text}
        ids = (name for each in self.review.bag_sets.values() for name in id_columns(each.bags))
        nouns = (noun.lower() for name in ids for noun in re.findall("[A-Z]?[a-z]+|[A-Z]+", name))
        bags = next((_PLURALS[noun] for noun in nouns if noun in _PLURALS), "bags")
        are_cells = any(
            FROM_FCS in var.attributes or cofactor_of(var) or re.match(r"CD\d", var.name)
            for var in self.review.member.features
        )
        instances = given.get("instances", "cells" if are_cells else "instances")
        parent = _parent(self.scored.rule.parent, instances, are_cells)
        return Words(bags, instances, parent)._replace(**given)


def _parent(node: Node | None, instances: str, are_cells: bool) -> str:
    """Cytometrists write CD3+ for a lower bound."""
    if node is None:
        return instances
    terms = node.terms if type(node) is And else (node,)
    signs = {t.feature: "−+"[t.is_lower_bound] for t in terms if isinstance(t, Comparison)}
    if are_cells and len(signs) == len(terms):
        return " ".join([*map("".join, signs.items()), instances])
    return f"{instances} with {node}"
