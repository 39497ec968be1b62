"""The roles that a column can have."""

from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from orangecontrib.mil.texts import Texts


class Role(StrEnum):
    BAG_ID = "Bag id"
    LABEL = "Label"
    EVENT = "Event"
    GROUP = "Group"
    BATCH = "Batch"
    ORDER = "Order"
    POSITION = "Position"
    CARRIED = "Carried"
    ATTRIBUTE = "Bag attribute"
    FEATURE = "Feature"


@dataclass(frozen=True)
class ColumnRole:
    name: str
    role: Role
    reason: str = ""
    is_guess: bool = False
    in_sheet: bool = False


class Group(NamedTuple):
    """The column of the groups, of the batches, or of the event."""

    name: str
    texts: Texts
    in_sheet: bool
