"""What a reader returns: a file as named columns, or a table with its id and labels marked."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TypeAlias, cast

import numpy as np
import pandas as pd
import scipy.sparse as sp
from Orange.data import (
    ContinuousVariable,
    DiscreteVariable,
    Domain,
    StringVariable,
    Table,
    TimeVariable,
    Variable,
    guess_data_type,
    is_discrete_values,
    sanitize_variable,
)

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.files.cells import as_texts
from orangecontrib.mil.files.compensation import Compensation
from orangecontrib.mil.files.numerals import is_blank, is_number, without_percent
from orangecontrib.mil.marks import BAG_ID, NUMERALS, bag_columns, with_role
from orangecontrib.mil.rules.text import number_text
from orangecontrib.mil.tables import Filled, Matrix, assemble, side_by_side
from orangecontrib.mil.texts import Texts, natural_key


def marked_table(
    bag_id: Filled | None,
    features: Sequence[Variable],
    x: Matrix,
    labels: Sequence[Filled],
    metas: Sequence[Filled] = (),
    weights: np.ndarray | None = None,
) -> Table:
    if bag_id is not None:
        var = with_role(StringVariable(bag_id[0].name), BAG_ID)
        metas = [(var, as_texts(*bag_id).strings()), *metas]
    domain = Domain(features, [var for var, _ in labels], [var for var, _ in metas])
    y = side_by_side([column for _, column in labels], x.shape[0], float)
    values = side_by_side([column for _, column in metas], x.shape[0])
    return Table.from_numpy(domain, x, y, values, weights)


def numbered(x: Matrix) -> tuple[list[Variable], Matrix]:
    """Features for a matrix that names none. Andrews stored full matrices as sparse ones."""
    if sp.issparse(x):
        is_full = 3 * x.size > x.shape[0] * x.shape[1]
        x = (sp.csr_matrix(x).toarray() if is_full else sp.csr_matrix(x)).astype(float, copy=False)
    return [ContinuousVariable(f"f{i + 1}", sparse=sp.issparse(x)) for i in range(x.shape[1])], x


def as_class(name: str, texts: Texts) -> Filled:
    return DiscreteVariable(name, texts.values), texts.floats()


# --- A file as named columns, and the Orange variables that those become

Columns: TypeAlias = Mapping[str, np.ndarray]  # each of numbers, or of objects that are text


@dataclass(frozen=True, eq=False)
class Contents:
    """What is known of a file before its rows are read.

    `read` gives at most `n_rows` rows. `declared` has the columns whose type or role the file
    states; a categorical variable without values stands there for text of any kind.
    `numbering` has a column that only numbers the rows, which a study leaves out.
    `may_be_shifted` says that a first column of text was taken for the row names of R.
    `first_numbers` are the cells of the first row, if all are numbers and so might be names.
    A cytometer's file has each column's detector in `channels`, and a `compensation`.
    """

    names: list[str]
    n_rows: int
    read: Callable[[], Columns]
    declared: Domain = field(default_factory=lambda: Domain([]))
    numbering: tuple[str, ...] = ()
    may_be_shifted: bool = False
    first_numbers: tuple[str, ...] = ()
    channels: Mapping[str, str] = field(default_factory=dict)
    compensation: Compensation = Compensation.NO_MATRIX


def contents_of(table: Table) -> Contents:
    if bag_columns(table):
        raise MILError("It holds bags, not instances. Open it on its own.")

    if sp.issparse(table.X):  # or each column would take a pass over all
        table = assemble(table.domain, table.X.tocsc(), table.metas, table.ids, table.Y)

    def column(var: Variable) -> np.ndarray:
        values = table.get_column(var)
        if var.is_discrete:
            return np.array([*var.values, ""], object)[np.nan_to_num(values, nan=-1).astype(int)]
        return values

    names = [var.name for var in table.domain]
    return Contents(
        names, len(table), lambda: {var.name: column(var) for var in table.domain}, table.domain
    )


def as_cells(numbers: np.ndarray) -> np.ndarray:
    codes, values = pd.factorize(numbers)
    return np.array([*map(number_text, values), ""], object)[codes]


def is_two_codes(parts: Sequence[np.ndarray]) -> bool:
    """Whether these are all 0 or 1, or all 1 or 2, which Orange reads as categories."""
    values: set[float] = set()
    for numbers in (parts[0][:100], *parts):
        values.update(pd.unique(numbers[~np.isnan(numbers)])[:3])
        if not (values <= {0, 1} or values <= {1, 2}):
            return False
    return bool(values)


def typed(name: str, cells: np.ndarray, declared: Variable | None, is_first: bool) -> Filled:
    """A column of text as Orange's own readers take it, with each distinct text parsed once."""
    codes, distinct = pd.factorize(cells)
    texts = np.array([*(str(text).strip() for text in distinct), ""], object)
    if declared is not None and declared.is_string:
        return declared, texts[codes]
    if declared is not None and declared.is_discrete and declared.values:
        var = declared.copy()
        for text in filter(None, texts):
            var.add_value(text)
        return var, np.array([var.to_val(text) if text else np.nan for text in texts])[codes]
    if (bare := without_percent(cast(list, texts))) is not texts and _are_numbers(bare):
        texts = np.array(bare, object)
    # Orange's natural order takes "²" for a digit, and fails on it.
    has_odd_digits = not all(map(str.isascii, texts)) and any(
        letter.isdigit() and not letter.isdecimal() for letter in set("".join(texts))
    )
    _, values, kind = (None, texts, StringVariable) if has_odd_digits else guess_data_type(texts)
    categories = None
    if kind is not TimeVariable:
        categories = sorted(is_discrete_values(texts[codes]) or (), key=natural_key) or None
        if categories:
            kind = DiscreteVariable
        elif kind is DiscreteVariable or (declared is not None and declared.is_discrete):
            kind = StringVariable
    if kind is ContinuousVariable and _merges_ids(texts, values, len(cells), is_first):
        var = StringVariable(name)
        var.attributes[NUMERALS] = True
        return var, texts[codes]
    values, var = sanitize_variable(categories, values, texts, kind, {}, name)
    return var, np.asarray(values)[codes]


def _are_numbers(texts: Sequence[str]) -> bool:
    return all(not text or is_blank(text) or is_number(text) for text in texts)


def _merges_ids(texts: np.ndarray, numbers: np.ndarray, n_rows: int, is_first: bool) -> bool:
    """Whether one number is spelt in two ways, as 17.1 and 17.10, in a column that may hold ids.

    Ids come again in a table of instances, and never in a sheet of labels.
    """
    known = ~np.isnan(numbers) & ~((numbers == 0) & np.signbit(numbers))  # -0 is a measurement
    spellings = len(set(texts[known]))
    like_ids = is_first or 2 * spellings <= n_rows or spellings == n_rows
    return like_ids and len(pd.unique(numbers[known])) < spellings
