"""The Gate tab: the instances of each class side by side, under boxes whose edges edit the rule."""

from functools import partial
from itertools import product

import pyqtgraph as pg
from AnyQt.QtCore import QLineF, QPoint, QPointF, QRectF, QSize, Qt, Signal
from AnyQt.QtGui import QKeyEvent, QMouseEvent, QPainter, QPaintEvent, QPen, QPixmap
from AnyQt.QtWidgets import QFrame
from Orange.widgets.visualize.utils.plotutils import GraphicsView, PlotItem

from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.views.dragging import Drag
from orangecontrib.mil.report.views.gate import Box, Edge, GatePicture, gate_axes, gate_features
from orangecontrib.mil.report.views.scales import AxisScale, NumberScale
from orangecontrib.mil.widgets.common.plot import hold_still
from orangecontrib.mil.widgets.viewer.marks import draw_cloud, label_axis, set_ticks
from orangecontrib.mil.widgets.viewer.views.base import View

REACH = 7  # pixels
HANDLE = 3.5


def _fit_ticks(side: str, scale: AxisScale, box: pg.ViewBox) -> None:
    if panel := box.parentItem():
        set_ticks(panel, side, scale)


class GatePlot(GraphicsView):
    """Boxes and titles are painted over the scene. While an edge is held the scene is a still
    picture, so that a step of the drag paints only them."""

    grabbed = Signal(object)  # an Edge
    moved = Signal(float, float)  # to this place on its axis, where a pixel is this long
    dropped = Signal(bool)  # False if the user gave up

    def __init__(self) -> None:
        super().__init__()
        self.setFrameShape(QFrame.StyledPanel)
        self.setFocusPolicy(Qt.ClickFocus)
        self.can_drag = False
        self.boxes: list[Box] = []
        self.titles: list[str] = []
        self.panels: list[PlotItem] = []
        self._held: tuple[Edge, QRectF] | None = None
        self._still: QPixmap | None = None
        self._grid = pg.GraphicsLayout()
        self._grid.setContentsMargins(4, self.fontMetrics().height() + 8, 12, 4)
        self.setCentralItem(self._grid)

    def sizeHint(self) -> QSize:
        return QSize(300, 200)

    def minimumSizeHint(self) -> QSize:
        return QSize(160, 120)

    def show_gate(self, gate: GatePicture | None) -> None:
        self._let_go()
        self._grid.clear()
        self.panels, self.boxes, self.titles = [], [], []
        for side in gate.sides if gate else ():
            assert gate
            panel = PlotItem(enableMenu=False)
            self._grid.addItem(panel, 0, len(self.panels))
            self._grid.layout.setColumnPreferredWidth(len(self.panels), 10_000)  # all alike
            self.panels.append(panel)
            hold_still(panel)
            draw_cloud(panel, side.cloud)
            for where, name, scale in zip(
                ("bottom", "left"), gate.features, gate.scales, strict=True
            ):
                label_axis(panel, where, name, scale)
                panel.vb.sigResized.connect(partial(_fit_ticks, where, scale))
            panel.setRange(xRange=(0, 1), yRange=(0, 1), padding=0)

    def show_boxes(self, boxes: list[Box], titles: list[str]) -> None:
        self.boxes, self.titles = boxes, titles
        self.viewport().update()

    def area(self, panel: int) -> QRectF:
        """Where a panel's unit square is. The scene's unit is the pixel."""
        box = self.panels[panel].vb
        return box.mapRectToScene(box.rect())

    def line_of(self, area: QRectF, box: Box, edge: Edge) -> QLineF:
        ends = [(edge.place, along) for along in box.span(1 - edge.axis)]
        points = [end[::-1] if edge.axis else end for end in ends]
        return QLineF(
            *(
                QPointF(area.left() + x * area.width(), area.bottom() - y * area.height())
                for x, y in points
            )
        )

    def drawForeground(self, painter: QPainter, rect: QRectF) -> None:
        if self._held is None or self._still is not None:
            self._paint_boxes(painter)

    def paintEvent(self, event: QPaintEvent) -> None:
        if self._still is None:
            super().paintEvent(event)
        painter = QPainter(self.viewport())
        if self._still is not None:
            painter.drawPixmap(0, 0, self._still)
            self._paint_boxes(painter)
        elif self._held is None and self.can_drag and self.underMouse():
            self._paint_handles(painter)

    def mousePressEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.LeftButton and (held := self._edge_at(event.pos())):
            self._held = held
            self._still = self.viewport().grab()
            self.grabbed.emit(held[0])

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._held is None:
            near = self._edge_at(event.pos())
            shapes = Qt.SplitHCursor, Qt.SplitVCursor
            self.viewport().setCursor(shapes[near[0].axis] if near else Qt.ArrowCursor)
            return
        (edge, area), at = self._held, event.pos()
        length = area.height() if edge.axis else area.width()
        gone = area.bottom() - at.y() if edge.axis else at.x() - area.left()
        self.moved.emit(min(max(gone / length, 0.0), 1.0), 1 / length)

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if event.button() == Qt.LeftButton and self._let_go():
            self.dropped.emit(True)

    def keyPressEvent(self, event: QKeyEvent) -> None:
        if event.key() == Qt.Key_Escape and self._let_go():
            self.dropped.emit(False)
        else:
            event.ignore()

    def wheelEvent(self, event: object) -> None:
        """The picture cannot be zoomed out of sight."""

    def _let_go(self) -> bool:
        held, self._held, self._still = self._held, None, None
        self.viewport().update()
        return held is not None

    def _edge_at(self, position: QPoint) -> tuple[Edge, QRectF] | None:
        found = []
        for area in map(self.area, range(len(self.panels) * self.can_drag)):
            for box in self.boxes:
                for edge in box.edges:
                    line = self.line_of(area, box, edge)
                    band = (
                        QRectF(line.p1(), line.p2())
                        .normalized()
                        .adjusted(-REACH, -REACH, REACH, REACH)
                    )
                    if edge.condition is not None and band.contains(QPointF(position)):
                        off = line.p1() - QPointF(position)
                        found.append((abs(off.y() if edge.axis else off.x()), edge, area))
        return min(found, key=lambda each: each[0])[1:] if found else None

    def _paint_boxes(self, painter: QPainter) -> None:
        painter.setPen(QPen(self.palette().text().color(), 2, Qt.SolidLine, Qt.SquareCap))
        painter.setFont(self.font())
        metrics = self.fontMetrics()
        for panel, title in enumerate(self.titles):
            area = self.area(panel)
            whole = self.panels[panel].sceneBoundingRect()
            over = area if metrics.horizontalAdvance(title) < area.width() else whole
            above = QRectF(over.left(), 2, over.width(), area.top() - 4)
            text = metrics.elidedText(title, Qt.ElideMiddle, int(over.width()))
            painter.drawText(above, Qt.AlignCenter, text)
            for box in self.boxes:
                for edge in box.edges:
                    painter.drawLine(self.line_of(area, box, edge))

    def _paint_handles(self, painter: QPainter) -> None:
        """On the screen alone, and never in a saved image."""
        painter.setRenderHint(QPainter.Antialiasing)
        painter.setPen(QPen(self.palette().text().color(), 2))
        painter.setBrush(self.palette().base())
        for area, box in product(map(self.area, range(len(self.panels))), self.boxes):
            for edge in box.edges:
                if edge.condition is not None:
                    painter.drawEllipse(self.line_of(area, box, edge).center(), HANDLE, HANDLE)

    def enterEvent(self, event: object) -> None:
        self.viewport().update()

    def leaveEvent(self, event: object) -> None:
        self.viewport().update()


