"""From the last archive to the front: pruning, and exact thresholds on the raw values."""

import numpy as np

from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.tree import Constant
from orangecontrib.mil.search import spea2
from orangecontrib.mil.search.bitsets import bag_counts, combine, literal_bits
from orangecontrib.mil.search.chains import (
    ANY,
    GENES,
    LENGTH,
    QUANTIFIER,
    WHOLE,
    literals_of,
    needed,
    to_rule,
)
from orangecontrib.mil.search.decimals import short_decimal
from orangecontrib.mil.search.index import Index, pack, positions_in
from orangecontrib.mil.search.problem import Checkpoint, Found
from orangecontrib.mil.search.pruning import prune

TRUST = 0.6  # the weight of the counted errors, against those under nudged thresholds
OPTIMISM = 0.06  # the errors that a condition hides, for each square root of a class's size
REACH = 3  # how many cuts away a threshold may move


def polished_front(
    index: Index,
    positive: np.ndarray,
    chains: np.ndarray,
    rates: np.ndarray,
    allows_any: bool,
    report: Checkpoint,
) -> list[Found]:
    """`rates` holds each chain's expected sensitivity and specificity."""
    sizes = np.array([positive.sum(), (~positive).sum()])
    drafts = {}
    for i, chain in enumerate(chains):
        report(0.2 * i / len(chains))
        drafts[Draft(index, positive, chain, allows_any)] = (1 - rates[i]) * sizes
    kept = _best(drafts, sizes[1])
    for i, draft in enumerate(kept):
        report(0.2 + 0.8 * i / len(kept))
        draft.refine()
    found = []
    for draft in _best({draft: drafts[draft] for draft in kept}, sizes[1]):
        seen = np.array([sizes[0] - draft.tp, draft.fp])
        errors = TRUST * seen + (1 - TRUST) * drafts[draft]
        errors += OPTIMISM * draft.chain[LENGTH] * np.sqrt(sizes)
        found.append(Found(draft.rule(), draft.tp, draft.fp, *errors))
    n_positive, n_negative = sizes.tolist()
    return found or [
        Found(Rule(Constant(False)), 0, 0, n_positive, 0),
        Found(Rule(Constant(True)), n_positive, n_negative, 0, n_negative),
    ]


def _best(errors: dict["Draft", np.ndarray], n_negative: int) -> list["Draft"]:
    """One draft for each non-dominated point. A rule that says the same of all bags is no rule."""
    drafts = [d for d in errors if d.tp > 0 and d.fp < n_negative]
    drafts.sort(key=lambda d: (d.chain[QUANTIFIER] != ANY, errors[d].sum()))
    points = np.array([(d.tp, -d.fp, -d.chain[LENGTH]) for d in drafts], float).reshape(-1, 3)
    firsts = spea2.distinct(points)[1]
    return [drafts[i] for i in firsts[spea2.non_dominated(points[firsts].T.copy())]]


