"""Events from the FCS files of flow and mass cytometers, by the standards 2.0 to 3.2.

A file is a chain of data sets. Each has a header of offsets, a text of keywords, and the events.
"""

import math
import os
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from Orange.data import ContinuousVariable, Domain
from Orange.data.util import get_unique_names_duplicates

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.compensation import (
    Compensation,
    Unmixing,
    channel_marks,
    compensation_of,
    detector,
    unmixing,
)
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.names import is_marker
from orangecontrib.mil.files.opening import ReadState, encoding_of, opened
from orangecontrib.mil.marks import CHANNEL, FROM_FCS
from orangecontrib.mil.memory import require_memory

_EXPORT_AGAIN = "Export it again from the cytometer's software."
_HEADER = 58  # bytes
_MOST_CHANNELS = 10_000
_KEYWORD = re.compile(r"\$[A-Z][A-Z0-9]+")


@dataclass(frozen=True, eq=False)
class DataSet:
    """`keywords` are in upper case. Its `n_events`, of the type `event`, begin at byte `start`."""

    keywords: dict[str, str]
    channels: list[str]
    event: np.dtype
    start: int
    n_events: int

    def of_channel(self, place: int, key: str) -> str:
        return self.keywords.get(f"$P{place + 1}{key}", "")


def open_fcs(path: Path, reading: ReadState) -> list[Contents]:
    """A .lmd file has the same events twice, and only the first copy names the markers."""
    with opened(path) as file:
        sets = list(_data_sets(file))
    if len(sets) == 2 and sets[0].n_events == sets[1].n_events and sets[0].event != sets[1].event:
        sets = sets[:1]
    return [_contents(path, each, reading.compensate) for each in sets]


def _contents(path: Path, data: DataSet, compensate: bool) -> Contents:
    names = _names(data)
    declared = Domain([ContinuousVariable(name) for name in names])
    state = compensation_of(data.keywords, data.channels)
    matrix = None
    if compensate and state in (Compensation.DUE, Compensation.DOUBTFUL):
        markers = [data.of_channel(place, "S") for place in range(len(names))]
        matrix = unmixing(data.keywords, data.channels, markers)
    for var, mark in zip(declared, channel_marks(data.channels, matrix), strict=True):
        var.attributes |= {FROM_FCS: True, CHANNEL: mark}
    # Only what reading needs, as a study's files are all open at once.
    read = partial(_read, path, replace(data, keywords={}), names, _scales(data), matrix)
    channels = dict(zip(names, map(detector, data.channels), strict=True))
    return Contents(names, data.n_events, read, declared, channels=channels, compensation=state)


def _names(data: DataSet) -> list[str]:
    """The marker's name, where the channel has one; with the channel's, where two share it."""
    markers = []
    for place, channel in enumerate(data.channels):
        marker = data.of_channel(place, "S")
        # The long name of time often holds the sample's duration.
        misleads = _is_time(channel) or (is_marker(marker) and not is_marker(channel))
        markers.append(channel if misleads else marker or channel)
    uses = Counter(markers)
    pairs = zip(markers, data.channels, strict=True)
    return get_unique_names_duplicates([m if uses[m] == 1 else f"{m} ({c})" for m, c in pairs])


def _is_time(channel: str) -> bool:
    return channel.lower() == "time"


def _number(text: str | bytes, default: float = 0.0) -> float:
    try:
        return float(text) if math.isfinite(float(text)) else default
    except ValueError:
        return default


# --- The header and the text


