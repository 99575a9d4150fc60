"""GeNIe's XDSL, for chance, deterministic and noisy-MAX nodes. A table has the child fastest."""

from __future__ import annotations

import dataclasses
import graphlib
import heapq
import math
from collections.abc import Iterator

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.files import FilePath
from factorgraph.io.formats import xdsl_gates
from factorgraph.io.options import Options
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.spaced_names import SpacedNames
from factorgraph.io.parsing.xml_tree import Document, Element
from factorgraph.io.spelling import NOTE, Rules
from factorgraph.io.table_orders import as_listed, as_table, mark
from factorgraph.io.writing.nodes import Node, nodes_of, numbers

_ID = r"[A-Za-z\xc0-\xd6\xd8-\xf6\xf8-\u02af\u0388-\u0481\u3041-\ud7a3]\w*"  # a letter comes first
_BOX = 72, 48


def parse(document: Document, options: Options) -> FactorGraph:
    root = document.root
    views = [view for part in root.all("extensions") for view in part.all("genie")]
    writers = [view.attributes.get("app", "") for view in views]
    if not options.dialect and any(app.startswith(("aGrUM", mark("agrum"))) for app in writers):
        options = dataclasses.replace(options, dialect="agrum")
    network = Network(document, options)
    if root.tag != "smile":
        raise document.error(root.line, f"XDSL starts with <smile>, not <{root.tag}>")
    if dynamic := root.all("dynamic"):
        raise document.error(dynamic[0].line, "the network is dynamic; unroll it in GeNIe first")
    nodes = document.one(root, "nodes").children
    for node in nodes:
        if node.tag not in ("cpt", "deterministic", "noisymax"):
            raise network.unsupported(node.tag, node.line)
        states = [document.attribute(state, "id") for state in node.all("state")]
        notes = [each.text for each in node.all("property") if each.attributes.get("id") == NOTE]
        network.add_variable(document.attribute(node, "id"), states, node.line, "".join(notes))
    names = SpacedNames(network)
    for node in nodes:
        _add_table(document, network, node, names)
    for view in views:
        _set_positions(network, view)
    return network.finish()


def _add_table(document: Document, network: Network, node: Element, names: SpacedNames) -> None:
    child, words = node.attributes["id"], " ".join(node.texts("parents")).split()
    if node.tag == "cpt":
        values = document.table(document.one(node, "probabilities"))
        parents = names.parents(child, words, len(values), node.line)
        shape = network.open_table(child, parents, node.line)
        values = network.shaped(child, values, shape, node.line)
        network.set_table(child, as_table(values, shape, _order(network.options)))
        return
    parents = names.parents(child, words, math.nan, node.line)
    if node.tag == "noisymax":
        xdsl_gates.add_gate(document, network, node, parents)
        return
    results = document.one(node, "resultingstates")
    outputs = [network.state(child, label, results.line) for label in results.text.split()]
    network.add_function(child, parents, outputs, results.line)


def _order(options: Options) -> str:
    """pgmpy keeps to GeNIe's."""
    return "agrum" if options.dialect == "agrum" else "standard"


def _set_positions(network: Network, view: Element) -> None:
    for submodel in view.all("submodel"):
        _set_positions(network, submodel)
    for node in view.all("node"):
        if (name := node.attributes.get("id", "")) in network.names:
            network.set_position(name, " ".join(node.texts("position")).split())


def render(graph: FactorGraph, path: FilePath, options: Options) -> Iterator[str]:
    """Its ids are letters, digits and underscores, so nothing in it needs an escape."""
    nodes = nodes_of(graph, path, Rules(_ID, _ID, str.casefold))
    yield '<?xml version="1.0" encoding="UTF-8"?>\n<smile version="1.0" id="Network">\n\t<nodes>\n'
    for node in _parents_first(nodes):
        yield from _definition(node, node.parents(nodes), options)
    yield "\t</nodes>\n"
    app = mark("agrum") if options.dialect == "agrum" else "factorgraph"
    yield f'\t<extensions>\n\t\t<genie version="1.0" app="{app}" name="Network">\n'
    yield from map(_picture, nodes)
    yield "\t\t</genie>\n\t</extensions>\n</smile>\n"


def _parents_first(nodes: list[Node]) -> Iterator[Node]:
    """As GeNIe needs them, and otherwise in their own order."""
    sorter = graphlib.TopologicalSorter({v: node.family.parents for v, node in enumerate(nodes)})
    sorter.prepare()
    ready: list[int] = []
    while sorter.is_active():
        for v in sorter.get_ready():
            heapq.heappush(ready, v)
        sorter.done(v := heapq.heappop(ready))
        yield nodes[v]


def _definition(node: Node, parents: list[Node], options: Options) -> Iterator[str]:
    gate = xdsl_gates.as_gate(node.family.kind)
    tag = "noisymax" if gate else "cpt"
    yield f'\t\t<{tag} id="{node.name}">\n'
    yield from (f'\t\t\t<state id="{state}" />\n' for state in node.states)
    if parents:
        yield f"\t\t\t<parents>{' '.join(parent.name for parent in parents)}</parents>\n"
    lists = gate or {"probabilities": as_listed(node.family.table(), _order(options))}
    for key, values in lists.items():
        yield f"\t\t\t<{key}>{numbers(values.ravel().tolist())}</{key}>\n"
    if node.note:
        yield f'\t\t\t<property id="{NOTE}">{node.note}</property>\n'
    yield f"\t\t</{tag}>\n"


def _picture(node: Node) -> str:
    if not (position := node.pair("position")):
        return ""
    (x, y), (width, height) = position, node.pair("size") or _BOX
    box = map(round, (x - width / 2, y - height / 2, x + width / 2, y + height / 2))
    lines = [
        f"<name>{node.name}</name>",
        '<interior color="e5f6f7" />',
        '<outline color="000080" />',
        '<font color="000000" name="Arial" size="8" />',
        f"<position>{numbers(box)}</position>",
    ]
    inner = "".join(f"\t\t\t\t{line}\n" for line in lines)
    return f'\t\t\t<node id="{node.name}">\n{inner}\t\t\t</node>\n'
