"""Rules as one query that SQLite, DuckDB, PostgreSQL and MySQL all read alike.

The inner SELECT reads each column as a model does, whatever its type. HAVING holds the rules.

A time is read from its text. The databases share no date functions, and theirs depend on the
session's time zone. But each casts its dates and times to ISO 8601 text, and SQLite has no other.
"""

import re
from collections.abc import Mapping, Sequence
from itertools import count
from typing import NamedTuple

from orangecontrib.mil.rules.conditions import (
    Comparison,
    Constant,
    Contains,
    Equality,
    Junction,
    Membership,
    Node,
    Within,
    named_categories,
)
from orangecontrib.mil.rules.export.common import (
    MISSING,
    bag_keys,
    is_met,
    number_of,
    on_scale,
    sheet_keys,
    spellings,
)
from orangecontrib.mil.rules.quantifiers import Quantifier
from orangecontrib.mil.rules.text import Arcsinh, Time, number_text, quote


def _whole(text: str) -> str:
    return f"CAST('0' || {text} AS DECIMAL(9))"


def _quotient(dividend: str, divisor: int) -> str:
    """Rounded down, whether or not the database divides whole numbers so."""
    return f"({dividend} - {dividend} % {divisor}) / {divisor}"


def _seconds_of(digits: str, start: int) -> str:
    """Of the hours and minutes, HHMM, at `start`."""
    hours, minutes = (_whole(f"SUBSTR({digits}, {place}, 2)") for place in (start, start + 2))
    return f"({hours} * 3600 + {minutes} * 60)"


def _zone(length: int) -> str:
    return (
        f"WHEN REPLACE({{clock}}, '-', '+') LIKE '%+{'_' * length}' "
        f"THEN SUBSTR({{clock}}, LENGTH({{clock}}) - {length})"
    )


# Years begin in March, so that a leap day is their last, and five months have 153 days.
_DAYS = (
    f"{{years}} * 365 + {_quotient('{years}', 4)} - {_quotient('{years}', 100)}"
    f" + {_quotient('{years}', 400)}\n      + {_quotient('({months} % 12 * 153 + 2)', 5)}"
    f" + {_whole('SUBSTR({iso}, 9, 2)')} - 719469"
)
_WALL = "REPLACE({clock}, {zone}, '')"
_MICROSECONDS = f"ROUND(CAST('0' || SUBSTR({_WALL}, 5) AS DOUBLE PRECISION) * 1000000)"

# Each step is a SELECT that adds these parts. A formula names `text`, or an earlier step's parts.
TIME_STEPS = (
    {
        "iso": "CASE WHEN {text} LIKE '__:__%' THEN '1970-01-01 ' || {text}"
        " WHEN {text} LIKE '____-__' THEN {text} || '-01'"
        " WHEN {text} LIKE '____-__-__%' THEN {text} END"
    },
    {
        "months": f"{_whole('SUBSTR({iso}, 1, 4)')} * 12 + {_whole('SUBSTR({iso}, 6, 2)')} - 3",
        "clock": "REPLACE(REPLACE(REPLACE(SUBSTR({iso}, 12), ':', ''), 'Z', ''), ' ', '')",
    },
    {"years": _quotient("{months}", 12), "zone": f"CASE {_zone(4)}\n    {_zone(2)} ELSE '' END"},
    {
        "seconds": "CASE WHEN {iso} IS NULL THEN CAST({text} AS DOUBLE PRECISION) ELSE ((\n"
        f"    ({_DAYS}) * 86400\n"
        f"    + {_seconds_of(_WALL, 1)}\n"
        f"    + CASE WHEN {{zone}} LIKE '-%' THEN 1 ELSE -1 END * {_seconds_of('{zone}', 2)}\n"
        f"  ) * 1000000 + {_MICROSECONDS}) / 1000000 END"
    },
)


# --- The query

TEXT_LENGTH = 255  # CHAR is the only text type that all four cast to, and it needs a length


class Tables(NamedTuple):
    """The tables of instances and of the sample sheet, and the columns of the bag id."""

    table: str
    bag: str | Sequence[str]
    sheet: str | None


