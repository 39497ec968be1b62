"""The Profile tab: a population in all the features."""

import numpy as np
import pyqtgraph as pg

from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.views.profile import Profile, profile_of
from orangecontrib.mil.report.views.scales import Coordinates
from orangecontrib.mil.widgets.common.plot import StillPlot
from orangecontrib.mil.widgets.common.theme import GREY, TARGET, faded
from orangecontrib.mil.widgets.viewer.marks import Dots, shortened
from orangecontrib.mil.widgets.viewer.views.base import View


class ProfilePlot(StillPlot):
    def __init__(self) -> None:
        super().__init__(bottom="Within each feature's range")
        self.plotItem.invertY()
        self.plotItem.getAxis("left").setStyle(tickLength=0)
        self.plotItem.getAxis("bottom").setTicks([[(0.05, "low"), (0.95, "high")]])

    def show_profile(self, profile: Profile | None) -> None:
        self.plotItem.clear()
        if profile is None:
            return
        names = [shortened(name, self.fontMetrics(), 9) for name in profile.features]
        axis, rows = self.plotItem.getAxis("left"), np.arange(len(names), dtype=float)
        axis.setTicks([list(enumerate(names))])
        axis.setWidth(max(map(self.fontMetrics().horizontalAdvance, names)) + 12)
        for colour, quartiles, y in (
            (GREY, profile.rest, rows + 0.15),
            (TARGET, profile.own, rows - 0.15),
        ):
            pen, ends = pg.mkPen(faded(colour, 0.6), width=3), quartiles[:, ::2].ravel()
            self.plotItem.addItem(pg.PlotCurveItem(ends, y.repeat(2), connect="pairs", pen=pen))
            self.plotItem.addItem(Dots(Coordinates(quartiles[:, 1], y), colour, 8))
        self.plotItem.setRange(xRange=(0, 1), yRange=(-0.7, len(names) - 0.3), padding=0)


class ProfileView(View):
    title = "Profile"

    def __init__(self) -> None:
        super().__init__(ProfilePlot())

    def _draw(self, review: Review, scored: ScoredRule, bags: BagSet) -> str:
        self.plot.show_profile(profile := profile_of(bags, scored.rule))
        self.has_picture = True
        return profile.caption

    def _forget(self) -> None:
        self.plot.show_profile(None)
