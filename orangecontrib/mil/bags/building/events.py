"""Telling that the label is a time to an event: the event's column, and its value that means it."""

import json
import re
from collections.abc import Sequence

import numpy as np
from Orange.data import DiscreteVariable, Table, Variable

from orangecontrib.mil.bags.building.column_roles import ColumnRole, Group, Role
from orangecontrib.mil.bags.building.label_values import NO_LABEL
from orangecontrib.mil.bags.labels.survival import signed_times
from orangecontrib.mil.errors import MILError, QuestionError
from orangecontrib.mil.files.cells import read_ids, read_texts
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.names import names_duration, spaced
from orangecontrib.mil.files.numerals import is_quantity, plain_whole
from orangecontrib.mil.marks import EVENT, TIME_TO_EVENT
from orangecontrib.mil.texts import folded, is_constant_within, natural_order
from orangecontrib.mil.wording import listed

GUESSED_EVENT = "guessed-event"
FEW_TIMES, MOST_STATES = 5, 4
_SPARED = {"censored", "censor", "censoring", "cens", "cnsr", "alive", "survived", "suspended"}
_ANY_END = {"status", "event", "observed", "fustat", *_SPARED}
_DEATH = {"died", "dead", "death", "deceased", "vital"}
_OTHER_ENDS = {"relapse", "relapsed", "recurrence", "recurred", "progression", "progressed"}
_OTHER_ENDS |= {"failure", "failed", "churn", "churned", "broken"}
_ENDPOINTS = {"os", "pfs", "dfs", "rfs", "dss", "efs", *_OTHER_ENDS}
_FILLERS = {"is", "has", "was", "flag", "indicator", "label", "patient", "survival", "occurred"}
_YES = re.compile(r"(?i)1|yes|y|true|t")
_NO = re.compile(r"(?i)0|no|n|false|f")


def event_beside(table: Table, label: Variable, keys: Sequence[Variable]) -> Variable | None:
    """The column that says whether the time in `label` ended in its event, if there is one.
    Each bag's rows, which have the same `keys`, agree in it."""
    if not names_duration(label.name):
        return None
    own, ranks = _words(label.name), {}
    for var in table.domain:
        words = _words(var.name) - _FILLERS
        ends = {word[:4] for word in words & _ENDPOINTS}
        is_shared = bool(ends & {word[:4] for word in own})
        is_foreign = bool(ends) and not is_shared and bool(own & {"survival", *_ENDPOINTS})
        if words and words <= _ANY_END | _DEATH | _ENDPOINTS and not is_foreign and var != label:
            texts = read_texts(table, var).used()
            is_whole = not keys or is_constant_within(texts.codes, read_ids(table, keys))
            if 0 < len(texts.values) <= MOST_STATES and is_whole:
                ranks[var] = is_shared, not ends, bool(words & _SPARED)
    best = [var for var, rank in ranks.items() if rank == max(ranks.values())]
    if len(best) > 1:
        raise MILError(
            f'"{label.name}" looks like a time to an event, which may be any of '
            f"{listed([var.name for var in best])}. Give one the role Event in MIL Data, or name "
            "it in event. If no time is censored, give event=False."
        )
    return next(iter(best), None)


def are_times(table: Table, label: Variable) -> bool:
    """And not a few classes, such as days 1, 3 and 7."""
    values = read_texts(table, label).used().values
    return len(values) > FEW_TIMES and 2 * sum(map(is_quantity, values[:999])) > len(values[:999])


def evident_event(name: str, values: Sequence[str]) -> str | None:
    """The value that means the event. It may be one that no bag has."""
    said = [v for v in values if _words(v) & (_DEATH | _OTHER_ENDS | {"event"}) and not _denies(v)]
    if len(said) == 1:
        return said[0]
    if len(others := [value for value in values if not _denies(value)]) < min(2, len(values)):
        return next(iter(others), "event")
    if len(values) > 2 or not all(_YES.fullmatch(v) or _NO.fullmatch(v) for v in values):
        return None
    wanted, absent = (_NO, "0") if _words(name) & _SPARED else (_YES, "1")
    return next(filter(wanted.fullmatch, values), absent)


def settle_events(
    time: Variable, times: np.ndarray, event: Group, asked: str | None, ids: Sequence[str]
) -> tuple[Variable, np.ndarray, list[Finding]]:
    """The event's variable, and each bag's time with its sign. It marks `time`."""
    if (negative := np.flatnonzero(times < 0)).size:
        raise MILError(
            f'"{time.name}" is negative for {listed([ids[i] for i in negative])}, and so no time '
            "to an event. Correct it, or leave it empty if it is not known."
        )
    texts = event.texts.renamed(map(plain_whole, event.texts.values))
    first = {folded(value): value for value in reversed(texts.values)}
    texts = texts.renamed(None if NO_LABEL.fullmatch(v) else first[folded(v)] for v in texts.values)
    value = _event_value(event, natural_order(texts.values), asked)
    others = [each for each in texts.values if each != value]
    var = DiscreteVariable(event.name, (" or ".join(others) or f"not {value}", value))
    var.attributes[TIME_TO_EVENT], time.attributes[TIME_TO_EVENT] = "event", "time"
    time.attributes[EVENT] = json.dumps({"event": event.name, "event_value": value})
    events = np.array([*(each == value for each in texts.values), np.nan])[texts.codes]
    notes = []
    if lacking := tuple(ids[i] for i in np.flatnonzero(np.isnan(times) != np.isnan(events))):
        message = (
            f'{listed(lacking)} {"has" if len(lacking) == 1 else "have"} only one of "{time.name}" '
            f'and "{event.name}", and so no label. Fill in the other.'
        )
        notes.append(Finding("half-labels", message, lacking))
    return var, signed_times(times, events), notes


def _event_value(event: Group, values: Sequence[str], asked: str | None) -> str:
    if asked is not None:
        alike = [value for value in values if folded(value) == folded(asked)]
        if alike or len(values) < 2:
            return next(iter(alike), asked)
        raise MILError(f'"{event.name}" has no value "{asked}". Choose from {listed(values)}.')
    if (value := evident_event(event.name, values)) is None:
        raise QuestionError(
            f'Which value of "{event.name}" means that the event happened: {listed(values)}? The '
            "others then mean that it had not, when the bag was last seen.",
            "Name it in event_value. If no time is censored, give event=False.",
            ColumnRole(event.name, Role.EVENT, in_sheet=event.in_sheet),
            {f'"{value}" is the event': {"event_value": value} for value in values},
        )
    return value


def _words(text: str) -> set[str]:
    return set(spaced(text).split())


def _denies(value: str) -> bool:
    words = _words(value)
    is_negated = bool(words & {"no", "not", "free"}) and len(words) > 1
    return is_negated or bool(words & {"living", "running", "ongoing", *_SPARED})
