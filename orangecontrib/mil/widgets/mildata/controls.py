"""The controls in which columns are chosen, and given to the rules or kept from them."""

from collections.abc import Collection, Sequence

from AnyQt.QtCore import QModelIndex, QSize, QSortFilterProxyModel, Qt, Signal
from AnyQt.QtGui import QColor, QStandardItem, QStandardItemModel
from AnyQt.QtWidgets import (
    QComboBox,
    QHBoxLayout,
    QLineEdit,
    QListView,
    QPushButton,
    QSizePolicy,
    QToolButton,
    QVBoxLayout,
    QWidget,
)
from Orange.data import StringVariable, Variable
from Orange.widgets.gui import attributeIconDict
from Orange.widgets.utils.itemmodels import VariableListModel
from orangewidget.utils.combobox import ComboBoxSearch

from orangecontrib.mil.widgets.common.theme import plain_label, set_text_colour


class GuessNotice(QWidget):
    """Says that the control above it shows a guess, and lets the user confirm it."""

    def __init__(self) -> None:
        super().__init__()
        label = plain_label("A guess. Is it right?", scale=0.9, bold=True, wrap=False)
        set_text_colour(label, QColor("#d4700c"))
        self.button = QPushButton("Confirm", autoDefault=False)
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(label, 1)
        layout.addWidget(self.button)


class Unfolder(QToolButton):
    """Shows and hides `part`."""

    def __init__(self, text: str, part: QWidget) -> None:
        super().__init__(
            text=text, checkable=True, autoRaise=True, toolButtonStyle=Qt.ToolButtonTextBesideIcon
        )
        self._part = part
        self.toggled.connect(self._show)
        self._show(False)

    def _show(self, is_open: bool) -> None:
        self.setArrowType(Qt.DownArrow if is_open else Qt.RightArrow)
        self._part.setVisible(is_open)


class ColumnCombo(ComboBoxSearch):
    """Chooses a column by name, or "" for none. A chosen column that is gone stays on show."""

    chosen = Signal(str)

    def __init__(self, placeholder: str) -> None:
        super().__init__(
            minimumContentsLength=16,
            sizeAdjustPolicy=QComboBox.AdjustToMinimumContentsLengthWithIcon,
        )
        self._names = [""]
        self.setModel(VariableListModel([None], placeholder=placeholder, parent=self))
        self.activated.connect(lambda index: self.chosen.emit(self._names[index]))

    def offer(self, columns: Sequence[Variable], current: str) -> None:
        self._names = ["", *(var.name for var in columns)]
        entries = [None, *columns]
        if current not in self._names:
            self._names.append(current)
            entries.append(StringVariable(f"{current} (missing)"))
        self.model().wrap(entries)
        self.setCurrentIndex(self._names.index(current))


class IdChooser(QWidget):
    """A combo for each column of the bag id, and one more to add another."""

    chosen = Signal(tuple)

    def __init__(self) -> None:
        super().__init__()
        self.combos: list[ColumnCombo] = []
        self._names: tuple[str, ...] = ()
        QVBoxLayout(self).setContentsMargins(0, 0, 0, 0)
        self.offer([], ())

    def offer(
        self, columns: Sequence[Variable], names: tuple[str, ...], n_parts: int | None = None
    ) -> None:
        """If the id must have `n_parts`, no further column is offered."""
        self._names = names
        n_combos = len(names) + 1 if n_parts is None else max(n_parts, len(names), 1)
        while len(self.combos) < n_combos:
            self._add_combo()
        for place, combo in enumerate(self.combos):
            combo.setVisible(place < n_combos)
            current = names[place] if place < len(names) else ""
            combo.offer([v for v in columns if v.name == current or v.name not in names], current)

    def _add_combo(self) -> None:
        place = len(self.combos)
        combo = ColumnCombo("(no further column)" if place else "(choose a column)")
        if place:
            combo.setToolTip("For an id of several columns, such as patient and slide.")
        combo.chosen.connect(lambda name: self._choose(place, name))
        self.combos.append(combo)
        self.layout().addWidget(combo)

    def _choose(self, place: int, name: str) -> None:
        names = (*self._names[:place], name, *self._names[place + 1 :])
        if any(names):
            self._names = tuple(dict.fromkeys(filter(None, names)))
            self.chosen.emit(self._names)
        else:  # bags need an id, so the last column can be replaced but not removed
            self.combos[0].setCurrentText(self._names[0] if self._names else "")


