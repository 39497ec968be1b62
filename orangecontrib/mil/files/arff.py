"""Instances from Weka's ARFF, relational or flat, and from KEEL's .dat."""

import re
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, StringVariable, Table, TimeVariable

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.arff_syntax import (
    ISO,
    Attribute,
    Header,
    Lines,
    date_parser,
    read_header,
    read_row,
    tokens_of,
    unquoted,
)
from orangecontrib.mil.files.cells import as_texts
from orangecontrib.mil.files.contents import marked_table
from orangecontrib.mil.files.opening import ReadState, extension, opened, opened_text
from orangecontrib.mil.marks import TARGET
from orangecontrib.mil.tables import Filled, side_by_side
from orangecontrib.mil.texts import integer_codes, is_constant_within
from orangecontrib.mil.wording import counted, listed

_MISSING = ("?", "<null>")


@dataclass
class _DataRows:
    """Rows of given attributes, parsed as they come. Strings are kept as codes meanwhile."""

    attributes: Sequence[Attribute]
    values: list[np.ndarray] = field(default_factory=list)
    weights: list[float] = field(default_factory=list)
    strings: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self._parsers = [self._parser(attribute) for attribute in self.attributes]

    def add(self, tokens: list[str], line: int) -> list[str]:
        tokens, weight = read_row(tokens, self.attributes, line)
        row = []
        try:
            for token, parse in zip(tokens, self._parsers, strict=True):
                row.append(np.nan if token in _MISSING else parse(unquoted(token)))
        except (KeyError, ValueError):
            attribute = self.attributes[len(row)]
            raise MILError(
                f'Line {line} has {listed([unquoted(token)])} for "{attribute.name}", which is '
                f"not among its declared {attribute.kind} values. Correct it, or write ? for it."
            ) from None
        self.values.append(np.array(row))
        self.weights.append(float(weight))
        return tokens

    def columns(self) -> list[Filled]:
        matrix = np.array(self.values).reshape(-1, len(self.attributes))
        return [self._filled(a, matrix[:, i]) for i, a in enumerate(self.attributes)]

    def _parser(self, attribute: Attribute) -> Callable[[str], float]:
        if attribute.kind == "nominal":
            return {value: code for code, value in enumerate(attribute.values)}.__getitem__
        if attribute.kind == "date":
            return date_parser(attribute.values[0] if attribute.values else ISO)
        return {"numeric": float, "string": self._string_code}.get(attribute.kind, len)

    def _string_code(self, text: str) -> float:
        self.strings.append(text)
        return len(self.strings) - 1

    def _filled(self, attribute: Attribute, column: np.ndarray) -> Filled:
        if attribute.kind == "nominal":
            return DiscreteVariable(attribute.name, attribute.values), column
        if attribute.kind == "date":
            return TimeVariable(attribute.name, have_date=1, have_time=1), column
        if attribute.kind == "string":
            codes = integer_codes(column)
            return StringVariable(attribute.name), np.array([*self.strings, ""], object)[codes]
        return ContinuousVariable(attribute.name), column


def is_arff(path: Path) -> bool:
    with opened(path) as file:
        return bool(re.search(rb"(?im)^\W*@(relation|attribute)\s", file.read(1 << 16)))


def read_arff(path: Path, reading: ReadState) -> Table:
    is_keel = extension(path) == ".dat"
    with opened_text(path, reading.encoding) as file:
        lines = enumerate(file, 1)
        header = read_header(lines, is_keel)
        relational = [i for i, a in enumerate(header.attributes) if a.kind == "relational"]
        inner = [a for i in relational for a in header.attributes[i].inner]
        if len(relational) > 1 or any(a.kind == "relational" for a in inner):
            raise MILError("The file has several relational attributes. Keep just one in Weka.")
        names = Counter(a.name for a in [*header.attributes, *inner] if a.kind != "relational")
        if twice := [name for name, count in names.items() if count > 1]:
            raise MILError(f"The file declares {listed(twice)} twice. Rename one of them.")
        if relational:
            table = _relational(header, relational[0], lines, reading.notes)
        else:
            table = _flat(header, lines, is_keel)
    if header.target_class and table.domain.class_var:
        table.domain.class_var.attributes[TARGET] = header.target_class
    return table


