"""The fast paths of the methods, each beside a plain oracle."""

import numpy as np
import pytest
from scipy.optimize import approx_fprime
from scipy.spatial.distance import cdist
from sklearn.linear_model import LogisticRegression

from orangecontrib.mil.methods import attention, bag_kernel, diverse_density, forest, knn, miles
from orangecontrib.mil.methods.dissimilarity import nearest
from orangecontrib.mil.methods.kernel_ridge import Spectrum
from orangecontrib.mil.methods.points import Points
from orangecontrib.mil.methods.readable import Cover, Side, Split, best_split
from orangecontrib.mil.metrics import calibration
from orangecontrib.mil.progress import SILENT
from orangecontrib.mil.tables import sampled_rows, size_limit


def drawn(seed, n_bags=9, n_columns=4):
    rng = np.random.default_rng(seed)
    offsets = np.r_[0, rng.integers(1, 6, n_bags).cumsum()]
    points = Points(rng.normal(0, 0.5, (offsets[-1], n_columns)).astype(np.float32), offsets)
    return points, np.split(points.x, offsets[1:-1]), np.arange(n_bags) % 2 == 0


@pytest.fixture(autouse=True)
def small_blocks(monkeypatch):
    monkeypatch.setattr("orangecontrib.mil.methods.points.CELLS_PER_BLOCK", 1)
    monkeypatch.setattr("orangecontrib.mil.methods.points.LEAST_ROWS", 7)
    monkeypatch.setattr(forest, "WALKS_PER_BLOCK", 50)
    monkeypatch.setattr(bag_kernel, "ROWS_PER_RUN", 30)
    monkeypatch.setattr(bag_kernel, "CELLS_PER_BLOCK", 200)
    monkeypatch.setattr("orangecontrib.mil.methods.readable.CELLS_PER_BLOCK", 60)


def test_distances_between_bags_are_as_defined():
    (one, ones, _), (other, others, _) = drawn(0), drawn(1, 6)

    def pairs(pool):
        return [[pool(cdist(a, b).min(1), cdist(a, b).min(0)) for b in others] for a in ones]

    expected = [pairs(lambda a, b, pool=pool: pool(a)) for pool in (np.mean, np.min, np.max)]
    np.testing.assert_allclose(nearest(one, other), expected, atol=1e-3)
    expected = {
        "minimal": pairs(lambda a, b: a.min()),
        "mean": pairs(lambda a, b: (a.mean() + b.mean()) / 2),
        "maximal": pairs(lambda a, b: max(*a, *b)),
    }
    there, back = (knn.directed(*pair, (*expected,)) for pair in [(one, other), (other, one)])
    for kind, values in expected.items():
        found = knn.undirected(kind, there[kind], back[kind])
        np.testing.assert_allclose(found, values, atol=1e-4)


def test_the_distance_of_terms_counts_the_ten_weightiest_that_two_instances_share():
    rising = np.arange(1.0, 21)
    bags = Points(np.array([rising, rising[::-1], np.roll(rising, 3), rising > 18]), np.arange(5))
    found = knn.directed(bags, bags, ("terms",))["terms"]
    np.testing.assert_allclose(found[0], [0, 1, 0.3, 0.8])


def test_references_and_citers_each_have_a_vote():
    places = np.array([0.0, 1, 2, 10])
    among = np.abs(places[:, None] - places) + np.diag([np.inf] * 4)
    new = np.abs(3.5 - places)[None]
    assert knn.votes(new, 2, knn.reach(among, 1)).tolist() == [[0, 1, 1, 1]]
    assert knn.votes(new, 1, knn.reach(among, 2)).tolist() == [[0, 0, 2, 1]]
    assert knn.log_odds(np.ones((1, 2)), np.array([True, False])) < 0


