"""Rules for a full ensemble that are made without a look at the labels.

A search fits its rules to the training bags, and on few bags it fits noise. These rules fit
nothing, and each tells little: all lies in how they are weighed together.
"""

from dataclasses import dataclass
from itertools import cycle

import numpy as np

from orangecontrib.mil.rules.conditions import And, Comparison, Condition, Within
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import short_decimal
from orangecontrib.mil.search.grammar import literal_at
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.cuts import MISSING

LEAST_WORDS, MOST_WORDS = 30, 1_000
TEXT_ZEROS = 0.8  # a numeric feature with so many zeros, and nothing below, is taken for a word
HEAVY = (10, 2)  # in a bag, on average, so many weights of words reach each threshold
SAMPLED_CELLS = 1 << 22


@dataclass(frozen=True)
class Neighbourhoods:
    """The rules that are drawn around instances."""

    n: int
    lengths: tuple[int, ...]  # in conditions, taken in turn
    reach: tuple[float, float]  # a threshold is a round number so many deviations from the instance


def neighbourhoods(index: Index, rng: np.random.Generator, plan: Neighbourhoods) -> list[Rule]:
    """Each takes an instance and a few of its features, and asks for an instance that lies about
    as far out in them, or farther. Every bag is as likely to give one."""
    n_numeric, n_coded = index.grammar.n_numeric, len(index.values.codes)
    if not n_coded:
        return []
    instances = _drawn(index, plan.n, rng)
    longest = min(max(plan.lengths), n_coded)
    features = rng.random((len(instances), n_coded)).argsort(axis=1)[:, :longest]
    used, places = np.unique(features, return_inverse=True)
    names = [index.problem.names[column] for column in index.column_of[used]]
    places, values = (
        places.reshape(features.shape),
        index.columns.read(instances, index.column_of[used]),
    )
    scales = np.array([index.scales.get(name, 1.0) for name in names])[places]
    with np.errstate(all="ignore"):
        centres = np.nansum(values / np.count_nonzero(~np.isnan(values), axis=0), axis=0)
        values = np.take_along_axis(values, places, axis=1)
        is_low = values < centres[places]
        ends = np.sort([values + np.where(is_low, r, -r) * scales for r in plan.reach], axis=0)
    cuts = short_decimal(*ends.reshape(2, -1)).reshape(values.shape)
    is_number = features < n_numeric
    usable = np.isfinite(values) & index.grammar.sides[features, (is_low & is_number).astype(int)]
    positions = instances + np.searchsorted(index.problem.offsets, instances, "right") - 1
    levels = index.values.codes[features, positions[:, None]]
    usable &= is_number | ((levels > 0) & (levels != MISSING))

    def condition(i: int, j: int) -> Condition:
        if is_number[i, j]:
            return Comparison(names[places[i, j]], "<" if is_low[i, j] else ">=", cuts.item(i, j))
        return index.condition(literal_at(index.grammar, features[i, j], levels.item(i, j), False))

    chosen = (np.flatnonzero(row)[:n].tolist() for row, n in zip(usable, cycle(plan.lengths)))
    return [_rule(index, [condition(i, j) for j in own]) for i, own in enumerate(chosen) if own]


def word_rules(index: Index, rng: np.random.Generator) -> list[list[Rule]]:
    """In text, a rule for each common word: first that it occurs, and then, where words have
    weights, that it is heavy, at each of a few thresholds that all words share."""
    grammar, n_coded = index.grammar, len(index.values.codes)
    n_instances = len(index.problem.rows)
    numeric = np.flatnonzero(grammar.sides[: grammar.n_numeric, 0])
    words = n_coded + np.flatnonzero(grammar.sides[n_coded:, 0])
    if len(numeric) + len(words) < LEAST_WORDS:
        return []
    sample = np.sort(rng.permutation(n_instances)[: SAMPLED_CELLS // max(len(numeric), 1)])
    x = index.columns.read(sample, index.column_of[numeric])
    is_weight = ((x == 0).mean(axis=0) >= TEXT_ZEROS) & ~(x < 0).any(axis=0)
    features = np.concatenate([numeric[is_weight], words])
    if len(features) < max(LEAST_WORDS, len(index.column_of) / 2):
        return []
    x, per_instance = x[:, is_weight], np.diff(index.values.word_starts) / n_instances
    rates = np.concatenate([(x > 0).mean(axis=0), per_instance[words - n_coded]])
    features = np.sort(features[np.argsort(-rates, kind="stable")[:MOST_WORDS]]).tolist()
    tiers = [[index.condition(literal_at(grammar, each, 1, False)) for each in features]]
    names = [index.problem.names[index.column_of[each]] for each in features if each < n_coded]
    weights, n_bags = np.sort(x[x > 0]), len(index.layout.sizes) * len(sample) / n_instances
    ranks = (round(per_bag * n_bags) for per_bag in HEAVY)
    for least in sorted({weights[-rank] for rank in ranks if 0 < rank < len(weights)}):
        if (n_lighter := np.searchsorted(weights, least)) and names:
            cut = short_decimal(*weights[n_lighter - 1 : n_lighter + 1, None]).item()
            tiers.append([Comparison(name, ">=", cut) for name in names])
    return [[_rule(index, [condition]) for condition in tier] for tier in tiers]


def _drawn(index: Index, n: int, rng: np.random.Generator) -> np.ndarray:
    """Instances of the body, in rising order."""
    sizes, inside = index.layout.sizes, index.problem.steering.inside
    odds = np.repeat(1 / sizes, sizes) * (True if inside is None else inside)
    return np.sort(rng.choice(len(odds), n, p=odds / odds.sum()))


def _rule(index: Index, conditions: list[Condition]) -> Rule:
    return Rule(Within.of([*filter(None, [index.problem.steering.within]), And.of(conditions)]))
