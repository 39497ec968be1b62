import numpy as np
import pandas as pd
import pytest

from orangecontrib.mil.bags.building.guessing import guess_ids, guess_label
from tests.helpers import read_text

RANDOM = np.random.default_rng(0)
BAG = np.arange(120) // 5
ILL, HALF = np.where(BAG % 2, "ill", "ok"), np.where(BAG < 12, "A", "B")
KINDS = RANDOM.choice(list("uvwxyz"), 120)


def table(tmp_path, **columns):
    return read_text(tmp_path, pd.DataFrame(columns).to_csv(index=False))


@pytest.mark.parametrize(
    ("columns", "by", "label"),
    [
        ({"airbags": RANDOM.integers(0, 8, 120), "kind": KINDS}, None, None),
        ({"airbags": RANDOM.choice(["none", "driver", "both"], 120)}, None, None),
        ({"airbags": BAG // 5 * 2}, None, None),
        ({"airbags": KINDS, "car": [f"c{i}" for i in BAG]}, "car", None),
        ({"Diagnosis": ILL, "Batch": HALF}, None, "Diagnosis"),
        ({"id": BAG, "Diagnosis": ILL, "Batch": HALF}, "id", "Diagnosis"),
        ({"id": BAG, "Diagnosis": ILL, "Batch status": HALF}, "id", "Diagnosis"),
        ({"id": BAG, "Dx": ILL, "Plate": HALF, "Sex": HALF}, "id", "Dx"),
        ({"id": BAG, "Batch": HALF}, "id", None),
        ({"id": BAG, "Dx": ILL, "Smoker": HALF}, "id", None),
        ({"id": BAG, "Group": BAG % 3, "Smoker": HALF}, "id", "Group"),
        ({"id": BAG, "TrueLabel": KINDS}, "id", None),
        ({"id": BAG, "label": (BAG % 2) * (KINDS < "x")}, "id", "label"),
        ({"sample id": BAG + 0.5, "sample weight": BAG + 0.25}, "sample id", None),
    ],
)
def test_a_column_is_guessed_only_on_evidence(tmp_path, columns, by, label):
    rows = table(tmp_path, x=RANDOM.random(120), **columns)
    names = [var.name for var in guess_ids(rows)]
    assert names == ([by] if by else [])
    assert getattr(guess_label(rows, names), "name", None) == label


def test_a_sheet_tells_which_column_of_the_rows_is_the_id(tmp_path):
    rows = table(tmp_path, x=RANDOM.random(120), image=KINDS, who=BAG + 100)
    sheet = table(tmp_path, age=np.arange(24) + 30, code=np.arange(24) + 100)
    assert [var.name for var in guess_ids(rows)] == ["image"]
    assert [var.name for var in guess_ids(rows, sheet)] == ["who"]
