"""Texts and marks on matplotlib's axes. A text is always shown as it is, whatever $ it has."""

import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.views.scales import Cloud, Density

Axes = Any  # matplotlib's, which is imported only once there is something to draw

# Okabe and Ito's, which the colour-blind can tell apart. Their yellow is darkened.
DISTINCT = "#0072b2", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#d55e00", "#b5a900"
BLUE, MATCH, GREY, INK = DISTINCT[0], DISTINCT[5], "#8a8a8a", "#222222"
OF_SOURCE = {
    Source.TRAINING: BLUE,
    Source.DATA: DISTINCT[2],
    Source.TEST: DISTINCT[1],
    Source.FOLDS: DISTINCT[3],
}
PLAIN = {"parse_math": False, "usetex": False}
MOST_VECTORS, MOST_TICKS = 5000, 40


def label(ax: Axes, x: str = "", y: str = "", title: str = "") -> None:
    ax.set_xlabel(textwrap.fill(x, 60), **PLAIN)
    ax.set_ylabel(textwrap.fill(y, 40), **PLAIN)
    if title:
        ax.set_title(textwrap.fill(title, 60), fontsize="medium", **PLAIN)


def tick(axis: Any, ticks: Iterable[tuple[float, str]], **style: Any) -> None:
    ticks = list(ticks)
    ticks = ticks[:: 1 + (len(ticks) - 1) // MOST_TICKS] if ticks else ticks
    texts = [textwrap.fill(text, 24, replace_whitespace=False) for _, text in ticks]
    axis.set_ticks([place for place, _ in ticks], texts, **PLAIN, **style)


def legend(ax: Axes, marks: Mapping[str, Any], **place: Any) -> None:
    """Beside the axes by default. matplotlib would leave out a name that starts with _."""
    if marks:
        place = place or {"loc": "upper left", "bbox_to_anchor": (1, 1)}
        box = ax.legend([*marks.values()], [" "] * len(marks), frameon=False, **place)
        for text, name in zip(box.get_texts(), marks, strict=True):
            text.set(text=textwrap.fill(name, 28), fontsize="small", **PLAIN)


def dots(ax: Axes, points: Any, colour: str, size: float, **style: Any) -> Any:
    """Very many are pixels, even in a vector file."""
    x, y = points
    style = {"marker": "o", "markeredgewidth": 0, "rasterized": np.size(x) > MOST_VECTORS} | style
    return ax.plot(x, y, linestyle="", color=colour, markersize=size, **style)[0]


def strokes(ax: Axes, x: Any, y: Any, colour: str, **style: Any) -> Any:
    """Each of the two is (strokes, 2): the ends."""
    broken = (np.column_stack([ends, np.full(len(ends), np.nan)]).ravel() for ends in (x, y))
    return ax.plot(*broken, color=colour, **style)[0]


def cloud(ax: Axes, shown: Cloud, left: float = 0.0) -> None:
    """In a unit square that starts at `left`."""
    layers = shown.others, shown.matches
    n_dots = sum(10_000 if isinstance(layer, Density) else len(layer.x) for layer in layers)
    size = float(np.interp(np.log10(n_dots + 1), [1.5, 4], [5, 1.8]))
    for layer, colour, opacity in zip(layers, (GREY, MATCH), (0.5, 0.9), strict=True):
        if isinstance(layer, Density):
            shades, rgb = layer.shades.T, np.frombuffer(bytes.fromhex(colour[1:]), np.uint8) / 255
            tints = np.multiply.outer(1 - 0.35 * shades**2, rgb)
            pixels = np.dstack([tints, np.where(shades > 0, 0.2 + 0.8 * shades, 0)])
            extent = left, left + 1, 0, 1
            ax.imshow(pixels, extent=extent, origin="lower", aspect="auto", interpolation="none")
        else:
            dots(ax, (left + layer.x, layer.y), colour, size, alpha=opacity)
