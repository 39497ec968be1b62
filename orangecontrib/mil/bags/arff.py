"""Bags as relational ARFF, in the shape that Weka's multiple-instance classifiers take."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
import scipy.sparse as sp
from Orange.data import DiscreteVariable, Table, Variable
from Orange.data.util import get_unique_names

from orangecontrib.mil.bags.table import Instances, are_empty, bag_cells, rule_features, stack
from orangecontrib.mil.bags.target import evident_target, positive_class
from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arff_syntax import TARGET_COMMENT, quoted
from orangecontrib.mil.marks import GROUP, bag_columns, marked
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.saving import replacing


def write_arff(path: str, bags: Table) -> None:
    """The ids, the features that rules may use, and the labels. Weka has no place for metas."""
    cells = bag_cells(bags)
    instances = stack(cells)
    features = rule_features(bags, instances)
    if not features:
        raise MILError("There are no instance features to write. Keep some bags and summaries.")
    if groups := marked(bags.domain, GROUP):
        raise MILError(
            f'ARFF has no place for the group "{groups[0].name}", so related bags would be parted '
            "in testing. Save them as .pkl instead, or make the bags without a group."
        )
    if are_empty(bags).any():
        raise MILError("Empty bags would not come back from ARFF. Save them as .pkl instead.")
    if sp.issparse(instances.table.X):
        raise MILError("Sparse bags would be huge as ARFF. Save them as .pkl instead.")
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="\n") as file:
        file.writelines(f"{line}\n" for line in _header(bags, cells, features))
        file.writelines(f"{line}\n" for line in _data(bags, cells, instances, features))


def _header(bags: Table, ids: np.ndarray, features: Sequence[Variable]) -> Iterator[str]:
    class_var = bags.domain.class_var
    if class_var and class_var.is_discrete and (target := evident_target(class_var)):
        yield f"{TARGET_COMMENT} {quoted(target)}"
    names = [var.name for var in (*features, *bags.domain.class_vars)]
    id_name = get_unique_names(names, bag_columns(bags)[0].name)
    relation = quoted(get_unique_names([*names, id_name], "instances"))
    yield f"@relation {quoted(bags.name or 'bags')}"
    yield f"@attribute {quoted(id_name)} {_nominal(list(dict.fromkeys(ids)))}"
    yield f"@attribute {relation} relational"
    yield from (f"  {_declaration(var)}" for var in features)
    yield f"@end {relation}"
    yield from (_declaration(_positive_last(var)) for var in bags.domain.class_vars)
    yield "@data"


def _data(
    bags: Table, ids: np.ndarray, instances: Instances, features: Sequence[Variable]
) -> Iterator[str]:
    places = [instances.table.domain.index(var) for var in features]
    labels = bags.Y.reshape(len(bags), -1).tolist()
    for bag_id, label, (start, stop) in zip(ids, labels, pairwise(instances.offsets), strict=True):
        rows = instances.table.X[np.ix_(instances.rows[start:stop], places)].tolist()
        content = "\n".join(",".join(map(_cell, features, row)) for row in rows)
        yield ",".join(
            [quoted(bag_id), quoted(content), *map(_cell, bags.domain.class_vars, label)]
        )


def _positive_last(var: Variable) -> Variable:
    """Weka's multiple-instance learners take the second of two classes for the positive one."""
    if not var.is_discrete or not (len(var.values) == 2 or evident_target(var)):
        return var
    target = positive_class(var).value
    return DiscreteVariable(var.name, sorted(var.values, key=lambda value: value == target))


def _declaration(var: Variable) -> str:
    return f"@attribute {quoted(var.name)} {_nominal(var.values) if var.is_discrete else 'numeric'}"


def _nominal(values: Sequence[str]) -> str:
    return "{" + ",".join(map(quoted, values)) + "}"


def _cell(var: Variable, value: float) -> str:
    if value != value:
        return "?"
    return quoted(var.values[int(value)]) if var.is_discrete else number_text(value)
