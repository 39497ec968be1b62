"""Short, readable rules from multiple-instance data. What is not named here is private."""

from orangecontrib.mil import old_paths
from orangecontrib.mil.data.audit import audit_bags
from orangecontrib.mil.data.building.grouping import make_bags, unpack_bags
from orangecontrib.mil.data.datasets import load_dataset
from orangecontrib.mil.data.reading import read_instances
from orangecontrib.mil.errors import MILError, MILWarning
from orangecontrib.mil.modelling.ensemble.learner import RuleEnsembleLearner
from orangecontrib.mil.modelling.ensemble.model import RuleEnsembleModel
from orangecontrib.mil.modelling.estimator import MOG3PMIClassifier, MOG3PMIRegressor
from orangecontrib.mil.modelling.front.learner import MOG3PMILearner
from orangecontrib.mil.modelling.front.model import MOG3PMIModel
from orangecontrib.mil.modelling.numbers.learner import RuleRegressionLearner
from orangecontrib.mil.modelling.numbers.model import RuleRegressionModel
from orangecontrib.mil.modelling.validation import cross_validate_front, permutation_test
from orangecontrib.mil.rules.rule import Rule

__all__ = [
    "MILError",
    "MILWarning",
    "MOG3PMIClassifier",
    "MOG3PMILearner",
    "MOG3PMIModel",
    "MOG3PMIRegressor",
    "Rule",
    "RuleEnsembleLearner",
    "RuleEnsembleModel",
    "RuleRegressionLearner",
    "RuleRegressionModel",
    "audit_bags",
    "cross_validate_front",
    "load_dataset",
    "make_bags",
    "permutation_test",
    "read_instances",
    "unpack_bags",
]

old_paths.keep_importable()
