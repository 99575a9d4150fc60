"""A package's public names that are imported only when they are first used."""

from __future__ import annotations

import importlib
from collections.abc import Callable, Mapping
from typing import Any

from factorgraph import _pickling
from factorgraph.util.collection import without_collections


def on_first_use(
    namespace: dict[str, Any], package: str, modules: Mapping[str, str]
) -> tuple[Callable[[str], Any], Callable[[], list[str]]]:
    """The `__getattr__` and `__dir__` of the module with these globals.

    `modules` has the module within `package` that defines each name.
    """
    public = namespace["__name__"]

    def load(name: str) -> Any:
        if name not in modules:
            raise AttributeError(f"module {public!r} has no attribute {name!r}")
        with without_collections():
            module = importlib.import_module(f"{package}.{modules[name]}")
        namespace[name] = getattr(module, name)
        _pickling.publish(public, [namespace[name]])
        return namespace[name]

    return load, lambda: sorted({*namespace, *modules})
