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

from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.wording import rule_summary
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import COLOURS, GREY, faded, plain_tip

POINT = 17
NO_PEN = pg.mkPen(None)
STEPS = {Qt.Key_Up: 1, Qt.Key_Left: 1, Qt.Key_Down: -1, Qt.Key_Right: -1}
SYMBOLS = dict.fromkeys(Source, "o") | {Source.FOLDS: "s"}
Spot = dict[str, Any]


def place_of(counts: Counts) -> tuple[float, float]:
    return 100 * counts.specificity, 100 * counts.sensitivity


def is_placed(counts: Counts | None) -> TypeGuard[Counts]:
    return counts is not None and not math.isnan(sum(place_of(counts)))


def backdrop(left: float = 0, bottom: float = 0) -> list[pg.PlotCurveItem]:
    """The grid, and the diagonal on which guessing lies, from these two tens up to 100."""
    across = [(x, y) for y in np.arange(bottom, 101, 10) for x in (left, 100)]
    upright = [(x, y) for x in np.arange(left, 101, 10) for y in (bottom, 100)]
    lines = [
        pg.PlotCurveItem(*np.transpose(across + upright), connect="pairs", pen=faded(GREY, 0.15))
    ]
    if left + bottom < 100:
        dotted = pg.mkPen(faded(GREY, 0.5), style=Qt.DotLine)
        lines.append(
            pg.PlotCurveItem([left, 100 - bottom], [100 - left, bottom], pen=dotted, antialias=True)
        )
    return lines


@cache
def number_symbol(number: int) -> QPainterPath:
    path, font = QPainterPath(), QFont()
    font.setPixelSize(40)
    font.setBold(True)
    path.addText(0, 0, font, str(number))
    box = path.boundingRect()
    scale = min(0.5 / box.height(), 0.72 / box.width())
    return QTransform().scale(scale, scale).map(path.translated(-box.center()))


