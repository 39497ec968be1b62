"""The viewer's report: what `explain` words, around the pictures of the dashboard."""

from collections.abc import Iterable

from orangecontrib.mil.explain.bags import Source
from orangecontrib.mil.explain.picks import Choice
from orangecontrib.mil.explain.reporting import report
from orangecontrib.mil.explain.wording import BAGS_OF
from orangecontrib.mil.widgets.viewer.dashboard import Dashboard
from orangecontrib.mil.widgets.viewer.images import picture_html


def report_html(board: Dashboard, choice: Choice, source: Source, warnings: Iterable[str]) -> str:
    """`source` has the bags that the views are of."""
    review, picked = choice.review, choice.picked
    parts = [
        report.summary_html(choice, board.folds_of(review), warnings),
        report.methods_html(choice, board.trust.folds, board.trust.chance),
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
                report.heading(f"{view.title}, in {BAGS_OF[source]}"),
                picture_html(view.plot),
                report.paragraphs(which, view.legend),
            ]
    if board.trust.chance:
        parts += [report.heading("Against chance"), picture_html(board.trust.null_plot)]
    listings = review.reported_listings(picked, source) | {
        "Rules" if picked.is_rule else "Members": board.rules.listing,
        "Each fold's rule": board.trust.fold_rules.listing,
        "Recurring features": board.search.recurring.listing,
    }
    listings = {title: listing for title, listing in listings.items() if listing.items}
    overview = report.heading(review.overview_title) + picture_html(board.plots.currentWidget())
    return "".join([*parts, overview, report.listings_html(listings)])
