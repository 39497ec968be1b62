"""What is released stays: public names and signatures, and the direction of imports."""

import ast
import contextlib
import inspect
import re
import subprocess
import sys
from collections import Counter
from importlib import import_module
from operator import attrgetter
from pathlib import Path

import pytest

from orangecontrib import mil
from orangecontrib.mil import methods

PACKAGE = Path(mil.__file__).parent
SEARCH_OPTIONS = (
    "search='refined', population_size=None, archive_size=None, generations=None, "
    "crossover_rate=None, mutation_rate=None, max_conditions=None, patience=None, "
    "quantifiers=None, choose='accuracy', false_negative_cost=None, min_sensitivity=None, "
    "min_specificity=None, target_class=None"
)
LAST_OPTIONS = (
    "random_state=0, n_jobs=None, features=None, directions=None, within=None, negations=True"
)
SIGNATURES = {
    "load_dataset": "(name)",
    "read_instances": "(path, *, compensate=True, arcsinh=None, max_rows=None, label_from=None)",
    "make_bags": (
        "(rows, *, by=None, label=None, labels=None, target_class=None, mixed_labels='error', "
        "ignore=(), summaries=None, group=None, folds=10, labels_by=None, covariates=(), "
        "numeric=False, at_least=None)"
    ),
    "unpack_bags": "(bags)",
    "audit_bags": "(bags)",
    "cross_validate_front": "(learner, bags, *, folds=10, progress_callback=None, repeats=1)",
    "permutation_test": "(learner, bags, *, permutations=200, folds=5, progress_callback=None)",
    "MOG3PMILearner": f"(*, {SEARCH_OPTIONS}, preprocessors=None, {LAST_OPTIONS})",
    "MOG3PMILearner.__call__": "(self, data, progress_callback=None)",
    "MOG3PMIClassifier": f"(*, {SEARCH_OPTIONS}, {LAST_OPTIONS})",
    "MOG3PMIClassifier.fit": "(self, X, y)",
    "MOG3PMIModel.__call__": "(self, data, ret=0)",
    "MOG3PMIModel.describe_bags": "(self, bags)",
    "MOG3PMIModel.describe_instances": "(self, bags)",
    "MOG3PMIModel.evaluate": "(self, bags)",
    "MOG3PMIModel.refit": "(self, rule, bags, *, target_class=None, progress_callback=None)",
    "MOG3PMIModel.witnesses": "(self, bags)",
    "MOG3PMIModel.with_rule": "(self, rule, *, target_class=None)",
    "RuleEnsembleLearner": (
        f"(*, max_rules=None, target_class=None, preprocessors=None, {LAST_OPTIONS}, "
        "quantifiers=None, choose='accuracy')"
    ),
    "RuleEnsembleModel.contributions": "(self, bags)",
    "RuleEnsembleModel.witnesses": "(self, bags)",
    "RuleEnsembleModel.to_json": "(self)",
    "RuleEnsembleModel.to_sql": "(self, *, table, bag)",
    "RuleRegressionLearner": (
        f"(*, max_rules=None, preprocessors=None, {LAST_OPTIONS}, quantifiers=None)"
    ),
    "RuleRegressionModel.contributions": "(self, bags)",
    "RuleRegressionModel.to_sql": "(self, *, table, bag)",
    "RuleRegressionModel.to_pandas": "(self, *, bag)",
    "MOG3PMIRegressor": f"(*, max_rules=None, {LAST_OPTIONS}, quantifiers=None)",
    "Rule.parse": "(text)",
    "Rule.from_json": "(text)",
    "Rule.to_json": "(self)",
    "Rule.to_sql": "(self, *, table, bag)",
    "Rule.to_pandas": "(self, *, bag)",
}
OF_MODELS = ["target_class", "learner", "n_conditions", "features", "derived_features"]
MEMBERS = {
    "MOG3PMIModel": [
        *OF_MODELS,
        "rule",
        "front",
        "chosen",
        "demand_met",
        "history",
        "alternatives",
    ],
    "RuleEnsembleModel": [
        *OF_MODELS,
        "rules",
        "weights",
        "intercept",
        "feature_importances",
        "counts",
        "is_scorecard",
    ],
    "RuleRegressionModel": [
        *OF_MODELS,
        *("rules", "forms", "weights", "intercept", "feature_importances", "errors"),
        *("is_scorecard", "witnesses", "instance_scores", "to_json"),
    ],
    "Rule": ["n_conditions", "features"],
}
METHOD_OPTIONS = {
    "APRLearner": {},
    "AttentionLearner": {"steps": 200, "pooling": "attention"},
    "BagKernelLearner": {"kernel": "set"},
    "BayesianKNNLearner": {"neighbours": 2, "distance": "auto"},
    "BlendLearner": {},
    "CitationKNNLearner": {"references": 2, "citers": 4, "distance": "auto"},
    "DissimilarityLearner": {},
    "DiverseDensityLearner": {"starts": 30},
    "EMDDLearner": {"starts": 30},
    "InstanceForestLearner": {"trees": 100},
    "MILESLearner": {},
    "MIRipperLearner": {},
    "MISVMLearner": {"variant": "MI-SVM", "cost": 100},
    "MITreeLearner": {"variant": "ID3-MI", "max_depth": 25},
    "MultInstLearner": {},
}
MAY_IMPORT = {
    "rules": set(),
    "search": {"rules"},
    "data": {"rules"},
    "modelling": {"rules", "search", "data"},
    "methods": {"rules", "search", "data", "modelling"},
    "explain": {"rules", "search", "data", "modelling", "methods"},
    "widgets": {"rules", "search", "data", "modelling", "methods", "explain"},
}
FIRST_HOMES = {
    "data.audit": ["audit_bags"],
    "data.datasets": ["load_dataset"],
    "data.grouping": ["make_bags", "unpack_bags"],
    "data.reading": ["read_instances"],
    "errors": ["MILError", "MILWarning"],
    "modelling.ensemble_learner": ["RuleEnsembleLearner"],
    "modelling.ensemble_model": ["RuleEnsembleModel"],
    "modelling.estimator": ["MOG3PMIClassifier"],
    "modelling.learner": ["MOG3PMILearner"],
    "modelling.model": ["MOG3PMIModel"],
    "modelling.validation": ["cross_validate_front"],
    "rules.rule": ["Rule"],
}


