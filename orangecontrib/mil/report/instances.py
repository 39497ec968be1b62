"""One bag's instances under a rule or by their scores, and the list that shows them."""

from dataclasses import dataclass

import numpy as np
from Orange.data import Variable

from orangecontrib.mil.bags.table import bag_cells
from orangecontrib.mil.marks import BAG_ID, marked
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.conditions import in_brief
from orangecontrib.mil.report.listing import Bar, ListColumn, Listing, Tone
from orangecontrib.mil.rules.conditions import (
    And,
    BagColumns,
    Categories,
    Condition,
    Contains,
    Node,
    Or,
    conditions_of,
)
from orangecontrib.mil.rules.margins import instance_margins
from orangecontrib.mil.rules.rule import Rule
from orangecontrib.mil.rules.text import Time, quote_name
from orangecontrib.mil.texts import natural_key
from orangecontrib.mil.wording import counted

MOST_METAS = 12
MOST_NAMED = 200


@dataclass(frozen=True, eq=False)
class BagUnderRule:
    """Instances are numbered from 0 within the bag. `order` has the best matches first,
    after `nearest`.

    `needed` matches make the rule fire or, if it fires `on_absence`, keep it from firing. With
    fewer, `nearest` is the instance that came closest to being one more match, and `failed` are
    the conditions that stood in its way.
    """

    columns: BagColumns
    matches: np.ndarray
    holds: dict[Condition, np.ndarray]
    of_parent: int | None  # the instances WITHIN the rule's parent, if it has one
    needed: int
    on_absence: bool
    fires: bool
    order: list[int]
    nearest: int | None
    failed: tuple[Condition, ...]
    remark: str = ""  # on what else than the number of matches decides

    def numbers(self, condition: Condition) -> np.ndarray:
        """The values of the condition's feature or, for categories, their codes."""
        column = self.columns.columns[condition.feature]
        return column.codes if isinstance(column, Categories) else column

    def value(self, condition: Condition, instance: int) -> str:
        """What the instance has in the condition's feature."""
        column = self.columns.columns[condition.feature]
        number = float(self.numbers(condition)[instance])
        if np.isnan(number):
            return "missing"
        if isinstance(column, Categories):
            return column.values[int(number)]
        if isinstance(condition, Contains):
            return "present" if number else "absent"
        if isinstance(getattr(condition, "threshold", getattr(condition, "value", 0)), Time):
            return str(Time(number))
        short = f"{number:.6g}"
        rounds_to_cut = float(short) == getattr(condition, "threshold", None) != number
        return repr(number) if rounds_to_cut else short


def explain_bag(bags: BagSet, bag: int, rule: Rule) -> BagUnderRule:
    columns, scales = bags.of_bag(bag, rule), bags.model.info.scales
    matches = rule.matches(columns)
    totals = columns.totals(rule.parent)
    needed = 0 if rule.aggregate else int(rule.quantifier.needed(totals)[0])
    order = np.lexsort((-instance_margins(rule.antecedent, columns, scales), ~matches)).tolist()
    order = [] if columns.blank is not None and columns.blank.any() else order
    holds = {condition: condition.holds(columns) for condition in rule.conditions}

    def obstacles(node: Node, instance: int) -> list[Condition]:
        """Of an AND, all that fails. Of an OR, what fails in its most promising branch."""
        if node.holds(columns)[instance]:
            return []
        if isinstance(node, And):
            return [found for term in node.terms for found in obstacles(term, instance)]
        if isinstance(node, Or):
            margins = [instance_margins(term, columns, scales)[instance] for term in node.terms]
            return obstacles(node.terms[int(np.argmax(margins))], instance)
        return list(conditions_of(node))

    found = int(matches.sum())
    nearest, failed = None, []
    if found < min(needed, len(order)):
        nearest = order.pop(found)
        order.insert(0, nearest)
        failed = obstacles(rule.antecedent, nearest)
    on_absence, fires = rule.quantifier.on_absence, bool(rule.fires(columns)[0])
    return BagUnderRule(
        columns,
        matches,
        holds,
        int(totals[0]) if rule.parent else None,
        needed,
        on_absence,
        fires,
        order,
        nearest,
        tuple(failed),
        _remark(rule, columns),
    )


def _remark(rule: Rule, columns: BagColumns) -> str:
    remarks = []
    if test := rule.aggregate:
        (value,) = test.values(rule.matches(columns), columns)
        remarks.append(f"{test.name} is {'not defined' if np.isnan(value) else f'{value:.6g}'}")
    if rule.outside:
        holds = rule.outside.node.holds(columns).any()
        remarks.append(f"{rule.outside.node} is {str(holds).lower()}")
    return "".join(f", and {remark}" for remark in remarks)


def deciding_instances(bags: BagSet, bag: int, rule: Rule) -> str:
    """The matches that make the rule fire, or keep it from firing, as "#1, #4"."""
    columns = bags.of_bag(bag, rule)
    found, fires = np.flatnonzero(rule.matches(columns)), rule.fires(columns)[0]
    more = f" and {len(found) - MOST_NAMED:,} more" if len(found) > MOST_NAMED else ""
    named = ", ".join(f"#{i + 1}" for i in found[:MOST_NAMED]) + more
    if not rule.only_counts:
        return ("fires" if fires else "does not fire") + _remark(rule, columns).replace(
            ", and", ":", 1
        )
    if not rule.quantifier.on_absence:
        return named if fires else "does not fire"
    if not fires:
        return f"does not fire, because of {named}"
    return f"fires: only {named}" if named else "fires: none matches"


