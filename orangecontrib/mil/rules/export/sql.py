"""Rules as one query that SQLite, DuckDB, PostgreSQL and MySQL all read alike.

The inner SELECT reads each column as a model does, whatever its type. HAVING holds the rules.

A time is read from its text. The databases share no date functions, and theirs depend on the
session's time zone. But each casts its dates and times to ISO 8601 text, and SQLite has no other.
"""

import re
from collections.abc import Sequence
from itertools import count
from typing import NamedTuple, cast

from orangecontrib.mil.rules.conditions import (
    Comparison,
    Constant,
    Contains,
    Equality,
    Junction,
    Membership,
    Missing,
    Node,
    Within,
    named_categories,
)
from orangecontrib.mil.rules.derived import FROM_END, NEAR, NEIGHBOURS, RISE, WINDOW, Derived
from orangecontrib.mil.rules.export.common import (
    MISSING,
    SheetUse,
    bag_keys,
    is_met,
    number_of,
    on_scale,
    spellings,
)
from orangecontrib.mil.rules.quantifiers import SUM, Aggregate
from orangecontrib.mil.rules.statement import Statement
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


_LAST = f"OVER ({{by}} ROWS {WINDOW - 1} PRECEDING)"
WINDOWS = {
    "change": "{x} - LAG({x}) OVER ({by})",
    "trend": f"{{x}} - LAG({{x}}, {WINDOW}) OVER ({{by}})",
    "rise": f"COALESCE({{mean}} - NTH_VALUE({{mean}}, {WINDOW})"
    " OVER ({by} ROWS UNBOUNDED PRECEDING), 0)",
    "rolling_mean": f"AVG({{x}}) {_LAST}",
    "rolling_spread": f"MAX({{x}}) {_LAST} - MIN({{x}}) {_LAST}",
    "from_end": "RANK() OVER ({back}) - 1",
}

# --- The query

TEXT_LENGTH = 255  # CHAR is the only text type that all four cast to, and it needs a length


class Tables(NamedTuple):
    """The tables of instances and of the sample sheet, and the columns of the bag id."""

    table: str
    bag: str | Sequence[str]
    sheet: str | None


