"""Refusing a job that cannot fit in memory, before it starts."""

import psutil

from orangecontrib.mil.errors import MILError


def require_memory(n_bytes: float, job: str, cure: str) -> None:
    """Raise unless `n_bytes` are free. `job` opens a sentence, and `cure` is a whole one."""
    free = psutil.virtual_memory().available
    if n_bytes > free:
        raise MILError(f"{job} needs about {_size(n_bytes)}, and {_size(free)} is free. {cure}")


def _size(n_bytes: float) -> str:
    return f"{n_bytes / 1e9:,.1f} GB" if n_bytes >= 1e9 else f"{n_bytes / 1e6:.3g} MB"
