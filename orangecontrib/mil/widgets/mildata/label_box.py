"""What a label becomes: classes with a positive one, a number, its halves, or a time."""

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import QLocale, QSize, Qt, Signal
from AnyQt.QtGui import QMouseEvent
from AnyQt.QtWidgets import QComboBox, QFormLayout, QLineEdit, QSizePolicy, QWidget

from orangecontrib.mil.bags.building.column_roles import Role
from orangecontrib.mil.bags.labels.numbers import are_wild
from orangecontrib.mil.bags.target import evident_target, marked_target
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.texts import is_plain_number
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import BLUE, TARGET, faded
from orangecontrib.mil.widgets.mildata.choices import CLASSES, CUT, NUMBER, SURVIVAL
from orangecontrib.mil.widgets.mildata.controls import GuessNotice
from orangecontrib.mil.widgets.mildata.job import Product

KINDS = {CLASSES: "Classes", NUMBER: "A number", CUT: "Cut in two", SURVIVAL: "Time to an event"}
MOST_BINS = 30


class LabelRows(QWidget):
    """Adds its rows to a form. `chosen` gives the fields of `Choices` that the user changed."""

    chosen = Signal(dict)

    def __init__(self, form: QFormLayout) -> None:
        super().__init__(form.parentWidget(), visible=False)
        self._form, self._cut = form, ""
        narrow = {"sizeAdjustPolicy": QComboBox.AdjustToMinimumContentsLengthWithIcon}
        self.kind_combo = QComboBox(toolTip="What the label's numbers stand for.", **narrow)
        self.kind_combo.addItems(KINDS.values())
        self.kind_combo.activated.connect(self._on_kind)
        self._event, self._event_values = "", tuple[str, ...]()
        self.event_combo = QComboBox(toolTip="At any other value, the time is censored.", **narrow)
        self.event_combo.activated.connect(
            lambda i: self.chosen.emit({"event": self._event, "event_value": self._event_values[i]})
        )
        for combo in (self.kind_combo, self.event_combo):
            combo.setMinimumContentsLength(14)
        self.cut_edit = QLineEdit(toolTip="Type it here, or click or drag in the histogram.")
        self.cut_edit.setSizePolicy(QSizePolicy.Ignored, QSizePolicy.Fixed)
        self.cut_edit.editingFinished.connect(self._on_typed)
        self.histogram = LabelPlot()
        self.histogram.cut.connect(lambda value: self.chosen.emit({"at_least": value}))
        tip = "The class whose bags contain something that the other bags lack."
        self.target_combo, self.target_hint = QComboBox(toolTip=tip, **narrow), GuessNotice()
        for signal in (self.target_combo.activated, self.target_hint.button.clicked):
            signal.connect(
                lambda: self.chosen.emit({"target_class": self.target_combo.currentText()})
            )
        form.setRowWrapPolicy(QFormLayout.WrapLongRows)
        form.addRow("Take as:", self.kind_combo)
        form.addRow("The event is:", self.event_combo)
        form.addRow("Cut at:", self.cut_edit)
        form.addRow("Positive class:", self.target_combo)
        form.addRow(self.target_hint)

    def show_product(self, product: Product, mixed_labels: str) -> None:
        kind, cut = product.label_as, product.at_least
        for field, is_shown in (
            (self.kind_combo, bool(kind)),
            (self.cut_edit, cut is not None),
            (self.event_combo, bool(product.event_values)),
            (self.target_combo, kind not in (NUMBER, SURVIVAL)),
        ):
            field.setVisible(is_shown)
            self._form.labelForField(field).setVisible(is_shown)
        self.kind_combo.setCurrentText(KINDS.get(kind, ""))
        self._event = next((each.name for each in product.roles if each.role == Role.EVENT), "")
        self._event_values = product.event_values
        self.event_combo.clear()
        self.event_combo.addItems(f"{self._event} = {value}" for value in product.event_values)
        self._cut = "" if cut is None else number_text(cut)
        self.cut_edit.setText(self._cut)
        self.histogram.show_labels(product.numbers, cut)
        self._show_target(product, mixed_labels)

    def _on_kind(self, index: int) -> None:
        changes: dict[str, str | None] = {"label_as": (kind := [*KINDS][index])}
        if kind == SURVIVAL and not self._event:
            changes["event"] = None
        elif kind in (CLASSES, NUMBER) and self._event:
            changes["event"] = ""
        self.chosen.emit(changes)

    def _show_target(self, product: Product, mixed_labels: str) -> None:
        classes, bags = product.classes, product.bags
        matters = len(classes) == 2 or (len(classes) > 2 and mixed_labels == "any")
        target = evident_target(bags.domain.class_var) if bags is not None and matters else None
        self.target_combo.clear()
        self.target_combo.addItems(classes if matters or len(classes) < 2 else ["(each in turn)"])
        if matters:
            self.target_combo.setCurrentIndex(classes.index(target) if target in classes else -1)
        self.target_combo.setEnabled(matters)
        marked = marked_target(bags.domain.class_var) if bags is not None and target else None
        self.target_hint.setVisible(bool(marked and marked.guess))

    def _on_typed(self) -> None:
        """With a point, or as the user's locale writes it. Anything else is taken back."""
        text = self.cut_edit.text().strip().replace(QLocale().decimalPoint(), ".")
        if is_plain_number(text) and text != self._cut:
            self._cut = text
            self.chosen.emit({"at_least": float(text)})
        else:
            self.cut_edit.setText(self._cut)


