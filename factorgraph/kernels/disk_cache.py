"""Numba's cache on disk, made so that a fault in it only means compiling again."""

from __future__ import annotations

import contextlib
import pickle
import zlib
from collections.abc import Callable
from typing import Any

from numba.core.caching import FunctionCache, IndexDataCacheFile


class DiskCache(FunctionCache):  # type: ignore[misc]
    """An entry that can't be read is absent, and one that can't be written is left out."""

    def __init__(self, function: Callable[..., Any]) -> None:
        super().__init__(function)
        stamp = self._impl.locator.get_source_stamp()
        self._cache_file = _CheckedFiles(self._cache_path, self._impl.filename_base, stamp)

    def _guard_against_spurious_io_errors(self) -> contextlib.suppress:
        return contextlib.suppress(Exception)  # unpickling damaged bytes can raise any kind


class _CheckedFiles(IndexDataCacheFile):  # type: ignore[misc]
    """Damaged machine code would crash the process, so each entry carries a checksum.

    It also carries its key, since the index may point at a file that an entry for another
    signature or processor has left, when a write failed or two processes wrote at once.
    """

    def save(self, key: Any, data: Any) -> None:
        payload = self._dump((key, data))
        super().save(key, (zlib.crc32(payload), payload))

    def load(self, key: Any) -> Any:
        checksum, payload = super().load(key) or (None, b"")
        if checksum != zlib.crc32(payload):
            return None
        saved_key, data = pickle.loads(payload)
        return data if saved_key == key else None

    def _load_index(self) -> Any:
        """A damaged index counts as empty, so that saving replaces it."""
        with contextlib.suppress(Exception):
            return dict(super()._load_index())
        return {}
