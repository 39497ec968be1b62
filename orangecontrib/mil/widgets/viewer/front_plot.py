"""The front in the plane of specificity and sensitivity: a point for each rule."""

import math
from collections.abc import Sequence
from functools import cache
from typing import Any, TypeGuard

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from AnyQt.QtGui import QColor, QFont, QKeyEvent, QMouseEvent, QPainterPath, QTransform
from AnyQt.QtWidgets import QToolTip

from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.modelling.explain_review import ScoredRule, Source
from orangecontrib.mil.widgets.viewer.plots import StillPlot
from orangecontrib.mil.widgets.viewer.theme import GREY, SOURCE_COLOURS, faded, plain_tip
from orangecontrib.mil.widgets.viewer.wording import rule_summary

POINT = 17
NO_PEN = pg.mkPen(None)
STEPS = {Qt.Key_Up: 1, Qt.Key_Left: 1, Qt.Key_Down: -1, Qt.Key_Right: -1}


def place_of(counts: Counts) -> tuple[float, float]:
    return 100 * counts.specificity, 100 * counts.sensitivity


def is_placed(counts: Counts | None) -> TypeGuard[Counts]:
    return counts is not None and not math.isnan(sum(place_of(counts)))


@cache
def number_symbol(number: int) -> QPainterPath:
    path, font = QPainterPath(), QFont()
    font.setPixelSize(40)
    font.setBold(True)
    path.addText(0, 0, font, str(number))
    box = path.boundingRect()
    scale = min(0.5 / box.height(), 0.72 / box.width())
    return QTransform().scale(scale, scale).map(path.translated(-box.center()))


