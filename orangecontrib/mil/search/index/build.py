"""The index of a problem: a byte for each value, from which any condition's bit set is made.

The index knows no labels, so searches for any class can share it.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np
import scipy.sparse as sp

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.rules.conditions import (
    Comparison,
    Condition,
    Contains,
    Equality,
    Membership,
    Within,
)
from orangecontrib.mil.rules.quantifiers import Quantifier
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.search.chains import to_antecedent
from orangecontrib.mil.search.compiled import by_address
from orangecontrib.mil.search.grammar import (
    Grammar,
    feature_of,
    is_negated,
    is_numeric,
    is_set,
    level_of,
    levels_in,
    new_grammar,
)
from orangecontrib.mil.search.index.cuts import MISSING, Cuts, encode, find_cuts, new_coder
from orangecontrib.mil.search.index.layout import Layout, lay_out, n_positions
from orangecontrib.mil.search.index.reader import ColumnReader
from orangecontrib.mil.search.problem import Problem, Steering

BLOCKS_PER_REPORT = 1 << 21
MAX_CATEGORIES = MISSING - 1
WORKING_BYTES = 80  # for each instance, beside its codes: votes, positions and bit sets in use


@by_address
class Values(NamedTuple):
    """The code of a number is how many cuts it passes. That of a category is its level, or 0 for
    one too rare to have any. Missing values and guards have the code MISSING."""

    codes: np.ndarray  # (numeric and categorical features, positions) uint8
    word_starts: np.ndarray  # (words + 1,) where each word's stretch of `word_positions` starts
    word_positions: np.ndarray  # (occurrences,)


@dataclass(frozen=True, eq=False)
class Index:
    problem: Problem
    columns: ColumnReader
    grammar: Grammar
    layout: Layout
    values: Values
    column_of: np.ndarray  # (features,) in the problem's X
    cuts: Cuts  # of the numeric features
    categories: list[np.ndarray]  # for each categorical feature, (levels,): the value at each
    scales: dict[str, float]  # the spread of each numeric column, be it a feature or constant

    def condition(self, literal: int, threshold: float | None = None) -> Condition:
        """What a literal says. A numeric one may be given another threshold than its cut's."""
        feature, negated = feature_of(self.grammar, literal), bool(is_negated(literal))
        place = level_of(self.grammar, literal) - 1
        column = self.column_of[feature]
        name = self.problem.names[column]
        if feature >= len(self.values.codes):
            return self.problem.presence(column, negated)
        if not is_numeric(self.grammar, feature):
            codes = self.categories[feature - self.grammar.n_numeric]
            values = self.problem.categories[column]
            if is_set(literal):
                named = sorted(codes[level - 1] for level in levels_in(literal))
                return Membership(name, tuple(values[code] for code in named), negated)
            return Equality(name, values[codes[place]], negated)
        if threshold is None:
            threshold = self.cuts.thresholds[feature, place]
        if self.columns.tells_presence(column, threshold):
            return Contains(name, negated)
        return Comparison(name, "<" if negated else ">=", float(threshold))

    def rule(
        self, chain: np.ndarray, conditions: Sequence[Condition], quantifier: Quantifier
    ) -> Rule:
        """Of a chain whose literals stand for `conditions`. It starts with those of the body."""
        own, within = to_antecedent(chain, conditions), self.problem.steering.within
        return Rule(Within.of([within, own] if within else [own]), quantifier)

    def per_report(self, passes: int) -> int:
        """How many tasks of so many passes over a bit set fit between two reports. Maybe none."""
        return BLOCKS_PER_REPORT // (passes * len(self.layout.body) + len(self.layout.sizes))

    def portions(self, n: int, passes: int, progress: Progress) -> Iterator[slice]:
        """Of n tasks, each worth so many passes over a bit set, with a report before each portion.

        The portions are small enough that a search of any size can be cancelled promptly.
        """
        step = max(1, self.per_report(passes))
        for start in range(0, n, step):
            progress()
            yield slice(start, start + step)

    def raw_values(self, feature: int, positions: np.ndarray) -> np.ndarray:
        return self.columns.read_one(positions - self.bag_at[positions], self.column_of[feature])

    @cached_property
    def bag_at(self) -> np.ndarray:
        """(positions,)"""
        return np.repeat(np.arange(len(self.layout.sizes), dtype="i4"), self.layout.sizes + 1)

    @cached_property
    def words_at(self) -> tuple[np.ndarray, np.ndarray]:
        """Where each position's words start, (positions + 1,), and those words, (occurrences,).
        Both are empty if there is no word."""
        starts, positions = self.values.word_starts, self.values.word_positions
        if not len(positions):
            return np.zeros(0, np.int64), np.zeros(0, np.int32)
        shape = (n_positions(self.layout), len(starts) - 1)
        rows = sp.csc_matrix((np.ones(len(positions), bool), positions, starts), shape).tocsr()
        return rows.indptr.astype(np.int64), rows.indices.astype(np.int32, copy=False)


