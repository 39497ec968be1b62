"""The longest block of the window's event loop, for each action in each widget, on large data.

    python benchmarks/freezes.py [--shapes bags instances] [--over 0.1]

The widgets are wired by the canvas's own signal manager, and a timer beats every millisecond. A
block is the longest gap between two beats, from the action until all work has ended, so it includes
the time for which a background thread holds Python's lock. To compare with another release, put
that release on PYTHONPATH: actions that it lacks are left out.
Without a display, set QT_QPA_PLATFORM=offscreen.
"""

import argparse
import tempfile
from collections.abc import Callable
from functools import partial
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from time import perf_counter
from typing import Any

import numpy as np
from AnyQt.QtCore import QEventLoop, QPoint, Qt, QTimer
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication, QPushButton
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table
from Orange.widgets.widget import Input, Output, OWWidget
from orangecanvas.registry import WidgetDescription
from orangewidget.workflow.widgetsscheme import WidgetsScheme

from orangecontrib.mil import MOG3PMILearner, make_bags

SHAPES = {
    "bags": (50_000, 10),
    "instances": (1_000, 1_000),
    "cells": (40, 25_000),
}  # bags, and instances in each
FEATURES = 20
QUIET_BEATS = 150
MODULES = {"OWMILRuleViewer": "owruleviewer"}


class Source(OWWidget):
    name = "Source"

    class Outputs:
        data = Output("Data", Table)


class Sink(OWWidget):
    """Asks for an output and does nothing with it, so that no other widget's time is counted."""

    name = "Sink"

    class Inputs:
        data = Input("Data", Table)

    @Inputs.data
    def set_data(self, data: Table | None) -> None:
        self.data = data


def rows_of(n_bags: int, size: int) -> Table:
    """A noisy label leaves a front of many rules."""
    random, bag = np.random.default_rng(0), np.arange(n_bags * size) // size
    x = random.random((len(bag), FEATURES))
    label = np.bincount(bag, (x[:, :3] > 1 - (0.7 / size) ** (1 / 3)).all(axis=1)) > 0
    label ^= random.random(n_bags) < 0.1
    features = [ContinuousVariable(f"f{i}") for i in range(FEATURES)]
    domain = Domain(features, DiscreteVariable("class", ("0", "1")), [ContinuousVariable("bag")])
    return Table.from_numpy(domain, x, label[bag].astype(float), bag[:, None].astype(object))


class Canvas:
    def __init__(self, over: float, skipped: list[str]) -> None:
        self.scheme, self.over, self.skipped = WidgetsScheme(), over, skipped
        self.blocks: dict[str, float] = {}

    def add(self, kind: Any) -> Any:
        if isinstance(kind, str):
            module = f"orangecontrib.mil.widgets.{MODULES.get(kind, kind.lower())}"
            if not find_spec(module):
                return None
            kind = getattr(import_module(module), kind)
        node = self.scheme.new_node(WidgetDescription(**kind.get_widget_description()))
        widget = self.scheme.widget_for_node(node)
        widget.saveSettings = lambda: None  # they would become the user's defaults
        widget.show()
        self.settle()
        return widget

    def link(self, source: Any, output: str, sink: Any, name: str = "Data") -> Any:
        start, end = map(self.scheme.node_for_widget, (source, sink))
        return self.scheme.new_link(
            start, start.output_channel(output), end, end.input_channel(name)
        )

    def _is_busy(self) -> bool:
        manager = self.scheme.signal_manager
        for node in self.scheme.nodes:
            widget = self.scheme.widget_for_node(node)
            buttons = [*widget.findChildren(QPushButton), getattr(widget, "output_worker", None)]
            is_working = manager.is_invalidated(node) or manager.is_active(node)
            buttons.append(getattr(widget, "report_job", None))
            if is_working or any(getattr(button, "task", None) for button in buttons):
                return True
        return manager.has_pending()

    def settle(self, action: Callable[[], Any] = lambda: None) -> float:
        loop, beats = QEventLoop(), [perf_counter()]

        def beat() -> None:
            beats.append(perf_counter())
            if len(beats) % QUIET_BEATS == 0 and not self._is_busy():
                loop.quit()

        timer = QTimer(interval=1, timerType=Qt.PreciseTimer, timeout=beat)
        timer.start()
        action()
        loop.exec()
        timer.stop()
        return float(np.diff(beats).max())

    def time(self, name: str, action: Callable[[], Any]) -> None:
        if any(word in name for word in self.skipped):
            return
        self.blocks[name] = block = self.settle(action)
        if block >= self.over:
            print(f"  {block:6.2f} s  {name}", flush=True)


