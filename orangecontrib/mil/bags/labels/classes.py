"""A label that is one of some classes."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Variable
from scipy.special import expit, logit
from scipy.stats import kruskal

from orangecontrib.mil.bags.design import matched_weights
from orangecontrib.mil.bags.labels.base import CHANCE, STRATA, AddedColumns, Label, n_orders
from orangecontrib.mil.bags.target import known_target, positive_class
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.metrics import (
    Counts,
    Interval,
    auc_interval,
    auc_within,
    best_separation,
    calibration,
    independent_share,
    mean_interval,
    wilson,
)
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.texts import integer_codes, is_plain_number
from orangecontrib.mil.wording import listed

FEW_BAGS = 5  # of a class
TELLING_AUC = 0.8  # of what gives the label away
SUREST = 1e-9  # the probability at which log-odds are cut off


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

    @property
    def contrast(self) -> tuple[np.ndarray, str]:
        return 1.0 * self.values, f'in "{self.name}" bags as in the others'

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
        return n_orders(blocks.tolist(), np.concatenate([of_group[pure], self.y[mixed]]).tolist())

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
