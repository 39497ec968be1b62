"""The viewer's panels, laid out and kept in step, and the bar that filters the rules."""

from collections.abc import Sequence
from typing import Any

from AnyQt.QtCore import QSignalBlocker, Qt, Signal
from AnyQt.QtWidgets import (
    QWIDGETSIZE_MAX,
    QCheckBox,
    QComboBox,
    QHBoxLayout,
    QSizePolicy,
    QSpinBox,
    QSplitter,
    QStackedWidget,
    QTableView,
    QTabWidget,
    QWidget,
)

from orangecontrib.mil.report import wording
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.listing import Listing
from orangecontrib.mil.report.picks import Choice
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.trust import cohort_account
from orangecontrib.mil.report.views.overview import risk_groups, scatters_of
from orangecontrib.mil.report.views.places import BagPlaces
from orangecontrib.mil.report.views.scales import in_natural_order
from orangecontrib.mil.report.views.signals import order_of
from orangecontrib.mil.widgets.common.theme import column_of, plain_label, row_of
from orangecontrib.mil.widgets.viewer.bags_tab import BagsPanel
from orangecontrib.mil.widgets.viewer.cards import Card
from orangecontrib.mil.widgets.viewer.front_plot import FrontPlot
from orangecontrib.mil.widgets.viewer.plots import CurvesPlot, FitPlot, ImportancePlot, SurvivalPlot
from orangecontrib.mil.widgets.viewer.rule_box import RuleBox
from orangecontrib.mil.widgets.viewer.table import ItemsTable
from orangecontrib.mil.widgets.viewer.tabs import (
    AlternativesPanel,
    ConditionsPanel,
    SearchPanel,
    TrustPanel,
)
from orangecontrib.mil.widgets.viewer.views.base import View
from orangecontrib.mil.widgets.viewer.views.frequencies import FrequenciesView
from orangecontrib.mil.widgets.viewer.views.gate import GateView
from orangecontrib.mil.widgets.viewer.views.places import MapView
from orangecontrib.mil.widgets.viewer.views.signals import SignalsView


class FilterBar(QWidget):
    """Zero turns a filter off."""

    changed = Signal()

    def __init__(self) -> None:
        super().__init__(toolTip="Show only the rules that meet these limits")
        layout = QHBoxLayout(self, spacing=4)
        layout.setContentsMargins(0, 0, 0, 0)
        self.spins = {
            "max_conditions": self._add("Length ≤", 99, 1, ""),
            "min_sensitivity": self._add("Sensitivity ≥", 100, 5, "%"),
            "min_specificity": self._add("Specificity ≥", 100, 5, "%"),
        }
        layout.addStretch()

    def values(self) -> dict[str, int]:
        return {name: spin.value() for name, spin in self.spins.items()}

    def set_values(self, values: dict[str, int]) -> None:
        for name, value in values.items():
            self.spins[name].setValue(value)

    def _add(self, label: str, highest: int, step: int, suffix: str) -> QSpinBox:
        spin = QSpinBox(maximum=highest, singleStep=step, suffix=suffix, specialValueText="any")
        spin.setAccessibleName(label)
        spin.valueChanged.connect(self.changed)
        self.layout().addWidget(plain_label(label, wrap=False))
        self.layout().addWidget(spin)
        self.layout().addSpacing(6)
        return spin