class Query:
    """Ask `fires` for each rule, and then `having` or `selecting` for the whole query."""

    def __init__(self, tables: Tables, use: SheetUse) -> None:
        table, bag, sheet = tables
        self._table, self._sheet = quote(table), quote(sheet or "")
        self._covariates, self._lists_bags = (
            use.covariates if sheet else {},
            bool(use.ids and sheet),
        )
        self._keys = dict(zip(bag_keys(bag), use.keys(bag_keys(bag)), strict=True))
        self._aliases: dict[tuple[str, str], str] = {}
        # The columns that each SELECT adds, from the innermost outwards. The last two have the
        # windows.
        self._steps: list[dict[str, str]] = [{} for _ in range(3 + len(TIME_STEPS))]
        self._near: dict[str, str] = {}  # the neighbours' means, and what each is the mean of
        self._places: list[str] = []
        self._ids = [
            self._define(0, name, "cell", f"{self._sheet}.{quote(key)}")
            if self._lists_bags
            else self._cell(name)
            for name, key in self._keys.items()
        ]

    def fires(self, rule: Statement) -> str:
        """An aggregate condition that is true for the bags on which the rule fires."""
        own = self.value(rule) if rule.aggregate else self.matches(rule.antecedent)
        met = is_met(rule.quantifier, own, self.total(rule.antecedent))
        if rule.outside is None:
            return met
        holds = f"SUM(CASE WHEN {self._holds(rule.outside.node)} THEN 1 ELSE 0 END) > 0"
        return f"({holds} {rule.outside.joint} {met})"

    def value(self, rule: Statement) -> str:
        """The rule's sum or mean."""
        test = cast(Aggregate, rule.quantifier)
        value = self._scaled(test.feature, test.cofactor)
        own = f"CASE WHEN {self._is_match(rule.antecedent)} THEN {value} END"
        return f"COALESCE(SUM({own}), 0)" if test.function == SUM else f"AVG({own})"

    def matches(self, antecedent: Node) -> str:
        return f"SUM(CASE WHEN {self._is_match(antecedent)} THEN 1 ELSE 0 END)"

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
        found = f"{self.matches(node)} > 0"
        return f"({found} OR MAX({self._has_row()}) = 0)" if self._lists_bags else found

    def _is_match(self, node: Node) -> str:
        return (
            f"{self._has_row()} = 1 AND {self._holds(node)}"
            if self._lists_bags
            else self._holds(node)
        )

    def _has_row(self) -> str:
        own = f"{self._table}.{quote(next(iter(self._keys)))}"
        return self._define(0, "bag", "row", f"CASE WHEN {own} IS NULL THEN 0 ELSE 1 END")

    def _source(self) -> str:
        """The sheet may list a bag several times. Ids of any type are compared as text."""
        if not (self._covariates or self._lists_bags):
            return self._table
        names = dict.fromkeys([*self._keys.values(), *self._covariates])
        columns = ", ".join(f"{self._sheet}.{quote(name)}" for name in names)
        same = " AND ".join(
            f"{_text(f'{self._sheet}.{quote(key)}')} = {_text(f'{self._table}.{quote(own)}')}"
            for own, key in self._keys.items()
        )
        sides = [self._table, f"(SELECT DISTINCT {columns} FROM {self._sheet}) AS {self._sheet}"]
        return "\nLEFT JOIN ".join(sides[::-1] if self._lists_bags else sides) + f"\n  ON {same}"

    def _with_neighbours(self, source: str) -> tuple[str, str]:
        """The start of the query, and the source with the neighbours' means. Each place has the
        sums over all that are near it, from which an instance then takes its own value."""
        keys, placed = [*self._ids, *self._places], f'"placed {self._table[1:]}'
        names = [f"k{i}" for i in range(len(keys))]
        own = ", ".join(f"a.{key}" for key in keys)
        distance = " + ".join(f"(a.{p} - b.{p}) * (a.{p} - b.{p})" for p in self._places)
        one_bag = " AND ".join(f"a.{key} = b.{key}" for key in self._ids)
        pairs = (
            f"SELECT {', '.join(map('a.{} AS {}'.format, keys, names))}, "
            + ", ".join(f"b.{value} AS v{i}" for i, value in enumerate(self._near.values()))
            + f",\n    RANK() OVER (PARTITION BY {own} ORDER BY {distance}) AS place\n"
            f"  FROM (SELECT DISTINCT {', '.join(keys)} FROM {placed}) AS a JOIN {placed} AS b\n"
            f"    ON {one_bag} AND {distance} IS NOT NULL"
        )
        sums = ", ".join(f"SUM(v{i}) AS s{i}, COUNT(v{i}) AS n{i}" for i in range(len(self._near)))
        around = (
            f"SELECT {', '.join(names)}, {sums} FROM (\n  {pairs}\n) AS pairs\n"
            f"WHERE place <= {NEIGHBOURS + 1} GROUP BY {', '.join(names)}"
        )
        means = ",\n  ".join(
            f"(b.s{i} - COALESCE(a.{value}, 0))"
            f" / NULLIF(b.n{i} - CASE WHEN a.{value} IS NULL THEN 0 ELSE 1 END, 0) AS {name}"
            for i, (name, value) in enumerate(self._near.items())
        )
        same = " AND ".join(f"a.{key} = b.{name}" for key, name in zip(keys, names, strict=True))
        joined = (
            f"SELECT a.*,\n  {means}\nFROM {placed} AS a LEFT JOIN (\n{around}\n) AS b ON {same}"
        )
        return f"WITH {placed} AS (SELECT * FROM {source})\n", f"(\n{joined}\n) AS {self._table}"

    def _by_bag(self, beside_ids: str) -> str:
        source = self._source()
        for depth, step in enumerate(filter(None, self._steps)):
            columns = ["*"] * bool(depth) + [f"{value} AS {name}" for name, value in step.items()]
            select = "SELECT " + ",\n  ".join(columns) + f"\nFROM {source}"
            source = f"(\n{select}\n) AS {self._table}"
        start, source = self._with_neighbours(source) if self._near else ("", source)
        ids = ", ".join(self._ids)
        known = " AND ".join(f"{_text(id_)} NOT IN {_list(MISSING)}" for id_ in self._ids)
        return f"{start}SELECT {ids}{beside_ids}\nFROM {source}\nWHERE {known}\nGROUP BY {ids}"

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
            case Missing(feature, negated, like):
                if not isinstance(like, str) or isinstance(feature, Derived):
                    read = self._seconds if isinstance(like, Time) else self._number
                    return f"{read(feature)} IS {'NOT ' * negated}NULL"
                text = f"COALESCE({_text(self._cell(feature))}, '')"
                return f"{text} {'NOT ' * negated}IN {_list(MISSING)}"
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

    def _scaled(self, feature: str, cofactor: float) -> str:
        """On the model's scale."""
        if not cofactor:
            return self._number(feature)
        x = f"{self._number(feature)} / {cofactor:g}e0"
        return self._define(1, feature, "arcsinh", f"LN({x} + SQRT({x} * {x} + 1))")

    def _derived(self, name: Derived) -> str:
        along = [(self._seconds if name.by_time else self._number)(each) for each in name.columns]
        if name.value is not None:
            cell = self._cell(name.source)
            is_it, is_not = (_is_among(cell, [name.value], each, ()) for each in (False, True))
            share = f"CASE WHEN {is_it} THEN 100e0 WHEN {is_not} THEN 0e0 END"
            x = self._define(1, name, "share", share)
        else:
            x = along[0] if name.function == FROM_END else self._scaled(name.source, name.cofactor)
        if name.function == NEAR:
            self._places, self._near[self._alias(name, "number")] = along, x
            return self._alias(name, "number")
        known = f"{x} IS NOT NULL AND {along[0]} IS NOT NULL"
        window = (
            f"PARTITION BY {', '.join(self._ids)}, CASE WHEN {known} THEN 1 END ORDER BY {along[0]}"
        )
        parts = {"x": x, "by": f"{window}, {x}", "back": f"{window} DESC"}
        if name.function == RISE:
            parts["mean"] = self._define(-2, name, "mean", WINDOWS["rolling_mean"].format(**parts))
        value = WINDOWS[name.function].format(**parts)
        return self._define(-1, name, "number", f"CASE WHEN {known} THEN {value} END")

    def _number(self, feature: str) -> str:
        if isinstance(feature, Derived):
            return self._derived(feature)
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
        self._steps[depth][alias := self._alias(feature, part)] = value
        return alias

    def _alias(self, feature: str, part: str) -> str:
        if (feature, part) not in self._aliases:
            wish = feature if part in ("cell", "number") else f"{part} of {feature}"
            taken = {alias.casefold() for alias in self._aliases.values()}
            names = (quote(f"{n} {wish}" if n > 1 else wish) for n in count(1))
            self._aliases[feature, part] = next(n for n in names if n.casefold() not in taken)
        return self._aliases[feature, part]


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
