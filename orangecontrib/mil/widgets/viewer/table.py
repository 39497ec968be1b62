"""The viewer's one kind of table, which shows a `Listing`."""

from collections.abc import Callable, Sequence
from functools import singledispatch
from typing import Any

import numpy as np
from AnyQt.QtCore import (
    QAbstractTableModel,
    QItemSelection,
    QItemSelectionModel,
    QLineF,
    QModelIndex,
    QRectF,
    Qt,
    Signal,
)
from AnyQt.QtGui import QFont, QPainter, QPen, QResizeEvent
from AnyQt.QtWidgets import (
    QApplication,
    QHeaderView,
    QStyle,
    QStyledItemDelegate,
    QStyleOptionViewItem,
    QTableView,
)

from orangecontrib.mil.report.conditions import Distribution
from orangecontrib.mil.report.listing import Bar, ListColumn, Listing, shared_ends
from orangecontrib.mil.widgets.common.theme import COLOURS, GREY, TARGET, faded, plain_tip

MOST_RUNS = 100  # of selected rows: Qt takes time by the square of their number
ALIGNMENTS = {"left": Qt.AlignLeft, "centre": Qt.AlignHCenter, "right": Qt.AlignRight}


class ItemsModel(QAbstractTableModel):
    def __init__(self, parent: QTableView) -> None:
        super().__init__(parent)
        self.items: Sequence[Any] = ()
        self.columns: Sequence[ListColumn] = ()

    def rowCount(self, parent: QModelIndex = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.items)

    def columnCount(self, parent: QModelIndex = QModelIndex()) -> int:  # noqa: B008
        return 0 if parent.isValid() else len(self.columns)

    def data(self, index: QModelIndex, role: int = Qt.DisplayRole) -> Any:
        column, item = self.columns[index.column()], self.items[index.row()]
        if role == Qt.DisplayRole:
            return column.text(item)
        if role == Qt.ToolTipRole:
            return plain_tip((column.tip or column.text)(item))
        if role == Qt.TextAlignmentRole:
            return ALIGNMENTS[column.align] | Qt.AlignVCenter
        if role == Qt.BackgroundRole and column.tint and (tint := column.tint(item)):
            return faded(COLOURS[tint], 0.2)
        if role == Qt.FontRole and column.bold:
            font = QFont()
            font.setBold(True)
            return font
        return None

    def headerData(self, section: int, orientation: Any, role: int = Qt.DisplayRole) -> Any:
        if orientation != Qt.Horizontal or section >= len(self.columns):
            return None
        column = self.columns[section]
        if role == Qt.ToolTipRole:
            return plain_tip(column.about or column.title)
        return {
            Qt.DisplayRole: column.title,
            Qt.ForegroundRole: column.source and COLOURS[column.source],
            Qt.TextAlignmentRole: ALIGNMENTS[column.align] | Qt.AlignVCenter,
        }.get(role)


