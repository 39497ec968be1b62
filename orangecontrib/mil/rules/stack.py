"""Many rules at once: those of one shape are evaluated together, a row of a matrix for each.

The margins are those of `margins.instance_margins`, in 32 bits. Rounding keeps their order, so a
margin's sign tells whether the instance matches. Only where it is 0 is the rule itself asked.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.rules.conditions import And, BagColumns, Comparison, Junction, Node, numbers
from orangecontrib.mil.rules.margins import FIXED_DISTANCE, bag_margins, instance_margins
from orangecontrib.mil.rules.quantifiers import ANY, MAX_COUNT, ONE_DECIDES, Quantifier
from orangecontrib.mil.rules.rule import Rule

CELLS_PER_BLOCK = 1 << 17  # rules by instances: they stay in the processor's cache
FARTHEST = 1e30

# What a row of values is read from: a feature and its sign, or a node that has margins of its own.
_ColumnSource = tuple[str, int] | Node


class Shape(NamedTuple):
    """Rules whose terms are joined alike. A term's margin is its source's value less its cut."""

    are_ands: tuple[bool, ...]  # how each term but the first joins those before it
    places: np.ndarray  # (rules,) in the stack
    sources: np.ndarray  # (terms, rules)
    cuts: np.ndarray  # (terms, rules, 1)


class Block(NamedTuple):
    places: np.ndarray  # (rules,) in the stack
    margins: np.ndarray  # (rules, instances)
    matches: np.ndarray  # (rules, instances)


class Stack:
    """`scales` has the spread of each numeric feature."""

    def __init__(self, rules: Sequence[Rule], scales: Mapping[str, float]) -> None:
        self.rules, self._scales = rules, scales
        self._sources: dict[_ColumnSource, int] = {}
        self._origins: dict[str, float] = {}  # near the thresholds, where 32 bits are finest
        alike = defaultdict(list)
        for place, rule in enumerate(rules):
            terms, are_ands = _unrolled(rule.antecedent)
            alike[are_ands].append((place, [*map(self._term, terms)]))
        self._shapes = []
        for are_ands, members in alike.items():
            places, rows = zip(*members, strict=True)
            sources, cuts = np.array(rows).T
            cuts = cuts.clip(-FARTHEST, FARTHEST).astype(np.float32)[..., None]
            self._shapes.append(Shape(are_ands, np.array(places), sources.astype(np.intp), cuts))

    def blocks(self, instances: BagColumns) -> Iterator[Block]:
        """Every rule once, in no particular order."""
        values = np.empty((len(self._sources), instances.n_instances), np.float32)
        with np.errstate(over="ignore"):
            for row, source in zip(values, self._sources, strict=True):
                row[:] = self._values(source, instances)
        np.clip(values, -FARTHEST, FARTHEST, out=values)
        has_gaps = np.isnan(values.sum(axis=1, dtype=float))
        step = 1 + CELLS_PER_BLOCK // (1 + instances.n_instances)
        for are_ands, places, sources, cuts in self._shapes:
            for some in (slice(i, i + step) for i in range(0, len(places), step)):
                terms = (
                    _margins(values, has_gaps, rows[some], own[some])
                    for rows, own in zip(sources, cuts, strict=True)
                )
                margins = next(terms)
                for is_and, term in zip(are_ands, terms, strict=True):
                    (np.minimum if is_and else np.maximum)(margins, term, out=margins)
                matches = margins > 0
                for i in np.flatnonzero((margins == 0).any(axis=1)):
                    matches[i] = self.rules[places[some][i]].matches(instances)
                if instances.blank is not None:
                    matches[:, instances.blank] = False
                    margins[:, instances.blank] = -FIXED_DISTANCE
                yield Block(places[some], margins, matches)

    def needed(self, places: np.ndarray, instances: BagColumns) -> np.ndarray:
        """(rules, bags), as `Quantifier.needed` gives it; 0 or out of reach where more than the
        count decides."""
        rows: dict[tuple[Quantifier, Node | None], int] = {}
        rules = [self.rules[place] for place in places]
        keys = ((r.quantifier, r.parent) if r.only_counts else (ANY, None) for r in rules)
        own = [rows.setdefault(key, len(rows)) for key in keys]
        needed = np.array([q.needed(instances.totals(parent)) for q, parent in rows], np.int32)[own]
        for row, rule in enumerate(rules):
            if not rule.only_counts:
                needed[row] = (rule.fires(instances) == rule.quantifier.on_absence) * MAX_COUNT
        return needed

    def margins(self, place: int, instances: BagColumns) -> np.ndarray:
        """(bags,) of one rule."""
        return bag_margins(self.rules[place], instances, self._scales)

    def _term(self, node: Node) -> tuple[int, float]:
        """Its source's number, and its cut."""
        if not isinstance(node, Comparison):
            return self._sources.setdefault(node, len(self._sources)), 0.0
        name, sign = node.feature, 1 if node.is_lower_bound else -1
        origin = self._origins.setdefault(name, node.threshold)
        cut = (node.threshold - origin) / (sign * self._scales.get(name, 1.0))
        return self._sources.setdefault((name, sign), len(self._sources)), cut

    def _values(self, source: _ColumnSource, instances: BagColumns) -> np.ndarray:
        if not isinstance(source, tuple):
            return instance_margins(source, instances, self._scales)
        name, sign = source
        values = numbers(instances, name) - self._origins[name]
        return np.divide(values, sign * self._scales.get(name, 1.0), out=values)


