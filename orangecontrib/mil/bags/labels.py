"""The bags' label as an object, with a subclass for each kind: classes, and numbers.

Learners, folds, permutations and the audit ask it, and do not test which kind it is. A new kind is
a subclass, a line in `label_for`, and its words in `report/label_wording.py`.
"""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, ClassVar, Self

import numpy as np
import scipy.sparse as sp
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, Table, Variable
from scipy.special import expit, logit
from scipy.stats import kruskal, rankdata, spearmanr

from orangecontrib.mil.bags.design import Design, matched_weights
from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.bags.target import known_target, positive_class
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.metrics import (
    Counts,
    Errors,
    Figures,
    Interval,
    auc_interval,
    auc_within,
    best_separation,
    calibration,
    centred_within,
    independent_share,
    mean_interval,
    r2_interval,
    unit_of,
    wilson,
)
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.texts import integer_codes, is_plain_number
from orangecontrib.mil.wording import counted, listed

STRATA = 5
MOST_SHUFFLES = 10**9
FEW_BAGS = 5  # of a class
TELLING_AUC, TELLING_TREND, CHANCE = 0.8, 0.7, 0.01  # of what gives the label away
WILD = 10  # a wild number is so many times as far from the median as any of the rest
LEAST_BAGS, BAGS_PER_WILD = 8, 50  # for one number to be wild, and for each further one
SUREST = 1e-9  # the probability at which log-odds are cut off
WILD_LEFT_OUT = (
    " Learners leave such a bag out, unless there are several whose instances stand out too, "
    "but held-out figures count it."
)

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

    @abstractmethod
    def losses(self, margins: np.ndarray) -> np.ndarray:
        """Of each bag, by margins that were fitted to the `response`."""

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


