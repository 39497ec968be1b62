import numpy as np
import pytest
from Orange.data import ContinuousVariable, DiscreteVariable, StringVariable, Table

from orangecontrib.mil import MILError, MILWarning, make_bags
from orangecontrib.mil.bags.target import positive_class
from tests.helpers import contents, findings, four_bags, quiet_bags, read_text, rows_of, target_of

MIXED = rows_of("aaabbccdd", np.arange(9.0)[:, None], [0, 0, 1, 0, 1, np.nan, 1, np.nan, np.nan])


def labels(bags):
    return {bag_id: label for bag_id, (label, _) in contents(bags).items()}


def test_bags_with_mixed_labels_are_reported_by_name():
    with pytest.raises(MILError, match='2 bags: "a" and "b"'):
        quiet_bags(MIXED)


@pytest.mark.parametrize(("policy", "a", "b"), [("majority", "no", "?"), ("any", "yes", "yes")])
def test_a_policy_settles_mixed_labels_and_missing_ones_do_not_vote(policy, a, b):
    with pytest.warns(MILWarning, match="differs between the rows"):
        bags = make_bags(MIXED, by="bag", mixed_labels=policy)
    assert labels(bags) == {"a": a, "b": b, "c": "yes", "d": "?"}
    assert findings(bags)["mixed-labels"].bags == ("a", "b")


def test_any_needs_a_positive_class_among_three():
    rows = rows_of("aabc", np.arange(4.0)[:, None], [0, 1, 1, 2], classes="uvw")
    with pytest.raises(MILError, match="name the positive class"):
        quiet_bags(rows, mixed_labels="any")
    assert labels(quiet_bags(rows, mixed_labels="any", target_class="u"))["a"] == "u"


def test_a_numeric_feature_can_be_the_label_but_a_measurement_cannot(tmp_path):
    rows = read_text(tmp_path, "bag,x,c\na,0.5,-1\na,1.5,-1\nb,2.5,1\nb,3.5,1\n")
    assert contents(quiet_bags(rows, label="c"))["b"] == ("1", [("2.5",), ("3.5",)])
    with pytest.raises(MILError, match=r'"x" cannot be the label.*"0\.5"'):
        quiet_bags(rows, label="x")


def test_a_sheet_labels_the_bags_and_tells_what_does_not_match(tmp_path):
    sheet = read_text(tmp_path, "bag,age,ill\nP1,50,yes\nN1,60,no\nP2,70,yes\nX9,80,no\n")
    bags = quiet_bags(four_bags(), labels=sheet, label="ill")
    assert labels(bags) == {"N1": "no", "N2": "?", "P1": "yes", "P2": "yes"}
    np.testing.assert_equal(bags.get_column("age"), [60, np.nan, 50, 70])
    assert findings(bags)["unlabelled"].bags == ("N2",)
    assert findings(bags)["unused-labels"].bags == ("X9",)


def test_a_sheet_that_lost_its_leading_zeros_still_matches(tmp_path):
    sheet = read_text(tmp_path, "bag,ill\n7,yes\n12,no\n13,no\n")
    bags = quiet_bags(rows_of(["007", "012"], [[1], [2]]), labels=sheet)
    assert labels(bags) == {"007": "yes", "012": "no"}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("who,ill\nQ1,yes\nQ2,no\n", 'needs the bag id, "bag"'),
        ("bag,ill\nQ1,yes\nQ2,no\n", r'"Q1".*"N1"'),
        ("bag,ill,age\nP1,yes,5\nN1,no,6\n", "Name one"),
        ("bag,ill\nP1,yes\nP1,no\nN1,no\n", '1 bag: "P1"'),
    ],
)
def test_a_sheet_that_cannot_label_the_bags_says_why(tmp_path, text, message):
    with pytest.raises(MILError, match=message):
        quiet_bags(four_bags(), labels=read_text(tmp_path, text))


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    "pair",
    [("0", "1"), ("-1", "1"), ("No", "Yes"), ("FALSE", "TRUE"), ("non-musk", "musk")],
)
def test_the_positive_of_a_conventional_pair_is_the_target_in_either_order(pair):
    for values in (pair, pair[::-1]):
        assert positive_class(DiscreteVariable("c", values)).value == pair[1]


def test_a_guessed_target_is_announced_and_cannot_flip_in_a_subset():
    rows = rows_of("abcde", np.arange(5.0)[:, None], [0, 0, 1, 1, 1], classes=("faulty", "ok"))
    with pytest.warns(MILWarning, match='"faulty" is taken as the positive class'):
        subset = make_bags(rows, by="bag")[:3]
    assert target_of(subset) == "faulty"


def test_a_named_target_survives_a_tab_file(tmp_path):
    rows = rows_of("ab", [[1], [2]], [0, 1], classes="01")
    quiet_bags(rows, target_class=0).save(str(tmp_path / "bags.tab"))
    loaded = Table(str(tmp_path / "bags.tab"))
    assert positive_class(loaded.domain.class_var).value == "0"


def classes_of(values, kind=StringVariable, each=1):
    """Bags of one row, `each` for every value."""
    column = np.tile(np.array(values, float if kind is ContinuousVariable else object), each)
    rows = rows_of(range(len(column)), np.arange(len(column), dtype=float)[:, None])
    return quiet_bags(rows.add_column(kind("c"), column, to_metas=True), label="c")


@pytest.mark.parametrize(
    "values", [("AA", "Aa", "aa"), ("A", "B", "a", "o"), ("no", "yes", "yes."), ("null", "wt")]
)
def test_classes_that_may_be_meant_as_typed_are_kept(values):
    bags = classes_of(values)
    assert bags.domain.class_var.values == values
    assert ("similar-values" in findings(bags)) == ("null" not in values)


def test_classes_come_in_natural_order_unless_one_was_set():
    assert classes_of(["10", "-2", "-1"]).domain.class_var.values == ("-2", "-1", "10")
    for given, shown in ((("d1", "d10", "d2"), ("d1", "d2", "d10")), (("lo", "mid", "hi"),) * 2):
        bags = quiet_bags(rows_of("abc", [[1], [2], [3]], [0, 1, 2], classes=given))
        assert bags.domain.class_var.values == shown
        assert tuple(labels(bags).values()) == given


@pytest.mark.parametrize("kind", [ContinuousVariable, StringVariable])
@pytest.mark.parametrize(
    ("values", "each", "warned"),
    [
        (np.arange(32) ** 2 + 90, 1, True),
        (np.arange(40, 70), 2, True),
        ([91, 530, 2612, 3130], 1, True),
        (np.arange(20), 10, False),
        ([1, 2, 3, 4], 2, False),
        ([0, 10, 100], 8, False),
    ],
)
def test_a_label_that_looks_like_a_number_is_warned_of(kind, values, each, warned):
    bags = classes_of([str(value) for value in values], kind, each)
    assert ("numeric-label" in findings(bags)) == warned
