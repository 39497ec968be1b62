"""The user's own choice of rule, in a form that a workflow can keep, and the model that follows."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.learners.front import MOG3PMIModel
from orangecontrib.mil.report.bag_sets import Source, short_digest
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.report.wording import feature_notes
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.wording import counted


@dataclass(frozen=True)
class Pick:
    """For one class: the text of the picked rule, if it is not the model's own; the text of the
    last typed rule; and a digest of the test bags that the user had seen by then.

    The fields' names are a stored format.
    """

    rule: str = ""
    typed: str = ""
    test_seen: str = ""


class Choice:
    """A review with the user's pick in it. Here the pick is only which rule to look at."""

    def __init__(self, review: Any, pick: Pick) -> None:
        self.review, self.pick = review, pick
        self.typed: ScoredRule | None = None
        self.picked: ScoredRule = review.default_rule

    @property
    def rules(self) -> list[ScoredRule]:
        return [*self.review.rules, *filter(None, [self.typed])]

    @property
    def is_lost(self) -> bool:
        """Whether the pick was made in another model, and does not fit this one."""
        return False

    @property
    def misses_demand(self) -> bool:
        """Whether the picked rule is the learner's, and falls short of its minimums."""
        return False

    @property
    def how_chosen(self) -> str:
        """For a paper, if the user has a say in it."""
        return ""

    def filtered(self, **limits: int) -> list[ScoredRule]:
        return self.rules

    def choose(self, scored: ScoredRule) -> None:
        self.picked = scored

    def score_text(self, text: str) -> ScoredRule | None:
        """A typed rule with its figures, or None if the model cannot take one."""
        return None

    def notes_on(self, scored: ScoredRule) -> list[str]:
        """What to say under the text of a rule that is picked or being typed."""
        return feature_notes(self.review, scored)

    def saw_test_bags(self, scored: ScoredRule) -> bool:
        """Whether the user came to this rule with the present test bags in view."""
        return False

    def model_with(self, picks: Mapping[str, Pick]) -> Any:
        """The model to send on, given the picks for all its classes."""
        return self.review.model

    def rule_marks(self) -> dict[str, list[bool]]:
        """The columns of yes and no that the Rules output has."""
        return {}


class FrontChoice(Choice):
    """The picked rule is the one that predicts."""

    def __init__(self, review: Any, pick: Pick) -> None:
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
        notes = [scored.doubt, *feature_notes(self.review, scored)]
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


class TypedChoice(FrontChoice):
    @property
    def is_lost(self) -> bool:
        return False  # a pick from a front waits for its model

    def notes_on(self, scored: ScoredRule) -> list[str]:
        return super().notes_on(scored) if scored.is_rule else []

    def model_with(self, picks: Any) -> Any:
        typed = {target: pick for target, pick in picks.items() if pick.rule == pick.typed}
        return super().model_with(typed) if self.picked.is_rule else None


def choice_of(review: Review, pick: Pick) -> Choice:
    if not review.takes_rules:
        return Choice(review, pick)
    return (FrontChoice if review.is_learned else TypedChoice)(review, pick)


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
