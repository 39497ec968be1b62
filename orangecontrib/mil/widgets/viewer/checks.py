"""Buttons that rerun a model's learner in the background, each on a thread of its own."""

from collections.abc import Callable
from typing import Any

from AnyQt.QtCore import Signal
from AnyQt.QtWidgets import QPushButton
from Orange.widgets.utils.concurrent import ConcurrentMixin, TaskState

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.modelling.running.jobs import ProgressCallback

Work = Callable[[ProgressCallback], Any]


def stop_if_asked(state: TaskState) -> None:
    if state.is_interruption_requested():
        raise InterruptedError


def run(work: Work, state: TaskState) -> Any:
    last = 0

    def report(fraction: float, status: str = "") -> None:
        nonlocal last
        stop_if_asked(state)
        if (done := round(100 * fraction)) != last:
            state.set_partial_result(last := done)

    return work(report)


class JobButton(QPushButton, ConcurrentMixin):
    """Starts and stops the work that `plan` returns. Rules can be picked and sent on meanwhile."""

    changed = Signal()
    relabelled = Signal(str)

    def __init__(self, label: str, plan: Callable[[], Work]) -> None:
        QPushButton.__init__(self, label, autoDefault=False)
        ConcurrentMixin.__init__(self)
        self.result: Any = None
        self.problem = ""
        self._label, self._plan = label, plan
        self.relabelled.connect(self.setText)
        self.clicked.connect(self.start_or_stop)

    def forget(self) -> None:
        self.cancel()
        self.result, self.problem = None, ""
        self.relabelled.emit(self._label)

    def start_or_stop(self) -> None:
        self.problem = ""
        if self.task is None:
            self.start(run, self._plan())
            self.on_partial_result(0)
        else:
            self.cancel()
            self.relabelled.emit(self._label)
        self.changed.emit()

    def on_partial_result(self, done: int) -> None:
        self.relabelled.emit(f"Stop ({done}%)")

    def on_done(self, result: Any) -> None:
        self.result = result
        self.relabelled.emit(self._label)
        self.changed.emit()

    def on_exception(self, error: Exception) -> None:
        self.relabelled.emit(self._label)
        if not isinstance(error, MILError):
            raise error
        self.problem = str(error)
        self.changed.emit()
