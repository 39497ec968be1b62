"""What all learner widgets are: a form of options, and a fit in the background."""

from contextlib import suppress
from functools import partial
from html import escape
from typing import Any

from AnyQt.QtCore import Qt
from AnyQt.QtWidgets import QFormLayout, QLabel, QToolButton, QWidget
from Orange.data import Table, Variable
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.concurrent import ConcurrentWidgetMixin, FutureWatcher
from Orange.widgets.utils.owlearnerwidget import OWBaseLearner
from Orange.widgets.widget import Msg

from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.classes import Classes
from orangecontrib.mil.bags.table import rule_features
from orangecontrib.mil.bags.target import positive_class
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.learners.options import SEEDS
from orangecontrib.mil.widgets.common.background import in_background
from orangecontrib.mil.widgets.common.theme import for_message_bar, plain_label
from orangecontrib.mil.widgets.common.versions import VersionedWidget
from orangecontrib.mil.widgets.learning import warm_up
from orangecontrib.mil.widgets.learning.feature_table import DirectionsField, FeaturesField
from orangecontrib.mil.widgets.learning.fields import (
    ChoiceField,
    Field,
    NumberField,
    SubsetField,
    TextField,
)
from orangecontrib.mil.wording import counted

MOST_LINES = 60
ALL_CORES: dict[str, Any] = {"n_jobs": -1}
FOR_CLASSES = {"target_class", "choose"}


def guess_of(model: BagModel) -> str:
    """What was done about the positive class, if nobody named it."""
    is_open = len(model.label.classes) == 2 and model.learner.target_class is None
    return positive_class(model.label.var).guess if is_open else ""


def as_html(model: BagModel) -> str:
    """Each class's rules, cut short for a full ensemble."""
    shown = []
    for member in model.members.values():
        lines = str(member).splitlines()
        shown += lines[:MOST_LINES]
        if len(lines) > MOST_LINES:
            shown.append(f"and {counted(len(lines) - MOST_LINES, 'more rule')}")
    return "<br/>".join(map(escape, shown))


