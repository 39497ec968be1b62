import numpy as np
import pandas as pd
import pytest
from Orange.data import ContinuousVariable, Table

from orangecontrib.mil import MILError, MILWarning, make_bags, read_instances
from orangecontrib.mil.bags.features import read_columns
from tests.helpers import contents, features_of, findings, four_bags, quiet_bags, read_text, rows_of

HEADER = "bag;area;count;site;label\n"
BODY = "".join(
    f"{i // 3 + 1};{1200 + 7 * i}.5;{i + 30};{'left' if i % 2 else 'right'};"
    f"{'yes' if i < 6 else 'no'}\n"
    for i in range(12)
)
CLEAN = HEADER + BODY

SAME_AS_CLEAN = {
    "decimal commas": CLEAN.replace(".5", ",5"),
    "thousands commas": CLEAN.replace(";12", ";1,2"),
    "thousands points": CLEAN.replace(".5", ",5").replace(";12", ";1.2"),
    "thousands spaces": CLEAN.replace(";12", ";1\u00a02"),
    "units": HEADER + ";µm²;cells;;\n" + BODY,
    "units under the id": HEADER + "id;µm²;cells;side;class\n" + BODY,
    "dashes for units": HEADER + "-;-;-;-;-\n" + BODY,
    "title": "Cells of March;;;;\n;;;;\n" + CLEAN,
    "bare title": "Cells of March\n" + CLEAN.replace(";", ","),
    "totals": CLEAN + "Total;14868;102;;\n",
    "totals with a label": CLEAN + "Grand total;14868;102;12;12\n",
    "totals without a name": CLEAN + ";14868;102;;\n",
    "subtotal": CLEAN.replace("2;1221", "1 Total;3622.5;12;;\n2;1221"),
    "empty rows": CLEAN.replace("2;1221", ";;;;\n ; ; ; ; \n2;1221"),
    "footnote": CLEAN + "Measured by hand;;;;\n",
    "repeated header": CLEAN.replace("2;1221", HEADER + "2;1221") + HEADER,
    "case of labels": CLEAN.replace("yes", "Yes", 1).replace("no\n", "NO\n", 1),
    "invisible spaces": CLEAN.replace("\n1;", "\n1\u200b;", 1).replace("left", "left\u200b", 1),
}


def bags_of(tmp_path, text):
    return quiet_bags(read_text(tmp_path, text), label="label")


@pytest.mark.parametrize("fault", SAME_AS_CLEAN)
def test_a_table_as_people_keep_it_gives_the_clean_bags(tmp_path, fault):
    messy, clean = bags_of(tmp_path, SAME_AS_CLEAN[fault]), bags_of(tmp_path, CLEAN)
    assert contents(messy) == contents(clean)
    assert set(messy.domain) == set(clean.domain)
    assert messy.domain.class_var.values == ("no", "yes")


def test_a_title_is_also_skipped_in_a_table_that_orange_read(tmp_path):
    (tmp_path / "title.csv").write_text(SAME_AS_CLEAN["title"])
    bags = quiet_bags(Table(str(tmp_path / "title.csv")), label="label")
    assert contents(bags) == contents(bags_of(tmp_path, CLEAN))


def test_a_workbook_with_units_and_totals_gives_the_clean_bags(tmp_path):
    text = SAME_AS_CLEAN["units"] + "Total;14868;102;;"
    frame = pd.DataFrame([line.split(";") for line in text.splitlines()])
    frame.to_excel(tmp_path / "rows.xlsx", header=False, index=False)
    bags = quiet_bags(read_instances(tmp_path / "rows.xlsx"), label="label")
    assert contents(bags) == contents(bags_of(tmp_path, CLEAN))


@pytest.mark.parametrize("cell", ["1200.5", "1242.5", "left"])
@pytest.mark.parametrize("blank", ["n/a", "#DIV/0!", "NULL"])
def test_a_spelling_of_missing_is_an_empty_cell(tmp_path, cell, blank):
    messy, clean = (bags_of(tmp_path, CLEAN.replace(cell, new, 1)) for new in (blank, ""))
    assert contents(messy) == contents(clean)
    assert "repaired" in findings(messy)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("1242.5", "about 1242"), r'"area".*"about 1242".*Correct'),
        (CLEAN.replace("1242.5", "1242,5"), r'"area".*two ways.*"1242,5"'),
        (CLEAN.replace(".5", "").replace(";12", ";1,2"), r'"area".*"1,200".*thousands'),
        (CLEAN.replace("\n1;", "\n9007199254740993;"), r'"bag".*Load the column as text'),
        ("bag;x;label\na;1.5;no\n;2.5;\n;3;\nb;4;yes\n;5;\n", "fill it down"),
    ],
)
def test_an_ambiguous_table_is_refused_naming_the_cause(tmp_path, text, message):
    with pytest.raises(MILError, match=message):
        bags_of(tmp_path, text)


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        (CLEAN.replace(".5", ".5 mm"), "not-numeric", '"1200.5 mm"'),
        (CLEAN.replace(";39;", ";X;"), "not-numeric", '"X"'),
        (CLEAN.replace("\n2;", "\n;", 1), "missing-ids", "row 4"),
        (SAME_AS_CLEAN["totals"], "stray-rows", 'row 13, "Total"'),
    ],
)
def test_what_is_doubtful_or_left_out_is_warned_of(tmp_path, text, kind, words):
    with pytest.warns(MILWarning) as caught:
        bags = make_bags(read_text(tmp_path, text), by="bag", label="label")
    assert words in findings(bags)[kind].message
    assert findings(bags)[kind].message in [str(warning.message) for warning in caught]


