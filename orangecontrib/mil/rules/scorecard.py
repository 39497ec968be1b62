"""Weighted rules as points to add up, and as text, JSON, SQL and pandas."""

import json
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from orangecontrib.mil.rules import json_format
from orangecontrib.mil.rules.export.frames import ABOVE_ZERO, Expression
from orangecontrib.mil.rules.export.sql import Query, Tables
from orangecontrib.mil.rules.rule import Rule, has_values, sheet_of
from orangecontrib.mil.rules.stack import EVIDENCE_KINDS

FORMAT = "orange3-mil ensemble"


class Grading(NamedTuple):
    """What a full ensemble has beyond a scorecard."""

    coefficients: np.ndarray  # rules by kinds of evidence
    baselines: np.ndarray
    scales: dict[str, float]


def rounded(weights: np.ndarray, intercept: float, rates: np.ndarray) -> tuple[np.ndarray, float]:
    """Weights in tenths, and an intercept between two tenths: no bag's total is ever 0.

    `rates` tell how often each rule fires, so that the average total stays where it was.
    """
    tenths = np.round(weights, 1)
    intercept += float((weights - tenths) @ rates)
    return tenths, round((np.floor(10 * intercept) + 0.5) / 10, 2)


def to_text(
    target: str, intercept: float, rules: Sequence[Rule], weights: np.ndarray, exact: bool
) -> str:
    places = 2 if exact else 4
    how = "Add the points of each rule that fires." if exact else "Weights are averages."
    return "\n".join(
        [
            f"{target} if the total is above 0. {how}",
            f"{intercept:+.{places}f}  to start with",
            *(f"{weight:+.{places}f}  {rule}" for rule, weight in zip(rules, weights, strict=True)),
        ]
    )


def to_json(
    target: str,
    intercept: float,
    rules: Sequence[Rule],
    weights: np.ndarray,
    grading: Grading | None,
) -> str:
    entries: list[dict[str, Any]] = [
        {
            "weight": float(weight),
            "text": str(rule),
            "rule": json_format.document(rule),
        }
        for rule, weight in zip(rules, weights, strict=True)
    ]
    document = {
        "format": FORMAT,
        "version": max((entry["rule"]["version"] for entry in entries), default=1),
        "target_class": target,
        "intercept": intercept,
    }
    if grading is not None:
        document["scales"] = grading.scales
        for entry, row, baseline in zip(entries, *grading[:2], strict=True):
            entry |= {
                "evidence": dict(zip(EVIDENCE_KINDS, row.tolist(), strict=True)),
                "baseline": baseline,
            }
    return json.dumps(document | {"rules": entries}, indent=2, ensure_ascii=False)


def to_sql(
    intercept: float,
    rules: Sequence[Rule],
    weights: np.ndarray,
    tables: Tables,
) -> str:
    query = Query(tables, sheet_of(rules))
    terms = [f"{intercept:.2f}"] + [
        f"CASE WHEN {query.fires(rule)} THEN {weight:.1f} ELSE 0 END"
        for rule, weight in zip(rules, weights, strict=True)
    ]
    total = "\n    + ".join(terms)
    return query.having(f"{total} > 0", has_values(rules))


def to_pandas(
    intercept: float, rules: Sequence[Rule], weights: np.ndarray, bag: str | Sequence[str]
) -> str:
    code = Expression(bag, sheet_of(rules))
    addends = [f"{w:.1f} * {code.fires(rule)}" for rule, w in zip(rules, weights, strict=True)]
    return code.sums(f"{intercept:.2f}", addends, has_values(rules)) + ABOVE_ZERO
