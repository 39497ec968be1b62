"""Running a saved workflow through the canvas's own signal manager."""

import time
from contextlib import contextmanager
from functools import cache
from importlib.metadata import entry_points
from types import SimpleNamespace
from unittest.mock import patch

from AnyQt.QtTest import QTest
from Orange.canvas.config import Config
from orangecanvas.registry import WidgetRegistry
from orangecanvas.scheme import readwrite
from orangecanvas.scheme.signalmanager import LazyValue
from orangewidget.widget import OWBaseWidget
from orangewidget.workflow.widgetsscheme import WidgetsScheme

# Where the canvas can refuse pickled settings, allow only what it opens without a prompt.
PICKLES = getattr(readwrite, "PickleFallback", None)
LOAD_OPTIONS = {"pickle_fallback": PICKLES.RESTRICTED} if PICKLES else {}
TRUSTING = {"pickle_fallback": PICKLES.UNRESTRICTED} if PICKLES else {}


@cache
def registry():
    """Orange's widgets and ours, found as the canvas finds them."""
    found = WidgetRegistry()
    points = entry_points(group="orange.widgets")
    wanted = [point for point in points if point.dist.name in ("Orange3", "Orange3-MIL")]
    Config.widget_discovery(found).run(wanted)
    return found


class Workflow:
    def __init__(self, scheme):
        self.scheme = scheme
        self.nodes = {node.title: node for node in scheme.nodes}
        self.widgets = {title: scheme.widget_for_node(node) for title, node in self.nodes.items()}

    def settle(self):
        manager, deadline, quiet = self.scheme.signal_manager, time.monotonic() + 300, 0
        while quiet < 5:
            assert time.monotonic() < deadline, "The workflow does not finish."
            QTest.qWait(10)
            signs = manager.is_invalidated, manager.is_active, manager.has_invalidated_inputs
            busy = any(sign(node) for sign in signs for node in self.scheme.nodes)
            quiet = 0 if busy or manager.has_pending() else quiet + 1

    def output(self, title, name):
        node = self.nodes[title]
        link = SimpleNamespace(source_node=node, source_channel=node.output_channel(name))
        (value,) = self.scheme.signal_manager.link_contents(link).values()
        return value.get_value() if LazyValue.is_lazy(value) else value

    def complaints(self):
        return [
            f"{title}: {message}"
            for title, widget in self.widgets.items()
            for message in (*widget.Error.active, *widget.Warning.active)
        ]


@contextmanager
def running(path, load_options=LOAD_OPTIONS, edit=None):
    """`edit` changes the scheme before its widgets are made."""
    scheme = WidgetsScheme(env={"basedir": str(path.parent)})
    with path.open("rb") as file:
        readwrite.scheme_load(scheme, file, registry(), **load_options)
    if edit:
        edit(scheme)
    try:
        workflow = Workflow(scheme)
        workflow.settle()
        yield workflow
    finally:
        with patch.object(OWBaseWidget, "saveSettings"):  # they would become the user's defaults
            scheme.clear()
        scheme.deleteLater()
        QTest.qWait(20)