def test_exactly_these_names_are_public():
    assert set(mil.__all__) == {name.split(".")[0] for name in SIGNATURES} | {
        "MILError",
        "MILWarning",
    }
    assert issubclass(mil.MILError, ValueError)
    assert issubclass(mil.MILWarning, UserWarning)
    for name, members in MEMBERS.items():
        assert set(members) <= set(dir(getattr(mil, name)))


def test_the_methods_and_their_options_are_as_released():
    common = {"target_class": None, "preprocessors": (), "random_state": 0, "n_jobs": None}
    found = {name: getattr(methods, name)().params for name in methods.__all__}
    assert found == {name: own | common for name, own in METHOD_OPTIONS.items()}


@pytest.mark.parametrize("name", SIGNATURES)
def test_a_signature_is_as_released(name):
    parameters = inspect.signature(attrgetter(name)(mil)).parameters.values()
    bare = inspect.Signature([p.replace(annotation=p.empty) for p in parameters])
    assert str(bare) == SIGNATURES[name]


@pytest.mark.parametrize("path", FIRST_HOMES)
def test_a_public_name_is_still_where_the_first_release_had_it(path):
    for name in FIRST_HOMES[path]:
        assert getattr(import_module(f"orangecontrib.mil.{path}"), name) is getattr(mil, name)
        assert attrgetter(f"{path}.{name}")(mil) is getattr(mil, name)


@pytest.mark.parametrize("root", [PACKAGE, Path(__file__).parent], ids=["package", "tests"])
def test_folders_and_files_stay_small(root):
    files = list(root.rglob("*.py"))
    crowded = {folder for folder, n in Counter(file.parent for file in files).items() if n > 15}
    long = {file for file in files if len(file.read_bytes().splitlines()) > 400}
    assert files and not crowded | long


@pytest.mark.parametrize("layer", MAY_IMPORT)
def test_imports_point_one_way(layer):
    modules = set()
    for path in (PACKAGE / layer).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                modules |= {
                    f"{getattr(node, 'module', '')}.{n.name}".strip(".") for n in node.names
                }
    ours = {name.split(".")[2] for name in modules if name.startswith("orangecontrib.mil.")}
    assert ours & MAY_IMPORT.keys() <= MAY_IMPORT[layer] | {layer}
    libraries = {name.split(".")[0] for name in modules}
    assert ("numba" in libraries) == (layer == "search")
    draws = libraries & {"AnyQt", "pyqtgraph", "orangewidget"}
    draws |= {name for name in modules if name.startswith("Orange.widgets")}
    assert bool(draws) == (layer == "widgets")
    assert ("Orange" in libraries) == (layer not in ("rules", "search"))


def test_the_guide_to_numbers_runs():
    root = Path(__file__).parents[1]
    guide = (root / "docs" / "numbers.md").read_text(encoding="utf-8")
    (example,) = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    with contextlib.chdir(root / "orangecontrib" / "mil" / "tutorials"):
        exec(example, names := {})
    assert names["held_out"].r2 > 0.5


def test_the_scripting_guide_runs(tmp_path):
    guide = (Path(__file__).parents[1] / "docs" / "scripting.md").read_text(encoding="utf-8")
    examples = re.findall(r"```python\n(.*?)```", guide, re.DOTALL)
    assert len(examples) >= 5
    subprocess.run([sys.executable, "-c", "\n".join(examples)], check=True, cwd=tmp_path)