class CellDelegate(QStyledItemDelegate):
    """Paints pictures. A text that does not fit loses first the ends that all its column has."""

    shared_ends = ("", "")
    scattered: frozenset[int] = frozenset()  # the selected rows, if Qt has not been told of them

    def initStyleOption(self, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().initStyleOption(option, index)
        if self.scattered:
            option.state &= ~QStyle.State_Selected
            if index.row() in self.scattered:
                option.state |= QStyle.State_Selected
        if option.fontMetrics.horizontalAdvance(f" {option.text} ") > option.rect.width():
            (start, end), text = self.shared_ends, option.text
            if text.startswith(start) and text.endswith(end):
                own = text.removeprefix(start).removesuffix(end)
                option.text = "…" * bool(start) + own + "…" * bool(end)

    def paint(self, painter: QPainter, option: QStyleOptionViewItem, index: QModelIndex) -> None:
        super().paint(painter, option, index)
        model = index.model()
        if picture := model.columns[index.column()].picture:
            painter.save()
            painter.setClipRect(option.rect)
            painter.setRenderHint(QPainter.Antialiasing)
            painter.setPen(option.palette.text().color())
            paint_picture(picture(model.items[index.row()]), painter, QRectF(option.rect))
            painter.restore()


def _rows_in(selection: QItemSelection) -> set[int]:
    return {row for each in selection for row in range(each.top(), each.bottom() + 1)}


class ItemsTable(QTableView):
    """Keeps the user's sorting when its items are replaced, and reports only the user's picks."""

    picked = Signal(list)

    def __init__(
        self, selection: Any, *, sortable: bool = True, lines: tuple[float, float] = (1.5, 1.5)
    ) -> None:
        """Rows are as high as lets them all fit, within that many `lines` of text."""
        super().__init__(
            selectionMode=selection,
            selectionBehavior=QTableView.SelectRows,
            horizontalScrollMode=QTableView.ScrollPerPixel,
            showGrid=False,
            wordWrap=False,
            alternatingRowColors=True,
            tabKeyNavigation=False,
        )
        self._lines = lines
        self._updating = False
        self._sorting: tuple[str, Any] | None = None
        self._cells = CellDelegate(self)
        self.setModel(ItemsModel(self))
        self.setItemDelegate(self._cells)
        self.verticalHeader().hide()
        header = self.horizontalHeader()
        header.setSelectionModel(QItemSelectionModel(self.model(), self))  # it would ask each row
        header.setHighlightSections(False)
        header.setMinimumSectionSize(16)
        header.setSectionsClickable(sortable)
        header.setSortIndicatorShown(sortable)
        header.sortIndicatorChanged.connect(self._sort)

    @property
    def items(self) -> Sequence[Any]:
        return self.model().items

    @property
    def listing(self) -> Listing:
        """In the user's order."""
        return Listing(self.items, self.model().columns)

    def show_listing(self, listing: Listing) -> None:
        items, columns = listing
        titles = [column.title for column in columns]
        section, order = -1, Qt.AscendingOrder
        if self._sorting and self._sorting[0] in titles:
            section, order = titles.index(self._sorting[0]), self._sorting[1]
            key = columns[section].key or columns[section].text
            items = sorted(items, key=key, reverse=order == Qt.DescendingOrder)
        self._updating = True
        model = self.model()
        self._cells.scattered = frozenset()
        model.beginResetModel()
        model.items, model.columns = items, columns
        model.endResetModel()
        self.horizontalHeader().setSortIndicator(section, order)
        self._updating = False
        self._fit_columns()
        self._fit_rows()

    def make_room_for(self, texts: Sequence[str]) -> None:
        """In the column that stretches, as far as that leaves room for the table's neighbours."""
        metrics, columns = self.fontMetrics(), self.model().columns
        fixed = sum(self.columnWidth(i) for i, column in enumerate(columns) if column.sample)
        wanted = min(metrics.horizontalAdvance(max(texts, key=len)), 11 * metrics.height())
        self.setMinimumWidth(fixed + wanted + 3 * metrics.height())
        self._cells.shared_ends = shared_ends(texts)

    def selected_items(self) -> list[Any]:
        rows = self._cells.scattered or _rows_in(self.selectionModel().selection())
        items = self.items
        return [items[row] for row in sorted(rows)]

    def select(self, wanted: Callable[[Any], bool]) -> None:
        model, selection = self.model(), QItemSelection()
        rows = [row for row, item in enumerate(self.items) if wanted(item)]
        known = frozenset(rows)
        tops = [row for row in rows if row - 1 not in known]
        self._cells.scattered = known if len(tops) > MOST_RUNS else frozenset()
        if not self._cells.scattered:
            for top, end in zip(tops, (row for row in rows if row + 1 not in known), strict=True):
                selection.select(model.index(top, 0), model.index(end, model.columnCount() - 1))
        self.viewport().update()
        self._updating = True
        self.selectionModel().select(selection, QItemSelectionModel.ClearAndSelect)
        if rows:
            first = model.index(rows[0], 0)
            self.selectionModel().setCurrentIndex(first, QItemSelectionModel.NoUpdate)
            self._reveal_selection()
        self._updating = False

    def resizeEvent(self, event: QResizeEvent) -> None:
        super().resizeEvent(event)
        self._fit_rows()
        self._reveal_selection()

    def _reveal_selection(self) -> None:
        current = self.currentIndex()
        place, room = self.visualRect(current), self.viewport().height()
        if self.selectionModel().hasSelection() and not 0 <= place.top() <= room - place.height():
            self.scrollTo(current, QTableView.PositionAtCenter)

    def selectionChanged(self, selected: QItemSelection, deselected: QItemSelection) -> None:
        super().selectionChanged(selected, deselected)
        if not self._updating:
            if rows := self._cells.scattered:
                clicked = _rows_in(selected) | _rows_in(deselected)
                is_toggle = QApplication.keyboardModifiers() & Qt.ControlModifier
                is_toggle = is_toggle and len(clicked) == 1
                self._cells.scattered = rows ^ clicked if is_toggle else frozenset()
                self.viewport().update()
            self.picked.emit(self.selected_items())

    def _sort(self, section: int, order: Any) -> None:
        if self._updating or section < 0:
            return
        columns = self.model().columns
        self._sorting = columns[section].title, order
        selected = {id(item) for item in self.selected_items()}
        self.show_listing(self.listing)
        self.select(lambda item: id(item) in selected)

    def _fit_rows(self) -> None:
        least, most = (round(lines * self.fontMetrics().height()) for lines in self._lines)
        fitting = self.viewport().height() // max(len(self.items), 1)
        self.verticalHeader().setDefaultSectionSize(max(least, min(fitting, most)))

    def _fit_columns(self) -> None:
        header, metrics = self.horizontalHeader(), self.fontMetrics()
        for section, column in enumerate(self.model().columns):
            if column.sample is None:
                header.setSectionResizeMode(section, QHeaderView.Stretch)
                continue
            widest = max(map(metrics.horizontalAdvance, [column.sample, *column.title.split("\n")]))
            width = min(widest * (1.15 if column.bold else 1), 20 * metrics.height())
            header.setSectionResizeMode(section, QHeaderView.Interactive)
            header.resizeSection(section, round(width) + metrics.height())


# --- Painting into a table's cell: a bar, or a feature's distribution


@singledispatch
def paint_picture(picture: object, painter: QPainter, cell: QRectF) -> None:
    raise NotImplementedError(type(picture))


@paint_picture.register
def _paint_bar(bar: Bar, painter: QPainter, cell: QRectF) -> None:
    cell = cell.adjusted(4, 5, -4, -5)
    unit = cell.width() / ((bar.high - bar.low) or 1)
    box = QRectF(cell.left() - bar.low * unit, cell.top(), bar.value * unit, cell.height())
    painter.setPen(Qt.NoPen)
    painter.setBrush(GREY if bar.value < 0 else COLOURS[bar.tone])
    painter.drawRoundedRect(box.normalized(), 2, 2)


@paint_picture.register
def _paint_distribution(distribution: Distribution, painter: QPainter, cell: QRectF) -> None:
    """Target bags are above the line, and the others below."""
    if not distribution.labels:
        return
    font = painter.font()
    font.setPointSizeF(0.8 * font.pointSizeF())
    painter.setFont(font)
    cell = cell.adjusted(6, 3, -6, -3)
    if distribution.threshold is None:
        area = _paint_categories(painter, cell, distribution.labels)
    else:
        area = _paint_ends(painter, cell, *distribution.labels)
    _paint_bars(painter, area, distribution)
    if distribution.threshold is not None:
        x = area.left() + distribution.threshold * area.width()
        painter.setPen(QPen(painter.pen().color(), 1.5))
        painter.drawLine(QLineF(x, area.top(), x, area.bottom()))


def _paint_categories(painter: QPainter, cell: QRectF, labels: tuple[str, ...]) -> QRectF:
    """Returns the area that is left for the bars."""
    metrics = painter.fontMetrics()
    width = min(cell.width() / len(labels), 6 * metrics.height())
    left = cell.center().x() - width * len(labels) / 2
    for i, label in enumerate(labels):
        text = metrics.elidedText(label, Qt.ElideRight, int(width) - 2)
        box = QRectF(left + i * width, cell.top(), width, cell.height() + 2)
        painter.drawText(box, Qt.AlignHCenter | Qt.AlignBottom, text)
    return QRectF(left, cell.top(), width * len(labels), cell.height() - metrics.height() + 2)


def _paint_ends(painter: QPainter, cell: QRectF, low: str, high: str) -> QRectF:
    """Returns the area that is left for the bars."""
    room = max(map(painter.fontMetrics().horizontalAdvance, [low, high, "-0.00"])) + 4
    painter.drawText(
        cell.adjusted(0, 0, room - 4 - cell.width(), 0), Qt.AlignRight | Qt.AlignVCenter, low
    )
    painter.drawText(
        cell.adjusted(cell.width() - room + 4, 0, 0, 0), Qt.AlignLeft | Qt.AlignVCenter, high
    )
    return cell.adjusted(room, 0, -room, 0)


def _paint_bars(painter: QPainter, area: QRectF, distribution: Distribution) -> None:
    """Heights go by the root of each class's share, so that a rare witness can still be seen."""
    totals = distribution.counts.sum(axis=1)
    heights = np.sqrt(totals / np.maximum(totals.sum(axis=1, keepdims=True), 1))
    heights *= area.height() / 2 / (heights.max() or 1)
    width, middle = area.width() / totals.shape[1], area.center().y()
    gap = width * (0.25 if distribution.threshold is None else 0.08)
    painter.fillRect(QRectF(area.left(), middle - 0.5, area.width(), 1), faded(GREY, 0.4))
    heights = np.where(totals, np.maximum(heights, 1.5), 0) * [[1], [-1]]
    holding = heights * distribution.counts[:, 1] / np.maximum(totals, 1)
    left = area.left() + gap
    for side, colour in enumerate((GREY, TARGET)):
        for bars, shade in ((heights[side], faded(colour, 0.28)), (holding[side], colour)):
            for place, height in enumerate(bars.tolist()):
                if height:
                    bar = QRectF(left + place * width, middle, width - 2 * gap, height)
                    painter.fillRect(bar.normalized(), shade)
