"""The field's other learners, on the common contract. What is not named here is private."""

from orangecontrib.mil.methods.apr import APRLearner
from orangecontrib.mil.methods.attention import AttentionLearner
from orangecontrib.mil.methods.bag_kernel import BagKernelLearner
from orangecontrib.mil.methods.blend import BlendLearner
from orangecontrib.mil.methods.dissimilarity import DissimilarityLearner
from orangecontrib.mil.methods.diverse_density import DiverseDensityLearner, EMDDLearner
from orangecontrib.mil.methods.instance_forest import InstanceForestLearner
from orangecontrib.mil.methods.knn import BayesianKNNLearner, CitationKNNLearner
from orangecontrib.mil.methods.miles import MILESLearner
from orangecontrib.mil.methods.misvm import MISVMLearner
from orangecontrib.mil.methods.multinst import MultInstLearner
from orangecontrib.mil.methods.ripper import MIRipperLearner
from orangecontrib.mil.methods.tree import MITreeLearner

__all__ = [
    "APRLearner",
    "AttentionLearner",
    "BagKernelLearner",
    "BayesianKNNLearner",
    "BlendLearner",
    "CitationKNNLearner",
    "DissimilarityLearner",
    "DiverseDensityLearner",
    "EMDDLearner",
    "InstanceForestLearner",
    "MILESLearner",
    "MIRipperLearner",
    "MISVMLearner",
    "MITreeLearner",
    "MultInstLearner",
]
