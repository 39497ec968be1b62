"""The genotype: a chain such as `a AND (b OR (c AND d))`, in one row of int64.

    chain[N_GENES]      the number of conditions
    chain[QUANTIFIER]   k > 0 for at least k instances, or -p for at least p thousandths of them
    chain[GENES + i]    the gene of condition i

A gene packs a literal with its connective: whether OR rather than AND joins it to the rest of the
chain. The last gene's connective, and whatever follows that gene in the row, mean nothing.
"""

from collections.abc import Sequence
from functools import lru_cache
from itertools import groupby

import numpy as np

from orangecontrib.mil.rules.conditions import And, Comparison, Condition, Constant, Node, Or
from orangecontrib.mil.rules.quantifiers import AtLeast, AtLeastShare, Quantifier
from orangecontrib.mil.search.compiled import ONE, part
from orangecontrib.mil.search.grammar import base_of, members_in
from orangecontrib.mil.search.streams import as_key, scramble

N_GENES, QUANTIFIER, GENES = 0, 1, 2
# The bits of a gene: its connective, and above that its literal's negation and cut.
CONNECTIVE_BIT, NEGATION_BIT, CUT_BITS = 1, 2, ~3
ONE_MATCH = 1  # the quantifier of "ANY instance"
WHOLE = 1000  # a bag, in the units of a share
SPREAD = np.uint64(0x9E3779B97F4A7C15)  # odd, so that no two sets have the same multiple


def new_chains(n: int, max_conditions: int) -> np.ndarray:
    """(n, chain), each without a condition."""
    chains = np.zeros((n, GENES + max_conditions), np.int64)
    chains[:, QUANTIFIER] = ONE_MATCH
    return chains


@part
def capacity(chain: np.ndarray) -> int:
    """The most conditions that the row can hold."""
    return len(chain) - GENES


@part
def new_gene(literal: int, is_or: bool) -> int:
    return literal << 1 | is_or


@part
def literal_in(gene: int) -> int:
    return gene >> 1


@part
def joins_by_or(gene: int) -> bool:
    return gene & CONNECTIVE_BIT != 0


@part
def with_literal(gene: int, literal: int) -> int:
    return new_gene(literal, joins_by_or(gene))


def literals_of(chain: np.ndarray) -> list[int]:
    return literal_in(chain[GENES : GENES + chain[N_GENES]]).tolist()


@part
def further_members(chain: np.ndarray) -> int:
    """The categories that its sets name, beyond one each."""
    n = 0
    for i in range(chain[N_GENES]):
        members = members_in(literal_in(chain[GENES + i]))
        while members & (members - 1):  # what is left without the lowest bit
            members, n = members & (members - 1), n + 1
    return n


@part
def share_quantifier(thousandths: int) -> int:
    return -thousandths


@part
def is_share(quantifier: int) -> bool:
    return quantifier < 0


@part
def thousandths_in(quantifier: int) -> int:
    return -quantifier


@lru_cache(maxsize=4 * WHOLE)
def quantifier_of(quantifier: int) -> Quantifier:
    if is_share(quantifier):
        return AtLeastShare(thousandths_in(int(quantifier)) * 100 / WHOLE)
    return AtLeast(int(quantifier))


@part
def copy_row(source: np.ndarray, target: np.ndarray) -> None:
    """`target[:] = source` would allocate, in case that the two overlap."""
    for i in range(len(source)):
        target[i] = source[i]


@part
def insert_gene(chain: np.ndarray, place: int, gene: int) -> None:
    for i in range(chain[N_GENES], place, -1):
        chain[GENES + i] = chain[GENES + i - 1]
    chain[GENES + place] = gene
    chain[N_GENES] += 1


@part
def remove_genes(chain: np.ndarray, start: int, stop: int) -> None:
    for i in range(stop, chain[N_GENES]):
        chain[GENES + start + i - stop] = chain[GENES + i]
    chain[N_GENES] -= stop - start


@part
def graft(chain: np.ndarray, place: int, donor: np.ndarray, start: int) -> None:
    """Replace the chain from `place` on by the donor's from `start` on, unless that is too long."""
    length = place + donor[N_GENES] - start
    if length <= capacity(chain):
        for i in range(place, length):
            chain[GENES + i] = donor[GENES + start + i - place]
        chain[N_GENES] = length


@part
def chain_key(chain: np.ndarray) -> int:
    """For a memo. Equal for chains that differ only in the order within a run of ANDs or of ORs,
    since a sum ignores the order: each term is a hash of a literal and the number of its run."""
    total, run, run_is_or = np.uint64(chain[QUANTIFIER]), ONE, False
    for i in range(chain[N_GENES]):
        gene = chain[GENES + i]
        is_or = joins_by_or(gene) if i < chain[N_GENES] - 1 else run_is_or
        # The run's number lies above the bits of any base. An `if` here would be mispredicted.
        run += np.uint64(is_or != run_is_or) << np.uint64(40)
        run_is_or = is_or
        literal = literal_in(gene)
        members = np.uint64(members_in(literal)) * SPREAD
        total += scramble(run + np.uint64(new_gene(base_of(literal), False)) + members)
    return as_key(total)


def to_antecedent(chain: np.ndarray, conditions: Sequence[Condition]) -> Node:
    """Of a chain whose literals stand for `conditions`."""
    node: Node = conditions[-1] if conditions else Constant(True)
    connectives = joins_by_or(chain[GENES:]).tolist()
    for is_or, run in groupby(reversed(range(len(conditions) - 1)), key=connectives.__getitem__):
        terms = [*(conditions[i] for i in sorted(run)), node]
        node = Or.of(terms) if is_or else And.of(_bounds_together(terms))
    return node


def _bounds_together(terms: Sequence[Node]) -> list[Node]:
    """Each feature's lower bound just before its upper one, so that they print as an interval."""
    first: dict[str, int] = {}

    def place(i: int) -> tuple[int, bool]:
        term = terms[i]
        if not isinstance(term, Comparison):
            return i, False
        return first.setdefault(term.feature, i), not term.is_lower_bound

    return [terms[i] for i in sorted(range(len(terms)), key=place)]
