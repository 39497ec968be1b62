"""The one report, for `write_report`, the command line and the canvas."""

import base64
import io
import os
import platform
import warnings
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from html import escape
from importlib.metadata import version
from typing import Any

from Orange.data import Table

from orangecontrib.mil.bags.audit import audit_bags
from orangecontrib.mil.bags.features import derived_name
from orangecontrib.mil.bags.folds import batch_column, group_column
from orangecontrib.mil.bags.table import (
    are_empty,
    bag_sizes,
    id_columns,
    instance_domains,
    require_table,
    rule_features,
)
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.evaluation.populations import Population
from orangecontrib.mil.files.recipe import Recipe
from orangecontrib.mil.progress import Progress, ProgressCallback, watched
from orangecontrib.mil.report import wording
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.checks import Folds
from orangecontrib.mil.report.checks import cross_validate as cross_validated
from orangecontrib.mil.report.descriptions import description_of
from orangecontrib.mil.report.figures.catalogue import drawn
from orangecontrib.mil.report.figures.scene import Scene
from orangecontrib.mil.report.html import (
    heading,
    listing_html,
    listings_html,
    methods_html,
    pairs_html,
    paragraphs,
    summary_html,
)
from orangecontrib.mil.report.picks import Choice, Pick, choice_of
from orangecontrib.mil.report.populations import (
    METHOD,
    NONE_FOUND,
    population_listing,
    population_story,
)
from orangecontrib.mil.report.review import checked_review, knows_all
from orangecontrib.mil.report.rule_listings import share_listing
from orangecontrib.mil.report.script import Script
from orangecontrib.mil.report.trust import fold_rules, other_populations
from orangecontrib.mil.report.wording import BAGS_OF
from orangecontrib.mil.saving import save
from orangecontrib.mil.wording import listed

LIBRARIES = "Orange3-MIL", "Orange3", "numpy", "numba", "scipy", "scikit-learn", "pandas"
STYLE = (
    "body {font: 15px/1.45 sans-serif; max-width: 52em; margin: 2em auto; padding: 0 1em} "
    "h2 {font-size: 1.15em; margin-top: 1.6em} td {border-top: 1px solid #ddd} "
    "table {border-collapse: collapse} pre {background: #f4f4f4; padding: 0.8em}"
)
NO_SCRIPT = "The script that repeats the analysis takes the training bags, which are not at hand."
SCRIPT = "It repeats the reading, the making of the bags and the learning, but no other steps."


def write_report(
    model: Any,
    bags: Table,
    path: str | os.PathLike,
    *,
    test: Table | None = None,
    cross_validate: bool = True,
    words: Mapping[str, str] | None = None,
    progress_callback: ProgressCallback | None = None,
) -> None:
    """A single HTML file on a model, or on what `find_populations` gave, and its training bags.

    It has the figures, the design, what was set aside, the recipe, the versions, the seed, and a
    script that repeats the analysis. `test` are bags that the model has not seen, and `words` are
    those of `plots`.
    """
    with watched(progress_callback, "Writing the report") as progress:
        if isinstance(model, list | tuple):
            body = populations_html(
                model, bags, getattr(model, "within", None), (), words or {}, progress
            )
        else:
            review, folds, notes = checked_review(model, None, bags, test), None, []
            if cross_validate and review.has_labelled_data:
                try:
                    folds = cross_validated(model.learner, bags, 1, False, progress.part(0, 0.8))
                except MILError as error:
                    notes.append(f"There is no cross-validation. {error}")
            body = members_html(model, bags, test, folds, notes, words or {}, progress.part(0.8, 1))
    save_page(path, body)


def save_page(path: str | os.PathLike, body: str) -> None:
    head = f"<meta charset='utf-8'><title>Orange3-MIL report</title><style>{STYLE}</style>"
    page = f"<!DOCTYPE html>\n<html lang='en'><head>{head}</head><body>{body}</body></html>\n"
    save(path, page.encode("utf-8", "backslashreplace"))


def members_html(
    model: Any,
    bags: Table,
    test: Table | None,
    folds: Folds | None,
    notes: Sequence[str],
    words: Mapping[str, str],
    progress: Progress,
) -> str:
    """A section for each target, and then those that they share."""
    parts = []
    for target in model.members:
        choice = choice_of(review := checked_review(model, target, bags, test), Pick())
        scene = Scene(review, choice.picked, review.data_source, words, folds)
        own = [*notes, *filter(None, [wording.size_note(review, choice.picked)])]
        own += [f"Test Data shares {review.overlap.warning}"] * bool(review.overlap)
        own.append(other_populations(review, choice.picked, scene.validation))
        parts.append(_model_html(choice, scene, own, progress))
    return "".join(parts) + _analysis_html(choice, scene)


def model_html(choice: Choice, scene: Scene, notes: Iterable[str], progress: Progress) -> str:
    """For the target under review."""
    return _model_html(choice, scene, notes, progress) + _analysis_html(choice, scene)