class LabelPlot(StillPlot):
    """A histogram of the bags' labels, without wild ones. A cut is set by clicking or dragging."""

    cut = Signal(float)

    def __init__(self) -> None:
        super().__init__(bottom="Label", left="Bags")
        self._labels, self._line = np.empty(0), None

    def show_labels(self, labels: np.ndarray | None, cut: float | None) -> None:
        self.plotItem.clear()
        self._labels, self._line = np.empty(0) if labels is None else labels, None
        self.setVisible(bool(len(self._labels)))
        self.viewport().setCursor(Qt.ArrowCursor if cut is None else Qt.SplitHCursor)
        if not len(self._labels):
            return
        tame = self._labels[~are_wild(self._labels)]
        heights, edges = np.histogram(tame, min(MOST_BINS, 5 + len(tame) // 8))
        bars = {"x0": edges[:-1], "x1": edges[1:], "height": heights}
        self.plotItem.addItem(pg.BarGraphItem(**bars, brush=faded(BLUE, 0.6), pen=BLUE))
        self.plotItem.setRange(xRange=edges[[0, -1]], yRange=(0, heights.max()), padding=0.03)
        self._decimals = 2 - int(np.floor(np.log10((edges[-1] - edges[0]) * 3)))
        self.show_title(
            f"From {tame.min():.4g} to {tame.max():.4g}, with a median of {np.median(tame):.4g}"
        )
        if cut is not None:
            self._line = pg.InfiniteLine(pen=pg.mkPen(TARGET, width=3))
            self.plotItem.addItem(self._line)
            self._move(cut)

    def mouseMoveEvent(self, event: QMouseEvent) -> None:
        if self._line is not None and event.buttons() & Qt.LeftButton:
            place = self.plotItem.vb.mapSceneToView(self.mapToScene(event.pos())).x()
            self._move(
                round(float(np.clip(place, *self.plotItem.vb.viewRange()[0])), self._decimals)
            )

    mousePressEvent = mouseMoveEvent

    def mouseReleaseEvent(self, event: QMouseEvent) -> None:
        if self._line is not None and event.button() == Qt.LeftButton:
            self.cut.emit(self._line.value())

    def _move(self, cut: float) -> None:
        assert self._line is not None
        self._line.setValue(cut)
        below = np.count_nonzero(self._labels < cut)
        self.show_title(
            f"{below:,} below {number_text(cut)}, and {len(self._labels) - below:,} at least that. "
            "Drag the line to cut elsewhere."
        )

    def sizeHint(self) -> QSize:
        return QSize(300, 150)
