"""`plot_graph`: a diagram, painted with matplotlib."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from matplotlib.axes import Axes

from factorgraph import FactorGraph, Posterior
from factorgraph.models.programs.program import Program
from factorgraph.viz.diagram import as_options, diagram
from factorgraph.viz.mpl.axes import medium_of
from factorgraph.viz.mpl.painting import paint


def plot_graph(
    graph: FactorGraph | Program,
    posterior: Posterior | None = None,
    ax: Axes | None = None,
    *,
    pos: Mapping[Any, Any] | None = None,
    labels: Mapping[Any, Any] | None = None,
    highlight: Any = None,
    around: Any = None,
    depth: int = 1,
    mark_map: bool = False,
    ghosts: bool = False,
    math: bool = False,
    view: str | None = None,
    layout: str = "auto",
    direction: str | None = None,
    wrap: bool = True,
) -> Axes:
    """Draw variables as circles and factors as squares, or the variables alone as a network.

    Args:
        graph: or a Program, whose observations are then shaded.
        posterior: shades the observed variables and gives each variable its marginal as bars.
        ax: where to draw; by default a new figure of the size that the diagram needs.
        pos: name or Factor -> (x, y). With a place for every variable, the units are your own.
            Otherwise those nodes move, in the data coordinates of the picture without `pos`.
        labels: name, Factor or group -> the text to show for it. A window chain has the groups
            "transition" and, if it is split, "offset -1" and so on. Its "x1" gets the text below.
        highlight: a name, a Factor, a group or a program's Value, or a list of them.
        around, depth: draw only the variables within `depth` factors of a name or a list of names.
        mark_map: colour the bar of each variable's state in the MAP assignment.
        ghosts: in a window chain, show the terms that the indicators drop at the ends.
        math: read `$...$` in names, states and `labels` as mathtext, and set "y1" with a subscript.
        view: "factors", or "network" for arrows from parents to children, and bars in the nodes.
            By default it is "network" for a program or its graph, and else "factors".
        layout: "file", "chain", "steps", "grid", "tanner", "layers", "ring" or "stress"; by default
            the first of these that suits the graph.
        direction: "down", "right", "up" or "left": the way that layers, a chain or time run.
        wrap: whether a long chain, or a wide layer, goes on in a new row.

    Raises:
        ModelError: past 2,500 variables or 20,000 edges; use `around`.
    """
    options = as_options(
        pos=pos,
        labels=labels,
        highlight=highlight,
        around=around,
        depth=depth,
        mark_map=mark_map,
        ghosts=ghosts,
        math=math,
        view=view,
        layout=layout,
        direction=direction,
        wrap=wrap,
    )
    return paint(diagram(graph, posterior, options, medium_of(ax)), ax).ax
