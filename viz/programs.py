"""A `Program` stands for its graph and its observations, wherever a picture takes a graph."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import numpy as np

from factorgraph import FactorGraph, ModelError
from factorgraph.graph.factor_graph import variable_store
from factorgraph.graph.network import INLINED
from factorgraph.models.programs.builder import PROGRAM
from factorgraph.models.programs.program import Program
from factorgraph.models.programs.values import Value
from factorgraph.util.checks import as_mapping


def graph_of(model: FactorGraph | Program) -> FactorGraph:
    if not isinstance(model, FactorGraph | Program):
        raise ModelError(f"expected a FactorGraph or a Program, not {type(model).__name__}")
    return model.graph if isinstance(model, Program) else model


def evidence_of(model: FactorGraph | Program, evidence: Any = None) -> dict[Any, Any]:
    """A program's observations, and then this evidence."""
    given = as_mapping({} if evidence is None else evidence, "evidence")
    return {**(model.evidence if isinstance(model, Program) else {}), **given}


def is_program(graph: FactorGraph) -> bool:
    """Whether a program built this graph, or the one that it was copied or saved from.

    A window chain or a grid that was merged with a program keeps its own look.
    """
    return graph.attrs.get(PROGRAM) is True and graph.attrs.keys().isdisjoint(("window", "grid"))


def named(keys: Any) -> Any:
    """A list of names in the place of a `Value`, or of several. Anything else stays as it is.

    Call this before looking into the keys, since even iterating over a value adds to its program.
    """
    if isinstance(keys, Value):
        return [keys.name]
    is_name = isinstance(keys, tuple) and not any(isinstance(key, Value) for key in keys)
    if is_name or isinstance(keys, str) or not np.iterable(keys):
        return keys
    return [key.name if isinstance(key, Value) else key for key in keys]


def leftovers(graph: FactorGraph, wanted: Iterable[Any]) -> set[Any]:
    """The unnamed values that later tables have taken in, and that nothing else reads.

    In `where(x >= 20, x, x + roll)`, those are the comparison and the sum, once the table is on x
    and the roll alone. A value that is `wanted` stays, with all that it reads.
    """
    store = variable_store(graph)
    inlined = {store.names[v] for v, attrs in store.attrs.items() if attrs.get(INLINED) is True}
    found, read = set[Any](), set[Any](key for key in wanted if isinstance(key, str))
    for factor in reversed(graph.factors) if inlined else ():
        child = factor.attrs.get("child")
        is_unnamed = isinstance(child, str) and factor.name is None
        if is_unnamed and child in inlined and child not in read:
            found.add(child)
        else:
            read.update(factor.scope)
    return found
