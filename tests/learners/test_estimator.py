"""What scikit-learn expects is in its glossary, under "feature_names_in_" and "random_state", and
in `_check_feature_names` of sklearn/utils/validation.py, whose words our messages keep."""

import pickle
import warnings
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from orangecontrib.mil import (
    MILError,
    MILWarning,
    MOG3PMIClassifier,
    MOG3PMILearner,
    MOG3PMIRegressor,
)
from tests import planted, studies


def test_it_has_the_learners_options_and_clones():
    options = MOG3PMILearner().params
    del options["preprocessors"]
    estimator = clone(MOG3PMIClassifier(max_conditions=2))
    assert estimator.get_params() == options | {"max_conditions": 2, "max_rules": 1}
    assert is_classifier(estimator)
    with pytest.raises(NotFittedError):
        estimator.predict([np.ones((1, 1))])


def test_a_grid_search_over_ragged_bags_finds_the_length_that_is_needed():
    bags, labels = planted.box(np.random.default_rng(0), 120, n_features=3)
    search = GridSearchCV(MOG3PMIClassifier(), {"max_conditions": [1, 4]}, cv=3).fit(bags, labels)
    assert search.best_params_ == {"max_conditions": 4}
    assert search.best_score_ > 0.9


@pytest.mark.parametrize(
    "form", [list, np.array, lambda b: [x.tolist() for x in b], lambda b: [*map(sp.csr_matrix, b)]]
)
@pytest.mark.parametrize("classes", [[-1, 1], [False, True], [2.0, 10.0], ["inactive", "active"]])
def test_labels_come_back_as_they_were_given(form, classes):
    bags, labels = planted.easy()
    y = np.array(classes)[labels]
    estimator = pickle.loads(pickle.dumps(MOG3PMIClassifier().fit(form(bags), y)))
    assert estimator.predict(form(bags)).tolist() == y.tolist()
    assert estimator.model_.target_class == str(classes[1])
    assert estimator.model_.rule.features == ("x0",)
    assert estimator.classes_[estimator.predict_proba(bags).argmax(axis=1)].tolist() == y.tolist()


def test_data_frames_keep_their_names_and_categories():
    bags, labels = planted.category(np.random.default_rng(0))
    frames = [pd.DataFrame(bag, columns=["site", "x", "noise"]) for bag in bags]
    frames = [f.assign(site=f["site"].map(dict(enumerate("abcdef")))) for f in frames]
    estimator = MOG3PMIClassifier().fit(frames, labels)
    assert 'site = "c"' in str(estimator.model_.rule)
    assert estimator.score([f.iloc[:, ::-1] for f in frames], labels) == 1
    assert cross_val_score(estimator, frames, labels, cv=2, scoring="roc_auc").min() > 0.95


@pytest.mark.parametrize(
    ("bags", "cause"),
    [
        ([np.ones(3), np.ones(3)], "2-D array"),
        ([np.ones((1, 2)), np.ones((0, 2))], "Bag 1 has the shape"),
        ([np.ones((1, 2)), np.ones((1, 3))], "Bag 1 has 3 features, not 2"),
        ([[["a"]], [["b"]]], "data frames"),
        ([np.ones((1, 2))], "1 bags and 2 labels"),
        ([pd.DataFrame({"a": [1], "b": [2]}), pd.DataFrame({"a": [1], "c": [2]})], '"b" and "c"'),
        ([pd.DataFrame({"a": [1], "b": [2]}), pd.DataFrame({"a": [1]})], 'bags 0 and 1 has "b"'),
        ([pd.DataFrame([[1, 2]], columns=["a", "a"])] * 2, 'Several columns are named "a"'),
    ],
)
def test_malformed_bags_are_refused(bags, cause):
    with pytest.raises(MILError, match=cause):
        MOG3PMIClassifier().fit(bags, [0, 1])


def moment(x):
    return datetime(2024, 1, 1) + timedelta(minutes=round(x * 200))


