"""The third stage: give each column its one role, and say why.

What the user has named stands. The rest is guessed so that someone who touches nothing gets no
leak: bags of one subject are a group, and what is no measurement, or gives the label away, is
carried along and not learned from.
"""

from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from typing import cast

import numpy as np
from Orange.data import Variable

from orangecontrib.mil.bags.building.clean import SIZE
from orangecontrib.mil.bags.building.column_roles import ColumnRole, Role
from orangecontrib.mil.bags.building.context import with_context
from orangecontrib.mil.bags.building.design_roles import (
    batch_notes,
    guessed_batch,
    guessed_group,
    require_filled,
)
from orangecontrib.mil.bags.building.events import GUESSED_EVENT
from orangecontrib.mil.bags.building.instances import instances_from
from orangecontrib.mil.bags.building.label import Labelled
from orangecontrib.mil.bags.building.measurements import (
    DIFFERS,
    counters_of,
    is_cytometry,
    no_measurements,
)
from orangecontrib.mil.bags.design import Design
from orangecontrib.mil.bags.giveaways import bag_attributes, giveaways
from orangecontrib.mil.bags.labels import label_for
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import Instances
from orangecontrib.mil.errors import QuestionError
from orangecontrib.mil.files.findings import UNUSED, Finding, unused_columns
from orangecontrib.mil.files.recipe import Recipe
from orangecontrib.mil.marks import WORD
from orangecontrib.mil.tables import offsets_of, raw_column, sampled_rows
from orangecontrib.mil.texts import run_starts
from orangecontrib.mil.wording import listed

# Kinds of findings.
SET_ASIDE, GUESSED_GROUP, GUESSED_BATCH = "set-aside", "guessed-group", "guessed-batch"
ROLE_FINDINGS = UNUSED, SET_ASIDE, GUESSED_GROUP, GUESSED_BATCH, GUESSED_EVENT  # news, no warnings
TAKE_BACK = "To learn from such a column, tick it in MIL Data, or name it in use."
_CHOSEN = "Chosen."
# The p-values below which the sizes go with the label, and above which they no longer do.
_SIZES_TELL, _SIZES_ARE_ALIKE = 0.05, 0.25
_LARGE_BAG = 40  # instances: from here on, their number may be how many were sampled
_GLANCE, _MANY_KINDS = 5000, 10


@dataclass(frozen=True, eq=False)
class Assigned:
    """`labelled` has the group, and rows in which all that is carried is `aside`."""

    labelled: Labelled
    instances: Instances
    roles: list[ColumnRole]
    notes: tuple[Finding, ...]


