"""Compiling the search before it is needed, by fitting a few made-up bags."""

from collections.abc import Callable

import numpy as np
from Orange.data import DiscreteVariable

from orangecontrib.mil.data.building.arrays import bags_of_arrays
from orangecontrib.mil.modelling.ensemble.learner import RuleEnsembleLearner
from orangecontrib.mil.modelling.front.learner import MOG3PMILearner


def rehearse(pause: Callable[[], None] = lambda: None) -> None:
    """What the default fit needs comes first. Labels that are noise crowd the front."""
    arrays = list(np.random.default_rng(0).random((30, 3, 3)))
    bags = bags_of_arrays(arrays, DiscreteVariable("y", ("0", "1")), np.arange(30) % 2)
    for learner in (
        MOG3PMILearner(population_size=30, archive_size=4, generations=2),
        MOG3PMILearner(population_size=30, generations=1),
        RuleEnsembleLearner(max_rules=1),
    ):
        learner.learn(bags, lambda *_: pause())
