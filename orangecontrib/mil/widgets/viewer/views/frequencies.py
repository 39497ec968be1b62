"""The Frequencies tab: a dot for each bag."""

from html import escape

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import Qt

from orangecontrib.mil.bags.folds import batch_column
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.views.frequencies import Frequencies, frequencies_of
from orangecontrib.mil.report.views.scales import Coordinates
from orangecontrib.mil.widgets.common.theme import DISTINCT, GREY, TARGET, faded
from orangecontrib.mil.widgets.viewer.marks import DotPlot, Dots, shortened
from orangecontrib.mil.widgets.viewer.views.base import View
from orangecontrib.mil.wording import counted


class FrequencyPlot(DotPlot):
    def __init__(self) -> None:
        super().__init__(bottom="", left="Instances that match (%)")
        self.shown: Frequencies | None = None
        self.plotItem.getAxis("bottom").setHeight(2 * self.fontMetrics().height() + 8)

    def show_frequencies(self, shown: Frequencies | None) -> None:
        self.shown, self.dots = shown, Coordinates(np.empty(0), np.empty(0))
        self.plotItem.clear()
        self.legend = []
        if shown is None:
            return
        self.dots = x, y = Coordinates(shown.places(), shown.heights)
        self._draw_lines(shown, x)
        size, fires = float(np.interp(np.log10(len(x)), [1.5, 3.5], [10, 3])), shown.fires
        batches, positive = shown.batches, shown.bags.positive
        colours = [(GREY, ~positive), (TARGET, positive)]
        if batches.values:
            own = dict(zip(batches.values, DISTINCT, strict=False))
            colours = [(c, batches.codes == i) for i, c in enumerate([GREY, *own.values()], -1)]
            self.legend = [(colour, f"● {name}") for name, colour in own.items()]
        for colour, some in colours:
            for shade, which in ((faded(colour, 0.5), some & ~fires), (colour, some & fires)):
                if which.any():
                    self.plotItem.addItem(Dots(Coordinates(x[which], y[which]), shade, size))
        sizes, ems = np.bincount(shown.class_of), max(3, 30 // len(shown.classes))
        names = [
            f"{shortened(name, self.fontMetrics(), ems)}\n{counted(size, 'bag')}"
            for name, size in zip(shown.classes, sizes, strict=True)
        ]
        self.plotItem.getAxis("bottom").setTicks([list(enumerate(names))])
        self.show_title("" if self.legend else shown.key)
        self.plotItem.getAxis("left").setLabel(escape(shown.measure))
        self.plotItem.setXRange(-0.5, len(names) - 0.5, padding=0)
        self.plotItem.setYRange(*shown.span, padding=0.06)

    def about(self, dot: int) -> str:
        return self.shown.about(dot) if self.shown else ""

    def _draw_lines(self, shown: Frequencies, x: np.ndarray) -> None:
        ink, classes = self.palette().text().color(), np.arange(len(shown.classes))
        self._dashes(classes, np.array(shown.medians()), 0.25, pg.mkPen(GREY, width=2))
        if len(ends := shown.pairs().ravel()):
            pen = pg.mkPen(faded(GREY, 0.6))
            self.plotItem.addItem(
                pg.PlotCurveItem(x[ends], self.dots.y[ends], connect="pairs", pen=pen)
            )
        if not shown.decides:
            return
        if shown.line is None:
            self._dashes(x, 100 * shown.needed, 0.025, pg.mkPen(faded(ink, 0.6)))
        else:
            pen, level = pg.mkPen(ink, style=Qt.DashLine), np.array([shown.line])
            self._dashes(classes.mean(keepdims=True), level, len(classes) / 2, pen)

    def _dashes(self, x: np.ndarray, y: np.ndarray, reach: float, pen: object) -> None:
        ends = np.column_stack([x - reach, x + reach]).ravel()
        self.plotItem.addItem(pg.PlotCurveItem(ends, np.repeat(y, 2), connect="pairs", pen=pen))


class FrequenciesView(View):
    title = "Frequencies"

    def __init__(self, *, selects: bool = True) -> None:
        super().__init__(FrequencyPlot())
        self._click = ", and click to select it" * selects
        self.selected: list[int] = []

    def _draw(self, review: Review, scored: ScoredRule, bags: BagSet) -> str:
        self.plot.show_frequencies(shown := frequencies_of(bags, scored.rule))
        self.plot.ring(self.selected)
        self.has_picture = True
        caption = (
            "Each dot is a bag"
            + ", counted in its whole file" * (scored.rule in bags.in_files)
            + "."
        )
        if len(shown.pairs()):
            caption += f' Lines join those of one "{bags.group}".'
        if shown.batches.values:
            caption += f' Colours are by "{batch_column(bags.bags)}". {shown.key}'
        return f"{caption} Point at a dot for its name{self._click}."

    def _forget(self) -> None:
        self.plot.show_frequencies(None)
