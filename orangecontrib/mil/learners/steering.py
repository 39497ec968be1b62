"""The options with which an expert steers a search: checking them, and applying them to bags."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from Orange.data import Variable

from orangecontrib.mil.bags.features import read_columns
from orangecontrib.mil.bags.table import instance_domains
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.learners.options import (
    CommonOptions,
    OneOf,
    SomeOf,
    flag,
    option,
    with_options,
)
from orangecontrib.mil.learners.training import Training
from orangecontrib.mil.marks import BAG_ID, COVARIATE, DERIVED, UNCOUNTED, marked
from orangecontrib.mil.rules.conditions import named_categories
from orangecontrib.mil.rules.parser import unknown_feature_message
from orangecontrib.mil.rules.quantifiers import ANY
from orangecontrib.mil.rules.restating import Restater
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.problem import (
    DIRECTIONS,
    QUANTIFIER_NAMES,
    SUMS,
    Problem,
    Steering,
    problem_columns,
)
from orangecontrib.mil.wording import listed


def _features(name: str, value: Any) -> tuple[str, ...]:
    is_one = isinstance(value, str) or not isinstance(value, Iterable)
    names = [_name(name, each) for each in ([value] if is_one else value)]
    if not names:
        raise MILError("features is empty. Name those that rules may use, or give None for all.")
    return tuple(sorted(names) if isinstance(value, set | frozenset) else dict.fromkeys(names))


def _directions(name: str, value: Any) -> dict[str, str] | None:
    if not isinstance(value, Mapping):
        raise MILError(f'directions must be such as {{"Ki67": "high"}}, not {value!r}.')
    named = {_name(name, each): way for each, way in value.items()}
    return {
        name: OneOf(DIRECTIONS)(f'The direction of "{name}"', way) for name, way in named.items()
    } or None


def _within(name: str, value: Any) -> str | None:
    if not isinstance(value, str | Rule):
        raise MILError(f'within must be the text of a rule, such as "CD45 >= 500", not {value!r}.')
    if not (text := str(value).strip()):
        return None
    try:
        parent = Rule.parse(text)
    except MILError as error:
        raise MILError(f"within: {error}") from None
    if parent.quantifier != ANY or parent.parent:
        raise MILError(
            f'within describes instances, and does not count them. Leave out "{parent.quantifier}".'
        )
    if not parent.conditions:
        raise MILError('within names no feature. Give conditions, such as "CD45 >= 500".')
    return text


def _name(name: str, value: Any) -> str:
    if not isinstance(value, str | Variable):
        raise MILError(f"{name} takes the names of features, not {value!r}.")
    return value.name if isinstance(value, Variable) else str(value)


@with_options
class SteeringOptions(CommonOptions):
    """Four options steer every rule.

    `features` names those that conditions may use. `directions`, such as {"Ki67": "high"}, leaves a
    feature only lower bounds, or with "low" upper ones. `within`, such as "CD45 >= 500", starts
    every rule, and a share is then one of those instances. `negations=False` forbids !=, NOT IN and
    NOT CONTAINS.
    """

    features: Collection[str] | None = option(None, _features)
    directions: Mapping[str, str] | None = option(None, _directions)
    within: str | None = option(None, _within)
    negations: bool = option(True, flag)


def some_quantifiers(name: str, value: Any) -> tuple[str, ...]:
    if (names := SomeOf(QUANTIFIER_NAMES)(name, value)) == (SUMS,):
        raise MILError("Sums and means are sought beside other rules. Allow one more quantifier.")
    return names


def steered(training: Training, plain: Mapping[str, Any]) -> Problem:
    """The problem under these checked options, of which each name has to be a feature."""
    by_name = {var.name: var for var in training.features}
    features, directions = plain["features"], plain["directions"] or {}
    _require_known("features", features or (), by_name)
    _require_known("directions", directions, by_name)
    if unordered := [name for name in directions if by_name[name].is_discrete]:
        raise MILError(
            f"directions: {listed(unordered)} has categories, which are neither high nor low. "
            "To ask for a category, name it in within."
        )
    ids = marked(instance_domains(training.bags[:1])[0], BAG_ID)
    counts = not any(UNCOUNTED in var.attributes for var in ids)
    steering = Steering(
        features and frozenset(features), directions, plain["negations"], counts=counts
    )
    if plain["within"]:
        parent = Rule.parse(plain["within"])
        inside = _inside(parent, training, by_name)
        steering = replace(steering, within=parent.antecedent, inside=inside)
    plain_ones = {name for name in features or by_name if DERIVED not in by_name[name].attributes}
    problem = replace(training.problem, steering=steering)
    return (
        problem
        if plain.get("search") == "published"
        else problem.with_gaps(plain_ones - {*directions})
    )


GLANCE = 8  # bags


def restater_for(training: Training, problem: Problem) -> Restater:
    """`problem` is that of the training bags, as it is steered."""
    features, within = training.features, problem.steering.within
    firsts = problem.offsets[: GLANCE + 1]
    return Restater(
        problem_columns(problem, problem.rows, np.diff(problem.offsets)),
        problem_columns(problem, problem.rows[: firsts[-1]], np.diff(firsts)),
        {var.name for var in features if var.is_time},
        {var.name for var in marked(features, COVARIATE)},
        Rule(within).n_conditions if within else 0,
    )


def require_some_inside(problem: Problem, positive: np.ndarray, target: str) -> None:
    """For a search whose rules need a match to fire. `positive` has a flag for each bag."""
    inside = problem.steering.inside
    if inside is not None and not inside[np.repeat(positive, np.diff(problem.offsets))].any():
        raise MILError(
            f'within: No bag of "{target}" has an instance with {problem.steering.within}, so no '
            "rule could fire on one. Widen within, or choose the other target class."
        )


def _require_known(option: str, names: Iterable[str], known: Collection[str]) -> None:
    for name in names:
        if name not in known:
            raise MILError(f"{option}: {unknown_feature_message(name, known)}")


def _inside(parent: Rule, training: Training, by_name: dict[str, Variable]) -> np.ndarray:
    """A flag for each instance."""
    _require_known("within", parent.features, by_name)
    instances = read_columns(training.bags, [by_name[name] for name in parent.features])
    try:
        inside = parent.matches(instances)
    except MILError as error:
        raise MILError(f"within: {error}") from None
    for condition in parent.conditions:
        var = by_name[condition.feature]
        if strange := [value for value in named_categories(condition) if value not in var.values]:
            raise MILError(
                f'within: "{var.name}" has no value {listed(strange)}, only {listed(var.values)}.'
            )
    if not inside.any():
        raise MILError(
            f"within: No instance of the training bags has {parent.antecedent}. "
            "Check the thresholds against the features' values, after any preprocessing."
        )
    return inside
