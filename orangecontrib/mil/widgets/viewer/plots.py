"""The plots of a whole model: progress, leading features, chance, ROC curves, fit and survival."""

from collections.abc import Sequence
from html import escape
from itertools import islice
from typing import Any

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import Qt

from orangecontrib.mil.bags.labels.numbers import are_wild
from orangecontrib.mil.evaluation.permutations import PermutationTest
from orangecontrib.mil.report.bag_sets import BagSet, Source
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.views.overview import (
    MOST_BARS,
    RiskGroups,
    Scatter,
    curves_of,
    null_histogram,
)
from orangecontrib.mil.report.views.scales import Coordinates
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import BLUE, COLOURS, GREY, TARGET, faded
from orangecontrib.mil.widgets.viewer.front_plot import backdrop
from orangecontrib.mil.widgets.viewer.marks import DotPlot, Dots
from orangecontrib.mil.wording import percent


class ProgressPlot(StillPlot):
    def __init__(self) -> None:
        super().__init__(bottom="Generation", left="Area under the front")

    def show_history(self, history: Sequence[Any]) -> None:
        self.plotItem.clear()
        generations = [step.generation for step in history]
        areas = [step.hypervolume for step in history]
        self.plotItem.plot(
            generations,
            areas,
            pen=pg.mkPen(BLUE, width=2),
            fillLevel=min(areas, default=0),
            brush=faded(BLUE, 0.15),
            antialias=True,
        )


class ImportancePlot(StillPlot):
    def __init__(self) -> None:
        super().__init__(bottom="Importance of the leading features (%)")
        self.plotItem.invertY()
        self.plotItem.getAxis("left").setStyle(tickLength=0)

    def mark(self, current: ScoredRule) -> None:
        """No bar belongs to one rule."""

    def show_rules(self, review: Review, rules: Sequence[ScoredRule], folds: Any) -> None:
        importances = description_of(review).origin.importances or {}
        self.plotItem.clear()
        top, metrics = dict(islice(importances.items(), MOST_BARS)), self.fontMetrics()
        names = [metrics.elidedText(name, Qt.ElideMiddle, 9 * metrics.height()) for name in top]
        axis = self.plotItem.getAxis("left")
        axis.setTicks([list(enumerate(names))])
        axis.setWidth(max(map(metrics.horizontalAdvance, names), default=0) + 12)
        for place, share in enumerate(top.values()):
            label = pg.TextItem(percent(share), color=GREY, anchor=(0, 0.5))
            label.setPos(100 * share, place)
            self.plotItem.addItem(label)
            self.plotItem.addItem(
                pg.BarGraphItem(
                    x0=[0], y=[place], width=[100 * share], height=0.65, brush=BLUE, pen=BLUE
                )
            )
        widest = 120 * max(top.values(), default=1)
        self.plotItem.setRange(xRange=(0, widest), yRange=(-0.7, max(len(top), 6) - 0.3), padding=0)


class NullPlot(StillPlot):
    def __init__(self) -> None:
        super().__init__(bottom="Held-out AUC", left="Permutations")
        self.show_title("Grey: shuffled labels. Line: the true ones.")

    def show_test(self, test: PermutationTest) -> None:
        self.plotItem.clear()
        heights, edges = null_histogram(test)
        low = edges[0]
        self.plotItem.getAxis("bottom").setLabel(f"Held-out {test.measure}")
        bars = pg.BarGraphItem(
            x0=edges[:-1], x1=edges[1:], height=heights, brush=faded(GREY, 0.6), pen=GREY
        )
        self.plotItem.addItem(bars)
        line = pg.mkPen(TARGET, width=3)
        self.plotItem.addItem(
            pg.PlotCurveItem([max(low, test.score)] * 2, [0, heights.max()], pen=line)
        )
        self.plotItem.setRange(xRange=(low, 1), yRange=(0, heights.max()), padding=0.03)