def click_row(table: Any, row: int) -> None:
    index = table.model().index(min(row, table.model().rowCount() - 1), 0)
    table.scrollTo(index)
    QTest.mouseClick(table.viewport(), Qt.LeftButton, pos=table.visualRect(index).center())


def use_bags_tab(canvas: Canvas, name: str, panel: Any) -> None:
    table, cell = panel.bags, next(iter(panel.matrix.cells.values()))
    header = table.horizontalHeader()
    for action, do in {
        "click a bag": lambda: click_row(table, 3),
        "select all bags": table.selectAll,
        "sort them": lambda: QTest.mouseClick(header.viewport(), Qt.LeftButton, pos=QPoint(20, 5)),
        "click a cell of the matrix": cell.click,
        "select all of that cell": table.selectAll,
        "leave the cell": cell.click,
        "select all bags again": table.selectAll,
    }.items():
        canvas.time(f"{name}: {action}", do)


def use_gate(canvas: Canvas, plot: Any) -> None:
    edge = next(edge for box in plot.boxes for edge in box.edges if edge.condition is not None)
    canvas.time("rule: grab an edge", lambda: plot.grabbed.emit(edge))
    canvas.time("rule: drag it", lambda: plot.moved.emit(0.5, 0.001))
    canvas.time("rule: drop it", lambda: plot.dropped.emit(True))


def use_viewer(canvas: Canvas, name: str, data: Any, learner: Any) -> None:
    viewer, sink = canvas.add("OWMILRuleViewer"), canvas.add(Sink)
    board = viewer.dashboard

    def time(action: str, do: Callable[[], Any]) -> None:
        canvas.time(f"{name}: {action}", do)

    time("connect the model", lambda: canvas.link(learner, "Model", viewer, "Model"))
    time("connect the bags", lambda: canvas.link(data, "Bags", viewer))
    time("connect test bags", lambda: canvas.link(data, "Bags", viewer, "Test Data"))
    for tab in filter(board.tabs.isTabVisible, range(board.tabs.count())):
        title = board.tabs.tabText(tab)
        time(f"open {title}", lambda tab=tab: board.tabs.setCurrentIndex(tab))
        if board.tabs.currentWidget() is board.bags:
            use_bags_tab(canvas, name, board.bags)
        if board.rules.isVisible():
            time(f"pick a rule on {title}", lambda tab=tab: click_row(board.rules, tab + 1))
        if name == "rule" and hasattr(viewer, "words"):
            with tempfile.TemporaryDirectory() as folder:
                save = partial(viewer.graph_writers[0].write, f"{folder}/a.png", viewer.graph)
                time(f"save the figure of {title}", save)
        if name == "rule" and title == "Gate":
            use_gate(canvas, board.gate.plot)
    for action in board.rule_box.export_button.menu().actions():
        if action.text().startswith("Copy") and board.rule_box.isVisible():
            time(action.text().lower(), action.trigger)
    outputs = canvas.scheme.node_for_widget(viewer).output_channels()
    for output in (each.name for each in outputs if each.name != "Model"):
        time(f"connect {output}", lambda output=output: canvas.link(viewer, output, sink))
        if board.rules.isVisible():
            time(f"pick a rule with {output}", lambda o=output: click_row(board.rules, len(o) % 5))
        canvas.scheme.remove_link(canvas.scheme.links[-1])
    if name == "rule":
        editor = board.rule_box.editor
        time("type a rule", lambda: editor.setPlainText("f7 >= 0.9 AND f8 >= 0.9"))
        time("wait for its figures", lambda: QTest.qWait(600))
        time("use it", board.rule_box.use_button.click)
        if hasattr(board, "trust"):
            time("tune it", board.rule_box.tune_button.click)
        folds = board.trust.folds_button if hasattr(board, "trust") else board.folds_button
        time("cross-validate", folds.click)
        if hasattr(board, "trust"):
            test = board.trust.chance_button.click
            time("test against chance, and stop", lambda: (test(), QTest.qWait(5000), test()))
    time("report", viewer.show_report)
    time("save the workflow", canvas.scheme.sync_node_properties)
    time("delete", lambda: canvas.scheme.remove_node(canvas.scheme.node_for_widget(viewer)))