class Classes(Label):
    """`y` has places among the variable's values. Margins are log-odds."""

    measure = "AUC"
    figures_type = Counts
    unsuited = (
        "has classes, and this method needs numbers. Use MIL Rule Ensemble (RuleEnsembleLearner), "
        "or take the label as a number: in MIL Data, or with numeric=True in make_bags."
    )
    variety = "of two classes"
    instead_of_weights = "To weigh one class more, set the cost of a false negative."

    @property
    def classes(self) -> tuple[str, ...]:
        return self.var.values

    def strata(self, most: int = STRATA) -> np.ndarray:
        return integer_codes(self.y)

    def shuffled(self, groups: np.ndarray, random: np.random.Generator) -> Self:
        """Groups of one class swap it whole, and the others shuffle theirs within."""
        of_group, pure, mixed = self._by_group(groups)
        kinds, order = self.design.kinds(groups)[pure], random.permutation(len(pure))
        order = order[np.argsort(kinds[order], kind="stable")]
        of_group[pure[np.argsort(kinds, kind="stable")]] = of_group[pure][order]
        y = of_group[groups]
        y[mixed] = self.y[mixed][np.lexsort((random.random(len(mixed)), groups[mixed]))]
        return replace(self, y=y)

    def n_shuffles(self, groups: np.ndarray) -> int:
        of_group, pure, mixed = self._by_group(groups)
        blocks = np.concatenate([-1 - self.design.kinds(groups)[pure], groups[mixed]])
        return _n_orders(blocks.tolist(), np.concatenate([of_group[pure], self.y[mixed]]).tolist())

    def _by_group(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """A class of each group; the groups that have only one; the others' bags, in order."""
        of_group = np.zeros(groups.max() + 1)
        of_group[groups] = self.y
        is_mixed = np.bincount(groups, self.y != of_group[groups]) > 0
        mixed = np.flatnonzero(is_mixed[groups])
        return of_group, np.flatnonzero(~is_mixed), mixed[np.argsort(groups[mixed], kind="stable")]

    def targets(self, named: str | None = None) -> list[Self]:
        """The positive one of two classes, or each of many."""
        if named is not None and named not in self.classes:
            raise MILError(
                f'The target class "{named}" is not a value of "{self.var.name}". '
                f"Choose among {listed(self.classes)}."
            )
        if len(self.classes) != 2:
            return [replace(self, target=each) for each in self.classes]
        return [replace(self, target=positive_class(self.var).value if named is None else named)]

    def target_notes(self, named: str | None) -> list[str]:
        """Of a guess, only if `make_bags` has not told of it."""
        if len(self.classes) == 2:
            is_settled = named is not None or known_target(self.var)
            return [] if is_settled else [positive_class(self.var).guess]
        return [
            f'With more than two classes each gets its own model, so "{named}" is not singled '
            "out. To set it against the rest, merge the other classes."
        ] * (named is not None)

    @cached_property
    def values(self) -> np.ndarray:
        """Flags for the bags of the target."""
        return self.y if self.target is None else self.y == self.classes.index(self.target)

    @property
    def middle(self) -> float:
        return 0.5

    @property
    def response(self) -> np.ndarray:
        return self.values

    @property
    def residuals(self) -> np.ndarray:
        """Only their signs, so that no class weighs more for being rare."""
        return np.where(self.values, 1.0, -1.0)

    @property
    def weights(self) -> np.ndarray:
        return matched_weights(self.values, self.blocks)

    def link(self, margins: np.ndarray) -> np.ndarray:
        return expit(margins)

    def unlink(self, scores: np.ndarray) -> np.ndarray:
        return logit(scores.clip(SUREST, 1 - SUREST))

    def losses(self, margins: np.ndarray) -> np.ndarray:
        return 1.0 * ((margins > 0) != self.values)

    def calibration(self, margins: np.ndarray) -> tuple[float, float]:
        return calibration(margins, self.values)

    @property
    def predicted_var(self) -> Variable:
        if self.target is None or len(self.classes) <= 2:
            return self.var
        return DiscreteVariable(self.var.name, (f"not {self.target}", self.target))

    def recoded(self, other: Label) -> Self:
        names, codes = spelled_as(self.classes, other.classes), other.strata()
        used = [names[code] for code in np.unique(codes[codes >= 0])]
        if strange := [name for name in used if name not in self.classes]:
            raise MILError(
                f"The bags have the label {listed(strange)}, and the model knows "
                f"{listed(self.classes)}. Label them as the training bags were."
            )
        places = [self.classes.index(name) if name in used else np.nan for name in names]
        return replace(self, y=np.array([*places, np.nan])[codes], design=other.design)

    def predictions(self, scores: np.ndarray) -> np.ndarray:
        """Bags by classes."""
        if self.target is None:
            return scores / scores.sum(axis=1, keepdims=True)
        both = np.hstack([1 - scores, scores])
        return both[:, ::-1].copy() if self.predicted_var.values[0] == self.target else both

    def only_answer(self, n_bags: int) -> np.ndarray:
        return np.eye(len(self.classes))[np.full(n_bags, int(self.y[0]))]

    def columns(self, predictions: np.ndarray, y: np.ndarray | None) -> AddedColumns:
        """Score is that of the target or, with many classes, of the predicted one."""
        names, best = self.predicted_var.values, predictions.argmax(axis=1)
        scored = best if self.target is None else names.index(self.target)
        return {
            DiscreteVariable("Prediction", names): best.astype(float),
            ContinuousVariable("Score"): predictions[np.arange(len(best)), scored],
        }

    def figures(self, scores: np.ndarray) -> Counts:
        return Counts.of(scores > self.middle, self.values)

    def performance(self, scores: np.ndarray) -> dict[str, float]:
        if self.target is not None:
            area = auc_within(scores, self.values, self.blocks)
            return {"auc": area, "accuracy": self.figures(scores).accuracy}
        accuracy = float(np.mean(scores.argmax(axis=1) == self.y))
        codes = np.unique(self.y).astype(int)  # two classes have the same AUC
        areas = [auc_within(scores[:, code], self.y == code, self.blocks) for code in codes]
        return {"auc": float(np.mean(areas)), "accuracy": accuracy}

    def intervals(self, scores: np.ndarray, groups: np.ndarray) -> dict[str, Interval]:
        def worth(bags: np.ndarray) -> float:
            return independent_share(groups[bags]) * np.count_nonzero(bags)

        figures = self.performance(scores)
        found = {"accuracy": wilson(figures["accuracy"], worth(self.known))}
        if self.target is None:
            areas = (
                replace(self, target=name).intervals(scores[:, self.classes.index(name)], groups)[
                    "auc"
                ]
                for name in self.sizes()
            )
            return found | {"auc": mean_interval(areas)}
        counts, positives, negatives = self.figures(scores), worth(self.values), worth(~self.values)
        compared = self.weights > 0
        area = auc_interval(
            figures["auc"], *(worth(compared & v) for v in (self.values, ~self.values))
        )
        if self.is_paired:  # each pair is right or wrong
            area = wilson(figures["auc"], len(np.unique(groups[compared])))
        return found | {
            "sensitivity": wilson(counts.sensitivity, positives),
            "specificity": wilson(counts.specificity, negatives),
            "auc": area,
        }

    def findings(self, ids: np.ndarray) -> Iterator[Finding]:
        sizes = self.sizes()
        if len(sizes) == 1:
            text = f'All labels are "{next(iter(sizes))}". Learning needs two classes.'
            yield Finding("one-class", text)
        elif rare := [name for name, n in sizes.items() if n < FEW_BAGS]:
            yield Finding(
                "rare-class",
                f"Fewer than {FEW_BAGS} bags have the label {listed(rare)}, which is too few to "
                "test a rule on. If a label is a slip of typing, correct it.",
                tuple(ids[np.isin(self.y, [*map(self.classes.index, rare)])]),
            )

    def size_findings(self, sizes: np.ndarray) -> Iterator[Finding]:
        area, code = best_separation(sizes, self.y, CHANCE)
        if area >= TELLING_AUC:
            inside, outside = np.median(sizes[self.y == code]), np.median(sizes[self.y != code])
            yield Finding(
                "size-gives-class",
                f'Bag size alone tells the class (AUC {area:.2f}): a typical "{self.classes[code]}"'
                f" bag has {inside:,g} instances, the others {outside:,g}. Larger bags meet a rule "
                "more easily.",
            )

    def size_chance(self, sizes: np.ndarray) -> float:
        by_class = [sizes[self.y == code] for code in np.unique(self.y)]
        return kruskal(*by_class).pvalue if len(by_class) > 1 and np.ptp(sizes) else 1.0

    @property
    def options(self) -> dict[str, Any]:
        return {"at_least": cut_of(self.classes)}


class Numbers(Label):
    """A number is `centre` plus its response times `spread`. Margins are predictions."""

    measure = "R²"
    figures_type = Errors
    unsuited = (
        "is numeric, and this method needs classes. Use MIL Rule Ensemble (RuleRegressionLearner) "
        "or Blend, which take numbers, or cut the label in two in MIL Data."
    )
    variety = "whose label is not constant"

    def strata(self, most: int = STRATA) -> np.ndarray:
        """From low to high, and of about equal size."""
        known, codes = ~np.isnan(self.y), np.full(len(self.y), -1)
        _, places, counts = np.unique(self.y[known], return_inverse=True, return_counts=True)
        middles = (np.cumsum(counts) - counts / 2) * most // max(known.sum(), 1)
        codes[known] = np.unique(middles, return_inverse=True)[1][places]
        return codes

    def shuffled(self, groups: np.ndarray, random: np.random.Generator) -> Self:
        """Numbers seldom agree within a group, so groups of one size swap all of theirs."""
        sizes, y = self._kinds(groups), np.empty(len(groups))
        keys = random.random(len(groups)), random.permutation(len(sizes))[groups]
        y[np.lexsort((groups, sizes[groups]))] = self.y[np.lexsort((*keys, sizes[groups]))]
        return replace(self, y=y)

    def n_shuffles(self, groups: np.ndarray) -> int:
        sizes = np.bincount(groups)
        sets = np.split(self.y[np.lexsort((self.y, groups))], np.cumsum(sizes)[:-1])
        among = _n_orders(self._kinds(groups).tolist(), [each.tobytes() for each in sets])
        return min(among * _n_orders(groups.tolist(), self.y.tolist()), MOST_SHUFFLES)

    def _kinds(self, groups: np.ndarray) -> np.ndarray:
        """Equal for groups of one size in the same batches."""
        return np.bincount(groups) + len(groups) * self.design.kinds(groups)

    def learnable(self, bags: Table) -> tuple[np.ndarray, list[str]]:
        n_unknown = int(np.sum(~self.known))
        notes = [f'Left out {counted(n_unknown, "bag")} with no "{self.name}".'] * bool(n_unknown)
        slips = self._slips(bags)
        notes += [
            each.message for each in self.wild_findings(bag_cells(bags).tolist()) if slips.any()
        ]
        return self.known & ~slips, notes

    def _slips(self, bags: Table) -> np.ndarray:
        """The wild labels, unless they are several and their bags stand out too, in a summary."""
        wild = are_wild(self.y)
        n_bags, n_wild = len(wild), int(wild.sum())
        if n_wild < 2 or sp.issparse(bags.X):
            return wild
        ends = (
            rankdata(np.nan_to_num(sign * bags.X, nan=np.inf), "max", axis=0) for sign in (1, -1)
        )
        reach = int(min(ranks[wild].max(axis=0).min() for ranks in ends))
        chance = 2 * bags.X.shape[1] * (math.comb(reach, n_wild) / math.comb(n_bags, n_wild))
        return wild & (chance >= 0.05)

    @cached_property
    def _unit(self) -> float:
        return unit_of(self.y)

    @cached_property
    def centre(self) -> float:
        return float(np.mean(self.y / self._unit)) * self._unit

    @cached_property
    def spread(self) -> float:
        return (float(np.std(self.y / self._unit)) or 1.0) * self._unit

    @property
    def middle(self) -> float:
        return float(np.median(self.y / 2)) * 2

    @property
    def kept(self) -> dict[str, float]:
        return {"middle": self.middle}

    @cached_property
    def response(self) -> np.ndarray:
        scaled = self.y / self._unit
        return (scaled - scaled.mean()) / (scaled.std() or 1.0)

    @property
    def residuals(self) -> np.ndarray:
        return centred_within(self.response, self.batches) if self.batches.any() else self.response

    def losses(self, margins: np.ndarray) -> np.ndarray:
        return np.square(margins - self.response)

    def calibration(self, margins: np.ndarray) -> tuple[float, float]:
        """By least squares, into the label's own unit. The slope is never below 0."""
        centred = margins - margins.mean()
        slope = max(0.0, float(centred @ self.response / (centred @ centred + 1e-12))) * self.spread
        return slope, self.centre - slope * float(margins.mean())

    def columns(self, predictions: np.ndarray, y: np.ndarray | None) -> AddedColumns:
        errors = {} if y is None else {ContinuousVariable("Error"): predictions - y}
        return {ContinuousVariable("Prediction"): predictions} | errors

    def figures(self, scores: np.ndarray) -> Errors:
        return Errors.of(scores, self.y)

    def performance(self, scores: np.ndarray) -> dict[str, float]:
        errors = self.figures(scores)
        return {
            "r2": Errors.of(*self._within_batches(scores)).r2,
            "rmse": errors.rmse,
            "mae": errors.mae,
        }

    def intervals(self, scores: np.ndarray, groups: np.ndarray) -> dict[str, Interval]:
        return {"r2": r2_interval(*self._within_batches(scores), groups)}

    def _within_batches(self, scores: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The scores and the labels. A model gets no credit for telling the batches apart."""
        if not self.batches.any():
            return scores, self.y
        return centred_within(scores, self.batches), centred_within(self.y, self.batches)

    def findings(self, ids: np.ndarray) -> Iterator[Finding]:
        if len(values := np.unique(self.y[self.known])) == 1:
            message = f"All labels are {values[0]:g}. Learning needs labels that differ."
            yield Finding("constant-label", message)
        yield from self.wild_findings(ids.tolist())

    def wild_findings(self, ids: Sequence[str], outcome: str = WILD_LEFT_OUT) -> Iterator[Finding]:
        if (wild := are_wild(self.y)).any():
            first, *others = names = tuple(str(ids[i]) for i in np.flatnonzero(wild))
            more = f" So {'have' if others[1:] else 'has'} {listed(others)}." * bool(others)
            message = (
                f'Bag "{first}" has a wild "{self.name}": {self.y[wild][0]:g}, where the others '
                f"run from {np.nanmin(self.y[~wild]):g} to {np.nanmax(self.y[~wild]):g}.{more} If "
                f"it is a slip of typing, correct or clear it.{outcome}"
            )
            yield Finding("wild-label", message, names)

    def size_findings(self, sizes: np.ndarray) -> Iterator[Finding]:
        if (
            self.size_chance(sizes) < CHANCE
            and abs(rho := spearmanr(sizes, self.y)[0]) >= TELLING_TREND
        ):
            yield Finding(
                "size-gives-label",
                f'"{self.name}" {"rises" if rho > 0 else "falls"} with bag size (rank '
                f"correlation {rho:.2f}), and so does any count of instances.",
            )

    def size_chance(self, sizes: np.ndarray) -> float:
        can_tell = len(sizes) > 2 and np.ptp(sizes) and self.varies
        return spearmanr(sizes, self.y)[1] if can_tell else 1.0

    @property
    def options(self) -> dict[str, Any]:
        return {"numeric": True}


Kinds = tuple[type[Label], ...]
ONLY_CLASSES: Kinds = (Classes,)
ONLY_NUMBERS: Kinds = (Numbers,)
CLASSES_OR_NUMBERS: Kinds = (Classes, Numbers)


def label_for(
    var: Variable, y: Sequence[float] | np.ndarray = (), target: str | None = None
) -> Label:
    values = np.asarray(y, float)
    return Numbers(var, values) if var.is_continuous else Classes(var, values, target)


def label_of(bags: Table) -> Label:
    """Bags that have no label, or several, have no classes."""
    if len(bags.domain.class_vars) != 1:
        return Classes(DiscreteVariable("label"), np.full(len(bags), np.nan))
    return replace(label_for(bags.domain.class_var, bags.Y), design=Design.of(bags))


def label_complaint(domain: Domain, kinds: Kinds = (Label,)) -> str | None:
    """Why the label does not suit a learner or a model that takes these kinds."""
    if len(domain.class_vars) > 1:
        return "The bags have several labels. Keep one as the target, in Select Columns."
    if domain.class_var is None:
        return "The bags have no label. Choose one in MIL Data, or name it in make_bags."
    label = label_for(domain.class_var)
    return None if isinstance(label, kinds) else f'The label "{label.name}" {label.unsuited}'


def are_wild(y: np.ndarray) -> np.ndarray:
    """Flags for the few numbers that lie far beyond all the others, as slips of typing do."""
    halves = y / 2  # their differences cannot overflow
    if len(known := halves[np.isfinite(y)]) < LEAST_BAGS:
        return np.zeros(len(halves), bool)
    middle = np.quantile(known, 0.5, method="lower")
    farthest = -np.sort(-np.abs(known - middle))[: 2 + len(known) // BAGS_PER_WILD]
    gaps = np.flatnonzero((farthest[:-1] / WILD > farthest[1:]) & (farthest[1:] > 0))
    return np.abs(halves - middle) >= (farthest[gaps[-1]] if len(gaps) else np.inf)


def spelled_as(known: Sequence[str], values: Sequence[str]) -> list[str]:
    """`make_bags` takes "Yes" and "yes" for one class within a table; so do we between tables."""
    spelling = {value.casefold(): value for value in known if value not in values}
    return [value if value in known else spelling.pop(value.casefold(), value) for value in values]


def cut_classes(at_least: float) -> tuple[str, str]:
    return f"below {number_text(at_least)}", f"at least {number_text(at_least)}"


def cut_of(classes: Sequence[str]) -> float | None:
    """Where a label was cut, if these are the classes that it gave."""
    text = classes[-1].rpartition(" ")[2]
    return (
        float(text)
        if is_plain_number(text) and cut_classes(float(text)) == tuple(classes)
        else None
    )


def _n_orders(blocks: Sequence[int], labels: Sequence[Hashable]) -> int:
    """That differ, if each label stays within its block."""
    orders, repeats = (
        sum(math.lgamma(n + 1) for n in Counter(items).values())
        for items in (blocks, zip(blocks, labels, strict=True))
    )
    return round(math.exp(min(orders - repeats, math.log(MOST_SHUFFLES))))
