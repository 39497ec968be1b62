"""The one error and the one warning that the add-on raises, both worded for its users."""

import warnings
from collections.abc import Iterable


class MILError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


class MILWarning(UserWarning):
    """Input that was used, but perhaps not as its owner meant."""


def warn(notes: Iterable[str], stacklevel: int = 2) -> None:
    """Each note that is not empty, against the line that called the caller.

    Work that may run in a thread hands on its notes as texts, since one thread cannot catch its
    warnings apart from another's. Only the public function at the top turns them into warnings.
    """
    for note in filter(None, notes):
        warnings.warn(note, MILWarning, stacklevel=stacklevel + 1)
