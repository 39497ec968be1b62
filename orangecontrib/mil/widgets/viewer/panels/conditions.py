"""The tab that lists a rule's conditions."""

from html import escape

from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QLabel, QTableView, QVBoxLayout, QWidget

from orangecontrib.mil.explain.bags import Source
from orangecontrib.mil.explain.listings.conditions import condition_listing
from orangecontrib.mil.explain.picks import ScoredRule
from orangecontrib.mil.explain.review import Review
from orangecontrib.mil.explain.wording import BAGS_OF
from orangecontrib.mil.widgets.common.theme import GREY, TARGET, plain_label, styled_font
from orangecontrib.mil.widgets.viewer.table import ItemsTable

SOLID_BARS = "Solid bars meet the condition."


class ConditionsPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.heading = plain_label()
        self.table = ItemsTable(QTableView.NoSelection, sortable=False, lines=(2.4, 4.2))
        self.table.setFocusPolicy(Qt.NoFocus)
        self.table.setWordWrap(True)
        self.key = QLabel(textFormat=Qt.RichText, wordWrap=True)
        self.key.setFont(styled_font(self, scale=0.9))
        layout = QVBoxLayout(self)
        for part in (self.heading, self.table, self.key):
            layout.addWidget(part)

    def show_rule(self, review: Review, scored: ScoredRule, source: Source) -> None:
        self.table.setVisible(scored.is_rule)
        if not scored.is_rule:
            self.heading.setText("Type a rule above, and press Enter.")
            self.key.clear()
            return
        self.heading.setText(review.rule_reading(scored))
        self.table.show_listing(condition_listing(scored.rule, review.bag_sets.get(source)))
        if source not in review.bag_sets:
            self.key.setText("Connect bags to Data to see what each condition does.")
        elif review.bag_sets[source].labelled.any():
            self.key.setText(
                f"In {BAGS_OF[source]}: <font color='{TARGET.name()}'>▲</font> "
                f'"{escape(review.positive_name)}" bags, '
                f"<font color='{GREY.name()}'>▼</font> the others. {SOLID_BARS}"
            )
        else:
            self.key.setText(SOLID_BARS)
