"""The MIL Populations widget: the gates that differ between the classes, or go with a number."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from AnyQt.QtCore import QSize
from AnyQt.QtWidgets import QMenu, QPushButton, QTableView, QTabWidget, QWidget
from Orange.base import Model
from Orange.data import Table
from Orange.widgets.settings import Setting
from Orange.widgets.utils.concurrent import ConcurrentWidgetMixin
from Orange.widgets.widget import Input, Msg, Output, OWWidget
from orangewidget.utils.signals import LazyValue

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.evaluation.populations import Population, populations_in
from orangecontrib.mil.learners.naming import MOST_LISTED
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.report.document import populations_html
from orangecontrib.mil.report.figures.scene import Scene
from orangecontrib.mil.report.populations import (
    NONE_FOUND,
    population_listing,
    population_story,
    with_populations,
    with_shares,
)
from orangecontrib.mil.report.review import Review, review_of
from orangecontrib.mil.report.whole_counts import count_populations
from orangecontrib.mil.widgets.common.background import Job, in_background
from orangecontrib.mil.widgets.common.theme import for_message_bar, plain_label, row_of
from orangecontrib.mil.widgets.common.versions import VersionedWidget
from orangecontrib.mil.widgets.learning.fields import TextField
from orangecontrib.mil.widgets.viewer.count_all import CountAllRow
from orangecontrib.mil.widgets.viewer.outputs import OutputWorker
from orangecontrib.mil.widgets.viewer.reporting import PaperWidget
from orangecontrib.mil.widgets.viewer.rule_box import save_export
from orangecontrib.mil.widgets.viewer.table import ItemsTable
from orangecontrib.mil.widgets.viewer.views.base import View
from orangecontrib.mil.widgets.viewer.views.frequencies import FrequenciesView
from orangecontrib.mil.widgets.viewer.views.gate import GateView
from orangecontrib.mil.widgets.viewer.views.profile import ProfileView

NO_DATA = "Connect labelled bags from MIL Data."


class Listed(NamedTuple):
    """`reviews` has one for each population's model, on the bags."""

    populations: Sequence[Population] = ()
    reviews: Sequence[Review] = ()
    shares: Table | None = None
    notes: Sequence[str] = ()


def _search(bags: Table, within: str | None, progress: Progress) -> Listed:
    found, notes = populations_in(bags, within, progress)
    reviews = [review_of(each.model, data=bags, progress=progress.at(1)) for each in found]
    return Listed(found, reviews, with_shares(bags, found), notes)


