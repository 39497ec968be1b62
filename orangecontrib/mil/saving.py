"""Saving so that a failure never costs the file that was there before."""

import errno
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from orangecontrib.mil.errors import MILError, cause_of


@contextmanager
def replacing(path: str | os.PathLike) -> Iterator[Path]:
    """An empty file to write, which becomes `path` only if the block ends without an error.

    It is hidden, lies beside the target and ends as `path` does, since writers go by extension.
    """
    path = Path(path)
    if path.exists() and not path.is_file():  # a pipe or a device has no content to lose
        yield path
        return
    target = Path(os.path.realpath(path))
    ending = "".join(suffix for suffix in path.suffixes[-2:] if len(suffix) <= 8)
    draft = target.with_name(f".~{secrets.token_hex(4)}{ending}")
    try:
        if target.exists() and not os.access(target, os.W_OK):  # renaming would not ask
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))
        draft.touch(exist_ok=False)
        if target.exists():
            shutil.copymode(target, draft)
        yield draft
        with draft.open("rb+") as written:
            os.fsync(written.fileno())
        draft.replace(target)
    except OSError as error:
        if error.filename in (draft, str(draft)):
            raise OSError(error.errno, error.strerror, str(path)) from error
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def why_not_saved(error: OSError, path: str | os.PathLike) -> str:
    cause = cause_of(error, path)
    return cause if cause.count(".") > 1 else f"{cause} Choose another place."


def save(name: str | os.PathLike, content: bytes) -> None:
    with saving(name), replacing(name) as draft:
        draft.write_bytes(content)


@contextmanager
def saving(name: str | os.PathLike) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise MILError(f'Cannot save "{name}": {why_not_saved(error, name)}') from error
