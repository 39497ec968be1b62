"""One box, whose sides are estimated feature by feature from simple statistics."""

from typing import Any

import numpy as np
from scipy.optimize import brentq

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.methods.readable import (
    MOST_CONDITIONS,
    RawInstances,
    ReadableLearner,
    Split,
    centred,
)
from orangecontrib.mil.progress import Progress

# What an instance costs an interval: 0 is as much as an average one brings, and 1 as a sure one.
TOLERANCES = np.array([0.25, 0.0, -0.08, -0.15])


def positive_share(sizes: np.ndarray, positive: np.ndarray) -> float:
    """An instance's chance p of being positive: a bag of r is negative with (1 - p)^r."""
    return brentq(lambda p: ((1 - p) ** sizes).mean() - (~positive).mean(), 0, 1)


def intervals(values: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each column of `masses`, (instances, choices), the interval that holds most."""
    levels, level_of = np.unique(values, return_inverse=True)
    levels = levels[~np.isnan(levels)]
    held = np.array([np.bincount(level_of, each)[: len(levels)] for each in masses.T])
    totals = np.pad(held.cumsum(axis=1), ((0, 0), (1, 0)))
    ends = (totals[:, 1:] - np.minimum.accumulate(totals[:, :-1], axis=1)).argmax(axis=1)
    starts = [total[: end + 1].argmin() for total, end in zip(totals, ends, strict=True)]
    return levels[starts], levels[ends]


class MultInstLearner(ReadableLearner):
    """After the idea of Auer's MULTINST, as others describe it. If instances are drawn
    independently, the positive ones are distributed as all instances less the negative bags'
    share of them. On each feature, the box spans the interval that holds most of that difference.

    Departures: an interval pays a tolerance for each instance in it, and sides are added one by
    one while they mend training errors. The tolerance with the fewest errors is taken.
    """

    stored_kind = "multinst learner"
    title = "MultInst"
    advice = "A fast, rough box, for many small bags whose instances are independent."
    method = (
        "Bags were classified by whether an instance lies in one axis-parallel rectangle, whose "
        "sides were estimated from the distribution of each feature, after MULTINST."
    )
    reference = "Auer (1997), MULTINST."
    most_bags = None

    def _induce(self, raw: RawInstances, target: Label, progress: Progress) -> dict[str, Any]:
        points, positive = raw.points, target.values
        x, share = points.x, positive_share(points.sizes, positive)
        # Each bag weighs the same, so that a few large ones do not decide.
        of_all = points.spread(1 / points.sizes) / len(points)
        of_negatives = of_all * points.spread(~positive) / (~positive).mean()
        costs = np.outer(of_all, share + (1 - share) * TOLERANCES)
        masses = (of_all - (1 - share) * of_negatives)[:, None] - costs
        sides: list[list[Split]] = [[] for _ in TOLERANCES]
        for column in range(x.shape[1]):
            progress(0.6 * column / x.shape[1])
            for own, low, high in zip(sides, *intervals(x[:, column], masses), strict=True):
                own += Split(column, low, True), Split(column, np.nextafter(high, np.inf), False)
        boxes = [
            _useful(own, raw, positive, progress.at(0.6 + 0.4 * done / len(sides)))
            for done, own in enumerate(sides)
        ]
        return raw.best_box(boxes, positive)


def _useful(
    sides: list[Split], raw: RawInstances, positive: np.ndarray, progress: Progress
) -> list[Split]:
    """Sides are added by the bags' errors, and then by the negative instances that they keep
    out. Of that sequence, the shortest beginning with the fewest errors."""
    points = raw.points
    box: list[Split] = []
    holds = np.array([side.holds(points.x) for side in sides]).reshape(-1, len(points.x))
    inside, is_negative = np.ones(len(points.x), bool), points.spread(~positive)
    errors = [(~positive).sum()]
    while len(box) < min(MOST_CONDITIONS, len(sides)) and (inside & is_negative).any():
        progress()
        left = holds & inside
        wrong = (np.logical_or.reduceat(left, points.starts, axis=1) != positive).sum(axis=1)
        negatives = (left & is_negative).sum(axis=1)
        useless = negatives == (inside & is_negative).sum()
        if useless.all():
            break
        best = np.lexsort((negatives, wrong, useless))[0]
        inside = left[best]
        box.append(sides[best])
        errors.append(wrong[best])
    return centred(box[: int(np.argmin(errors))], points)