def _relational(header: Header, place: int, lines: Lines, notes: list[str]) -> Table:
    """What comes before the instances is the id and other metas; what comes after, the labels."""
    bags, instances = _DataRows(header.attributes), _DataRows(header.attributes[place].inner)
    sizes = []
    for line, text in lines:
        if tokens := tokens_of(text, line):
            content = bags.add(tokens, line)[place]
            parts = [] if content in _MISSING else unquoted(content).split("\n")
            rows = [row for part in parts if (row := tokens_of(part, line))]
            for row in rows:
                instances.add(row, line)
            sizes.append(len(rows))
    columns = bags.columns()
    ids = _distinct_ids(columns[0] if place else None, len(sizes))
    if empty := [bag_id for bag_id, size in zip(ids, sizes, strict=True) if not size]:
        notes.append(f"Left out {counted(len(empty), 'bag')} with no instances: {listed(empty)}.")
    columns = [(var, np.repeat(column, sizes)) for var, column in columns]
    after = columns[place + 1 :]
    return _table(
        (StringVariable(columns[0][0].name), np.repeat(ids, sizes)),
        instances.columns(),
        [filled for filled in after if filled[0].is_primitive()],
        columns[1:place] + [filled for filled in after if filled[0].is_string],
        np.repeat(bags.weights, sizes) * instances.weights,
    )


def _distinct_ids(column: Filled | None, n_bags: int) -> np.ndarray:
    """Each line is a bag, also where its id is missing or comes again."""
    given = as_texts(*column).strings() if column else [""] * n_bags
    seen: Counter[str] = Counter()
    ids = []
    for number, text in enumerate(given, 1):
        text = text or f"bag {number}"
        seen[text] += 1
        ids.append(text if seen[text] == 1 else f"{text} ({seen[text]})")
    return np.array(ids, object)


def _flat(header: Header, lines: Lines, is_keel: bool) -> Table:
    """The columns that are neither inputs nor outputs, which KEEL ignores, become metas."""
    declared = [attribute.name for attribute in header.attributes]
    if unknown := [name for name in header.outputs if name not in declared]:
        raise MILError(f"@outputs has {listed(unknown)}, which is not declared. Correct it.")
    inputs = set(header.inputs or declared)
    outputs = header.outputs or [name for name in declared if name not in inputs]
    if not header.inputs:
        outputs = outputs or declared[-1:]
    rows = _DataRows(header.attributes)
    for line, text in lines:
        if tokens := tokens_of(text, line, is_keel):
            rows.add(tokens, line)
    columns = rows.columns()
    labels = [(var, c) for var, c in columns if var.name in outputs and var.is_primitive()]
    columns = [(var, c) for var, c in columns if var.name not in outputs or var.is_string]
    bag_id, names = None, []
    if columns and _is_bag_id(columns[0], labels):
        bag_id = columns.pop(0)
        if columns and _names_instances(columns[0]):
            names.append(columns.pop(0))
    names += [(var, c) for var, c in columns if var.name not in inputs]
    columns = [(var, c) for var, c in columns if var.name in inputs]
    return _table(bag_id, columns, labels, names, np.array(rows.weights))


def _is_bag_id(column: Filled, labels: Sequence[Filled]) -> bool:
    """An ordinary ARFF file has no bags, and keeps its first attribute as a feature."""
    var = column[0]
    if re.search(
        r"(?i:(?<![a-z])(mil)?bags?(id|name|no|num|(?![a-z]))|(^|[\W_])id$)|Bag", var.name
    ):
        return True
    ids = as_texts(*column)
    constant = all(is_constant_within(as_texts(*label).codes, ids) for label in labels)
    return not var.is_continuous and constant


def _names_instances(column: Filled) -> bool:
    var, values = column
    return var.is_discrete and len(np.unique(values)) == len(values) > 10


def _table(
    bag_id: Filled | None,
    columns: Sequence[Filled],
    labels: Sequence[Filled],
    metas: Sequence[Filled],
    weights: np.ndarray,
) -> Table:
    if not len(weights):
        raise MILError("The file has no instances after @data, so it may be cut off. Get it again.")
    features = [(var, column) for var, column in columns if var.is_primitive()]
    x = side_by_side([column for _, column in features], len(weights), float)
    metas = [*metas, *(filled for filled in columns if filled[0].is_string)]
    stated = None if (weights == 1).all() else weights
    return marked_table(bag_id, [var for var, _ in features], x, labels, metas, stated)
