"""The viewer's section of a report. Orange's own helpers would take users' text for markup."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from orangecontrib.mil.explain import wording
from orangecontrib.mil.explain.bags import Source
from orangecontrib.mil.explain.checks import Chance, Folds
from orangecontrib.mil.explain.listings.listing import Listing
from orangecontrib.mil.explain.picks import Choice
from orangecontrib.mil.explain.rates import capitalised, readings
from orangecontrib.mil.explain.reporting.methods import methods_paragraph
from orangecontrib.mil.modelling.counts import Counts

MOST_ROWS = 200


def summary_html(choice: Choice, folds: Any, warnings: Iterable[str]) -> str:
    """The model and its figures."""
    review, scored = choice.review, choice.picked
    subject = scored.text if review.takes_rules else review.heading
    return (
        heading(f'Model for "{review.target}"')
        + paragraphs(subject, *wording.feature_notes(review, scored), *warnings)
        + figures_html(wording.figures(review, scored, folds, choice.saw_test_bags(scored)))
        + paragraphs(review.figures_key)
    )


def methods_html(choice: Choice, folds: Folds | None, chance: Chance | None) -> str:
    reference = choice.review.reference if choice.review.is_learned else ""
    return heading("Methods") + paragraphs(methods_paragraph(choice, folds, chance), reference)


def listings_html(listings: Mapping[str, Listing]) -> str:
    return "".join(heading(title) + listing_html(each) for title, each in listings.items())


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraphs(*texts: str) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def figures_html(figures: Mapping[Source, tuple[Counts | None, str]]) -> str:
    known = {source: readings(counts) for source, (counts, _) in figures.items() if counts}
    rows = [[source.value, *map(str, own), figures[source][1]] for source, own in known.items()]
    titles = [capitalised(each.name) for each in next(iter(known.values()), ())]
    return _table(["", *titles, ""], rows) if rows else ""


def listing_html(listing: Listing) -> str:
    """As on the screen, but for the pictures."""
    items, columns = listing.items, [column for column in listing.columns if not column.picture]
    rows = [[column.text(item) for column in columns] for item in items[:MOST_ROWS]]
    more = f"And {len(items) - MOST_ROWS:,} more." if len(items) > MOST_ROWS else ""
    return _table([column.title for column in columns], rows) + paragraphs(more)


def _table(titles: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        style = "text-align: left; padding-right: 1em; white-space: normal"
        return "".join(f"<{tag} style='{style}'>{escape(cell)}</{tag}>" for cell in cells)

    lines = [line("th", titles), *(line("td", row) for row in rows)]
    return "<table>" + "".join(f"<tr>{each}</tr>" for each in lines) + "</table>"
