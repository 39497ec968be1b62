"""The add-on's own modules import each other one way, and it leaves Orange as it found it."""

import ast
import subprocess
import sys
from graphlib import TopologicalSorter
from pathlib import Path

import pytest

from orangecontrib import mil

PACKAGE = Path(mil.__file__).parent
# Each may import from those before it, and all from the modules that lie in the package itself.
LAYERS = [
    *("rules", "search", "files", "bags", "data", "learners", "evaluation", "methods", "report"),
    *("estimators", "plots", "command_line", "widgets"),
]
MODULES = {
    ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__"): path
    for path in PACKAGE.rglob("*.py")
}


def imports_of(module):
    """Also those within functions, and those that only a type checker follows."""
    tree = ast.parse(MODULES[module].read_text(encoding="utf-8"))
    for node in ast.walk(tree):
        if isinstance(node, ast.Import | ast.ImportFrom):
            start = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            yield from (start + each.name for each in node.names)


def ours(names):
    for name in names:
        if name.startswith("orangecontrib.mil."):
            name = name.removeprefix("orangecontrib.mil.")
            yield name if name in MODULES else name.rpartition(".")[0] or "__init__"


IMPORTS = {module: [*imports_of(module)] for module in MODULES}


def test_no_module_imports_one_that_leads_back_to_it():
    graph = {module: set(ours(names)) for module, names in IMPORTS.items()}
    assert "learners.base" in graph["learners.rule_based"]
    TopologicalSorter(graph).prepare()  # raises an error that names the circle


@pytest.mark.parametrize("layer", LAYERS)
def test_a_layer_builds_only_on_those_below_it(layer):
    names = [
        name for module in IMPORTS if module.split(".")[0] == layer for name in IMPORTS[module]
    ]
    assert not {name.split(".")[0] for name in ours(names)} & {*LAYERS[LAYERS.index(layer) + 1 :]}
    libraries = {name.split(".")[0] for name in names}
    draws = libraries & {"AnyQt", "pyqtgraph"} or any(n.startswith("Orange.widgets") for n in names)
    assert bool(draws) == (layer == "widgets")
    assert ("numba" in libraries) == (layer == "search")
    assert ("Orange" in libraries) == (layer not in ("rules", "search"))


def test_importing_the_add_on_replaces_nothing_in_orange(tmp_path):
    (tmp_path / "x.arff").write_text(
        "@relation r\n@attribute a real\n@attribute c {n,y}\n@data\n7,y"
    )
    script = """
import sys
import Orange.widgets.utils.owlearnerwidget
from Orange.data import Table

def members():
    names = [name for name in sys.modules if name.lower().startswith("orange")]
    modules = [sys.modules[name] for name in names if not name.startswith("orangecontrib")]
    classes = {c for m in modules for c in vars(m).values() if isinstance(c, type)}
    found = {(each, k): v for each in (*modules, *classes) for k, v in vars(each).items()}
    return {key: value for key, value in found.items() if key[1] != "_next_instance_id"}

Table("iris")  # Orange lists its readers at their first use
before = members()
import orangecontrib.mil
print(Table("x.arff").X)
import orangecontrib.mil.widgets.owmildata, orangecontrib.mil.widgets.owmilfiles
import orangecontrib.mil.widgets.owmilmethod, orangecontrib.mil.widgets.owruleviewer
owners = {owner for owner, _ in before if isinstance(owner, type)}
print([key for key, value in members().items() if before.get(key, value) is not value
       or (key[0] in owners and key not in before and not key[1].startswith("__"))])
"""
    output = subprocess.check_output([sys.executable, "-c", script], cwd=tmp_path, text=True)
    assert output.splitlines() == ["[[7.]]", "[]"]