def assign_roles(labelled: Labelled) -> Assigned:
    label = label_for(labelled.class_var, labelled.y) if labelled.class_var else None
    known = label.known if label else np.zeros(len(labelled.y), bool)
    labelled, size = _with_size_settled(labelled, label)
    instances = instances_from(labelled, is_counted=size.role != Role.CARRIED)
    kept = {*labelled.request.use, *(var.name for var, _ in labelled.covariates)}
    features = [var for var in instances.table.domain.attributes if WORD not in var.attributes]
    is_full = instances.table.ids[instances.rows[instances.offsets[:-1]]] >= 0
    full = instances if is_full.all() else instances.of_bags(np.flatnonzero(is_full))
    free, counters = [var for var in features if var.name not in kept], counters_of(full)
    attributes = bag_attributes(full, features, np.zeros(is_full.sum(), int))
    carried = no_measurements(full, free, attributes, counters)
    if label:
        carried |= giveaways(full, [v for v in free if v.name not in carried], label[is_full])

    group, why = labelled.group, _CHOSEN
    if group is None and labelled.request.group is None and known.any():
        steady = (name for name, kind in counters.items() if kind != DIFFERS)
        unusable = {*steady, *carried, *(var.name for var in attributes)}
        varying = [var.name for var in features if var.is_continuous and var.name not in unusable]
        group, why = guessed_group(labelled, known & is_full, instances, varying)
    batch, ids, notes = labelled.batch, labelled.rows.bags.ids.values, labelled.notes
    if group is not None:
        require_filled(group, ids, known & is_full)
    if batch is None and labelled.request.batch is None:
        taken = {*kept, *labelled.request.ignore, *filter(None, [group and group.name])}
        batch = guessed_batch(labelled, known if known.any() else ~known, taken)
    if batch is not None and label:
        notes += (
            *batch_notes(
                batch.name, replace(label, design=Design(batches=batch.texts.codes + 1)), ids
            ),
        )
    carried |= {
        each.name: "" for each in (group, batch) if each and each.name in {v.name for v in free}
    }

    rows = labelled.rows
    mended = {name: each for name, each in rows.repairs.mended.items() if name not in carried}
    rows = rows._replace(
        aside=(*rows.aside, *carried), repairs=rows.repairs._replace(mended=mended)
    )
    settled = replace(labelled, rows=rows, group=group, batch=batch)
    if carried:
        instances = instances_from(settled, is_counted=size.role != Role.CARRIED)
    roles = {each.name: each for each in _plain_roles(settled, instances, attributes)}
    roles |= {name: ColumnRole(name, Role.CARRIED, text, True) for name, text in carried.items()}
    if group is not None:
        is_guess = labelled.group is None
        roles[group.name] = ColumnRole(group.name, Role.GROUP, why, is_guess, group.in_sheet)
    if batch is not None:
        why = _CHOSEN if labelled.batch else "It is named like one, and repeats from bag to bag."
        roles[batch.name] = ColumnRole(
            batch.name, Role.BATCH, why, not labelled.batch, batch.in_sheet
        )
    roles |= {labelled.event.name: labelled.event} if labelled.event else {}
    order, position = cast(tuple, (labelled.request.order, labelled.request.position))
    roles |= {
        name: ColumnRole(name, Role.POSITION, "It gives each row neighbours.") for name in position
    }
    roles |= (
        {order: ColumnRole(order, Role.ORDER, "It gives each signal its changes.")} if order else {}
    )
    instances = with_context(instances, order, position, attributes)
    found = [*roles.values(), size]
    return Assigned(settled, instances, found, (*notes, *_notes(found, bool(known.any()))))


# --- The number of a bag's instances


def _with_size_settled(labelled: Labelled, label: Label | None) -> tuple[Labelled, ColumnRole]:
    """A size that is no measurement is never counted. If it tells the label all the same, the
    larger bags are cut to one size, as they would meet any rule more easily."""
    request, rows = labelled.request, labelled.rows
    ids, domain = rows.bags.ids, rows.table.domain
    sizes = ids.counts()
    if SIZE in request.use:
        return labelled, ColumnRole(SIZE, Role.ATTRIBUTE, _CHOSEN)
    if SIZE in request.ignore:
        why = _CHOSEN
    elif is_cytometry(domain):
        why = "It is how many events were acquired."
    elif "max_rows" in Recipe.of(domain).options:
        why = "It is how many rows were drawn."
    elif label and np.median(sizes) >= _LARGE_BAG and (told := _size_finding(label, sizes)):
        raise QuestionError(
            f"{told} Does the number of rows say only how much was sampled, or was it measured, "
            "as lesions per patient are?",
            f'Set it aside with ignore=["{SIZE}"], or let the rules use it with use=["{SIZE}"].',
            ColumnRole(SIZE, Role.CARRIED),
            {"It was only sampled": Role.CARRIED, "It was measured": Role.ATTRIBUTE},
        )
    else:
        return labelled, ColumnRole(SIZE, Role.ATTRIBUTE, "Rules may count a bag's instances.")
    if label is None or (limit := _size_to_draw(label[label.known], sizes[label.known])) is None:
        return labelled, ColumnRole(SIZE, Role.CARRIED, why)
    drawn = np.zeros(len(ids.codes), bool)
    drawn[ids.rows_by_value()[sampled_rows(offsets_of(sizes), limit)]] = True
    rows = rows._replace(bags=rows.bags._replace(ids=ids.only(drawn)))
    why += f" It goes with the label, so at most {limit:,} instances are drawn from a bag."
    return replace(labelled, rows=rows), ColumnRole(SIZE, Role.CARRIED, why, True)


def _size_to_draw(label: Label, sizes: np.ndarray) -> int | None:
    """As large as can be, so that one failed sample does not set it."""
    if label.size_chance(sizes) >= _SIZES_TELL:
        return None
    limits = np.quantile(sizes, np.linspace(0.5, 0, 51), method="lower").tolist()
    return next(n for n in limits if label.size_chance(sizes.clip(max=n)) >= _SIZES_ARE_ALIKE)


