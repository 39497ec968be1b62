import copy
import pickle
import tracemalloc

import numpy as np
import pandas as pd
import pytest
import scipy.sparse as sp
from hypothesis import given, settings
from hypothesis import strategies as st
from Orange.classification import LogisticRegressionLearner, RandomForestLearner
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table
from Orange.evaluation import CA, CrossValidation
from Orange.preprocess import Discretize, Impute, Normalize
from Orange.projection import PCA

from orangecontrib.mil import MILError, load_dataset, make_bags, unpack_bags
from orangecontrib.mil.bags.table import (
    bag_cells,
    has_bags,
    id_columns,
    instance_table,
    instances_of,
    rule_features,
    unseen_columns,
)
from tests.helpers import contents, findings, four_bags, quiet_bags, read_text, rows_of


def peak_bytes(job):
    tracemalloc.start()
    try:
        return job(), tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def test_musk1_has_its_published_counts():
    rows = load_dataset("musk1")
    bags = make_bags(rows)
    assert rows.X.shape == (476, 166)
    assert [str(bag.get_class()) for bag in bags].count("musk") == 47
    assert len(bags) == 92


def test_planted2d_is_positive_exactly_when_a_point_is_in_the_box():
    for label, points in contents(make_bags(load_dataset("planted2d"))).values():
        inside = any(6 <= float(x) < 8 and 2 <= float(y) < 4 for x, y in points)
        assert inside == (label == "yes")


def test_shuffled_rows_give_the_same_bags_in_the_same_order():
    rows = four_bags()
    bags, shuffled = quiet_bags(rows), quiet_bags(rows[[5, 0, 7, 2, 1, 4, 3, 6]])
    assert list(contents(shuffled).items()) == list(contents(bags).items())
    assert contents(bags)["N1"] == ("no", [("1.0", "9.0"), ("9.0", "1.0")])


@pytest.mark.parametrize("role", ["attributes", "metas"])
@pytest.mark.parametrize(
    ("var", "column"),
    [(ContinuousVariable("bag"), [10, 2, 10]), (DiscreteVariable("bag", ["10", "2"]), [0, 1, 0])],
)
def test_an_id_of_any_role_and_type_is_never_a_feature(role, var, column):
    x = ContinuousVariable("x")
    rows = Table.from_numpy(Domain([x, var]), np.column_stack([[1, 2, 3], column]))
    if role == "metas":
        rows = rows.transform(Domain([x], metas=[var]))
    expected = [("2", (None, [("2.0",)])), ("10", (None, [("1.0",), ("3.0",)]))]
    assert list(contents(quiet_bags(rows)).items()) == expected


def test_an_id_of_several_columns_keeps_every_combination_apart(tmp_path):
    rows = read_text(tmp_path, "p,s,x\na / b,c,5\na,b / c,6\na,d,7\na,d,8\n")
    bags = quiet_bags(rows, by=["p", "s"])
    assert list(contents(bags)) == ['a / "b / c"', "a / d", '"a / b" / c']
    assert id_columns(bags) == ("p", "s")


@pytest.mark.parametrize("layout", ["C", "F", "sparse"])
@settings(max_examples=25)
@given(st.lists(st.integers(0, 5), min_size=1, max_size=30), st.integers(0, 1000))
def test_summaries_equal_those_of_pandas(layout, ids, seed):
    x = np.random.default_rng(seed).choice([0, 0, 0, -2, 1.5, 7, np.nan], (len(ids), 9))
    x[:, 0] = 1
    matrix = sp.csr_matrix(x) if layout == "sparse" else np.asarray(x, order=layout)
    bags = quiet_bags(rows_of(ids, matrix, names="abcdefghi"), summaries=["mean", "min", "max"])
    expected = pd.DataFrame(x).groupby(np.array(ids)).agg(["mean", "min", "max"])
    np.testing.assert_allclose(bags.to_dense().X, expected, atol=1e-12)


@pytest.mark.parametrize("layout", ["C", "F", "a view", "shuffled"])
def test_summaries_of_large_bags_among_small_ones_equal_those_of_pandas(layout):
    random = np.random.default_rng(0)
    ids = np.arange(5).repeat([3, 9001, 1, 20_000, 40])
    x = random.normal(size=(len(ids), 10))
    x[::7, 2] = x[:9004, 3] = np.nan
    ids = random.permutation(ids) if layout == "shuffled" else ids
    x = x[:, 1:] if layout == "a view" else np.array(x[:, 1:], order="F" if layout == "F" else "C")
    rows = rows_of(ids, x.copy(), names="abcdefghi")
    with rows.unlocked_reference():
        rows.X = x
    expected = pd.DataFrame(x).groupby(ids).agg(["mean", "min", "max"])
    np.testing.assert_allclose(quiet_bags(rows).X, expected, atol=1e-12)