class FrontPlot(StillPlot):
    """Rules are placed by their figures on `basis`; their other figures are smaller marks."""

    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__(bottom="Specificity (%)", left="Sensitivity (%)")
        self.setFocusPolicy(Qt.StrongFocus)
        self.rules: list[ScoredRule] = []
        self.current: ScoredRule | None = None
        self._basis = Source.TRAINING
        self._folds: Any = None
        self._marks: list[pg.GraphicsObject] = []
        self.legend = pg.LegendItem(offset=(8, -8), verSpacing=-4)
        self.legend.setParentItem(self.plotItem.vb)
        self.legend.setEnabled(False)

    def show_rules(self, rules: Sequence[ScoredRule], basis: Source, folds: Any) -> None:
        """`folds` is the result of cross-validation, if there is one."""
        placed = [rule for rule in rules if is_placed(rule.counts.get(basis))]
        self.rules = sorted(placed, key=lambda rule: place_of(rule.counts[basis])[::-1])
        self._basis, self._folds = basis, folds
        self._draw()

    def mark(self, current: ScoredRule | None) -> None:
        self.current = current
        for item in self._marks:
            self.plotItem.removeItem(item)
        before = len(self.plotItem.items)
        if current and is_placed(current.counts.get(self._basis)):
            self._draw_current(current)
        self._marks = self.plotItem.items[before:]
        self._fit_range()

    def position_of(self, rule: ScoredRule) -> QPoint:
        """Where the rule's point is in the viewport."""
        place = QPointF(*place_of(rule.counts[self._basis]))
        return self.mapFromScene(self.plotItem.vb.mapViewToScene(place))

    def rules_at(self, position: QPoint) -> list[ScoredRule]:
        """The rules on the point nearest to the position, shortest first."""
        distances = [(self.position_of(rule) - position).manhattanLength() for rule in self.rules]
        least = min([*distances, POINT])
        found = [rule for rule, far in zip(self.rules, distances, strict=True) if far == least]
        return sorted(found, key=lambda rule: rule.rule.n_conditions)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.LeftButton and (found := self.rules_at(event.pos())):
            following = found.index(self.current) + 1 if self.current in found else 0
            self.picked.emit(found[following % len(found)])

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() not in STEPS or not self.rules:
            event.ignore()
            return
        place = self.rules.index(self.current) if self.current in self.rules else 0
        self.picked.emit(self.rules[max(0, min(place + STEPS[event.key()], len(self.rules) - 1))])

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() != QEvent.ToolTip:
            return super().viewportEvent(event)
        text = "\n\n".join(map(rule_summary, self.rules_at(event.pos())[:3]))
        QToolTip.showText(event.globalPos(), plain_tip(text), self)
        return True

    def changeEvent(self, event: QEvent) -> None:
        super().changeEvent(event)
        if event.type() == QEvent.PaletteChange and "legend" in vars(self):
            self._draw()

    def _draw(self) -> None:
        self.plotItem.clear()
        self.legend.clear()
        self._marks = []
        self.legend.setBrush(faded(self.palette().base().color(), 0.75))
        self.legend.setLabelTextColor(self.palette().text().color())
        for tick in range(0, 101, 10):
            for ends in ([(tick, 0), (tick, 100)], [(0, tick), (100, tick)]):
                self._line(ends, faded(GREY, 0.15))
        self._line([(0, 100), (100, 0)], faded(GREY, 0.5), Qt.DotLine)
        if self.rules:
            self._shade_front()
            sample = self._draw_rules(self.rules, POINT)
            self.legend.addItem(sample, f"{self._basis.value} (number = length)")
        for source in (Source.DATA, Source.TEST):
            others = [rule.counts.get(source) for rule in self.rules if source is not self._basis]
            if places := [place_of(counts) for counts in others if is_placed(counts)]:
                dots = self._points(places, faded(SOURCE_COLOURS[source], 0.55), 7, z=1)
                self.legend.addItem(dots, source.value)
        if self._folds and is_placed(self._folds.chosen):
            colour = SOURCE_COLOURS[Source.FOLDS]
            self._points(list(map(place_of, self._folds.curve)), faded(colour, 0.6), 7, "s", z=1)
            chosen = self._points([place_of(self._folds.chosen)], colour, 16, "s", z=3)
            self.legend.addItem(chosen, Source.FOLDS.value)
        self.legend.setVisible(bool(self.legend.items))
        self.mark(self.current)

    def _shade_front(self) -> None:
        """The area that some rule reaches."""
        x, y = np.array([place_of(r.counts[self._basis]) for r in reversed(self.rules)]).T
        edges, colour = np.append(0, np.maximum.accumulate(x)), SOURCE_COLOURS[self._basis]
        outline = np.repeat(edges, 2)[1:], np.append(np.repeat(y, 2), 0)
        self.plotItem.addItem(
            pg.PlotCurveItem(
                *outline, pen=faded(colour, 0.5), fillLevel=0, brush=faded(colour, 0.08)
            )
        )

    def _draw_rules(self, rules: Sequence[ScoredRule], size: int, z: int = 2) -> Any:
        """Shorter rules are stronger in colour, and lie on top."""
        colour = SOURCE_COLOURS[self._basis]
        lengths = [rule.rule.n_conditions for rule in rules]
        longest = max(rule.rule.n_conditions for rule in [*self.rules, *rules]) or 1
        for length in sorted(set(lengths), reverse=True):
            alike = [rule for rule, n in zip(rules, lengths, strict=True) if n == length]
            places = [place_of(rule.counts[self._basis]) for rule in alike]
            shade = colour.darker(round(135 - 45 * length / longest))
            symbols = ["d" if rule.typed else "o" for rule in alike]
            sizes = [size + 8 * rule.typed for rule in alike]
            self._points(places, shade, sizes, symbol=symbols, z=z)
            self._points(places, QColor(Qt.white), size, number_symbol(length), z, outline=False)
        return pg.ScatterPlotItem(size=12, brush=colour, pen=NO_PEN)

    def _draw_current(self, current: ScoredRule) -> None:
        here = place_of(current.counts[self._basis])
        for source, counts in current.counts.items():
            if source is not self._basis and is_placed(counts):
                self._line([here, place_of(counts)], SOURCE_COLOURS[source], Qt.DashLine, 1.5)
                self._points([place_of(counts)], SOURCE_COLOURS[source], 12, z=4)
        ring = self._points([here], self.palette().base().color(), POINT + 10, z=5)
        ring.setPen(pg.mkPen(self.palette().text().color(), width=2))
        self._draw_rules([current], POINT + 3, z=6)

    def _fit_range(self) -> None:
        """Zooms in on the corner that the filters leave."""
        rules = [*self.rules, *filter(None, [self.current])]
        counts = [counts for rule in rules for counts in rule.counts.values()]
        counts += [self._folds.chosen] if self._folds else []
        places = [place_of(each) for each in counts if is_placed(each)] or [(0, 0)]
        x, y = (min(min(axis) // 10 * 10, 70) for axis in zip(*places, strict=True))
        self.plotItem.setRange(xRange=(x, 100), yRange=(y, 100), padding=0.07)

    def _points(
        self,
        places: Sequence[tuple[float, float]],
        colour: QColor,
        size: Any,
        symbol: Any = "o",
        z: int = 0,
        outline: bool = True,
    ) -> pg.ScatterPlotItem:
        pen = pg.mkPen(self.palette().base().color()) if outline else NO_PEN
        item = pg.ScatterPlotItem(
            pos=places,
            symbol=symbol,
            size=size,
            brush=colour,
            pen=pen,
            antialias=True,
            useCache=False,
        )
        item.setZValue(z)
        self.plotItem.addItem(item)
        return item

    def _line(
        self,
        places: Sequence[tuple[float, float]],
        colour: QColor,
        style: Any = Qt.SolidLine,
        width: float = 1,
    ) -> None:
        x, y = [at[0] for at in places], [at[1] for at in places]
        pen = pg.mkPen(colour, width=width, style=style)
        self.plotItem.addItem(pg.PlotCurveItem(x, y, pen=pen, antialias=True))