def build_index(problem: Problem, progress: Progress) -> Index:
    """A column that does not vary, or that steering forbids, becomes no feature. An instance
    outside the body is read nowhere: all its codes are MISSING, and it has no word."""
    columns, inside = ColumnReader(problem), problem.steering.inside
    sides = _allowed_sides(problem, columns)
    usable = sides[:, 0] | sides[:, 1]
    categorical = columns.categorical[usable[columns.categorical]]
    n_instances, n_coded = len(problem.rows), usable[columns.numeric].sum() + len(categorical)
    require_memory(
        (n_instances + len(problem.offsets)) * int(n_coded + WORKING_BYTES),
        f"A search of {n_instances:,} instances with {usable.sum():,} features",
        "Use fewer bags or features.",
    )
    layout, positions = lay_out(np.diff(problem.offsets).astype(np.int64), inside)
    instances, offsets, presence = np.arange(n_instances), problem.offsets, columns.presence
    if inside is not None:
        instances, positions, presence = instances[inside], positions[inside], presence[inside]
        offsets = np.unique(np.searchsorted(instances, offsets))
    cuts, scales = find_cuts(columns, instances, offsets, progress.part(0, 0.2))
    varies = (cuts.counts > 0) & usable[columns.numeric]
    numeric, cuts = columns.numeric[varies], cuts.of(varies)

    codes = np.full((len(numeric) + len(categorical), n_positions(layout)), MISSING, "u1")
    coder = new_coder(cuts, len(instances))
    for some, slab in columns.slabs(instances, numeric):
        progress(0.2 + 0.8 * some.start / len(instances))
        encode(slab, coder, positions[some], codes)
    categories: dict[int, np.ndarray] = {}
    for column in categorical:
        progress(1.0)
        common, levels = _category_levels(columns.read_one(instances, column))
        if len(common):
            codes[len(numeric) + len(categories), positions] = levels
            categories[column] = common

    frequency = np.diff(presence.indptr)
    occurs = (frequency > 0) & (frequency < len(instances)) & usable[columns.words]
    presence = presence[:, occurs]
    n_cuts = np.concatenate([cuts.counts, [*map(len, categories.values())], np.ones(occurs.sum())])
    if not len(n_cuts):
        raise _nothing_varies(problem.steering)
    column_of = np.concatenate([numeric, [*categories], columns.words[occurs]]).astype(np.int64)
    return Index(
        problem=problem,
        columns=columns,
        grammar=new_grammar(n_cuts.astype(np.int64), len(numeric), sides[column_of]),
        layout=layout,
        values=Values(
            codes=codes[: len(numeric) + len(categories)],
            word_starts=presence.indptr.astype(np.int64),
            word_positions=positions[presence.indices],
        ),
        column_of=column_of,
        cuts=cuts,
        categories=[*categories.values()],
        scales={problem.names[c]: float(s) for c, s in zip(columns.numeric, scales, strict=True)},
    )


