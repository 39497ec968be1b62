"""What is said of a model as a whole, and of each of its rules: a class for each kind of model."""

from collections.abc import Mapping, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, cast

import numpy as np

from orangecontrib.mil.learners.regression import OPTIMISTIC
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.listing import ListColumn, Listing
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.rule_listings import (
    alternative_listing,
    condition_listing,
    front_listing,
    leaderboard_listing,
    plain_listing,
    weight_listing,
)
from orangecontrib.mil.report.wording import BAGS_OF, quantity
from orangecontrib.mil.rules.quantifiers import Aggregate
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.sums import FIRES, FOR_EACH, VALUE
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.search.problem import Generation
from orangecontrib.mil.wording import counted, listed

FIGURES = ("sensitivity", "specificity", "tp", "fp", "tn", "fn")
EXPORTS = "text", "JSON", "SQL", "pandas", "Gating-ML"
INVITATION = "Connect a model from one of this add-on's learners, or type a rule below."
CHAPTER = (
    "A. Zafra and S. Ventura (2009). Multi-Instance Learning with MultiObjective Genetic "
    "Programming. In Encyclopedia of Data Warehousing and Mining, 2nd ed. IGI Global."
)


class ModelOrigin(NamedTuple):
    """How the model came about, for the tab that tells it."""

    title: str = ""
    heading: str = ""
    history: Sequence[Generation] | None = None
    importances: Mapping[str, float] | None = None  # the largest first


class Description:
    """Of one of the other methods, whether or not it has rules to show."""

    own_overview = "scores", "ROC curves"

    def __init__(self, review: Review) -> None:
        self.review, self._member = review, review.member
        self._n_rules = counted(len(review.rules), "rule")

    @property
    def overview(self) -> tuple[str, str]:
        """The name of the plot on the left, and its title in a report."""
        return self.review.words.overview or self.own_overview

    @property
    def origin(self) -> ModelOrigin:
        return ModelOrigin()

    @property
    def heading(self) -> str:
        """How the listed rules work together, if they do."""
        if self.review.rules:
            return f"{self.review.model.name}: {str(self._member).splitlines()[0]}"
        dropped = getattr(self._member, "dropped", ())
        return f"{self.review.model.name} has no rules to read." + bool(dropped) * (
            f" It left out {listed(dropped, 10)}, as too slow for so much data."
        )

    @property
    def method(self) -> str:
        """How such a model is learned, for a paper."""
        return self.review.words.method(self._member.learner)

    @property
    def reference(self) -> str:
        return getattr(self._member.learner, "reference", CHAPTER)

    @property
    def export_formats(self) -> tuple[str, ...]:
        return EXPORTS if self.review.rules else EXPORTS[:1]

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        board = getattr(self._member, "leaderboard", ())
        return leaderboard_listing(board, self._member.measure) if board else plain_listing(rules)

    def rule_numbers(self, rules: Sequence[ScoredRule]) -> dict[str, list[float]]:
        """The columns that the Rules output has for this kind of model."""
        return {}

    def rule_reading(self, scored: ScoredRule) -> str:
        """Leads into the list of conditions."""
        return f"Rule {scored.number + 1} fires on a bag if {quantity(scored.rule)}"

    def reported_listings(self, scored: ScoredRule, source: Source) -> dict[str, Listing]:
        """By their headings: what a report has about `scored` in particular."""
        return {}


class FrontDescription(Description):
    own_overview = "front", "All the rules"
    heading = ""
    export_formats = EXPORTS

    @property
    def origin(self) -> ModelOrigin:
        heading = "The search's progress. If it still climbs, run it for longer."
        return ModelOrigin("Search", heading, self._member.history)

    @property
    def method(self) -> str:
        is_refined = self._member.learner.search == "refined"
        return (
            f"Rules were learned with {'a refinement of ' * is_refined}MOG3P-MI (Zafra and "
            "Ventura, 2009), which evolves a Pareto front of sensitivity against specificity by "
            "grammar-guided genetic programming."
        )

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        return front_listing(rules, self.review.sources)

    def rule_numbers(self, rules: Sequence[ScoredRule]) -> dict[str, list[float]]:
        return {
            f"{source.value} {figure}": [
                getattr(scored.counts.get(source), figure, np.nan) for scored in rules
            ]
            for source in self.review.sources
            for figure in FIGURES
        }

    def rule_reading(self, scored: ScoredRule) -> str:
        return f'A bag is called "{self.review.target}" if {quantity(scored.rule)}'

    def reported_listings(self, scored: ScoredRule, source: Source) -> dict[str, Listing]:
        bags = self.review.bag_sets.get(source)
        where = f", in {BAGS_OF[source]}" if bags else ""
        listings = {f"Conditions{where}": condition_listing(scored.rule, bags)}
        if self.review.alternatives:
            listings["Alternatives to the model's own rule"] = alternative_listing(self.review)
        return listings


class TypedDescription(FrontDescription):
    heading, method, reference, origin = INVITATION, "No rule was learned.", "", ModelOrigin()


