import pickle
import warnings

import numpy as np
import pytest
from Orange.preprocess import Discretize, Normalize
from Orange.preprocess.discretize import EqualFreq
from Orange.projection import PCA

from orangecontrib.mil import (
    MILWarning,
    MOG3PMILearner,
    RuleEnsembleLearner,
    cross_validate_front,
    make_bags,
    read_instances,
)
from orangecontrib.mil.learners.provenance import BagDigests
from tests.cases import bags_of
from tests.report.cases import model_of, potency_bags

pytestmark = pytest.mark.usefixtures("brief_ensembles")


def sized(*sizes):
    """Half of the instances of every second bag are high."""
    bags = [np.arange(size)[:, None] % 2 * (i % 2) + i / 100 for i, size in enumerate(sizes)]
    return bags_of(bags, np.arange(len(sizes)) % 2)


@pytest.mark.parametrize(
    "learner",
    [
        MOG3PMILearner(),
        RuleEnsembleLearner(max_rules=2),
        MOG3PMILearner(preprocessors=[Normalize()]),
        MOG3PMILearner(preprocessors=[Discretize(EqualFreq(2))]),
        MOG3PMILearner(preprocessors=[lambda rows: PCA(n_components=1)(rows)(rows)]),
    ],
)
def test_a_fit_that_uses_a_feature_which_gives_the_label_away_names_it(learner):
    with pytest.warns(MILWarning, match='label can be read from "pKi"'):
        learner(potency_bags())


def test_cross_validation_and_a_typed_rule_name_it_too():
    bags = potency_bags()
    with pytest.warns(MILWarning, match='"pKi"'):
        assert cross_validate_front(MOG3PMILearner(), bags, folds=2).chosen.accuracy > 0.9
    model = pickle.loads(pickle.dumps(model_of(bags, "noise > 0.5")))
    with warnings.catch_warnings(action="error"):
        model.with_rule("noise > 0.9")
    with pytest.warns(MILWarning, match='"pKi"'):
        model.with_rule("pKi > 6")


@pytest.mark.parametrize("size", [200, 5000])
def test_a_count_warns_on_bags_far_from_the_sizes_that_it_saw(size):
    model = model_of(sized(1000, 1200), "AT LEAST 300 instances: f0 > 0.5")
    for answer in (model, model.describe_bags):
        with pytest.warns(MILWarning, match=f"1 bag of {size:,} instances.*1,000 to 1,200"):
            answer(sized(1100, size))


@pytest.mark.parametrize(
    ("rule", "sizes"),
    [
        ("AT LEAST 300 instances: f0 > 0.5", (800, 1500)),
        ("AT LEAST 30% of instances: f0 > 0.5", (10, 9000)),
        ("f0 > 0.5", (10, 9000)),
    ],
)
def test_like_sizes_and_rules_that_do_not_count_get_no_warning(rule, sizes):
    model, bags = model_of(sized(1000, 1200), rule), sized(*sizes)
    with warnings.catch_warnings(action="error"):
        assert list(model(bags)) == [0, 1]


@pytest.mark.parametrize("n_constant", [0, 39])
def test_large_bags_are_told_again_even_if_few_features_differ(n_constant):
    x = np.random.default_rng(0).random((8, 1000, 40))
    x[..., :n_constant] = 0
    prints = BagDigests.of(bags_of(x[:6], [0, 1] * 3))
    assert list(prints.known(bags_of(x[4:, ::-1], [0, 1] * 2))) == [True, True, False, False]
    assert prints.n_copies == 0


def test_a_model_keeps_the_settings_that_were_in_force():
    model = MOG3PMILearner(generations=3, random_state=7, n_jobs=1)(sized(4, 4, 6, 6))
    settings = pickle.loads(pickle.dumps(model)).info.provenance.settings
    assert settings.items() >= {"generations": 3, "population_size": 150, "random_state": 7}.items()
    assert "n_jobs" not in settings


@pytest.mark.parametrize(("learned", "new"), [(5, None), (None, 5), (5, 150)])
def test_bags_on_another_scale_are_put_on_the_models_own(tmp_path, learned, new):
    for i in range(4):
        (tmp_path / f"s{i}.csv").write_text(
            f"label,a\n{i % 2},0.5\n{i % 2},{100 * (i % 2) + i + 3}\n"
        )

    def read(cofactor):
        return make_bags(read_instances(tmp_path, arcsinh=cofactor), label="label")

    model = MOG3PMILearner(generations=1)(read(learned))
    assert list(model(read(learned))) == [0, 1, 0, 1]
    np.testing.assert_allclose(model(read(new), model.Probs), model(read(learned), model.Probs))
