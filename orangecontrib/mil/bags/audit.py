"""Checking a table of bags for the mistakes that give a wrong model without any error."""

from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from Orange.data import Table, Variable

from orangecontrib.mil.bags.copies import number_copies
from orangecontrib.mil.bags.giveaways import unmixed_features
from orangecontrib.mil.bags.labels import label_of
from orangecontrib.mil.bags.table import Instances, bag_cells, rule_features, stack, unseen_columns
from orangecontrib.mil.display import ShownItems
from orangecontrib.mil.files.findings import Finding, similar_values, unused_columns
from orangecontrib.mil.marks import GROUP, marked
from orangecontrib.mil.texts import lookalikes
from orangecontrib.mil.wording import counted, listed


class Audit(ShownItems, tuple[Finding, ...]):
    columns = "kind", "message", "bags"
    if_empty = "Nothing was found."


def audit_bags(bags: Table) -> Audit:
    """What `make_bags` noticed in making these bags, and what can be seen in them now."""
    cells = bag_cells(bags)
    if not len(cells):
        return Audit()
    instances = stack(cells)
    ids = np.array([str(cell) for cell in cells], object)
    label = label_of(bags)
    y, labelled = label.y, label.known
    sizes = np.diff(instances.offsets)
    features = rule_features(bags, instances)
    suspects, lowest, highest = unmixed_features(instances, features, labelled)
    findings = [
        *notes_of(cells),
        *_unlabelled_findings(y, ids),
        *label.findings(ids),
        *(() if marked(bags.domain, GROUP) else _copy_findings(number_copies(cells), y, ids)),
        *_constant_findings(suspects, lowest, highest),
        *_feature_findings(features),
        *_spelling_findings([*features, *bags.domain.metas]),
        *_lost_features(bags, instances, features),
    ]
    if labelled.any():
        findings += label[labelled].size_findings(sizes[labelled])
    if not instances.table.domain.attributes:
        message = "The instances have no features, so rules have nothing to test. Add some."
        findings.append(Finding("no-features", message))
    if len(sizes) > 1 and sizes.max() == 1:
        message = "Every bag has a single instance. Check that the bag id is the right column."
        findings.append(Finding("single-instances", message))
    return Audit(findings)


def notes_of(cells: np.ndarray) -> list[Finding]:
    """Each note once, though every unpickled bag has an origin of its own."""
    shared = {id(cell.origin.notes): cell.origin.notes for cell in cells}
    return list(dict.fromkeys(note for notes in shared.values() for note in notes))


def _unlabelled_findings(y: np.ndarray, ids: np.ndarray) -> Iterator[Finding]:
    unlabelled = tuple(ids[np.isnan(y)])
    if unlabelled:
        which = "any bag" if len(unlabelled) == len(ids) else listed(unlabelled)
        which = f"{counted(len(unlabelled), 'bag')}: " * (len(unlabelled) < len(ids)) + which
        message = f"No label for {which}. Such bags can be predicted, but not learned from."
        yield Finding("unlabelled", message, unlabelled)


def _copy_findings(copies: np.ndarray, y: np.ndarray, ids: np.ndarray) -> Iterator[Finding]:
    sets = defaultdict(list)
    for bag in np.flatnonzero(copies >= 0):
        sets[copies[bag]].append(bag)
    if not sets:
        return
    members = list(sets.values())
    message = (
        f"{counted(sum(map(len, members)), 'bag')} have the same instances as another, such as "
        f"{listed(ids[members[0]], 2)}. Test and Score puts copies into different folds, which "
        "makes a model look too good. To prevent that, give the bag id the role Group in MIL Data, "
        'and in Test and Score choose "Cross validation by feature" and "fold". The viewer and '
        "cross_validate_front keep copies together by themselves."
    )
    if conflicts := sum(bool(np.fmin.reduce(y[m]) < np.fmax.reduce(y[m])) for m in members):
        message += f" The labels differ within {counted(conflicts, 'set')} of copies."
    yield Finding("duplicate-bags", message, tuple(ids[np.concatenate(members)]))


def _constant_findings(
    features: list[Variable], lowest: np.ndarray, highest: np.ndarray
) -> Iterator[Finding]:
    varies = np.fmin.reduce(lowest, axis=0) < np.fmax.reduce(highest, axis=0)
    if idle := [var.name for var, varied in zip(features, varies, strict=True) if not varied]:
        message = f"{counted(len(idle), 'feature')} with one value or none: {listed(idle, 100)}."
        yield Finding("constant-features", message)


def _lost_features(
    bags: Table, instances: Instances, features: Sequence[Variable]
) -> Iterator[Finding]:
    """What has happened to the bags since they were made."""
    usable = {var.name for var in features}
    attributes = instances.table.domain.attributes
    # A category without values never had a summary.
    lost = [v.name for v in attributes if v.name not in usable and (v.is_continuous or v.values)]
    if lost:
        yield unused_columns(lost, "no summary is left among the features of the bags.")
    if unseen := unseen_columns(bags):
        yield unused_columns(unseen, "added to the bags, and so no feature of their instances.")


def _feature_findings(features: Sequence[Variable]) -> Iterator[Finding]:
    if times := [var.name for var in features if var.is_time]:
        message = (
            f"Rules compare the times in {listed(times)} as moments, in UTC. For the hour of the "
            "day or the time since an event, compute such a column before MIL Data."
        )
        yield Finding("time-features", message)


def _spelling_findings(variables: Sequence[Variable]) -> Iterator[Finding]:
    for var in {var.name: var for var in variables if var.is_discrete}.values():
        if alike := lookalikes(var.values):
            yield similar_values(var.name, alike)