def test_rows_that_are_grouped_already_need_little_memory_beside_their_copy():
    ids = np.array(["s2", "s1", "s3", "s4"], object).repeat(100_000)
    names = [f"f{i}" for i in range(30)]
    domain = rows_of("a", np.ones((1, 30)), [0], names=names).domain
    x = np.random.default_rng(0).random((len(ids), 30))
    rows = Table.from_numpy(domain, x, 1.0 * (ids < "s3"), ids[:, None])
    _, peak = peak_bytes(lambda: findings(quiet_bags(rows)))
    assert peak < 1.2 * x.nbytes


def test_categories_are_summarised_as_shares_of_all_instances(tmp_path):
    bags = quiet_bags(read_text(tmp_path, "bag,site\na,l\na,l\na,r\na,\nb,r\nb,r\n"))
    assert [var.name for var in bags.domain.attributes] == ["site = l (share)", "site = r (share)"]
    assert bags.X.tolist() == [[0.5, 0.25], [0, 1]]


def test_shares_add_up_over_more_rows_than_are_counted_at_once(monkeypatch):
    monkeypatch.setattr("orangecontrib.mil.bags.summaries._ROWS_AT_ONCE", 3)
    rows = four_bags().add_column(DiscreteVariable("c", "lr"), [0, 1, 1, 1, 0, 0, 1, 0])
    assert quiet_bags(rows).get_column("c = r (share)").tolist() == [0, 0.5, 0.5, 1]


def test_only_metas_that_a_whole_bag_shares_are_carried(tmp_path):
    rows = read_text(tmp_path, "bag,age,cell,x\na,50,5,3\na,50,6,4\nb,61,7,5\n")
    bags = quiet_bags(rows, ignore=["age", "cell"])
    assert bags.metas.tolist() == [["a", 50], ["b", 61]]
    assert [var.name for var in rule_features(bags)] == ["x"]
    assert unpack_bags(bags).get_column("cell").tolist() == [5, 6, 7]


def test_unpacking_gives_back_the_rows_with_their_bags_predictions():
    rows = four_bags()[[5, 0, 7, 2, 1, 4, 3, 6]]
    bags = quiet_bags(rows).add_column(ContinuousVariable("score"), [1, 2, 3, 4], to_metas=True)
    back = unpack_bags(bags)
    for part in ("X", "Y", "ids"):
        assert getattr(back, part).tolist() == getattr(rows, part).tolist()
    assert dict(back.metas.tolist()) == {"N1": 1, "N2": 2, "P1": 3, "P2": 4}
    assert not has_bags(back)
    assert contents(make_bags(back)) == contents(bags)


def test_chosen_instances_keep_their_row_ids_and_labels():
    rows = four_bags()
    chosen = instance_table(quiet_bags(rows), np.array([4, 6]))
    assert chosen.X.tolist() == [[9, 9], [8, 8]]
    assert chosen.ids.tolist() == rows.ids[[0, 2]].tolist()
    assert chosen.Y.tolist() == [1, 1]


def test_copied_rows_with_random_labels_are_predicted_near_chance():
    random = np.random.default_rng(0)
    x, y = random.random((60, 2)).repeat(10, axis=0), random.integers(0, 2, 60).repeat(10)
    bags = quiet_bags(rows_of(np.arange(60).repeat(10), x, y))
    results = CrossValidation(k=5)(bags, [RandomForestLearner(random_state=0)])
    assert len(results.actual) == 60
    assert 0.25 < CA(results)[0] < 0.75


def test_a_stock_model_computes_its_summaries_from_other_bags():
    rows = load_dataset("planted2d")
    bags = make_bags(Normalize()(rows))
    model = pickle.loads(pickle.dumps(LogisticRegressionLearner()(bags)))
    raw = make_bags(rows, summaries="min")
    np.testing.assert_allclose(model(raw, model.Probs), model(bags, model.Probs))


@pytest.mark.parametrize("preprocess", [Normalize(), Impute(), Discretize(remove_const=False)])
def test_rules_see_the_features_whose_summaries_survive(preprocess):
    bags = quiet_bags(four_bags())
    only_y = preprocess(bags.transform(Domain(bags.domain[3:4], metas=bags.domain.metas)))
    assert [var.name for var in rule_features(only_y)] == ["y"]
    assert unseen_columns(only_y) == ()


def test_components_of_summaries_are_unseen_by_rules():
    bags = quiet_bags(four_bags())
    projected = PCA(n_components=2)(bags)(bags)
    assert (rule_features(projected), unseen_columns(projected)) == ((), ("PC1", "PC2"))


@pytest.mark.parametrize("sparse", [False, True])
def test_bags_of_different_tables_are_stacked_by_names(tmp_path, sparse):
    first = read_text(tmp_path, "bag,x,site\na,3,l\na,4,r\nb,5,r\n")
    second = read_text(tmp_path, "site,bag,z,x\nm,c,9,6\nr,c,8,7\n")
    parts = [quiet_bags(rows.to_sparse() if sparse else rows) for rows in (first, second)]
    both = Table.concatenate([parts[0], parts[1].transform(parts[0].domain)])[[0, 2, 1]]
    assert contents(both) == {
        "a": (None, [("l", "3.0", "nan"), ("r", "4.0", "nan")]),
        "c": (None, [("m", "6.0", "9.0"), ("r", "7.0", "8.0")]),
        "b": (None, [("r", "5.0", "nan")]),
    }


