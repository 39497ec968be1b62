"""How our objects are pickled: as a call of `load` with a kind, a format version and plain state.

Stored files name this module and `load`, so neither may ever move. Everything else can: a class
is found by its `stored_kind`. To change what a kind stores, raise its `format_version` and have
its `_from_state` go on reading the older versions.
"""

from typing import Any, ClassVar, Self

from orangecontrib.mil.errors import MILError

_CLASS_OF: dict[str, type["Stored"]] = {}


class Stored:
    """Base of every class of ours that can end up in a pickle.

    A subclass with no `stored_kind` of its own is somebody else's, and pickles in Python's way.
    """

    __slots__ = ()
    stored_kind: ClassVar[str]
    format_version: ClassVar[int] = 1

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        if "stored_kind" in vars(cls):
            _CLASS_OF[cls.stored_kind] = cls

    def _state(self) -> Any:
        """Literals, arrays, Orange's objects and other `Stored` objects, and nothing else."""
        raise NotImplementedError

    @classmethod
    def _from_state(cls, state: Any, version: int) -> Self:
        raise NotImplementedError

    def __reduce_ex__(self, protocol: Any) -> Any:
        if "stored_kind" not in vars(type(self)):
            return super().__reduce_ex__(protocol)
        return load, (self.stored_kind, self.format_version, self._state())


class StoredRecord(Stored):
    """A dataclass that is stored as its fields, by name."""

    def _state(self) -> dict[str, Any]:
        return dict(vars(self))

    @classmethod
    def _from_state(cls, state: dict[str, Any], version: int) -> Self:
        return cls(**state)


def load(kind: str, version: int, state: Any) -> Any:
    """Rebuild a pickled object. Importing the package has made all kinds known."""
    cls = _CLASS_OF.get(kind)
    if cls is None or version > cls.format_version:
        raise newer_release_error(kind)
    return cls._from_state(state, version)


def newer_release_error(what: str) -> MILError:
    return MILError(
        f"This {what} was saved by a newer release of Orange3-MIL. Update the add-on to open it."
    )
