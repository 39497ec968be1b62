"""What the viewer and the report say that depends on the kind of label: a class for each kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.labels.classes import Classes
from orangecontrib.mil.bags.labels.numbers import Numbers
from orangecontrib.mil.bags.labels.survival import Survival
from orangecontrib.mil.evaluation.cross_validation import CrossValidation
from orangecontrib.mil.learners.model import BagModel
from orangecontrib.mil.learners.provenance import Provenance
from orangecontrib.mil.metrics import Concordance, Counts, Errors
from orangecontrib.mil.report.bag_sets import BagSet, Outcome, Verdicts
from orangecontrib.mil.report.listing import ListColumn, Tone
from orangecontrib.mil.report.rates import Reading, Worth, rates_of
from orangecontrib.mil.report.views.scales import in_natural_order
from orangecontrib.mil.wording import counted, percent

OUTCOME_TONES = dict.fromkeys(Outcome, Tone.NEUTRAL) | {
    Outcome.FOUND: Tone.RIGHT,
    Outcome.CLEARED: Tone.RIGHT,
    Outcome.MISSED: Tone.WRONG,
    Outcome.FALSE_ALARM: Tone.WRONG,
}

NO_ENDS = np.nan, np.nan
# By class and figure: the value, its interval, the bags right and in all, and its spread.
FigureRows = dict[tuple[str, str], list[float]]


class LabelWording(ABC):
    """Of the model of one target. Where a picture sets two sides of bags side by side, they are
    those above the model's `middle`, which go by `positive_name`, and the `other` ones."""

    has_outcomes: ClassVar[bool]  # whether a bag is found or missed, and not just near or far
    overview: ClassVar[tuple[str, str] | None] = None  # the plot's name and title, for any model
    speaks_for: ClassVar[str]  # follows "instances speak for"

    positive_name: str
    other: str
    class_names: tuple[str, ...]  # in the order in which to show them
    figures_key: str  # explains the `readings`
    intervals: str  # for a paper

    @abstractmethod
    def readings(self, figures: Any, worth: Worth) -> list[Reading]:
        """The three that a card shows."""

    @abstractmethod
    def headline(self, result: CrossValidation) -> str:
        """The held-out figure, beside what a guess would score."""

    @abstractmethod
    def spread(self, result: CrossValidation) -> str:
        """How the held-out figures differ between the repeats."""

    @abstractmethod
    def figure_rows(self, result: CrossValidation, worth: Worth) -> FigureRows:
        """For the Cross-validation output."""

    @abstractmethod
    def data(self, made: Provenance) -> tuple[str, str]:
        """For a paper: a phrase on the training bags' labels, and a sentence on the target."""

    @abstractmethod
    def method(self, learner: Any) -> str:
        """For a paper, of one of the other methods."""

    @abstractmethod
    def bag_columns(
        self, bags: BagSet, verdicts: Verdicts, evidence: ListColumn
    ) -> list[ListColumn]:
        """Beside the id, in the list of bags. `evidence` is the model's own column."""

    @abstractmethod
    def answer(self, bags: BagSet, verdicts: Verdicts, bag: int) -> str:
        """What the model makes of one bag. It follows the bag's id, and ends the sentence."""

    def prediction(self, bags: BagSet, verdicts: Verdicts, bag: int) -> str:
        """A bag's total, to end a sentence."""
        actual = f", for an actual {bags.label.y[bag]:g}" * bool(bags.labelled[bag])
        return f"{verdicts.evidence[bag]:.{decimals_for(verdicts.evidence)}f}{actual}."


