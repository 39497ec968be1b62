"""A rule as JSON, and as the plain dictionaries behind it."""

import json
from typing import Any

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.rules.conditions import (
    ORDERS,
    And,
    Comparison,
    Constant,
    Contains,
    Equality,
    Junction,
    Membership,
    Missing,
    Node,
    Or,
    Outside,
    Within,
    nesting_error,
)
from orangecontrib.mil.rules.derived import FUNCTIONS, Derived
from orangecontrib.mil.rules.quantifiers import (
    MEAN,
    SUM,
    Aggregate,
    AtLeast,
    AtLeastShare,
    AtMost,
    AtMostShare,
    Parts,
    Quantifier,
    Share,
)
from orangecontrib.mil.rules.statement import Statement
from orangecontrib.mil.rules.text import Arcsinh, Time
from orangecontrib.mil.storage import newer_release_error

FORMAT = "orange3-mil rule"
VERSION = 4  # 2 adds AT MOST and IN; 3 WITHIN; 4 sums, the outside, IS MISSING and derived features
MAX_JSON_LENGTH = 1_000_000


def version_of(rule: Statement) -> int:
    """The oldest that can say it, so that older releases read all they can."""
    kinds = {type(each) for each in (*rule.conditions, *rule.features)}
    if not rule.only_counts or kinds & {Missing, Derived}:
        return 4
    return 3 if rule.parent else 2 if Membership in kinds or rule.quantifier.on_absence else 1


def document(rule: Statement) -> dict[str, Any]:
    return {"format": FORMAT, "version": version_of(rule), **to_plain(rule)}


def write(rule: Statement) -> str:
    return json.dumps(document(rule), indent=2, ensure_ascii=False)


def read(text: str) -> Parts:
    if not isinstance(text, str):
        raise _foreign(f"it is {type(text).__name__}, not text")
    if len(text) > MAX_JSON_LENGTH:
        raise MILError(
            f"The JSON has {len(text):,} characters. Shorten it to at most {MAX_JSON_LENGTH:,}."
        )
    try:
        match json.loads(text.removeprefix("\ufeff"), parse_int=float):
            case {"format": name, "version": float(version)} as plain if name == FORMAT:
                if version > VERSION:
                    raise newer_release_error("rule")
                return from_plain(plain)
    except json.JSONDecodeError as error:
        raise _foreign(f"{error.msg} at line {error.lineno}, column {error.colno}") from None
    except RecursionError:
        raise nesting_error() from None
    raise _foreign(f'it lacks "format": "{FORMAT}" or a "version"')


def to_plain(rule: Statement) -> dict[str, Any]:
    antecedent, quantifier = rule.antecedent, rule.quantifier
    key = "at_most" if quantifier.on_absence else "at_least"
    nodes = {"antecedent": _plain_node(antecedent)}
    if isinstance(antecedent, Within):
        nodes = dict(zip(("within", "antecedent"), map(_plain_node, antecedent.terms), strict=True))
    if rule.outside:
        nodes |= {f"bag_{rule.outside.joint.lower()}": _plain_node(rule.outside.node)}
    if isinstance(quantifier, Aggregate):
        test = _plain_node(
            Comparison(quantifier.feature, quantifier.operator, quantifier.threshold)
        )
        known = {"spread": quantifier.spread, "cofactor": quantifier.cofactor}
        return {quantifier.function.lower(): test | {k: v for k, v in known.items() if v}, **nodes}
    if isinstance(quantifier, Share):
        return {key: {"percent": float(quantifier.percent)}, **nodes}
    return {key: {"count": int(quantifier.count)}, **nodes}


def from_plain(plain: dict[str, Any]) -> Parts:
    parents = [_node(plain["within"])] if "within" in plain else []
    joints = [joint for joint in (And.keyword, Or.keyword) if f"bag_{joint.lower()}" in plain]
    if joints[1:]:
        raise _foreign('it has both "bag_and" and "bag_or"')
    outside = next((Outside(_node(plain[f"bag_{j.lower()}"]), j) for j in joints), None)
    return Within.of([*parents, _node(plain.get("antecedent"))]), _quantifier(plain), outside


def _plain_node(node: Node) -> Any:
    plain, name = _plain_test(node), getattr(node, "feature", "")
    if not isinstance(name, Derived):
        return plain
    return plain | {"feature": "".join(name), "derived": vars(name) | {"along": [*name.along]}}


