"""The files of control groups are as in Linux's admin guide: cgroup-v2 and cgroup-v1/memory."""

from types import SimpleNamespace

import numpy as np
import psutil
import pytest

from orangecontrib.mil import MILError, memory, read_instances
from orangecontrib.mil.memory import require_memory

GB = 10**9


@pytest.fixture(autouse=True)
def machine(tmp_path, monkeypatch):
    """8 of 64 GB are free. Returns a function that writes the files of control groups."""
    monkeypatch.delenv(memory.OVERRIDE, raising=False)
    monkeypatch.setattr(memory, "sys", SimpleNamespace(platform="linux"))
    monkeypatch.setattr(memory, "OWN_GROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "GROUPS", tmp_path)
    state = SimpleNamespace(available=8 * GB, total=64 * GB)
    monkeypatch.setattr("psutil.virtual_memory", lambda: state)

    def write(files):
        for name, content in files.items():
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).write_text(f"{content}\n")

    return write


def refusal(n_bytes=100 * GB):
    with pytest.raises(MILError) as error:
        memory.require_memory(n_bytes, "A job", "Use less.")
    return str(error.value)


def test_a_refusal_names_the_sizes_the_cure_and_the_override():
    memory.require_memory(8 * GB, "A job", "Use less.")
    assert refusal(9 * GB).startswith("A job needs about 9.0 GB, and 8.0 GB is free. Use less.")
    assert memory.OVERRIDE in refusal()


CONTAINER = {"own": "0::/", "memory.max": 3 * GB, "memory.current": 2 * GB}


@pytest.mark.parametrize(
    ("files", "free"),
    [
        (CONTAINER, "1.0 GB"),
        (CONTAINER | {"memory.max": "max"}, "8.0 GB"),
        (CONTAINER | {"memory.max": 50 * GB}, "8.0 GB"),
        (CONTAINER | {"memory.current": 4 * GB}, "0 MB"),
        (CONTAINER | {"memory.stat": f"anon 5\nactive_file {GB}\ninactive_file {GB}"}, "3.0 GB"),
        (
            {
                "own": "0::/job/step",
                "job/memory.max": 4 * GB,
                "job/memory.current": 2 * GB,
                "job/step/memory.max": "max",
                "job/step/memory.current": GB,
            },
            "2.0 GB",
        ),
        (
            {
                "own": "5:cpu,cpuacct:/docker/1f\n4:memory:/docker/1f\n0::/",
                "memory/memory.limit_in_bytes": 6 * GB,
                "memory/memory.usage_in_bytes": 3 * GB,
                "memory/memory.stat": f"inactive_file {GB}\ntotal_inactive_file {GB}",
            },
            "4.0 GB",
        ),
    ],
    ids=["limit", "none", "above the host's", "overdrawn", "cache", "a parent's", "version 1"],
)
def test_a_containers_limit_is_obeyed(machine, files, free):
    machine(files)
    assert f"and {free} is free" in refusal()


def test_on_macos_other_programs_give_way(monkeypatch):
    monkeypatch.setattr(memory.sys, "platform", "darwin")
    monkeypatch.setattr("psutil.Process.memory_info", lambda _: SimpleNamespace(rss=4 * GB))
    assert "and 60.0 GB is free" in refusal()


def test_the_override_raises_lowers_or_lifts_the_limit(machine, monkeypatch):
    machine(CONTAINER)
    for value, allowed in ("20", "20.0 GB"), (" 0.5 ", "500 MB"):
        monkeypatch.setenv(memory.OVERRIDE, value)
        assert f"and {allowed} is allowed by {memory.OVERRIDE}" in refusal()
    monkeypatch.setenv(memory.OVERRIDE, "inf")
    memory.require_memory(1e30, "A job", "Use less.")


@pytest.mark.parametrize("value", ["8 GB", "0", "-1", "nan"])
def test_an_override_that_is_no_size_is_named(monkeypatch, value):
    monkeypatch.setenv(memory.OVERRIDE, value)
    assert f'is "{value}". Set it to a number of gigabytes' in refusal(1)


def test_a_limit_on_the_address_space_counts(monkeypatch):
    monkeypatch.delenv("ORANGE_MIL_MEMORY_GB", raising=False)
    limit = psutil.Process().memory_info().vms + 10**8
    monkeypatch.setattr(psutil.Process, "rlimit", lambda *_: (limit, limit))
    with pytest.raises(MILError, match="Reading needs about 500 MB"):
        require_memory(5e8, "Reading", "Read less.")


def test_memory_that_runs_out_all_the_same_is_a_clear_refusal(tmp_path, monkeypatch):
    (tmp_path / "a.csv").write_text("a,b\n3,4\n")
    monkeypatch.setattr("orangecontrib.mil.files.reading.table_of", lambda _: np.empty(2**58))
    with pytest.raises(MILError, match=r"more memory than is free.*max_rows"):
        read_instances(tmp_path)
