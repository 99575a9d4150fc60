"""The tables of model formats, and `read` and `write`, which pick one by a file's extension."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TypeAlias, TypeVar

from factorgraph.errors import FormatError, ModelError, TooExpensive
from factorgraph.graph.factor_graph import FactorGraph, factor_store, frozen_graph
from factorgraph.io.files import FilePath, extension, read_text, write_text
from factorgraph.io.formats import (
    bif,
    cnf,
    ergo,
    hugin_net,
    json_graph,
    libdai,
    netica,
    uai,
    wcsp,
    xdsl,
    xmlbif,
)
from factorgraph.io.normalising import normalise
from factorgraph.io.options import Options
from factorgraph.io.parsing.source import MAX_ENTRIES
from factorgraph.io.parsing.xml_tree import Document
from factorgraph.util.checks import PATH, TEXT

T = TypeVar("T")
_Reader: TypeAlias = Callable[[FilePath, Options], FactorGraph]
_Writer: TypeAlias = Callable[[FactorGraph, FilePath, Options], Iterable[str]]

_XMLBIF = "xml", "bifxml", "xmlbif"


def _text(parse: Callable[[str, FilePath, Options], FactorGraph]) -> _Reader:
    return lambda path, options: parse(read_text(path, options.encoding), path, options)


def _bare(parse: Callable[[str, FilePath], FactorGraph]) -> _Reader:
    """For a format that has no dialects, and no warning about its rows."""
    return _text(lambda text, path, _: parse(text, path))


def _xml(parse: Callable[[Document, Options], FactorGraph]) -> _Reader:
    return lambda path, options: parse(Document(path, options.encoding), options)


def _expanded(graph: FactorGraph) -> FactorGraph:
    """For a format of dense tables alone. Helpers become the last variables."""
    plain = graph.expanded()
    cells = frozen_graph(plain).cells.sum() if factor_store(graph).kinds else 0
    if cells > MAX_ENTRIES:
        raise TooExpensive(
            f"they would have {cells:,} cells in all, past the limit of {MAX_ENTRIES:,}"
        )
    return plain


_READERS: dict[str, _Reader] = {
    "json": _bare(json_graph.parse),
    "uai": _text(uai.parse),
    "uai-bayes": _text(uai.parse),
    "lg": _text(partial(uai.parse, logs=True)),
    "fg": _bare(libdai.parse),
    "bif": _text(bif.parse),
    "net": _text(hugin_net.parse),
    "xdsl": _xml(xdsl.parse),
    **dict.fromkeys(_XMLBIF, _xml(xmlbif.parse)),
    "dne": _text(netica.parse),
    "erg": _text(ergo.parse),
    "wcsp": _bare(wcsp.parse),
    **dict.fromkeys(["cnf", "wcnf"], _bare(cnf.parse)),
}
_WRITERS: dict[str, _Writer] = {
    "json": lambda graph, path, _: [json_graph.render(graph, path)],
    "uai": lambda graph, _, options: uai.render(_expanded(graph), options),
    "uai-bayes": uai.render_bayes,
    "lg": lambda graph, _, options: uai.render(_expanded(graph), options, logs=True),
    "fg": lambda graph, *_: libdai.render(_expanded(graph)),
    "bif": bif.render,
    "net": hugin_net.render,
    "xdsl": xdsl.render,
    **dict.fromkeys(_XMLBIF, xmlbif.render),
}


def read(
    path: FilePath,
    *,
    format: str | None = None,
    encoding: str | None = None,
    normalize: bool = False,
    dialect: str | None = None,
) -> FactorGraph:
    """Read a model from our JSON, or from another tool's file.

    Those are UAI (.uai, .LG), libDAI (.fg), BIF, XMLBIF, Hugin (.net), GeNIe (.xdsl), Netica
    (.dne), Ergo (.erg), toulbar2 (.wcsp) and DIMACS (.cnf).

    Args:
        path: its extension picks the format, and may be followed by .gz, .bz2 or .xz.
        format: an extension, such as "uai", to use in place of the file's own.
        encoding: of a file that is not UTF-8. XML declares its own.
        normalize: divide each row of a conditional table by its sum.
        dialect: "agrum" or "pgmpy", for the order in which that tool lists a table's entries, or
            "standard" for the format's own. By default, a file that is in doubt gets a warning.

    Raises:
        FormatError: with the file, the line and the cause. There is never a partial model.
    """
    reader = _pick(_READERS, path, format, "read")
    options = Options(encoding, normalize, dialect)
    try:
        graph = reader(path, options)
        if normalize:
            normalise(graph, path)
        return graph
    except MemoryError:
        pass  # leaving the handler frees what was built, which the error would keep alive
    raise FormatError(path, None, "there is not enough memory to read the model")


def write(
    graph: FactorGraph, path: FilePath, *, format: str | None = None, dialect: str | None = None
) -> None:
    """Write a model as our JSON, which keeps everything, or as UAI (.uai, .LG) or libDAI (.fg).

    A Bayesian network may also be BIF, XMLBIF, Hugin (.net), GeNIe (.xdsl) or, with
    `format="uai-bayes"`, UAI that is marked BAYES. The file is written whole or not at all.

    Args:
        path: as for `read`, and so is `format`.
        dialect: "agrum" or "pgmpy" lists the entries of tables as that tool reads them. "standard"
            keeps all names and states that the format can hold, whether or not those two read them.

    Raises:
        FormatError: if the format can't hold the model.
    """
    if not isinstance(graph, FactorGraph):
        raise ModelError(f"write takes a FactorGraph and then a path, not {type(graph).__name__}")
    write_text(path, rendered(graph, path, format, dialect))


def rendered(
    graph: FactorGraph, path: FilePath, format: str | None, dialect: str | None
) -> Iterator[str]:
    """The text that `write` would put there, in pieces."""
    return _pieces(_pick(_WRITERS, path, format, "written"), graph, path, Options(dialect=dialect))


def _pieces(writer: _Writer, graph: FactorGraph, path: FilePath, options: Options) -> Iterator[str]:
    try:
        yield from writer(graph, path, options)
    except TooExpensive as error:
        cause = f"this format has only dense tables, and {error}; write .json instead"
        raise FormatError(path, None, cause) from None
    except ModelError as error:
        raise FormatError(path, None, str(error)) from None


def _pick(table: Mapping[str, T], path: FilePath, format: str | None, done: str) -> T:
    PATH.check(path=path)
    TEXT.or_none().check(format=format)
    key = (format or extension(path)).lower().removeprefix(".")
    if key not in table:
        what = f"the format {key!r} can't be {done}" if key else "the name has no extension"
        known = ", ".join(each if "-" in each else f".{each}" for each in table)
        raise FormatError(path, None, f"{what}; the formats are {known}")
    return table[key]
