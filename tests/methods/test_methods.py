"""What the methods promise beyond the contract of every learner."""

import pickle
import pickletools
from functools import cache

import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable

from orangecontrib.mil import MILError, MILWarning, make_bags, methods
from orangecontrib.mil.methods import encoding, points
from tests.cases import accuracy, bags_of, rows_of
from tests.planted import easy

LEARNERS = [getattr(methods, name)() for name in methods.__all__] + [
    methods.MITreeLearner(variant="RELIC"),
    methods.MISVMLearner(variant="mi-SVM"),
    methods.BagKernelLearner(kernel="summary"),
    methods.BagKernelLearner(kernel="regions"),
]
TRAIN, FRESH = bags_of(*easy()), bags_of(*easy(seed=1))
every = pytest.mark.parametrize("learner", LEARNERS, ids=repr)
pytestmark = pytest.mark.usefixtures("brief_ensembles", "brief_methods")


@cache
def model_of(learner):
    return learner(TRAIN)


@every
def test_a_bags_score_does_not_depend_on_the_bags_beside_it(learner):
    model = model_of(learner)
    assert accuracy(model, FRESH) >= 0.75
    together = model.bag_scores(FRESH)
    np.testing.assert_allclose(model.bag_scores(FRESH[[7, 2]]), together[[7, 2]], atol=1e-3)
    assert model(FRESH[:0], model.Probs).shape == (0, 2)


@every
def test_a_saved_model_names_no_bag_and_no_class_of_scikit_learn(learner):
    saved = pickle.dumps(model_of(learner))
    texts = [value for _, value, _ in pickletools.genops(saved) if isinstance(value, str)]
    assert not [text for text in texts if text.startswith(("b000", "row ", "sklearn", "scipy"))]
    assert {text for text in texts if "orangecontrib" in text} == {"orangecontrib.mil.storage"}


@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("learner", [each for each in LEARNERS if each.title != "Blend"], ids=repr)
def test_units_do_not_matter_up_to_the_largest_numbers(learner):
    def rescaled(seed):
        arrays, labels = easy(seed=seed)
        return bags_of(np.array(arrays) * [1e307, 1e-300, 1] + [0, 0, 1.7e9], labels)

    assert accuracy(learner(rescaled(0)), rescaled(1)) >= accuracy(model_of(learner), FRESH) - 0.05


def test_large_bags_are_sampled_with_a_warning_but_every_instance_is_scored():
    learner = methods.BagKernelLearner()
    learner.most_instances = 100
    with pytest.warns(
        MILWarning, match="sample of 2 instances from each larger bag, here 40 of 40"
    ):
        model = learner(TRAIN)
    assert len(model._own("kernel").instances) == 80
    assert len(model.instance_scores(FRESH)) == 160
    assert model.bag_scores(FRESH[5:9]) == pytest.approx(model.bag_scores(FRESH)[5:9], abs=1e-4)


@pytest.mark.parametrize(
    "learner",
    [
        methods.DissimilarityLearner(),
        *(methods.BagKernelLearner(kernel=each) for each in ("set", "summary")),
    ],
    ids=repr,
)
def test_many_bags_are_compared_with_a_few_landmarks(learner, monkeypatch):
    monkeypatch.setattr(points, "MOST_LANDMARKS", 30)
    few, many = (learner(bags_of(*easy(n_bags))) for n_bags in (100, 400))
    assert len(pickle.dumps(many._own("weights"))) == len(pickle.dumps(few._own("weights")))
    assert accuracy(many, FRESH) >= 0.9


def test_too_many_bags_are_refused_before_any_work():
    many, reports = TRAIN[np.arange(20_001) % 40], []
    with pytest.raises(MILError, match="at most 20,000 bags, and these are 20,001"):
        methods.DissimilarityLearner()(many, lambda *report: reports.append(report))
    assert [done for done, *_ in reports] == [0]


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (methods.MISVMLearner, {"variant": "mi-svm"}),
        (methods.CitationKNNLearner, {"references": 0}),
        (methods.BayesianKNNLearner, {"distance": "nearest"}),
        (methods.InstanceForestLearner, {"trees": 10.5}),
    ],
)
def test_a_bad_option_is_named(kind, options):
    with pytest.raises(MILError, match=f"{next(iter(options))} must be"):
        kind(**options)


def texts(seed):
    """One post in each positive bag has some of the last ten of 60 words."""
    rng, labels = np.random.default_rng(seed), np.arange(40) % 2
    counts = rng.random((40, 3, 60)) < np.r_[[0.1] * 50, [0] * 10]
    counts[1::2, 0, 50:] = rng.random((20, 10)) < 0.7
    words = [ContinuousVariable(f"w{i}") for i in range(60)]
    for word in words:
        word.attributes["bow-feature"] = True
    return make_bags(rows_of(2 * counts, labels, words).to_sparse(), by="bag")


def test_on_words_citation_knn_compares_terms_and_rules_say_contains():
    train, fresh = texts(0), texts(1)
    assert methods.CitationKNNLearner()(train).distance == "terms"
    assert "CONTAINS" in str(methods.MITreeLearner()(train))
    assert accuracy(methods.DissimilarityLearner()(train), fresh) > 0.85


def test_rare_words_and_rare_categories_are_left_out_with_a_warning(monkeypatch):
    monkeypatch.setattr(encoding, "MOST_SPARSE_FEATURES", 10)
    monkeypatch.setattr(encoding, "MOST_VALUES", 2)
    with pytest.warns(MILWarning, match="Of the 60 sparse features, this method uses the 10"):
        model = methods.DissimilarityLearner()(texts(0))
    assert len(model.used_features) == 10 and accuracy(model, texts(1)) > 0.7
    codes = np.array([3, 1, 3, 1, 3, 1, 0, 2]).reshape(8, 1, 1)
    bags = bags_of(codes, np.arange(8) % 2, [DiscreteVariable("kind", tuple("abcd"))])
    with pytest.warns(MILWarning, match='2 commonest values of "kind"'):
        model = methods.DissimilarityLearner()(bags)
    assert model._own("encoding").columns == (("kind", "b"), ("kind", "d"))


def test_categories_are_read_by_name_and_alike_in_training_and_later():
    codes = np.array([0, 1, 2, np.nan] * 5).reshape(10, 2, 1)
    one = bags_of(codes, np.arange(10) % 2, [DiscreteVariable("site", tuple("abc"))])
    other = bags_of(2 - codes, np.arange(10) % 2, [DiscreteVariable("site", tuple("cba"))])
    model = methods.DissimilarityLearner()(one)
    (read,) = model._own("encoding").read(model.info, other)
    np.testing.assert_array_equal(read.x, model._own("instances"))
