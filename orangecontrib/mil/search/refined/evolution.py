"""The refined search: SPEA2 on expected sensitivity, expected specificity and length.

Rules that ask for matches and rules that fire on absence evolve apart, as two *lineages*. The
second looks for the other class, and its chains are denied at the end. It goes on only while it is
ahead of the first at the same age, and counts only if it ends clearly ahead: two chances to fit
noise would drown a faint presence.
"""

from dataclasses import replace

import numpy as np

from orangecontrib.mil.progress import Progress
from orangecontrib.mil.search.chains import N_GENES, new_chains
from orangecontrib.mil.search.finishing.front import polished_front
from orangecontrib.mil.search.finishing.sharpening import with_sharper_choice
from orangecontrib.mil.search.finishing.thresholds import Goal
from orangecontrib.mil.search.index.build import Index, search_sample
from orangecontrib.mil.search.pareto import History, as_points, distinct, non_dominated
from orangecontrib.mil.search.problem import (
    ACCURACY,
    Found,
    Generation,
    Preference,
    Settings,
    kinds_allowed,
)
from orangecontrib.mil.search.published import spea2
from orangecontrib.mil.search.published.variation import Parents
from orangecontrib.mil.search.refined.breeder import LENGTH_LOSS, Breeder, Scored
from orangecontrib.mil.search.refined.votes import feature_odds

LENGTH_UNIT = 0.02  # the distance of one condition in objective space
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
    only_choice: bool = False,
    matched: np.ndarray | None = None,
) -> tuple[list[Found], list[Generation]]:
    """The front for the bags flagged in `positive`, and a record of each generation.

    With `only_choice`, the rules that `preference` could not choose may be left out. `matched`
    has the bags' weights within the design, (bags,), whose mean in each class is 1.
    """
    matched = np.ones(len(positive)) if matched is None else matched
    weights = np.where(positive, matched, -matched).astype(np.float32)
    sample, sampled_weights = search_sample(index, weights, stream)
    odds = feature_odds(index, weights, progress)
    least_lead = LEAST_LEAD / np.sqrt(len(positive))
    lineages: list[_Lineage] = []
    for on_absence, sign in ((False, 1), (True, -1)):
        if not (kinds := kinds_allowed(settings.quantifiers, on_absence)):
            continue
        history = History(settings, progress.part(*STAGES[len(lineages)]))
        breeder = Breeder(sample, sign * sampled_weights, replace(settings, quantifiers=kinds))
        lineage = _Lineage(breeder, positive, on_absence, settings, history)
        lineage.evolve(breeder.start(odds[sign], stream, history.progress), *lineages)
        if all(lineage.least_losses[-1] < each.least_losses[-1] - least_lead for each in lineages):
            lineages.append(lineage)
    chains = np.concatenate([each.chains for each in lineages])
    rates = np.concatenate([each.rates for each in lineages])
    is_denied = np.concatenate([np.full(len(each.chains), each.on_absence) for each in lineages])
    best = non_dominated(as_points(_objectives(chains, rates)))
    front = polished_front(
        index,
        positive,
        chains[best],
        rates[best],
        is_denied[best],
        quantifiers=settings.quantifiers,
        progress=progress.part(*STAGES[2]),
        preference=preference,
        only_choice=only_choice,
        matched=matched,
    )
    goal = Goal(positive, preference, False, matched)
    front = with_sharper_choice(index, goal, front, settings.quantifiers, progress.at(0.9))
    return front, lineages[-1].history.steps


class _Lineage:
    """An archive and its breeder. `chains` and `rates` are as in `Scored`, but the rates are of
    the rules for the target class: on absence, those of the chains' denials."""

    def __init__(
        self,
        breeder: Breeder,
        positive: np.ndarray,  # (bags,) flags
        on_absence: bool,
        settings: Settings,
        history: History,
    ) -> None:
        self._breeder, self._positive, self._settings = breeder, positive, settings
        self.on_absence, self.history = on_absence, history
        class_sizes = np.array([positive.sum(), (~positive).sum()])
        self._handicap = np.minimum(LARGEST_HANDICAP, ABSENCE_HANDICAP / np.sqrt(class_sizes))
        self.chains, self.rates = new_chains(0, settings.max_conditions), np.empty((0, 2))
        self.least_losses: list[float] = []  # of each generation

    def evolve(self, first: Scored, rival: "_Lineage | None" = None) -> None:
        self._admit(first)
        while not self.history.ends_with(*self.rates.T):
            age = len(self.least_losses)
            if rival and age > 1 and self.least_losses[-1] >= rival.least_losses[:age][-1]:
                return
            self._admit(self._breeder.offspring(Parents(self.chains, fitness=self._losses)))

    def _admit(self, new: Scored) -> None:
        rates = np.maximum(0, new.rates[:, ::-1] - self._handicap) if self.on_absence else new.rates
        chains, rates = (
            np.concatenate([self.chains, new.chains]),
            np.concatenate([self.rates, rates]),
        )
        losses = losses_of(chains, rates, self._positive)
        kept = survivors(chains, rates, losses, self._settings)
        self.chains, self.rates, self._losses = chains[kept], rates[kept], losses[kept]
        self.least_losses.append(losses.min())


def losses_of(chains: np.ndarray, rates: np.ndarray, positive: np.ndarray) -> np.ndarray:
    """(n,) for tournaments. The errors are weighed halfway between accuracy and balanced
    accuracy, since the user may ask for either. `chains` and `rates` are as in `Scored`."""
    share = np.count_nonzero(positive) / len(positive)
    importance = (share + 0.5) / 2, (1 - share + 0.5) / 2
    return (1 - rates) @ importance + LENGTH_LOSS * chains[:, N_GENES]


def survivors(
    chains: np.ndarray, rates: np.ndarray, losses: np.ndarray, settings: Settings
) -> np.ndarray:
    """(n,) flags: SPEA2's archive of the distinct points, and the best of each length."""
    objectives, lengths = _objectives(chains, rates), chains[:, N_GENES]
    unique, k = distinct(objectives)[1], spea2.kth_neighbour(settings)
    archive, _ = spea2.next_archive(
        objectives[unique], lengths[unique], size=settings.archive_size, k=k, ranked=False
    )
    kept = np.zeros(len(chains), dtype=bool)
    kept[unique[archive]] = True
    by_length = np.lexsort((losses, lengths))
    rising = lengths[by_length]
    kept[by_length[rising.searchsorted(rising)]] = True
    return kept


def _objectives(chains: np.ndarray, rates: np.ndarray) -> np.ndarray:
    return np.concatenate([rates, -LENGTH_UNIT * chains[:, N_GENES, None]], axis=1)
