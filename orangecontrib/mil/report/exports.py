"""A rule or an ensemble as text or code, to be copied or saved."""

import json
from functools import partial

from orangecontrib.mil.bags.table import id_columns
from orangecontrib.mil.learners.rule_based import channel_of, scale_note
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.wording import feature_notes
from orangecontrib.mil.rules.export.gating import gating_ml

EXTENSIONS = {"text": "txt", "JSON": "json", "SQL": "sql", "pandas": "py", "Gating-ML": "xml"}
COMMENTS = {"text": "Note:", "SQL": "--", "pandas": "#"}


def export(review: Review, scored: ScoredRule, form: str) -> str:
    """The rule, or the whole ensemble. Code names the id columns of the bags, if there are any."""
    subject = scored.rule if review.takes_rules else review.member
    scale = scale_note(review.rules_in_force(scored))
    is_named = form != "text" or not review.takes_rules  # each export names the scale by itself
    note = " ".join(each for each in feature_notes(review, scored) if each != scale or not is_named)
    made = review.member.info.provenance
    if made and "compensate" in made.recipe.options:
        note = f"The files were read without compensation. {note}".strip()
    if review.is_aligned and Source.TEST in review.bag_sets:
        note = f"New rows have to be aligned first, as Test Data were. {note}".strip()
    if form == "Gating-ML":
        channels = partial(channel_of, review.member.info)
        return gating_ml(review.rules_in_force(scored), channels, f"Orange3-MIL. {note}".strip())
    ids = [id_columns(bag_set.bags) for bag_set in review.bag_sets.values()]
    bag = list(next(filter(None, ids), ["bag"]))
    if form == "JSON":
        text = subject.to_json()
        return (
            json.dumps({**json.loads(text), "note": note}, indent=2, ensure_ascii=False)
            if note
            else text
        )
    if form == "SQL":
        text = subject.to_sql(table="instances", bag=bag)
    else:
        text = subject.to_pandas(bag=bag) if form == "pandas" else str(subject)
    # A line break in a feature's name would end the comment, and the rest would run as code.
    return f"{COMMENTS[form]} {' '.join(note.split())}\n{text}" if note else text
