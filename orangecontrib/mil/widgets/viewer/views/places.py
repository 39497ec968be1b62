"""The Map tab: one bag's instances where they lie."""

from AnyQt.QtCore import Signal
from AnyQt.QtGui import QResizeEvent

from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.explanations import explainer_of
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.views.places import LIKE_UNITS, BagPlaces, Map
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import DISTINCT
from orangecontrib.mil.widgets.viewer.marks import Dots, draw_cloud, label_axis, set_ticks
from orangecontrib.mil.widgets.viewer.views.base import View


class MapPlot(StillPlot):
    def __init__(self) -> None:
        super().__init__(bottom="")
        self.shown: Map | None = None
        self.plotItem.vb.sigResized.connect(self._fit_ticks)

    def show_map(self, shown: Map | None, axes: list[str]) -> None:
        self.shown = shown
        self.plotItem.clear()
        self.legend = []
        if shown is None:
            return
        draw_cloud(self.plotItem, shown.cloud)
        for side, name, scale in zip(("bottom", "left"), axes, shown.scales, strict=True):
            label_axis(self.plotItem, side, name, scale)
        for (name, dots), colour in zip(shown.layers.items(), DISTINCT, strict=False):
            self.legend.append((colour, f"● {name}"))
            if len(dots.x):
                self.plotItem.addItem(Dots(dots, colour, 4))
        self.show_title("" if shown.layers else shown.title)
        self.plotItem.setRange(xRange=(0, 1), yRange=(0, 1), padding=0)
        self._keep_shape()

    def resizeEvent(self, event: QResizeEvent | None) -> None:
        super().resizeEvent(event)
        if vars(self).get("shown"):
            self._keep_shape()

    def _fit_ticks(self) -> None:
        if self.shown:
            for side, scale in zip(("bottom", "left"), self.shown.scales, strict=True):
                set_ticks(self.plotItem, side, scale)

    def _keep_shape(self) -> None:
        """Margins take up the room that a map of true proportions leaves."""
        assert self.shown
        axis, layout = self.plotItem.getAxis, self.plotItem.layout
        line = self.fontMetrics().height()
        wide, high = self.width() - axis("left").maximumWidth() - 16, self.height() - 5 * line
        aspect = (
            self.shown.aspect if 1 / LIKE_UNITS < self.shown.aspect < LIKE_UNITS else wide / high
        )
        across, up = max(0, wide - high * aspect) / 2, max(0, high - wide / aspect) / 2
        axis("bottom").setHeight(3 * line - 4)
        layout.setContentsMargins(4 + across, 2 * line + up, 12 + across, 4 + up)


class MapView(View):
    title = "Map"
    bag_picked = Signal(int)

    def __init__(self) -> None:
        super().__init__(MapPlot())
        self.selected: list[int] = []
        self.colour_by = ""
        self.bag_box = self._add_chooser("Bag")
        self.bag_box.activated.connect(self.bag_picked)
        self._add_axes()
        self.colour_box = self._add_chooser("Colour")
        self.colour_box.activated.connect(lambda: self.invalidate())

    def _draw(self, review: Review, scored: ScoredRule, bags: BagSet) -> str:
        bag = self.selected[0] if self.selected else review.clearest_bag(bags, scored)
        self.bag_box.offer(bags.ids, bag)
        places = BagPlaces(bags, bag)
        axes = places.axes(self.axes)
        self._show_axes(places.columns, axes)
        offered, chosen = ["(matches)", *places.colourings], self.colour_box.currentText()
        self.colour_box.offer(offered, offered.index(chosen) if chosen in offered else 0)
        self.colour_by = colour_by = chosen if chosen in places.colourings else ""
        if not axes:
            return "If the instances have positions, choose their two columns above."
        self.plot.show_map(
            places.map_of(explainer_of(review).matches(bags, bag, scored), axes, colour_by), axes
        )
        self.has_picture = True
        return f'Colours are by "{colour_by}".' if colour_by else "Matches are in colour."

    def _forget(self) -> None:
        self.plot.show_map(None, [])
