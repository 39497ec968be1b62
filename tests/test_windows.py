"""What differs on Windows, simulated."""

import errno
import os
import stat
import sys
from pathlib import Path
from types import SimpleNamespace

import pandas as pd
import psutil
import pytest
from scipy.io import savemat

from orangecontrib.mil import MILError, errors, read_instances
from orangecontrib.mil.__main__ import main
from orangecontrib.mil.command_line.files import save_table
from tests.cytometer import fcs


@pytest.fixture
def windows(monkeypatch):
    monkeypatch.setattr(errors, "sys", SimpleNamespace(platform="win32"))


def test_all_works_without_standard_streams_other_programs_or_limits(tmp_path, monkeypatch):
    lines = (f"b{i // 2},{i},{('no', 'yes')[i > 7]}\n" for i in range(16))
    (tmp_path / "t.csv").write_text("bag,µ,ill\n" + "".join(lines), encoding="cp1252")
    savemat(tmp_path / "t.mat", {"features": [[1.5, 2]] * 2, "bag_ids": [1, 2], "labels": [0, 1]})
    monkeypatch.setenv("PATH", "")
    monkeypatch.delattr(psutil, "RLIMIT_AS")
    monkeypatch.setattr("orangecontrib.mil.memory.TRIFLE", 0)
    for stream in ("stdin", "stdout", "stderr"):
        monkeypatch.setattr(sys, stream, None)
    flags = [str(tmp_path / "t.csv"), "--bag", "bag", "--use", "µ", "--label"]
    assert main([*flags, "ill", "--save", str(tmp_path / "m.pkcls")]) == 0
    assert main([*flags, "absent"]) == 1
    assert len(read_instances(tmp_path / "t.mat")) == 2


def test_a_file_that_another_program_holds_is_kept_and_the_cure_is_named(
    tmp_path, monkeypatch, windows
):
    def refuse(draft, target):
        raise PermissionError(errno.EACCES, "Access is denied", str(draft))

    (path := tmp_path / "out.csv").write_text("old")
    monkeypatch.setattr(Path, "replace", refuse)
    with pytest.raises(MILError, match=r"out.csv.*open in another program"):
        save_table(str(path), [["new"]])
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [("out.csv", "old")]


@pytest.mark.parametrize("name", ["t.csv", "t.xlsx", "t.parquet", "t.fcs"])
def test_no_file_stays_open_to_block_its_replacement(tmp_path, name):
    frame, path = pd.DataFrame({"a": [3, 4], "b": 5}), tmp_path / name
    writers = {"t.csv": frame.to_csv, "t.xlsx": frame.to_excel, "t.parquet": frame.to_parquet}
    writers.get(name, lambda path: path.write_bytes(fcs()))(path)
    rows = read_instances(tmp_path)
    assert len(rows) and str(path) not in {each.path for each in psutil.Process().open_files()}


def test_a_folder_that_is_hidden_by_its_attribute_is_passed_over(tmp_path, monkeypatch):
    for name in ("data", "backup"):
        (tmp_path / name).mkdir()
        (tmp_path / name / f"{name}.csv").write_text("a,b\n3,4\n")
    real = os.stat

    def with_attributes(path, **options):
        hidden = stat.FILE_ATTRIBUTE_HIDDEN * str(path).endswith("backup")
        return SimpleNamespace(st_mode=real(path, **options).st_mode, st_file_attributes=hidden)

    with monkeypatch.context() as patch:
        patch.setattr(os, "stat", with_attributes)
        rows = read_instances(tmp_path)
    assert rows.get_column("file").tolist() == ["data.csv"]


def test_a_path_beyond_the_limit_is_not_said_to_be_absent(tmp_path, windows):
    with pytest.raises(MILError, match="path is too long"):
        read_instances(tmp_path / ("x" * 130) / f"{'y' * 130}.csv")
    with pytest.raises(MILError, match="No such file"):
        read_instances(tmp_path / "y.csv")