def _margins(
    values: np.ndarray, has_gaps: np.ndarray, rows: np.ndarray, cuts: np.ndarray
) -> np.ndarray:
    margins = values[rows]
    margins -= cuts
    if has_gaps[rows].any():
        margins[np.isnan(margins)] = -FIXED_DISTANCE
    return margins


def _unrolled(node: Node) -> tuple[list[Node], tuple[bool, ...]]:
    """Terms from the innermost out. Of two brackets side by side, one stays a term as a whole."""
    if not isinstance(node, Junction):
        return [node], ()
    terms, are_ands = _unrolled(node.terms[-1])
    return [*terms, *node.terms[:-1]], are_ands + (isinstance(node, And),) * (len(node.terms) - 1)


# --- What a rule tells a full ensemble about a bag, beyond whether it fires

EVIDENCE_KINDS = ("fires", "firmness", "nearness", "matches")


def evidence(stack: Stack, instances: BagColumns, progress: Progress = SILENT) -> np.ndarray:
    """Bags by rules by `EVIDENCE_KINDS`: whether the rule fires; how firmly, from -1 to 1; how
    near to matching the average instance is, from -1 to 1; and the logarithm of one more than
    the number of matches. The last two tell of the matches alone, whatever the quantifier. Stored
    models depend on these formulas.
    """
    starts, sizes = instances.offsets[:-1], instances.sizes
    seen = np.empty((len(stack.rules), len(EVIDENCE_KINDS), len(sizes)), np.float32)
    signs = np.array([rule.quantifier.sign for rule in stack.rules], np.float32)[:, None]
    one_decides = np.array([rule.quantifier in ONE_DECIDES for rule in stack.rules], bool)
    are_graded = np.array([not rule.only_counts for rule in stack.rules], bool)
    for places, margins, flags in stack.blocks(instances):
        progress()
        matches = np.add.reduceat(flags.view(np.uint8), starts, axis=1, dtype=np.int32)
        needed = stack.needed(places, instances)
        lead = ((matches - needed).astype(np.float32) + 0.5) / needed.clip(1).astype(np.float32)
        seen[places, 0] = lead * signs[places] > 0
        if (by_margin := one_decides[places]).any():
            lead[by_margin] = np.maximum.reduceat(margins[by_margin], starts, axis=1)
        for row in np.flatnonzero(are_graded[places]):
            lead[row] = signs[places[row]] * stack.margins(places[row], instances) / 3
        seen[places, 1] = np.tanh(3 * signs[places] * lead)
        margins *= 2
        seen[places, 2] = np.add.reduceat(np.tanh(margins, out=margins), starts, axis=1) / sizes
        seen[places, 3] = np.log1p(matches, dtype=np.float32)
    return seen.transpose(2, 0, 1)
