"""The bags' label as an object, with a subclass for each kind: classes, numbers and survival.

Learners, folds, permutations and the audit ask it, and do not test which kind it is. A new kind is
a subclass, a line in `label_for`, and its words in `report/label_wording.py`.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from Orange.data import DiscreteVariable, Domain, Table, Variable

from orangecontrib.mil.bags.design import Design
from orangecontrib.mil.bags.labels.base import Label
from orangecontrib.mil.bags.labels.classes import Classes
from orangecontrib.mil.bags.labels.numbers import Numbers
from orangecontrib.mil.bags.labels.survival import Survival, endpoints, signed_times
from orangecontrib.mil.marks import TIME_TO_EVENT

Kinds = tuple[type[Label], ...]
ONLY_CLASSES: Kinds = (Classes,)
CLASSES_OR_NUMBERS: Kinds = (Classes, Numbers)


def label_for(
    var: Variable, y: Sequence[float] | np.ndarray = (), target: str | None = None
) -> Label:
    values = np.asarray(y, float)
    if not var.is_continuous:
        return Classes(var, values, target)
    return (Survival if TIME_TO_EVENT in var.attributes else Numbers)(var, values)


def label_of(bags: Table) -> Label:
    """Bags that have no label, or several, have no classes."""
    if label_complaint(bags.domain):
        return Classes(DiscreteVariable("label"), np.full(len(bags), np.nan))
    pair = endpoints(bags.domain)
    y = signed_times(*map(bags.get_column, pair)) if pair else bags.Y
    return replace(label_for((pair or bags.domain.class_vars)[0], y), design=Design.of(bags))


def label_complaint(domain: Domain, kinds: Kinds = (Label,)) -> str | None:
    """Why the label does not suit a learner or a model that takes these kinds."""
    pair = endpoints(domain)
    if len(domain.class_vars) > 1 and not pair:
        return "The bags have several labels. Keep one as the target, in Select Columns."
    if not domain.class_vars:
        return "The bags have no label. Choose one in MIL Data, or name it in make_bags."
    label = label_for((pair or domain.class_vars)[0])
    if isinstance(label, Survival) and not pair:
        return f'"{label.name}" is a time to an event. Keep the event as a target beside it.'
    return None if isinstance(label, kinds) else f'The label "{label.name}" {label.unsuited}'
