"""Reads what `linear_chain_window` recorded about its graph."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

from factorgraph import FactorGraph


class Term(NamedTuple):
    """A unary factor that scores the label at `position` from the inputs at these offsets."""

    position: int
    offsets: Sequence[int]


def labels_of(graph: FactorGraph) -> list[str]:
    """The names of a window chain's labels, in order; none for any other graph."""
    return [f"y{k}" for k in range(1, _length(graph) + 1)]


def is_input(graph: FactorGraph, key: Any) -> bool:
    """Whether this is the name of one of a window chain's inputs, which are no variables."""
    found = isinstance(key, str) and re.fullmatch(r"x([1-9][0-9]{0,9})", key)
    return bool(found and int(found[1]) <= _length(graph) and key not in graph.variables)


def has_input(graph: FactorGraph, position: int) -> bool:
    """False where the indicator drops a term, or the window reads zeros."""
    return bool(graph.attrs["window"]["padded"] or 1 <= position <= _length(graph))


def terms_of(graph: FactorGraph, ids: Sequence[int]) -> dict[int, Term] | None:
    """Those of these factors that read inputs.

    None if the recorded ids are now those of other factors, as after a merge into a graph.
    """
    terms = {}
    for group in graph.attrs["window"]["unary"]:
        for id in ids:
            if 0 <= (i := id - group["first_id"]) < group["count"]:
                terms[id] = Term(group["first_position"] + i, group["offsets"])
    is_intact = all(graph.factor(id).scope == (f"y{t.position}",) for id, t in terms.items())
    return terms if is_intact else None


def groups_of(graph: FactorGraph) -> dict[str, list[int]]:
    """The ids of a window chain's factors, under "transition" and each term's "offset -1".

    Only pictures know these names. In the graph they would clash when two chains are merged.
    """
    names = labels_of(graph)
    terms = terms_of(graph, [factor.id for factor in graph.factors]) if names else None
    if terms is None:
        return {}
    record = graph.attrs["window"]
    first = record["pairwise"]["first_id"]
    groups = {"transition": list(range(first, first + len(names) - 1))}
    if record["split"] and record["form"] == "offsets":
        for d in record["offsets"]:
            groups[offset_name(d)] = [id for id, term in terms.items() if d in term.offsets]
    return groups


def offset_name(d: int) -> str:
    return f"offset {d:+}" if d else "offset 0"


def _length(graph: FactorGraph) -> int:
    match graph.attrs.get("window"):
        case {"length": int(length), "unary": list()} if f"y{length}" in graph.variables:
            return length
    return 0
