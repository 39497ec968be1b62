"""One bag's signals in their order, with the matches marked."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from Orange.data import ContinuousVariable, TimeVariable

from orangecontrib.mil.bags.features import read_columns
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.views.scales import Coordinates, NumberScale, Ticks
from orangecontrib.mil.rules.conditions import numbers
from orangecontrib.mil.rules.derived import FROM_END, Derived
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.wording import counted

MOST_SIGNALS, MOST_POINTS = 4, 20_000


class Band(NamedTuple):
    """A signal in a strip of height 1, whose ends are the bag's least and greatest value."""

    name: str
    title_height: float
    line: Coordinates
    matches: Coordinates
    ticks: Ticks


@dataclass(frozen=True, eq=False)
class Signals:
    """The arrays have a place for each instance, the earliest first."""

    title: str
    order: str
    scale: NumberScale  # of the order
    times: np.ndarray
    values: dict[str, np.ndarray]
    matches: np.ndarray

    def bands(self) -> list[Band]:
        x, bands = self.scale.places(self.times), []
        for foot, (name, values) in enumerate(reversed(self.values.items())):
            known = ~np.isnan(values)
            low, high = (values[known].min(), values[known].max()) if known.any() else (0, 0)
            y = foot + 0.1 + 0.7 * (values - low) / (high - low or 1)
            line, matches = (Coordinates(x[s], y[s]) for s in (known, known & self.matches))
            ticks = [(foot + 0.1, f"{low:.4g}"), (foot + 0.8, f"{high:.4g}")]
            bands.append(Band(name, foot + 0.92, line, matches, ticks))
        return bands


def order_of(model: BagModel) -> Derived | None:
    """The feature that counts the rows to a bag's end, if the model's bags had an order."""
    return next((n for n in model.info.known.derived.values() if n.function == FROM_END), None)


def signals_of(bags: BagSet, bag: int, rule: Rule, matches: np.ndarray) -> Signals:
    """Those that the rule reads come first, each after the signal that it is derived from."""
    info, own = bags.model.info, bags.bags[bag : bag + 1]
    if (from_end := order_of(bags.model)) is None:
        raise MILError("The bags have no order. Give a column that role in MIL Data.")
    derived, order = info.known.derived, from_end.source
    read = [
        each
        for name in rule.features
        for each in (derived[name].source if name in derived else name, name)
    ]
    plain = [name for name in info.by_name if name not in derived]
    names = [
        n for n in dict.fromkeys(read or plain) if n in info.by_name and n not in (order, from_end)
    ]
    names = [name for name in names or plain if info.by_name[name].is_continuous][:MOST_SIGNALS]
    var = (
        TimeVariable(order, have_date=1, have_time=1)
        if from_end.by_time
        else ContinuousVariable(order)
    )
    times, columns = numbers(read_columns(own, [var]), order), info.columns(own, names)
    rows = np.argsort(times, kind="stable")[: np.count_nonzero(~np.isnan(times))]
    if not len(rows) or not names:
        raise MILError(f"Bag {bags.ids[bag]} has no signal to draw.")
    rows = rows[(np.arange(len(rows)) % (1 + len(rows) // MOST_POINTS) == 0) | matches[rows]]
    scale = replace(
        NumberScale.around(*times[rows[[0, -1]]] / 4),
        time_text=var.str_val if var.is_time else None,
    )
    title = f"{bags.ids[bag]}: {matches.sum():,} of {counted(len(matches), 'instance')} match"
    values = {name: numbers(columns, name)[rows] for name in names}
    return Signals(title, order, scale, times[rows], values, matches[rows])
