"""The review of a front, in which the user may pick or type the rule that predicts."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np
from Orange.data import Table

from orangecontrib.mil.data.findings import counted
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.explain import wording
from orangecontrib.mil.explain.bags import BagSet, Source, Verdicts, short_digest
from orangecontrib.mil.explain.listings.conditions import condition_listing
from orangecontrib.mil.explain.listings.listing import Aspect, Listing
from orangecontrib.mil.explain.listings.rules import alternative_listing, front_listing
from orangecontrib.mil.explain.picks import Choice, Pick, ScoredRule
from orangecontrib.mil.explain.review import Review
from orangecontrib.mil.modelling.counts import Counts, FrontEntry
from orangecontrib.mil.modelling.front.model import MOG3PMIModel
from orangecontrib.mil.modelling.rule_based import informed
from orangecontrib.mil.modelling.running.jobs import ProgressCallback
from orangecontrib.mil.rules.rule import Rule, parse_rule

FIGURES = ("sensitivity", "specificity", "tp", "fp", "tn", "fn")


class FrontReview(Review):
    takes_rules = True
    origin_title = "Search"
    origin_heading = "The search's progress. If it still climbs, run it for longer."

    def choice(self, pick: Pick) -> Choice:
        return FrontChoice(self, pick)

    def score_text(self, text: str) -> ScoredRule:
        """The front's own entry if it has that rule, and else the rule counted on the bags."""
        rule = parse_rule(text, features=[var.name for var in self.member.features])
        (rule,) = informed(self.member.frame, [rule])
        if known := next((s for s in (*self.rules, *self.alternatives) if s.rule == rule), None):
            return known
        doubt = next(iter(self.member.doubts_about(rule)), "")
        counts = {
            source: self.bag_sets[source].verdicts(rule).counts
            for source in self.sources
            if source in self.bag_sets
        }
        return ScoredRule(rule, counts, typed=True, doubt=doubt)

    @cached_property
    def alternatives(self) -> Sequence[ScoredRule]:
        """They are picked and kept as typed rules are, unless the front has them too."""
        on_front = {scored.rule: scored for scored in self.rules}
        return [
            on_front.get(entry.rule) or ScoredRule(entry.rule, self._counts_at(i), typed=True)
            for i, entry in enumerate(self.member.alternatives, len(self.member.front))
        ]

    def tuned(self, rule: Rule, callback: ProgressCallback) -> Rule:
        """On Data, and never on the test bags."""
        bags = self.bag_sets[self.data_source].bags
        return self.member.refit(rule, bags, progress_callback=callback).rule

    @property
    def method(self) -> str:
        is_refined = self.member.learner.search == "refined"
        return (
            f"Rules were learned with {'a refinement of ' * is_refined}MOG3P-MI (Zafra and "
            "Ventura, 2009), which evolves a Pareto front of sensitivity against specificity by "
            "grammar-guided genetic programming."
        )

    @property
    def history(self) -> Sequence[Any]:
        return self.member.history

    @property
    def export_formats(self) -> tuple[str, ...]:
        return "text", "JSON", "SQL", "pandas"

    def exported(self, scored: ScoredRule) -> Rule:
        return scored.rule

    def rules_in_force(self, scored: ScoredRule) -> list[Rule]:
        return [scored.rule]

    def is_learners_own(self, scored: ScoredRule) -> bool:
        return scored.chosen and self.member.is_learners_choice

    def verdicts(self, bags: BagSet, rule: Rule) -> Verdicts:
        return bags.verdicts(rule)

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        return front_listing(rules, self.sources)

    def rule_numbers(self, rules: Sequence[ScoredRule]) -> dict[str, list[float]]:
        return {
            f"{source.value} {figure}": [
                getattr(scored.counts.get(source), figure, np.nan) for scored in rules
            ]
            for source in self.sources
            for figure in FIGURES
        }

    def rule_reading(self, scored: ScoredRule) -> str:
        return f'A bag is called "{self.target}" if {wording.quantity(scored.rule)}'

    def evidence_column(self, bags: BagSet, verdicts: Verdicts) -> Aspect:
        matches = verdicts.evidence
        return Aspect(
            "Matches",
            lambda bag: f"{matches[bag]}/{bags.sizes[bag]}",
            sample=f"{matches.max()}/{bags.sizes.max()}",
            key=matches.__getitem__,
            align="right",
            about="Instances that match the rule, of all in the bag",
        )

    def n_witnesses(self, verdicts: Verdicts, rule: Rule) -> int:
        return 0 if rule.quantifier.on_absence else int(verdicts.evidence[verdicts.flagged].sum())

    def reported_listings(self, scored: ScoredRule, source: Source) -> dict[str, Listing]:
        bags = self.bag_sets.get(source)
        where = f", in {wording.BAGS_OF[source]}" if bags else ""
        listings = {f"Conditions{where}": condition_listing(scored.rule, bags)}
        if self.alternatives:
            listings["Alternatives to the model's own rule"] = alternative_listing(self)
        return listings

    @property
    def _entries(self) -> tuple[FrontEntry, ...]:
        return *self.member.front, *self.member.alternatives

    def _training_counts(self) -> list[Any]:
        return [
            None if entry.tp is None else Counts(entry.tp, entry.fp, entry.tn, entry.fn)
            for entry in self._entries
        ]

    def _read(self, bags: Table, on_step: Callable[[], None]) -> tuple[BagSet, list[Counts]]:
        rules = [entry.rule for entry in self._entries]
        bag_set, counts = BagSet(self.member, bags, rules), []
        for rule in rules:
            on_step()
            counts.append(bag_set.verdicts(rule).counts)
        return bag_set, counts

    def _scored_rules(self) -> list[ScoredRule]:
        return [
            ScoredRule(entry.rule, self._counts_at(i), i, chosen=entry.rule == self.member.rule)
            for i, entry in enumerate(self.member.front)
        ]


