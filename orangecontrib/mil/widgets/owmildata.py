"""The MIL Data widget: from a row for each instance to a row for each bag, and back."""

from html import escape
from typing import Any

from AnyQt.QtCore import QSize, Qt
from AnyQt.QtWidgets import QCheckBox, QComboBox, QFormLayout, QLabel
from Orange.data import Table
from Orange.widgets import gui
from Orange.widgets.settings import Setting
from Orange.widgets.utils.concurrent import ConcurrentWidgetMixin
from Orange.widgets.widget import Input, Msg, Output, OWWidget

from orangecontrib.mil.bags.building.column_roles import ColumnRole, Role
from orangecontrib.mil.bags.building.empty import EMPTY_BAGS
from orangecontrib.mil.bags.building.roles import ROLE_FINDINGS
from orangecontrib.mil.texts import SEPARATOR
from orangecontrib.mil.widgets.common.answers import AnswerButtons
from orangecontrib.mil.widgets.common.theme import plain_label, row_of
from orangecontrib.mil.widgets.common.versions import VersionedWidget
from orangecontrib.mil.widgets.mildata import job, overview
from orangecontrib.mil.widgets.mildata.choices import (
    OF_A_LABEL,
    Choices,
    Context,
    recall,
    remember,
    with_all_fields,
    with_guessed_groups,
)
from orangecontrib.mil.widgets.mildata.controls import ColumnCombo, GuessNotice, IdChooser
from orangecontrib.mil.widgets.mildata.label_box import KINDS, LabelRows
from orangecontrib.mil.widgets.mildata.roles import RoleTable
from orangecontrib.mil.wording import listed

POLICY_NAMES = {
    "error": "Stop and report",
    "majority": "Take the majority",
    "any": "Positive if any row is",
}


