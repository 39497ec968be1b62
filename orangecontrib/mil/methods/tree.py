"""Decision trees whose splits are judged by bags: ID3-MI on instances, and RELIC on whole bags."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
from Orange.data import Table
from scipy.special import xlogy

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.learners.options import Between, OneOf, option, with_options
from orangecontrib.mil.learners.rule_based import rule_columns
from orangecontrib.mil.methods.readable import (
    MOST_CONDITIONS,
    Cover,
    Merit,
    RawInstances,
    ReadableLearner,
    ReadableModel,
    Side,
    Split,
    best_split,
    score_of,
)
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.quantifiers import NO
from orangecontrib.mil.rules.rule import Rule

VARIANTS = {"ID3-MI": "ID3-MI: sorts instances", "RELIC": "RELIC: sorts whole bags"}
PURITY = 0.9  # a node with this share of positive bags is a leaf
LEAST_BAGS = 0.03  # of the positive ones, for a node to be split or to be a positive leaf

# A leaf of RELIC's tree is its score. A fork is (the place of its rule, if it fires, if not).
TreeNode = float | tuple[int, Any, Any]


def disorder(positives: Any, negatives: Any) -> np.ndarray:
    """The entropy of so many bags, times their number."""
    total = positives + negatives
    return xlogy(total, total) - xlogy(positives, positives) - xlogy(negatives, negatives)


def id3_leaves(
    raw: RawInstances, positive: np.ndarray, depth: int, progress: Progress
) -> Iterator[list[Split]]:
    """The paths to the positive leaves, the purest branch first."""
    x, unexplained = raw.points.x, np.ones(len(positive), bool)
    least = max(1, round(LEAST_BAGS * positive.sum()))
    pending: list[tuple[list[Split], Cover]] = [([], Cover.of(raw.points))]
    while pending:
        progress(1 - unexplained[positive].mean())
        path, cover = pending.pop()
        cover = cover.where(unexplained[cover.owners])
        labels = positive[cover.bags]
        if labels.sum() < least:
            continue
        split = None
        if len(path) < depth and labels.mean() < (PURITY if path else 1):
            split = best_split(x, cover, positive, _id3_gain(labels))
        if split is not None:
            pending += [([*path, s], cover.meeting(s, x)) for s in (split.opposite, split)]
        elif labels.mean() > 0.5:
            unexplained[cover.bags[labels]] = False
            yield path


def _id3_gain(labels: np.ndarray) -> Merit:
    """A bag counts on each side on which it has an instance. The purer side gets the merit."""
    before = disorder(labels.sum(), (~labels).sum()) / len(labels)

    def gain(below: Side, above: Side) -> tuple[np.ndarray, np.ndarray]:
        gains = before - (disorder(*below) + disorder(*above)) / (sum(below) + sum(above))
        is_above = above.positives * below.negatives > below.positives * above.negatives
        return gains * ~is_above, gains * is_above

    return gain


def _relic_gain(labels: np.ndarray) -> Merit:
    n_positive, n_negative = labels.sum(), (~labels).sum()

    def gain(side: Side) -> np.ndarray:
        rest = disorder(n_positive - side.positives, n_negative - side.negatives)
        return disorder(n_positive, n_negative) - disorder(*side) - rest

    return lambda below, above: (gain(below), gain(above))


def relic_tree(
    raw: RawInstances, positive: np.ndarray, depth: int, progress: Progress
) -> dict[str, Any]:
    x, settled = raw.points.x, np.zeros(len(positive), bool)
    splits: list[Split] = []
    least = max(2, LEAST_BAGS * len(positive))

    def grow(cover: Cover, depth: int) -> TreeNode:
        progress(settled.mean())
        labels, first = positive[cover.bags], len(splits)
        leaf, split = score_of(labels, labels.mean() > 0.5), None
        if depth and len(labels) >= least and labels.any() and not labels.all():
            split = best_split(x, cover, positive, _relic_gain(labels))
        if split is not None:
            splits.append(split)
            fires = np.isin(cover.owners, cover.meeting(split, x).owners)
            yes, no = grow(cover.where(fires), depth - 1), grow(cover.where(~fires), depth - 1)
            if not (isinstance(yes, float) and isinstance(no, float) and (yes > 0.5) == (no > 0.5)):
                return first, yes, no
            del splits[first:]  # both answers are the same
        settled[cover.bags] = True
        return leaf

    tree = grow(Cover.of(raw.points), depth)
    return {"tree": tree, "rules": tuple(raw.rule([split]) for split in splits)}


class RelicModel(ReadableModel):
    """Its `rules` are the questions at its forks, which different instances may answer."""

    stored_kind = "relic model"

    def bag_scores(self, bags: Table) -> np.ndarray:
        return self._walk(bags)[0]

    def instance_scores(self, bags: Table) -> np.ndarray:
        """The witnesses of a bag with `target_class` match a rule on its way down the tree."""
        return self._walk(bags)[1]

    def _walk(self, bags: Table) -> tuple[np.ndarray, np.ndarray]:
        instances = rule_columns(self.info, bags, self.rules)
        scores, answered = np.zeros(len(bags)), np.zeros(instances.n_instances, bool)
        pending = [(self._own("tree"), np.ones(len(bags), bool))]
        while pending:
            node, here = pending.pop()
            if isinstance(node, float):
                scores[here] = node
                continue
            matches = self.rules[node[0]].matches(instances) & np.repeat(here, instances.sizes)
            answered |= matches
            fires = instances.count(matches) > 0
            pending += [(node[1], fires), (node[2], here & ~fires)]
        return scores, answered * np.repeat(scores * (scores > 0.5), instances.sizes)

    @property
    def _paths(self) -> list[list[Rule]]:
        def below(node: TreeNode) -> list[list[Rule]]:
            if isinstance(node, float):
                return [[]] if node > 0.5 else []
            answers = self.rules[node[0]], replace(self.rules[node[0]], quantifier=NO)
            return [
                [a, *path] for a, on in zip(answers, node[1:], strict=True) for path in below(on)
            ]

        return below(self._own("tree"))

    def _lines(self) -> list[str]:
        def lines(node: TreeNode, indent: str) -> list[str]:
            if isinstance(node, float):
                return [f"{indent}{'not ' * (node < 0.5)}{self.target_class}  (score {node:.2f})"]
            yes, no = (lines(branch, indent + "  ") for branch in node[1:])
            return [f"{indent}if {self.rules[node[0]]}", *yes, f"{indent}otherwise", *no]

        return lines(self._own("tree"), "")


@with_options
class MITreeLearner(ReadableLearner):
    """The `variant` "ID3-MI" is after Chevaleyre and Zucker. It sorts instances, by an entropy that
    counts bags, and a positive leaf takes its positive bags out of the rest of the tree. Each
    path to such a leaf is a rule.

    "RELIC" is after Ruffo, as others describe it: a fork asks whether any instance meets a
    condition, and the whole bag follows the answer.

    Departures: neither is pruned, but growth stops at small nodes, at `max_depth` and, in ID3-MI,
    at nearly pure nodes.
    """

    variant: str = option("ID3-MI", OneOf(VARIANTS))
    max_depth: int = option(25, Between(1, MOST_CONDITIONS))

    stored_kind = "tree learner"
    title = "MI Tree"
    advice = "A readable baseline: a decision tree, with a rule for each positive leaf."
    method = "Bags were classified by a decision tree whose splits were chosen by counting bags."
    reference = (
        "Chevaleyre and Zucker (2001). Solving multiple-instance and multiple-part learning "
        "problems with decision trees and rule sets. LNCS 2056. For RELIC: Ruffo (2000)."
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.variant == "RELIC":
            self.__returns__ = RelicModel

    def _induce(self, raw: RawInstances, target: Label, progress: Progress) -> dict[str, Any]:
        if self.variant == "RELIC":
            return relic_tree(raw, target.values, self.max_depth, progress)
        leaves = list(id3_leaves(raw, target.values, self.max_depth, progress))
        return raw.rule_list(leaves, target.values)
