"""The tables of model formats, and `read` and `write`, which pick one by a file's extension."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import TypeAlias, TypeVar

from factorgraph.errors import FormatError, ModelError, TooExpensive, warn
from factorgraph.graph.factor_graph import FactorGraph, factor_store, frozen_graph
from factorgraph.io.files import FilePath, extension, read_text, write_text
from factorgraph.io.findings import saved_findings, saved_states
from factorgraph.io.formats import (
    bif,
    cnf,
    ergo,
    hugin_net,
    json_graph,
    libdai,
    netica,
    uai,
    uai_evidence,
    wcsp,
    xdsl,
    xmlbif,
)
from factorgraph.io.normalising import normalise
from factorgraph.io.options import Options
from factorgraph.io.parsing.source import MAX_ENTRIES
from factorgraph.io.parsing.xml_tree import Document
from factorgraph.util.checks import PATH, TEXT, instance_of, listing
from factorgraph.util.collection import without_collections
from factorgraph.util.labels import Label, Name

T = TypeVar("T")
_Reader: TypeAlias = Callable[[FilePath, Options], FactorGraph]
_Writer: TypeAlias = Callable[[FactorGraph, FilePath, Options], Iterable[str]]

_XMLBIF = "xml", "bifxml", "xmlbif"
_WITH_FINDINGS = "dne", "dnet", "bif", *_XMLBIF, "json"


def _text(parse: Callable[[str, FilePath, Options], FactorGraph]) -> _Reader:
    return lambda path, options: parse(read_text(path, options.encoding), path, options)


def _bare(parse: Callable[[str, FilePath], FactorGraph]) -> _Reader:
    """For a format that has no dialects, and no conditional tables to check."""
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
    **dict.fromkeys(["net", "oobn"], _text(hugin_net.parse)),
    "xdsl": _xml(xdsl.parse),
    **dict.fromkeys(_XMLBIF, _xml(xmlbif.parse)),
    **dict.fromkeys(["dne", "dnet"], _text(netica.parse)),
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
    normalize: bool | None = None,
    dialect: str | None = None,
) -> FactorGraph:
    """Read a model from our JSON, or from another tool's file.

    Those are UAI (.uai, .LG), libDAI (.fg), BIF, XMLBIF, Hugin (.net, .oobn), GeNIe (.xdsl),
    Netica (.dne, .dnet), Ergo (.erg), toulbar2 (.wcsp) and DIMACS (.cnf).

    Args:
        path: its extension picks the format, and may be followed by .gz, .bz2 or .xz.
        format: an extension, such as "uai", to use in place of the file's own.
        encoding: of a file that is not UTF-8. XML declares its own.
        normalize: True divides each row of a conditional table by its sum, and False takes it as
            written. By default Hugin's are divided, and in other networks a wrong sum is an error.
        dialect: "agrum" or "pgmpy", for the order in which that tool lists a table's entries, or
            "standard" for the format's own. By default, that of the tool that wrote the file.

    Raises:
        FormatError: with the file, the line and the cause. There is never a partial model.
    """
    graph = model_in(path, format, Options(encoding, normalize, dialect))
    if saved := saved_findings(graph):
        warn(
            f"{path}: the model is without the file's saved findings, {saved}; to apply them, pass "
            'graph.attrs.get("evidence") and likelihoods=graph.attrs.get("likelihoods") to infer'
        )
    return graph


def model_in(path: FilePath, format: str | None, options: Options) -> FactorGraph:
    """As `read`, for a caller that takes care of any saved findings."""
    reader = _pick(_READERS, path, format, "read")
    try:
        with without_collections():
            graph = reader(path, options)
        if options.normalize:
            normalise(graph, path)
        return graph
    except MemoryError:
        pass  # leaving the handler frees what was built, which the error would keep alive
    raise FormatError(path, None, "there is not enough memory to read the model")


def read_evidence(
    path: FilePath, graph: FactorGraph, *, encoding: str | None = None
) -> dict[Name, Label]:
    """Read a UAI evidence file, or the findings that were saved in a model's file, for `infer`.

    UAI evidence is a count, and then that many pairs of variable and state. Both are positions in
    `graph`, counted from 0. Findings are in Netica, BIF and XMLBIF files, and in our JSON.

    Raises:
        FormatError: with the file, the line and the cause.
    """
    instance_of(FactorGraph).check(graph=graph)
    PATH.check(path=path)
    if extension(path)[1:] not in _WITH_FINDINGS:
        return uai_evidence.read_observations(path, graph, encoding)
    model = model_in(path, None, Options(encoding, normalize=False))
    evidence, likelihoods = saved_findings(model)
    for name, weights in likelihoods.items():
        if len(set(weights) - {0}) > 1:
            cause = f"the finding on {name!r} is a likelihood, which is no evidence of a state"
            raise FormatError(path, None, f"{cause}; read the model, and take its attrs")
        states = zip(model.variables[name].states, weights, strict=True)
        evidence[name] = frozenset(label for label, weight in states if weight)
    if foreign := [name for name in evidence if name not in graph.variables]:
        raise FormatError(
            path, None, f"it has findings on {listing(foreign)}, which the graph lacks"
        )
    return evidence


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


def _warn_of_what_is_lost(writer: _Writer, graph: FactorGraph, path: FilePath) -> None:
    """The model itself is whole, so the file is written."""
    if writer is _WRITERS["json"]:
        return
    saved = saved_findings(graph)
    if writer in (bif.render, xmlbif.render):
        saved = saved.without(saved_states(graph))
    lost = [f"the saved findings {saved}"] if saved else []
    if (bound := frozen_graph(graph).cost_bound) < math.inf:
        lost.append(f"the bound of {bound:g} on a solution's cost")
    if lost:
        warn(f"{path}: this format can't hold {' or '.join(lost)}; .json can")


def _pieces(writer: _Writer, graph: FactorGraph, path: FilePath, options: Options) -> Iterator[str]:
    try:
        yield from writer(graph, path, options)
        _warn_of_what_is_lost(writer, graph, path)
    except TooExpensive as error:
        cause = f"this format needs a dense table here, and {error}; or write .json instead"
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