class ClassWording(LabelWording):
    has_outcomes = True
    speaks_for = "that class"
    intervals = "Intervals are Wilson's 95% confidence intervals, over groups where there are any."

    def __init__(self, member: BagModel) -> None:
        classes, self.positive_name = member.label.classes, member.target_class
        others = [name for name in classes if name != self.positive_name]
        self.other = others[0] if len(others) == 1 else "other"
        self.class_names = in_natural_order(classes)
        self.figures_key = (
            f'Sensitivity: "{self.positive_name}" bags found. Specificity: the other bags cleared. '
            "Ranges are 95% confidence intervals."
        )

    def readings(self, figures: Counts, worth: Worth) -> list[Reading]:
        rates = rates_of(figures, worth).items()
        return [Reading(name, percent(r.value), str(r), r.value, r.interval) for name, r in rates]

    def headline(self, result: CrossValidation) -> str:
        counts = result.chosen
        share = (counts.tp + counts.fn) / (counts.tp + counts.fn + counts.tn + counts.fp)
        commonest = self.positive_name if share > 0.5 else self.other
        area = f" AUC {result.auc:.2f}{_ends(result, 'auc')}." * (not np.isnan(result.auc))
        return (
            f"Held-out accuracy {percent(counts.accuracy)}{_ends(result, 'accuracy', percent)}; "
            f'always guessing "{commonest}" gives {percent(max(share, 1 - share))}.{area}'
        )

    def spread(self, result: CrossValidation) -> str:
        aucs, accuracies = result.aucs, result.accuracies
        if np.isnan(result.auc):
            return "There is no held-out AUC."
        if len(aucs) < 2:
            return f"Held-out AUC was {result.auc:.2f}."
        return (
            f"Held-out AUC was {result.auc:.2f} ({min(aucs):.2f} to {max(aucs):.2f} over "
            f"{len(aucs)} repeats), and accuracy ran from {percent(min(accuracies))} to "
            f"{percent(max(accuracies))}, with a standard deviation of "
            f"{100 * _deviation(accuracies):.1f} points."
        )

    def figure_rows(self, result: CrossValidation, worth: Worth) -> FigureRows:
        rows = {}
        for name, part in (result.per_class or {self.positive_name: result}).items():
            for figure, rate in rates_of(part.chosen, worth).items():
                spread = _deviation(part.by_repeat.get(figure, ()))
                ends = part.intervals.get(figure, rate.interval)
                rows[name, figure] = [rate.value, *ends, rate.count, rate.total, spread]
            rows[name, "AUC"] = [
                part.auc,
                *part.intervals.get("auc", NO_ENDS),
                *NO_ENDS,
                _deviation(part.aucs),
            ]
        return rows

    def data(self, made: Provenance) -> tuple[str, str]:
        sizes = ", ".join(f'{n:,} "{name}"' for name, n in made.class_sizes.items())
        against = ", against all others" * (len(self.class_names) > 2)
        return sizes, f'The positive class was "{self.positive_name}"{against}.'

    def method(self, learner: Any) -> str:
        return learner.method

    def bag_columns(
        self, bags: BagSet, verdicts: Verdicts, evidence: ListColumn
    ) -> list[ListColumn]:
        outcome = ListColumn(
            "Outcome",
            lambda bag: Outcome(verdicts.outcomes[bag]).word,
            sample="false alarm",
            tint=lambda bag: OUTCOME_TONES[verdicts.outcomes[bag]],
        )
        return [outcome, evidence]

    def answer(self, bags: BagSet, verdicts: Verdicts, bag: int) -> str:
        return f'scores {verdicts.evidence[bag]:.2f} for "{self.positive_name}".'


class NumberWording(LabelWording):
    has_outcomes = False
    overview = "fit", "Predicted against actual"
    speaks_for = "a high one"
    intervals = ""

    def __init__(self, member: BagModel) -> None:
        self._name, self._middle = name, middle = member.target_class, member.middle
        self.other, self.positive_name = f"{name} up to {middle:.4g}", f"{name} above {middle:.4g}"
        self.class_names = self.other, self.positive_name
        self.figures_key = (
            f'R²: the share of the variance of "{name}" that is explained; 0 is as good as '
            "its mean. RMSE and MAE: the root-mean-square and the mean error, in its own unit."
        )

    def readings(self, figures: Errors, worth: Worth) -> list[Reading]:
        r2, place = figures.r2, float(np.maximum(figures.r2, 0))
        text = "–" if np.isnan(r2) else ">0.99" if 0.995 <= r2 < 1 else f"{r2:.2f}"
        return [
            Reading("R²", "<-9" if r2 < -9 else text, counted(figures.n, "bag"), place, (0, place)),
            Reading("RMSE", _three_digits(figures.rmse), ""),
            Reading("MAE", _three_digits(figures.mae), ""),
        ]

    def headline(self, result: CrossValidation) -> str:
        return (
            f"Held-out R² {result.r2:.2f}{_ends(result, 'r2')}; always guessing the mean gives 0."
        )

    def spread(self, result: CrossValidation) -> str:
        if len(r2s := result.by_repeat["r2"]) < 2:
            return f"Held-out R² was {result.r2:.2f} in a single deal of the folds."
        return (
            f"Held-out R² ran from {min(r2s):.2f} to {max(r2s):.2f} over {len(r2s)} repeats, with "
            f"a standard deviation of {_deviation(r2s):.3f}."
        )

    def figure_rows(self, result: CrossValidation, worth: Worth) -> FigureRows:
        return {
            (self._name, title): [
                result.mean(name),
                *result.intervals.get(name, NO_ENDS),
                np.nan,
                result.chosen.n,
                _deviation(result.by_repeat[name]),
            ]
            for name, title in {"r2": "R²", "rmse": "RMSE", "mae": "MAE"}.items()
        }

    def data(self, made: Provenance) -> tuple[str, str]:
        return f"with a median label of {self._middle:g}", f'The label was "{self._name}".'

    def method(self, learner: Any) -> str:
        return learner.numeric_method

    def bag_columns(
        self, bags: BagSet, verdicts: Verdicts, evidence: ListColumn
    ) -> list[ListColumn]:
        predicted, decimals = verdicts.evidence, decimals_for(verdicts.evidence)

        def column(title: str, values: np.ndarray, sign: str = "") -> ListColumn:
            def text(bag: int) -> str:
                return "" if np.isnan(values[bag]) else f"{values[bag]:{sign}.{decimals}f}"

            widest = f"-{text(np.abs(np.nan_to_num(values)).argmax())}"
            return ListColumn(
                title, text, widest, np.nan_to_num(values, nan=-np.inf).item, align="right"
            )

        if not bags.labelled.any():
            return [column("Predicted", predicted)]
        actual = bags.label.y
        return [
            column("Actual", actual),
            column("Predicted", predicted),
            column("Error", predicted - actual, "+"),
        ]

    def answer(self, bags: BagSet, verdicts: Verdicts, bag: int) -> str:
        return f"is predicted at {self.prediction(bags, verdicts, bag)}"