def test_a_pickle_holds_each_instance_once_and_only_those_of_its_bags():
    rows = rows_of(
        np.arange(20_000) % 20, np.random.default_rng(0).random((20_000, 9)), names="abcdefghi"
    )
    bags = quiet_bags(rows)
    whole, tenth = pickle.dumps(bags), pickle.dumps(bags[:2])
    assert len(whole) < 1.5 * rows.X.nbytes
    assert len(tenth) < 0.15 * rows.X.nbytes
    assert contents(pickle.loads(tenth)) == contents(bags[:2])
    assert tenth.count(b"orangecontrib") == tenth.count(b"orangecontrib.mil.storage") == 1


def test_subsets_and_copies_of_bags_share_their_instances():
    bags = quiet_bags(four_bags())
    instances = instances_of(copy.deepcopy(bags[[3, 0]]))
    assert np.shares_memory(instances.table.X, instances_of(bags).table.X)
    assert instances.rows.tolist() == [2, 3, 4, 5]


def test_one_huge_bag_needs_no_padding():
    ids = np.r_[np.zeros(50_000, int), np.arange(1, 1001).repeat(2)]
    rows = rows_of(
        ids, np.random.default_rng(0).random((len(ids), 26)), names=[f"f{i}" for i in range(26)]
    )
    bags, peak = peak_bytes(lambda: quiet_bags(rows))
    assert len(bags) == 1001
    assert bags.X[0, 2::3].tolist() == rows.X[:50_000].max(axis=0).tolist()
    assert peak < 2 * rows.X.nbytes


def test_sparse_rows_give_the_same_bags_as_dense_ones():
    sparse = quiet_bags(four_bags().to_sparse())
    assert sp.issparse(sparse.X)
    assert contents(sparse) == contents(quiet_bags(four_bags()))


def test_sparse_rows_are_never_made_dense():
    x = sp.csr_matrix((np.ones(30_000), (np.arange(30_000), np.arange(30_000) % 499)))
    rows = rows_of(np.arange(30_000) // 100, x, names=[f"w{i}" for i in range(499)])

    def job():
        bags = pickle.loads(pickle.dumps(quiet_bags(rows)))
        return findings(bags), unpack_bags(bags)

    (_, back), peak = peak_bytes(job)
    assert (x != back.X).nnz == 0
    assert peak < 0.1 * 8 * 30_000 * 499


def test_a_job_that_cannot_fit_is_refused_with_its_size(monkeypatch):
    monkeypatch.setenv("ORANGE_MIL_MEMORY_GB", "0.0001")
    with pytest.raises(MILError, match=r"92 bags needs about 0.733 MB.*Use fewer"):
        make_bags(load_dataset("musk1"))


def test_bags_saved_as_text_say_how_to_keep_their_instances(tmp_path):
    quiet_bags(four_bags()).save(str(tmp_path / "bags.tab"))
    loaded = Table(str(tmp_path / "bags.tab"))
    assert not has_bags(loaded)
    for use in (bag_cells, quiet_bags):
        with pytest.raises(MILError, match=r"lost their instances.*\.pkl"):
            use(loaded)


def test_a_plain_table_is_sent_through_mil_data():
    with pytest.raises(MILError, match="through MIL Data, or call make_bags"):
        unpack_bags(four_bags())


def test_bags_without_features_still_have_a_summary():
    domain = Domain([], metas=[StringVariable("bag"), StringVariable("text")])
    bags = quiet_bags(Table.from_list(domain, [["a", "puck"], ["a", "goal"], ["b", "ice"]]))
    assert bags.X.tolist() == [[2], [1]]
    assert "no-features" in findings(bags)


@pytest.mark.parametrize(
    ("rows", "options", "message"),
    [
        (four_bags()[:0], {}, "no rows"),
        ([[1, 2]], {}, "not a list"),
        (quiet_bags(four_bags()), {}, "already a table of bags"),
        (four_bags(), {"by": None}, "Name the column"),
        (four_bags(), {"by": "z"}, 'no column "z". Choose from "bag"'),
        (four_bags(), {"by": "label"}, "both the bag id and the label"),
        (four_bags(), {"summaries": ["median"]}, "Summaries must be"),
        (four_bags(), {"mixed_labels": "first"}, '"majority"'),
        (four_bags(), {"target_class": "maybe"}, 'Choose from "no" and "yes"'),
        (four_bags(), {"group": "bag", "folds": 1}, "2 or more"),
    ],
)
def test_bad_arguments_are_refused_with_their_cure(rows, options, message):
    with pytest.raises(MILError, match=message):
        quiet_bags(rows, **options)