class Draft:
    """A pruned chain whose thresholds may leave the cuts. It keeps its conditions' bit sets."""

    def __init__(
        self, index: Index, positive: np.ndarray, chain: np.ndarray, allows_any: bool
    ) -> None:
        self._index, self._positive = index, positive
        self.chain, self._allows_any = chain.copy(), allows_any
        self._slots = np.arange(len(chain) - GENES)
        self._thresholds: dict[int, float] = {}  # by slot
        self._bits = np.empty((chain[LENGTH], len(index.layout.body)), np.uint64)
        for slot, literal in enumerate(literals_of(chain)):
            self._bits[slot] = self._literal_bits(literal)
        self._prune()

    def rule(self) -> Rule:
        conditions = [
            self._index.condition(literal, self._thresholds.get(slot))
            for literal, slot in zip(literals_of(self.chain), self._slots, strict=False)
        ]
        return to_rule(self.chain, conditions)

    def refine(self) -> None:
        grammar = self._index.grammar
        for literal, slot in zip(literals_of(self.chain), self._slots, strict=False):
            if grammar.feature_of[literal // 2] < grammar.n_numeric:
                self._refine_threshold(literal, slot)
        self._prune()
        if self.chain[QUANTIFIER] < 0:
            self._round_share()

    def _prune(self) -> None:
        self.tp, self.fp = prune(
            self._index.layout,
            self._positive,
            self.chain,
            self._bits,
            self._slots,
            self._allows_any,
        )

    def _literal_bits(self, literal: int) -> np.ndarray:
        index = self._index
        bits = np.empty_like(index.layout.body)
        literal_bits(index.grammar, index.values, index.layout.body, literal, bits)
        return bits

    def _matches(self) -> np.ndarray:
        matches = np.empty_like(self._index.layout.body)
        combine(self.chain, self._bits, self._slots, self._index.layout.body, matches)
        return matches

    def _refine_threshold(self, literal: int, slot: int) -> None:
        """Move to the middle of the best gap between the values at which bags start to fire."""
        index, negated = self._index, literal % 2
        feature = index.grammar.feature_of[literal // 2]
        first, end = index.grammar.first_cut[feature : feature + 2]
        cuts = max(first, literal // 2 - REACH), min(end - 1, literal // 2 + REACH)
        loose, tight = (self._literal_bits(2 * cut + negated) for cut in cuts[:: 1 - 2 * negated])
        self._bits[slot] = tight
        sure = self._matches()
        self._bits[slot] = loose
        pivotal = self._matches() & ~sure

        # In signed values the condition reads `value >= threshold`, whichever way it points.
        sign = -1 if negated else 1
        between = positions_in(loose & ~tight)
        bags = np.searchsorted(index.layout.guards, between)
        values = sign * index.raw_values(feature, between, bags)
        decides = (pivotal[between >> 6] >> (between & 63).astype(np.uint64) & np.uint64(1)) > 0
        lacking = needed(self.chain[QUANTIFIER], index.layout.sizes) - bag_counts(
            index.layout, sure
        )
        critical, of_bags = _kth_largest(values[decides], bags[decides], lacking)
        threshold = sign * index.cuts.thresholds[feature, literal // 2 - first - 1]
        fires = critical > threshold if negated else critical >= threshold
        gap = _best_gap(values, critical, self._positive[of_bags], fires)
        if gap is not None:
            low, high = np.sort(sign * gap)
            threshold = sign * short_decimal(np.array([low]), np.array([high]))[0]
            self._thresholds[slot] = sign * threshold
        passes = np.zeros(64 * len(tight), dtype=bool)
        passes[between] = values > threshold if negated else values >= threshold
        self._bits[slot] = tight | pack(passes)

    def _round_share(self) -> None:
        sizes = self._index.layout.sizes
        counts = bag_counts(self._index.layout, self._matches())
        share = -self.chain[QUANTIFIER]
        fires = counts >= needed(-share, sizes)
        for step in (WHOLE // 20, WHOLE // 100):
            rounded = max(1, round(share / step)) * step
            if np.array_equal(counts >= needed(-rounded, sizes), fires):
                self.chain[QUANTIFIER] = -rounded
                return


def _kth_largest(
    values: np.ndarray, bags: np.ndarray, k: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The k-th largest value of each bag that has as many, and those bags. `bags` ascend."""
    sizes = np.bincount(bags, minlength=len(k))
    having = np.flatnonzero((k > 0) & (k <= sizes))
    ascending = values[np.lexsort((values, bags))]
    return ascending[np.cumsum(sizes)[having] - k[having]], having


def _best_gap(
    values: np.ndarray, critical: np.ndarray, positive: np.ndarray, fires: np.ndarray
) -> np.ndarray | None:
    """The gap between critical values that errs least, and loses on neither class."""
    if not len(critical):
        return None
    order = np.argsort(-critical, kind="stable")
    edges = np.concatenate([[values.max()], critical[order], [values.min()]])
    tp = np.concatenate([[0], np.cumsum(positive[order])])
    fp = np.arange(len(tp)) - tp
    now = np.count_nonzero(fires)
    usable = edges[:-1] > edges[1:]
    usable &= (tp >= tp[now]) & (fp <= fp[now])
    if not usable.any():
        return None
    best = np.argmax(np.where(usable, tp - fp, -np.inf))
    return edges[best : best + 2]
