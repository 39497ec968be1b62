"""The parts of a full ensemble: sets of rules that are weighed by themselves, and then mixed."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.modelling.ensemble.absences import ABSENCE, as_absences
from orangecontrib.mil.modelling.ensemble.ridge import Labels, weigh_evenly, weigh_in_chorus
from orangecontrib.mil.modelling.ensemble.shared import Shared, runs
from orangecontrib.mil.modelling.ensemble.weighing import Linear
from orangecontrib.mil.modelling.running.jobs import stage
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.weighted.evidence import KINDS, evidence
from orangecontrib.mil.rules.weighted.stack import Stack
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.refined.blind import neighbourhoods, word_rules
from orangecontrib.mil.search.settings import Neighbourhoods


class Wording(list[Rule]):
    """Rules on their way from another process. As parts they are quicker than in stored form."""

    def __reduce__(self) -> tuple:
        return _rules, ([(rule.antecedent, rule.quantifier) for rule in self],)


def _rules(parts: list[tuple]) -> list[Rule]:
    return [Rule(*each) for each in parts]


class Part(NamedTuple):
    rules: list[Rule]
    linear: Linear
    evidence: np.ndarray  # (bags, rules, kinds)
    held_out: np.ndarray  # (bags,): the answers of rules and weights that never saw the bag

    def by_line(self, slope: float, intercept: float) -> "Part":
        linear = Linear(self.linear.coefficients * slope, self.linear.intercept * slope + intercept)
        return self._replace(linear=linear, held_out=self.held_out * slope + intercept)


def mixed(parts: Sequence[Part], weights: np.ndarray) -> Part:
    """A part with no weight is left out."""
    kept = [part.by_line(w, 0.0) for part, w in zip(parts, weights.tolist(), strict=True) if w]
    rules, linears, seen, held_out = zip(*kept, strict=True)
    return Part(
        [rule for some in rules for rule in some],
        Linear(np.vstack([e.coefficients for e in linears]), sum(e.intercept for e in linears)),
        np.hstack(seen) if len(seen) > 1 else seen[0],
        np.sum(held_out, axis=0),
    )


def blind_parts(
    shared: Shared, labels: Labels, plan: Neighbourhoods, seeds: tuple[int, int], report: Checkpoint
) -> list[Part]:
    """Those whose rules were made without the labels."""
    rng, high, parts = np.random.default_rng(seeds), labels.aims > 0, []
    if rules := neighbourhoods(shared.indexed, rng, plan):
        rules, seen = worded(rules, high, shared, stage(report, 0, 0.5))
        linear, held_out = weigh_evenly(seen, labels, lambda: report(0.5))
        parts.append(Part(Wording(rules), linear, seen, held_out))
    if tiers := word_rules(shared.indexed, rng):
        rules = [rule for tier in tiers for rule in tier]
        rules, seen = worded(rules, high, shared, stage(report, 0.5, 1))
        tier_of = np.repeat(np.arange(len(tiers)), [*map(len, tiers)])
        signs = np.array([rule.quantifier.sign for rule in rules])
        linear, held_out = weigh_in_chorus(seen, tier_of, signs, labels, lambda: report(1))
        parts.append(Part(Wording(rules), linear, seen, held_out))
    return parts


def worded(
    rules: list[Rule], high: np.ndarray, shared: Shared, report: Checkpoint
) -> tuple[list[Rule], np.ndarray]:
    """The rules and their evidence. Where absences are allowed, a rule that fires less on the bags
    flagged as `high` is denied."""
    seen = training_evidence(rules, shared, report)
    if ABSENCE not in shared.allowed:
        return rules, seen
    against = seen[high, :, 0].mean(axis=0) < seen[~high, :, 0].mean(axis=0)
    rules = as_absences(rules, against, shared, stage(report, 1, 1))
    return rules, training_evidence(rules, shared, stage(report, 1, 1))


def training_evidence(rules: list[Rule], shared: Shared, report: Checkpoint) -> np.ndarray:
    index = shared.indexed
    n_bags, stack = len(index.layout.sizes), Stack(rules, index.scales)
    require_room(n_bags, len(rules))
    out = np.empty((n_bags, len(rules), len(KINDS)), np.float32)
    for some, instances in runs(index.problem, rules):
        out[some] = evidence(stack, instances, partial(report, some.start / n_bags))
    return out


def require_room(n_bags: int, n_rules: int) -> None:
    require_memory(
        3 * 4 * len(KINDS) * n_bags * n_rules,
        f"Weighing {n_rules:,} rules on {n_bags:,} bags",
        "Use fewer bags, or a single rule.",
    )
