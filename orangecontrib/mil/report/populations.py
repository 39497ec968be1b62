"""Populations as a list to read, and as columns of the bags and of their instances."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from Orange.data import ContinuousVariable, DiscreteVariable, Table
from Orange.data.util import get_unique_names

from orangecontrib.mil.bags.annotating import carrying_instances, with_metas
from orangecontrib.mil.bags.table import without_blanks
from orangecontrib.mil.evaluation.populations import SHUFFLES, Population, shares_of
from orangecontrib.mil.report.bag_sets import BagSet
from orangecontrib.mil.report.listing import ListColumn, Listing
from orangecontrib.mil.rules.rule import Rule

NONE_FOUND = (
    "No population's share goes with the label more closely than chance would have it. That is a "
    "result: with these bags, no difference can be shown."
)
METHOD = (
    "A pool of gates was made without the labels. Each gate's log share of each bag was correlated "
    f"with the label, and held against the largest correlation in each of {SHUFFLES:,} shuffles of "
    "the labels (Westfall and Young), so p allows for the search. Related bags were shuffled "
    "together. The 95% intervals do not allow for the search."
)


def population_listing(found: Sequence[Population]) -> Listing:
    """The items are places in `found`."""

    def column(title: str, text: Callable[[Population], str], about: str) -> ListColumn:
        widest = max(map(text, found), key=len, default="")
        return ListColumn(title, lambda i: text(found[i]), widest, align="right", about=about)

    def share_in(name: str) -> ListColumn:
        return column(name, lambda each: f"{100 * each.shares[name]:.3g}%", "Its mean share")

    def change(each: Population) -> str:
        return "{:.2f} ({:.2f} to {:.2f})".format(each.fold_change, *each.interval)

    columns = [
        ListColumn("No.", lambda i: str(i + 1), "00", align="centre"),
        ListColumn("Population", lambda i: str(found[i].name) + " *" * bool(found[i].mirrors)),
        *map(share_in, found[0].shares if found else ()),
        column("Fold change", change, "Of its share, with a 95% interval"),
        column("p", lambda each: f"{each.p_value:.2g}", "It allows for the search and the design"),
    ]
    return Listing(range(len(found)), columns)


def population_story(population: Population, bags: BagSet) -> str:
    where = bags.label[bags.labelled].contrast[1]
    within = f", within {bags.comparison}" * bool(bags.comparison)
    story = f"Its share is {population.fold_change:.2f} times as large {where}{within}."
    if population.mirrors:
        own, other = ("fall", "rise") if population.fold_change < 1 else ("rise", "fall")
        story += (
            f" * Shares add up to 100%, so this {own} may only mirror the {other} of "
            f"{population.mirrors}."
        )
    return story


def with_shares(
    bags: Table, found: Sequence[Population], counts: Mapping[Rule, np.ndarray] | None = None
) -> Table:
    """The bags, still whole, with a feature for each population: its share, from 0 to 1. With the
    `counts` of the whole files, it is of those."""
    domain = bags.domain
    names = get_unique_names(domain, [each.name for each in found]) if found else []
    for name, population in zip(names, found, strict=True):
        own = (
            shares_of(*counts[population.model.rules[0]]) if counts else population.bag_shares(bags)
        )
        bags = bags.add_column(ContinuousVariable(name), own)
    return bags


def with_populations(bags: Table, found: Sequence[Population]) -> Table:
    """All instances, with a meta for each population that says whether they are in it."""
    flags = {
        DiscreteVariable(each.name, ("0", "1")): 1.0 * each.rule.matches(each.columns(bags))
        for each in found
    }
    return without_blanks(with_metas(carrying_instances(bags), flags))
