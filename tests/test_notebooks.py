"""Frames in and out, and how results and long work show themselves."""

import io
import pickle
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import nbformat
import numpy as np
import pandas as pd
import pytest
from nbclient import NotebookClient

from orangecontrib.mil import (
    MILError,
    MOG3PMILearner,
    audit_bags,
    cross_validate_front,
    find_populations,
    make_bags,
    progress,
    read_instances,
    unpack_bags,
)
from tests import studies

pytestmark = pytest.mark.filterwarnings("ignore::orangecontrib.mil.MILWarning")
TUTORIALS = Path(progress.__file__).with_name("tutorials")


def test_frames_get_the_roles_and_the_rule_that_their_files_get():
    rows = pd.concat(
        pd.read_csv(path).assign(file=path.name)
        for path in sorted(TUTORIALS.glob("cohort/sam*/*/*"))
    )
    sheet, options = TUTORIALS / "cohort/sheet.csv", {"by": "file", "label": "Response"}
    rows = rows.assign(Time=range(len(rows)), note="<none>")
    ours = make_bags(rows, labels=pd.read_csv(sheet), **options)
    with TemporaryDirectory() as folder:
        rows.to_csv(path := Path(folder, "rows.csv"), index=False)
        theirs = make_bags(read_instances(path), labels=read_instances(sheet), **options)
    assert ours.domain == theirs.domain and audit_bags(ours) == audit_bags(theirs)
    assert MOG3PMILearner()(ours).rule == MOG3PMILearner()(theirs).rule


def test_an_index_a_series_and_pandas_own_types_are_taken():
    frame = studies.noise(8, 3).assign(
        n=pd.array([1, None, 3] * 8, "Int64"),
        kind=pd.Categorical(["u", "v", None] * 8, ["v", "u", "w"]),
        when=pd.date_range("2020", periods=24, tz="CET")[np.arange(24) * 7 % 24],
    )
    labels = frame.groupby("bag")["ill"].first()
    bags = make_bags(
        frame.drop(columns="ill").set_index("bag"),
        by="bag",
        labels=labels,
        label="ill",
        ignore=frame.columns[:2],
    )
    rows = unpack_bags(bags)
    assert bags.Y.sum() == 4 and np.isnan(rows.get_column("n")).sum() == 8
    assert rows.domain["kind"].values == ("v", "u") and rows.domain["when"].is_time
    with pytest.raises(MILError, match='Several columns are named "a"'):
        make_bags(frame[["bag", "a", "a"]], by="bag")


def test_results_are_tidy_frames_and_show_themselves():
    bags = studies.bags_of(studies.changing(12, size=200, B=4)[0].rename(columns={"CD19": "<b>"}))
    model, found = MOG3PMILearner()(bags), find_populations(bags)
    held_out = cross_validate_front(MOG3PMILearner(), bags, folds=3)
    assert [*model.front.to_frame().sensitivity] == [each.sensitivity for each in model.front]
    assert [*found.to_frame().p_value] == [each.p_value for each in found]
    assert held_out.to_frame().set_index("figure").value["auc"] == held_out.auc
    for result in (model, model.front, model.rule, found, found[0]):
        assert "<b>" in repr(result) and " at 0x" not in repr(result)
        assert "&lt;b&gt;" in result._repr_html_() and "<b>" not in result._repr_html_()
    assert "auc" in repr(held_out) and repr(audit_bags(bags))
    assert type(pickle.loads(pickle.dumps(found))) is list


@pytest.mark.parametrize("is_terminal", [True, False])
def test_long_work_shows_progress_in_a_terminal_only(is_terminal, musk, monkeypatch):
    (stream := io.StringIO()).isatty = lambda: is_terminal
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    cross_validate_front(MOG3PMILearner(generations=1), musk, folds=2)
    assert ("Cross-validating [" in stream.getvalue()) == is_terminal
    assert "Learning" not in stream.getvalue() and "\n" not in stream.getvalue()


def test_the_example_notebook_runs(tmp_path):
    book = nbformat.read(TUTORIALS / "study.ipynb", 4)
    NotebookClient(book, resources={"metadata": {"path": tmp_path}}).execute()
    shown = [each.get("data", {}) for cell in book.cells for each in cell.get("outputs", ())]
    assert sum("image/png" in each for each in shown) >= 3
    assert sum("text/html" in each for each in shown) >= 4
    assert (tmp_path / "report.html").exists()
