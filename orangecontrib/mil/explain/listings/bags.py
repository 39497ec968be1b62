"""The list of bags, and the list of one bag's instances."""

import numpy as np
from Orange.data import Variable

from orangecontrib.mil.data.texts import natural_key
from orangecontrib.mil.explain.bags import BagSet, Outcome, Verdicts
from orangecontrib.mil.explain.conditions import in_brief
from orangecontrib.mil.explain.instances import BagUnderRule
from orangecontrib.mil.explain.listings.listing import Aspect, Bar, Listing, Tone
from orangecontrib.mil.rules.conditions import Condition, Contains
from orangecontrib.mil.rules.text import quote_name

LONGEST_NAME = 20  # A first meta that is no longer than this is taken to name the instances.
OUTCOME_TONES = dict.fromkeys(Outcome, Tone.NEUTRAL) | {
    Outcome.FOUND: Tone.RIGHT,
    Outcome.CLEARED: Tone.RIGHT,
    Outcome.MISSED: Tone.WRONG,
    Outcome.FALSE_ALARM: Tone.WRONG,
}


def bag_listing(
    bags: BagSet, verdicts: Verdicts, outcome: Outcome | None, evidence: Aspect
) -> Listing:
    """The numbers of the bags that have `outcome`, or of all."""
    outcomes = verdicts.outcomes
    columns = [
        _id_column(bags),
        Aspect(
            "Outcome",
            lambda bag: Outcome(outcomes[bag]).word,
            sample="false alarm",
            tint=lambda bag: OUTCOME_TONES[outcomes[bag]],
        ),
        evidence,
    ]
    return Listing(verdicts.bags_with(outcome).tolist(), columns)


def error_listing(bags: BagSet, predicted: np.ndarray, decimals: int) -> Listing:
    """The numbers of all the bags, for a numeric label."""
    actual = bags.bags.Y if bags.labelled.any() else np.full(len(predicted), np.nan)

    def column(title: str, values: np.ndarray, sign: str = "") -> Aspect:
        def text(bag: int) -> str:
            return "" if np.isnan(values[bag]) else f"{values[bag]:{sign}.{decimals}f}"

        keys = np.nan_to_num(values, nan=-np.inf)
        return Aspect(
            title,
            text,
            f"-{text(np.abs(np.nan_to_num(values)).argmax())}",
            keys.item,
            align="right",
        )

    figures = (
        column("Actual", actual),
        column("Predicted", predicted),
        column("Error", predicted - actual, "+"),
    )
    return Listing(
        range(len(predicted)),
        [_id_column(bags), *(figures if bags.labelled.any() else figures[1:2])],
    )


def _id_column(bags: BagSet) -> Aspect:
    return Aspect("Bag", bags.ids.__getitem__, key=lambda bag: bags.id_ranks[bag])


def instance_listing(found: BagUnderRule, metas: dict[Variable, np.ndarray]) -> Listing:
    """The numbers of the bag's instances."""
    if found.on_absence:
        match = "○ match" if found.fires else "● against"
        about = "This rule has no witnesses: its matches speak against it, and can stop it firing"
    else:
        match = "● witness" if found.fires else "○ match"
        about = "A witness is an instance that makes the rule fire"

    def role(i: int) -> str:
        return match if found.matches[i] else "nearest" if i == found.nearest else ""

    described = [_meta_column(var, values) for var, values in metas.items()]
    leading = [column for column in described[:1] if len(column.sample or "") <= LONGEST_NAME]
    columns = [
        Aspect("#", lambda i: str(i + 1), f"{len(found.order)}0", int, align="right"),
        Aspect(
            "Role",
            role,
            sample="● witness",
            key=lambda i: (not found.matches[i], i != found.nearest),
            tint=lambda i: (
                Tone.TARGET if found.matches[i] else Tone.NEUTRAL if i == found.nearest else None
            ),
            about=about,
        ),
        *leading,
        *(_condition_column(found, condition) for condition in found.holds),
        *described[len(leading) :],
    ]
    return Listing(found.order, columns)


def score_listing(
    scores: np.ndarray, matches: np.ndarray, metas: dict[Variable, np.ndarray]
) -> Listing:
    """The numbers of the bag's instances, the highest score first."""
    low, high = min(0.0, scores.min()), max(0.0, scores.max())
    columns = [
        Aspect("#", lambda i: str(i + 1), f"{len(scores)}0", int, align="right"),
        Aspect(
            "Score",
            lambda i: f"{scores[i]:.3g}",
            "-0.000000",
            scores.item,
            tint=lambda i: Tone.TARGET if matches[i] else None,
            align="right",
        ),
        Aspect(
            " ",
            sample="0" * 9,
            key=scores.item,
            picture=lambda i: Bar(scores[i], low, high, Tone.TARGET),
        ),
        *(_meta_column(var, values) for var, values in metas.items()),
    ]
    return Listing(np.argsort(-scores, kind="stable").tolist(), columns)


def _meta_column(var: Variable, values: np.ndarray) -> Aspect:
    def text(i: int) -> str:
        return var.str_val(values[i])

    sample = max(map(text, range(len(values))[-20:]), key=len)
    key = values.__getitem__ if var.is_continuous else lambda i: natural_key(text(i))
    return Aspect(var.name, text, sample, key)


def _condition_column(found: BagUnderRule, condition: Condition) -> Aspect:
    holds = found.holds[condition]
    failed_by = found.nearest if condition in found.failed else None

    def text(i: int) -> str:
        return f"{'✓' if holds[i] else '✗'} {found.value(condition, i)}"

    return Aspect(
        _on_two_lines(condition),
        text,
        sample=max(map(text, found.order[:20]), key=len),
        key=np.nan_to_num(found.numbers(condition), nan=-np.inf).__getitem__,
        tint=lambda i: Tone.RIGHT if holds[i] else Tone.WRONG if i == failed_by else None,
    )


def _on_two_lines(condition: Condition) -> str:
    if isinstance(condition, Contains):
        return str(condition).replace(' "', '\n"', 1)
    rest = in_brief(condition).removeprefix(f"{quote_name(condition.feature)} ")
    return f"{condition.feature}\n{rest}"
