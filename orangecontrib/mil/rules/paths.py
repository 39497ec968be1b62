"""A list of rules or a tree as JSON, SQL and pandas: a bag is positive if all the rules of some
path fire on it."""

import json
from collections.abc import Sequence

from orangecontrib.mil.rules import json_format
from orangecontrib.mil.rules.export.frames import ABOVE_ZERO, Expression
from orangecontrib.mil.rules.export.sql import Query, Tables
from orangecontrib.mil.rules.rule import Rule, has_values, sheet_of

FORMAT = "orange3-mil paths"
Paths = Sequence[Sequence[Rule]]


def to_json(target: str, paths: Paths) -> str:
    documents = [[json_format.document(rule) | {"text": str(rule)} for rule in p] for p in paths]
    document = {"format": FORMAT, "version": 1, "target_class": target, "any_of": documents}
    return json.dumps(document, indent=2, ensure_ascii=False)


def to_sql(paths: Paths, tables: Tables) -> str:
    rules = [rule for path in paths for rule in path]
    query = Query(tables, sheet_of(rules))
    each = (f"({' AND '.join(map(query.fires, path)) or '1 = 1'})" for path in paths)
    return query.having("({})".format("\n    OR ".join(each) or "1 = 0"), has_values(rules))


def to_pandas(paths: Paths, bag: str | Sequence[str]) -> str:
    rules = [rule for path in paths for rule in path]
    code = Expression(bag, sheet_of(rules))
    products = [" * ".join(["1", *map(code.fires, path)]) for path in paths]
    return code.sums("0", products, has_values(rules)) + ABOVE_ZERO
