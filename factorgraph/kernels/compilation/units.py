"""Units: the kernels that are compiled together, and the source that they are made from.

Each folder of `kernels/` is a unit, and so is each file that lies directly in it.
"""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterable, Iterator
from functools import cache
from importlib.resources import files
from importlib.resources.abc import Traversable

_KERNELS = "factorgraph.kernels."
_DECORATOR = re.compile(rb"\n@(?:kernel|summing)\b")
_IMPORT = re.compile(rb"from (factorgraph[\w.]*) import (\w*)")


def _source_files(package: str, folder: Traversable) -> Iterator[tuple[str, Traversable]]:
    for entry in folder.iterdir():
        if entry.name.endswith(".py"):
            yield f"{package}.{entry.name.removesuffix('.py')}", entry
        elif entry.name not in ("__pycache__", "built") and entry.is_dir():
            yield from _source_files(f"{package}.{entry.name}", entry)


_FILES = {
    module: file
    for package in ("factorgraph.kernels", "factorgraph.util")
    for module, file in sorted(_source_files(package, files(package)))
}
# The sources are read at once, so that an edit while we run can't give old code a new digest.
_SOURCES = {module: file.read_bytes() for module, file in _FILES.items()}
_unchecked = set(_SOURCES)


def check_unedited(module: str) -> None:
    """Call as a module defines a kernel, so that new code can't get an old digest either.

    What the module imports has been read by Python by then, so each of those is checked once.
    """
    for name in _reached_from([module]):
        if name == module or name in _unchecked:
            if _FILES[name].read_bytes() != _SOURCES[name]:
                raise ImportError(f"{name} has changed since this process began; restart Python")
            _unchecked.discard(name)


def unit_of(module: str) -> str:
    return module.removeprefix(_KERNELS).partition(".")[0]


def modules_of(unit: str) -> list[str]:
    """Those of its modules that define kernels."""
    return [m for m in _SOURCES if unit_of(m) == unit and _DECORATOR.search(_SOURCES[m])]


def all_units() -> list[str]:
    return [unit for unit in dict.fromkeys(map(unit_of, _SOURCES)) if modules_of(unit)]


@cache
def sources_of(unit: str) -> dict[str, bytes]:
    """The source of its modules, and of all that they import, directly or not."""
    return {module: _SOURCES[module] for module in _reached_from(modules_of(unit))}


def _reached_from(modules: Iterable[str]) -> list[str]:
    found, waiting = set(), list(modules)
    while waiting:
        module = waiting.pop()
        if module in _SOURCES and module not in found:
            found.add(module)
            waiting += _imports(module)
    return sorted(found)


@cache
def _imports(module: str) -> list[str]:
    """In `from a import b`, the module may be `a` or `a.b`."""
    pairs = _IMPORT.findall(_SOURCES[module])
    names = (name.decode() for a, b in pairs for name in (a, a + b"." + b))
    return [name for name in names if name in _SOURCES]


def digest(unit: str) -> str:
    """It changes with any edit that could change the unit's machine code."""
    return hashlib.sha256(b"".join(sources_of(unit).values())).hexdigest()[:16]
