"""From the last archive to the front: finished rules, and the errors to expect of them."""

from functools import partial
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.rules.quantifiers import ANY
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.tree import Constant
from orangecontrib.mil.search.finishing.draft import MAX_PASSES, Draft, Readings
from orangecontrib.mil.search.finishing.gaps import positives
from orangecontrib.mil.search.finishing.stating import stated
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.counting import matches_in_bags
from orangecontrib.mil.search.pareto import as_points, distinct, non_dominated
from orangecontrib.mil.search.problem import ANY_CHOICE, Aim, Checkpoint, Found
from orangecontrib.mil.search.settings import kinds_allowed

TRUST = 0.6  # the weight of the counted errors, against those under nudged thresholds
OPTIMISM = 0.06  # the errors that a condition hides, for each square root of a class's size
# A few bags bear only so many choices: conditions, and the number in a quantifier.
LEAST_CHOICES, BAGS_PER_CHOICE = 2, 8
EXCESS_OPTIMISM = 0.5  # the errors that each further choice hides in each class
MEMBER_OPTIMISM = 0.5  # of each further category in a set, in conditions
CONTENDERS = 8  # the drafts that the choice is made among, by their errors before refining


class _Candidate(NamedTuple):
    draft: Draft  # for the other class, if it is to be denied
    on_absence: bool
    errors: np.ndarray  # (2,) the false negatives and false positives that its rates stand for


def polished_front(
    index: Index,
    positive: np.ndarray,  # (bags,) flags
    chains: np.ndarray,  # (n, chain)
    rates: np.ndarray,  # (n, 2) the expected sensitivity and specificity of each chain's rule
    on_absence: np.ndarray,  # (n,) flags: the rule is the chain's denial
    *,
    quantifiers: tuple[str, ...],  # the names of those allowed
    report: Checkpoint,
    aim: Aim = ANY_CHOICE,
) -> list[Found]:
    sizes = np.array([positive.sum(), (~positive).sum()])
    readings = Readings(index)
    candidates = []
    for i, is_denied in enumerate(on_absence.tolist()):
        report(0.2 * i / len(chains))
        kinds = kinds_allowed(quantifiers, is_denied)
        draft = Draft(index, positive != is_denied, chains[i], quantifiers=kinds, readings=readings)
        candidates.append(_Candidate(draft, is_denied, (1 - rates[i]) * sizes))
    kept = _best(candidates, sizes)
    costs, n_contenders = np.array([aim.miss_cost or 1.0, 1.0]), len(kept)
    if aim.miss_cost is not None:
        kept.sort(key=lambda each: costs @ _expected(each, sizes))
        n_contenders = CONTENDERS
    contenders = kept[:n_contenders]
    others = [] if aim.only_choice else kept[n_contenders:]
    for i, candidate in enumerate(contenders + others):
        report(0.2 + 0.8 * i / len(kept))
        candidate.draft.refine(MAX_PASSES if i < len(contenders) else 1)
    contenders = _best(contenders, sizes)
    found = []
    for each in _best(contenders + _behind(contenders, others, costs, sizes), sizes):
        rule, gate = stated(index, each.draft, each.on_absence, quantifiers)
        tp, fp = positives(rule.quantifier.is_met(gate.n_matches, index.layout.sizes), positive)
        expected_fn, expected_fp = _expected(each, sizes)
        found.append(Found(rule, tp, fp, expected_fn, expected_fp, gate))
    return found or _ends(index, positive)


def _behind(
    contenders: list[_Candidate], others: list[_Candidate], costs: np.ndarray, sizes: np.ndarray
) -> list[_Candidate]:
    """Those of the others that leave the choice as it is: they cost more than the best contender,
    and would not push it off the front. `costs` is (2,): of a miss and of a false alarm."""
    losses = [costs @ _expected(each, sizes) for each in contenders]
    bar = min(losses, default=np.inf) + 1e-6
    best = [
        _point(each, sizes) for each, loss in zip(contenders, losses, strict=True) if loss < bar
    ]
    return [
        other
        for other in others
        if costs @ _expected(other, sizes) > bar
        and np.less(_point(other, sizes), best).any(axis=1).all()
    ]


def _expected(candidate: _Candidate, sizes: np.ndarray) -> np.ndarray:
    """(2,) the false negatives and false positives on as many new bags."""
    (tp, minus_fp, _), draft = _point(candidate, sizes), candidate.draft
    n_positive, n_negative = sizes.tolist()
    errors = TRUST * np.array([n_positive - tp, -minus_fp]) + (1 - TRUST) * candidate.errors
    length = draft.n_conditions + MEMBER_OPTIMISM * draft.further_members
    choices = length + (draft.quantifier != ANY)
    excess = max(0, choices - max(LEAST_CHOICES, (n_positive + n_negative) / BAGS_PER_CHOICE))
    return errors + OPTIMISM * length * np.sqrt(sizes) + EXCESS_OPTIMISM * excess


def _point(candidate: _Candidate, sizes: np.ndarray) -> tuple[int, int, int]:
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


def _best(candidates: list[_Candidate], sizes: np.ndarray) -> list[_Candidate]:
    """One for each non-dominated point: with ANY or NO if possible, and otherwise with a share.
    A rule that says the same of all bags is no rule. `sizes` is (2,): of the classes."""

    point = partial(_point, sizes=sizes)

    def plainness(candidate: _Candidate) -> tuple[bool, bool, float]:
        draft = candidate.draft
        return draft.quantifier != ANY, draft.needs_count(), candidate.errors.sum()

    telling = [each for each in candidates if point(each)[0] > 0 and -point(each)[1] < sizes[1]]
    telling.sort(key=plainness)
    points = np.array([*map(point, telling)], float).reshape(-1, 3)
    firsts = distinct(points)[1]
    return [telling[i] for i in firsts[non_dominated(as_points(points[firsts]))]]
