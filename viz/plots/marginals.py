"""`plot_marginals`: bars, a chain's heat map or a grid's image."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import networkx as nx
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from factorgraph import FactorGraph, ModelError, Posterior
from factorgraph.util.checks import FLAG, SEVERAL, TEXT
from factorgraph.viz.layouts.grid import Cells, cells_of
from factorgraph.viz.layouts.window import labels_of
from factorgraph.viz.mpl.axes import axes_for, colour_bar, label_ticks, room_of
from factorgraph.viz.mpl.colours import SCALE
from factorgraph.viz.mpl.text import PLAIN
from factorgraph.viz.plots.marginal_bars import MOST_ROWS, draw_bars
from factorgraph.viz.scene.backbone import backbone
from factorgraph.viz.scene.style import HUES, INK, ORANGE, listed, shown

_KINDS = ("auto", "bars", "chain", "grid")


def plot_marginals(
    posterior: Posterior | Sequence[Posterior],
    ax: Axes | None = None,
    *,
    variables: Iterable[Any] | None = None,
    kind: str = "auto",
    titles: Sequence[str] | None = None,
    mark_map: bool | None = None,
) -> Axes:
    """Draw the marginals of a posterior, or of a list of posteriors beside each other.

    Args:
        variables: the names to show, in this order; by default those of the query, or all.
        kind: "bars"; "chain", a heat map of label by position; "grid", an image; or "auto",
            which goes by the graph's structure, and draws bars if `variables` is given.
        titles: one for each posterior; by default, its evidence.
        mark_map: mark the MAP assignment in bars or a heat map; by default in a heat map only.

    Returns:
        The Axes. Several heat maps or images are its `child_axes`.
    """
    posteriors = list(posterior) if isinstance(posterior, Sequence) else [posterior]
    if isinstance(variables, str | int):
        variables = [variables]
    SEVERAL.or_none().check(variables=variables, titles=titles)
    FLAG.check(mark_map=mark_map)
    TEXT.check(kind=kind)
    variables = None if variables is None else list(variables)
    if variables is None and kind != "grid" and posteriors and isinstance(posteriors[0], Posterior):
        variables = posteriors[0]._plan._queried_names()
    graph = _common_graph(posteriors, None if kind == "grid" else variables)
    if kind not in _KINDS:
        raise ModelError(f"there is no kind {kind!r}; choose from {', '.join(_KINDS)}")
    names = [graph.variables[n].name for n in (graph.variables if variables is None else variables)]
    if not names:
        raise ModelError("there are no variables to draw")
    captions = _captions(posteriors, titles)
    if kind != "bars" and (variables is None or kind != "auto"):
        pairs = _pairs(graph)
        cells = cells_of(graph, pairs) if kind != "chain" else None
        if cells and (kind == "grid" or _same_states(graph, cells)):
            return _images(posteriors, captions, cells, ax)
        if kind == "grid":
            raise ModelError("the graph is not a grid; use kind='bars'")
        order = _chain(graph, pairs) if variables is None else None
        if order or kind == "chain":
            return _heat_maps(posteriors, captions, order or names, mark_map is not False, ax)
    if len(names) > MOST_ROWS and variables is not None:
        raise ModelError(f"bars show at most {MOST_ROWS} variables, not {len(names):,}")
    return draw_bars(posteriors, captions, names, bool(mark_map), ax)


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


def _captions(posteriors: list[Posterior], titles: Sequence[str] | None) -> list[str]:
    if titles is None:
        titles = [_given(p.evidence) if len(posteriors) > 1 else "" for p in posteriors]
        if len({*titles}) < len(titles):
            titles = [f"{i}: {title}" for i, title in enumerate(titles, 1)]
    if isinstance(titles, str) or len(titles) != len(posteriors):
        raise ModelError(f"titles must be a list of {len(posteriors)}, one for each posterior")
    return [
        (shown(title) + ("" if p.exact else " (approximate)")).strip()
        for p, title in zip(posteriors, titles, strict=True)
    ]


def _given(evidence: dict[Any, Any]) -> str:
    text = ", ".join(f"{listed([name])} = {shown(label)}" for name, label in evidence.items())
    if len(text) > 30:
        return f"{len(evidence):,} observed"
    return f"given {text}" if evidence else "no evidence"


def _pairs(graph: FactorGraph) -> nx.Graph:
    pairs = nx.Graph()
    pairs.add_nodes_from(graph.variables)
    pairs.add_edges_from(scope for f in graph.factors if len(scope := f.scope) == 2)
    return pairs


def _same_states(graph: FactorGraph, names: Iterable[Any]) -> bool:
    return len({graph.variables[name].states for name in names}) == 1


def _chain(graph: FactorGraph, pairs: nx.Graph) -> list[Any] | None:
    """The variables along a chain with one set of states, if it is worth a heat map."""
    order: list[Any] = labels_of(graph)
    if not order and nx.is_connected(pairs):
        found = backbone(pairs, [])
        order = found.spine if found and len(found.spine) > 4 else []
    return order if _same_states(graph, order) else None


def _panels(
    ax: Axes | None, rows: int, columns: int, size: tuple[float, float]
) -> tuple[Axes, list[Axes]]:
    """The Axes to return, and one panel of about `size` inches for each posterior."""
    ax = axes_for(ax, size[0] * columns, size[1] * rows)
    if rows * columns == 1:
        return ax, [ax]
    ax.set_axis_off()
    width, height = room_of(ax)
    dx, dy = min(40 / width, 0.1), min(46 / height, 0.3 / rows)
    w, h = (1 + dx) / columns - dx, (1 + dy) / rows - dy
    return ax, [
        ax.inset_axes((c * (w + dx), 1 - h - r * (h + dy), w, h))
        for r in range(rows)
        for c in range(columns)
    ]


def _heat_maps(
    posteriors: list[Posterior],
    captions: list[str],
    names: list[Any],
    mark_map: bool,
    ax: Axes | None,
) -> Axes:
    graph = posteriors[0].graph
    if not _same_states(graph, names):
        raise ModelError("a heat map needs variables that all have the same states")
    states = graph.variables[names[0]].states
    size = (
        float(np.clip(2.4 + 0.4 * len(names), 4.5, 12)),
        float(np.clip(1.4 + 0.22 * len(states), 2.4, 7)),
    )
    arrays = [p.marginal_array(names) for p in posteriors]  # an error must leave no figure
    ax, panels = _panels(ax, len(posteriors), 1, size)
    for panel, p, values, caption in zip(panels, posteriors, arrays, captions, strict=True):
        image = panel.imshow(values.T, SCALE, vmin=0, vmax=1, aspect="auto")
        width, height = room_of(ax) / (1, len(panels))
        label_ticks(panel, "y", states, height)
        label_ticks(panel, "x", names, width, upright=len(names) > 30)
        _mark_chain(panel, p, names, mark_map, float(np.clip(0.5 * width / len(names), 0.5, 6)))
        panel.set_title(caption, loc="left", fontsize=10, **PLAIN)
    colour_bar(ax, image, "marginal probability")
    return ax


def _mark_chain(ax: Axes, p: Posterior, names: list[Any], mark_map: bool, dot: float) -> None:
    index = {label: i for i, label in enumerate(p.graph.variables[names[0]].states)}
    ax.set_autoscale_on(False)
    if mark_map:
        best = p.map()
        rim = [withStroke(linewidth=3.2, foreground="white")] if dot > 4 else []
        style: dict[str, Any] = {"color": ORANGE, "ms": dot, "lw": 0.3 * dot, "path_effects": rim}
        ax.plot([index[best[name]] for name in names], "o-", label="MAP path", **style)
    evidence = p.evidence
    seen = [(k, index[evidence[name]]) for k, name in enumerate(names) if name in evidence]
    _mark_observed(ax, seen, dot + 2)


def _mark_observed(ax: Axes, points: list[Any], size: float) -> None:
    """Mark these cells, and explain all the marks above the top right corner."""
    if points:
        xs, ys = np.transpose(points)
        ax.plot(xs, ys, "s", ms=size, mfc="white", mec=INK, mew=size / 7, label="observed")
    if ax.lines:
        style: dict[str, Any] = {"frameon": False, "fontsize": 8, "borderaxespad": 0, "ncols": 2}
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), handletextpad=0.3, **style)


def _images(
    posteriors: list[Posterior], captions: list[str], cells: Cells, ax: Axes | None
) -> Axes:
    """P(second state) of binary variables, and otherwise the likeliest state."""
    graph = posteriors[0].graph
    names = sorted(cells, key=cells.__getitem__)
    if not _same_states(graph, names):
        raise ModelError("an image needs variables that all have the same states")
    states = graph.variables[names[0]].states
    rows, columns = np.add(cells[names[-1]], 1)
    arrays = [p.marginal_array(names).reshape(rows, columns, -1) for p in posteriors]
    ax, panels = _panels(
        ax, 1, len(posteriors), (4.1, float(np.clip(3.2 * rows / columns, 1, 6)) + 0.7)
    )
    count = len(states)
    hues = ListedColormap(HUES[:count]) if count <= len(HUES) else plt.get_cmap("viridis", count)
    for panel, p, values, caption in zip(panels, posteriors, arrays, captions, strict=True):
        if count == 2:
            image = panel.imshow(values[..., 1], SCALE, vmin=0, vmax=1, interpolation="nearest")
        else:
            image = panel.imshow(
                values.argmax(axis=2), hues, vmin=-0.5, vmax=count - 0.5, interpolation="nearest"
            )
        seen = [cells[name][::-1] for name in p.evidence if name in cells]
        _mark_observed(panel, seen, min(5, 110 / max(rows, columns)))
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
        panel.tick_params(labelsize=8, length=0)
        panel.set_title(caption, loc="left", fontsize=10, **PLAIN)
    if count == 2:
        colour_bar(panels[-1], image, f"P(state = {shown(states[1], 30)})")
    else:
        label_ticks(colour_bar(panels[-1], image, "likeliest state").ax, "y", states, 160)
    return ax
