import numpy as np
import pytest

from tests.helpers import contents, findings, quiet_bags, read_text

VALUES = np.random.default_rng(0).uniform(1, 9, (12, 5, 2)).round(2)
ALL = VALUES.reshape(-1, 2)


def line(name, label, numbers):
    return f"{name},{label},{numbers[0]:.2f},{numbers[1]:.2f}\n"


def table(after_each=lambda i: "", above="", below="", sizes=(5,) * 12):
    bags = (
        "".join(line(f"P{i}", ("no", "yes")[i % 2], row) for row in VALUES[i, :size])
        + after_each(i)
        for i, size in enumerate(sizes)
    )
    return "id,label,a,b\n" + above + "".join(bags) + below


def bags_of(tmp_path, text):
    return quiet_bags(read_text(tmp_path, text), by="id", label="label")


@pytest.mark.parametrize("place", ["above", "below"])
@pytest.mark.parametrize("label", ["yes", ""])
@pytest.mark.parametrize("name", ["Serum total", "Total", "Sum", "Mean", "Total (day 2)"])
def test_a_row_named_like_totals_is_a_bag_if_its_numbers_are_none(tmp_path, name, label, place):
    bags = bags_of(tmp_path, table(**{place: line(name, label, [3.3, 7.1])}))
    assert contents(bags)[name] == (label or "?", [("3.3", "7.1")])
    assert "stray-rows" not in findings(bags)


TOTALS = {
    "below": table(below=line("Total", "", ALL.sum(axis=0))),
    "above": table(above=line("Grand total", "", ALL.sum(axis=0))),
    "rounded": table(below=line("Sum", "", ALL.sum(axis=0).round())),
    "a sum and a mean": table(below=line("Total", "yes", [ALL[:, 0].sum(), ALL[:, 1].mean()])),
    "sums, then means": table(
        below=line("Total", "", ALL.sum(axis=0)) + line("Average", "", ALL.mean(axis=0))
    ),
    "of each bag": table(lambda i: line(f"P{i} Total", "", VALUES[i].sum(axis=0))),
    "of each bag, under one name": table(
        lambda i: line("Subtotal", "", VALUES[i].sum(axis=0)),
        below=line("Total", "", ALL.sum(axis=0)),
    ),
    "of each three bags": table(
        lambda i: line("Subtotal", "", VALUES[i - 2 : i + 1].sum(axis=(0, 1))) * (i % 3 == 2)
    ),
}


@pytest.mark.parametrize("case", TOTALS)
def test_a_row_of_totals_is_left_out_and_told(tmp_path, case):
    bags = bags_of(tmp_path, TOTALS[case])
    assert contents(bags) == contents(bags_of(tmp_path, table()))
    assert "holds totals" in findings(bags)["stray-rows"].message


def test_the_subtotal_of_a_single_row_is_left_out(tmp_path):
    sizes = (1, 5, 5)
    text = table(lambda i: line("Subtotal", "", VALUES[i, : sizes[i]].sum(axis=0)), sizes=sizes)
    assert list(contents(bags_of(tmp_path, text))) == ["P0", "P1", "P2"]


@pytest.mark.parametrize("row", ["P12,,,\n", "Spare sample,yes,,\n", "Spare sample,no,-,n.d.\n"])
def test_a_bag_without_measurements_is_no_footnote(tmp_path, row):
    assert len(bags_of(tmp_path, table(below=row))) == 13


def test_empty_rows_need_no_word(tmp_path):
    assert findings(bags_of(tmp_path, table(lambda i: ",,,\n"))) == {}
