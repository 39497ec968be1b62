"""What the viewer and the report say of cross-validation's spread, and of chance."""

from collections import Counter

from orangecontrib.mil.bags.table import glance_at
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.evaluation.cross_validation import CrossValidation
from orangecontrib.mil.learners.naming import SIGNIFICANT
from orangecontrib.mil.learners.rule_based import rule_columns
from orangecontrib.mil.metrics import overlap
from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.checks import Chance, Folds
from orangecontrib.mil.report.listing import ListColumn, Listing
from orangecontrib.mil.report.review import Review, ScoredRule
from orangecontrib.mil.rules.conditions import And
from orangecontrib.mil.rules.quantifiers import Share
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.wording import listed

GLANCE, MOST_TOLD = 20_000, 2
FOLDS_TO_COME = "Repeats deal the folds anew, and show how much the figures owe to one deal."


def fold_rules(result: CrossValidation | None) -> Listing:
    """The commonest first. Rules that differ only in the order of their conditions are one."""
    first: dict[object, str] = {}
    texts = map(str, result.rules if result else ())
    found = Counter(first.setdefault(_unordered(Rule.parse(text)), text) for text in texts)
    columns = [
        ListColumn("Folds", lambda text: str(found[text]), "000", found.get, align="right"),
        ListColumn("Each fold's rule", str),
    ]
    return Listing([text for text, _ in found.most_common()], columns)


def _unordered(rule: Rule) -> object:
    node = rule.antecedent
    return rule.quantifier, rule.outside, frozenset(node.terms) if type(node) is And else node


def other_populations(review: Review, scored: ScoredRule, result: CrossValidation | None) -> str:
    """Empty unless some folds' rules ask for a share of other instances than this one does."""
    bags = review.bag_sets.get(review.data_source)
    if not (result and result.rules and bags and isinstance(scored.rule.quantifier, Share)):
        return ""
    some = glance_at(bags.bags, GLANCE)
    rules = [scored.rule, *map(Rule.parse, map(str, result.rules))]
    try:
        instances = rule_columns(review.member.info, some, rules)
    except MILError:  # the folds had features that the model has not
        return ""
    own, *others = (rule.matches(instances) for rule in rules)
    n_other = sum(overlap(own, each) < 0.5 for each in others)
    return (
        f"The rules of {n_other} of {len(others)} folds name other populations than this rule, so "
        "the held-out figures are partly theirs. MIL Populations lists all that differ."
    ) * bool(n_other)


def compared_within(review: Review) -> str:
    bags = review.bag_sets.get(review.data_source)
    within = bags.comparison if bags else ""
    return f"The {review.member.label.measure} compares the bags within {within}." * bool(within)


def cohort_account(review: Review, scored: ScoredRule) -> str:
    """How well the test bags are ranked, and which of the features in use have shifted there."""
    if (bags := review.bag_sets.get(Source.TEST)) is None:
        return ""
    label, sentences = bags.label[bags.labelled], []
    if label.classes and label.varies and (scored.is_rule or review.is_learned):
        scores = review.ranking(bags, scored.rule)[bags.labelled]
        low, high = label.intervals(scores, bags.groups[bags.labelled])["auc"]
        sentences.append(f"AUC {label.score(scores):.2f} ({low:.2f} to {high:.2f}).")
    shifts = review.shifts(scored)
    sentences += map(str, shifts[:MOST_TOLD])
    if more := [shift.feature for shift in shifts[MOST_TOLD:]]:
        sentences.append(f"{listed(more)} moved too.")
    if not shifts and review.member.info.landmarks:
        sentences.append("No feature in use has shifted.")
    return " ".join([f"Test Data{', aligned' * review.is_aligned}:", *sentences]) * bool(sentences)


def why_unlike(chance: Chance, folds: Folds | None) -> str:
    """Empty if cross-validation's figure is about the same."""
    if (
        not folds
        or abs(next(map(folds.result.mean, folds.result.by_repeat)) - chance.result.score) < 0.03
    ):
        return ""
    return (
        f"That {chance.result.measure} is not cross-validation's, which is the one to quote: to be "
        f"fair to every shuffle, these {chance.number} folds are dealt blind to the labels, and so "
        "learn from fewer and less even bags."
    )


def chance_verdict(chance: Chance | None, folds: Folds | None = None) -> str:
    if chance is None:
        return "Shuffles the labels, and repeats all the learning each time. It may take minutes."
    smallest = chance.result.smallest_p_value
    if smallest >= SIGNIFICANT:
        verdict = "So few bags or permutations cannot rule out chance:"
    elif chance.result.p_value <= SIGNIFICANT:
        verdict = "Chance alone would seldom do this. Here"
    else:
        verdict = "Chance could well have done this. Here"
    text = f"{chance.result} {verdict} p cannot fall below {smallest:.2g}."
    return f"{text} {why_unlike(chance, folds)}".strip()
