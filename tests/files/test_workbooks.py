from datetime import datetime

import pandas as pd
import pytest
import xlwt

from orangecontrib.mil import MILError, read_instances
from tests.helpers import contents, quiet_bags, read_text

ROWS = [["", "bag", "seen", "x"]]
ROWS += [[f"r{i}", 101 + i // 3, datetime(2024, 3, 1 + i), i + 0.125] for i in range(9)]


def save(path, rows):
    if path.suffix == ".xls":
        sheet = (book := xlwt.Workbook()).add_sheet("data")
        for i, row in enumerate(rows):
            for j, cell in enumerate(row):
                form = "YYYY-MM-DD" if isinstance(cell, datetime) else "General"
                if cell != "":
                    sheet.write(i, j, cell, xlwt.easyxf(num_format_str=form))
        book.save(path)
    else:
        pd.DataFrame(rows).to_excel(path, header=False, index=False)
    return path


@pytest.mark.parametrize("name", ["t.xls", "t.xlsx", "t.ods"])
def test_each_kind_of_workbook_gives_the_table_that_text_does(tmp_path, name):
    ours = read_instances(save(tmp_path / name, ROWS))
    text = read_text(tmp_path, "\n".join(",".join(map(str, row)) for row in ROWS))
    assert ours.domain == text.domain and ours.metas.tolist() == text.metas.tolist()
    assert ours.domain["seen"].is_time and ours.X.tolist() == text.X.tolist()
    assert list(contents(quiet_bags(ours))) == ["101", "102", "103"]


def test_a_sheet_is_chosen_by_name_or_place_and_a_hidden_one_only_so(tmp_path):
    with pd.ExcelWriter(path := tmp_path / "t.xlsx", engine="openpyxl") as book:
        for name, n in (("Day 1", 3), ("Old", 5)):
            pd.DataFrame({"a": range(n), "b": 7}).to_excel(book, sheet_name=name, index=False)
        book.sheets["Old"].sheet_state = "hidden"
    assert [len(read_instances(path, sheet=s)) for s in (None, "old", 1, 0)] == [3, 5, 5, 3]
    with pytest.raises(MILError, match=r'no sheet "New".*"Day 1" and "Old"'):
        read_instances(path, sheet="New")


def test_text_that_is_called_a_workbook_is_read_and_a_web_page_is_named(tmp_path):
    assert read_text(tmp_path, "a\tb\n3\t4.5\n", "t.xls").X.tolist() == [[3, 4.5]]
    with pytest.raises(MILError, match="web page"):
        read_text(tmp_path, "<html><table></table></html>", "t.xls")
