"""Marginals as colours: a chain's heat map, and a grid's image."""

from __future__ import annotations

from collections.abc import Iterable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable
from matplotlib.collections import PolyCollection
from matplotlib.colors import Colormap, ListedColormap, Normalize, to_hex
from matplotlib.patheffects import withStroke
from matplotlib.ticker import MaxNLocator

from factorgraph import FactorGraph, ModelError, Posterior
from factorgraph.engines import ENGINES
from factorgraph.util.arrays import Floats
from factorgraph.viz.layouts.lattices import Cells
from factorgraph.viz.mpl.axes import axes_for, colour_bar, label_ticks, room_of
from factorgraph.viz.mpl.look import SCALE, scaled
from factorgraph.viz.mpl.text import lettering, measure
from factorgraph.viz.scene.style import HUES, INK, ORANGE, ink_on
from factorgraph.viz.scene.words import distinct, shown, subscripted

_SMALLEST_CELL = 4.0  # points, to hold a square
_PALE = 0.18


def same_states(graph: FactorGraph, names: Iterable[Any]) -> bool:
    return len({graph.variables[name].states for name in names}) == 1


def _panels(
    ax: Axes | None, rows: int, columns: int, size: tuple[float, float]
) -> tuple[Axes, list[Axes]]:
    """The Axes to return, and one panel of about `size` inches for each posterior."""
    ax = axes_for(ax, size[0] * columns, size[1] * rows)
    if rows * columns == 1:
        return ax, [ax]
    ax.set_axis_off()
    width, height = room_of(ax)
    dx, dy = min(40 / width, 0.1), min(56 / height, 0.3 / rows)
    w, h = (1 + dx) / columns - dx, (1 + dy) / rows - dy
    return ax, [
        ax.inset_axes((c * (w + dx), 1 - h - r * (h + dy), w, h))
        for r in range(rows)
        for c in range(columns)
    ]


def draw_heat_maps(
    posteriors: list[Posterior],
    captions: list[str],
    names: list[Any],
    mark_map: bool | None,
    math: bool,
    ax: Axes | None,
) -> Axes:
    graph = posteriors[0].graph
    if not same_states(graph, names):
        raise ModelError("a heat map needs variables that all have the same states")
    states = graph.variables[names[0]].states
    size = (
        float(np.clip(2.4 + 0.4 * len(names), 4.5, 12)),
        float(np.clip(1.4 + 0.22 * len(states), 2.4, 7)),
    )
    arrays = [p.marginal_array(names) for p in posteriors]  # an error must leave no figure
    paths = [_path(p, names, mark_map) for p in posteriors]
    ticks = [subscripted(n) if math and isinstance(n, str) else n for n in names]
    ax, panels = _panels(ax, len(posteriors), 1, size)
    drawn = zip(panels, posteriors, arrays, paths, captions, strict=True)
    for panel, p, values, path, caption in drawn:
        image = panel.imshow(values.T, SCALE, vmin=0, vmax=1, aspect="auto")
        width, height = room_of(ax) / (1, len(panels))
        label_ticks(panel, "y", states, height, math=math)
        label_ticks(panel, "x", ticks, width, upright=len(names) > 30, math=math)
        _mark_chain(panel, p, names, path, float(np.clip(0.5 * width / len(names), 0.5, 6)))
        _set_title(panel, caption, width, math)
    colour_bar(ax, image, "marginal probability")
    return ax


def _set_title(ax: Axes, title: str, width: float, math: bool) -> None:
    """At the left of the legend, or above it if both don't fit in this width."""
    need = measure(title, 10, math=math)[0] + 75 * len(ax.lines) + 30
    pad = 19 if ax.lines and title and need > width else 6
    ax.set_title(title, loc="left", pad=scaled(pad), **lettering(10, math))


def _path(p: Posterior, names: list[Any], mark_map: bool | None) -> list[Any]:
    """The MAP's labels, if they are wanted. By default they are, unless the engine has none."""
    if mark_map is None:
        mark_map = p.exact or ENGINES[p.engine].can("map")
    if not mark_map:
        return []
    best = p.map()
    return [best[name] for name in names]


def _mark_chain(ax: Axes, p: Posterior, names: list[Any], path: list[Any], dot: float) -> None:
    index = {label: i for i, label in enumerate(p.graph.variables[names[0]].states)}
    ax.set_autoscale_on(False)
    if path:
        rim = [withStroke(linewidth=3.2, foreground="white")] if dot > 4 else []
        style: dict[str, Any] = {"color": ORANGE, "ms": dot, "lw": 0.3 * dot, "path_effects": rim}
        ax.plot([index[label] for label in path], "o-", label="MAP path", **style)
    evidence = p.evidence
    seen = [(k, index[evidence[name]]) for k, name in enumerate(names) if name in evidence]
    _mark_observed(ax, seen, dot + 2)


