"""The Python script that repeats an analysis. Users' text enters it only through `ascii`."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from Orange.data import Table, Variable

from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.calls import Call, changed
from orangecontrib.mil.evaluation.cross_validation import BY_BATCH
from orangecontrib.mil.learners.base import BagLearner
from orangecontrib.mil.report.checks import Chance, Folds
from orangecontrib.mil.report.picks import Choice

PACKAGE, LINE = "orangecontrib.mil", 90


class Script:
    def __init__(self, bags: Table) -> None:
        """It starts with the lines that make these bags."""
        self._imports: dict[str, set[str]] = {}
        self._lines: list[str] = []
        cells = bag_cells(bags)
        origin, ids = cells[0].origin, tuple(map(str, cells))
        if origin.call is None or any(cell.origin is not origin for cell in cells):
            self._imports["Orange.data"] = {"Table"}
            self._lines.append('bags = Table("bags.pkl")  # save the bags under this name first')
            return
        options = dict(origin.call.options)
        self._table("rows", origin.call.first)
        if "labels" in options:
            self._table("sheet", options.pop("labels"))
            options = {"labels": _Name("sheet"), **options}
        self.assign("bags", "make_bags", _Name("rows"), **options)
        if ids != origin.ids:
            places = {name: place for place, name in enumerate(origin.ids)}
            self._lines.append(f"bags = bags[{[places[name] for name in ids]}]")

    def assign(self, name: str, function: str, /, *arguments: Any, **options: Any) -> None:
        self._lines.append(f"{name} = {self._call(PACKAGE, function, arguments, options)}")

    def learn(self, choice: Choice, folds: Folds | None, chance: Chance | None) -> None:
        review, rule = choice.review, choice.picked.rule
        self._lines += [f"learner = {self._text(review.model.learner)}", "model = learner(bags)"]
        if review.takes_rules and not review.is_learners_own(choice.picked):
            texts = f"{self._text(str(rule))}, target_class={self._text(review.target)}"
            self._lines.append(f"model = model.with_rule({texts})  # chosen by hand")
        self._lines.append("print(model)")
        both = _Name("learner"), _Name("bags")
        if folds:
            number, repeats = BY_BATCH if folds.by_batch else folds.number, folds.result.n_repeats
            self.show("held_out", "cross_validate_front", *both, folds=number, repeats=repeats)
        if chance:
            number, n = chance.number, len(chance.result.null)
            self.show("chance", "permutation_test", *both, permutations=n, folds=number)

    def find_populations(self, within: str | None) -> None:
        self.show("populations", "find_populations", _Name("bags"), within=within)

    def show(self, name: str, function: str, /, *arguments: Any, **options: Any) -> None:
        self.assign(name, function, *arguments, **options)
        self._lines.append(f"print({name})")

    def __str__(self) -> str:
        imports = (f"from {m} import {', '.join(sorted(n))}" for m, n in self._imports.items())
        return "\n".join([*sorted(imports), "", *self._lines, ""])

    def _table(self, name: str, call: Call) -> None:
        if call.function:
            self.assign(name, call.function, call.first, **call.options)
        else:
            self._lines.append("# This table came from elsewhere: save it, and give its path here.")
            self.assign(name, "read_instances", f"{call.first}.csv")

    def _call(
        self, module: str, function: str, arguments: Iterable[Any], options: Mapping[str, Any]
    ) -> str:
        self._imports.setdefault(module, set()).add(function)
        parts = [*map(self._text, arguments), *(f"{k}={self._text(v)}" for k, v in options.items())]
        if len(", ".join(parts)) < LINE - 25:
            return f"{function}({', '.join(parts)})"
        return "{}(\n    {},\n)".format(function, ",\n    ".join(parts))

    def _text(self, value: Any) -> str:
        match value:
            case _Name():
                return str(value)
            case BagLearner():
                return self._call(_home(type(value)), type(value).__name__, (), changed(value))
            case Variable():
                return self._text(value.name)
            case np.generic():
                return self._text(value.item())
            case float() if not math.isfinite(value):
                return f'float("{value}")'
            case str() | int() | float() | None:
                return ascii(value)
            case Mapping():
                pairs = (f"{self._text(k)}: {self._text(v)}" for k, v in value.items())
                return f"{{{', '.join(pairs)}}}"
            case Iterable():
                return f"[{', '.join(map(self._text, value))}]"
        kind = value if hasattr(value, "__name__") else type(value)  # a preprocessor
        self._imports.setdefault(kind.__module__, set()).add(kind.__name__.strip("<>"))
        return kind.__name__.strip("<>") if kind is value else repr(value)


class _Name(str):
    """Of a variable in the script."""


def _home(kind: type) -> str:
    """The public module of a learner. Users' own have theirs."""
    if not kind.__module__.startswith(PACKAGE):
        return kind.__module__
    return f"{PACKAGE}.methods" if ".methods." in kind.__module__ else PACKAGE
