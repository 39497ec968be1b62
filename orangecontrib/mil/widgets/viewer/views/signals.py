"""The Signals tab: one bag's signals in their order."""

from html import escape

import pyqtgraph as pg
from AnyQt.QtCore import Signal

from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.explanations import explainer_of
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.views.signals import Signals, signals_of
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import BLUE, TARGET
from orangecontrib.mil.widgets.viewer.marks import Dots
from orangecontrib.mil.widgets.viewer.views.base import View


class SignalsPlot(StillPlot):
    def __init__(self) -> None:
        super().__init__(bottom="")
        self.shown: Signals | None = None

    def show_signals(self, shown: Signals | None) -> None:
        self.shown = shown
        self.plotItem.clear()
        if shown is None:
            return
        ticks, metrics, ink = [], self.fontMetrics(), self.palette().text().color()
        for band in shown.bands():
            self.plotItem.addItem(pg.PlotCurveItem(*band.line, pen=pg.mkPen(BLUE, width=1.5)))
            if len(band.matches.x):
                self.plotItem.addItem(Dots(band.matches, TARGET, 6))
            self.plotItem.addItem(title := pg.TextItem(band.name, ink, anchor=(0, 0.5)))
            title.setPos(0, band.title_height)
            ticks += band.ticks
        self.plotItem.getAxis("left").setTicks([ticks])
        self.plotItem.getAxis("left").setWidth(
            max(metrics.horizontalAdvance(t) for _, t in ticks) + 12
        )
        self.plotItem.getAxis("bottom").setTicks([shown.scale.ticks()])
        self.plotItem.getAxis("bottom").setLabel(escape(shown.order))
        self.show_title(shown.title)
        self.plotItem.setRange(xRange=(0, 1), yRange=(0, len(shown.values) + 0.05), padding=0)


class SignalsView(View):
    title = "Signals"
    bag_picked = Signal(int)

    def __init__(self) -> None:
        super().__init__(SignalsPlot())
        self.selected: list[int] = []
        self.bag_box = self._add_chooser("Bag")
        self.bag_box.activated.connect(self.bag_picked)

    def _draw(self, review: Review, scored: ScoredRule, bags: BagSet) -> str:
        bag = self.selected[0] if self.selected else review.clearest_bag(bags, scored)
        self.bag_box.offer(bags.ids, bag)
        matches = explainer_of(review).matches(bags, bag, scored)
        self.plot.show_signals(signals_of(bags, bag, scored.rule, matches))
        self.has_picture = True
        return "The dots are the matches."

    def _forget(self) -> None:
        self.plot.show_signals(None)
