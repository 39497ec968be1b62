"""The figures of a whole model. Each draws on the axes, and gives its caption."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from orangecontrib.mil.bags.labels.numbers import are_wild
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.evaluation.permutations import PermutationTest
from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.figures import marks
from orangecontrib.mil.report.figures.marks import BLUE, GREY, INK, MATCH, OF_SOURCE, PLAIN, Axes
from orangecontrib.mil.report.figures.scene import Scene
from orangecontrib.mil.report.views.overview import (
    MOST_BARS,
    curves_of,
    null_histogram,
    risk_groups,
    scatters_of,
)


def front(ax: Axes, scene: Scene) -> str:
    review, key = scene.review, {}
    if not review.takes_rules:
        raise MILError("Only a model of MOG3P-MI (MOG3PMILearner) has a front.")
    rules = review.rules if scene.listed_rules is None else scene.listed_rules
    for source in review.sources:
        x, y = _places([each.counts[source] for each in rules if source in each.counts])
        key[source.value] = marks.dots(ax, (x, y), OF_SOURCE[source], 6, clip_on=False)
    if held_out := scene.validation:
        colour = OF_SOURCE[Source.FOLDS]
        marks.dots(ax, _places(held_out.curve), colour, 4, marker="s", alpha=0.6)
        key[Source.FOLDS.value] = marks.dots(ax, _places([held_out.chosen]), colour, 8, marker="s")
    if own := [*scene.scored.counts.values()]:
        ring: dict[str, Any] = {"fillstyle": "none", "markeredgewidth": 1.2, "clip_on": False}
        key["The reported rule"] = marks.dots(ax, _places(own), INK, 12, **ring)
    _plane(ax, key)
    return "Each round dot is a rule. Guessing lies on the diagonal."


def curves(ax: Axes, scene: Scene) -> str:
    if not (found := curves_of(scene.review, scene.validation)):
        raise MILError("A ROC curve takes labelled bags of both classes.")
    key = {}
    for source, (x, y, area) in found.items():
        (key[f"{source.value}, AUC {area:.2f}"],) = ax.plot(100 * x, 100 * y, c=OF_SOURCE[source])
    _plane(ax, key)
    return "Guessing lies on the diagonal."


def importances(ax: Axes, scene: Scene) -> str:
    origin = description_of(scene.review).origin
    top = dict(islice((origin.importances or {}).items(), MOST_BARS))
    ax.barh(range(len(top)), [100 * share for share in top.values()], 0.65, color=BLUE)
    marks.tick(ax.yaxis, enumerate(top))
    marks.label(ax, "Importance (%)")
    ax.set_ylim(max(len(top), 6) - 0.3, -0.7)
    return origin.heading


def fit(ax: Axes, scene: Scene) -> str:
    if not (found := scatters_of(scene.review, scene.folds)):
        raise MILError("Predictions can be set only against labelled bags.")
    values = np.concatenate([v for s in found.values() for v in (s.actual, s.predicted)])
    values, key = values[~are_wild(values)], {}
    size = float(np.interp(np.log10(len(values)), [1.8, 4], [6, 2]))
    for source, (*_, x, y) in found.items():
        key[source.value] = marks.dots(ax, (x, y), OF_SOURCE[source], size, alpha=0.6)
    ends = values.min() + (np.ptp(values) or 1) * np.array([-0.04, 1.04])
    ax.plot(ends, ends, color=GREY, linestyle="--", linewidth=0.8)
    marks.label(ax, scene.review.target, f"Predicted {scene.review.target}")
    marks.legend(ax, key)
    ax.set(xlim=ends, ylim=ends, aspect=1)
    return f"Each dot is one of the {scene.words.bags}."


def survival(ax: Axes, scene: Scene) -> str:
    if (groups := risk_groups(scene.review, scene.folds)) is None:
        raise MILError("Curves by risk take held-out bags: cross-validate, or give test bags.")
    key = {}
    for row, (name, curve) in enumerate(groups.curves.items()):
        colour, heights = MATCH if name.startswith("high") else BLUE, 100 * curve.survival
        (key[name],) = ax.step([0, *curve.times], [100, *heights], where="post", color=colour)
        ends = curve.times[curve.has_censored], heights[curve.has_censored]
        marks.dots(ax, ends, colour, 6, marker="|", markeredgewidth=1)
        for time, n in zip(groups.ticks, curve.at_risk(groups.ticks), strict=True):
            ax.text(time, -9 - 8 * row, f"{n:,}", color=colour, ha="center", va="center", **PLAIN)
    ax.axhline(-2, color=GREY, linewidth=0.5)
    marks.tick(ax.xaxis, ((time, f"{time:,g}") for time in groups.ticks))
    marks.tick(ax.yaxis, [(-13, "At risk"), *((n, str(n)) for n in range(0, 101, 25))])
    marks.label(ax, groups.time, f"% of {scene.words.bags} free of the event", groups.title)
    marks.legend(ax, key)
    ax.set_ylim(-23, 103)
    return "Each risk is by a model that had not seen the bag. Ticks mark censoring."


def progress(ax: Axes, scene: Scene) -> str:
    steps = description_of(scene.review).origin.history or ()
    ax.plot([step.generation for step in steps], [step.hypervolume for step in steps], color=BLUE)
    marks.label(ax, "Generation", "Area under the front")
    return "The search's progress."


def chance(ax: Axes, scene: Scene) -> str:
    if scene.chance is None:
        raise MILError("There is no test against chance yet.")
    return null_distribution(ax, scene.chance.result)


def null_distribution(ax: Axes, test: PermutationTest) -> str:
    heights, edges = null_histogram(test)
    bars = ax.bar(edges[:-1], heights, np.diff(edges), align="edge", color=GREY)
    line = ax.axvline(max(edges[0], test.score), color=MATCH, linewidth=2)
    marks.label(ax, f"Held-out {test.measure}", "Permutations", f"p = {test.p_value:.2g}")
    marks.legend(ax, {"Shuffled labels": bars, "True labels": line})
    ax.yaxis.get_major_locator().set_params(integer=True)
    return str(test)


def _places(counts: Sequence[Counts]) -> np.ndarray:
    return 100 * np.reshape([(c.specificity, c.sensitivity) for c in counts], (-1, 2)).T


def _plane(ax: Axes, key: Mapping[str, Any]) -> None:
    ax.plot([0, 100], [100, 0], color=GREY, linestyle=":", linewidth=0.8)
    marks.label(ax, "Specificity (%)", "Sensitivity (%)")
    marks.legend(ax, key)
    ax.set(xlim=(-3, 103), ylim=(-3, 103), aspect=1)
