"""Workflows that lean on what they do not spell out: a reader's path, a learner's defaults."""

import json
from dataclasses import replace
from pathlib import Path

from orangecontrib.mil import make_bags
from orangecontrib.mil.search.problem import DEFAULTS
from tests.widgets.workflows import TRUSTING, running

FOLDER = Path(__file__).parent / "version1" / "widgets"
READERS = {
    "arff": "MILArffFormat",
    "dat": "MILKeelFormat",
    "data": "MILMuskFormat",
    "mat": "MILMatlabFormat",
}


def test_a_file_widget_finds_the_reader_that_it_stored(qapp):
    with running(FOLDER / "readers.ows", TRUSTING) as workflow:  # File pickles its columns
        assert not workflow.complaints()
        for title, reader in READERS.items():
            assert type(workflow.widgets[title].reader).__name__ == reader
            rows = workflow.output(title, "Data")
            assert (rows.X.shape, len(make_bags(rows))) == ((12, 3), 6)


def test_learners_left_at_their_defaults_keep_the_values_that_were_in_force(qapp, monkeypatch):
    for search, settings in DEFAULTS.items():  # as a later release might
        monkeypatch.setitem(DEFAULTS, search, replace(settings, generations=7, mutation_rate=0.1))
    with running(FOLDER / "defaults.ows") as workflow:
        for title, expected in json.loads((FOLDER / "defaults.json").read_bytes()).items():
            values = json.loads(json.dumps(workflow.widgets[title].field_values()))
            assert {name: values[name] for name in expected} == expected