class CurvesPlot(StillPlot):
    """A model's ROC curve on each source of bags, in that source's colour."""

    def __init__(self) -> None:
        super().__init__(bottom="Specificity (%)", left="Sensitivity (%)")

    def mark(self, current: ScoredRule) -> None:
        """No curve belongs to one rule."""

    def show_rules(self, review: Review, rules: Sequence[ScoredRule], folds: Any) -> None:
        self.plotItem.clear()
        curves = curves_of(review, folds)
        for item in backdrop():
            self.plotItem.addItem(item)
        for source, (specificity, sensitivity, _) in curves.items():
            pen = pg.mkPen(COLOURS[source], width=2)
            self.plotItem.addItem(
                pg.PlotCurveItem(100 * specificity, 100 * sensitivity, pen=pen, antialias=True)
            )
        self.legend = [(COLOURS[s], f"― {s.value}, AUC {c.area:.2f}") for s, c in curves.items()]
        self.show_title("" if curves else "Connect labelled bags to see the ROC curve.")
        self.plotItem.setRange(xRange=(0, 100), yRange=(0, 100), padding=0.03)


# --- Predicted against actual: a dot for each labelled bag, in the colour of its source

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
                Dots(Coordinates(actual[some], predicted[some]), faded(COLOURS[source], 0.55), size)
            )
        self.plotItem.setRange(xRange=ends, yRange=ends, padding=0.05)

    def show_selection(self, bags: BagSet | None, selected: list[int]) -> None:
        self._pickable = [pair for pair in self._scatters.items() if pair[1].bags is bags]
        own = [scatter for _, scatter in self._pickable]
        self.dots = Coordinates(
            np.ravel([s.actual for s in own]), np.ravel([s.predicted for s in own])
        )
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


class SurvivalPlot(StillPlot):
    """Kaplan–Meier curves, above the numbers at risk."""

    def __init__(self) -> None:
        super().__init__(bottom="Time", left="Free of the event (%)")
        self.plotItem.getAxis("left").setTicks([[(n, str(n)) for n in range(0, 101, 25)]])
        self.shown: RiskGroups | None = None

    def mark(self, current: ScoredRule) -> None:
        """No curve belongs to one rule."""

    def show_rules(self, review: Review, rules: Sequence[ScoredRule], folds: Any) -> None:
        """The curves come with `show_groups`."""

    def show_groups(self, groups: RiskGroups | None) -> None:
        self.shown, self.legend = groups, []
        self.plotItem.clear()
        self.show_title("" if groups else "Cross-validate to see curves by held-out risk.")
        if groups is None:
            return
        for row, (name, curve) in enumerate(groups.curves.items()):
            colour = TARGET if name.startswith("high") else BLUE
            x, y = np.append(0, curve.times.repeat(2)), 100 * np.append(1, curve.survival).repeat(2)
            self.plotItem.addItem(pg.PlotCurveItem(x, y[:-1], pen=pg.mkPen(colour, width=2)))
            ends = curve.times[curve.has_censored], 100 * curve.survival[curve.has_censored]
            heights = np.add.outer(ends[1], [-1.5, 1.5]).ravel()
            self.plotItem.addItem(
                pg.PlotCurveItem(ends[0].repeat(2), heights, connect="pairs", pen=colour)
            )
            for time, n in zip(groups.ticks, curve.at_risk(groups.ticks), strict=True):
                self.plotItem.addItem(text := pg.TextItem(f"{n:,}", colour, anchor=(0.5, 0.5)))
                text.setPos(time, -8 - 9 * row)
            self.legend.append((colour, f"― {name}"))
        self.legend.append((GREY, f" {groups.title}"))
        axis = self.plotItem.getAxis("bottom")
        axis.setTicks([[(time, f"{time:,g}") for time in groups.ticks]])
        axis.setLabel(f"{escape(groups.time)}, with the numbers at risk")
        last = max(curve.times[-1] for curve in groups.curves.values())
        self.plotItem.setRange(xRange=(0, last or 1), yRange=(-18, 100), padding=0.05)