def test_the_set_kernel_is_the_normalised_sum_over_pairs():
    (one, ones, _), (other, others, _) = drawn(0), drawn(1, 6)
    kernel, _ = bag_kernel.SetKernel.of(other, 0, SILENT)

    def total(a, b):
        return np.exp(-2 * cdist(a, b, "sqeuclidean")).sum()

    expected = [[total(a, b) / (total(a, a) * total(b, b)) ** 0.5 for b in others] for a in ones]
    np.testing.assert_allclose(kernel(one)[1], expected, atol=1e-5)
    weights = np.arange(18.0).reshape(3, 6)
    expected = np.einsum("kbt,kt->b", kernel(one.alone), weights)
    np.testing.assert_allclose(kernel.instance_sums(one, weights), expected, atol=1e-3)


@pytest.mark.parametrize(
    "kind", [bag_kernel.SetKernel, bag_kernel.SummaryKernel, bag_kernel.RegionKernel]
)
def test_a_kernel_is_the_same_in_training_and_later_and_positive_definite(kind):
    points = drawn(0)[0]
    kernel, forms = kind.of(points, 0, SILENT)
    np.testing.assert_allclose(kernel(points.take(np.array([5, 2]))), forms[:, [5, 2]], 1e-4, 1e-5)
    assert np.linalg.eigvalsh(forms).min() > 0


def test_trees_as_arrays_answer_and_count_as_scikit_learns():
    (points, _, positive), (new, _, _) = drawn(0), drawn(1)
    aims, stream = points.spread(positive) * 1.0, np.random.RandomState(0)
    trees = [forest.extra_tree(points.x, aims, None, stream, max_depth=4) for _ in range(5)]
    plain = forest.Forest.of(trees)
    expected = np.mean([tree.predict(new.x).ravel() for tree in trees], axis=0)
    np.testing.assert_allclose(plain.answers(new.x), expected)
    paths = np.hstack([tree.decision_path(new.x).toarray() for tree in trees])
    np.testing.assert_array_equal(bag_kernel._counts(plain, new).toarray(), new.sum(paths))


def test_the_ridges_held_out_answers_are_those_of_refits_and_ignore_their_own_labels():
    x, aims = np.random.default_rng(0).normal(size=(12, 5)), np.resize([1.0, -1, -1], 12)
    folds = [np.arange(12) % 4 == k for k in range(4)]
    spectrum = Spectrum.of(x @ x.T)
    _, held_out = spectrum.solve(aims, 0.3, folds)
    kernel = (spectrum.vectors * spectrum.values) @ spectrum.vectors.T
    for fold in folds:
        dual = np.linalg.solve(kernel[~fold][:, ~fold] + 0.3 * np.eye(9), aims[~fold])
        np.testing.assert_allclose(held_out[fold], kernel[fold][:, ~fold] @ dual)
        np.testing.assert_allclose(spectrum.solve(aims + fold, 0.3, folds)[1][fold], held_out[fold])


def test_the_sparse_svm_reaches_its_optimum():
    x = np.random.default_rng(0).normal(size=(30, 8)).astype(np.float32)
    x, signs = x - x.mean(axis=0), np.sign(x[:, 0] - x[:, 1])
    weights, bias = miles.sparse_svms(x, signs, np.ones((30, 1), bool), np.full((8, 1), 4), SILENT)
    weights = weights[:, 0]
    pull = signs * np.maximum(1 - signs * (x @ weights + bias), 0) @ x
    assert 2 <= np.count_nonzero(weights) < 8
    np.testing.assert_allclose(pull[weights != 0], 4 * np.sign(weights[weights != 0]), atol=0.02)
    assert np.abs(pull[weights == 0]).max() < 4


def test_the_networks_gradients_are_those_of_their_loss():
    points, _, positive = drawn(0, n_columns=2)
    points, rng = Points(points.x.astype(float), points.offsets), np.random.default_rng(0)
    nets = {k: rng.normal(0, 0.3, v.shape) for k, v in attention.new_networks(2, 2, rng).items()}
    weights = rng.random((9, 2))
    for name, found in attention.gradients(nets, points, positive, weights).items():
        step = 1e-6 * rng.normal(size=found.shape)
        ends = [attention.forward(nets | {name: nets[name] + s}, points) for s in (step, -step)]
        losses = [np.logaddexp(0, e.log_odds) - positive[:, None] * e.log_odds for e in ends]
        change = (weights * (losses[0] - losses[1])).sum() / 2
        assert (found * step).sum() == pytest.approx(change, rel=1e-4)


