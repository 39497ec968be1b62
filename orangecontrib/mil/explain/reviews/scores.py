"""The review of a model that gives scores, whether or not it has rules to show for them."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.findings import counted, listed
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.explain import wording
from orangecontrib.mil.explain.bags import BagSet, Source, Verdicts
from orangecontrib.mil.explain.instances import instance_metas
from orangecontrib.mil.explain.listings.bags import score_listing
from orangecontrib.mil.explain.listings.listing import Aspect, Listing
from orangecontrib.mil.explain.listings.rules import leaderboard_listing, plain_listing
from orangecontrib.mil.explain.picks import ScoredRule
from orangecontrib.mil.explain.review import Account, Review
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.rules.rule import Rule

WHOLE_BAGS = "This method judges whole bags, and marks no instances."


class ScoresReview(Review):
    origin_title = origin_heading = ""
    overview_title = "ROC curves"

    def __init__(self, model: Any, **options: Any) -> None:
        self._verdicts: dict[BagSet, Verdicts] = {}
        super().__init__(model, **options)

    @property
    def heading(self) -> str:
        if self.rules:
            return f"{self.model.name}: {str(self.member).splitlines()[0]}"
        dropped = getattr(self.member, "dropped", ())
        return f"{self.model.name} has no rules to read." + bool(dropped) * (
            f" It left out {listed(dropped, 10)}, as too slow for so much data."
        )

    @property
    def method(self) -> str:
        return str(self.model.learner.method)

    @property
    def reference(self) -> str:
        return str(self.model.learner.reference)

    @cached_property
    def default_rule(self) -> ScoredRule:
        return self.rules[0] if self.rules else ScoredRule.blank(self._counts_at(0))

    @property
    def export_formats(self) -> tuple[str, ...]:
        return ("text",)

    def exported(self, scored: ScoredRule) -> Any:
        return self.member

    def rules_in_force(self, scored: ScoredRule) -> list[Rule]:
        return [each.rule for each in self.rules]

    def verdicts(self, bags: BagSet, rule: Rule) -> Verdicts:
        return self._verdicts[bags]

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        board = getattr(self.member, "leaderboard", ())
        return leaderboard_listing(board, self.member.measure) if board else plain_listing(rules)

    def rule_numbers(self, rules: Sequence[ScoredRule]) -> dict[str, list[float]]:
        return {}

    def rule_reading(self, scored: ScoredRule) -> str:
        return f"Rule {scored.number + 1} fires on a bag if {wording.quantity(scored.rule)}"

    def evidence_column(self, bags: BagSet, verdicts: Verdicts) -> Aspect:
        scores = verdicts.evidence
        return Aspect("Score", lambda i: f"{scores[i]:.2f}", "0.000", scores.item, align="right")

    def bag_subject(self, bag_id: str, scored: ScoredRule) -> str:
        return f"Rule {scored.number + 1}, in bag {bag_id}"

    def matches(self, bags: BagSet, bag: int, scored: ScoredRule) -> np.ndarray:
        if scored.is_rule:
            return super().matches(bags, bag, scored)
        scores = self.member.instance_scores(bags.bags[bag : bag + 1])
        if scores is None:
            raise MILError(WHOLE_BAGS)
        return scores > self.member.match_above

    def instance_account(self, bags: BagSet, bag: int, scored: ScoredRule) -> Account:
        if scored.is_rule:
            return super().instance_account(bags, bag, scored)
        scores = self.member.instance_scores(bags.bags[bag : bag + 1])
        whole = self._verdicts[bags].evidence[bag]
        story = f'Bag {bags.ids[bag]} scores {whole:.2f} for "{self.target}". '
        if scores is None:
            return Account(story + WHOLE_BAGS, Listing())
        matches = scores > self.member.match_above
        story += f"{matches.sum():,} of {counted(len(scores), 'instance')} speak for that class."
        return Account(story, score_listing(scores, matches, instance_metas(bags, bag)))

    def _training_counts(self) -> list[Any]:
        """The model keeps none, so they are known only with its training bags at hand."""
        bags, made = self.bag_sets.get(Source.DATA), self.member.frame.provenance
        if not (bags and made and bags.labelled.sum() == sum(made.class_sizes.values())):
            return [None]
        is_labelled_alike = bags.positive.sum() == made.class_sizes.get(self.target, 0)
        return [
            self._verdicts[bags].counts if is_labelled_alike and self._knows_all(bags) else None
        ]

    def _read(self, bags: Table, on_step: Callable[[], None]) -> tuple[BagSet, list[Counts]]:
        on_step()
        bag_set, scores = BagSet(self.member, bags, []), self.member.bag_scores(bags)
        self._verdicts[bag_set] = bag_set.judge(scores > 0.5, scores)
        return bag_set, [self._verdicts[bag_set].counts]

    def _scored_rules(self) -> list[ScoredRule]:
        rules = getattr(self.member, "rules", ())
        return [ScoredRule(rule, self._counts_at(0), i) for i, rule in enumerate(rules)]