class FrontChoice(Choice):
    """The picked rule is the one that predicts."""

    def __init__(self, review: FrontReview, pick: Pick) -> None:
        super().__init__(review, pick)
        test = review.bag_sets.get(Source.TEST)
        self._test = short_digest(sorted(test.ids)) if test else ""
        if pick.typed:
            with suppress(MILError):
                scored = review.score_text(pick.typed)
                self.typed = scored if scored.typed else None
        rule = _rule_of(pick)
        self.picked = next((s for s in self.rules if s.rule == rule), self.picked)

    @property
    def is_lost(self) -> bool:
        return bool(self.pick.rule) and _rule_of(self.pick) != self.picked.rule

    @property
    def misses_demand(self) -> bool:
        return self.picked.chosen and not self.review.member.demand_met

    @property
    def how_chosen(self) -> str:
        if self.picked in self.review.alternatives:
            return "The reported rule was picked by hand from among rules that fit equally well."
        if self.picked.typed or self.review.member.chosen.tp is None:
            return "The reported rule was written or edited by hand."
        if self.review.member.is_refitted:
            return (
                "The reported rule was written by hand, and its thresholds and quantifier were "
                "then tuned on the training bags."
            )
        if self.review.is_learners_own(self.picked):
            return "The reported rule was chosen from the front automatically, on training bags."
        return "The reported rule was picked from the front by hand."

    def filtered(self, **limits: int) -> list[ScoredRule]:
        """Minimums are percentages, and 0 is no limit. The picked and typed rules always pass."""

        def fails(scored: ScoredRule) -> bool:
            counts = scored.counts.get(self.review.basis)
            is_weak = counts is not None and (
                counts.sensitivity < limits["min_sensitivity"] / 100
                or counts.specificity < limits["min_specificity"] / 100
            )
            return is_weak or 0 < limits["max_conditions"] < scored.rule.n_conditions

        return [s for s in self.rules if s in (self.picked, self.typed) or not fails(s)]

    def choose(self, scored: ScoredRule) -> None:
        self.picked = scored
        self.typed = scored if scored.typed else self.typed
        self.pick = Pick(
            "" if scored.chosen else str(scored.rule),
            str(self.typed.rule) if self.typed else "",
            self._test or self.pick.test_seen,
        )

    def score_text(self, text: str) -> ScoredRule:
        scored = self.review.score_text(text)
        return self.picked if self.picked.is_rule and scored.rule == self.picked.rule else scored

    def notes_on(self, scored: ScoredRule) -> list[str]:
        notes = [scored.doubt, *wording.feature_notes(self.review, scored)]
        if scored is not self.picked:
            notes.append("Not sent on yet: press Enter to use this rule, or Esc to go back.")
        if scored.chosen and (n := len(self.review.alternatives)):
            do = "does" if n == 1 else "do"
            notes.append(f"{counted(n, 'rule')} on other features {do} as well: see Alternatives.")
        return [*filter(None, notes)] or ["Click in the rule to change it, or type your own."]

    def saw_test_bags(self, scored: ScoredRule) -> bool:
        is_draft = scored is not self.picked
        in_view = Source.TEST in scored.counts and (is_draft or self.pick.test_seen == self._test)
        return in_view and not scored.chosen

    def model_with(self, picks: Mapping[str, Pick]) -> MOG3PMIModel:
        model = self.review.model
        for target, member in model.members.items():
            if self.is_lost and target == self.review.target:
                continue
            if rule := _picked_rule(member, picks.get(target, Pick())):
                model = model.with_rule(rule, target_class=target)
        return model

    def rule_marks(self) -> dict[str, list[bool]]:
        return {"Picked": [scored is self.picked for scored in self.rules]}


def _picked_rule(model: MOG3PMIModel, pick: Pick) -> Rule | None:
    """None unless the picked rule is on this front, or was typed and suits the features."""
    if pick.rule and pick.rule == pick.typed:
        with suppress(MILError):
            return model.with_rule(Rule.parse(pick.rule)).rule
    rule = _rule_of(pick)
    return next((entry.rule for entry in model.front if entry.rule == rule), None)


def _rule_of(pick: Pick) -> Rule | None:
    """Texts do not compare: the release that stored a pick may have worded its rule otherwise."""
    with suppress(MILError):
        return Rule.parse(pick.rule)
    return None
