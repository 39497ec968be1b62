"""The refined search: SPEA2 on expected sensitivity, expected specificity and length.

Rules that ask for matches and rules that fire on absence evolve apart, as two *lineages*. The
second looks for the other class, and its chains are denied at the end. It goes on only while it is
ahead of the first at the same age, and counts only if it ends clearly ahead: two chances to fit
noise would drown a faint presence.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from orangecontrib.mil.jobs import alongside
from orangecontrib.mil.progress import Progress
from orangecontrib.mil.search.compiled import kernel
from orangecontrib.mil.search.finishing.front import polished_front
from orangecontrib.mil.search.finishing.sharpening import with_sharper_choice
from orangecontrib.mil.search.finishing.thresholds import Goal
from orangecontrib.mil.search.index.build import Index, search_sample
from orangecontrib.mil.search.pareto import (
    History,
    Patience,
    after_generation,
    as_points,
    non_dominated,
)
from orangecontrib.mil.search.problem import (
    ACCURACY,
    Found,
    Generation,
    Preference,
    Settings,
    kinds_allowed,
)
from orangecontrib.mil.search.refined.archive import (
    Archive,
    admit,
    members_of,
    new_archive,
    objectives_of,
    parents_in,
)
from orangecontrib.mil.search.refined.breeder import Breeder, Brood, next_generation
from orangecontrib.mil.search.refined.votes import feature_odds

ABSENCE_HANDICAP = 0.14  # in bags, for each square root of a class's size: a presence is preferred
LARGEST_HANDICAP = 0.02
LEAST_LEAD = 0.6  # of the absence lineage at its end, in bags for each square root of their number
STAGES = (0, 0.65), (0.65, 0.8), (0.8, 0.9)  # of the progress: each lineage, and finishing


def search(
    index: Index,
    positive: np.ndarray,
    settings: Settings,
    stream: np.ndarray,
    progress: Progress,
    preference: Preference = ACCURACY,
    scored_at: Sequence[float] | None = None,
    matched: np.ndarray | None = None,
) -> tuple[list[Found], list[Generation]]:
    """The front for the bags flagged in `positive`, and a record of each generation.

    With `scored_at`, only the rules are kept that `preference` or those costs might choose.
    `matched` has the bags' weights within the design, (bags,), whose mean in each class is 1.
    """
    matched = np.ones(len(positive)) if matched is None else matched
    weights = np.where(positive, matched, -matched).astype(np.float32)
    sample, sampled_weights = search_sample(index, weights, stream)
    odds = feature_odds(sample, sampled_weights, progress)
    least_lead = LEAST_LEAD / np.sqrt(len(positive))
    allowed: list[_Lineage] = []
    for on_absence, sign in ((False, 1), (True, -1)):
        if kinds := kinds_allowed(settings.quantifiers, on_absence):
            history = History(settings, progress.part(*STAGES[len(allowed)]))
            breeder = Breeder(sample, sign * sampled_weights, replace(settings, quantifiers=kinds))
            allowed.append(_Lineage(breeder, positive, on_absence, settings, history))
    lineages: list[_Lineage] = []
    broods = [e.breeder.new_brood(odds[-1 if e.on_absence else 1], stream) for e in allowed]
    with alongside():
        for lineage, brood in zip(allowed, broods, strict=True):
            lineage.evolve(brood, *lineages)
            if all(lineage.least_losses[-1] < e.least_losses[-1] - least_lead for e in lineages):
                lineages.append(lineage)
    members = [members_of(each.archive) for each in lineages]
    chains, rates = map(np.concatenate, zip(*members, strict=True))
    is_denied = np.repeat([each.on_absence for each in lineages], [len(m.chains) for m in members])
    best = non_dominated(as_points(objectives_of(chains, rates)))
    front = polished_front(
        index,
        positive,
        chains[best],
        rates[best],
        is_denied[best],
        quantifiers=settings.quantifiers,
        progress=progress.part(*STAGES[2]),
        preference=preference,
        scored_at=scored_at,
        matched=matched,
    )
    goal = Goal(positive, preference, False, matched)
    front = with_sharper_choice(index, goal, front, settings.quantifiers, progress.at(0.9))
    return front, lineages[-1].history.steps


class _Lineage:
    """An archive and its breeder."""

    def __init__(
        self,
        breeder: Breeder,
        positive: np.ndarray,  # (bags,) flags
        on_absence: bool,
        settings: Settings,
        history: History,
    ) -> None:
        self.breeder, self.on_absence, self.history = breeder, on_absence, history
        class_sizes = np.array([positive.sum(), (~positive).sum()])
        handicap = np.minimum(LARGEST_HANDICAP, ABSENCE_HANDICAP / np.sqrt(class_sizes))
        self.archive = new_archive(
            settings, breeder.most_offspring, positive, handicap if on_absence else None
        )
        self.least_losses: list[float] = []  # of each generation

    def evolve(self, brood: Brood, rival: "_Lineage | None" = None) -> None:
        archive, breeder, history = self.archive, self.breeder, self.history
        bars = [np.inf, *(rival.least_losses[1:] or rival.least_losses)] if rival else [np.inf]
        while True:
            age = len(self.least_losses)
            n = min(breeder.generations_per_report, history.most_steps - age)
            own = np.take(bars, age + np.arange(max(n, 1)), mode="clip")
            if n:
                steps = np.empty((n, 2))
                steps = steps[: _evolve(brood, archive, history.patience, own, steps)]
            else:
                offspring = breeder.offspring(brood, parents_in(archive), history.progress)
                steps = np.array([admit(archive, offspring)])
            losses, areas = steps.T.tolist()
            self.least_losses += losses
            if history.ends_with(*areas) or losses[-1] >= own[len(losses) - 1]:
                return


@kernel
def _evolve(
    brood: Brood,
    archive: Archive,
    patience: Patience,
    bars: np.ndarray,  # (generations,) the loss at which each is the last
    steps: np.ndarray,  # (generations, 2) out: what `admit` gives
) -> int:
    """Returns the number of generations."""
    for i in range(len(steps)):
        steps[i, 0], steps[i, 1] = admit(archive, next_generation(brood, parents_in(archive)))
        patience = after_generation(patience, steps[i, 1])
        if not patience.left or steps[i, 0] >= bars[i]:
            return i + 1
    return len(steps)