def _data_sets(file: IO[bytes]) -> Iterator[DataSet]:
    size, base = file.seek(0, os.SEEK_END), 0
    while True:
        file.seek(base)
        header = file.read(_HEADER)
        if not header.startswith(b"FCS") and base:
            raise MILError(f"It announces a further data set, which is not there. {_EXPORT_AGAIN}")
        if not header.startswith(b"FCS"):
            raise MILError(f"It does not begin as an FCS file does. {_EXPORT_AGAIN}")
        offsets = [int(_number(header[at : at + 8])) for at in (10, 18, 26, 34)]
        text, in_header = (offsets[0], offsets[1]), (offsets[2], offsets[3])
        if not _HEADER <= text[0] < text[1] < size - base:
            raise MILError(f"It is cut off, or its header is damaged. {_EXPORT_AGAIN}")
        own = _segment(file, base, *text)
        keywords = _keywords(own)
        more = _offsets(keywords, "STEXT")
        if _HEADER <= more[0] < more[1] < size - base:
            extra = _segment(file, base, *more)
            keywords = (_keywords(extra) if extra[:1] == own[:1] else {}) | keywords

        channels, event = _channels(keywords)
        segments = [in_header, _offsets(keywords, "DATA")]
        start, n_events = _place_of_events(keywords, segments, text, event.itemsize, size - base)
        yield DataSet(keywords, channels, event, base + start, n_events)
        step = int(_number(keywords.get("$NEXTDATA", "")))
        if step < _HEADER or base + step + _HEADER > size:
            return
        base += step


def _segment(file: IO[bytes], base: int, first: int, last: int) -> bytes:
    file.seek(base + first)
    return file.read(last - first + 1)


def _offsets(keywords: Mapping[str, str], segment: str) -> tuple[int, int]:
    first, last = (int(_number(keywords.get(f"${end}{segment}", ""))) for end in ("BEGIN", "END"))
    return first, last


def _keywords(segment: bytes) -> dict[str, str]:
    """A doubled delimiter is part of a value or, against the standard, follows an empty one."""
    pieces = segment[1:].split(segment[:1])
    encoding = encoding_of(b" ".join(piece for piece in pieces if not piece.isascii())[:2000])
    texts = [piece.decode(encoding, "replace") for piece in pieces]
    keywords, place = {}, 0
    while place + 1 < len(texts):
        key, value = texts[place].strip().upper(), texts[place + 1]
        if _KEYWORD.fullmatch(value) and not _KEYWORD.fullmatch(key):  # the rest of the last value
            place += 1
            continue
        place += 2
        while place + 1 < len(texts) and not texts[place]:
            value += chr(segment[0]) + texts[place + 1]
            place += 2
        keywords[key] = value.strip().strip("\0")
    return keywords


def _channels(keywords: Mapping[str, str]) -> tuple[list[str], np.dtype]:
    """Their names, and an event as a record. A width that NumPy has no number for stays bytes."""
    if keywords.get("$MODE", "L").upper() != "L":
        raise MILError("It holds histograms, and no events. Export it in list mode.")
    n_channels = int(_number(keywords.get("$PAR", "")))
    if not 0 < n_channels <= _MOST_CHANNELS:
        raise MILError(f"Its text does not say how many channels it has. {_EXPORT_AGAIN}")
    order, fields = _byte_order(keywords), []
    for n in range(1, n_channels + 1):
        kind = (keywords.get(f"$P{n}DATATYPE") or keywords.get("$DATATYPE", "")).upper()
        bits = int(_number(stated := keywords.get(f"$P{n}B", "")))
        if kind in ("F", "D"):
            fields.append(f"{order}f{8 if kind == 'D' else 4}")
        elif kind == "A" and 0 < bits <= 40:
            fields.append(f"S{bits}")
        elif kind == "I" and bits in range(8, 65, 8):
            fields.append(f"{order}u{bits // 8}" if bits in (8, 16, 32, 64) else f"V{bits // 8}")
        else:
            raise MILError(
                f'Its channel {n} has numbers of the type "{kind}" and the width "{stated}", '
                "which cannot be read. Export it as FCS 3.1."
            )
    channels = [keywords.get(f"$P{n}N") or f"P{n}" for n in range(1, n_channels + 1)]
    return channels, np.dtype([(str(place), each) for place, each in enumerate(fields)])


def _byte_order(keywords: Mapping[str, str]) -> str:
    order = [int(_number(each)) for each in keywords.get("$BYTEORD", "").split(",")]
    if order not in (rising := [*range(1, len(order) + 1)], rising[::-1]):
        raise MILError(
            f'Its byte order, $BYTEORD "{keywords.get("$BYTEORD", "")}", cannot be read. Export it '
            "as FCS 3.1."
        )
    return "<" if order == rising else ">"