class BagLearnerWidget(VersionedWidget, OWBaseLearner, ConcurrentWidgetMixin, openclass=True):  # type: ignore[call-arg]
    """A subclass names its `LEARNER`, and adds fields in `add_first_view` and `add_more`."""

    class Error(VersionedWidget.Error, OWBaseLearner.Error):
        bad_option = Msg("{}")

    class Warning(OWBaseLearner.Warning):
        notes = Msg("{}")

    class Information(VersionedWidget.Information, OWBaseLearner.Information):
        guessed_class = Msg("{}")
        copies = Msg(
            "{} the instances of another. Test and Score may hold out one copy and learn from "
            "the other, which flatters. MIL Rule Viewer keeps them together."
        )

    learner: Any
    model: BagModel | None

    settings_version = 4
    # The learner's keyword arguments that differ from its defaults, and those defaults, so that
    # a workflow stays as it was saved when a later release changes one.
    options: dict[str, Any] = Setting({}, schema_only=True)
    defaults_in_force: dict[str, Any] = Setting({}, schema_only=True)
    more_shown = Setting(False, schema_only=True)

    def __init__(self) -> None:
        ConcurrentWidgetMixin.__init__(self)
        self.fields: dict[str, Field] = {}
        self._labels: dict[str, QLabel] = {}
        self._adopt(self.defaults_in_force | self.options)
        VersionedWidget.__init__(self)
        FutureWatcher(warm_up.started(), self).done.connect(self._ask_for_bags)

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int | None) -> None:
        super().migrate_settings(settings, version)
        if (version or 0) < 2 and "options" in settings:
            settings["defaults_in_force"] = cls.first_defaults(settings["options"])

    @classmethod
    def first_defaults(cls, options: dict[str, Any]) -> dict[str, Any]:
        """What was in force in settings of version 1, which did not store it. Never change it."""
        return {"target_class": None, "random_state": 0, "n_jobs": 1}

    def changes_of_defaults(self, model: Any) -> dict[int, str]:
        """As `tell_of_new_defaults` takes them."""
        is_within = bool(self.options.get("within"))
        return {4: "a share is now one of the instances in Within." * is_within}

    def add_first_view(self, form: QFormLayout) -> None:
        raise NotImplementedError

    def add_more(self, parent: QWidget) -> None:
        raise NotImplementedError

    def defaults(self, options: dict[str, Any]) -> dict[str, Any]:
        """What the learner does about each option that is left out of `options`."""
        return self.LEARNER().params | ALL_CORES

    def field_values(self) -> dict[str, Any]:
        return self.defaults(self.options) | self.options

    def add_main_layout(self) -> None:
        self.add_first_view(self.add_form(self.controlArea, "Rules"))
        self._first_view = set(self.fields)
        bar = gui.hBox(self.controlArea)
        self.more_button = QToolButton(
            autoRaise=True, toolButtonStyle=Qt.ToolButtonTextBesideIcon, clicked=self._toggle_more
        )
        bar.layout().addWidget(self.more_button)
        gui.rubber(bar)
        self.defaults_button = gui.button(
            bar, self, "Restore Defaults", callback=lambda: self.set_options({}), autoDefault=False
        )
        self.more = gui.hBox(self.controlArea)
        self.add_more(self.more)
        self.state_label = plain_label()
        self.state_label.setMinimumWidth(340)
        self.controlArea.layout().addWidget(self.state_label)
        self.statusMessageChanged.connect(lambda text: text and self.state_label.setText(text))
        self.show_options()

    @staticmethod
    def add_form(parent: QWidget, title: str) -> QFormLayout:
        form = QFormLayout(fieldGrowthPolicy=QFormLayout.AllNonFixedFieldsGrow)
        gui.widgetBox(parent, title, orientation=form)
        return form

    def add_field(
        self,
        form: QFormLayout,
        name: str,
        label: str,
        field: Field,
        tip: str,
        is_wide: bool = False,
    ) -> None:
        """A wide field takes the room of its label, which is then only for the report."""
        self.fields[name], self._labels[name] = field, QLabel(f"{label}:", toolTip=tip)
        field.setToolTip(tip)
        field.edited.connect(lambda value: self.edit(name, value))
        form.addRow(*[self._labels[name]] * (not is_wide), field)

    def add_common_fields(self, form: QFormLayout, workers_tip: str) -> None:
        tip = "The class that the rules describe. Connect the bags to see their classes."
        self.add_field(form, "target_class", "Positive class", ChoiceField({}), tip)
        seed = NumberField(-1, SEEDS.high, lowest=("new each time", None))
        tip = "The same seed gives the same rules. Go below 0 for a new seed each time."
        self.add_field(form, "random_state", "Random seed", seed, tip)
        workers = NumberField(0, 256, lowest=("all", -1))
        self.add_field(form, "n_jobs", "Processor cores", workers, workers_tip)

    def edit(self, name: str, value: Any) -> None:
        self.set_options(self.options | {name: value})

    def _adopt(self, options: dict[str, Any]) -> None:
        defaults = self.defaults(options)
        self.options = {name: value for name, value in options.items() if value != defaults[name]}
        self.defaults_in_force = {k: v for k, v in defaults.items() if k != "preprocessors"}

    def set_options(self, options: dict[str, Any]) -> None:
        self._adopt(options)
        self.Error.newer_settings.clear()
        self.show_options()
        # Given two messages, Orange's message bar takes an error's text for markup.
        self.Warning.outdated_learner(shown=not self.auto_apply and not self.Error.active)
        self.apply_as(self._UPDATE)

    def show_options(self) -> None:
        values = self.field_values()
        self.fields["target_class"].offer(self._classes(values["target_class"]))
        for name, field in self.fields.items():
            field.show_option(values[name])
        is_numeric = self.data is not None and not isinstance(label_of(self.data), Classes)
        for name in self.fields.keys() & FOR_CLASSES:
            self.fields[name].setEnabled(not is_numeric)
        changed = len(self.options.keys() & self.fields.keys() - self._first_view)
        self.more_button.setText(f"More options ({changed} changed)" if changed else "More options")
        self.more_button.setArrowType(Qt.DownArrow if self.more_shown else Qt.RightArrow)
        self.more.setVisible(self.more_shown)
        self.defaults_button.setEnabled(bool(self.options))

    def _classes(self, chosen: str | None) -> dict[str | None, str]:
        values = () if self.data is None else label_of(self.data).classes
        return {None: "As in MIL Data"} | {value: value for value in (*values, chosen) if value}

    def _toggle_more(self) -> None:
        self.more_shown = not self.more_shown
        self.show_options()

    def set_data(self, data: Table | None) -> None:
        super().set_data(data)
        self.data = data  # Orange drops a table with no class, and the learner has better advice
        self.show_options()

    def create_learner(self) -> BagLearner:
        return self.LEARNER(preprocessors=self.preprocessors, **ALL_CORES | self.options)

    def update_learner(self) -> None:
        self.Error.bad_option.clear()
        try:
            super().update_learner()
        except MILError as error:
            self.Warning.clear()
            self.Error.bad_option(str(error))
            self.state_label.setText(str(error))
            self.learner = None
            self.Outputs.learner.send(None)

    def update_model(self) -> None:
        self.cancel()
        for message in (self.Error.data_error, self.Error.fitting_failed, self.Warning.notes):
            message.clear()
        self.Information.guessed_class.clear()
        self.Information.copies.clear()
        self.model = None
        self.Outputs.model.send(None)
        self._ask_for_bags()
        if self.data is not None and not self.Error.bad_option.is_shown():
            self.start(in_background, partial(self.learner.learn, self.data))

    def _ask_for_bags(self) -> None:
        if self.data is None and not self.Error.bad_option.is_shown():
            notice = "" if warm_up.started().done() else f" {warm_up.NOTICE}"
            self.state_label.setText(f"Connect bags from MIL Data to get a model.{notice}")

    def on_done(self, result: tuple[BagModel, list[str]]) -> None:
        self.tell_of_new_defaults(self.changes_of_defaults(result[0]))
        self.model, notes = result
        self.model.name = self.effective_learner_name()
        self.Warning.notes(for_message_bar("\n".join(notes)), shown=bool(notes))
        guess = guess_of(self.model)
        if guess and guess not in notes:
            self.Information.guessed_class(for_message_bar(guess))
        made = self.model.info.provenance
        if n_copies := made.prints.n_copies if made else 0:
            self.Information.copies(f"{counted(n_copies, 'bag')} repeat{'s' * (n_copies == 1)}")
        said = notes or ["Done. MIL Rule Viewer shows the rules."]
        self.state_label.setText("\n\n".join(dict.fromkeys(filter(None, [*said, guess]))))
        self.Outputs.model.send(self.model)

    def on_exception(self, error: Exception) -> None:
        self.Warning.clear()
        if isinstance(error, MILError):
            self.Error.data_error(str(error))
            self.state_label.setText(str(error))
        else:
            self.Error.fitting_failed(repr(error), exc_info=error)
            self.state_label.setText("Fitting failed.")

    def send_report(self) -> None:
        items = {"Name": self.effective_learner_name()} | {
            self._labels[name].text().rstrip(":"): field.text()
            for name, field in self.fields.items()
            if field.isEnabled() and field.text()
        }
        if self.model is not None and self.data is not None:
            items["Data"] = counted(len(self.data), "bag")
        self.report_items([(label, escape(text)) for label, text in items.items()])
        if self.model is not None:
            self.report_paragraph("Model", as_html(self.model))

    def onDeleteWidget(self) -> None:
        self.shutdown()
        super().onDeleteWidget()


