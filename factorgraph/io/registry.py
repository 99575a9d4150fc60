"""The tables of model formats, and `read` and `write`, which pick one by a file's extension."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import partial
from typing import TypeAlias, TypeVar

from factorgraph.errors import FormatError, ModelError, TooExpensive
from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath, extension, read_text, write_text
from factorgraph.io.formats import bif, hugin_net, json_graph, libdai, uai, xdsl, xmlbif
from factorgraph.io.parsing.source import MAX_ENTRIES
from factorgraph.io.parsing.xml_tree import Document
from factorgraph.util.checks import PATH, TEXT

T = TypeVar("T")
_Reader: TypeAlias = Callable[[FilePath, str | None], FactorGraph]
_Writer: TypeAlias = Callable[[FactorGraph, FilePath], Iterable[str]]


def _text(parse: Callable[[str, FilePath], FactorGraph]) -> _Reader:
    return lambda path, encoding: parse(read_text(path, encoding), path)


def _xml(parse: Callable[[Document], FactorGraph]) -> _Reader:
    return lambda path, encoding: parse(Document(path, encoding))


def _plain(render: _Writer) -> _Writer:
    """For a format of dense tables alone. Helpers become the last variables."""

    def write_expanded(graph: FactorGraph, path: FilePath) -> Iterable[str]:
        try:
            plain = graph.expanded()
            cells = plain._freeze().cells.sum() if graph._factors.kinds else 0
            if cells > MAX_ENTRIES:
                raise TooExpensive(
                    f"they would have {cells:,} cells in all, past the limit of {MAX_ENTRIES:,}"
                )
        except TooExpensive as error:
            cause = f"this format has only dense tables, and {error}; write .json instead"
            raise FormatError(path, None, cause) from None
        return render(plain, path)

    return write_expanded


_READERS: dict[str, _Reader] = {
    "json": _text(json_graph.parse),
    "uai": _text(uai.parse),
    "lg": _text(partial(uai.parse, logs=True)),
    "fg": _text(libdai.parse),
    "bif": _text(bif.parse),
    "net": _text(hugin_net.parse),
    "xdsl": _xml(xdsl.parse),
    **dict.fromkeys(["xml", "bifxml", "xmlbif"], _xml(xmlbif.parse)),
}
_WRITERS: dict[str, _Writer] = {
    "json": lambda graph, path: [json_graph.render(graph, path)],
    "uai": _plain(uai.render),
    "lg": _plain(partial(uai.render, logs=True)),
    "fg": _plain(libdai.render),
}


def read(path: FilePath, *, format: str | None = None, encoding: str | None = None) -> FactorGraph:
    """Read a model: UAI (.uai, .LG), libDAI (.fg), BIF, XMLBIF, Hugin (.net), GeNIe or our JSON.

    Args:
        path: its extension picks the format, and may be followed by .gz, .bz2 or .xz.
        format: an extension, such as "uai", to use in place of the file's own.
        encoding: of a file that is not UTF-8. XML declares its own.

    Raises:
        FormatError: with the file, the line and the cause. There is never a partial model.
    """
    reader = _pick(_READERS, path, format, "read")
    TEXT.or_none().check(encoding=encoding)
    try:
        return reader(path, encoding)
    except MemoryError:
        pass  # leaving the handler frees what was built, which the error would keep alive
    raise FormatError(path, None, "there is not enough memory to read the model")


def write(graph: FactorGraph, path: FilePath, *, format: str | None = None) -> None:
    """Write a model as our JSON, which keeps everything, or as UAI (.uai, .LG) or libDAI (.fg).

    `path` and `format` are as for `read`. The file is written whole or not at all.

    Raises:
        FormatError: if the format can't hold the model.
    """
    if not isinstance(graph, FactorGraph):
        raise ModelError(f"write takes a FactorGraph and then a path, not {type(graph).__name__}")
    write_text(path, _pick(_WRITERS, path, format, "written")(graph, path))


def _pick(table: Mapping[str, T], path: FilePath, format: str | None, done: str) -> T:
    PATH.check(path=path)
    TEXT.or_none().check(format=format)
    key = (format or extension(path)).lower().removeprefix(".")
    if key not in table:
        what = f"the format {key!r} can't be {done}" if key else "the name has no extension"
        known = ", ".join(f".{each}" for each in table)
        raise FormatError(path, None, f"{what}; the formats are {known}")
    return table[key]
