"""From the last archive to the front: finished rules, and the errors to expect of them."""

from collections.abc import Collection, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import Constant, opposite
from orangecontrib.mil.rules.quantifiers import (
    ANY,
    NO,
    SHARE_DECIMALS,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
    Quantifier,
    Share,
)
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import short_decimal
from orangecontrib.mil.search.chains import (
    CONNECTIVE_BIT,
    GENES,
    N_GENES,
    NEGATION_BIT,
    joins_by_or,
    literals_of,
    to_antecedent,
)
from orangecontrib.mil.search.finishing.draft import MAX_PASSES, Draft, ReadCache
from orangecontrib.mil.search.finishing.thresholds import positives, rounded
from orangecontrib.mil.search.grammar import on_allowed_side
from orangecontrib.mil.search.index.bitsets import bits_of
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.layout import matches_in_bags
from orangecontrib.mil.search.pareto import as_points, distinct, non_dominated
from orangecontrib.mil.search.problem import ACCURACY, Found, Gate, Preference, kinds_allowed

# Choosing by training errors alone (TRUST = 1, and no optimism) does as well on the classics, with
# longer rules. With a tenth of the labels wrong, it takes 3.6 conditions for one planted threshold
# instead of 1.2, and scores 97.9% instead of 99.4%.
TRUST = 0.6  # the weight of the counted errors, against those under nudged thresholds
OPTIMISM = 0.06  # the errors that a condition hides, for each square root of a class's size
# A few bags bear only so many choices: conditions, and the number in a quantifier.
LEAST_CHOICES, BAGS_PER_CHOICE = 2, 8
EXCESS_OPTIMISM = 0.5  # the errors that each further choice hides in each class
MEMBER_OPTIMISM = 0.5  # of each further category in a set, in conditions
PASSES_TO_PRUNE = 200  # over a bit set: about what a draft costs
CONTENDERS = 8  # the drafts that the choice is made among, by their errors before refining


Sizes = tuple[int, int]  # of the classes, the positive one first


class _Candidate(NamedTuple):
    draft: Draft  # for the other class, if it is to be denied
    on_absence: bool
    errors: list[float]  # the false negatives and false positives that its rates stand for
    signed: np.ndarray | None  # (bags,) the weights, below 0 for a negative bag; None if all are 1


def polished_front(
    index: Index,
    positive: np.ndarray,  # (bags,) flags
    chains: np.ndarray,  # (n, chain)
    rates: np.ndarray,  # (n, 2) the expected sensitivity and specificity of each chain's rule
    on_absence: np.ndarray,  # (n,) flags: the rule is the chain's denial
    *,
    quantifiers: tuple[str, ...],  # the names of those allowed
    progress: Progress,
    preference: Preference = ACCURACY,
    scored_at: Sequence[float] | None = None,  # costs of a miss, once the classes weigh the same
    matched: np.ndarray | None = None,  # (bags,) the weights within the design
) -> list[Found]:
    sizes = int(positive.sum()), int((~positive).sum())
    cache = ReadCache(index)
    signed = (
        None if matched is None or not np.ptp(matched) else np.where(positive, matched, -matched)
    )
    candidates, errors = [], ((1 - rates) * sizes).tolist()
    sides = [(positive != way, kinds_allowed(quantifiers, way)) for way in (False, True)]
    for some in index.portions(len(chains), PASSES_TO_PRUNE, progress.at(0)):
        for chain, is_denied, own in zip(
            chains[some], on_absence[some].tolist(), errors[some], strict=True
        ):
            flags, kinds = sides[is_denied]
            draft = Draft(index, flags, chain, quantifiers=kinds, cache=cache)
            candidates.append(_Candidate(draft, is_denied, own, signed))
    kept = _best(candidates, sizes)
    miss_cost, n_contenders = 1.0, len(kept)
    if not (preference.min_sensitivity or preference.min_specificity):  # or any may be chosen
        miss_cost = preference.miss_cost(*sizes)
        kept.sort(key=lambda each: _loss(each, miss_cost, sizes))
        n_contenders = CONTENDERS
    contenders = kept[:n_contenders]
    others = kept[n_contenders:]
    if others and scored_at is not None and not preference.balances_ties(*sizes):
        others = [kept[i] for i in _chosen_at(scored_at, kept, sizes) if i >= n_contenders]
    for i, candidate in enumerate(contenders + others):
        progress(0.2 + 0.8 * i / len(kept))
        candidate.draft.refine(MAX_PASSES if i < len(contenders) else 1)
    contenders = _best(contenders, sizes)
    found = []
    for each in _best(contenders + _behind(contenders, others, miss_cost, sizes), sizes):
        rule, gate = stated(index, each.draft, each.on_absence, quantifiers)
        tp, fp = positives(rule.quantifier.is_met(gate.n_matches, index.layout.totals), positive)
        expected_fn, expected_fp = _expected(each, sizes)
        found.append(Found(rule, tp, fp, expected_fn, expected_fp, gate))
    return found or _ends(index, positive)


