"""From the confusion matrix to a list of bags, and from a bag to its instances and its score."""

from collections.abc import Collection

from AnyQt.QtCore import Signal
from AnyQt.QtWidgets import QSplitter, QTableView, QVBoxLayout, QWidget

from orangecontrib.mil.explain.bags import BagSet, Outcome
from orangecontrib.mil.explain.listings.listing import Listing
from orangecontrib.mil.explain.picks import ScoredRule
from orangecontrib.mil.explain.review import Account, Review
from orangecontrib.mil.widgets.common.theme import column_of, plain_label
from orangecontrib.mil.widgets.viewer.panels.matrix import ConfusionMatrix
from orangecontrib.mil.widgets.viewer.table import ItemsTable


class BagsPanel(QWidget):
    """`outcome` and `selected_ids` are the user's selection, which outlives a change of rule."""

    selection_changed = Signal()
    rule_picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self.outcome: Outcome | None = None
        self.selected_ids: Collection[str] = ()
        self._shown: tuple[Review, ScoredRule, BagSet] | None = None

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
        self._shown = (review, scored, bags) if bags else None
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
        review, scored, bags = self._shown
        verdicts, ids = review.verdicts(bags, scored.rule), set(self.selected_ids)
        self.outcome = self.outcome if review.has_outcomes else None
        self.matrix.setVisible(review.has_outcomes)
        self.matrix.show_tally(verdicts.tally, (review.target, review.other), self.outcome)
        self.bags.show_listing(review.bag_listing(bags, verdicts, self.outcome))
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
        (review, scored, bags), bag = self._shown, listed[0]
        story, listing = review.instance_account(bags, bag, scored)
        self.instances.show_listing(listing)
        self.story.setText(story)
        self._show_score(review.score_account(bags, bag))
        self.score.select(lambda number: number == scored.number)

    def _show_score(self, account: Account | None) -> None:
        for part in (self.score_story, self.score):
            part.setVisible(account is not None)
        story, listing = account or ("", Listing())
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
            self.rule_picked.emit(self._shown[0].rules[numbers[0]])
