"""The refined search: SPEA2 on expected sensitivity, expected specificity and length.

Rules that ask for matches and rules that fire on absence evolve apart, as two *lineages*. The
second looks for the other class, and its chains are denied at the end. It goes on only while it is
ahead of the first at the same age, and counts only if it ends clearly ahead: two chances to fit
noise would drown a faint presence.
"""

from dataclasses import replace
from functools import partial

import numpy as np

from orangecontrib.mil.search.chains import N_GENES, new_chains
from orangecontrib.mil.search.finishing.polish import polished_front
from orangecontrib.mil.search.history import History
from orangecontrib.mil.search.index.build import Index
from orangecontrib.mil.search.index.sampling import search_sample
from orangecontrib.mil.search.pareto import as_points, distinct, non_dominated
from orangecontrib.mil.search.problem import ANY_CHOICE, Aim, Checkpoint, Found, Progress
from orangecontrib.mil.search.published import spea2
from orangecontrib.mil.search.published.mating import Parents
from orangecontrib.mil.search.refined.breeder import LENGTH_LOSS, Breeder, Scored
from orangecontrib.mil.search.refined.odds import feature_odds
from orangecontrib.mil.search.settings import Settings, kinds_allowed

LENGTH_UNIT = 0.02  # the distance of one condition in objective space
ABSENCE_HANDICAP = 0.14  # in bags, for each square root of a class's size: a presence is preferred
LARGEST_HANDICAP = 0.02
LEAST_LEAD = 0.6  # of the absence lineage at its end, in bags for each square root of their number
FIRST_SHARE = 0.8  # of the work of evolving, for the first lineage


def search(
    index: Index,
    positive: np.ndarray,
    settings: Settings,
    stream: np.ndarray,
    report: Checkpoint,
    aim: Aim = ANY_CHOICE,
) -> tuple[list[Found], list[Progress]]:
    """The front for the bags flagged in `positive`, and the progress of each generation."""
    weights = np.where(positive, 1, -1).astype(np.float32)
    sample, sampled_weights = search_sample(index, weights, stream)
    odds = feature_odds(index, weights, lambda _: report(0.0))
    least_lead = LEAST_LEAD / np.sqrt(len(positive))
    lineages: list[_Lineage] = []
    for on_absence, sign in ((False, 1), (True, -1)):
        if not (kinds := kinds_allowed(settings.quantifiers, on_absence)):
            continue
        own_report = partial(_report_part, report, is_second=bool(lineages))
        history = History(settings, own_report)
        breeder = Breeder(sample, sign * sampled_weights, replace(settings, quantifiers=kinds))
        lineage = _Lineage(breeder, positive, on_absence, settings, history)
        lineage.evolve(breeder.start(odds[sign], stream, history.report), *lineages)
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
        report=lambda done: report(0.9 + 0.1 * done),
        aim=aim,
    )
    return front, lineages[-1].history.steps


def _report_part(report: Checkpoint, done: float, *, is_second: bool) -> None:
    report(0.9 * (FIRST_SHARE + (1 - FIRST_SHARE) * done if is_second else FIRST_SHARE * done))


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
