"""The row with Count all cells, which appears where the bags are samples of their files."""

from collections.abc import Callable

from AnyQt.QtWidgets import QHBoxLayout, QWidget
from Orange.data import Table

from orangecontrib.mil.learners.whole_files import sampled_from
from orangecontrib.mil.report.whole_counts import WholeCounts
from orangecontrib.mil.widgets.common.background import Job, JobButton
from orangecontrib.mil.widgets.common.theme import plain_label


class CountAllRow(QWidget):
    def __init__(self, plan: Callable[[], Job]) -> None:
        super().__init__(visible=False)
        self.button, self.note = JobButton("Count all cells", plan), plain_label(scale=0.9)
        self.button.changed.connect(self._show_note)
        self._subject: object = None
        layout = QHBoxLayout(self)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addWidget(self.button)
        layout.addWidget(self.note, 1)

    @property
    def counts(self) -> WholeCounts | None:
        return self.button.result

    def offer(self, bags: Table | None, subject: object) -> None:
        """The counts are dropped once they would be of another `subject`."""
        if subject != self._subject:
            self._subject = subject
            self.button.forget()
            self.setVisible(bags is not None and sampled_from(bags) is not None)
            self._show_note()

    def _show_note(self) -> None:
        done = self.counts.summary if self.counts else "Only a sample of each file has been read."
        self.note.setText(self.button.problem or done)
