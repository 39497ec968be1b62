"""The Bags tab: from the confusion matrix to a list of bags, and from a bag to its instances."""

from collections.abc import Collection, Sequence

from AnyQt.QtCore import QRectF, QSize, Qt, Signal
from AnyQt.QtGui import QPainter, QPaintEvent, QPen
from AnyQt.QtWidgets import (
    QAbstractButton,
    QGridLayout,
    QSizePolicy,
    QSplitter,
    QTableView,
    QVBoxLayout,
    QWidget,
)

from orangecontrib.mil.report.bag_sets import BagSet, Outcome
from orangecontrib.mil.report.explanations import Explainer, Explanation, explainer_of
from orangecontrib.mil.report.label_wording import OUTCOME_TONES
from orangecontrib.mil.report.listing import Listing
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.widgets.common.theme import (
    COLOURS,
    column_of,
    faded,
    plain_label,
    plain_tip,
    styled_font,
)
from orangecontrib.mil.widgets.viewer.table import ItemsTable


class Cell(QAbstractButton):
    def __init__(self, outcome: Outcome) -> None:
        super().__init__(checkable=True, cursor=Qt.PointingHandCursor)
        self.setFocusPolicy(Qt.TabFocus)
        self.setSizePolicy(QSizePolicy.Expanding, QSizePolicy.Fixed)
        self.setAccessibleName(str(outcome))
        self.setToolTip("Click to select these bags, and again to list all")
        self.outcome = outcome

    def sizeHint(self) -> QSize:
        metrics = self.fontMetrics()
        return QSize(metrics.horizontalAdvance("false alarm") + 8, round(2.9 * metrics.height()))

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, ink = QPainter(self), self.palette().text().color()
        painter.setRenderHint(QPainter.Antialiasing)
        box = QRectF(self.rect()).adjusted(1, 1, -1, -1)
        strength = 0.08 if self.text() == "0" else 0.42 if self.isChecked() else 0.24
        painter.setBrush(faded(COLOURS[OUTCOME_TONES[self.outcome]], strength))
        style = Qt.SolidLine if self.isChecked() else Qt.DotLine if self.hasFocus() else Qt.NoPen
        painter.setPen(QPen(ink, 1.5, style))
        painter.drawRoundedRect(box, 4, 4)
        painter.setPen(ink)
        box.adjust(0, 2, 0, -3)
        painter.setFont(styled_font(self, scale=0.9))
        painter.drawText(box, Qt.AlignHCenter | Qt.AlignBottom, self.outcome.word)
        painter.setFont(styled_font(self, scale=1.4, bold=True))
        painter.drawText(box, Qt.AlignHCenter | Qt.AlignTop, self.text())