class Query:
    """Ask `fires` for each rule, and then `having` or `selecting` for the whole query."""

    def __init__(self, tables: Tables, covariates: Mapping[str, Sequence[str]]) -> None:
        """`covariates` are the features that come from the sheet, each with the sheet's ids."""
        table, bag, sheet = tables
        self._table, self._sheet = quote(table), quote(sheet or "")
        self._covariates = covariates if sheet else {}
        self._aliases: dict[tuple[str, str], str] = {}
        # The columns that each SELECT adds, from the innermost outwards.
        self._steps: list[dict[str, str]] = [{} for _ in range(1 + len(TIME_STEPS))]
        self._ids = {name: self._cell(name) for name in bag_keys(bag)}

    def fires(self, antecedent: Node, quantifier: Quantifier) -> str:
        """An aggregate condition that is true for the bags on which the rule fires."""
        return is_met(quantifier, self.matches(antecedent), self.total(antecedent))

    def matches(self, antecedent: Node) -> str:
        return f"SUM(CASE WHEN {self._holds(antecedent)} THEN 1 ELSE 0 END)"

    def total(self, antecedent: Node) -> str:
        """The instances that a share is of. An empty parent counts as one, which does not match."""
        if not isinstance(antecedent, Within):
            return "COUNT(*)"
        return f"COALESCE(NULLIF({self.matches(antecedent.terms[0])}, 0), 1)"

    def having(self, condition: str, required: Sequence[Node] = ()) -> str:
        """Each of the `required` has to have a match in a bag."""
        condition = "\n  AND ".join([condition, *map(self._has_match, required)])
        return f"{self._by_bag('')}\nHAVING {condition}"

    def selecting(self, value: str, name: str, required: Sequence[Node] = ()) -> str:
        """Each bag's id, with an aggregate, which is NULL unless the `required` have matches."""
        if required:
            value = f"CASE WHEN {' AND '.join(map(self._has_match, required))}\n  THEN {value} END"
        return self._by_bag(f",\n  {value} AS {quote(name)}")

    def _has_match(self, node: Node) -> str:
        return f"{self.matches(node)} > 0"

    def _join(self) -> str:
        """The sheet may list a bag several times. Ids of any type are compared as text."""
        if not self._covariates:
            return ""
        keys = sheet_keys(self._covariates, list(self._ids))
        columns = ", ".join(
            f"{self._sheet}.{quote(n)}" for n in dict.fromkeys([*keys, *self._covariates])
        )
        same = " AND ".join(
            f"{_text(f'{self._sheet}.{quote(key)}')} = {_text(f'{self._table}.{quote(own)}')}"
            for key, own in zip(keys, self._ids, strict=True)
        )
        rows = f"(SELECT DISTINCT {columns} FROM {self._sheet})"
        return f"\nLEFT JOIN {rows} AS {self._sheet}\n  ON {same}"

    def _by_bag(self, beside_ids: str) -> str:
        source = self._table + self._join()
        for depth, step in enumerate(filter(None, self._steps)):
            columns = ["*"] * bool(depth) + [f"{value} AS {name}" for name, value in step.items()]
            select = "SELECT " + ",\n  ".join(columns) + f"\nFROM {source}"
            source = f"(\n{select}\n) AS {self._table}"
        ids = ", ".join(self._ids.values())
        known = " AND ".join(f"{_text(id_)} NOT IN {_list(MISSING)}" for id_ in self._ids.values())
        return f"SELECT {ids}{beside_ids}\nFROM {source}\nWHERE {known}\nGROUP BY {ids}"

    def _holds(self, node: Node) -> str:
        """NULL needs no care: nothing negates a term, so unknown ends up as false."""
        match node:
            case Junction(terms):
                return "(" + f" {node.keyword} ".join(map(self._holds, terms)) + ")"
            case Comparison(feature, operator, threshold):
                return self._compared(feature, operator, threshold)
            case Equality(feature, str(), negated) | Membership(feature, _, negated):
                named = named_categories(node)
                return _is_among(self._cell(feature), named, negated, node.categories)
            case Equality(feature, value, negated):
                return self._compared(feature, "<>" if negated else "=", value)
            case Contains(feature, negated):
                return self._compared(feature, "=" if negated else "<>", 0)
            case Constant(truth):
                return f"1 = {truth:d}"

    def _compared(self, feature: str, operator: str, number: float | str) -> str:
        written = f"{operator} {number_text(float(number))}"
        if isinstance(number, Arcsinh):
            written = f"{operator} {number_text(number.in_files)} /* {on_scale(number)} */"
        if isinstance(number, Time):
            return f"{self._seconds(feature)} {written} /* {number} */"
        return f"{self._number(feature)} {written}"

    def _cell(self, feature: str) -> str:
        return self._define(0, feature, "cell", self._stored(feature))

    def _number(self, feature: str) -> str:
        column = self._stored(feature)
        return self._define(
            0,
            feature,
            "number",
            _known(column, f"CAST({column} AS DOUBLE PRECISION)", with_truths=True),
        )

    def _seconds(self, feature: str) -> str:
        column = self._stored(feature)
        parts = {"text": self._define(0, feature, "text", _known(column, _text(column)))}
        for depth, step in enumerate(TIME_STEPS, 1):
            for part, formula in step.items():
                parts[part] = self._define(depth, feature, part, formula.format(**parts))
        return parts["seconds"]

    def _stored(self, feature: str) -> str:
        # Qualified, because SQLite reads an unknown "y" as a string.
        return f"{self._sheet if feature in self._covariates else self._table}.{quote(feature)}"

    def _define(self, depth: int, feature: str, part: str, value: str) -> str:
        """The name under which the outer SELECTs find `value`."""
        if (feature, part) not in self._aliases:
            wish = feature if part in ("cell", "number") else f"{part} of {feature}"
            taken = {alias.casefold() for alias in self._aliases.values()}
            names = (quote(f"{n} {wish}" if n > 1 else wish) for n in count(1))
            self._aliases[feature, part] = next(n for n in names if n.casefold() not in taken)
        alias = self._aliases[feature, part]
        self._steps[depth][alias] = value
        return alias


