"""The user's own choice of rule, in a form that a workflow can keep, and the model that follows."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from orangecontrib.mil.explain.bags import Source
from orangecontrib.mil.explain.wording import feature_notes
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.rules.rule import Rule


@dataclass(frozen=True, eq=False)
class ScoredRule:
    """`chosen` marks the model's own rule. In an ensemble, `counts` are those of the whole."""

    rule: Rule
    counts: dict[Source, Counts]
    number: int = 0
    chosen: bool = False
    typed: bool = False
    weight: float = 0.0
    doubt: str = ""
    is_rule: bool = True
    wording: str = ""  # of a term of a sum, which says more than its rule

    @classmethod
    def blank(cls, counts: dict[Source, Counts]) -> "ScoredRule":
        """Holds the place of a rule where the model has none."""
        return cls(Rule.parse("FALSE"), counts, is_rule=False)

    @property
    def text(self) -> str:
        return (self.wording or str(self.rule)) if self.is_rule else ""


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
