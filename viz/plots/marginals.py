"""`plot_marginals`: bars, histograms, a chain's heat map or a grid's image."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import networkx as nx
import numpy as np
from matplotlib.axes import Axes

from factorgraph import FactorGraph, ModelError, Posterior
from factorgraph.graph.factor_graph import scopes_of
from factorgraph.inference.plan_text import queried_names
from factorgraph.inference.posterior import inquiry_of
from factorgraph.models.programs.program import Program
from factorgraph.util.checks import FLAG, SEVERAL, TEXT
from factorgraph.viz.layouts.lattices import board_of, cells_of
from factorgraph.viz.plots.marginal_maps import draw_heat_maps, draw_images, same_states
from factorgraph.viz.plots.marginal_sheet import MOST_CHARTS, draw_sheet
from factorgraph.viz.programs import is_program, named
from factorgraph.viz.scene.backbone import backbone
from factorgraph.viz.scene.beliefs import caveat, soft_evidence
from factorgraph.viz.scene.numbers import is_quantity, values_of
from factorgraph.viz.scene.style import HUES
from factorgraph.viz.scene.window import labels_of
from factorgraph.viz.scene.words import listed, shown

_KINDS = ("auto", "bars", "histogram", "chain", "grid")


def plot_marginals(
    posterior: Posterior | Program | Sequence[Posterior | Program],
    ax: Axes | None = None,
    *,
    variables: Iterable[Any] | None = None,
    kind: str = "auto",
    titles: Sequence[str] | None = None,
    mark_map: bool | None = None,
    math: bool = False,
) -> Axes:
    """Draw the marginals of a posterior, or of a list of posteriors beside each other.

    A program stands for its posterior. Marginals from "gibbs" get error bars, except as colours.

    Outside a program, the labels 0, 1, 2... get a histogram only if there are more than 12. Bars
    and histograms show at most 120 variables.

    Args:
        variables: the names, or a program's values, to show in this order; by default those of the
            query, or all.
        kind: "bars"; "histogram", for each variable whose labels are numbers; "chain", a heat map
            of label by position; "grid", an image; or "auto". That goes by the graph's structure
            unless `variables` is given, and then by each variable's labels.
        titles: one for each posterior; by default, its evidence.
        mark_map: mark the MAP assignment, except in an image. By default only a heat map does, and
            only if the engine has a MAP.
        math: read `$...$` in names, states and titles as mathtext, and set "y1" with a subscript.

    Returns:
        The Axes. Several heat maps or images are its `child_axes`.
    """
    posteriors = _posteriors(posterior)
    variables = named(variables)
    if isinstance(variables, str | int):
        variables = [variables]
    SEVERAL.or_none().check(variables=variables, titles=titles)
    FLAG.check(mark_map=mark_map, math=math)
    TEXT.check(kind=kind)
    variables = None if variables is None else list(variables)
    if variables is None and kind != "grid":
        variables = _usual_names(posteriors)
    graph = _common_graph(posteriors, None if kind == "grid" else variables)
    if kind not in _KINDS:
        raise ModelError(f"there is no kind {kind!r}; choose from {', '.join(_KINDS)}")
    names = [graph.variables[n].name for n in (graph.variables if variables is None else variables)]
    if not names:
        raise ModelError("there are no variables to draw")
    captions = _captions(posteriors, titles, math)
    if kind in ("chain", "grid") or (kind == "auto" and variables is None):
        scopes = scopes_of(graph).values()
        pairs, wide = _pairs(graph, scopes), [scope for scope in scopes if len(scope) > 2]
        cells = (board_of(pairs, wide) or cells_of(graph, pairs)) if kind != "chain" else None
        if cells and (kind == "grid" or same_states(graph, cells)):
            return draw_images(posteriors, captions, cells, math, ax)
        if kind == "grid":
            raise ModelError("the graph is not a grid; use kind='bars'")
        order = _chain(graph, pairs) if variables is None else None
        if order or kind == "chain":
            return draw_heat_maps(posteriors, captions, order or names, mark_map, math, ax)
    if len(names) > MOST_CHARTS and variables is not None:
        raise ModelError(f"bars show at most {MOST_CHARTS} variables, not {len(names):,}")
    numeric = _numeric(graph, names[:MOST_CHARTS], kind)
    return draw_sheet(posteriors, captions, names, numeric, bool(mark_map), math, ax)


def _numeric(graph: FactorGraph, names: list[Any], kind: str) -> set[Any]:
    """The variables that get histograms."""
    if kind != "histogram":
        return {name for name in names if kind == "auto" and is_quantity(graph, name)}
    numeric = {name for name in names if values_of(graph.variables[name].states) is not None}
    if not numeric:
        raise ModelError("a histogram needs a variable whose labels are numbers; use kind='bars'")
    return numeric


def _posteriors(given: Any) -> list[Posterior]:
    each = list(given) if isinstance(given, Sequence) else [given]
    if not 1 <= len(each) <= len(HUES) or not all(isinstance(p, Posterior | Program) for p in each):
        raise ModelError(f"expected a Posterior or a Program, or a list of up to {len(HUES)}")
    return [p.infer() if isinstance(p, Program) else p for p in each]


def _usual_names(posteriors: list[Posterior]) -> list[Any] | None:
    """Those of the query. If a program grew between the posteriors, those that it had at first."""
    queried = queried_names(inquiry_of(posteriors[0]).task)
    graphs = sorted((p.graph for p in posteriors), key=lambda graph: len(graph.variables))
    has_grown = is_program(graphs[0]) and len(graphs[0].variables) < len(graphs[-1].variables)
    return list(graphs[0].variables) if queried is None and has_grown else queried


def _common_graph(posteriors: list[Posterior], names: Iterable[Any] | None) -> FactorGraph:
    graphs = [p.graph for p in posteriors]
    drawn = [{n: g.variables[n] for n in (g.variables if names is None else names)} for g in graphs]
    if any(each != drawn[0] for each in drawn[1:]):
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
        (shown(title, math=math) + ("" if p.exact else f" ({caveat(p)})")).strip()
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
    are_conditions = is_program(posterior.graph)  # "x == 5" says more than "x == 5 = True".
    parts = [
        listed([n], math=math)
        + ("" if are_conditions and x is True else f" = {shown(x, 80, math)}")
        for n, x in evidence.items()
    ]
    parts += [f"{kind} {listed(names, 400, math)}" for kind, names in kinds.items() if names]
    if len(", ".join(parts)) <= 45:
        return f"given {', '.join(parts)}" if parts else "no evidence"
    counts = [f"{len(evidence):,} observed"] if evidence else []
    return ", ".join(counts + [f"{kind} {len(names):,}" for kind, names in kinds.items() if names])


def _pairs(graph: FactorGraph, scopes: Iterable[tuple[Any, ...]]) -> nx.Graph:
    pairs = nx.Graph()
    pairs.add_nodes_from(graph.variables)
    pairs.add_edges_from(scope for scope in scopes if len(scope) == 2)
    return pairs


def _chain(graph: FactorGraph, pairs: nx.Graph) -> list[Any] | None:
    """The variables along a chain with one set of states, if it is worth a heat map."""
    order: list[Any] = labels_of(graph)
    if not order and nx.is_connected(pairs):
        found = backbone(pairs, [])
        order = found.spine if found and len(found.spine) > 4 else []
    return order if same_states(graph, order) else None
