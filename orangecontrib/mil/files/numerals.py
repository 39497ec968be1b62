"""Numbers that are written as text: decimal commas, grouped thousands, per cent and "n/a"."""

import re
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np
import pandas as pd

from orangecontrib.mil.errors import MILError
from orangecontrib.mil.texts import Texts

_NO_NUMBER = re.compile(
    r"(?i)[-–—.]+|na|n\.?d\.?|nan|null|none|nil|missing|unknown|[-+]?(inf|infinity|∞)|#.*|err:\d+"
)
_QUANTITY = re.compile(r"[<>≤≥~$€£(]? ?([-−]?[\d.,]+)(?:[-)€]|\s?%| [^\d ]{1,5})?")
_OUT_OF_RANGE = re.compile(r"(?i)[<>≤≥].*|(below |above )?(b?[lu]?lo[dq]|b[dq]l|oor)\W*")
_SPACES = " '’\u00a0\u202f\u2009"


def _notation(point: str, thousands: str) -> re.Pattern:
    whole = rf"(\d+|[1-9]\d{{0,2}}([{thousands}{_SPACES}]\d{{3}})+)"
    return re.compile(rf"[-+−]?({whole}([{point}]\d*)?|[{point}]\d+)([eE][-+]?\d+)?", re.ASCII)


_NOTATIONS = {".": _notation(".", ","), ",": _notation(",", ".")}
_PLAIN = {
    ".": str.maketrans("−", "-", "," + _SPACES),
    ",": str.maketrans("−,", "-.", "." + _SPACES),
}


# By whether the comma is the decimal mark: what the numbers of Python do not have.
_NOT_PLAIN = {False: re.compile(","), True: re.compile("[,.]")}


def is_number(text: str) -> bool:
    return any(notation.fullmatch(text) for notation in _NOTATIONS.values())


def is_quantity(text: str) -> bool:
    """A number, perhaps with a unit or a sign that we do not read: "3 mm", "$3", "<3", "(3)"."""
    parts = _QUANTITY.fullmatch(text)
    return is_number(parts[1] if parts else text)


def plain_whole(text: str) -> str:
    """Gives "1" for "1.0", "1." and "+1", and other text as it is."""
    whole = re.fullmatch(r"\+?(-?\d+)(\.0*|,0{0,2})?", text)
    return whole[1] if whole else text


def is_blank(text: str) -> bool:
    """Whether, among numbers, this text stands for a missing one."""
    return bool(_NO_NUMBER.fullmatch(text))


def is_unit(text: str) -> bool:
    """Whether this text, above numbers, may be their unit, and is no reading such as "<LOD"."""
    return bool(text) and not (is_blank(text) or is_quantity(text) or _OUT_OF_RANGE.fullmatch(text))


def read_numbers(name: str, texts: Texts, mark: str = "") -> np.ndarray:
    """The column called `name` as floats, or an error that shows the value in the way.

    `mark` is the decimal mark of the other columns, for one that does not show its own.
    """
    texts = texts.used()
    cells = [value for value in texts.values if not is_blank(value)]
    values = without_percent(cells)
    for value in values:
        if not is_number(value):
            raise MILError(
                f'Column "{name}" should hold numbers, but has "{value}". Correct or clear such '
                "cells, or leave the column out."
            )
    plain = _PLAIN[_decimal_mark(name, values, mark)]
    numbers = {cell: float(v.translate(plain)) for cell, v in zip(cells, values, strict=True)}
    return np.array([*(numbers.get(value, np.nan) for value in texts.values), np.nan])[texts.codes]


def without_percent(texts: Sequence[str]) -> Sequence[str]:
    """As they are, unless all their numbers but 0 have the sign: 0.05 beside 5% is in doubt."""
    if not any(text.endswith("%") for text in texts):
        return texts
    bare = [text.removesuffix("%").rstrip() for text in texts]
    pairs = list(zip(texts, bare, strict=True))
    if any(is_number(text) and text.strip("0.,") for text in texts):
        return texts
    return [number if is_number(number) else text for text, number in pairs]


def marks_shown(cells: Iterable[str]) -> set[str]:
    """The decimal marks that these cells leave no doubt of, as "0,5" does and "1,250" does not."""
    marks: set[str] = set()
    for cell in cells:
        if "," in cell or "." in cell:
            bare = cell.removesuffix("%").rstrip()
            fitting = [mark for mark, form in _NOTATIONS.items() if form.fullmatch(bare)]
            marks.update(fitting if len(fitting) == 1 else ())
    return marks


def common_mark(columns: Iterable[Iterable[str]]) -> str:
    """That which most of these columns show; empty if there is none."""
    votes = Counter(mark for column in columns for mark in marks_shown(column))
    return "" if votes["."] == votes[","] else max(".,", key=votes.__getitem__)


def in_plain_notation(cells: np.ndarray, mark: str) -> np.ndarray:
    """A column whose text is mostly numbers, with those as Python writes them; else `cells`.

    `mark` is as for `read_numbers`. Cells that are no text stay as they are.
    """
    glance = [cell.strip() for cell in cells[:: 1 + len(cells) // 200] if isinstance(cell, str)]
    if not any(map(is_quantity, glance)):
        return cells
    codes, distinct = pd.factorize(cells, use_na_sentinel=False)
    texts = [cell.strip() for cell in distinct if isinstance(cell, str)]
    if not _NOT_PLAIN[mark == ","].search("\n".join(texts)):
        return cells
    numbers = {t: bare for t in texts if is_number(bare := t.removesuffix("%").rstrip())}
    own = marks_shown(numbers) or {mark}
    if len(own) > 1 or own == {""} or 2 * len(numbers) < sum(not is_blank(t) for t in texts if t):
        return cells
    table = _PLAIN[own.pop()]
    plain = {t: bare.translate(table) + "%" * (t != bare) for t, bare in numbers.items()}
    written = [
        plain.get(cell.strip(), cell) if isinstance(cell, str) else cell for cell in distinct
    ]
    return np.array(written, object)[codes]


def _decimal_mark(name: str, values: Sequence[str], usual: str) -> str:
    not_point = next((v for v in values if not _NOTATIONS["."].fullmatch(v)), None)
    not_comma = next((v for v in values if not _NOTATIONS[","].fullmatch(v)), None)
    if not_point and not_comma:
        raise MILError(
            f'Column "{name}" writes numbers in two ways, as in "{not_point}" and "{not_comma}". '
            "Save them all with a decimal point."
        )
    if not_point or not_comma:
        return "," if not_point else "."
    if not usual and (doubtful := next((value for value in values if "," in value), None)):
        raise MILError(
            f'In column "{name}", the comma of "{doubtful}" may mark decimals or thousands. Save '
            "the numbers with a decimal point and no thousands separator."
        )
    return usual or "."
