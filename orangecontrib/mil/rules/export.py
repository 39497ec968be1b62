"""A rule as SQL and as pandas, with the answers that `Rule.fires` gives."""

import re
from collections.abc import Sequence

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules.conditions import Comparison, Contains, Equality
from orangecontrib.mil.rules.quantifiers import AtLeast, Quantifier
from orangecontrib.mil.rules.text import number_text, quote
from orangecontrib.mil.rules.tree import And, Constant, Junction, Node


def sql_by_bag(table: str, bag: str | Sequence[str]) -> str:
    """A query with one row for each bag of `table`, ready for a HAVING clause."""
    columns = [_sql_column(table, name) for name in _bag_columns(bag)]
    ids = ", ".join(columns)
    known = " AND ".join(f"{column} IS NOT NULL" for column in columns)
    return f"SELECT {ids}\nFROM {quote(table)}\nWHERE {known}\nGROUP BY {ids}"


def sql_fires(antecedent: Node, quantifier: Quantifier, table: str) -> str:
    """An aggregate condition that is true for the bags on which the rule fires."""
    matches = f"SUM(CASE WHEN {_sql(antecedent, table)} THEN 1 ELSE 0 END)"
    return _enough(quantifier, matches, "COUNT(*)")


def pandas_ids(antecedent: Node, quantifier: Quantifier, bag: str | Sequence[str]) -> str:
    keys = ", ".join(f"df[{name!r}]" for name in _bag_columns(bag))
    enough = _enough(quantifier, "bags['sum']", "bags['size']")
    return (
        f"(\n    ({_pandas(antecedent)})\n"
        f"    .groupby([{keys}], observed=True)\n"
        "    .agg(['sum', 'size'])\n"
        f"    .loc[lambda bags: {enough}]\n"
        "    .index.tolist()\n)"
    )


def _bag_columns(bag: str | Sequence[str]) -> list[str]:
    if not bag:
        raise MILError("Name the column, or the columns, that hold the bag id.")
    return [bag] if isinstance(bag, str) else list(bag)


def _enough(quantifier: Quantifier, matches: str, size: str) -> str:
    if isinstance(quantifier, AtLeast):
        return f"{matches} >= {quantifier.count}"
    share = quantifier.fraction
    return f"{matches} * {share.denominator} >= {size} * {share.numerator}"


def _sql_column(table: str, name: str) -> str:
    # Qualified, because SQLite reads an unknown "y" as a string.
    return f"{quote(table)}.{quote(name)}"


def _sql(node: Node, table: str) -> str:
    """NULL needs no care: nothing negates a term, so unknown ends up as false."""
    match node:
        case Junction(terms):
            return "(" + f" {node.keyword} ".join(_sql(term, table) for term in terms) + ")"
        case Comparison(feature, operator, threshold):
            return f"{_sql_column(table, feature)} {operator} {number_text(threshold)}"
        case Equality(feature, value, negated):
            return f"{_sql_column(table, feature)} {'<>' if negated else '='} {_sql_value(value)}"
        case Contains(feature, negated):
            return f"{_sql_column(table, feature)} {'=' if negated else '<>'} 0"
        case Constant(truth):
            return f"1 = {truth:d}"


def _sql_value(value: str | float) -> str:
    return "'" + value.replace("'", "''") + "'" if isinstance(value, str) else number_text(value)


def _pandas(node: Node) -> str:
    match node:
        case Junction(terms):
            sign = " & " if isinstance(node, And) else " | "
            return sign.join(f"({_pandas(term)})" for term in terms)
        case Comparison(feature, operator, threshold):
            return f"df[{feature!r}] {operator} {number_text(threshold)}"
        case Equality(feature, value, negated):
            return _pandas_among(f"df[{feature!r}]", _spellings(value), negated)
        case Contains(feature, negated):
            word = f"df.reindex(columns=[{feature!r}], fill_value=0)[{feature!r}]"
            return _pandas_among(word, [0], not negated)
        case Constant(truth):
            return f"df.assign(constant={truth})['constant']"


def _pandas_among(column: str, values: list, negated: bool) -> str:
    among = f"{column}.isin({values!r})"
    return f"{column}.notna() & ~{among}" if negated else among


def _spellings(value: str | float) -> list:
    """Orange reads 0/1 and True/False as categories; pandas reads them as numbers and truths."""
    if not isinstance(value, str):
        return [value]
    if re.fullmatch(r"-?(0|[1-9][0-9]{0,14})(\.[0-9]+)?", value):
        return [value, float(value)]
    if value.lower() in ("true", "false"):
        return [value, value.lower() == "true"]
    return [value]
