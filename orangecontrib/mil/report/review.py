"""A model's rules for one target, counted on each source of bags and never mixing the sources.

`descriptions` has what is said of the model, `explanations` what is said of a bag, and `picks` the
user's own choice of rule. Each of them starts from a review.
"""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from Orange.data import DiscreteVariable, Domain, Table

from orangecontrib.mil.bags.alignment import Shift
from orangecontrib.mil.bags.labels import ONLY_CLASSES, label_complaint
from orangecontrib.mil.bags.table import require_table, rule_features
from orangecontrib.mil.bags.target import positive_class
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.learners.front import MOG3PMILearner, MOG3PMIModel
from orangecontrib.mil.learners.model import TrainingInfo
from orangecontrib.mil.learners.rule_based import informed
from orangecontrib.mil.metrics import Counts, Figures
from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.report.bag_sets import BagSet, Overlap, Source, Verdicts, overlap_of
from orangecontrib.mil.report.label_wording import wording_of
from orangecontrib.mil.report.rates import Rate, Reading, Worth, rates_of
from orangecontrib.mil.rules.margins import bag_margins
from orangecontrib.mil.rules.quantifiers import ONE_DECIDES, Share
from orangecontrib.mil.rules.rule import Rule, parse_rule
from orangecontrib.mil.search.problem import FrontEntry
from orangecontrib.mil.wording import listed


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
    worth: Mapping[Source, Worth] = field(default_factory=dict)

    def rates(self, source: Source) -> dict[str, Rate]:
        return rates_of(self.counts[source], self.worth.get(source, Worth()))

    @classmethod
    def blank(cls, counts: dict[Source, Counts]) -> "ScoredRule":
        """Holds the place of a rule where the model has none."""
        return cls(Rule.parse("FALSE"), counts, is_rule=False)

    @property
    def text(self) -> str:
        return (self.wording or str(self.rule)) if self.is_rule else ""