@pytest.mark.parametrize(
    "stored",
    [
        lambda x: x.map(moment),
        lambda x: x.map(moment).dt.as_unit("s"),
        lambda x: x.map(moment).dt.tz_localize(UTC).dt.tz_convert(f"Etc/GMT+{len(str(x[0])) % 9}"),
        lambda x: x.map(moment).dt.time,
        lambda x: x.map(moment).dt.to_period("min"),
        lambda x: x.map(lambda v: moment(v * 1440)).dt.date,
        lambda x: pd.to_timedelta(x, unit="h"),
        lambda x: x.map(lambda v: Decimal(f"{v:.4f}")),
        lambda x: x.map(lambda v: Fraction(v) if v < 0.5 else Decimal(v) if v < 1 else v),
        lambda x: x.astype("Float32"),
    ],
)
def test_times_and_exact_numbers_are_numbers_however_a_frame_holds_them(stored):
    def frames(seed):
        bags, labels = planted.easy(seed=seed)
        columns = [stored(pd.Series(bag[:, 0])) for bag in bags]
        return [pd.DataFrame({"x": x.where([True, True, True, False])}) for x in columns], labels

    estimator, (fresh, labels) = MOG3PMIClassifier().fit(*frames(0)), frames(1)
    assert estimator.model_.features[0].is_continuous
    assert estimator.score(fresh, labels) == 1
    with pytest.warns(UserWarning, match="does not have valid feature names"):
        assert estimator.score([frame.to_numpy() for frame in fresh], labels) == 1


def test_a_rule_on_a_frames_times_reads_as_a_time():
    frames = [pd.DataFrame({"seen": [datetime(2024, 3, day)]}) for day in range(1, 21)]
    estimator = MOG3PMIClassifier().fit(frames, np.arange(20) >= 10)
    assert str(estimator.model_.rule).startswith("ANY instance: seen >= 2024-03-1")


@pytest.fixture(scope="module")
def named():
    bags, labels = planted.easy()
    frames = [pd.DataFrame(bag, columns=["c", "a", "b"]) for bag in bags]
    return MOG3PMIClassifier().fit(frames, labels), frames, labels


def test_names_on_one_side_only_give_a_warning_and_columns_go_by_place(named):
    estimator, frames, labels = named
    arrays = [frame.to_numpy() for frame in frames]
    assert estimator.feature_names_in_.tolist() == ["c", "a", "b"]
    with pytest.warns(UserWarning, match="X does not have valid feature names"):
        assert estimator.score(arrays, labels) == 1
    again = pickle.loads(pickle.dumps(estimator)).fit(arrays, labels)
    assert not hasattr(pickle.loads(pickle.dumps(again)), "feature_names_in_")
    with pytest.warns(UserWarning, match="was fitted without feature names"):
        assert again.score(frames, labels) == 1
    with warnings.catch_warnings(action="error"):
        assert again.score([*map(pd.DataFrame, arrays)], labels) == 1


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda frame: frame.assign(d=1), 'Unseen at fit time: "d"'),
        (lambda frame: frame.drop(columns="b"), 'now missing: "b"'),
        (lambda frame: frame.rename(columns={"a": "A"}), "names should match"),
        (lambda frame: frame.to_numpy()[:, :2], "X has 2 features, but .* is expecting 3"),
    ],
)
def test_new_bags_with_other_columns_are_refused_even_if_the_rule_needs_none(named, change, cause):
    estimator, frames, _ = named
    with pytest.raises(ValueError, match=cause):
        estimator.predict([*map(change, frames)])


@pytest.mark.filterwarnings("ignore:X does not have valid")
@pytest.mark.parametrize(("values", "dtype"), [((False, True), float), (("a", "b"), object)])
def test_categories_of_the_fit_are_found_in_arrays(values, dtype):
    labels = np.arange(12) % 2
    frames = [pd.DataFrame({"kind": [values[0], values[y]], "x": 1.0}) for y in labels]
    estimator = MOG3PMIClassifier().fit(frames, labels)
    assert estimator.score([frame.to_numpy(dtype) for frame in frames], labels) == 1


def test_an_estimator_stored_without_names_gets_them_back(named):
    estimator, frames, labels = named
    old = pickle.loads(pickle.dumps(estimator))
    del old.feature_names_in_
    opened = pickle.loads(pickle.dumps(old))
    assert opened.feature_names_in_.tolist() == ["c", "a", "b"]
    assert opened.score([frame.iloc[:, ::-1] for frame in frames], labels) == 1


