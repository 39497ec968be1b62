"""The marks that we leave in variables' `attributes`. Saved files hold them, so they are fixed.

Data Table hides the attributes whose names begin with an underscore.
"""

from collections.abc import Iterable

from Orange.data import Table, Variable

ROLE = "_mil-role"
BAGS = "bags"  # the role of the column whose cells own instances
BAG_ID = "id"  # the role of a column of instances that says which bag each is in
COVARIATE = "covariate"  # the role of a feature of instances that came from their bag's sheet
GROUP = "group"  # the role of a column of bags whose values must stay within one fold

BATCH = "batch"  # the role of a column of bags within whose values the labels are compared
TARGET = "_mil-target"  # on the class variable: the value that rules describe
GUESSED_TARGET = "_mil-guessed-target"  # the same, if it is only a guess
WHY_GUESSED = "_mil-why-guessed"  # beside a guess: the key of its reason
SUMMARY_OF = "_mil-summary-of"  # on a summary: the name of its instance feature
NUMERALS = "_mil-numerals"  # on text: these are numbers, kept as typed in case they are ids
READ_WITH = "_mil-read-with-"  # before the name of an option of `read_instances`: its value

ARCSINH = "_mil-arcsinh"  # on a column that was read with that option: its cofactor, or 0 if none
SHEET_ID = "_mil-sheet-id"  # on a covariate: the names of its sheet's id columns, as JSON
FROM_FCS = "_mil-fcs"  # on a channel of a cytometer
CHANNEL = "_mil-channel"  # the same: its name and compensation as JSON, or "" if the files differ
UNCOUNTED = "_mil-uncounted"  # on the instances' bag id: the number of them is no measurement


WITHHELD = "_mil-withheld"  # on a saved model's feature: it had further values, which no rule names

DERIVED = "_mil-derived"  # on a feature that comes from the order or the position: how, as JSON
LISTED_BY = "_mil-listed-by"  # on the bag id, if the sheet's empty bags are kept: its ids, as JSON
EVENT = "_mil-event"  # on a time to an event: its event's column and value, as JSON
TIME_TO_EVENT = "_time_to_event_var"  # Orange3-Survival-Analysis's own: "time" or "event"
WORD = "bow-feature"  # Orange3-Text's own mark


def marked(domain: Iterable[Variable], role: str) -> list[Variable]:
    return [var for var in domain if var.attributes.get(ROLE) == role]


def with_role(var: Variable, role: str | None) -> Variable:
    """An equal variable that has this role, or none."""
    copy = var.copy()
    copy.attributes.pop(ROLE, None)
    if role:
        copy.attributes[ROLE] = role
    return copy


def bag_columns(table: Table) -> list[Variable]:
    """The columns that hold bags, or did until the table was saved as text."""
    return [
        var
        for i, var in enumerate(table.domain.metas)
        if var.attributes.get(ROLE) == BAGS or (len(table) and hasattr(table.metas[0, i], "origin"))
    ]
