"""Controls that each edit one option of a learner, in the learner's own terms."""

from typing import Any, cast

from AnyQt.QtCore import QSignalBlocker, Qt, Signal
from AnyQt.QtWidgets import QCheckBox, QComboBox, QDoubleSpinBox, QLineEdit, QVBoxLayout, QWidget

from orangecontrib.mil.learners.options import Between, OneOf


class NumberField(QDoubleSpinBox):
    """A whole number if `low` is one. `lowest` is a text and an option for the lowest position."""

    edited = Signal(object)

    def __init__(
        self,
        low: float,
        high: float,
        *,
        suffix: str = "",
        lowest: tuple[str, Any] | None = None,
    ) -> None:
        super().__init__(suffix=suffix, keyboardTracking=False, alignment=Qt.AlignRight)
        self._kind, self._lowest = type(low), lowest
        self._scale = 100 if suffix == "%" else 1
        self.setDecimals(0 if self._kind is int else 1 if suffix == "%" else 2)
        self.setRange(low * self._scale, high * self._scale)
        self.setSpecialValueText(lowest[0] if lowest else "")
        self.valueChanged.connect(self._on_value)

    def _on_value(self, value: float) -> None:
        if self._lowest and value == self.minimum():
            self.edited.emit(self._lowest[1])
        else:
            self.edited.emit(self._kind(round(value / self._scale, 6)))

    def show_option(self, option: Any) -> None:
        is_lowest = self._lowest and option == self._lowest[1]
        with QSignalBlocker(self):
            self.setValue(self.minimum() if is_lowest else option * self._scale)


class ChoiceField(QComboBox):
    """One of the keys of `texts`."""

    edited = Signal(object)

    def __init__(self, texts: dict[Any, str]) -> None:
        super().__init__(
            minimumContentsLength=16,
            sizeAdjustPolicy=QComboBox.AdjustToMinimumContentsLengthWithIcon,
        )
        self.offer(texts)
        self.activated.connect(lambda index: self.edited.emit(self._options[index]))

    def offer(self, texts: dict[Any, str]) -> None:
        self._options = list(texts)
        self.clear()
        self.addItems(texts.values())

    def show_option(self, option: Any) -> None:
        self.setCurrentIndex(self._options.index(option))

    def text(self) -> str:
        return self.currentText()


class SubsetField(QWidget):
    """One or more of the keys of `texts`."""

    edited = Signal(object)

    def __init__(self, texts: dict[str, str]) -> None:
        super().__init__()
        self.boxes = {option: QCheckBox(text) for option, text in texts.items()}
        layout = QVBoxLayout(self, spacing=2)
        layout.setContentsMargins(0, 0, 0, 0)
        for box in self.boxes.values():
            layout.addWidget(box)
            box.clicked.connect(lambda: self.edited.emit(self._checked()))

    def _checked(self) -> tuple[str, ...]:
        return tuple(option for option, box in self.boxes.items() if box.isChecked())

    def show_option(self, options: tuple[str, ...]) -> None:
        for option, box in self.boxes.items():
            box.setChecked(option in options)
            box.setEnabled(options != (option,))

    def text(self) -> str:
        return ", ".join(self.boxes[option].text() for option in self._checked())


class TextField(QLineEdit):
    """None while it is empty."""

    edited = Signal(object)

    def __init__(self, example: str) -> None:
        super().__init__(placeholderText=example)
        self.editingFinished.connect(self._on_finished)

    def _on_finished(self) -> None:
        if self.isModified():
            self.setModified(False)
            self.edited.emit(self.text().strip() or None)

    def show_option(self, option: str | None) -> None:
        self.setText(option or "")


Field = Any  # a widget with the signal `edited`, and the methods `show_option` and `text`


def field_for(check: Between | OneOf) -> Field:
    """With the limits or the choices that a learner declares for an option."""
    return (
        NumberField(*check) if isinstance(check, Between) else ChoiceField(cast(dict, check.names))
    )
