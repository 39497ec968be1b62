"""A card of figures for each source of bags, side by side and each in its own colour."""

import math
from itertools import zip_longest

from AnyQt.QtCore import QPointF, QRectF, QSize, Qt
from AnyQt.QtGui import QColor, QPainter, QPainterPath, QPaintEvent, QPen
from AnyQt.QtWidgets import QHBoxLayout, QVBoxLayout, QWidget

from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.rates import Reading
from orangecontrib.mil.widgets.common.theme import (
    COLOURS,
    GREY,
    faded,
    plain_label,
    set_text_colour,
)
from orangecontrib.mil.wording import capitalised


class IntervalBar(QWidget):
    """A track from 0 to 100%, with the confidence interval as a band and the rate as a dot."""

    def __init__(self, colour: QColor) -> None:
        super().__init__()
        self.setFixedHeight(9)
        self.colour, self.reading = colour, Reading("", "", "")

    def paintEvent(self, event: QPaintEvent) -> None:
        painter = QPainter(self)
        painter.setRenderHint(QPainter.Antialiasing)
        for (start, end), colour, width in (
            ((0, 1), faded(GREY, 0.22), 4),
            (self.reading.band, faded(self.colour, 0.5), 4),
            ((self.reading.mark, self.reading.mark + 0.001), self.colour, 8),
        ):
            if not math.isnan(start + end):
                painter.setPen(QPen(colour, width, Qt.SolidLine, Qt.RoundCap))
                left, right = (4 + share * (self.width() - 8) for share in (start, end))
                painter.drawLine(QPointF(left, 4.5), QPointF(right, 4.5))


class RateView(QWidget):
    def __init__(self, colour: QColor) -> None:
        super().__init__()
        self.value = plain_label(scale=1.25, bold=True, wrap=False)
        self.value.setMinimumWidth(self.value.fontMetrics().horizontalAdvance("100%"))
        self.value.setAlignment(Qt.AlignRight)
        self.bar = IntervalBar(colour)
        self.counts = plain_label(scale=0.9, wrap=False)
        self.name = plain_label(scale=0.9, wrap=False)
        heading = QHBoxLayout(spacing=6)
        heading.addWidget(self.name, 1, Qt.AlignBottom)
        heading.addWidget(self.value)
        layout = QVBoxLayout(self, spacing=0)
        layout.setContentsMargins(0, 0, 0, 0)
        layout.addLayout(heading)
        layout.addWidget(self.bar)
        layout.addWidget(self.counts)

    def show_reading(self, reading: Reading) -> None:
        self.name.setText(capitalised(reading.name))
        self.value.setText(reading.value)
        self.counts.setText(reading.detail)
        for part in (self.bar, self.counts):
            part.setVisible(bool(reading.detail))
        self.bar.reading = reading
        self.bar.update()


class Card(QWidget):
    def __init__(self, source: Source) -> None:
        super().__init__()
        self.colour = COLOURS[source]
        title = plain_label(source.value, bold=True, wrap=False)
        set_text_colour(title, self.colour)
        self.rates = [RateView(self.colour) for _ in range(3)]
        self.note = plain_label(scale=0.9)
        self.note.setAlignment(Qt.AlignTop)
        layout = QVBoxLayout(self, spacing=4)
        layout.setContentsMargins(8, 9, 8, 6)
        for part in (title, *self.rates):
            layout.addWidget(part)
        layout.addWidget(self.note, 1)

    def sizeHint(self) -> QSize:
        return self.minimumSizeHint()

    def show_readings(self, readings: list[Reading], note: str) -> None:
        for view, reading in zip_longest(self.rates, readings):
            view.setVisible(reading is not None)
            if reading is not None:
                view.show_reading(reading)
        self.note.setText(note)

    def paintEvent(self, event: QPaintEvent) -> None:
        painter, outline = QPainter(self), QPainterPath()
        painter.setRenderHint(QPainter.Antialiasing)
        outline.addRoundedRect(QRectF(self.rect()).adjusted(0.5, 0.5, -0.5, -0.5), 4, 4)
        painter.fillPath(outline, self.palette().base())
        painter.strokePath(outline, QPen(faded(GREY, 0.45)))
        painter.setClipPath(outline)
        painter.fillRect(0, 0, self.width(), 4, self.colour)