class ConfusionMatrix(QWidget):
    picked = Signal(object)  # An Outcome, or None when the picked cell is clicked again.

    def __init__(self) -> None:
        super().__init__()
        self.cells = {outcome: Cell(outcome) for outcome in Outcome}
        self._labels = [plain_label(scale=0.9, wrap=False) for _ in range(5)]
        layout = QGridLayout(self, spacing=2)
        layout.setContentsMargins(0, 0, 0, 0)
        for label, place in zip(
            self._labels, [(0, 1), (0, 2), (1, 0), (2, 0), (3, 0)], strict=True
        ):
            label.setAlignment(Qt.AlignCenter if place[0] == 0 else Qt.AlignRight | Qt.AlignVCenter)
            layout.addWidget(label, *place)
        for outcome, cell in self.cells.items():
            layout.addWidget(cell, 1 + outcome // 2, 1 + outcome % 2)
            cell.clicked.connect(self._on_click)

    def show_tally(self, tally: Sequence[int], classes: Sequence[str], on: Outcome | None) -> None:
        metrics = self.fontMetrics()
        for label, verb, name in zip(
            self._labels,
            ["Called", "Called", "Is", "Is", "No"],
            [*classes, *classes, "label"],
            strict=True,
        ):
            label.setText(
                f"{verb}\n{metrics.elidedText(name, Qt.ElideRight, 5 * metrics.height())}"
            )
            label.setToolTip(plain_tip(f"{verb} {name}"))
        for outcome, cell in self.cells.items():
            cell.setText(f"{tally[outcome]:,}")
            cell.setChecked(outcome == on)
        self.cells[Outcome.NO_ANSWER].setVisible(bool(tally[Outcome.NO_ANSWER]))
        unlabelled = (Outcome.UNLABELLED_FLAGGED, Outcome.UNLABELLED_PASSED)
        for part in (self._labels[-1], *(self.cells[outcome] for outcome in unlabelled)):
            part.setVisible(any(tally[outcome] for outcome in unlabelled))

    def _on_click(self, checked: bool) -> None:
        self.picked.emit(self.sender().outcome if checked else None)


# --- The tab


class BagsPanel(QWidget):
    """`outcome` and `selected_ids` are the user's selection, which outlives a change of rule."""

    selection_changed = Signal()
    rule_picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.outcome: Outcome | None = None
        self.selected_ids: Collection[str] = ()
        self._shown: tuple[Explainer, ScoredRule, BagSet] | None = None

        self.matrix = ConfusionMatrix()
        self.matrix.picked.connect(self._on_cell)
        self.bags = ItemsTable(QTableView.ExtendedSelection)
        self.bags.picked.connect(self._on_bags)
        self.score_story, self.story = plain_label(), plain_label()
        self.score = ItemsTable(QTableView.SingleSelection)
        self.score.picked.connect(self._on_score_rule)
        self.instances = ItemsTable(QTableView.NoSelection)
        self.hint = plain_label("Connect bags to Data to see which of them are found, and why.")

        self._parts = QSplitter(childrenCollapsible=False)
        self._parts.addWidget(column_of(self.matrix, self.bags))
        self._parts.addWidget(column_of(self.score_story, self.score, self.story, self.instances))
        self._parts.setStretchFactor(1, 1)
        self._parts.setSizes([15 * self.fontMetrics().height(), 400])
        layout = QVBoxLayout(self)
        layout.addWidget(self.hint)
        layout.addWidget(self._parts)

    def show_rule(self, review: Review, scored: ScoredRule, bags: BagSet | None) -> None:
        are_new = bags and (self._shown is None or bags is not self._shown[2])
        is_same = self._shown and self._shown[0].review is review  # it remembers the last bag
        explainer = self._shown[0] if self._shown and is_same else explainer_of(review)
        self._shown = (explainer, scored, bags) if bags else None
        self.hint.setVisible(bags is None)
        self._parts.setVisible(bags is not None)
        self._list_bags()
        if bags and are_new:
            self.bags.make_room_for(bags.ids)

    @property
    def selected(self) -> list[int]:
        return self.bags.selected_items()

    @property
    def bag_set(self) -> BagSet | None:
        return self._shown[2] if self._shown else None

    def select_bag(self, bag: int) -> None:
        if self._shown:
            self.outcome, self.selected_ids = None, [self._shown[2].ids[bag]]
            self._list_bags()
            self.selection_changed.emit()

    def clear(self) -> None:
        self._shown = None
        self._list_bags()

    def _list_bags(self) -> None:
        if self._shown is None:
            self.bags.show_listing(Listing())
            self._show_bag()
            return
        (explainer, scored, bags), review = self._shown, self._shown[0].review
        verdicts, ids = review.verdicts(bags, scored.rule), set(self.selected_ids)
        self.outcome = self.outcome if review.words.has_outcomes else None
        self.matrix.setVisible(review.words.has_outcomes)
        self.matrix.show_tally(verdicts.tally, (review.target, review.words.other), self.outcome)
        self.bags.show_listing(explainer.bag_listing(bags, verdicts, self.outcome))
        self.bags.select(lambda bag: bags.ids[bag] in ids)
        self._show_bag()

    def _show_bag(self) -> None:
        """The first selected bag, or else the first in the list."""
        listed = self.bags.selected_items() or self.bags.items
        if self._shown is None or not listed:
            self.story.setText("No bags are in this cell.")
            self.instances.show_listing(Listing())
            self._show_score(None)
            return
        (explainer, scored, bags), bag = self._shown, listed[0]
        story, listing = explainer.instances(bags, bag, scored)
        self.instances.show_listing(listing)
        self.story.setText(story)
        self._show_score(explainer.total(bags, bag))
        self.score.select(lambda number: number == scored.number)

    def _show_score(self, total: Explanation | None) -> None:
        for part in (self.score_story, self.score):
            part.setVisible(total is not None)
        story, listing = total or ("", Listing())
        self.score_story.setText(story)
        self.score.show_listing(listing)

    def _on_cell(self, outcome: Outcome | None) -> None:
        self.outcome, self.selected_ids = outcome, ()
        self._list_bags()
        self.selection_changed.emit()

    def _on_bags(self, picked: list[int]) -> None:
        if self._shown:
            self.selected_ids = [self._shown[2].ids[bag] for bag in picked]
            self._show_bag()
            self.selection_changed.emit()

    def _on_score_rule(self, numbers: list[int]) -> None:
        if self._shown and numbers:
            self.rule_picked.emit(self._shown[0].review.rules[numbers[0]])
