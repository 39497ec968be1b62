"""The viewer's tabs of text and tables: Conditions, Alternatives, Search and Trust."""

from functools import partial
from html import escape
from typing import Any

from AnyQt.QtCore import Qt, Signal
from AnyQt.QtWidgets import (
    QCheckBox,
    QHBoxLayout,
    QLabel,
    QPushButton,
    QSpinBox,
    QTableView,
    QVBoxLayout,
    QWidget,
)
from Orange.data import Table

from orangecontrib.mil.bags.folds import batch_column
from orangecontrib.mil.evaluation.cross_validation import REPEATS
from orangecontrib.mil.report import trust
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.checks import (
    Chance,
    Folds,
    against_chance,
    cross_validate,
    takes_seconds,
)
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.listing import Listing
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.rule_listings import (
    alternative_listing,
    condition_listing,
    share_listing,
)
from orangecontrib.mil.report.wording import BAGS_OF, recurring_heading
from orangecontrib.mil.widgets.common.background import Job, JobButton
from orangecontrib.mil.widgets.common.theme import (
    GREY,
    TARGET,
    column_of,
    plain_label,
    row_of,
    styled_font,
)
from orangecontrib.mil.widgets.viewer.plots import NullPlot, ProgressPlot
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
        self.heading.setText(description_of(review).rule_reading(scored))
        self.table.show_listing(condition_listing(scored.rule, review.bag_sets.get(source)))
        if source not in review.bag_sets:
            self.key.setText("Connect bags to Data to see what each condition does.")
        elif review.bag_sets[source].labelled.any():
            self.key.setText(
                f"In {BAGS_OF[source]}: <font color='{TARGET.name()}'>▲</font> "
                f'"{escape(review.words.positive_name)}" bags, '
                f"<font color='{GREY.name()}'>▼</font> the others. {SOLID_BARS}"
            )
        else:
            self.key.setText(SOLID_BARS)


# --- The tab that lists the rules which do as well as the model's own

HEADING = (
    "These rules do as well on the training bags as the model's own (★), each with another "
    "feature. So the data do not single out the feature that is swapped. Click a rule to use it."
)


class AlternativesPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.table = ItemsTable(QTableView.SingleSelection, sortable=False, lines=(1.5, 2.6))
        self.table.setWordWrap(True)
        layout = QVBoxLayout(self)
        layout.addWidget(plain_label(HEADING))
        layout.addWidget(self.table)

    def show_review(self, review: Review) -> None:
        self.table.show_listing(alternative_listing(review) if review.alternatives else Listing())


# --- How the model came about: the search's progress, and the features that recur over folds


class SearchPanel(QWidget):
    def __init__(self) -> None:
        super().__init__()
        self.heading, self.folds_heading = plain_label(), plain_label()
        self.progress = ProgressPlot()
        self.importances = ItemsTable(QTableView.NoSelection)
        self.recurring = ItemsTable(QTableView.NoSelection)
        layout = QHBoxLayout(self)
        layout.addWidget(column_of(self.heading, self.progress, self.importances), 1)
        layout.addWidget(column_of(self.folds_heading, self.recurring), 1)

    def show_review(self, review: Review, folds: Any) -> None:
        """`folds` is the result of cross-validation, if there is one."""
        origin = description_of(review).origin
        self.heading.setText(origin.heading)
        self.progress.setVisible(origin.history is not None)
        self.progress.show_history(origin.history or ())
        self.importances.setVisible(origin.importances is not None)
        shares = origin.importances or {}
        self.importances.show_listing(share_listing(shares, "Importance", Source.TRAINING))
        self.folds_heading.setText(recurring_heading(review, folds))
        shares = folds.feature_frequency if folds else {}
        self.recurring.show_listing(share_listing(shares, "Folds", Source.FOLDS))


# --- The Trust tab: repeated cross-validation, and the test against chance


