"""XMLBIF. In 0.3 a table is a <DEFINITION>, whose child varies fastest and first parent slowest.

In 0.2 it is a <PROBABILITY>, with the pieces and the order of BIF: the child varies slowest.
"""

from __future__ import annotations

from collections.abc import Iterator
from html import escape

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.options import Options
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.properties import declare
from factorgraph.io.parsing.rows import Rows
from factorgraph.io.parsing.xml_tree import Document, Element
from factorgraph.io.spelling import NOTE, Rules
from factorgraph.io.writing.nodes import coordinates, nodes_of, numbers

_TEXT = r"(?!\s)[^\x00-\x1f\ud800-\udfff\ufffe\uffff]+(?<!\s)"  # what XML keeps, and we don't strip


def parse(document: Document, options: Options) -> FactorGraph:
    root = document.root
    network = Network(document, options)
    if root.tag != "bif":
        raise document.error(root.line, f"XMLBIF starts with <bif>, not <{root.tag}>")
    body = document.one(root, "network")
    for variable in body.all("variable"):
        for kind in [variable.attributes.get("type", "nature"), *variable.texts("type")]:
            if kind.lower() not in ("nature", "chance", "discrete"):
                raise network.unsupported(kind.lower(), variable.line)
        states = variable.texts("outcome") or variable.texts("value")
        name = document.one(variable, "name").text
        declare(network, name, states, variable.texts("property"), variable.line)
    for table in body.all("definition"):
        child, values = document.one(table, "for").text, document.one(table, "table")
        network.add_table(child, table.texts("given"), document.table(values), table.line)
    for table in body.all("probability"):
        _in_pieces(document, network, table)
    return network.finish()


def _in_pieces(document: Document, network: Network, table: Element) -> None:
    rows = Rows(network, document.one(table, "for").text, table.texts("given"), table.line)
    for piece in table.children:
        if piece.tag == "table":
            rows.set_all(document.table(piece), piece.line)
        elif piece.tag == "default":
            rows.set_default(document.table(document.one(piece, "table")), piece.line)
        elif piece.tag == "entry":
            values = document.table(document.one(piece, "table"))
            rows.set_row(piece.texts("value"), values, piece.line)
    rows.finish()


def render(graph: FactorGraph, path: FilePath, options: Options) -> Iterator[str]:
    """As version 0.3."""
    nodes = nodes_of(graph, path, Rules(_TEXT, _TEXT))
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<BIF VERSION="0.3">\n<NETWORK>\n'
    yield "<NAME>unknown</NAME>\n"
    for node in nodes:
        yield '<VARIABLE TYPE="nature">\n' + _line("NAME", node.name)
        yield from (_line("OUTCOME", state) for state in node.states)
        if position := node.pair("position"):
            yield _line("PROPERTY", f"position = {coordinates(position)}")
        if node.observed:
            yield _line("PROPERTY", f"observed = {node.observed}")
        if node.note:
            yield _line("PROPERTY", f"{NOTE} = {node.note}")
        yield "</VARIABLE>\n"
    for node in nodes:
        yield "<DEFINITION>\n" + _line("FOR", node.name)
        yield from (_line("GIVEN", parent.name) for parent in node.parents(nodes))
        yield _line("TABLE", numbers(node.family.table().ravel().tolist())) + "</DEFINITION>\n"
    yield "</NETWORK>\n</BIF>\n"


def _line(tag: str, text: str) -> str:
    return f"  <{tag}>{escape(text, quote=False)}</{tag}>\n"