class Dashboard(QSplitter):
    """Shows what it is told to. The user's pick of a rule goes out as `picked`."""

    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__(childrenCollapsible=False)
        self.class_box = QComboBox(sizePolicy=QSizePolicy(QSizePolicy.Ignored, QSizePolicy.Fixed))
        self._class_row = row_of(plain_label("Rules for class", wrap=False), self.class_box)
        self._class_row.layout().setStretch(1, 1)
        self.front_plot, self.importance_plot = FrontPlot(), ImportancePlot()
        self.fit_plot, self.survival_plot = FitPlot(), SurvivalPlot()
        self.plots = QStackedWidget()
        self._plot_of = {
            "front": self.front_plot,
            "ensemble": self.importance_plot,
            "scores": CurvesPlot(),
            "fit": self.fit_plot,
            "survival": self.survival_plot,
        }
        for plot in self._plot_of.values():
            self.plots.addWidget(plot)
        self.headline = plain_label(bold=True)
        self.cards = {s: Card(s) for s in (Source.FOLDS, Source.TEST, Source.DATA, Source.TRAINING)}
        self.trust = TrustPanel()
        self.cards[Source.FOLDS].layout().addWidget(self.trust.shortcut)
        self.figures_key = plain_label(scale=0.9)

        self.cohort = plain_label(scale=0.9)
        self.align_box = QCheckBox("Align Test Data to the training data")
        self.align_box.setToolTip(
            "Moves each batch's features to where they lay. No label is read."
        )
        self.filters, self.heading = FilterBar(), plain_label()
        self.rules = ItemsTable(QTableView.SingleSelection)
        self.rule_box = RuleBox()
        self.conditions, self.bags, self.search = ConditionsPanel(), BagsPanel(), SearchPanel()
        self.tabs = QTabWidget()
        self.tabs.addTab(self.conditions, "Conditions")
        self.tabs.addTab(self.bags, "Bags")
        self.frequencies, self.gate, self.map = FrequenciesView(), GateView(), MapView()
        self.views: list[View] = [self.frequencies, self.gate, self.map]
        for view in self.views:
            self.tabs.addTab(view, view.title)
        self.tabs.addTab(self.search, "Search")
        self.tabs.addTab(self.trust, "Trust")
        self.alternatives = AlternativesPanel()
        self.tabs.addTab(self.alternatives, "Alternatives")
        self.signals = SignalsView()  # workflows keep the open tab's number, so new ones come last
        self.views.append(self.signals)
        self.tabs.addTab(self.signals, self.signals.title)
        self.source_box = QComboBox(toolTip="The bags shown here and sent to the outputs")
        self.source_box.addItems(["Bags on Data", "Bags on Test Data"])
        self.tabs.setCornerWidget(self.source_box)
        self._lay_out()

        for table in (self.rules, self.alternatives.table):
            table.picked.connect(lambda rules: self.picked.emit(rules[0] if rules else None))
        for signal in (self.front_plot.picked, self.rule_box.picked, self.bags.rule_picked):
            signal.connect(self.picked)
        self.frequencies.plot.bag_picked.connect(self.bags.select_bag)
        self.fit_plot.bag_picked.connect(self.bags.select_bag)
        self.fit_plot.bag_picked.connect(lambda: self.tabs.setCurrentWidget(self.bags))
        self.map.bag_picked.connect(self.bags.select_bag)
        self.signals.bag_picked.connect(self.bags.select_bag)
        self.bags.selection_changed.connect(self._show_selection)

    @property
    def plot_in_view(self) -> tuple[str, QWidget]:
        """That of the open tab if it has one, and else the one on the left, with its name."""
        plots = {"progress": self.search.progress, "chance": self.trust.null_plot}
        tab, left = self.tabs.currentWidget(), self.plots.currentWidget()
        for name, plot in (plots | {view.title: view.plot for view in self.views}).items():
            if tab.isAncestorOf(plot) and plot.isVisibleTo(tab):
                return name, plot
        return next(pair for pair in self._plot_of.items() if pair[1] is left)

    def _lay_out(self) -> None:
        right = QSplitter(Qt.Vertical, childrenCollapsible=False)
        self._above = column_of(self.filters, self.heading, self.rules)
        right.addWidget(self._above)
        right.addWidget(column_of(self.rule_box, self.tabs))
        right.setSizes([170, 500])
        cards = row_of(*self.cards.values())
        for place in range(len(self.cards)):
            cards.layout().setStretch(place, 1)
        left = column_of(
            self._class_row,
            self.headline,
            self.plots,
            cards,
            self.cohort,
            self.align_box,
            self.figures_key,
        )
        left.layout().setStretchFactor(self.plots, 1)
        self.addWidget(left)
        self.addWidget(right)
        self.setSizes([440, 740])

    def show_choice(self, choice: Choice) -> None:
        review = choice.review
        about = description_of(review)
        self.class_box.clear()
        self.class_box.addItems(in_natural_order(list(review.model.per_class)))
        self.class_box.setCurrentIndex(self.class_box.findText(review.target))
        self._class_row.setVisible(bool(review.model.per_class))
        self.plots.setCurrentWidget(self._plot_of[about.overview[0]])
        self.filters.setVisible(review.takes_rules and review.is_learned)
        has_rule = review.takes_rules or choice.picked.is_rule
        self.rule_box.setVisible(has_rule)
        shown = dict.fromkeys((self.conditions, self.frequencies, self.gate), has_rule)
        shown |= {self.search: bool(about.origin.title), self.trust: review.is_learned}
        shown[self.frequencies] = has_rule and review.words.has_outcomes
        places = (BagPlaces(bags, int(bags.sizes.argmin())) for bags in review.bag_sets.values())
        shown[self.map] = any(each.may_be_mapped(self.map.axes) for each in places)
        shown[self.signals] = order_of(review.member) is not None
        shown[self.alternatives] = bool(review.alternatives)
        self.alternatives.show_review(review)
        for tab, is_shown in shown.items():
            self.tabs.setTabVisible(self.tabs.indexOf(tab), is_shown)
        self.heading.setText(about.heading)
        self.heading.setVisible(bool(about.heading))
        self.tabs.setTabText(self.tabs.indexOf(self.search), about.origin.title)
        self.figures_key.setText(review.words.figures_key)
        self.source_box.setVisible(len(review.bag_sets) > 1)
        self.rule_box.show_choice(choice)

    def show_rules(self, review: Review, rules: Sequence[ScoredRule]) -> None:
        """The rules that pass the filters."""
        folds = self.folds_of(review)
        self.rules.show_listing(description_of(review).rule_listing(rules))
        has_table = bool(self.rules.model().columns)
        self.rules.setVisible(has_table)
        self._above.setMaximumHeight(
            QWIDGETSIZE_MAX if has_table else 2 * self.fontMetrics().height()
        )
        self.rules.setSelectionMode(QTableView.SingleSelection if rules else QTableView.NoSelection)
        self.trust.show_results(review, folds)
        self.plots.currentWidget().show_rules(review, rules, folds)
        plot, held_out = self.plots.currentWidget(), self.trust.folds
        self.fit_plot.show_scatters(scatters_of(review, held_out) if plot is self.fit_plot else {})
        if plot is self.survival_plot:
            plot.show_groups(risk_groups(review, held_out))
        self.search.show_review(review, folds)

    def show_rule(self, review: Review, scored: ScoredRule, source: Source, peeked: bool) -> None:
        """`source` has the bags to explain the rule on."""
        for table in (self.rules, self.alternatives.table):
            table.select(lambda each: each is scored)
        self.plots.currentWidget().mark(scored)
        self.show_figures(review, scored, peeked)
        self.cohort.setText(cohort_account(review, scored))
        self.cohort.setVisible(bool(self.cohort.text()))
        is_offered = review.is_aligned or bool(review.shifts(scored))
        self.align_box.setVisible(is_offered and Source.TEST in review.bag_sets)
        self.tabs.setEnabled(scored.is_rule or review.is_learned)
        bags = review.bag_sets.get(source) if self.tabs.isEnabled() else None
        self.conditions.show_rule(review, scored, source)
        self.bags.show_rule(review, scored, bags)
        self.frequencies.selected = self.map.selected = self.signals.selected = self.bags.selected
        self.fit_plot.show_selection(bags, self.map.selected)
        for view in self.views:
            is_shown = self.tabs.isTabVisible(self.tabs.indexOf(view))
            has_picture = is_shown and (scored.is_rule or view in (self.map, self.signals))
            view.show_rule(review, scored, bags if has_picture else None)

    def show_figures(self, review: Review, scored: ScoredRule, peeked: bool) -> None:
        folds = self.folds_of(review)
        self.headline.setText(review.words.headline(folds) if folds else "")
        self.headline.setVisible(folds is not None)
        figures = wording.figures(review, scored, folds, peeked)
        if len(figures) == len(self.cards) and Source.TEST not in (
            *review.bag_sets,
            *review.problems,
        ):
            del figures[Source.TEST]  # four cards leave no room for a mere invitation
        for each, card in self.cards.items():
            card.setVisible(each in figures)
            if each in figures:
                card.show_readings(*figures[each])

    def _show_selection(self) -> None:
        selected = self.bags.selected
        self.fit_plot.show_selection(self.bags.bag_set, selected)
        for view in (self.frequencies, self.map, self.signals):
            view.selected = selected
            view.invalidate()

    def forget_filters(self) -> None:
        """And the selection. Nobody is told, since the rules are about to be listed anew."""
        self.bags.outcome, self.bags.selected_ids = None, ()
        with QSignalBlocker(self.filters):
            self.filters.set_values(dict.fromkeys(self.filters.spins, 0))

    def clear(self) -> None:
        """Lets go of the bags."""
        self.rule_box.clear()
        self.bags.clear()
        self.fit_plot.show_scatters({})
        for view in self.views:
            view.clear()
        for table in (self.rules, self.conditions.table, self.alternatives.table):
            table.show_listing(Listing())

    def folds_of(self, review: Review) -> Any:
        """The result of cross-validation for the class under review, if there is one."""
        folds = self.trust.folds
        return folds.of_target(review.target) if folds else None
