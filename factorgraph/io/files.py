"""Bytes on disk: bounded, decompressing reads and all-or-nothing writes."""

from __future__ import annotations

import bz2
import contextlib
import gzip
import lzma
import os
import sys
import zlib
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, BinaryIO, TypeAlias

from factorgraph.errors import FormatError
from factorgraph.util.atomic import atomic_write
from factorgraph.util.checks import PATH, TEXT

FilePath: TypeAlias = str | os.PathLike[str]

MAX_BYTES = 256 * 2**20


class _StandardInput(str):
    """A name for messages, which no file's name can be mistaken for."""


STANDARD_INPUT = _StandardInput("standard input")

_COMPRESSED: dict[str, Callable[[BinaryIO, str], Any]] = {
    ".gz": lambda file, mode: gzip.GzipFile("", mode, 6, file, mtime=0),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}


def extension(path: FilePath) -> str:
    """The lower-case extension under any compression: ".bif" for "Alarm.BIF.gz"."""
    return _unpacked(path).suffix.lower()


def stem(path: FilePath) -> str:
    """The name before that extension: "Alarm.v2" for "Alarm.v2.BIF.gz"."""
    return _unpacked(path).stem


def _unpacked(path: FilePath) -> Path:
    name = Path(path)
    return Path(name.stem) if name.suffix.lower() in _COMPRESSED else name


def _through_codec(file: BinaryIO, path: FilePath, mode: str) -> Any:
    codec = _COMPRESSED.get(Path(path).suffix.lower())
    return codec(file, mode) if codec else contextlib.nullcontext(file)


def _opened(path: FilePath) -> contextlib.AbstractContextManager[BinaryIO]:
    return contextlib.nullcontext(sys.stdin.buffer) if path is STANDARD_INPUT else open(path, "rb")


def read_bytes(path: FilePath) -> bytes:
    """A file's content, unpacked if it is named .gz, .bz2 or .xz, and at most MAX_BYTES of it."""
    PATH.check(path=path)
    pieces, size = [], 0
    with _opened(path) as file, _through_codec(file, path, "rb") as stream:
        try:
            while size <= MAX_BYTES and (piece := stream.read(2**20)):
                pieces.append(piece)
                size += len(piece)
        except (OSError, EOFError, lzma.LZMAError, zlib.error) as error:
            raise FormatError(path, None, f"the file is damaged or cut short ({error})") from None
    if size > MAX_BYTES:
        raise FormatError(path, None, f"the content passes the limit of {MAX_BYTES >> 20} MiB")
    return b"".join(pieces)


def read_text(path: FilePath, encoding: str | None = None) -> str:
    """As `read_bytes`, decoded (UTF-8 by default): LF line ends and no byte-order mark."""
    TEXT.or_none().check(encoding=encoding)
    encoding = encoding or "UTF-8"
    data = read_bytes(path)
    try:
        text = data.decode(encoding)
    except LookupError:
        raise FormatError(path, None, f"there is no text encoding {encoding!r}") from None
    except UnicodeDecodeError as error:
        if path is STANDARD_INPUT:
            cause = f"the text is not {encoding}; unpack it if it is packed, or name its encoding"
            raise FormatError(path, None, cause) from None
        line = data.count(b"\n", 0, error.start) + 1
        cause = f"the text is not {encoding}; save it as UTF-8, or name its encoding"
        raise FormatError(path, line, cause) from None
    return text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")


def write_text(path: FilePath, pieces: Iterable[str]) -> None:
    """Write UTF-8 atomically, compressed if the file is named .gz, .bz2 or .xz."""
    PATH.check(path=path)
    with atomic_write(path) as file, _through_codec(file, path, "wb") as stream:
        for piece in pieces:
            stream.write(piece.encode())
