"""Units: the kernels that are compiled together, and the source that they are made from.

Each folder of `kernels/` is a unit, and so is each file that lies directly in it.
"""

from __future__ import annotations

import hashlib
import re
from functools import cache
from pathlib import Path

_KERNELS = "factorgraph.kernels."
_PACKAGE = Path(__file__).parents[2]
_DECORATOR = re.compile(rb"\n@(?:kernel|summing)\b")
_IMPORT = re.compile(rb"from (factorgraph[\w.]*) import (\w*)")

# The sources are read at once, so that an edit while we run can't give old code a new digest.
_SOURCES = {
    ".".join(("factorgraph", *path.relative_to(_PACKAGE).with_suffix("").parts)): path.read_bytes()
    for folder in ("kernels", "util")
    for path in sorted((_PACKAGE / folder).rglob("*.py"))
}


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
    found, waiting = {}, modules_of(unit)
    while waiting:
        module = waiting.pop()
        if module in _SOURCES and module not in found:
            found[module] = _SOURCES[module]
            waiting += _imports(module)
    return found


@cache
def _imports(module: str) -> list[str]:
    """In `from a import b`, the module may be `a` or `a.b`."""
    pairs = _IMPORT.findall(_SOURCES[module])
    return [name.decode() for a, b in pairs for name in (a, a + b"." + b)]


def digest(unit: str) -> str:
    """It changes with any edit that could change the unit's machine code."""
    return hashlib.sha256(b"".join(sources_of(unit).values())).hexdigest()[:16]
