"""Why each bag came out as it did: a class for each kind of model."""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.special import expit

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.report.bag_sets import BagSet, Outcome, Verdicts
from orangecontrib.mil.report.descriptions import points
from orangecontrib.mil.report.instances import (
    bag_story,
    deciding_instances,
    explain_bag,
    instance_listing,
    instance_metas,
    match_summary,
    score_listing,
)
from orangecontrib.mil.report.label_wording import decimals_for
from orangecontrib.mil.report.listing import Bar, ListColumn, Listing, Tone
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.rules.sums import FIRES
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.wording import counted, percent

WHOLE_BAGS = "This method judges whole bags, and marks no instances."


class Explanation(NamedTuple):
    """A sentence about a bag, and the table that bears it out."""

    story: str
    listing: Listing


class Explainer:
    """For one of the other methods: by the picked rule if it has rules, and else by its scores."""

    def __init__(self, review: Review) -> None:
        self.review, self._member = review, review.member

    def bag_listing(self, bags: BagSet, verdicts: Verdicts, outcome: Outcome | None) -> Listing:
        """The numbers of the bags that have `outcome`, or of all."""
        ids = ListColumn("Bag", bags.ids.__getitem__, key=lambda bag: bags.id_ranks[bag])
        others = self.review.words.bag_columns(bags, verdicts, self._evidence(bags, verdicts))
        return Listing(verdicts.bags_with(outcome).tolist(), [ids, *others])

    def matches(self, bags: BagSet, bag: int, scored: ScoredRule) -> np.ndarray:
        """A flag for each instance of one bag."""
        if scored.is_rule:
            return scored.rule.matches(bags.of_bag(bag, scored.rule))
        if (scores := self._member.instance_scores(bags.bags[bag : bag + 1])) is None:
            raise MILError(WHOLE_BAGS)
        return scores > self._member.match_above

    def instances(self, bags: BagSet, bag: int, scored: ScoredRule) -> Explanation:
        """The items are the numbers of the bag's instances."""
        if not bags.labelled[bag] and self._has_no_answer(bags, bag, scored):
            story = f"Bag {bags.ids[bag]} has no answer: a feature that is needed is empty in it."
            return Explanation(story, Listing())
        if scored.is_rule:
            found = explain_bag(bags, bag, scored.rule)
            story = bag_story(self._subject(bags.ids[bag], scored), found)
            return Explanation(story, instance_listing(found, instance_metas(bags, bag)))
        words, verdicts = self.review.words, self.review.verdicts(bags, scored.rule)
        story = f"Bag {bags.ids[bag]} {words.answer(bags, verdicts, bag)} "
        if (scores := self._member.instance_scores(bags.bags[bag : bag + 1])) is None:
            return Explanation(story + WHOLE_BAGS, Listing())
        matches = scores > self._member.match_above
        story += (
            f"{matches.sum():,} of {counted(len(scores), 'instance')} speak for {words.speaks_for}."
        )
        return Explanation(story, score_listing(scores, matches, instance_metas(bags, bag)))

    def total(self, bags: BagSet, bag: int) -> Explanation | None:
        """How a bag's score adds up, if it is a sum. The items are the numbers of rules."""
        return None

    def _has_no_answer(self, bags: BagSet, bag: int, scored: ScoredRule) -> bool:
        return self.review.verdicts(bags, scored.rule).outcomes[bag] == Outcome.NO_ANSWER

    def _subject(self, bag_id: str, scored: ScoredRule) -> str:
        """Opens the sentence about a bag under a rule."""
        return f"Rule {scored.number + 1}, in bag {bag_id}"

    def _evidence(self, bags: BagSet, verdicts: Verdicts) -> ListColumn:
        scores = verdicts.evidence
        return ListColumn(
            "Score", lambda i: f"{scores[i]:.2f}", "0.000", scores.item, align="right"
        )


class FrontExplainer(Explainer):
    def _subject(self, bag_id: str, scored: ScoredRule) -> str:
        return f"Bag {bag_id}"

    def _evidence(self, bags: BagSet, verdicts: Verdicts) -> ListColumn:
        matches = verdicts.evidence
        return ListColumn(
            "Matches",
            lambda bag: f"{matches[bag]}/{verdicts.totals[bag]}",
            sample=f"{matches.max()}/{bags.sizes.max()}",
            key=matches.__getitem__,
            align="right",
            about="Instances that match the rule, of all in the bag or WITHIN its parent",
        )


