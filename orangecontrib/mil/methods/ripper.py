"""RIPPER with bags for examples: a rule covers a bag if it matches any of its instances."""

from itertools import count
from typing import Any

import numpy as np
from scipy.special import betaln

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.methods.readable import (
    MOST_CONDITIONS,
    Cover,
    Merit,
    RawInstances,
    ReadableLearner,
    Side,
    Split,
    best_split,
    centred,
    matching,
)
from orangecontrib.mil.progress import SILENT, Progress

PRUNING_SHARE, LEAST_TO_PRUNE_ON = 0.1, 10  # of the bags; and bags of each class
PATIENCE = 25  # the power of the share of positive bags kept, by which a gain is discounted
CONDITION_SHARE = 0.05  # of the bits that name a condition, which count in a description
SURPLUS = 16.0  # bits beyond the shortest description, at which no more rules are added
MOST_RULES = 20

Conjunction = list[Split]


def foil_gain(before: Side, patience: int) -> Merit:
    """FOIL's gain at a `patience` of 1. More discounts it steeply for the positives lost."""

    def gain(side: Side) -> np.ndarray:
        after = (side.positives + 1) / (sum(side) + 2)
        kept = side.positives / before.positives
        return kept**patience * np.log2(after * (sum(before) + 2) / (before.positives + 1))

    return lambda below, above: (gain(below), gain(above))


