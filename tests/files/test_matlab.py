import gzip
from io import BytesIO

import numpy as np
import pytest
import scipy.sparse as sp
from scipy.io import loadmat, savemat

from orangecontrib.mil import MILError, make_bags, read_instances
from orangecontrib.mil.files import matlab
from tests.helpers import contents

X = np.array([[3, 4.5], [5, np.nan], [7, 8]])
BAGS = {"1": ("1", [("3.0", "4.5"), ("5.0", "nan")]), "2": ("0", [("7.0", "8.0")])}
ANDREWS = {
    "features": sp.csc_matrix(X),
    "bag_ids": [1, 1, 2],
    "labels": sp.csc_matrix([[1, 1, 0.0]]),
}


def cells(*rows):
    array = np.empty((len(rows), len(rows[0])), object)
    for place in np.ndindex(array.shape):
        array[place] = rows[place[0]][place[1]]
    return array


def prtools(nlab, lablist, **more):
    fields = {"data": X, "nlab": nlab, "lablist": lablist, "ident": {"milbag": [1, 1, 2]}}
    return {"x": fields | more}


def two_lists(current):
    # PRTools, @prdataset/addlablist.m: a row for each list, then their names and the current one.
    lists = [["a", "b"], [], [], "crisp"], [[0, 1], [], [], "crisp"]
    return prtools([[1, 2], [2, 2], [1, 1]], cells(*lists, [["one", "two"], current, 0, []]))


def saved(content):
    file = BytesIO()
    savemat(file, content)
    return file.getvalue()


@pytest.fixture
def read(tmp_path, monkeypatch):
    """Of a whole file, and so without the child process, which takes half a second to start."""
    monkeypatch.setattr(matlab, "_load", lambda path: loadmat(path, simplify_cells=True))

    def read(content):
        savemat(tmp_path / "a.mat", content)
        return read_instances(tmp_path / "a.mat")

    return read


@pytest.mark.parametrize(
    "content",
    [
        ANDREWS,
        prtools([2, 2, 1], ["0", "1"]),
        two_lists(current=2),
        {"data": cells([X[:2], 1], [X[2:], 0])},
        {"data": cells([np.c_[X[:2], [1, 1]], 1], [np.c_[X[2:], 0], 0])},
        {"data": cells([np.c_[X[:2], [-1, 1]], 1], [np.c_[X[2:], -1], 0])},
    ],
)
def test_each_layout_gives_the_same_bags(read, content):
    assert contents(make_bags(read(content))) == BAGS


def test_a_last_column_that_only_happens_to_follow_the_label_stays_a_feature(read):
    rows = read({"data": cells([[[1, 5], [2, 5]], 1], [[[3, 9], [4, 9]], 0])})
    assert rows.X[:, 1].tolist() == [5, 5, 9, 9]


def test_labels_by_instance_are_not_taken_for_the_bags(read):
    with pytest.raises(MILError, match='differs between the rows of 1 bag: "1"'):
        make_bags(read(two_lists(current=1)))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"spectra": X}, r'"spectra".*save\('),
        (two_lists(current=3), "label lists"),
        (prtools([[1, 2], [2, 2], [1, 1]], ["0", "1"]), "several label lists"),
        (prtools([1, 1, 1], ["0"], labtype="soft"), '"soft"'),
        (dict.fromkeys(["train", "test"], cells([X, 1], [X, 0])), '"train" and "test"'),
        ({"data": cells([X, 1], [X.T, 0])}, "differ in their columns"),
        (ANDREWS | {"bag_ids": [1, 2]}, "3 rows of features, 2 bag ids"),
    ],
)
def test_another_layout_is_refused_saying_what_to_do(read, content, message):
    with pytest.raises(MILError, match=message):
        read(content)


def test_a_compressed_file_comes_through_the_child_process(tmp_path):
    (tmp_path / "a.mat.gz").write_bytes(gzip.compress(saved(ANDREWS)))
    assert contents(make_bags(read_instances(tmp_path / "a.mat.gz"))) == BAGS


def with_word(data, old, new):
    assert np.int32(old).tobytes() in data
    return data.replace(np.int32(old).tobytes(), np.int32(new).tobytes(), 1)


@pytest.mark.parametrize(
    "data",
    [
        saved(ANDREWS)[:-20],
        with_word(saved({"features": X}), [9, X.nbytes], [8, X.nbytes]),  # an unused type's number
        with_word(saved(ANDREWS), [0, 1, 2, 0, 1, 2], [0, 1, 2, 0, 1, 2**30]),  # a row's index
    ],
    ids=["cut off", "crashes SciPy", "invalid sparse matrix"],
)
def test_a_damaged_file_is_refused_and_the_process_lives(tmp_path, data):
    (tmp_path / "a.mat").write_bytes(data)
    with pytest.raises(MILError, match=r'"a.mat".*cut off'):
        read_instances(tmp_path / "a.mat")
