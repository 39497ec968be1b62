"""A table to be shown: a row for each item of a list, and columns that are functions."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from itertools import takewhile
from typing import Any, Literal, NamedTuple

from orangecontrib.mil.report.bag_sets import Source
from orangecontrib.mil.report.conditions import Distribution


class Tone(Enum):
    """What a colour means. Each `Source` has a colour too."""

    RIGHT = auto()
    WRONG = auto()
    TARGET = auto()
    NEUTRAL = auto()


class Bar(NamedTuple):
    """From zero to `value`, in a cell that spans `low` to `high`. Below zero it is neutral."""

    value: float
    low: float
    high: float
    tone: Tone | Source


@dataclass(frozen=True)
class ListColumn:
    """A column: one aspect of each item. Cells are worked out only when they come into view."""

    title: str
    text: Callable[[Any], str] = lambda _: ""
    sample: str | None = None  # A text as wide as the cells. Without one, the column stretches.
    key: Callable[[Any], Any] | None = None  # Sorts the column, in place of its text.
    tip: Callable[[Any], str] | None = None
    tint: Callable[[Any], Tone | None] | None = None
    picture: Callable[[Any], Bar | Distribution] | None = None
    align: Literal["left", "centre", "right"] = "left"
    bold: bool = False
    source: Source | None = None  # Colours the title.
    about: str = ""


class Listing(NamedTuple):
    items: Sequence[Any] = ()
    columns: Sequence[ListColumn] = ()

    def cells(self, title: str) -> list[str]:
        """The texts under a title."""
        (column,) = (column for column in self.columns if column.title == title)
        return [column.text(item) for item in self.items]


def shared_ends(texts: Sequence[str]) -> tuple[str, str]:
    """The words with which all these start, and those with which all end, as file names do."""

    def start_of(texts: Sequence[str]) -> str:
        first, last = (re.findall(r"[^\W_]+|.", pick(texts)) for pick in (min, max))
        pairs = takewhile(lambda pair: pair[0] == pair[1], zip(first, last, strict=False))
        return "".join(word for word, _ in pairs)

    if len(set(texts)) < 2:
        return "", ""
    return start_of(texts), start_of([text[::-1] for text in texts])[::-1]
