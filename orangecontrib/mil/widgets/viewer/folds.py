"""The Cross-validate button, which reruns a model's learner in the background."""

from typing import Any

from AnyQt.QtCore import Signal
from AnyQt.QtWidgets import QPushButton
from Orange.data import Table
from Orange.widgets.utils.concurrent import ConcurrentMixin, TaskState

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.modelling.validation import cross_validate_front


def stop_if_asked(state: TaskState) -> None:
    if state.is_interruption_requested():
        raise InterruptedError


def validate(learner: Any, bags: Table, state: TaskState) -> Any:
    def report(fraction: float, status: str = "") -> None:
        stop_if_asked(state)
        state.set_partial_result(round(100 * fraction))

    return cross_validate_front(learner, bags, progress_callback=report)


class FoldsButton(QPushButton, ConcurrentMixin):
    """Has a thread of its own, so that rules can be picked and sent on while it runs."""

    changed = Signal()

    def __init__(self) -> None:
        QPushButton.__init__(self, autoDefault=False)
        ConcurrentMixin.__init__(self)
        self.result: Any = None
        self.problem = ""
        self._job: tuple[Any, Table | None] = (None, None)
        self.clicked.connect(self._start_or_stop)
        self._settle()

    def set_job(self, learner: Any, bags: Table | None) -> None:
        if learner is not self._job[0] or bags is not self._job[1]:
            self.cancel()
            self._job, self.result, self.problem = (learner, bags), None, ""
            self._settle()

    def on_partial_result(self, done: int) -> None:
        self.setText(f"Stop ({done}%)")

    def on_done(self, result: Any) -> None:
        self.result = result
        self._settle()
        self.changed.emit()

    def on_exception(self, error: Exception) -> None:
        self._settle()
        if not isinstance(error, MILError):
            raise error
        self.problem = str(error)
        self.changed.emit()

    def _start_or_stop(self) -> None:
        self.problem = ""
        if self.task is None:
            self.start(validate, *self._job)
            self.on_partial_result(0)
        else:
            self.cancel()
            self._settle()
        self.changed.emit()

    def _settle(self) -> None:
        self.setText("Cross-validate")
        self.setEnabled(all(part is not None for part in self._job))
        self.setHidden(self.result is not None)
