"""The marks that instances and bags leave on a plot."""

from html import escape

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import QEvent, QPoint, QPointF, QRectF, Qt, Signal
from AnyQt.QtGui import QColor, QFontMetrics, QMouseEvent, QPainter, QPen, QTransform
from AnyQt.QtWidgets import QToolTip

from orangecontrib.mil.report.views.scales import AxisScale, Cloud, Coordinates, Density
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import GREY, TARGET, faded, plain_tip

FAINTEST = 0.2  # of a density, so that a lone instance can be seen
WIDEST_TICK = 8  # ems


class Dots(pg.GraphicsObject):
    """Many alike in one call, and in pixels, so that a saved image has plain round marks."""

    def __init__(self, points: Coordinates, colour: QColor, size: float) -> None:
        super().__init__()
        self.points, self.colour, self._size = points, colour, size
        self._polygon = pg.functions.create_qpolygonf(len(points.x))
        pg.functions.ndarray_from_qpolygonf(self._polygon)[:] = np.column_stack(points)

    def boundingRect(self) -> QRectF:
        return self.viewRect() or QRectF()

    def viewTransformChanged(self) -> None:
        super().viewTransformChanged()
        self.prepareGeometryChange()

    def paint(self, painter: QPainter, *_: object) -> None:
        in_pixels = painter.worldTransform().map(self._polygon)
        painter.save()
        painter.setWorldTransform(QTransform())
        painter.setRenderHint(QPainter.Antialiasing)
        painter.setPen(QPen(self.colour, self._size, Qt.SolidLine, Qt.RoundCap))
        painter.drawPoints(in_pixels)
        painter.restore()


def draw_cloud(plot: pg.PlotItem, cloud: Cloud) -> None:
    """In the unit square. The more instances there are, the smaller their dots."""
    layers = cloud.others, cloud.matches
    n_dots = sum(len(layer.x) if isinstance(layer, Coordinates) else 10_000 for layer in layers)
    size = float(np.interp(np.log10(n_dots + 1), [1.5, 4], [7, 2.5]))
    for layer, colour in zip(layers, (GREY, TARGET), strict=True):
        if isinstance(layer, Density):
            plot.addItem(_image(layer, colour))
        elif len(layer.x):
            plot.addItem(Dots(layer, faded(colour, 0.9 if colour is TARGET else 0.45), size))


def _image(density: Density, colour: QColor) -> pg.ImageItem:
    shades = density.shades
    pixels = np.empty((*shades.shape, 4), np.uint8)
    pixels[..., :3] = np.multiply.outer(1 - 0.35 * shades**2, colour.getRgb()[:3])
    pixels[..., 3] = 255 * np.where(shades > 0, FAINTEST + (1 - FAINTEST) * shades, 0)
    return pg.ImageItem(pixels, axisOrder="col-major", levels=(0, 255), rect=QRectF(0, 0, 1, 1))


def label_axis(plot: pg.PlotItem, side: str, name: str, scale: AxisScale) -> None:
    axis, metrics = plot.getAxis(side), QFontMetrics(plot.font())
    axis.setLabel(escape(shortened(name, metrics, 14) + scale.remark))
    if side == "left":
        texts = (shortened(text, metrics, WIDEST_TICK) for _, text in scale.ticks()[:1000])
        axis.setWidth(max(map(metrics.horizontalAdvance, texts), default=0) + 2 * metrics.height())
    set_ticks(plot, side, scale)


def set_ticks(plot: pg.PlotItem, side: str, scale: AxisScale) -> None:
    """As many as have room at the plot's present size."""
    metrics, ticks = QFontMetrics(plot.font()), scale.ticks()
    length = plot.vb.height() if side == "left" else plot.vb.width()
    kept, taken = [], -np.inf
    for place, text in ticks[:: 1 + len(ticks) // 200]:
        short = shortened(text, metrics, WIDEST_TICK)
        room = metrics.ascent() if side == "left" else metrics.horizontalAdvance(f"{short} ")
        if text and place * length - room / 2 >= taken:
            kept.append((place, short))
            taken = place * length + room / 2
    plot.getAxis(side).setTicks([kept])


def shortened(text: str, metrics: QFontMetrics, ems: int) -> str:
    return metrics.elidedText(text, Qt.ElideMiddle, ems * metrics.height())


# --- A plot with a dot for each bag, which can be pointed at and picked

REACH = 10  # pixels
MOST_RINGS = 50


class DotPlot(StillPlot):
    """A subclass keeps the places of its `dots`, and gives `about`."""

    bag_picked = Signal(int)

    def __init__(self, *, bottom: str, left: str) -> None:
        super().__init__(bottom=bottom, left=left)
        self.dots = Coordinates(np.empty(0), np.empty(0))

    def about(self, dot: int) -> str:
        raise NotImplementedError

    def pick(self, dot: int) -> None:
        self.bag_picked.emit(dot)

    def position_of(self, dot: int) -> QPoint:
        place = QPointF(self.dots.x[dot], self.dots.y[dot])
        return self.mapFromScene(self.plotItem.vb.mapViewToScene(place))

    def dot_at(self, position: QPoint) -> int | None:
        box = self.plotItem.vb
        place, (wide, high) = box.mapSceneToView(self.mapToScene(position)), box.viewPixelSize()
        far = np.hypot((self.dots.x - place.x()) / wide, (self.dots.y - place.y()) / high)
        return int(far.argmin()) if far.min(initial=np.inf) <= REACH else None

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.LeftButton and (dot := self.dot_at(event.pos())) is not None:
            self.pick(dot)

    def viewportEvent(self, event: QEvent) -> bool:
        if event.type() != QEvent.ToolTip:
            return super().viewportEvent(event)
        dot = self.dot_at(event.pos())
        QToolTip.showText(
            event.globalPos(), plain_tip("" if dot is None else self.about(dot)), self
        )
        return True

    def ring(self, dots: list[int]) -> pg.ScatterPlotItem:
        pen, (x, y) = pg.mkPen(self.palette().text().color(), width=1.5), self.dots
        some = dots[:MOST_RINGS]
        rings = pg.ScatterPlotItem(x[some], y[some], size=15, pen=pen, brush=None, useCache=False)
        self.plotItem.addItem(rings)
        return rings
