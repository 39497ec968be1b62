"""Time from picking a rule in MIL Rule Viewer to the finished redraw, on Musk2.

    python benchmarks/viewer.py DATA_DIR [--instances 1000000]

DATA_DIR holds classics/musk2.csv.gz. With --instances, generated bags of that size are timed too.
Each pick is a real click in the table, timed until the outputs are sent and the window is painted.
Without a display, set QT_QPA_PLATFORM=offscreen.
"""

import argparse
import gc
import sys
from pathlib import Path
from time import perf_counter

import numpy as np
from AnyQt.QtCore import Qt
from AnyQt.QtTest import QTest
from AnyQt.QtWidgets import QApplication
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table

from orangecontrib.mil import MOG3PMILearner, make_bags
from orangecontrib.mil.widgets.owruleviewer import OWMILRuleViewer

LIMIT = 0.1


def generated_bags(n_instances: int) -> Table:
    """Bags of 100 instances with 100 features. A noisy label leaves a front of many rules."""
    random = np.random.default_rng(0)
    bag = np.arange(n_instances) // 100
    x = random.random((n_instances, 100))
    label = np.bincount(bag, (x[:, :3] > 0.81).all(axis=1)) > 0
    label ^= random.random(len(label)) < 0.1
    domain = Domain(
        [ContinuousVariable(f"f{i}") for i in range(100)],
        DiscreteVariable("class", ("0", "1")),
        [ContinuousVariable("bag")],
    )
    rows = Table.from_numpy(domain, x, label[bag].astype(float), bag[:, None].astype(object))
    return make_bags(rows, by="bag")


def open_viewer(bags: Table) -> OWMILRuleViewer:
    """With the same bags as Test Data, so that every figure is there to be drawn."""
    viewer = OWMILRuleViewer()
    viewer.set_model(MOG3PMILearner()(bags))
    viewer.set_data(bags)
    viewer.set_test_data(bags)
    viewer.show()
    QTest.qWaitForWindowExposed(viewer)
    start = perf_counter()
    viewer.handleNewSignals()
    frozen = perf_counter() - start
    while viewer.task is not None:
        last = perf_counter()
        QTest.qWait(5)
        frozen = max(frozen, perf_counter() - last)
    print(f"  ready after {perf_counter() - start:.2f} s; longest freeze {frozen:.2f} s")
    return viewer


def time_picks(viewer: OWMILRuleViewer) -> list[float]:
    table, seconds = viewer.dashboard.rules, []
    for row in range(len(table.items)):
        index = table.model().index(row, 0)
        table.scrollTo(index)
        QApplication.processEvents()
        start = perf_counter()
        QTest.mouseClick(table.viewport(), Qt.LeftButton, pos=table.visualRect(index).center())
        QApplication.processEvents()
        seconds.append(perf_counter() - start)
        assert viewer.choice.picked is table.items[row]
    return seconds


def measure(name: str, bags: Table) -> float:
    print(f"{name}, {len(bags):,} bags")
    viewer, slowest = open_viewer(bags), 0.0
    gc.collect()  # The garbage of loading and fitting is no part of a pick.
    tabs = viewer.dashboard.tabs
    for tab in range(tabs.count()):
        tabs.setCurrentIndex(tab)
        seconds = time_picks(viewer)
        slowest = max(slowest, *seconds)
        print(
            f"  {tabs.tabText(tab):<11} {len(seconds)} picks: "
            f"median {np.median(seconds):.3f} s, slowest {max(seconds):.3f} s"
        )
    viewer.onDeleteWidget()
    viewer.close()
    return slowest


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data_dir", type=Path)
    parser.add_argument("--instances", type=int)
    arguments = parser.parse_args()
    application = QApplication([])
    musk = Table(str(arguments.data_dir / "classics" / "musk2.csv.gz"))
    slowest = measure("Musk2", make_bags(musk, by="bag", label="class"))
    print(f"  {'within' if slowest <= LIMIT else 'OVER'} the limit of {LIMIT} s")
    if arguments.instances:
        measure(f"{arguments.instances:,} instances", generated_bags(arguments.instances))
    application.quit()
    return int(slowest > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
