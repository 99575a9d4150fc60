"""The files that hold machine code.

A file's path says all that its code depends on, as in

    built/cpython-311-x86_64-linux-gnu-numba-0.68.1/x86-64-v4/chain.0123456789abcdef.bin

So code for another Python, Numba, processor or source is never found.
"""

from __future__ import annotations

import zlib
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path

import numba
from numba.misc.appdirs import user_cache_dir

from factorgraph.kernels.compilation.units import digest
from factorgraph.util.atomic import atomic_write

BUILT = Path(__file__).resolve().parents[1] / "built"
"""Where the kernels that come with the package lie."""


def cache_folder() -> Path:
    """Where kernels go that are compiled on first use."""
    return Path(numba.config.CACHE_DIR or user_cache_dir("numba", appauthor=False)) / "factorgraph"


def path_of(folder: Path, unit: str, level: str) -> Path:
    tags = [EXTENSION_SUFFIXES[0].split(".")[1], "numba", numba.__version__]
    if numba.config.BOUNDSCHECK:
        tags.append("boundscheck")
    if numba.config.USING_SVML:  # such code calls Intel's library, which must then be there
        tags.append("svml")
    return folder / "-".join(tags) / level / f"{unit}.{digest(unit)}.bin"


def read(path: Path) -> bytes | None:
    """The code in a file, or None if that is absent or damaged."""
    try:
        content = path.read_bytes()
    except OSError:
        return None
    checksum, code = content[:4], content[4:]
    return code if checksum == _checksum(path, code) else None


def write(path: Path, code: bytes) -> None:
    """Another process sees either the whole file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with atomic_write(path) as file:
        file.write(_checksum(path, code) + code)


def _checksum(path: Path, code: bytes) -> bytes:
    """It covers the end of the path too, so a file that was renamed counts as damaged."""
    return zlib.crc32("/".join(path.parts[-3:]).encode() + code).to_bytes(4)
