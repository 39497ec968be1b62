"""The condition, interval or set on a feature that best sets the two classes' votes apart."""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import large_part, part
from orangecontrib.mil.search.grammar import (
    Grammar,
    is_allowed,
    is_numeric,
    literal_at,
    member,
    n_levels,
    n_set_levels,
    set_literal,
)
from orangecontrib.mil.search.refined.votes import Ballot, n_voters

INTERVAL_DISCOUNT = 0.8  # an interval has two bounds to fit to noise, and costs two conditions
MEMBER_DISCOUNT = 0.97  # for each further category in a set
NOISE_FLOOR = 4  # in voters: a split that holds hardly any is not thereby certain
NO_LITERAL = -1


class Split(NamedTuple):
    score: float
    literal: int
    upper_bound: int  # a second literal, for an interval; otherwise NO_LITERAL


@part
def _variance(positive: float, negative: float, voters: int) -> float:
    mean = (positive + negative) / 2
    return np.abs(mean * (1 - mean)) + NOISE_FLOOR / voters


@part
def contrast(positive: float, negative: float, voters: int) -> float:
    """The difference between two shares of votes, in units of its noise."""
    return (positive - negative) / np.sqrt(_variance(positive, negative, voters))


@part
def _contrast_above(least: float, positive: float, negative: float, voters: int) -> float:
    """Or 0 if it is clearly not above `least`, as most are not. That needs no root to tell."""
    lead = positive - negative
    if lead * np.abs(lead) < 0.999 * least * least * _variance(positive, negative, voters):
        return 0.0
    return contrast(positive, negative, voters)


@large_part
def best_split(grammar: Grammar, ballot: Ballot, feature: int, side: int) -> Split:
    """Of the feature that was last tallied. Its score is 0 if no condition favours the votes of
    `side`, which are taken for the positive ones. `_p` and `_n` are the classes."""
    positive, negative, n = ballot.tally[side], ballot.tally[1 - side], n_voters(ballot)
    levels, numeric = n_levels(grammar, feature), is_numeric(grammar, feature)
    may_pass, may_fail = is_allowed(grammar, feature, False), is_allowed(grammar, feature, True)
    known_p, known_n = 0.0, 0.0
    for code in range(levels + 1):
        known_p, known_n = known_p + positive[code], known_n + negative[code]

    best = Split(0.0, NO_LITERAL, NO_LITERAL)
    out_p, out_n = 0.0, 0.0  # the votes that the cut leaves out
    # Kadane's method finds the run of codes with the widest lead of positive votes: a run starts
    # anew once it has no lead. One from level 0 is no interval, having no lower bound.
    run_p, run_n, run_start, widest = 0.0, 0.0, 0, 0.0
    widest_run = 0.0, 0.0, 0, NO_LITERAL
    for level in range(1, levels + 1):
        cut = literal_at(grammar, feature, level, negated=False)
        negation = literal_at(grammar, feature, level, negated=True)
        if numeric:
            out_p, out_n = out_p + positive[level - 1], out_n + negative[level - 1]
            run_p, run_n = run_p + positive[level - 1], run_n + negative[level - 1]
            if run_p <= run_n:
                run_p, run_n, run_start = 0.0, 0.0, level
            elif run_p - run_n > widest and run_start > 0:
                widest, widest_run = run_p - run_n, (run_p, run_n, run_start, negation)
        else:
            out_p, out_n = known_p - positive[level], known_n - negative[level]
        inside = _contrast_above(best.score, known_p - out_p, known_n - out_n, n)
        outside = _contrast_above(best.score, out_p, out_n, n)
        if inside > best.score and may_pass:
            best = Split(inside, cut, NO_LITERAL)
        if outside > best.score and may_fail:
            best = Split(outside, negation, NO_LITERAL)
    for negated in (False, True):
        if n_set_levels(grammar, feature) and is_allowed(grammar, feature, negated):
            chosen = _best_set(grammar, ballot, feature, side, negated, known_p, known_n)
            best = chosen if chosen.score > best.score else best
    run_p, run_n, run_start, upper_bound = widest_run
    score = INTERVAL_DISCOUNT * contrast(run_p, run_n, n)
    interval = Split(score, literal_at(grammar, feature, run_start, negated=False), upper_bound)
    return interval if interval.score > best.score and may_pass and may_fail else best


@part
def _best_set(
    grammar: Grammar,
    ballot: Ballot,
    feature: int,
    side: int,
    negated: bool,
    known_p: float,
    known_n: float,
) -> Split:
    """Takes in one category after another, or rules it out, for as long as that pays. `known_p` and
    `known_n` are each class's votes for any category."""
    positive, negative, n = ballot.tally[side], ballot.tally[1 - side], n_voters(ballot)
    in_p, in_n, sign = (known_p, known_n, -1) if negated else (0.0, 0.0, 1)
    members, best, discount = 0, 0.0, 1.0
    while True:
        chosen = 0
        for level in range(1, n_set_levels(grammar, feature) + 1):
            with_p, with_n = in_p + sign * positive[level], in_n + sign * negative[level]
            score = discount * contrast(with_p, with_n, n)
            if score > best and not members & member(level):
                best, chosen = score, level
        if not chosen:
            literal = set_literal(grammar, feature, members, negated) if members else NO_LITERAL
            return Split(best, literal, NO_LITERAL)
        members, discount = members | member(chosen), discount * MEMBER_DISCOUNT
        in_p, in_n = in_p + sign * positive[chosen], in_n + sign * negative[chosen]