class OWMILPopulations(PaperWidget, ConcurrentWidgetMixin):
    name = "MIL Populations"
    description = "List the populations of instances whose share differs with the label."
    icon = "icons/populations.svg"
    priority = 45
    keywords = "multiple instance, populations, gates, differential abundance, subsets, clusters"

    class Inputs:
        data = Input("Data", Table)

    class Outputs:
        data = Output("Data", Table, default=True)
        instances = Output("Instances", Table)
        model = Output("Model", Model)

    class Error(VersionedWidget.Error):
        not_searched = Msg("{}")

    class Warning(OWWidget.Warning):
        note = Msg("{}")

    want_main_area = False
    buttons_area_orientation = None

    within = Setting("", schema_only=True)
    selected = Setting("", schema_only=True)  # the conditions of a population
    shown_tab = Setting(0, schema_only=True)

    def __init__(self) -> None:
        PaperWidget.__init__(self)
        ConcurrentWidgetMixin.__init__(self)
        self.data: Table | None = None
        self.listed, self.output_worker = Listed(), OutputWorker(self)
        self.within_field = TextField("all instances, or a parent such as CD3 >= 3")
        self.within_field.show_option(self.within)
        self.within_field.edited.connect(self._on_within)
        self.table = ItemsTable(QTableView.SingleSelection, sortable=False)
        self.table.picked.connect(self._on_pick)
        self.story, self.tabs = plain_label(NO_DATA), QTabWidget()
        self.views: list[View] = [
            FrequenciesView(selects=False),
            GateView(edits=False),
            ProfileView(),
        ]
        for view in self.views:
            self.tabs.addTab(view, view.title)
        self.tabs.setCurrentIndex(self.shown_tab)
        self.tabs.currentChanged.connect(partial(setattr, self, "shown_tab"))
        self.table.setFixedHeight(round(1.5 * (MOST_LISTED + 1.5) * self.fontMetrics().height()))
        layout = self.controlArea.layout()
        self.export_button = QPushButton("Export", autoDefault=False)
        self.export_button.setMenu(menu := QMenu(self))
        menu.addAction("Save as Gating-ML…", self._save_gate)
        menu.addAction(self.words_action)
        within = plain_label("Within", wrap=False)
        layout.addWidget(row_of(within, self.within_field, self.export_button))
        layout.addWidget(self.table)
        layout.addWidget(self.story)
        layout.addWidget(self.tabs, 1)
        self.count_all = CountAllRow(
            lambda: partial(count_populations, self.listed.populations, self.data)
        )
        self.count_all.button.changed.connect(self._on_counts)
        layout.addWidget(self.count_all)
        self.fit_to_screen()

    def sizeHint(self) -> QSize:
        return QSize(820, 660)

    @property
    def graph(self) -> QWidget:
        return self.tabs.currentWidget().plot

    @property
    def place(self) -> int | None:
        """Of the selected population."""
        texts = [each.conditions for each in self.listed.populations]
        return texts.index(self.selected) if self.selected in texts else 0 if texts else None

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data
        self._start()

    def _on_within(self, text: str | None) -> None:
        self.within = text or ""
        self._start()

    def _start(self) -> None:
        self.cancel()
        self.Error.not_searched.clear()
        self.on_done(Listed())
        if self.data is not None:
            self.story.setText("Looking for populations…")
            self.start(in_background, partial(_search, self.data, self.within or None))

    def on_done(self, result: Listed) -> None:
        self.listed, bags = result, self.data
        self.Warning.note(for_message_bar(" ".join(result.notes)), shown=bool(result.notes))
        self.table.show_listing(population_listing(result.populations))
        self.count_all.offer(bags if result.populations else None, object())
        instances = LazyValue[Table](partial(with_populations, bags, result.populations))
        self.Outputs.data.send(result.shares)
        self.output_worker.send(
            {self.Outputs.instances: None if result.shares is None else instances}, are_large=True
        )
        self._show_selected()

    def _on_counts(self) -> None:
        if counts := self.count_all.counts:
            for review in self.listed.reviews:
                review.bag_sets[review.data_source].in_files |= counts.of_rules
            self.Outputs.data.send(with_shares(self.data, self.listed.populations, counts.of_rules))
            self._show_selected()

    def on_exception(self, error: Exception) -> None:
        self.story.setText("")
        if not isinstance(error, MILError):
            raise error
        self.Error.not_searched(for_message_bar(str(error)))

    def _on_pick(self, places: list[int]) -> None:
        if places:
            self.selected = self.listed.populations[places[0]].conditions
        self._show_selected()

    def _show_selected(self) -> None:
        place = self.place
        self.table.select(lambda each: each == place)
        self.tabs.setEnabled(place is not None)
        self.export_button.setEnabled(place is not None)
        if place is None:
            self.story.setText(NO_DATA if self.listed.shares is None else NONE_FOUND)
            for view in self.views:
                view.clear()
                view.caption.clear()
            self.Outputs.model.send(None)
            return
        population, review = self.listed.populations[place], self.listed.reviews[place]
        bags = review.bag_sets[review.data_source]
        self.story.setText(population_story(population, bags))
        for view in self.views:
            view.show_rule(review, review.default_rule, bags)
        self.Outputs.model.send(population.model)

    def _save_gate(self) -> None:
        try:
            save_export(self, "Gating-ML", self.listed.populations[self.place or 0].to_gating_ml())
        except MILError as error:
            self.story.setText(str(error))

    def figure_name(self) -> str:
        return self.tabs.currentWidget().title

    def scene(self) -> Scene | None:
        if self.place is None:
            return None
        review, axes = self.listed.reviews[self.place], {v.title: v.axes for v in self.views}
        return Scene(review, review.default_rule, review.data_source, self.words, axes=axes)

    def plan_report(self) -> Job:
        if self.listed.shares is None:
            return lambda _: ""
        found, notes, within = self.listed.populations, self.listed.notes, self.within or None
        return partial(populations_html, found, self.data, within, notes, self.words)

    def onDeleteWidget(self) -> None:
        self.count_all.button.shutdown()
        self.output_worker.close()
        self.shutdown()
        super().onDeleteWidget()