# --- The list in which columns are given to the rules, or kept from them

_NAME, _IS_IN_SHEET = Qt.UserRole + 1, Qt.UserRole + 2
_FEW_COLUMNS = 8


class FeatureList(QWidget):
    """A tick for each column that rules may use: those of the rows, then the sheet's."""

    ticked = Signal(list, list, bool)  # names of the rows' columns, of the sheet's; on or off

    def __init__(self) -> None:
        super().__init__()
        self.model = QStandardItemModel(self)
        self.model.itemChanged.connect(self._tick)
        self._shown = QSortFilterProxyModel(self, filterCaseSensitivity=Qt.CaseInsensitive)
        self._shown.setSourceModel(self.model)
        self._entries: list[tuple[str, str, bool]] = []
        self._is_filling = False
        self.filter = QLineEdit(placeholderText="Filter…", clearButtonEnabled=True)
        self.filter.textChanged.connect(self._shown.setFilterFixedString)
        self.view = QListView(
            uniformItemSizes=True,
            iconSize=QSize(14, 14),
            textElideMode=Qt.ElideMiddle,
            selectionMode=QListView.ExtendedSelection,
            editTriggers=QListView.NoEditTriggers,
            horizontalScrollBarPolicy=Qt.ScrollBarAlwaysOff,
            toolTip="A column without a tick stays with the instances or the bags, for plots.\n"
            "To tick several at once, select them first.",
        )
        self.view.setModel(self._shown)
        self.view.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Ignored)
        self.view.setMinimumHeight(4 * self.fontMetrics().height())
        layout = QVBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.filter)
        layout.addWidget(self.view, 1)

    def offer(
        self,
        features: Sequence[Variable],
        ignored: Collection[str],
        of_sheet: Sequence[Variable],
        covariates: Sequence[str],
    ) -> None:
        """A covariate that is gone stays on show, so that its tick can be taken off."""
        present = {var.name for var in of_sheet}
        lost = [StringVariable(name) for name in covariates if name not in present]
        variables = [*features, *of_sheet, *lost]
        entries = [(var.name, var.name, False) for var in features]
        entries += [(var.name, f"{var.name} (from Labels)", True) for var in of_sheet]
        entries += [(var.name, f"{var.name} (missing)", True) for var in lost]
        self._is_filling = True
        if entries != self._entries:  # else the list stays where it was scrolled to
            self._entries = entries
            self.model.clear()
            self.model.appendColumn([_item(*entry) for entry in entries])
        for row, ((name, _, is_in_sheet), var) in enumerate(zip(entries, variables, strict=True)):
            is_used = name in covariates if is_in_sheet else name not in ignored
            self.model.item(row).setCheckState(Qt.Checked if is_used else Qt.Unchecked)
            self.model.item(row).setIcon(attributeIconDict[var])
        self._is_filling = False
        self.filter.setVisible(len(entries) > _FEW_COLUMNS or bool(self.filter.text()))

    def _tick(self, item: QStandardItem) -> None:
        if self._is_filling:
            return
        selected: list[QModelIndex] = self.view.selectedIndexes()
        items = [self.model.itemFromIndex(self._shown.mapToSource(index)) for index in selected]
        items = items if any(other is item for other in items) else [item]
        state, self._is_filling = item.checkState(), True
        for other in items:
            other.setCheckState(state)
        self._is_filling = False
        own = [other.data(_NAME) for other in items if not other.data(_IS_IN_SHEET)]
        of_sheet = [other.data(_NAME) for other in items if other.data(_IS_IN_SHEET)]
        self.ticked.emit(own, of_sheet, state == Qt.Checked)


def _item(name: str, text: str, is_in_sheet: bool) -> QStandardItem:
    item = QStandardItem(text)
    item.setCheckable(True)
    item.setData(name, _NAME)
    item.setData(is_in_sheet, _IS_IN_SHEET)
    return item
