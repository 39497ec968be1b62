"""The MIL Rule Viewer widget: its signals and settings. Its parts are in `viewer`."""

from contextlib import suppress
from copy import copy
from dataclasses import asdict
from functools import partial
from operator import is_not
from typing import Any, cast

from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import QScrollArea, QWidget
from Orange.base import Model
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.annotated_data import ANNOTATED_DATA_SIGNAL_NAME
from Orange.widgets.utils.concurrent import ConcurrentWidgetMixin
from Orange.widgets.widget import Input, Msg, Output, OWWidget

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.report import wording
from orangecontrib.mil.report.bag_sets import Outcome, Source, outline_of
from orangecontrib.mil.report.checks import Opened, count_instances, open_review, upgraded_folds
from orangecontrib.mil.report.document import model_html
from orangecontrib.mil.report.figures.scene import Scene
from orangecontrib.mil.report.outputs import rules_table, validation_table
from orangecontrib.mil.report.picks import Choice, Pick, choice_of
from orangecontrib.mil.report.review import ScoredRule, can_review
from orangecontrib.mil.report.trust import other_populations
from orangecontrib.mil.report.whole_counts import count_model
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.widgets.common.background import Job, in_background
from orangecontrib.mil.widgets.common.theme import for_message_bar, plain_label, row_of
from orangecontrib.mil.widgets.common.versions import VersionedWidget
from orangecontrib.mil.widgets.viewer.count_all import CountAllRow
from orangecontrib.mil.widgets.viewer.dashboard import Dashboard
from orangecontrib.mil.widgets.viewer.outputs import OutputWorker, bag_outputs
from orangecontrib.mil.widgets.viewer.reporting import PaperWidget

# Fewer instances are counted at once, which spares the flicker of a background job.
BACKGROUND_FROM = 20_000


