"""The editor with its buttons and its line of status: typing, using and exporting a rule."""

from functools import partial
from pathlib import Path

from AnyQt.QtCore import QTimer, Signal
from AnyQt.QtGui import QPalette
from AnyQt.QtWidgets import QApplication, QFileDialog, QGridLayout, QMenu, QPushButton, QWidget

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.exports import EXTENSIONS, export
from orangecontrib.mil.report.picks import Choice
from orangecontrib.mil.report.review import ScoredRule
from orangecontrib.mil.rules.parser import RuleError
from orangecontrib.mil.saving import save
from orangecontrib.mil.widgets.common.background import Job, JobButton
from orangecontrib.mil.widgets.common.theme import RED, plain_label, set_text_colour
from orangecontrib.mil.widgets.viewer.editor import RuleEditor

TYPING_PAUSE_MS = 150


class RuleBox(QWidget):
    """A rule that is typed is `drafted` as soon as it is whole, and `picked` only when told."""

    drafted = Signal(object)
    picked = Signal(object)

    def __init__(self) -> None:
        super().__init__()
        self._choice: Choice | None = None
        self.shown: ScoredRule | None = None
        self._pause = QTimer(self, singleShot=True, interval=TYPING_PAUSE_MS, timeout=self._draft)
        self.editor = RuleEditor()
        self.editor.edited.connect(self._pause.start)
        self.editor.accepted.connect(self._use)
        self.editor.abandoned.connect(self.abandon_draft)
        self.use_button = QPushButton("Use Rule", autoDefault=False, enabled=False)
        self.use_button.clicked.connect(self._use)
        self.tune_button = JobButton("Tune", self._plan_tuning)
        self.tune_button.setToolTip("Fit this rule's thresholds and quantifier to the bags on Data")
        self.tune_button.changed.connect(self._on_tuned)
        self.export_button = QPushButton("Export", autoDefault=False)
        self.export_button.setMenu(QMenu(self))
        self.status = plain_label(scale=0.9)

        layout = QGridLayout(self, spacing=3)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.editor, 0, 0, 2, 1)
        layout.addWidget(self.use_button, 0, 1, 1, 2)
        layout.addWidget(self.tune_button, 1, 1)
        layout.addWidget(self.export_button, 1, 2)
        layout.addWidget(self.status, 2, 0, 1, 3)
        layout.setColumnStretch(0, 1)

    def show_choice(self, choice: Choice) -> None:
        self._choice, review = choice, choice.review
        self.editor.setReadOnly(not review.takes_rules)
        self.use_button.setVisible(review.takes_rules)
        self.tune_button.forget()
        self.tune_button.setVisible(review.takes_rules)
        self.editor.set_features(review.member.features)
        menu = self.export_button.menu()
        menu.clear()
        for label, action in (("Copy as {}", self._copy), ("Save as {}…", self._save)):
            for form in description_of(review).export_formats:
                menu.addAction(label.format(form), partial(action, form))
            menu.addSeparator()
        menu.addActions(self.actions())
        self.show_picked()

    def show_picked(self) -> None:
        assert self._choice
        self._pause.stop()
        scored = self._choice.picked
        if self.editor.text() != scored.text:
            self.editor.set_text(scored.text)
        self._describe(scored)

    def show_text(self, text: str) -> None:
        """Of a rule on its way, which the user is changing elsewhere."""
        self._pause.stop()
        self.editor.set_text(text)

    def clear(self) -> None:
        self._choice = self.shown = None
        self.tune_button.forget()

    def _describe(self, scored: ScoredRule) -> None:
        assert self._choice
        self.shown = scored
        self.use_button.setEnabled(scored is not self._choice.picked)
        self.export_button.setEnabled(scored.is_rule)
        self.tune_button.setEnabled(scored.is_rule and self._choice.review.has_labelled_data)
        self._say(" ".join(self._choice.notes_on(scored)))

    def _say(self, text: str, *, is_mistake: bool = False) -> None:
        self.status.setText(text)
        self.status.setVisible(bool(text))
        if is_mistake:
            set_text_colour(self.status, RED)
        else:
            self.status.setPalette(QPalette())

    def _draft(self) -> ScoredRule | None:
        self._pause.stop()
        try:
            scored = self._choice.score_text(self.editor.text()) if self._choice else None
        except MILError as error:
            self._point_at(error)
            return None
        if scored:
            self._describe(scored)
            self.drafted.emit(scored)
        return scored

    def _point_at(self, error: MILError) -> None:
        self.use_button.setEnabled(False)
        self.tune_button.setEnabled(self.tune_button.task is not None)
        if self.editor.completer.popup().isVisible():
            self._say("Press Enter or Tab to take the name.")
            return
        if isinstance(error, RuleError):
            self.editor.mark_mistake(error.position, error.length)
        self._say(str(error), is_mistake=True)

    def _use(self) -> None:
        if scored := self._draft():
            self.picked.emit(scored)

    def _plan_tuning(self) -> Job:
        assert self._choice and self.shown
        return partial(self._choice.review.tuned, (self._draft() or self.shown).rule)

    def _on_tuned(self) -> None:
        """The result is a draft, as if it had been typed."""
        rule, self.tune_button.result = self.tune_button.result, None
        if self.tune_button.problem:
            self._say(self.tune_button.problem, is_mistake=True)
        elif rule:
            self.editor.set_text(str(rule))
            self._draft()
            self.editor.setFocus()

    def abandon_draft(self) -> None:
        if self._choice:
            self.show_picked()
            self.drafted.emit(self._choice.picked)

    def _exported(self, form: str) -> str:
        assert self._choice and self.shown
        return export(self._choice.review, self.shown, form)

    def _copy(self, form: str) -> None:
        try:
            QApplication.clipboard().setText(self._exported(form))
        except MILError as error:  # the format cannot hold the rule
            self._say(str(error), is_mistake=True)

    def _save(self, form: str) -> None:
        try:
            save_export(self, form, self._exported(form))
        except MILError as error:
            self._say(str(error), is_mistake=True)


def save_export(parent: QWidget, form: str, text: str) -> None:
    extension = EXTENSIONS[form]
    suggested = str(Path.home() / f"rule.{extension}")
    name, _ = QFileDialog.getSaveFileName(parent, "Save", suggested, f"{form} (*.{extension})")
    if name:
        save(name, f"{text}\n".encode("utf-8", "backslashreplace"))
