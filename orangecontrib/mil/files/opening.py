"""What all readers share: a file's extension, its bytes, and an error that names it."""

import bz2
import gzip
import lzma
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from orangecontrib.mil.errors import MILError

_PACKERS: dict[str, Callable[..., IO]] = {
    ".gz": gzip.open,
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def unpacked(path: Path) -> Path:
    """The path without the extension of its compression."""
    return path.with_suffix("") if path.suffix.lower() in _PACKERS else path


def extension(path: Path) -> str:
    """Gives ".csv" for "a.CSV.gz"."""
    return unpacked(path).suffix.lower()


def opened(path: Path, mode: str = "rb", **options: Any) -> IO:
    return _PACKERS.get(path.suffix.lower(), open)(path, mode, **options)


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Turns whatever goes wrong in reading a file into an error that names it."""
    try:
        yield
    except MILError as error:
        raise MILError(f'Cannot read "{name}". {error}') from error
    except UnicodeError as error:
        raise MILError(f'"{name}" is not UTF-8 text. If it is text, save it as UTF-8.') from error
    except MemoryError as error:
        raise MILError(f'"{name}" does not fit in memory. Use a part of it.') from error
    except Exception as error:  # each library fails on a damaged file in its own ways
        if isinstance(error, OSError) and error.filename:
            raise MILError(f'Cannot open "{error.filename}": {error.strerror}.') from error
        raise MILError(
            f'Cannot read "{name}". It is damaged or cut off, or not what its extension says '
            f"({str(error).strip()[:200]}). Get it again."
        ) from error
