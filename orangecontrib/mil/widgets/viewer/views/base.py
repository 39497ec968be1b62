"""What the views share: a plot that is drawn only when it is looked at, and its controls."""

from collections.abc import Sequence
from typing import ClassVar

from AnyQt.QtCore import QEvent, Signal
from AnyQt.QtGui import QShowEvent
from AnyQt.QtWidgets import QComboBox, QHBoxLayout, QVBoxLayout, QWidget

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.widgets.common.theme import plain_label


class Chooser(QComboBox):
    """One of many names, in a box that is no wider for a long one."""

    def __init__(self) -> None:
        super().__init__(
            minimumContentsLength=8,
            sizeAdjustPolicy=QComboBox.AdjustToMinimumContentsLengthWithIcon,
            maxVisibleItems=20,
        )
        self._names: list[str] = []
        self.view().setUniformItemSizes(True)

    def offer(self, names: Sequence[str], current: int) -> None:
        if list(names) != self._names:
            self._names = list(names)
            self.clear()
            self.addItems(names)
        self.setCurrentIndex(current)


class View(QWidget):
    """`axes` are the two columns that the user chose, in a view that has such a choice."""

    title: ClassVar[str]
    axes_changed = Signal()

    def __init__(self, plot: QWidget) -> None:
        super().__init__()
        self.plot, self.caption = plot, plain_label(scale=0.9)
        self.axes: list[str] = []
        self.axis_boxes: list[Chooser] = []
        self.has_picture = False
        self._shown: tuple[Review, ScoredRule, BagSet] | None = None
        self._is_stale = True
        self._bar, self._controls = QWidget(), QHBoxLayout()
        self._bar.setLayout(self._controls)
        self._controls.setContentsMargins(0, 0, 0, 0)
        layout = QVBoxLayout(self, spacing=3)
        layout.setContentsMargins(6, 4, 6, 3)
        layout.addWidget(self._bar)
        layout.addWidget(plot, 1)
        layout.addWidget(self.caption)
        layout.addStretch()

    def show_rule(self, review: Review, scored: ScoredRule, bags: BagSet | None) -> None:
        self._shown = (review, scored, bags) if bags else None
        self.invalidate()

    def clear(self) -> None:
        self._shown = None
        self._is_stale = True
        self.refresh()

    def invalidate(self) -> None:
        self._is_stale = True
        if self.isVisible():
            self.refresh()

    def refresh(self) -> None:
        if not self._is_stale:
            return
        self._is_stale = self.has_picture = False
        self._forget()
        caption = "Connect bags to Data to see this picture of the rule."
        if self._shown:
            try:
                caption = self._draw(*self._shown)
            except MILError as error:
                caption = str(error)
        self.caption.setText(caption)
        self.plot.setVisible(self.has_picture)
        self._bar.setVisible(bool(self._shown and self._controls.count()))

    def showEvent(self, event: QShowEvent) -> None:
        self.refresh()

    def changeEvent(self, event: QEvent) -> None:
        if event.type() == QEvent.PaletteChange and "_bar" in vars(self):
            self.invalidate()

    def _draw(self, review: Review, scored: ScoredRule, bags: BagSet) -> str:
        """Returns the caption. If it drew a picture, it sets `has_picture`."""
        raise NotImplementedError

    def _forget(self) -> None:
        """Lets go of the bags."""
        raise NotImplementedError

    def _add_chooser(self, label: str) -> Chooser:
        box = Chooser()
        box.setAccessibleName(label)
        self._controls.addWidget(plain_label(label, wrap=False))
        self._controls.addWidget(box, 1)
        return box

    def _add_axes(self) -> None:
        self.axis_boxes = [self._add_chooser("Across"), self._add_chooser("Up")]
        for box in self.axis_boxes:
            box.activated.connect(self._on_axis)

    def _show_axes(self, offered: Sequence[str], axes: Sequence[str]) -> None:
        for box, name in zip(self.axis_boxes, axes or (None, None), strict=True):
            box.offer(offered, -1 if name is None else offered.index(name))

    def _on_axis(self) -> None:
        if all(box.currentIndex() >= 0 for box in self.axis_boxes):
            self.axes = [box.currentText() for box in self.axis_boxes]
            self.invalidate()
            self.axes_changed.emit()