@cache
def star_symbol() -> QPainterPath:
    """Stouter than pyqtgraph's, so that a number fits in it."""
    path = QPainterPath(QPointF(0, -0.5))
    for corner in range(1, 11):
        radius, angle = 0.3 if corner % 2 else 0.5, corner * math.pi / 5
        path.lineTo(radius * math.sin(angle), -radius * math.cos(angle))
    return path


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
        self._others: list[Spot] = []
        self.plotItem.layout.setContentsMargins(4, 2 * self.fontMetrics().height(), 12, 4)
        self._area = pg.PlotCurveItem()
        self._backdrop: list[pg.PlotCurveItem] = []
        self._corner: tuple[float, float] | None = None
        self._links = {
            source: pg.PlotCurveItem(
                pen=pg.mkPen(COLOURS[source], width=1.5, style=Qt.DashLine), antialias=True
            )
            for source in (Source.DATA, Source.TEST)
        }
        # Without the cache, points are curves rather than pixels in a saved image.
        self._points = pg.ScatterPlotItem(antialias=True, useCache=False)
        self._marks = pg.ScatterPlotItem(antialias=True, useCache=False)
        for item in (self._area, *self._links.values(), self._points, self._marks):
            self.plotItem.addItem(item, ignoreBounds=True)
        self.plotItem.vb.sigResized.connect(self._draw_points)

    def show_rules(self, review: Review, rules: Sequence[ScoredRule], folds: Any) -> None:
        """`folds` is the result of cross-validation, if there is one."""
        basis = review.basis
        placed = [rule for rule in rules if is_placed(rule.counts.get(basis))]
        self.rules = sorted(placed, key=lambda rule: place_of(rule.counts[basis])[::-1])
        self._basis, self._folds = basis, folds
        self._draw()

    def mark(self, current: ScoredRule | None) -> None:
        self.current = current
        counts = current.counts if current else {}
        places = {source: place_of(each) for source, each in counts.items() if is_placed(each)}
        here, spots = places.pop(self._basis, None), []
        for source, link in self._links.items():
            link.setVisible(here is not None and source in places)
            if here and source in places:
                link.setData(*np.transpose([here, places[source]]))
                spots.append(self._spot(places[source], COLOURS[source], 12, "o"))
        if here and current:
            ring = self._spot(
                here, self.palette().base().color(), POINT + 10 + 8 * current.chosen, "o"
            )
            ring["pen"] = pg.mkPen(self.palette().text().color(), width=2)
            spots += [ring, *self._rule_spots(current, POINT + 3)]
        self._marks.setData(spots)
        self._fit_range()
        self._draw_points()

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
        if event.type() == QEvent.PaletteChange and "_marks" in vars(self):
            self._draw()

    def _draw(self) -> None:
        colour, self._others = COLOURS[self._basis], []
        self.legend = [(colour, f"● {self._basis.value} (number = length)")] * bool(self.rules)
        self.legend += [(colour, "★ The model's choice")] * any(r.chosen for r in self.rules)
        for source, counts in self._other_figures().items():
            if places := [place_of(each) for each in counts if is_placed(each)]:
                colour = faded(COLOURS[source], 0.55)
                self._others += [self._spot(place, colour, 7, SYMBOLS[source]) for place in places]
                sign = "■" if source is Source.FOLDS else "•"
                self.legend.append((COLOURS[source], f"{sign} {source.value}"))
        self._corner = None
        self.mark(self.current)

    def _draw_points(self) -> None:
        """A disc that would cover a part of one that matters more is only a dot."""
        taken = [r for r in [self.current] if r and is_placed(r.counts.get(self._basis))]
        centres = [(self.position_of(rule), POINT / 2 + 5 + 4 * rule.chosen) for rule in taken]
        dots, discs = [], []
        for rule in sorted(self.rules, key=lambda rule: (not rule.chosen, rule.rule.n_conditions)):
            here, radius = self.position_of(rule), POINT / 2 + 5 * rule.chosen
            is_clear = all(
                math.hypot((here - c).x(), (here - c).y()) >= radius + r for c, r in centres
            )
            if is_clear or rule.chosen:
                centres.append((here, radius))
                discs += self._rule_spots(rule, POINT)
            else:
                dots.append(
                    self._spot(place_of(rule.counts[self._basis]), COLOURS[self._basis], 8, "o")
                )
        if self._folds and is_placed(self._folds.chosen):
            dots.append(self._spot(place_of(self._folds.chosen), COLOURS[Source.FOLDS], 15, "s"))
        left, bottom = self._corner or (0, 0)
        others = [s for s in self._others if s["pos"][0] >= left and s["pos"][1] >= bottom]
        self._points.setData(others + dots + discs)

    def _other_figures(self) -> dict[Source, Sequence[Counts | None]]:
        others = [source for source in self._links if source is not self._basis]
        return {
            **{source: [rule.counts.get(source) for rule in self.rules] for source in others},
            Source.FOLDS: self._folds.curve if self._folds else (),
        }

    def _shade_front(self, left: float, bottom: float) -> None:
        """The area that some rule reaches."""
        places = [place_of(rule.counts[self._basis]) for rule in reversed(self.rules)]
        x, y = np.reshape(places, (-1, 2)).T
        edges, colour = np.append(left, np.maximum.accumulate(x)), COLOURS[self._basis]
        self._area.setData(
            np.repeat(edges, 2)[1:],
            np.append(np.repeat(y, 2), bottom),
            fillLevel=bottom,
            pen=faded(colour, 0.5),
            brush=faded(colour, 0.08),
        )

    def _fit_range(self) -> None:
        """Zooms in on the corner that the filters leave. Nothing is drawn beyond it, as Qt clips
        nothing in an SVG file."""
        rules = [*self.rules, *filter(None, [self.current])]
        counts = [counts for rule in rules for counts in rule.counts.values()]
        counts += [self._folds.chosen] if self._folds else []
        places = [place_of(each) for each in counts if is_placed(each)] or [(0, 0)]
        x, y = (min(min(axis) // 10 * 10, 70) for axis in zip(*places, strict=True))
        if (x, y) == self._corner:
            return
        self._corner = x, y
        for item in self._backdrop:
            self.plotItem.removeItem(item)
        self._backdrop = backdrop(x, y)
        for item in self._backdrop:
            item.setZValue(-1)
            self.plotItem.addItem(item, ignoreBounds=True)
        self._shade_front(x, y)
        self.plotItem.setRange(xRange=(x, 100), yRange=(y, 100), padding=0.07)

    def _rule_spots(self, rule: ScoredRule, size: int) -> list[Spot]:
        """A disc with the rule's length on it. The shorter the rule, the darker."""
        place, length = place_of(rule.counts[self._basis]), rule.rule.n_conditions
        shade = COLOURS[self._basis].darker(135 - 6 * min(length, 7))
        shape = (
            (size + 7, "d")
            if rule.typed
            else (size + 12, star_symbol())
            if rule.chosen
            else (size, "o")
        )
        number = self._spot(place, QColor(Qt.white), size, number_symbol(length))
        return [self._spot(place, shade, *shape), number | {"pen": NO_PEN}]

    def _spot(self, place: tuple[float, float], colour: QColor, size: int, symbol: Any) -> Spot:
        outline = self.palette().base().color()
        return {"pos": place, "brush": colour, "pen": outline, "size": size, "symbol": symbol}
