import bz2
import gzip
import lzma

import numpy as np
import pytest
import scipy.sparse as sp

from orangecontrib.mil import MILError, MILWarning, make_bags, read_instances
from tests.helpers import contents, quiet_bags, read_text

RELATIONAL = """% A comment, with 'quotes
@RELATION toy
  @attribute id {1,2}
  @attribute bag relational
    @attribute f1 numeric
    @attribute f2 REAL
  @end bag
  @attribute class {0,1}

@data
1,"3,4.5,\\n5,?,",1,{2}
2, '7, 8', 0 % the last bag
"""
FLAT = """@relation toy
@attribute id {1, 2, 3}
@attribute f1 real [3.0, 7.0]
@attribute f2 integer[4,8]
@attribute class{0,1}
@inputs id, f1, f2,
@outputs class
@data
1, 3, 4.5, 1
1, 5, <null>, 1
2, 7, 8, 0
"""
TEXT_FILES = {
    "relational.arff": RELATIONAL,
    "windows.ARFF": "\ufeff" + RELATIONAL.replace("\n", "\r\n"),
    "keel.dat": FLAT,
    "flat.arff": FLAT.replace("@inputs id, f1, f2,\n@outputs class\n", "").replace("<null>", "?"),
    "sparse.arff": FLAT.replace("1, 3, 4.5, 1", "{1 3, 2 4.5, 3 1}"),
    "musk.data": "1,1_1,3,4.5,1.\n1,1_2,5,?,1.\n2,2_1,7,8,0.\n",
    # MIL_Data_Load.m of MILL: instance, bag and label, and a bag is positive if any instance is.
    "mill.data": "a,1,0,3,4.5\nb,1,1,5,?\nc,2,0,7,8\n",
    "mill-spaces.data": "a 1 1 3 4.5\nb 1 1 5 ?\nc 2 0 7 8\n",
    "mill-sparse.data": "a,1,1,1:3,2:4.5\nb,1,1,1:5,2:nan\nc,2,0,1:7,2:8\n",
    "andrews.svm": "# A comment\n0:1:1 1:3 2:4.5\n1:1:1 1:5 2:nan\n2:2:0 1:7 2:8 \n",
    "miproblems.csv": "1,1,3,4.5\n1,1,5,\n0,2,7,8\n",
}
BAGS = {"1": ("1", [("3.0", "4.5"), ("5.0", "nan")]), "2": ("0", [("7.0", "8.0")])}


@pytest.mark.parametrize("name", TEXT_FILES)
def test_each_text_format_gives_the_same_bags_with_no_columns_named(tmp_path, name):
    assert contents(quiet_bags(read_text(tmp_path, TEXT_FILES[name], name), by=None)) == BAGS


def test_one_of_several_labels_must_be_named(tmp_path):
    text = RELATIONAL.replace("\n\n@data", "\n@attribute wren {n,y}\n@data")
    rows = read_text(tmp_path, text.replace("{2}", "n").replace("0 %", "0,y %"), "birds.arff")
    with pytest.raises(MILError, match='"class" and "wren"'):
        make_bags(rows)
    assert make_bags(rows, label="wren").Y.tolist() == [0, 1]


def test_each_relational_line_is_a_bag_unless_it_is_empty(tmp_path):
    with pytest.warns(MILWarning, match="1 bag with no instances"):
        rows = read_text(tmp_path, RELATIONAL + '2,"9,9",1\n1,?,0\n', "twice.arff")
    assert list(contents(quiet_bags(rows, by=None))) == ["1", "2", "2 (2)"]


def test_an_ordinary_arff_file_keeps_its_features(tmp_path):
    text = (
        "@relation w\n@attribute sky {sun,rain}\n@attribute day date yyyy-MM-dd\n"
        "@attribute note string\n@attribute play {no,yes}\n@data\n"
        "sun,1970-01-02,'so hot',no\nsun,?,?,yes\n"
    )
    rows = read_text(tmp_path, text, "weather.arff")
    np.testing.assert_equal(rows.X, [[0, 86400], [0, np.nan]])
    assert rows.metas.tolist() == [["so hot"], [""]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.arff", RELATIONAL[:-21], "Line 12 ends inside quotes"),
        ("a.arff", RELATIONAL[:85], "cut off"),
        ("a.arff", "", "no @data line"),
        ("a.dat", FLAT[:-4], "Line 11 has the wrong number of values: 3, not 4"),
        ("a.dat", FLAT.partition("1, 3,")[0], "no instances"),
        ("a.dat", FLAT.replace("4.5", "big"), 'Line 9 has "big" for "f2"'),
        ("a.dat", FLAT.replace("f2 int", "f1 int"), '"f1" twice'),
        ("a.dat", "400 0.12\n401 0.15\n", "not a Weka or KEEL file"),
        ("a.data", "1,1_1,3,4.5,1.\n1,1_2,5", "cut off"),
        ("a.data", "5.1,3.5,1.4,0.2,Iris-setosa\n", r"save it as \.csv"),
        ("a.data", "1,14.23,1.71,1065\n1,13.2,1.78,1050\n2,12.37,.94,520\n", "neither"),
        ("a.data", "1,14,1.7,1065\n1,13,1.8,1050\n2,12,.9,520\n", "neither"),
        ("a.data", "ant,1,0,6,1\nbass,0,0,0,4\nbear,1,0,4,1\n", "neither"),
        ("a.data", "a,1,1,3,4\nb,1,1,5\n", "instance 2 has not as many values"),
        ("a.svm", "1 1:3 2:4\n", "instance:bag:label"),
        ("a.svm", "0:1:1 2000000:4\n", "1,000,000 features"),
        ("a.csv.gz", "bag,x\n", "not what its extension says"),
        ("a.dat", FLAT.replace("@outputs class", "@outputs klass"), '"klass"'),
        ("a.arff", "@relation r\n@attribute d date ww\n@data\n12\n", 'pattern "ww"'),
        ("a.xlsx", "PK\x03\x04bag,x\n", "not what its extension says"),
        ("a.doc", "bag,x\n", "extension is unknown"),
    ],
)
def test_a_cut_off_or_foreign_file_is_refused_naming_the_cause(tmp_path, name, text, message):
    with pytest.raises(MILError, match=f'"{name}".*{message}'):
        read_text(tmp_path, text, name)


