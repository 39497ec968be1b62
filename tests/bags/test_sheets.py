import pickle

import numpy as np
import pytest
from Orange.data import ContinuousVariable, Domain, StringVariable, Table

from orangecontrib.mil import MILError, MILWarning, MOG3PMILearner, make_bags, unpack_bags
from tests.helpers import contents, features_of, findings, four_bags, quiet_bags, read_text, rows_of

CLINIC = """who,ill,age,sex,seen,remark
P1,yes,50.5,f,2024-01-02,a
P2,yes,70,m,2024-02-03,b
N1,no,60,f,2024-03-04,c
N2,no,,m,2024-04-05,d
"""


def sheet_of(ids, name="sample", numeric=False):
    """Labels that alternate, from "yes"."""
    key = ContinuousVariable(name) if numeric else StringVariable(name)
    domain = Domain([], metas=[key, StringVariable("ill")])
    return Table.from_list(domain, [[each, ("yes", "no")[i % 2]] for i, each in enumerate(ids)])


def rows_named(ids):
    return rows_of(np.repeat(ids, 2), np.arange(2.0 * len(ids))[:, None])


def labels(bags):
    return {bag_id: label for bag_id, (label, _) in contents(bags).items()}


@pytest.mark.filterwarnings("error::orangecontrib.mil.MILWarning")
@pytest.mark.parametrize("labels_by", [None, "sample"])
@pytest.mark.parametrize(
    ("files", "written"),
    [
        (["a.csv", "b.csv"], ["a", "b"]),
        (["a", "b"], ["a.fcs", "b.FCS"]),
        (["a.1.csv.gz", "a.2.csv.gz"], ["a.1.csv", "a.2"]),
        (["a.csv", "b.csv"], ["a.fcs", "b.fcs"]),
        (["a.csv.gz", "a.fcs"], ["a.csv", "a.fcs"]),
        (["ill/a.csv", "ok/b.csv"], ["a", "C:\\study\\ok\\b.csv"]),
        (["ill/a.csv", "ok/a.csv"], ["ill/a", "ok/a"]),
    ],
)
def test_ids_match_with_or_without_the_files_extension(files, written, labels_by):
    bags = make_bags(rows_named(files), by="bag", labels=sheet_of(written), labels_by=labels_by)
    assert labels(bags) == dict(zip(files, ("yes", "no"), strict=True))


@pytest.mark.parametrize(
    ("bag", "written"),
    [("P1.left", "P1"), ("P1.left", "P1.right"), ("2023/1", "1"), ("ill/a.csv", "ok/a.csv")],
)
def test_other_ids_do_not_match_and_both_sides_are_listed(bag, written):
    with pytest.warns(MILWarning) as caught:
        sheet = sheet_of(["k", written])
        bags = make_bags(rows_named(["k", bag]), by="bag", labels=sheet, labels_by="sample")
    assert labels(bags) == {"k": "yes", bag: "?"}
    assert findings(bags)["unused-labels"].bags == (written,)
    assert findings(bags)["unlisted-bags"].bags == (bag,)
    assert len(caught) == 2


def test_a_name_that_fits_two_files_labels_neither():
    rows = rows_named(["k", "a.csv", "a.fcs"])
    bags = quiet_bags(rows, labels=sheet_of(["k", "a"], "bag"))
    assert labels(bags) == {"k": "yes", "a.csv": "?", "a.fcs": "?"}
    assert 'write "a.csv" and "a.fcs" in full' in findings(bags)["unused-labels"].message


def test_ids_in_another_case_match_with_a_note_unless_case_tells_bags_apart():
    bags = quiet_bags(rows_named(["P1", "N1"]), labels=sheet_of(["p1", "n1"], "BAG"))
    assert labels(bags) == {"P1": "yes", "N1": "no"}
    assert findings(bags)["similar-ids"].bags == ("N1", "P1")
    bags = quiet_bags(rows_named(["CO", "Co", "k"]), labels=sheet_of(["k", "co"], "bag"))
    assert labels(bags) == {"CO": "?", "Co": "?", "k": "yes"}