def use_populations(canvas: Canvas, data: Any) -> None:
    if widget := canvas.add("OWMILPopulations"):
        canvas.time("populations: search", lambda: canvas.link(data, "Bags", widget))
        for tab in range(widget.tabs.count()):
            title = widget.tabs.tabText(tab)
            canvas.time(f"populations: open {title}", partial(widget.tabs.setCurrentIndex, tab))
            canvas.time(f"populations: pick one on {title}", partial(click_row, widget.table, tab))
        sink = canvas.add(Sink)
        canvas.time(
            "populations: connect Instances", lambda: canvas.link(widget, "Instances", sink)
        )
        canvas.time("populations: report", widget.show_report)


def use_files(canvas: Canvas, rows: Table) -> None:
    if widget := canvas.add("OWMILFiles"):
        with tempfile.TemporaryDirectory() as folder:
            names = ",".join(var.name for var in rows.domain.attributes[:5])
            for place, part in enumerate(np.array_split(rows.X[:, :5], 1000)):
                path = Path(folder, f"{place}.csv")
                np.savetxt(path, part, "%.3f", ",", header=names, comments="")
            canvas.time("MIL Files: read 1,000 files", lambda: widget.open_paths([folder]))
            canvas.time("MIL Files: report", widget.create_report_html)


def measure(n_bags: int, size: int, over: float, skipped: list[str]) -> None:
    print(f"{n_bags:,} bags of {size:,}")
    canvas, rows = Canvas(over, skipped), rows_of(n_bags, size)
    source, data = canvas.add(Source), canvas.add("OWMILData")
    source.Outputs.data.send(rows)
    canvas.time("MIL Data: connect", lambda: canvas.link(source, "Data", data))
    canvas.time("MIL Data: change a choice", lambda: data.policy_combo.activated.emit(1))
    canvas.time("MIL Data: report", data.create_report_html)
    for name, kind in {
        "rule": "OWMOG3PMI",
        "ensemble": "OWRuleEnsemble",
        "method": "OWMILMethod",
    }.items():
        if learner := canvas.add(kind):
            if name == "method":
                learner.set_method("attention")
            canvas.time(f"{name}: fit", lambda to=learner: canvas.link(data, "Bags", to))
            canvas.time(f"{name}: report the learner", learner.create_report_html)
            use_viewer(canvas, name, data, learner)
    use_populations(canvas, data)
    use_files(canvas, rows)
    worst = max(canvas.blocks, key=canvas.blocks.__getitem__)
    median = np.median(list(canvas.blocks.values()))
    print(f"  {len(canvas.blocks)} actions: median {median:.3f} s")
    print(f"  longest {canvas.blocks[worst]:.2f} s, {worst}")
    canvas.scheme.clear()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    parser.add_argument("--over", type=float, default=0.1, help="print blocks from this length")
    parser.add_argument("--skip", nargs="+", default=[], help="words of actions to leave out")
    arguments = parser.parse_args()
    application = QApplication([])
    OWWidget.show_report = OWWidget.create_report_html  # the report's own window is Orange's
    MOG3PMILearner()(make_bags(rows_of(60, 5), by="bag"))  # compiling is timed in speed.py
    for shape in arguments.shapes:
        measure(*SHAPES[shape], arguments.over, arguments.skip)
    application.quit()


if __name__ == "__main__":
    main()