class OWMILData(VersionedWidget, ConcurrentWidgetMixin):
    name = "MIL Data"
    description = "Group rows into labelled bags and check them, or unpack bags into their rows."
    icon = "icons/mil-data.svg"
    priority = 10
    keywords = "mil data, multiple instance, bags, group, audit, unpack"

    class Inputs:
        data = Input("Data", Table, default=True)
        labels = Input("Labels", Table)

    class Outputs:
        bags = Output("Bags", Table, default=True, dynamic=False)
        instances = Output("Instances", Table, dynamic=False)

    class Error(VersionedWidget.Error):
        no_bags = Msg("{}")

    class Warning(OWWidget.Warning):
        audit = Msg("{}")

    settings_version = 5
    contexts: list[Context] = Setting([], schema_only=True)
    mixed_labels: str = Setting("error", schema_only=True)
    folds: int = Setting(10)

    def __init__(self) -> None:
        VersionedWidget.__init__(self)
        ConcurrentWidgetMixin.__init__(self)
        self.data: Table | None = None
        self.labels: Table | None = None
        self.choices = Choices()
        self.product = job.Product()
        self._build_controls()
        self._build_overview()
        self._show()
        self.fit_to_screen()

    @classmethod
    def migrate_settings(cls, settings: dict[str, Any], version: int | None) -> None:
        super().migrate_settings(settings, version)
        if (version or 0) < 3 and "contexts" in settings:
            settings["contexts"] = with_all_fields(settings["contexts"])
        if (version or 0) < 4 and "contexts" in settings:
            settings["contexts"] = with_guessed_groups(settings["contexts"])

    def _build_controls(self) -> None:
        self._build_id_box()
        self._build_label_box()
        self.folds_spin = gui.spin(None, self, "folds", 2, 100, callback=self._restart)
        form = self._form("Groups")
        self.group_box, self.group_hint = form.parentWidget(), plain_label(scale=0.9)
        form.addRow(self.group_hint)
        form.addRow("Folds, at most:", self.folds_spin)
        gui.rubber(self.controlArea)

    def _build_id_box(self) -> None:
        self.id_chooser = IdChooser()
        self.id_chooser.chosen.connect(lambda names: self._choose(by=names))
        self.id_hint = GuessNotice()
        self.id_hint.button.clicked.connect(lambda: self._confirm("by"))
        self.sheet_id_title = QLabel("In Labels:")
        self.sheet_id_chooser = IdChooser()
        self.sheet_id_chooser.setToolTip(
            "The column of the Labels table that holds the same ids.\n"
            "File names match with or without their extension."
        )
        self.sheet_id_chooser.chosen.connect(lambda names: self._choose(labels_by=names))
        self.sheet_id_hint = GuessNotice()
        self.sheet_id_hint.button.clicked.connect(lambda: self._confirm("labels_by"))
        form = self._form("Bag id")
        form.addRow(self.id_chooser)
        form.addRow(self.id_hint)
        form.addRow(self.sheet_id_title, self.sheet_id_chooser)
        form.addRow(self.sheet_id_hint)
        self.empty_box = QCheckBox("Keep bags with no rows")
        self.empty_box.setToolTip(
            "An id that only Labels has, such as a student who sent in nothing."
        )
        self.empty_box.clicked.connect(lambda is_on: self._choose(keep_empty=is_on))
        form.addRow(self.empty_box)

    def _build_label_box(self) -> None:
        self.label_combo = ColumnCombo("(none)")
        self.label_combo.chosen.connect(lambda name: self._choose(**{self._label_field: name}))
        self.label_hint = GuessNotice()
        self.label_hint.button.clicked.connect(lambda: self._confirm(self._label_field))
        form = self._form("Label")
        self.label_box = form.parentWidget()
        form.addRow(self.label_combo)
        form.addRow(self.label_hint)
        self.label_rows = LabelRows(form)
        self.label_rows.chosen.connect(lambda changes: self._choose(**changes))
        self.policy_title = QLabel("Mixed labels:")
        self.policy_combo = QComboBox(
            toolTip="What to do when the rows of one bag disagree.\n"
            "Of numbers, the last two take the median and the highest."
        )
        self.policy_combo.addItems(POLICY_NAMES.values())
        self.policy_combo.setCurrentText(POLICY_NAMES[self.mixed_labels])
        self.policy_combo.activated.connect(self._choose_policy)
        form.addRow(self.policy_title, self.policy_combo)

    def _form(self, title: str) -> QFormLayout:
        form = QFormLayout(fieldGrowthPolicy=QFormLayout.AllNonFixedFieldsGrow)
        gui.widgetBox(self.controlArea, title, orientation=form)
        return form

    def _build_overview(self) -> None:
        self.headline = plain_label(scale=1.2, bold=True)
        self.legend = QLabel(textFormat=Qt.RichText, wordWrap=True)
        self.plot = overview.SizePlot()
        self.audit_title = plain_label("Audit", bold=True)
        self.finding_list = overview.FindingList()
        self.role_table = RoleTable()
        self.role_table.chosen.connect(self._choose_roles)
        self.role_table.reset_button.clicked.connect(self._forget_roles)
        self.answers = AnswerButtons()
        self.answers.given.connect(self._answer)
        layout = self.mainArea.layout()
        layout.addWidget(self.headline)
        layout.addWidget(self.legend)
        layout.addWidget(row_of(self.label_rows.histogram, self.plot), 0)
        layout.addWidget(self.audit_title)
        layout.addWidget(self.finding_list, 1)
        layout.addWidget(self.answers)
        layout.addWidget(self.role_table, 4)

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data
        self.choices = Choices() if data is None else recall(self.contexts, data.domain)

    @Inputs.labels
    def set_labels(self, labels: Table | None) -> None:
        self.labels = labels

    def handleNewSignals(self) -> None:
        self.product = job.Product()
        self._show()
        self._restart()

    @property
    def _label_field(self) -> str:
        return "label" if self.labels is None else "sheet_label"

    def _choose(self, **changes: Any) -> None:
        self.Error.newer_settings.clear()
        label = getattr(self.choices, self._label_field)
        if changes.get(self._label_field, label) != label:
            changes |= OF_A_LABEL
        self._keep(self.choices.chosen(**changes))
        self._restart()

    def _confirm(self, name: str) -> None:
        """The bags stay as they are, so nothing is sent."""
        self._keep(self.choices.chosen(**{name: getattr(self.choices, name)}))
        if self.task is not None:  # it would bring the guess back
            self._restart()
        self.product.choices = self.choices
        self._show_choices()

    def _choose_roles(self, changes: list[tuple[ColumnRole, Role]]) -> None:
        for column, role in changes:
            self.choices = self.choices.with_role(column, role)
        self._choose()

    def _forget_roles(self) -> None:
        self.choices = self.choices.without_roles()
        self._choose()

    def _answer(self, answer: Role | dict[str, Any]) -> None:
        """A role for the column in question, or further choices if it keeps its own."""
        if question := self.product.question:
            column = question.subject
            role, changes = (answer, {}) if isinstance(answer, Role) else (column.role, answer)
            self.choices = self.choices.with_role(column, role)
            self._choose(**changes)

    def _choose_policy(self, index: int) -> None:
        self.mixed_labels = list(POLICY_NAMES)[index]
        self._restart()

    def _keep(self, choices: Choices) -> None:
        self.choices = choices
        if self.data is not None and choices.by:
            self.contexts = remember(self.contexts, self.data.domain, choices)

    def _restart(self) -> None:
        if self.data is None:
            self.cancel()
            self.on_done(job.Product())
        else:
            self.start(job.run, self.data, self.labels, self.choices, self.mixed_labels, self.folds)

    def on_done(self, product: job.Product) -> None:
        self.product = product
        if product.choices is not None and product.choices != self.choices:
            self._keep(product.choices)
        self._show()
        if product.bags is not None:
            awaits_labels = self.labels is None and bool(product.choices and product.choices.sheet)
            since = map(overview.default_since, product.findings)
            changes = dict.fromkeys(since, "see the table of columns and the audit.")
            self.tell_of_new_defaults(changes, is_final=not awaits_labels)
        self.Outputs.bags.send(product.bags)
        self.Outputs.instances.send(product.instances)

    def on_exception(self, error: Exception) -> None:
        self.on_done(job.Product(error=f"The bags could not be made: {error!r}"))

    def _show(self) -> None:
        self._show_choices()
        self.label_rows.show_product(self.product, self.mixed_labels)
        self._show_overview()
        self._show_messages()

    def _show_choices(self) -> None:
        product, choices = self.product, self.product.choices or Choices()
        self.controlArea.setEnabled(product.choices is not None)
        self.id_chooser.offer(product.columns, choices.by)
        sheet = product.sheet_columns
        self.sheet_id_chooser.offer(sheet or [], choices.labels_by, len(choices.by))
        self.sheet_id_title.setVisible(sheet is not None)
        self.sheet_id_chooser.setVisible(sheet is not None)
        has_more = any(each.kind in ("unused-labels", EMPTY_BAGS) for each in product.findings)
        self.empty_box.setVisible(has_more or (choices.keep_empty and sheet is not None))
        self.empty_box.setChecked(choices.keep_empty)
        doubts = set(product.doubts) & set(choices.guessed)
        self.id_hint.setVisible("by" in doubts)
        self.sheet_id_hint.setVisible("labels_by" in doubts and sheet is not None)

        label = getattr(choices, self._label_field) or ""
        self.label_combo.offer(product.columns if sheet is None else sheet, label)
        self.label_box.setTitle("Label" if sheet is None else "Label, from the Labels input")
        self.label_hint.setVisible(self._label_field in doubts)
        for part in (self.policy_title, self.policy_combo):
            part.setVisible(product.needs_policy or self.mixed_labels != "error")

        self.role_table.setVisible(bool(product.roles))
        self.role_table.show_roles(product.roles, choices.by)
        self.role_table.reset_button.setEnabled(choices.has_roles)
        group = next((each.name for each in product.roles if each.role == Role.GROUP), None)
        self.group_box.setVisible(group is not None)
        self.group_hint.setText(
            f'The bags of one "{group}" are held out together. In Test and Score, choose "Cross '
            'validation by feature" and "fold".'
        )

    def _show_overview(self) -> None:
        product = self.product
        classes = [] if product.bags is None else overview.sizes_by_class(product.bags)
        self.legend.setText(overview.legend_html(classes))
        self.plot.show_classes(classes)
        self.finding_list.clear()
        self.answers.ask(product.question)
        for part in (self.legend, self.plot, self.audit_title):
            part.setVisible(product.bags is not None)
        if product.bags is not None:
            verb = "Unpacked " if product.choices is None else ""
            self.headline.setText(verb + overview.headline(product.bags, product.instances))
            # The table of columns has these, with their reasons.
            told = ROLE_FINDINGS if product.roles else ()
            self.finding_list.show_findings([f for f in product.findings if f.kind not in told])
        elif product.error:
            self.headline.setText("No bags")
            self.finding_list.show_error(product.error)
        else:
            waiting = "Connect a table with a row for each instance"
            self.headline.setText(waiting if self.data is None else "Making bags…")

    def _show_messages(self) -> None:
        """One at a time: given several, Orange's message bar takes the first for markup."""
        product = self.product
        self.Error.no_bags(product.error, shown=bool(product.error))
        serious = [] if product.error else list(filter(overview.needs_attention, product.findings))
        text = (
            serious[0].message if len(serious) == 1 else f"The audit has {len(serious)} warnings."
        )
        self.Warning.audit(text, shown=bool(serious))

    def send_report(self) -> None:
        product, choices = self.product, self.product.choices
        if product.bags is None:
            self.report_paragraph(escape(product.error or "No data."))
            return
        items = {"Bags": overview.headline(product.bags, product.instances)}
        if choices is not None:
            items["Bag id"] = SEPARATOR.join(choices.by)
            items["Label"] = getattr(choices, self._label_field) or "none"
            items["Taken as"] = KINDS.get(product.label_as, "")
            if self.labels is not None:
                items["Bag id in Labels"] = SEPARATOR.join(choices.labels_by)
            items["Mixed labels"] = POLICY_NAMES[self.mixed_labels]
            for role in (
                Role.EVENT,
                Role.GROUP,
                Role.BATCH,
                Role.ORDER,
                Role.POSITION,
                Role.ATTRIBUTE,
                Role.CARRIED,
            ):
                items[str(role)] = ", ".join(c.name for c in product.roles if c.role == role)
        self.report_items([(key, escape(value)) for key, value in items.items() if value])
        self.report_paragraph(self.legend.text())
        if product.numbers is not None:
            self.report_plot(self.label_rows.histogram)
        self.report_plot(self.plot)
        self.report_name("Audit")
        for finding in product.findings:
            bags = f" Bags: {listed(finding.bags, 100)}." if len(finding.bags) > 4 else ""
            self.report_paragraph(escape(finding.message + bags))
        if not product.findings:
            self.report_paragraph("Nothing found.")

    def sizeHint(self) -> QSize:
        return QSize(1000, 700)

    def onDeleteWidget(self) -> None:
        self.shutdown()
        super().onDeleteWidget()


if __name__ == "__main__":
    from Orange.widgets.utils.widgetpreview import WidgetPreview

    from orangecontrib.mil.data.datasets import load_dataset

    WidgetPreview(OWMILData).run(load_dataset("musk1"))
