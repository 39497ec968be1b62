"""Rules as scikit-learn estimators over lists of arrays or data frames."""

import re
import traceback
import warnings
from collections.abc import Collection, Sequence
from itertools import islice
from typing import Any, Self

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Table, Variable
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from orangecontrib.mil.bags.arrays import (
    bags_of_arrays,
    checked_arrays,
    column_names,
    no_features,
    with_design,
)
from orangecontrib.mil.bags.labels import label_for
from orangecontrib.mil.bags.labels.survival import signed_times
from orangecontrib.mil.bags.table import instances_of
from orangecontrib.mil.calls import changed
from orangecontrib.mil.errors import MILError, MILWarning, warn
from orangecontrib.mil.evaluation.populations import Populations, find_populations
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.learners.ensemble import RuleEnsembleLearner
from orangecontrib.mil.learners.front import FrontOptions, MOG3PMILearner, upgraded
from orangecontrib.mil.learners.options import with_options
from orangecontrib.mil.learners.regression import RuleRegressionLearner
from orangecontrib.mil.learners.steering import SteeringOptions
from orangecontrib.mil.learners.weighted import WeighingOptions, upgraded_weighing
from orangecontrib.mil.marks import TIME_TO_EVENT
from orangecontrib.mil.storage import Stored
from orangecontrib.mil.wording import listed

LEFT_OUT = (
    "Left out {}: the frames' ids, or columns from which the label can be read. To learn from such "
    "a column, name it in features, with all the others."
)


class _BagEstimator(SteeringOptions, Stored, BaseEstimator):
    left_out_: Sequence[str] = ()  # the frames' columns that are no features

    def find_populations(
        self, X: Sequence[Any], y: Any, *, groups: Any = None, batches: Any = None
    ) -> Populations:
        """As the function of that name, `within` the estimator's own. It takes no fit."""
        return find_populations(self._bags(X, y, groups, batches)[0], within=self.within)

    def witnesses(self, X: Sequence[Any]) -> list[np.ndarray]:
        """For each bag, a flag for each instance that the model's `witnesses` has."""
        bags = self._new_bags(X)
        instances, members = instances_of(bags), [*self.model_.members.values()]
        flags = np.array([np.isin(instances.table.ids, m.witnesses(bags).ids) for m in members])
        given = self.model_(bags).astype(int) if members[1:] else np.zeros(len(bags), int)
        own = flags[given.repeat(np.diff(instances.offsets)), instances.rows]
        return np.split(own, instances.offsets[1:-1])

    def _label(self, y: Any) -> tuple[list[Variable], np.ndarray]:
        raise NotImplementedError

    def _bags(self, X: Sequence[Any], y: Any, groups: Any, batches: Any) -> tuple[Table, list[str]]:
        """With the names of the columns that are left out."""
        class_vars, y = self._label(y)
        if len(X) != len(y):
            raise MILError(f"There are {len(X)} bags and {len(y)} labels. Give one for each bag.")
        bags = bags_of_arrays(arrays := checked_arrays(X), class_vars, y)
        wanted = [self.features] if isinstance(self.features, str) else self.features
        aside = no_features(bags) if _have_names(arrays) else []
        if aside := [name for name in aside if name not in (() if wanted is None else wanted)]:
            if len(aside) == arrays[0].shape[1]:
                raise MILError(f"The frames have only ids and labels: {listed(aside)}.")
            warn([LEFT_OUT.format(listed(aside))], stacklevel=4)
            bags = bags_of_arrays(_without(arrays, aside), class_vars, y)
        return with_design(bags, groups, batches), aside

    def _fit(
        self, learner: BagLearner, X: Sequence[Any], y: Any, groups: Any, batches: Any
    ) -> Self:
        bags, aside = self._bags(X, y, groups, batches)
        self.model_, self.left_out_, first = learner(bags), aside, checked_arrays(islice(X, 1))
        self.n_features_in_ = first[0].shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if _have_names(first):
            self.feature_names_in_ = np.array(column_names(first[0]), object)
        return self

    def _new_bags(self, X: Sequence[Any]) -> Table:
        check_is_fitted(self)
        arrays = checked_arrays(X)
        if self.left_out_:
            arrays = _without(arrays, self.left_out_, self.feature_names_in_)
        bags = bags_of_arrays(arrays, names=self._names_of(arrays), known=self.model_.features)
        for place, reason in enumerate(self.model_.unanswered(bags)):
            if reason:
                raise MILError(f"Bag {place} has no answer: {reason} Fill it in, or leave it out.")
        return bags

    def _names_of(self, arrays: Sequence[Any]) -> Sequence[str]:
        """The model's names for the columns of new bags."""
        given, fitted = column_names(arrays[0]), [var.name for var in self.model_.features]
        own, is_named = type(self).__name__, _have_names(arrays)
        was_named = hasattr(self, "feature_names_in_")
        # The first release kept no name of an empty column.
        if len(fitted) + len(self.left_out_) < self.n_features_in_:
            return given
        if is_named and was_named and set(given) != set(fitted):
            unseen, missing = (sorted({*a} - {*b}) for a, b in ((given, fitted), (fitted, given)))
            raise MILError(
                "The feature names should match those that were passed during fit."
                + (f" Unseen at fit time: {listed(unseen)}." if unseen else "")
                + (f" Seen at fit time, yet now missing: {listed(missing)}." if missing else "")
            )
        if len(given) != len(fitted):
            raise MILError(f"X has {len(given)} features, but {own} is expecting {len(fitted)}.")
        if set(given) == set(fitted) and hasattr(arrays[0], "columns"):
            return given
        if is_named != was_named:
            message = (
                f"X has feature names, but {own} was fitted without feature names"
                if is_named
                else f"X does not have valid feature names, but {own} was fitted with feature names"
            )
            warnings.warn(f"{message}: columns go by place.", MILWarning, stacklevel=4)
        return fitted

    def _state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        estimator = cls()
        estimator.__dict__.update(state)
        return estimator


