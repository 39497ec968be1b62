"""The plots that are only looked at: progress, leading features, chance, and ROC curves."""

from collections.abc import Sequence
from itertools import islice
from typing import Any

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import Qt

from orangecontrib.mil.explain.picks import ScoredRule
from orangecontrib.mil.explain.rates import percent
from orangecontrib.mil.explain.review import Review
from orangecontrib.mil.explain.views.curves import curves_of
from orangecontrib.mil.modelling.validation.permuting import PermutationTest
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import BLUE, COLOURS, GREY, TARGET, faded
from orangecontrib.mil.widgets.viewer.plots.front import backdrop

MOST_BARS = 15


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
        importances = review.importances or {}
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
        low = max(-1.0, min(0.0, test.score, test.null.min()))  # an R² has no lower limit
        heights, edges = np.histogram(test.null.clip(low), bins=25, range=(low, 1))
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
