"""Undoing the spillover between a cytometer's channels: exactly once, and in a whole study."""

import json
import re
from collections.abc import Mapping, Sequence
from enum import Enum, auto
from typing import Any, NamedTuple, cast

import numpy as np
from Orange.data import Domain

from orangecontrib.mil.errors import MILError, QuestionError
from orangecontrib.mil.files.names import bare_name, is_marker
from orangecontrib.mil.marks import CHANNEL
from orangecontrib.mil.rules.export.gating import OWN_MATRIX, UNCOMPENSATED
from orangecontrib.mil.texts import is_plain_number
from orangecontrib.mil.wording import listed, named

ALWAYS = "always"  # the value of the option `compensate` that asks nothing
_KEYS = "$SPILLOVER", "SPILLOVER", "$SPILL", "SPILL", "$COMP", "COMP"
_COMPENSATED = re.compile(r"(?i)(?:fj)?comp[-_ ](.+)|<(.+)>")  # as FlowJo and Diva name a channel
_CURE = "Switch compensation off if the events are compensated already, or export them again."


class Compensation(Enum):
    NO_MATRIX = auto()  # or one that changes nothing
    DUE = auto()
    DONE = auto()
    DOUBTFUL = auto()


class Unmixing(NamedTuple):
    """`matrix` takes the channels at `places` to their dyes, and so undoes the `spillover`."""

    places: list[int]
    matrix: np.ndarray
    spillover: np.ndarray

    def applied(self, columns: Sequence[np.ndarray]) -> list[np.ndarray]:
        """A missing value spoils only the channels that depend on it."""
        seen = np.array([columns[place] for place in self.places], float)
        missing = ~np.isfinite(seen)
        seen[missing] = 0
        dyes = self.matrix.T @ seen
        if missing.any():
            dyes[(self.matrix.T != 0) @ missing] = np.nan
        changed = dict(zip(self.places, dyes, strict=True))
        return [changed.get(place, column) for place, column in enumerate(columns)]


def detector(channel: str) -> str:
    """Its name before compensation."""
    found = _COMPENSATED.fullmatch(channel)
    return (found[1] or found[2]) if found else channel


def compensation_of(keywords: Mapping[str, str], channels: Sequence[str]) -> Compensation:
    """Programs that compensate the events leave the matrix in the file."""
    if any(map(_COMPENSATED.fullmatch, channels)):
        return Compensation.DONE
    if not _stated(keywords):
        return Compensation.NO_MATRIX
    if keywords.get("TRANSFORMATION") == "custom":
        return Compensation.DONE
    is_modified = keywords.get("$ORIGINALITY", "").lower() == "datamodified"
    return Compensation.DOUBTFUL if is_modified else Compensation.DUE


def unmixing(
    keywords: Mapping[str, str], channels: Sequence[str], markers: Sequence[str]
) -> Unmixing:
    """A row of the file's matrix says how one channel's dye shows in each of them."""
    size, *fields = _stated(keywords)
    n = int(size)
    try:
        names, spillover = fields[: -n * n], np.array(fields[-n * n :], float).reshape(n, n)
        if len(names) not in (0, n) or not np.isfinite(spillover).all():
            raise ValueError
    except ValueError:
        message = f"Its spillover matrix lacks some of the numbers for its {n} channels."
        raise MILError(f"{message} {_CURE}") from None
    places = _places(names, n, channels, markers)
    if np.linalg.cond(spillover) > 1e12:
        raise MILError(f"Its spillover matrix has two channels that cannot be told apart. {_CURE}")
    return Unmixing(places, np.linalg.inv(spillover), spillover)


