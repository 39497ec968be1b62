"""A column as codes into its distinct texts, and the ways in which texts are compared."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import takewhile

import numpy as np

SEPARATOR = " / "  # between the parts of an id of several columns
CODE = np.int32  # half of NumPy's own index, which counts at ten million rows
_INVISIBLE = re.compile("[\ufeff\u200b]")
_ROWS_AT_ONCE = 1 << 16


@dataclass(frozen=True, eq=False)
class Texts:
    """A column as integer `codes` into its distinct `values`; -1 stands for missing.

    The codes are shared between one `Texts` and the next, so never write to them.
    """

    codes: np.ndarray
    values: tuple[str, ...]

    @classmethod
    def from_floats(cls, codes: np.ndarray, values: tuple[str, ...]) -> "Texts":
        return cls(integer_codes(codes), values)

    def renamed(self, names: Iterable[str | None], order: Sequence[str] | None = None) -> "Texts":
        """With a new name for each value. Equal names merge, and None becomes missing."""
        names = list(names)
        if order is None:
            order = [name for name in dict.fromkeys(names) if name is not None]
        index: dict[str | None, int] = {name: i for i, name in enumerate(order)}
        lookup = np.array([*(index.get(name, -1) for name in names), -1], CODE)
        is_same = np.array_equal(lookup[:-1], np.arange(len(names)))
        return Texts(self.codes if is_same else lookup[self.codes], tuple(order))

    def take(self, rows: np.ndarray) -> "Texts":
        """The cells of these rows. Row -1 is a missing cell."""
        return Texts(np.where(rows < 0, -1, self.codes[rows]), self.values)

    def only(self, kept: np.ndarray) -> "Texts":
        """With the cells of all other rows missing."""
        return self if kept.all() else Texts(np.where(kept, self.codes, -1), self.values)

    def counts(self) -> np.ndarray:
        counts = np.zeros(len(self.values) + 1, np.int64)
        step = max(_ROWS_AT_ONCE, len(counts))
        for start in range(0, len(self.codes), step):
            counts += np.bincount(self.codes[start : start + step] + 1, minlength=len(counts))
        return counts[1:]

    def rows_by_value(self) -> np.ndarray:
        """Those of the first value, then those of the next, and none that is missing."""
        return np.argsort(self.codes, kind="stable")[np.count_nonzero(self.codes < 0) :]

    def used(self) -> "Texts":
        """Without the values that no row has."""
        return self.renamed(
            value if count else None
            for value, count in zip(self.values, self.counts(), strict=True)
        )

    def in_order(self, order: Sequence[str]) -> "Texts":
        return self.renamed(self.values, order)

    def floats(self) -> np.ndarray:
        """The codes as Orange keeps them."""
        return np.where(self.codes < 0, np.nan, self.codes)

    def strings(self) -> np.ndarray:
        return np.array([*self.values, ""], object)[self.codes]


def integer_codes(codes: np.ndarray) -> np.ndarray:
    return np.fmax(codes, -1).astype(CODE)


def run_starts(*columns: np.ndarray) -> np.ndarray:
    """The rows at which any column changes. A bag's rows mostly lie together, so these are few."""
    changes = np.zeros(len(columns[0]), bool)
    changes[:1] = True
    for column in columns:
        changes[1:] |= column[1:] != column[:-1]
    return np.flatnonzero(changes)


def trimmed(text: str) -> str:
    """Without what cannot be seen: outer spaces, and how an accent happens to be encoded."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", _INVISIBLE.sub("", text))
    return text.strip()


def natural_key(text: str) -> tuple[str, str]:
    """Sorts "bag 2" before "bag 10"."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(20), text), text


def natural_order(values: Sequence[str]) -> list[str]:
    """Numbers by their value, and other categories by `natural_key`."""
    return sorted(values, key=float if all(map(is_plain_number, values)) else natural_key)


def category_order(values: Sequence[str]) -> list[str]:
    """The natural order, unless someone has set one: an order by letters is nobody's choice."""
    return natural_order(values) if list(values) == sorted(values) else list(values)


def is_plain_number(text: str) -> bool:
    try:
        return bool(np.isfinite(float(text)))
    except ValueError:
        return False


def folded(text: str) -> str:
    return " ".join(text.casefold().split())


def lookalikes(texts: Iterable[str]) -> tuple[str, ...]:
    """Those that differ from another only in case, spacing, letter width or a final period."""
    spellings = defaultdict(list)
    for text in texts:
        spellings[folded(unicodedata.normalize("NFKC", text)).removesuffix(".")].append(text)
    return tuple(text for same in spellings.values() if len(same) > 1 for text in same)


def name_words(name: str) -> set[str]:
    """The words of a column's name, in lower case: "patientID_2" has "patient" and "id"."""
    return {word.lower() for word in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}


def row_of_each_bag(codes: np.ndarray, bags: Texts) -> tuple[np.ndarray, np.ndarray]:
    """For each bag, a row with a known code (or -1), and whether its other rows disagree."""
    starts = run_starts(codes, bags.codes)
    known = starts[(codes[starts] >= 0) & (bags.codes[starts] >= 0)]
    owners = bags.codes[known]
    chosen = np.full(len(bags.values), -1)
    chosen[owners] = known
    varies = np.zeros(len(bags.values), bool)
    varies[owners[codes[known] != codes[chosen][owners]]] = True
    return chosen, varies


def is_constant_within(codes: np.ndarray, bags: Texts) -> bool:
    return not row_of_each_bag(codes, bags)[1].any()


def common_ends(names: Sequence[Sequence[str]]) -> tuple[int, int]:
    """How many parts, or letters, all these names begin with; and of the others, all end with."""

    def n_common(sequences: Iterable[Sequence[str]]) -> int:
        columns = zip(*sequences, strict=False)
        return len([*takewhile(lambda parts: len(set(parts)) == 1, columns)])

    start = n_common(names)
    return start, n_common(parts[start:][::-1] for parts in names)
