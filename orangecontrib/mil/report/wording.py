"""The sentences that the panels and the report share. All are plain text."""

from typing import Any

import numpy as np

from orangecontrib.mil.learners.rule_based import counts_instances, scale_note
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.rates import Reading
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.rules.conditions import BagColumns
from orangecontrib.mil.rules.quantifiers import ANY, NO, AtMost
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.wording import counted, listed

BAGS_OF = {
    Source.TRAINING: "the training bags",
    Source.DATA: "the bags on Data",
    Source.TEST: "the test bags",
}
BY_HAND = "Fair only if you chose the rule without seeing them."
GIVEN_AWAY = "Not to be trusted: a feature gives the label away."


def rule_summary(scored: ScoredRule) -> str:
    lines = [str(scored.rule)]
    for source in scored.counts:
        rates = scored.rates(source)
        lines.append(
            f"{source.value}: found {rates['sensitivity']}; cleared {rates['specificity']}"
        )
    return "\n".join(lines)


def figures(
    review: Review, scored: ScoredRule, folds: Any, peeked: bool
) -> dict[Source, tuple[list[Reading], str]]:
    """For each source: its readings and how far to trust them, or else how to get some."""
    notes = {
        Source.TRAINING: "Optimistic: learned from these bags.",
        Source.DATA: _data_note(review, scored),
        Source.TEST: _test_note(review, scored, peeked),
    }
    if giveaway_note(review, scored):
        notes = dict.fromkeys(notes, GIVEN_AWAY)
    lacking = {
        Source.TRAINING: "Not known for this typed rule."
        if review.takes_rules
        else "Known only with the training bags on Data.",
        Source.TEST: "Connect bags that the learner has not seen to Test Data.",
        **dict.fromkeys(review.bag_sets, "These bags have no labels to score against."),
        **dict.fromkeys(review.sources if not scored.is_rule else (), "Type a rule."),
        **dict.fromkeys(review.problems, "The model cannot read these bags."),
    }
    result = {
        source: (review.readings(source, scored.counts[source]), notes[source])
        if source in scored.counts
        else ([], lacking[source])
        for source in notes
        if source in lacking
    }
    if not review.is_learned:
        return {source: shown for source, shown in result.items() if source is not Source.TRAINING}
    readings = review.readings(Source.FOLDS, folds.chosen) if folds else []
    return {Source.FOLDS: (readings, _folds_note(review, scored, folds))} | result


def _data_note(review: Review, scored: ScoredRule) -> str:
    if not review.is_learned:
        return "Optimistic, if you made the rule by looking at them."
    bags = review.bag_sets.get(Source.DATA)
    if bags is None or bags.trained_on is None:
        return "May or may not be training bags."
    if seen := int(bags.trained_on.sum()):
        return f"Optimistic: learned from {seen:,} of these bags."
    return _unseen_note(review) if review.is_learners_own(scored) else BY_HAND


def _test_note(review: Review, scored: ScoredRule, peeked: bool) -> str:
    if review.overlap or review.test_mirrors_training:
        return "Optimistic: not all are held out."
    if peeked:
        return "Optimistic: picked by looking at them."
    if not review.is_learners_own(scored):
        return BY_HAND
    return "Held-out bags." if Source.TRAINING in review.bag_sets else _unseen_note(review)


def _unseen_note(review: Review) -> str:
    """Without the training bags at hand, only their instances can be told again."""
    made = review.member.info.provenance
    if made is None:
        return "Held out, if the learner never saw them."
    return "Held out, if their groups are new too." if made.group else "Not the training bags."


def _folds_note(review: Review, scored: ScoredRule, folds: Any) -> str:
    if folds and review.member.giveaway_note(folds.feature_frequency):
        return GIVEN_AWAY
    if folds and review.is_learners_own(scored):
        return "Held out: learned anew in each fold."
    if folds:
        return "Scores the learner, not your pick."
    if not review.has_labelled_data:
        return "Needs labelled bags on Data."
    return "Learn again on parts of Data, and test on the rest."


def feature_notes(review: Review, scored: ScoredRule) -> list[str]:
    """What must be said wherever the rule is shown or written."""
    scale = scale_note(review.rules_in_force(scored))
    return [*filter(None, [giveaway_note(review, scored), _derived_note(review, scored), scale])]


def giveaway_note(review: Review, scored: ScoredRule) -> str:
    return review.member.giveaway_note(review.used_features(scored))


def size_note(review: Review, scored: ScoredRule) -> str:
    made, sizes = review.member.info.provenance, [s.sizes for s in review.bag_sets.values()]
    is_counting = (
        counts_instances(scored.rule) if review.takes_rules else review.member.counts_instances
    )
    return made.size_note(np.concatenate(sizes)) if made and sizes and is_counting else ""


def _derived_note(review: Review, scored: ScoredRule) -> str:
    derived = set(review.member.derived_features)
    names = [name for name in review.used_features(scored) if name in derived]
    if not names:
        return ""
    return (
        f"Derived features: {listed(names, 6)}. The conditions are on the values after "
        "preprocessing, not on the raw ones."
    )


def recurring_heading(review: Review, validation: Any) -> str:
    if validation is None:
        return "Cross-validate to see which features recur."
    return (
        review.member.giveaway_note(validation.feature_frequency)
        or "Features that recur in most folds are the ones to trust."
    )


def quantity(rule: Rule) -> str:
    """Follows an "if", and leads into the list of conditions."""
    if rule.is_all_outside:
        return "it meets this:"
    if rule.aggregate:
        over = "the instances that meet this:" if rule.conditions else "all its instances."
        return f"{rule.aggregate}, over {over}"
    if not rule.n_conditions:
        return _without_conditions(rule)
    if rule.parent:
        return f"{str(rule.quantifier).lower()} WITHIN the parent meet what follows the colon:"
    if rule.quantifier == ANY:
        return "any one instance in it meets this:"
    if rule.quantifier in (NO, AtMost(1)):
        return f"{str(rule.quantifier).lower()} in it meets this:"
    each = "" if rule.quantifier.on_absence else "each "
    return f"{str(rule.quantifier).lower()} in it {each}meet this:"


def _without_conditions(rule: Rule) -> str:
    lone = BagColumns({}, np.arange(2))  # a bag of one instance
    needed = int(rule.quantifier.needed(lone.sizes)[0])
    if needed == 1 or not rule.matches(lone)[0]:
        return f"the rule fires, which it {'always' if rule.fires(lone)[0] else 'never'} does."
    if rule.quantifier.on_absence:
        return f"the bag has at most {counted(needed - 1, 'instance')}, whatever their values."
    return f"the bag has at least {needed:,} instances, whatever their values."