def _stated(keywords: Mapping[str, str]) -> list[str]:
    """The number of channels, any names, and the rows; or nothing, if they ask for none."""
    for key in _KEYS:
        size, *rest = fields = [
            each.strip() for each in keywords.get(key, "").rstrip(", ").split(",")
        ]
        n = int(size) if size.isdecimal() and len(size) < 6 else 0
        if not n or len(rest) <= n * (n > 1):
            continue
        if len(rest) < n * n or not all(map(is_plain_number, rest[-n * n :])):
            return fields
        matrix = np.array(rest[-n * n :], float).reshape(n, n)
        others = matrix - np.diag(np.diag(matrix))
        # In FCS 3.0, $COMP records the per cent that the instrument has subtracted already.
        is_record = not matrix.trace() or (key.endswith("COMP") and others.max() <= 0)
        return [] if is_record or np.array_equal(matrix, np.eye(n)) else fields
    return []


def _places(
    names: Sequence[str], n: int, channels: Sequence[str], markers: Sequence[str]
) -> list[int]:
    if not names:
        dyes = [place for place, name in enumerate(channels) if is_marker(name)]
        if n not in (len(channels), len(dyes)):
            raise MILError(f"Its spillover matrix does not say which channels it is for. {_CURE}")
        return dyes if n == len(dyes) else [*range(n)]
    numbers = [str(place + 1) for place in range(len(channels))]
    place_of: dict[str, int] = {}
    for each in (numbers, markers, [c.replace("/", "_") for c in channels], channels):
        place_of |= {bare_name(name): place for place, name in enumerate(each)}
    if absent := [name for name in names if bare_name(name) not in place_of]:
        raise MILError(f"Its spillover matrix names {listed(absent)}, which it lacks. {_CURE}")
    return [place_of[bare_name(name)] for name in names]


def channel_marks(channels: Sequence[str], unmixed: Unmixing | None) -> list[str]:
    """For Gating-ML. Other programs find a file's own matrix only if it has all the dyes, so any
    other is spelt out."""
    places, own = [*unmixed.places] if unmixed else [], cast(Any, OWN_MATRIX)
    if unmixed and any(is_marker(name) != (i in places) for i, name in enumerate(channels)):
        own = [channels[place] for place in places], unmixed.spillover.tolist()
    return [json.dumps([c, own if i in places else UNCOMPENSATED]) for i, c in enumerate(channels)]


def settle_channels(files: Sequence[Domain]) -> None:
    """In the first file's marks, which the study gets."""
    for var in (var for first in files[:1] for var in first if CHANNEL in var.attributes):
        marks = {file[var.name].attributes.get(CHANNEL, "") for file in files if var.name in file}
        if len(marks) > 1:
            pairs = [json.loads(mark) if mark else ["", UNCOMPENSATED] for mark in marks]
            is_alike = len({name for name, _ in pairs}) == 1 and all(
                c != UNCOMPENSATED for _, c in pairs
            )
            var.attributes[CHANNEL] = json.dumps([pairs[0][0], OWN_MATRIX]) * is_alike


def require_one_compensation(states: Mapping[str, Compensation], compensate: bool | str) -> None:
    """Or rules would tell the files apart by it, and not by their cells."""
    lacking, due, done, doubtful = ([n for n in states if states[n] == s] for s in Compensation)
    if compensate == ALWAYS:
        return
    if not compensate:
        if done and due:
            raise QuestionError(
                f"The events of {named(done)} are compensated already, and those of {named(due)} "
                "would not be, as compensation is off.",
                "Leave it on.",
                "compensate",
                {"Compensate the others": True},
            )
    elif doubtful:
        raise QuestionError(
            f"A program has changed the events of {named(doubtful)}, and does not say how. Are "
            "they compensated already?",
            f'If they are, give compensate=False; if not, compensate="{ALWAYS}".',
            "compensate",
            {"They are compensated": False, "Apply their matrices": ALWAYS},
        )
    elif lacking and (due or done):
        have = "have a spillover matrix" if due else "are compensated"
        answers = {} if done else {"Compensate none": False}
        raise QuestionError(
            f"The events of {named(due or done)} {have}, but there is none for {named(lacking)}. "
            "Rules would tell the files apart by that alone. Export all in the same way, unless "
            "the latter are compensated already.",
            f'If they are, give compensate="{ALWAYS}"'
            + ("." if done else "; to compensate no file, compensate=False."),
            "compensate",
            answers | {"Those without a matrix are compensated": ALWAYS},
        )
