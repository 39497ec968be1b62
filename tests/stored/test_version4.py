"""What format version 4 stored. Never remake the files in its folder."""

import json
import lzma
import pickle
from pathlib import Path

import numpy as np
import pytest

from tests.stored.members import of_validation
from tests.widgets.workflows import running

FOLDER = Path(__file__).parent / "version4"
ANSWERS = json.loads((FOLDER / "answers.json").read_bytes())


@pytest.mark.parametrize("name", ANSWERS["results"])
def test_a_cross_validation_keeps_its_members(name):
    stored = pickle.loads(lzma.decompress((FOLDER / "results.pkl.xz").read_bytes()))
    assert of_validation(stored[name]) == ANSWERS["results"][name]


def test_viewers_of_classes_and_of_numbers_open_with_their_held_out_figures(qapp, brief_ensembles):
    with running(FOLDER / "study.ows") as workflow:
        for title, expected in ANSWERS["workflow"].items():
            figures = workflow.output(title, "Cross-validation").get_column("Value")
            np.testing.assert_allclose(figures, expected)
