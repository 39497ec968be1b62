"""Labels that are kept as numbers, or cut in two."""

import numpy as np
import pytest

from orangecontrib.mil import MILError, MILWarning, audit_bags, make_bags, read_instances
from tests.cases import numeric_bags
from tests.helpers import findings, read_text, target_of
from tests.planted import amount


def rows(folder, *labels, separator=","):
    """Two rows for each label, unless it is a pair itself."""
    pairs = [each if isinstance(each, tuple) else (each, each) for each in labels]
    lines = [
        (f"m{i}", label, f"{i}{j}") for i, pair in enumerate(pairs) for j, label in enumerate(pair)
    ]
    return read_text(
        folder, "".join(f"{separator.join(line)}\n" for line in [("id", "pKi", "x"), *lines])
    )


def labels_of(table, **options):
    return make_bags(table, by="id", label="pKi", **options).Y


@pytest.mark.parametrize(
    ("typed", "separator", "expected"),
    [
        (["6.5", "7", ("", "8.25"), ""], ",", [6.5, 7, 8.25, np.nan]),
        (["6,5", "7", "n.d.", "1.000,25"], ";", [6.5, 7, np.nan, 1000.25]),
        (["0", "1", "1"], ",", [0, 1, 1]),
        ([("7", "7.0"), "inf", "-3e2"], ",", [7, np.nan, -300]),
    ],
)
def test_numbers_are_read_as_people_type_them(tmp_path, typed, separator, expected):
    found = labels_of(rows(tmp_path, *typed, separator=separator), numeric=True)
    np.testing.assert_array_equal(found, expected)


def test_a_number_comes_from_a_sheet_and_survives_arff(tmp_path):
    table = read_text(tmp_path, "id,x\na,1\na,2\nb,3\nb,4\nc,5\n")
    sheet = read_text(tmp_path, "id,days\nb,30\na,412\nc,77\n")
    bags = make_bags(table, by="id", labels=sheet, numeric=True)
    assert bags.domain.class_var.is_continuous and bags.Y.tolist() == [412, 30, 77]
    bags.save(str(tmp_path / "bags.arff"))
    assert make_bags(read_instances(tmp_path / "bags.arff"), numeric=True).Y.tolist() == [
        412,
        30,
        77,
    ]


def test_a_cut_makes_two_classes_of_which_the_higher_is_positive(tmp_path):
    table = rows(tmp_path, "6.99", "7", "9", "")
    bags = make_bags(table, by="id", label="pKi", at_least=7)
    assert bags.domain.class_var.values == ("below 7", "at least 7")
    assert target_of(bags) == "at least 7" and "guessed-target" not in findings(bags)
    np.testing.assert_array_equal(bags.Y, [0, 1, 1, np.nan])
    low = make_bags(table, by="id", label="pKi", at_least=7, target_class="below 7")
    assert target_of(low) == "below 7"


@pytest.mark.parametrize("options", [{"numeric": True}, {"at_least": 9}])
def test_a_label_that_differs_within_a_bag_names_the_bag(tmp_path, options):
    with pytest.raises(MILError, match=r'1 bag: "m1".*from 6 to 7\.5'):
        labels_of(rows(tmp_path, "5", ("6", "7.5")), **options)


@pytest.mark.parametrize(("policy", "expected"), [("majority", 6.75), ("any", 7.5)])
def test_a_policy_takes_the_median_or_the_highest(tmp_path, policy, expected):
    with pytest.warns(MILWarning, match='"m1"'):
        found = labels_of(rows(tmp_path, "5", ("6", "7.5")), numeric=True, mixed_labels=policy)
    assert found.tolist() == [5, expected]


@pytest.mark.parametrize(
    ("typed", "options", "message"),
    [
        (">10", {"numeric": True}, 'should hold numbers, but has ">10"'),
        ("7.5", {}, "numeric=True or at_least"),
        ("7.5", {"numeric": "pKi"}, "True or False"),
        ("7.5", {"at_least": np.nan}, "at_least must be"),
        ("7.5", {"numeric": True, "at_least": 7}, "or at_least to cut it"),
        ("7.5", {"numeric": True, "target_class": "7"}, "no positive class"),
    ],
)
def test_what_cannot_be_done_names_its_cause(tmp_path, typed, options, message):
    with pytest.raises(MILError, match=message):
        labels_of(rows(tmp_path, "5", "6", typed), **options)


def kinds(bags):
    return {finding.kind for finding in audit_bags(bags)} - {"unused-columns"}


def test_the_audit_finds_a_constant_label_a_copy_of_it_and_a_label_that_goes_with_size():
    arrays, y = amount("share", 40)
    assert kinds(numeric_bags(arrays, y)) == set()
    assert kinds(numeric_bags(arrays, 0 * y)) == {"constant-label"}
    assert kinds(numeric_bags(arrays, [*map(len, arrays)] + y / 10)) == {"size-gives-label"}
    for bag, label in zip(arrays, y, strict=True):
        bag[:, 4] = 10 ** (-label / 10)
    assert kinds(numeric_bags(arrays, y)) == {"set-aside"}


@pytest.mark.parametrize(
    ("y", "n_wild"),
    [
        (np.exp(np.linspace(0, 12, 50)), 0),
        ([0] * 49 + [3], 0),
        ([*np.linspace(5, 9, 49), -6000], 1),
        ([*np.linspace(5, 9, 98), 6000, 8000], 2),
        ([5, 6, 7000], 0),
    ],
)
def test_only_a_few_labels_far_beyond_all_others_are_wild(y, n_wild):
    found = findings(numeric_bags(np.arange(2.0 * len(y)).reshape(-1, 2, 1), y)).get("wild-label")
    assert [int(bag[1:]) for bag in (found.bags if found else ())] == [
        *range(len(y) - n_wild, len(y))
    ]
