"""Work on a widget's background thread: its progress, and a button that starts and stops it."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, cast

from AnyQt.QtCore import QEventLoop, QMetaObject, Qt, Signal
from AnyQt.QtWidgets import QPushButton
from Orange.widgets.utils.concurrent import ConcurrentMixin, TaskState

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.progress import Progress

Job = Callable[[Progress], Any]


def progress_of(state: TaskState) -> Progress:
    """Shows the work's progress and status, and cancels it once the widget has asked for that."""
    shown = ""

    def show(done: float, status: str = "") -> None:
        nonlocal shown
        if state.is_interruption_requested():
            raise InterruptedError
        state.set_progress_value(100 * done)
        if status and status != shown:
            state.set_status(shown := status)

    return Progress(show)


def in_background(work: Job, state: TaskState) -> Any:
    """For `start`, which adds the state."""
    return work(progress_of(state))


def waited_for(work: Callable[[], Any]) -> Any:
    """For a caller that needs the result at once. The windows stay alive, and clicks wait."""
    loop = QEventLoop()
    with ThreadPoolExecutor(1) as pool:
        done = pool.submit(work)
        done.add_done_callback(
            lambda _: QMetaObject.invokeMethod(loop, "quit", Qt.QueuedConnection)
        )
        loop.exec(QEventLoop.ExcludeUserInputEvents)
    return done.result()


class JobButton(QPushButton, ConcurrentMixin):
    """Starts and stops the work that `plan` returns. Rules can be picked and sent on meanwhile."""

    changed = Signal()
    relabelled = Signal(str)

    def __init__(self, label: str, plan: Callable[[], Job]) -> None:
        QPushButton.__init__(self, label, autoDefault=False)
        ConcurrentMixin.__init__(self)
        self.result: Any = None
        self.problem = ""
        self._label, self._plan, self._is_asked = label, plan, True
        self.relabelled.connect(self.setText)
        self.clicked.connect(self.start_or_stop)

    def forget(self) -> None:
        self.cancel()
        self.result, self.problem = None, ""
        self.relabelled.emit(self._label)

    def start_unasked(self) -> None:
        """If it cannot be done, nobody is troubled with the reason."""
        self._begin(is_asked=False)

    def _begin(self, *, is_asked: bool) -> None:
        self._is_asked = is_asked
        self.start(in_background, self._plan())
        cast(TaskState, self.task).progress_changed.connect(self._show_progress)
        self._show_progress(0)

    def start_or_stop(self) -> None:
        self.problem = ""
        if self.task is None:
            self._begin(is_asked=True)
        else:
            self.cancel()
            self.relabelled.emit(self._label)
        self.changed.emit()

    def _show_progress(self, percent: float) -> None:
        if self.task is not None:
            self.relabelled.emit(f"Stop ({percent:.0f}%)")

    def on_done(self, result: Any) -> None:
        self.result = result
        self.relabelled.emit(self._label)
        self.changed.emit()

    def on_exception(self, error: Exception) -> None:
        self.relabelled.emit(self._label)
        if not isinstance(error, MILError):
            raise error
        self.problem = str(error) * self._is_asked
        self.changed.emit()
