"""What the user chose in MIL Data, and remembering it for each kind of table.

Orange's own contexts would forget a choice once its column is gone, and they are not literals.
"""

from dataclasses import asdict, dataclass
from typing import Any

from Orange.data import Domain

_MOST_CONTEXTS = 20
_MOST_NAMES = 200

Context = dict[str, Any]


@dataclass(frozen=True)
class Choices:
    """Columns and values by name. A label of "" is none, and one of None is yet to be guessed."""

    by: tuple[str, ...] = ()
    label: str | None = None
    sheet_label: str | None = None  # used instead of `label` while Labels is connected
    target_class: str | None = None
    group: str = ""
    guessed: tuple[str, ...] = ()  # those of the fields above that the user has not confirmed


def recall(contexts: list[Context], domain: Domain) -> Choices:
    """The choices for the most similar table, if that shares most of its columns with this one."""
    names = set(_names(domain))
    best, best_overlap = Choices(), 0.0
    for context in contexts:
        known = set(context["columns"])
        shared = len(names & known)
        overlap = shared / len(names | known)
        if 2 * shared > min(len(names), len(known)) and overlap > best_overlap:
            best, best_overlap = Choices(**context["choices"]), overlap
    return best


def remember(contexts: list[Context], domain: Domain, choices: Choices) -> list[Context]:
    """Latest first."""
    names = _names(domain)
    others = [context for context in contexts if set(context["columns"]) != set(names)]
    return [{"columns": names, "choices": asdict(choices)}, *others][:_MOST_CONTEXTS]


def _names(domain: Domain) -> list[str]:
    variables = (*domain.metas, *domain.class_vars, *domain.attributes[:_MOST_NAMES])
    return [var.name for var in variables]