def populations_html(
    found: Sequence[Population],
    bags: Table,
    within: str | None,
    notes: Sequence[str],
    words: Mapping[str, str],
    progress: Progress,
) -> str:
    if not all(isinstance(each, Population) for each in found):
        raise MILError("Give a model, or the list that find_populations gave.")
    require_table(bags)
    parts = [heading("Populations"), paragraphs(METHOD, *notes)]
    parts.append(listing_html(population_listing(found)) if found else paragraphs(NONE_FOUND))
    for population in found:
        review = checked_review(population.model, None, bags)
        scene = Scene(review, review.default_rule, review.data_source, words)
        parts += [heading(population.name), paragraphs(population_story(population, scene.bags))]
        parts += [_figure(name, scene, progress) for name in ("Frequencies", "Gate", "Profile")]
    (script := Script(bags)).find_populations(within)
    return "".join([*parts, _bags_html(bags), _versions_html(0), _script_html(script)])


def _model_html(choice: Choice, scene: Scene, notes: Iterable[str], progress: Progress) -> str:
    review, picked, about = choice.review, choice.picked, description_of(choice.review)
    parts = [
        summary_html(choice, scene.validation, notes),
        methods_html(choice, scene.folds, scene.chance),
    ]
    which = f"Rule {picked.number + 1}: {picked.text}" * (picked.is_rule and not review.takes_rules)
    for name in ["Frequencies"] * review.words.has_outcomes + ["Gate", "Map", "Signals"]:
        if figure := _figure(name, scene, progress):
            parts += [heading(f"{name}, in {BAGS_OF[scene.source]}"), figure, paragraphs(which)]
    for name, title in (("chance", "Against chance"), about.overview):
        if figure := _figure(name, scene, progress):
            parts += [heading(title), figure]
    shares = scene.validation.feature_frequency if scene.validation else {}
    rules = review.rules if scene.listed_rules is None else scene.listed_rules
    listings = about.reported_listings(picked, scene.source) | {
        "Rules" if picked.is_rule else "Members": about.rule_listing(rules),
        "Each fold's rule": fold_rules(scene.validation),
        "Recurring features": share_listing(shares, "Folds", Source.FOLDS),
    }
    return "".join(parts) + listings_html({k: each for k, each in listings.items() if each.items})


def _figure(name: str, scene: Scene, progress: Progress) -> str:
    """With its caption, or nothing if it does not apply. The browser finds fonts for its text."""
    progress()
    with suppress(MILError), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        figure, caption = drawn(name, scene)
        figure.savefig(content := io.BytesIO(), format="svg", dpi=150, metadata={"Date": None})
        source = f"data:image/svg+xml;base64,{base64.b64encode(content.getvalue()).decode()}"
        return f"<img alt='{name}' style='max-width: 100%' src='{source}'>{paragraphs(caption)}"
    return ""


def _analysis_html(choice: Choice, scene: Scene) -> str:
    review, script = choice.review, None
    bags, made = review.bag_sets.get(review.data_source), review.member.info.provenance
    if bags and made and knows_all(bags) and bags.labelled.sum() == sum(made.class_sizes.values()):
        (script := Script(bags.bags)).learn(choice, scene.folds, scene.chance)
    seed = review.model.learner.params["random_state"]
    return (_bags_html(bags.bags) if bags else "") + _versions_html(seed) + _script_html(script)


def _bags_html(bags: Table) -> str:
    label, group, batch = bags.domain.class_vars, group_column(bags), batch_column(bags)
    design = {
        "Bags": f"{len(bags):,}, by {listed(id_columns(bags)) or 'their place'}",
        "Instances": f"{bag_sizes(bags).sum() - are_empty(bags).sum():,}",
        "Label": listed([var.name for var in label]),
        "Groups": group and f'by "{group}"',
        "Batches": batch and f'by "{batch}"',
    }
    recipe = Recipe.of(instance_domains(bags[:1])[0])
    steps = {name.replace("_", " "): str(value) for name, value in recipe.options.items()}
    derived = [name for name in map(derived_name, rule_features(bags)) if name]
    steps |= {"covariates": listed(recipe.covariates, 20)} if recipe.covariates else {}
    steps |= {"derived features": listed(derived, 8)} if derived else {}
    found = [finding.message for finding in audit_bags(bags)]
    return "".join(
        [
            heading("Design") + pairs_html({k: text or "none" for k, text in design.items()}),
            heading("What was set aside or noticed") + paragraphs(*found or ["Nothing."]),
            heading("Recipe"),
            pairs_html(steps) if steps else paragraphs("The rows were read with the defaults."),
        ]
    )


def _versions_html(seed: int | None) -> str:
    versions = {name: version(name) for name in LIBRARIES} | {"Python": platform.python_version()}
    fixed = "not fixed, so a new run may differ" if seed is None else str(seed)
    return heading("Versions and seed") + pairs_html(versions | {"Random seed": fixed})


def _script_html(script: Script | None) -> str:
    if script is None:
        return heading("Script") + paragraphs(NO_SCRIPT)
    code = f"<pre style='white-space: pre-wrap'><code>{escape(str(script))}</code></pre>"
    return heading("Script") + paragraphs(SCRIPT) + code
