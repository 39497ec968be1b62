"""What every kind of label gives to learners, folds, permutations and the audit."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
from Orange.data import Table, Variable
from scipy.stats import spearmanr

from orangecontrib.mil.bags.design import Design
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.metrics import Figures, Interval
from orangecontrib.mil.wording import listed

STRATA = 5
MOST_SHUFFLES = 10**9
CHANCE = 0.01  # below this p-value, something may give the label away
TELLING_TREND = 0.7

AddedColumns = dict[Variable, np.ndarray]


@dataclass(frozen=True, eq=False)
class Label(ABC):
    """A label's variable, and in `y` each bag's value or NaN. A model's label has no bags.

    A model is learned for each of the label's `targets`, and gives each bag a *margin*. The `link`
    turns that into its *score*, and the scores of all targets make the *predictions*.
    """

    var: Variable
    y: np.ndarray = field(default_factory=lambda: np.empty(0))
    target: str | None = None  # the class that is set against the rest
    design: Design = field(default_factory=Design)

    measure: ClassVar[str]  # the name of its `score`
    figures_type: ClassVar[Any]  # of what `figures` gives
    unsuited: ClassVar[str]  # to a learner that does not take it; follows the label's name
    variety: ClassVar[str]  # that learning needs; follows "bags"
    instead_of_weights: ClassVar[str] = ""

    def __getitem__(self, bags: np.ndarray) -> Self:
        return replace(self, y=self.y[bags], design=self.design[bags])

    @property
    def name(self) -> str:
        """Of what is learned."""
        return self.var.name if self.target is None else self.target

    @property
    def classes(self) -> tuple[str, ...]:
        """Empty if its models predict numbers."""
        return ()

    @property
    def halves(self) -> tuple[str, ...]:
        """The names of its two `strata`, if it has no classes."""
        return f"low {self.name}", f"high {self.name}"

    @property
    def contrast(self) -> tuple[np.ndarray, str]:
        """For each bag, what a fold change is for one unit of; and that in words."""
        return self.response, f'for each standard deviation more of "{self.name}"'

    def as_columns(self, variables: Sequence[Variable]) -> np.ndarray:
        """As the Y of a table that has these class variables."""
        return self.y.astype(float)

    @property
    def known(self) -> np.ndarray:
        return np.isfinite(self.y)

    def sizes(self) -> dict[str, int]:
        """The bags of each class that has any. Without classes, all go by the label's name."""
        names = self.classes or (self.var.name,)
        counts = np.bincount(self[self.known].strata(1), minlength=len(names)).tolist()
        return {name: n for name, n in zip(names, counts, strict=True) if n}

    # --- For comparing within the design. All bags have to be `known`

    @cached_property
    def blocks(self) -> np.ndarray:
        """Each bag's pair, or else its batch."""
        return self.design.blocks(self.y)

    @property
    def batches(self) -> np.ndarray:
        return Design(batches=self.design.batches).blocks(self.y)

    @property
    def is_paired(self) -> bool:
        return bool(self.design.paired(self.y).any())

    @property
    def weights(self) -> np.ndarray:
        """Of the bags in a search for a target, so that no block tells it."""
        return np.ones(len(self.y))

    def centred(self, values: np.ndarray) -> np.ndarray:
        """(bags, ...) less the means of their blocks."""
        return self.design.centred(values, self.y)

    # --- For folds and permutations

    @abstractmethod
    def strata(self, most: int = STRATA) -> np.ndarray:
        """For each bag, its class or one of at `most` ranges; -1 if it has no label."""

    @abstractmethod
    def shuffled(self, groups: np.ndarray, random: np.random.Generator) -> Self:
        """Within batches, and such that the bags of a group stay as alike as they were. `groups`
        count from 0."""

    @abstractmethod
    def n_shuffles(self, groups: np.ndarray) -> int:
        """That differ, up to MOST_SHUFFLES."""

    # --- For learning

    def targets(self, named: str | None = None) -> list[Self]:
        """`named` is the positive class, if the user chose it."""
        return [self]

    def target_notes(self, named: str | None) -> list[str]:
        """What to tell the user of how the `targets` came about."""
        return []

    def learnable(self, bags: Table) -> tuple[np.ndarray, list[str]]:
        """Flags for those of its bags to learn from, and what to tell the user of the others."""
        return self.known, []

    @property
    def values(self) -> np.ndarray:
        """What a target's scores estimate."""
        return self.y

    @property
    def varies(self) -> bool:
        return len(np.unique(self.values)) > 1

    @property
    def sameness(self) -> str:
        """What to say if it never `varies`."""
        return f"All labelled bags are {listed([self.var.str_val(self.y[0])])}"

    @property
    @abstractmethod
    def middle(self) -> float:
        """The score above which a bag counts as positive, or high."""

    @property
    def kept(self) -> dict[str, float]:
        """What each model of it has to keep."""
        return {}

    @property
    @abstractmethod
    def response(self) -> np.ndarray:
        """The `values` on the scale on which margins are fitted, through the `link`."""

    @property
    @abstractmethod
    def residuals(self) -> np.ndarray:
        """Each bag's, if nothing is known of it: what a fit by least squares has to explain."""

    def link(self, margins: np.ndarray) -> np.ndarray:
        return margins

    def unlink(self, scores: np.ndarray) -> np.ndarray:
        return scores

    def losses(self, margins: np.ndarray) -> np.ndarray:
        """Of each bag, by margins that were fitted to the `response`."""
        return np.square(margins - self.response)

    @abstractmethod
    def calibration(self, margins: np.ndarray) -> tuple[float, float]:
        """The slope and the intercept that make held-out margins of any scale honest."""

    # --- For predicting and scoring

    @property
    def predicted_var(self) -> Variable:
        return self.var

    def recoded(self, other: "Label") -> Self:
        """This label, with the values that other bags have in one of its kind."""
        return replace(self, y=other.y, design=other.design)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """As Orange wants them, from bags by targets."""
        return scores[:, 0]

    def only_answer(self, n_bags: int) -> np.ndarray:
        """The predictions that a label which never varies leads to."""
        return np.full(n_bags, self.y[0])

    @abstractmethod
    def columns(self, predictions: np.ndarray, y: np.ndarray | None) -> AddedColumns:
        """For a table of bags, "Prediction" first. `y` are their labels, if they have any."""

    @abstractmethod
    def figures(self, scores: np.ndarray) -> Figures:
        """Of a target's scores."""

    @abstractmethod
    def performance(self, scores: np.ndarray) -> dict[str, float]:
        """By name, the `score` first. Of a target's scores or, without a target, of predictions."""

    @abstractmethod
    def intervals(self, scores: np.ndarray, groups: np.ndarray) -> dict[str, Interval]:
        """The 95% confidence intervals of its figures, by name. `groups` has each bag's number."""

    def score(self, scores: np.ndarray) -> float:
        """The one figure by which held-out answers are judged. More is better."""
        return next(iter(self.performance(scores).values()))

    # --- For the audit and the command line

    @abstractmethod
    def findings(self, ids: np.ndarray) -> Iterator[Finding]:
        """What looks wrong with the labels of the bags that have these ids."""

    @abstractmethod
    def size_findings(self, sizes: np.ndarray) -> Iterator[Finding]:
        """Whether the bags' sizes give it away."""

    @abstractmethod
    def size_chance(self, sizes: np.ndarray) -> float:
        """The p-value of their going with it at all."""

    @property
    @abstractmethod
    def options(self) -> dict[str, Any]:
        """Those with which `make_bags` reads it again."""


