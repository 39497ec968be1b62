"""The parts of a report that are words and tables. Orange's own helpers would take users' text for
markup."""

from collections.abc import Iterable, Mapping
from html import escape
from typing import Any

from Orange import __version__ as orange_release

from orangecontrib.mil.learners.naming import are_few_and_large
from orangecontrib.mil.learners.provenance import Provenance, release
from orangecontrib.mil.learners.rule_based import RuleLearner
from orangecontrib.mil.metrics import Figures
from orangecontrib.mil.report import wording
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.checks import Chance, Folds
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.listing import Listing
from orangecontrib.mil.report.picks import Choice
from orangecontrib.mil.report.rates import Reading
from orangecontrib.mil.report.review import Review
from orangecontrib.mil.report.trust import cohort_account, compared_within
from orangecontrib.mil.wording import capitalised, counted, span

MOST_ROWS = 200


def summary_html(choice: Choice, folds: Any, warnings: Iterable[str]) -> str:
    """The model and its figures."""
    review, scored = choice.review, choice.picked
    subject = scored.text if review.takes_rules else description_of(review).heading
    return (
        heading(f'Model for "{review.target}"')
        + paragraphs(subject, *wording.feature_notes(review, scored), *warnings)
        + paragraphs(review.words.headline(folds) if folds else "")
        + figures_html(wording.figures(review, scored, folds, choice.saw_test_bags(scored)))
        + paragraphs(
            review.words.figures_key, compared_within(review), cohort_account(review, scored)
        )
    )


def methods_html(choice: Choice, folds: Folds | None, chance: Chance | None) -> str:
    reference = description_of(choice.review).reference
    return heading("Methods") + paragraphs(methods_paragraph(choice, folds, chance), reference)


def listings_html(listings: Mapping[str, Listing]) -> str:
    return "".join(heading(title) + listing_html(each) for title, each in listings.items())


def heading(text: str) -> str:
    return f"<h2>{escape(text)}</h2>"


def paragraphs(*texts: str) -> str:
    return "".join(f"<p>{escape(text)}</p>" for text in texts if text)


def figures_html(figures: Mapping[Source, tuple[list[Reading], str]]) -> str:
    known = {source: readings for source, (readings, _) in figures.items() if readings}
    rows = [[source.value, *map(str, own), figures[source][1]] for source, own in known.items()]
    titles = [capitalised(each.name) for each in next(iter(known.values()), ())]
    return _table(["", *titles, ""], rows) if rows else ""


def listing_html(listing: Listing) -> str:
    """As on the screen, but for the pictures."""
    items, columns = listing.items, [column for column in listing.columns if not column.picture]
    rows = [[column.text(item) for column in columns] for item in items[:MOST_ROWS]]
    more = f"And {len(items) - MOST_ROWS:,} more." if len(items) > MOST_ROWS else ""
    return _table([column.title for column in columns], rows) + paragraphs(more)


def pairs_html(pairs: Mapping[str, str]) -> str:
    return _table((), pairs.items())


def _table(titles: Iterable[str], rows: Iterable[Iterable[str]]) -> str:
    def line(tag: str, cells: Iterable[str]) -> str:
        style = "text-align: left; padding-right: 1em; white-space: normal"
        return "".join(f"<{tag} style='{style}'>{escape(cell)}</{tag}>" for cell in cells)

    lines = [line("th", titles), *(line("td", row) for row in rows)]
    return "<table>" + "".join(f"<tr>{each}</tr>" for each in lines if each) + "</table>"


# --- A paragraph for a paper's methods: the data, the learner, its settings and how it was scored


POPULATIONS = (
    "As the bags were few and large, a pool of gates was also made without the labels, and one of "
    "them was preferred if its share of each bag went more closely with the label."
)


def methods_paragraph(choice: Choice, folds: Folds | None, chance: Chance | None = None) -> str:
    review = choice.review
    made = review.member.info.provenance
    held_out = [*filter(None, [_folds(choice, folds), _test(choice)])]
    sentences = [
        _data(review, made) if made else "",
        _design(made) if made else "",
        description_of(review).method,
        POPULATIONS * bool(made and _names_a_population(choice, made)),
        f"The settings were: {_settings(review, made)}." * review.is_learned,
        choice.how_chosen,
        *(held_out or ["No held-out figures were computed; those on the bags in view flatter."]),
        _chance(chance) if chance else "",
        review.words.intervals,
        _software(review, made),
    ]
    return " ".join(filter(None, sentences))


