"""A plot with a dot for each bag, which can be pointed at and picked."""

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import QEvent, QPoint, QPointF, Qt, Signal
from AnyQt.QtGui import QMouseEvent
from AnyQt.QtWidgets import QToolTip

from orangecontrib.mil.explain.views.clouds import Points
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import plain_tip

REACH = 10  # pixels
MOST_RINGS = 50


class DotPlot(StillPlot):
    """A subclass keeps the places of its `dots`, and gives `about`."""

    bag_picked = Signal(int)

    def __init__(self, *, bottom: str, left: str) -> None:
        super().__init__(bottom=bottom, left=left)
        self.dots = Points(np.empty(0), np.empty(0))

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
