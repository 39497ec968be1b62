"""What holds for every learner and its models. A new learner adds one line to `LEARNERS`."""

import copy
import pickle
import re
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from types import ModuleType

import numpy as np
import pytest
from Orange.data import DiscreteVariable
from Orange.evaluation import AUC, CA, CrossValidation

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    RuleEnsembleLearner,
    cross_validate_front,
    make_bags,
    methods,
    unpack_bags,
)
from tests.cases import accuracy, bags_of, rows_of, table_b
from tests.planted import easy

guide = sys.modules["architecture"] = ModuleType("architecture")
text = (Path(__file__).parents[2] / "docs" / "architecture.md").read_text(encoding="utf-8")
exec(re.search(r"```python\n(.*?class PeakLearner.*?)```", text, re.DOTALL)[1], vars(guide))

LEARNERS = {
    "refined": MOG3PMILearner(),
    "published": MOG3PMILearner(search="published", population_size=200, generations=20),
    "scorecard": RuleEnsembleLearner(max_rules=3),
    "ensemble": RuleEnsembleLearner(),
    "example": guide.PeakLearner(),
    "apr": methods.APRLearner(),
    "multinst": methods.MultInstLearner(),
    "tree": methods.MITreeLearner(),
    "relic": methods.MITreeLearner(variant="RELIC"),
    "ripper": methods.MIRipperLearner(),
    "diverse density": methods.DiverseDensityLearner(starts=10),
    "em-dd": methods.EMDDLearner(starts=8),
    "mi-svm": methods.MISVMLearner(),
    "attention": methods.AttentionLearner(steps=30),
    "forest": methods.InstanceForestLearner(trees=10),
    "citation": methods.CitationKNNLearner(),
    "bayesian": methods.BayesianKNNLearner(),
    "miles": methods.MILESLearner(),
    "kernel": methods.BagKernelLearner(),
    "dissimilarity": methods.DissimilarityLearner(),
    "blend": methods.BlendLearner(),
}
WITHOUT_CHANCE = {
    LEARNERS[name]
    for name in ("example", "apr", "multinst", "tree", "relic", "ripper", "citation", "bayesian")
}
# These weigh every feature alike, so that a few dozen bags leave them some errors.
ROUGH = {
    LEARNERS[name]
    for name in ("mi-svm", "forest", "citation", "bayesian", "miles", "kernel", "dissimilarity")
}

pytestmark = [
    pytest.mark.parametrize("learner", LEARNERS.values(), ids=LEARNERS),
    pytest.mark.usefixtures("brief_ensembles", "brief_methods"),
]
TRAIN, FRESH = bags_of(*easy()), bags_of(*easy(seed=1))


@cache
def model_of(learner):
    return learner(TRAIN)


def answers(model, bags):
    return str(model), model(bags, model.Probs).tolist()


def test_it_predicts_new_bags_with_probabilities_that_bear_out_its_answers(learner):
    model = model_of(learner)
    values, probabilities = model(FRESH, model.ValueProbs)
    assert values.tolist() == FRESH.Y.tolist() == probabilities.argmax(axis=1).tolist()
    assert probabilities.min() >= 0
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)
    np.testing.assert_allclose(model.bag_scores(FRESH), probabilities[:, 1])
    assert model(FRESH[3]) == 1


def test_instance_scores_if_any_put_the_planted_instance_first(learner):
    scores = model_of(learner).instance_scores(FRESH)
    assert scores is None or not scores.reshape(40, 4)[1::2].argmax(axis=1).any()


def test_its_tables_of_bags_and_instances_agree_with_its_answers(learner):
    model, bags = model_of(learner), FRESH[::-1]
    described, instances = model.describe_bags(bags), model.describe_instances(bags)
    assert described.get_column("bag").tolist() == bags.get_column("bag").tolist()
    assert described.get_column("Prediction").tolist() == model(bags).tolist()
    np.testing.assert_allclose(described.get_column("Score"), model(bags, model.Probs)[:, 1])
    assert (described.Y.tolist(), set(described.get_column("Instances"))) == (bags.Y.tolist(), {4})
    assert instances.ids.tolist() == unpack_bags(FRESH).ids.reshape(40, 4)[::-1].ravel().tolist()
    if (scores := model.instance_scores(bags)) is not None:
        np.testing.assert_allclose(instances.get_column("Score"), scores)
        matches = instances.get_column("Match") == 1
        assert scores[matches].min(initial=np.inf) > scores[~matches].max()


@pytest.mark.parametrize(
    "again", [copy.copy, copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))]
)
def test_copies_and_pickles_give_the_same_answers(learner, again):
    model, twin = model_of(learner), again(learner)
    assert (type(twin), twin.params, twin.name) == (type(learner), learner.params, learner.name)
    assert answers(again(model), FRESH) == answers(twin(TRAIN), FRESH) == answers(model, FRESH)


def test_a_users_subclass_stays_theirs_with_options_of_its_own(learner):
    class Mine(type(learner)):
        def __init__(self, note="", **options):
            super().__init__(**options)
            self.note = note

    mine = Mine("mine", **learner.params)
    twin = copy.deepcopy(mine)
    assert (type(twin), twin.params) == (Mine, learner.params | {"note": "mine"})
    model = twin(TRAIN)
    assert type(copy.deepcopy(model).learner) is Mine
    assert model(FRESH, model.Probs).tolist() == answers(model_of(learner), FRESH)[1]


