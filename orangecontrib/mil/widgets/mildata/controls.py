"""The controls in which the columns of the bag id and the label are chosen."""

from collections.abc import Sequence

from AnyQt.QtCore import Signal
from AnyQt.QtGui import QColor
from AnyQt.QtWidgets import QComboBox, QHBoxLayout, QPushButton, QVBoxLayout, QWidget
from Orange.data import StringVariable, Variable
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
