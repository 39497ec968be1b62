"""Compiling the search in the background, from when the first learner widget is placed."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import Event

from AnyQt.QtCore import QCoreApplication

from orangecontrib.mil.modelling.running.warming import rehearse

NOTICE = "Meanwhile the search is being compiled, which takes a while after each install."


_QUITTING = Event()


def _stop_with_orange() -> None:
    if _QUITTING.is_set():
        raise InterruptedError


@cache
def started() -> Future:
    """A fit that begins before it is done waits for the same compiled code."""
    QCoreApplication.instance().aboutToQuit.connect(_QUITTING.set)
    return ThreadPoolExecutor(1, "warm-up").submit(rehearse, _stop_with_orange)