class Ripper:
    def __init__(
        self,
        raw: RawInstances,
        positive: np.ndarray,
        rng: np.random.Generator,
        progress: Progress,
        chance: Progress = SILENT,
    ) -> None:
        """`progress` counts the steps, and `chance` is only one to cancel."""
        self.points, self.positive = raw.points, positive
        self.rng, self.progress, self.chance = rng, progress, chance
        distinct = (np.diff(np.sort(self.points.min(self.points.x), axis=0), axis=0) > 0).sum()
        self.condition_bits = CONDITION_SHARE * np.log2(2 * max(distinct, self.points.x.shape[1]))

    def fired(self, rules: list[Conjunction]) -> np.ndarray:
        matches = [matching(rule, self.points.x) for rule in rules]
        return self.points.max(np.any([np.zeros(len(self.points.x), bool), *matches], axis=0))

    def bits(self, rules: list[Conjunction]) -> float:
        """The length of a description of the rules, and of the bags on which they err."""
        fired = self.fired(rules)
        parts = self.positive[fired], self.positive[~fired]
        errors = -sum(betaln(part.sum() + 1, (~part).sum() + 1) for part in parts) / np.log(2)
        return errors + self.condition_bits * sum(map(len, rules))

    def halves(self, bags: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Flags for the bags to grow a rule on, and for those to prune it on."""
        pruning = np.zeros_like(bags)
        classes = bags & self.positive, bags & ~self.positive
        are_enough = PRUNING_SHARE * min(map(np.count_nonzero, classes)) >= LEAST_TO_PRUNE_ON
        for among in classes if are_enough else ():
            dealt = self.rng.permutation(np.flatnonzero(among))
            pruning[dealt[: int(PRUNING_SHARE * len(dealt))]] = True
        return bags & ~pruning, pruning

    def grown(self, rule: Conjunction, bags: np.ndarray, patient: bool) -> Conjunction:
        """Bags count by the share of their instances that match. If `patient`, positive bags count
        whole, and are hard to give up."""
        x, whole = self.points.x, self.positive & patient
        shares = np.where(whole, np.nan, 1 / self.points.sizes)
        cover = Cover.of(self.points).where(self.points.spread(bags) & matching(rule, x))
        while len(rule) < MOST_CONDITIONS and len({*self.positive[cover.bags]}) == 2:
            self.progress()
            counts = np.bincount(cover.owners, minlength=len(bags))
            held = np.where(whole, counts > 0, counts * shares)
            gain = foil_gain(Side(held @ self.positive, held @ ~self.positive), PATIENCE**patient)
            if (split := best_split(x, cover, self.positive, gain, shares, self.chance)) is None:
                break
            rule, cover = [*rule, split], cover.meeting(split, x)
        return rule

    def rivals(self, beginnings: list[Conjunction], bags: np.ndarray) -> list[Conjunction]:
        """From each beginning, a rule for these bags in either manner of growing."""
        growing, pruning = self.halves(bags)
        grown = [self.grown(rule, growing, p) for rule in beginnings for p in (True, False)]
        return [self.pruned(rule, pruning) for rule in grown]

    def pruned(self, rule: Conjunction, bags: np.ndarray) -> Conjunction:
        """The longest beginning of the rule that errs least. With no positive bag, all of it."""
        if not rule or not self.positive[bags].any():
            return rule
        matches = np.logical_and.accumulate([split.holds(self.points.x) for split in rule])
        errors = (self.points.max(matches.T)[bags] != self.positive[bags, None]).sum(axis=0)
        return rule[: len(rule) - int(np.argmin(errors[::-1]))]

    def extended(self, rules: list[Conjunction]) -> list[Conjunction]:
        """With rules for the positive bags that are left, less those not worth their bits."""
        shortest = self.bits(rules)
        while len(rules) < MOST_RULES and self.positive[left := ~self.fired(rules)].any():
            longer = min(([*rules, rule] for rule in self.rivals([[]], left)), key=self.bits)
            hit = self.positive[left & self.fired(longer[-1:])]
            if 2 * hit.sum() <= len(hit) or (bits := self.bits(longer)) > shortest + SURPLUS:
                break
            rules, shortest = longer, min(shortest, bits)
        for place in reversed(range(len(rules))):
            if len(rules) > 1:
                rules = min(rules, rules[:place] + rules[place + 1 :], key=self.bits)
        return rules

    def optimised(self, rules: list[Conjunction]) -> list[Conjunction]:
        """Each rule competes with a new one, and with a revision of itself."""
        for place in range(len(rules)):
            before, rule, after = rules[:place], rules[place], rules[place + 1 :]
            rivals = filter(None, self.rivals([[], rule], ~self.fired(before + after)))
            rules = min(([*before, each, *after] for each in (rule, *rivals)), key=self.bits)
        return rules


class MIRipperLearner(ReadableLearner):
    """After Chevaleyre and Zucker's extension of Cohen's RIPPER. Rules are grown on most of the
    bags and pruned on the rest, and then revised for the shortest description.

    Departures. Counted in whole bags, a condition that excludes most instances of every negative
    bag gains nothing, and one that fits a few positive bags by chance gains most. So in growing,
    a bag counts by the share of its instances that match. Each rule is also grown patiently, by
    conditions that lose hardly any positive bag, and the shorter description wins. Conditions are
    priced at a tenth of Cohen's bits. Pruning goes by errors on a tenth of the bags, and only if
    that is ten of each class: fewer prune at random. Last, each threshold moves to the middle of
    the room in which no bag's answer changes.
    """

    stored_kind = "ripper learner"
    title = "MI RIPPER"
    advice = "A readable baseline: a short list of rules, any of which makes a bag positive."
    method = (
        "Bags were classified by a list of rules, learned by RIPPER with a rule covering a bag "
        "when it matches any of its instances."
    )
    reference = (
        "Chevaleyre and Zucker (2001). A framework for learning rules from multiple instance data."
    )

    def _induce(self, raw: RawInstances, target: Label, progress: Progress) -> dict[str, Any]:
        steps = count()  # their number is not known beforehand
        rng = np.random.default_rng(self._seeds(target))
        ripper = Ripper(
            raw,
            target.values,
            rng,
            Progress(lambda _: progress(1 - 0.98 ** next(steps))),
            progress.at(0),
        )
        rules = ripper.extended(ripper.optimised(ripper.extended([])))
        return raw.rule_list([centred(rule, raw.points) for rule in rules], target.values)
