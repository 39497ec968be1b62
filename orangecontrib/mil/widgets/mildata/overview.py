"""The picture of the bags: their counts, their sizes by class, and the audit's findings."""

from collections.abc import Sequence
from dataclasses import dataclass
from html import escape

import numpy as np
import pyqtgraph as pg
from AnyQt.QtCore import QSize, Qt
from AnyQt.QtGui import QColor
from AnyQt.QtWidgets import QListWidget, QListWidgetItem, QStyle
from Orange.data import Table

from orangecontrib.mil.bags.building.empty import EMPTY_BAGS
from orangecontrib.mil.bags.building.events import GUESSED_EVENT
from orangecontrib.mil.bags.building.roles import (
    GUESSED_BATCH,
    GUESSED_GROUP,
    ROLE_FINDINGS,
    SET_ASIDE,
)
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.labels.survival import Survival
from orangecontrib.mil.bags.table import are_empty, bag_sizes
from orangecontrib.mil.bags.target import BY_NAME, evident_target
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import BLUE, TARGET, plain_tip
from orangecontrib.mil.wording import counted, listed

_MOST_BINS = 24
_MOST_IN_LEGEND = 8
_UNLABELLED = QColor("#9aa0a8")
_HARMLESS = {
    "repaired",
    "unlabelled",
    "constant-features",
    "time-features",
    "no-label",
    "carried-as-text",
    EMPTY_BAGS,
    *ROLE_FINDINGS,
}


@dataclass(frozen=True, eq=False)
class ClassSizes:
    name: str
    colour: QColor
    sizes: np.ndarray


def sizes_by_class(bags: Table) -> list[ClassSizes]:
    sizes, class_var = bag_sizes(bags) - are_empty(bags), bags.domain.class_var
    classes, label = [], label_of(bags)
    if isinstance(label, Survival):
        classes.append(ClassSizes("had the event", TARGET, sizes[label.events]))
        classes.append(ClassSizes("censored", BLUE, sizes[label.known & ~label.events]))
    elif class_var and class_var.is_discrete:
        target = evident_target(class_var) if len(class_var.values) == 2 else None
        for code, (value, rgb) in enumerate(zip(class_var.values, class_var.colors, strict=False)):
            name = f"{value} (positive)" if value == target else value
            classes.append(ClassSizes(name, QColor(*map(int, rgb)), sizes[code == bags.Y]))
    elif class_var:
        classes.append(ClassSizes(f"with {class_var.name}", BLUE, sizes[~np.isnan(bags.Y)]))
    sizes = sizes[~label.known]
    return [*classes, ClassSizes("no label", _UNLABELLED, sizes)] if len(sizes) else classes


def headline(bags: Table, instances: Table) -> str:
    counts = (
        counted(len(bags), "bag"),
        counted(len(instances), "instance"),
        counted(len(instances.domain.attributes), "feature"),
    )
    return ", ".join(counts)


def legend_html(classes: Sequence[ClassSizes]) -> str:
    total = max(1, sum(len(entry.sizes) for entry in classes))
    entries = [
        f"<span style='color: {entry.colour.name()}'>■</span>&nbsp;{escape(entry.name[:60])}:"
        f"&nbsp;<b>{len(entry.sizes):,}</b>&nbsp;({len(entry.sizes) / total:.0%})"
        for entry in classes[:_MOST_IN_LEGEND]
    ]
    if len(classes) > _MOST_IN_LEGEND:
        entries.append(f"and&nbsp;{len(classes) - _MOST_IN_LEGEND}&nbsp;more")
    return " &emsp; ".join(entries)


def needs_attention(finding: Finding) -> bool:
    return finding.kind not in _HARMLESS


def default_since(finding: Finding) -> int:
    """The version of MIL Data's settings from which the guess that it tells of is made."""
    is_by_name = finding.kind == "guessed-target" and BY_NAME in finding.message
    if is_by_name or finding.kind in (SET_ASIDE, GUESSED_GROUP, "no-label"):
        return 4
    return 5 if finding.kind in (GUESSED_BATCH, GUESSED_EVENT) else 1


