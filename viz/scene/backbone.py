"""Finds the line that runs through a chain, a hidden Markov model or a skip-chain model."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import networkx as nx


class Backbone(NamedTuple):
    """The variables along the line, and the leaf that hangs from each, if they have leaves."""

    spine: list[Any]
    teeth: dict[Any, Any]


def backbone(pairs: nx.Graph, wide: Sequence[Sequence[Any]]) -> Backbone | None:
    """From the pairwise scopes and the wider ones. A few, all on the spine, may skip along it."""
    teeth = _teeth(pairs)
    inner = pairs.copy()
    inner.remove_nodes_from(teeth.values())
    spine = _paths(inner)
    if spine and not wide:
        return Backbone(spine, teeth)
    spine = spine or list(inner)
    skips = len(wide) + inner.number_of_edges() - (len(spine) - 1)
    if (
        len(spine) > 4
        and skips <= len(spine) / 4
        and all(inner.has_edge(a, b) for a, b in pairwise(spine))
        and all(v in inner for scope in wide for v in scope)
        and not inner.has_edge(spine[0], spine[-1])  # a ring
    ):
        return Backbone(spine, teeth)
    return None


def _teeth(pairs: nx.Graph) -> dict[Any, Any]:
    """Each inner variable's one leaf, if they all have exactly one."""
    teeth = {next(iter(pairs[leaf])): leaf for leaf, degree in pairs.degree if degree == 1}
    comb = len(pairs) >= 6 and len({*teeth, *teeth.values()}) == len(pairs) == 2 * len(teeth)
    return teeth if comb else {}


def _paths(pairs: nx.Graph) -> list[Any] | None:
    """The nodes path by path, each from its earlier end; None if they form no paths."""
    if any(degree > 2 for _, degree in pairs.degree):
        return None
    order: dict[Any, None] = {}
    for node, degree in pairs.degree:
        if degree < 2 and node not in order:
            order.update(dict.fromkeys(nx.dfs_preorder_nodes(pairs, node)))
    return list(order) if len(order) == len(pairs) else None
