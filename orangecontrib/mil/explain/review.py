"""A model's rules for one class, counted on each source of bags and never mixing the sources."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, ClassVar, NamedTuple

import numpy as np
from Orange.data import Table

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.explain.bags import BagSet, Outcome, Source, Verdicts
from orangecontrib.mil.explain.instances import explain_bag, instance_metas
from orangecontrib.mil.explain.listings.bags import bag_listing, instance_listing
from orangecontrib.mil.explain.listings.listing import Aspect, Listing
from orangecontrib.mil.explain.overlap import Overlap, overlap_of
from orangecontrib.mil.explain.picks import Choice, Pick, ScoredRule
from orangecontrib.mil.explain.wording import bag_story
from orangecontrib.mil.modelling.counts import Counts
from orangecontrib.mil.modelling.rule_based import counts_instances
from orangecontrib.mil.rules.rule import Rule


class Account(NamedTuple):
    """A sentence about a bag, and the table that bears it out."""

    story: str
    listing: Listing


class Review:
    """A subclass answers for its kind of model, so the viewer never asks which kind it has.

    Data that the model cannot read ends up in `problems`.

    `data` counts as the training bags only if the model knows their instances again, and they
    give its own counts. `on_step` is called between steps of the work, and may raise to abandon it.
    """

    takes_rules: ClassVar[bool] = False  # whether the user may filter, pick and type its rule
    is_learned: ClassVar[bool] = True
    has_outcomes: ClassVar[bool] = (
        True  # whether a bag is found or missed, and not just near or far
    )
    overview_title: ClassVar[str] = "All the rules"  # of the plot on the left, in a report
    origin_title: ClassVar[str]  # of the tab that tells how the model came about, if it has one
    origin_heading: ClassVar[str]

    def __init__(
        self,
        model: Any,
        *,
        target: str | None = None,
        data: Table | None = None,
        test: Table | None = None,
        on_step: Callable[[], None] = lambda: None,
    ) -> None:
        self.model = model
        self.member = model.members.get(target) or next(iter(model.members.values()))
        self.target: str = self.member.target_class
        self.bag_sets: dict[Source, BagSet] = {}
        self.problems: dict[Source, str] = {}

        counted = {}
        for source, bags in ((Source.DATA, data), (Source.TEST, test)):
            if bags is not None and len(bags):
                try:
                    self.bag_sets[source], counted[source] = self._read(bags, on_step)
                except MILError as error:
                    self.problems[source] = str(error)
        counted = {Source.TRAINING: self._training_counts()} | counted
        as_trained = [s for s in self.bag_sets if counted[s] == counted[Source.TRAINING]]
        if self._knows_all(self.bag_sets.get(Source.DATA)) and Source.DATA in as_trained:
            self.bag_sets[Source.TRAINING] = self.bag_sets.pop(Source.DATA)
            del counted[Source.DATA]
        test_set = self.bag_sets.get(Source.TEST)
        # Equal counts are all that a model without provenance has to go by.
        is_blind = self.member.frame.provenance is None
        self.test_mirrors_training = is_blind and as_trained == [Source.TEST]
        self._counted = {
            source: counts
            for source, counts in counted.items()
            if counts[0] and counts[0] != Counts(0, 0, 0, 0)
        }
        self.rules = self._scored_rules()
        data_set = self.bag_sets.get(self.data_source)
        self.overlap = overlap_of(test_set, data_set) if test_set else Overlap()

    @property
    def class_names(self) -> tuple[str, ...]:
        return self.model.domain.class_var.values

    @property
    def positive_name(self) -> str:
        """What the bags that `BagSet.positive` flags are called; the rest are `other`."""
        return self.target

    @property
    def other(self) -> str:
        others = [value for value in self.class_names if value != self.target]
        return others[0] if len(others) == 1 else "other"

    @property
    def plot_name(self) -> str:
        """Of the plot on the left."""
        return self.model.view

    @property
    def figures_key(self) -> str:
        return (
            f'Sensitivity: "{self.target}" bags found. Specificity: the other bags cleared. '
            "Ranges are 95% confidence intervals."
        )

    @property
    def sources(self) -> list[Source]:
        """Those that have figures."""
        return list(self._counted)

    @property
    def basis(self) -> Source:
        """The figures by which rules are placed and filtered."""
        return next(iter(self._counted), Source.TRAINING)

    @property
    def data_source(self) -> Source:
        return Source.TRAINING if Source.TRAINING in self.bag_sets else Source.DATA

    @property
    def has_labelled_data(self) -> bool:
        bags = self.bag_sets.get(self.data_source)
        return bags is not None and bool(bags.labelled.any())

    @property
    def can_cross_validate(self) -> bool:
        return self.is_learned and self.has_labelled_data

    @cached_property
    def default_rule(self) -> ScoredRule:
        """The model's own rule, or the first of an ensemble's, which may have none."""
        if not self.rules:
            return ScoredRule(Rule.parse("FALSE"), self._counts_at(0))
        return next((scored for scored in self.rules if scored.chosen), self.rules[0])

    def shown_source(self, prefer_test: bool) -> Source:
        """The bags that the tabs and the outputs are about."""
        on_test = prefer_test or self.data_source not in self.bag_sets
        return Source.TEST if on_test and Source.TEST in self.bag_sets else self.data_source

    def own_part(self, validation: Any) -> Any:
        """Of the result of cross-validation, what concerns the class under review."""
        return validation.per_class.get(self.target, validation)

    def held_out_figures(self, validation: Any) -> Any:
        """Of `own_part`, what goes on the card."""
        return validation.chosen

    def counts_instances(self, scored: ScoredRule) -> bool:
        return any(map(counts_instances, self.rules_in_force(scored)))

    def choice(self, pick: Pick) -> Choice:
        return Choice(self, pick)

    @property
    def heading(self) -> str:
        """How the listed rules work together, if they do."""
        return ""

    @property
    def method(self) -> str:
        """How such a model is learned, for a paper."""
        raise NotImplementedError

    @property
    def reference(self) -> str:
        return (
            "A. Zafra and S. Ventura (2009). Multi-Instance Learning with MultiObjective Genetic "
            "Programming. In Encyclopedia of Data Warehousing and Mining, 2nd ed. IGI Global."
        )

    @property
    def history(self) -> Sequence[Any] | None:
        """The search's progress, if the model comes from one search."""
        return None

    @property
    def alternatives(self) -> Sequence[ScoredRule]:
        """Rules on other features that do as well as the model's own."""
        return ()

    @property
    def importances(self) -> Mapping[str, float] | None:
        """The largest first, if the model has any such measure."""
        return None

    @property
    def export_formats(self) -> tuple[str, ...]:
        raise NotImplementedError

    def exported(self, scored: ScoredRule) -> Any:
        """What predicts while `scored` is picked: its text, `to_json` and the like are exported."""
        raise NotImplementedError

    def rules_in_force(self, scored: ScoredRule) -> list[Rule]:
        """The rules that predict while `scored` is picked."""
        raise NotImplementedError

    def is_learners_own(self, scored: ScoredRule) -> bool:
        """Whether the model is still as it was learned while `scored` is picked."""
        return True

    def verdicts(self, bags: BagSet, rule: Rule) -> Verdicts:
        raise NotImplementedError

    def rule_listing(self, rules: Sequence[ScoredRule]) -> Listing:
        raise NotImplementedError

    def rule_numbers(self, rules: Sequence[ScoredRule]) -> dict[str, list[float]]:
        """The columns that the Rules output has for this kind of model."""
        raise NotImplementedError

    def rule_reading(self, scored: ScoredRule) -> str:
        """Leads into the list of conditions."""
        raise NotImplementedError

    def evidence_column(self, bags: BagSet, verdicts: Verdicts) -> Aspect:
        """For items that number the bags."""
        raise NotImplementedError

    def bag_listing(self, bags: BagSet, verdicts: Verdicts, outcome: Outcome | None) -> Listing:
        return bag_listing(bags, verdicts, outcome, self.evidence_column(bags, verdicts))

    def bag_subject(self, bag_id: str, scored: ScoredRule) -> str:
        """Opens the sentence about a bag under a rule."""
        return f"Bag {bag_id}"

    def matches(self, bags: BagSet, bag: int, scored: ScoredRule) -> np.ndarray:
        """A flag for each instance of one bag."""
        return scored.rule.matches(bags.of_bag(bag, scored.rule))

    def instance_account(self, bags: BagSet, bag: int, scored: ScoredRule) -> Account:
        """The items are the numbers of the bag's instances."""
        found = explain_bag(bags, bag, scored.rule)
        story = bag_story(self.bag_subject(bags.ids[bag], scored), found)
        return Account(story, instance_listing(found, instance_metas(bags, bag)))

    def score_account(self, bags: BagSet, bag: int) -> Account | None:
        """How a bag's score adds up, if it is a sum. The items are the numbers of rules."""
        return None

    def n_witnesses(self, verdicts: Verdicts, rule: Rule) -> int | None:
        """If it is known without finding them."""
        return None

    def reported_listings(self, scored: ScoredRule, source: Source) -> dict[str, Listing]:
        """By their headings: what a report has about `scored` in particular."""
        return {}

    def _training_counts(self) -> list[Any]:
        raise NotImplementedError

    def _read(self, bags: Table, on_step: Callable[[], None]) -> tuple[BagSet, list[Counts]]:
        raise NotImplementedError

    def _scored_rules(self) -> list[ScoredRule]:
        raise NotImplementedError

    def _counts_at(self, place: int) -> dict[Source, Counts]:
        return {source: counts[place] for source, counts in self._counted.items()}

    @staticmethod
    def _knows_all(bags: BagSet | None) -> bool:
        return bool(bags and bags.trained_on is not None and bags.trained_on[bags.labelled].all())
