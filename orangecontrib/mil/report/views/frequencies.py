"""Each bag's share of matches, by class, beside the share that the rule asks for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from orangecontrib.mil.bags.design import declared
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.marks import BATCH
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.views.scales import in_natural_order
from orangecontrib.mil.rules.quantifiers import ANY, ONE_DECIDES, Share
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.texts import Texts
from orangecontrib.mil.wording import counted

LEVELS = 30  # dots whose shares are within one of these steps would hide each other
MOST_COLOURS = 7
DOT_WIDTH, SWARM_WIDTH = 0.06, 0.7


@dataclass(frozen=True, eq=False)
class Frequencies:
    """The arrays have a place for each bag. Shares run from 0 to 1.

    `needed` is the least share at which the rule fires on each bag or, if it fires on absence, the
    greatest. `threshold` is that share if one line shows it for all.
    """

    bags: BagSet
    rule: Rule
    classes: tuple[str, ...]
    class_of: np.ndarray
    matches: np.ndarray
    totals: np.ndarray
    needed: np.ndarray
    threshold: float | None
    fires: np.ndarray

    @property
    def shares(self) -> np.ndarray:
        return self.matches / self.totals.clip(1)

    @cached_property
    def heights(self) -> np.ndarray:
        """What is drawn: the shares in percent, or the rule's sum or mean. A mean of none is at the
        foot."""
        if not (test := self.rule.aggregate):
            return 100 * self.shares
        columns = self.bags.columns(self.rule)
        values = test.values(self.rule.matches(columns), columns)
        return np.nan_to_num(values, nan=np.fmin.reduce(values, initial=test.threshold))

    @property
    def line(self) -> float | None:
        """The height at which the answer turns, if it is one for all bags."""
        if self.rule.aggregate:
            return self.rule.aggregate.threshold
        return None if self.threshold is None else 100 * self.threshold

    @property
    def span(self) -> tuple[float, float]:
        """Of the heights that the picture has to hold."""
        if not (test := self.rule.aggregate):
            return 0.0, 100 * self.top
        low, high = min(self.heights.min(), test.threshold), max(self.heights.max(), test.threshold)
        return low, high if high > low else low + 1

    @property
    def decides(self) -> bool:
        """Whether the rule's quantifier tells classes apart, and is worth drawing."""
        return bool(self.bags.label.classes)

    @property
    def measure(self) -> str:
        if self.rule.aggregate:
            return self.rule.aggregate.name
        return "Share of the parent (%)" if self.rule.parent else "Instances that match (%)"

    @cached_property
    def batches(self) -> Texts:
        """Without values, unless there are a few to tell apart by colour."""
        batches = declared(self.bags.bags, BATCH).used()
        return batches if 1 < len(batches.values) <= MOST_COLOURS else Texts(batches.codes, ())

    def pairs(self) -> np.ndarray:
        """(lines, 2) the bags of one pair that are next to each other, from class to class."""
        known = np.flatnonzero(self.bags.labelled)
        label = self.bags.label[known]
        paired = label.design.paired(label.y)
        bags, pairs = known[paired], label.blocks[paired]
        order = np.lexsort((self.class_of[bags], pairs))
        ends = np.column_stack([bags[order][:-1], bags[order][1:]])
        return ends[(np.diff(pairs[order]) == 0) & (np.diff(self.class_of[bags][order]) > 0)]

    @property
    def top(self) -> float:
        """The highest share that the picture has to hold."""
        highest = max(self.shares.max(), self.threshold or self.needed.min())
        return min(1.0, highest or 1 / self.bags.sizes.max())

    @property
    def key(self) -> str:
        mark = "Dashes" if self.threshold is None else "Dashed line"
        fires = f"{mark}: {self.rule.quantifier}. Solid dots fire. "
        return fires * self.decides + "Bars are medians."

    def medians(self) -> list[float]:
        return [
            float(np.median(self.heights[self.class_of == i])) for i in range(len(self.classes))
        ]

    def places(self) -> np.ndarray:
        """Across the picture: the number of the bag's class, and a step aside from its peers."""
        low, high = self.span
        level = np.round((self.heights - low) / (high - low) * LEVELS).astype(np.intp)
        row = self.class_of * (LEVELS + 1) + level
        order, peers = np.argsort(row, kind="stable"), np.bincount(row)
        rank = np.empty(len(row))
        rank[order] = np.arange(len(row)) - (np.cumsum(peers) - peers)[row[order]]
        step = np.minimum(DOT_WIDTH, SWARM_WIDTH / peers[row])
        return self.class_of + (rank - (peers[row] - 1) / 2) * step

    def about(self, bag: int) -> str:
        found = f"{self.matches[bag]:,} of {counted(self.totals[bag], 'instance')}"
        height = f"{self.heights[bag]:.3g}%"
        if self.rule.aggregate:
            height = f"{self.measure} = {self.heights[bag]:.6g}"
        return f"{self.bags.ids[bag]}\n{found}, {height}"


def frequencies_of(bags: BagSet, rule: Rule) -> Frequencies:
    classes, class_of = _classes(bags)
    quantifier, verdicts = ANY if rule.aggregate else rule.quantifier, bags.verdicts(rule)
    needed = (quantifier.needed(verdicts.totals) - quantifier.on_absence) / verdicts.totals.clip(1)
    threshold: float | None
    if isinstance(quantifier, Share):
        threshold = quantifier.percent / 100
    elif np.ptp(needed):
        threshold = 0.0 if quantifier in ONE_DECIDES else None
    else:
        threshold = float(needed[0])
    matches, totals, fires = verdicts.evidence, verdicts.totals, rule.fires(bags.columns(rule))
    if rule.only_counts and rule in bags.in_files:
        matches, totals = bags.in_files[rule]
        as_if_sampled = np.round(matches * verdicts.totals / totals.clip(1)), verdicts.totals
        fires = quantifier.is_met(
            *(matches, totals) if isinstance(quantifier, Share) else as_if_sampled
        )
    fires = fires | (not bags.label.classes)
    return Frequencies(bags, rule, classes, class_of, matches, totals, needed, threshold, fires)


def _classes(bags: BagSet) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes that some bag has, and each bag's place among them."""
    if not bags.labelled.any():
        return ("no label",), np.zeros(len(bags.ids), np.intp)
    label = label_of(bags.bags)
    values = label.classes or label.halves
    ordered = in_natural_order(values) if label.classes else values
    if len(values) == 2 and bags.label[bags.labelled].is_paired:  # before, and then after
        ordered = tuple(sorted(ordered, key=lambda name: name == bags.label.target))
    ranks = np.array([*map(ordered.index, values), len(values)])
    used, class_of = np.unique(ranks[label.strata(2)], return_inverse=True)
    return tuple((*ordered, "no label")[rank] for rank in used), class_of