@with_options
class MOG3PMIClassifier(FrontOptions, ClassifierMixin, _BagEstimator):
    """`X` is a sequence of bags, each a 2-D array, sparse matrix or data frame of instances.

    The options are those of `MOG3PMILearner`. After `fit`, `model_` is its model. The columns of
    arrays are named x0, x1 and so on. Frames with the columns of the fit, in any order, are matched
    by name. If only the fit or only the new bags have names, columns go by place, with a warning.
    """

    target_class: Any = None  # a value of y
    max_rules: int | None = 1  # more give a scorecard, and None the full ensemble

    stored_kind = "estimator"
    format_version = 3

    def fit(self, X: Sequence[Any], y: Any, *, groups: Any = None, batches: Any = None) -> Self:
        """Bags of one of the `groups` are related, and classes are compared within `batches`."""
        classes = np.unique(_classes_of(y))
        given = _as_given(classes, self.target_class)
        if self.target_class in given.tolist():
            target = str(given[given.tolist().index(self.target_class)])
        elif self.target_class is None and len(given) == 2 and given.dtype.kind in "biuf":
            target = str(given[1])
        else:
            target = self.target_class
        self._fit(self._learner(target), X, y, groups, batches)
        self.classes_ = classes
        return self

    def _label(self, y: Any) -> tuple[list[Variable], np.ndarray]:
        classes, codes = np.unique(_classes_of(y), return_inverse=True)
        return [DiscreteVariable("y", [*map(str, _as_given(classes, self.target_class))])], codes

    def _learner(self, target: str | None) -> BagLearner:
        options: dict[str, Any] = changed(self) | {
            "target_class": target,
            "max_rules": self.max_rules,
        }
        if self.max_rules == 1:
            return MOG3PMILearner(**{k: v for k, v in options.items() if k != "max_rules"})
        if odd := sorted(options.keys() - RuleEnsembleLearner().params.keys()):
            raise MILError(f"{listed(odd)} is for a single rule. Leave it out, or set max_rules=1.")
        return RuleEnsembleLearner(**options)

    def predict_proba(self, X: Sequence[Any]) -> np.ndarray:
        """Those of a single rule are graded scores, and not calibrated."""
        bags = self._new_bags(X)
        return self.model_(bags, self.model_.Probs)

    def predict(self, X: Sequence[Any]) -> np.ndarray:
        best = self.predict_proba(X).argmax(axis=1)
        return self.classes_[best]

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        estimator = super()._from_state(upgraded(state, version), version)
        if "model_" in state and "feature_names_in_" not in state:  # the first release had none
            names = [var.name for var in estimator.model_.features]
            if not all(re.fullmatch(r"x\d+", name) for name in names):
                estimator.feature_names_in_ = np.array(names, object)
        return estimator


