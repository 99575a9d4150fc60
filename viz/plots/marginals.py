"""`plot_marginals`: bars, a chain's heat map or a grid's image."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from factorgraph import FactorGraph, ModelError, Posterior
from factorgraph.inference.plan_text import queried_names
from factorgraph.inference.posterior import inquiry_of
from factorgraph.util.checks import FLAG, SEVERAL, TEXT
from factorgraph.viz.layouts.lattices import board_of, cells_of
from factorgraph.viz.plots.marginal_bars import MOST_ROWS, draw_bars
from factorgraph.viz.plots.marginal_maps import draw_heat_maps, draw_images, same_states
from factorgraph.viz.scene.backbone import backbone
from factorgraph.viz.scene.beliefs import soft_evidence
from factorgraph.viz.scene.style import HUES
from factorgraph.viz.scene.window import labels_of
from factorgraph.viz.scene.words import listed, shown

_KINDS = ("auto", "bars", "chain", "grid")


def plot_marginals(
    posterior: Posterior | Sequence[Posterior],
    ax: Axes | None = None,
    *,
    variables: Iterable[Any] | None = None,
    kind: str = "auto",
    titles: Sequence[str] | None = None,
    mark_map: bool | None = None,
    math: bool = False,
) -> Axes:
    """Draw the marginals of a posterior, or of a list of posteriors beside each other.

    Args:
        variables: the names to show, in this order; by default those of the query, or all.
        kind: "bars"; "chain", a heat map of label by position; "grid", an image; or "auto",
            which goes by the graph's structure, and draws bars if `variables` is given.
        titles: one for each posterior; by default, its evidence.
        mark_map: mark the MAP assignment in bars or a heat map; by default in a heat map only.
        math: read `$...$` in names, states and titles as mathtext, and set "y1" with a subscript.

    Returns:
        The Axes. Several heat maps or images are its `child_axes`.
    """
    posteriors = list(posterior) if isinstance(posterior, Sequence) else [posterior]
    if isinstance(variables, str | int):
        variables = [variables]
    SEVERAL.or_none().check(variables=variables, titles=titles)
    FLAG.check(mark_map=mark_map, math=math)
    TEXT.check(kind=kind)
    variables = None if variables is None else list(variables)
    if variables is None and kind != "grid" and posteriors and isinstance(posteriors[0], Posterior):
        variables = queried_names(inquiry_of(posteriors[0]).task)
    graph = _common_graph(posteriors, None if kind == "grid" else variables)
    if kind not in _KINDS:
        raise ModelError(f"there is no kind {kind!r}; choose from {', '.join(_KINDS)}")
    names = [graph.variables[n].name for n in (graph.variables if variables is None else variables)]
    if not names:
        raise ModelError("there are no variables to draw")
    captions = _captions(posteriors, titles, math)
    if kind != "bars" and (variables is None or kind != "auto"):
        pairs = _pairs(graph)
        wide = [scope for f in graph.factors if len(scope := f.scope) > 2]
        cells = (board_of(pairs, wide) or cells_of(graph, pairs)) if kind != "chain" else None
        if cells and (kind == "grid" or same_states(graph, cells)):
            return draw_images(posteriors, captions, cells, math, ax)
        if kind == "grid":
            raise ModelError("the graph is not a grid; use kind='bars'")
        order = _chain(graph, pairs) if variables is None else None
        if order or kind == "chain":
            return draw_heat_maps(
                posteriors, captions, order or names, mark_map is not False, math, ax
            )
    if len(names) > MOST_ROWS and variables is not None:
        raise ModelError(f"bars show at most {MOST_ROWS} variables, not {len(names):,}")
    return draw_bars(posteriors, captions, names, bool(mark_map), math, ax)


def _common_graph(posteriors: list[Posterior], names: Iterable[Any] | None) -> FactorGraph:
    if not 1 <= len(posteriors) <= len(HUES) or not all(
        isinstance(p, Posterior) for p in posteriors
    ):
        raise ModelError(f"expected a Posterior, or a list of up to {len(HUES)}")
    graphs = [p.graph for p in posteriors]
    drawn = [{n: g.variables[n] for n in (g.variables if names is None else names)} for g in graphs]
    if any(each != drawn[0] for each in drawn):
        raise ModelError("posteriors drawn together need the same variables and states")
    return graphs[0]


def _captions(posteriors: list[Posterior], titles: Sequence[str] | None, math: bool) -> list[str]:
    if titles is None:
        titles = [_given(p, math) if len(posteriors) > 1 else "" for p in posteriors]
        if len({*titles}) < len(titles):
            titles = [f"{i}: {title}" for i, title in enumerate(titles, 1)]
    if isinstance(titles, str) or len(titles) != len(posteriors):
        raise ModelError(f"titles must be a list of {len(posteriors)}, one for each posterior")
    return [
        (shown(title, math=math) + ("" if p.exact else " (approximate)")).strip()
        for p, title in zip(posteriors, titles, strict=True)
    ]


def _given(posterior: Posterior, math: bool) -> str:
    """The evidence, or if that is long, how much there is."""
    evidence, soft = posterior.evidence, soft_evidence(posterior)
    inquiry = inquiry_of(posterior)
    in_sets = inquiry.graph.named(np.array(inquiry.evidence.sets, np.int64))
    kinds = {
        "a set of states for": [name for name in soft if name in in_sets],
        "likelihoods on": [name for name in soft if name not in in_sets],
    }
    parts = [f"{listed([n], math=math)} = {shown(x, math=math)}" for n, x in evidence.items()]
    parts += [f"{kind} {listed(names, 400, math)}" for kind, names in kinds.items() if names]
    if len(", ".join(parts)) <= 45:
        return f"given {', '.join(parts)}" if parts else "no evidence"
    counts = [f"{len(evidence):,} observed"] if evidence else []
    return ", ".join(counts + [f"{kind} {len(names):,}" for kind, names in kinds.items() if names])


def _pairs(graph: FactorGraph) -> nx.Graph:
    pairs = nx.Graph()
    pairs.add_nodes_from(graph.variables)
    pairs.add_edges_from(scope for f in graph.factors if len(scope := f.scope) == 2)
    return pairs


def _chain(graph: FactorGraph, pairs: nx.Graph) -> list[Any] | None:
    """The variables along a chain with one set of states, if it is worth a heat map."""
    order: list[Any] = labels_of(graph)
    if not order and nx.is_connected(pairs):
        found = backbone(pairs, [])
        order = found.spine if found and len(found.spine) > 4 else []
    return order if same_states(graph, order) else None