def _plain_test(node: Node) -> Any:
    match node:
        case Missing(feature, negated):
            return {"feature": feature, "operator": f"is {'not ' * negated}missing"}
        case Junction(terms):
            return {node.keyword.lower(): [_plain_node(term) for term in terms]}
        case Comparison(feature, operator, threshold):
            return {"feature": feature, "operator": operator} | _plain_number(threshold)
        case Equality(feature, value, negated):
            plain = {"feature": feature, "operator": "!=" if negated else "="}
            if not isinstance(value, str):
                return plain | _plain_number(value)
            return plain | {"value": value}
        case Membership(feature, values, negated):
            operator = "not in" if negated else "in"
            return {"feature": feature, "operator": operator, "values": list(values)}
        case Contains(feature, negated):
            return {"feature": feature, "operator": "not contains" if negated else "contains"}
        case Constant(truth):
            return truth


def _plain_number(number: float) -> dict[str, Any]:
    """The marks change none of a model's answers, so an older reader may pass them over."""
    if isinstance(number, Arcsinh):
        return {"value": float(number), "arcsinh": number.cofactor, "in_files": number.in_files}
    return {"value": float(number)} | ({"time": True} if isinstance(number, Time) else {})


def _node(plain: Any) -> Node:
    match plain:
        case {"derived": derived, **rest}:
            return _node(rest | {"feature": _derived(derived)})
        case {"feature": str(feature), "operator": "is missing" | "is not missing" as operator}:
            return Missing(feature, operator != "is missing")
        case bool():
            return Constant(plain)
        case {"and": [_, *_] as terms} if len(plain) == 1:
            return And.of([_node(term) for term in terms])
        case {"or": [_, *_] as terms} if len(plain) == 1:
            return Or.of([_node(term) for term in terms])
        case {"feature": str(feature), "operator": "contains" | "not contains" as operator}:
            return Contains(feature, operator != "contains")
        case {
            "feature": str(feature),
            "operator": "in" | "not in" as operator,
            "values": [*values],
        }:
            if all(isinstance(value, str) for value in values):
                return Membership(feature, tuple(values), operator != "in")
        case {
            "feature": str(feature),
            "operator": str(operator),
            "value": str() | float() as value,
        }:
            if plain.get("time") is True and not isinstance(value, str):
                value = Time(value)
            elif isinstance(cofactor := plain.get("arcsinh"), float) and not isinstance(value, str):
                value = Arcsinh.of(value, cofactor if 0 < cofactor < 1e12 else 0)
            if operator in ("=", "!="):
                return Equality(feature, value, operator == "!=")
            if operator in ORDERS and not isinstance(value, str):
                return Comparison(feature, operator, value)
    raise _foreign(f"{json.dumps(plain)[:80]} is not a condition")


def _derived(plain: Any) -> Derived:
    match plain:
        case {
            "function": str(function),
            "source": str(source),
            "value": str() | None as value,
            "along": [*along],
            "by_time": bool(by_time),
            "cofactor": float() | int() as cofactor,
        } if function in FUNCTIONS and all(isinstance(each, str) for each in along):
            return Derived.of(function, source, value, along, by_time, cofactor)
    raise _foreign(f"{json.dumps(plain)[:80]} is not a derived feature")


def _quantifier(rule: dict[str, Any]) -> Quantifier:
    for function in (name for name in (SUM, MEAN) if name.lower() in rule):
        match _node(plain := rule[function.lower()]):
            case Comparison(feature, operator, threshold):
                known = (plain.get(key, 0.0) for key in ("spread", "cofactor"))
                spread, cofactor = (n if isinstance(n, float) and n > 0 else 0.0 for n in known)
                return Aggregate(function, feature, operator, threshold, spread, cofactor)
        raise _foreign(f'"{function.lower()}" needs a comparison')
    at_most = "at_most" in rule
    if at_most and "at_least" in rule:
        raise _foreign('it has both "at_least" and "at_most"')
    key = "at_most" if at_most else "at_least"
    match rule.get(key):
        case {"count": int() | float() as count, **rest} if not rest and count % 1 == 0:
            return AtMost(int(count)) if at_most else AtLeast(int(count))
        case {"percent": float(percent), **rest} if not rest:
            return AtMostShare(percent) if at_most else AtLeastShare(percent)
    raise _foreign(f'"{key}" needs a whole "count" or a "percent"')


def _foreign(cause: str) -> MILError:
    return MILError(f"This is not the JSON of a rule: {cause}. Export the rule again.")
