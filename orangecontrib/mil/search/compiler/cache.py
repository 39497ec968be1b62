"""numba's cache of compiled code, made so that no fault of the disk can stop a fit."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core.caching import CompileResultCacheImpl, FunctionCache
from numba.core.serialize import dumps


class _WithChecksum(CompileResultCacheImpl):
    """Damaged machine code would raise nothing: it would crash the process, or miscount."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        content = dumps(super().reduce(compiled))
        return zlib.crc32(content), content

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, content = stored
        if zlib.crc32(content) != checksum:
            raise pickle.UnpicklingError("The compiled code is damaged.")
        return super().rebuild(context, pickle.loads(content))


class HealingCache(FunctionCache):
    """What cannot be read is compiled again, and what cannot be written is left uncached."""

    _impl_class = _WithChecksum

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # a damaged pickle can raise any
            with suppress(OSError):
                self.flush()  # saving reads the list of entries, which may be the damaged file
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # a full disk, perhaps with a damaged list still on it
            super().save_overload(signature, compiled)
