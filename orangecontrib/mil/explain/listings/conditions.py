"""A rule laid out for reading: each condition, where it cuts, and the counts without it."""

from collections.abc import Callable, Sequence

from orangecontrib.mil.explain.bags import BagSet
from orangecontrib.mil.explain.conditions import Effect, effects_of, lines_of
from orangecontrib.mil.explain.listings.listing import Aspect, Listing
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.rules.rule import Rule


def condition_listing(rule: Rule, bags: BagSet | None) -> Listing:
    """The numbers of the rule's conditions."""
    lines = lines_of(rule)
    widest = max((line.text for line in lines), key=len, default="")
    columns = [
        Aspect("", lambda i: lines[i].joint, sample="AND", align="centre"),
        Aspect("Condition", lambda i: lines[i].text, sample=widest if bags else None, bold=True),
    ]
    if bags is not None:
        columns += _effect_columns(rule, bags)
    return Listing(range(rule.n_conditions), columns)


def _effect_columns(rule: Rule, bags: BagSet) -> list[Aspect]:
    effects, whole = effects_of(rule, bags), bags.verdicts(rule).counts
    columns = [
        Aspect(
            "Instances, by their value",
            picture=lambda i: effects[i].distribution,
            align="centre",
            about="Heights go by the square root, so that rare values show",
        )
    ]
    if bags.labelled.any() and not bags.model.is_numeric:
        columns.append(_without("found", effects, whole, lambda counts: counts.tp))
        columns.append(_without("false alarms", effects, whole, lambda counts: counts.fp))
    return columns


def _without(
    name: str, effects: Sequence[Effect], whole: Counts, count: Callable[[Counts], int]
) -> Aspect:
    def text(i: int) -> str:
        now, then = count(whole), count(effects[i].without)
        return f"{now:,} → {then:,}" if then != now else "same"

    return Aspect(
        f"Without it:\n{name}",
        text,
        sample=max(map(text, range(len(effects))), key=len, default=""),
        align="centre",
        about="How many bags, by this rule alone: with the condition → without it",
    )