class Review:
    """Of a model that is scored as a whole, whether or not it has rules.

    Data that the model cannot read ends up in `problems`. `data` counts as the training bags only
    if the model knows their instances again, and they give its own figures.
    """

    takes_rules: ClassVar[bool] = False  # whether the user may filter, pick and type its rule
    is_learned: ClassVar[bool] = True

    def __init__(
        self,
        model: Any,
        *,
        target: str | None = None,
        data: Table | None = None,
        test: Table | None = None,
        align: bool = False,
        progress: Progress = SILENT,
    ) -> None:
        self.model = model
        self.member = model.members.get(target) or next(iter(model.members.values()))
        self.target: str = self.member.target_class
        self.words = wording_of(self.member)
        self.bag_sets: dict[Source, BagSet] = {}
        self.problems: dict[Source, str] = {}
        self._verdicts: dict[BagSet, Verdicts] = {}
        self._shifts: dict[tuple[str, ...], list[Shift]] = {}
        self.is_aligned = align and bool(self.member.info.landmarks)
        counted = {}
        for source, bags in ((Source.DATA, data), (Source.TEST, test)):
            if bags is not None and len(bags):
                try:
                    bags = model.align(bags) if self.is_aligned and source is Source.TEST else bags
                    self.bag_sets[source], counted[source] = self._read(bags, progress)
                except MILError as error:
                    self.problems[source] = str(error)
        trained = self._training_figures(counted.get(Source.DATA))
        counted = {Source.TRAINING: trained} | counted
        as_trained = [s for s in self.bag_sets if counted[s][0] and counted[s] == trained]
        if Source.DATA in as_trained and knows_all(self.bag_sets[Source.DATA]):
            self.bag_sets[Source.TRAINING] = self.bag_sets.pop(Source.DATA)
            del counted[Source.DATA]
        test_set = self.bag_sets.get(Source.TEST)
        # Equal counts are all that a model without provenance has to go by.
        is_blind = self.member.info.provenance is None
        self.test_mirrors_training = is_blind and as_trained == [Source.TEST]
        self._counted = {source: figures for source, figures in counted.items() if figures[0]}
        self.worth = {source: self._worth(source) for source in Source}
        self.rules = [replace(scored, worth=self.worth) for scored in self._scored_rules()]
        data_set = self.bag_sets.get(self.data_source)
        if test_set and self.is_aligned:  # copies are told by the values as they were
            test_set = BagSet(self.member, test, [])
        self.overlap = overlap_of(test_set, data_set) if test_set else Overlap()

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

    @cached_property
    def default_rule(self) -> ScoredRule:
        """The model's own rule, or the first of several, or one that holds the place."""
        first = self.rules[0] if self.rules else ScoredRule.blank(self._figures_at(0))
        return next((scored for scored in self.rules if scored.chosen), first)

    @property
    def alternatives(self) -> Sequence[ScoredRule]:
        """Rules on other features that do as well as the model's own."""
        return ()

    def shown_source(self, prefer_test: bool) -> Source:
        """The bags that the tabs and the outputs are about."""
        on_test = prefer_test or self.data_source not in self.bag_sets
        return Source.TEST if on_test and Source.TEST in self.bag_sets else self.data_source

    def _worth(self, source: Source) -> Worth:
        """Of the bags that a source's figures are of."""
        made = self.member.info.provenance
        if bags := self.bag_sets.get(self.data_source if source is Source.FOLDS else source):
            return bags.worth
        return Worth(*[made.independent] * 3) if made else Worth()

    def readings(self, source: Source, figures: Figures) -> list[Reading]:
        return self.words.readings(figures, self.worth[source])

    def verdicts(self, bags: BagSet, rule: Rule) -> Verdicts:
        """The whole model's, whichever of its rules is being looked at."""
        return self._verdicts[bags]

    def ranking(self, bags: BagSet, rule: Rule) -> np.ndarray:
        """For each bag, a number that is higher the more it seems to be of the target."""
        return self.verdicts(bags, rule).evidence

    def clearest_bag(self, bags: BagSet, scored: ScoredRule) -> int:
        """The one with the largest share of matches, or the highest score."""
        if scored.is_rule:
            return int(np.argmax(bags.verdicts(scored.rule).evidence / bags.sizes))
        return int(self.verdicts(bags, scored.rule).evidence.argmax())

    def used_features(self, scored: ScoredRule) -> tuple[str, ...]:
        if not scored.is_rule and self.is_learned:
            return self.member.used_features
        return (*dict.fromkeys(n for rule in self.rules_in_force(scored) for n in rule.features),)

    def shifts(self, scored: ScoredRule) -> list[Shift]:
        """Of the features in use, in the test bags."""
        names, bags = self.used_features(scored), self.bag_sets.get(Source.TEST)
        if bags and names not in self._shifts:
            self._shifts[names] = self.member.info.shifts(bags.bags, names)
        return self._shifts.get(names, [])

    def rules_in_force(self, scored: ScoredRule) -> list[Rule]:
        """Those that predict while `scored` is picked."""
        return [each.rule for each in self.rules]

    def is_learners_own(self, scored: ScoredRule) -> bool:
        """Whether the model is still as it was learned while `scored` is picked."""
        return True

    def _read(self, bags: Table, progress: Progress) -> tuple[BagSet, list[Any]]:
        """With their figures for each place in `rules` that has its own, or None without labels."""
        progress()
        bag_set, (scores, evidence) = BagSet(self.member, bags, []), self._scores(bags, progress)
        known = bag_set.labelled
        lacks = not known.all() and self.member.unanswered(bags) != ""
        self._verdicts[bag_set] = bag_set.judge(scores > self.member.middle, evidence, lacks)
        return bag_set, [bag_set.label[known].figures(scores[known]) if known.any() else None]

    def _scores(self, bags: Table, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        """And the evidence to show for them."""
        return (scores := self.member.bag_scores(bags)), scores

    def _training_figures(self, of_data: list[Any] | None) -> list[Any]:
        """Those of Data, if it has the training bags with labels like theirs; else those kept."""
        kept, made = self.member.training_figures, self.member.info.provenance
        bags = self.bag_sets.get(Source.DATA)
        if not (bags and made and of_data and of_data[0] and knows_all(bags)):
            return [kept]
        label = bags.label[bags.labelled]
        is_alike = label.sizes() == made.class_sizes and label.middle == self.member.middle
        is_close = not kept or np.allclose(astuple(kept), astuple(of_data[0]), 1e-5, equal_nan=True)
        return of_data if is_alike and is_close else [kept]

    def _scored_rules(self) -> list[ScoredRule]:
        rules = getattr(self.member, "rules", ())
        return [ScoredRule(rule, self._figures_at(0), i) for i, rule in enumerate(rules)]

    def _figures_at(self, place: int) -> dict[Source, Any]:
        return {source: figures[place] for source, figures in self._counted.items()}


class WeightedReview(Review):
    """Of rules that add up. A bag's evidence is its total."""

    @cached_property
    def default_rule(self) -> ScoredRule:
        return self.rules[0] if self.rules else ScoredRule(Rule.parse("FALSE"), self._figures_at(0))

    def _scores(self, bags: Table, progress: Progress) -> tuple[np.ndarray, np.ndarray]:
        totals = self.member.totals(bags, progress)
        return self.member.label.link(totals), totals

    def _scored_rules(self) -> list[ScoredRule]:
        member, figures = self.member, self._figures_at(0)
        lines = zip(
            member.rules,
            member.weights.tolist(),
            getattr(member, "terms", member.rules),
            strict=True,
        )
        return [
            ScoredRule(
                rule, figures, i, weight=weight, wording=str(term) if term is not rule else ""
            )
            for i, (rule, weight, term) in enumerate(lines)
        ]


class FrontReview(Review):
    """Each rule has figures of its own, and the user may pick or type the one that predicts."""

    takes_rules = True

    def score_text(self, text: str) -> ScoredRule:
        """The front's own entry if it has that rule, and else the rule counted on the bags."""
        rule = parse_rule(text, features=[var.name for var in self.member.features])
        (rule,) = informed(self.member.info, [rule])
        if known := next((s for s in (*self.rules, *self.alternatives) if s.rule == rule), None):
            return known
        doubt = next(iter(self.member.doubts_about(rule)), "")
        counts = {
            source: self.bag_sets[source].verdicts(rule).counts
            for source in self.sources
            if source in self.bag_sets
        }
        return ScoredRule(rule, counts, typed=True, doubt=doubt, worth=self.worth)

    @cached_property
    def alternatives(self) -> Sequence[ScoredRule]:
        """They are picked and kept as typed rules are, unless the front has them too."""
        on_front = {scored.rule: scored for scored in self.rules}
        return [
            on_front.get(entry.rule)
            or ScoredRule(entry.rule, self._figures_at(i), typed=True, worth=self.worth)
            for i, entry in enumerate(self.member.alternatives, len(self.member.front))
        ]

    def tuned(self, rule: Rule, progress: Progress) -> Rule:
        """On Data, and never on the test bags."""
        bags = self.bag_sets[self.data_source].bags
        return self.member.refit(rule, bags, progress_callback=progress).rule

    def verdicts(self, bags: BagSet, rule: Rule) -> Verdicts:
        return bags.verdicts(rule)

    def ranking(self, bags: BagSet, rule: Rule) -> np.ndarray:
        if rule.quantifier in ONE_DECIDES or not rule.only_counts:
            return bag_margins(rule, bags.columns(rule), self.member.info.scales)
        verdicts = bags.verdicts(rule)
        totals = verdicts.totals.clip(1) if isinstance(rule.quantifier, Share) else 1
        return rule.quantifier.sign * verdicts.evidence / totals

    def rules_in_force(self, scored: ScoredRule) -> list[Rule]:
        return [scored.rule]

    def is_learners_own(self, scored: ScoredRule) -> bool:
        return scored.chosen and self.member.is_learners_choice

    @property
    def _entries(self) -> tuple[FrontEntry, ...]:
        return *self.member.front, *self.member.alternatives

    def _training_figures(self, of_data: list[Any] | None) -> list[Any]:
        return [
            None if entry.tp is None else Counts(entry.tp, entry.fp, entry.tn, entry.fn)
            for entry in self._entries
        ]

    def _read(self, bags: Table, progress: Progress) -> tuple[BagSet, list[Any]]:
        rules = [entry.rule for entry in self._entries]
        bag_set, counts = BagSet(self.member, bags, rules), []
        for rule in rules:
            progress()
            counts.append(bag_set.verdicts(rule).counts if bag_set.labelled.any() else None)
        return bag_set, counts

    def _scored_rules(self) -> list[ScoredRule]:
        return [
            ScoredRule(entry.rule, self._figures_at(i), i, chosen=entry.rule == self.member.rule)
            for i, entry in enumerate(self.member.front)
        ]


class TypedReview(FrontReview):
    """Of bags with no model, on which the user types a rule."""

    is_learned = False

    @classmethod
    def of_bags(cls, data: Table, test: Table | None, target: str, progress: Progress) -> Any:
        """The model that it reviews has the features and classes of `data`, and never fires."""
        class_var = data.domain.class_var
        if label_complaint(data.domain, ONLY_CLASSES) or len(class_var.values) < 2:
            class_var = DiscreteVariable("Fires", ("no", "yes"))
            data = data.transform(Domain(data.domain.attributes, metas=data.domain.metas))
        learner = MOG3PMILearner()
        learner.name = "Typed rule"
        info = TrainingInfo(class_var, rule_features(data), {}, learner)
        targets = (
            class_var.values if len(class_var.values) > 2 else [positive_class(class_var).value]
        )
        members = {each: MOG3PMIModel.of_nothing(info, each) for each in targets}
        model = (
            members[targets[0]]
            if len(targets) == 1
            else MOG3PMIModel.of_members(info, members, targets)
        )
        return cls(model, target=target, data=data, test=test, progress=progress)

    @property
    def basis(self) -> Source:
        return Source.DATA

    @cached_property
    def default_rule(self) -> ScoredRule:
        return ScoredRule.blank({})

    def is_learners_own(self, scored: ScoredRule) -> bool:
        return False

    def _scored_rules(self) -> list[ScoredRule]:
        return []


_REVIEWS = {
    "front": FrontReview,
    "ensemble": WeightedReview,
    "sum": WeightedReview,
    "risk": WeightedReview,
    "scores": Review,
}


def can_review(model: Any) -> bool:
    return getattr(model, "view", None) in _REVIEWS


def review_of(model: Any, **options: Any) -> Review:
    """The review that the model asks for, with the options of `Review`."""
    return _REVIEWS[model.view](model, **options)


def checked_review(
    model: Any, target: str | None, data: Table | None, test: Table | None = None
) -> Review:
    """For a script, where what the viewer would show as a message is an error."""
    if not can_review(model):
        raise MILError(f"Give a model of this add-on's learners, not a {type(model).__name__}.")
    if target is not None and target not in model.members:
        raise MILError(f'The model has no rule for "{target}", only {listed(model.members)}.')
    for bags in (data, test):
        if bags is not None:
            require_table(bags)
    review = review_of(model, target=target, data=data, test=test)
    for problem in review.problems.values():
        raise MILError(problem)
    return review


def knows_all(bags: BagSet | None) -> bool:
    return bool(bags and bags.trained_on is not None and bags.trained_on[bags.labelled].all())
