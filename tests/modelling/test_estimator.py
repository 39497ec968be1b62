import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from sklearn.base import clone, is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV, cross_val_score

from orangecontrib.mil import MILError, MOG3PMIClassifier, MOG3PMILearner
from tests import planted


def test_it_has_the_learners_options_and_clones():
    options = MOG3PMILearner().params
    del options["preprocessors"]
    estimator = clone(MOG3PMIClassifier(max_conditions=2))
    assert estimator.get_params() == options | {"max_conditions": 2}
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
    ],
)
def test_malformed_bags_are_refused(bags, cause):
    with pytest.raises(MILError, match=cause):
        MOG3PMIClassifier().fit(bags, [0, 1])
