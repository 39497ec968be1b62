"""The lists of rules, of a rule's conditions, and of features."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from orangecontrib.mil.metrics import Counts
from orangecontrib.mil.report.bag_sets import BagSet, Source
from orangecontrib.mil.report.conditions import Effect, effects_of, lines_of
from orangecontrib.mil.report.listing import Bar, ListColumn, Listing, Tone
from orangecontrib.mil.report.rates import Rate
from orangecontrib.mil.report.review import ScoredRule
from orangecontrib.mil.report.wording import rule_summary
from orangecontrib.mil.rules.quantifiers import Share
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.wording import percent

SAME_MATCHES = 0.05  # the change in their number that is not worth a word
NUMBER = ListColumn("No.", lambda s: str(s.number + 1), "0000", lambda s: s.number, align="centre")
TEXT = ListColumn("Rule", lambda scored: scored.text)
SUMMARISED = ListColumn("Rule", lambda scored: str(scored.rule), tip=rule_summary)
LENGTH = ListColumn(
    "Length",
    lambda scored: str(scored.rule.n_conditions),
    sample="00",
    key=lambda scored: scored.rule.n_conditions,
    align="centre",
    about="The number of conditions",
)


def front_listing(rules: Sequence[ScoredRule], sources: Sequence[Source]) -> Listing:
    """The most sensitive rule is at the top, as in the plot."""
    mark = ListColumn(
        " ",
        lambda scored: "★" if scored.chosen else "◆" if scored.typed else "",
        sample="★",
        tip=lambda scored: "The model's own choice" * scored.chosen + "Typed" * scored.typed,
        align="centre",
        about="★ the model's own choice\n◆ your typed rule",
    )
    return Listing(rules[::-1], [mark, *_rate_columns(sources), LENGTH, SUMMARISED])


def alternative_listing(review: Any) -> Listing:
    """The model's own rule, and below it those that do as well."""
    own = review.default_rule

    def swap(scored: ScoredRule) -> str:
        new = [name for name in scored.rule.features if name not in own.rule.features]
        old = [name for name in own.rule.features if name not in scored.rule.features]
        return " for ".join([*new, *old]) or "★"

    rules = [own, *review.alternatives]
    about = "The other feature, and the one that it stands in for"
    swapped = ListColumn("Swap", swap, max(map(swap, rules), key=len), tip=swap, about=about)
    return Listing(rules, [swapped, *_rate_columns(review.sources), SUMMARISED])


def _rate_columns(sources: Sequence[Source]) -> list[ListColumn]:
    return [_rate_column(s, name) for s in sources for name in ("sensitivity", "specificity")]


def _rate_column(source: Source, name: str) -> ListColumn:
    def rate(scored: ScoredRule) -> Rate:
        return scored.rates(source)[name] if source in scored.counts else Rate(0, 0)

    return ListColumn(
        f"{source.value.split()[0]}\n{name[:4]}.",
        lambda scored: percent(rate(scored).value),
        sample="100%",
        key=lambda scored: rate(scored).value if rate(scored).total else -1,
        tip=lambda scored: str(rate(scored)),
        align="centre",
        source=source,
        about=f"{source.value}: {name}",
    )


def weight_listing(
    rules: Sequence[ScoredRule], target: str, points: Callable[[float], str]
) -> Listing:
    weights = [0, *(scored.weight for scored in rules)]
    low, high = min(weights), max(weights)
    widest = max(["+00.000", *map(points, weights)], key=len)
    columns = [
        NUMBER,
        ListColumn("Weight", lambda s: points(s.weight), widest, lambda s: s.weight, align="right"),
        ListColumn(
            " ",
            sample="0" * 12,
            key=lambda scored: abs(scored.weight),
            picture=lambda scored: Bar(scored.weight, low, high, Tone.TARGET),
            about=f"To the right: for {target}. To the left: against.",
        ),
        LENGTH,
        TEXT,
    ]
    return Listing(rules, columns)


def plain_listing(rules: Sequence[ScoredRule]) -> Listing:
    return Listing(rules, [NUMBER, LENGTH, TEXT] if rules else [])


def leaderboard_listing(board: Sequence[Any], measure: str) -> Listing:
    """The members of a blend."""
    about = "On bags that were held out within the training bags"
    columns = [
        ListColumn("Method", lambda entry: entry.name),
        ListColumn(
            measure,
            lambda e: f"{e.figure:.3f}",
            "-0.000",
            lambda e: e.figure,
            align="right",
            about=about,
        ),
        ListColumn(
            "Weight", lambda e: percent(e.weight), "100%", lambda e: e.weight, align="right"
        ),
        ListColumn(
            " ", key=lambda e: e.weight, picture=lambda e: Bar(e.weight, 0, 1, Source.TRAINING)
        ),
    ]
    return Listing(board, columns)


def share_listing(shares: Mapping[str, float], title: str, source: Source) -> Listing:
    """The features' names. Shares of the folds are drawn out of all, others out of the largest."""
    widest = 1 if source is Source.FOLDS else max(shares.values(), default=1)
    columns = [
        ListColumn("Feature", str),
        ListColumn(title, lambda name: percent(shares[name]), "100%", shares.get, align="right"),
        ListColumn(" ", key=shares.get, picture=lambda name: Bar(shares[name], 0, widest, source)),
    ]
    return Listing(list(shares), columns)


# --- A rule laid out for reading: each condition, where it cuts, and the counts without it


def condition_listing(rule: Rule, bags: BagSet | None) -> Listing:
    """The numbers of the rule's conditions."""
    lines = lines_of(rule)
    widest = max((line.text for line in lines), key=len, default="")
    columns = [
        ListColumn(
            "", lambda i: lines[i].joint, sample="WITHIN" if rule.parent else "AND", align="centre"
        ),
        ListColumn(
            "Condition", lambda i: lines[i].text, sample=widest if bags else None, bold=True
        ),
    ]
    if bags is not None:
        columns += _effect_columns(rule, bags)
    return Listing(range(rule.n_conditions), columns)


def _effect_columns(rule: Rule, bags: BagSet) -> list[ListColumn]:
    effects, whole = effects_of(rule, bags), bags.verdicts(rule).counts
    columns = [
        ListColumn(
            "Instances, by their value",
            picture=lambda i: effects[i].distribution,
            align="centre",
            about="Heights go by the square root, so that rare values show",
        )
    ]
    is_population = isinstance(rule.quantifier, Share)
    defines = [is_population and abs(each.growth - 1) > SAME_MATCHES for each in effects]
    if is_population:
        columns.append(
            ListColumn(
                "Without it:\nmatches",
                lambda i: f"× {effects[i].growth:.3g}" if defines[i] else "same",
                sample="× 0.000",
                align="centre",
                about="A condition that changes the matches defines the population",
            )
        )
    if bags.labelled.any() and bags.label.classes:
        columns.append(_without("found", effects, defines, whole, lambda counts: counts.tp))
        columns.append(_without("false alarms", effects, defines, whole, lambda counts: counts.fp))
    return columns


def _without(
    name: str,
    effects: Sequence[Effect],
    defines: Sequence[bool],
    whole: Counts,
    count: Callable[[Counts], int],
) -> ListColumn:
    def text(i: int) -> str:
        now, then = count(whole), count(effects[i].without)
        return f"{now:,} → {then:,}" if then != now or defines[i] else "same"

    return ListColumn(
        f"Without it:\n{name}",
        text,
        sample=max(map(text, range(len(effects))), key=len, default=""),
        align="centre",
        about="How many bags, by this rule alone: with the condition → without it",
    )
