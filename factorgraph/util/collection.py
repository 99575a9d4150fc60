"""Pausing the garbage collector, while a program makes many objects that last."""

from __future__ import annotations

import contextlib
import gc
from collections.abc import Iterator


@contextlib.contextmanager
def without_collections() -> Iterator[None]:
    """As the objects pile up, the collector would go through all of them again and again."""
    if not gc.isenabled():  # Only whoever paused it may resume it, since threads share it.
        yield
        return
    gc.disable()
    try:
        yield
    finally:
        gc.enable()