def test_diverse_density_is_the_noisy_or_and_both_losses_have_their_derivatives():
    points, bags, positive = drawn(0)
    far = np.abs(points.x[:, 0]).astype(float) + 0.1
    none = np.array([np.prod(1 - np.exp(-np.abs(bag[:, 0]) - 0.1)) for bag in bags])
    loss, _ = diverse_density.noisy_or(far[:, None], points, positive)
    assert np.exp(-loss[0]) == pytest.approx(np.where(positive, 1 - none, none).prod(), rel=1e-4)
    for function, at in [
        (lambda d: diverse_density.noisy_or(d[:, None], points, positive), far),
        (lambda d: diverse_density.single_cause(d[:, None], positive), far[:9]),
    ]:
        expected = approx_fprime(at, lambda d, f=function: f(d)[0][0])
        np.testing.assert_allclose(function(at)[1][:, 0], expected, atol=1e-4)


@pytest.mark.parametrize("by_share", [False, True])
@pytest.mark.parametrize("seed", range(5))
def test_the_best_split_is_the_best_of_all(seed, by_share):
    points, _, positive = drawn(seed, 12)
    x = np.where(np.abs(points.x) > 0.8, np.nan, points.x.astype(float).round(1))
    shares = np.where(positive, np.nan, 1 / points.sizes) if by_share else None

    def worth(side):
        return side.positives - 0.7 * side.negatives

    def plainly(split):
        hits = points.sum(split.holds(x) * 1)
        counted = hits * shares if by_share else hits > 0
        return worth(Side((hits > 0)[positive].sum(), counted[~positive].sum()))

    found = best_split(x, Cover.of(points), positive, lambda b, a: (worth(b), worth(a)), shares)
    cuts = [(c, v) for c in range(4) for v in np.unique(x[:, c][~np.isnan(x[:, c])])[1:]]
    best = max(plainly(Split(c, v, above)) for c, v in cuts for above in (False, True))
    assert plainly(found) == pytest.approx(best)


def test_calibration_is_a_logistic_fit_that_never_turns_the_order():
    rng = np.random.default_rng(0)
    positive = rng.random(2000) < 0.3
    scores = 50 + 3 * (positive + rng.normal(size=2000)).round(1)
    plain = LogisticRegression(C=1e9, tol=1e-8).fit(scores[:, None], positive)
    expected = plain.coef_[0, 0], plain.intercept_[0]
    assert calibration(scores, positive) == pytest.approx(expected, rel=0.02)
    assert calibration(-scores, positive)[0] > 0


def test_only_the_largest_bags_are_sampled_and_alike_wherever_they_stand():
    sizes = np.array([2, 50, 5, 50])
    assert [size_limit(sizes, total) for total in (107, 106, 27, 8, 1)] == [107, 49, 10, 2, 1]
    rows = sampled_rows(np.r_[0, sizes.cumsum()], 10)
    assert rows[:2].tolist() == [0, 1] and len(rows) == 27
    assert (rows[17:] - rows[2:12] == 55).all()


@pytest.mark.parametrize("n_features", [2, 12])  # fewer and more than a fold has bags
def test_a_machine_on_features_is_the_machine_on_their_kernel(n_features):
    rng = np.random.default_rng(0)
    x, y, folds = rng.normal(size=(30, n_features)), rng.normal(size=30), np.arange(30) % 5
    folds = [folds == fold for fold in range(5)]
    (dual, held_out), (full_dual, expected) = (
        each.solve(y, 0.3, folds) for each in (Spectrum.of_features(x), Spectrum.of(x @ x.T))
    )
    np.testing.assert_allclose(held_out, expected, atol=1e-8)
    np.testing.assert_allclose(dual @ x, full_dual @ x, atol=1e-8)