def instance_metas(bags: BagSet, bag: int) -> dict[Variable, np.ndarray]:
    """The first few metas of the bag's instances, without the bag's id."""
    cell = bag_cells(bags.bags[bag : bag + 1])[0]
    table = cell.origin.table
    ids = marked(table.domain, BAG_ID)
    metas = [(i, var) for i, var in enumerate(table.domain.metas) if var not in ids]
    return {var: table.metas[cell.rows, i] for i, var in metas[:MOST_METAS]}


# --- The list of one bag's instances

LONGEST_NAME = 20  # A first meta that is no longer than this is taken to name the instances.


def instance_listing(found: BagUnderRule, metas: dict[Variable, np.ndarray]) -> Listing:
    """The numbers of the bag's instances."""
    if found.on_absence:
        match = "○ match" if found.fires else "● against"
        about = "This rule has no witnesses: its matches speak against it, and can stop it firing"
    else:
        match = "● witness" if found.fires else "○ match"
        about = "A witness is an instance that makes the rule fire"

    def role(i: int) -> str:
        return match if found.matches[i] else "nearest" if i == found.nearest else ""

    described = [_meta_column(var, values) for var, values in metas.items()]
    leading = [column for column in described[:1] if len(column.sample or "") <= LONGEST_NAME]
    columns = [
        ListColumn("#", lambda i: str(i + 1), f"{len(found.order)}0", int, align="right"),
        ListColumn(
            "Role",
            role,
            sample="● witness",
            key=lambda i: (not found.matches[i], i != found.nearest),
            tint=lambda i: (
                Tone.TARGET if found.matches[i] else Tone.NEUTRAL if i == found.nearest else None
            ),
            about=about,
        ),
        *leading,
        *(_condition_column(found, condition) for condition in found.holds),
        *described[len(leading) :],
    ]
    return Listing(found.order, columns)


def score_listing(
    scores: np.ndarray, matches: np.ndarray, metas: dict[Variable, np.ndarray]
) -> Listing:
    """The numbers of the bag's instances, the highest score first."""
    low, high = min(0.0, scores.min()), max(0.0, scores.max())
    columns = [
        ListColumn("#", lambda i: str(i + 1), f"{len(scores)}0", int, align="right"),
        ListColumn(
            "Score",
            lambda i: f"{scores[i]:.3g}",
            "-0.000000",
            scores.item,
            tint=lambda i: Tone.TARGET if matches[i] else None,
            align="right",
        ),
        ListColumn(
            " ",
            sample="0" * 9,
            key=scores.item,
            picture=lambda i: Bar(scores[i], low, high, Tone.TARGET),
        ),
        *(_meta_column(var, values) for var, values in metas.items()),
    ]
    return Listing(np.argsort(-scores, kind="stable").tolist(), columns)


def _meta_column(var: Variable, values: np.ndarray) -> ListColumn:
    def text(i: int) -> str:
        return var.str_val(values[i])

    sample = max(map(text, range(len(values))[-20:]), key=len)
    key = values.__getitem__ if var.is_continuous else lambda i: natural_key(text(i))
    return ListColumn(var.name, text, sample, key)


def _condition_column(found: BagUnderRule, condition: Condition) -> ListColumn:
    holds = found.holds[condition]
    failed_by = found.nearest if condition in found.failed else None

    def text(i: int) -> str:
        return f"{'✓' if holds[i] else '✗'} {found.value(condition, i)}"

    return ListColumn(
        _on_two_lines(condition),
        text,
        sample=max(map(text, found.order[:20]), key=len, default=""),
        key=np.nan_to_num(found.numbers(condition), nan=-np.inf).__getitem__,
        tint=lambda i: Tone.RIGHT if holds[i] else Tone.WRONG if i == failed_by else None,
    )


def _on_two_lines(condition: Condition) -> str:
    if isinstance(condition, Contains):
        return str(condition).replace(' "', '\n"', 1)
    rest = in_brief(condition).removeprefix(f"{quote_name(condition.feature)} ")
    return f"{condition.feature}\n{rest}"


# --- In words


def match_summary(subject: str, found: BagUnderRule) -> str:
    n, size = int(found.matches.sum()), counted(len(found.order), "instance")
    if found.of_parent is not None:
        size = f"the parent's {counted(found.of_parent, 'instance')}"
    return f"{subject}: {f'{n:,}' if n else 'none'} of {size} {'matches' if n == 1 else 'match'}"


def bag_story(subject: str, found: BagUnderRule) -> str:
    story = match_summary(subject, found)
    if found.on_absence and (found.matches.any() or found.needed > 1):
        story += (
            f", with {found.needed - 1:,} allowed" if found.needed > 1 else ", with none allowed"
        )
    elif found.needed > 1:
        story += f", with {found.needed:,} needed"
    story += found.remark
    story += ", so the rule fires." if found.fires else ", so the rule does not fire."
    if found.nearest is not None and found.failed:
        failures = " and ".join(_failure(found, condition) for condition in found.failed[:3])
        more = f", and {len(found.failed) - 3} more" if len(found.failed) > 3 else ""
        nearest = "nearest to matching" if found.on_absence else "nearest"
        story += f" The {nearest}, #{found.nearest + 1}, fails {failures}{more}."
    return story


def _failure(found: BagUnderRule, condition: Condition) -> str:
    return f"{condition} (it is {found.value(condition, found.nearest or 0)})"