# --- What the widgets that learn rules add to the form: an expert's steering of the search


QUANTIFIER_TEXTS = {
    "any": "Any instance",
    "count": "At least k instances",
    "share": "At least p%",
    "at most": "None, or at most",
    "sum": "Sums and means",
}

NEGATIONS = {True: "Allowed", False: "Not allowed"}
NONE_TICKED = "No feature is ticked. Under More options, tick those that rules may use."


class RuleLearnerWidget(BagLearnerWidget, openclass=True):  # type: ignore[call-arg]
    """A subclass calls `add_steering` in its `add_more`."""

    def add_quantifiers(self, form: QFormLayout) -> None:
        tip = "How many of a bag's instances a rule may ask for."
        self.add_field(form, "quantifiers", "Quantifiers", SubsetField(QUANTIFIER_TEXTS), tip)

    def add_steering(self, parent: QWidget) -> None:
        form, features = self.add_form(parent, "Steering"), FeaturesField()
        self.add_field(form, "features", "Features", features, "", is_wide=True)
        tip = "Tick High or Low above, if you know which way a feature must point."
        self.add_field(form, "directions", "Directions", DirectionsField(features.ticks), tip)
        tip = "Conditions that every rule starts with, such as a parent population."
        self.add_field(form, "within", "Within", TextField("such as CD45 >= 500"), tip)
        tip = "Whether a rule may rule out a category or a word, with != or NOT."
        self.add_field(form, "negations", "Negations", ChoiceField(NEGATIONS), tip)

    def set_data(self, data: Table | None) -> None:
        features: tuple[Variable, ...] = ()
        with suppress(MILError):  # the fit will say what is wrong
            features = rule_features(data) if data else ()
        self.fields["features"].offer(features)
        super().set_data(data)

    def create_learner(self) -> BagLearner:
        if self.options.get("features") == ():
            raise MILError(NONE_TICKED)
        return super().create_learner()