# --- The tab


class GateView(View):
    title = "Gate"
    dragged = Signal(object)  # the rule as it stands at each step, with its figures
    dropped = Signal(object)  # the rule to use, or None to go back

    def __init__(self, *, edits: bool = True) -> None:
        super().__init__(GatePlot())
        self._edits = edits
        self.gate: GatePicture | None = None
        self._drag: tuple[Drag, NumberScale] | None = None
        self._dragged: ScoredRule | None = None
        self._add_axes()
        self.plot.grabbed.connect(self._on_grab)
        self.plot.moved.connect(self._on_move)
        self.plot.dropped.connect(self._on_drop)

    def _draw(self, review: Review, scored: ScoredRule, bags: BagSet) -> str:
        rule = scored.rule
        offered = gate_features(review, rule)
        axes = gate_axes(
            offered, rule, self.axes, {v.name for v in review.member.features if v.is_discrete}
        )
        self._show_axes(offered, axes)
        self.gate = gate = GatePicture(review, bags, rule, axes)
        self.plot.can_drag = review.takes_rules and self._edits
        self.plot.show_gate(gate)
        verdicts = bags.verdicts(rule)
        self.plot.show_boxes(gate.boxes(rule), gate.titles(verdicts.evidence, verdicts.totals))
        self.has_picture = True
        can_move = self.plot.can_drag and any(
            e.condition is not None for b in self.plot.boxes for e in b.edges
        )
        return gate.caption(rule) + " Drag an edge to change the rule." * can_move

    def _forget(self) -> None:
        self.gate = self._drag = self._dragged = None
        self.plot.show_gate(None)

    def _on_grab(self, edge: Edge) -> None:
        assert self._shown and self.gate and edge.condition is not None
        (review, scored, _), scale = self._shown, self.gate.scales[edge.axis]
        assert isinstance(scale, NumberScale)
        self._drag, self._dragged = (Drag(review, scored.rule, edge.condition), scale), None

    def _on_move(self, place: float, pixel: float) -> None:
        assert self._drag and self.gate
        (drag, scale), gate = self._drag, self.gate
        self._dragged = scored = drag.to(scale.value_at(place, pixel))
        titles = gate.titles(drag.matches(gate.bags), drag.totals(gate.bags))
        self.plot.show_boxes(gate.boxes(scored.rule), titles)
        self.dragged.emit(scored)

    def _on_drop(self, keep: bool) -> None:
        scored, self._drag, self._dragged = self._dragged, None, None
        if scored:
            self.dropped.emit(scored.rule if keep else None)
