"""Short, readable rules from multiple-instance data. What is not named here is private."""

from orangecontrib.mil import methods as methods  # so that their models can be unpickled
from orangecontrib.mil import plots
from orangecontrib.mil.bags.audit import audit_bags
from orangecontrib.mil.bags.building.make import make_bags, unpack_bags
from orangecontrib.mil.data import reading  # noqa: F401  (it registers our formats with Orange)
from orangecontrib.mil.data.datasets import load_dataset
from orangecontrib.mil.errors import MILError, MILWarning
from orangecontrib.mil.estimators import MOG3PMIClassifier, MOG3PMIRegressor
from orangecontrib.mil.evaluation.cross_validation import cross_validate_front
from orangecontrib.mil.evaluation.permutations import permutation_test
from orangecontrib.mil.evaluation.populations import find_populations
from orangecontrib.mil.files.reading import read_instances
from orangecontrib.mil.learners.ensemble import RuleEnsembleLearner, RuleEnsembleModel
from orangecontrib.mil.learners.front import MOG3PMILearner, MOG3PMIModel
from orangecontrib.mil.learners.regression import RuleRegressionLearner, RuleRegressionModel
from orangecontrib.mil.report.document import write_report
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
    "find_populations",
    "load_dataset",
    "make_bags",
    "permutation_test",
    "plots",
    "read_instances",
    "unpack_bags",
    "write_report",
]
