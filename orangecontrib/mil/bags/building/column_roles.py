"""The roles that a column can have."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    BAG_ID = "Bag id"
    LABEL = "Label"
    GROUP = "Group"
    BATCH = "Batch"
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
