"""What the user chose in MIL Data, and remembering it for each kind of table.

Orange's own contexts would forget a choice once its column is gone, and they are not literals.
"""

from dataclasses import asdict, dataclass, replace
from typing import Any

from Orange.data import Domain

from orangecontrib.mil.bags.building.column_roles import ColumnRole, Role

_MOST_CONTEXTS = 20
_MOST_NAMES = 200

CLASSES, NUMBER, CUT = "classes", "number", "cut"  # workflows store these
SURVIVAL = "survival"

# The fields that start anew with another label.
OF_A_LABEL: dict[str, Any] = dict.fromkeys(("target_class", "at_least", "event", "event_value"))
OF_A_LABEL["label_as"] = ""

Context = dict[str, Any]


@dataclass(frozen=True)
class Choices:
    """Columns and values by name. A label of "" is none, and one of None is yet to be guessed.

    A choice stays. A guess stays only while the table that it was made for has the same columns.
    """

    by: tuple[str, ...] = ()
    label: str | None = None
    sheet_label: str | None = None  # used instead of `label` while Labels is connected
    target_class: str | None = None
    group: str | None = None  # as for the label
    batch: str | None = None  # likewise
    event: str | None = None  # likewise
    event_value: str | None = None
    order: str = ""
    position: tuple[str, ...] = ()
    keep_empty: bool = False
    guessed: tuple[str, ...] = ()  # the fields that the user has not confirmed
    labels_by: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    use: tuple[str, ...] = ()
    sheet: tuple[str, ...] = ()  # the columns of the Labels that the guesses were made for
    stale: tuple[str, ...] = ()  # the guesses that were made for another table
    label_as: str = ""  # CLASSES, NUMBER or CUT; if empty, whichever of the first two suits
    at_least: float | None = None  # where a label is CUT; if None, near its median

    def chosen(self, **changes: Any) -> "Choices":
        guessed = tuple(name for name in self.guessed if name not in changes)
        stale = tuple(name for name in self.stale if name not in changes)
        return replace(self, **changes, guessed=guessed, stale=stale)

    def with_role(self, column: ColumnRole, role: Role) -> "Choices":
        name = column.name

        def named(names: tuple[str, ...], is_in: bool) -> tuple[str, ...]:
            return tuple(each for each in names if each != name) + (name,) * is_in

        def only(own: Role, now: str | None) -> str | None:
            return name if role == own else "" if column.role == own else now

        is_used, is_own = role in (Role.FEATURE, Role.ATTRIBUTE), not column.in_sheet
        return self.chosen(
            group=only(Role.GROUP, self.group),
            batch=only(Role.BATCH, self.batch),
            event=only(Role.EVENT, self.event),
            event_value=None if Role.EVENT in (role, column.role) else self.event_value,
            order=only(Role.ORDER, self.order),
            position=named(self.position, role == Role.POSITION),
            use=named(self.use, is_used and is_own),
            ignore=named(self.ignore, role == Role.CARRIED and is_own),
            covariates=named(self.covariates, is_used and not is_own),
        )

    @property
    def has_roles(self) -> bool:
        return bool(
            self.use
            or self.ignore
            or self.covariates
            or self.order
            or self.position
            or {self.group, self.batch, self.event} != {None}
        )

    def without_roles(self) -> "Choices":
        return self.chosen(
            use=(),
            ignore=(),
            covariates=(),
            group=None,
            batch=None,
            event=None,
            event_value=None,
            order="",
            position=(),
        )

    def guessing(self, name: str, value: Any) -> "Choices":
        choices = self.chosen(**{name: value})
        return replace(choices, guessed=(*choices.guessed, name)) if value else choices

    def outdated(self, *names: str) -> "Choices":
        stale = (name for name in self.guessed if name in names or name in self.stale)
        return replace(self, stale=tuple(stale))

    def beside(self, sheet: Domain) -> "Choices":
        names = tuple(_names(sheet))
        # Version 1 did not store the sheet's columns, and a reopened workflow keeps its guesses.
        is_same = set(names) == set(self.sheet) if self.sheet else self.sheet_label in names
        return replace(self if is_same else self.outdated("by", "sheet_label"), sheet=names)


def recall(contexts: list[Context], domain: Domain) -> Choices:
    """The choices for the most similar table, if that shares most of its columns with this one."""
    names = set(_names(domain))
    best, best_overlap = Choices(), 0.0
    for context in contexts:
        known = set(context["columns"])
        shared = len(names & known)
        overlap = shared / len(names | known)
        if 2 * shared > min(len(names), len(known)) and overlap > best_overlap:
            best, best_overlap = _choices_in(context), overlap
    return best if best_overlap == 1 else best.outdated("by", "label")


def remember(contexts: list[Context], domain: Domain, choices: Choices) -> list[Context]:
    """Latest first."""
    names = _names(domain)
    others = [context for context in contexts if set(context["columns"]) != set(names)]
    return [{"columns": names, "choices": _stored(choices)}, *others][:_MOST_CONTEXTS]


def _stored(choices: Choices) -> dict[str, Any]:
    """With lists: the canvas pickles settings that hold one object twice, such as `()`."""
    return {k: list(v) if isinstance(v, tuple) else v for k, v in asdict(choices).items()}


def _choices_in(context: Context) -> Choices:
    stored = context["choices"].items()
    fields: dict[str, Any] = {k: tuple(v) if isinstance(v, list) else v for k, v in stored}
    return Choices(**fields)


def _names(domain: Domain) -> list[str]:
    variables = (*domain.metas, *domain.class_vars, *domain.attributes[:_MOST_NAMES])
    return [var.name for var in variables]


def with_all_fields(contexts: list[Context]) -> list[Context]:
    """Those of earlier versions, in which every label had classes. Version 1 also knew no sheet id,
    no covariates and no ignored columns."""
    return [
        context | {"choices": _stored(replace(_choices_in(context), label_as=CLASSES))}
        for context in contexts
    ]


def with_guessed_groups(contexts: list[Context]) -> list[Context]:
    """Those of versions before 4, in which no group meant only that none was chosen."""
    old = ((context, _choices_in(context)) for context in contexts)
    return [own | {"choices": _stored(replace(c, group=c.group or None))} for own, c in old]