def _data(review: Review, made: Provenance) -> str:
    labels, target = review.words.data(made)
    read = f" The files were read {made.recipe.scale}." * bool(made.recipe.scale)
    return (
        f"The training data were {counted(sum(made.class_sizes.values()), 'bag')} ({labels}) of "
        f"{span(*made.bag_sizes)} instances each, {made.n_instances:,} in all, with "
        f"{counted(len(review.member.features), 'feature')}. {target}{read}"
    )


def _design(made: Provenance) -> str:
    paired = f'The design was paired: the labels were compared within each "{made.group}".'
    grouped = f'Bags of one "{made.group}" were taken to be related.' * bool(made.group)
    batched = (
        f'Each "{made.batch}" was a batch: the labels were compared, and permuted, only within '
        "batches, and no credit was given for telling the batches apart."
    )
    return " ".join(
        filter(None, [paired if made.is_paired else grouped, batched * bool(made.batch)])
    )


def _names_a_population(choice: Choice, made: Provenance) -> bool:
    n_bags, learner = sum(made.class_sizes.values()), choice.review.member.learner
    is_readable = isinstance(learner, RuleLearner) and learner.names_populations
    return is_readable and are_few_and_large(n_bags, made.n_instances / n_bags)


def _settings(review: Review, made: Provenance | None) -> str:
    settings = dict(made.settings if made else review.model.learner.settings)
    seed = settings.pop("random_state", None)
    named = [f"{name.replace('_', ' ')} = {_value(value)}" for name, value in settings.items()]
    return ", ".join([*named, "no fixed random seed" if seed is None else f"random seed = {seed}"])


def _value(value: object) -> str:
    return "/".join(map(str, value)) if isinstance(value, tuple) else str(value)


def _folds(choice: Choice, folds: Folds | None) -> str:
    if folds is None:
        return ""
    review = choice.review
    group = review.bag_sets[review.data_source].group
    together = f'bags of one "{group}" and identical bags' if group else "identical bags"
    bags = "" if review.data_source is Source.TRAINING else " of the bags on Data"
    part = folds.of_target(review.target)
    repeated = f", repeated {folds.result.n_repeats} times and averaged" * (
        folds.result.n_repeats > 1
    )
    how = f"In stratified {folds.number}-fold cross-validation{bags}{repeated}"
    how += f", with {together} kept in one fold"
    if folds.by_batch:
        how = f"With each of {folds.number} batches{bags} held out in turn"
    text = (
        f"{how} and the whole of the learning repeated in each, "
        f"{_figures(review, Source.FOLDS, part.chosen)}. {review.words.spread(part)}"
    )
    is_own = review.is_learners_own(choice.picked)
    return text if is_own else f"{text} This scores the learner, not the rule chosen by hand."


def _chance(chance: Chance) -> str:
    return (
        f"For a permutation test, {chance.number}-fold cross-validation of the whole learning was "
        f"repeated with the labels permuted, groups whole. {chance.result}"
    )


def _test(choice: Choice) -> str:
    counts = choice.picked.counts.get(Source.TEST)
    if counts is None:
        return ""
    review = choice.review
    n_bags = int(review.bag_sets[Source.TEST].labelled.sum())
    aligned = (
        ", whose features were aligned to the training data batch by batch" * review.is_aligned
    )
    text = f"On {counted(n_bags, 'test bag')}{aligned}, {_figures(review, Source.TEST, counts)}."
    if review.overlap or review.test_mirrors_training:
        return f"{text} These are optimistic, as the test bags overlap the training data."
    if choice.saw_test_bags(choice.picked):
        return f"{text} These are optimistic, as the rule was picked with the test bags in view."
    return text


def _figures(review: Review, source: Source, figures: Figures) -> str:
    first, second, third = (f"{each.name} was {each}" for each in review.readings(source, figures))
    return f"{first}, {second} and {third}"


def _software(review: Review, made: Provenance | None) -> str:
    used = f"Orange3-MIL {release()}, in Orange {orange_release}"
    if not review.is_learned or (made and made.release == release()):
        return f"The software was {used}."
    earlier = f"Orange3-MIL {made.release}" if made else "an earlier release"
    return f"The model was learned with {earlier}, and scored with {used}."