class EnsembleDescription(Description):
    own_overview = "ensemble", "All the rules"
    _total = "score"

    @cached_property
    def origin(self) -> ModelOrigin:
        heading = f"Each feature's share in the {self._total}, over all the rules."
        return ModelOrigin("Features", heading, importances=self._member.feature_importances)

    @property
    def heading(self) -> str:
        is_card = self._member.is_scorecard
        how = "the weight of each rule that fires" if is_card else "what each rule gives"
        end = (
            "The highest class wins"
            if self.review.model.per_class
            else f'Above 0 is "{self.review.target}"'
        )
        return (
            f"{'Scorecard' if is_card else 'Ensemble'} of {self._n_rules}: "
            f"start at {self._member.intercept:+.2f} and add {how}. {end}."
        )

    @property
    def method(self) -> str:
        kind = "A scorecard" if self._member.is_scorecard else "An ensemble"
        return (
            f"{kind} of {self._n_rules} was learned by pooling the rules of "
            "many short searches, each a refinement of MOG3P-MI (Zafra and Ventura, 2009), and "
            "weighing them by logistic regression."
        )

    @property
    def export_formats(self) -> tuple[str, ...]:
        return EXPORTS if self._member.is_scorecard else EXPORTS[:2]

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        return weight_listing(rules, f'"{self.review.target}"', partial(points, self._member))

    def rule_numbers(self, rules: Sequence[ScoredRule]) -> dict[str, list[float]]:
        return {"Weight": [scored.weight for scored in rules]}

    def rule_reading(self, scored: ScoredRule) -> str:
        if not self.review.rules:
            return "No rule helped, so every bag has the starting score."
        adds = points(self._member, scored.weight) + (
            "" if self._member.is_scorecard else " on average"
        )
        return f"Rule {scored.number + 1} adds {adds} if {quantity(scored.rule)}"


class SumDescription(EnsembleDescription):
    export_formats = EXPORTS
    _total = "predictions"

    @property
    def heading(self) -> str:
        kind = "Scorecard" if self._member.is_scorecard else "Ensemble"
        return (
            f'{kind} of {self._n_rules} for "{self.review.target}": start at '
            f"{number_text(self._member.intercept)}, and add what each line gives."
        )

    @property
    def method(self) -> str:
        found = (
            "They were found one by one, by an evolutionary search on the residuals of the others, "
            "and weighed by least squares."
            if self._member.is_scorecard
            else "Most were drawn around training instances without regard to the labels, and "
            "weighed by ridge regression."
        )
        return (
            f"The label was predicted as a sum over {self._n_rules}, each "
            "adding a weight if it fires, or for each instance or share of the bag that it "
            f"matches. {found}"
        )

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        return weight_listing(rules, f'a higher "{self.review.target}"', _signed)

    def rule_reading(self, scored: ScoredRule) -> str:
        if not self.review.rules:
            return "No rule helped, so every bag has the starting value."
        form, adds = self._member.forms[scored.number], _signed(scored.weight)
        if form == VALUE:
            return f"Rule {scored.number + 1} adds {adds} times {_aggregate(scored.rule)}"
        if form == FIRES:
            return f"Rule {scored.number + 1} adds {adds} if {quantity(scored.rule)}"
        which = ", whatever its values." if not scored.rule.conditions else " meeting this:"
        which = " WITHIN the parent" * bool(scored.rule.parent) + which
        return f"Rule {scored.number + 1} adds {adds} {FOR_EACH[form]}{which}"


class RiskDescription(SumDescription):
    _total = "risk"

    @property
    def heading(self) -> str:
        kind = "Risk scorecard" if self._member.is_scorecard else "Ensemble"
        return (
            f"{kind} of {self._n_rules}: start at {number_text(self._member.intercept)}, and add "
            f"what each line gives, for the log relative hazard. {OPTIMISTIC}"
        )

    @property
    def method(self) -> str:
        weighed = (
            "weighed by Cox regression, with Efron's method for ties"
            if self._member.is_scorecard
            else "weighed by ridge regression, and scaled by Cox regression on held-out bags"
        )
        return (
            f"The log relative hazard was modelled as a sum over {self._n_rules}. They were sought "
            f"on the martingale residuals, and {weighed}, stratified by any batches. {OPTIMISTIC}"
        )

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        items, (number, *others) = weight_listing(rules, "an earlier event", _signed)
        ratio = ListColumn(
            "Hazard\nratio",
            lambda scored: f"{np.exp(scored.weight):.3g}",
            "0.0000",
            lambda scored: scored.weight,
            align="right",
            about=OPTIMISTIC,
        )
        return Listing(items, [number, ratio, *others])

    def rule_numbers(self, rules: Sequence[ScoredRule]) -> dict[str, list[float]]:
        return super().rule_numbers(rules) | {"Hazard ratio": [np.exp(s.weight) for s in rules]}


_DESCRIPTIONS = {
    "front": FrontDescription,
    "ensemble": EnsembleDescription,
    "sum": SumDescription,
    "risk": RiskDescription,
    "scores": Description,
}


def description_of(review: Review) -> Description:
    return (_DESCRIPTIONS[review.model.view] if review.is_learned else TypedDescription)(review)


def points(ensemble: Any, weight: float) -> str:
    return f"{weight:+.{2 if ensemble.is_scorecard else 4}f}"


def _aggregate(rule: Rule) -> str:
    over = "the instances that meet this:" if rule.conditions else "all instances."
    return f"{cast(Aggregate, rule.quantifier).name} over {over}"


def _signed(weight: float) -> str:
    return "+" * (weight > 0) + number_text(weight)
