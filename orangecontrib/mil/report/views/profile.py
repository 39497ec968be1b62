"""A population's profile: where its instances lie in each feature, beside the other instances."""

from dataclasses import dataclass

import numpy as np

from orangecontrib.mil.bags.table import glance_at
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.learners.rule_based import rule_columns
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.views.scales import scale_of
from orangecontrib.mil.rules.conditions import numbers
from orangecontrib.mil.rules.rule import Rule

GLANCE, MOST_READ, MOST_SHOWN = 60_000, 500, 40


@dataclass(frozen=True, eq=False)
class Profile:
    """`own` and `rest` are (features, 3): the quartiles, on each feature's axis from 0 to 1. The
    features of the gate come first, and then those that differ most."""

    features: list[str]
    own: np.ndarray
    rest: np.ndarray
    caption: str


def profile_of(bags: BagSet, rule: Rule) -> Profile:
    info, some = bags.model.info, glance_at(bags.bags, GLANCE)
    numeric = [var.name for var in info.features if var.is_continuous]
    names = sorted(numeric, key=lambda name: name not in rule.features)[:MOST_READ]
    gated = rule_columns(info, some, [rule])
    matches, instances = rule.matches(gated), info.columns(some, names)
    others = ~matches & (rule.parent.holds(gated) if rule.parent else True)
    quartiles = {}
    for name in names:
        places = scale_of(values := numbers(instances, name)).places(values)
        sides = [places[flags & ~np.isnan(places)] for flags in (matches, others)]
        if all(map(len, sides)):
            quartiles[name] = np.array([np.quantile(side, [0.25, 0.5, 0.75]) for side in sides])
    if not quartiles:
        raise MILError("A profile takes numeric features, and instances in and outside the gate.")
    shown = sorted(quartiles, key=lambda n: (n not in rule.features, -np.ptp(quartiles[n][:, 1])))
    own, rest = np.array([quartiles[name] for name in shown[:MOST_SHOWN]]).transpose(1, 0, 2)
    caption = (
        "Each feature's median and middle half: the population in colour, and the other instances"
        f"{' of its parent' * bool(rule.parent)} in grey."
    )
    if len(numeric) > MOST_SHOWN:
        caption += f" These {len(own)} features differ most."
    return Profile(shown[:MOST_SHOWN], own, rest, caption)
