"""The viewer's report: what `report` words, around the pictures of the dashboard."""

from collections.abc import Iterable
from typing import Any

from AnyQt.QtCore import QSize
from AnyQt.QtWidgets import QWidget
from orangewidget.io import PdfFormat, PngFormat, SvgFormat
from orangewidget.report.report import get_html_img

from orangecontrib.mil.report import html
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.picks import Choice
from orangecontrib.mil.report.wording import BAGS_OF
from orangecontrib.mil.saving import replacing
from orangecontrib.mil.widgets.viewer.dashboard import Dashboard


def report_html(board: Dashboard, choice: Choice, source: Source, warnings: Iterable[str]) -> str:
    """`source` has the bags that the views are of."""
    review, picked = choice.review, choice.picked
    parts = [
        html.summary_html(choice, board.folds_of(review), warnings),
        html.methods_html(choice, board.trust.folds, board.trust.chance),
    ]
    which = (
        ""
        if review.takes_rules or not picked.is_rule
        else f"Rule {picked.number + 1}: {picked.text}"
    )
    for view in board.views:
        view.refresh()
        if view.has_picture:
            parts += [
                html.heading(f"{view.title}, in {BAGS_OF[source]}"),
                picture_html(view.plot),
                html.paragraphs(which, view.legend),
            ]
    if board.trust.chance:
        parts += [html.heading("Against chance"), picture_html(board.trust.null_plot)]
    listings = description_of(review).reported_listings(picked, source) | {
        "Rules" if picked.is_rule else "Members": board.rules.listing,
        "Each fold's rule": board.trust.fold_rules.listing,
        "Recurring features": board.search.recurring.listing,
    }
    listings = {title: listing for title, listing in listings.items() if listing.items}
    overview = html.heading(description_of(review).overview[1]) + picture_html(
        board.plots.currentWidget()
    )
    return "".join([*parts, overview, html.listings_html(listings)])


# --- The viewer's plots as image files, and as pictures in a report

IN_REPORT = QSize(640, 380)


class SafeWriter:
    """One of Orange's image formats, which a subclass would add to those of all widgets."""

    def __init__(self, form: Any) -> None:
        self._form = form

    def __getattr__(self, name: str) -> Any:
        return getattr(self._form, name)

    def write(self, filename: str, plot: QWidget) -> None:
        with replacing(filename) as draft:
            self._form.write(str(draft), plot)
            if not draft.stat().st_size:  # Qt says nothing when it fails
                raise OSError("Nothing could be written. Is the disk full?")


WRITERS = [SafeWriter(form) for form in (PngFormat, SvgFormat, PdfFormat)]


def picture_html(plot: QWidget) -> str:
    """At one size, whatever that of the window, and even if it has never been on the screen."""
    size, limits = plot.size(), (plot.minimumSize(), plot.maximumSize())
    plot.setFixedSize(IN_REPORT)
    plot.grab()  # lays out a hidden widget
    html = get_html_img(plot)
    plot.setMinimumSize(limits[0])
    plot.setMaximumSize(limits[1])
    plot.resize(size)
    return html
