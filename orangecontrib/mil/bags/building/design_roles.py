"""Finding a study's groups and batches among its columns, and checking that they can be used."""

from collections.abc import Callable, Collection, Iterator, Sequence

import numpy as np
from Orange.data.util import get_unique_names

from orangecontrib.mil.bags.building.column_roles import ColumnRole, Group, Role
from orangecontrib.mil.bags.building.label import Labelled
from orangecontrib.mil.bags.copies import number_overlaps
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.table import Instances
from orangecontrib.mil.bags.target import are_named_like_classes
from orangecontrib.mil.errors import QuestionError
from orangecontrib.mil.files.cells import as_texts, read_texts
from orangecontrib.mil.files.findings import Finding
from orangecontrib.mil.files.names import names_batch, names_subject, subject_in
from orangecontrib.mil.marks import WORD
from orangecontrib.mil.metrics import centred_within
from orangecontrib.mil.texts import Texts, folded, row_of_each_bag
from orangecontrib.mil.wording import counted, listed

_MOST_BLANKS = 0.1  # of the labelled bags. With more, the cells were merged or never filled in
_BLOCKS = 10  # that one long series of windows is cut into


def guessed_group(
    labelled: Labelled, known: np.ndarray, instances: Instances, varying: list[str]
) -> tuple[Group | None, str]:
    """With the reason. Of several columns that are filled in, that with the largest groups."""
    ids = labelled.rows.bags.ids
    found = [
        group
        for group in _columns_named(labelled, names_subject)
        if 1 < _n_values(group, known) < known.sum()
        and not are_named_like_classes(group.texts.values)
    ]
    if found:
        group = min(found, key=lambda each: (_has_blanks(each, known), _n_values(each, known)))
        return group, f"Its {_n_values(group, known):,} values repeat from bag to bag."
    name = get_unique_names([var.name for var in labelled.rows.table.domain], "group")
    if all(map(subject_in, ids.values)):
        texts = Texts(np.arange(len(known)), ids.values).renamed(map(subject_in, ids.values))
        if 4 <= _n_values(group := Group(name, texts, False), known) < known.sum():
            return group, f'The ids name subjects with several bags, such as "{texts.values[0]}".'
    if (numbers := number_overlaps(instances, varying)) is None:
        return None, ""
    if not numbers.any():  # only the ends of these stretches overlap another
        places = np.argsort(np.argsort(instances.rows[instances.offsets[:-1]]))
        numbers = places * min(_BLOCKS, len(places) // 2) // len(places)
    texts = Texts(numbers, tuple(str(n + 1) for n in range(numbers.max() + 1)))
    return Group(name, texts, False), "These bags share most of their rows, as windows do."


def _columns_named(labelled: Labelled, is_named: Callable[[str], bool]) -> Iterator[Group]:
    """Those that are so named, and have one value in each bag."""
    table, ids = labelled.rows.table, labelled.rows.bags.ids
    label = labelled.class_var and labelled.class_var.name
    for var in table.domain:
        if is_named(var.name) and var.name != label and WORD not in var.attributes:
            texts = read_texts(table, var)
            chosen, varies = row_of_each_bag(texts.codes, ids)
            if not varies.any():
                yield Group(var.name, _one_spelling(texts.take(chosen).used()), False)
    for var, column in labelled.carried:
        if is_named(var.name):
            yield Group(var.name, _one_spelling(as_texts(var, column).used()), True)


def _one_spelling(texts: Texts) -> Texts:
    """A patient is one, whether typed as "P01" or as "p01"."""
    first = {folded(value): value for value in reversed(texts.values)}
    return texts.renamed(first[folded(value)] for value in texts.values)


def _n_values(group: Group, known: np.ndarray) -> int:
    return int(np.count_nonzero(group.texts.only(known).counts()))


def _has_blanks(group: Group, known: np.ndarray) -> bool:
    return np.sum(group.texts.codes[known] < 0) > max(1, _MOST_BLANKS * known.sum())


def require_filled(group: Group, ids: Sequence[str], known: np.ndarray) -> None:
    if _has_blanks(group, known):
        blank = known & (group.texts.codes < 0)
        raise QuestionError(
            f'"{group.name}" is blank for {blank.sum():,} of {counted(known.sum(), "bag")}: '
            f"{listed(np.array(ids, object)[blank].tolist())}. Merged cells leave such blanks. "
            "Fill in every row, so that related bags are held out together.",
            "If no bags are related, give group=False.",
            ColumnRole(group.name, Role.GROUP),
            {"No bags are related": Role.CARRIED},
        )


def guessed_batch(labelled: Labelled, known: np.ndarray, taken: Collection[str]) -> Group | None:
    """Of several, the one with the most values, as plates lie within centres."""
    found = [
        batch
        for batch in _columns_named(labelled, names_batch)
        if batch.name not in taken and 1 < _n_values(batch, known) <= known.sum() / 2
    ]
    return max(found, key=lambda batch: _n_values(batch, known), default=None)


def batch_notes(name: str, label: Label, ids: Sequence[str]) -> list[Finding]:
    """Refuses a batch that is the label. `label` has its design."""
    own = label[label.known]
    compared = np.abs(centred_within(1.0 * own.y, own.batches)) > 1e-9 * np.abs(own.y).max(
        initial=0
    )
    if own.varies and not compared.any():
        raise QuestionError(
            f'Each "{name}" has only one "{label.var.name}", so nothing can tell a '
            "difference between the labels from one between the batches, such as their "
            "staining or their instruments. That takes a batch with several labels.",
            "To go on all the same, give batch=False.",
            ColumnRole(name, Role.BATCH),
            {"Go on without batches": Role.CARRIED},
        )
    if compared.all() or not own.varies:
        return []
    idle = tuple(np.array(ids, object)[label.known][~compared])
    message = (
        f'{counted(len(idle), "bag")} are in a "{name}" that has only one label, and so have '
        f"no say in any comparison: {listed(idle)}."
    )
    return [Finding("one-label-batches", message, idle)]