@with_options
class MOG3PMIRegressor(WeighingOptions, RegressorMixin, _BagEstimator):
    """The same for labels that are numbers, with the options of `RuleRegressionLearner`. A label
    that is NaN is left out. For survival, `y` has two columns, the time and the event, or is
    scikit-survival's structured array; then the predictions are log relative hazards."""

    stored_kind = "regressor"
    format_version = 2

    def fit(self, X: Sequence[Any], y: Any, *, groups: Any = None, batches: Any = None) -> Self:
        return self._fit(RuleRegressionLearner(**self.get_params()), X, y, groups, batches)

    def score(self, X: Sequence[Any], y: Any, sample_weight: Any = None) -> float:
        """R² or, for survival, the concordance."""
        (time, *event), values = self._label(y)
        if not event:
            return super().score(X, y, sample_weight)
        label = label_for(time, signed_times(*values.T))
        return label[label.known].score(self.predict(X)[label.known])

    def _label(self, y: Any) -> tuple[list[Variable], np.ndarray]:
        if len(names := getattr(getattr(y, "dtype", None), "names", None) or ()) == 2:
            y = np.column_stack([y[n] for n in sorted(names, key=lambda n: y.dtype[n].kind == "b")])
        try:
            y = np.array(y if np.shape(y)[1:] == (2,) else column_or_1d(y), float)
        except ValueError as error:
            raise MILError(
                f"Give one number for each bag, or use MOG3PMIClassifier: {error}"
            ) from None
        y[np.isinf(y)] = np.nan
        if y.ndim == 1:
            return [ContinuousVariable("y")], y
        if (y[:, 0] < 0).any() or not np.isin(np.nan_to_num(y[:, 1]), (0, 1)).all():
            raise MILError("Two columns of y are a time from 0 up, and then an event of 0 or 1.")
        pair = [ContinuousVariable("time"), DiscreteVariable("event", ("0", "1"))]
        for var in pair:
            var.attributes[TIME_TO_EVENT] = var.name
        return pair, y

    def predict(self, X: Sequence[Any]) -> np.ndarray:
        bags = self._new_bags(X)
        return self.model_(bags)

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        return super()._from_state(upgraded_weighing(state, version), version)


def _as_given(classes: np.ndarray, target: Any) -> np.ndarray:
    """For probabilities, `cross_val_predict` numbers the classes from 0 before it fits, which would
    turn the rule to the other class. Only its own frame knows what they were."""
    frames = {frame.f_code.co_name: frame for frame, _ in traceback.walk_stack(None)}
    fit, caller = frames.get("_fit_and_predict"), frames.get("cross_val_predict")
    if fit is None or fit.f_locals.get("method") == "predict":
        return classes
    for value in caller.f_locals.values() if caller else ():
        if isinstance(value, LabelEncoder):
            return value.classes_[classes]
    if target is not None:
        raise MILError(
            "cross_val_predict has renumbered the classes, so target_class may name the wrong one. "
            "Call it without n_jobs, or give y as 0 and 1 and leave target_class out."
        )
    return classes


def _have_names(arrays: Sequence[Any]) -> bool:
    return any(isinstance(label, str) for label in getattr(arrays[0], "columns", ()))


def _classes_of(y: Any) -> np.ndarray:
    check_classification_targets(y := column_or_1d(y))
    return y


def _without(arrays: Sequence[Any], aside: Collection[str], fitted: Any = ()) -> list[Any]:
    """New bags may lack those columns. Without names, they are told by their places in the fit."""
    names = column_names(arrays[0]) if _have_names(arrays) else fitted
    if len(names) != arrays[0].shape[1]:
        return list(arrays)
    kept = [place for place, name in enumerate(names) if name not in aside]
    return [getattr(array, "iloc", array)[:, kept] for array in arrays]
