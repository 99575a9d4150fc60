"""XMLBIF 0.3. In a table the child varies fastest, and the first parent slowest."""

from __future__ import annotations

from factorgraph.graph.factor_graph import FactorGraph
from factorgraph.io.parsing.bayes_net import Network
from factorgraph.io.parsing.xml_tree import Document


def parse(document: Document) -> FactorGraph:
    root = document.root
    network = Network(document)
    if root.tag != "bif":
        raise document.error(root.line, f"XMLBIF starts with <bif>, not <{root.tag}>")
    body = document.one(root, "network")
    if older := body.all("probability"):
        raise document.error(older[0].line, "only XMLBIF 0.3 is read, which has <definition> here")
    for variable in body.all("variable"):
        kind = variable.attributes.get("type", "nature").lower()
        if kind not in ("nature", "chance", "discrete"):
            raise network.unsupported(kind, variable.line)
        states = [outcome.text for outcome in variable.all("outcome")]
        network.add_variable(document.one(variable, "name").text, states, variable.line)
    for definition in body.all("definition"):
        child = document.one(definition, "for").text
        parents = [given.text for given in definition.all("given")]
        values = document.table(document.one(definition, "table"))
        network.add_table(child, parents, values, definition.line)
    return network.finish()