def test_ids_are_trimmed_but_their_case_is_only_warned_of():
    bags = quiet_bags(rows_of(["c1ccccc1", " c1ccccc1 ", "C1CCCCC1"], [[1], [2], [3]]))
    assert {name: len(rows) for name, (_, rows) in contents(bags).items()} == {
        "C1CCCCC1": 1,
        "c1ccccc1": 2,
    }
    assert findings(bags)["similar-ids"].bags == ("C1CCCCC1", "c1ccccc1")


def test_a_real_bag_with_the_name_of_a_total_is_kept():
    rows = rows_of(["Mean", "Mean", "Total knee", "b"], [[1], [2], [3], [4]])
    assert list(contents(quiet_bags(rows))) == ["Mean", "Total knee", "b"]


@pytest.mark.parametrize("fault", ["decimal commas", "units", "title"])
def test_a_repaired_table_and_a_clean_one_predict_alike(tmp_path, fault):
    messy, clean = bags_of(tmp_path, SAME_AS_CLEAN[fault]), bags_of(tmp_path, CLEAN)
    for trained, new in ((messy, clean), (clean, messy)):
        area = read_columns(new, features_of(trained)).columns["area"]
        assert area.tolist() == [1200.5 + 7 * i for i in range(12)]


@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("summaries", [None, "min"])
def test_infinite_values_are_missing_and_the_rows_are_left_alone(sparse, summaries):
    rows = four_bags().to_sparse().copy() if sparse else four_bags()
    with rows.unlocked(rows.X):
        rows.X[0, 0] = np.inf
    bags = quiet_bags(rows, summaries=summaries)
    assert contents(bags)["P1"][1] == [("1.0", "1.0"), ("nan", "9.0")]
    assert np.isfinite(bags.to_dense().X).all()
    assert rows.X[0, 0] == np.inf


def test_weights_are_said_to_be_unused():
    rows = four_bags()
    with rows.unlocked():
        rows.set_weights(2)
    bags = quiet_bags(rows)
    assert not bags.has_weights()
    assert "weights" in findings(bags)


def test_a_column_named_like_a_summary_is_no_clash():
    rows = four_bags().add_column(ContinuousVariable("x (max)"), np.ones(8), to_metas=True)
    assert [var.name for var in features_of(quiet_bags(rows))] == ["x", "y"]


DATES = [
    "{}.03.2024",
    "03/{}/2024",
    "{}/03/24",
    "2024/03/{}",
    "{}-Mar-24",
    "March {}, 2024",
    "{}. März 2024",
    "Sun, {} Mar 2024 15:30",
    "3/{}/2024 3:30 PM",
    "2024-03-{}T15:30:00.000Z",
]


@pytest.mark.parametrize("days", [2, 12], ids=["categorical", "text"])
@pytest.mark.parametrize("spelling", DATES)
def test_dates_that_are_no_feature_as_such_are_named_with_the_cure(tmp_path, spelling, days):
    lines = [f"{row};{spelling.format(13 + i % days)}" for i, row in enumerate(BODY.splitlines())]
    (tmp_path / "rows.tsv").write_text(
        "\n".join([HEADER.strip() + ";seen", *lines]).replace(";", "\t"), encoding="utf-8"
    )
    rows = Table(str(tmp_path / "rows.tsv"))
    bags = quiet_bags(rows, label="label")
    if rows.domain["seen"].is_time:
        assert rows.domain["seen"] in features_of(bags)
    else:
        message = findings(bags)["text-dates"].message
        assert '"seen"' in message and spelling.format(13) in message and "2024-03-31" in message


@pytest.mark.parametrize(
    "values", [("1,2,3", "1,2,4"), ("1.2.3", "1.2.4"), ("1", "2", "none"), ("wt", "het", "null")]
)
def test_categories_that_resemble_numbers_dates_or_gaps_stay_as_they_are(tmp_path, values):
    lines = [f"{row};{values[i % len(values)]}" for i, row in enumerate(BODY.splitlines())]
    bags = bags_of(tmp_path, "\n".join([HEADER.strip() + ";kind", *lines]))
    assert {var.name: var for var in features_of(bags)}["kind"].values == tuple(sorted(values))
    assert not {"repaired", "text-dates"} & findings(bags).keys()
