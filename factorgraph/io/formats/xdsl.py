"""GeNIe's XDSL, for chance and deterministic nodes. In a table the child varies fastest."""

from __future__ import annotations

import numpy as np

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.parsing.bayes_net import AGRUM_ORDER, Network
from factorgraph.io.parsing.xml_tree import Document, Element


def parse(document: Document) -> FactorGraph:
    root = document.root
    network = Network(document)
    if root.tag != "smile":
        raise document.error(root.line, f"XDSL starts with <smile>, not <{root.tag}>")
    if dynamic := root.all("dynamic"):
        raise document.error(dynamic[0].line, "the network is dynamic; unroll it in GeNIe first")
    nodes = document.one(root, "nodes").children
    for node in nodes:
        if node.tag not in ("cpt", "deterministic"):
            raise network.unsupported(node.tag, node.line)
        states = [document.attribute(state, "id") for state in node.all("state")]
        network.add_variable(document.attribute(node, "id"), states, node.line)
    for node in nodes:
        child = node.attributes["id"]
        parents = [name for listed in node.all("parents") for name in listed.text.split()]
        if node.tag == "cpt":
            values = document.table(document.one(node, "probabilities"))
            network.add_table(child, parents, values, node.line)
        else:
            _deterministic(network, child, parents, document.one(node, "resultingstates"))
    graph = network.finish()
    for note in (note for part in root.all("extensions") for note in part.all("genie")):
        by_agrum = note.attributes.get("app", "").startswith("aGrUM")
        if by_agrum and any(len(factor.scope) > 2 for factor in graph.factors):
            document.warn(note.line, AGRUM_ORDER)
    return graph


def _deterministic(network: Network, child: str, parents: list[str], results: Element) -> None:
    """`results` names the child's state for each state of its parents."""
    shape = network.open_table(child, parents, results.line)
    chosen = [network.state(child, label, results.line) for label in results.text.split()]
    rows = network.shaped(child, np.array(chosen, np.float64), shape[:-1], results.line)
    network.set_table(child, (rows[..., None] == np.arange(shape[-1])).astype(np.float64))