class TrustPanel(QWidget):
    """Owns both results. `shortcut` is a second Cross-validate button, for the card of figures."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__()
        self._job: tuple[Any, Table | None] = (None, None)
        self._is_new = False  # whether the job is yet to be started by itself
        self.repeats = QSpinBox(minimum=1, maximum=int(REPEATS.high), accessibleName="Repeats")
        self.permutations = QSpinBox(
            minimum=20, maximum=10_000, singleStep=100, value=200, accessibleName="Permutations"
        )
        self.by_batch = QCheckBox("Hold out each batch in turn", visible=False)
        self.by_batch.toggled.connect(self.repeats.setDisabled)
        self.folds_button = JobButton("Cross-validate", self._plan_folds)
        self.chance_button = JobButton(
            "Test", lambda: partial(against_chance, *self._job, self.permutations.value())
        )
        self.shortcut = QPushButton(self.folds_button.text(), autoDefault=False)
        self.shortcut.clicked.connect(self.folds_button.start_or_stop)
        self.folds_button.relabelled.connect(self.shortcut.setText)
        self.spread, self.verdict = plain_label(), plain_label()
        self.fold_rules = ItemsTable(QTableView.NoSelection, lines=(2.4, 2.4))
        self.fold_rules.setWordWrap(True)
        self.null_plot = NullPlot()
        layout = QHBoxLayout(self, spacing=14)
        for title, spin, button, *shown in (
            (
                "Is it steady?",
                self.repeats,
                self.folds_button,
                self.by_batch,
                self.spread,
                self.fold_rules,
            ),
            (
                "Is it more than chance?",
                self.permutations,
                self.chance_button,
                self.verdict,
                self.null_plot,
            ),
        ):
            button.changed.connect(self.changed)
            controls = row_of(plain_label(spin.accessibleName(), wrap=False), spin, button)
            controls.layout().addStretch()
            column = column_of(plain_label(title, bold=True), controls, *shown)
            column.layout().setStretchFactor(shown[-1], 1)
            column.layout().addStretch()
            layout.addWidget(column, 1)

    @property
    def folds(self) -> Folds | None:
        return self.folds_button.result

    @property
    def chance(self) -> Chance | None:
        return self.chance_button.result

    def _plan_folds(self) -> Job:
        return partial(cross_validate, *self._job, self.repeats.value(), self.by_batch.isChecked())

    def set_job(self, learner: Any, bags: Table | None) -> None:
        if learner is not self._job[0] or bags is not self._job[1]:
            self._job, self._is_new = (learner, bags), True
            self.by_batch.setChecked(False)
            self.by_batch.setVisible(bags is not None and bool(batch_column(bags)))
            self.folds_button.forget()
            self.chance_button.forget()

    def offer(self, is_possible: bool, folds: Folds | None, chance: Chance | None) -> None:
        """`folds` and `chance` are what earlier runs of the same job gave."""
        for button in (self.folds_button, self.chance_button, self.shortcut):
            button.setEnabled(is_possible)
        if folds and not self.folds:
            self.folds_button.result = folds
            self.repeats.setValue(folds.result.n_repeats)
            self.by_batch.setChecked(folds.by_batch)
        if chance and not self.chance:
            self.chance_button.result = chance
            self.permutations.setValue(len(chance.result.null))
        if is_possible and self._is_new and not self.folds and takes_seconds(*self._job):
            self._is_new = False
            self.folds_button.start_unasked()

    def show_results(self, review: Review, validation: Any) -> None:
        """`validation` is the part of `folds` that concerns the class under review."""
        self.shortcut.setHidden(validation is not None)
        spread = review.words.spread(validation) if validation else trust.FOLDS_TO_COME
        self.spread.setText(f"{spread} {trust.compared_within(review)}".strip())
        self.fold_rules.show_listing(trust.fold_rules(validation))
        self.fold_rules.setVisible(bool(self.fold_rules.items))
        self.verdict.setText(trust.chance_verdict(self.chance, self.folds))
        self.null_plot.setVisible(self.chance is not None)
        if self.chance:
            self.null_plot.show_test(self.chance.result)

    def shutdown(self) -> None:
        self.folds_button.shutdown()
        self.chance_button.shutdown()