class OWMILRuleViewer(PaperWidget, ConcurrentWidgetMixin):
    name = "MIL Rule Viewer"
    description = "Pick, check and edit rules, and see the instances that make them fire."
    icon = "icons/rule-viewer.svg"
    priority = 40
    keywords = "multiple instance, rules, pareto front, witnesses, scorecard, explain"

    class Inputs:
        model = Input("Model", Model)
        data = Input("Data", Table, default=True)
        test_data = Input("Test Data", Table)

    class Outputs:
        model = Output("Model", Model)
        selected_bags = Output("Selected Bags", Table)
        annotated_data = Output(ANNOTATED_DATA_SIGNAL_NAME, Table)
        witnesses = Output("Witnesses", Table, default=True)
        rules = Output("Rules", Table)
        instances = Output("Instances", Table)
        cross_validation = Output("Cross-validation", Table)

    class Error(VersionedWidget.Error):
        other_model = Msg("This model cannot be shown. Connect one of this add-on's learners.")
        unreadable_data = Msg("Data: {}")
        unreadable_test_data = Msg("Test Data: {}")
        not_validated = Msg("Cross-validation: {}")
        not_permuted = Msg("Test against chance: {}")

    class Warning(OWWidget.Warning):
        shared_bags = Msg("Test Data shares {}")
        label_given_away = Msg("{}")
        unlike_sizes = Msg("{}")
        test_is_training = Msg("Test Data gives the training counts: it may be the training bags.")
        picked_on_test = Msg(
            "This rule was picked by looking at the test bags, so its figures on them are "
            "optimistic. Confirm it on other bags."
        )
        demand_not_met = Msg("No rule reaches the learner's minimums. ★ marks the nearest.")

    class Information(OWWidget.Information):
        pick_gone = Msg("The rule picked earlier is not in this model, so its own choice is used.")
        shared_ids = Msg("Test Data has {}")
        other_populations = Msg("{}")

    want_main_area = False
    buttons_area_orientation = None

    settings_version = 3
    picks: dict[str, dict[str, str]] = Setting({}, schema_only=True)
    shown_class = Setting("", schema_only=True)
    filters: dict[str, int] = Setting({}, schema_only=True)
    show_test_bags = Setting(False, schema_only=True)
    align_test_bags = Setting(False, schema_only=True)
    selected_outcome = Setting("", schema_only=True)
    selected_ids: list[str] = Setting([], schema_only=True)
    # For each input, the outline of the bags that the filters and the selection were meant for.
    outlines: dict[str, str] = Setting({}, schema_only=True)
    shown_tab = Setting(0, schema_only=True)
    axes: dict[str, list[str]] = Setting({}, schema_only=True)
    validation: dict[str, Any] = Setting({}, schema_only=True)
    chance: dict[str, Any] = Setting({}, schema_only=True)
    auto_commit = Setting(True)

    def __init__(self) -> None:
        PaperWidget.__init__(self)
        ConcurrentWidgetMixin.__init__(self)
        self.model: Any = None
        self.data: Table | None = None
        self.test_data: Table | None = None
        self.choice: Choice | None = None
        self._sent: tuple | None = None
        self._sent_checks: tuple = (None, None)
        self._messages: dict[Msg, Any] = {}
        self._is_large, self.output_worker = False, OutputWorker(self)

        self.placeholder = plain_label()
        self.placeholder.setAlignment(Qt.AlignCenter)
        self.dashboard = board = Dashboard()
        area = QScrollArea(widgetResizable=True, frameShape=QScrollArea.NoFrame)
        area.setWidget(row_of(self.placeholder, board))
        self.controlArea.layout().addWidget(area)
        self.count_all = CountAllRow(self._plan_counts)
        self.count_all.button.changed.connect(self._on_counts)
        board.widget(0).layout().addWidget(self.count_all)
        gui.auto_send(board.widget(0), self, "auto_commit", box=False)

        board.bags.outcome = Outcome.__members__.get(self.selected_outcome)
        board.bags.selected_ids = self.selected_ids
        board.source_box.setCurrentIndex(self.show_test_bags)
        board.align_box.setChecked(self.align_test_bags)
        board.align_box.toggled.connect(self._on_align)
        board.filters.set_values(self.filters)
        board.tabs.setCurrentIndex(self.shown_tab)
        board.tabs.currentChanged.connect(partial(setattr, self, "shown_tab"))
        for view in board.views:
            view.axes = self.axes.get(view.title, [])
            view.axes_changed.connect(self._on_axes)
        board.rule_box.addAction(self.words_action)
        board.gate.dragged.connect(self._on_drag)
        board.gate.dropped.connect(self._on_drop)
        board.filters.changed.connect(self._on_filters)
        board.picked.connect(self._on_pick)
        board.rule_box.drafted.connect(self._show_rule)
        board.bags.selection_changed.connect(self._on_selection)
        board.source_box.activated.connect(self._on_source)
        board.class_box.activated.connect(self._on_class)
        board.trust.changed.connect(self._on_checks)
        self._adopt(Opened())
        self.fit_to_screen()

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int | None) -> None:
        super().migrate_settings(settings, version)
        if (version or 0) < 3 and settings.get("validation"):
            settings["validation"] = upgraded_folds(settings["validation"])

    def sizeHint(self) -> QSize:
        return QSize(1180, 690)

    @property
    def graph(self) -> QWidget:
        """What is copied to the clipboard."""
        return self.dashboard.plot_in_view[1]

    def figure_name(self) -> str:
        return self.dashboard.plot_in_view[0]

    @Inputs.model
    def set_model(self, model: Model | None) -> None:
        is_ours = can_review(model)
        self.Error.other_model(shown=model is not None and not is_ours)
        self.model = model if is_ours else None

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data

    @Inputs.test_data
    def set_test_data(self, data: Table | None) -> None:
        self.test_data = data

    def handleNewSignals(self) -> None:
        self.cancel()
        trust = self.dashboard.trust
        trust.set_job(self.model and self.model.learner, self.data)
        self._drop_what_was_meant_for_other_bags()
        kept = {} if trust.folds else self.validation, {} if trust.chance else self.chance
        job = partial(
            open_review,
            self.model,
            self.data,
            self.test_data,
            self.shown_class,
            self.align_test_bags,
            kept,
        )
        self._is_large = sum(map(count_instances, (self.data, self.test_data))) >= BACKGROUND_FROM
        if not self._is_large:
            self._adopt(job(SILENT))
        else:
            self.choice = None
            self.placeholder.setText("Counting the bags…")
            self.dashboard.setEnabled(False)
            self.start(in_background, job)

    def _drop_what_was_meant_for_other_bags(self) -> None:
        outlines = dict(self.outlines)
        for name, bags in (("data", self.data), ("test", self.test_data)):
            with suppress(MILError):
                outlines |= {} if bags is None else {name: outline_of(bags)}
        if any(outlines[name] != outline for name, outline in self.outlines.items()):
            self.filters, self.selected_outcome, self.selected_ids = {}, "", []
            self.dashboard.forget_filters()
        self.outlines = outlines

    def on_done(self, result: Opened) -> None:
        self._adopt(result)

    def on_exception(self, error: Exception) -> None:
        self._adopt(Opened())
        raise error

    def _adopt(self, result: Opened) -> None:
        review, folds, chance = result
        self.dashboard.trust.offer(
            bool(review and review.is_learned and review.has_labelled_data), folds, chance
        )
        self.choice = (
            choice_of(review, Pick(**self.picks.get(review.target, {}))) if review else None
        )
        self.placeholder.setText(
            "Connect a model from one of this add-on's learners, or bags to type a rule for."
        )
        self.placeholder.setVisible(review is None)
        self.dashboard.setVisible(review is not None)
        self.dashboard.setEnabled(True)
        if self.choice:
            self.dashboard.show_choice(self.choice)
        else:
            self.dashboard.clear()
        self._list()
        self._show_messages()
        self.commit.now()

    @property
    def _source(self) -> Source:
        assert self.choice
        return self.choice.review.shown_source(self.show_test_bags)

    def _list(self) -> None:
        if choice := self.choice:
            rules = choice.filtered(**self.dashboard.filters.values())
            self.dashboard.show_rules(choice.review, rules)
            self._show_rule(self.dashboard.rule_box.shown or choice.picked)

    def _show_rule(self, scored: ScoredRule) -> None:
        if choice := self.choice:
            peeked = choice.saw_test_bags(scored)
            self.dashboard.show_rule(choice.review, scored, self._source, peeked)

    def _show_messages(self) -> None:
        """Only those that change, since each change has Orange draw its message bar anew."""
        trust = self.dashboard.trust
        wanted: dict[Msg, Any] = {
            self.Error.not_validated: trust.folds_button.problem,
            self.Error.not_permuted: trust.chance_button.problem,
        }
        if choice := self.choice:
            review = choice.review
            wanted |= {
                self.Error.unreadable_data: review.problems.get(Source.DATA),
                self.Error.unreadable_test_data: review.problems.get(Source.TEST),
                self.Warning.shared_bags: review.overlap.warning,
                self.Information.shared_ids: review.overlap.doubt,
                self.Warning.label_given_away: wording.giveaway_note(review, choice.picked),
                self.Warning.unlike_sizes: wording.size_note(review, choice.picked),
                self.Warning.test_is_training: review.test_mirrors_training,
                self.Warning.picked_on_test: choice.saw_test_bags(choice.picked),
                self.Warning.demand_not_met: choice.misses_demand,
                self.Information.other_populations: other_populations(
                    review, choice.picked, self.dashboard.folds_of(review)
                ),
                self.Information.pick_gone: choice.is_lost,
            }
        for message in self._messages | wanted:
            if (text := wanted.get(message)) != self._messages.get(message):
                message(for_message_bar(str(text)), shown=bool(text))
        self._messages = wanted

    def _on_pick(self, scored: ScoredRule | None) -> None:
        """None is a click that would leave no rule picked."""
        if not (choice := self.choice):
            return
        if scored is None or scored is choice.picked:
            self.dashboard.rule_box.abandon_draft()
            return
        typed, pick = choice.typed, choice.pick
        choice.choose(scored)
        self.dashboard.rule_box.show_picked()
        if choice.typed is typed:
            self._show_rule(choice.picked)
        else:
            self._list()
        if choice.pick != pick:
            self.picks = {**self.picks, choice.review.target: asdict(choice.pick)}
            self._show_messages()
            self.commit.deferred()

    def _on_drag(self, scored: ScoredRule) -> None:
        if choice := self.choice:
            self.dashboard.rule_box.show_text(str(scored.rule))
            self.dashboard.show_figures(choice.review, scored, choice.saw_test_bags(scored))

    def _on_drop(self, rule: Rule | None) -> None:
        """None is a drag that was given up."""
        self._on_pick(self.choice.score_text(str(rule)) if self.choice and rule else None)

    def _on_axes(self) -> None:
        self.axes = {view.title: view.axes for view in self.dashboard.views if view.axes}

    def _on_filters(self) -> None:
        self.filters = self.dashboard.filters.values()
        self._list()

    def _on_selection(self) -> None:
        bags = self.dashboard.bags
        self.selected_outcome = "" if bags.outcome is None else bags.outcome.name
        self.selected_ids = list(bags.selected_ids)
        self.commit.deferred()

    def _on_source(self, index: int) -> None:
        self.show_test_bags = bool(index)
        self._list()
        self.commit.deferred()

    def _on_align(self, is_on: bool) -> None:
        self.align_test_bags = is_on
        self.handleNewSignals()

    def _on_class(self) -> None:
        self.shown_class = self.dashboard.class_box.currentText()
        self.handleNewSignals()

    def _on_checks(self) -> None:
        self._show_messages()
        self._list()
        trust = self.dashboard.trust
        self.validation = trust.folds.literals() if trust.folds else self.validation
        self.chance = trust.chance.literals() if trust.chance else self.chance
        if any(map(is_not, (trust.folds, trust.chance), self._sent_checks)):
            self.commit.deferred()

    def _plan_counts(self) -> Job:
        choice = cast(Choice, self.choice)
        model = choice.model_with({target: Pick(**pick) for target, pick in self.picks.items()})
        return partial(
            count_model, model.members[choice.review.target], choice.review.bag_sets[self._source]
        )

    def _on_counts(self) -> None:
        if self.choice and (counts := self.count_all.counts):
            self.choice.review.bag_sets[self._source].in_files |= counts.of_rules
            self.dashboard.frequencies.invalidate()
            self.commit.deferred()

    @gui.deferred
    def commit(self) -> None:
        model = rules = selected = annotated = witnesses = instances = None
        trust, choice = self.dashboard.trust, self.choice
        subject = (choice, choice.pick, self._source) if choice else ()
        bags = choice.review.bag_sets.get(self._source) if choice else None
        is_counted = bags and choice and (choice.review.is_learned or choice.picked.is_rule)
        self.count_all.offer(bags.bags if bags and is_counted else None, subject)
        picks = {target: Pick(**pick) for target, pick in self.picks.items()}
        if choice and (model := choice.model_with(picks)) is not None:
            rules = rules_table(choice)
            if bags:
                outcome, whole = self.dashboard.bags.outcome, self.count_all.counts
                selected, annotated, witnesses, instances = bag_outputs(
                    choice, model, bags, outcome, self.selected_ids, trust.folds, whole
                )
        tables = {self.Outputs.selected_bags: selected, self.Outputs.annotated_data: annotated}
        # A click on a bag must not make other widgets work through all the instances again.
        if subject != self._sent:
            self._sent = subject
            self.Outputs.model.send(model)
            self.Outputs.rules.send(rules)
            tables |= {self.Outputs.witnesses: witnesses, self.Outputs.instances: instances}
        self.output_worker.send(tables, are_large=self._is_large)
        checks = (trust.folds, trust.chance) if choice else (None, None)
        if any(map(is_not, checks, self._sent_checks)):
            self._sent_checks = checks
            table = validation_table(*checks, choice.review) if choice and any(checks) else None
            self.Outputs.cross_validation.send(table)

    def scene(self) -> Scene | None:
        if not (choice := self.choice) or not (choice.review.is_learned or choice.picked.is_rule):
            return None
        board = self.dashboard
        return Scene(
            choice.review,
            board.rule_box.shown or choice.picked,
            self._source,
            self.words,
            board.trust.folds,
            board.trust.chance,
            next(iter(board.bags.selected), None),
            self.axes,
            board.map.colour_by,
            choice.filtered(**board.filters.values()),
        )

    def plan_report(self) -> Job:
        self.dashboard.rule_box.abandon_draft()
        if not (scene := self.scene()):
            return lambda _: ""
        warnings = [*self.Warning.active, *self.Information.active]
        texts = [str(each) for each in warnings if each is not self.Warning.label_given_away]
        return partial(model_html, copy(cast(Choice, self.choice)), scene, texts)

    def onDeleteWidget(self) -> None:
        self.dashboard.trust.shutdown()
        self.dashboard.rule_box.tune_button.shutdown()
        self.count_all.button.shutdown()
        self.output_worker.close()
        self.shutdown()
        super().onDeleteWidget()


if __name__ == "__main__":
    from Orange.widgets.utils.widgetpreview import WidgetPreview

    from orangecontrib.mil import MOG3PMILearner, load_dataset, make_bags

    musk = make_bags(load_dataset("musk1"), by="molecule")
    WidgetPreview(OWMILRuleViewer).run(set_model=MOG3PMILearner()(musk), set_data=musk)
