"""What all readers share: how to read, a file's bytes and text, and an error that names it."""

import bz2
import codecs
import gzip
import lzma
import math
import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np
from charset_normalizer import from_bytes

from orangecontrib.mil.errors import MILError, cause_of

_PACKERS: dict[str, Callable[..., IO]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


ENCODINGS = "utf_8", "utf_16", "cp1252", "cp1250"  # among more, a lone µ is misread
_SIGN_IN_A_WORD = re.compile(r"[£¥¯³¹¼¾¿][^\W\d_]|[˘-˝]|\bŁ\d")
_BLOCK, _SAMPLE = 1 << 18, 1 << 14  # bytes


@dataclass(frozen=True, eq=False)
class ReadState:
    """How the files of one study are read, and what is learned of it meanwhile.

    A sample's file has no ids whose spelling matters. With `numbers_are_names`, a first row of
    numbers is the header; None leaves that to the file. `decimal_marks` has those that files show.
    """

    is_sample: bool = False
    compensate: bool = True
    encoding: str | None = None
    sheet: str | int | None = None
    numbers_are_names: bool | None = None
    decimal_marks: set[str] = field(default_factory=set)
    sheet_names: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


class Scan(NamedTuple):
    """Of a text file. `n_lines` may be too many, and `tail` is the last line if it has no end."""

    encoding: str
    n_lines: int
    tail: str


def unpacked(path: Path) -> Path:
    """The path without the extension of its compression."""
    return path.with_suffix("") if path.suffix.lower() in _PACKERS else path


def extension(path: Path) -> str:
    """Gives ".csv" for "a.CSV.gz"."""
    return unpacked(path).suffix.lower()


def opened(path: Path, mode: str = "rb", **options: Any) -> IO:
    return _PACKERS.get(path.suffix.lower(), open)(path, mode, **options)


def opened_text(path: Path, encoding: str | None) -> IO[str]:
    return opened(path, "rt", encoding=scan(path, encoding).encoding)


def scan(path: Path, encoding: str | None) -> Scan:
    """In one pass, as the only letter that tells the encoding may be on the last line."""
    n_ends, tail = 0, b""
    with opened(path) as file:
        block = file.read(_BLOCK) + file.readline(_BLOCK)
        end = b"\n" if b"\n" in block.rstrip() or b"\r" not in block else b"\r"
        is_wide = block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
        sample = block[:_SAMPLE] if is_wide else b""
        while block:
            n_ends += int(np.count_nonzero(np.frombuffer(block, np.uint8) == ord(end)))
            if len(sample) < _SAMPLE and not is_wide and not block.isascii():
                lines = (line for line in block.splitlines(True) if not line.isascii())
                sample += b"".join(dict.fromkeys(islice(lines, 200)))
            tail, block = block.rpartition(end)[2], file.read(_BLOCK) + file.readline(_BLOCK)
    found = encoding_of(sample, encoding)
    return Scan(found, n_ends + bool(tail), tail.decode(found, "replace").strip("\0\x1a"))


def encoding_of(sample: bytes, named: str | None = None) -> str:
    """The `named` one, unless the bytes are UTF-8, which no other text is by chance."""
    if sample.isascii():
        return named or "utf-8-sig"
    fitting = from_bytes(sample, cp_isolation=list(ENCODINGS), threshold=math.inf)
    # On a few words the library's own figure often ties, as between "Łęczna" and "£êczna".
    ranks = {
        name: (len(_SIGN_IN_A_WORD.findall(str(match))), match.chaos > 0.1, ENCODINGS.index(name))
        for match in fitting
        for name in match.could_be_from_charset
    }
    if "utf_8" in ranks:
        return "utf-8-sig"
    return named or min(ranks, key=ranks.__getitem__, default="utf-8")


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turns whatever goes wrong in reading a file into an error that names it."""
    try:
        yield
    except MILError as error:
        raise MILError(f'Cannot read "{name}". {error}') from error
    except UnicodeError as error:
        raise MILError(
            f'Cannot read "{name}" as text. If it is text, save it as UTF-8, or choose its '
            "encoding under Advanced in MIL Files, or name it in encoding."
        ) from error
    except MemoryError as error:
        raise MILError(f'"{name}" does not fit in memory. Use a part of it.') from error
    except Exception as error:  # each library fails on a damaged file in its own ways
        if isinstance(error, OSError) and error.filename:
            cause = cause_of(error, error.filename)
            raise MILError(f'Cannot open "{error.filename}": {cause}') from error
        raise MILError(
            f'Cannot read "{name}". It is cut off, or not what its extension says, or in a form '
            f"that is not known ({str(error).strip()[:200]}). Get it again, or save it as .csv."
        ) from error
