"""The review of weighted rules, whose figures are those of the whole."""

from collections.abc import Callable, Mapping, Sequence
from functools import cache, cached_property
from typing import Any

import numpy as np
from Orange.data import Table
from scipy.special import expit

from orangecontrib.mil.data.findings import counted
from orangecontrib.mil.explain import wording
from orangecontrib.mil.explain.bags import BagSet, Verdicts
from orangecontrib.mil.explain.instances import deciding_instances
from orangecontrib.mil.explain.listings.listing import Aspect, Bar, Listing, Tone
from orangecontrib.mil.explain.listings.rules import weight_listing
from orangecontrib.mil.explain.picks import ScoredRule
from orangecontrib.mil.explain.rates import percent
from orangecontrib.mil.explain.review import Account, Review
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.rules.rule import Rule


class EnsembleReview(Review):
    origin_title = "Features"
    origin_heading = "Each feature's share in the score, over all the rules."

    def __init__(self, model: Any, **options: Any) -> None:
        self._verdicts: dict[BagSet, Verdicts] = {}
        self._last_account: dict[tuple[BagSet, int], Account] = {}
        super().__init__(model, **options)

    @property
    def heading(self) -> str:
        is_card = self.member.is_scorecard
        how = "the weight of each rule that fires" if is_card else "what each rule gives"
        end = "The highest class wins" if self.model.per_class else f'Above 0 is "{self.target}"'
        return (
            f"{'Scorecard' if is_card else 'Ensemble'} of {counted(len(self.rules), 'rule')}: "
            f"start at {self.member.intercept:+.2f} and add {how}. {end}."
        )

    @property
    def method(self) -> str:
        kind = "A scorecard" if self.member.is_scorecard else "An ensemble"
        return (
            f"{kind} of {counted(len(self.rules), 'rule')} was learned by pooling the rules of "
            "many short searches, each a refinement of MOG3P-MI (Zafra and Ventura, 2009), and "
            "weighing them by logistic regression."
        )

    @cached_property
    def importances(self) -> Mapping[str, float]:
        return self.member.feature_importances

    @property
    def export_formats(self) -> tuple[str, ...]:
        return ("text", "JSON", "SQL") if self.member.is_scorecard else ("text", "JSON")

    def exported(self, scored: ScoredRule) -> Any:
        return self.member

    def rules_in_force(self, scored: ScoredRule) -> list[Rule]:
        return list(self.member.rules)

    def verdicts(self, bags: BagSet, rule: Rule) -> Verdicts:
        """The whole ensemble's, whichever rule is being looked at."""
        return self._verdicts[bags]

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        return weight_listing(rules, f'"{self.target}"', self._points)

    def rule_numbers(self, rules: Sequence[ScoredRule]) -> dict[str, list[float]]:
        return {"Weight": [scored.weight for scored in rules]}

    def rule_reading(self, scored: ScoredRule) -> str:
        if not self.rules:
            return "No rule helped, so every bag has the starting score."
        adds = self._points(scored.weight) + ("" if self.member.is_scorecard else " on average")
        return f"Rule {scored.number + 1} adds {adds} if {wording.quantity(scored.rule)}"

    def evidence_column(self, bags: BagSet, verdicts: Verdicts) -> Aspect:
        scores = verdicts.evidence
        return Aspect(
            "Score", lambda bag: f"{scores[bag]:+.2f}", "+00.00", scores.__getitem__, align="right"
        )

    def bag_subject(self, bag_id: str, scored: ScoredRule) -> str:
        return f"Rule {scored.number + 1}" if self.rules else super().bag_subject(bag_id, scored)

    def score_account(self, bags: BagSet, bag: int) -> Account:
        """The last is kept, since going through a bag's rules asks for it at each step."""
        if (bags, bag) not in self._last_account:
            added = self.member.contributions(bags.bags[bag : bag + 1])[0]
            order = np.argsort(-np.abs(added), kind="stable")[: np.count_nonzero(added)]
            parts = {int(number): float(added[number]) for number in order}
            story = self._score_story(bags, bag, parts)
            self._last_account = {(bags, bag): Account(story, self._parts(bags, bag, parts))}
        return self._last_account[bags, bag]

    def _score_story(self, bags: BagSet, bag: int, parts: dict[int, float]) -> str:
        start, added = self.member.intercept, sum(parts.values())
        odds = " against the other classes" if self.model.per_class else ""
        return (
            f"Bag {bags.ids[bag]}: {start:+.2f} to start, {added:+.2f} from "
            f"{counted(len(parts), 'rule')}, makes a score of {start + added:+.2f}: "
            f'{percent(float(expit(start + added)))} for "{self.target}"{odds}.'
        )

    def _parts(self, bags: BagSet, bag: int, parts: dict[int, float]) -> Listing:
        """`parts` maps the number of each rule that has a say to what it adds, largest first."""
        low, high = min([0, *parts.values()]), max([0, *parts.values()])

        @cache
        def instances(number: int) -> str:
            return deciding_instances(bags, bag, self.rules[number].rule)

        columns = [
            Aspect("No.", lambda number: str(number + 1), "0000", int, align="centre"),
            Aspect("Adds", lambda n: self._points(parts[n]), "+0.0000", parts.get, align="right"),
            Aspect(
                " ",
                sample="0" * 6,
                key=lambda number: abs(parts[number]),
                picture=lambda number: Bar(parts[number], low, high, Tone.TARGET),
            ),
            Aspect("On instances", instances),
            Aspect("Rule", lambda number: self.rules[number].text),
        ]
        return Listing(list(parts), columns)

    def _points(self, weight: float) -> str:
        return f"{weight:+.{2 if self.member.is_scorecard else 4}f}"

    def _training_counts(self) -> list[Any]:
        return [self.member.counts]

    def _read(self, bags: Table, on_step: Callable[[], None]) -> tuple[BagSet, list[Counts]]:
        bag_set = BagSet(self.member, bags, self.member.rules[:1])  # that one is shown at once
        scores = self.member.log_odds(bags, on_step)
        self._verdicts[bag_set] = bag_set.judge(scores > 0, scores)
        return bag_set, [self._verdicts[bag_set].counts]

    def _scored_rules(self) -> list[ScoredRule]:
        pairs = enumerate(zip(self.member.rules, self.member.weights, strict=True))
        counts = self._counts_at(0)
        return [ScoredRule(rule, counts, i, weight=float(weight)) for i, (rule, weight) in pairs]
