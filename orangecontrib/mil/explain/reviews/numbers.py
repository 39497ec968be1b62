"""The reviews of models that predict a number: a sum of rules, or one of the other methods."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.findings import counted
from orangecontrib.mil.explain import wording
from orangecontrib.mil.explain.bags import BagSet, Outcome, Source, Verdicts
from orangecontrib.mil.explain.instances import explain_bag, instance_metas
from orangecontrib.mil.explain.listings.bags import error_listing, instance_listing, score_listing
from orangecontrib.mil.explain.listings.listing import Aspect, Listing
from orangecontrib.mil.explain.listings.rules import weight_listing
from orangecontrib.mil.explain.picks import ScoredRule
from orangecontrib.mil.explain.review import Account, Review
from orangecontrib.mil.explain.reviews.ensemble import EnsembleReview
from orangecontrib.mil.explain.reviews.scores import WHOLE_BAGS, ScoresReview
from orangecontrib.mil.modelling.numbers.labels import Errors, Numbers
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.rules.weighted.sums import FIRES, FOR_EACH


class NumericReview(Review):
    """A bag's evidence is its prediction. Where a picture sets two classes of bags side by side,
    they are those above the training labels' median, and the rest."""

    has_outcomes = False
    overview_title = "Predicted against actual"
    _verdicts: dict[BagSet, Verdicts]

    @property
    def plot_name(self) -> str:
        return "fit"

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.other, self.positive_name

    @property
    def positive_name(self) -> str:
        return f"{self.target} above {self.member.middle:.4g}"

    @property
    def other(self) -> str:
        return f"{self.target} up to {self.member.middle:.4g}"

    @property
    def figures_key(self) -> str:
        return (
            f'R²: the share of the variance of "{self.target}" that is explained; 0 is as good as '
            "its mean. RMSE and MAE: the root-mean-square and the mean error, in its own unit."
        )

    def own_part(self, validation: Any) -> Any:
        return validation

    def held_out_figures(self, validation: Any) -> Any:
        return validation.errors

    def counts_instances(self, scored: ScoredRule) -> bool:
        return self.member.counts_instances

    def bag_listing(self, bags: BagSet, verdicts: Verdicts, outcome: Outcome | None) -> Listing:
        return error_listing(bags, verdicts.evidence, self._decimals(bags))

    def _decimals(self, bags: BagSet) -> int:
        """Enough to tell these bags' predictions apart."""
        predicted = self._verdicts[bags].evidence
        spread = np.ptp(predicted) or abs(predicted[0]) or 1.0
        return int(np.clip(2 - np.floor(np.log10(spread)), 0, 15))

    def _outcome(self, bags: BagSet, bag: int) -> str:
        predicted = f"{self._verdicts[bags].evidence[bag]:.{self._decimals(bags)}f}"
        return (
            predicted + f", for an actual {bags.bags.Y[bag]:g}."
            if bags.labelled[bag]
            else f"{predicted}."
        )

    def _predicted(self, bags: Table, on_step: Callable[[], None]) -> np.ndarray:
        on_step()
        return self.member.bag_scores(bags)

    def _read(self, bags: Table, on_step: Callable[[], None]) -> tuple[BagSet, list[Any]]:
        bag_set, predicted = BagSet(self.member, bags, []), self._predicted(bags, on_step)
        self._verdicts[bag_set] = bag_set.judge(predicted > self.member.middle, predicted)
        return bag_set, [self._errors(bag_set)]

    def _errors(self, bags: BagSet) -> Errors | None:
        known = bags.labelled
        return (
            Errors.of(self._verdicts[bags].evidence[known], bags.bags.Y[known])
            if known.any()
            else None
        )

    def _training_counts(self) -> list[Any]:
        """Those of Data, if that has the training bags and labels like theirs."""
        bags, made = self.bag_sets.get(Source.DATA), self.member.frame.provenance
        y = bags.bags.Y[bags.labelled] if bags and self._knows_all(bags) else np.empty(0)
        is_whole = len(y) == sum(made.class_sizes.values())
        if bags and is_whole and Numbers.of(y).middle == self.member.middle:
            return [self._errors(bags)]
        return [getattr(self.member, "errors", None)]