def _size_finding(label: Label, sizes: np.ndarray) -> str:
    findings = label[label.known].size_findings(sizes[label.known])
    return next((finding.message for finding in findings), "")


# --- Telling of the roles


def _plain_roles(
    labelled: Labelled, instances: Instances, attributes: Collection[Variable]
) -> Iterator[ColumnRole]:
    """Of every column but the words of a text, without the guesses."""
    request, rows, domain = labelled.request, labelled.rows, instances.table.domain
    yield from (ColumnRole(var.name, Role.BAG_ID) for var in rows.bags.keys)
    if labelled.class_var:
        yield ColumnRole(labelled.class_var.name, Role.LABEL, in_sheet=request.labels is not None)
    covariates, of_bags = {v.name for v, _ in labelled.covariates}, {v.name for v in attributes}
    for var in domain.attributes:
        if var.name in covariates:
            yield ColumnRole(var.name, Role.ATTRIBUTE, _CHOSEN, in_sheet=True)
        elif var.name in of_bags:
            yield ColumnRole(var.name, Role.ATTRIBUTE, "It has one value in each bag.")
        elif WORD not in var.attributes:
            yield ColumnRole(var.name, Role.FEATURE, _CHOSEN * (var.name in request.use))
    for var in domain.metas:
        if var.name in rows.aside:
            yield ColumnRole(var.name, Role.CARRIED, _CHOSEN)
        elif var in rows.table.domain.class_vars and var not in rows.bags.keys:
            yield ColumnRole(var.name, Role.CARRIED, "It is a class, but not the label.")
        elif var not in rows.bags.keys and _are_many_kinds(var, instances):
            yield ColumnRole(var.name, Role.CARRIED, "It has too many values for categories.", True)
        elif var not in rows.bags.keys:
            why = "It is text." if var.is_string else "It is among the metas."
            yield ColumnRole(var.name, Role.CARRIED, why)
    for var, _ in labelled.carried:
        if var.name not in domain:
            yield ColumnRole(var.name, Role.CARRIED, "It is in the table of labels.", in_sheet=True)


def _are_many_kinds(var: Variable, instances: Instances) -> bool:
    """Text that repeats, and differs within bags: it might have been meant as a feature."""
    if not var.is_string:
        return False
    cells = raw_column(instances.table, var)[instances.rows[:_GLANCE]]
    changes = set(run_starts(cells).tolist()) - set(instances.offsets[:_GLANCE].tolist())
    return bool(changes) and _MANY_KINDS < len(set(cells)) <= len(cells) / 2


def _notes(roles: list[ColumnRole], has_labels: bool) -> Iterator[Finding]:
    """The guesses matter only to learning. The rest is a list to look things up in."""
    by_reason = defaultdict(list)
    for each in roles:
        if each.role == Role.GROUP and each.is_guess:
            yield Finding(
                GUESSED_GROUP,
                f'"{each.name}" is taken as the group, whose bags are held out together. '
                f"{each.reason} If the bags are not related, change its role in MIL Data, or give "
                "group=False.",
            )
        elif each.role == Role.EVENT and each.is_guess:
            yield Finding(
                GUESSED_EVENT,
                f'The label is taken as the time to the event in "{each.name}": {each.reason} If '
                "it is a plain number, change that role in MIL Data, or give event=False.",
            )
        elif each.role == Role.BATCH and each.is_guess and has_labels:
            yield Finding(
                GUESSED_BATCH,
                f'"{each.name}" is taken as the batch, within which the labels are compared. If it '
                "is none, change its role in MIL Data, or give batch=False.",
            )
        elif each.role == Role.CARRIED and (each.is_guess or each.name != SIZE):
            by_reason[each.reason, each.is_guess and has_labels].append(each.name)
    for (reason, is_guess), names in by_reason.items():
        if reason == _CHOSEN:
            yield unused_columns(names, "left out, as was asked.")
        elif is_guess:
            yield Finding(SET_ASIDE, f"Set aside {listed(names, 100)}. {reason} {TAKE_BACK}")
        else:
            yield unused_columns(names, f"{reason[0].lower()}{reason[1:]} {TAKE_BACK}")
