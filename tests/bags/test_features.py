import pickle

import numpy as np
import pytest
import scipy.sparse as sp
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table
from Orange.preprocess import Continuize, Discretize, Impute, Normalize
from Orange.projection import PCA

from orangecontrib.mil import MILError
from orangecontrib.mil.bags.features import read_columns
from tests.helpers import four_bags, quiet_bags, read_text, rows_of

X, Y = four_bags().domain.attributes
TRANSFORMS = [Normalize(), Impute(), Discretize(), lambda t: PCA(n_components=2)(t)(t)]


def values(bags, features, optional=()):
    columns = read_columns(bags, features, optional).columns
    return {
        name: column.tolist()
        if isinstance(column, np.ndarray)
        else [None if np.isnan(code) else column.values[int(code)] for code in column.codes]
        for name, column in columns.items()
    }


def word(name, compute_value=None):
    var = ContinuousVariable(name, compute_value=compute_value, sparse=True)
    var.attributes["bow-feature"] = True
    return var


class Corpus(Table):
    def count_word(self):
        return np.array([text.count("puck") for text in self.get_column("text")], float)


def count_pucks(corpus):
    return corpus.count_word()


@pytest.mark.parametrize("sparse", [False, True])
def test_columns_come_bag_after_bag_also_for_no_bags_or_no_features(sparse):
    bags = quiet_bags(four_bags().to_sparse() if sparse else four_bags())[[2, 0]]
    assert values(bags, [Y]) == {"y": [9, 1, 1, 9]}
    assert values(bags[:0], [Y]) == {"y": []}
    assert read_columns(bags, []).offsets.tolist() == [0, 2, 4]


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_derived_features_are_computed_from_raw_instances(transform):
    prepared = transform(four_bags())
    features = pickle.loads(pickle.dumps(prepared.domain.attributes))
    computed = values(pickle.loads(pickle.dumps(quiet_bags(four_bags()))), features)
    for name, column in values(quiet_bags(prepared), prepared.domain.attributes).items():
        assert computed[name] == pytest.approx(column)


@pytest.mark.parametrize("transform", [lambda rows: rows, *TRANSFORMS])
def test_an_absent_feature_or_input_is_named(transform):
    features = transform(four_bags()).domain.attributes
    with pytest.raises(MILError, match='"y"'):
        read_columns(quiet_bags(rows_of("ab", [[1], [2]])), features)


def test_instances_normalised_in_another_way_are_refused():
    bags = quiet_bags(Normalize()(four_bags()[:5]))
    for features in ([X], Normalize()(four_bags()).domain.attributes):
        with pytest.raises(MILError, match="not been preprocessed"):
            read_columns(bags, features)


def test_a_transform_reads_categories_by_name(tmp_path):
    training = read_text(tmp_path, "bag,site\na,l\na,r\nb,r\nb,l\n")
    is_right = Continuize()(training).domain["site=r"]
    bags = quiet_bags(read_text(tmp_path, "bag,site\na,r\na,z\nb,r\nb,r\n"))
    np.testing.assert_equal(values(bags, [is_right])["site=r"], [1, np.nan, 1, 1])


def test_an_unseen_category_is_a_value_in_bags_of_any_source(tmp_path):
    first = quiet_bags(read_text(tmp_path, "bag,site\na,l\na,\nb,r\nb,l\n"))
    second = quiet_bags(read_text(tmp_path, "bag,site\nc,up\nc,down\nc,r\n"))
    bags = Table.concatenate([first, second.transform(first.domain)])[[0, 2, 1]]
    site = DiscreteVariable("site", ["r", "l"])
    assert values(bags, [site]) == {"site": ["l", None, "up", "down", "r", "r", "l"]}


def test_a_column_that_orange_typed_otherwise_is_matched_by_name(tmp_path):
    bags = quiet_bags(read_text(tmp_path, "bag,x,flag\na,1,0\na,2,1\nb,2,2\n"))
    flag = DiscreteVariable("flag", ["0.0", "1.0"])
    assert values(bags, [X, flag]) == {"x": [1, 2, 2], "flag": ["0.0", "1.0", "2"]}


def test_a_column_of_the_wrong_kind_is_named(tmp_path):
    bags = quiet_bags(read_text(tmp_path, "bag,x,site\na,low,3\na,low,4\nb,high,5\n"))
    with pytest.raises(MILError, match=r'"x" should hold numbers'):
        read_columns(bags, [X])
    with pytest.raises(MILError, match='"site" is numeric'):
        read_columns(bags, [DiscreteVariable("site", ["l", "r"])])


def test_a_word_that_new_text_lacks_is_not_contained():
    domain = Domain([word("goal", len)], metas=[StringVariable("bag")])
    rows = Corpus.from_numpy(domain, sp.csr_matrix([[2.0], [0]]), metas=[["a"], ["b"]])
    words = [word("goal", count_pucks), word("puck", count_pucks), word("bag", count_pucks)]
    assert values(quiet_bags(rows), words, {"goal", "puck", "bag"}) == {
        "goal": [2, 0],
        "puck": [0, 0],
        "bag": [0, 0],
    }


def test_words_are_computed_from_a_raw_corpus_but_not_from_a_plain_table():
    domain = Domain([], metas=[StringVariable("bag"), StringVariable("text")])
    texts, words = [["b", "puck puck"], ["a", "ice"]], [word("puck", count_pucks)]
    assert values(quiet_bags(Corpus.from_list(domain, texts)), words, {"puck"}) == {"puck": [0, 2]}
    with pytest.raises(MILError, match='"puck" cannot be computed'):
        read_columns(quiet_bags(Table.from_list(domain, texts)), words, {"puck"})
