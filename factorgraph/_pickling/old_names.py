"""Answers for the names that only old pickles use. It loads nothing until one is asked for."""

from __future__ import annotations

import importlib
import sys
from functools import partial
from importlib.machinery import ModuleSpec
from typing import Any

from factorgraph._pickling.kinds import resolve

# A package of today -> a name that old pickles look up in it -> the address of what it stands for.
# The first four were modules in release 0.1.0.
IN_PACKAGES = {
    "graph": {"FactorGraph": "FactorGraph"},
    "inference": {"infer": ":infer", "plan": ":plan"},
    "io.formats": {"read": ":read", "write": ":write"},
    "kernels.chain": dict.fromkeys(["Sequences", "Steps"], "_pickling.release_0_1:_Tuple"),
    "models": {"noisy_or": "_pickling.old_names:noisy_or"},
}


def noisy_or(strengths: Any, *, leak: float = 0.0, state: Any = None) -> Any:
    """What a pickled `models.noisy_or` is today."""
    return resolve("NoisyOrRecipe")(strengths, leak, state)


noisy_or.__module__ = "factorgraph.models"


def install() -> None:
    """Serve the old modules, and the old names in the packages whose `__init__` is empty."""
    sys.meta_path.append(_Finder())
    for package in IN_PACKAGES.keys() - {"models"}:  # it is slow to import, and calls `serve`
        serve(f"factorgraph.{package}")


def serve(package: str) -> None:
    """Let a package answer for its old names, which stay out of its `dir()`."""
    vars(importlib.import_module(package))["__getattr__"] = partial(_look_up, package)


def _look_up(package: str, name: str) -> Any:
    address = IN_PACKAGES[package.removeprefix("factorgraph.")].get(name)
    if address is None:
        raise AttributeError(f"module {package!r} has no attribute {name!r}")
    return resolve(address)


class _Finder:
    """It is the last on `sys.meta_path`, so it hears only of modules that don't exist."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith("factorgraph."):
            return None
        from factorgraph._pickling import release_0_1

        return release_0_1.old_module(name)
