"""The gates of rules as Gating-ML 2.0, for a cytometer's software.

A gate says which cells match. How many of them a rule asks for stands beside it, as text.
"""

import math
import re
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, cast
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules.conditions import Comparison, Equality, Junction, Node, Or, Within
from orangecontrib.mil.rules.statement import Statement

OWN_MATRIX, UNCOMPENSATED = "FCS", "uncompensated"
_SPACES = {"gating": "gating", "transforms": "transformations", "data-type": "datatypes"}
_NOT_XML = re.compile("[^\t\n\r\x20-\ud7ff\ue000-\ufffd\U00010000-\U0010ffff]")


class Channel(NamedTuple):
    """What a feature was read from. Its `compensation` is the file's own matrix, or none, or a
    matrix as its detectors and rows. `cofactor` is that of its arcsinh scale, or 0."""

    name: str
    compensation: Any
    cofactor: float = 0.0


def gating_ml(rules: Sequence[Statement], channel_of: Callable[[str], Channel], note: str) -> str:
    """A single rule's gate is called Population, and those of several Rule_1, Rule_2 and so on."""
    if not any(rule.conditions for rule in rules):
        raise no_gate("there is no condition on the cells")
    document = _Document(channel_of, note)
    for number, rule in enumerate(rules, 1):
        if not rule.only_counts:
            raise no_gate(f"{rule} has a sum, a mean or an attribute of the whole sample")
        if not rule.conditions:
            continue
        name, node, parent = f"Rule_{number}" if rules[1:] else "Population", rule.antecedent, {}
        if isinstance(node, Within):
            parent = {"gating:parent_id": document.gate(f"{name}_parent", node.terms[0], {})}
            node = node.terms[1]
        document.gate(name, node, parent, str(rule))
    indent(document.root)
    text = _NOT_XML.sub("\ufffd", tostring(document.root, "unicode"))
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{text}'


def no_gate(why: str) -> MILError:
    return MILError(
        f"Gating-ML holds only ranges of measured channels, and {why}. Export it as text, SQL or "
        "pandas, or learn a rule on the markers alone."
    )


class _Document:
    def __init__(self, channel_of: Callable[[str], Channel], note: str) -> None:
        address = "http://www.isac-net.org/std/Gating-ML/v2.0/"
        self.root = Element(
            "gating:Gating-ML", {f"xmlns:{k}": address + v for k, v in _SPACES.items()}
        )
        SubElement(self.root, "data-type:custom_info").text = note
        self._channel_of, self._ids = channel_of, dict[str, str]()

    def gate(self, name: str, node: Node, parent: dict[str, str], text: str = "") -> str:
        terms = node.terms if isinstance(node, Junction) else (node,)
        if isinstance(node, Equality) and node.negated and not isinstance(node.value, str):
            node = Or(terms := tuple(Comparison(node.feature, side, node.value) for side in "<>"))
        is_box = not isinstance(node, Or) and not any(
            isinstance(term, Junction) or getattr(term, "negated", False)
            for term in terms
            if terms[1:]
        )
        if is_box:
            kind, content = "RectangleGate", self._dimensions(terms)
        else:
            parts = [self.gate(f"{name}_{n}", term, {}) for n, term in enumerate(terms, 1)]
            kind, content = (
                "BooleanGate",
                [Element(f"gating:{cast(Junction, node).keyword.lower()}")],
            )
            content[0].extend(Element("gating:gateReference", {"gating:ref": p}) for p in parts)
        gate = SubElement(self.root, f"gating:{kind}", {"gating:id": name} | parent)
        SubElement(gate, "data-type:custom_info").text = text or str(node)
        gate.extend(content)
        return name

    def _dimensions(self, terms: Sequence[Node]) -> list[Element]:
        """The format includes a range's lower end, and not its upper one."""
        ranges: dict[str, tuple[float, float]] = {}
        for term in terms:
            match term:
                case Comparison(feature, order, cut):
                    cut = math.nextafter(cut, math.inf) if order in (">", "<=") else cut
                    low, high = (cut, math.inf) if term.is_lower_bound else (-math.inf, cut)
                case Equality(feature, float() | int() as low):
                    high = math.nextafter(low, math.inf)
                case _:
                    raise no_gate(f"{term} is none")
            before = ranges.get(feature, (low, high))
            ranges[feature] = max(low, before[0]), min(high, before[1])
        return [self._dimension(self._channel_of(name), ends) for name, ends in ranges.items()]

    def _dimension(self, channel: Channel, ends: tuple[float, float]) -> Element:
        pairs = zip(("gating:min", "gating:max"), ends, strict=True)
        marks = {side: repr(float(end)) for side, end in pairs if math.isfinite(end)}
        own = channel.compensation
        marks["gating:compensation-ref"] = own if isinstance(own, str) else self._matrix(*own)
        if channel.cofactor:
            marks["gating:transformation-ref"] = self._arcsinh(channel.cofactor)
        dimension = Element("gating:dimension", marks)
        name = channel.name if isinstance(own, str) else _dye(channel.name)
        SubElement(dimension, "data-type:fcs-dimension", {"data-type:name": name})
        return dimension

    def _declared(self, kind: str, key: object) -> tuple[str, Element | None]:
        """Its id and, the first time, its element."""
        if str(key) in self._ids:
            return self._ids[str(key)], None
        name = self._ids[str(key)] = f"{kind}_{len(self._ids) + 1}"
        return name, SubElement(self.root, f"transforms:{kind}", {"transforms:id": name})

    def _arcsinh(self, cofactor: float) -> str:
        """With these parameters, the format's fasinh is arcsinh(x / cofactor)."""
        name, element = self._declared("transformation", cofactor)
        if element is not None:
            shape = {"T": cofactor * math.sinh(1), "M": math.log10(math.e), "A": 0}
            marks = {f"transforms:{key}": repr(value) for key, value in shape.items()}
            SubElement(element, "transforms:fasinh", marks)
        return name

    def _matrix(self, detectors: Sequence[str], rows: Sequence[Sequence[float]]) -> str:
        name, element = self._declared("spectrumMatrix", (detectors, rows))
        if element is not None:
            for part in ("fluorochromes", "detectors"):
                listing = SubElement(element, f"transforms:{part}")
                for each in detectors:
                    own = _dye(each) if part == "fluorochromes" else each
                    SubElement(listing, "data-type:fcs-dimension", {"data-type:name": own})
            for row in rows:
                spectrum = SubElement(element, "transforms:spectrum")
                for value in row:
                    SubElement(
                        spectrum, "transforms:coefficient", {"transforms:value": repr(value)}
                    )
        return name


def _dye(detector: str) -> str:
    """The format wants a compensated channel under another name than its detector's."""
    return f"Comp-{detector}"
