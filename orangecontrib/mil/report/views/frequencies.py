"""Each bag's share of matches, by class, beside the share that the rule asks for."""

from dataclasses import dataclass

import numpy as np

from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.views.scales import in_natural_order
from orangecontrib.mil.rules.quantifiers import ONE_DECIDES, Share
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.wording import counted

LEVELS = 30  # dots whose shares are within one of these steps would hide each other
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
    needed: np.ndarray
    threshold: float | None

    @property
    def shares(self) -> np.ndarray:
        return self.matches / self.bags.sizes

    @property
    def fires(self) -> np.ndarray:
        return self.rule.quantifier.is_met(self.matches, self.bags.sizes)

    @property
    def top(self) -> float:
        """The highest share that the picture has to hold."""
        highest = max(self.shares.max(), self.threshold or self.needed.min())
        return min(1.0, highest or 1 / self.bags.sizes.max())

    @property
    def key(self) -> str:
        mark = "Dashes" if self.threshold is None else "Dashed line"
        return f"{mark}: {self.rule.quantifier}. Solid dots fire. Bars are medians."

    def medians(self) -> list[float]:
        return [float(np.median(self.shares[self.class_of == i])) for i in range(len(self.classes))]

    def places(self) -> np.ndarray:
        """Across the picture: the number of the bag's class, and a step aside from its peers."""
        level = np.round(self.shares / self.top * LEVELS).astype(np.intp)
        row = self.class_of * (LEVELS + 1) + level
        order, peers = np.argsort(row, kind="stable"), np.bincount(row)
        rank = np.empty(len(row))
        rank[order] = np.arange(len(row)) - (np.cumsum(peers) - peers)[row[order]]
        step = np.minimum(DOT_WIDTH, SWARM_WIDTH / peers[row])
        return self.class_of + (rank - (peers[row] - 1) / 2) * step

    def about(self, bag: int) -> str:
        found = f"{self.matches[bag]:,} of {counted(self.bags.sizes[bag], 'instance')}"
        return f"{self.bags.ids[bag]}\n{found}, {100 * self.shares[bag]:.3g}%"


def frequencies_of(bags: BagSet, rule: Rule) -> Frequencies:
    classes, class_of = _classes(bags)
    quantifier = rule.quantifier
    needed = (quantifier.needed(bags.sizes) - quantifier.on_absence) / bags.sizes
    threshold: float | None
    if isinstance(quantifier, Share):
        threshold = quantifier.percent / 100
    elif np.ptp(needed):
        threshold = 0.0 if quantifier in ONE_DECIDES else None
    else:
        threshold = float(needed[0])
    return Frequencies(
        bags, rule, classes, class_of, bags.verdicts(rule).evidence, needed, threshold
    )


def _classes(bags: BagSet) -> tuple[tuple[str, ...], np.ndarray]:
    """The classes that some bag has, and each bag's place among them."""
    if not bags.labelled.any():
        return ("no label",), np.zeros(len(bags.ids), np.intp)
    values = bags.bags.domain.class_var.values
    ordered = in_natural_order(values)
    ranks = np.array([*map(ordered.index, values), len(values)])
    codes = np.nan_to_num(bags.bags.Y, nan=-1).astype(np.intp)
    used, class_of = np.unique(ranks[codes], return_inverse=True)
    return tuple((*ordered, "no label")[rank] for rank in used), class_of