class SurvivalWording(LabelWording):
    has_outcomes = False
    overview = "survival", "Kaplan–Meier curves, by held-out risk"
    speaks_for = "an earlier event"
    intervals = "The interval of the concordance is of 95%, by each group's influence."
    figures_key = (
        "Concordance: how often, of two bags, the one with the higher risk had the event first; "
        "0.5 is chance. Hazard ratio: of the bags at high risk, against the others."
    )

    def __init__(self, member: BagModel) -> None:
        self._name, self._options = member.target_class, member.label.options
        self.other, self.positive_name = self.class_names = member.label.halves

    def readings(self, figures: Concordance, worth: Worth) -> list[Reading]:
        place, ratio = figures.c_index, figures.hazard_ratio
        return [
            Reading("concordance", f"{place:.2f}", counted(figures.n, "bag"), place, (0.5, place)),
            Reading("hazard ratio", f"{ratio:.2g}" if ratio < 100 else ">99", ""),
            Reading("event count", f"{figures.n_events:,}", ""),
        ]

    def headline(self, result: CrossValidation) -> str:
        return (
            f"Held-out concordance {result.c_index:.2f}{_ends(result, 'c_index')}; chance is 0.5."
        )

    def spread(self, result: CrossValidation) -> str:
        each = result.by_repeat.get("c_index", ())
        ends = f", from {min(each):.2f} to {max(each):.2f} over the repeats" if each[1:] else ""
        return f"Held-out concordance was {result.c_index:.2f}{_ends(result, 'c_index')}{ends}."

    def figure_rows(self, result: CrossValidation, worth: Worth) -> FigureRows:
        ends, n = result.intervals.get("c_index", NO_ENDS), result.chosen.n
        spread = _deviation(result.by_repeat.get("c_index", ()))
        return {(self._name, "concordance"): [result.c_index, *ends, np.nan, n, spread]}

    def data(self, made: Provenance) -> tuple[str, str]:
        event = (
            ', at which "{event}" was "{event_value}"'.format(**self._options)
            if self._options
            else ""
        )
        return (
            "with times that may be censored",
            f'The label was the time "{self._name}" to an event{event}.',
        )

    def method(self, learner: Any) -> str:
        return learner.method

    def bag_columns(
        self, bags: BagSet, verdicts: Verdicts, evidence: ListColumn
    ) -> list[ListColumn]:
        y = bags.label.y
        time = ListColumn(
            "Time",
            lambda bag: (
                f"{abs(y[bag]):g}{'+' if np.signbit(y[bag]) else ''}" * bool(bags.labelled[bag])
            ),
            "000000+",
            np.nan_to_num(np.abs(y), nan=-1).item,
            align="right",
            about="A + marks a bag that had not had the event by then",
        )
        return [time] * bool(bags.labelled.any()) + [replace(evidence, title="Log hazard")]

    def answer(self, bags: BagSet, verdicts: Verdicts, bag: int) -> str:
        return f"has a log hazard of {self.prediction(bags, verdicts, bag)}"

    def prediction(self, bags: BagSet, verdicts: Verdicts, bag: int) -> str:
        total = verdicts.evidence[bag]
        return f"{total:.2f}: {np.exp(min(total, 99)):.2g} times the hazard of a middling bag."


_WORDINGS: dict[type[Label], Any] = {
    Classes: ClassWording,
    Numbers: NumberWording,
    Survival: SurvivalWording,
}


def wording_of(member: BagModel) -> LabelWording:
    return _WORDINGS[type(member.label)](member)


def decimals_for(predicted: np.ndarray) -> int:
    """Enough to tell these predictions apart."""
    spread = np.ptp(predicted) or abs(predicted[0]) or 1.0
    return int(np.clip(2 - np.floor(np.log10(spread)), 0, 15))


def _ends(result: CrossValidation, name: str, text: Callable = "{:.2f}".format) -> str:
    ends = result.intervals.get(name, NO_ENDS)
    return f" ({text(ends[0])} to {text(ends[1])})" if np.isfinite(ends).all() else ""


def _three_digits(value: float) -> str:
    return f"{value:,.0f}" if 100 <= value < 1e6 else f"{value:.3g}"


def _deviation(figures: Sequence[float]) -> float:
    return float(np.std(figures, ddof=1)) if len(figures) > 1 else np.nan
