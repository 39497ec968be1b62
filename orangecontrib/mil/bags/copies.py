"""Telling bags by their instances alone, to find the copies of a bag and those that overlap it."""

from collections.abc import Collection, Sequence
from hashlib import blake2b, sha256

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import Table, Variable
from scipy.sparse.csgraph import connected_components
from scipy.stats import poisson

from orangecontrib.mil.bags.reductions import CELLS_IN_CACHE
from orangecontrib.mil.bags.table import Instances, bag_cells, stack_by_domain
from orangecontrib.mil.tables import is_range, rows_of

_GLANCE = 2  # features that tell most bags apart, at a fraction of the cost of all
_ROWS_AT_ONCE = 1 << 17
_LARGEST_ROUNDED = 2.0**24
_HALF_STEP = 1 << 28  # between two 32-bit floats, in the bits of a 64-bit one


def bag_digests(bags: Table, features: Collection[str] | None = None) -> np.ndarray:
    """A uint64 for each bag, equal for bags that have the same instances.

    Only the values of the instances' features count, or of those named in `features`: not the
    bag's id, label or metas, nor the order of instances, columns or categories. A feature that a
    bag lacks counts as zeros. Models store digests, so the way they are made is a stored format.
    """
    return cell_digests(bag_cells(bags), features)


