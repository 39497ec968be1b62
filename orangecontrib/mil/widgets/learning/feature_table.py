"""The controls that say which features rules may use, and in which direction."""

from collections.abc import Mapping, Sequence
from typing import Any

from AnyQt.QtCore import QAbstractTableModel, QModelIndex, QSortFilterProxyModel, Qt, QTimer, Signal
from AnyQt.QtWidgets import (
    QHeaderView,
    QLabel,
    QLineEdit,
    QTableView,
    QToolButton,
    QVBoxLayout,
    QWidget,
)
from Orange.data import Variable

from orangecontrib.mil.widgets.common.theme import row_of

TITLES = ("Feature", "High", "Low")
WAYS = (None, "high", "low")  # of each column
TIPS = (
    "Rules use only the features with a tick.",
    "Rules may ask only for high values of this feature.",
    "Rules may ask only for low values of this feature.",
)
MOST_NAMED = 20  # in a summary


class FeatureTicks(QAbstractTableModel):
    """Shows two options, and asks for changes to them: it changes neither itself."""

    features_edited = Signal(object)
    directions_edited = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.offered: dict[str, bool] = {}  # whether each feature of the bags has an order
        self.used: dict[str, None] | None = None
        self.directions: dict[str, str] = {}
        self.names: list[str] = []
        self._is_editing = False

    def refresh(self) -> None:
        """A name that the bags lack stays in the list, so that its tick can be taken off."""
        named = [*(self.used or ()), *self.directions]
        names = [*dict.fromkeys(name for name in named if name not in self.offered), *self.offered]
        if names != self.names and self._is_editing:  # the view still holds that row: Qt 5 crashes
            QTimer.singleShot(0, self.refresh)
        elif names != self.names:
            self.beginResetModel()
            self.names = names
            self.endResetModel()
        elif names:
            self.dataChanged.emit(self.index(0, 0), self.index(len(names) - 1, len(TITLES) - 1))

    def is_used(self, name: str) -> bool:
        return name in (self.offered if self.used is None else self.used)

    def use(self, names: Sequence[str], is_on: bool) -> None:
        changed = set(names)
        used = tuple(n for n in self.names if (is_on if n in changed else self.is_used(n)))
        self.features_edited.emit(None if used == tuple(self.offered) else used)

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.names)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(TITLES)

    def headerData(self, section: int, orientation: Any, role: int = Qt.DisplayRole) -> Any:
        if orientation == Qt.Horizontal:
            return {Qt.DisplayRole: TITLES[section], Qt.ToolTipRole: TIPS[section]}.get(role)
        return None

    def flags(self, index: QModelIndex) -> Any:
        return Qt.ItemIsEnabled | Qt.ItemIsUserCheckable

    def data(self, index: QModelIndex, role: int = Qt.DisplayRole) -> Any:
        name, way = self.names[index.row()], WAYS[index.column()]
        if role == Qt.DisplayRole and way is None:
            return f"{name} (missing)" if self.offered and name not in self.offered else name
        if role == Qt.CheckStateRole and (
            not way or self.offered.get(name) or name in self.directions
        ):
            is_on = self.directions.get(name) == way if way else self.is_used(name)
            return Qt.Checked if is_on else Qt.Unchecked
        return None

    def setData(self, index: QModelIndex, value: Any, role: int = Qt.EditRole) -> bool:
        name, way = self.names[index.row()], WAYS[index.column()]
        self._is_editing = True
        if way is None:
            self.use([name], not self.is_used(name))
        else:
            others = {other: each for other, each in self.directions.items() if other != name}
            own = {} if self.directions.get(name) == way else {name: way}
            self.directions_edited.emit(others | own or None)
        self._is_editing = False
        return True


class FeaturesField(QWidget):
    edited = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.ticks = FeatureTicks()
        self.ticks.features_edited.connect(self.edited)
        self._shown = QSortFilterProxyModel(self, filterCaseSensitivity=Qt.CaseInsensitive)
        self._shown.setSourceModel(self.ticks)
        self.filter = QLineEdit(placeholderText="Filter…", clearButtonEnabled=True)
        self.filter.textChanged.connect(self._shown.setFilterFixedString)
        self.all_button = QToolButton(text="All", clicked=lambda: self._use_shown(True))
        self.none_button = QToolButton(text="None", clicked=lambda: self._use_shown(False))
        self.view = QTableView(
            showGrid=False,
            wordWrap=False,
            textElideMode=Qt.ElideMiddle,
            selectionMode=QTableView.NoSelection,
            tabKeyNavigation=False,
        )
        self.view.setModel(self._shown)
        line, header = self.fontMetrics().height(), self.view.horizontalHeader()
        self.view.setMinimumHeight(7 * line)
        self.view.verticalHeader().hide()
        self.view.verticalHeader().setDefaultSectionSize(round(1.3 * line))
        header.setDefaultSectionSize(round(2.8 * line))
        header.setDefaultAlignment(Qt.AlignLeft)
        header.setSectionResizeMode(0, QHeaderView.Stretch)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(row_of(self.filter, self.all_button, self.none_button))
        layout.addWidget(self.view)

    def offer(self, features: Sequence[Variable]) -> None:
        self.ticks.offered = {var.name: var.is_continuous for var in features}
        self.ticks.refresh()

    def show_option(self, names: Sequence[str] | None) -> None:
        self.ticks.used = None if names is None else dict.fromkeys(names)
        self.ticks.refresh()

    def text(self) -> str:
        return "all" if self.ticks.used is None else _summary(list(self.ticks.used))

    def _use_shown(self, is_on: bool) -> None:
        wanted = self.filter.text().casefold()
        if is_on and not wanted:
            self.edited.emit(None)
        else:
            self.ticks.use([name for name in self.ticks.names if wanted in name.casefold()], is_on)


class DirectionsField(QLabel):
    """Sums up the directions, which are ticked in the table of features."""

    edited = Signal(object)

    def __init__(self, ticks: FeatureTicks) -> None:
        super().__init__(textFormat=Qt.PlainText, wordWrap=True)
        self._ticks = ticks
        ticks.directions_edited.connect(self.edited)

    def show_option(self, directions: Mapping[str, str] | None) -> None:
        self._ticks.directions = dict(directions or {})
        self._ticks.refresh()
        self.setText(_summary([" ".join(pair) for pair in self._ticks.directions.items()]) or "any")


def _summary(texts: list[str]) -> str:
    more = f" and {len(texts) - MOST_NAMED:,} more" * (len(texts) > MOST_NAMED)
    return ", ".join(texts[:MOST_NAMED]) + more