def _chosen_at(costs: Sequence[float], candidates: list[_Candidate], sizes: Sizes) -> list[int]:
    if not costs:
        return []
    rates = np.array([_expected(each, sizes) for each in candidates]) / sizes
    return np.unique((np.outer(costs, rates[:, 0]) + rates[:, 1]).argmin(axis=1)).tolist()


def _behind(
    contenders: list[_Candidate], others: list[_Candidate], miss_cost: float, sizes: Sizes
) -> list[_Candidate]:
    """Those of the others that leave the choice as it is: they cost more than the best contender,
    and would not push it off the front."""
    losses = [_loss(each, miss_cost, sizes) for each in contenders]
    bar = min(losses, default=np.inf) + 1e-6
    best = [
        _point(each, sizes) for each, loss in zip(contenders, losses, strict=True) if loss < bar
    ]
    return [
        other
        for other in others
        if _loss(other, miss_cost, sizes) > bar
        and np.less(_point(other, sizes), best).any(axis=1).all()
    ]


def _expected(candidate: _Candidate, sizes: Sizes) -> tuple[float, float]:
    """The false negatives and false positives on as many new bags."""
    (tp, minus_fp, _), draft = _point(candidate, sizes), candidate.draft
    counted = sizes[0] - tp, -minus_fp
    if (signed := candidate.signed) is not None:
        fires = draft.fires() != candidate.on_absence
        counted = signed[~fires].clip(0).sum(), (-signed[fires]).clip(0).sum()
    length = draft.n_conditions + MEMBER_OPTIMISM * draft.further_members
    choices = length + (draft.quantifier != ANY)
    excess = max(0, choices - max(LEAST_CHOICES, sum(sizes) / BAGS_PER_CHOICE))
    fn, fp = (
        TRUST * own + (1 - TRUST) * nudged + OPTIMISM * length * n**0.5 + EXCESS_OPTIMISM * excess
        for own, nudged, n in zip(counted, candidate.errors, sizes, strict=True)
    )
    return fn, fp


def _loss(candidate: _Candidate, miss_cost: float, sizes: Sizes) -> float:
    fn, fp = _expected(candidate, sizes)
    return miss_cost * fn + fp


def _point(candidate: _Candidate, sizes: Sizes) -> tuple[int, int, int]:
    """Its true positives, less its false ones, and less its length: more is better in each."""
    draft = candidate.draft
    tp, fp = draft.tp, draft.fp
    if candidate.on_absence:
        tp, fp = sizes[0] - fp, sizes[1] - tp
    return tp, -fp, -draft.n_conditions


def _ends(index: Index, positive: np.ndarray) -> list[Found]:
    """The front if nothing tells the classes apart: no bag, and all that a rule can fire on."""
    n_positive = int(positive.sum())
    tp, fp = positives(matches_in_bags(index.layout, index.layout.body) > 0, positive)
    widest = Rule(index.problem.steering.within or Constant(True))
    return [
        Found(Rule(Constant(False)), 0, 0, n_positive, 0),
        Found(widest, tp, fp, n_positive - tp, fp),
    ]