@pytest.mark.parametrize("name", ["absent.csv", "absent.arff"])
def test_an_absent_file_is_named(tmp_path, name):
    with pytest.raises(MILError, match=f"Cannot open.*{name}"):
        read_instances(tmp_path / name)


@pytest.mark.parametrize(("ending", "packer"), [(".gz", gzip), (".BZ2", bz2), (".xz", lzma)])
def test_each_text_format_is_read_compressed_too(tmp_path, ending, packer):
    for name, text in TEXT_FILES.items():
        path = tmp_path / (name + ending)
        path.write_bytes(packer.compress(text.encode()))
        assert contents(quiet_bags(read_instances(path), by=None)) == BAGS


def test_a_matrix_that_is_mostly_zeros_stays_sparse(tmp_path):
    rows = read_text(tmp_path, "0:a:1 2:3\n1:a:1\n2:b:-1 9:4\n", "words.svm")
    assert sp.issparse(rows.X)
    assert rows.get_column("f2").tolist() == [3, 0, 0]
    assert rows.get_column("f9").tolist() == [0, 0, 4]


@pytest.mark.parametrize(
    ("roles", "features", "metas"),
    [
        ("@inputs id, f2\n@outputs class\n", ["f2"], ["id", "f1"]),
        ("@inputs f2\n@outputs class\n", ["f2"], ["id", "f1"]),
        ("@outputs f1\n", ["f2", "class"], ["id"]),
        ("@inputs id, f2, class\n", ["f2", "class"], ["id"]),
        ("@inputs id, f1 real, f2\n@outputs class\n", ["f1", "f2"], ["id"]),  # as in its eastWest
    ],
)
def test_keel_uses_only_its_inputs_and_infers_what_is_not_stated(tmp_path, roles, features, metas):
    # KEEL, src/keel/Dataset/InstanceSet.java, processInputsAndOutputs
    text = FLAT.replace("@inputs id, f1, f2,\n@outputs class\n", roles)
    domain = read_text(tmp_path, text, "a.dat").domain
    assert [var.name for var in domain.attributes] == features
    assert [var.name for var in domain.metas] == metas
    assert domain.class_var.name == ("class" if "class" not in features else "f1")


def test_keel_splits_at_commas_alone(tmp_path):
    # KEEL, src/keel/Dataset/InstanceSet.java, insertAttribute
    text = FLAT.replace("{0,1}", "{not ill, very ill}").replace(", 1\n", ", very ill\n")
    rows = read_text(tmp_path, text.replace(", 0\n", ", not ill\n"), "a.dat")
    assert [str(row.get_class()) for row in rows] == ["very ill", "very ill", "not ill"]


def test_attribute_weights_are_no_values(tmp_path):
    # Weka 3.8, weka/core/converters/ArffLoader.java, getAttributeWeight
    text = RELATIONAL.replace("numeric", "numeric {0.5}").replace("{0,1}", "{0,1} {0.5}")
    rows = read_text(tmp_path, text.replace("relational", "relational {2}"), "a.arff")
    assert rows.domain.class_var.values == ("0", "1")
    assert contents(quiet_bags(rows, by=None)) == BAGS


@pytest.mark.parametrize(("name", "is_id"), [("airbags", False), ("bag_no", True), ("BagID", True)])
def test_a_first_attribute_is_the_id_only_if_its_name_says_bag(tmp_path, name, is_id):
    text = f"@relation r\n@attribute {name} real\n@attribute x real\n@attribute c {{a,b}}\n@data\n"
    rows = read_text(tmp_path, text + "2,1,a\n4,5,b\n", "a.arff")
    assert rows.X.shape[1] == (1 if is_id else 2)
