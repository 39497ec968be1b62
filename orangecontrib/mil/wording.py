"""The wording that all messages share."""

import math
from collections.abc import Collection
from itertools import islice


def listed(names: Collection[str], limit: int = 4) -> str:
    """The first few names, in quotes."""
    shown = [f'"{name if len(name) <= 40 else name[:39] + "…"}"' for name in islice(names, limit)]
    if len(names) > limit:
        shown.append(f"{len(names) - limit:,} more")
    return " and ".join(filter(None, [", ".join(shown[:-1]), *shown[-1:]]))


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def span(least: int, greatest: int) -> str:
    return f"{least:,}" if least == greatest else f"{least:,} to {greatest:,}"


def percent(share: float) -> str:
    """Never rounds to all or to none."""
    if math.isnan(share):
        return "–"
    if 0.995 <= share < 1:
        return ">99%"
    return "<1%" if 0 < share <= 0.005 else f"{share:.0%}"


def capitalised(name: str) -> str:
    return name[0].upper() + name[1:]


def named(files: Collection[str]) -> str:
    """The first few, each in full, since the names of samples often differ only at the end."""
    more = f" and {len(files) - 5:,} more" if len(files) > 5 else ""
    return ", ".join(f'"{name}"' for name in islice(files, 5)) + more
