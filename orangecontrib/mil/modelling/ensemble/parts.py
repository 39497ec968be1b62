"""The parts of a full ensemble: sets of rules that are weighed by themselves, and then mixed."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.memory import require_memory
from orangecontrib.mil.modelling.base_model import Frame
from orangecontrib.mil.modelling.ensemble.absences import ABSENCE, as_absences
from orangecontrib.mil.modelling.ensemble.model import chunks
from orangecontrib.mil.modelling.ensemble.ridge import Labels, weigh_evenly, weigh_in_chorus
from orangecontrib.mil.modelling.ensemble.weighing import Linear, one_blas_thread
from orangecontrib.mil.modelling.jobs import run_jobs, stage
from orangecontrib.mil.modelling.rule_based import rule_columns
from orangecontrib.mil.modelling.training import Training
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.weighted.evidence import KINDS, evidence
from orangecontrib.mil.rules.weighted.stack import Stack
from orangecontrib.mil.search import settings
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.refined.blind import neighbourhoods, word_rules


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
    index: Index,
    labels: Labels,
    training: Training,
    frame: Frame,
    seeds: tuple[int, int],
    report: Checkpoint,
) -> Iterator[Part]:
    """Those whose rules were made without the labels."""
    rng, high = np.random.default_rng(seeds), labels.aims > labels.aims.mean()
    if rules := neighbourhoods(index, rng, settings.NEIGHBOURHOODS):
        rules, seen = worded(rules, high, training, frame, stage(report, 0, 0.5))
        with one_blas_thread():
            linear, held_out = weigh_evenly(seen, labels, lambda: report(0.5))
        yield Part(rules, linear, seen, held_out)
    if tiers := word_rules(index, rng):
        rules = [rule for tier in tiers for rule in tier]
        rules, seen = worded(rules, high, training, frame, stage(report, 0.5, 1))
        tier_of = np.repeat(np.arange(len(tiers)), [*map(len, tiers)])
        signs = np.array([rule.quantifier.sign for rule in rules])
        with one_blas_thread():
            linear, held_out = weigh_in_chorus(seen, tier_of, signs, labels, lambda: report(1))
        yield Part(rules, linear, seen, held_out)


def worded(
    rules: list[Rule], high: np.ndarray, training: Training, frame: Frame, report: Checkpoint
) -> tuple[list[Rule], np.ndarray]:
    """The rules and their evidence. Where absences are allowed, a rule that fires less on the bags
    flagged as `high` is denied."""
    seen = training_evidence(rules, training, frame, report)
    if ABSENCE not in frame.learner.allowed:
        return rules, seen
    against = seen[high, :, 0].mean(axis=0) < seen[~high, :, 0].mean(axis=0)
    rules = as_absences(rules, against, training.bags, frame, stage(report, 1, 1))
    return rules, training_evidence(rules, training, frame, stage(report, 1, 1))


def training_evidence(
    rules: list[Rule], training: Training, frame: Frame, report: Checkpoint
) -> np.ndarray:
    require_room(len(training.bags), len(rules))
    out = np.empty((len(training.bags), len(rules), len(KINDS)), np.float32)

    def read(stack: Stack, some: slice, report: Checkpoint) -> None:
        instances = rule_columns(frame, training.bags[some], rules)
        out[some] = evidence(stack, instances, lambda: report(0))

    stack, n_jobs = Stack(rules, frame.scales), frame.learner.n_jobs
    run_jobs(read, stack, chunks(training.bags, rules), n_jobs, report, local=True)
    return out


def require_room(n_bags: int, n_rules: int) -> None:
    require_memory(
        3 * 4 * len(KINDS) * n_bags * n_rules,
        f"Weighing {n_rules:,} rules on {n_bags:,} bags",
        "Use fewer bags, or a single rule.",
    )