class NumericScoresReview(NumericReview, ScoresReview):
    @property
    def method(self) -> str:
        return str(self.model.learner.numeric_method)

    def instance_account(self, bags: BagSet, bag: int, scored: ScoredRule) -> Account:
        scores = self.member.instance_scores(bags.bags[bag : bag + 1])
        story = f"Bag {bags.ids[bag]} is predicted at {self._outcome(bags, bag)} "
        if scores is None:
            return Account(story + WHOLE_BAGS, Listing())
        story += (
            f"{np.sum(scores > 0):,} of {counted(len(scores), 'instance')} speak for a high one."
        )
        return Account(story, score_listing(scores, scores > 0, instance_metas(bags, bag)))


class SumReview(NumericReview, EnsembleReview):
    origin_heading = "Each feature's share in the predictions, over all the rules."

    def __init__(self, model: Any, **options: Any) -> None:
        self._last_scores: dict[tuple[BagSet, int], np.ndarray] = {}
        super().__init__(model, **options)

    @property
    def heading(self) -> str:
        kind = "Scorecard" if self.member.is_scorecard else "Ensemble"
        return (
            f'{kind} of {counted(len(self.rules), "rule")} for "{self.target}": start at '
            f"{number_text(self.member.intercept)}, and add what each line gives."
        )

    @property
    def method(self) -> str:
        found = (
            "They were found one by one, by an evolutionary search on the residuals of the others, "
            "and weighed by least squares."
            if self.member.is_scorecard
            else "Most were drawn around training instances without regard to the labels, and "
            "weighed by ridge regression."
        )
        return (
            f"The label was predicted as a sum over {counted(len(self.rules), 'rule')}, each "
            "adding a weight if it fires, or for each instance or share of the bag that it "
            f"matches. {found}"
        )

    @property
    def export_formats(self) -> tuple[str, ...]:
        return "text", "JSON", "SQL", "pandas"

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        return weight_listing(rules, f'a higher "{self.target}"', self._weight)

    def rule_reading(self, scored: ScoredRule) -> str:
        if not self.rules:
            return "No rule helped, so every bag has the starting value."
        form, adds = self.member.forms[scored.number], self._weight(scored.weight)
        if form == FIRES:
            return f"Rule {scored.number + 1} adds {adds} if {wording.quantity(scored.rule)}"
        which = ", whatever its values." if not scored.rule.conditions else " meeting this:"
        return f"Rule {scored.number + 1} adds {adds} {FOR_EACH[form]}{which}"

    def instance_account(self, bags: BagSet, bag: int, scored: ScoredRule) -> Account:
        """Under the picked rule, and with what each instance adds by all the rules."""
        if (bags, bag) not in self._last_scores:
            self._last_scores = {(bags, bag): self.member.instance_scores(bags.bags[bag : bag + 1])}
        scores, found = self._last_scores[bags, bag], explain_bag(bags, bag, scored.rule)
        about = "What the instance adds to its bag's prediction, by all the rules"
        adds = Aspect(
            "Adds",
            lambda i: self._points(scores[i]),
            "+0.0000",
            scores.item,
            align="right",
            about=about,
        )
        items, (number, *columns) = instance_listing(found, instance_metas(bags, bag))
        subject = self.bag_subject(bags.ids[bag], scored)
        story = wording.bag_story(subject, found)
        if self.rules and self.member.forms[scored.number] != FIRES:
            story = f"{wording.matching(subject, found)}."
        return Account(story, Listing(items, [number, adds, *columns]))

    def _score_story(self, bags: BagSet, bag: int, parts: dict[int, float]) -> str:
        added = f"{sum(parts.values()):+.{self._decimals(bags)}f}"
        return (
            f"Bag {bags.ids[bag]}: {number_text(self.member.intercept)} to start, and {added} from "
            f"{counted(len(parts), 'rule')}, makes {self._outcome(bags, bag)}"
        )

    def _points(self, weight: float) -> str:
        return f"{weight:+.3g}" if weight else "0"

    def _weight(self, weight: float) -> str:
        return "+" * (weight > 0) + number_text(weight)

    def _predicted(self, bags: Table, on_step: Callable[[], None]) -> np.ndarray:
        return self.member.totals(bags, on_step)

    def _scored_rules(self) -> list[ScoredRule]:
        pairs = enumerate(zip(self.member.terms, self.member.weights.tolist(), strict=True))
        counts = self._counts_at(0)
        return [ScoredRule(t.rule, counts, i, weight=w, wording=str(t)) for i, (t, w) in pairs]