def test_decimal_ids_stay_apart_as_text_and_are_refused_as_numbers():
    rows = rows_named(["17.1", "17.10", "17.01"])
    bags = quiet_bags(rows, labels=sheet_of(["17.10", "17.1"], "bag"))
    assert labels(bags) == {"17.1": "no", "17.10": "yes", "17.01": "?"}
    with pytest.raises(MILError, match=r'numbers in the table of labels.*"17.1" and "17.10"'):
        quiet_bags(rows, labels=sheet_of([17.1], "bag", numeric=True))
    bags = quiet_bags(rows[2:], labels=sheet_of([17.1, 17.01], "bag", numeric=True))
    assert labels(bags) == {"17.10": "yes", "17.01": "no"}


def test_ids_that_orange_has_merged_are_named_as_the_cause(tmp_path):
    (tmp_path / "rows.csv").write_text("bag,x,ill\n17.1,3,yes\n17.10,4,no\n17.2,5,no\n")
    merged = Table(str(tmp_path / "rows.csv"))
    with pytest.raises(MILError, match=r"read as numbers.*17.1 and 17.10.*type to text"):
        quiet_bags(merged, label="ill")
    assert "17.1 and 17.10" in findings(quiet_bags(merged))["decimal-ids"].message
    with pytest.raises(MILError, match=r'numbers in the data.*"17.1" and "17.10"'):
        quiet_bags(merged, labels=sheet_of(["17.1", "17.10"], "bag"))


def test_a_column_of_numbers_is_taken_for_the_id_with_a_warning_if_no_other_fits(tmp_path):
    rows = rows_named(["1", "2", "4"])
    sheet = read_text(tmp_path, "row,patient,ill\n1,4,yes\n2,1,no\n3,2,no\n")
    with pytest.warns(MILWarning, match='"patient" is taken as the id'):
        bags = make_bags(rows, by="bag", labels=sheet, label="ill")
    assert labels(bags) == {"1": "no", "2": "no", "4": "yes"}
    sheet = read_text(tmp_path, "row,patient,ill\n1,4,yes\n2,1,no\n4,2,no\n")
    with pytest.raises(MILError, match="labels_by"):
        quiet_bags(rows, labels=sheet, label="ill")
    assert labels(quiet_bags(rows, labels=sheet, label="ill", labels_by="row"))["1"] == "yes"


def test_an_id_of_two_columns_can_have_other_names_in_the_sheet(tmp_path):
    rows = read_text(tmp_path, "p,s,x\na,l,5\na,r,6\nb,l,7\n")
    sheet = read_text(tmp_path, "side,who,ill\nl,a,yes\nr,a,no\nl,b,no\n")
    bags = quiet_bags(rows, by=["p", "s"], labels=sheet, labels_by=["who", "side"])
    assert labels(bags) == {"a / l": "yes", "a / r": "no", "b / l": "no"}
    with pytest.raises(MILError, match="as many columns"):
        quiet_bags(rows, by=["p", "s"], labels=sheet, labels_by="who")


def test_the_other_columns_are_carried_with_their_types(tmp_path):
    sheet = read_text(tmp_path, CLINIC)
    bags = quiet_bags(four_bags(), labels=sheet, label="ill")
    for table in (bags, unpack_bags(bags)):
        for name in ("age", "sex", "seen", "remark"):
            assert table.domain[name] == sheet.domain[name] and table.domain.index(name) < 0
    assert [str(bag["seen"]) for bag in bags][:2] == ["2024-03-04", "2024-04-05"]
    assert [var.name for var in features_of(bags)] == ["x", "y"]
    assert all(name in findings(bags)["unused-columns"].message for name in ("age", "remark"))


@pytest.mark.parametrize(
    "text",
    [
        CLINIC.replace(",,", ",n/a,"),
        CLINIC.replace(",", ";").replace("50.5", "50,5"),
        CLINIC.replace("remark\n", "remark\n,,years,,,\n"),
        CLINIC.replace("N1", ",,,,,\nN1") + ",,,,,\n",
        CLINIC.replace("who,ill,age", "WHO, Ill,age").replace("P2,yes", "P2,Yes"),
    ],
)
def test_a_sheet_as_people_keep_it_gives_the_clean_bags(tmp_path, text):
    messy, clean = (
        quiet_bags(four_bags(), labels=read_text(tmp_path, each), label="ill", covariates="age")
        for each in (text, CLINIC)
    )
    assert contents(messy) == {
        bag: (label if label != "yes" else str(messy[3].get_class()), rows)
        for bag, (label, rows) in contents(clean).items()
    }
    np.testing.assert_equal(messy.get_column("age"), [60, np.nan, 50.5, 70])