def _allowed_sides(problem: Problem, columns: ColumnReader) -> np.ndarray:
    """(columns, 2), as in `Grammar`."""
    sides, steering = np.zeros((problem.X.shape[1], 2), dtype=bool), problem.steering
    ordered = {c for c in columns.numeric.tolist() if not columns.may_tell_presence(c)}
    allowed = [steering.sides(name, is_ordered=c in ordered) for c, name in problem.names.items()]
    sides[list(problem.names)] = allowed
    for column, name in problem.names.items() if not steering.negations else ():
        if steering.directions.get(name) == "low" and column not in ordered:
            raise MILError(
                f'directions: "{name}" is a word, so low means NOT CONTAINS, and negations are '
                "forbidden. Allow them, or drop this direction."
            )
    return sides


def _nothing_varies(steering: Steering) -> MILError:
    which = "Every feature" if steering.features is None else "Every feature that rules may use"
    where = f" within {steering.within}" if steering.within else ""
    verb = "Add" if steering.features is None else "Allow"
    return MILError(
        f"{which} is constant or empty{where}, so no rule can tell the bags apart. "
        f"{verb} features that vary between instances{', or widen within' * bool(where)}."
    )


def _category_levels(column: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The commonest categories of a column that varies, and each instance's code."""
    known = ~np.isnan(column)
    categories = np.where(known, column, 0).astype(np.int64)
    frequency = np.bincount(categories[known], minlength=1)
    common = np.argsort(-frequency, kind="stable")[:MAX_CATEGORIES]
    common = common[(frequency[common] > 0) & (frequency[common] < len(column))]
    level = np.zeros(len(frequency), np.uint8)
    level[common] = np.arange(1, len(common) + 1)
    return common, np.where(known, level[categories], MISSING)


# --- Searching a sample of a very large table. Its rules are then finished on all of it

LEAST_BAGS = 500  # of the smaller class
LEAST_INSTANCES = 100_000


def search_sample(
    index: Index, weights: np.ndarray, stream: np.ndarray, shrink: float = 1.0
) -> tuple[Index, np.ndarray]:
    """The same share of both classes, and its weights; or all, if that would save little.
    A search that is one of many can `shrink` its sample."""
    kept = sampled_bags(index, weights, stream, shrink)
    return of_bags(index, kept), weights[kept]


def sampled_bags(
    index: Index, weights: np.ndarray, stream: np.ndarray, shrink: float = 1.0
) -> np.ndarray:
    """(bags,) flags."""
    classes = np.flatnonzero(weights > 0), np.flatnonzero(weights < 0)
    share = max(LEAST_BAGS / min(map(len, classes)), LEAST_INSTANCES / index.layout.sizes.sum())
    if (share := share * shrink) > 0.5:
        return np.ones(len(weights), dtype=bool)
    rng, kept = np.random.default_rng(stream), np.zeros(len(weights), dtype=bool)
    for bags in classes:
        kept[rng.choice(bags, round(share * len(bags)), replace=False)] = True
    return kept


def of_bags(index: Index, kept: np.ndarray) -> Index:
    """An index of the bags flagged in `kept`, with the same literals. It serves for bit sets, and
    not for raw values."""
    if kept.all():
        return index
    inside, sizes = index.problem.steering.inside, index.layout.sizes
    layout, _ = lay_out(sizes[kept], None if inside is None else inside[np.repeat(kept, sizes)])
    is_kept = np.repeat(kept, sizes + 1)
    positions, (all_codes, starts, word_positions) = np.flatnonzero(is_kept), index.values
    codes = np.full((len(all_codes), n_positions(layout)), MISSING, np.uint8)
    for feature, row in enumerate(all_codes):
        row.take(positions, out=codes[feature, : len(positions)], mode="clip")  # so, unbuffered
    occurs = is_kept[word_positions]
    moved = np.cumsum(is_kept, dtype=np.uint32) - 1 if len(occurs) else word_positions
    values = Values(
        codes=codes,
        word_starts=np.concatenate([[0], np.cumsum(occurs)])[starts],
        word_positions=moved[word_positions[occurs]],
    )
    return replace(index, layout=layout, values=values)