@pytest.mark.parametrize("stream", [np.random.RandomState, np.random.default_rng])
def test_a_random_stream_is_drawn_from_at_each_fit(stream):
    def seeds(estimator):
        return [estimator.fit(*planted.easy()).model_.learner.random_state for _ in range(2)]

    estimator = MOG3PMIClassifier(random_state=stream(0))
    twin = clone(estimator)
    first, second = seeds(estimator)
    assert first != second and seeds(twin) == [first, second]


def test_whole_numbers_stay_categories_though_each_frame_has_other_ones():
    frames = [pd.DataFrame({np.str_("kind"): pd.Categorical([1 + i % 3, 7])}) for i in range(12)]
    fitted = MOG3PMIClassifier().fit(frames, [i % 3 == 1 for i in range(12)])
    assert str(fitted.model_.rule) == 'ANY instance: kind = "2"'


def frames_of(frame):
    groups = [rows for _, rows in frame.groupby("bag")]
    return groups, [rows["ill"].iloc[0] for rows in groups]


@pytest.mark.parametrize("ids", [lambda n: n, lambda n: [f"unit {i}" for i in n]])
def test_it_learns_from_neither_the_id_nor_the_label_of_its_frames(ids):
    frame = studies.noise()
    bags, y = frames_of(frame.assign(bag=ids(studies.number(frame))))
    with pytest.warns(MILWarning, match='Left out "bag" and "ill"'):
        fitted = MOG3PMIClassifier().fit(bags, y)
    assert [var.name for var in fitted.model_.features] == ["a", "b"]
    assert [*fitted.predict([rows[["b", "a"]] for rows in bags])] == [*fitted.predict(bags)]
    with pytest.warns(MILWarning):
        assert MOG3PMIClassifier(features=["ill"]).fit(bags, y).score(bags, y) == 1


@pytest.mark.usefixtures("brief_ensembles")
@pytest.mark.parametrize("max_rules", [1, 3, None])
def test_it_learns_a_rule_a_scorecard_or_the_ensemble_and_gives_its_witnesses(max_rules):
    bags, y = planted.box(np.random.default_rng(0), 80, n_features=3)
    fitted = MOG3PMIClassifier(max_rules=max_rules, choose="balanced").fit(bags, y)
    assert fitted.model_.learner.params.get("max_rules", 1) == max_rules
    assert pickle.loads(pickle.dumps(fitted)).score(bags, y) > 0.85
    flags = fitted.witnesses(bags)
    assert [*map(len, flags)] == [*map(len, bags)]
    assert [each.any() for each in flags] == [*fitted.predict(bags)]
    with pytest.raises(MILError, match='"patience" is for a single rule'):
        MOG3PMIClassifier(max_rules=2, patience=3).fit(bags, y)


@pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")
def test_it_takes_a_design_and_finds_populations():
    bags, y = frames_of(studies.changing(12, size=200, B=4)[0])
    made = MOG3PMIClassifier().fit(bags, y, groups=np.arange(12) // 2, batches=np.arange(12) // 4)
    assert made.model_.info.provenance.is_paired and made.model_.info.provenance.batch
    assert made.find_populations(bags, y)[0].fold_change > 2
    with pytest.raises(MILError, match="nothing can tell"):
        made.fit(bags, y, batches=y)


def test_the_regressor_takes_survival_as_scikit_survival_holds_it():
    bags = [*np.random.default_rng(0).normal(size=(60, 4, 2))]
    times, events = np.exp([-bag[:, 0].max() for bag in bags]), np.arange(60) % 4 > 0
    y = np.rec.fromarrays([events, times], names="status,days")
    scores = cross_val_score(MOG3PMIRegressor(max_rules=2), bags, y, cv=2)
    assert scores.min() > 0.7
    columns = np.column_stack([times, events])
    assert [*cross_val_score(MOG3PMIRegressor(max_rules=2), bags, columns, cv=2)] == [*scores]
    with pytest.raises(MILError, match="a time from 0 up, and then an event"):
        MOG3PMIRegressor().fit(bags, columns[:, ::-1])
