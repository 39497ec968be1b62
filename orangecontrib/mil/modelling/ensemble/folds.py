"""The work on one fold of an ensemble: searches that are blind to it, and their answers on it."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from orangecontrib.mil.modelling.ensemble.absences import searched
from orangecontrib.mil.modelling.ensemble.parts import Wording, require_room, worded
from orangecontrib.mil.modelling.ensemble.shared import Shared
from orangecontrib.mil.modelling.ensemble.weighing import Linear, weigh_all, weigh_few
from orangecontrib.mil.modelling.running.jobs import stage
from orangecontrib.mil.search.problem import Checkpoint
from orangecontrib.mil.search.refined.batches import Batch, search_batch
from orangecontrib.mil.search.refined.odds import feature_odds
from orangecontrib.mil.search.refined.pool import Pool
from orangecontrib.mil.search.settings import PoolSettings

BLENDED_RULES = 5


@dataclass(frozen=True, eq=False)
class Fold:
    positive: np.ndarray  # (bags,)
    hidden: np.ndarray  # (bags,)
    plan: tuple[PoolSettings, ...]
    seeds: tuple[int, ...]


class Searched(NamedTuple):
    """Only a full ensemble has `rules`, `evidence` and `of_all`, in the order of the pool."""

    batches: list[np.ndarray]  # the chains of each
    of_few: np.ndarray  # (hidden bags,) log-odds, by a scorecard
    of_all: np.ndarray | None = None
    rules: Wording | None = None
    evidence: np.ndarray | None = None


def search_fold(shared: Shared, fold: Fold, report: Checkpoint) -> Searched:
    index, seen, positive = shared.indexed, ~fold.hidden, fold.positive
    quantifiers = searched(shared.allowed)
    signs = (np.where(positive, 1, -1) * seen).astype(np.float32)
    odds = feature_odds(index, signs, stage(report, 0, 0))
    batches = []
    for i, batch in enumerate(fold.plan):
        settings, step = replace(batch, quantifiers=quantifiers), 0.7 / len(fold.plan)
        job = Batch(batch.side * signs, odds[batch.side], settings, (*fold.seeds, i))
        batches.append(search_batch(index, job, stage(report, i * step, (i + 1) * step)))
    pool = Pool(index, batches, quantifiers)

    def held_out(evidence: np.ndarray, weigh: Callable[[np.ndarray], Linear]) -> np.ndarray:
        return weigh(evidence[seen]).log_odds(evidence[~seen])

    def few(own: np.ndarray) -> Linear:
        n_rules = shared.max_rules or BLENDED_RULES
        return weigh_few(own, positive[seen], pool.lengths, n_rules, shared.balanced)

    def every(own: np.ndarray) -> Linear:
        times = pool.times_found
        return weigh_all(own, positive[seen], times, lambda: report(0.9), shared.balanced)

    if shared.max_rules is not None:
        require_room(len(positive), len(pool.lengths))
        return Searched(batches, held_out(pool.fired(stage(report, 0.7, 1))[..., None], few))
    rules, evidence = worded(pool.rules(), positive, shared, stage(report, 0.7, 0.9))
    of_few, of_all = held_out(evidence, few), held_out(evidence, every)
    return Searched(batches, of_few, of_all, Wording(rules), evidence)
