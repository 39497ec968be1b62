"""What is worth telling the user about a table of bags, and the wording that messages share."""

from collections.abc import Collection
from dataclasses import dataclass

from orangecontrib.mil.storage import StoredRecord
from orangecontrib.mil.wording import listed

UNUSED = "unused-columns"


@dataclass(frozen=True)
class Finding(StoredRecord):
    """`kind` is a fixed name for scripts, `message` is for people, `bags` are the ids concerned."""

    kind: str
    message: str
    bags: tuple[str, ...] = ()
    stored_kind = "finding"

    def __str__(self) -> str:
        return f"{self.kind}: {self.message}"


def unused_columns(names: Collection[str], reason: str) -> Finding:
    return Finding(UNUSED, f"Rules cannot use {listed(names, 100)}: {reason}")


def similar_values(name: str, alike: Collection[str]) -> Finding:
    return Finding(
        "similar-values",
        f'In "{name}", {listed(alike)} differ only in case or punctuation, and are kept apart. If '
        "they mean the same, merge them in Edit Domain.",
    )
