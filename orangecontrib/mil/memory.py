"""Refusing a job that cannot fit in memory, before it starts."""

import math
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import psutil

from orangecontrib.mil.errors import MILError

OVERRIDE = "ORANGE_MIL_MEMORY_GB"
TRIFLE = 1e7  # bytes. Asking the system takes a good part of the time of a job that needs fewer
OWN_GROUPS, GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")


class _Files(NamedTuple):
    """Where Linux tells of a control group, by which containers and clusters limit memory."""

    folder: str
    limit: str
    used: str
    stat_prefix: str


# By the controller's name in OWN_GROUPS: version 2 of control groups has none.
_FILES = {
    "": _Files("", "memory.max", "memory.current", ""),
    "memory": _Files("memory", "memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def free_bytes() -> float:
    if allowed := os.environ.get(OVERRIDE, "").strip():
        return _allowed_bytes(allowed)
    return max(0, min([_free_on_machine(), _free_addresses(), *_free_in_groups()]))


def require_memory(n_bytes: float, job: str, cure: str) -> None:
    """Raise unless `n_bytes` are free. `job` opens a sentence, and `cure` is a whole one."""
    if os.environ.get(OVERRIDE, "").strip():
        state = f"is allowed by {OVERRIDE}. {cure}"
    elif n_bytes < TRIFLE:
        return
    else:
        state = f"is free. {cure} To try anyway, set the environment variable {OVERRIDE} to inf."
    if n_bytes > (free := free_bytes()):
        raise MILError(f"{job} needs about {_size(n_bytes)}, and {_size(free)} {state}")


@contextmanager
def within_memory(job: str, cure: str) -> Iterator[None]:
    """For what an estimate has missed."""
    try:
        yield
    except MemoryError:
        raise MILError(f"{job} needs more memory than is free. {cure}") from None


def _allowed_bytes(gigabytes: str) -> float:
    with suppress(ValueError):
        if float(gigabytes) > 0:
            return float(gigabytes) * 1e9
    raise MILError(
        f'The environment variable {OVERRIDE} is "{gigabytes}". '
        "Set it to a number of gigabytes, such as 8 or 0.5, or to inf for no limit."
    )


def _free_on_machine() -> float:
    memory = psutil.virtual_memory()
    if sys.platform == "darwin":  # it keeps little free, and compresses other programs on demand
        return max(memory.available, memory.total - psutil.Process().memory_info().rss)
    return memory.available


def _free_addresses() -> float:
    """Under `ulimit -v`, by which clusters limit a job. Windows has no such limit."""
    if not hasattr(psutil, "RLIMIT_AS"):
        return math.inf
    limit, _ = (process := psutil.Process()).rlimit(psutil.RLIMIT_AS)
    return math.inf if limit == psutil.RLIM_INFINITY else limit - process.memory_info().vms


def _free_in_groups() -> Iterator[float]:
    """In this process's control group and those above it: the limit of each binds."""
    with suppress(OSError):
        for line in OWN_GROUPS.read_text(errors="replace").splitlines():
            _, controller, path = line.split(":", 2)
            if files := _FILES.get(controller):
                group = Path(path.lstrip("/"))
                for level in (group, *group.parents):
                    yield _free_in_group(GROUPS / files.folder / level, files)


def _free_in_group(folder: Path, files: _Files) -> float:
    """Cached files count as used, but give way to a job."""
    try:
        free = int((folder / files.limit).read_text()) - int((folder / files.used).read_text())
    except (OSError, ValueError):  # a container sees only its own level; no limit reads "max"
        return math.inf
    with suppress(OSError):
        for line in (folder / "memory.stat").read_text().splitlines():
            name, _, value = line.partition(" ")
            if name in (f"{files.stat_prefix}active_file", f"{files.stat_prefix}inactive_file"):
                free += int(value)
    return free


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.3g} MB"
