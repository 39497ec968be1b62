"""Results as tidy frames, and as they show themselves at the prompt and in a notebook."""

from collections.abc import Sequence
from html import escape
from typing import Any, ClassVar, cast

import pandas as pd

MOST_LINES = 25


class Shown:
    """A subclass gives `to_frame`, and its text in `__str__`."""

    __slots__ = ()

    def to_frame(self) -> pd.DataFrame:
        raise NotImplementedError

    def __repr__(self) -> str:
        lines = str(self).splitlines()
        more = [f"and {len(lines) - MOST_LINES:,} more lines"] * (len(lines) > MOST_LINES)
        return "\n".join([*lines[:MOST_LINES], *more])

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        printer.text(repr(self))

    def _repr_html_(self) -> str:
        return as_html(repr(self))


class ShownItems(Shown):
    """Beside a list or a tuple of items, which it pickles as. Each has the attributes in
    `columns`."""

    __slots__ = ()
    columns: ClassVar[tuple[str, ...]]
    if_empty: ClassVar[str] = ""

    def to_frame(self) -> pd.DataFrame:
        rows = ([getattr(item, name) for name in self.columns] for item in cast(Sequence, self))
        return pd.DataFrame(rows, columns=self.columns)

    def __str__(self) -> str:
        return "\n".join(map(str, cast(Sequence, self))) or self.if_empty

    def _repr_html_(self) -> str:
        return as_html(frame=self.to_frame()) if self else as_html(self.if_empty)

    def __reduce__(self) -> tuple:
        return (kind := tuple if isinstance(self, tuple) else list), (kind(cast(Sequence, self)),)


def as_html(text: str = "", frame: pd.DataFrame | None = None) -> str:
    """The classes keep Jupyter from taking a $ for the start of a formula."""
    content = f"<pre style='white-space: pre-wrap'>{escape(text)}</pre>" * bool(text)
    if frame is not None:
        content += frame.to_html(max_rows=2 * MOST_LINES, float_format="{:.3g}".format, na_rep="")
    return f"<div class='tex2jax_ignore mathjax_ignore'>{content}</div>"
