"""Figures for a paper. Each function gives a matplotlib `Figure`: a new one, or that of its `ax`.

A population stands for its model. With three classes or more, `target` names the class. `rule` is a
place among a scorecard's rules, from 0. `words`, such as {"bags": "mice", "instances": "cells",
"parent": "T cells"}, replaces those that are guessed.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from Orange.data import Table

from orangecontrib.mil.bags.labels.survival import Survival
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.evaluation.permutations import PermutationTest
from orangecontrib.mil.evaluation.populations import Population
from orangecontrib.mil.learners.options import Between
from orangecontrib.mil.progress import watched
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.checks import cross_validate
from orangecontrib.mil.report.figures import of_model
from orangecontrib.mil.report.figures.catalogue import drawn, new_axes
from orangecontrib.mil.report.figures.marks import Axes
from orangecontrib.mil.report.figures.scene import Scene
from orangecontrib.mil.report.review import checked_review, review_of
from orangecontrib.mil.report.views.places import BagPlaces
from orangecontrib.mil.rules.parser import unknown_feature_message
from orangecontrib.mil.wording import listed

__all__ = [
    "frequencies",
    "front",
    "gate",
    "map",
    "null_distribution",
    "profile",
    "signals",
    "survival",
]


def front(
    model: Any, bags: Table | None = None, *, ax: Axes = None, target: str | None = None
) -> Any:
    """Each rule's sensitivity and specificity, in training and on any other `bags`."""
    return drawn("front", _scene(model, bags, target=target), ax)[0]


def frequencies(model: Any, bags: Table, *, ax: Axes = None, **options: Any) -> Any:
    """Each bag's share of matches, by class."""
    return drawn("Frequencies", _scene(model, bags, **options), ax)[0]


def gate(
    model: Any, bags: Table, *, ax: Axes = None, axes: Sequence[str] = (), **options: Any
) -> Any:
    """The instances of each class on two features, by default the rule's first."""
    scene = _scene(model, bags, **options)
    _require_two(axes, scene.review.member.info.by_name)
    if axes and not set(axes) & set(features := scene.scored.rule.features):
        raise MILError(f"One of the axes has to be a feature of the rule: {listed(features)}.")
    return drawn("Gate", replace(scene, axes={"Gate": axes}), ax)[0]


def profile(model: Any, bags: Table, *, ax: Axes = None, **options: Any) -> Any:
    """The matches in every numeric feature, beside the other instances."""
    return drawn("Profile", _scene(model, bags, **options), ax)[0]


def map(
    model: Any,
    bags: Table,
    *,
    ax: Axes = None,
    bag: str | None = None,
    axes: Sequence[str] = (),
    colour_by: str = "",
    **options: Any,
) -> Any:
    """One bag's instances where they lie. `bag` is its id; by default, it is the clearest."""
    scene = _of_bag(_scene(model, bags, **options), bag)
    _require_two(axes, BagPlaces(scene.bags, scene.bag).columns)
    return drawn("Map", replace(scene, axes={"Map": axes}, colour_by=colour_by), ax)[0]


def signals(
    model: Any, bags: Table, *, ax: Axes = None, bag: str | None = None, **options: Any
) -> Any:
    """One bag's signals in their order, with the matches marked."""
    return drawn("Signals", _of_bag(_scene(model, bags, **options), bag), ax)[0]


def survival(model: Any, bags: Table, *, ax: Axes = None, **options: Any) -> Any:
    """Kaplan–Meier curves by held-out risk. If the model has seen some of these bags, its learner
    is cross-validated on them."""
    scene = _scene(model, bags, **options)
    if not isinstance(scene.review.member.label, Survival):
        raise MILError("Survival curves take a time to an event. Give make_bags an event.")
    if scene.bags.trained_on is not None and not scene.bags.trained_on.any():
        scene = replace(scene, review=review_of(scene.review.model, test=bags), source=Source.TEST)
    else:
        with watched(None, "Cross-validating") as progress:
            learner = scene.review.model.learner
            scene = replace(scene, folds=cross_validate(learner, bags, 1, False, progress))
    return drawn("survival", scene, ax)[0]


def null_distribution(test: PermutationTest, *, ax: Axes = None) -> Any:
    """The scores of shuffled labels, beside that of the true ones."""
    if not isinstance(test, PermutationTest):
        raise MILError("Give the result of permutation_test.")
    of_model.null_distribution(ax := new_axes() if ax is None else ax, test)
    return ax.figure


def _scene(
    model: Any,
    bags: Table | None,
    *,
    target: str | None = None,
    rule: int | None = None,
    words: Mapping[str, str] | None = None,
) -> Scene:
    review = checked_review(model.model if isinstance(model, Population) else model, target, bags)
    scored = review.default_rule
    if rule is not None:
        scored = review.rules[Between(0, len(review.rules) - 1)("rule", rule)]
    return Scene(review, scored, review.data_source, words or {})


def _of_bag(scene: Scene, bag: str | None) -> Scene:
    if bag is not None and str(bag) not in scene.bags.ids:
        raise MILError(f'There is no bag "{bag}". Choose from {listed(scene.bags.ids)}.')
    return scene if bag is None else replace(scene, selected=scene.bags.ids.index(str(bag)))


def _require_two(axes: Sequence[str], known: Collection[str]) -> None:
    if axes and (isinstance(axes, str) or len(axes) != 2):
        raise MILError(f"axes takes the names of two columns, not {axes!r}.")
    for name in axes:
        if name not in known:
            raise MILError(unknown_feature_message(name, known))
