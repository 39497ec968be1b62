"""Compiling the search in the background, from when the first learner widget is placed."""

from concurrent.futures import Future, ThreadPoolExecutor
from functools import cache
from threading import Event

import numpy as np
from AnyQt.QtCore import QCoreApplication
from Orange.data import DiscreteVariable

from orangecontrib.mil.bags.arrays import bags_of_arrays
from orangecontrib.mil.learners.ensemble import RuleEnsembleLearner
from orangecontrib.mil.learners.front import MOG3PMILearner
from orangecontrib.mil.progress import Progress

NOTICE = "Meanwhile the search is being compiled, which takes a while after each install."


_QUITTING = Event()


def _stop_with_orange(*_: object) -> None:
    if _QUITTING.is_set():
        raise InterruptedError


@cache
def started() -> Future:
    """A fit that begins before it is done waits for the same compiled code."""
    QCoreApplication.instance().aboutToQuit.connect(_QUITTING.set)
    return ThreadPoolExecutor(1, "warm-up").submit(_rehearse, Progress(_stop_with_orange))


def _rehearse(progress: Progress) -> None:
    """Fits a few made-up bags, the default fit first. Labels that are noise crowd the front."""
    arrays = list(np.random.default_rng(0).random((30, 3, 3)))
    bags = bags_of_arrays(arrays, [DiscreteVariable("y", ("0", "1"))], np.arange(30) % 2)
    for learner in (
        MOG3PMILearner(population_size=30, archive_size=4, generations=2),
        MOG3PMILearner(population_size=30, generations=1),
        RuleEnsembleLearner(max_rules=1),
    ):
        learner.learn(bags, progress)