class EnsembleExplainer(Explainer):
    def __init__(self, review: Review) -> None:
        super().__init__(review)
        self._last_total: dict[tuple[BagSet, int], Explanation] = {}

    def total(self, bags: BagSet, bag: int) -> Explanation:
        """The last is kept, since going through a bag's rules asks for it at each step."""
        if (bags, bag) not in self._last_total:
            added = self._member.contributions(bags.bags[bag : bag + 1])[0]
            order = np.argsort(-np.abs(added), kind="stable")[: np.count_nonzero(added)]
            parts = {int(number): float(added[number]) for number in order}
            story = self._score_story(bags, bag, parts)
            self._last_total = {(bags, bag): Explanation(story, self._parts(bags, bag, parts))}
        return self._last_total[bags, bag]

    def _subject(self, bag_id: str, scored: ScoredRule) -> str:
        return f"Rule {scored.number + 1}" if self.review.rules else f"Bag {bag_id}"

    def _evidence(self, bags: BagSet, verdicts: Verdicts) -> ListColumn:
        scores = verdicts.evidence
        return ListColumn(
            "Score", lambda bag: f"{scores[bag]:+.2f}", "+00.00", scores.__getitem__, align="right"
        )

    def _score_story(self, bags: BagSet, bag: int, parts: dict[int, float]) -> str:
        start, added = self._member.intercept, sum(parts.values())
        odds = " against the other classes" if self.review.model.per_class else ""
        return (
            f"Bag {bags.ids[bag]}: {start:+.2f} to start, {added:+.2f} from "
            f"{counted(len(parts), 'rule')}, makes a score of {start + added:+.2f}: "
            f'{percent(float(expit(start + added)))} for "{self.review.target}"{odds}.'
        )

    def _parts(self, bags: BagSet, bag: int, parts: dict[int, float]) -> Listing:
        """`parts` maps the number of each rule that has a say to what it adds, largest first."""
        low, high = min([0, *parts.values()]), max([0, *parts.values()])

        @cache
        def instances(number: int) -> str:
            return deciding_instances(bags, bag, self.review.rules[number].rule)

        columns = [
            ListColumn("No.", lambda number: str(number + 1), "0000", int, align="centre"),
            ListColumn(
                "Adds", lambda n: self._points(parts[n]), "+0.0000", parts.get, align="right"
            ),
            ListColumn(
                " ",
                sample="0" * 6,
                key=lambda number: abs(parts[number]),
                picture=lambda number: Bar(parts[number], low, high, Tone.TARGET),
            ),
            ListColumn("On instances", instances),
            ListColumn("Rule", lambda number: self.review.rules[number].text),
        ]
        return Listing(list(parts), columns)

    def _points(self, weight: float) -> str:
        return points(self._member, weight)


class SumExplainer(EnsembleExplainer):
    def __init__(self, review: Review) -> None:
        super().__init__(review)
        self._last_scores: dict[tuple[BagSet, int], np.ndarray] = {}

    def instances(self, bags: BagSet, bag: int, scored: ScoredRule) -> Explanation:
        """Under the picked rule, and with what each instance adds by all the rules."""
        if (bags, bag) not in self._last_scores:
            self._last_scores = {
                (bags, bag): self._member.instance_scores(bags.bags[bag : bag + 1])
            }
        scores, found = self._last_scores[bags, bag], explain_bag(bags, bag, scored.rule)
        about = "What the instance adds to its bag's prediction, by all the rules"
        adds = ListColumn(
            "Adds",
            lambda i: self._points(scores[i]),
            "+0.0000",
            scores.item,
            align="right",
            about=about,
        )
        items, (number, *columns) = instance_listing(found, instance_metas(bags, bag))
        subject = self._subject(bags.ids[bag], scored)
        story = bag_story(subject, found)
        if self.review.rules and self._member.forms[scored.number] != FIRES:
            story = f"{match_summary(subject, found)}{found.remark}."
        return Explanation(story, Listing(items, [number, adds, *columns]))

    def _score_story(self, bags: BagSet, bag: int, parts: dict[int, float]) -> str:
        verdicts = self.review.verdicts(bags, self.review.default_rule.rule)
        prediction = self.review.words.prediction(bags, verdicts, bag)
        added = f"{sum(parts.values()):+.{decimals_for(verdicts.evidence)}f}"
        return (
            f"Bag {bags.ids[bag]}: {number_text(self._member.intercept)} to start, and {added} "
            f"from {counted(len(parts), 'rule')}, makes {prediction}"
        )

    def _points(self, weight: float) -> str:
        return f"{weight:+.3g}" if weight else "0"


_EXPLAINERS = {
    "front": FrontExplainer,
    "ensemble": EnsembleExplainer,
    "sum": SumExplainer,
    "risk": SumExplainer,
    "scores": Explainer,
}


def explainer_of(review: Review) -> Explainer:
    return _EXPLAINERS[review.model.view](review)