def cell_digests(cells: np.ndarray, features: Collection[str] | None = None) -> np.ndarray:
    if not len(cells):
        return np.empty(0, np.uint64)
    wanted = None if features is None else set(features)
    sizes = np.array([len(cell.rows) for cell in cells])
    cuts = np.flatnonzero(np.diff(sizes.cumsum() // _ROWS_AT_ONCE)) + 1
    return np.concatenate([_digests(batch, wanted) for batch in np.split(cells, cuts)])


def _digests(cells: np.ndarray, wanted: set[str] | None) -> np.ndarray:
    parts, order = stack_by_domain(cells)
    hashes = np.concatenate([_instance_hashes(part, wanted) for part in parts])
    sizes = np.array([len(cell.rows) for cell in cells])
    digests = np.add.reduceat(hashes if len(parts) == 1 else hashes[order], sizes.cumsum() - sizes)
    for i in np.flatnonzero(sizes == 1):  # empty bags are no copies of each other
        if cells[i].origin.table.ids[cells[i].rows[0]] < 0:
            digests[i] = int.from_bytes(sha256(ascii(str(cells[i])).encode()).digest()[:8])
    return digests


def number_copies(cells: np.ndarray) -> np.ndarray:
    """A number for each bag that it shares with its copies, or -1 if it has none."""
    numbers = np.full(len(cells), -1)
    features = cells[0].origin.table.domain.attributes if len(cells) else ()
    if not features:
        return numbers
    suspects = np.flatnonzero(_repeats(cell_digests(cells, [v.name for v in features[:_GLANCE]])))
    digests = cell_digests(cells[suspects])
    copied = _repeats(digests)
    numbers[suspects[copied]] = np.unique(digests[copied], return_inverse=True)[1]
    return numbers


def _repeats(digests: np.ndarray) -> np.ndarray:
    _, inverse, counts = np.unique(digests, return_inverse=True, return_counts=True)
    return counts[inverse] > 1


def _instance_hashes(instances: Instances, wanted: set[str] | None) -> np.ndarray:
    """Each is a sum over the features, which leaves their order out, of value times name."""
    x, rows = instances.table.X, instances.rows
    features = {
        place: var
        for place, var in enumerate(instances.table.domain.attributes)
        if wanted is None or var.name in wanted
    }
    numeric = [place for place, var in features.items() if not var.is_discrete]
    names = _name_hashes([features[place] for place in numeric])
    sums = _sparse_sums if sp.issparse(x) else _dense_sums
    hashes = sums(x, rows, numeric, names) if numeric else np.zeros(len(rows), np.uint64)
    for place, var in features.items():
        if var.is_discrete:
            codes = (x[:, place].toarray()[:, 0] if sp.issparse(x) else x[:, place])[rows]
            terms = _category_bits(var.values) * _name_hashes([var])
            hashes += terms[np.nan_to_num(codes, nan=-1).astype(np.intp)]
    return _scrambled(hashes)


def _dense_sums(
    x: np.ndarray, rows: np.ndarray, columns: list[int], names: np.ndarray
) -> np.ndarray:
    sums = np.empty(len(rows), np.uint64)
    step = max(1, CELLS_IN_CACHE // len(columns))
    for start in range(0, len(rows), step):
        part = rows[start : start + step]
        if len(columns) == x.shape[1] or is_range(part):
            block = rows_of(x, part)[:, slice(None) if len(columns) == x.shape[1] else columns]
        else:
            block = x[part[:, None], columns]
        sums[start : start + step] = _number_bits(block) @ names
    return sums


def _sparse_sums(
    x: sp.csr_matrix, rows: np.ndarray, columns: list[int], names: np.ndarray
) -> np.ndarray:
    weights = np.zeros(x.shape[1], np.uint64)
    weights[columns] = names
    x = x[rows]
    terms = _number_bits(x.data) * weights[x.indices]
    return np.diff(np.append(np.uint64(0), terms.cumsum())[x.indptr])


def _number_bits(values: np.ndarray) -> np.ndarray:
    """Zero stays zero, so that sparse and dense bags agree. All NaNs are one, as are ±0.

    Measurements count to seven digits, since processors differ in the last digit of an arcsinh or
    a compensation. Larger numbers, such as times, count whole.
    """
    values = np.add(values, 0.0, dtype=float)
    is_measurement = np.abs(values) < _LARGEST_ROUNDED
    significant = (values.view(np.uint64) + np.uint64(_HALF_STEP)) & ~np.uint64(2 * _HALF_STEP - 1)
    values = np.where(is_measurement, significant.view(float), values)
    values[np.isnan(values)] = np.inf
    bits = values.view(np.uint64)
    bits ^= bits >> np.uint64(32)  # whole numbers differ in high bits only, which products lose
    return bits


def _category_bits(values: Sequence[str]) -> np.ndarray:
    """Those of each value, then of a missing one. The category "1" is the number 1: Orange reads
    a column of 0 and 1 as categorical, and the same column with a 2 as numeric."""
    bits = np.append(_text_hashes(values), _number_bits(np.array([np.nan])))
    for code, value in enumerate(values):
        if value.isascii() and value.isdigit() and str(int(value)) == value and len(value) < 16:
            bits[code] = _number_bits(np.array([float(value)]))[0]
    return bits


def _name_hashes(features: Sequence[Variable]) -> np.ndarray:
    """Odd, so that multiplying by one loses nothing."""
    return _text_hashes([var.name for var in features]) | np.uint64(1)


def _text_hashes(texts: Sequence[str]) -> np.ndarray:
    digests = (blake2b(text.encode(errors="replace"), digest_size=8).digest() for text in texts)
    return np.frombuffer(b"".join(digests), "<u8").astype(np.uint64)


def _scrambled(hashes: np.ndarray) -> np.ndarray:
    """SplitMix64, in place. Without it, a bag's sum would not tell which values share a row."""
    hashes += np.uint64(0x9E3779B97F4A7C15)
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB), (31, 1)):
        hashes ^= hashes >> np.uint64(shift)
        hashes *= np.uint64(factor)
    return hashes


# --- Bags that share most of their instances without being copies, as sliding windows do

_LEAST_SHARED = 0.4  # of the smaller bag. Windows often overlap by half, and its rows are sampled
_ROWS_OF_A_BAG, _FEATURES_TO_COMPARE = 64, 12


def number_overlaps(instances: Instances, features: Sequence[str]) -> np.ndarray | None:
    """A number for each bag, which it shares with all that overlap it in these features. None if
    bags are alike only as molecules are by their common atoms, or by chance."""
    sizes = np.diff(instances.offsets)
    if not features or len(sizes) < 4:
        return None
    for n_features in (_GLANCE, _FEATURES_TO_COMPARE):
        hashes = _instance_hashes(instances, set(features[:n_features]))
        kept = hashes / 2.0**64 < _ROWS_OF_A_BAG / sizes.mean()  # the same rows in every bag
        rows, distinct = pd.factorize(hashes[kept])
        if len(distinct) > 0.8 * len(rows):
            return None
    owners = np.repeat(np.arange(len(sizes)), sizes)
    holds = sp.csr_matrix((np.ones(len(rows)), (owners[kept], rows)), (len(sizes), len(distinct)))
    holds.data[:] = 1
    if holds.nnz < 0.95 * len(rows) or not len(rows):
        return None  # rows repeat within bags too
    n_holders, n_pairs = holds.getnnz(axis=0), len(sizes) * (len(sizes) - 1) / 2
    by_chance = poisson.isf(0.01 / n_pairs, (n_holders * (n_holders - 1.0)).sum() / 2 / n_pairs)
    telling, own = holds[:, n_holders <= sizes.max()], holds.getnnz(axis=1)
    pairs = sp.triu(telling @ telling.T, 1).tocoo()
    smaller, larger = np.sort([own[pairs.row], own[pairs.col]], axis=0)
    is_near = (pairs.data >= _LEAST_SHARED * smaller) & (pairs.data > by_chance)
    if len(np.union1d(pairs.row[is_near], pairs.col[is_near])) < len(sizes) / 2:
        return None
    if np.mean(pairs.data[is_near] < larger[is_near]) < 0.5:
        return None  # they are copies
    pairs.data = 1.0 * is_near
    pairs.eliminate_zeros()
    return connected_components(pairs, directed=False)[1]
