"""Rules that add up to a number: their terms, and the sum as text, JSON, SQL and pandas."""

import json
from collections.abc import Iterator, Sequence
from itertools import islice
from typing import NamedTuple, cast

import numpy as np

from orangecontrib.mil.progress import SILENT, Progress
from orangecontrib.mil.rules import json_format
from orangecontrib.mil.rules.conditions import BagColumns
from orangecontrib.mil.rules.export.frames import Expression
from orangecontrib.mil.rules.export.sql import Query, Tables
from orangecontrib.mil.rules.quantifiers import Aggregate
from orangecontrib.mil.rules.rule import Rule, has_values, sheet_of
from orangecontrib.mil.rules.stack import Stack
from orangecontrib.mil.rules.text import number_text

FORMAT = "orange3-mil sum"
# What a weight is added for: that the rule fires, each match, or each per cent of the bag that
# matches, or each unit of a sum or a mean. The names are a stored format.
FIRES, COUNT, SHARE, VALUE = "fires", "count", "share", "value"
FOR_EACH = {COUNT: "for each instance", SHARE: "for each 1% of instances"}
TERMS_PER_BRACKET = 40  # databases limit the depth of an expression


class Term(NamedTuple):
    """The rule's quantifier is ANY for a COUNT or a SHARE, and for a VALUE the sum or the mean,
    whose threshold has no say. None fires on absence."""

    rule: Rule
    form: str

    def __str__(self) -> str:
        if self.form == FIRES:
            return f"if {self.rule}"
        if self.rule.aggregate:
            return f"times {self.rule.aggregate.name}{self.rule.over}"
        return FOR_EACH[self.form] + self.rule.after_quantifier * bool(self.rule.conditions)


def tallies(
    stack: Stack, forms: Sequence[str], instances: BagColumns
) -> Iterator[tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]]:
    """For a few terms at a time: their places and their matches, as in `Block`, and as terms by
    bags the numbers of matches and the amounts that the weights are multiplied by."""
    form_of = np.array(forms)
    for places, _, matches in stack.blocks(instances):
        counts = np.add.reduceat(matches, instances.offsets[:-1], axis=1, dtype=np.int32)
        term_values, own = counts.astype(float), form_of[places]
        for row in np.flatnonzero(own == SHARE):
            term_values[row] *= 100 / instances.totals(stack.rules[places[row]].parent).clip(1)
        for row in np.flatnonzero(own == VALUE):
            test = cast(Aggregate, stack.rules[places[row]].quantifier)
            term_values[row] = np.nan_to_num(test.values(matches[row], instances))
        if (fires := own == FIRES).any():
            term_values[fires] = counts[fires] >= stack.needed(places[fires], instances)
        yield places, matches, counts, term_values


def values_of_terms(
    stack: Stack,
    forms: Sequence[str],
    instances: BagColumns,
    progress: Progress = SILENT,
) -> np.ndarray:
    """Bags by terms."""
    found = np.empty((len(forms), len(instances.sizes)))
    for places, *_, term_values in tallies(stack, forms, instances):
        progress()
        found[places] = term_values
    return found.T


def signed(weight: float) -> str:
    return f"{'-' if weight < 0 else '+'} {number_text(abs(weight))}"


def to_text(label: str, intercept: float, terms: Sequence[object], weights: np.ndarray) -> str:
    texts = [*map(signed, weights)]
    width = max(map(len, texts), default=0)
    lines = (f"{text:{width}}  {term}" for text, term in zip(texts, terms, strict=True))
    return "\n".join([f"{label} is the sum of these lines:", number_text(intercept), *lines])


def to_json(label: str, intercept: float, terms: Sequence[Term], weights: np.ndarray) -> str:
    entries = [
        {
            "weight": weight,
            "form": form,
            "text": str(Term(rule, form)),
            "rule": json_format.document(rule),
        }
        for (rule, form), weight in zip(terms, weights.tolist(), strict=True)
    ]
    version = max([1, *(json_format.version_of(term.rule) - 1 for term in terms)])
    document = {"format": FORMAT, "version": version, "label": label, "intercept": intercept}
    return json.dumps(document | {"rules": entries}, indent=2, ensure_ascii=False)


def to_sql(
    intercept: float,
    terms: Sequence[Term],
    weights: np.ndarray,
    tables: Tables,
) -> str:
    query = Query(tables, sheet_of([term.rule for term in terms]))

    def addend(term: Term, weight: float) -> str:
        if term.form == FIRES:
            return f"CASE WHEN {query.fires(term.rule)} THEN {_double(weight)} ELSE 0 END"
        if term.form == VALUE:
            return f"{_double(weight)} * COALESCE({query.value(term.rule)}, 0)"
        per_cent = f" * 100 / {query.total(term.rule.antecedent)}" * (term.form == SHARE)
        return f"{_double(weight)} * {query.matches(term.rule.antecedent)}{per_cent}"

    addends = iter([_double(intercept), *map(addend, terms, weights)])
    brackets = iter(lambda: "\n    + ".join(islice(addends, TERMS_PER_BRACKET)), "")
    total = "\n  + ".join(f"({each})" for each in brackets)
    return query.selecting(total, "prediction", has_values(term.rule for term in terms))


def to_pandas(
    intercept: float, terms: Sequence[Term], weights: np.ndarray, bag: str | Sequence[str]
) -> str:
    rules = [term.rule for term in terms]
    code = Expression(bag, sheet_of(rules))

    def amount(rule: Rule, form: str) -> str:
        if form in (FIRES, VALUE):
            return code.fires(rule) if form == FIRES else f"({code.value(rule)}).fillna(0)"
        return code.matches(rule.antecedent) + f" * 100 / {code.total(rule)}" * (form == SHARE)

    addends = [f"{number_text(w)} * {amount(*t)}" for t, w in zip(terms, weights, strict=True)]
    return code.sums(number_text(intercept), addends, has_values(rules))


def _double(number: float) -> str:
    """With an exponent, or a database would reckon in decimals of a few places."""
    text = number_text(number)
    return text if "e" in text else f"{text}e0"