def _is_among(cell: str, named: Sequence[str], negated: bool, categories: Sequence[str]) -> str:
    text = _text(cell, max(TEXT_LENGTH, max(map(len, named)) + 1))
    known = f"{text} NOT IN {_list(MISSING)}"
    # Each database converts a quoted literal to the type of the column, so '1' finds 1.00. But one
    # of whole numbers takes no '2.5', so that is looked for in the text, with any zeros after it.
    texts, wholes, fractions = [], [], []
    for category in (name for name in named if name not in MISSING):
        number, spelt = number_of(category, categories), spellings(category, categories)
        literal = f"{number:.0f}" if number is not None and category.isalpha() else category
        texts += spelt
        if number is not None and literal in spelt and re.fullmatch(r"[-+]?\d{1,4}", literal):
            wholes.append(literal)
        elif number is not None and all(
            number_of(c, categories) != number for c in categories if c != category
        ):
            fractions.append(number_text(number) + "." * number.is_integer())
            texts.append(number_text(number))
    if not texts:
        return known if negated else "1 = 0"
    ways = [f"{text} IN {_list([*dict.fromkeys(texts)])}"]
    if wholes:
        ways.append(f"{cell} IN {_list(wholes)}")
    for start in (each for each in fractions if "e" not in each):
        rest = f"REPLACE(SUBSTR({text}, {len(start) + 1}), '0', '')"
        ways.append(f"{text} LIKE '{start}%' AND {rest} = ''")
    same = f"({' OR '.join(ways)})" if len(ways) > 1 else ways[0]
    return f"({known} AND NOT {same})" if negated else same


def _known(column: str, value: str, *, with_truths: bool = False) -> str:
    """NULL for NaN, which sorts above every number, and for text such as n.d., which SQLite reads
    as 0. After its sign and point, a value begins with a digit, unless it is true or false."""
    bare = f"REPLACE(REPLACE(REPLACE({_text(column)}, '-', ''), '+', ''), '.', '')"
    truths = (
        f"WHEN LOWER({_text(column)}) = 'true' THEN 1 WHEN LOWER({_text(column)}) = 'false' THEN 0"
    )
    rest = f"\n    {truths}" * with_truths
    return f"CASE WHEN SUBSTR({bare}, 1, 1) IN {_list('0123456789')}\n    THEN {value}{rest} END"


def _text(column: str, length: int = TEXT_LENGTH) -> str:
    return f"TRIM(CAST({column} AS CHAR({length})))"


def _list(texts: Sequence[str]) -> str:
    return "(" + ", ".join(map(_literal, texts)) + ")"


def _literal(text: str) -> str:
    return "'" + text.replace("'", "''") + "'"
