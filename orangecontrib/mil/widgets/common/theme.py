"""Our colours, labels and spacing. The colours are legible on light and dark alike."""

from html import escape

from AnyQt.QtCore import Qt
from AnyQt.QtGui import QColor, QFont, QPalette
from AnyQt.QtWidgets import QBoxLayout, QHBoxLayout, QLabel, QVBoxLayout, QWidget

from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.figures import marks
from orangecontrib.mil.report.listing import Tone

UNBROKEN_LINE = 90
BLUE = QColor("#2f86d6")
GREEN = QColor("#259a62")
RED = QColor("#e5534b")
GREY = QColor("#80868f")
TARGET = QColor("#e0528a")
DISTINCT = [*map(QColor, marks.DISTINCT)]
COLOURS: dict[Tone | Source, QColor] = {
    Tone.RIGHT: GREEN,
    Tone.WRONG: RED,
    Tone.TARGET: TARGET,
    Tone.NEUTRAL: GREY,
    Source.TRAINING: BLUE,
    Source.DATA: QColor("#1a97a0"),
    Source.TEST: QColor("#d4700c"),
    Source.FOLDS: QColor("#9d6fdc"),
}


def faded(colour: QColor, opacity: float) -> QColor:
    result = QColor(colour)
    result.setAlphaF(opacity)
    return result


def styled_font(widget: QWidget, *, scale: float = 1.0, bold: bool = False) -> QFont:
    font = widget.font()
    font.setPointSizeF(font.pointSizeF() * scale)
    font.setBold(bold)
    return font


def set_text_colour(label: QLabel, colour: QColor) -> None:
    palette = QPalette()
    for role in (QPalette.WindowText, QPalette.Text):
        palette.setColor(role, colour)
    label.setPalette(palette)


def plain_label(
    text: str = "", *, scale: float = 1.0, bold: bool = False, wrap: bool = True
) -> QLabel:
    """A label that never takes its text for markup."""
    label = QLabel(text, textFormat=Qt.PlainText, wordWrap=wrap)
    label.setFont(styled_font(label, scale=scale, bold=bold))
    return label


def plain_tip(text: str) -> str:
    """A tooltip that shows the text as it is: left to itself, Qt guesses whether it is markup."""
    return "".join(
        f"<div style='white-space: {'pre' if len(line) <= UNBROKEN_LINE else 'pre-wrap'}'>"
        f"{escape(line) or '&nbsp;'}</div>"
        for line in text.splitlines()
    )


def column_of(*parts: QWidget) -> QWidget:
    return _holding(QVBoxLayout(), parts)


def row_of(*parts: QWidget) -> QWidget:
    return _holding(QHBoxLayout(), parts)


def _holding(layout: QBoxLayout, parts: tuple[QWidget, ...]) -> QWidget:
    holder = QWidget()
    holder.setLayout(layout)
    layout.setContentsMargins(0, 0, 0, 0)
    layout.setSpacing(5)
    for part in parts:
        layout.addWidget(part)
    return holder


def for_message_bar(text: str) -> str:
    """With several messages up, Orange takes the first line of one of them for markup."""
    is_risky = set("<&") & set(text.partition("\n")[0])
    return f"point here for the cause.\n{text}" if is_risky else text
