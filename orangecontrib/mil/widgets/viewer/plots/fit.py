"""Predicted against actual: a dot for each labelled bag, in the colour of its source."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import Qt

from orangecontrib.mil.data.amounts import are_wild
from orangecontrib.mil.explain.bags import BagSet, Source
from orangecontrib.mil.explain.picks import ScoredRule
from orangecontrib.mil.explain.review import Review
from orangecontrib.mil.explain.views.clouds import Points
from orangecontrib.mil.explain.views.fit import Scatter
from orangecontrib.mil.widgets.common.theme import COLOURS, GREY, faded
from orangecontrib.mil.widgets.viewer.plots.dots import DotPlot
from orangecontrib.mil.widgets.viewer.views.marks import Dots

MOST_DOTS = 5_000  # that are drawn of each source


class FitPlot(DotPlot):
    """Only the bags that the tabs are about can be picked."""

    def __init__(self) -> None:
        super().__init__(bottom="Actual", left="Predicted")
        self._scatters: dict[Source, Scatter] = {}
        self._pickable: list[tuple[Source, Scatter]] = []
        self._rings: Any = None

    def mark(self, current: ScoredRule) -> None:
        """No dot belongs to one rule."""

    def show_rules(self, review: Review, rules: Sequence[ScoredRule], folds: Any) -> None:
        """The dots come with `show_scatters`."""

    def show_scatters(self, scatters: dict[Source, Scatter]) -> None:
        self._scatters, self._rings = scatters, None
        self.plotItem.clear()
        self.legend = [(COLOURS[source], f"● {source.value}") for source in scatters]
        self.show_title("" if scatters else "Connect labelled bags to see the predictions.")
        self.show_selection(None, [])
        if not scatters:
            return
        values = np.concatenate([v for s in scatters.values() for v in (s.actual, s.predicted)])
        values = values[~are_wild(values)]
        ends = [values.min(), values.max()]
        self.plotItem.addItem(pg.PlotCurveItem(ends, ends, pen=pg.mkPen(GREY, style=Qt.DashLine)))
        size = float(np.interp(np.log10(len(values)), [1.8, 4], [8, 3]))
        for source, (*_, actual, predicted) in scatters.items():
            some = slice(None, None, 1 + len(actual) // MOST_DOTS)
            self.plotItem.addItem(
                Dots(Points(actual[some], predicted[some]), faded(COLOURS[source], 0.55), size)
            )
        self.plotItem.setRange(xRange=ends, yRange=ends, padding=0.05)

    def show_selection(self, bags: BagSet | None, selected: list[int]) -> None:
        self._pickable = [pair for pair in self._scatters.items() if pair[1].bags is bags]
        own = [scatter for _, scatter in self._pickable]
        self.dots = Points(np.ravel([s.actual for s in own]), np.ravel([s.predicted for s in own]))
        if self._rings is not None:
            self.plotItem.removeItem(self._rings)
        are_selected = np.isin(np.ravel([scatter.numbers for scatter in own]), selected)
        self._rings = self.ring(np.flatnonzero(are_selected).tolist())

    def about(self, dot: int) -> str:
        which, place = divmod(dot, len(self._pickable[0][1].numbers))
        source, scatter = self._pickable[which]
        return f"{scatter.about(place)}\n{source.value}"

    def pick(self, dot: int) -> None:
        numbers = self._pickable[0][1].numbers
        self.bag_picked.emit(int(numbers[dot % len(numbers)]))
