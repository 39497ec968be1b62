"""The report and the saved figures, which are those of a script, for the widgets that have them."""

from dataclasses import replace
from functools import partial
from typing import Any

from AnyQt.QtGui import QAction
from AnyQt.QtWidgets import QDialog, QDialogButtonBox, QFormLayout, QLineEdit, QWidget
from Orange.widgets.settings import Setting
from orangewidget.io import PdfFormat, PngFormat, SvgFormat

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.report.figures.catalogue import drawn
from orangecontrib.mil.report.figures.scene import Scene, Words
from orangecontrib.mil.report.html import paragraphs
from orangecontrib.mil.saving import replacing
from orangecontrib.mil.widgets.common.background import Job, JobButton, waited_for
from orangecontrib.mil.widgets.common.theme import plain_label
from orangecontrib.mil.widgets.common.versions import VersionedWidget

TITLES = {"bags": "Bags are", "instances": "Instances are", "parent": "Shares are of"}


class FigureWriter:
    """Passes for one of Orange's image formats, which a subclass would add to all widgets."""

    def __init__(self, form: Any, widget: "PaperWidget") -> None:
        self._form, self._widget = form, widget

    def __getattr__(self, name: str) -> Any:
        return getattr(self._form, name)

    def write(self, filename: str, plot: QWidget) -> None:
        name, scene = self._widget.figure_name(), self._widget.scene()
        try:
            waited_for(partial(self._save, name, scene, filename))
        except MILError as error:
            raise OSError(str(error)) from error  # the one kind that Orange shows in a box

    def _save(self, name: str, scene: Scene | None, filename: str) -> None:
        if scene is None:
            raise MILError("There is no figure to save yet.")
        figure = drawn(name, scene)[0]
        with replacing(filename) as draft:
            figure.savefig(draft, format=self._form.EXTENSIONS[0][1:])


class WordsDialog(QDialog):
    def __init__(self, parent: QWidget, given: dict[str, str], guessed: Words) -> None:
        super().__init__(parent, windowTitle="Words for Figures", minimumWidth=360)
        form = QFormLayout(self)
        form.addRow(plain_label("Saved figures and the report use these, as in “6 mice”."))
        self.lines = {}
        for key, guess in guessed._asdict().items():
            self.lines[key] = QLineEdit(given.get(key, ""), placeholderText=guess)
            form.addRow(TITLES[key], self.lines[key])
        form.addRow(buttons := QDialogButtonBox(QDialogButtonBox.Ok | QDialogButtonBox.Cancel))
        buttons.accepted.connect(self.accept)
        buttons.rejected.connect(self.reject)

    def words(self) -> dict[str, str]:
        return {key: text for key, line in self.lines.items() if (text := line.text().strip())}


class PaperWidget(VersionedWidget, openclass=True):  # type: ignore[call-arg]
    """A subclass gives its `scene`, the `figure_name` of the plot in view, and `plan_report`."""

    graph_name = "graph"
    words: dict[str, str] = Setting({}, schema_only=True)

    def __init__(self) -> None:
        super().__init__()
        self.graph_writers = [
            FigureWriter(form, self) for form in (PngFormat, SvgFormat, PdfFormat)
        ]
        self.words_action = QAction("Words for Figures…", self, triggered=self._ask_words)
        self.report_job = JobButton("", lambda: self.plan_report())
        self.report_job.changed.connect(self._on_report)

    def scene(self) -> Scene | None:
        raise NotImplementedError

    def figure_name(self) -> str:
        raise NotImplementedError

    def plan_report(self) -> Job:
        """Work that gives the HTML, and touches no widget."""
        raise NotImplementedError

    def show_report(self) -> None:
        self.report_job.forget()
        self.report_job.start_or_stop()

    def _on_report(self) -> None:
        job = self.report_job
        self.setStatusMessage("Writing the report…" * (job.task is not None))
        if job.problem:
            job.result = paragraphs(job.problem)
        if job.result is not None:
            super().show_report()

    def send_report(self) -> None:
        html, self.report_job.result = self.report_job.result, None
        self.report_raw(self.plan_report()(SILENT) if html is None else html)

    def _ask_words(self) -> None:
        if scene := self.scene():
            dialog = WordsDialog(self, self.words, replace(scene, given_words={}).words)
            dialog.accepted.connect(lambda: setattr(self, "words", dialog.words()))
            dialog.finished.connect(dialog.deleteLater)
            dialog.open()

    def onDeleteWidget(self) -> None:
        self.report_job.shutdown()
        super().onDeleteWidget()