def _mark_observed(ax: Axes, points: list[Any], size: float) -> None:
    """Mark these cells, and explain all the marks above the top right corner."""
    if points:
        xs, ys = np.transpose(points)
        ax.plot(xs, ys, "s", ms=size, mfc="white", mec=INK, mew=size / 7, label="observed")
    if ax.lines:
        style: dict[str, Any] = {
            "frameon": False,
            "fontsize": scaled(8),
            "borderaxespad": 0,
            "ncols": 2,
        }
        ax.legend(loc="lower right", bbox_to_anchor=(1, 1), handletextpad=0.3, **style)


def draw_images(
    posteriors: list[Posterior], captions: list[str], cells: Cells, math: bool, ax: Axes | None
) -> Axes:
    """P(second state) of binary variables, and else the likeliest state and its probability."""
    graph = posteriors[0].graph
    names = sorted(cells, key=cells.__getitem__)
    if not same_states(graph, names):
        raise ModelError("an image needs variables that all have the same states")
    states = graph.variables[names[0]].states
    rows, columns = np.add(cells[names[-1]], 1)
    arrays = [p.marginal_array(names).reshape(rows, columns, -1) for p in posteriors]
    ax, panels = _panels(
        ax, 1, len(posteriors), (4.4, float(np.clip(3.2 * rows / columns, 1, 6)) + 0.7)
    )
    count = len(states)
    hues = ListedColormap(HUES[:count]) if count <= len(HUES) else plt.get_cmap("viridis", count)
    width, height = room_of(ax) / (len(panels), 1)
    side = min(width / columns, height / rows)
    for panel, p, values, caption in zip(panels, posteriors, arrays, captions, strict=True):
        image: ScalarMappable
        if count == 2:
            image = panel.imshow(values[..., 1], SCALE, vmin=0, vmax=1, interpolation="nearest")
        else:
            image = _show_likeliest(panel, values, hues, side)
        seen: list[Any] = [cells[name][::-1] for name in p.evidence if name in cells]
        if count > 2 and _write_states(
            panel, image, values, distinct(states, 12, math), side, math
        ):
            seen = [(x - 0.34, y - 0.34) for x, y in seen]  # in the corner, clear of the text
        _mark_observed(
            panel, seen, min(5, 110 / max(rows, columns), side / 5 if panel.texts else 5)
        )
        for axis in (panel.xaxis, panel.yaxis):
            axis.set_major_locator(MaxNLocator(6, integer=True))
        panel.tick_params(labelsize=scaled(8), length=0)
        _set_title(panel, caption, width, math)
    if count == 2:
        colour_bar(panels[-1], image, f"P(state = {shown(states[1], 30, math)})", math)
    else:
        label_ticks(
            colour_bar(panels[-1], image, "likeliest state").ax, "y", states, 160, math=math
        )
    return ax


def _show_likeliest(ax: Axes, values: Floats, hues: Colormap, side: float) -> ScalarMappable:
    """Colour each cell of this many points by its likeliest state. Returns the scale of colours.

    The state's probability is the share of the cell that is solid, and the rest is pale. Cells that
    are too small for that fade as a whole.
    """
    best, chances = values.argmax(axis=2), values.max(axis=2)
    norm = Normalize(-0.5, hues.N - 0.5)
    scale = ScalarMappable(norm, hues)
    is_certain, has_room = bool((chances == 1).all()), side >= _SMALLEST_CELL
    alpha = _PALE if has_room and not is_certain else chances
    ax.imshow(best, hues, norm, alpha=alpha, interpolation="nearest")
    if is_certain:
        return scale
    if has_room:
        middles = np.indices(best.shape)[::-1].reshape(2, -1).T
        corners = np.array([(-1, -1), (1, -1), (1, 1), (-1, 1)]) / 2
        squares = middles[:, None] + np.sqrt(chances).reshape(-1, 1, 1) * corners
        colours = scale.to_rgba(best.ravel())
        solid = PolyCollection(list(squares), facecolors=colours, linewidths=0, gid="certainty")
        ax.add_collection(solid, autolim=False)
    key = "the solid share of a cell is" if has_room else "a colour's strength is"
    ax.set_xlabel(f"{key} its state's probability", **lettering(8))
    return scale


def _write_states(
    ax: Axes, scale: Any, values: Floats, labels: list[str], side: float, math: bool
) -> bool:
    """Each cell's state, if cells of this many points have room."""
    size = min(10, 0.55 * side / max(max(measure(text, 1, math=math)) for text in labels))
    if size < 5:
        return False
    for (row, column), i in np.ndenumerate(values.argmax(axis=2)):
        hue = to_hex(scale.to_rgba(i))  # It backs the text, which a small square does not.
        ink, backing = ink_on(hue), withStroke(linewidth=scaled(0.25 * size), foreground=hue)
        style: dict[str, Any] = lettering(size, math) | {"path_effects": [backing]}
        ax.text(column, row, labels[i], ha="center", va="center_baseline", color=ink, **style)
    return True
