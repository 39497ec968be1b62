"""The figures by the names of the viewer's plots, and the blank that they are drawn on."""

from collections.abc import Callable
from typing import Any

from orangecontrib.mil.report.figures import of_model, of_rule
from orangecontrib.mil.report.figures.marks import Axes
from orangecontrib.mil.report.figures.scene import Scene

INCHES = 6.4, 3.8
FIGURES: dict[str, Callable[[Axes, Scene], str]] = {
    "front": of_model.front,
    "ensemble": of_model.importances,
    "scores": of_model.curves,
    "fit": of_model.fit,
    "survival": of_model.survival,
    "progress": of_model.progress,
    "chance": of_model.chance,
    "Frequencies": of_rule.frequencies,
    "Gate": of_rule.gate,
    "Profile": of_rule.profile,
    "Map": of_rule.places,
    "Signals": of_rule.signals,
}


def new_axes() -> Axes:
    from orangecontrib.mil.report.figures.figure import PaperFigure

    ax = PaperFigure(INCHES, layout="constrained").add_subplot()
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def drawn(name: str, scene: Scene, ax: Axes = None) -> tuple[Any, str]:
    """The figure and its caption."""
    ax = new_axes() if ax is None else ax
    return ax.figure, FIGURES[name](ax, scene)
