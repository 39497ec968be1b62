"""Events from flow and mass cytometry's FCS files, through FlowIO."""

from collections import Counter
from functools import partial
from io import BytesIO
from pathlib import Path

import numpy as np
from flowio import FlowData
from flowio.exceptions import DataOffsetDiscrepancyError, MultipleDataSetsError
from Orange.data import ContinuousVariable, Domain
from Orange.data.util import get_unique_names_duplicates

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.contents import Columns, Contents
from orangecontrib.mil.files.names import is_marker
from orangecontrib.mil.files.opening import opened, unpacked
from orangecontrib.mil.marks import FROM_FCS
from orangecontrib.mil.wording import listed

_EXPORT_AGAIN = "Export it again from the cytometer's software."


def open_fcs(path: Path, compensate: bool) -> Contents:
    head = _parse(path, only_text=True)
    names = _names(head)
    declared = Domain([ContinuousVariable(name) for name in names])
    for var in declared:
        var.attributes[FROM_FCS] = True
    return Contents(names, head.event_count, partial(_read, path, compensate), declared)


def _parse(path: Path, only_text: bool) -> FlowData:
    with opened(path) as file:
        if file.read(3) != b"FCS":
            raise MILError(f"It does not begin as an FCS file does. {_EXPORT_AGAIN}")
        file.seek(0)
        source = file if unpacked(path) == path else BytesIO(file.read())  # FlowIO seeks
        try:
            # Many cytometers state the data's end one byte late. The events are counted below.
            return FlowData(source, ignore_offset_error=True, only_text=only_text)
        except DataOffsetDiscrepancyError as error:
            message = "Its header and its text disagree on the offsets where the data start or end."
            raise MILError(f"{message} {_EXPORT_AGAIN}") from error
        except MultipleDataSetsError as error:
            raise MILError("It holds several data sets. Export each to a file.") from error


def _names(data: FlowData) -> list[str]:
    """The marker's name, where the channel has one; with the channel's, where two share it."""
    channels = [name.strip() for name in data.pnn_labels]
    markers = []
    for place, (channel, marker) in enumerate(zip(channels, data.pns_labels, strict=True)):
        # The long name of time often holds the sample's duration.
        misleads = place == data.time_index or (is_marker(marker) and not is_marker(channel))
        markers.append(channel if misleads else marker.strip() or channel)
    uses = Counter(markers)
    pairs = zip(markers, channels, strict=True)
    return get_unique_names_duplicates([m if uses[m] == 1 else f"{m} ({c})" for m, c in pairs])


def _read(path: Path, compensate: bool) -> Columns:
    data = _parse(path, only_text=False)
    if data.events is None or len(data.events) != data.event_count * data.channel_count:
        message = f"Its data are not the {data.event_count:,} events that its text states."
        raise MILError(f"{message} {_EXPORT_AGAIN}")
    events = data.as_array(preprocess=True)  # undoes gains and logarithmic amplifiers
    stated = (data.text.get(key, "").strip() for key in ("spillover", "spill"))
    if compensate and (spillover := next((text for text in stated if "," in text), None)):
        _compensate(events, [name.strip() for name in data.pnn_labels], spillover)
    return dict(zip(_names(data), events.T, strict=True))


def _compensate(events: np.ndarray, channels: list[str], spillover: str) -> None:
    """`spillover` is n, then n channels, then n rows: how a channel's dye shows in each of them."""
    cure = "Switch compensation off if the events are compensated already, or export them again."
    size, *fields = (field.strip() for field in spillover.split(","))
    try:
        n = int(size)
        unmixing = np.linalg.inv(np.array(fields[n:], float).reshape(n, n))
    except ValueError as error:
        raise MILError(f"Its spillover matrix is damaged ({error}). {cure}") from error
    place = {str(i + 1): i for i in range(len(channels))} | {c: i for i, c in enumerate(channels)}
    if absent := [name for name in fields[:n] if name not in place]:
        raise MILError(f"Its spillover matrix names {listed(absent)}, which it lacks. {cure}")
    places = [place[name] for name in fields[:n]]
    events[:, places] = events[:, places] @ unmixing
