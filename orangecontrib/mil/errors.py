"""The errors and the one warning that the add-on raises, all worded for its users."""

import errno
import os
import sys
import warnings
from collections.abc import Iterable
from typing import Any

LONGEST_ON_WINDOWS = 240  # its 260 letters, less the name under which a file is first saved


class MILError(ValueError):
    """Input that cannot be used. The message names the cause and the cure."""


class QuestionError(MILError):
    """No default can be right. A widget gives each of the `answers` a button, and what it stands
    for to the `subject`, a column or an option. `in_scripts` says how to do without buttons."""

    def __init__(
        self, question: str, in_scripts: str, subject: Any, answers: dict[str, Any]
    ) -> None:
        super().__init__(question, in_scripts, subject, answers)
        self.question, self.in_scripts, self.subject, self.answers = self.args

    def __str__(self) -> str:
        return f"{self.question} {self.in_scripts}"


class MILWarning(UserWarning):
    """Input that was used, but perhaps not as its owner meant."""


def warn(notes: Iterable[str], stacklevel: int = 2) -> None:
    """Each note that is not empty, against the line that called the caller.

    Work that may run in a thread hands on its notes as texts, since one thread cannot catch its
    warnings apart from another's. Only the public function at the top turns them into warnings.
    """
    for note in filter(None, notes):
        warnings.warn(note, MILWarning, stacklevel=stacklevel + 1)


def cause_of(error: OSError, path: str | os.PathLike) -> str:
    """The system's reason as a sentence, with the cure where the reason hides it."""
    on_windows, reason = sys.platform == "win32", error.strerror or str(error)
    is_long = on_windows and len(os.path.abspath(path)) >= LONGEST_ON_WINDOWS
    if error.errno == errno.ENAMETOOLONG or (is_long and not isinstance(error, PermissionError)):
        return "Its name or its path is too long. Shorten the name, or use a folder nearer the top."
    if on_windows and isinstance(error, PermissionError):
        return f"{reason}. If it is open in another program, such as Excel, close it there."
    return f"{reason}."