def _place_of_events(
    keywords: Mapping[str, str],
    segments: Sequence[tuple[int, int]],
    text: tuple[int, int],
    width: int,
    size: int,
) -> tuple[int, int]:
    """Their start and their number, by the first of the `segments` that fits them and lies outside
    the text. Many cytometers state the end a byte late, or fill up a block."""
    stated = int(_number(keywords.get("$TOT", ""), -1))
    if not stated:
        return 0, 0
    fitting = []
    for first, last in segments:
        n_events = stated if stated > 0 else (last - first + 1) // width
        end = first + n_events * width
        if first >= _HEADER and n_events >= 0 and (first > text[1] or end <= text[0]):
            spare = abs(last + 1 - end)
            if spare < max(width, 2) or (end <= last and (last + 1) % 128 == 0 and spare < 4096):
                fitting.append((end > size, spare > 1, first, n_events))
    if not fitting:
        raise MILError(
            f"Its data are not the {max(stated, 0):,} events that its text states. {_EXPORT_AGAIN}"
        )
    is_cut, _, first, n_events = min(fitting, key=lambda fit: fit[:2])
    if is_cut:
        raise MILError(f"It is cut off before the last of its {n_events:,} events. Get it again.")
    return first, n_events


# --- The events


class _Scale(NamedTuple):
    """From a stored number to the linear scale. Only the `bits` lowest of a whole one count, and a
    logarithmic amplifier has `decades` over its `top` values."""

    bits: int = 0
    factor: float = 1.0
    gain: float = 1.0
    decades: float = 0.0
    top: float = 1.0
    is_big_endian: bool = False


def _scales(data: DataSet) -> list[_Scale]:
    """Floats are linear whatever $PnE says, and only a linear amplifier has a gain."""
    is_transformed = data.keywords.get("TRANSFORMATION") == "custom"  # by flowCore
    scales = []
    for place, channel in enumerate(data.channels):
        is_whole = data.event[place].kind != "f"
        top = _number(data.of_channel(place, "R"))
        decades, start, *_ = map(_number, (data.of_channel(place, "E") + ",").split(","))
        bits = (
            (math.ceil(top) - 1).bit_length() if top > 1 and data.event[place].kind in "uV" else 0
        )
        scale = _Scale(bits, is_big_endian=_byte_order(data.keywords) == ">")
        if _is_time(channel):
            scale = scale._replace(factor=_number(data.keywords.get("$TIMESTEP", "")) or 1.0)
        elif decades > 0 and is_whole and top > 0:
            scale = scale._replace(factor=start or 1.0, decades=decades, top=top)
        elif decades <= 0 and not is_transformed:
            scale = scale._replace(gain=_number(data.of_channel(place, "G")) or 1.0)
        scales.append(scale)
    return scales


def _read(
    path: Path, data: DataSet, names: list[str], scales: list[_Scale], matrix: Unmixing | None
) -> Columns:
    require_memory(
        data.n_events * (data.event.itemsize + 8 * len(names)), "It", "Use a part of it."
    )
    with opened(path) as file:
        file.seek(data.start)
        events = np.frombuffer(file.read(data.n_events * data.event.itemsize), data.event)
    with np.errstate(all="ignore"):
        columns = [_linear(events[str(place)], scale) for place, scale in enumerate(scales)]
        return dict(zip(names, matrix.applied(columns) if matrix else columns, strict=True))


def _linear(stored: np.ndarray, scale: _Scale) -> np.ndarray:
    if stored.dtype.kind == "V":
        digits = np.frombuffer(stored.tobytes(), np.uint8).reshape(-1, stored.itemsize)
        places = 256 ** np.arange(stored.itemsize, dtype=np.uint64)
        stored = digits @ (places[::-1] if scale.is_big_endian else places)
    if 0 < scale.bits < 8 * stored.itemsize:
        stored = stored & stored.dtype.type((1 << scale.bits) - 1)
    if scale.decades:
        return 10 ** (scale.decades * stored.astype(float) / scale.top) * scale.factor
    if scale.factor == scale.gain == 1 and stored.dtype.kind != "S":
        return stored
    return stored.astype(float) * scale.factor / scale.gain
