"""The table that shows each column's role, with its reason, and in which a role is changed."""

from collections.abc import Collection, Sequence
from typing import Any

from AnyQt.QtCore import QAbstractTableModel, QModelIndex, QSize, QSortFilterProxyModel, Qt, Signal
from AnyQt.QtGui import QFont
from AnyQt.QtWidgets import (
    QHeaderView,
    QLineEdit,
    QMenu,
    QPushButton,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from orangecontrib.mil.bags.building.clean import SIZE
from orangecontrib.mil.bags.building.column_roles import ColumnRole, Role
from orangecontrib.mil.widgets.common.theme import plain_label, plain_tip, row_of

TITLES = NAME, ROLE, WHY = "Column", "Role", "Why"
USED = Role.FEATURE, Role.ATTRIBUTE
_FEW_COLUMNS = 8


class RoleModel(QAbstractTableModel):
    ticked = Signal(object, bool)

    def __init__(self, parent: QWidget) -> None:
        super().__init__(parent)
        self.roles: list[ColumnRole] = []
        self.ids: Collection[str] = ()

    def offered(self, column: ColumnRole) -> list[Role]:
        """The id and the label are chosen elsewhere, but the id may be the group too."""
        if column.role == Role.LABEL:
            return []
        if column.name in self.ids:
            return [Role.BAG_ID, Role.GROUP]
        if column.name == SIZE:
            return [Role.ATTRIBUTE, Role.CARRIED]
        is_whole = column.in_sheet or column.role == Role.ATTRIBUTE
        used = Role.ATTRIBUTE if is_whole else Role.FEATURE
        of_rows = [] if is_whole else [Role.ORDER, Role.POSITION]
        return [used, Role.CARRIED, Role.GROUP, Role.BATCH, Role.EVENT, *of_rows]

    def can_tick(self, column: ColumnRole) -> bool:
        return column.role in (*USED, Role.CARRIED)

    def rowCount(self, parent: QModelIndex | None = None) -> int:
        return len(self.roles)

    def columnCount(self, parent: QModelIndex | None = None) -> int:
        return len(TITLES)

    def headerData(self, section: int, orientation: Any, role: Any = Qt.DisplayRole) -> Any:
        return TITLES[section] if role == Qt.DisplayRole and orientation == Qt.Horizontal else None

    def flags(self, index: QModelIndex) -> Any:
        flags = super().flags(index)
        return flags | Qt.ItemIsUserCheckable if self.can_tick(self.roles[index.row()]) else flags

    def data(self, index: QModelIndex, role: Any = Qt.DisplayRole) -> Any:
        column, title = self.roles[index.row()], TITLES[index.column()]
        shown = f"{column.role}{'  ▾' * bool(self.offered(column))}"
        text = {NAME: column.name, ROLE: shown, WHY: column.reason}[title]
        if role == Qt.DisplayRole:
            return text
        if role == Qt.ToolTipRole and title != ROLE and text:
            return plain_tip(text)
        if role == Qt.FontRole and column.is_guess and title != WHY:
            (font := QFont()).setBold(True)
            return font
        if role == Qt.CheckStateRole and title == NAME and self.can_tick(column):
            return Qt.Checked if column.role in USED else Qt.Unchecked
        return None

    def setData(self, index: QModelIndex, value: Any, role: Any = Qt.EditRole) -> bool:
        self.ticked.emit(self.roles[index.row()], Qt.CheckState(value) == Qt.Checked)
        return True


class RoleTable(QWidget):
    """What was guessed comes first, in bold. A row then stays in its place as its role changes."""

    chosen = Signal(list)  # pairs of a column and its new role

    def __init__(self) -> None:
        super().__init__()
        self.model = RoleModel(self)
        self.model.ticked.connect(self._on_tick)
        self._shown = QSortFilterProxyModel(self, filterCaseSensitivity=Qt.CaseInsensitive)
        self._shown.setSourceModel(self.model)
        self.filter = QLineEdit(placeholderText="Filter…", clearButtonEnabled=True)
        self.filter.textChanged.connect(self._shown.setFilterFixedString)
        self.reset_button = QPushButton("Guess Again", autoDefault=False)
        self.reset_button.setToolTip("Forget the roles that you chose.")
        self.menu = QMenu(self)
        self.view = view = QTableView(
            showGrid=False,
            wordWrap=False,
            alternatingRowColors=True,
            selectionBehavior=QTableView.SelectRows,
            editTriggers=QTableView.NoEditTriggers,
        )
        view.setModel(self._shown)
        view.clicked.connect(self._on_click)
        view.verticalHeader().hide()
        view.verticalHeader().setDefaultSectionSize(round(1.4 * self.fontMetrics().height()))
        view.horizontalHeader().setDefaultAlignment(Qt.AlignLeft)
        view.horizontalHeader().setStretchLastSection(True)
        view.horizontalHeader().setSectionResizeMode(QHeaderView.Interactive)
        for place, sample in enumerate(("A rather long name", "Bag attribute")):
            view.setColumnWidth(place, self.fontMetrics().horizontalAdvance(sample) + 40)
        title = plain_label("Columns. Rules may use those with a tick", bold=True, wrap=False)
        heading = row_of(title, self.filter, self.reset_button)
        heading.layout().setStretch(0, 1)
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(heading)
        layout.addWidget(view)

    def sizeHint(self) -> QSize:
        return QSize(500, 220)

    def show_roles(self, roles: Sequence[ColumnRole], ids: Collection[str]) -> None:
        model, by_name = self.model, {each.name: each for each in roles}
        model.ids = ids
        if roles and by_name.keys() == {each.name for each in model.roles}:
            model.roles = [by_name[each.name] for each in model.roles]
            model.dataChanged.emit(model.index(0, 0), model.index(len(by_name) - 1, 2))
        else:
            model.beginResetModel()
            model.roles = sorted(
                by_name.values(), key=lambda c: (not c.is_guess, [*Role].index(c.role))
            )
            model.endResetModel()
        self.filter.setVisible(len(roles) > _FEW_COLUMNS or bool(self.filter.text()))

    def _column_at(self, index: QModelIndex) -> ColumnRole:
        return self.model.roles[self._shown.mapToSource(index).row()]

    def _on_tick(self, column: ColumnRole, is_used: bool) -> None:
        """For all the selected rows, if this is one of them."""
        selected = [*map(self._column_at, self.view.selectionModel().selectedRows())]
        columns = filter(self.model.can_tick, selected if column in selected else [column])
        self.chosen.emit([(each, Role.FEATURE if is_used else Role.CARRIED) for each in columns])

    def _on_click(self, index: QModelIndex) -> None:
        column = self._column_at(index)
        if TITLES[index.column()] == ROLE and (offered := self.model.offered(column)):
            self.menu.clear()
            for role in offered:
                action = self.menu.addAction(str(role))
                action.setCheckable(True)
                action.setChecked(role == column.role)
                action.triggered.connect(lambda _, role=role: self.chosen.emit([(column, role)]))
            self.menu.popup(
                self.view.viewport().mapToGlobal(self.view.visualRect(index).bottomLeft())
            )
