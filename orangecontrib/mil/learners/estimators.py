"""Rules as scikit-learn estimators over lists of arrays or data frames."""

import re
import traceback
import warnings
from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Table, Variable
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.preprocessing import LabelEncoder
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, column_or_1d

from orangecontrib.mil.bags.arrays import bags_of_arrays, checked_arrays, column_names
from orangecontrib.mil.errors import MILError, MILWarning
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.learners.front import FrontOptions, MOG3PMILearner, upgraded
from orangecontrib.mil.learners.options import with_options
from orangecontrib.mil.learners.regression import RuleRegressionLearner
from orangecontrib.mil.learners.weighted import WeighingOptions, upgraded_weighing
from orangecontrib.mil.storage import Stored
from orangecontrib.mil.wording import listed


class _BagEstimator(Stored, BaseEstimator):
    def _fit(
        self, learner: BagLearner, X: Sequence[Any], class_var: Variable, y: np.ndarray
    ) -> Self:
        if len(X) != len(y):
            raise MILError(f"There are {len(X)} bags and {len(y)} labels. Give one for each bag.")
        arrays = checked_arrays(X)
        self.model_ = learner(bags_of_arrays(arrays, class_var, y))
        self.n_features_in_ = arrays[0].shape[1]
        self.__dict__.pop("feature_names_in_", None)
        if _have_names(arrays):
            self.feature_names_in_ = np.array(column_names(arrays[0]), object)
        return self

    def _new_bags(self, X: Sequence[Any]) -> Table:
        check_is_fitted(self)
        arrays = checked_arrays(X)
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
        if len(fitted) < self.n_features_in_:  # the first release kept no name of an empty column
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

    stored_kind = "estimator"
    format_version = 3

    def fit(self, X: Sequence[Any], y: Any) -> Self:
        y = column_or_1d(y)
        check_classification_targets(y)
        classes, codes = np.unique(y, return_inverse=True)
        given = _as_given(classes, self.target_class)
        names = [str(value) for value in given]
        if self.target_class in given.tolist():
            target = names[given.tolist().index(self.target_class)]
        elif self.target_class is None and len(given) == 2 and given.dtype.kind in "biuf":
            target = names[1]
        else:
            target = self.target_class
        learner = MOG3PMILearner(**self.get_params() | {"target_class": target})
        self._fit(learner, X, DiscreteVariable("y", names), codes)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Sequence[Any]) -> np.ndarray:
        """Graded scores, not calibrated probabilities."""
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
    that is NaN is left out."""

    stored_kind = "regressor"
    format_version = 2

    def fit(self, X: Sequence[Any], y: Any) -> Self:
        try:
            y = column_or_1d(y).astype(float)
        except ValueError as error:
            raise MILError(
                f"Give one number for each bag, or use MOG3PMIClassifier: {error}"
            ) from None
        y[np.isinf(y)] = np.nan
        return self._fit(RuleRegressionLearner(**self.get_params()), X, ContinuousVariable("y"), y)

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
