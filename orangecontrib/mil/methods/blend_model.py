"""A blend's model: its members' log-odds, weighed and added up, and their leaderboard."""

from collections.abc import Iterable
from dataclasses import dataclass
from statistics import fmean

import numpy as np
from Orange.data import Table
from scipy.special import logit

from orangecontrib.mil.methods.parts.base import (
    scores_of,
)
from orangecontrib.mil.modelling.base_model import BagModel
from orangecontrib.mil.storage import StoredRecord

SUREST = 1e-9  # the chance at which a member's log-odds are cut off


@dataclass(frozen=True)
class Standing(StoredRecord):
    """A member's AUC on held-out training bags, NaN if none could be held out, and its weight.
    For a numeric label it has `r2` in place of the AUC."""

    name: str
    auc: float
    weight: float
    r2: float = np.nan
    stored_kind = "blend standing"
    format_version = 2

    @property
    def figure(self) -> float:
        return self.r2 if np.isnan(self.auc) else self.auc


def ranked(standings: Iterable[Standing]) -> tuple[Standing, ...]:
    return tuple(
        sorted(standings, key=lambda each: (-np.nan_to_num(each.figure, nan=-9e9), -each.weight))
    )


class BlendModel(BagModel):
    stored_kind = "blend model"
    view = "scores"
    match_above = 0.0

    @property
    def leaderboard(self) -> tuple[Standing, ...]:
        """The best first. With three classes or more, the means over the classes."""
        boards = [member._own("leaderboard") for member in self._learned().values()]
        if len(boards) == 1:
            return boards[0]
        means = []
        for name in (standing.name for standing in boards[0]):
            own = [each for board in boards for each in board if each.name == name]
            aucs = [each.auc for each in own if not np.isnan(each.auc)] or [np.nan]
            means.append(Standing(name, float(np.mean(aucs)), fmean(each.weight for each in own)))
        return ranked(means)

    @property
    def measure(self) -> str:
        """The name of the leaderboard's figure."""
        return "R²" if self.is_numeric else "AUC"

    @property
    def dropped(self) -> tuple[str, ...]:
        """The names of the methods that were left out as too slow for the data."""
        return next(iter(self._learned().values()))._own("dropped")

    def bag_scores(self, bags: Table) -> np.ndarray:
        self._require_two_classes()
        return self.member_scores(bags)[:, 0]

    def member_scores(self, bags: Table) -> np.ndarray:
        """Each method scores all its classes at once."""
        learned, place = self._learned(), {target: i for i, target in enumerate(self.members)}
        log_odds = np.full((len(bags), len(place)), -np.inf)
        by_name: dict[str, dict[str, tuple[float, BagModel]]] = {}
        for target, member in learned.items():
            log_odds[:, place[target]] = member._own("intercept")
            for name, part in member._own("parts").items():
                by_name.setdefault(name, {})[target] = part
        for parts in by_name.values():
            factors, models = zip(*parts.values(), strict=True)
            together = models[0].of_members(
                models[0].frame, dict(zip(parts, models, strict=True)), parts
            )
            own = (models[0] if self.is_numeric else together).member_scores(bags)
            own = own if self.is_numeric else logit(own.clip(SUREST, 1 - SUREST))
            log_odds[:, [place[target] for target in parts]] += own * factors
        return scores_of(self, log_odds)

    def instance_scores(self, bags: Table) -> np.ndarray | None:
        """The weighted mean of the members that score instances."""
        scored = [(f, model.instance_scores(bags)) for f, model in self._own("parts").values()]
        known = [(factor, scores) for factor, scores in scored if scores is not None]
        if not known:
            return None
        return np.average([scores for _, scores in known], axis=0, weights=[f for f, _ in known])

    @property
    def used_features(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for m in self._models() for name in m.used_features))

    @property
    def counts_instances(self) -> bool:
        return any(model.counts_instances for model in self._models())

    def _learned(self) -> dict[str, "BlendModel"]:
        return {t: member for t, member in self.members.items() if isinstance(member, BlendModel)}

    def _models(self) -> list[BagModel]:
        return [m for each in self._learned().values() for _, m in each._own("parts").values()]

    def __str__(self) -> str:
        lines = [
            f"  {each.name}: weight {each.weight:.0%}"
            + f", {self.measure} {each.figure:.3f}" * (not np.isnan(each.figure))
            for each in self.leaderboard
        ]
        title = f"A blend for {', '.join(self._learned())}, weighed on held-out training bags:"
        left_out = [f"Left out as too slow: {', '.join(self.dropped)}."] * bool(self.dropped)
        return "\n".join([title, *lines, *left_out])