def _best(candidates: list[_Candidate], sizes: Sizes) -> list[_Candidate]:
    """One for each non-dominated point: with ANY or NO if possible, and otherwise with a share.
    A rule that says the same of all bags is no rule."""
    point = partial(_point, sizes=sizes)

    def plainness(candidate: _Candidate) -> tuple[bool, bool, float]:
        draft = candidate.draft
        return draft.quantifier != ANY, draft.needs_count(), sum(candidate.errors)

    telling = [each for each in candidates if point(each)[0] > 0 and -point(each)[1] < sizes[1]]
    telling.sort(key=plainness)
    points = np.array([*map(point, telling)], float).reshape(-1, 3)
    firsts = distinct(points)[1]
    return [telling[i] for i in firsts[non_dominated(as_points(points[firsts]))]]


# --- Stating a finished draft as a rule: as it is, denied, or by the instances that it leaves out
# Chains only ask for matches. A rule that fires on absence is the denial of a chain that was found
# for the other class.


def stated(
    index: Index, draft: Draft, on_absence: bool, quantifiers: Collection[str]
) -> tuple[Rule, Gate]:
    """`quantifiers` has the names of those allowed."""
    rule, gate = draft.rule(), draft.gate()
    if on_absence:
        rule = Rule(rule.antecedent, denial(rule.quantifier, gate.n_matches, index.layout.totals))
    restated = _by_the_rest(index, rule, gate, kinds_allowed(quantifiers, not on_absence))
    return restated or (rule, gate)


def denial(quantifier: Quantifier, n_matches: np.ndarray, sizes: np.ndarray) -> Quantifier:
    """The AT MOST that is met by just those bags that fail this AT LEAST. Both arrays are (bags,).

    A bag with exactly the share would meet both, and then the share is lowered into the gap below.
    """
    if isinstance(quantifier, AtLeast):
        return AtMost(quantifier.count - 1)
    assert isinstance(quantifier, AtLeastShare)
    percents, few = 100 * n_matches / sizes, ~quantifier.is_met(n_matches, sizes)
    if not n_matches[few].any():
        return NO
    percent = quantifier.percent
    if percent == 100 or np.any(AtMostShare(percent).is_met(n_matches, sizes) != few):
        inside = short_decimal(percents[few].max(keepdims=True), np.array([percent]))[0]
        percent = round(min(float(inside), percent - 10.0**-SHARE_DECIMALS), SHARE_DECIMALS)
    return rounded(AtMostShare(percent), n_matches, sizes)


def _by_the_rest(
    index: Index, rule: Rule, gate: Gate, kinds: tuple[str, ...]
) -> tuple[Rule, Gate] | None:
    """A rule about most of a bag, said of the others: AT LEAST 90% with a < 1 OR b < 1 is AT MOST
    10% with a >= 1 AND b >= 1, which names the population. None if that says something else, is
    not allowed, or would turn an AND into an OR."""
    share, n = rule.quantifier, gate.chain[N_GENES]
    if not isinstance(share, Share) or share.percent <= 50 or "share" not in kinds or not n:
        return None
    if index.problem.steering.within or not joins_by_or(gate.chain[GENES : GENES + n - 1]).all():
        return None
    chain = gate.chain.copy()
    chain[GENES : GENES + n] ^= NEGATION_BIT | CONNECTIVE_BIT
    for pair in zip(literals_of(gate.chain), literals_of(chain), strict=True):
        has_missing = np.any(
            bits_of(index, pair[0]) | bits_of(index, pair[1]) != index.layout.whole
        )
        if has_missing or on_allowed_side(index.grammar, pair[1]) != pair[1]:
            return None
    percent, sizes = round(100 - share.percent, SHARE_DECIMALS), index.layout.totals
    rest, n_matches = (
        (AtLeastShare if share.on_absence else AtMostShare)(percent),
        sizes - gate.n_matches,
    )
    plainest = ANY if share.on_absence else NO
    is_same = np.array_equal(plainest.is_met(n_matches, sizes), rest.is_met(n_matches, sizes))
    antecedent = to_antecedent(chain, [*map(opposite, rule.conditions)])
    return Rule(antecedent, plainest if is_same and "any" in kinds else rest), Gate(
        chain, n_matches
    )