def test_a_random_stream_serves_as_a_seed(learner):
    one, other, third = (type(learner)(random_state=np.random.RandomState(n)) for n in (0, 0, 1))
    assert one.random_state == other.random_state != third.random_state
    assert pickle.loads(pickle.dumps(one)).params == other.params


def test_tools_that_vary_the_bags_columns_are_refused(learner):
    """Orange3-Explain 0.6 begins so: `_check_model` in inspection.py, and explainer.py."""
    with pytest.raises(MILError, match="cannot explain it"):
        model_of(learner).data_to_model_domain(FRESH)


def test_a_seed_repeats_also_in_threads_and_another_seed_differs(learner, musk):
    other = type(learner)(**learner.params | {"random_state": 1})
    bags = musk[::2]
    with ThreadPoolExecutor(3) as pool:
        first, again, different = pool.map(
            lambda fit: answers(fit(bags), bags), [learner, learner, other]
        )
    assert first == again
    assert (first == different) == (learner in WITHOUT_CHANCE)


def test_missing_values_and_unseen_categories_get_an_answer(learner):
    def bags(sites, seed):
        arrays, labels = easy(seed=seed)
        for bag in arrays:
            bag[:, 1], bag[1, 0], bag[2, 1:] = np.floor(bag[:, 1] * len(sites)), np.nan, np.nan
        arrays[0][:] = np.nan
        return bags_of(arrays, labels, ["x", DiscreteVariable("site", sites), "noise"])

    model, fresh = learner(bags(("a", "b"), 0)), bags(("c", "b", "a"), 1)
    assert np.isfinite(model(fresh[1:], model.Probs)).all()
    assert accuracy(model, fresh[1:]) > (0.8 if learner in ROUGH else 0.9)


def test_it_is_cross_validated_by_orange_and_by_us(learner):
    results = CrossValidation(k=2)(TRAIN, [learner])
    assert results.failed == [False]
    assert min(CA(results)[0], AUC(results)[0]) >= (0.75 if learner in ROUGH else 1)
    ours = cross_validate_front(learner, TRAIN, folds=2)
    assert ours.chosen.accuracy > (0.7 if learner in ROUGH else 0.9)
    assert ours.feature_frequency["f0"] == 1


def test_reordering_the_class_values_changes_nothing(learner):
    arrays, labels = easy()
    one, other = bags_of(arrays, labels), bags_of(arrays, 1 - labels, classes=("yes", "no"))
    models = learner(one), learner(other)
    assert str(models[0]) == str(models[1])
    assert accuracy(models[0], other) == accuracy(models[1], one) == 1


def test_sparse_rows_give_the_answers_of_dense_ones(learner):
    rows = rows_of(*easy())
    dense, sparse = make_bags(rows, by="bag"), make_bags(rows.to_sparse(), by="bag")
    models = learner(dense), learner(sparse)
    assert str(models[0]) == str(models[1])
    np.testing.assert_allclose(models[0](sparse, 1), models[1](dense, 1))


def test_unlabelled_bags_are_left_out_but_predicted(learner):
    arrays, labels = easy()
    bags = bags_of(arrays, np.where(np.arange(40) < 30, labels, np.nan))
    assert str(learner(bags)) == str(learner(bags[:30]))
    assert learner(bags)(bags[30:]).tolist() == labels[30:].tolist()


def test_one_positive_bag_one_row_per_bag_and_idle_columns_work(learner):
    rows = [[[float(i == 0) * 9 + i / 10, 7, np.nan]] for i in range(12)]
    bags = bags_of(rows, np.arange(12) == 0)
    scores = learner(bags)(bags, 1)[:, 1]
    assert scores.argmax() == 0


def test_an_exception_from_the_callback_cancels(learner, musk):
    seen = []

    def callback(done, status=""):
        seen.append(done)
        if done > 0.3:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        learner(musk, callback)
    assert seen[0] == 0 and 0.3 < seen[-1] < 0.7


def test_three_classes_get_a_model_each(learner):
    arrays, labels = easy(60)
    labels[1::4] = 2
    for bag in arrays[1::4]:
        bag[0, :2] = 0.5, 6
    for bag in arrays[::2]:
        bag[0, 2] = 6
    bags = bags_of(arrays, labels, classes=("a", "b", "c", "declared only"))
    model = learner(bags)
    assert list(model.per_class) == ["a", "b", "c", "declared only"]
    assert model.per_class["c"].target_class == "c"
    assert model.per_class["c"](bags).tolist() == (labels == 2).tolist()
    assert accuracy(model, bags) == 1
    np.testing.assert_allclose(model(bags, model.Probs).sum(axis=1), 1)
    assert not model(bags, model.Probs)[:, 3].any()
    with pytest.raises(MILError, match="per_class"):
        getattr(model, "witnesses", model.bag_scores)(bags)


@pytest.mark.parametrize(
    ("make", "cure"),
    [
        (table_b, "through MIL Data, or call make_bags"),
        (lambda: bags_of(*easy())[:0], "no rows"),
        (lambda: bags_of(*easy())[::2], 'All labelled bags are "no"'),
        (lambda: bags_of([[[1]], [[1]]], [0, 1]), "constant"),
        (lambda: [np.ones((2, 2))], "MOG3PMIClassifier"),
    ],
)
def test_unusable_data_gets_a_message_that_says_what_to_do(learner, make, cure):
    with pytest.raises(MILError, match=cure):
        learner(make())