class Graded(Label):
    """One that has no classes, and whose `values` run from low to high."""

    def shuffled(self, groups: np.ndarray, random: np.random.Generator) -> Self:
        """Numbers seldom agree within a group, so groups of one size swap all of theirs."""
        sizes, y = self._kinds(groups), np.empty(len(groups))
        keys = random.random(len(groups)), random.permutation(len(sizes))[groups]
        y[np.lexsort((groups, sizes[groups]))] = self.y[np.lexsort((*keys, sizes[groups]))]
        return replace(self, y=y)

    def n_shuffles(self, groups: np.ndarray) -> int:
        sizes = np.bincount(groups)
        sets = np.split(self.y[np.lexsort((self.y, groups))], np.cumsum(sizes)[:-1])
        among = n_orders(self._kinds(groups).tolist(), [each.tobytes() for each in sets])
        return min(among * n_orders(groups.tolist(), self.y.tolist()), MOST_SHUFFLES)

    def _kinds(self, groups: np.ndarray) -> np.ndarray:
        """Equal for groups of one size in the same batches."""
        return np.bincount(groups) + len(groups) * self.design.kinds(groups)

    def size_findings(self, sizes: np.ndarray) -> Iterator[Finding]:
        if (
            self.size_chance(sizes) < CHANCE
            and abs(rho := spearmanr(sizes, self.values)[0]) >= TELLING_TREND
        ):
            yield Finding(
                "size-gives-label",
                f'"{self.name}" {"rises" if rho > 0 else "falls"} with bag size (rank '
                f"correlation {rho:.2f}), and so does any count of instances.",
            )

    def size_chance(self, sizes: np.ndarray) -> float:
        can_tell = len(sizes) > 2 and np.ptp(sizes) and self.varies
        return spearmanr(sizes, self.values)[1] if can_tell else 1.0


def n_orders(blocks: Sequence[int], labels: Sequence[Hashable]) -> int:
    """That differ, if each label stays within its block."""
    orders, repeats = (
        sum(math.lgamma(n + 1) for n in Counter(items).values())
        for items in (blocks, zip(blocks, labels, strict=True))
    )
    return round(math.exp(min(orders - repeats, math.log(MOST_SHUFFLES))))
