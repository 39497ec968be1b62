"""Small tables, and what the public API tells of bags."""

import warnings

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Domain, StringVariable, Table

from orangecontrib.mil import (
    MILWarning,
    MOG3PMILearner,
    audit_bags,
    cross_validate_front,
    make_bags,
    read_instances,
    unpack_bags,
)
from orangecontrib.mil.bags.table import bag_cells, instances_of


def rows_of(ids, x, labels=None, names=("x", "y"), classes=("no", "yes")):
    """Instances with the id in the text meta "bag", and class codes in "label"."""
    x = np.asarray(x, float) if isinstance(x, list) else x
    domain = Domain(
        [ContinuousVariable(name) for name in names[: x.shape[1]]],
        None if labels is None else DiscreteVariable("label", classes),
        [StringVariable("bag")],
    )
    return Table.from_numpy(domain, x, labels, [[str(i)] for i in ids])


def four_bags():
    ids = ["P1", "P1", "P2", "P2", "N1", "N1", "N2", "N2"]
    x = [[9, 9], [1, 1], [8, 8], [2, 1], [9, 1], [1, 9], [1, 1], [2, 2]]
    return rows_of(ids, x, [1, 1, 1, 1, 0, 0, 0, 0])


def read_text(folder, text, name="rows.csv"):
    (folder / name).write_text(text, encoding="utf-8")
    return read_instances(folder / name)


def quiet_bags(rows, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", MILWarning)
        return make_bags(rows, **{"by": "bag"} | options)


def contents(bags):
    """{id: (label, sorted instances)}, with each instance as its features' texts, by name."""
    instances = instances_of(bags)
    table = instances.compact()
    features = sorted(table.domain.attributes, key=str)
    rows = [
        tuple(str(row[v]) if v.is_discrete else repr(float(row[v])) for v in features)
        for row in table
    ]
    labels = [str(bag.get_class()) if bags.domain.class_var else None for bag in bags]
    return {
        str(cell): (labels[i], sorted(rows[instances.offsets[i] : instances.offsets[i + 1]]))
        for i, cell in enumerate(bag_cells(bags))
    }


def features_of(bags):
    return unpack_bags(bags).domain.attributes


def target_of(bags):
    """The class that a learner's rules describe."""
    return MOG3PMILearner(generations=1)(bags).target_class


def folds_of(bags, folds, random_state=0):
    """Each bag's fold in cross-validation, from 0."""
    learner = MOG3PMILearner(population_size=10, generations=1, random_state=random_state)
    return (
        cross_validate_front(learner, bags, folds=folds).predictions.get_column("Fold").astype(int)
        - 1
    )


def findings(bags):
    return {finding.kind: finding for finding in audit_bags(bags)}
