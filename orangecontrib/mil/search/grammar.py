"""What rules are made of: features, their cuts, and literals.

Features are numbered numeric first, then categorical, then words. A *cut* is a test of one
feature: a threshold, a category, or the word's presence. Cuts are numbered feature after feature.
Within its feature a cut has a *level*, from 1 to `n_levels`. The levels 0 and `n_levels` + 1 are
sentinels, which of a numeric feature all values pass and none does: a threshold can be moved
past its feature's last cut.

A *literal* is a cut or its negation, packed into one number. Steering may forbid either *side*
of a feature: its cuts, or their negations. No chain holds a literal that `is_allowed` rejects.

A literal can also be a *set* of two or more categories, or its negation. It is that of its
feature's level 0, its *base*, with a bit above that for each *member*. Any other is its own base.
"""

from typing import NamedTuple

import numpy as np

from orangecontrib.mil.search.compiled import by_address, int64, part
from orangecontrib.mil.search.streams import below

N_SENTINELS = 2
BASE_BITS = 30
SET_LEVELS = 32  # the first levels, which are the commonest categories, can be members


@by_address
class Grammar(NamedTuple):
    first_cut: np.ndarray  # (features + 1,) each feature's cut of level 0; the number of all cuts
    feature_of: np.ndarray  # (cuts,)
    n_numeric: int
    sides: np.ndarray  # (features, 2) flags: a cut is allowed; its negation is. One at least is set


def new_grammar(levels: np.ndarray, n_numeric: int, sides: np.ndarray) -> Grammar:
    """`levels` is (features,): how many each has."""
    sizes = levels + N_SENTINELS
    feature_of = np.repeat(np.arange(len(sizes), dtype=np.int32), sizes)
    return Grammar(np.concatenate([[0], np.cumsum(sizes)]), feature_of, n_numeric, sides)


@part
def n_features(grammar: Grammar) -> int:
    return len(grammar.first_cut) - 1


@part
def is_numeric(grammar: Grammar, feature: int) -> bool:
    return feature < grammar.n_numeric


@part
def n_levels(grammar: Grammar, feature: int) -> int:
    return grammar.first_cut[feature + 1] - grammar.first_cut[feature] - N_SENTINELS


def n_literals(grammar: Grammar) -> int:
    """Without the sets: the number of bases."""
    return 2 * len(grammar.feature_of)


@part
def literal_at(grammar: Grammar, feature: int, level: int, negated: bool) -> int:
    return 2 * (grammar.first_cut[feature] + level) + negated


@part
def base_of(literal: int) -> int:
    return literal & ((1 << BASE_BITS) - 1)


@part
def _cut(literal: int) -> int:
    return base_of(literal) >> 1


@part
def is_set(literal: int) -> bool:
    return literal >> BASE_BITS != 0


@part
def n_set_levels(grammar: Grammar, feature: int) -> int:
    """How many levels can be members. 0 if the feature has no sets that say anything new."""
    levels = 0 if is_numeric(grammar, feature) else n_levels(grammar, feature)
    return 0 if levels < 3 else levels if levels < SET_LEVELS else SET_LEVELS


@part
def member(level: int) -> int:
    """Its bit among the members of a set."""
    return 1 << (level - 1)


@part
def members_in(literal: int) -> int:
    """Of a set, and otherwise 0."""
    return literal >> BASE_BITS


@part
def set_literal(grammar: Grammar, feature: int, members: int, negated: bool) -> int:
    """Of one member or more. One alone makes no set."""
    for level in range(1, SET_LEVELS + 1):
        if members == member(level):
            return literal_at(grammar, feature, level, negated)
    return members << BASE_BITS | literal_at(grammar, feature, 0, negated)


def levels_in(literal: int) -> list[int]:
    """Of a set."""
    return [level for level in range(1, SET_LEVELS + 1) if members_in(literal) & member(level)]


@part
def is_negated(literal: int) -> bool:
    return literal & 1 == 1


@part
def feature_of(grammar: Grammar, literal: int) -> int:
    return int64(grammar.feature_of[_cut(literal)])


@part
def level_of(grammar: Grammar, literal: int) -> int:
    return _cut(literal) - grammar.first_cut[feature_of(grammar, literal)]


@part
def is_allowed(grammar: Grammar, feature: int, negated: bool) -> bool:
    return grammar.sides[feature, int64(negated)]


@part
def on_allowed_side(grammar: Grammar, literal: int) -> int:
    """The literal, or its negation if it is forbidden."""
    is_forbidden = not is_allowed(grammar, feature_of(grammar, literal), is_negated(literal))
    return literal ^ int64(is_forbidden)


@part
def random_literal(grammar: Grammar, feature: int, stream: np.ndarray) -> int:
    """Any of the feature's, which follow each other from level 1 on, two to a level."""
    first = literal_at(grammar, feature, level=1, negated=False)
    return on_allowed_side(grammar, first + below(stream, 2 * n_levels(grammar, feature)))