class SizePlot(StillPlot):
    """A stacked histogram, whose bins double in width when the sizes lie far apart."""

    def __init__(self) -> None:
        super().__init__(bottom="Instances in a bag", left="Bags")
        self.show_classes([])

    def show_classes(self, classes: Sequence[ClassSizes]) -> None:
        self.plotItem.clear()
        sizes = np.concatenate([np.empty(0, int), *(entry.sizes for entry in classes)])
        edges = _bin_edges(sizes)
        places = np.arange(len(edges) - 1)
        tops = np.zeros(len(places), int)
        for entry in classes:
            counts = np.histogram(entry.sizes, edges - 0.5)[0]
            if (used := counts > 0).any():
                bars = {"x": places[used], "y0": tops[used], "height": counts[used], "width": 0.85}
                self.plotItem.addItem(pg.BarGraphItem(**bars, brush=entry.colour, pen=(0, 0, 0, 0)))
            tops += counts
        names = [_bin_name(edges[i], edges[i + 1] - 1) for i in places]
        step = 1 + sum(len(name) + 2 for name in names) // 45
        highest = int(tops.max(initial=0))
        self.plotItem.getAxis("bottom").setTicks([list(enumerate(names))[::step]])
        levels = range(0, highest + 1, _round_step(highest / 5)) if highest else ()
        self.plotItem.getAxis("left").setTicks([[(level, f"{level:,}") for level in levels]])
        self.plotItem.setRange(
            xRange=(-0.8, len(places) - 0.2), yRange=(0, 1.06 * highest or 1), padding=0
        )

    def sizeHint(self) -> QSize:
        return QSize(300, 150)


def _bin_edges(sizes: np.ndarray) -> np.ndarray:
    if not len(sizes):
        return np.zeros(1, int)
    low, high = int(sizes.min()), int(sizes.max())
    if high - low >= 2 * _MOST_BINS and high > 10 * np.median(sizes):
        edges = 2 ** np.arange(max(low.bit_length() - 1, 0), high.bit_length() + 1)
        return edges if low else np.append(0, edges)
    width = _round_step((high - low + 1) / _MOST_BINS)
    margin = 2 * (high - low < 3)
    return np.arange(max(low - margin, min(low, 1)) // width, (high + margin) // width + 2) * width


def _round_step(least: float) -> int:
    return next(
        step for power in range(12) for digit in (1, 2, 5) if (step := digit * 10**power) >= least
    )


def _bin_name(first: int, last: int) -> str:
    return str(first) if first == last else f"{first}–{last}"


class FindingList(QListWidget):
    def __init__(self) -> None:
        super().__init__(wordWrap=True, spacing=3, selectionMode=QListWidget.NoSelection)
        self.setHorizontalScrollBarPolicy(Qt.ScrollBarAlwaysOff)
        self.setVerticalScrollMode(QListWidget.ScrollPerPixel)
        self.setResizeMode(QListWidget.Adjust)
        self.setTextElideMode(Qt.ElideNone)
        self.setIconSize(QSize(18, 18))

    def show_findings(self, findings: Sequence[Finding]) -> None:
        self.clear()
        for finding in sorted(findings, key=needs_attention, reverse=True):
            serious = needs_attention(finding)
            icon = QStyle.SP_MessageBoxWarning if serious else QStyle.SP_MessageBoxInformation
            self._add(icon, finding.message).setToolTip(plain_tip(listed(finding.bags, 100)))
        if not findings:
            self._add(
                QStyle.SP_DialogApplyButton,
                "Nothing found: no missing ids, mixed labels or duplicate bags.",
            )

    def show_error(self, message: str) -> None:
        self.clear()
        self._add(QStyle.SP_MessageBoxCritical, message)

    def _add(self, icon: QStyle.StandardPixmap, text: str) -> QListWidgetItem:
        return QListWidgetItem(self.style().standardIcon(icon), text, self)

    def sizeHint(self) -> QSize:
        return QSize(500, 90)
