"""One bag's instances where they lie, such as the cells of a slide, with the matches marked."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from Orange.data import Table

from orangecontrib.mil.bags.features import derived_name
from orangecontrib.mil.bags.table import instance_table
from orangecontrib.mil.files.cells import read_texts
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.views.frequencies import MOST_COLOURS
from orangecontrib.mil.report.views.scales import Cloud, Coordinates, NumberScale, cloud_of
from orangecontrib.mil.rules.derived import NEAR
from orangecontrib.mil.wording import counted

MOST_POINTS = 20_000
LIKE_UNITS = 20  # a map that would be longer than this, for its height, has two different units
WORDS_OF_PLACE = ("centroid", "center", "centre", "location", "position", "coord")


@dataclass(frozen=True, eq=False)
class Map:
    """`aspect` is the width of what the scales span over its height, in the columns' own unit."""

    title: str
    scales: list[NumberScale]
    aspect: float
    cloud: Cloud
    layers: dict[str, Coordinates]  # in place of the matches, the instances by a column's values


class BagPlaces:
    """A position may be a feature or, better, a meta, which rules cannot use."""

    def __init__(self, bags: BagSet, bag: int) -> None:
        self._bags, self._bag = bags, bag
        self._table: Table = instance_table(bags.bags[bag : bag + 1])
        domain = self._table.domain
        self.colourings = [var.name for var in (*domain.attributes, *domain.metas)]
        derived = filter(None, map(derived_name, domain.attributes))
        self._position = next((name.along for name in derived if name.function == NEAR), ())
        self.columns = [v.name for v in (*domain.metas, *domain.attributes) if v.is_continuous]

    def may_be_mapped(self, wanted: Sequence[str]) -> bool:
        """Two numbers that are only carried along may be positions under other names."""
        carried = [var for var in self._table.domain.metas if var.is_continuous and not var.is_time]
        return bool(self.axes(wanted)) or len(carried) > 1

    def axes(self, wanted: Sequence[str]) -> list[str]:
        """The user's two columns, or two whose names differ in an x and a y, or none."""
        names = set(self.columns)
        if len(wanted) == 2 and set(wanted) <= names:
            return list(wanted)
        if len(self._position) > 1:
            return list(self._position[:2])
        pairs = [
            [name, partner]
            for name in self.columns
            for i, letter in enumerate(name)
            if letter in "xX"
            and (partner := f"{name[:i]}{'y' if letter == 'x' else 'Y'}{name[i + 1 :]}") in names
        ]
        return min(pairs, key=lambda pair: _doubt(pair[0]), default=[])

    def map_of(self, matches: np.ndarray, axes: Sequence[str], colour_by: str = "") -> Map:
        matches = matches[: len(self._table)]  # an empty bag has no row
        values = [self._table.get_column(name) for name in axes]
        x, y = (np.where(np.isfinite(column), column, np.nan) for column in values)
        across, up = _whole_scale(x), _whole_scale(y)
        found = f"{matches.sum():,} of {counted(len(matches), 'instance')} match"
        places = Coordinates(across.places(x), up.places(y))
        return Map(
            f"{self._bags.name_of(self._bag)}: {found}",
            [across, up],
            (across.high - across.low) / (up.high - up.low),
            cloud_of(*places, matches & (not colour_by), MOST_POINTS),
            self._layers(colour_by, places) if colour_by else {},
        )

    def _layers(self, name: str, places: Coordinates) -> dict[str, Coordinates]:
        """The commonest categories, or the quarters of a number."""
        var, step = self._table.domain[name], 1 + len(self._table) // MOST_POINTS
        if var.is_continuous:
            values = self._table.get_column(var).astype(float)
            known = values[np.isfinite(values)]
            starts = (
                np.unique(np.quantile(known, [0, 0.25, 0.5, 0.75], method="lower"))
                if len(known)
                else known
            )
            codes = np.where(np.isfinite(values), starts.searchsorted(values, "right") - 1, -1)
            names = {code: f"from {start:.3g}" for code, start in enumerate(starts)}
        else:
            codes, texts = (own := read_texts(self._table, var).used()).codes, own.values
            common = np.sort(np.argsort(-own.counts(), kind="stable")[:MOST_COLOURS])
            names = {code: texts[code] for code in common}
        shown = ~np.isnan(places.x + places.y) & (np.arange(len(codes)) % step == 0)
        return {
            text: Coordinates(*(p[shown & (codes == code)] for p in places))
            for code, text in names.items()
        }


def _doubt(name: str) -> tuple[bool, int]:
    return len(name) > 1 and not any(word in name.lower() for word in WORDS_OF_PLACE), len(name)


def _whole_scale(values: np.ndarray) -> NumberScale:
    known = NumberScale(0, 1).bent(values[~np.isnan(values)])
    return NumberScale.around(*((known.min(), known.max()) if len(known) else (0, 0)))