def test_a_column_that_is_only_carried_never_stops_the_bags(tmp_path):
    sheet = read_text(tmp_path, CLINIC.replace(",,", ",about 40,"))
    bags = quiet_bags(four_bags(), labels=sheet, label="ill")
    assert bags.get_column("age")[1] == "about 40"
    assert '"about 40"' in findings(bags)["carried-as-text"].message
    with pytest.raises(MILError, match="about 40"):
        quiet_bags(four_bags(), labels=sheet, label="ill", covariates="age")


@pytest.mark.parametrize("sparse", [False, True])
def test_covariates_are_features_of_every_instance_of_their_bag(tmp_path, sparse):
    rows = four_bags().to_sparse() if sparse else four_bags()
    sheet = read_text(tmp_path, CLINIC)
    bags = quiet_bags(rows, labels=sheet[1:], label="ill", covariates=["age", "remark"])
    assert [var.name for var in features_of(bags)] == ["x", "y", "age", "remark"]
    back = unpack_bags(pickle.loads(pickle.dumps(bags)))
    assert [var.name for var in back.domain].count("age") == 1 and "age (1)" not in back.domain
    back = unpack_bags(bags)
    np.testing.assert_equal(back.get_column("age"), np.repeat([np.nan, 70, 60, np.nan], 2))
    assert [str(row["remark"]) for row in back][::2] == ["?", "b", "c", "d"]


def test_a_rule_on_a_covariate_predicts_new_bags_whose_sheet_has_no_label(tmp_path):
    ages = np.arange(20) * 7 % 20 + 40
    lines = [f"b{i},{age},{'yes' if age >= 50 else 'no'}" for i, age in enumerate(ages)]
    sheet = read_text(tmp_path, "\n".join(["bag,age,ill", *lines]))
    rows = rows_of([f"b{i // 2}" for i in range(40)], np.ones((40, 1)))
    model = MOG3PMILearner(generations=3)(quiet_bags(rows, labels=sheet, covariates="age"))
    new = read_text(tmp_path, "bag,age\nb0,70\nb1,30\n")
    assert model(quiet_bags(rows[:4], labels=new, covariates="age")).tolist() == [1, 0]


@pytest.mark.parametrize(
    ("text", "covariate", "message"),
    [
        (CLINIC, "ill", "it is the label or the id"),
        (CLINIC, "who", "it is the label or the id"),
        (CLINIC, "height", 'table of labels has no column "height"'),
        (CLINIC.replace("age", "x"), "x", "the data has a column of that name"),
        (CLINIC + "P1,yes,51,f,,\n", "age", "one row for each bag"),
        (CLINIC.replace("2024-0", "2024/0").replace("-0", "/0"), "seen", "like 2024-03-31"),
        (None, "age", "there is none"),
    ],
)
def test_a_covariate_that_cannot_be_one_says_why(tmp_path, text, covariate, message):
    sheet = text and read_text(tmp_path, text)
    with pytest.raises(MILError, match=message):
        quiet_bags(four_bags(), labels=sheet, label="ill", covariates=[covariate])


def test_dates_and_categories_that_are_carried_as_typed_are_told_of(tmp_path):
    rows = rows_named([f"b{i}" for i in range(12)])
    lines = [f"b{i},{i % 2},{i + 1}.3.2024,{('Male', 'male')[i > 0]}" for i in range(12)]
    sheet = read_text(tmp_path, "\n".join(["bag,ill,seen,sex", *lines]))
    found = findings(quiet_bags(rows, labels=sheet, label="ill"))
    assert '"1.3.2024"' in found["carried-as-text"].message
    assert '"Male" and "male"' in found["similar-values"].message


def test_decimal_ids_that_were_read_apart_get_their_own_rows_of_the_sheet(tmp_path):
    rows = read_text(tmp_path, "bag,x\n17.1,3\n17.1,4\n17.10,5\n17.10,6\n17.2,7\n17.2,8\n")
    sheet = read_text(tmp_path, "who,ill\n17.10,yes\n17.2,no\n17.1,no\n")
    assert labels(quiet_bags(rows, labels=sheet)) == {"17.1": "no", "17.2": "no", "17.10": "yes"}
